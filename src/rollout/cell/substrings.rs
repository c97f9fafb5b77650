//! A `--replace` writes a part of a string, and other changes may have other parts of it.
//!
//! A `--replace-regex` is recorded as the `--replace` that it came to on that cell.

use super::view::CellView;
use crate::document::{
    Document, Edit, Edits, Place, Relation, SourceText, Substitution, Typing, Write, occurrences,
};
use crate::fleet::FileRef;
use crate::state::{FileWrite, Replacement};

fn text(source: Option<&SourceText>) -> Option<String> {
    source?.value().as_str().map(str::to_owned)
}

fn substitution(edit: &Edit) -> Option<Substitution<'_>> {
    edit.substitution().ok().flatten()
}

fn has(text: &str, part: &str) -> bool {
    part.is_empty() || !occurrences(text, part).is_empty()
}

/// `text` with the OLD of `part` in place of each NEW.
fn taken_back(text: &str, part: &Replacement) -> String {
    let mut earlier = text.to_owned();
    for range in occurrences(text, &part.new).into_iter().rev() {
        earlier.replace_range(range, &part.old);
    }
    earlier
}

/// A write between two `versions` of a file, with the part that it replaced.
pub fn record(
    view: &CellView<'_>,
    file: &FileRef,
    edits: &Edits,
    versions: [&Document; 2],
    mut write: Write,
) -> FileWrite {
    let replaced = replacement(edits, versions[0], &write);
    // The parts of one string go by one path, though `[~a]`, `[~b]` and `[0]` may all name it.
    let is_same = |other: &&FileWrite| {
        other.replaced.is_some()
            && other.file == *file
            && versions
                .iter()
                .all(|document| document.relate(&other.write.place, &write.place) == Relation::Same)
    };
    if replaced.is_some()
        && let Some(other) = view.entries().iter().map(|entry| &entry.wrote).find(is_same)
    {
        write.place = other.write.place.clone();
    }
    FileWrite { replaced, ..FileWrite::new(file, write) }
}

/// The part that this write has replaced, if one of `edits` made it so and none wrote it whole.
fn replacement(edits: &Edits, old: &Document, write: &Write) -> Option<Box<Replacement>> {
    if !edits.list.iter().any(Edit::is_substitution) {
        return None;
    }
    let is_there = |place: &Place| old.relate(place, &write.place) != Relation::Apart;
    let there = edits.list.iter().filter(|edit| edits.places_of(edit).iter().any(is_there));
    let there = there.map(substitution).collect::<Option<Vec<_>>>()?;
    let (before, after) = (text(write.before.as_ref())?, text(write.after.as_ref())?);
    let own = there
        .iter()
        .find(|substitution| substitution.apply(&before).is_ok_and(|result| result == after));
    // It also wrote a part when its selector found the work done, and so matches nothing now.
    let any = || edits.list.iter().find_map(substitution).filter(|_| before == after);
    let own = own.or(there.last()).cloned().or_else(any)?;
    let (old, new) = own.as_text(&before).unwrap_or((before, after));
    Some(Box::new(Replacement { old, new }))
}

/// The writes that taking back `undone` has made. A part is taken back by the opposite `--replace`.
pub fn record_undo(
    file: &FileRef,
    old: &Document,
    new: &Document,
    undone: &[FileWrite],
) -> Vec<FileWrite> {
    let mut parts: Vec<FileWrite> = Vec::new();
    for wrote in undone.iter().filter(|wrote| &wrote.file == file) {
        if let Some(part) = &wrote.replaced
            && parts.iter().all(|known| known.write.place != wrote.write.place)
            && let Some(write) = old.diff_of_string(new, &wrote.write.place)
        {
            let back = Replacement { old: part.new.clone(), new: part.old.clone() };
            parts.push(FileWrite { replaced: Some(Box::new(back)), ..FileWrite::new(file, write) });
        }
    }
    let mut others = old.diff(new);
    others.retain(|write| {
        !parts.iter().any(|part| old.relate(&part.write.place, &write.place).covers())
    });
    others.into_iter().map(|write| FileWrite::new(file, write)).chain(parts).collect()
}

/// Whether what an earlier `--replace` put in a string is still there after these writes.
pub fn outlasts(earlier: &FileWrite, writes: &[FileWrite]) -> bool {
    let last = writes.iter().rfind(|wrote| wrote.field() == earlier.field());
    let (Some(part), Some(last)) = (&earlier.replaced, last) else { return false };
    last.replaced.as_ref().is_some_and(|replacement| replacement.old != part.old)
        && text(last.write.after.as_ref()).is_some_and(|after| has(&after, &part.new))
}

/// The same `--replace` as if it had been made last, so that undoing it keeps the other parts.
/// `None` when its own part can no longer be told from the rest.
pub fn made_last(document: &Document, wrote: &FileWrite) -> Option<FileWrite> {
    let (part, place) = (wrote.replaced.as_ref()?, &wrote.write.place);
    let now: String = serde_json::from_str(&document.json_at(place)?).ok()?;
    let times = occurrences(&text(wrote.write.before.as_ref())?, &part.old).len();
    if part.new.is_empty() || occurrences(&now, &part.new).len() != times {
        return None;
    }
    let back = Edit::Set { path: place.path.clone(), value: taken_back(&now, part) };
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
///
/// It covers the edit only if both overwrite the very same text. They are apart if the edit still
/// applies, and leaves what the younger one has put there.
pub fn bearing(younger: &FileWrite, edit: &Edit, relation: Relation) -> Bearing {
    let (Some(theirs), Some(own), Relation::Same) =
        (&younger.replaced, substitution(edit), relation)
    else {
        return Bearing::Collides;
    };
    let now = text(younger.write.after.as_ref()).unwrap_or_default();
    if own.as_text(&taken_back(&now, theirs)).is_some_and(|(old, _)| old == theirs.old) {
        return Bearing::Covers;
    }
    let spares = !own.old_text().is_some_and(|old| has(&theirs.new, old))
        && own.apply(&now).is_ok_and(|result| has(&result, &theirs.new));
    if own.applies_to(&now) && spares { Bearing::Apart } else { Bearing::Collides }
}

/// Whether the write was of a whole value, or one of `edits` replaces the part that it put there.
pub fn is_taken(wrote: &FileWrite, edits: &Edits) -> bool {
    let Some(part) = &wrote.replaced else { return true };
    let now = text(wrote.write.after.as_ref()).unwrap_or_default();
    let mut olds = edits.list.iter().filter_map(|edit| Some(substitution(edit)?.as_text(&now)?.0));
    olds.any(|old| has(&old, &part.new) || has(&part.new, &old))
}

/// How one younger write bears on one edit.
#[derive(PartialEq, Eq)]
pub enum Bearing {
    Apart,
    Collides,
    Covers,
}
