//! Repairs: how a quarantined cell's files differ from what ringctl would have made of them.

use std::collections::{BTreeMap, BTreeSet};

use super::overtaking::{Overtaken, overtaken};
use super::view::Lens;
use super::{hand_edits, kind, parts};
use crate::document::{Contents, Document, Edits, File, Path, Place, Write};
use crate::error::{Error, Result};
use crate::fleet::{FileRef, TargetId};
use crate::request::quote;
use crate::state::{
    Baseline, CatchUp, Change, ChangeId, Entry, FileWrite, Kind, Part, Reconciling, Stages,
    Transaction, Visit,
};

/// Made by hand, or by a change that named the cell.
pub fn of(lens: &Lens<'_>) -> Vec<FileWrite> {
    let record = lens.world.set_aside(&lens.cell.name);
    let each =
        record.into_iter().flat_map(|record| record.baselines()).filter_map(|(file, baseline)| {
            let old = lens.parse(&file, &baseline.unrepaired).ok()?;
            let writes = old.diff(&*lens.document(&file).ok()?).into_iter();
            Some(writes.map(move |write| FileWrite::new(&file, write)))
        });
    each.flatten().collect()
}

/// The files that were removed, broken, or edited though they have no fields. What they held is not known.
pub fn of_whole_files(lens: &Lens<'_>) -> Vec<FileWrite> {
    let Some(record) = lens.world.set_aside(&lens.cell.name) else { return Vec::new() };
    let now = lens.world.fleet.other_files(lens.cell).unwrap_or_default();
    let known = record.beside.keys().chain(record.digests.keys()).cloned();
    let names: BTreeSet<_> = known.chain(now.into_iter().map(|own| own.name)).collect();
    let each = names.into_iter().map(FileRef::Named).filter_map(|name| {
        let file = lens.file(&name).ok()?;
        let is_removed_by = |entry: &Entry| {
            lens.path(&entry.wrote.file) == lens.path(&name)
                && entry.wrote.write.place == Place::file()
                && entry.wrote.write.after.is_none()
        };
        let is_repaired = match file.contents {
            Some(_) => is_repaired_as_a_whole(lens, &name, &file),
            None => !lens.entries().iter().any(is_removed_by),
        };
        let write = Write::of_contents(Place::file(), [&None, &file.contents]);
        is_repaired.then(|| FileWrite::new(&name, write))
    });
    each.collect()
}

/// Whether the path of a `--keep` or an `--overwrite` is the name of the file, as `run.sh` is.
pub fn is_named(file: &FileRef, path: &Path) -> bool {
    file.name().is_some_and(|name| name.rsplit('/').next() == Some(&path.to_string()))
}

fn in_file(lens: &Lens<'_>, file: &FileRef) -> impl Iterator<Item = Write> + use<> {
    let mut repairs = of(lens);
    repairs.retain(|repair| lens.path(&repair.file) == lens.path(file));
    repairs.into_iter().map(|repair| repair.write)
}

/// The kind of the repairs on which no stage has run. Config wins, as it runs every stage.
pub fn unstaged(lens: &Lens<'_>) -> Option<Kind> {
    let kinds = lens.world.set_aside(&lens.cell.name)?.baselines().flat_map(|(file, baseline)| {
        match (lens.parse(&file, baseline.staged()), lens.document(&file)) {
            (Ok(staged), Ok(now)) => kind::between(lens, &file, &staged, &now),
            (Err(_), Ok(_)) => vec![Kind::Config],
            (_, Err(_)) => Vec::new(),
        }
    });
    kinds.max_by_key(|kind| *kind == Kind::Config)
}

