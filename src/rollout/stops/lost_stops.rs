//! The stops that main held at one commit, and which of them a later main lacks.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::fleet::CellName;
use crate::state::{Action, Change, ChangeId, EndState, Freeze, World};

/// How long a change that was cancelled or reverted is remembered.
const MEMORY: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Stops {
    freezes: BTreeMap<ChangeId, Freeze>,
    quarantines: BTreeSet<CellName>,
    /// The changes whose pins and bans were in force.
    #[serde(default)]
    holds: BTreeSet<ChangeId>,
    /// The changes that were paused, failed, cancelled or reverted.
    changes: BTreeSet<ChangeId>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Sighting {
    pub commit: String,
    pub stops: Stops,
    /// The changes under way. One that is gone next time may have been cancelled.
    open: BTreeSet<ChangeId>,
    /// The age of the youngest change that had ended.
    youngest: Option<Timestamp>,
    /// How many steps each change under way had started.
    #[serde(default)]
    steps: BTreeMap<ChangeId, u32>,
}

fn is_stopped(change: &Change, now: Timestamp) -> bool {
    let progress = &change.progress;
    match change.end_state() {
        Some(EndState::Cancelled | EndState::Reverted) => {
            progress.events.last().is_some_and(|last| now.duration_since(last.at) < MEMORY)
        }
        Some(EndState::Done | EndState::Superseded) => false,
        None => {
            progress.paused.is_some()
                || !progress.failures.is_empty()
                || !progress.reverts.is_empty()
        }
    }
}

impl Sighting {
    /// The stops that main holds at this commit. Of history, it reads only the changes that
    /// `earlier` names.
    pub fn of(world: &World, commit: String, earlier: &[Self], now: Timestamp) -> Self {
        let named = earlier.iter().flat_map(|seen| seen.open.iter().chain(&seen.stops.changes));
        let ids: BTreeSet<_> = named.chain(world.changes.keys()).collect();
        let stopped =
            |id: &&ChangeId| matches!(world.find(id), Ok(Some(change)) if is_stopped(&change, now));
        let stops = Stops {
            freezes: world.freezes.clone(),
            quarantines: world.quarantines.keys().cloned().collect(),
            holds: world.pins.keys().chain(world.bans.keys()).cloned().collect(),
            changes: ids.into_iter().filter(stopped).cloned().collect(),
        };
        let open = world.changes.keys().cloned().collect();
        let steps =
            world.changes.iter().map(|(id, change)| (id.clone(), change.progress.steps)).collect();
        Self { commit, stops, open, youngest: world.ledger.youngest, steps }
    }

    /// Whether the change had come further, so that the engine would now repeat its steps.
    fn was_further(&self, world: &World, change: &Change) -> bool {
        let had_ended = !self.open.contains(&change.id)
            && world.ledger.youngest < self.youngest
            && Some(change.age()) <= self.youngest;
        had_ended || self.steps.get(&change.id).is_some_and(|steps| change.progress.steps < *steps)
    }

    /// In words, each stop that would still hold something back and that `world` lacks, and each
    /// change that would be rolled out a second time.
    pub fn missing_in(&self, world: &World, now: Timestamp) -> Vec<String> {
        let Stops { freezes, quarantines, holds, changes } = &self.stops;
        let holds = holds
            .iter()
            .filter(|id| !world.pins.contains_key(*id) && !world.bans.contains_key(*id));
        let freezes = freezes
            .iter()
            .filter(|(id, freeze)| !freeze.is_over(now) && !world.freezes.contains_key(*id));
        let freezes =
            freezes.map(|(_, freeze)| format!("the freeze by {} ({})", freeze.by, freeze.reason));
        let cells = quarantines
            .iter()
            .filter(|cell| world.fleet.cell(cell).is_ok_and(|target| !target.quarantined));
        let changes = changes
            .iter()
            .filter(|id| world.changes.get(*id).is_some_and(|change| !is_stopped(change, now)));
        let rewound = world.changes.values().filter(|change| {
            !self.stops.changes.contains(&change.id)
                && !is_stopped(change, now)
                && self.was_further(world, change)
        });
        freezes
            .chain(rewound.map(|change| format!("the progress of change {}", change.id.short())))
            .chain(holds.map(|id| format!("the stop {id}")))
            .chain(cells.map(|cell| format!("the quarantine of {cell}")))
            .chain(changes.map(|id| format!("the stop of change {}", id.short())))
            .collect()
    }

    /// Whether someone has since asked for every ring to go on.
    pub fn was_lifted_in(&self, world: &World) -> bool {
        world.history().unwrap_or_default().iter().any(|change| {
            matches!(change.action(), Action::Unfreeze { ring: None, apps, scheduled: false } if apps.is_empty())
                && Some(change.age()) > self.youngest
        })
    }
}
