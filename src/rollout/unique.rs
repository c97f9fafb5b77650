//! Holds a step to `unique_fields`.

use super::perform::Performed;
use super::task::Operation;
use crate::document::Place;
use crate::error::{Error, Result};
use crate::fleet::{Fleet, Target};
use crate::state::{FileWrite, World};

/// Refuses work that would leave two cells with the same value of a `unique_fields` field.
pub fn keep_unique(world: &World, work: &[Performed]) -> Result<()> {
    let unique = &world.config.fleet.unique_fields;
    let touches = |done: &&Performed| {
        let meets = |wrote: &FileWrite| {
            let mut places = unique.iter().map(|path| Place::at(path.clone()));
            places.any(|place| wrote.write.place.relate(&place).is_none_or(|r| r.overlaps()))
        };
        matches!(done.task.operation, Operation::Create { .. })
            || !done.aliased.is_empty()
            || done.writes.iter().any(meets)
    };
    let touched: Vec<&Target> =
        work.iter().filter(touches).filter_map(|done| done.cell.as_ref()).collect();
    if unique.is_empty() || touched.is_empty() {
        return Ok(());
    }
    let mut fleet = Fleet::clone(&world.fleet);
    touched.into_iter().for_each(|cell| fleet.put(cell.clone()));
    let older = world.fleet.shared_values();
    let is_new = |shared: &(Vec<_>, Error)| {
        !older.iter().any(|old| {
            old.1.hints == shared.1.hints && shared.0.iter().all(|cell| old.0.contains(cell))
        })
    };
    fleet.shared_values().into_iter().find(is_new).map_or(Ok(()), |(_, error)| Err(error))
}
