//! What a step does to the records of one cell.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use crate::error::Result;
use crate::fleet::{Target, TargetId};
use crate::rollout::bookkeeping::ledger::{
    begin, close_visit, enter, forget, inherit, restate, uncover,
};
use crate::rollout::bookkeeping::{baselines, known_files, missed, pin_records};
use crate::rollout::cell::view::CellView;
use crate::rollout::cell::{repairs, visits};
use crate::rollout::edit::file_edit::write_files;
use crate::rollout::edit::outcome::CellEdit;
use crate::rollout::task::{Operation, Replay, Undo};
use crate::state::{
    Change, ChangeId, Entry, FileWrite, Pending, Stages, Transaction, Visit, VisitState, World,
};

/// The changes whose edit `by` has brought to the cell, and which pass there only once it does.
fn proven_by(world: &World, by: &ChangeId, target: &TargetId) -> Vec<ChangeId> {
    let waiting = world.changes.values().filter(|change| {
        change.visit(target).is_some_and(|visit| visit.state == VisitState::Had)
            && visits::proving(world, change, target).is_some_and(|other| other.id == *by)
    });
    waiting.map(|change| change.id.clone()).collect()
}

pub struct StartedStep<'a> {
    pub(super) id: &'a ChangeId,
    pub(super) number: u32,
    pub(super) age: Timestamp,
}

