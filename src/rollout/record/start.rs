//! Starts a step: its edits, the ledger and the progress, in one transaction.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use crate::config::AppName;
use crate::config::ring::Order;
use crate::error::{Error, Result};
use crate::fleet::owners::Readers;
use crate::fleet::{CellName, FileRef, Target, TargetId};
use crate::rollout::ENGINE;
use crate::rollout::bookkeeping::ledger::{
    begin, close_visit, enter, forget, inherit, restate, uncover,
};
use crate::rollout::bookkeeping::roster;
use crate::rollout::cell::view::Lens;
use crate::rollout::cell::{hand_edits, repairs, substrings};
use crate::rollout::edit::cell_edit::{FileEdit, Performed};
use crate::rollout::expand::{apps, canaries, catch_up, expand_next};
use crate::rollout::plan::holdups;
use crate::rollout::policy::Policy;
use crate::rollout::stops::pins;
use crate::rollout::task::{Lane, Operation, Pace, Replay, Task, Undo};
use crate::state::{
    Change, ChangeId, Entry, EventKind, FileWrite, Pending, Stages, Transaction, Visit, VisitState,
    World,
};
use crate::words::{count, names};

/// Returns what happened, for the commit's subject.
pub fn start(tx: &mut Transaction, id: &ChangeId, mut work: Vec<Performed>) -> Result<String> {
    let first = work
        .first()
        .map(|done| done.task.clone())
        .ok_or_else(|| Error::refused("a step has no cell"))?;
    let ring = tx.world().config.ring_name(first.wave.ring).clone();
    let now = tx.now;
    let mut cells: Vec<_> = work.iter().map(|done| done.task.cell.name.cell.clone()).collect();
    let mut seen = BTreeSet::new();
    cells.retain(|cell| seen.insert(cell.clone()));
    let what = match &first.operation {
        Operation::Replay(replay) => format!("replay {}", replay.change.id),
        Operation::Undo(undo) if undo.revert != *id => format!("take back {}", undo.target),
        Operation::Return => format!("return to ring {ring}"),
        _ if first.cell.is_stand_in => format!("ring {ring}, which has no cell"),
        _ if cells.len() <= 4 => format!("ring {ring}: {}", names(&cells)),
        _ => format!("ring {ring}: {}", count(cells.len(), "cell")),
    };
    work.extend(kept_by_stand_ins(tx.world(), &work));
    let writes = work.iter().flat_map(|done| &done.writes);
    let fields = Vec::from_iter(BTreeSet::from_iter(writes.map(FileWrite::field)));
    let existing: Vec<_> = work.iter().map(|done| done.task.existing_cell().clone()).collect();
    if tx.world().known_files.is_kept {
        hand_edits::take_in(tx, &existing, &fields)?;
    }
    let reshapes = work.iter().any(|done| {
        done.task.operation.is_an_edit() && done.files.iter().any(FileEdit::comes_or_goes)
    });
    let before = tx.world().fleet.clone();
    let writes_more = work.iter().any(|done| {
        !done.aliased.is_empty()
            || matches!(done.task.operation, Operation::Create { .. } | Operation::Relocate { .. })
    });
    let left: Vec<_> =
        work.iter().filter_map(|done| Some(done.cell.as_ref()?.name.clone())).collect();

    let apps = apps::of_tasks(work.iter().map(|done| &done.task));
    let shared = shared_files(tx.world(), &work);
    let taken_back = taken_back_by_stand_ins(&work);
    let canaries = canaries_to_keep(tx.world(), id, &first)?;
    let change = tx.change_mut(id)?;
    change.progress.canaries.extend(canaries.map(|own| (ring.clone(), own)));
    if matches!(first.operation, Operation::Edit { .. }) {
        change.progress.shared.extend(shared.keys().cloned());
    }
    // A promotion past this wave was for the cells before this step, which can be its witness.
    change.progress.waived.remove(&(ring.clone(), first.wave.tier));
    let number = change.progress.start_step(&ring, matches!(first.lane(), Lane::Ring(_)));
    let event = change.note(now, ENGINE, EventKind::Step, Some(what.clone()));
    (event.ring, event.step) = (Some(ring.clone()), Some(number));
    let step = Step { id, number, age: change.age() };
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
    for done in work {
        step.take_over(tx, &open, &done)?;
        step.visit(tx, done)?;
    }
    if reshapes {
        roster::follow_step(tx, id, &before)?;
    }
    hand_edits::written(tx, id, &left, (!writes_more).then_some(&fields));
    if !shared.is_empty() {
        // A revert does not wait for a reader that is in quarantine or busy.
        let (fleet, stepping) = (tx.world().fleet.clone(), BTreeSet::from_iter(&left));
        let readers = fleet.targets().filter(|own| shared.values().any(|readers| readers.has(own)));
        for reader in readers.filter(|own| !stepping.contains(&own.name)) {
            hand_edits::left_behind(tx, reader);
            // Its record must not say that the file still holds what was taken back.
            let is_read = |app: &AppName| app.is_default() || app == reader.app();
            for (_, undo) in taken_back
                .iter()
                .filter(|(keeper, _)| keeper.ring == reader.ring && is_read(keeper.app()))
            {
                if tx.world().ledger.pending(&reader.name).is_none() {
                    give_entries_back(tx, &reader.name, undo);
                }
            }
            hand_edits::written(tx, id, std::slice::from_ref(&reader.name), Some(&fields));
        }
    }
    Ok(what)
}

