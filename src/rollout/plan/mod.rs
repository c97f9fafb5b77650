//! The scheduler: what is due now, and why each idle change waits.
//!
//! Read it in this order:
//!
//! 1. [`plan`], below, is one whole turn.
//! 2. [`rules`] says what one change would do if it had the fleet to itself. It goes on in
//!    [`ring_rules`] for an update, and in [`unpaced_rules`] for a revert or a single cell.
//! 3. [`step`] chooses the cells of a step.
//! 4. [`arbitration`] gives each ring to one of the changes that want it, in the order of [`rank`].
//! 5. [`step_start`] works out the winner's edits, and asks its gates.
//!
//! Every reason to wait is a variant of [`waiting::Waiting`].

pub mod act;
mod after;
mod arbitration;
pub mod attempts;
pub mod comparison;
pub mod ending;
pub mod event;
mod gates;
pub mod health;
mod holdups;
pub mod job;
pub mod jobs;
mod lanes;
mod next_move;
pub mod observed;
mod ordinary_merges;
mod pending;
pub mod probe;
pub mod prospect;
mod rank;
mod ring_rules;
mod rules;
mod shared_files;
mod step;
mod step_start;
mod unpaced_rules;
pub mod untested;
pub mod waiting;
pub mod windows;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use self::act::{Act, Plan};
use self::arbitration::Arbiter;
use self::event::Event;
use self::lanes::Contender;
use self::next_move::{NextMove, Situation};
use self::observed::Observed;
use self::waiting::Waiting;
use super::cell::hand_edits;
use super::stops::{faults, pins};
use super::task::Lane;
use crate::error::Result;
use crate::state::{Change, World};

pub fn plan(world: &World, seen: &Observed, now: Timestamp) -> Result<Plan> {
    let mut plan = Plan::default();
    if faults::require_none(world, now).is_ok() {
        keep_the_records_true(world, seen, now, &mut plan);
    }
    let Queue { by_lane, mut ordinary } = ask_each_change(world, seen, now, &mut plan);
    let mut working = lanes::working(world, seen);
    let running = lanes::some_running_change(&working, &by_lane);
    lanes::claim_included_readers(world, &by_lane, &mut working);
    for (lane, contenders) in by_lane {
        let arbiter =
            Arbiter::new(world, seen, now, &lane, working.remove(&lane).unwrap_or_default());
        ordinary.extend(arbiter.settle(contenders, &mut plan));
    }
    ordinary_merges::make_room(world, &ordinary, running, &mut plan);
    Ok(plan)
}

/// What belongs to no change's turn. It comes first, because the engine commits only the first
/// event of a plan, and no step may be chosen from records that are out of date.
fn keep_the_records_true(world: &World, seen: &Observed, now: Timestamp, plan: &mut Plan) {
    if hand_edits::roster_is_out_of_date(world) {
        plan.acts.push(Act::Record(Event::CellsChanged));
    }
    if let Some(change) = pins::expired(world, now).cloned() {
        plan.acts.push(Act::Record(Event::PinExpired { change }));
    }
    plan.acts.extend(attempts::upkeep(world, seen));
    plan.interrupts = jobs::pointless_checks(world, seen);
}

/// The changes whose next move depends on the others.
#[derive(Default)]
struct Queue<'a> {
    /// Oldest first.
    by_lane: BTreeMap<Lane, Vec<Contender<'a>>>,
    /// The ordinary MRs that could be merged now.
    ordinary: Vec<&'a Arc<Change>>,
}

/// A move that needs no ring goes straight into the plan.
fn ask_each_change<'a>(
    world: &'a World,
    seen: &Observed,
    now: Timestamp,
    plan: &mut Plan,
) -> Queue<'a> {
    let mut queue = Queue::default();
    for change in world.queue() {
        match rules::next_move(&Situation { world, change, seen, now }) {
            NextMove::Act(act) => plan.acts.push(act),
            NextMove::Wait(waiting, probe) => {
                // An alarm may clear within the soak, so `run --wait` stays for as long as that lasts.
                if matches!(&waiting, Waiting::Unhealthy(sick) if sick.is_comparison) {
                    let ends =
                        change.progress.timers.values().map(|timers| timers.soak.max(timers.wait));
                    plan.ask_again = ends.filter(|end| now < *end).chain(plan.ask_again).min();
                }
                plan.wait(&change.id, waiting, probe);
            }
            NextMove::MergeWhenQuiet => queue.ordinary.push(change),
            NextMove::InLane(lane, wish) => {
                let contender = Contender::new(world, &lane, change, wish);
                queue.by_lane.entry(lane).or_default().push(contender);
            }
        }
    }
    queue
}
