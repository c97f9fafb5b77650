//! `ringctl worker`

use std::net::{IpAddr, SocketAddr, TcpListener};
use std::num::NonZeroUsize;

use super::Global;
use crate::config::stage::WORKER_TOKEN_ENV;
use crate::error::{Error, Result};
use crate::http::Secret;
use crate::process::Cancel;
use crate::report::terminal;
use crate::service::Options;
use crate::service::worker::WorkerService;
use crate::stage::worker::server::Server;

#[derive(clap::Args)]
pub struct Args {
    /// HOST:PORT, a host, or a port [default: 127.0.0.1, on $PORT or 8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// How many stages run at once; a request beyond that gets 429
    #[arg(long, value_name = "N", default_value = "1")]
    concurrency: NonZeroUsize,
    /// The environment variable that holds the bearer token
    #[arg(long, value_name = "NAME", default_value = WORKER_TOKEN_ENV)]
    token_env: String,
}

pub fn run(global: &Global, args: Args) -> Result<()> {
    let token = Secret::from_env(&args.token_env).ok_or_else(|| {
        Error::usage(format!("{} is not set, and a worker needs a token", args.token_env)).hint(
            "give the engine and its workers the same one, such as `openssl rand -hex 32` prints",
        )
    })?;
    let session = global.open(&Options { only_reads: true, ..global.options() })?;
    let worker = WorkerService::new(session, args.token_env);
    let port = std::env::var("PORT").ok().filter(|port| !port.is_empty());
    let address = address(args.listen.as_deref(), port.as_deref());
    let failed = |cause| {
        Error::usage(format!("cannot listen on {address}: {cause}"))
            .hint("choose an address with --listen HOST:PORT")
    };
    let listener = TcpListener::bind(&address).map_err(failed)?;
    let shutdown = Cancel::on_signal()?;
    terminal::note(&format!("listening on http://{}", listener.local_addr().map_err(failed)?));
    let work = Box::new(move |order: &_, cancel: &_, output: &dyn Fn(&[u8])| {
        worker.work(order, cancel, output)
    });
    Server { token, capacity: args.concurrency.get(), shutdown, work }.serve(listener)
}

fn address(listen: Option<&str>, port: Option<&str>) -> String {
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
    fn a_worker_stays_on_loopback_unless_a_host_is_named() {
        for (listen, port, address) in [
            (None, None, "127.0.0.1:8080"),
            (None, Some("9"), "127.0.0.1:9"),
            (Some("7"), Some("9"), "127.0.0.1:7"),
            (Some(":7"), None, "127.0.0.1:7"),
            (Some("0.0.0.0"), Some("9"), "0.0.0.0:9"),
            (Some("::1"), Some("9"), "[::1]:9"),
            (Some("[::1]:7"), Some("9"), "[::1]:7"),
        ] {
            assert_eq!(super::address(listen, port), address);
        }
    }
}
