//! Follows the cells that people add, remove and rename by hand.

use std::sync::Arc;

use super::{known_files, ledger, pin_records};
use crate::error::Result;
use crate::fleet::{Fleet, Target, TargetId};
use crate::rollout::cell::hand_edits::roster_differences;
use crate::rollout::cell::view::CellView;
use crate::rollout::stops::pins;
use crate::rollout::task::Wave;
use crate::state::{ChangeId, Quarantine, Stages, Transaction, VisitState, World};
use crate::words::names;

/// Brings the records in line with the cells that there are, and says what it found.
///
/// Nothing of a vanished cell is deleted, since a slip in `fleet.models` makes them all vanish.
pub fn update(tx: &mut Transaction) -> Result<String> {
    let world = tx.world().clone();
    let (mut vanished, appeared) = roster_differences(&world);
    let has_files_of = |target: &Target, name: &TargetId| {
        name.app == *target.app()
            && world.known_files.cells.get(name) == Some(&world.fleet.fingerprint(target))
    };
    let (mut renamed, mut new) = (Vec::new(), Vec::new());
    for target in &appeared {
        tx.known_files_mut().gone.remove(&target.name);
        if has_files_of(target, &target.name) {
            restart_failed(tx, &target.name)?;
        } else if let Some(position) = vanished.iter().position(|name| has_files_of(target, name)) {
            renamed.push((vanished.remove(position), target));
        } else {
            new.push(target);
        }
    }
    for name in vanished.clone() {
        if let Some(target) = successor(&world, &name, &vanished, &new)? {
            new.retain(|other| other.name != target.name);
            vanished.retain(|other| *other != name);
            renamed.push((name, target));
        }
    }
    for (from, to) in &renamed {
        rename(tx, from, to, world.stored_quarantine(&from.cell)?)?;
    }
    for target in &new {
        ledger::begin(tx, &target.name)?;
    }
    let strangers = renamed.iter().map(|(_, target)| *target).chain(new.iter().copied());
    let strangers: Vec<_> =
        strangers.filter_map(|target| tx.world().fleet.get(&target.name)).cloned().collect();
    known_files::take_in(tx, &strangers, &[])?;
    if !vanished.is_empty() {
        tx.known_files_mut().gone.extend(vanished.iter().cloned());
    }
    let renamed = renamed.iter().map(|(from, to)| format!("{from} to {}", to.name)).collect();
    let lists: [(_, Vec<String>); 3] = [
        ("added", new.iter().map(|target| target.name.to_string()).collect()),
        ("renamed", renamed),
        ("removed", vanished.iter().map(ToString::to_string).collect()),
    ];
    let lists = lists.iter().filter(|(_, cells)| !cells.is_empty());
    let found: Vec<_> = lists.map(|(how, cells)| format!("{how} {}", names(cells))).collect();
    Ok(if found.is_empty() {
        "cells are back".into()
    } else {
        format!("by hand: {}", found.join("; "))
    })
}

/// After a step of the change `by` has added or removed files: follows the apps that have come to
/// cells or left them, so that none is taken for a hand edit. `before` is the fleet as the step found it.
pub fn follow_step(tx: &mut Transaction, by: &ChangeId, before: &Fleet) -> Result<()> {
    let during = tx.world().fleet.clone();
    *tx.fleet_mut() = during.resurveyed()?;
    let world = tx.world().clone();
    // An app that has lost its model may stay as the reader of other files. That is no hand edit.
    let is_left_over = |target: &Target| {
        target.file.is_none() && before.get(&target.name).is_some_and(|was| was.file.is_some())
    };
    let has_left =
        |name: &&TargetId| world.fleet.get(name).is_none_or(|target| is_left_over(target));
    // Its ledger stays, since a revert puts it back.
    for name in during.targets().map(|target| &target.name).filter(has_left) {
        tx.set_fingerprint(name, None);
        tx.known_files_mut().unreconciled.remove(name);
        known_files::forget_values(tx, name);
        if world.ledger.pending(name).is_some() {
            tx.ledger_mut().account(name).pending = None;
        }
        for id in world.changes.keys() {
            let state = if id == by { VisitState::Passed } else { VisitState::Had };
            ledger::close_visit(tx, id, name, state)?;
        }
    }
    let came = world
        .fleet
        .targets()
        .filter(|target| before.get(&target.name).is_none() || is_left_over(target));
    let came: Vec<_> = came.map(|target| target.name.clone()).collect();
    for name in came.iter().filter(|name| world.known_files.gone.contains(*name)) {
        ledger::begin(tx, name)?;
    }
    known_files::written(tx, by, &came, None);
    Ok(())
}

