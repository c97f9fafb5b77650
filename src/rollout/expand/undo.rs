//! What a revert can take back on each cell.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::left_out::is_out_of_reach;
use super::{catch_up, shared};
use crate::document::Extent;
use crate::error::Result;
use crate::fleet::owners::Owner;
use crate::fleet::{FileRef, Target};
use crate::parallel::in_parallel;
use crate::rollout::cell::view::Lens;
use crate::rollout::cell::{substrings, witness};
use crate::rollout::stops::pins;
use crate::rollout::task::{Expansion, Operation, Reader, Skip, Skipped, Task, Undo, Wave};
use crate::state::{
    Ancestor, Change, ChangeId, EndState, Entry, FileWrite, Revert, Visit, VisitState, World,
};

/// Files that were edited by hand could make the ledger go in a circle.
const DEEPEST: usize = 100;

pub fn expand(world: &World, change: &Change, revert: &Revert) -> Result<Expansion> {
    let target = world.change(&revert.of)?;
    let concerns = |cell: &&Arc<Target>| {
        revert.takes_in(world.config.ring_name(cell.ring), &cell.name.cell)
            && change.visit(&cell.name).is_none()
            && visit(world, &target, cell).is_some()
    };
    // The apps that it has taken off cells.
    let gone = target.progress.visits.iter().filter(|(name, _)| world.fleet.get(name).is_none());
    let gone: Vec<_> =
        gone.filter_map(|(name, visit)| witness::visited(world, name, visit)).collect();
    // A shared file goes back with the readers that it has today, whoever read it at the time.
    let (mut keepers, mut shared) = (BTreeSet::new(), BTreeMap::new());
    for path in &target.progress.shared {
        let Ok(Owner::Shared(readers)) = world.fleet.owner(path) else { continue };
        let keeper = world.fleet.stand_in(&readers);
        let Some(keeper) = keeper.filter(|own| concerns(&own) && keepers.insert(own.name.clone()))
        else {
            continue;
        };
        let Some(undo) = on(&Lens::new(world, &keeper), &target, &change.id)? else { continue };
        let present = shared::readers_of(world, &readers, &gone);
        let is_alone = present.iter().all(|own| is_out_of_reach(own, change.action()));
        for reader in present.into_iter().chain(is_alone.then_some(keeper)) {
            shared.entry(reader.name.clone()).or_insert((reader, Vec::new())).1.push(undo.clone());
        }
    }
    let others = world.fleet.targets().chain(&gone).filter(|own| !shared.contains_key(&own.name));
    let mut cells: Vec<_> =
        others.filter(concerns).chain(shared.values().map(|own| &own.0)).collect();
    cells.sort_by_key(|cell| (cell.is_stand_in, &cell.name));
    let verdicts = in_parallel(&cells, |cell| {
        let lens = Lens::new(world, cell);
        let own =
            concerns(cell).then(|| on(&lens, &target, &change.id)).transpose().map(Option::flatten);
        let undo = match shared.get(&cell.name) {
            Some((_, of_files)) => own.map(|own| with_shared(&lens, own, of_files)),
            None => own,
        };
        let is_pinned = matches!(&undo, Ok(Some(undo)) if pins::hold_back(&lens, undo));
        let reader = shared.get(&cell.name).map(|_| {
            match change.progress.included.contains(&cell.name.cell) {
                false if is_pinned => Reader::Pinned,
                _ => Reader::Willing,
            }
        });
        let operation = match undo.map(|undo| undo.map(Arc::new)) {
            // A shared file cannot pass a reader by, so a pin holds it even in quarantine.
            Ok(Some(undo)) if reader == Some(Reader::Pinned) => Ok(Operation::Undo(undo)),
            _ if is_out_of_reach(cell, change.action()) => Err(Skip::Quarantined),
            _ if is_pinned && reader.is_none() => Err(Skip::Pinned),
            Ok(Some(undo)) => Ok(Operation::Undo(undo)),
            Ok(None) => Err(Skip::Rewritten),
            Err(error) => Ok(Operation::refuse(error)),
        };
        (Wave::of(world, cell), operation, reader)
    });
    let mut expansion = Expansion::default();
    for (cell, (wave, operation, reader)) in cells.into_iter().zip(verdicts) {
        match operation {
            Ok(operation) => {
                expansion.tasks.push(Task { cell: cell.clone(), wave, operation, reader })
            }
            Err(why) => expansion.skipped.push(Skipped { cell: cell.name.clone(), wave, why }),
        }
    }
    expansion.tasks.sort_by_key(|task| Reverse(task.wave));
    if !change.progress.backlog.is_empty() {
        let undone =
            change.visits_in(VisitState::Passed).filter_map(|(name, _)| world.fleet.get(name));
        for cell in undone.filter(|cell| !cell.quarantined) {
            let replay = catch_up::first_owed(&Lens::new(world, cell), &change.progress.backlog)?;
            expansion.tasks.extend(
                replay.map(|replay| Task::new(world, cell, Operation::Replay(Arc::new(replay)))),
            );
        }
    }
    Ok(expansion)
}

