//! All that a thread needs to run one cell's stage or checks.

use std::sync::Arc;

use super::pool::Verdict;
use crate::app::Session;
use crate::config::Config;
use crate::document::Document;
use crate::error::Result;
use crate::fleet::{Cell, deployment_hash};
use crate::git::checkout::Checkout;
use crate::process::Cancel;
use crate::rollout::jobs::Job;
use crate::stage::{self, Launch, Outcome, Site, Subject};
use crate::state::Failure;

pub struct JobContext {
    config: Arc<Config>,
    subject: Subject,
    model: Document,
    checkout: Arc<Checkout>,
    hidden_env: Vec<String>,
    secrets: Vec<String>,
    cancel: Cancel,
}

impl JobContext {
    pub fn new(
        session: &Session,
        cell: &Cell,
        job: &Job,
        checkout: Arc<Checkout>,
        cancel: Cancel,
    ) -> Result<Self> {
        let world = session.world();
        let config = world.config.clone();
        let facts = world.fleet.model(cell)?;
        let model = world.fleet.document(cell)?;
        let subject = Subject {
            cell: cell.name.to_string(),
            ring: config.ring_name(cell.ring).to_string(),
            tier: facts.tier.get(),
            tag: facts.tag.clone(),
            hash: deployment_hash(&config, &model),
            model: cell.path.clone(),
            change: job.turn.of.to_string(),
            kind: job.turn.kind.to_string(),
            commit: session.tip().to_string(),
            attempt_key: job.attempt_key(),
        };
        let hidden_env = config.hidden_env();
        let secrets = session.secrets(&hidden_env, &model);
        Ok(Self { config, subject, model, checkout, hidden_env, secrets, cancel })
    }

    fn site(&self) -> Site<'_> {
        Site {
            checkout: self.checkout.path(),
            hidden_env: &self.hidden_env,
            secrets: &self.secrets,
            cancel: &self.cancel,
        }
    }

    pub fn stage(&self, name: &str, launch: &Launch<'_>) -> Verdict {
        let own = self.config.stages.iter().find(|stage| stage.name == name)?;
        let outcome = stage::run(own, &self.subject, &self.site(), launch);
        verdict(outcome, format!("stage {name}"))
    }

    /// Every check in turn, up to the first that does not pass.
    pub fn checks(&self) -> Verdict {
        for check in &self.config.checks {
            let outcome = crate::check::run(check, &self.subject, &self.model, &self.site());
            if outcome != Outcome::Passed {
                return verdict(outcome, format!("check {}", check.name));
            }
        }
        Some(Ok(()))
    }

    pub fn preflight(&self) -> Result<()> {
        self.config.checks.iter().try_for_each(|check| {
            crate::check::preflight(check, &self.subject, &self.model, &self.site())
        })
    }
}

fn verdict(outcome: Outcome, what: String) -> Verdict {
    match outcome {
        Outcome::Passed => Some(Ok(())),
        Outcome::Failed { message, tail, url } => {
            Some(Err(Failure { what, message, tail, log: url }))
        }
        Outcome::Interrupted => None,
    }
}
