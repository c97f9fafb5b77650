//! Why a change leaves a target out: a filter, quarantine, a pin, or a younger write.

use std::sync::Arc;

use crate::document::Place;
use crate::error::Result;
use crate::fleet::{FileRef, Target};
use crate::rollout::cell::hand_edits;
use crate::rollout::cell::overtaking::{Overtaken, collision, has_passed, overtaken};
use crate::rollout::cell::view::CellView;
use crate::rollout::cell::visits::is_out_of_reach;
use crate::rollout::stops::pins;
use crate::rollout::task::{Operation, Reader, Skip, Wave};
use crate::state::{Change, Kind, Part, Update};

/// The edit that the update makes on the target, or why it passes the target by. `chosen` is what
/// the filters leave of the parts for the target's own files.
pub fn or_edit(
    view: &CellView<'_>,
    change: &Change,
    update: &Update,
    kind: Kind,
    chosen: Result<Vec<Arc<Part>>>,
) -> Result<Operation, Skip> {
    match chosen {
        Ok(parts) if parts.is_empty() => Err(Skip::Filtered),
        _ if is_out_of_reach(view.target, change.action()) => Err(Skip::Quarantined),
        Err(error) => Ok(Operation::refuse(error)),
        Ok(parts) => match objection(view, change, update, &parts) {
            Some(Err(younger)) => Err(younger),
            _ if pins::hold(view, change, &parts) => Err(Skip::Pinned),
            other => other.unwrap_or(Ok(Operation::Edit { kind, parts })),
        },
    }
}

/// What happens in place of these edits, if something younger has written there.
pub fn objection(
    view: &CellView<'_>,
    change: &Change,
    update: &Update,
    parts: &[Arc<Part>],
) -> Option<Result<Operation, Skip>> {
    match overtaken(view, change, parts) {
        Overtaken::No => {
            hand_edits::overtook(view, change, update, parts).then_some(Err(Skip::EditedByHand))
        }
        Overtaken::Wholly(by) => {
            Some(Err(match by.iter().find(|entry| !has_passed(view, entry)) {
                Some(unproven) => Skip::Overtaking(unproven.change.clone()),
                None => Skip::Superseded(by.iter().map(|entry| entry.change.clone()).collect()),
            }))
        }
        Overtaken::Partly(by) => Some(Ok(Operation::refuse(collision(change, by)))),
    }
}

/// Whether the update's filters leave the cell any of these parts.
pub fn selects(view: &CellView<'_>, update: &Update, parts: &[Arc<Part>]) -> Result<bool> {
    Ok(!chosen(view, update, parts.to_vec())?.is_empty())
}

/// The parts that the filters leave the cell: none, or all but those that `--if-present` skips.
pub fn chosen(
    view: &CellView<'_>,
    update: &Update,
    parts: Vec<Arc<Part>>,
) -> Result<Vec<Arc<Part>>> {
    view.model()?;
    filtered(view, update, parts)
}

/// The same, but a model that no filter asks about is not read, and so may be broken.
pub fn filtered(
    view: &CellView<'_>,
    update: &Update,
    mut parts: Vec<Arc<Part>>,
) -> Result<Vec<Arc<Part>>> {
    let named = update.cells.is_empty() || update.cells.contains(&view.target.name.cell);
    if !named || !has_the_tag(view, update)? || !meets_conditions(view, update, &parts)? {
        return Ok(Vec::new());
    }
    for position in (0..parts.len()).rev() {
        if is_absent(view, &parts[position])? {
            parts.remove(position);
        }
    }
    if let Some(old) = &update.from
        && let Some(field) = crate::rollout::cell::parts::fields_of(&parts).first()
        && view.document(&field.file)?.holds_beside(&field.place, &field.place.path, old)
            != Some(true)
    {
        parts.clear();
    }
    Ok(parts)
}

/// Whether `--if-present` skips the part.
pub fn is_absent(view: &CellView<'_>, part: &Part) -> Result<bool> {
    if !part.edits.if_present || view.lacks(&part.file) {
        return Ok(part.edits.if_present);
    }
    Ok(part.edits.rewrite().is_none()
        && matches!(view.document(&part.file)?.apply(&part.edits), Ok(None)))
}

fn has_the_tag(view: &CellView<'_>, update: &Update) -> Result<bool> {
    update.tag.as_ref().map_or(Ok(true), |tag| Ok(*tag == view.model()?.tag))
}

/// `--where`, in the document of the model that the parts edit.
fn meets_conditions(view: &CellView<'_>, update: &Update, parts: &[Arc<Part>]) -> Result<bool> {
    for (path, value) in &update.having {
        let in_the_model =
            parts.iter().filter(|part| part.file.is_model()).flat_map(|part| part.fields());
        let edited = in_the_model.map(|field| field.place).find(Place::is_value);
        let anywhere = Place::at(path.clone());
        let mut holds = match view.target.file {
            Some(_) => view.document(&FileRef::Model)?.holds_beside(
                edited.as_ref().unwrap_or(&anywhere),
                path,
                value,
            ),
            None => None,
        };
        // What an app's model does not say, the cell's own may.
        if let (None, Some(target)) = (holds, view.world.fleet.own_target(view.target)) {
            holds = view.world.fleet.document(target)?.holds_beside(&anywhere, path, value);
        }
        if holds != Some(true) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// What an update does about one target.
pub struct TargetDecision {
    pub target: Arc<Target>,
    pub wave: Wave,
    pub operation: Result<Operation, Skip>,
    pub reader: Option<Reader>,
}
