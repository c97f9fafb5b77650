//! What a single look means, when nothing is waited for.

use serde::Serialize;

use super::Verdict;
use crate::config::check::{Check, CheckSource};

/// The worst sorts last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CellHealth {
    Healthy,
    Unknown,
    Sick,
}

#[derive(Clone, Debug, Serialize)]
pub struct CheckResult {
    /// Null when the cell's model cannot be read.
    pub check: Option<String>,
    pub health: CellHealth,
    pub message: Option<String>,
}

impl CheckResult {
    /// `answer` is an error if the check got none.
    ///
    /// A command or a URL without conditions has only its exit code or its status to tell of
    /// trouble. A rollout gives that time to clear. Here, it is the answer.
    pub fn of(check: &Check, answer: Result<Verdict, String>) -> Self {
        let is_plain = matches!(check.source, CheckSource::Command(_) | CheckSource::Url(_))
            && !check.has_conditions();
        let (health, message) = match answer {
            Ok(Verdict::Healthy) => (CellHealth::Healthy, None),
            Ok(Verdict::Failed(why)) => (CellHealth::Sick, Some(why)),
            Ok(Verdict::Undecided(why)) if is_plain => (CellHealth::Sick, Some(why)),
            Ok(Verdict::Undecided(why)) | Err(why) => (CellHealth::Unknown, Some(why)),
        };
        Self { check: Some(check.name.clone()), health, message }
    }

    pub fn unreadable(why: String) -> Self {
        Self { check: None, health: CellHealth::Unknown, message: Some(why) }
    }
}
