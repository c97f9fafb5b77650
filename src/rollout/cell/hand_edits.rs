//! Tells what people have edited by hand from what ringctl has written.
//!
//! A clone may have no history, so ringctl keeps a fingerprint of each cell's files, and of each
//! value that a change under way will write. Whatever differs from those was edited by hand.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::parts;
use super::view::CellView;
use super::visits::{is_abandoned, is_out_of_reach};
use crate::digest::Fingerprint;
use crate::document::{Extent, Place};
use crate::fleet::{FileRef, Target, TargetId};
use crate::parallel::in_parallel;
use crate::state::{Change, Field, FileWrite, KnownValues, Part, Reconciling, Update, World};

/// Whether the cell's files differ from the last that ringctl knew. A cell that is new has none.
pub fn has_changed(world: &World, target: &Target) -> bool {
    let known = &world.known_files;
    known.is_kept
        && is_in_the_fleet(world, target)
        && known.cells.get(&target.name) != Some(&world.fleet.fingerprint(target))
}

pub fn is_in_the_fleet(world: &World, target: &Target) -> bool {
    !target.is_stand_in && world.fleet.get(&target.name).is_some()
}

/// The fields in which a hand edit keeps a change away. Edits of lines and comments are not among
/// them, because those merge with the hand edit or conflict with it.
pub fn guarded(parts: &[Arc<Part>]) -> BTreeSet<Field> {
    let fields = parts.iter().flat_map(|part| part.fields());
    fields.filter(|field| matches!(field.place.extent, Extent::Value | Extent::File)).collect()
}

pub fn has_stages(world: &World, target: &Target) -> bool {
    world.config.stages_of(target.app()).next().is_some()
}

/// Whether the cell's files hold an edit from outside ringctl that its stages have yet to pass.
pub fn is_unreconciled(world: &World, target: &Target) -> bool {
    has_stages(world, target)
        && (world.known_files.unreconciled.contains_key(&target.name) || has_changed(world, target))
}

/// The unreconciled cells that neither quarantine nor running stages account for.
pub fn unreconciled(world: &World) -> Vec<TargetId> {
    let staged = world.fleet.targets_where(|app| world.config.stages_of(app).next().is_some());
    let targets: Vec<_> = staged.filter(|target| !target.quarantined).collect();
    let found = in_parallel(&targets, |target| {
        let is_started = world.known_files.unreconciled.get(&target.name)
            == Some(&Reconciling::Started)
            && world.ledger.pending(&target.name).is_some();
        let is_left = is_unreconciled(world, target) && !is_started;
        (is_left || is_abandoned(world, &target.name)).then(|| target.name.clone())
    });
    found.into_iter().flatten().collect()
}

/// The field's fingerprint. It is `None` if the file cannot be read, and `Some(None)` if it lacks
/// the field.
pub fn value(view: &CellView<'_>, field: &Field) -> Option<Option<Fingerprint>> {
    if !field.place.is_value() {
        return Some(
            view.file(&field.file)
                .ok()?
                .contents
                .map(|contents| Fingerprint::of(contents.digest())),
        );
    }
    let document = view.document(&field.file).ok()?;
    Some(document.json_at(&field.place).map(Fingerprint::of))
}

/// A fingerprint of all that the cell would hold without these writes. In its own files, comments,
/// layout and the order of keys do not count.
pub fn contents_without(view: &CellView<'_>, writes: &[FileWrite]) -> Fingerprint {
    let (fleet, target) = (&view.world.fleet, view.target);
    let others = fleet.other_files(target).unwrap_or_default().into_iter();
    let files = others.map(|file| FileRef::Named(file.name)).chain([FileRef::Model]);
    let each = files.map(|file| {
        let own = writes.iter().filter(|wrote| view.path(&wrote.file) == view.path(&file));
        let own = Vec::from_iter(own.map(|wrote| wrote.write.clone()));
        match view.document(&file).and_then(|document| document.undo(&own)) {
            Ok(document) => {
                let mut data = Value::from(document.roots());
                data.sort_all_objects();
                data.to_string()
            }
            Err(_) => json!(value(view, &Field::new(&file, Place::file()))).to_string(),
        }
    });
    fleet.with_shared_files(target, Fingerprint::of(each.collect::<String>()))
}

