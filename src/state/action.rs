//! What an intent asks for: one variant for each kind of change.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::kind::Kind;
use super::ledger::FileWrite;
use super::stored::is_default;
use super::{Ban, ByTarget, ChangeId, EventKind, Update};
use crate::config::{AppName, RingName};
use crate::document::{Edits, Path};
use crate::fleet::CellName;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    Update(Update),
    Revert(Revert),
    Restore {
        cell: CellName,
        #[serde(default, skip_serializing_if = "is_default")]
        catch_up: CatchUp,
    },
    Reconcile {
        cell: CellName,
        #[serde(default, skip_serializing_if = "is_default")]
        stage: Option<String>,
        /// Left out, all that the cell runs.
        #[serde(default, skip_serializing_if = "is_default")]
        apps: Vec<AppName>,
    },
    AddCell {
        cell: CellName,
        ring: RingName,
        from: CellName,
        #[serde(default, skip_serializing_if = "is_default")]
        edits: Edits,
    },
    MoveCell {
        cell: CellName,
        ring: RingName,
        #[serde(default, skip_serializing_if = "is_default")]
        catch_up: CatchUp,
    },
    RemoveCell {
        cell: CellName,
    },
    /// An ordinary MR. Only the engine writes this one.
    Merge(Merge),
    Quarantine {
        cell: CellName,
        reason: String,
    },
    Freeze {
        #[serde(default, skip_serializing_if = "is_default")]
        ring: Option<RingName>,
        #[serde(default, skip_serializing_if = "is_default")]
        apps: Vec<AppName>,
        #[serde(default, skip_serializing_if = "is_default")]
        start: Option<Timestamp>,
        #[serde(default, skip_serializing_if = "is_default")]
        until: Option<Timestamp>,
        reason: String,
    },
    Unfreeze {
        /// It means the freezes that have yet to begin, and not those in force.
        #[serde(default, skip_serializing_if = "is_default")]
        scheduled: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        ring: Option<RingName>,
        #[serde(default, skip_serializing_if = "is_default")]
        apps: Vec<AppName>,
    },
    Pin {
        cell: CellName,
        #[serde(default, skip_serializing_if = "is_default")]
        apps: Vec<AppName>,
        #[serde(default, skip_serializing_if = "is_default")]
        paths: Vec<Path>,
        #[serde(default, skip_serializing_if = "is_default")]
        until: Option<Timestamp>,
        reason: String,
    },
    Unpin(Unpin),
    Ban {
        values: Vec<Ban>,
        reason: String,
    },
    Unban {
        #[serde(default, skip_serializing_if = "is_default")]
        apps: Vec<AppName>,
        path: Path,
        value: String,
    },
}

/// With no apps or no paths, it means any.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unpin {
    pub cell: CellName,
    #[serde(default, skip_serializing_if = "is_default")]
    pub apps: Vec<AppName>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub paths: Vec<Path>,
    /// Only what this change pinned. The engine sets it when that pin's time is up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub of: Option<ChangeId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub catch_up: CatchUp,
}

impl Action {
    /// Stopping needs no approval and waits in no queue.
    pub fn is_stop(&self) -> bool {
        self.reason_to_stop().is_some()
    }

    pub fn reason_to_stop(&self) -> Option<&String> {
        match self {
            Self::Quarantine { reason, .. }
            | Self::Freeze { reason, .. }
            | Self::Pin { reason, .. }
            | Self::Ban { reason, .. } => Some(reason),
            _ => None,
        }
    }

    /// Whether it lifts a stop the moment that it is on main, and so cannot be held afterwards.
    pub fn lifts_a_stop(&self) -> bool {
        matches!(self, Self::Unfreeze { .. } | Self::Unpin(_) | Self::Unban { .. })
    }

    /// Whether it is over the moment that it is on main.
    pub fn is_instant(&self) -> bool {
        self.is_stop() || matches!(self, Self::Unfreeze { .. } | Self::Unban { .. })
    }

    /// Whether all that it does is to write fields, which a revert can give back.
    pub fn is_revertible(&self) -> bool {
        match self {
            Self::Merge(merge) => merge.cells.values().all(|writes| !writes.is_empty()),
            other => other.update().is_some(),
        }
    }

    /// The one cell that it is about.
    pub fn cell(&self) -> Option<&CellName> {
        match self {
            Self::Restore { cell, .. }
            | Self::Reconcile { cell, .. }
            | Self::AddCell { cell, .. }
            | Self::MoveCell { cell, .. }
            | Self::RemoveCell { cell }
            | Self::Pin { cell, .. }
            | Self::Unpin(Unpin { cell, .. })
            | Self::Quarantine { cell, .. } => Some(cell),
            _ => None,
        }
    }

    /// Only a change that names a quarantined cell reaches it.
    pub fn names(&self, cell: &CellName) -> bool {
        match self {
            Self::Update(update) => update.cells.contains(cell),
            Self::Revert(revert) => revert.cells.contains(cell),
            other => other.cell() == Some(cell),
        }
    }

    /// Whether it takes this change back on this cell.
    pub fn reverts(&self, change: &ChangeId, ring: &RingName, cell: &CellName) -> bool {
        matches!(self, Self::Revert(revert) if revert.of == *change && revert.takes_in(ring, cell))
    }

    pub fn update(&self) -> Option<&Update> {
        if let Self::Update(update) = self { Some(update) } else { None }
    }

    /// The command that asks for it.
    pub fn verb(&self) -> EventKind {
        match self {
            Self::Update(_) => EventKind::Update,
            Self::Revert(_) => EventKind::Revert,
            Self::Restore { .. } => EventKind::Restore,
            Self::Reconcile { .. } => EventKind::Reconcile,
            Self::AddCell { .. } => EventKind::CellAdd,
            Self::MoveCell { .. } => EventKind::CellMove,
            Self::RemoveCell { .. } => EventKind::CellRemove,
            Self::Merge(_) => EventKind::Merge,
            Self::Quarantine { .. } => EventKind::Quarantine,
            Self::Freeze { .. } => EventKind::Freeze,
            Self::Unfreeze { .. } => EventKind::Unfreeze,
            Self::Pin { .. } => EventKind::Pin,
            Self::Unpin(_) => EventKind::Unpin,
            Self::Ban { .. } => EventKind::Ban,
            Self::Unban { .. } => EventKind::Unban,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Revert {
    pub of: ChangeId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ring: Option<RingName>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cells: Vec<CellName>,
}

impl Revert {
    pub fn is_whole(&self) -> bool {
        self.ring.is_none() && self.cells.is_empty()
    }

    pub fn takes_in(&self, ring: &RingName, cell: &CellName) -> bool {
        self.ring.as_ref().is_none_or(|name| name == ring)
            && (self.cells.is_empty() || self.cells.contains(cell))
    }
}

/// How a cell catches up with its ring.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct CatchUp {
    #[serde(skip_serializing_if = "is_default")]
    pub skip_superseded: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub keep: Vec<Path>,
    #[serde(skip_serializing_if = "is_default")]
    pub overwrite: Vec<Path>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    pub title: String,
    pub kind: Kind,
    /// Every cell that it touches, with what it writes there: nothing, for a shared file.
    pub cells: ByTarget<Vec<FileWrite>>,
}