impl StartedStep<'_> {
    /// Closes what other changes had left open on the cell, where this makes it pointless.
    pub(super) fn take_over(
        &self,
        tx: &mut Transaction,
        open: &[ChangeId],
        edit: &CellEdit,
    ) -> Result<()> {
        let target = &edit.task.target;
        for other in open {
            let world = tx.world();
            let Some(visit) = world.changes.get(other).and_then(|other| other.visit(&target.name))
            else {
                continue;
            };

            let pending =
                world.ledger.pending(&target.name).is_some_and(|pending| pending.change == *other);
            let view = CellView::new(world, target);
            let keeps_a_part = view.entries().iter().any(|entry| {
                entry.change == *other
                    && entry.wrote.replaced.is_some()
                    && !edit.displaced.contains(entry)
            });
            let covers =
                view.covers(&FileWrite::fields(&edit.writes), &FileWrite::fields(&visit.writes));
            let state = match edit.task.operation {
                Operation::Edit { .. } | Operation::Replay(_) if covers && !keeps_a_part => {
                    VisitState::Superseded
                }
                Operation::Edit { .. } | Operation::Replay(_) if pending => VisitState::Had,
                Operation::Return | Operation::Remove | Operation::Relocate { .. } => {
                    VisitState::Had
                }
                _ => continue,
            };
            let proven = proven_by(world, other, &target.name);
            close_visit(tx, other, &target.name, state)?;
            for id in proven.iter().filter(|_| state == VisitState::Superseded) {
                if let Some(visit) = tx.change_mut(id)?.progress.visits.edit(&target.name) {
                    visit.state = state;
                }
            }
        }
        Ok(())
    }

    pub(super) fn visit(&self, tx: &mut Transaction, edit: CellEdit) -> Result<()> {
        // An app that people had taken off the cell comes back without its past.
        if tx.world().known_files.gone.contains(&edit.task.target.name)
            && edit.task.operation.is_an_edit()
        {
            begin(tx, &edit.task.target.name)?;
        }
        let (target, world) = (edit.task.target.clone(), tx.world());
        let name = edit.after.as_ref().map_or(&target.name, |after| &after.name).clone();
        let was_pending = world.ledger.pending(&target.name).cloned();
        let earlier: Vec<_> =
            world.ledger.entries(&target.name).iter().map(|entry| entry.change.clone()).collect();
        let repaired =
            target.quarantined && repairs::unstaged(&CellView::new(world, &target)).is_some();
        let unreconciled =
            world.known_files.unreconciled.contains_key(&target.name) && edit.stages == Stages::All;
        let ring = if let Operation::Relocate { ring } = edit.task.operation {
            ring
        } else {
            edit.task.wave.ring
        };
        let mut visit = Visit {
            ring: world.config.ring_name(ring).clone(),
            tier: edit.task.wave.tier,
            parts_of: None,
            joined: world.ledger.joined(&name),
            cut_short: false,
            step: self.number,
            retries: 0,
            in_quarantine: target.quarantined,
            state: match edit.is_checked() {
                true => VisitState::Started,
                false if target.is_stand_in => VisitState::Had,
                false => VisitState::Passed,
            },
            kind: edit.kind,
            stages: edit.stages.clone(),
            of: None,
            writes: edit.writes,
            displaced: edit.displaced,
        };
        let unproven = visit.writes.iter().filter(|wrote| unreconciled || wrote.write.changes());
        let mut fields: Vec<_> = unproven.map(FileWrite::field).collect();
        let mut edits = !edit.files.is_empty();
        match edit.task.operation {
            Operation::Relocate { .. } => {
                let backlog = world.change(self.id)?.progress.backlog.clone();
                missed::note_overtakers(tx, &target, ring, &backlog)?;
            }
            Operation::Return => missed::close(tx, &target)?,
            Operation::Remove => pin_records::follow(tx, &name.cell, None),
            _ => {}
        }
        let world = tx.world();
        if matches!(edit.task.operation, Operation::Relocate { .. }) {
            // What was written in its old ring's shared files is no longer its own.
            let view = CellView::new(world, &target);
            let own = view.entries().iter().filter(|entry| !view.is_shared(&entry.wrote.file));
            tx.ledger_mut().account(&target.name).entries = own.cloned().collect();
            known_files::forget_shared_values(tx, &target);
            // It has yet to run in its new ring, even if none of its own files moves.
            edits = true;
        }
        edit.config.into_iter().for_each(|config| tx.reconfigure(config));
        match &edit.task.operation {
            Operation::Edit { .. } => {
                enter(tx, &name, self.id, self.age, &visit)?;
                visit = continued(
                    tx.world(),
                    &earlier,
                    &*tx.world().change(self.id)?,
                    &target,
                    ring,
                    visit,
                );
            }
            Operation::Replay(replay) => {
                self.replayed(tx, &earlier, &target, replay, &visit)?;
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
                let own = tx.world().changes.get(self.id).and_then(|change| change.visit(&name));
                if let Some(due) = own.filter(|other| other.state == VisitState::Due) {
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
                // A cell that has never been set up stays pending until its own stages pass,
                // whatever a later change writes.
                fields.clear();
            }
            Operation::Relocate { .. } if name != target.name => {
                inherit(tx, &target.name, &name)?;
                if let Some(state) = tx.world().known_files.unreconciled.get(&target.name).copied()
                {
                    tx.known_files_mut().unreconciled.insert(name.clone(), state);
                }
                forget(tx, &target.name)?;
            }
            Operation::Remove => forget(tx, &name)?,
            Operation::Return => tx.set_quarantine(&name.cell, None),
            Operation::Relocate { .. } | Operation::Refuse(_) => {}
        }
        if visit.stages.reconcile()
            && !target.is_stand_in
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
        if edit.after.is_none() && edit.task.operation.is_an_edit() {
            tx.ledger_mut().account(&name).pending = None;
        }
        let rewritten = !edit.files.is_empty();
        write_files(tx, edit.files);
        if let Some(after) = edit.after {
            tx.fleet_mut().put(if rewritten { after.rewritten() } else { after });
        }
        if visit.runs_every_stage() {
            known_files::reconciling(tx, &name);
        }
        baselines::note(tx, &name, &edit.unrepaired, visit.stages.reconcile());
        tx.change_mut(self.id)?.progress.visits.insert(name, Arc::new(visit));
        Ok(())
    }

    /// Say 1.1 skipped this cell because 1.2 was there first, and the rest of the ring has had both.
    /// Once 1.2 is taken back, the cell must catch up on 1.1.
    fn owe_what_was_overtaken(
        &self,
        tx: &mut Transaction,
        target: &TargetId,
        undo: &Undo,
    ) -> Result<()> {
        let mut owed = BTreeSet::new();
        for id in undo.earlier.iter().chain([&undo.reverted]) {
            owed.extend(tx.world().change(id)?.progress.overtook.iter().cloned());
        }
        if owed.is_empty() {
            return Ok(());
        }
        if missed::is_kept_for(tx.world(), target) {
            missed::add(tx, target, &owed);
        }
        if !tx.world().quarantines.contains_key(&target.cell) {
            let backlog = &mut tx.change_mut(self.id)?.progress.backlog;
            owed.retain(|id| !backlog.contains(id));
            backlog.extend(owed);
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
        let (of, name) = (&replay.change.id, &target.name);
        enter(tx, name, of, replay.change.age(), visit)?;
        let had = Visit { state: VisitState::Had, step: 0, ..visit.clone() };
        let had = continued(tx.world(), writers, &replay.change, target, replay.ring, had);
        tx.change_mut(of)?.progress.visits.insert(name.clone(), Arc::new(had));
        let is_alone = tx.world().fleet.on(&name.cell).count() == 1;
        let own = tx.change_mut(self.id)?;
        // A backlog that is for many targets stays, as a filter may leave out only this one.
        if own.action().cell().is_some() && is_alone {
            own.progress.backlog.retain(|id| !replay.filtered.contains(id));
        }
        tx.ledger_mut().account(name).missed.retain(|id| !replay.filtered.contains(id));
        Ok(())
    }
}

/// A visit by an update, with what that wrote on the cell before it moved to `ring`, so that a
/// revert goes all the way back. `writers` are the changes that the cell's ledger had.
fn continued(
    world: &World,
    writers: &[ChangeId],
    change: &Change,
    target: &Target,
    ring: usize,
    mut visit: Visit,
) -> Visit {
    let by_ring = change
        .action()
        .update()
        .is_some_and(|update| update.parts.iter().any(|part| part.ring.is_some()));
    visit.parts_of = by_ring.then(|| world.config.ring_name(ring).clone());
    let view = CellView::new(world, target);
    if let Some(earlier) = view.visit(change).filter(|_| writers.contains(&change.id)) {
        let writes = earlier.writes.iter().filter(|wrote| !view.is_shared(&wrote.file));
        visit.writes.splice(0..0, writes.cloned());
        visit.displaced.retain(|entry| entry.change != change.id);
        let displaced = earlier.displaced.iter().filter(|entry| !view.is_shared(&entry.wrote.file));
        visit.displaced.splice(0..0, displaced.cloned());
    }
    visit
}

pub fn give_entries_back(tx: &mut Transaction, target: &TargetId, undo: &Undo) {
    let fields = FileWrite::fields(&undo.writes);
    let entries = &mut tx.ledger_mut().account(target).entries;
    entries.retain(|entry| entry.change != undo.reverted || !fields.contains(&entry.wrote.field()));
    entries.extend(undo.entries.iter().cloned());
    entries.sort_by(Entry::order);
    entries.dedup();
}

/// Gives the cell its earlier ledger entries back, and marks the visits that are taken back.
fn undone(tx: &mut Transaction, name: &TargetId, undo: &Undo, visit: &Visit) -> Result<()> {
    give_entries_back(tx, name, undo);
    restate(&mut tx.ledger_mut().account(name).entries, &visit.writes);
    for entry in &undo.entries {
        uncover(tx, &entry.change, name)?;
    }
    let is_own = |other: &&mut Visit| other.joined == visit.joined;
    for earlier in &undo.earlier {
        if let Some(visit) = tx.change_mut(earlier)?.progress.visits.edit(name).filter(is_own) {
            visit.state = VisitState::Reverted;
        }
    }

    let target = &mut tx.change_mut(&undo.reverted)?.progress;
    target.failures.remove(name);
    let blank = || Arc::new(Visit { step: 0, writes: Vec::new(), ..visit.clone() });
    let own = Arc::make_mut(target.visits.entry(name.clone()).or_insert_with(blank));
    if is_own(&own) {
        own.state = VisitState::Reverted;
    }
    Ok(())
}
