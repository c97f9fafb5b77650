//! Chooses the cells of a change's next step.

use std::collections::{BTreeMap, BTreeSet};

use crate::fleet::CellName;
use crate::rollout::expand::canaries;
use crate::rollout::task::{Expansion, Task, Wave};
use crate::state::{Change, VisitState, World};

/// The next cells of `wave`, each with all its apps, so that a release never splits on a cell.
pub fn choose(world: &World, change: &Change, expansion: &Expansion, wave: Wave) -> Vec<Task> {
    let tasks: Vec<_> = expansion.tasks.iter().filter(|task| task.wave == wave).collect();
    // A shared file reaches all its readers at once, whatever the ring's steps say.
    if tasks.iter().any(|task| task.reader.is_some()) {
        return tasks.into_iter().filter(|task| task.reader.is_some()).cloned().collect();
    }
    // A quarantined cell that the change names is a lane of its own, and so a step of its own.
    let lane = tasks.first().map(|task| task.lane());
    let cells = tasks.chunk_by(|a, b| a.target.name.cell == b.target.name.cell);
    let mut cells: Vec<_> = cells.filter(|apps| Some(apps[0].lane()) == lane).collect();
    let size = size(world, change, expansion, wave.ring);
    if size < cells.len()
        && let Some(canaries) = canaries::of(world, change, &expansion.tasks, wave.ring)
    {
        put_first(&canaries, &mut cells);
        cells[..size].sort_by_key(|apps| &apps[0].target.name);
    }
    cells.into_iter().take(size).flatten().map(|task| Task::clone(task)).collect()
}

/// How many cells take the ring to its next percentage.
///
/// With `steps = [10, 50, 100]` and ten cells, the goals are 1, 5 and 10 cells. The total is counted
/// anew each time, so if two cells join after the first step, the second goes from 1 to 6.
fn size(world: &World, change: &Change, expansion: &Expansion, position: usize) -> usize {
    let ring = &world.config.rings[position];
    let visits = change.progress.visits.iter();
    let here =
        visits.filter(|(_, visit)| visit.ring == ring.name && visit.state != VisitState::Due);
    let mut cells: BTreeSet<_> = here.map(|(target, _)| &target.cell).collect();
    let reached = cells.len();
    let left = expansion.tasks.iter().filter(|task| task.wave.ring == position);
    cells.extend(left.map(|task| &task.target.name.cell));
    let total = cells.len();
    let mut goals = ring.steps.iter().map(|percent| (total * usize::from(*percent) / 100).max(1));
    let goal = goals.find(|goal| *goal > reached).unwrap_or(total);
    (goal - reached).max(1).min(ring.max_step.map_or(usize::MAX, Into::into))
}

/// The other cells keep their order, which is by name.
fn put_first(canaries: &[CellName], cells: &mut [&[&Task]]) {
    let positions: BTreeMap<_, _> = canaries.iter().zip(0..).collect();
    cells.sort_by_key(|apps| {
        positions.get(&apps[0].target.name.cell).copied().unwrap_or(usize::MAX)
    });
}
