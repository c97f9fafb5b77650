//! A `--replace` writes a part of a string, and other changes may have other parts of it.

use super::lens::Lens;
use super::overtaking::Bearing;
use crate::document::{Document, Edit, Edits, Place, Relation, Source, Typing, Write};
use crate::state::{FileWrite, Replacement};

fn text(source: Option<&Source>) -> Option<String> {
    source?.value().as_str().map(str::to_owned)
}

/// The part that this write has replaced, if one of `edits` made it so and none wrote it whole.
fn replacement(edits: &Edits, old: &Document, write: &Write) -> Option<Box<Replacement>> {
    if !edits.list.iter().any(|edit| matches!(edit, Edit::Replace { .. })) {
        return None;
    }
    let is_there = |place: &Place| old.relate(place, &write.place) != Relation::Apart;
    let there = edits.list.iter().filter(|edit| edits.places_of(edit).iter().any(is_there));
    let parts = there.map(|edit| match edit {
        Edit::Replace { old, new, .. } => Some(Replacement { old: old.clone(), new: new.clone() }),
        _ => None,
    });
    let (before, after) = (text(write.before.as_ref())?, text(write.after.as_ref())?);
    let mut parts = parts.collect::<Option<Vec<_>>>()?;
    let own = parts.iter().position(|part| before.replace(&part.old, &part.new) == after);
    Some(Box::new(parts.swap_remove(own.or(parts.len().checked_sub(1))?)))
}

/// Whether what an earlier `--replace` put in a string is still there after these writes.
pub fn outlasts(earlier: &FileWrite, writes: &[FileWrite]) -> bool {
    let last = writes.iter().rfind(|wrote| wrote.field() == earlier.field());
    let (Some(part), Some(last)) = (&earlier.replaced, last) else { return false };
    last.replaced.as_ref().is_some_and(|own| own.old != part.old)
        && text(last.write.after.as_ref()).is_some_and(|after| after.contains(&part.new))
}

/// The same `--replace` as if it had been made last, so that undoing it keeps the other parts.
/// `None` when its own part can no longer be told from the rest.
pub fn made_last(document: &Document, wrote: &FileWrite) -> Option<FileWrite> {
    let (part, place) = (wrote.replaced.as_ref()?, &wrote.write.place);
    let now: String = serde_json::from_str(&document.json_at(place)?).ok()?;
    let times = text(wrote.write.before.as_ref())?.matches(&part.old).count();
    if part.new.is_empty() || now.matches(&part.new).count() != times {
        return None;
    }
    let back = Edit::Set { path: place.path.clone(), value: now.replace(&part.new, &part.old) };
    let edits = Edits {
        list: vec![back],
        typing: Typing::String,
        doc: place.doc.clone(),
        ..Edits::default()
    };
    let back = document.apply(&edits).ok()??.writes.pop()?;
    let mut last = wrote.clone();
    (last.write.before, last.write.after) = (back.after, back.before);
    Some(last)
}

/// How a younger write of a part of a string bears on an edit that meets it by `relation`.
pub(super) fn bearing(younger: &FileWrite, edit: &Edit, _relation: Relation) -> Bearing {
    match (&younger.replaced, edit) {
        (Some(theirs), Edit::Replace { old, .. }) if theirs.old == *old => Bearing::Covers,
        (Some(theirs), Edit::Replace { old, new, .. }) => {
            let text = text(younger.write.after.as_ref()).unwrap_or_default();
            let applies = text.contains(old) || (!new.is_empty() && text.contains(new));
            let spares = !theirs.new.contains(old) && text.replace(old, new).contains(&theirs.new);
            if applies && spares { Bearing::Apart } else { Bearing::Collides }
        }
        _ => Bearing::Collides,
    }
}

/// Whether the write was of a whole value, or one of `edits` replaces the part that it put there.
pub fn is_taken(wrote: &FileWrite, edits: &Edits) -> bool {
    let Some(part) = &wrote.replaced else { return true };
    let put = &part.new;
    edits.list.iter().any(
        |edit| matches!(edit, Edit::Replace { old, .. } if old.contains(put) || put.contains(old)),
    )
}

/// A write between two `versions` of a file, with the part that it replaced.
pub fn record(
    _lens: &Lens<'_>,
    file: Option<&str>,
    edits: &Edits,
    versions: [&Document; 2],
    write: Write,
) -> FileWrite {
    FileWrite { replaced: replacement(edits, versions[0], &write), ..FileWrite::new(file, write) }
}

/// The writes that taking back `undone` has made.
pub fn record_undo(
    file: Option<&str>,
    old: &Document,
    new: &Document,
    undone: &[FileWrite],
) -> Vec<FileWrite> {
    let record = |write| {
        let wrote = FileWrite::new(file, write);
        let undone = undone.iter().find(|undone| undone.field() == wrote.field());
        let part = undone.and_then(|undone| undone.replaced.as_deref());
        let back = part.map(|part| Replacement { old: part.new.clone(), new: part.old.clone() });
        FileWrite { replaced: back.map(Box::new), ..wrote }
    };
    old.diff(new).into_iter().map(record).collect()
}
