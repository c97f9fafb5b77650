//! The connections that all clients share, and whose certificates they trust.

use std::collections::BTreeMap;
use std::error::Error as StdError;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use reqwest::Certificate;
use reqwest::blocking::Client;
use url::Url;

use crate::error::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Trust {
    /// For plain HTTP, since loading the system's roots fails where there are none.
    Nobody,
    System,
    Pem(Vec<u8>),
}

pub fn transport(url: &Url, authorities: Option<Vec<u8>>) -> Result<Client> {
    static BUILT: Mutex<BTreeMap<Trust, Result<Client>>> = Mutex::new(BTreeMap::new());
    let trust = match url.scheme() {
        "http" => Trust::Nobody,
        "https" => authorities.map_or(Trust::System, Trust::Pem),
        _ => return Err(Error::usage("a URL must start with http:// or https://")),
    };
    BUILT
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(trust)
        .or_insert_with_key(build)
        .clone()
}

fn build(trust: &Trust) -> Result<Client> {
    // This fails only when the provider is installed already.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds quickly")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder()
        .user_agent(concat!("ringctl/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(None);
    let failed = |error| Error::external(format!("cannot set up HTTP: {}", root_cause(&error)));
    match trust {
        Trust::Nobody => builder.tls_certs_only([]).build().map_err(failed),
        Trust::System => builder.build().map_err(|error| {
            failed(error)
                .hint("install the system's CA certificates, or name a bundle in SSL_CERT_FILE")
        }),
        Trust::Pem(pem) => {
            let roots = Certificate::from_pem_bundle(pem).ok().filter(|roots| !roots.is_empty());
            roots.and_then(|roots| builder.tls_certs_only(roots).build().ok()).ok_or_else(|| {
                Error::usage("it holds no certificate that can be read")
                    .hint("it must be PEM, which starts with -----BEGIN CERTIFICATE-----")
            })
        }
    }
}

/// The source of the error for a server whose certificate is not accepted.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Distrust(rustls::Error);

impl Distrust {
    pub(super) fn behind(error: &(dyn StdError + 'static)) -> Option<Self> {
        match (error.downcast_ref(), error.downcast_ref::<std::io::Error>()) {
            (Some(refusal @ rustls::Error::InvalidCertificate(_)), _) => {
                Some(Self(refusal.clone()))
            }
            // The `source` of an I/O error skips the error that it wraps.
            (_, Some(wrapper)) => Self::behind(wrapper.get_ref()?),
            _ => Self::behind(error.source()?),
        }
    }

    pub(super) fn advice(&self) -> &'static str {
        match self.0 {
            rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer) => {
                "for a private CA, name its certificate in SSL_CERT_FILE, or in a check's `ca_file`"
            }
            _ => {
                "the server's certificate must be current, must name its host, and must not be a CA's own"
            }
        }
    }
}

pub fn root_cause(error: &(dyn StdError + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
