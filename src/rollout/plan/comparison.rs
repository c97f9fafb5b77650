//! Which cells a check's `compare` judges, and against which.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use crate::config::AppName;
use crate::config::check::{Check, CheckTime};
use crate::fleet::{Target, TargetId};
use crate::rollout::cell::parts::fields_of;
use crate::rollout::cell::view::CellView;
use crate::rollout::edit::outcome::CellEdit;
use crate::rollout::policy::Policy;
use crate::state::{Change, ChangeId, EventKind, FileWrite, World};

/// On each side. Every cell costs two queries a look.
const MOST_CELLS: usize = 20;
/// Each step costs one more query for every untouched cell.
const MOST_STEPS: usize = 3;

/// One check's comparison, for one app.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub check: String,
    /// By the time of the value that they are measured against.
    pub changed: BTreeMap<Timestamp, Vec<TargetId>>,
    pub others: Vec<TargetId>,
}

/// `settled` are the cells that have passed the change, by ring.
///
/// Only the ring that it has come to last is judged. Say that ten quiet cells of ring 0 have passed,
/// and the first of ring 1 slows down: the median of all eleven would not move.
pub fn due(world: &World, change: &Change, settled: &[Vec<&TargetId>]) -> Vec<Comparison> {
    if !is_configured(world) {
        return Vec::new();
    }
    let started = step_times(change);
    let mut by_app = BTreeMap::<_, Vec<_>>::new();
    for (ring, names) in settled.iter().enumerate() {
        for name in names {
            let at = change
                .visit(name)
                .filter(|visit| !visit.cut_short)
                .and_then(|visit| started.get(&visit.step));
            by_app.entry(&name.app).or_default().extend(at.map(|at| (Reverse(*at), ring, *name)));
        }
    }
    let mut comparisons = Vec::new();
    for (app, mut cells) in by_app {
        cells.sort();
        let Some(&(_, ring, _)) = cells.first() else { continue };
        let mut changed = BTreeMap::<_, Vec<_>>::new();
        for (Reverse(at), _, name) in
            cells.into_iter().filter(|cell| cell.1 == ring).take(MOST_CELLS)
        {
            let earlier = builds_on(world, change);
            let earlier = earlier
                .iter()
                .filter_map(|other| step_times(other).remove(&other.visit(name)?.step));
            changed.entry(earlier.fold(at, Ord::min)).or_default().push(name.clone());
        }
        let changed: BTreeMap<_, _> = changed.into_iter().rev().take(MOST_STEPS).collect();
        let own =
            world.fleet.targets_of([app]).filter(|target| is_untouched(world, change, target));
        let nearest =
            BTreeSet::from_iter(own.map(|target| (target.ring.abs_diff(ring), &target.name)));
        let others =
            Vec::from_iter(nearest.into_iter().take(MOST_CELLS).map(|(_, name)| name.clone()));
        comparisons.extend(checks(world, change, app, ring).map(|check| Comparison {
            check: check.name.clone(),
            changed: changed.clone(),
            others: others.clone(),
        }));
    }
    comparisons
}

fn is_configured(world: &World) -> bool {
    world.config.checks.iter().any(|check| check.comparison().is_some())
}

/// The checks that compare, less those that a person has let the change past.
pub fn checks<'a>(
    world: &'a World,
    change: &'a Change,
    app: &'a AppName,
    ring: usize,
) -> impl Iterator<Item = &'a Check> {
    let own = world.config.checks_of(app, ring, CheckTime::After);
    own.filter(|check| {
        check.comparison().is_some() && !change.progress.passed_gates.contains(&check.name)
    })
}

/// The changes whose place this step takes before they have got past their comparison in its ring.
///
/// Say that 1.1 has slowed ring 0, and 1.2 is just as slow. Against the value just before its own step
/// 1.2 would pass, and take the regression to every cell. So it is measured from before 1.1.
pub fn unproven_predecessors(
    world: &World,
    change: &Change,
    work: &[CellEdit],
) -> BTreeSet<ChangeId> {
    let Some(update) = change.action().update().filter(|_| is_configured(world)) else {
        return BTreeSet::new();
    };
    let fields = fields_of(&update.parts);
    let is_replaced = |other: &Change, target: &Target| {
        let Some(visit) = other.visit(&target.name) else { return false };
        let view = CellView::new(world, target);
        let overlaps = |wrote: &FileWrite| {
            fields.iter().any(|field| view.relate(field, &wrote.field()).overlaps())
        };
        let last = other.progress.events.iter().rfind(|event| event.action == EventKind::Step);
        visit.writes.iter().any(overlaps)
            && last.is_some_and(|step| step.ring.as_ref() == Some(&visit.ring))
            && checks(world, other, target.app(), target.ring).next().is_some()
    };
    let others = world.changes.values().filter(|other| {
        other.id != change.id && work.iter().any(|edit| is_replaced(other, &edit.task.target))
    });
    others.flat_map(|other| other.progress.builds_on.iter().chain([&other.id])).cloned().collect()
}

/// Its unproven predecessors, youngest first.
pub fn builds_on(world: &World, change: &Change) -> Vec<Arc<Change>> {
    let mut earlier =
        Vec::from_iter(change.progress.builds_on.iter().filter_map(|id| world.change(id).ok()));
    earlier.sort_by_key(|other| Reverse(other.age()));
    earlier
}

/// A cell that is sick, or in the middle of another change, is no measure of what is normal.
fn is_untouched(world: &World, change: &Change, target: &Target) -> bool {
    change.visit(&target.name).is_none()
        && !target.quarantined
        && world.ledger.pending(&target.name).is_none()
}

/// When each step's edits came to main. Those of an ordinary MR all came with its merge.
fn step_times(change: &Change) -> BTreeMap<u32, Timestamp> {
    let steps = change.progress.events.iter().filter(|event| event.action == EventKind::Step);
    let is_ordinary = Policy::of(change).is_ordinary();
    steps
        .filter_map(|event| Some((event.step?, if is_ordinary { change.age() } else { event.at })))
        .collect()
}
