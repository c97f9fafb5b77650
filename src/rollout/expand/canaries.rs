//! Which cells of a ring tell the most, and how much of the ring a step has tried.
//!
//! A change usually breaks the cells that have some setting. A setting is a path with its scalar
//! value that at least two of an app's models in the ring hold, and not all of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use foldhash::HashMap;

use super::apps;
use super::apps::Apps;
use crate::config::ring::CellOrder;
use crate::fleet::{CellName, TargetId};
use crate::parallel::in_parallel;
use crate::rollout::cell::view::CellView;
use crate::rollout::task::Task;
use crate::state::{Change, VisitState, World};

/// A ring's settings, and which of them the cells reached so far hold.
pub struct Coverage {
    /// Each target's settings, as positions in `covered`.
    held: BTreeMap<TargetId, Vec<usize>>,
    covered: Vec<bool>,
}

impl Coverage {
    /// With the cells that the change has been to. Those in quarantine are out of the ring.
    pub fn of(world: &World, change: &Change, ring: usize) -> Self {
        let mut coverage = Self::new(world, &apps::of(world, change), ring);
        let reached =
            change.progress.visits.iter().filter(|(_, visit)| visit.state != VisitState::Due);
        reached.for_each(|(name, _)| coverage.reach(name));
        coverage
    }

    fn new(world: &World, apps: &Apps, ring: usize) -> Self {
        let mut by_app = BTreeMap::<_, Vec<_>>::new();
        for target in world
            .fleet
            .targets_of(apps)
            .filter(|target| target.ring == ring && !target.quarantined && target.file.is_some())
        {
            by_app.entry(target.app()).or_default().push(target);
        }
        let (mut held, mut total) = (BTreeMap::new(), 0);
        for targets in by_app.into_values() {
            let values = in_parallel(&targets, |target| CellView::new(world, target).settings());
            let mut counts = HashMap::<u64, usize>::default();
            values
                .iter()
                .copied()
                .flatten()
                .for_each(|value| *counts.entry(*value).or_default() += 1);
            counts.retain(|_, count| (2..targets.len()).contains(count));
            let positions: HashMap<_, _> = counts.into_keys().zip(total..).collect();
            total += positions.len();
            let own = in_parallel(&values, |values| {
                Vec::from_iter(values.iter().filter_map(|item| positions.get(item).copied()))
            });
            held.extend(targets.iter().map(|target| target.name.clone()).zip(own));
        }
        Self { held, covered: vec![false; total] }
    }

    fn settings(&self, name: &TargetId) -> &[usize] {
        self.held.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn reach(&mut self, name: &TargetId) {
        self.held.get(name).into_iter().flatten().for_each(|setting| self.covered[*setting] = true);
    }

    /// From 0 to 1. Where the cells are all alike, any of them covers the ring.
    pub fn share(&self) -> f64 {
        match self.covered.len() {
            0 => 1.0,
            all => self.covered.iter().filter(|item| **item).count() as f64 / all as f64,
        }
    }

    /// Takes next the cell with the most settings that are not covered yet, until none has any.
    fn choose<'t>(&mut self, tasks: &[&'t Task]) -> Vec<&'t CellName> {
        let cells: Vec<_> =
            tasks.chunk_by(|a, b| a.target.name.cell == b.target.name.cell).collect();
        let gain = |coverage: &Self, at: usize| {
            cells[at]
                .iter()
                .flat_map(|task| coverage.settings(&task.target.name))
                .filter(|item| !coverage.covered[**item])
                .count()
        };
        // A gain only ever falls, so the first cell is the best once its own is up to date.
        let mut queue: BinaryHeap<_> =
            (0..cells.len()).map(|at| (gain(self, at), Reverse(at))).collect();
        let mut chosen = Vec::new();
        while let Some((known @ 1.., Reverse(at))) = queue.pop()
            && self.covered.contains(&false)
        {
            let now = gain(self, at);
            if now < known {
                queue.push((now, Reverse(at)));
                continue;
            }
            cells[at].iter().for_each(|task| self.reach(&task.target.name));
            chosen.push(&cells[at][0].target.name.cell);
        }
        chosen
    }
}

/// The cells that go first in this ring, tier by tier; the rest go by name. They are chosen once,
/// before the change has edited any model there. `tasks` are all that it has yet to do.
pub fn of(world: &World, change: &Change, tasks: &[Task], ring: usize) -> Option<Vec<CellName>> {
    let config = &world.config.rings[ring];
    let is_divided = config.steps.len() > 1 || config.max_step.is_some();
    if config.order != CellOrder::Varied || !is_divided {
        return None;
    }
    if let Some(chosen) = change.progress.canaries.get(&config.name) {
        return Some(chosen.clone());
    }
    let mut coverage = Coverage::of(world, change, ring);
    let tasks: Vec<_> = tasks.iter().filter(|task| task.wave.ring == ring).collect();
    let tiers = tasks.chunk_by(|a, b| a.wave == b.wave);
    Some(tiers.flat_map(|tier| coverage.choose(tier)).cloned().collect())
}