/// The order that the change's first step in a ring was chosen by, for the later ones.
fn canaries_to_keep(world: &World, id: &ChangeId, first: &Task) -> Result<Option<Vec<CellName>>> {
    let (change, ring) = (world.change(id)?, &world.config.rings[first.wave.ring]);
    let is_first =
        ring.order == Order::Varied && !change.progress.canaries.contains_key(&ring.name);
    if !is_first || Policy::of(&change).pace != Pace::Rings {
        return Ok(None);
    }
    Ok(canaries::of(world, &change, &expand_next(&change, world)?.tasks, first.wave.ring))
}

/// The same writes for the stand-in of each shared file, which keeps its record.
fn kept_by_stand_ins(world: &World, work: &[Performed]) -> Vec<Performed> {
    let stepping = work.iter().filter(|done| done.task.cell.is_stand_in);
    let mut seen: BTreeSet<_> = stepping.map(|done| done.task.cell.name.clone()).collect();
    let mut kept = Vec::new();
    for done in work.iter().filter(|done| !done.task.cell.is_stand_in) {
        let keeper_of = |file: &FileRef| {
            let (path, readers) = world.fleet.shared_file(&done.task.cell, file)?;
            world.fleet.stand_in(&readers).filter(|own| world.fleet.path_of(own, file) == Ok(path))
        };
        for keeper in done.writes.iter().filter_map(|wrote| keeper_of(&wrote.file)) {
            if !seen.insert(keeper.name.clone()) {
                continue;
            }
            let is_its_own =
                |file: &FileRef| keeper_of(file).is_some_and(|own| own.name == keeper.name);
            let writes: Vec<_> =
                done.writes.iter().filter(|wrote| is_its_own(&wrote.file)).cloned().collect();
            let mut displaced = Lens::new(world, &keeper).displaced(&FileWrite::fields(&writes));
            displaced.retain(|entry| !substrings::outlasts(&entry.wrote, &writes));
            let mut task = Task { cell: keeper.clone(), ..done.task.clone() };
            if let Operation::Undo(undo) = &mut task.operation {
                *undo = Arc::new(Undo::clone(undo).only(is_its_own));
            }
            let cell = Some(keeper.unread());
            kept.push(Performed {
                task,
                cell,
                files: Vec::new(),
                writes,
                displaced,
                ..done.clone()
            });
        }
    }
    kept
}

fn taken_back_by_stand_ins(work: &[Performed]) -> Vec<(Arc<Target>, Arc<Undo>)> {
    let each = work.iter().filter_map(|done| match &done.task.operation {
        Operation::Undo(undo) if done.task.cell.is_stand_in => {
            Some((done.task.cell.clone(), undo.clone()))
        }
        _ => None,
    });
    each.collect()
}

/// The shared files that a step writes, by path.
fn shared_files(world: &World, work: &[Performed]) -> BTreeMap<String, Readers> {
    let each = work.iter().flat_map(|done| {
        done.writes.iter().filter_map(|wrote| world.fleet.shared_file(&done.task.cell, &wrote.file))
    });
    each.collect()
}

/// The changes whose edit `by` has brought to the cell, and which pass there only once it does.
fn proven_by(world: &World, by: &ChangeId, cell: &TargetId) -> Vec<ChangeId> {
    let waiting = world.changes.values().filter(|change| {
        change.visit(cell).is_some_and(|visit| visit.state == VisitState::Had)
            && holdups::proving(world, change, cell).is_some_and(|other| other.id == *by)
    });
    waiting.map(|change| change.id.clone()).collect()
}

