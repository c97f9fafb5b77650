//! What a plan tells the engine to do.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::event::Event;
use super::job::Job;
use super::probe::Probe;
use super::waiting::Waiting;
use crate::config::AppName;
use crate::error::Error;
use crate::fleet::TargetId;
use crate::rollout::edit::file_edit::FileEdit;
use crate::rollout::edit::outcome::CellEdit;
use crate::rollout::task::Operation;
use crate::state::ChangeId;

#[derive(Clone, Debug)]
pub enum Act {
    /// Commit what `record` makes of it, then plan again: the rest of the plan is out of date.
    Record(Event),
    Launch(Job),
    Probe(Probe),
    /// Merge this change's MR.
    Merge(ChangeId),
    /// This intent is on main with no progress. Find the MR that brought it.
    Adopt(ChangeId),
}

impl Act {
    /// Whether it records what a stage or check came to, which holds whatever has happened since.
    pub fn is_result(&self) -> bool {
        matches!(
            self,
            Self::Record(Event::Passed { .. } | Event::Failed { .. } | Event::Landed { .. })
        )
    }
}

const MOST_EDITS: usize = 4000;

/// Whether it is a step that only edits its apps' own models. The default app's is no such step, since
/// the others take their tier and tag from its model.
fn keeps_to_itself(event: &Event) -> bool {
    let Event::Start { work, .. } = event else { return false };
    work.iter().all(|CellEdit { task, files, .. }| {
        let is_own =
            |file: &FileEdit| Some(&*file.path) == task.target.path() && !file.comes_or_goes();
        let is_plain = matches!(task.operation, Operation::Edit { .. }) && task.reader.is_none();
        is_plain
            && !task.target.quarantined
            && !task.target.app().is_default()
            && files.iter().all(is_own)
    })
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub acts: Vec<Act>,
    /// The cells whose running checks are to be stopped.
    pub interrupts: Vec<TargetId>,
    /// Every change that is not here is moving, or is about to.
    pub waiting: BTreeMap<ChangeId, Waiting>,
    /// When the first closed gate is to be asked again.
    pub ask_again: Option<Timestamp>,
    /// All the apps of each change that takes its turn. A release may have only some in its step,
    /// and whether it can go on depends on the others too.
    pub(super) apps: BTreeMap<ChangeId, BTreeSet<AppName>>,
}

impl Plan {
    /// Says why the change waits. The probe may find that it need not.
    pub(super) fn wait(&mut self, id: &ChangeId, waiting: Waiting, probe: Option<Probe>) {
        self.acts.extend(probe.map(Act::Probe));
        self.waiting.insert(id.clone(), waiting);
    }

    /// When the first timer, freeze or window ends, or a gate is due.
    pub fn wake(&self) -> Option<Timestamp> {
        self.waiting.values().filter_map(Waiting::until).chain(self.ask_again).min()
    }

    /// The changes that an error in planning stops.
    pub fn blocked(&self) -> Vec<(ChangeId, Error)> {
        let blocked = self.waiting.iter().filter_map(|(id, waiting)| match waiting {
            Waiting::Blocked(error) => Some((id.clone(), error.clone())),
            _ => None,
        });
        blocked.collect()
    }

    /// Whether it has worked out so many edits that any further step can wait for the next plan.
    /// That bounds its time and memory, however many apps are due at once.
    pub(super) fn is_full(&self) -> bool {
        let edits = |act: &Act| {
            if let Act::Record(Event::Start { work, .. }) = act { work.len() } else { 0 }
        };
        self.acts.iter().map(edits).sum::<usize>() >= MOST_EDITS
    }

    /// The first event, and if that starts a step, the steps right after it that it leaves as they
    /// are. So a hundred apps that are due cost a few plans, and not a hundred.
    pub fn take_events(&mut self) -> Vec<Event> {
        let (mut events, mut apps) = (Vec::new(), BTreeSet::new());
        while let Some(event) = self.take_event() {
            let own = self.apps.remove(event.change());
            let own = own.filter(|own| keeps_to_itself(&event) && own.is_disjoint(&apps));
            if events.is_empty() || own.is_some() {
                events.push(event);
            }
            let Some(own) = own else { break };
            apps.extend(own);
        }
        events
    }

    /// Takes out the first event to record.
    pub fn take_event(&mut self) -> Option<Event> {
        let position = self.acts.iter().position(|act| matches!(act, Act::Record(_)))?;
        if let Act::Record(event) = self.acts.remove(position) { Some(event) } else { None }
    }
}
