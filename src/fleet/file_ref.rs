//! One of a target's files, in a way that means the same file on every cell.

use serde::{Deserialize, Serialize};

/// [`Fleet::path_of`](super::Fleet::path_of) gives its path for one target.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum FileRef {
    #[default]
    Model,
    /// As `--file` takes it: beside the model, or from the root with placeholders.
    Named(String),
}

impl FileRef {
    pub fn name(&self) -> Option<&str> {
        if let Self::Named(name) = self { Some(name) } else { None }
    }

    pub fn is_model(&self) -> bool {
        *self == Self::Model
    }
}

/// From a `--file` that may be left out.
impl From<Option<String>> for FileRef {
    fn from(typed: Option<String>) -> Self {
        typed.map_or(Self::Model, Self::Named)
    }
}
