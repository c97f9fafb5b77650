//! One change as `status`, `show` and `run` report it.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use super::apps::{AppsReport, TargetReport};
use super::forecast::ForecastReport;
use super::waiting::WaitingReport;
use super::words::clean;
use crate::error::Result;
use crate::rollout::cell::{kind, visits};
use crate::rollout::expand::{apps, counts, expand};
use crate::rollout::plan::act::Plan;
use crate::rollout::plan::observed::Observed;
use crate::rollout::plan::plan;
use crate::rollout::plan::waiting::Waiting;
use crate::rollout::summary;
use crate::state::{
    Change, ChangeId, EndState, EventKind, Failure, Kind, LogEvent, Priority, VisitState, World,
};

#[derive(Clone, Serialize)]
pub struct ChangeReport {
    pub id: String,
    #[serde(flatten)]
    pub apps: AppsReport,
    pub kind: Kind,
    pub priority: Priority,
    pub state: ChangeState,
    pub waiting: Option<WaitingReport>,
    pub rings: Vec<RingReport>,
    pub events: Vec<EventReport>,
    pub summary: String,
    pub url: Option<String>,
    pub failures: Vec<FailureReport>,
    /// The cells that it passes by, and why.
    pub passed_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forecast: Option<ForecastReport>,
    /// The folder of its stage logs, when its engine ran in this clone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logs: Option<std::path::PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeState {
    InReview,
    Queued,
    Running,
    Waiting,
    Paused,
    Failed,
    #[serde(untagged)]
    Ended(EndState),
}

impl fmt::Display for ChangeState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Serialize)]
pub struct RingReport {
    pub ring: String,
    pub applied: usize,
    pub total: usize,
    /// Null while the ring is not open to the change.
    pub max_tier: Option<u8>,
}

#[derive(Clone, Serialize)]
pub struct EventReport {
    pub at: Timestamp,
    pub actor: String,
    pub action: EventKind,
    pub reason: Option<String>,
}

impl EventReport {
    /// Such as `promote: opened ring 1`.
    pub fn what(&self) -> String {
        match &self.reason {
            Some(reason) => clean(&format!("{}: {reason}", self.action)),
            None => self.action.to_string(),
        }
    }
}

#[derive(Clone, Serialize)]
pub struct FailureReport {
    #[serde(flatten)]
    pub target: TargetReport,
    pub what: String,
    pub message: String,
    pub output: String,
    pub log: Option<String>,
}

impl FailureReport {
    pub fn new(target: TargetReport, failure: &Failure) -> Self {
        Self {
            target,
            what: failure.what.clone(),
            message: failure.message.clone(),
            output: failure.tail.clone(),
            log: failure.log.clone(),
        }
    }
}

impl ChangeReport {
    pub fn new(world: &World, change: &Change, plan: &Plan, now: Timestamp) -> Self {
        let (config, progress) = (&world.config, &change.progress);
        let expansion = if progress.ended.is_some() { None } else { expand(change, world).ok() }
            .unwrap_or_default();
        let reach = change.reach(config).unwrap_or_default();
        let tally = counts::by_ring(world, change, &expansion).into_iter().enumerate();
        let rings = tally.map(|(ring, (applied, total))| {
            let name = config.ring_name(ring);
            let total = progress
                .ended
                .as_ref()
                .and_then(|ended| ended.totals.get(name).copied())
                .unwrap_or_default()
                .max(total);
            RingReport {
                ring: name.to_string(),
                applied,
                total,
                max_tier: reach.get(&ring).map(|tier| tier.get()),
            }
        });
        let waiting = plan.waiting.get(&change.id);
        let failures = progress.failures.iter().map(|(target, failure)| {
            FailureReport::new(TargetReport::new(&world.fleet, target), failure)
        });
        Self {
            apps: AppsReport::new(&world.fleet, apps::of(world, change)),
            id: change.id.to_string(),
            kind: kind::of(world, change),
            priority: change.intent.priority,
            state: state(world, change, waiting),
            waiting: waiting
                .map(|waiting| WaitingReport::new(world, change, waiting, now))
                .or_else(|| change.is_unmerged().then(|| WaitingReport::in_review(change, None))),
            rings: rings.collect(),
            events: change.events().into_iter().map(Into::into).collect(),
            summary: summary::of(config, change.action()),
            url: progress.review.as_ref().map(|review| review.url.clone()),
            failures: failures.collect(),
            passed_by: counts::passed_by(&expansion),
            forecast: None,
            logs: None,
        }
    }

    /// As it stands now, for a command that has no plan at hand.
    pub fn of(world: &World, id: &ChangeId, now: Timestamp) -> Result<Self> {
        let plan = plan(world, &Observed::default(), now)?;
        Ok(Self::new(world, &*world.change(id)?, &plan, now))
    }

    pub fn short(&self) -> &str {
        ChangeId::short_of(&self.id)
    }

    /// What it is doing, or all that it waits for.
    pub fn doing(&self) -> String {
        self.waiting.as_ref().map_or_else(|| self.now(), |waiting| waiting.detail.clone())
    }

    /// The same, in a few words.
    pub fn now(&self) -> String {
        match (&self.waiting, self.state) {
            (Some(waiting), _) => waiting.brief.clone(),
            (None, ChangeState::Queued) => "ready to run".into(),
            (None, state) => state.to_string(),
        }
    }
}

impl From<LogEvent> for EventReport {
    fn from(LogEvent { at, actor, action, reason, .. }: LogEvent) -> Self {
        Self { at, actor, action, reason }
    }
}

fn state(world: &World, change: &Change, waiting: Option<&Waiting>) -> ChangeState {
    let progress = &change.progress;
    let begun = progress.steps > 0 || change.visits_in(VisitState::Due).next().is_some();
    match (&progress.ended, waiting) {
        (Some(ended), _) => ChangeState::Ended(ended.state),
        _ if change.is_unmerged() => ChangeState::InReview,
        (_, Some(Waiting::Failed { .. })) => ChangeState::Failed,
        _ if progress.paused.is_some() => ChangeState::Paused,
        (_, None) if !visits::started(world, change).is_empty() => ChangeState::Running,
        (_, Some(Waiting::RingBusy { .. } | Waiting::CellBusy { .. })) if !begun => {
            ChangeState::Queued
        }
        (_, Some(_)) => ChangeState::Waiting,
        (_, None) => ChangeState::Queued,
    }
}
