//! All that a thread needs to run one cell's stage or checks.

use std::sync::Arc;

use super::pool::Verdict;
use crate::app::Session;
use crate::config::Config;
use crate::config::stage::Runner;
use crate::document::Document;
use crate::error::Result;
use crate::fleet::{Cell, deployment_hash};
use crate::rollout::jobs::{self, Job, Work};
use crate::stage::{self, Launch, Outcome, Site, Subject};
use crate::state::{Failure, World};

pub struct JobContext {
    config: Arc<Config>,
    pub subject: Subject,
    model: Document,
}

impl JobContext {
    pub fn new(session: &Session, cell: &Cell, job: &Job) -> Result<Self> {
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
            next_key: successor(world, job).map(|next| next.attempt_key()),
        };
        Ok(Self { config, subject, model })
    }

    pub fn stage(&self, name: &str, site: &Site, launch: &Launch<'_>) -> Verdict {
        let own = self.config.stages.iter().find(|stage| stage.name == name)?;
        let outcome = stage::run(own, &self.subject, &self.model, site, launch);
        verdict(outcome, format!("stage {name}"))
    }

    /// Every check in turn, up to the first that does not pass.
    pub fn checks(&self, site: &Site) -> Verdict {
        for check in &self.config.checks {
            let outcome = crate::check::run(check, &self.subject, &self.model, site);
            if outcome != Outcome::Passed {
                return verdict(outcome, format!("check {}", check.name));
            }
        }
        Some(Ok(()))
    }

    pub fn preflight(&self, site: &Site) -> Result<()> {
        let mut checks = self.config.checks.iter();
        checks
            .try_for_each(|check| crate::check::preflight(check, &self.subject, &self.model, site))
    }
}

/// The cell's next job that runs in the same place as this one, and so takes over its checkout.
fn successor(world: &World, job: &Job) -> Option<Job> {
    let visit = world.changes.get(&job.turn.change)?.visit(&job.cell)?;
    let place = |work: &Work| {
        let is_it = |name: &String| matches!(work, Work::Stage(own) if own == name);
        match world.config.stages.iter().find(|stage| is_it(&stage.name)).map(|own| &own.runner) {
            None | Some(Runner::Command(_)) => Place::Engine,
            Some(Runner::Pipeline(_)) => Place::Forge,
            Some(Runner::Worker(worker)) => Place::Workers(&worker.url),
        }
    };
    let works = jobs::works(&world.config, &visit.stages, visit.kind);
    let mut later = works.into_iter().skip_while(|work| *work != job.work).skip(1);
    later.find(|work| place(work) == place(&job.work)).map(|work| Job { work, ..job.clone() })
}

#[derive(PartialEq)]
enum Place<'a> {
    Engine,
    Forge,
    Workers(&'a url::Url),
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
