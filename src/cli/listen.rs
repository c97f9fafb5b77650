//! `--listen`

use std::net::{IpAddr, SocketAddr};

/// `HOST:PORT`, from a host, a port or both. What is left out is loopback, and `$PORT` or 8080.
pub fn address(listen: Option<&str>) -> String {
    let port = std::env::var("PORT").ok().filter(|port| !port.is_empty());
    complete(listen, port.as_deref())
}

fn complete(listen: Option<&str>, port: Option<&str>) -> String {
    let listen = listen.unwrap_or("127.0.0.1");
    let port = port.unwrap_or("8080");
    let bare = listen.trim_start_matches('[').trim_end_matches(']');
    match (bare.parse::<IpAddr>(), listen.strip_prefix(':').unwrap_or(listen).parse::<u16>()) {
        (Ok(IpAddr::V6(host)), _) => format!("[{host}]:{port}"),
        (_, Ok(port)) => SocketAddr::from(([127, 0, 0, 1], port)).to_string(),
        _ if listen.contains(':') => listen.to_owned(),
        _ => format!("{listen}:{port}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_server_stays_on_loopback_unless_a_host_is_named() {
        for (listen, port, address) in [
            (None, None, "127.0.0.1:8080"),
            (None, Some("9"), "127.0.0.1:9"),
            (Some("7"), Some("9"), "127.0.0.1:7"),
            (Some(":7"), None, "127.0.0.1:7"),
            (Some("0.0.0.0"), Some("9"), "0.0.0.0:9"),
            (Some("::1"), Some("9"), "[::1]:9"),
            (Some("[::1]:7"), Some("9"), "[::1]:7"),
        ] {
            assert_eq!(super::complete(listen, port), address);
        }
    }
}
