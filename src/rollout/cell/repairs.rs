//! Repairs: how a quarantined cell's files differ from what ringctl would have made of them.

use std::collections::BTreeSet;

use super::kind;
use super::view::CellView;
use crate::document::{Contents, Document, File, Path, Place, Write};
use crate::fleet::FileRef;
use crate::state::{Entry, FileWrite, Kind};

/// The cell's repairs, whether they were made by hand or by a change that named the cell.
pub fn of(view: &CellView<'_>) -> Vec<FileWrite> {
    let record = view.world.set_aside(&view.target.name);
    let each =
        record.into_iter().flat_map(|record| record.baselines()).filter_map(|(file, baseline)| {
            let old = view.parse(&file, &baseline.unrepaired).ok()?;
            let writes = old.diff(&*view.document(&file).ok()?).into_iter();
            Some(writes.map(move |write| FileWrite::new(&file, write)))
        });
    each.flatten().collect()
}

/// The files that were removed, broken, or edited though they have no fields. What they held is not known.
pub fn of_whole_files(view: &CellView<'_>) -> Vec<FileWrite> {
    let Some(record) = view.world.set_aside(&view.target.name) else { return Vec::new() };
    let now = view.world.fleet.other_files(view.target).unwrap_or_default();
    let known = record.beside.keys().chain(record.digests.keys()).cloned();
    let names: BTreeSet<_> = known.chain(now.into_iter().map(|file| file.name)).collect();
    let each = names.into_iter().map(FileRef::Named).filter_map(|name| {
        let file = view.file(&name).ok()?;
        let is_removed_by = |entry: &Entry| {
            view.path(&entry.wrote.file) == view.path(&name)
                && entry.wrote.write.place == Place::file()
                && entry.wrote.write.after.is_none()
        };
        let is_repaired = match file.contents {
            Some(_) => is_repaired_as_a_whole(view, &name, &file),
            None => !view.entries().iter().any(is_removed_by),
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

pub fn in_file(view: &CellView<'_>, file: &FileRef) -> impl Iterator<Item = Write> + use<> {
    let mut repairs = of(view);
    repairs.retain(|repair| view.path(&repair.file) == view.path(file));
    repairs.into_iter().map(|repair| repair.write)
}

/// The kind of the repairs on which no stage has run. Config wins, as it runs every stage.
pub fn unstaged(view: &CellView<'_>) -> Option<Kind> {
    let kinds =
        view.world.set_aside(&view.target.name)?.baselines().flat_map(|(file, baseline)| {
            match (view.parse(&file, baseline.staged()), view.document(&file)) {
                (Ok(staged), Ok(now)) => kind::between(view, &file, &staged, &now),
                (Err(_), Ok(_)) => vec![Kind::Config],
                (_, Err(_)) => Vec::new(),
            }
        });
    kinds.max_by_key(|kind| *kind == Kind::Config)
}

/// The place in which this write could undo a repair. An append has none, and the removal of an
/// item moves the rest of its list.
pub fn reach(write: &Write) -> Option<Place> {
    let appends = write.place.item.is_some() && write.after.is_some();
    (!appends).then(|| Place { item: None, ..write.place.clone() })
}

/// Whether a quarantined cell's file without fields is neither as the quarantine found it, nor as
/// a change has left it.
pub fn is_repaired_as_a_whole(view: &CellView<'_>, name: &FileRef, file: &File) -> bool {
    let Some(digest) = file.contents.as_ref().map(Contents::digest) else { return false };
    let is_it = |other: &FileRef| view.path(other) == view.path(name);
    let found =
        view.world.set_aside(&view.target.name).into_iter().flat_map(|record| &record.digests);
    let found = found
        .filter(|(item, _)| is_it(&FileRef::Named((*item).clone())))
        .map(|(_, item)| item.clone());
    let left = view.entries().iter().filter(|entry| is_it(&entry.wrote.file));
    let left = left.filter_map(|entry| Some(entry.wrote.write.after.as_ref()?.show()));
    view.target.quarantined
        && file.document.is_err()
        && found.chain(left).all(|item| item != digest)
}

/// What the file would be without the repairs that outlast this edit.
pub fn unrepaired(
    view: &CellView<'_>,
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
    let left: Vec<_> = in_file(view, file).filter(outlasts).collect();
    new.undo(&left).as_ref().unwrap_or(new).text().to_owned()
}

/// What the file would be without repairs after an undo, which may bring back a repair that the
/// undone change had written over.
pub fn unrepaired_after_undo(
    view: &CellView<'_>,
    file: &FileRef,
    undone: &[Write],
) -> Option<String> {
    let mut baselines = view.world.set_aside(&view.target.name)?.baselines();
    let (_, baseline) = baselines.find(|(other, _)| view.path(other) == view.path(file))?;
    let mut own = view.file(file).ok()?.with_document(view.parse(file, &baseline.unrepaired).ok()?);
    for write in undone.iter().rev() {
        if own.still_has(write) {
            own = own.undo(std::slice::from_ref(write)).ok()?;
        }
    }
    Some(own.document.ok()?.text().to_owned())
}