/// What a reader takes back: the shared files as their stand-ins have them, and its own.
fn with_shared(lens: &Lens<'_>, own: Option<Undo>, shared: &[Undo]) -> Option<Undo> {
    let own =
        own.map(|own| own.only(|file| !lens.is_shared(file))).filter(|own| !own.writes.is_empty());
    shared.iter().cloned().chain(own).reduce(|mut all, one| {
        all.writes.extend(one.writes);
        all.entries.extend(one.entries);
        all.earlier.extend(one.earlier);
        all.left.extend(one.left);
        all
    })
}

impl Undo {
    /// The same for some of its files.
    pub fn only(mut self, is_wanted: impl Fn(&FileRef) -> bool) -> Self {
        self.writes.retain(|wrote| is_wanted(&wrote.file));
        self.entries.retain(|entry| is_wanted(&entry.wrote.file));
        self
    }
}

/// What the target did to this cell, or to the one that this was copied from.
fn visit<'a>(world: &World, target: &'a Change, cell: &Target) -> Option<&'a Visit> {
    let writes_there =
        world.ledger.entries(&cell.name).iter().any(|entry| entry.change == target.id);
    let own = target.visit_to(&cell.name, world.ledger.joined(&cell.name));
    let own = own.is_some_and(|visit| visit.state != VisitState::Reverted);
    past(world, target, cell).filter(|_| writes_there || own)
}

fn past<'a>(world: &World, change: &'a Change, cell: &Target) -> Option<&'a Visit> {
    let formerly = world.ledger.accounts.get(&cell.name).into_iter().flat_map(|own| &own.formerly);
    let itself = (&cell.name, world.ledger.joined(&cell.name));
    let cells = [itself].into_iter().chain(formerly.map(Ancestor::identity));
    let mut visits = cells.filter_map(|(name, joined)| change.visit_to(name, joined));
    visits.clone().find(|visit| !visit.writes.is_empty()).or_else(|| visits.next())
}

