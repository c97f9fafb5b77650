//! When a change ends, and what it leaves behind for the cells that missed it.

use super::holdups;
use crate::error::Result;
use crate::rollout::cell::{visits, witness};
use crate::rollout::task::{Expansion, Pace, Wave};
use crate::state::{Change, EndState, VisitState, World};

/// How the change ends, if nothing is left for it to do. `stepped`: its own step has just ended.
pub fn due(
    world: &World,
    change: &Change,
    expansion: &Expansion,
    stepped: bool,
) -> Result<Option<EndState>> {
    let progress = &change.progress;
    let open = visits::open_visits(world, change).next().is_some();
    if !expansion.tasks.is_empty()
        || open
        || progress.failures.keys().any(|target| world.fleet.get(target).is_none())
        || holdups::overtaking(world, change, expansion, None).is_some()
        || holdups::unproven(world, change, usize::MAX).is_some()
        || (progress.paused.is_some() && !progress.reverts.is_empty())
    {
        return Ok(None);
    }
    let waves =
        |state| change.visits_in(state).filter_map(|(_, visit)| Wave::of_visit(world, visit));
    let furthest = waves(VisitState::Passed).max();
    let skipped = expansion.skipped.iter().filter(|skipped| skipped.why.is_overtaken());
    let overtaken = skipped.map(|skipped| skipped.wave).chain(waves(VisitState::Superseded)).max();
    if overtaken.is_some() && (overtaken > furthest || (overtaken == furthest && !stepped)) {
        return Ok(Some(EndState::Superseded));
    }
    // No cell has shown that it works, and ending would hand it to those in quarantine.
    let away = expansion.leaves_one_behind() || progress.visits.values().any(|v| v.state.is_open());
    let unproven = expansion.pace == Pace::Rings
        && away
        && change.action().update().is_some()
        && witness::rings(world, change).is_empty();
    Ok((!unproven || witness::lacking(world, change, expansion, None)?.is_empty())
        .then_some(EndState::Done))
}
