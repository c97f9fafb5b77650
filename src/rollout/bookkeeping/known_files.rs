//! Keeps the fingerprints by which hand edits are told from what ringctl has written.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::error::Result;
use crate::fleet::{Target, TargetId};
use crate::parallel::in_parallel;
use crate::rollout::cell::hand_edits::{
    contents_without, guarded, has_changed, has_stages, is_in_the_fleet, overtook,
    roster_is_out_of_date, value,
};
use crate::rollout::cell::parts;
use crate::rollout::cell::view::CellView;
use crate::rollout::expand::shared;
use crate::rollout::stops::pins;
use crate::state::{ChangeId, Field, FileWrite, Merge, Reconciling, Transaction, World};

/// Marks the cell as unreconciled: a file that it reads has changed, and its stages have not run
/// since.
pub fn left_behind(tx: &mut Transaction, target: &Target) {
    if has_stages(tx.world(), target) {
        tx.known_files_mut().unreconciled.insert(target.name.clone(), Reconciling::NotStarted);
    }
}

/// Stores a fingerprint of each value that the change will write. A value that differs later was
/// edited by hand after the change was queued, and so wins over it.
pub fn watch(tx: &mut Transaction, id: &ChangeId) -> Result<()> {
    let world = tx.world().clone();
    let change = world.change(id)?;
    let update = change.action().update();
    let fields = Vec::from_iter(update.map(|other| guarded(&other.parts)).unwrap_or_default());
    let targets: Vec<_> = match update {
        // In a ring that has no cell, the shared files are watched through its stand-ins.
        Some(update) if !shared::files(&world, update).is_empty() => {
            world.fleet.targets_and_stand_ins(|_| true).cloned().collect()
        }
        Some(update) if world.known_files.is_kept && !roster_is_out_of_date(&world) => {
            world.fleet.targets_where(|app| update.is_for(app)).cloned().collect()
        }
        _ => world.fleet.targets().cloned().collect(),
    };
    take_in(tx, &targets, &fields)?;

    // What is known already may be out of date: a change does not note what it writes for itself.
    note_values(tx, &targets, |target| {
        let parts = update.map(|other| parts::within_reach(&CellView::new(&world, target), other));
        Vec::from_iter(guarded(&parts.unwrap_or_default()))
    });
    for field in &fields {
        tx.known_values_mut(field).changes.insert(id.clone());
    }
    Ok(())
}

/// Stops watching for the changes that have ended, but for those that a pinned cell has missed: a
/// hand edit there is still younger than they are.
pub fn unwatch(tx: &mut Transaction) {
    let world = tx.world().clone();
    let accounts = world.ledger.accounts.find(|account| !account.missed.is_empty()).into_iter();
    let accounts = accounts.filter(|(name, _)| pins::may_miss(&world, name));
    let missed: BTreeSet<_> = accounts.flat_map(|(_, account)| &account.missed).collect();
    let damaged = world.damaged_changes();
    let is_wanted = |id: &ChangeId| {
        world.changes.contains_key(id) || missed.contains(id) || damaged.contains_key(id)
    };
    for known in world.known_values.values().filter(|known| !known.changes.iter().all(is_wanted)) {
        if known.changes.iter().any(is_wanted) {
            tx.known_values_mut(&known.field).changes.retain(is_wanted);
        } else {
            tx.forget_values(&known.field);
        }
    }
}

/// Records the hand edits on these cells: which changes must pass a cell by, and that it is
/// unreconciled.
///
/// This must come before ringctl writes `fields`. That write renews the fingerprints, and the hand
/// edits could then no longer be seen.
pub fn take_in(tx: &mut Transaction, targets: &[Arc<Target>], fields: &[Field]) -> Result<()> {
    let world = tx.world().clone();
    // A `--file` may lie outside the files that the fingerprint is of.
    let elsewhere: Vec<_> =
        watched(&world, fields).filter(|field| !field.file.is_model()).collect();
    let all: Vec<_> = world.known_values.keys().collect();
    let doubtful = |target: &Target| if has_changed(&world, target) { &all } else { &elsewhere };
    note_overtaken(tx, targets, |target| doubtful(target))?;
    for target in targets {
        if has_changed(&world, target) {
            left_behind(tx, target);
        }
        note_files(tx, target);
    }
    note_values(tx, targets, |target| doubtful(target).iter().copied().cloned().collect());
    Ok(())
}

