//! Whether a task would write a banned value.

use super::cell_edit::edit_cell;
use crate::rollout::cell::view::CellView;
use crate::rollout::task::{Operation, Task};
use crate::state::{Ban, Change};

/// The ban that an operation would break on the cell as it is now.
pub fn against(view: &CellView<'_>, change: &Change, operation: Operation) -> Option<Ban> {
    let target = (!view.world.bans.is_empty()).then(|| std::sync::Arc::new(view.target.clone()))?;
    edit_cell(view, change, &Task::new(view.world, &target, operation)).ok()?.banned
}
