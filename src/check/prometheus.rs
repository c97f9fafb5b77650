//! A check that asks Prometheus about one cell.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::endpoint::Endpoint;
use super::sensor::{Look, SHORTEST_LOOK, Sensor, recently};
use crate::config::check::{Check, Prometheus};
use crate::error::{Error, ErrorKind, Result};
use crate::health::fill::Scope;
use crate::health::{Verdict, prometheus};
use crate::http::{Distrust, Refusal, StatusCode};
use crate::stage::JobSite;

pub struct Query<'a> {
    endpoint: Endpoint<'a>,
    source: &'a Prometheus,
    query: String,
}

impl<'a> Query<'a> {
    pub fn new(check: &'a Check, source: &'a Prometheus, scope: &Scope) -> Result<Self> {
        let mut endpoint = Endpoint::new(check, &source.url, scope)?;
        let base = endpoint.url.path().trim_end_matches('/').trim_end_matches("/api/v1/query");
        endpoint.url.set_path(&format!("{base}/api/v1/query"));
        Ok(Self { endpoint, source, query: scope.query(&source.query)? })
    }

    /// A usage error means that asking again will not help.
    fn ask(&self, at: Option<Timestamp>, limit: Duration, site: &JobSite) -> Result<Value> {
        let time = at.map(|at| format!("{}.{:03}", at.as_second(), at.subsec_millisecond()));
        let mut parameters = vec![("query", self.query.as_str())];
        parameters.extend(time.as_deref().map(|time| ("time", time)));
        let reply = self.endpoint.get(&parameters, limit, site)?;
        let body = reply.json::<Value>();
        match body.as_ref().ok().and_then(|body| body["error"].as_str()) {
            Some(why) if reply.status == StatusCode::BAD_REQUEST => {
                Err(Error::usage(format!("Prometheus rejects `{}`: {why}", self.query)))
            }
            _ if !reply.status.is_success() && !reply.is_throttled() => Err(reply.error()),
            _ if reply.is_throttled() => Err(Error::external("Prometheus is rate limiting")),
            _ => body,
        }
    }

    /// The cell's one value at a time, or now.
    pub fn value(
        &self,
        at: Option<Timestamp>,
        limit: Duration,
        site: &JobSite,
    ) -> Result<Option<f64>> {
        prometheus::only_value(&self.query, &self.ask(at, limit, site)?)
    }

    /// A server that is down may be back by the time of the check, and a cell's own may get its
    /// certificate from the cell's stages. One that turns our login away will go on doing so.
    fn lasting(&self, error: Error) -> Option<Error> {
        let status = error.source_as::<Refusal>().map(|refusal| refusal.status.as_u16());
        let is_shared = self.source.url.variables().next().is_none();
        match status {
            Some(401 | 403 | 407) => Some(error.with_kind(ErrorKind::Usage).hint(
                "the check logs in with `token_env`, or with `username_env` and `password_env`; a tenant goes in `headers`",
            )),
            _ if error.source_as::<Distrust>().is_some() && is_shared => Some(error.with_kind(ErrorKind::Usage)),
            _ => (error.kind == ErrorKind::Usage).then_some(error),
        }
    }
}

impl Sensor for Query<'_> {
    fn look(&self, limit: Duration, site: &JobSite) -> Result<Look> {
        let verdict = match self.ask(None, limit, site) {
            Err(error) if error.kind == ErrorKind::Usage => Verdict::Failed(error.message),
            answer => prometheus::judge(self.source, &self.query, &answer?),
        };
        Ok(Look::new(verdict, ""))
    }

    /// Escaped values cannot change the syntax, so one cell's query stands for all on its server.
    fn preflight(&self, site: &JobSite) -> Result<()> {
        let Endpoint { url, headers, .. } = &self.endpoint;
        let answer = recently(format!("{url} {headers:?} {}", self.source.query), || {
            let answer = match self.source.compare {
                Some(_) => self.value(None, SHORTEST_LOOK, site).map(drop),
                None => self.ask(None, SHORTEST_LOOK, site).map(drop),
            };
            answer.err().and_then(|error| self.lasting(error)).map_or(Ok(Value::Null), Err)
        });
        answer.map(drop)
    }
}