/// Notes what an ordinary MR has written. Anything else that has changed on its cells since the
/// engine set about merging it is a hand edit.
pub fn merged(tx: &mut Transaction, id: &ChangeId, merge: &Merge) -> Result<()> {
    let before = std::mem::take(&mut tx.change_mut(id)?.progress.before_merge);
    let world = tx.world().clone();
    let names = Vec::from_iter(merge.cells.keys().cloned());
    let targets = Vec::from_iter(names.iter().filter_map(|name| world.fleet.get(name)).cloned());
    let writes = |target: &Target| merge.cells.get(&target.name).map_or(&[][..], |own| &own[..]);
    note_values(tx, &targets, |target| {
        watched(&world, &FileWrite::fields(writes(target))).cloned().collect()
    });
    let all = Vec::from_iter(world.known_values.keys());
    note_overtaken(tx, &targets, |_| &all)?;
    let edited = in_parallel(&targets, |target| {
        let now = || contents_without(&CellView::new(&world, target), writes(target));
        before.get(&target.name).is_some_and(|before| *before != now())
    });
    for (target, _) in targets.iter().zip(edited).filter(|(_, is_edited)| *is_edited) {
        left_behind(tx, target);
    }
    written(tx, id, &names, None);
    Ok(())
}

/// Records which changes must pass each cell by, for a hand edit to one of its `doubtful` fields.
fn note_overtaken<'a>(
    tx: &mut Transaction,
    targets: &[Arc<Target>],
    doubtful: impl Fn(&Target) -> &'a [&'a Field] + Sync,
) -> Result<()> {
    let world = tx.world().clone();
    let overtaken = in_parallel(targets, |target| {
        world.fleet.fingerprint(target);
        let view = CellView::new(&world, target);
        let ids = doubtful(target).iter().flat_map(|field| &world.known_values[*field].changes);
        let changes = BTreeSet::from_iter(ids)
            .into_iter()
            .filter(|id| {
                world.changes.contains_key(*id) || world.ledger.missed(&target.name).contains(id)
            })
            .filter_map(|id| world.find(id).ok()?)
            .filter(|change| {
                change.visit(&target.name).is_none()
                    && change.action().update().is_some_and(|update| {
                        overtook(&view, change, update, &parts::within_reach(&view, update))
                    })
            });
        changes.map(|change| change.id.clone()).collect::<Vec<_>>()
    });
    for (target, changes) in targets.iter().zip(overtaken) {
        for id in changes {
            tx.change_mut(&id)?.progress.edited_by_hand.insert(target.name.clone());
        }
    }
    Ok(())
}

/// Notes what the change `by` has written on these cells, so that it is not taken for a hand edit.
/// With no `fields`, it may have written anything.
pub fn written(
    tx: &mut Transaction,
    by: &ChangeId,
    targets: &[TargetId],
    fields: Option<&[Field]>,
) {
    let world = tx.world().clone();
    let targets: Vec<_> =
        targets.iter().filter_map(|name| world.fleet.get(name)).cloned().collect();
    if world.known_files.is_kept {
        in_parallel(&targets, |target| {
            world.fleet.fingerprint(target);
        });
        targets.iter().for_each(|target| note_files(tx, target));
    }
    let met: Vec<_> = match fields {
        Some(fields) => watched(&world, fields).collect(),
        None => world.known_values.keys().collect(),
    };
    let apps = BTreeSet::from_iter(targets.iter().map(|target| target.app()));
    // Several apps can read one file, but a model is only its own app's.
    let cares = |id: &ChangeId, field: &Field| {
        let update = world.changes.get(id).and_then(|change| change.action().update());
        !field.file.is_model()
            || update.is_none_or(|update| apps.iter().any(|app| update.is_for(app)))
    };
    let is_for_others = |field: &&Field| {
        world.known_values[*field].changes.iter().any(|id| id != by && cares(id, field))
    };
    let met: Vec<_> = met.into_iter().filter(is_for_others).cloned().collect();
    // No change records what an ordinary MR writes in a shared file, so that counts as by hand.
    note_values(tx, &targets, |target| {
        let is_known = |field: &&Field| {
            fields.is_some() || !CellView::new(&world, target).is_shared(&field.file)
        };
        met.iter().filter(is_known).cloned().collect()
    });
}

