//! How the scheduler treats each kind of change.

use super::task::Pace;
use crate::state::{Action, Change, Priority};

#[derive(Clone, Copy)]
pub struct Policy {
    /// It also says whether freezes and windows count, which `AtOnce` passes.
    pub pace: Pace,
    pub merge: MergeTime,
    pub precedence: Precedence,
    /// It may take a ring between another change's steps, and that one's claim outlasts it.
    pub borrows: bool,
    /// New steps hold back for an ordinary MR, but not this.
    pub passes_ordinary_merges: bool,
    pub follows_on_failure: bool,
    pub meets_gates: bool,
}

/// When its MR is merged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MergeTime {
    AtOnce,
    AtItsTurn,
    /// The merge itself edits cells, so it also waits until no step runs.
    WhenQuiet,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precedence {
    /// Before all that is not running a stage.
    First,
    /// Once it has begun, nothing else comes between its steps.
    Unbroken,
    ByPriority,
}

impl Policy {
    pub fn of(change: &Change) -> Self {
        let usual = Self {
            pace: Pace::OneByOne,
            merge: MergeTime::AtItsTurn,
            precedence: Precedence::ByPriority,
            borrows: change.intent.priority == Priority::Critical,
            passes_ordinary_merges: false,
            follows_on_failure: false,
            meets_gates: true,
        };
        let rollout = Self { pace: Pace::Rings, follows_on_failure: true, ..usual };
        let unqueued = Self { merge: MergeTime::AtOnce, ..usual };
        let stop = Self { passes_ordinary_merges: true, ..unqueued };
        match change.action() {
            Action::Update(_) => rollout,
            Action::Merge(_) => Self { merge: MergeTime::WhenQuiet, ..rollout },
            Action::Revert(_) => Self {
                pace: Pace::AtOnce,
                precedence: Precedence::First,
                borrows: true,
                meets_gates: false,
                ..stop
            },
            Action::Restore { .. } => Self { precedence: Precedence::Unbroken, ..unqueued },
            Action::Reconcile { .. }
            | Action::AddCell { .. }
            | Action::MoveCell { .. }
            | Action::RemoveCell { .. } => usual,
            Action::Quarantine { .. }
            | Action::Freeze { .. }
            | Action::Pin { .. }
            | Action::Ban { .. } => stop,
            Action::Unfreeze { .. } | Action::Unpin(_) | Action::Unban { .. } => unqueued,
        }
    }

    pub fn is_ordinary(self) -> bool {
        self.merge == MergeTime::WhenQuiet
    }
}
