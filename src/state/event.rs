//! The audit trail: who did what to a change, when and why.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::stored::is_default;
use crate::config::RingName;
use crate::fleet::TargetId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogEvent {
    pub at: Timestamp,
    pub actor: String,
    pub action: EventKind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// Where a step started, or a target failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ring: Option<RingName>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<u32>,
    /// The target that failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cell: Option<TargetId>,
    /// It got the change past a safeguard: a wait, a gate, a freeze or a review.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overrides: bool,
}

impl LogEvent {
    pub fn new(at: Timestamp, actor: &str, action: EventKind, reason: Option<String>) -> Self {
        let overrides = matches!(action, EventKind::OverrideFreeze | EventKind::BreakGlass);
        Self {
            at,
            actor: actor.into(),
            action,
            reason,
            ring: None,
            step: None,
            cell: None,
            overrides,
        }
    }
}

/// Each is stored and shown as the same word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EventKind {
    // Asking for a change.
    Update,
    Revert,
    Restore,
    Reconcile,
    #[serde(rename = "cell add")]
    CellAdd,
    #[serde(rename = "cell move")]
    CellMove,
    #[serde(rename = "cell remove")]
    CellRemove,
    Merge,
    Quarantine,
    Freeze,
    Unfreeze,
    Pin,
    Unpin,
    Ban,
    Unban,

    // Steering it.
    Promote,
    Pause,
    Resume,
    Cancel,
    Retry,
    OverrideFreeze,
    BreakGlass,

    // On the forge.
    Opened,
    Approved,
    Merged,
    Declined,

    // In the engine.
    Step,
    Untested,
    Failed,
    Freed,
    OnFailureRefused,

    // Its end.
    Done,
    Superseded,
    Cancelled,
    Reverted,
}

impl From<EndState> for EventKind {
    fn from(state: EndState) -> Self {
        match state {
            EndState::Done => Self::Done,
            EndState::Superseded => Self::Superseded,
            EndState::Cancelled => Self::Cancelled,
            EndState::Reverted => Self::Reverted,
        }
    }
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EndState {
    Done,
    Superseded,
    Cancelled,
    Reverted,
}

impl fmt::Display for EndState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
