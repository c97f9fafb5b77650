//! What a plan tells the engine to do.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::event::Event;
use super::job::Job;
use super::probe::Probe;
use super::waiting::Waiting;
use crate::error::Error;
use crate::fleet::TargetId;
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

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub acts: Vec<Act>,
    /// The cells whose running checks are to be stopped.
    pub interrupts: Vec<TargetId>,
    /// Every change that is not here is moving, or is about to.
    pub waiting: BTreeMap<ChangeId, Waiting>,
    /// When the first closed gate is to be asked again.
    pub ask_again: Option<Timestamp>,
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

    /// Takes out the first event to record.
    pub fn take_event(&mut self) -> Option<Event> {
        let position = self.acts.iter().position(|act| matches!(act, Act::Record(_)))?;
        if let Act::Record(event) = self.acts.remove(position) { Some(event) } else { None }
    }
}
