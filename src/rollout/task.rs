//! What every kind of change is turned into: a cell, a wave and an operation.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::config::{AppName, Tier};
use crate::document::{Edits, Place};
use crate::error::Error;
use crate::fleet::{CellName, FileRef, Target, TargetId};
use crate::state::{
    CatchUp, Change, ChangeId, Entry, FileWrite, Kind, Part, Reach, Stages, Visit, World,
};

/// The cells of one tier in one ring. Lower waves go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wave {
    pub ring: usize,
    pub tier: Tier,
}

impl Wave {
    /// A model that cannot be read has no tier, and stands at the front of its ring.
    pub fn of(world: &World, target: &Target) -> Self {
        Self { ring: target.ring, tier: world.fleet.model(target).map_or(Tier::MIN, |m| m.tier) }
    }

    /// Where a change met a cell. `None` when that ring is gone.
    pub fn of_visit(world: &World, visit: &Visit) -> Option<Self> {
        Some(Self { ring: world.config.ring(&visit.ring).ok()?, tier: visit.tier })
    }

    pub fn within(self, reach: &Reach) -> bool {
        reach.get(&self.ring).is_some_and(|max_tier| self.tier <= *max_tier)
    }
}

#[derive(Clone, Debug)]
pub struct Task {
    pub target: Arc<Target>,
    pub wave: Wave,
    pub operation: Operation,
    /// Set if the file that it writes is shared with the ring's other readers.
    pub reader: Option<Reader>,
}

/// Whether a reader of a shared file may get the write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    Willing,
    Quarantined,
    Pinned,
    Filtered,
}

impl std::fmt::Display for Reader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Willing => "gets it",
            Self::Quarantined => "is in quarantine",
            Self::Pinned => "is pinned",
            Self::Filtered => "is left out by the filters",
        })
    }
}

impl Task {
    pub fn new(world: &World, target: &Arc<Target>, operation: Operation) -> Self {
        Self { target: target.clone(), wave: Wave::of(world, target), operation, reader: None }
    }

    /// Its cell, or the one that it copies.
    pub fn existing_cell(&self) -> &Arc<Target> {
        if let Operation::Create { from, .. } = &self.operation { from } else { &self.target }
    }

    pub fn lane(&self) -> Lane {
        if self.reader.is_some() { Lane::Ring(self.wave.ring) } else { Lane::of(&self.target) }
    }
}

/// What runs one change at a time: a ring for each app, or a cell that quarantine has taken out of its ring.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    Ring(usize),
    Cell(CellName),
}

impl Lane {
    pub fn of(target: &Target) -> Self {
        if target.quarantined {
            Self::Cell(target.name.cell.clone())
        } else {
            Self::Ring(target.ring)
        }
    }
}

#[derive(Clone, Debug)]
pub enum Operation {
    /// Make these of the change's own edits.
    Edit {
        kind: Kind,
        parts: Vec<Arc<Part>>,
    },
    Undo(Arc<Undo>),
    Replay(Arc<Replay>),
    /// Edit nothing; run these stages and the checks.
    Reconcile(Stages),
    /// The task's cell is the new one.
    Create {
        from: Arc<Target>,
        edits: Arc<Edits>,
    },
    Relocate {
        ring: usize,
    },
    Remove,
    /// Out of quarantine, back to its ring.
    Return,
    /// The change must stop when it arrives here.
    Refuse(Arc<Error>),
}

impl Operation {
    /// Whether it makes some change's edits, or takes them back.
    pub fn is_an_edit(&self) -> bool {
        matches!(self, Self::Edit { .. } | Self::Replay(_) | Self::Undo(_))
    }

    pub fn refuse(error: Error) -> Self {
        Self::Refuse(Arc::new(error))
    }
}

/// Gives a cell its earlier values back.
#[derive(Clone, Debug)]
pub struct Undo {
    pub reverted: ChangeId,
    pub revert: ChangeId,
    pub kind: Kind,
    pub writes: Vec<FileWrite>,
    /// The ledger entries that come back with them.
    pub entries: Vec<Entry>,
    /// Changes that were reverted while the undone one had written over them. Their values do not
    /// come back.
    pub earlier: Vec<ChangeId>,
    /// What it leaves, as something else has written there since.
    pub left: Vec<Place>,
}

/// Gives a cell a change that it missed.
#[derive(Debug)]
pub struct Replay {
    pub change: Arc<Change>,
    /// The change's parts, less those that something younger makes pointless.
    pub parts: Vec<Arc<Part>>,
    /// The ring that the cell catches up with.
    pub ring: usize,
    pub options: CatchUp,
    /// Older changes whose filters left the cell out when their turn came.
    pub filtered: Vec<ChangeId>,
}

/// Why a change passes a cell by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Skip {
    Quarantined,
    Pinned,
    Filtered,
    /// These younger changes have written there, each some of its fields.
    Superseded(BTreeSet<ChangeId>),
    /// This younger change has written there, and may yet fail and be reverted.
    Overtaking(ChangeId),
    /// Its fields were edited by hand there, after it was queued.
    EditedByHand,
    /// A revert leaves it, as something else has written there since.
    Rewritten,
    /// The change names the cell that this one has since been renamed or copied from.
    Unnamed,
}

impl Skip {
    /// Whether the cell gets the change later, by `restore` or `unpin`.
    pub fn is_caught_up_on(&self) -> bool {
        matches!(self, Self::Quarantined | Self::Pinned)
    }
    /// Whether something younger stands in the change's place there.
    pub fn is_overtaken(&self) -> bool {
        matches!(self, Self::Superseded(_) | Self::Overtaking(_) | Self::EditedByHand)
    }
}

#[derive(Clone, Debug)]
pub struct Skipped {
    pub target: TargetId,
    pub wave: Wave,
    pub why: Skip,
}

/// How the tasks are taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pace {
    /// Wave by wave, in the ring's steps, with waits and witnesses.
    Rings,
    /// A ring at a time, without waits, past freezes, and round any cell that is held up.
    AtOnce,
    /// Only the next is known, as each depends on the one before.
    #[default]
    OneByOne,
}

/// All that a change has yet to do, in order, and the cells that it passes by.
#[derive(Clone, Debug, Default)]
pub struct Expansion {
    pub tasks: Vec<Task>,
    pub skipped: Vec<Skipped>,
    pub pace: Pace,
}

impl Expansion {
    /// The one step that is known so far.
    pub fn step(tasks: impl IntoIterator<Item = Task>) -> Self {
        Self { tasks: tasks.into_iter().collect(), ..Self::default() }
    }

    /// The wave of each task, in order.
    pub fn waves(&self) -> impl Iterator<Item = Wave> {
        self.tasks.iter().map(|task| task.wave)
    }

    pub fn next_within(&self, reach: &Reach) -> Option<Wave> {
        self.waves().find(|wave| wave.within(reach))
    }

    /// Whether it passes by a cell that will catch up on it.
    pub fn leaves_one_behind(&self) -> bool {
        self.skipped.iter().any(|skipped| skipped.why.is_caught_up_on())
    }
}

impl Undo {
    /// The same for some of its files.
    pub fn only(mut self, is_wanted: impl Fn(&FileRef) -> bool) -> Self {
        self.writes.retain(|wrote| is_wanted(&wrote.file));
        self.entries.retain(|entry| is_wanted(&entry.wrote.file));
        self
    }
}

impl Lane {
    /// The part of the lane that the app claims. In quarantine, all apps take turns.
    pub fn part(&self, app: &AppName) -> AppName {
        if matches!(self, Self::Ring(_)) { app.clone() } else { AppName::default() }
    }
}
