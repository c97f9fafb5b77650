//! How far a change has come: cells reached, their earlier values, timers and events.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::event::EndState;
use super::ledger::{Entry, FileWrite, Pending};
use super::stand::Stand;
use super::stored::{Version, is_default};
use super::{ByTarget, ChangeId, Kind, LogEvent, Revert};
use crate::config::{RingName, Tier};
use crate::digest::Fingerprint;
use crate::document::Place;
use crate::fleet::{CellName, TargetId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Progress {
    pub format: Version,
    /// Orders it against other changes. Set when anything is first recorded about it.
    pub age: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub review: Option<MrRecord>,
    /// What promotions have opened, beyond the intent's own reach.
    #[serde(default, skip_serializing_if = "is_default")]
    pub promoted: BTreeMap<RingName, Tier>,
    /// Groups that a promotion let it leave, though no cell there had passed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waived: BTreeSet<(RingName, Tier)>,
    /// How many steps have started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: u32,
    #[serde(flatten)]
    pub(super) stand: Stand,
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: Option<Pause>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub timers: BTreeMap<RingName, Timers>,
    /// When a promotion last overrode the freezes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overrode_freeze: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub visits: ByTarget<Visit>,
    /// The cells that it passes by, as its fields were edited by hand there after it was queued.
    #[serde(default, skip_serializing_if = "is_default")]
    pub edited_by_hand: BTreeSet<TargetId>,
    /// While an ordinary MR is being merged: what each of its cells held just before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub before_merge: BTreeMap<TargetId, Fingerprint>,
    /// The shared files that it has written. A cell that comes to read one later has it already.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared: BTreeSet<String>,
    /// The readers of shared files that promotions have let in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub included: BTreeSet<CellName>,
    /// While there is one, the change is failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failures: BTreeMap<TargetId, Failure>,
    /// A cell behind it that was sick when last checked. The change waits, and has not failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unhealthy: Option<Sickness>,
    /// The changes that it replaced before they got past a comparison. Its own starts before them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub builds_on: BTreeSet<ChangeId>,
    /// For each app: the other changes that every cell held when it passed this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tried_with: BTreeMap<crate::config::AppName, BTreeSet<ChangeId>>,
    /// The rings that `promote --now` has let it into without one of those.
    #[serde(default, skip_serializing_if = "is_default")]
    pub accepted: BTreeSet<(RingName, ChangeId)>,
    /// The gate that was closed to its next step when it was last asked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaited: Option<Awaited>,
    /// The gates and comparisons that promotions have let it past.
    #[serde(default, skip_serializing_if = "is_default")]
    pub passed_gates: BTreeSet<String>,
    /// In rings whose `order` is varied: the cells that go first, as chosen before the first step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub canaries: BTreeMap<RingName, Vec<CellName>>,
    /// The cells that `on_failure` has quarantined for it, by ring.
    #[serde(default, skip_serializing_if = "is_default")]
    pub given_up: BTreeMap<RingName, usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reverts: BTreeMap<ChangeId, Revert>,
    /// The changes that have ended without reaching some cell, as this one had written there first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overtook: BTreeSet<ChangeId>,
    /// The ended changes that a cell may have to catch up on. For a move, those that its new ring
    /// has passed. For a revert, those that the reverted change had overtaken.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backlog: Vec<ChangeId>,
    /// The comments that have been answered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub comments: BTreeSet<u64>,
    #[serde(default)]
    pub events: Vec<LogEvent>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended: Option<Ending>,
}

/// A change's MR.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MrRecord {
    pub number: u64,
    pub url: String,
    pub head: String,
    pub state: ReviewState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReviewState {
    /// Open. It is in the queue only in memory.
    Offered,
    /// Recorded on main, and about to be merged.
    Merging,
    Merged,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pause {
    /// The last step that a person has let run.
    pub through_step: u32,
    /// The engine has paused it, because someone took its records back with git.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_taken_back: bool,
}

/// Both start when a step ends. Which one counts depends on where the next step is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timers {
    pub wait: Timestamp,
    pub soak: Timestamp,
}

/// What a change did on one cell.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Visit {
    pub ring: RingName,
    pub tier: Tier,
    /// Where the change gives each ring its own edits: the ring whose edits the cell got.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parts_of: Option<RingName>,
    /// As in the cell's account.
    #[serde(default, skip_serializing_if = "is_default")]
    pub joined: Option<Timestamp>,
    pub step: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: u32,
    /// It passed, but its value was gone again before the ring's wait and soak were over, or while
    /// the change waited for its health.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut_short: bool,
    /// It began in quarantine, so quarantine does not hold it up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_quarantine: bool,
    pub state: VisitState,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stages: Stages,
    /// The change that it replays or settles, when that is another.
    #[serde(default, skip_serializing_if = "is_default")]
    pub of: Option<ChangeId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub writes: Vec<FileWrite>,
    /// The ledger entries that a revert gives back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub displaced: Vec<Entry>,
}

