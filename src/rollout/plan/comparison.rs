//! Which cells a check's `compare` judges, and against which.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::config::check::CheckTime;
use crate::fleet::{Target, TargetId};
use crate::rollout::policy::Policy;
use crate::state::{Change, EventKind, World};

/// On each side. Every cell costs two queries a look.
const MOST_CELLS: usize = 20;
/// Each step costs one more query for every untouched cell.
const MOST_STEPS: usize = 3;

/// One check's comparison, for one app.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub check: String,
    /// By the start of their step.
    pub changed: BTreeMap<Timestamp, Vec<TargetId>>,
    pub others: Vec<TargetId>,
}

/// `settled` are the cells that have passed the change, by ring.
///
/// Only the ring that it has come to last is judged. Say that ten quiet cells of ring 0 have passed,
/// and the first of ring 1 slows down: the median of all eleven would not move.
pub fn due(world: &World, change: &Change, settled: &[Vec<&TargetId>]) -> Vec<Comparison> {
    if world.config.checks.iter().all(|check| check.comparison().is_none()) {
        return Vec::new();
    }
    let started = step_times(change);
    let mut by_app = BTreeMap::<_, Vec<_>>::new();
    for (ring, names) in settled.iter().enumerate() {
        for name in names {
            let at = change.visit(name).and_then(|visit| started.get(&visit.step));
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
            changed.entry(at).or_default().push(name.clone());
        }
        let changed: BTreeMap<_, _> = changed.into_iter().rev().take(MOST_STEPS).collect();
        let own = world
            .fleet
            .targets()
            .filter(|target| target.app() == app && is_untouched(world, change, target));
        let nearest =
            BTreeSet::from_iter(own.map(|target| (target.ring.abs_diff(ring), &target.name)));
        let others =
            Vec::from_iter(nearest.into_iter().take(MOST_CELLS).map(|(_, name)| name.clone()));
        let checks = world.config.checks_of(app, ring, CheckTime::After);
        let checks = checks.filter(|check| {
            check.comparison().is_some() && !change.progress.passed_gates.contains(&check.name)
        });
        comparisons.extend(checks.map(|check| Comparison {
            check: check.name.clone(),
            changed: changed.clone(),
            others: others.clone(),
        }));
    }
    comparisons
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