/// A change that is tried again on a cell that has been repaired or edited by hand since must run
/// every stage, as it would have if that had come first.
pub fn ride_along(tx: &mut Transaction, id: &ChangeId, name: &TargetId) -> Result<()> {
    let cell = tx.world().fleet.target(name)?.clone();
    let is_partial = |visit: &Visit| matches!(visit.stages, Stages::Only(_));
    if hand_edits::is_unreconciled(tx.world(), &cell)
        && !tx.world().change(id)?.visit(name).is_none_or(is_partial)
    {
        hand_edits::take_in(tx, std::slice::from_ref(&cell), &[])?;
        if tx.world().known_files.unreconciled.get(name) == Some(&Reconciling::NotStarted)
            && let Some(visit) = tx.change_mut(id)?.progress.visits.edit(name)
        {
            // A new attempt starts from the first stage, even if this one was running.
            (visit.stages, visit.retries) = (Stages::All, visit.retries + 1);
            hand_edits::reconciling(tx, name);
        }
    }
    let world = tx.world();
    let lens = Lens::new(world, &cell);
    let (change, pending) = (world.change(id)?, world.ledger.pending(name));
    let deploys = change.visit(name).zip(pending).is_some_and(|(visit, pending)| {
        visit.kind == Kind::Deployment && visit.stages.reconcile() && visit.answers_for(id, pending)
    });
    if !deploys || unstaged(&lens) != Some(Kind::Config) {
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

/// What a write can take from a repair. An append takes nothing; a removal disturbs its whole list.
fn reach(write: &Write) -> Option<Place> {
    let appends = write.place.item.is_some() && write.after.is_some();
    (!appends).then(|| Place { item: None, ..write.place.clone() })
}

/// A missed change's edits, for a file that has gone its own way since. They bring it to what the
/// ring holds: a missing field is made, and one that is gone already is not removed again.
pub fn adapt(lens: &Lens<'_>, part: &Part, options: &CatchUp, old: &File) -> Edits {
    let (file, mut edits) =
        (&part.file, Edits { create: !part.edits.if_present, ..part.edits.clone() });
    let Ok(old) = &old.document else { return edits };
    let is_kept = |place: &Place| {
        let meets = |other: &Place| old.relate(other, place).overlaps();
        options.keep.iter().any(|path| meets(&Place::at(path.clone())))
            && in_file(lens, file).any(|repair| meets(&repair.place))
    };
    edits.list.retain(|edit| {
        let is_repaired = || part.edits.places_of(edit).iter().all(is_kept);
        !(edit.has_nothing_to_remove(old) || (edit.needs_old_value() && is_repaired()))
    });
    edits
}

/// A replay with the repairs that it met dealt with.
pub struct Mended {
    pub file: File,
    /// Places that keep their repair.
    pub kept: Vec<Place>,
}

/// Puts back the repairs that `--keep` names, and stops at any that nobody has decided about.
pub fn protect(
    lens: &Lens<'_>,
    change: &Change,
    file: &FileRef,
    options: &CatchUp,
    versions: [&File; 2],
    writes: &[Write],
) -> Result<Mended> {
    let mut repairs: Vec<Place> = in_file(lens, file).map(|repair| repair.place).collect();
    let [Ok(old), Ok(new)] = versions.map(|own| &own.document) else {
        // The file is replaced or removed, and every repair with it. Lines that merge lose nothing.
        let is_replaced = writes.iter().any(|own| own.changes() && own.place == Place::file());
        repairs.extend(
            (is_replaced && is_repaired_as_a_whole(lens, file, versions[0])).then(Place::file),
        );
        let choice =
            |repair: &Place| choice(options, |path| *path == repair.path || is_named(file, path));
        if let Some(repair) = repairs.iter().find(|repair| choice(repair).is_none()) {
            return Err(undecided(lens, change, repair).context(lens.path(file)?));
        }
        return Ok(match repairs.iter().any(|repair| choice(repair) == Some(Choice::Keep)) {
            true => Mended { file: versions[0].clone(), kept: vec![Place::file()] },
            false => Mended { file: versions[1].clone(), kept: Vec::new() },
        });
    };
    let own_file = lens.entries().iter().filter(|e| lens.path(&e.wrote.file) == lens.path(file));
    let mut younger = Vec::new();
    for entry in own_file {
        let by_hand =
            !file.is_model() && lens.cell.quarantined && !old.still_has(&entry.wrote.write);
        let list = if by_hand { &mut repairs } else { &mut younger };
        let is_another_part = || {
            let overtaken = |update| overtaken(lens, change, &parts::all(lens, update));
            entry.wrote.replaced.is_some()
                && matches!(change.action().update().map(overtaken), Some(Overtaken::No))
        };
        if by_hand || (entry.age > change.age() && !is_another_part()) {
            list.push(entry.wrote.write.place.clone());
        }
    }
    let meets = |a: &Place, b: &Place| old.relate(a, b).overlaps();

    let mut kept: Vec<Write> = Vec::new();
    for write in old.diff(new) {
        let written = |place: &Place| writes.iter().filter_map(reach).any(|own| meets(&own, place));
        match repairs.iter().find(|repair| meets(repair, &write.place) && written(repair)) {
            Some(repair) => match choice(options, |path| meets(&Place::at(path.clone()), repair)) {
                Some(Choice::Overwrite) => {}
                Some(Choice::Keep) => kept.push(write),
                None => return Err(undecided(lens, change, repair)),
            },
            None if younger.iter().any(|place| meets(place, &write.place) && written(place)) => {
                kept.push(write)
            }
            None => {}
        }
    }
    let file = versions[1].undo(&kept)?;
    Ok(Mended { file, kept: kept.into_iter().map(|write| write.place).collect() })
}

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Keep,
    Overwrite,
}

/// What the operator has said of a repair. `.` speaks for those that no other path `names`.
fn choice(options: &CatchUp, names: impl Fn(&Path) -> bool) -> Option<Choice> {
    let said = |is_it: &dyn Fn(&Path) -> bool| {
        let both = [(&options.overwrite, Choice::Overwrite), (&options.keep, Choice::Keep)];
        both.into_iter().find(|(paths, _)| paths.iter().any(is_it)).map(|(_, choice)| choice)
    };
    said(&|path| *path != Path::root() && names(path))
        .or_else(|| said(&|path| *path == Path::root()))
}

/// Whether a quarantined cell's file without fields is neither as the quarantine found it, nor as
/// a change has left it.
fn is_repaired_as_a_whole(lens: &Lens<'_>, name: &FileRef, file: &File) -> bool {
    let Some(digest) = file.contents.as_ref().map(Contents::digest) else { return false };
    let is_it = |other: &FileRef| lens.path(other) == lens.path(name);
    let found = lens.world.set_aside(&lens.cell.name).into_iter().flat_map(|own| &own.digests);
    let found =
        found.filter(|(own, _)| is_it(&FileRef::Named((*own).clone()))).map(|(_, own)| own.clone());
    let left = lens.entries().iter().filter(|own| is_it(&own.wrote.file));
    let left = left.filter_map(|own| Some(own.wrote.write.after.as_ref()?.show()));
    lens.cell.quarantined && file.document.is_err() && found.chain(left).all(|own| own != digest)
}

/// What edits that cannot be made in the cell's file come to, if the operator has decided that:
/// a commit that conflicts with it, or any edit of a file that is gone or broken.
pub fn settle_conflict(
    options: &CatchUp,
    name: &FileRef,
    edits: &Edits,
    file: &File,
) -> Option<Edits> {
    match (choice(options, |path| is_named(name, path))?, edits.rewrite()) {
        (Choice::Overwrite, rewrite) => Some(Edits::of_file(rewrite?.forced_onto(file))),
        (Choice::Keep, rewrite) => {
            (rewrite.is_some() || file.document.is_err()).then(Edits::default)
        }
    }
}

/// Why a replay stops where a person must say `--keep` or `--overwrite` for this path.
#[derive(Debug, thiserror::Error)]
#[error("nobody has decided about the repair to `{0}`")]
pub struct UndecidedRepair(pub Path);

fn undecided(lens: &Lens<'_>, change: &Change, repair: &Place) -> Error {
    let (cell, path) = (quote(&lens.cell.name.cell), quote(&repair.path.to_string()));
    Error::refused(format!("{} would overwrite the repair to `{}`", change.id, repair.path))
        .caused_by(UndecidedRepair(repair.path.clone()))
        .hint(format!("to keep the repair: --keep {path}"))
        .offer("to drop it", "restore", format!("{cell} --overwrite {path}"))
}

/// What the file would be without the repairs that outlast this edit.
pub fn unrepaired(
    lens: &Lens<'_>,
    file: &FileRef,
    new: &Document,
    written: &[FileWrite],
    kept: &[Place],
) -> String {
    let outlasts = |repair: &Write| {
        let meets = |place: &Place| new.relate(place, &repair.place).overlaps();
        kept.iter().any(meets)
            || !written.iter().any(|wrote| reach(&wrote.write).as_ref().is_some_and(meets))
    };
    let left: Vec<_> = in_file(lens, file).filter(outlasts).collect();
    new.undo(&left).as_ref().unwrap_or(new).text().to_owned()
}

/// The same after an undo, which may bring back a repair that the undone change had covered.
pub fn unrepaired_after_undo(lens: &Lens<'_>, file: &FileRef, undone: &[Write]) -> Option<String> {
    let mut baselines = lens.world.set_aside(&lens.cell.name)?.baselines();
    let (_, baseline) = baselines.find(|(own, _)| lens.path(own) == lens.path(file))?;
    let mut own = lens.file(file).ok()?.with_document(lens.parse(file, &baseline.unrepaired).ok()?);
    for write in undone.iter().rev() {
        if own.still_has(write) {
            own = own.undo(std::slice::from_ref(write)).ok()?;
        }
    }
    Some(own.document.ok()?.text().to_owned())
}

/// Keeps a quarantined cell's baselines in step with its files, after a step has edited them.
pub fn note(
    tx: &mut Transaction,
    cell: &TargetId,
    unrepaired: &BTreeMap<String, String>,
    staged: bool,
) {
    let world = tx.world();
    let (Some(found), Some(record)) = (world.fleet.get(cell), world.set_aside(cell)) else {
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
                Baseline { staged: Some(staged).filter(|own| *own != unrepaired), unrepaired };
        }
    }
    if let Some(own) = tx.set_aside_mut(cell) {
        *own = record;
    }
}
