//! A change: an intent with its progress.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::stored::Version;
use super::{
    Action, ChangeId, EndState, EventKind, Intent, LogEvent, Progress, ReviewState, Visit,
    VisitState,
};
use crate::config::{Config, Tier};
use crate::error::{Error, Result};
use crate::fleet::TargetId;

/// Stored as two files until it ends, and then as this one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    format: Version,
    pub id: ChangeId,
    pub intent: Arc<Intent>,
    pub progress: Progress,
}

/// The open rings by position, each with its `max_tier`.
pub type Reach = BTreeMap<usize, Tier>;

impl Change {
    pub fn new(id: ChangeId, intent: Intent) -> Self {
        Self { format: Version, id, intent: Arc::new(intent), progress: Progress::default() }
    }

    pub fn action(&self) -> &Action {
        &self.intent.action
    }

    /// Later is younger. An intent that was typed without a time is the youngest.
    pub fn age(&self) -> Timestamp {
        self.progress.age.or(self.intent.created).unwrap_or(Timestamp::MAX)
    }

    pub fn has_progress(&self) -> bool {
        self.progress.age.is_some()
    }

    pub fn end_state(&self) -> Option<EndState> {
        self.progress.ended.as_ref().map(|ended| ended.state)
    }

    /// The event with which it last ended. A revert ends a change that was done once more.
    pub fn ending(&self) -> Option<&LogEvent> {
        let kind = EventKind::from(self.end_state()?);
        self.progress.events.iter().rfind(|event| event.action == kind)
    }

    /// Refuses a change that has ended.
    pub fn require_under_way(&self) -> Result<()> {
        let Some(state) = self.end_state() else { return Ok(()) };
        let short = self.id.short();
        let revert = (self.action().is_revertible() && state != EndState::Reverted)
            .then(|| format!("to take it back: ringctl revert {short}"));
        Err(Error::refused(format!("{short} has ended: it is {state}"))
            .offer("see what it did", "show", short)
            .hints(revert))
    }

    pub fn review_state(&self) -> Option<ReviewState> {
        self.progress.review.as_ref().map(|review| review.state)
    }

    /// Whether its MR is still open.
    pub fn is_unmerged(&self) -> bool {
        self.review_state().is_some_and(|state| state != ReviewState::Merged)
    }

    pub fn reach(&self, config: &Config) -> Result<Reach> {
        let Some(update) = self.action().update() else {
            return Ok((0..config.rings.len()).map(|ring| (ring, Tier::MAX)).collect());
        };
        let first = config.ring(&update.ring)?;
        let last = update.through.as_ref().map_or(Ok(first), |ring| config.ring_or_all(ring))?;
        let mut reach: Reach = (first..=last.max(first)).map(|r| (r, update.max_tier())).collect();
        for (name, tier) in &self.progress.promoted {
            if let Ok(ring) = config.ring(name) {
                reach.insert(ring, reach.get(&ring).map_or(*tier, |other| *other.max(tier)));
            }
        }
        Ok(reach)
    }

    pub fn visit(&self, target: &TargetId) -> Option<&Visit> {
        self.progress.visits.get(target).map(|visit| &**visit)
    }

    /// Its visit to the cell of this name that joined then, and not to another of that name.
    pub fn visit_to(&self, target: &TargetId, joined: Option<Timestamp>) -> Option<&Visit> {
        self.visit(target).filter(|visit| visit.joined == joined)
    }

    pub fn visits_in(&self, state: VisitState) -> impl Iterator<Item = (&TargetId, &Visit)> {
        let visits = self.progress.visits.iter().map(|(target, visit)| (target, &**visit));
        visits.filter(move |(_, visit)| visit.state == state)
    }

    /// Whether a pause holds back this step.
    pub fn holds_back(&self, step: u32) -> bool {
        self.progress.paused.is_some_and(|pause| step > pause.through_step)
    }

    pub fn note(
        &mut self,
        at: Timestamp,
        actor: &str,
        action: EventKind,
        reason: Option<String>,
    ) -> &mut LogEvent {
        self.progress.events.push_mut(LogEvent::new(at, actor, action, reason))
    }

    /// Format 1 told only in an event's sentence which step or cell it is about.
    pub(super) fn type_events(&mut self) {
        let Progress { events, visits, .. } = &mut self.progress;
        let mut steps = 1..;
        for event in events {
            match event.action {
                EventKind::Step => event.step = event.step.or(steps.next()),
                EventKind::Failed if event.cell.is_none() => {
                    let reason = event.reason.as_deref().unwrap_or_default();
                    let target =
                        reason.split_once(" failed ").map(|(cell, _)| TargetId::own(&cell.into()));
                    event.step = target.as_ref().and_then(|target| Some(visits.get(target)?.step));
                    event.cell = target;
                }
                _ => {}
            }
        }
    }

    /// Everything that happened to it, from the asking on.
    pub fn events(&self) -> Vec<LogEvent> {
        let intent = &self.intent;
        let at = intent.created.or(self.progress.age);
        let by_author = |action: EventKind, reason: Option<&String>| {
            Some(LogEvent::new(at?, &intent.author, action, reason.cloned()))
        };
        let asked = by_author(self.action().verb(), intent.reason());
        let overrode = intent
            .override_freeze
            .as_ref()
            .and_then(|why| by_author(EventKind::OverrideFreeze, Some(why)));
        asked.into_iter().chain(overrode).chain(self.progress.events.iter().cloned()).collect()
    }
}
