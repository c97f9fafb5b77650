//! What ringctl last knew of the cells' files, so that it can tell what was changed by hand.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::stored::{Version, is_default};
use super::{ByTarget, ChangeId, Field};
use crate::digest::Fingerprint;
use crate::fleet::TargetId;

/// A fingerprint of each cell's files, and the cells whose stages have yet to run on theirs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownFiles {
    pub format: Version,
    /// False until the first change is queued. The cells that exist then count as reconciled.
    pub is_kept: bool,
    /// The cells whose files were changed outside ringctl, and have not passed every stage since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unreconciled: BTreeMap<TargetId, Reconciling>,
    /// The cells that have vanished. One that returns with the same files keeps its past.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gone: BTreeSet<TargetId>,
    pub cells: BTreeMap<TargetId, Fingerprint>,
}

/// Whether every stage has been started on an unreconciled cell's files as they are now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reconciling {
    NotStarted,
    Started,
}

/// What each cell holds in a field that changes under way will write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownValues {
    pub format: Version,
    pub field: Field,
    pub changes: BTreeSet<ChangeId>,
    /// `None` is absent. A cell whose file could not be read has no entry.
    pub values: ByTarget<Option<Fingerprint>>,
}
