//! The rules for a change that has no waits and needs no witness: a revert, or a change about one
//! cell, such as a restore or a move.

use std::collections::BTreeMap;

use super::health::Health;
use super::next_move::{NextMove, Rule, Situation, Wish, decide_if};
use super::waiting::Waiting;
use super::{after, pending, shared_files, windows};
use crate::rollout::cell::view::CellView;
use crate::rollout::edit::banned;
use crate::rollout::expand::{apps, shared};
use crate::rollout::task::{Expansion, Pace, Task};

/// A revert goes round a cell that is held up, and comes back to it later: at 3 a.m., one stuck
/// cell must not keep a bad version on all the others.
pub fn next_move(at: &Situation<'_>, expansion: &Expansion) -> Rule<NextMove> {
    let held_files = shared_files_that_cannot_go_back(at, expansion);
    let held = |task: &Task| {
        let with_its_ring = task.reader.and(held_files.get(&task.wave.ring)).cloned();
        with_its_ring
            .or_else(|| pending::on_its_cell(at.world, at.change, task))
            .or_else(|| would_bring_back_a_ban(at, expansion, task))
    };
    let Some(first) = expansion.tasks.iter().find(|task| held(task).is_none()) else {
        return Err(expansion.tasks.iter().find_map(held).unwrap_or(Waiting::Paused).into());
    };
    if expansion.pace == Pace::OneByOne {
        a_cell_moves_with_all_its_apps_or_not_yet(at, expansion, first)?;
    }
    let lane = first.lane();
    let free = expansion.tasks.iter().filter(|task| task.lane() == lane && held(task).is_none());
    let tasks = free.cloned().collect();
    Ok(NextMove::InLane(lane, Wish::Start { tasks, health: Health::Good }))
}

/// By ring. A shared file goes back for all of its readers or for none, so one pinned reader, or a
/// ban on its earlier value, holds them all.
fn shared_files_that_cannot_go_back(
    at: &Situation<'_>,
    expansion: &Expansion,
) -> BTreeMap<usize, Waiting> {
    let by_ring = expansion.tasks.chunk_by(|a, b| a.wave.ring == b.wave.ring);
    let held = by_ring.filter_map(|tasks| {
        let mut readers = tasks.iter().filter(|task| task.reader.is_some());
        let pinned = shared::unwilling(readers.clone());
        let waiting = match pinned.is_empty() {
            true => readers.find_map(|task| would_bring_back_a_ban(at, expansion, task))?,
            false => Waiting::Readers(pinned),
        };
        Some((tasks[0].wave.ring, waiting))
    });
    held.collect()
}

/// Only a revert is asked this cell by cell. Any other change meets its bans as a whole step.
fn would_bring_back_a_ban(
    at: &Situation<'_>,
    expansion: &Expansion,
    task: &Task,
) -> Option<Waiting> {
    if expansion.pace != Pace::AtOnce {
        return None;
    }
    let ban =
        banned::against(&CellView::new(at.world, &task.target), at.change, task.operation.clone())?;
    Some(Waiting::Banned { target: task.target.name.clone(), ban })
}

/// Unlike a revert, it also obeys `--start`, `--after`, freezes and windows.
fn a_cell_moves_with_all_its_apps_or_not_yet(
    at: &Situation<'_>,
    expansion: &Expansion,
    first: &Task,
) -> Rule {
    let Situation { world, change, now, .. } = *at;
    let not_its_turn = after::waiting(world, change, &[first], now)?;
    decide_if(expansion.tasks.iter().find_map(|task| pending::on_its_cell(world, change, task)))?;
    decide_if(not_its_turn)?;
    decide_if(shared_files::left_to_its_revert(world, change, first))?;
    decide_if(windows::closed(
        world,
        change,
        first.wave.ring,
        &apps::of_tasks(expansion.tasks.iter()),
        now,
    ))
}