struct Step<'a> {
    id: &'a ChangeId,
    number: u32,
    age: Timestamp,
}

impl Step<'_> {
    /// Closes what other changes had left open on the cell, where this makes it pointless.
    fn take_over(&self, tx: &mut Transaction, open: &[ChangeId], done: &Performed) -> Result<()> {
        let cell = &done.task.cell;
        for other in open {
            let world = tx.world();
            let Some(visit) = world.changes.get(other).and_then(|other| other.visit(&cell.name))
            else {
                continue;
            };

            let pending =
                world.ledger.pending(&cell.name).is_some_and(|pending| pending.change == *other);
            let lens = Lens::new(world, cell);
            let keeps_a_part = lens.entries().iter().any(|entry| {
                entry.change == *other
                    && entry.wrote.replaced.is_some()
                    && !done.displaced.contains(entry)
            });
            let covers =
                lens.covers(&FileWrite::fields(&done.writes), &FileWrite::fields(&visit.writes));
            let state = match done.task.operation {
                Operation::Edit { .. } | Operation::Replay(_) if covers && !keeps_a_part => {
                    VisitState::Superseded
                }
                Operation::Edit { .. } | Operation::Replay(_) if pending => VisitState::Had,
                Operation::Return | Operation::Remove | Operation::Relocate { .. } => {
                    VisitState::Had
                }
                _ => continue,
            };
            let proven = proven_by(world, other, &cell.name);
            close_visit(tx, other, &cell.name, state)?;
            for id in proven.iter().filter(|_| state == VisitState::Superseded) {
                if let Some(visit) = tx.change_mut(id)?.progress.visits.edit(&cell.name) {
                    visit.state = state;
                }
            }
        }
        Ok(())
    }

    fn visit(&self, tx: &mut Transaction, done: Performed) -> Result<()> {
        // An app that people had taken off the cell comes back without its past.
        if tx.world().known_files.gone.contains(&done.task.cell.name)
            && done.task.operation.is_an_edit()
        {
            begin(tx, &done.task.cell.name)?;
        }
        let (cell, world) = (done.task.cell.clone(), tx.world());
        let name = done.cell.as_ref().map_or(&cell.name, |after| &after.name).clone();
        let was_pending = world.ledger.pending(&cell.name).cloned();
        let earlier: Vec<_> =
            world.ledger.entries(&cell.name).iter().map(|own| own.change.clone()).collect();
        let repaired = cell.quarantined && repairs::unstaged(&Lens::new(world, &cell)).is_some();
        let unreconciled =
            world.known_files.unreconciled.contains_key(&cell.name) && done.stages == Stages::All;
        let ring = if let Operation::Relocate { ring } = done.task.operation {
            ring
        } else {
            done.task.wave.ring
        };
        let mut visit = Visit {
            ring: world.config.ring_name(ring).clone(),
            tier: done.task.wave.tier,
            parts_of: None,
            joined: world.ledger.joined(&name),
            cut_short: false,
            step: self.number,
            retries: 0,
            in_quarantine: cell.quarantined,
            state: match done.is_checked() {
                true => VisitState::Started,
                false if cell.is_stand_in => VisitState::Had,
                false => VisitState::Passed,
            },
            kind: done.kind,
            stages: done.stages.clone(),
            of: None,
            writes: done.writes,
            displaced: done.displaced,
        };
        let unproven = visit.writes.iter().filter(|wrote| unreconciled || wrote.write.changes());
        let mut fields: Vec<_> = unproven.map(FileWrite::field).collect();
        let mut edits = !done.files.is_empty();
        match done.task.operation {
            Operation::Relocate { .. } => {
                let backlog = world.change(self.id)?.progress.backlog.clone();
                catch_up::note_overtakers(tx, &cell, ring, &backlog)?;
            }
            Operation::Return => catch_up::close(tx, &cell)?,
            Operation::Remove => pins::follow(tx, &name.cell, None),
            _ => {}
        }
        let world = tx.world();
        if matches!(done.task.operation, Operation::Relocate { .. }) {
            // What was written in its old ring's shared files is no longer its own.
            let lens = Lens::new(world, &cell);
            let own = lens.entries().iter().filter(|entry| !lens.is_shared(&entry.wrote.file));
            tx.ledger_mut().account(&cell.name).entries = own.cloned().collect();
            hand_edits::forget_shared_values(tx, &cell);
            // It has yet to run in its new ring, even if none of its own files moves.
            edits = true;
        }
        done.config.into_iter().for_each(|config| tx.reconfigure(config));
        match &done.task.operation {
            Operation::Edit { .. } => {
                enter(tx, &name, self.id, self.age, &visit)?;
                visit = continued(
                    tx.world(),
                    &earlier,
                    &*tx.world().change(self.id)?,
                    &cell,
                    ring,
                    visit,
                );
            }
            Operation::Replay(replay) => {
                self.replayed(tx, &earlier, &cell, replay, &visit)?;
                visit.of = Some(replay.change.id.clone());
            }
            Operation::Undo(undo) => {
                fields = FileWrite::fields(&undo.writes);
                undone(tx, &name, undo, &visit)?;
                self.owe_what_was_overtaken(tx, &name, undo)?;
                visit.of = Some(undo.revert.clone()).filter(|revert| revert != self.id);
            }
            Operation::Reconcile(_) => {
                let settles = was_pending.as_ref().map(|pending| pending.change.clone());
                visit.of = settles.filter(|of| of != self.id);
                let own = tx.world().changes.get(self.id).and_then(|own| own.visit(&name));
                if let Some(due) = own.filter(|own| own.state == VisitState::Due) {
                    visit.writes = due.writes.clone();
                    visit.displaced = due.displaced.clone();
                    visit.parts_of.clone_from(&due.parts_of);
                    visit.kind = if was_pending.is_some() { visit.kind } else { due.kind };
                    fields = FileWrite::fields(&due.writes);
                }
                edits = repaired;
            }
            Operation::Create { from, .. } => {
                inherit(tx, &from.name, &name)?;
                visit.joined = tx.world().ledger.joined(&name);
                enter(tx, &name, self.id, self.age, &visit)?;
                // Nothing but its own stages can settle a cell that has never been set up.
                fields.clear();
            }
            Operation::Relocate { .. } if name != cell.name => {
                inherit(tx, &cell.name, &name)?;
                if let Some(state) = tx.world().known_files.unreconciled.get(&cell.name).copied() {
                    tx.known_files_mut().unreconciled.insert(name.clone(), state);
                }
                forget(tx, &cell.name)?;
            }
            Operation::Remove => forget(tx, &name)?,
            Operation::Return => tx.set_quarantine(&name.cell, None),
            Operation::Relocate { .. } | Operation::Refuse(_) => {}
        }
        if visit.stages.reconcile()
            && !cell.is_stand_in
            && (edits || unreconciled || was_pending.is_some())
        {
            for field in was_pending.into_iter().flat_map(|pending| pending.fields) {
                if !fields.contains(&field) {
                    fields.push(field);
                }
            }
            let change = visit.of.clone().unwrap_or(self.id.clone());
            tx.ledger_mut().account(&name).pending =
                Some(Pending { change, kind: visit.kind, fields });
        }
        // Nothing is left to pass where the app has been taken off the cell.
        if done.cell.is_none() && done.task.operation.is_an_edit() {
            tx.ledger_mut().account(&name).pending = None;
        }
        let rewritten = !done.files.is_empty();
        write_files(tx, done.files);
        if let Some(after) = done.cell {
            tx.fleet_mut().put(if rewritten { after.rewritten() } else { after });
        }
        if visit.runs_every_stage() {
            hand_edits::reconciling(tx, &name);
        }
        repairs::note(tx, &name, &done.unrepaired, visit.stages.reconcile());
        tx.change_mut(self.id)?.progress.visits.insert(name, Arc::new(visit));
        Ok(())
    }

    /// Say 1.1 skipped this cell because 1.2 was there first, and the rest of the ring has had both.
    /// Once 1.2 is taken back, the cell must catch up on 1.1.
    fn owe_what_was_overtaken(
        &self,
        tx: &mut Transaction,
        cell: &TargetId,
        undo: &Undo,
    ) -> Result<()> {
        let mut owed = BTreeSet::new();
        for id in undo.earlier.iter().chain([&undo.target]) {
            owed.extend(tx.world().change(id)?.progress.overtook.iter().cloned());
        }
        if owed.is_empty() {
            return Ok(());
        }
        let add_to = |list: &mut Vec<ChangeId>| {
            list.extend(Vec::from_iter(owed.iter().filter(|id| !list.contains(id)).cloned()));
        };
        let is_quarantined = tx.world().quarantines.contains_key(&cell.cell);
        if is_quarantined || pins::may_miss(tx.world(), cell) {
            add_to(&mut tx.ledger_mut().account(cell).missed);
        }
        if !is_quarantined {
            add_to(&mut tx.change_mut(self.id)?.progress.backlog);
        }
        Ok(())
    }

    /// The replayed change has now been to the cell, and what came before it is no longer missed.
    fn replayed(
        &self,
        tx: &mut Transaction,
        writers: &[ChangeId],
        target: &Target,
        replay: &Replay,
        visit: &Visit,
    ) -> Result<()> {
        let (of, cell) = (&replay.change.id, &target.name);
        enter(tx, cell, of, replay.change.age(), visit)?;
        let had = Visit { state: VisitState::Had, step: 0, ..visit.clone() };
        let had = continued(tx.world(), writers, &replay.change, target, replay.ring, had);
        tx.change_mut(of)?.progress.visits.insert(cell.clone(), Arc::new(had));
        let is_alone = tx.world().fleet.on(&cell.cell).count() == 1;
        let own = tx.change_mut(self.id)?;
        // A backlog that is for many targets stays, as a filter may leave out only this one.
        if own.action().cell().is_some() && is_alone {
            own.progress.backlog.retain(|id| !replay.filtered.contains(id));
        }
        tx.ledger_mut().account(cell).missed.retain(|id| !replay.filtered.contains(id));
        Ok(())
    }
}

