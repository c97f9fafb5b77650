//! A change leaves a wave only if some cell there has really passed it, and holds it still.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::view::CellView;
use crate::error::Result;
use crate::fleet::{Target, TargetId};
use crate::rollout::task::{Expansion, Skip, Wave};
use crate::state::{Ancestor, Change, Entry, Field, FileWrite, Visit, VisitState, World};

/// Once younger changes have replaced a change on more cells of a ring than this, the ring has moved
/// on, and is not searched for a rollback.
const MOST_REWRITTEN: usize = 20;

/// A wave without a witness.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unwitnessed {
    pub wave: Wave,
    /// Cells there have passed it, and have lost its value since.
    pub lost: bool,
}

/// For each wave in which a cell has passed the change, whether one of them is a witness still.
fn passed_waves(world: &World, change: &Change) -> BTreeMap<Wave, bool> {
    let mut waves = BTreeMap::<Wave, bool>::new();
    for (name, visit) in change.visits_in(VisitState::Passed) {
        let Some(wave) = Wave::of_visit(world, visit) else { continue };
        let witnessed = waves.entry(wave).or_default();
        *witnessed = *witnessed
            || (!visit.cut_short
                && visited(world, name, visit)
                    .is_some_and(|target| holds(&CellView::new(world, &target), change, visit)));
    }
    waves
}

/// The target of a visit, even if that has taken the app off its cell.
pub fn visited(world: &World, name: &TargetId, visit: &Visit) -> Option<Arc<Target>> {
    let vacant = || visit.writes_a_whole_file().then(|| world.fleet.vacant(name))?;
    world.fleet.get(name).cloned().or_else(vacant)
}

/// Whether the cell holds all that the change wrote, or what a younger change has put in its place.
///
/// The files decide this, not the records. A canary that someone has rolled back with git runs the
/// old value, so its good health says nothing about the change.
pub fn holds(view: &CellView<'_>, change: &Change, visit: &Visit) -> bool {
    lost_fields(view, change, visit).next().is_none()
}

/// The fields of a visit that people have edited since.
pub fn lost_fields(
    view: &CellView<'_>,
    change: &Change,
    visit: &Visit,
) -> impl Iterator<Item = Field> {
    let is_held = |wrote: &FileWrite| {
        let stands_for_it = |entry: &Entry| {
            entry.age >= change.age()
                && view.relate(&entry.wrote.field(), &wrote.field()).overlaps()
                && view.still_has(&entry.wrote)
        };
        view.still_has(wrote) || view.entries().iter().any(stands_for_it)
    };
    visit.writes.iter().filter(move |wrote| !is_held(wrote)).map(FileWrite::field)
}

/// Whether people have taken the change back in this ring by hand: every cell there that passed it
/// has its earlier values again. One where a younger change has written since says nothing.
pub fn is_rolled_back(world: &World, change: &Change, ring: usize) -> bool {
    // A change that has ended still knows a renamed cell by its old name.
    let heirs = LazyCell::new(|| {
        let mut heirs = BTreeMap::new();
        for (heir, account) in world.ledger.accounts.find(|one| !one.formerly.is_empty()) {
            for (name, joined) in account.formerly.iter().map(Ancestor::identity) {
                heirs.extend(world.fleet.get(&heir).map(|heir| ((name.clone(), joined), heir)));
            }
        }
        heirs
    });
    let renamed =
        |name: &TargetId, visit: &Visit| heirs.get(&(name.clone(), visit.joined)).copied();
    let passed = change.visits_in(VisitState::Passed).filter_map(|(name, visit)| {
        let changed = visit.writes.iter().any(|wrote| wrote.write.changes());
        let target = world.fleet.get(name).or_else(|| renamed(name, visit))?;
        (changed && target.ring == ring).then(|| (CellView::new(world, target), visit))
    });
    let (mut has_one, mut rewritten) = (false, 0);
    for (view, visit) in passed {
        let is_back = |wrote: &FileWrite| view.still_has(&wrote.reversed());
        if view.entries().iter().all(|entry| entry.change != change.id) {
            rewritten += 1;
            if rewritten > MOST_REWRITTEN {
                return false;
            }
        } else if !holds(&view, change, visit) && visit.writes.iter().all(is_back) {
            has_one = true;
        } else {
            return false;
        }
    }
    has_one
}

/// The waves in which cells have passed the change, and none is a witness any more.
pub fn lost(world: &World, change: &Change) -> BTreeSet<Wave> {
    let lost = passed_waves(world, change).into_iter().filter(|(_, witnessed)| !witnessed);
    lost.map(|(wave, _)| wave).collect()
}

/// The rings that have a witness.
pub fn rings(world: &World, change: &Change) -> BTreeSet<usize> {
    let witnessed = passed_waves(world, change).into_iter().filter(|(_, witnessed)| *witnessed);
    witnessed.map(|(wave, _)| wave.ring).collect()
}

/// The waves that the change would leave behind on its way to `next`, though they have no witness.
/// `next` is among them if its own earlier steps have been undone.
pub fn lacking(
    world: &World,
    change: &Change,
    expansion: &Expansion,
    next: Option<Wave>,
) -> Result<Vec<Unwitnessed>> {
    let config = &world.config;
    let reach = change.reach(config)?;
    let passed = passed_waves(world, change);
    let skipped = expansion
        .skipped
        .iter()
        .filter(|skipped| !matches!(skipped.why, Skip::Filtered | Skip::Unnamed));
    let visited = change.progress.visits.values().filter_map(|visit| Wave::of_visit(world, visit));
    let mut waves: BTreeSet<Wave> = skipped.map(|skipped| skipped.wave).chain(visited).collect();
    // A first ring in which the change has no cell proves nothing either.
    if let (Some(update), Some(next)) = (change.action().update(), next) {
        let first = config.ring(&update.ring)?;
        let shown = waves.iter().any(|wave| wave.ring == first && wave.within(&reach));
        if passed.is_empty() && !shown && first < next.ring {
            waves.insert(Wave { ring: first, tier: update.max_tier() });
        }
    }
    let waived = |wave: Wave| {
        change.progress.waived.contains(&(config.ring_name(wave.ring).clone(), wave.tier))
    };
    // A change that ends needs a witness in every wave, because quarantined cells will catch up on
    // it.
    let ends = expansion.tasks.is_empty() && next.is_none();
    let is_left = |&Unwitnessed { wave, lost }: &Unwitnessed| {
        ends || (wave.within(&reach)
            && next.is_none_or(|next| wave < next || (lost && wave == next)))
    };
    let waves = waves.into_iter().filter(|wave| passed.get(wave) != Some(&true) && !waived(*wave));
    let waves = waves.map(|wave| Unwitnessed { wave, lost: passed.contains_key(&wave) });
    Ok(waves.filter(is_left).collect())
}
