//! Why a change cannot take its next step.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::config::RingName;
use crate::error::Error;
use crate::fleet::{CellName, TargetId};
use crate::rollout::cell::witness::Unwitnessed;
use crate::rollout::task::{Reader, Wave};
use crate::state::{Awaited, Ban, ChangeId, Failure, Freeze, Sickness};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Waiting {
    /// It has filled its reach.
    Promotion {
        next: Wave,
    },
    Witness(Unwitnessed),
    Timer {
        ring: RingName,
        until: Timestamp,
    },
    Soak {
        ring: RingName,
        until: Timestamp,
    },
    Start {
        until: Timestamp,
    },
    After {
        change: ChangeId,
    },
    RingBusy {
        ring: RingName,
        with: ChangeId,
    },
    /// These cells read the shared file that it would write, and are left out of it.
    Readers(BTreeMap<CellName, Reader>),
    CellBusy {
        cell: CellName,
        with: ChangeId,
    },
    PendingCell {
        target: TargetId,
        of: ChangeId,
    },
    /// A younger change has written its fields there, and has yet to pass.
    Overtaking {
        target: TargetId,
        by: ChangeId,
    },
    Frozen {
        ring: RingName,
        freeze: Freeze,
    },
    Window {
        ring: RingName,
        until: Option<Timestamp>,
    },
    /// Its next ring would run a combination that no cell has run.
    Untested(super::untested::Untested),
    /// `None`: the gates have yet to answer.
    Gate(Option<Awaited>),
    /// Its next step would write a banned value there.
    Banned {
        target: TargetId,
        ban: Ban,
    },
    /// The cells that it has passed are being checked.
    Checking,
    /// A cell in a ring that it has left, or a comparison.
    Unhealthy(Sickness),
    /// New steps hold back for this ordinary MR.
    Merge {
        change: ChangeId,
    },
    /// An ordinary MR waits for the step of this change to end.
    Quiet {
        change: ChangeId,
    },
    Paused,
    Reverting {
        by: ChangeId,
    },
    Failed {
        target: TargetId,
        failure: Failure,
    },
    /// An error in planning. It has written nothing and claims nothing.
    Blocked(Error),
}

impl Waiting {
    /// Whether someone should hear of it. Whoever paused or froze a change knows already, a failure
    /// has a notice of its own, and the rest ends with time or with another change.
    pub fn needs_a_person(&self) -> bool {
        matches!(
            self,
            Self::Promotion { .. }
                | Self::Witness(_)
                | Self::Readers(_)
                | Self::Gate(Some(_))
                | Self::Banned { .. }
                | Self::Unhealthy(_)
                | Self::Blocked(_)
                | Self::Untested(super::untested::Untested { is_on_its_way: false, .. })
        )
    }
    /// When it ends by itself, if it does.
    pub fn until(&self) -> Option<Timestamp> {
        match self {
            Self::Timer { until, .. } | Self::Soak { until, .. } | Self::Start { until } => {
                Some(*until)
            }
            Self::Frozen { freeze, .. } => freeze.until,
            Self::Window { until, .. } => *until,
            _ => None,
        }
    }
}
