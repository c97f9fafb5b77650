//! When a write to a shared file must wait for one of its readers.

use std::sync::Arc;

use super::observed::Observed;
use super::waiting::Waiting;
use crate::rollout::cell::view::CellView;
use crate::rollout::expand::shared::unwilling;
use crate::rollout::task::{Operation, Task};
use crate::state::{Change, VisitState, World};

/// Why the file cannot be written yet.
pub fn unready_reader(
    world: &World,
    change: &Change,
    tasks: &[Task],
    seen: &Observed,
) -> Option<Waiting> {
    let readers = unwilling(tasks.iter());
    if !readers.is_empty() {
        return Some(Waiting::Readers(readers));
    }
    // The ring's turn says nothing of what goes on in quarantine.
    let mut aside = tasks.iter().filter(|task| task.reader.is_some() && task.target.quarantined);
    aside.find_map(|task| {
        let is_there = |other: &&Arc<Change>| {
            let visit = other.visit(&task.target.name).filter(|visit| visit.in_quarantine);
            other.id != change.id && visit.is_some_and(|visit| visit.state == VisitState::Started)
        };
        // A job from before the quarantine may still run.
        let running =
            seen.running().find(|job| job.target == task.target.name).map(|job| &job.turn);
        let running = running.or(super::attempts::presumed(world, seen, &task.target.name));
        let with = world.changes.values().find(is_there).map(|other| &other.id);
        let with =
            with.or(running.filter(|_| !seen.assume_success).map(|turn| &turn.change))?.clone();
        Some(Waiting::CellBusy { cell: task.target.name.cell.clone(), with })
    })
}

/// A cell that catches up leaves a shared file to the revert, which takes it back for all readers.
pub fn left_to_its_revert(world: &World, change: &Change, task: &Task) -> Option<Waiting> {
    let Operation::Undo(undo) = &task.operation else { return None };
    let view = CellView::new(world, &task.target);
    let waits = undo.revert != change.id
        && world.changes.contains_key(&undo.revert)
        && undo.writes.iter().any(|wrote| view.is_shared(&wrote.file));
    waits.then(|| Waiting::CellBusy {
        cell: task.target.name.cell.clone(),
        with: undo.revert.clone(),
    })
}
