//! Keeps a cell's account in the ledger, and the visits that changes have open there, in step.

use std::sync::Arc;

use jiff::Timestamp;

use crate::error::Result;
use crate::fleet::CellName;
use crate::state::{ChangeId, Entry, FileWrite, Transaction, Visit, VisitState};

/// Makes the change the last writer of what it wrote on the cell.
pub fn enter(
    tx: &mut Transaction,
    cell: &CellName,
    change: &ChangeId,
    age: Timestamp,
    visit: &Visit,
) {
    let entries = &mut tx.ledger_mut().account(cell).entries;
    entries.retain(|entry| !visit.displaced.contains(entry));
    for wrote in visit.writes.iter().map(FileWrite::without_past) {
        entries.retain(|entry| entry.change != *change || entry.wrote.field() != wrote.field());
        entries.push(Entry { change: change.clone(), age, wrote });
    }
    entries.sort_by_key(|entry| entry.age);
}

/// Ends another change's open visit. Only a cell that has been mended frees it from its failure.
pub fn close_visit(
    tx: &mut Transaction,
    id: &ChangeId,
    cell: &CellName,
    state: VisitState,
) -> Result<()> {
    let open = tx
        .world()
        .changes
        .get(id)
        .and_then(|change| change.visit(cell))
        .is_some_and(|v| v.state.is_open());
    if open {
        let progress = &mut tx.change_mut(id)?.progress;
        if let Some(visit) = progress.visits.edit(cell) {
            visit.state = state;
        }
        if state == VisitState::Had {
            progress.failures.remove(cell);
        }
    }
    Ok(())
}

/// Gives a copied or renamed cell the other's ledger, and its place in the changes under way.
pub fn inherit(tx: &mut Transaction, from: &CellName, to: &CellName) -> Result<()> {
    forget(tx, to)?;
    let mut account =
        tx.world().ledger.accounts.get(from).map(|own| (**own).clone()).unwrap_or_default();
    account.formerly.insert(0, from.clone());
    *tx.ledger_mut().account(to) = account;
    let updates = tx.world().changes.values().filter(|change| change.action().update().is_some());
    let updates = updates.filter(|change| change.visit(from).or(change.visit(to)).is_some());
    let visits: Vec<_> =
        updates.map(|change| (change.id.clone(), change.visit(from).cloned())).collect();
    for (id, visit) in visits {
        let Some(mut visit) = visit else {
            tx.change_mut(&id)?.progress.visits.remove(to);
            continue;
        };
        if !matches!(visit.state, VisitState::Reverted | VisitState::Superseded) {
            visit.state = VisitState::Had;
        }
        tx.change_mut(&id)?.progress.visits.insert(to.clone(), Arc::new(visit));
    }
    Ok(())
}

/// Leaves nothing behind that a later cell of the same name could be taken for.
pub fn forget(tx: &mut Transaction, cell: &CellName) -> Result<()> {
    tx.ledger_mut().accounts.remove(cell);
    tx.fleet_mut().remove(cell);
    tx.set_quarantine(cell, None);
    let knows = tx
        .world()
        .changes
        .values()
        .filter(|change| change.visit(cell).is_some_and(|v| v.state != VisitState::Passed));
    for id in knows.map(|change| change.id.clone()).collect::<Vec<_>>() {
        let progress = &mut tx.change_mut(&id)?.progress;
        progress.visits.remove(cell);
        progress.failures.remove(cell);
    }
    Ok(())
}
