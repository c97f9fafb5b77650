//! What the engine has done or seen.

use std::sync::LazyLock;

use jiff::Timestamp;

use super::job::Job;
use crate::fleet::TargetId;
use crate::request::Actor;
use crate::rollout::edit::outcome::CellEdit;
use crate::state::{Awaited, ChangeId, EndState, Failure, MrRecord, Sickness, Turn};

#[derive(Clone, Debug)]
pub enum Event {
    /// Cells have been added, removed or renamed by hand.
    CellsChanged,
    /// An intent that was committed by hand enters the queue.
    Admitted {
        change: ChangeId,
    },
    /// A step starts: its edits, and what they do to the ledger.
    Start {
        change: ChangeId,
        work: Vec<CellEdit>,
    },
    /// From now on, this engine may launch the stages of these turns that run elsewhere.
    Launching {
        change: ChangeId,
        by: Option<String>,
        turns: Vec<(TargetId, Turn)>,
    },
    /// These are pipelines, each with the handle to attach to it by.
    Attached {
        change: ChangeId,
        handles: Vec<(Job, String)>,
    },
    /// None runs on these cells, and none is about to.
    Landed {
        change: ChangeId,
        targets: Vec<TargetId>,
    },
    Passed {
        change: ChangeId,
        targets: Vec<TargetId>,
    },
    Failed {
        change: ChangeId,
        target: TargetId,
        failure: Failure,
        passed: Vec<TargetId>,
    },
    /// A cell in a ring that it has left is sick, or none is any more.
    Checked {
        change: ChangeId,
        sick: Option<Sickness>,
    },
    /// A gate is closed to its next step.
    Gated {
        change: ChangeId,
        awaited: Awaited,
    },
    /// The time of what this change pinned is up.
    PinExpired {
        change: ChangeId,
    },
    /// It lets go of its ring.
    Released {
        change: ChangeId,
    },
    Ended {
        change: ChangeId,
        state: EndState,
    },
    /// An ordinary MR is about to be merged.
    Merging {
        change: ChangeId,
    },
    /// The world must be main after the merge.
    Merged {
        change: ChangeId,
        merged: Merged,
    },
    /// With a forge, an intent is on main that no MR has brought there.
    Unreviewed {
        change: ChangeId,
    },
    /// The merge that was recorded did not happen.
    MergeAbandoned {
        change: ChangeId,
    },
    /// A comment was answered without being obeyed.
    Declined {
        change: ChangeId,
        comment: u64,
        actor: Actor,
        why: String,
    },
}

impl Event {
    /// The change that it is about. An event of the whole fleet goes by the name `cells`.
    pub fn change(&self) -> &ChangeId {
        static CELLS: LazyLock<ChangeId> = LazyLock::new(|| "cells".into());
        match self {
            Self::CellsChanged => &CELLS,

            Self::Admitted { change }
            | Self::Start { change, .. }
            | Self::Launching { change, .. }
            | Self::Attached { change, .. }
            | Self::Landed { change, .. }
            | Self::Passed { change, .. }
            | Self::Failed { change, .. }
            | Self::Checked { change, .. }
            | Self::Gated { change, .. }
            | Self::PinExpired { change }
            | Self::Released { change }
            | Self::Ended { change, .. }
            | Self::Unreviewed { change }
            | Self::Merging { change }
            | Self::Merged { change, .. }
            | Self::MergeAbandoned { change }
            | Self::Declined { change, .. } => change,
        }
    }
}

/// What the forge says about a merged MR.
#[derive(Clone, Debug)]
pub struct Merged {
    pub review: MrRecord,
    /// When it was opened, by the forge's clock.
    pub opened: Timestamp,
    pub author: String,
    pub approvers: Vec<String>,
    /// Why the change must wait for a person, such as a merge that nobody had approved.
    pub doubt: Option<String>,
}
