//! Who goes: gives each ring to one change, and says why the others wait.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::jobs::{self, Job};
use super::lens::{Lens, fields_of};
use super::observed::Observed;
use super::perform::{Performed, keep_unique, perform_all};
use super::problems::Problems;
use super::record::Event;
use super::schedule::{Stance, assess};
use super::task::{Lane, Operation, Pace, Task};
use super::waiting::Waiting;
use super::watch::{Probe, Watch};
use crate::error::Result;
use crate::state::{Action, Change, ChangeId, Kind, Priority, ReviewState, World};

#[derive(Clone, Debug)]
pub enum Act {
    /// Commit what `record` makes of it, then plan again: the rest of the plan is out of date.
    Record(Event),
    Launch(Job),
    Probe(Probe),
    /// Merge this change's MR.
    Merge(ChangeId),
    /// This intent is on main with no progress. Find the MR that brought it.
    Adopt(ChangeId),
}

impl Act {
    /// Whether it records what a stage or check came to, which holds whatever has happened since.
    pub fn is_result(&self) -> bool {
        matches!(
            self,
            Self::Record(Event::Passed { .. } | Event::Failed { .. } | Event::Landed { .. })
        )
    }
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub acts: Vec<Act>,
    /// Every change that is not here is moving, or is about to.
    pub waiting: BTreeMap<ChangeId, Waiting>,
}

impl Plan {
    /// When the first timer, freeze or window ends.
    pub fn wake(&self) -> Option<Timestamp> {
        self.waiting.values().filter_map(Waiting::until).min()
    }

    /// The changes that an error in planning stops.
    pub fn blocked(&self) -> Vec<(ChangeId, crate::error::Error)> {
        let each = self.waiting.iter();
        each.filter_map(|(id, waiting)| {
            if let Waiting::Blocked(error) = waiting {
                Some((id.clone(), error.clone()))
            } else {
                None
            }
        })
        .collect()
    }

    /// Takes out the first event to record.
    pub fn take_event(&mut self) -> Option<Event> {
        let position = self.acts.iter().position(|act| matches!(act, Act::Record(_)))?;
        if let Act::Record(event) = self.acts.remove(position) { Some(event) } else { None }
    }
}

struct Contender<'a> {
    change: &'a Arc<Change>,
    stance: Stance,
}

pub fn plan(world: &World, seen: &Observed, now: Timestamp) -> Result<Plan> {
    let mut plan = Plan { acts: jobs::attempts(world, seen), ..Plan::default() };
    let mut lanes = BTreeMap::<Lane, Vec<Contender<'_>>>::new();
    let mut ordinary = Vec::new();
    for change in world.queue() {
        let stance = assess(world, change, seen, now);
        let lane = match stance {
            Stance::Act(act) => {
                plan.acts.push(act);
                continue;
            }
            Stance::Idle(waiting) => {
                plan.waiting.insert(change.id.clone(), waiting);
                continue;
            }
            Stance::Troubled { waiting, probe } => {
                plan.acts.extend(probe.map(Act::Probe));
                plan.waiting.insert(change.id.clone(), waiting);
                continue;
            }
            Stance::Quiet => {
                ordinary.push(change);
                continue;
            }
            Stance::Holding { ring, .. } => Lane::Ring(ring),
            Stance::Open { ref lane, .. } | Stance::Ready { ref lane, .. } => lane.clone(),
        };
        lanes.entry(lane).or_default().push(Contender { change, stance });
    }
    let mut busy = busy_lanes(world, seen);
    for (lane, mut contenders) in lanes {
        let working = busy.get(&lane).cloned();
        contenders.sort_by_key(|contender| rank(world, &lane, contender, working.as_ref()));
        skip_superseded(world, &lane, &mut contenders);
        let mut turn = Turn { world, seen, now, lane: &lane, working, taken: None };
        for contender in contenders {
            let change = contender.change;
            if matches!(contender.stance, Stance::Open { .. }) {
                busy.entry(lane.clone()).or_insert(change.id.clone());
            }
            if turn.offer(contender, &mut plan) == Offered::Ordinary {
                ordinary.push(change);
            }
        }
    }
    hold_for_merge(world, &ordinary, busy.into_values().next(), &mut plan);
    Ok(plan)
}

/// The lanes in which a stage or check runs, and for which change.
fn busy_lanes(world: &World, seen: &Observed) -> BTreeMap<Lane, ChangeId> {
    let running = seen.running().map(|job| (&job.cell, &job.turn.change));
    let recorded = world.ledger.accounts.iter().filter(|_| !seen.assume_success);
    let recorded =
        recorded.filter_map(|(cell, account)| Some((cell, &account.attempt.as_ref()?.turn.change)));
    let lanes = running
        .chain(recorded)
        .filter_map(|(cell, id)| Some((Lane::of(world.fleet.get(cell)?), id.clone())));
    lanes.collect()
}

fn holds(world: &World, lane: &Lane, change: &Change) -> bool {
    matches!(lane, Lane::Ring(ring) if change.progress.holding.as_ref() == Some(world.config.ring_name(*ring)))
}

/// Lower goes first. The sort is stable, and the queue is oldest first.
fn rank(
    world: &World,
    lane: &Lane,
    contender: &Contender<'_>,
    working: Option<&ChangeId>,
) -> (u8, Priority) {
    let (change, priority) = (contender.change, contender.change.intent.priority);
    let class = match contender.stance {
        Stance::Open { .. } if working == Some(&change.id) => 0,
        Stance::Ready { pace: Pace::AtOnce, .. } => 1,
        Stance::Open { .. } => 2,
        _ => match (priority == Priority::Critical, holds(world, lane, change)) {
            (true, true) => 3,
            (true, false) => 4,
            (false, true) => 5,
            (false, false) => 6,
        },
    };
    (class, priority)
}

