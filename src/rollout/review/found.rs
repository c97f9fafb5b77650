//! What reading an MR has shown.

use crate::error::Error;
use crate::fleet::TargetId;
use crate::rollout::edit::file_edit::FileEdit;

/// What reading an MR has shown, beyond what its change's own preview will.
#[derive(Clone, Default)]
pub struct MrFindings {
    /// The cells' files that it edits, each with its cell.
    pub files: Vec<(TargetId, FileEdit)>,
    /// All its files that a cell owns or reads.
    pub owned: std::collections::BTreeSet<String>,
    pub notices: Vec<String>,
    pub warnings: Vec<Error>,
    pub errors: Vec<Error>,
}
