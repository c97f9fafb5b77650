//! Keeps what a quarantined cell's repairs are measured against.

use std::collections::BTreeMap;

use super::known_files;
use crate::error::Result;
use crate::fleet::TargetId;
use crate::rollout::cell::hand_edits;
use crate::rollout::cell::repairs::unstaged;
use crate::rollout::cell::view::CellView;
use crate::state::{Baseline, ChangeId, Kind, Reconciling, Stages, Transaction, Visit};

/// Makes a change run every stage on its next try, if the cell has been repaired or edited by hand
/// meanwhile.
///
/// Say that a deployment failed on a cell, and someone then raised its memory by hand. A retry of
/// only the deployment stages would pass the cell with the new memory never applied.
pub fn ride_along(tx: &mut Transaction, id: &ChangeId, name: &TargetId) -> Result<()> {
    let target = tx.world().fleet.target(name)?.clone();
    let is_partial = |visit: &Visit| matches!(visit.stages, Stages::Only(_));
    if hand_edits::is_unreconciled(tx.world(), &target)
        && !tx.world().change(id)?.visit(name).is_none_or(is_partial)
    {
        known_files::take_in(tx, std::slice::from_ref(&target), &[])?;
        if tx.world().known_files.unreconciled.get(name) == Some(&Reconciling::NotStarted)
            && let Some(visit) = tx.change_mut(id)?.progress.visits.edit(name)
        {
            // A new attempt starts from the first stage, even if this one was running.
            (visit.stages, visit.retries) = (Stages::All, visit.retries + 1);
            known_files::reconciling(tx, name);
        }
    }
    let world = tx.world();
    let view = CellView::new(world, &target);
    let (change, pending) = (world.change(id)?, world.ledger.pending(name));
    let deploys = change.visit(name).zip(pending).is_some_and(|(visit, pending)| {
        visit.kind == Kind::Deployment && visit.stages.reconcile() && visit.answers_for(id, pending)
    });
    if !deploys || unstaged(&view) != Some(Kind::Config) {
        return Ok(());
    }
    drop(change);
    if let Some(visit) = tx.change_mut(id)?.progress.visits.edit(name) {
        visit.kind = Kind::Config;
    }
    if let Some(pending) = &mut tx.ledger_mut().account(name).pending {
        pending.kind = Kind::Config;
    }
    note(tx, name, &BTreeMap::new(), true);
    Ok(())
}

/// Keeps a quarantined cell's baselines in step with its files, after a step has edited them.
pub fn note(
    tx: &mut Transaction,
    target: &TargetId,
    unrepaired: &BTreeMap<String, String>,
    staged: bool,
) {
    let world = tx.world();
    let (Some(found), Some(record)) = (world.fleet.get(target), world.set_aside(target)) else {
        return;
    };
    let (earlier, mut record) = (record, record.clone());
    for (file, old) in earlier.baselines() {
        let Ok(path) = world.fleet.path_of(found, &file) else { continue };
        let now = world.fleet.files.require(&path).ok().filter(|_| staged);
        let staged = now.map_or(old.staged().to_owned(), |bytes| Baseline::of(&bytes).unrepaired);
        let unrepaired = unrepaired.get(&path).unwrap_or(&old.unrepaired).clone();
        if let Some(baseline) = record.baseline_mut(&file) {
            *baseline =
                Baseline { staged: Some(staged).filter(|item| *item != unrepaired), unrepaired };
        }
    }
    if let Some(own) = tx.set_aside_mut(target) {
        *own = record;
    }
}
