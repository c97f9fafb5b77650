//! A stage, or the checks, on one cell.

use crate::config::check::CheckTime;
use crate::config::stage::{Runner, Stage};
use crate::config::{AppName, Config};
use crate::digest::digest;
use crate::fleet::TargetId;
use crate::state::{Attempt, Change, Kind, Stages, Turn, Visit};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    pub target: TargetId,
    pub turn: Turn,
    pub work: Work,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Work {
    Stage(String),
    Checks,
}

impl Job {
    /// The same after a crash, and new on `retry`.
    pub fn attempt_key(&self) -> String {
        let Turn { change, step, retries, .. } = &self.turn;
        let stage = if let Work::Stage(name) = &self.work { name.as_str() } else { "" };
        digest(&format!("{change}\0{step}\0{retries}\0{}\0{stage}", self.target))[..24].to_owned()
    }

    /// The stage that the attempt has a handle of.
    pub fn to_attach(target: &TargetId, attempt: &Attempt) -> Option<Self> {
        let work = Work::Stage(attempt.handle.as_ref().and(attempt.stage.clone())?);
        Some(Self { target: target.clone(), turn: attempt.turn.clone(), work })
    }
}

impl Work {
    pub fn stage<'a>(&self, config: &'a Config) -> Option<&'a Stage> {
        config.stages.iter().find(|stage| matches!(self, Self::Stage(name) if *name == stage.name))
    }

    /// Whether it is a pipeline, or a stage on a worker.
    pub fn runs_elsewhere(&self, config: &Config) -> bool {
        self.stage(config).is_some_and(|stage| !matches!(stage.runner, Runner::Command(_)))
    }
}

pub fn turn(change: &Change, visit: &Visit) -> Turn {
    let of = visit.of.clone().unwrap_or(change.id.clone());
    Turn {
        change: change.id.clone(),
        step: visit.step,
        retries: visit.retries,
        of,
        kind: visit.kind,
    }
}

/// All that a visit must pass, in order.
pub fn works(
    config: &Config,
    app: &AppName,
    Visit { stages, kind, ring, .. }: &Visit,
) -> Vec<Work> {
    let chosen = config.stages_of(app).filter(|stage| match stages {
        Stages::ForKind => stage.deployments || *kind == Kind::Config,
        Stages::All => true,
        Stages::Only(name) => stage.name == *name,
        Stages::None => false,
    });
    let checks = config
        .checks_of(app, config.ring(ring).unwrap_or_default(), CheckTime::After)
        .next()
        .map(|_| Work::Checks);
    chosen.map(|stage| Work::Stage(stage.name.clone())).chain(checks).collect()
}
