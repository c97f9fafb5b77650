//! Why a change leaves a target out: a filter, quarantine, or a younger write.

use super::hand_edits;
use super::lens::Lens;
use super::overtaking::{Overtaken, collision, has_passed, overtaken};
use super::task::{Operation, Skip};
use crate::document::Place;
use crate::error::Result;
use crate::fleet::FileRef;
use crate::fleet::Target;
use crate::state::{Action, Change, Kind, Update};

/// Why the update passes the target by, or else what it does there.
pub fn or_edit(
    lens: &Lens<'_>,
    change: &Change,
    update: &Update,
    kind: Kind,
) -> Result<Operation, Skip> {
    match selects(lens, update) {
        Ok(false) => Err(Skip::Filtered),
        _ if is_out_of_reach(lens.cell, change.action()) => Err(Skip::Quarantined),
        Err(error) => Ok(Operation::refuse(error)),
        Ok(true) => standing(lens, change, update, kind),
    }
}

/// Only a change that names a quarantined cell reaches it.
pub fn is_out_of_reach(target: &Target, action: &Action) -> bool {
    target.quarantined && !action.names(&target.name.cell)
}

/// The update's edit, unless something younger has written there.
pub fn standing(
    lens: &Lens<'_>,
    change: &Change,
    update: &Update,
    kind: Kind,
) -> Result<Operation, Skip> {
    match overtaken(lens, change, update, &update.edits.list) {
        Overtaken::No if hand_edits::overtook(lens, change, update) => Err(Skip::EditedByHand),
        Overtaken::No => Ok(Operation::Edit(kind)),
        Overtaken::Wholly(by) => Err(match by.iter().find(|entry| !has_passed(lens, entry)) {
            Some(unproven) => Skip::Overtaking(unproven.change.clone()),
            None => Skip::Superseded(by[by.len() - 1].change.clone()),
        }),
        Overtaken::Partly(by) => Ok(Operation::refuse(collision(change, by))),
    }
}

/// Whether the cell passes the update's filters.
pub fn selects(lens: &Lens<'_>, update: &Update) -> Result<bool> {
    let model = lens.model()?;
    let named = update.cells.is_empty() || update.cells.contains(&lens.cell.name.cell);
    if !named || update.tag.as_ref().is_some_and(|tag| *tag != model.tag) {
        return Ok(false);
    }
    let file = &update.file;
    let edited = update.edits.places().into_iter().next();
    for (path, value) in &update.having {
        let anywhere = Place::at(path.clone());
        let holds = |target: &Target, place: &Place| {
            lens.world.fleet.document(target).map(|own| own.holds_beside(place, path, value))
        };
        let in_the_model = match edited.as_ref().filter(|_| file.is_model()) {
            _ if lens.cell.file.is_none() => None,
            place => lens.document(&FileRef::Model)?.holds_beside(
                place.unwrap_or(&anywhere),
                path,
                value,
            ),
        };
        // What an app's model does not say, the cell's own may.
        let own = lens.world.fleet.own_target(lens.cell).filter(|_| in_the_model.is_none());
        if in_the_model.or(own.map(|own| holds(own, &anywhere)).transpose()?.flatten())
            != Some(true)
        {
            return Ok(false);
        }
    }
    if update.edits.if_present {
        let absent = file.name().map_or(lens.cell.file.is_none(), |file| lens.lacks(file));
        if absent || matches!(lens.document(file)?.apply(&update.edits), Ok(None)) {
            return Ok(false);
        }
    }
    let Some(old) = &update.from else { return Ok(true) };
    match edited {
        Some(place) => {
            Ok(lens.document(file)?.holds_beside(&place, &place.path, old) == Some(true))
        }
        None => Ok(true),
    }
}
