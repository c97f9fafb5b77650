//! What younger changes have written on a cell, where an older one has yet to write.

use std::sync::Arc;

use super::substrings::Bearing;
use super::view::CellView;
use super::{parts, substrings};
use crate::document::{Edit, Relation};
use crate::error::{CommandLine, Error, Hint};
use crate::state::{Change, ChangeId, Entry, Field, Part, VisitState, World};

/// How much of a change has been written on a cell by younger ones.
pub enum Overtaken<'a> {
    No,
    Partly(&'a Entry),
    /// Everything that the change would write. It holds the ledger entries that replace it, at
    /// least one.
    Wholly(Vec<&'a Entry>),
}

/// `parts` are some or all of the change's.
pub fn overtaken<'a>(view: &CellView<'a>, change: &Change, parts: &[Arc<Part>]) -> Overtaken<'a> {
    let is_younger = |entry: &&Entry| (entry.age, &entry.change) > (change.age(), &change.id);
    let younger: Vec<_> = view.entries().iter().filter(is_younger).collect();
    if younger.is_empty() {
        return Overtaken::No;
    }
    // Younger writes are recorded element by element, so `[*]` is compared that way too.
    let each = |field: Field| match view.document(&field.file) {
        Ok(document) => Vec::from_iter(
            document.each(&field.place).into_iter().map(|place| Field::new(&field.file, place)),
        ),
        Err(_) => vec![field],
    };
    let (mut met, mut covering, mut all) = (None, Vec::new(), true);
    for (part, edit) in
        parts.iter().flat_map(|part| part.edits.list.iter().map(move |edit| (part, edit)))
    {
        for field in part.fields_of(edit).flat_map(each) {
            let mut covered = false;
            for entry in &younger {
                let bearing = bearing(view, change, entry, edit, &field);
                if bearing != Bearing::Apart {
                    met = Some(*entry);
                }
                if bearing == Bearing::Covers {
                    covering.push(*entry);
                    covered = true;
                }
            }
            all &= covered;
        }
    }
    match met {
        None => Overtaken::No,
        Some(_) if all => Overtaken::Wholly(covering),
        Some(entry) => Overtaken::Partly(entry),
    }
}

/// A `--replace` writes only its own part of a string. In `old.example.com/app:1`, one of `:1` and
/// one of `old.` both apply, in either order.
fn bearing(
    view: &CellView<'_>,
    change: &Change,
    younger: &Entry,
    edit: &Edit,
    field: &Field,
) -> Bearing {
    let relation = view.relate(&younger.wrote.field(), field);
    let part = younger.wrote.replaced.as_ref().filter(|_| younger.whole_age <= Some(change.age()));
    match part {
        _ if relation == Relation::Apart => Bearing::Apart,
        None if relation.covers() => Bearing::Covers,
        None => Bearing::Collides,
        Some(_) => substrings::bearing(&younger.wrote, edit, relation),
    }
}

/// Whether the write has passed its stages and checks, and is not being taken back. Only then may
/// it replace an older change.
///
/// Say that 1.2 is pending on a cell when 1.1 arrives. If 1.1 skipped the cell, and 1.2 then failed
/// and was reverted, the cell would be left at 1.0 in a ring that runs 1.1.
pub fn has_passed(view: &CellView<'_>, entry: &Entry) -> bool {
    let (world, name) = (view.world, &view.target.name);
    let is_pending = world.ledger.pending(name).is_some_and(|pending| {
        pending.fields.iter().any(|field| view.relate(field, &entry.wrote.field()).overlaps())
    });
    let is_in_doubt = world.changes.get(&entry.change).is_some_and(|by| {
        by.visit(name).is_some_and(|visit| visit.state.is_open())
            || !by.progress.failures.is_empty()
    });
    let is_going = world.changes.values().any(|other| {
        !other.is_unmerged()
            && other.action().reverts(
                &entry.change,
                world.config.ring_name(view.target.ring),
                &name.cell,
            )
            && other.visit(name).is_none()
    });
    !(is_pending || is_in_doubt || is_going)
}

pub fn collision(change: &Change, younger: &Entry) -> Error {
    let (own, other, wrote) = (&change.id, &younger.change, &younger.wrote);
    let path = match wrote.write.place.is_value() {
        true => wrote.write.place.path.to_string(),
        false => wrote.file.name().unwrap_or("the model").to_owned(),
    };
    let message = match younger.wrote.replaced {
        Some(_) => format!(
            "the younger {other} has replaced a part of `{path}` that {own} would overwrite"
        ),
        None => format!("the younger {other} has written `{path}`, but not the rest of {own}"),
    };
    Error::refused(message).hint(Hint::CommandThen {
        line: CommandLine::new("cancel", own.short()),
        then: "then ask again for the edits still wanted",
    })
}

/// The younger change that stands in this one's place, if that is so on every cell that it has passed.
pub fn replaced_by(world: &World, change: &Change) -> Option<ChangeId> {
    let update = change.action().update()?;
    let mut newest: Option<&Entry> = None;
    for target in change.visits_in(VisitState::Passed).filter_map(|(name, _)| world.fleet.get(name))
    {
        let view = CellView::new(world, target);
        match overtaken(&view, change, &parts::all(&view, update)) {
            Overtaken::Wholly(by) => {
                newest = by.into_iter().chain(newest).max_by_key(|entry| entry.age)
            }
            _ if target.quarantined => {}
            _ => return None,
        }
    }
    newest.map(|entry| entry.change.clone())
}
