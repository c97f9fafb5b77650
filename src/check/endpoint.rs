//! An address that a check asks, with what it logs in with and whom it trusts.

use std::path::Path;
use std::time::Duration;

use url::Url;

use super::sensor::LONGEST_REQUEST;
use crate::config::check::{Check, Login};
use crate::config::template::Template;
use crate::error::{Error, Result};
use crate::health::fill::Scope;
use crate::http::{Client, Method, Reply, Secret};
use crate::stage::JobSite;

pub struct Endpoint<'a> {
    check: &'a Check,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    credentials: Option<Secret>,
}

/// What a check sends to log in, as it goes over the wire.
pub fn credentials(login: &Login) -> Result<Secret> {
    let read = |name: &String| {
        Secret::from_env(name).ok_or_else(|| Error::usage(format!("{name} is not set")))
    };
    match login {
        Login::Bearer { token } => read(token),
        Login::Basic { username, password } => {
            Ok(Secret::basic(&read(username)?, &read(password)?))
        }
    }
}

impl<'a> Endpoint<'a> {
    pub fn new(check: &'a Check, url: &Template, scope: &Scope) -> Result<Self> {
        let url = scope.url(url)?;
        let credentials = check.login.as_ref().map(credentials).transpose()?;
        let headers =
            check.headers.iter().map(|(name, text)| Ok((name.clone(), scope.header(text)?)));
        Ok(Self { check, url, headers: headers.collect::<Result<_>>()?, credentials })
    }

    pub fn client(&self, site: &JobSite) -> Result<Client> {
        let client = match &self.check.ca_file {
            Some(file) => self
                .trusting(file, site)
                .map_err(|error| error.context(format!("`ca_file` {}", file.display())))?,
            None => Client::new(&self.url)?,
        };
        Ok(match (&self.check.login, self.credentials.clone()) {
            (Some(Login::Basic { .. }), Some(credentials)) => client.basic(credentials),
            (_, token) => client.bearer(token),
        })
    }

    fn trusting(&self, file: &Path, site: &JobSite) -> Result<Client> {
        let path =
            if file.is_absolute() { file.to_owned() } else { site.checkout.path()?.join(file) };
        let pem = std::fs::read(path).map_err(|cause| {
            Error::usage(format!("cannot be read: {cause}"))
                .hint("commit it to main, or give an absolute path")
        })?;
        Client::trusting(&self.url, Some(pem))
    }

    /// `query` is added to the address's own.
    pub fn get(&self, query: &[(&str, &str)], limit: Duration, site: &JobSite) -> Result<Reply> {
        let client = self.client(site)?.retries(0);
        let request = client.request(Method::GET, self.url.clone()).query(query);
        let request = (self.headers.iter())
            .fold(request, |request, (name, value)| request.header(name, value))
            .timeout(limit.min(LONGEST_REQUEST));
        let reply = site.cancel.race(move || client.send(request));
        reply.unwrap_or_else(|| Err(Error::external("interrupted")))
    }
}
