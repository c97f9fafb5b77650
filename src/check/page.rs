//! A check that asks a cell's own URL.

use std::time::Duration;

use super::endpoint::Endpoint;
use super::sensor::{Look, Sensor};
use crate::config::check::Check;
use crate::config::template::Template;
use crate::error::Result;
use crate::health::conditions::Conditions;
use crate::health::fill::Scope;
use crate::stage::JobSite;

pub struct Page<'a> {
    endpoint: Endpoint<'a>,
    conditions: Conditions,
}

impl<'a> Page<'a> {
    pub fn new(check: &'a Check, url: &Template, scope: &Scope) -> Result<Self> {
        let conditions = Conditions::of(check, scope)?;
        Ok(Self { endpoint: Endpoint::new(check, url, scope)?, conditions })
    }
}

impl Sensor for Page<'_> {
    fn look(&self, limit: Duration, site: &JobSite) -> Result<Look> {
        let reply = self.endpoint.get(&[], limit, site)?;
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

    fn preflight(&self, site: &JobSite) -> Result<()> {
        self.endpoint.client(site).map(drop)
    }
}
