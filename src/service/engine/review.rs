//! Where the engine's loop meets the forge. With no forge, none of this does anything.

use std::time::Instant;

use super::main_loop::{Engine, Next};
use crate::error::Result;
use crate::rollout::plan::act::{Act, Plan};
use crate::rollout::plan::event::Event;
use crate::service::review::AfterPoll;
use crate::state::{ChangeId, World};

impl Engine<'_> {
    /// Main, with the MRs that may merge in its queue.
    pub(super) fn offered(&mut self) -> World {
        let offered =
            self.merge_queue.as_mut().map(|merge_queue| merge_queue.offered(self.session));
        offered.unwrap_or_else(|| self.session.world().clone())
    }

    /// Reads the forge before anything starts, and merges what is due. `None`: go on with the plan.
    pub(super) fn consult(&mut self, world: &World, plan: &mut Plan) -> Result<Option<Next>> {
        let Some(merge_queue) = &mut self.merge_queue else { return Ok(None) };
        // What has happened is recorded even while the forge is away.
        if let Some(position) = plan.acts.iter().position(Act::is_result) {
            plan.acts[..=position].rotate_right(1);
            return Ok(None);
        }
        let acting: Vec<ChangeId> = plan.acts.iter().filter_map(starts).cloned().collect();
        let mut after_poll =
            merge_queue.attend(self.session, &acting, self.looked.unwrap_or_else(Instant::now))?;
        let is_stop =
            |id: &ChangeId| world.changes.get(id).is_some_and(|change| change.action().is_stop());
        let urgency = |act: &&Act| match act {
            Act::Adopt(_) => 0,
            Act::Merge(id) if is_stop(id) => 1,
            Act::Merge(_) => 2,
            Act::Record(_) => 3,
            Act::Launch(_) | Act::Probe(_) => 4,
        };
        if after_poll.is_none() {
            after_poll = match plan.acts.iter().min_by_key(urgency) {
                // The forge can merge only into what it has.
                Some(Act::Merge(_) | Act::Record(Event::Merging { .. }))
                    if self.session.has_drafts() =>
                {
                    return self.push().map(|_| Some(Next::Plan));
                }
                Some(Act::Adopt(id)) => Some(merge_queue.adopt(self.session, id)?),
                Some(Act::Merge(id)) => {
                    self.engine_lock.confirm()?;
                    Some(merge_queue.merge(self.session, world, id, self.stop)?)
                }
                Some(Act::Record(Event::Merging { change })) => {
                    (!merge_queue.clears(self.session, &*world.change(change)?, self.stop)?)
                        .then_some(AfterPoll::Plan)
                }
                _ => None,
            };
        }
        match after_poll {
            Some(AfterPoll::Commit(tx)) => self.draft(*tx).map(|()| Some(Next::Plan)),
            Some(AfterPoll::Push) => self.push().map(|_| Some(Next::Plan)),
            Some(AfterPoll::Plan) => Ok(Some(Next::Plan)),
            None => Ok(None),
        }
    }

    /// Before a sleep or the exit: tells the MRs where they stand. True: plan again first.
    pub(super) fn publish(&mut self, world: &World, plan: &Plan) -> bool {
        let (busy, stays) = (!self.runner.is_idle(), self.stays_until(plan.wake()));
        let Some(merge_queue) = &mut self.merge_queue else { return false };
        merge_queue.publish(self.session, world, plan, busy, !busy && !stays)
    }
}

/// The change for which the act would start something.
fn starts(act: &Act) -> Option<&ChangeId> {
    match act {
        Act::Record(
            event @ (Event::Start { .. } | Event::Launching { .. } | Event::Merging { .. }),
        ) => Some(event.change()),
        Act::Launch(job) => Some(&job.turn.change),
        Act::Merge(id) => Some(id),
        Act::Record(_) | Act::Probe(_) | Act::Adopt(_) => None,
    }
}
