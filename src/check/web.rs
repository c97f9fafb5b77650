//! Checks that ask over HTTP: a cell's own URL, or Prometheus.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use url::Url;

use super::{LONGEST_REQUEST, Look, SHORTEST_LOOK, Sensor, recently};
use crate::config::check::{Check, Prometheus};
use crate::config::template::Template;
use crate::error::{Error, Result};
use crate::health::conditions::Conditions;
use crate::health::fill::Scope;
use crate::health::{Verdict, prometheus};
use crate::http::{Client, Method, Reply, Secret, StatusCode};
use crate::stage::JobSite;

struct Endpoint {
    client: Arc<Client>,
    url: Url,
    headers: Vec<(String, String)>,
}

impl Endpoint {
    fn new(check: &Check, url: &Template, scope: &Scope) -> Result<Self> {
        let url = scope.url(url)?;
        let token = check.token_env.as_ref().map(|name| {
            Secret::from_env(name).ok_or_else(|| Error::usage(format!("{name} is not set")))
        });
        let client = Arc::new(Client::new(&url)?.bearer(token.transpose()?).retries(0));
        let headers =
            check.headers.iter().map(|(name, text)| Ok((name.clone(), scope.header(text)?)));
        Ok(Self { client, url, headers: headers.collect::<Result<_>>()? })
    }

    fn get(&self, limit: Duration, site: &JobSite) -> Result<Reply> {
        let request = self.client.request(Method::GET, self.url.clone());
        let request = (self.headers.iter())
            .fold(request, |request, (name, value)| request.header(name, value))
            .timeout(limit.min(LONGEST_REQUEST));
        let client = Arc::clone(&self.client);
        let reply = site.cancel.race(move || client.send(request));
        reply.unwrap_or_else(|| Err(Error::external("interrupted")))
    }
}

pub struct Page {
    endpoint: Endpoint,
    conditions: Conditions,
}

impl Page {
    pub fn new(check: &Check, url: &Template, scope: &Scope) -> Result<Self> {
        let conditions = Conditions::of(check, scope)?;
        Ok(Self { endpoint: Endpoint::new(check, url, scope)?, conditions })
    }
}

impl Sensor for Page {
    fn look(&self, limit: Duration, site: &JobSite) -> Result<Look> {
        let reply = self.endpoint.get(limit, site)?;
        let trouble = if !reply.status.is_success() {
            Some(format!("it answers {}", reply.status))
        } else if reply.redirected && self.conditions.is_empty() {
            // A login page answers 200 too.
            Some("it redirects; give the final address, or a condition on the answer".into())
        } else {
            None
        };
        Ok(Look::new(self.conditions.judge_answer(&reply.text(), trouble), reply.text()))
    }
}

pub struct Query<'a> {
    endpoint: Endpoint,
    source: &'a Prometheus,
    query: String,
}

impl<'a> Query<'a> {
    pub fn new(check: &Check, source: &'a Prometheus, scope: &Scope) -> Result<Self> {
        let mut endpoint = Endpoint::new(check, &source.url, scope)?;
        let query = scope.query(&source.query)?;
        let base = endpoint.url.path().trim_end_matches('/').trim_end_matches("/api/v1/query");
        endpoint.url.set_path(&format!("{base}/api/v1/query"));
        endpoint.url.query_pairs_mut().append_pair("query", &query);
        Ok(Self { endpoint, source, query })
    }

    /// Why Prometheus will never accept the query, if that is what it said.
    fn rejection(&self, reply: &Reply) -> Option<String> {
        let body =
            reply.json::<Value>().ok().filter(|_| reply.status == StatusCode::BAD_REQUEST)?;
        Some(format!("Prometheus rejects `{}`: {}", self.query, body["error"].as_str()?))
    }
}

impl Sensor for Query<'_> {
    fn look(&self, limit: Duration, site: &JobSite) -> Result<Look> {
        let reply = self.endpoint.get(limit, site)?;
        let verdict = match self.rejection(&reply) {
            Some(why) => Verdict::Failed(why),
            None => prometheus::judge(self.source, &self.query, &reply.success()?.json()?),
        };
        Ok(Look::new(verdict, ""))
    }

    /// Escaped values cannot change the syntax, so one cell's query stands for all.
    fn preflight(&self, site: &JobSite) -> Result<()> {
        let answer = recently(format!("{} {}", self.source.url, self.source.query), || {
            let reply = self.endpoint.get(SHORTEST_LOOK, site).ok();
            let rejection = reply.and_then(|reply| self.rejection(&reply));
            rejection.map_or(Ok(Value::Null), |why| Err(Error::usage(why)))
        });
        answer.map(drop)
    }
}
