//! What a task comes to on one cell.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::file_edit::FileEdit;
use crate::config::Config;
use crate::document::{Path, Place};
use crate::fleet::Target;
use crate::rollout::task::{Operation, Task};
use crate::state::{Ban, Entry, FileWrite, Kind, Stages};

/// The source of an error whose message names its target already, so that folding need not.
#[derive(Debug, thiserror::Error)]
#[error("the message names its target")]
pub struct NamesItsTarget;

#[derive(Clone, Debug)]
pub struct CellEdit {
    pub task: Task,
    /// The cell afterwards. `None` when it is gone.
    pub after: Option<Target>,
    pub files: Vec<FileEdit>,
    pub writes: Vec<FileWrite>,
    /// The ledger entries that the writes replace.
    pub displaced: Vec<Entry>,
    /// Other paths that change through an anchor.
    pub aliased: Vec<Path>,
    /// Repairs that a replay went round.
    pub kept: Vec<Place>,
    pub kind: Kind,
    pub stages: Stages,
    /// In quarantine, by path: each edited file as it would now be without repairs.
    pub unrepaired: BTreeMap<String, String>,
    pub warnings: Vec<String>,
    /// A banned value that it writes.
    pub banned: Option<Ban>,
    /// The config afterwards, if a move edits it.
    pub config: Option<Arc<Config>>,
}

impl CellEdit {
    pub fn changes_files(&self) -> bool {
        !self.files.is_empty()
    }

    /// Whether stages and checks follow. Moving a file is not worth a check, nor is a cell that is gone.
    pub fn is_checked(&self) -> bool {
        match self.task.operation {
            Operation::Remove | Operation::Return => false,
            Operation::Relocate { .. } => self.stages != Stages::None,
            _ => !self.task.target.is_stand_in && self.after.is_some(),
        }
    }

    /// Whether the model that its checks will get is known before the step is on main.
    pub fn has_a_model_to_check(&self) -> bool {
        match self.task.operation {
            Operation::Relocate { .. } => false,
            Operation::Create { .. } => self.task.target.file.is_some(),
            _ => self.after.as_ref().is_some_and(|target| target.file == self.task.target.file),
        }
    }
}
