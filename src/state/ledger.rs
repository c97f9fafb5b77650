//! For each cell: what is pending, and which change last wrote each path.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::stored::{Version, is_default};
use super::{ChangeId, Kind};
use crate::document::{Place, SourceText, Write};
use crate::fleet::{FileRef, PerApp, TargetId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ledger {
    pub format: Version,
    /// The age of the youngest change that has ended, so that a slow clock cannot author an older one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub youngest: Option<Timestamp>,
    /// The latest values to have been reverted, so that `update` can warn without reading history.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reverted: Vec<Entry>,
    /// The changes that ended last, and when, so that `status` can list them without reading history.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lately_ended: BTreeMap<ChangeId, Timestamp>,
    /// Their entries are stored apart, for each app.
    #[serde(with = "super::by_target::stored_together")]
    pub accounts: PerApp<Arc<Account>>,
    /// Until it is migrated, main has the entries in the same file as the rest, and what a cell has
    /// missed in its quarantine's.
    #[serde(skip)]
    pub is_format_1: bool,
}

/// For how long a change counts as lately ended, and how many do.
const LATELY: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);
const MOST_LATELY_ENDED: usize = 50;

impl Ledger {
    /// The changes that have ended in the last day, the latest first.
    pub fn ended_lately(&self, now: Timestamp) -> Vec<&ChangeId> {
        let mut all = Vec::from_iter(
            self.lately_ended.iter().filter(|(_, at)| now.duration_since(**at) < LATELY),
        );
        all.sort_by_key(|(_, at)| std::cmp::Reverse(**at));
        all.into_iter().take(MOST_LATELY_ENDED).map(|(id, _)| id).collect()
    }

    pub(super) fn note_ending(&mut self, id: &ChangeId, now: Timestamp) {
        self.lately_ended.insert(id.clone(), now);
        let kept = Vec::from_iter(self.ended_lately(now).into_iter().cloned());
        self.lately_ended.retain(|id, _| kept.contains(id));
    }
    pub fn entries(&self, target: &TargetId) -> &[Entry] {
        self.accounts.get(target).map_or(&[], |account| &account.entries)
    }

    pub fn pending(&self, target: &TargetId) -> Option<&Pending> {
        self.accounts.get(target)?.pending.as_ref()
    }

    pub fn joined(&self, target: &TargetId) -> Option<Timestamp> {
        self.accounts.get(target)?.joined
    }

    pub fn missed(&self, target: &TargetId) -> &[ChangeId] {
        self.accounts.get(target).map_or(&[], |account| &account.missed)
    }

    pub fn attempt(&self, target: &TargetId) -> Option<&Attempt> {
        self.accounts.get(target)?.attempt.as_ref()
    }

    /// By cell, and then by app.
    pub fn attempts(&self) -> impl Iterator<Item = (TargetId, &Attempt)> {
        let found = self.accounts.find(|account| account.attempt.is_some()).into_iter();
        found.filter_map(|(target, account)| Some((target, account.attempt.as_ref()?)))
    }