impl Visit {
    /// Whether it wrote a file as a whole, and so may have put its app on the cell or taken it off.
    pub fn writes_a_whole_file(&self) -> bool {
        self.writes.iter().any(|wrote| wrote.write.place == Place::file())
    }

    pub fn runs_every_stage(&self) -> bool {
        self.stages == Stages::All || (self.stages == Stages::ForKind && self.kind == Kind::Config)
    }

    /// Whether what is pending is up to this visit, which the change `by` makes.
    pub fn answers_for(&self, by: &ChangeId, pending: &Pending) -> bool {
        pending.change == *by || Some(&pending.change) == self.of.as_ref()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum VisitState {
    /// The cell holds the edit, from an ordinary MR or under another name, and its step is to come.
    Due,
    Started,
    Failed,
    Passed,
    /// The cell has the change, by way of a restore, a repair or a copy. That does not count as
    /// proof that its ring has passed it.
    Had,
    Superseded,
    Reverted,
}

impl VisitState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Due | Self::Started | Self::Failed)
    }
}

/// Which stages a visit runs before its checks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stages {
    /// All, but for a deployment not those with `deployments = false`.
    #[default]
    ForKind,
    All,
    Only(String),
    None,
}

impl Stages {
    /// Whether a cell matches its model once they have run.
    pub fn reconcile(&self) -> bool {
        matches!(self, Self::ForKind | Self::All)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Failure {
    /// Such as `stage configure` or `check ready`.
    pub what: String,
    pub message: String,
    /// The end of its output.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tail: String,
    /// A pipeline's URL, or a file on the engine's machine.
    #[serde(default, skip_serializing_if = "is_default")]
    pub log: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Awaited {
    pub gate: String,
    pub cell: TargetId,
    pub message: String,
    pub at: Timestamp,
}

/// A cell, and the check that it fails.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sickness {
    pub cell: TargetId,
    pub failure: Failure,
    /// It is the changed cells together that fail the check's `compare`, and `cell` is one of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_comparison: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ending {
    pub state: EndState,
    /// The rings that had passed it, each up to a tier. A cell that catches up replays by this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub passed: BTreeMap<RingName, Tier>,
    /// How many cells of each ring it was meant for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub totals: BTreeMap<RingName, usize>,
}

impl Progress {
    /// The ring of the step that has started and not yet ended.
    pub fn stepping(&self) -> Option<&RingName> {
        self.stand.stepping()
    }

    /// The ring that it claims.
    pub fn holding(&self) -> Option<&RingName> {
        self.stand.holding()
    }

    /// Returns the step's number.
    pub fn start_step(&mut self, ring: &RingName, claims: bool) -> u32 {
        self.stand = Stand::Stepping { ring: ring.clone(), claims };
        (self.unhealthy, self.awaited) = (None, None);
        self.steps += 1;
        self.steps
    }

    /// With `keeps`, its claim lasts through the timers.
    pub fn end_step(&mut self, timers: Option<Timers>, keeps: bool) {
        if let Stand::Stepping { ring, claims } = std::mem::take(&mut self.stand) {
            self.timers.extend(timers.map(|timers| (ring.clone(), timers)));
            if claims && keeps {
                self.stand = Stand::Holding(ring);
            }
        }
    }

    /// Gives up its claim, and returns the ring. A step that has started stays open.
    pub fn let_go(&mut self) -> Option<RingName> {
        let held = self.holding().cloned();
        self.stand = self
            .stepping()
            .map_or(Stand::Free, |ring| Stand::Stepping { ring: ring.clone(), claims: false });
        held
    }

    pub fn pause(&mut self) {
        self.paused = Some(Pause::default());
        if self.stepping().is_none() {
            self.let_go();
        }
    }

    /// A step that has started still runs to its end.
    pub fn pause_after_this_step(&mut self) {
        self.paused.get_or_insert(Pause { through_step: self.steps, is_taken_back: false });
    }

    pub fn resume(&mut self) {
        self.paused = None;
    }

    /// Starts the failed visits again, even if it is paused.
    pub fn retry(&mut self, failed: &[TargetId]) {
        self.failures.clear();
        let mut stepping = self.stepping().cloned();
        for target in failed {
            if let Some(visit) = self.visits.edit(target) {
                visit.state = VisitState::Started;
                visit.retries += 1;
                stepping.get_or_insert(visit.ring.clone());
            }
        }
        if let Some(ring) = stepping {
            self.stand = Stand::Stepping { ring, claims: true };
        }
        if let Some(pause) = &mut self.paused {
            pause.through_step = pause.through_step.max(self.steps);
        }
    }

    pub fn end(&mut self, ending: Ending) {
        (self.stand, self.paused, self.unhealthy) = (Stand::Free, None, None);
        self.timers.clear();
        self.backlog.clear();
        self.canaries.clear();
        self.tried_with.clear();
        self.accepted.clear();
        self.awaited = None;
        self.ended = Some(ending);
    }
}