/// The writes of which the target is still the last writer. `None` when nothing is left to do.
pub fn on(lens: &Lens<'_>, target: &Change, revert: &ChangeId) -> Result<Option<Undo>> {
    let visit = visit(lens.world, target, lens.cell);
    let Some(visit) = visit.filter(|own| !lens.is_vacant() || own.writes_a_whole_file()) else {
        return Ok(None);
    };
    let (mut writes, mut undone) = (Vec::new(), BTreeMap::new());
    for (position, wrote) in visit.writes.iter().enumerate().rev() {
        let field = wrote.field();
        let is_met = |entry: &&Entry| match entry.change == target.id {
            true => lens.relate(&entry.wrote.field(), &field).overlaps(),
            false => lens.disturbs(&entry.wrote, wrote),
        };
        let last = lens.entries().iter().filter(is_met).max_by_key(|entry| entry.age);
        let Some(last) = last.filter(|last| last.change == target.id) else { continue };
        let path = lens.path(&wrote.file)?;
        let file = undone.get(&path).cloned().map_or_else(|| lens.file(&wrote.file), Ok)?;
        let undo = |wrote: &FileWrite| file.undo(std::slice::from_ref(&wrote.write));
        // A value that differs from the ledger's was set by hand, and is later than the target.
        let own = match wrote.write.place.extent {
            Extent::Value if !file.require_document()?.still_has(&wrote.write) => {
                substrings::made_last(file.require_document()?, wrote)
                    .filter(|_| lens.still_has(&last.wrote))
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
    let pending = lens.world.ledger.pending(&lens.cell.name).is_some_and(|p| p.change == target.id);
    if writes.is_empty() && !pending {
        return Ok(None);
    }
    let left = visit.writes.iter().filter(|wrote| {
        wrote.write.changes() && !writes.iter().any(|own| own.field() == wrote.field())
    });
    let mut undo = Undo {
        target: target.id.clone(),
        revert: revert.clone(),
        kind: visit.kind,
        left: left.map(|wrote| wrote.write.place.clone()).collect(),
        writes: Vec::new(),
        entries: Vec::new(),
        earlier: Vec::new(),
    };
    take_back(lens, visit, writes, &mut undo)?;
    Ok(Some(undo))
}

/// Adds these writes of a visit, and goes on through each reverted change that they had covered.
fn take_back(
    lens: &Lens<'_>,
    visit: &Visit,
    writes: Vec<FileWrite>,
    undo: &mut Undo,
) -> Result<()> {
    let fields = FileWrite::fields(&writes);
    undo.writes.splice(0..0, writes);
    for entry in
        visit.displaced.iter().rev().filter(|entry| lens.covers(&fields, &[entry.wrote.field()]))
    {
        let covered = lens.world.find(&entry.change)?.filter(|change| {
            change.id != undo.target
                && reverted_by(lens.world, change, lens.cell, lens.cell.ring).is_some()
        });
        let own = |wrote: &&FileWrite| wrote.field() == entry.wrote.field();
        match covered.as_deref().and_then(|change| past(lens.world, change, lens.cell)) {
            Some(earlier) if undo.earlier.len() < DEEPEST => {
                undo.earlier.push(entry.change.clone());
                let mut writes = Vec::new();
                for wrote in earlier.writes.iter().filter(own) {
                    writes.extend(beneath(lens, undo, wrote)?);
                }
                take_back(lens, earlier, writes, undo)?;
            }
            _ => undo.entries.push(entry.clone()),
        }
    }
    Ok(())
}

/// A covered write, as it can be undone once all of `undo` has been.
fn beneath(lens: &Lens<'_>, undo: &Undo, wrote: &FileWrite) -> Result<Option<FileWrite>> {
    if wrote.replaced.is_none() {
        return Ok(Some(wrote.clone()));
    }
    let above =
        undo.writes.iter().filter(|own| own.file == wrote.file).map(|own| own.write.clone());
    let document = lens.file(&wrote.file)?.undo(&above.collect::<Vec<_>>())?.document?;
    Ok(if document.still_has(&wrote.write) {
        Some(wrote.clone())
    } else {
        substrings::made_last(&document, wrote)
    })
}

/// The revert that takes this change back on a cell of this ring, if there is one.
pub fn reverted_by<'a>(
    world: &World,
    change: &'a Change,
    cell: &Target,
    ring: usize,
) -> Option<&'a ChangeId> {
    let whole = change.end_state() == Some(EndState::Reverted);
    let mut reverts = change.progress.reverts.iter();
    let found = reverts.find(|(_, revert)| {
        whole || revert.takes_in(world.config.ring_name(ring), &cell.name.cell)
    });
    found.map(|(id, _)| id)
}

/// Whether a revert named a cell that this one was copied or renamed from.
pub fn is_reverted_on_an_ancestor(
    world: &World,
    change: &Change,
    cell: &Target,
    ring: usize,
) -> bool {
    let mut formerly =
        world.ledger.accounts.get(&cell.name).into_iter().flat_map(|own| &own.formerly);
    formerly.any(|ancestor| {
        let (name, ring) = (ancestor.identity().0, world.config.ring_name(ring));
        change.progress.reverts.values().any(|revert| revert.takes_in(ring, &name.cell))
    })
}
