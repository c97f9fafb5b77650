//! What a missed change does to a cell that was repaired meanwhile.

use crate::document::{Edits, File, Path, Place, Write};
use crate::error::{Error, Result};
use crate::fleet::FileRef;
use crate::request::quote;
use crate::rollout::cell::overtaking::{Overtaken, overtaken};
use crate::rollout::cell::parts;
use crate::rollout::cell::repairs::{in_file, is_named, is_repaired_as_a_whole, reach};
use crate::rollout::cell::view::CellView;
use crate::state::{CatchUp, Change, Part};

/// A missed change's edits, for a file that has gone its own way since. They bring it to what the
/// ring holds: a missing field is made, and one that is gone already is not removed again.
pub fn adapt(view: &CellView<'_>, part: &Part, options: &CatchUp, old: &File) -> Edits {
    let (file, mut edits) =
        (&part.file, Edits { create: !part.edits.if_present, ..part.edits.clone() });
    let Ok(old) = &old.document else { return edits };
    let is_kept = |place: &Place| {
        let meets = |other: &Place| old.relate(other, place).overlaps();
        options.keep.iter().any(|path| meets(&Place::at(path.clone())))
            && in_file(view, file).any(|repair| meets(&repair.place))
    };
    edits.list.retain(|edit| {
        let is_repaired = || part.edits.places_of(edit).iter().all(is_kept);
        !(edit.has_nothing_to_remove(old) || (edit.needs_old_value() && is_repaired()))
    });
    edits
}

/// A replay with the repairs that it met dealt with.
pub struct Replayed {
    pub file: File,
    /// Places that keep their repair.
    pub kept: Vec<Place>,
}

/// Puts back the repairs that `--keep` names, and stops at any that nobody has decided about.
///
/// Say that someone raised `replicas` to 8 on a sick cell while its ring went from 2 to 3. Either
/// value may be the right one, so the restore asks.
pub fn protect(
    view: &CellView<'_>,
    change: &Change,
    file: &FileRef,
    options: &CatchUp,
    versions: [&File; 2],
    writes: &[Write],
) -> Result<Replayed> {
    let mut repairs: Vec<Place> = in_file(view, file).map(|repair| repair.place).collect();
    let [Ok(old), Ok(new)] = versions.map(|other| &other.document) else {
        // The file is replaced or removed, and every repair with it. Lines that merge lose nothing.
        let is_replaced =
            writes.iter().any(|write| write.changes() && write.place == Place::file());
        repairs.extend(
            (is_replaced && is_repaired_as_a_whole(view, file, versions[0])).then(Place::file),
        );
        let choice =
            |repair: &Place| choice(options, |path| *path == repair.path || is_named(file, path));
        if let Some(repair) = repairs.iter().find(|repair| choice(repair).is_none()) {
            return Err(undecided(view, change, repair).context(view.path(file)?));
        }
        return Ok(match repairs.iter().any(|repair| choice(repair) == Some(Choice::Keep)) {
            true => Replayed { file: versions[0].clone(), kept: vec![Place::file()] },
            false => Replayed { file: versions[1].clone(), kept: Vec::new() },
        });
    };
    let own_file = view.entries().iter().filter(|e| view.path(&e.wrote.file) == view.path(file));
    let mut younger = Vec::new();
    for entry in own_file {
        let by_hand =
            !file.is_model() && view.target.quarantined && !old.still_has(&entry.wrote.write);
        let list = if by_hand { &mut repairs } else { &mut younger };
        let is_another_part = || {
            let overtaken = |update| overtaken(view, change, &parts::all(view, update));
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
        let written =
            |place: &Place| writes.iter().filter_map(reach).any(|other| meets(&other, place));
        match repairs.iter().find(|repair| meets(repair, &write.place) && written(repair)) {
            Some(repair) => match choice(options, |path| meets(&Place::at(path.clone()), repair)) {
                Some(Choice::Overwrite) => {}
                Some(Choice::Keep) => kept.push(write),
                None => return Err(undecided(view, change, repair)),
            },
            None if younger.iter().any(|place| meets(place, &write.place) && written(place)) => {
                kept.push(write)
            }
            None => {}
        }
    }
    let file = versions[1].undo(&kept)?;
    Ok(Replayed { file, kept: kept.into_iter().map(|write| write.place).collect() })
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

/// Applies the operator's `--keep` or `--overwrite` to edits that cannot be made in the cell's
/// file: a commit that conflicts with it, or any edit of a file that is gone or broken.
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

fn undecided(view: &CellView<'_>, change: &Change, repair: &Place) -> Error {
    let (cell, path) = (quote(&view.target.name.cell), quote(&repair.path.to_string()));
    Error::refused(format!("{} would overwrite the repair to `{}`", change.id, repair.path))
        .caused_by(UndecidedRepair(repair.path.clone()))
        .hint(format!("to keep the repair: --keep {path}"))
        .offer("to drop it", "restore", format!("{cell} --overwrite {path}"))
}
