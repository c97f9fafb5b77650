//! What only all of a step's edits together can show.

use std::collections::BTreeMap;

use super::outcome::CellEdit;
use crate::document::Place;
use crate::error::{Error, Result};
use crate::fleet::{Duplicate, Fleet, Target, on_cell};
use crate::request::quote;
use crate::rollout::task::Operation;
use crate::state::{FileWrite, World};

pub fn judge_step(world: &World, work: &[CellEdit]) -> Result<()> {
    keep_cells(world, work)?;
    keep_unique(world, work)
}

/// Refuses edits that would take the last model off a cell, which would remove the cell.
fn keep_cells(world: &World, work: &[CellEdit]) -> Result<()> {
    let edits = work.iter().filter(|edit| edit.task.operation.is_an_edit());
    let after: BTreeMap<_, _> =
        edits.map(|edit| (edit.task.target.name.clone(), &edit.after)).collect();
    for cell in after.iter().filter(|(_, target)| target.is_none()).map(|(name, _)| &name.cell) {
        let edited = on_cell(&after, cell).filter_map(|(_, target)| target.as_ref());
        let others = world.fleet.on(cell).filter(|target| !after.contains_key(&target.name));
        if edited.chain(others.map(|target| &**target)).all(|target| target.file.is_none()) {
            return Err(Error::refused(format!("this would take the last app off {cell}")).offer(
                "to remove the cell",
                "cell remove",
                quote(cell),
            ));
        }
    }
    Ok(())
}

/// Refuses work that would leave two cells with the same value of a `unique_fields` field.
fn keep_unique(world: &World, work: &[CellEdit]) -> Result<()> {
    let unique = &world.config.fleet.unique_fields;
    let touches = |edit: &&CellEdit| {
        let meets = |wrote: &FileWrite| {
            let mut places = unique.iter().map(|path| Place::at(path.clone()));
            places.any(|place| wrote.write.place.relate(&place).is_none_or(|r| r.overlaps()))
        };
        matches!(edit.task.operation, Operation::Create { .. })
            || !edit.aliased.is_empty()
            || edit.writes.iter().any(meets)
    };
    let touched: Vec<&Target> =
        work.iter().filter(touches).filter_map(|edit| edit.after.as_ref()).collect();
    if unique.is_empty() || touched.is_empty() {
        return Ok(());
    }
    let mut fleet = Fleet::clone(&world.fleet);
    touched.into_iter().for_each(|target| fleet.put(target.clone()));
    let older = world.fleet.duplicates();
    let is_new = |new: &Duplicate| {
        let is_within = |old: &Duplicate| new.holders.iter().all(|name| old.holders.contains(name));
        !older.iter().any(|old| old.field == new.field && is_within(old))
    };
    fleet.duplicates().into_iter().find(is_new).map_or(Ok(()), |new| Err(new.error()))
}
