//! When a change ends, and how.

use super::holdups;
use crate::error::Result;
use crate::rollout::cell::{visits, witness};
use crate::rollout::task::{Expansion, Pace, Wave};
use crate::state::{Change, EndState, VisitState, World};

#[derive(Clone, Copy, PartialEq)]
pub enum Asked {
    /// A step of its own has just ended.
    AfterItsStep,
    BetweenSteps,
}

/// `None` while something is left for it to do, or to wait for.
pub fn due(
    world: &World,
    change: &Change,
    expansion: &Expansion,
    asked: Asked,
) -> Result<Option<EndState>> {
    Ok(if has_unfinished_business(world, change, expansion) {
        None
    } else if is_superseded(world, change, expansion, asked) {
        Some(EndState::Superseded)
    } else if would_reach_absent_cells_untried(world, change, expansion)? {
        None
    } else {
        Some(EndState::Done)
    })
}

fn has_unfinished_business(world: &World, change: &Change, expansion: &Expansion) -> bool {
    let progress = &change.progress;
    !expansion.tasks.is_empty()
        || visits::open_visits(world, change).next().is_some()
        // Deleting a failed cell by hand must not turn the failure into a success.
        || progress.failures.keys().any(|name| world.fleet.get(name).is_none())
        || holdups::overtaking(world, change, expansion, None).is_some()
        || holdups::unproven(world, change, usize::MAX).is_some()
        // After a revert of some cells, a person says whether the rest stays.
        || (progress.paused.is_some() && !progress.reverts.is_empty())
}

/// Whether younger writes, and not the change itself, have had the last word.
///
/// Say that 1.1 has passed ring 0, and 1.2 got to ring 1 first: 1.1 is superseded. If 1.2 took only
/// one cell of ring 1, and 1.1 has just passed the others, it is done.
fn is_superseded(world: &World, change: &Change, expansion: &Expansion, asked: Asked) -> bool {
    let waves =
        |state| change.visits_in(state).filter_map(|(_, visit)| Wave::of_visit(world, visit));
    let furthest = waves(VisitState::Passed).max();
    let skipped = expansion.skipped.iter().filter(|skipped| skipped.why.is_overtaken());
    let overtaken = skipped.map(|skipped| skipped.wave).chain(waves(VisitState::Superseded)).max();
    overtaken.is_some()
        && (overtaken > furthest || (overtaken == furthest && asked == Asked::BetweenSteps))
}

/// A cell in quarantine catches up on every change that is done. If that cell was the only one that
/// the change was for, "done" would hand it a change that no cell has ever passed.
fn would_reach_absent_cells_untried(
    world: &World,
    change: &Change,
    expansion: &Expansion,
) -> Result<bool> {
    let some_are_absent = expansion.leaves_one_behind()
        || change.progress.visits.values().any(|visit| visit.state.is_open());
    Ok(some_are_absent
        && expansion.pace == Pace::Rings
        && change.action().update().is_some()
        && witness::rings(world, change).is_empty()
        && !witness::lacking(world, change, expansion, None)?.is_empty())
}