/// Whether a hand edit has come to one of the update's fields since it was queued. That counts as
/// a younger write: 1.0 is queued to become 1.1, someone commits 1.0.1, and the cell keeps 1.0.1.
pub fn overtook(
    view: &CellView<'_>,
    change: &Change,
    update: &Update,
    parts: &[Arc<Part>],
) -> bool {
    let (world, target) = (view.world, view.target);
    let differs = |part: &Part, field: &Field| {
        let known =
            world.known_values.get(field).filter(|known| known.changes.contains(&change.id));
        let Some(was) = known.and_then(|known| known.values.get(&target.name)) else {
            return false;
        };
        // Adding a field that the change needs is no reason to keep the change from it.
        let was_needed = was.is_none() && !part.edits.create && field.place.item.is_none();
        !was_needed && value(view, field).is_some_and(|now| now != **was)
    };
    // `--from` says itself which values the change may replace. In quarantine a hand edit is a
    // repair, which `restore` asks about.
    let counts = update.from.is_none() && !is_out_of_reach(target, change.action());
    let is_edited = |part: &Arc<Part>| {
        (!part.file.is_model() || has_changed(world, target))
            && part.fields().any(|field| differs(part, &field))
    };
    let edited = change.progress.edited_by_hand.contains(&target.name)
        || (counts && parts.iter().any(is_edited));
    edited && !view.holds_already(parts)
}

/// The targets that the change has not reached, and that hold a younger hand edit. Those in rings
/// that it is not for count too, since they may move and catch up on it.
pub fn in_its_way(world: &World, change: &Change) -> Vec<TargetId> {
    let Some(update) = change.action().update() else { return Vec::new() };
    let may_be_shared =
        world.fleet.has_shared_files() && update.parts.iter().any(|part| !part.file.is_model());
    let targets = world.fleet.targets_where(|app| may_be_shared || update.is_for(app));
    let targets: Vec<_> = targets.filter(|target| change.visit(&target.name).is_none()).collect();
    let found = in_parallel(&targets, |target| {
        let view = CellView::new(world, target);
        overtook(&view, change, update, &parts::within_reach(&view, update))
            .then(|| target.name.clone())
    });
    found.into_iter().flatten().collect()
}

/// Whether the update's fields are being watched for it.
pub fn is_watched(world: &World, change: &Change, update: &Update) -> bool {
    let has_it = |known: &Arc<KnownValues>| known.changes.contains(&change.id);
    guarded(&update.parts).iter().all(|field| world.known_values.get(field).is_some_and(has_it))
}

/// The cells that ringctl knew and that are gone, and those that it does not know or took for gone.
pub fn roster_differences(world: &World) -> (Vec<TargetId>, Vec<Arc<Target>>) {
    let known = &world.known_files;
    if known.gone.is_empty() && known.cells.has_the_targets_of(world.fleet.by_app()) {
        return (Vec::new(), Vec::new());
    }
    let is_there = |name: &TargetId| known.cells.contains_key(name) && !known.gone.contains(name);
    let vanished = known.cells.find(|_| true).into_iter().map(|(name, _)| name);
    let vanished = vanished.filter(|name| world.fleet.get(name).is_none() && is_there(name));
    let appeared = world.fleet.targets().filter(|target| known.is_kept && !is_there(&target.name));
    (vanished.collect(), appeared.cloned().collect())
}

pub fn roster_is_out_of_date(world: &World) -> bool {
    let (vanished, appeared) = roster_differences(world);
    !vanished.is_empty() || !appeared.is_empty()
}
