//! What a revert can take back on each cell.

use std::collections::BTreeMap;

use crate::document::Extent;
use crate::error::Result;
use crate::fleet::Target;
use crate::rollout::cell::reverted::reverted_by;
use crate::rollout::cell::substrings;
use crate::rollout::cell::view::CellView;
use crate::rollout::task::Undo;
use crate::state::{Ancestor, Change, ChangeId, Entry, FileWrite, Visit, VisitState, World};

/// Files that were edited by hand could make the ledger go in a circle.
const DEEPEST: usize = 100;

/// What the reverted change did to this cell, or to the one that this was copied from.
pub fn visit<'a>(world: &World, reverted: &'a Change, cell: &Target) -> Option<&'a Visit> {
    let writes_there =
        world.ledger.entries(&cell.name).iter().any(|entry| entry.change == reverted.id);
    let own = reverted.visit_to(&cell.name, world.ledger.joined(&cell.name));
    let own = own.is_some_and(|visit| visit.state != VisitState::Reverted);
    past(world, reverted, cell).filter(|_| writes_there || own)
}

fn past<'a>(world: &World, change: &'a Change, target: &Target) -> Option<&'a Visit> {
    let formerly =
        world.ledger.accounts.get(&target.name).into_iter().flat_map(|account| &account.formerly);
    let itself = (&target.name, world.ledger.joined(&target.name));
    let cells = [itself].into_iter().chain(formerly.map(Ancestor::identity));
    let mut visits = cells.filter_map(|(name, joined)| change.visit_to(name, joined));
    visits.clone().find(|visit| !visit.writes.is_empty()).or_else(|| visits.next())
}

/// The writes of which the reverted change is still the last writer. `None` when nothing is left to
/// do.
///
/// Say that 1.1 is reverted after 1.2 has reached some cells. Those keep 1.2, and the others go
/// back to 1.0.
pub fn on(view: &CellView<'_>, reverted: &Change, revert: &ChangeId) -> Result<Option<Undo>> {
    let visit = visit(view.world, reverted, view.target);
    let Some(visit) = visit.filter(|other| !view.is_vacant() || other.writes_a_whole_file()) else {
        return Ok(None);
    };
    let (mut writes, mut undone) = (Vec::new(), BTreeMap::new());
    for (position, wrote) in visit.writes.iter().enumerate().rev() {
        let field = wrote.field();
        let is_met = |entry: &&Entry| match entry.change == reverted.id {
            true => view.relate(&entry.wrote.field(), &field).overlaps(),
            false => view.disturbs(&entry.wrote, wrote),
        };
        let last = view.entries().iter().filter(is_met).max_by_key(|entry| entry.age);
        let Some(last) = last.filter(|last| last.change == reverted.id) else { continue };
        let path = view.path(&wrote.file)?;
        let file = undone.get(&path).cloned().map_or_else(|| view.file(&wrote.file), Ok)?;
        let undo = |wrote: &FileWrite| file.undo(std::slice::from_ref(&wrote.write));
        // A value that differs from the ledger's was set by hand after the reverted change, so it
        // stays.
        let own = match wrote.write.place.extent {
            Extent::Value if !file.require_document()?.still_has(&wrote.write) => {
                substrings::made_last(file.require_document()?, wrote)
                    .filter(|_| view.still_has(&last.wrote))
            }
            Extent::Value => Some(wrote.clone()),
            _ => (file.still_has(&wrote.write) && undo(wrote).is_ok()).then(|| wrote.clone()),
        };
        if let Some(wrote) = own {
            if position > 0 {
                undone.insert(path, undo(&wrote)?);
            }
            writes.insert(0, wrote);
        }
    }
    let pending =
        view.world.ledger.pending(&view.target.name).is_some_and(|p| p.change == reverted.id);
    if writes.is_empty() && !pending {
        return Ok(None);
    }
    let left = visit.writes.iter().filter(|wrote| {
        wrote.write.changes() && !writes.iter().any(|other| other.field() == wrote.field())
    });
    let mut undo = Undo {
        reverted: reverted.id.clone(),
        revert: revert.clone(),
        kind: visit.kind,
        left: left.map(|wrote| wrote.write.place.clone()).collect(),
        writes: Vec::new(),
        entries: Vec::new(),
        earlier: Vec::new(),
    };
    take_back(view, visit, writes, &mut undo)?;
    Ok(Some(undo))
}

/// Adds these writes of a visit to the undo, and goes on through each reverted change that they had
/// written over.
///
/// Say that 1.1 was reverted while a cell had 1.2. A revert of 1.2 then takes that cell back to
/// 1.0, not to 1.1.
fn take_back(
    view: &CellView<'_>,
    visit: &Visit,
    writes: Vec<FileWrite>,
    undo: &mut Undo,
) -> Result<()> {
    let fields = FileWrite::fields(&writes);
    undo.writes.splice(0..0, writes);
    for entry in
        visit.displaced.iter().rev().filter(|entry| view.covers(&fields, &[entry.wrote.field()]))
    {
        let covered = view.world.find(&entry.change)?.filter(|change| {
            change.id != undo.reverted
                && reverted_by(view.world, change, view.target, view.target.ring).is_some()
        });
        let own = |wrote: &&FileWrite| wrote.field() == entry.wrote.field();
        match covered.as_deref().and_then(|change| past(view.world, change, view.target)) {
            Some(earlier) if undo.earlier.len() < DEEPEST => {
                undo.earlier.push(entry.change.clone());
                let mut writes = Vec::new();
                for wrote in earlier.writes.iter().filter(own) {
                    writes.extend(beneath(view, undo, wrote)?);
                }
                take_back(view, earlier, writes, undo)?;
            }
            _ => undo.entries.push(entry.clone()),
        }
    }
    Ok(())
}

/// A covered write, as it can be undone once all of `undo` has been.
fn beneath(view: &CellView<'_>, undo: &Undo, wrote: &FileWrite) -> Result<Option<FileWrite>> {
    if wrote.replaced.is_none() {
        return Ok(Some(wrote.clone()));
    }
    let above = undo
        .writes
        .iter()
        .filter(|other| other.file == wrote.file)
        .map(|other| other.write.clone());
    let document = view.file(&wrote.file)?.undo(&above.collect::<Vec<_>>())?.document?;
    Ok(if document.still_has(&wrote.write) {
        Some(wrote.clone())
    } else {
        substrings::made_last(&document, wrote)
    })
}