/// Gives the turn of a deployment to the newest one that is ready to rewrite all of it.
fn skip_superseded(world: &World, lane: &Lane, contenders: &mut [Contender<'_>]) {
    let deployment =
        |contender: &Contender<'_>| match (&contender.stance, contender.change.action()) {
            (Stance::Ready { tasks, .. }, Action::Update(update)) => {
                let first = tasks
                    .first()
                    .filter(|task| matches!(task.operation, Operation::Edit(Kind::Deployment)));
                Some((first?.clone(), fields_of(update, &update.edits)))
            }
            _ => None,
        };
    let on = matches!(lane, Lane::Ring(ring) if world.config.skip_superseded(*ring));
    let Some(first) = contenders.first().filter(|first| on && !holds(world, lane, first.change))
    else {
        return;
    };
    let Some((task, fields)) = deployment(first) else { return };
    let lens = Lens::new(world, &task.cell);
    let newest = contenders.iter().enumerate().filter(|(_, other)| {
        other.change.age() > first.change.age()
            && deployment(other).is_some_and(|(_, own)| lens.covers(&own, &fields))
    });
    if let Some((position, _)) = newest.max_by_key(|(_, other)| other.change.age()) {
        contenders[..=position].rotate_right(1);
    }
}

/// One lane, offered to its contenders in order of rank.
struct Turn<'a> {
    world: &'a World,
    seen: &'a Observed,
    now: Timestamp,
    lane: &'a Lane,
    /// The change whose jobs run there. Nothing interrupts them.
    working: Option<ChangeId>,
    taken: Option<ChangeId>,
}

#[derive(PartialEq, Eq)]
enum Offered {
    /// It is an ordinary MR's turn to be merged.
    Ordinary,
    Answered,
}

impl Turn<'_> {
    fn offer(&mut self, Contender { change, stance }: Contender<'_>, plan: &mut Plan) -> Offered {
        let id = change.id.clone();
        let open = matches!(stance, Stance::Open { .. });
        let other =
            self.taken.clone().or(self.working.clone().filter(|working| !open || *working != id));
        let waiting = match (stance, other) {
            (Stance::Holding { waiting, probe, .. }, _) => {
                plan.acts.extend(probe.map(Act::Probe));
                Some(waiting)
            }
            (_, Some(with)) => Some(match self.lane {
                Lane::Ring(ring) => {
                    Waiting::RingBusy { ring: self.world.config.ring_name(*ring).clone(), with }
                }
                Lane::Cell(cell) => Waiting::CellBusy { cell: cell.clone(), with },
            }),
            (Stance::Open { cells, .. }, None) => {
                plan.acts.extend(jobs::launches(
                    self.world, change, self.lane, &cells, self.seen, self.now,
                ));
                None
            }
            (Stance::Ready { .. }, None)
                if change.is_unmerged() && matches!(change.action(), Action::Merge(_)) =>
            {
                self.taken = Some(id);
                return Offered::Ordinary;
            }
            (Stance::Ready { tasks, watch, .. }, None) => {
                match (self.work(change, &tasks), watch) {
                    (Err(error), _) => {
                        plan.waiting.insert(id, Waiting::Blocked(error));
                        return Offered::Answered;
                    }
                    (Ok(_), Watch::Wanted(probe)) => {
                        plan.acts.extend(probe.map(Act::Probe));
                        Some(Waiting::Checking)
                    }
                    (Ok(_), _) if change.is_unmerged() => {
                        plan.acts.push(Act::Merge(id.clone()));
                        None
                    }
                    (Ok(work), _) => {
                        plan.acts.push(Act::Record(Event::Start { change: id.clone(), work }));
                        None
                    }
                }
            }
            (Stance::Act(_) | Stance::Idle(_) | Stance::Troubled { .. } | Stance::Quiet, None) => {
                None
            }
        };
        if self.working.as_ref().is_none_or(|working| *working == id) {
            self.taken.get_or_insert(id.clone());
        }
        plan.waiting.extend(waiting.map(|waiting| (id, waiting)));
        Offered::Answered
    }

    fn work(&self, change: &Change, tasks: &[Task]) -> Result<Vec<Performed>> {
        if let Some(error) = self.seen.rejected.get(&change.id) {
            return Err(error.clone());
        }
        let prepared = self.seen.prepared.get(&change.id);
        let recall = |task: &Task| {
            prepared?
                .get(&task.cell.name)
                .filter(|done| Arc::ptr_eq(&done.task.cell, &task.cell))
                .cloned()
        };
        if let Some(work) = tasks.iter().map(recall).collect() {
            return Ok(work);
        }
        let mut problems = Problems::default();
        let work = problems.sift(tasks, perform_all(self.world, change, tasks));
        match problems.folded(&self.world.config).into_iter().next() {
            Some(error) => Err(error),
            None => keep_unique(self.world, &work).map(|()| work),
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
        let (Act::Record(Event::Start { change: id, .. }) | Act::Merge(id)) = act else {
            return true;
        };
        let urgent = world
            .changes
            .get(id)
            .is_some_and(|c| c.action().is_stop() || matches!(c.action(), Action::Revert(_)));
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
