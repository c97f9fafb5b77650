//! Whether a task would write a banned value.

use super::cell_edit::perform;
use crate::rollout::cell::view::Lens;
use crate::rollout::task::{Operation, Task};
use crate::state::{Ban, Change};

/// The ban that an operation would break on the cell as it is now.
pub fn against(lens: &Lens<'_>, change: &Change, operation: Operation) -> Option<Ban> {
    let cell = (!lens.world.bans.is_empty()).then(|| std::sync::Arc::new(lens.cell.clone()))?;
    perform(lens, change, &Task::new(lens.world, &cell, operation)).ok()?.banned
}