/// The watched fields that a write of these may change.
fn watched<'a>(world: &'a World, fields: &'a [Field]) -> impl Iterator<Item = &'a Field> {
    let meet = |a: &Field, b: &Field| a.place.relate(&b.place).is_none_or(|how| how.overlaps());
    world.known_values.keys().filter(move |known| fields.iter().any(|field| meet(known, field)))
}

fn note_files(tx: &mut Transaction, target: &Target) {
    let fingerprint = tx.world().fleet.fingerprint(target);
    if is_in_the_fleet(tx.world(), target)
        && tx.world().known_files.cells.get(&target.name) != Some(&fingerprint)
    {
        if !tx.world().known_files.is_kept {
            tx.known_files_mut().is_kept = true;
        }
        tx.set_fingerprint(&target.name, Some(fingerprint));
    }
}

fn note_values(
    tx: &mut Transaction,
    targets: &[Arc<Target>],
    fields: impl Fn(&Target) -> Vec<Field> + Sync,
) {
    let world = tx.world();
    let found = in_parallel(targets, |target| {
        let view = CellView::new(world, target);
        let each = fields(target).into_iter().map(|field| (value(&view, &field), field));
        let is_news = |(now, field): &(Option<_>, Field)| {
            let known =
                world.known_values.get(field).and_then(|known| known.values.get(&target.name));
            known.map(|known| &**known) != now.as_ref()
        };
        each.filter(is_news).collect::<Vec<_>>()
    });
    for (target, values) in targets.iter().zip(found) {
        for (now, field) in values {
            tx.set_value(&field, &target.name, now.map(Arc::new));
        }
    }
}

/// Gives a renamed cell its old fingerprints, so that a hand edit from before the rename still
/// shows.
pub fn copy_values(tx: &mut Transaction, from: &TargetId, to: &TargetId) {
    for known in tx.world().known_values.clone().values() {
        if let Some(value) = known.values.get(from) {
            tx.set_value(&known.field, to, Some(value.clone()));
        }
    }
}

/// Drops the fingerprints of shared files when a cell changes rings. Its new ring's files hold
/// other values, which would look like hand edits.
pub fn forget_shared_values(tx: &mut Transaction, target: &Target) {
    let view = CellView::new(tx.world(), target);
    let shared = tx.world().known_values.keys().filter(|field| view.is_shared(&field.file));
    for field in shared.cloned().collect::<Vec<_>>() {
        tx.set_value(&field, &target.name, None);
    }
}

/// Drops the fingerprints of a cell that is gone, so that a new cell of its name starts clean.
pub fn forget_values(tx: &mut Transaction, target: &TargetId) {
    let knows = tx.world().known_values.values().filter(|known| known.values.contains_key(target));
    for field in knows.map(|known| known.field.clone()).collect::<Vec<_>>() {
        tx.set_value(&field, target, None);
    }
}

/// Notes that every stage has started on the cell's files as they are now.
pub fn reconciling(tx: &mut Transaction, target: &TargetId) {
    if tx.world().known_files.unreconciled.contains_key(target) {
        tx.known_files_mut().unreconciled.insert(target.clone(), Reconciling::Started);
    }
}

/// Every stage has passed on the cell. A hand edit that came while they ran is still to reconcile.
pub fn reconciled(tx: &mut Transaction, target: &TargetId) {
    if tx.world().known_files.unreconciled.get(target) == Some(&Reconciling::Started) {
        tx.known_files_mut().unreconciled.remove(target);
    }
}