/// A visit by an update, with what that wrote on the cell before it moved to `ring`, so that a
/// revert goes all the way back. `writers` are the changes that the cell's ledger had.
fn continued(
    world: &World,
    writers: &[ChangeId],
    change: &Change,
    cell: &Target,
    ring: usize,
    mut visit: Visit,
) -> Visit {
    let by_ring =
        change.action().update().is_some_and(|own| own.parts.iter().any(|it| it.ring.is_some()));
    visit.parts_of = by_ring.then(|| world.config.ring_name(ring).clone());
    let lens = Lens::new(world, cell);
    if let Some(earlier) = lens.visit(change).filter(|_| writers.contains(&change.id)) {
        let writes = earlier.writes.iter().filter(|wrote| !lens.is_shared(&wrote.file));
        visit.writes.splice(0..0, writes.cloned());
        visit.displaced.retain(|entry| entry.change != change.id);
        let displaced = earlier.displaced.iter().filter(|entry| !lens.is_shared(&entry.wrote.file));
        visit.displaced.splice(0..0, displaced.cloned());
    }
    visit
}

fn give_entries_back(tx: &mut Transaction, cell: &TargetId, undo: &Undo) {
    let fields = FileWrite::fields(&undo.writes);
    let entries = &mut tx.ledger_mut().account(cell).entries;
    entries.retain(|entry| entry.change != undo.target || !fields.contains(&entry.wrote.field()));
    entries.extend(undo.entries.iter().cloned());
    entries.sort_by(Entry::order);
    entries.dedup();
}

/// Gives the cell its earlier ledger entries back, and marks the visits that are taken back.
fn undone(tx: &mut Transaction, cell: &TargetId, undo: &Undo, visit: &Visit) -> Result<()> {
    give_entries_back(tx, cell, undo);
    restate(&mut tx.ledger_mut().account(cell).entries, &visit.writes);
    for entry in &undo.entries {
        uncover(tx, &entry.change, cell)?;
    }
    let is_own = |own: &&mut Visit| own.joined == visit.joined;
    for earlier in &undo.earlier {
        if let Some(visit) = tx.change_mut(earlier)?.progress.visits.edit(cell).filter(is_own) {
            visit.state = VisitState::Reverted;
        }
    }

    let target = &mut tx.change_mut(&undo.target)?.progress;
    target.failures.remove(cell);
    let blank = || Arc::new(Visit { step: 0, writes: Vec::new(), ..visit.clone() });
    let own = Arc::make_mut(target.visits.entry(cell.clone()).or_insert_with(blank));
    if is_own(&own) {
        own.state = VisitState::Reverted;
    }
    Ok(())
}

pub fn write_files(tx: &mut Transaction, files: Vec<FileEdit>) {
    files.iter().for_each(|file| tx.write(&file.path, file.change()));
}
