//! Who may see the pages.

use std::net::{IpAddr, SocketAddr};

use axum::http::{HeaderMap, header};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::config::SERVE_TOKEN_ENV;
use crate::error::{Error, Result};
use crate::http::Secret;

pub struct Admission {
    token: Option<Secret>,
    is_loopback: bool,
}

impl Admission {
    pub fn new(addresses: &[SocketAddr]) -> Result<Self> {
        let token = Secret::from_env(SERVE_TOKEN_ENV);
        let open = addresses.iter().find(|address| !address.ip().to_canonical().is_loopback());
        if let Some(address) = open
            && token.is_none()
        {
            return Err(Error::usage(format!(
                "{address} is beyond loopback, and {SERVE_TOKEN_ENV} is not set"
            ))
            .hint("set it to a long secret, such as `openssl rand -hex 32` prints")
            .hint("or listen on 127.0.0.1"));
        }
        Ok(Self { token, is_loopback: open.is_none() })
    }

    /// Any site can point a name of its own at 127.0.0.1, and so have a browser read the pages.
    pub fn admits_host(&self, headers: &HeaderMap) -> bool {
        let host =
            headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        let name = host
            .rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .map_or(host, |(name, _)| name);
        let address = name.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>();
        !self.is_loopback
            || name.eq_ignore_ascii_case("localhost")
            || address.is_ok_and(|it| it.to_canonical().is_loopback())
    }

    /// The token is a bearer token or, so that a browser can ask for it, anyone's password.
    pub fn admits_reader(&self, headers: &HeaderMap) -> bool {
        let Some(token) = &self.token else { return true };
        let given = || {
            let (scheme, rest) =
                headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
            if scheme.eq_ignore_ascii_case("basic") {
                let login = String::from_utf8(BASE64_STANDARD.decode(rest.trim()).ok()?).ok()?;
                return Some(login.split_once(':')?.1.to_owned());
            }
            scheme.eq_ignore_ascii_case("bearer").then(|| rest.to_owned())
        };
        given().is_some_and(|given| token.is(&given))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beyond_loopback_any_host_is_admitted_and_only_the_token() {
        let access = Admission { token: Some(Secret::new("sesame")), is_loopback: false };
        let with = |name, value: &str| HeaderMap::from_iter([(name, value.parse().unwrap())]);
        assert!(access.admits_host(&with(header::HOST, "ringctl.example.com")));
        assert!(access.admits_reader(&with(header::AUTHORIZATION, "Bearer sesame")));
        assert!(!access.admits_reader(&with(header::HOST, "localhost")));
    }
}
