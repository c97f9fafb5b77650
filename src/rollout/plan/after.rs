//! `--after`: a change follows another through the rings, and never passes it.

use jiff::Timestamp;

use super::waiting::Waiting;
use crate::error::{CommandLine, Error, Hint, Result};
use crate::rollout::cell::overtaking::{Overtaken, overtaken};
use crate::rollout::cell::view::CellView;
use crate::rollout::cell::{parts, reverted};
use crate::rollout::expand::{expand, passed};
use crate::rollout::task::Task;
use crate::state::{Change, EndState, World};

/// Why `--start` or `--after` keeps the change from these tasks, which are of one wave.
///
/// Say that a flag needs version 1.1, and is to come after it. The flag enters ring 1 only once 1.1
/// has passed ring 1. If 1.1 is cancelled, the flag stops with an error: it would wait for ever.
pub fn waiting(
    world: &World,
    change: &Change,
    tasks: &[&Task],
    now: Timestamp,
) -> Result<Option<Waiting>> {
    if let Some(until) = change.intent.start.filter(|start| now < *start) {
        return Ok(Some(Waiting::Start { until }));
    }
    let Some(id) = &change.intent.after else { return Ok(None) };
    let waiting = Some(Waiting::After { change: id.clone() });
    let Some(other) = world.find(id)?.filter(|other| !other.is_unmerged()) else {
        return Ok(waiting);
    };
    let never = |why: String| {
        Err(Error::refused(format!("it was to come after {id}, which {why}")).hint(
            Hint::CommandThen {
                line: CommandLine::new("cancel", change.id.short()),
                then: "and ask again without --after",
            },
        ))
    };
    let ended = other.end_state();
    if let Some(state @ (EndState::Cancelled | EndState::Reverted)) = ended {
        return never(format!("was {state}"));
    }
    let (Some(update), Some(next)) = (other.action().update(), tasks.first().map(|task| task.wave))
    else {
        return Ok(waiting.filter(|_| ended.is_none()));
    };
    let ring = world.config.ring_name(next.ring);
    if tasks
        .iter()
        .any(|task| reverted::reverted_by(world, &other, &task.target, next.ring).is_some())
    {
        // A revert that is still under way may yet be cancelled.
        return if world.reverting(&other).is_some() {
            Ok(waiting)
        } else {
            never(format!("was reverted in ring {ring}"))
        };
    }
    let passed = match &other.progress.ended {
        Some(ended) => ended.passed.clone(),
        None if !other.progress.failures.is_empty() => return Ok(waiting),
        None => expand(&other, world)
            .and_then(|all| passed::passed(world, &other, &all, None))
            .unwrap_or_default(),
    };
    // Where 1.2 has taken the place of 1.1, the flag has what it needs.
    let is_superseded = |task: &&Task| {
        let view = CellView::new(world, &task.target);
        matches!(overtaken(&view, &other, &parts::all(&view, update)), Overtaken::Wholly(_))
    };
    if passed.get(ring).is_some_and(|tier| next.tier <= *tier) || tasks.iter().all(is_superseded) {
        Ok(None)
    } else if world.config.ring(&update.ring)? > next.ring {
        never(format!("starts in ring {}, and so never passes ring {ring}", update.ring))
    } else if ended.is_some() {
        never(format!("has ended without passing ring {ring}, tier {}", next.tier))
    } else {
        Ok(waiting)
    }
}
