//! One change as `status`, `show` and `run` report it.

use std::fmt;

use console::{StyledObject, style};
use jiff::Timestamp;
use serde::Serialize;

use super::apps::{AppsReport, TargetReport};
use super::forecast::ForecastReport;
use super::waiting::WaitingReport;
use super::words::clean;
use crate::error::Result;
use crate::report::waiting::WaitReason;
use crate::rollout::cell::{kind, visits};
use crate::rollout::expand::{apps, counts, expand_to_count};
use crate::rollout::plan::act::Plan;
use crate::rollout::plan::observed::Observed;
use crate::rollout::plan::waiting::Waiting;
use crate::rollout::plan::{plan, untested};
use crate::rollout::query::outlook::Outlook;
use crate::rollout::review::Hold;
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
    /// Its MR's number.
    pub mr: Option<u64>,
    /// Where its open MR stands, if the forge was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewStanding>,
    pub author: String,
    /// Why it was asked for.
    pub message: Option<String>,
    /// The outermost ring in which it has taken a step.
    pub reached: Option<String>,
    pub ended: Option<Timestamp>,
    /// For a revert, the change that it takes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverts: Option<ChangeId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reverted_by: Vec<ChangeId>,
    #[serde(skip)]
    pub is_being_reverted: bool,
    /// The combinations that its next ring would be the first to run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub untested: Vec<String>,
    pub failures: Vec<FailureReport>,
    /// Neither time nor another change will move it.
    #[serde(skip)]
    pub needs_a_person: bool,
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

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReviewStanding {
    Unapproved,
    /// Someone has requested changes, or cancelled it.
    Rejected,
    /// By a pause, CI, a conflict or a rule of the forge.
    Held,
    /// Only its turn is missing.
    Approved,
    /// The same for a stop, or under `auto_approve` or `revert_approvals = 0`.
    NeedsNoApproval,
}

impl ReviewStanding {
    fn of(outlook: &Outlook, id: &ChangeId, hold: Option<&Hold>) -> Self {
        match hold {
            None if outlook.exempt.contains(id) => Self::NeedsNoApproval,
            None => Self::Approved,
            Some(Hold::Approval { .. }) => Self::Unapproved,
            Some(Hold::ChangesRequested { .. } | Hold::Cancelled { .. }) => Self::Rejected,
            Some(_) => Self::Held,
        }
    }
}

impl fmt::Display for ReviewStanding {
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
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub overrides: bool,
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
        let expansion =
            if progress.ended.is_some() { None } else { expand_to_count(change, world).ok() }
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
        let stepped = progress.events.iter().filter(|event| event.action == EventKind::Step);
        let stepped = stepped.filter_map(|event| event.ring.as_ref());
        let visited =
            progress.visits.values().filter(|visit| visit.step > 0).map(|visit| &visit.ring);
        let reached = stepped.chain(visited).filter_map(|ring| config.ring(ring).ok()).max();
        let untested = untested::ahead(world, change).into_iter().map(|found| clean(&found.words));
        Self {
            mr: progress.review.as_ref().map(|review| review.number),
            review: None,
            needs_a_person: waiting.is_some_and(|waiting| {
                waiting.needs_a_person()
                    || matches!(waiting, Waiting::Failed { .. } | Waiting::Paused)
            }),
            author: change.intent.author.clone(),
            message: change.intent.reason().cloned(),
            reached: reached.map(|ring| config.ring_name(ring).to_string()),
            ended: change.ending().map(|event| event.at),
            reverts: if let crate::state::Action::Revert(revert) = change.action() {
                Some(revert.of.clone())
            } else {
                None
            },
            reverted_by: progress.reverts.keys().cloned().collect(),
            is_being_reverted: world.reverting(change).is_some(),
            untested: untested.collect(),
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
            summary: summary::in_full(world, change.action()),
            url: progress.review.as_ref().map(|review| review.url.clone()),
            failures: failures.collect(),
            passed_by: counts::passed_by(&expansion.skipped),
            forecast: None,
            logs: None,
        }
    }

    /// With where its MR stands, if that is open.
    pub fn within(outlook: &Outlook, change: &Change) -> Self {
        let mut report = Self::new(&outlook.world, change, &outlook.plan, outlook.now);
        if let Some(hold) = outlook.holds.get(&change.id) {
            report.needs_a_person |= hold.as_ref().is_some_and(Hold::needs_a_person);
            report.review = Some(ReviewStanding::of(outlook, &change.id, hold.as_ref()));
            let turn = report.waiting.take().filter(|waiting| waiting.reason != WaitReason::Review);
            report.waiting = Some(match hold {
                Some(hold) => WaitingReport::in_review(change, Some(hold)),
                None => WaitingReport::may_merge(turn),
            });
        }
        report
    }

    /// Its state in one word, which for an open MR says where that stands.
    pub fn standing(&self) -> String {
        self.review.map_or(self.state.to_string(), |review| review.to_string())
    }

    /// What is untested, unless its wait says so already.
    pub fn cautions(&self) -> impl Iterator<Item = &String> {
        self.untested.iter().filter(|words| !self.doing().contains(*words))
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
    fn from(LogEvent { at, actor, action, reason, overrides, .. }: LogEvent) -> Self {
        Self { at, actor, action, reason, overrides }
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

pub(super) fn coloured(state: ChangeState, text: String) -> StyledObject<String> {
    match state {
        ChangeState::Failed => style(text).red().bold(),
        ChangeState::Ended(EndState::Done) | ChangeState::Running => style(text).green(),
        ChangeState::Paused | ChangeState::Ended(EndState::Reverted) => style(text).yellow(),
        _ => style(text),
    }
}
