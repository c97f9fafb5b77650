//! Makes a commit's field edits in a file that has moved on, without undoing what was written since.

use super::data::Data;
use super::lookup::find;
use super::path::Segment;
use super::{Document, File, Place, SourceText, Write, marks};
use crate::error::{Error, Result};

/// `merged` is the merge by lines, if that is clean. It is preferred, as it keeps the commit's comments.
pub(super) fn carry_over(
    commit: [&File; 2],
    file: &File,
    merged: Option<File>,
    may_replace: &dyn Fn(&Place) -> bool,
) -> Result<File> {
    with_its_marks(commit, file, carry_data_over(commit, file, merged, may_replace)?)
}

/// The same where the commit wins, whatever has been written since.
pub(super) fn force_over([base, new]: [&File; 2], file: &File) -> Option<File> {
    let own = file.document.as_ref().ok()?;
    let mut back = new.document.as_ref().ok()?.diff_by_item(base.document.as_ref().ok()?);
    let wanted: Vec<_> = back.iter().map(Write::reversed).collect();
    if wanted.iter().any(|write| item_has_moved_on(own, write, &wanted)) {
        return None;
    }
    back.retain(|write| !own.still_has(&write.reversed()));
    with_its_marks([base, new], file, file.with_document(own.undo(&back).ok()?)).ok()
}

/// Field edits cannot say `!Sub` or `*anchor`. Where `edited` lacks such a mark, the commit's own
/// lines are taken, if they come to the same data.
fn with_its_marks([base, new]: [&File; 2], file: &File, edited: File) -> Result<File> {
    let (old, wanted, own) =
        (base.require_document()?, new.require_document()?, file.require_document()?);
    let lost = |other: &File| marks::first_lost([old, wanted, own, other.document.as_ref().ok()?]);
    let Some(path) = lost(&edited) else { return Ok(edited) };
    let is_right = |other: &File| other.has_the_data_of(&edited) && lost(other).is_none();
    let by_lines = file.merge_over([base, new].map(|other| other.contents.as_ref()));
    by_lines.filter(is_right).ok_or_else(|| {
        conflict(&format!(
            "the tag, anchor or quotes of `{path}` do not merge with what has been written"
        ))
    })
}

fn carry_data_over(
    [base, new]: [&File; 2],
    file: &File,
    merged: Option<File>,
    may_replace: &dyn Fn(&Place) -> bool,
) -> Result<File> {
    let (base, new, own) =
        (base.require_document()?, new.require_document()?, file.require_document()?);
    let wanted = base.diff_by_item(new);
    if let Some(write) = wanted.iter().find(|write| item_has_moved_on(own, write, &wanted)) {
        return Err(written_since(&write.place));
    }
    let is_right = |merged: &Document| {
        let by_name = || wanted.iter().filter(|write| !goes_by_position(&write.place));
        merged.warnings() == own.warnings()
            && by_name().all(|write| merged.still_has(write))
            // Lines cannot tell that an item is there already, further up.
            && (merged.text() == own.text() || !by_name().any(|write| own.still_has(write)))
    };
    if let Some(merged) = merged.filter(|other| other.document.as_ref().is_ok_and(is_right)) {
        return Ok(merged);
    }
    // Undoing the way back from `new` to `base` writes each value as the commit spells it.
    let mut back = new.diff_by_item(base);
    let is_astray =
        |place: &Place| goes_by_position(place) && !has_the_same_shape(own, base, place);
    if let Some(write) = back.iter().find(|write| is_astray(&write.place)) {
        return Err(written_since(&write.place));
    }
    back.retain(|write| !own.still_has(&write.reversed()));
    let is_free = |write: &&Write| {
        let found = own.json_at(&write.place).and_then(|json| Data::from_json(&json).ok());
        let mut values = write.before.iter().chain(&write.after).map(SourceText::data).chain(found);
        // A list or a map would take along whatever else has been put in it.
        own.still_has(write)
            || (values.all(|data| !data.has_children()) && may_replace(&write.place))
    };
    match back.iter().find(|write| !is_free(write)) {
        Some(write) => Err(written_since(&write.place)),
        None => Ok(file.with_document(own.undo(&back)?)),
    }
}

fn written_since(place: &Place) -> Error {
    conflict(&format!("`{}` has been changed", place.path))
}

/// Whether someone else has edited an item that the commit adds or removes. Going on would leave
/// the list with two versions of it.
fn item_has_moved_on(own: &Document, write: &Write, all: &[Write]) -> bool {
    if write.place.item.is_none() {
        return false;
    }
    let list = |other: &Write| (other.place.path.clone(), other.place.doc.clone());
    let siblings = || all.iter().filter(|other| list(other) == list(write));
    match own.json_at(&write.place).and_then(|json| Data::from_json(&json).ok()) {
        // An item with a name is found by that.
        Some(found) => !siblings()
            .flat_map(|other| other.before.iter().chain(&other.after))
            .any(|source| source.data().same(&found)),
        None => {
            write.after.is_none()
                && siblings().any(|other| other.after.is_some() && !own.still_has(other))
        }
    }
}

fn is_index(segment: &Segment) -> bool {
    matches!(segment, Segment::Index(_))
}

fn goes_by_position(place: &Place) -> bool {
    place.path.0.iter().chain(place.doc.as_ref().map(|doc| &doc.0)).any(is_index)
}

/// Whether each index on the way to `place` is into a list that has kept its length.
fn has_the_same_shape(own: &Document, base: &Document, place: &Place) -> bool {
    let lengths = |document: &Document| {
        let root = document.homes(place).first().map(|home| document.root(*home));
        let depths = (0..place.path.0.len()).filter(|depth| is_index(&place.path.0[*depth]));
        let lists = depths.map(|depth| Some(find(root?, &place.path.prefix(depth))?.open().len()));
        let documents = place.doc.iter().filter(|doc| is_index(&doc.0));
        lists.chain(documents.map(|_| Some(document.roots().len()))).collect::<Vec<_>>()
    };
    lengths(own) == lengths(base)
}

pub(super) fn conflict(what: &str) -> Error {
    Error::refused(format!("{what} since the commit was made"))
        .hint("rebase the commit on main, and ask again")
}
