//! Starts a step: its edits, the ledger and the progress, in one transaction.

use std::collections::BTreeSet;

use super::stand_ins::{kept_by_stand_ins, shared_files, taken_back_by_stand_ins};
use super::visit::{StartedStep, give_entries_back};
use crate::config::AppName;
use crate::config::ring::CellOrder;
use crate::error::{Error, Result};
use crate::fleet::CellName;
use crate::rollout::ENGINE;
use crate::rollout::bookkeeping::{known_files, roster};
use crate::rollout::edit::file_edit::FileEdit;
use crate::rollout::edit::outcome::CellEdit;
use crate::rollout::expand::{apps, canaries, expand_next};
use crate::rollout::plan::{comparison, untested};
use crate::rollout::policy::Policy;
use crate::rollout::task::{Lane, Operation, Pace, Task};
use crate::state::{ChangeId, EventKind, FileWrite, Transaction, World};
use crate::words::{count, names};

/// Returns what happened, for the commit's subject.
pub fn start(tx: &mut Transaction, id: &ChangeId, mut work: Vec<CellEdit>) -> Result<String> {
    let first = work
        .first()
        .map(|edit| edit.task.clone())
        .ok_or_else(|| Error::refused("a step has no cell"))?;
    let ring = tx.world().config.ring_name(first.wave.ring).clone();
    let now = tx.now;
    let mut cells: Vec<_> = work.iter().map(|edit| edit.task.target.name.cell.clone()).collect();
    let mut seen = BTreeSet::new();
    cells.retain(|cell| seen.insert(cell.clone()));
    let what = match &first.operation {
        Operation::Replay(replay) => format!("replay {}", replay.change.id),
        Operation::Undo(undo) if undo.revert != *id => format!("take back {}", undo.reverted),
        Operation::Return => format!("return to ring {ring}"),
        _ if first.target.is_stand_in => format!("ring {ring}, which has no cell"),
        _ if cells.len() <= 4 => format!("ring {ring}: {}", names(&cells)),
        _ => format!("ring {ring}: {}", count(cells.len(), "cell")),
    };
    work.extend(kept_by_stand_ins(tx.world(), &work));
    let writes = work.iter().flat_map(|edit| &edit.writes);
    let fields = Vec::from_iter(BTreeSet::from_iter(writes.map(FileWrite::field)));
    let shared = shared_files(tx.world(), &work);
    let mut existing: Vec<_> = work.iter().map(|edit| edit.task.existing_cell().clone()).collect();
    // The write also renews the fingerprints of the readers that are not in the step.
    existing.extend(shared.values().flat_map(|readers| tx.world().fleet.reading(readers)).cloned());
    existing.sort_by(|a, b| a.name.cmp(&b.name));
    existing.dedup_by(|a, b| a.name == b.name);
    if tx.world().known_files.is_kept {
        known_files::take_in(tx, &existing, &fields)?;
    }
    let reshapes = work.iter().any(|edit| {
        edit.task.operation.is_an_edit() && edit.files.iter().any(FileEdit::comes_or_goes)
    });
    let before = tx.world().fleet.clone();
    let writes_more = work.iter().any(|edit| {
        !edit.aliased.is_empty()
            || matches!(edit.task.operation, Operation::Create { .. } | Operation::Relocate { .. })
    });
    let left: Vec<_> =
        work.iter().filter_map(|edit| Some(edit.after.as_ref()?.name.clone())).collect();

    let apps = apps::of_tasks(work.iter().map(|edit| &edit.task));
    let taken_back = taken_back_by_stand_ins(&work);
    let canaries = canaries_to_keep(tx.world(), id, &first)?;
    let predecessors =
        comparison::unproven_predecessors(tx.world(), &*tx.world().change(id)?, &work);
    let untested =
        untested::on(tx.world(), &*tx.world().change(id)?, work.iter().map(|edit| &edit.task));
    let change = tx.change_mut(id)?;
    for found in untested {
        change.note(now, ENGINE, EventKind::Untested, Some(found.words)).ring = Some(found.ring);
    }
    change.progress.builds_on.extend(predecessors);
    change.progress.canaries.extend(canaries.map(|names| (ring.clone(), names)));
    if matches!(first.operation, Operation::Edit { .. }) {
        change.progress.shared.extend(shared.keys().cloned());
    }
    // A promotion past this wave was for the cells before this step, which can be its witness.
    change.progress.waived.remove(&(ring.clone(), first.wave.tier));
    let number = change.progress.start_step(&ring, matches!(first.lane(), Lane::Ring(_)));
    let event = change.note(now, ENGINE, EventKind::Step, Some(what.clone()));
    (event.ring, event.step) = (Some(ring.clone()), Some(number));
    let step = StartedStep { id, number, age: change.age() };
    let claims = change.progress.holding().is_some() && !Policy::of(change).borrows;
    let others = tx.world().changes.values().filter(|other| other.id != *id);
    let (mut outbid, mut open) = (Vec::new(), Vec::new());
    for other in others {
        if claims
            && other.progress.holding() == Some(&ring)
            && other.progress.stepping().is_none()
            && !apps::of(tx.world(), other).is_disjoint(&apps)
        {
            outbid.push(other.id.clone());
        }
        if other.progress.visits.values().any(|visit| visit.state.is_open()) {
            open.push(other.id.clone());
        }
    }
    for other in outbid {
        tx.change_mut(&other)?.progress.let_go();
    }
    for edit in work {
        step.take_over(tx, &open, &edit)?;
        step.visit(tx, edit)?;
    }
    if reshapes {
        roster::follow_step(tx, id, &before)?;
    }
    known_files::written(tx, id, &left, (!writes_more).then_some(&fields));
    if !shared.is_empty() {
        // A revert does not wait for a reader that is in quarantine or busy.
        let (fleet, stepping) = (tx.world().fleet.clone(), BTreeSet::from_iter(&left));
        let reads = |app: &AppName| shared.values().any(|readers| readers.has_app(app));
        let readers = fleet
            .targets_where(reads)
            .filter(|target| shared.values().any(|readers| readers.has(target)));
        for reader in readers.filter(|target| !stepping.contains(&target.name)) {
            known_files::left_behind(tx, reader);
            // Its record must not say that the file still holds what was taken back.
            let is_read = |app: &AppName| app.is_default() || app == reader.app();
            for (_, undo) in taken_back
                .iter()
                .filter(|(stand_in, _)| stand_in.ring == reader.ring && is_read(stand_in.app()))
            {
                if tx.world().ledger.pending(&reader.name).is_none() {
                    give_entries_back(tx, &reader.name, undo);
                }
            }
            known_files::written(tx, id, std::slice::from_ref(&reader.name), Some(&fields));
        }
    }
    Ok(what)
}

/// The order that the change's first step in a ring was chosen by, for the later ones.
fn canaries_to_keep(world: &World, id: &ChangeId, first: &Task) -> Result<Option<Vec<CellName>>> {
    let (change, ring) = (world.change(id)?, &world.config.rings[first.wave.ring]);
    let is_first =
        ring.order == CellOrder::Varied && !change.progress.canaries.contains_key(&ring.name);
    if !is_first || Policy::of(&change).pace != Pace::Rings {
        return Ok(None);
    }
    Ok(canaries::of(world, &change, &expand_next(&change, world)?.tasks, first.wave.ring))
}