/// The new cell that a vanished one has become, though its files differ: a rename often edits the
/// name inside the model too. It must hold all that ringctl wrote there, unless a quarantine is at
/// stake. Of several, it is the one whose name is most alike.
fn successor<'a>(
    world: &World,
    name: &TargetId,
    vanished: &[TargetId],
    new: &[&'a Arc<Target>],
) -> Result<Option<&'a Arc<Target>>> {
    let entries = world.ledger.entries(name);
    let new: Vec<_> = new.iter().copied().filter(|target| *target.app() == name.app).collect();
    let is_alone =
        new.len() == 1 && vanished.iter().filter(|target| target.app == name.app).count() == 1;
    let holds_all = |target: &Target| {
        let view = CellView::new(world, target);
        entries.iter().all(|entry| view.stands(entry))
    };
    let is_gone = world.fleet.on(&name.cell).next().is_none();
    let ring = world
        .stored_quarantine(&name.cell)?
        .filter(|_| is_gone)
        .map(|record| world.config.ring(&record.ring));
    let fits = |target: &&Arc<Target>| match &ring {
        Some(ring) => new.len() == 1 || *ring == Ok(target.ring),
        None => {
            ((is_alone || !entries.is_empty()) && holds_all(target))
                || (is_alone && is_gone && pins::is_pinned(world, name))
        }
    };
    let likeness = |target: &Target| strsim::normalized_levenshtein(name, &target.name);
    let others = new.iter().copied().filter(|target| target.name != *name);
    Ok(others.filter(fits).max_by(|a, b| likeness(a).total_cmp(&likeness(b))))
}

/// The cell keeps its ledger, its failures and its quarantine. But stages deploy by name, so it has
/// passed no change under way until they have run under the new one.
fn rename(
    tx: &mut Transaction,
    from: &TargetId,
    to: &Target,
    quarantine: Option<Quarantine>,
) -> Result<()> {
    let world = tx.world().clone();
    let quarantine = quarantine.filter(|_| !to.quarantined);
    ledger::inherit(tx, from, &to.name)?;
    known_files::copy_values(tx, from, &to.name);
    if world.fleet.on(&from.cell).next().is_none() {
        pin_records::follow(tx, &from.cell, Some(&to.name.cell));
    }
    let joined = tx.world().ledger.joined(&to.name);
    for change in world.changes.values() {
        let Some(mut visit) = change.visit(from).cloned() else { continue };
        visit.joined = joined;
        // A cell that has moved inward may be in a ring that the change never comes to.
        let is_beyond_it = change.action().update().is_some()
            && change
                .reach(&world.config)
                .is_ok_and(|reach| reach.keys().all(|item| to.ring < *item));
        if !is_beyond_it {
            visit.ring = world.config.ring_name(to.ring).clone();
            visit.tier = Wave::of(&world, to).tier;
        }
        match visit.state {
            VisitState::Passed | VisitState::Had if is_beyond_it => visit.state = VisitState::Had,
            VisitState::Started | VisitState::Failed => visit.stages = Stages::All,
            VisitState::Passed | VisitState::Had
                if change.action().is_revertible() && quarantine.is_none() =>
            {
                visit.state = VisitState::Due
            }
            _ => {}
        }
        let progress = &mut tx.change_mut(&change.id)?.progress;
        progress.visits.remove(from);
        progress.visits.insert(to.name.clone(), Arc::new(visit));
        if let Some(failure) = progress.failures.remove(from) {
            progress.failures.insert(to.name.clone(), failure);
        }
    }
    ledger::forget(tx, from)?;
    if let Some(record) = quarantine {
        let path = to.path().map(str::to_owned);
        let mut own = record.apps.get(&from.app).cloned().unwrap_or_default();
        (own.home, own.path) = (path.clone(), path);
        let (cell, ring) = (to.name.cell.clone(), world.config.ring_name(to.ring).clone());
        let mut apps =
            world.quarantines.get(&cell).map(|other| other.apps.clone()).unwrap_or_default();
        apps.insert(to.app().clone(), own);
        tx.set_quarantine(&to.name.cell, Some(Quarantine { cell, ring, apps, ..record }));
        for target in world.fleet.on(&to.name.cell) {
            let mut target = target.unread();
            target.quarantined = true;
            tx.fleet_mut().put(target);
        }
    }
    restart_failed(tx, &to.name)
}

/// A `retry` while the cell was gone has cleared its failure, and could not start it again.
fn restart_failed(tx: &mut Transaction, target: &TargetId) -> Result<()> {
    let world = tx.world().clone();
    let retried = world.changes.values().filter(|change| {
        change.visit(target).is_some_and(|visit| visit.state == VisitState::Failed)
            && !change.progress.failures.contains_key(target)
            && !world.quarantines.contains_key(&target.cell)
    });
    for change in retried {
        if let Some(visit) = tx.change_mut(&change.id)?.progress.visits.edit(target) {
            visit.state = VisitState::Started;
            visit.retries += 1;
        }
    }
    Ok(())
}
