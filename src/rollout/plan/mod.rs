//! What is due now, and why each idle change waits.

pub mod act;
pub mod arbitration;
pub mod ending;
pub mod event;
pub mod gates;
pub mod health;
pub mod holdups;
pub mod job;
pub mod jobs;
pub mod next_move;
pub mod observed;
pub mod probe;
pub mod prospect;
pub mod shared_files;
pub mod waiting;
pub mod windows;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use self::act::{Act, Plan};
use self::arbitration::{Busy, Claims, Contender, Contest};
use self::event::Event;
use self::job::Work;
use self::next_move::{NextMove, assess};
use self::observed::Observed;
use self::waiting::Waiting;
use super::cell::hand_edits;
use super::policy::Policy;
use super::stops::{faults, pins};
use super::task::Lane;
use crate::error::Result;
use crate::state::{Change, ChangeId, ReviewState, World};

pub fn plan(world: &World, seen: &Observed, now: Timestamp) -> Result<Plan> {
    let mut plan = Plan::default();
    if faults::require_none(world, now).is_ok() {
        plan.acts.extend(
            hand_edits::roster_is_out_of_date(world).then_some(Act::Record(Event::CellsChanged)),
        );
        let expired = pins::expired(world, now).cloned();
        plan.acts.extend(expired.map(|change| Act::Record(Event::PinExpired { change })));
        plan.acts.extend(jobs::attempts(world, seen));
        plan.interrupts = jobs::pointless_checks(world, seen);
    }
    let mut lanes = BTreeMap::<Lane, Vec<Contender<'_>>>::new();
    let mut ordinary = Vec::new();
    for change in world.queue() {
        let next_move = assess(world, change, seen, now);
        let lane = match next_move {
            NextMove::Act(act) => {
                plan.acts.push(act);
                continue;
            }
            NextMove::Idle(waiting) => {
                plan.waiting.insert(change.id.clone(), waiting);
                continue;
            }
            NextMove::Troubled { waiting, probe } => {
                plan.acts.extend(probe.map(Act::Probe));
                plan.waiting.insert(change.id.clone(), waiting);
                continue;
            }
            NextMove::Quiet => {
                ordinary.push(change);
                continue;
            }
            NextMove::Holding { ring, .. } => Lane::Ring(ring),
            NextMove::Open { ref lane, .. } | NextMove::Ready { ref lane, .. } => lane.clone(),
        };
        let contender = Contender::new(world, &lane, change, next_move);
        lanes.entry(lane).or_default().push(contender);
    }
    let mut busy = busy_lanes(world, seen);
    let mut running = busy.values().flat_map(Claims::values).map(|other| other.with.clone()).next();
    claim_included_readers(world, &lanes, &mut busy);
    for (lane, contenders) in lanes {
        let working = busy.remove(&lane).unwrap_or_default();
        let open = contenders
            .iter()
            .find(|contender| matches!(contender.next_move, NextMove::Open { .. }));
        running = running.or(open.map(|open| open.change.id.clone()));
        ordinary
            .extend(Contest::new(world, seen, now, &lane, working).settle(contenders, &mut plan));
    }
    hold_for_merge(world, &ordinary, running, &mut plan);
    Ok(plan)
}

/// The lanes in which a stage or check runs, and for which change.
fn busy_lanes(world: &World, seen: &Observed) -> BTreeMap<Lane, Claims> {
    let running =
        seen.running().map(|job| (&job.target, &job.turn.change, job.work == Work::Checks));
    let recorded = world.ledger.accounts.iter().filter(|_| !seen.assume_success);
    let recorded = recorded.filter_map(|(target, account)| {
        Some((target, &account.attempt.as_ref()?.turn.change, false))
    });
    let mut lanes = BTreeMap::<Lane, Claims>::new();
    for (target, id, only_checks) in running.chain(recorded) {
        let Some(lane) = world.fleet.get(target).map(|target| Lane::of(target)) else { continue };
        let (part, claims) = (lane.part(&target.app), lanes.entry(lane).or_default());
        if !only_checks || !claims.contains_key(&part) {
            claims.insert(part, Busy { with: id.clone(), only_checks });
        }
    }
    lanes
}

/// A reader that was let in from quarantine goes with its ring. Nothing else may start on its cell meanwhile.
fn claim_included_readers(
    world: &World,
    lanes: &BTreeMap<Lane, Vec<Contender<'_>>>,
    busy: &mut BTreeMap<Lane, Claims>,
) {
    for Contender { change, next_move, .. } in lanes.values().flatten() {
        let NextMove::Open { lane: Lane::Ring(_), targets } = next_move else { continue };
        for target in targets
            .iter()
            .filter_map(|name| world.fleet.get(name))
            .filter(|target| target.quarantined)
        {
            let (lane, claim) =
                (Lane::of(target), Busy { with: change.id.clone(), only_checks: false });
            let part = lane.part(target.app());
            busy.entry(lane).or_default().insert(part, claim);
        }
    }
}

/// At an ordinary MR's turn, new steps hold back. When none runs, the merge is recorded, then made.
fn hold_for_merge(
    world: &World,
    ordinary: &[&Arc<Change>],
    running: Option<ChangeId>,
    plan: &mut Plan,
) {
    let merging =
        world.changes.values().find(|change| change.review_state() == Some(ReviewState::Merging));
    let Some(first) = merging.or(ordinary.iter().copied().min_by_key(|change| change.age())) else {
        return;
    };
    let held = Waiting::Merge { change: first.id.clone() };
    let mut running = running;
    plan.acts.retain(|act| {
        let id = match act {
            Act::Record(Event::Start { change: id, .. }) | Act::Merge(id) => id,
            // A step that is resumed or retried after the merge was recorded.
            Act::Record(Event::Launching { change: id, .. }) if merging.is_some() => id,
            Act::Launch(job) if merging.is_some() => &job.turn.change,
            _ => return true,
        };
        let urgent =
            world.changes.get(id).is_some_and(|change| Policy::of(change).passes_ordinary_merges);
        if *id == first.id || (urgent && merging.is_none()) {
            running = running.take().or(Some(id.clone()));
            return true;
        }
        plan.waiting.insert(id.clone(), held.clone());
        false
    });
    let others = ordinary.iter().filter(|change| change.id != first.id);
    plan.waiting.extend(others.map(|change| (change.id.clone(), held.clone())));
    match running {
        _ if merging.is_some() => {}
        Some(change) => drop(plan.waiting.insert(first.id.clone(), Waiting::Quiet { change })),
        None => plan.acts.push(Act::Record(Event::Merging { change: first.id.clone() })),
    }
}
