//! Makes room for the merge of an ordinary MR.
//!
//! Such an MR edits its cells the moment that it is merged, and a stage that ran meanwhile would
//! deploy that edit as part of another change. So at its turn new steps hold back. Once none runs,
//! the merge is recorded, and only then made: an engine that is killed in between knows of it.

use std::sync::Arc;

use super::act::{Act, Plan};
use super::event::Event;
use super::waiting::Waiting;
use crate::rollout::policy::Policy;
use crate::state::{Change, ChangeId, ReviewState, World};

/// `ready` are the ordinary MRs whose turn it is, and `running` is any change that is in a step.
pub fn make_room(
    world: &World,
    ready: &[&Arc<Change>],
    mut running: Option<ChangeId>,
    plan: &mut Plan,
) {
    let recorded =
        world.changes.values().find(|change| change.review_state() == Some(ReviewState::Merging));
    let oldest = ready.iter().copied().min_by_key(|change| change.age());
    let Some(first) = recorded.or(oldest) else { return };
    let behind_it = Waiting::Merge { change: first.id.clone() };
    plan.acts.retain(|act| {
        let id = match act {
            Act::Record(Event::Start { change: id, .. }) | Act::Merge(id) => id,
            // A step that is resumed or retried after the merge was recorded.
            Act::Record(Event::Launching { change: id, .. }) if recorded.is_some() => id,
            Act::Launch(job) if recorded.is_some() => &job.turn.change,
            _ => return true,
        };
        // A revert or a stop goes ahead, until the merge is recorded.
        let is_urgent =
            world.changes.get(id).is_some_and(|change| Policy::of(change).passes_ordinary_merges);
        if *id == first.id || (is_urgent && recorded.is_none()) {
            running.get_or_insert_with(|| id.clone());
            return true;
        }
        plan.waiting.insert(id.clone(), behind_it.clone());
        false
    });
    for other in ready.iter().filter(|other| other.id != first.id) {
        plan.wait(&other.id, behind_it.clone(), None);
    }
    match running {
        _ if recorded.is_some() => {}
        Some(change) => plan.wait(&first.id, Waiting::Quiet { change }, None),
        None => plan.acts.push(Act::Record(Event::Merging { change: first.id.clone() })),
    }
}