    pub fn account(&mut self, target: &TargetId) -> &mut Account {
        Arc::make_mut(self.accounts.get_or_default(target))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Account {
    #[serde(skip_serializing_if = "is_default")]
    pub pending: Option<Pending>,
    #[serde(skip_serializing_if = "is_default")]
    pub attempt: Option<Attempt>,
    #[serde(skip_serializing_if = "is_default")]
    pub entries: Vec<Entry>,
    /// When it joined the fleet, unless it was there from the start. A name can be used again, and
    /// this tells the cell from the ones that had it before.
    #[serde(skip_serializing_if = "is_default")]
    pub joined: Option<Timestamp>,
    /// The cells that it was copied or renamed from, nearest first. Their past is its own.
    #[serde(skip_serializing_if = "is_default")]
    pub formerly: Vec<Ancestor>,
    /// The ended changes that its ring passed while it was in quarantine, or pinned.
    #[serde(skip_serializing_if = "is_default")]
    pub missed: Vec<ChangeId>,
}

impl Account {
    pub(super) fn has_only_entries(&self) -> bool {
        let Self { pending, attempt, joined, formerly, missed, entries } = self;
        let is_bare = pending.is_none() && attempt.is_none() && joined.is_none();
        is_bare && formerly.is_empty() && missed.is_empty() && !entries.is_empty()
    }
    pub(super) fn without_entries(&self) -> Self {
        let Self { pending, attempt, joined, formerly, missed, entries: _ } = self;
        let (pending, attempt, formerly) = (pending.clone(), attempt.clone(), formerly.clone());
        Self {
            pending,
            attempt,
            joined: *joined,
            formerly,
            missed: missed.clone(),
            entries: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Ancestor {
    Original(TargetId),
    Joined { cell: TargetId, joined: Timestamp },
}

impl Ancestor {
    pub fn new(target: &TargetId, joined: Option<Timestamp>) -> Self {
        match joined {
            Some(joined) => Self::Joined { cell: target.clone(), joined },
            None => Self::Original(target.clone()),
        }
    }

    pub fn identity(&self) -> (&TargetId, Option<Timestamp>) {
        match self {
            Self::Original(target) => (target, None),
            Self::Joined { cell, joined } => (cell, Some(*joined)),
        }
    }
}

/// An edit that has not yet passed stages and checks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pending {
    pub change: ChangeId,
    pub kind: Kind,
    pub fields: Vec<Field>,
}

/// Says that a stage of this turn may be running elsewhere, where it would outlive the engine.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attempt {
    pub turn: Turn,
    /// The engine that may launch them. Only its clone knows which it did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by: Option<String>,
    /// None was launched before this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub since: Option<jiff::Timestamp>,
    /// The stage that `handle` is of.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stage: Option<String>,
    /// How to attach to its pipeline.
    #[serde(default, skip_serializing_if = "is_default")]
    pub handle: Option<String>,
}

/// One pass of a cell through its stages and checks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Turn {
    pub change: ChangeId,
    pub step: u32,
    pub retries: u32,
    /// The change that the stages are told about: the one replayed or settled, else `change`.
    pub of: ChangeId,
    pub kind: Kind,
}

/// The last write to one place, without what it replaced.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub change: ChangeId,
    pub age: Timestamp,
    pub wrote: FileWrite,
    /// For a `--replace`: the age of the change that last wrote the whole string.
    #[serde(default, skip_serializing_if = "is_default")]
    pub whole_age: Option<Timestamp>,
}

impl Entry {
    /// Oldest first. The rest makes the order the same however the entries were stored.
    pub fn order(&self, other: &Self) -> Ordering {
        fn key(entry: &Entry) -> impl Ord {
            let FileWrite { file, write, replaced } = &entry.wrote;
            (entry.age, &entry.change, file, &write.place, replaced.as_ref().map(|part| &part.old))
        }
        key(self).cmp(&key(other))
    }
}

/// A place in a cell's model, or in its `--file`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    #[serde(default, skip_serializing_if = "is_default")]
    pub file: FileRef,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileWrite {
    #[serde(default, skip_serializing_if = "is_default")]
    pub file: FileRef,
    pub write: Write,
    /// Set when it wrote only a part of the string.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replaced: Option<Box<Replacement>>,
}

/// The OLD and the NEW of a `--replace`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replacement {
    pub old: String,
    pub new: String,
}

impl Field {
    pub fn new(file: &FileRef, place: Place) -> Self {
        Self { file: file.clone(), place }
    }
}

impl FileWrite {
    pub fn new(file: &FileRef, write: Write) -> Self {
        Self { file: file.clone(), write, replaced: None }
    }

    pub fn fields(writes: &[Self]) -> Vec<Field> {
        writes.iter().map(Self::field).collect()
    }

    /// As the ledger keeps it, so that cells with different earlier values are stored together.
    pub fn without_past(&self) -> Self {
        let mut write = self.write.clone().digested();
        // An item that was taken out of a list is known only by what it was, and so are lines.
        let is_needed =
            write.place.item.is_some() && (write.after.is_none() || !write.place.is_value());
        write.before.take_if(|_| !is_needed);
        Self { file: self.file.clone(), write, replaced: self.replaced.clone() }
    }

    /// The write that would put the earlier value back.
    pub fn reversed(&self) -> Self {
        Self { write: self.write.reversed(), ..self.clone() }
    }

    /// Whether both leave one value in one place, however that is spelt.
    pub fn leaves_the_same_as(&self, other: &Self) -> bool {
        let value = |wrote: &Self| wrote.write.after.as_ref().map(SourceText::show);
        self.field() == other.field() && value(self) == value(other)
    }

    pub fn field(&self) -> Field {
        Field { file: self.file.clone(), place: self.write.place.clone() }
    }
}
