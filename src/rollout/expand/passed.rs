//! Which rings have passed an update. A cell that catches up gets only what its ring has passed.

use std::collections::BTreeMap;

use crate::config::{RingName, Tier};
use crate::error::Result;
use crate::rollout::cell::view::CellView;
use crate::rollout::cell::{visits, witness};
use crate::rollout::task::Expansion;
use crate::state::{Change, EndState, VisitState, World};

/// The rings that have passed an update, each up to a tier. `ends` is how it is ending, if it is.
pub fn passed(
    world: &World,
    change: &Change,
    expansion: &Expansion,
    ends: Option<EndState>,
) -> Result<BTreeMap<RingName, Tier>> {
    let Some(update) = change.action().update().filter(|_| ends != Some(EndState::Reverted)) else {
        return Ok(BTreeMap::new());
    };
    let config = &world.config;
    let mut reach = change.reach(&world.config)?;
    let done = ends == Some(EndState::Done);
    if done && !update.only {
        reach = (config.ring(&update.ring)?..config.rings.len())
            .map(|ring| (ring, Tier::MAX))
            .collect();
    }
    let mut witnessed = witness::rings(world, change);
    if ends == Some(EndState::Superseded) {
        witnessed.extend(rings_that_run_it(world, change));
    }
    let mut passed = BTreeMap::new();
    for (ring, max_tier) in reach {
        let name = config.ring_name(ring);
        let open = visits::open_visits(world, change).filter(|visit| visit.ring == *name);
        let waiting =
            expansion.tasks.iter().filter(|task| task.wave.ring == ring).map(|task| task.wave.tier);
        let unfinished = waiting.chain(open.map(|visit| visit.tier)).min();
        if done || witnessed.iter().any(|other| *other >= ring) {
            let tier = unfinished.map_or(Some(max_tier), Tier::below);
            passed.extend(tier.map(|tier| (name.clone(), tier.min(max_tier))));
        }
    }
    Ok(passed)
}

/// Say that 1.1 fails on a cell, 1.2 replaces it there, and a revert of 1.2 then deploys 1.1 with
/// success. The cell runs 1.1, though 1.1 itself never passed there.
fn rings_that_run_it(world: &World, change: &Change) -> impl Iterator<Item = usize> {
    change.visits_in(VisitState::Had).filter_map(|(name, visit)| {
        let target = world.fleet.get(name).filter(|target| !target.quarantined)?;
        let view = CellView::new(world, target);
        let runs_it = world.ledger.pending(name).is_none()
            && *world.config.ring_name(target.ring) == visit.ring
            && !visit.writes.is_empty()
            && visit.writes.iter().all(|wrote| view.still_has(wrote));
        runs_it.then_some(target.ring)
    })
}
