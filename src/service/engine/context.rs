//! All that a thread needs to run one cell's stage or checks.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::bad_looks::BadLooks;
use crate::check::CheckedCell;
use crate::config::Config;
use crate::config::check::{Check, CheckTime};
use crate::config::stage::Runner;
use crate::error::{Error, Result};
use crate::fleet::{FileRef, Target, TargetId, deployment_hash};
use crate::health::Verdict;
use crate::rollout::cell::view::CellView;
use crate::rollout::plan::job;
use crate::rollout::plan::job::{Job, Work};
use crate::service::Session;
use crate::stage;
use crate::stage::{JobOutcome, JobSite, Launch, Subject};
use crate::state::{Failure, Visit, World};

pub struct JobContext {
    config: Arc<Config>,
    target: TargetId,
    pub cell: CheckedCell,
    /// The names of those that it runs.
    checks: Vec<String>,
}

/// Why checks are run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Gate,
    AfterStages,
    /// On a cell that has passed, and so needs no `delay`.
    Later,
}

impl JobContext {
    pub fn new(session: &Session, target: &Target, job: &Job) -> Result<Self> {
        let world = session.world();
        let config = world.config.clone();
        let facts = world.fleet.model(target)?;
        let hash =
            deployment_hash(&config, target.app(), &world.fleet.document(target)?, &facts.tag);
        let modelled = world.fleet.nearest_model(target);
        let model = world.fleet.document(modelled)?;
        let subject = Subject {
            cell: target.name.cell.to_string(),
            app: world.fleet.shown(target.app()).map(|app| app.to_string()),
            ring: config.ring_name(target.ring).to_string(),
            tier: facts.tier.get(),
            tag: facts.tag.clone(),
            hash,
            model: modelled.path().unwrap_or_default().to_owned(),
            change: job.turn.of.to_string(),
            kind: job.turn.kind.to_string(),
            commit: session.tip().to_string(),
            attempt_key: job.attempt_key(),
            next_key: successor(world, job).map(|next| next.attempt_key()),
        };
        let checks = config
            .checks_of(target.app(), target.ring, CheckTime::After)
            .map(|check| check.name.clone())
            .collect();
        let visit =
            world.changes.get(&job.turn.change).and_then(|change| change.visit(&job.target));
        let written = BTreeSet::from_iter(
            visit.iter().flat_map(|visit| &visit.writes).map(|wrote| &wrote.file),
        );
        let view = CellView::new(world, target);
        let files = written
            .into_iter()
            .chain([&FileRef::Model])
            .filter_map(|file| view.path(file).ok())
            .collect();
        Ok(Self {
            config,
            target: target.name.clone(),
            cell: CheckedCell { subject, model, files },
            checks,
        })
    }

    /// The cell as it was before these visits, as far as they can be taken back. The last comes first.
    pub fn before<'a>(&self, visits: impl Iterator<Item = &'a Visit>) -> CheckedCell {
        let mut cell = self.cell.clone();
        for visit in visits {
            let own = visit.writes.iter().filter(|wrote| wrote.file == FileRef::Model);
            let undone = cell.model.undo(&Vec::from_iter(own.map(|wrote| wrote.write.clone())));
            cell.model = undone.unwrap_or(cell.model);
        }
        cell.subject.hash =
            deployment_hash(&self.config, &self.target.app, &cell.model, &cell.subject.tag);
        cell
    }

    /// The same, with these gates for its checks.
    pub fn at_gates(self, checks: Vec<String>) -> Self {
        Self { checks, ..self }
    }

    fn own_checks(&self) -> impl Iterator<Item = &Check> {
        self.config.checks.iter().filter(|check| self.checks.contains(&check.name))
    }

    pub fn stage(&self, name: &str, site: &JobSite, launch: &Launch<'_>) -> JobOutcome {
        let own = self.config.stages.iter().find(|stage| stage.name == name);
        own.map_or(JobOutcome::Interrupted, |own| {
            stage::run(own, &self.cell.subject, &self.cell.model, site, launch)
        })
    }

    /// Every check in turn, up to the first that does not pass.
    pub fn checks(&self, site: &JobSite, occasion: Occasion, bad_looks: &BadLooks) -> JobResult {
        for check in self.own_checks() {
            if occasion != Occasion::Later && !site.cancel.sleep(check.delay.std()) {
                return None;
            }
            let on_look = |verdict: &Verdict| {
                if occasion != Occasion::Gate {
                    bad_looks.note(&self.target, &check.name, verdict);
                }
            };
            let outcome = crate::check::run(check, &self.cell, site, &on_look);
            if outcome != JobOutcome::Passed {
                return verdict(outcome, check.label());
            }
        }
        Some(Ok(()))
    }

    /// One look by every check, whatever the others find.
    pub fn look_once(&self, site: &JobSite) -> Vec<crate::health::one_look::CheckResult> {
        let checks = self.own_checks().take_while(|_| !site.cancel.is_cancelled());
        checks.map(|check| crate::check::look_once(check, &self.cell, site)).collect()
    }

    pub fn preflight(&self, site: &JobSite) -> Result<()> {
        self.own_checks().try_for_each(|check| crate::check::preflight(check, &self.cell, site))
    }
}

/// The cell's next job that runs in the same place as this one, and so takes over its checkout.
fn successor(world: &World, job: &Job) -> Option<Job> {
    let visit = world.changes.get(&job.turn.change)?.visit(&job.target)?;
    let place = |work: &Work| match work.stage(&world.config).map(|stage| &stage.runner) {
        None | Some(Runner::Command(_)) => RunsAt::Engine,
        Some(Runner::Pipeline(_)) => RunsAt::Forge,
        Some(Runner::Worker(worker)) => RunsAt::Workers(&worker.url),
    };
    let works = job::works(&world.config, &job.target.app, visit);
    let mut later = works.into_iter().skip_while(|work| *work != job.work).skip(1);
    later.find(|work| place(work) == place(&job.work)).map(|work| Job { work, ..job.clone() })
}

#[derive(PartialEq)]
enum RunsAt<'a> {
    Engine,
    Forge,
    Workers(&'a url::Url),
}

pub fn unready(error: &Error) -> Failure {
    Failure { what: "to start".into(), message: error.with_hints(), tail: String::new(), log: None }
}

pub fn verdict(outcome: JobOutcome, what: String) -> JobResult {
    match outcome {
        JobOutcome::Passed => Some(Ok(())),
        JobOutcome::Failed { message, tail, url } => {
            Some(Err(Failure { what, message, tail, log: url }))
        }
        JobOutcome::Interrupted | JobOutcome::Postponed(_) => None,
    }
}

/// `None`: it was interrupted, and has neither passed nor failed.
pub type JobResult<T = Failure> = Option<Result<(), T>>;
