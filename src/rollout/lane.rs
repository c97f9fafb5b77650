//! Who goes: gives one ring to one of the changes that want it, and says why the others wait.

use std::sync::Arc;

use jiff::Timestamp;

use super::event::Event;
use super::jobs;
use super::lens::{Lens, fields_of};
use super::observed::Observed;
use super::perform::{Performed, perform_all};
use super::plan::{Act, Plan};
use super::problems::Problems;
use super::schedule::Stance;
use super::task::{Lane, Operation, Pace, Task};
use super::unique::keep_unique;
use super::waiting::Waiting;
use super::watch::Watch;
use crate::error::Result;
use crate::state::{Action, Change, ChangeId, Kind, Priority, World};

pub struct Contender<'a> {
    pub change: &'a Arc<Change>,
    pub stance: Stance,
}

/// One lane, offered to its contenders in order of rank.
pub struct Contest<'a> {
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

impl<'a> Contest<'a> {
    pub fn new(
        world: &'a World,
        seen: &'a Observed,
        now: Timestamp,
        lane: &'a Lane,
        working: Option<ChangeId>,
    ) -> Self {
        Self { world, seen, now, lane, working, taken: None }
    }

    /// Returns the ordinary MRs whose turn it is to be merged.
    pub fn settle<'c>(
        mut self,
        mut contenders: Vec<Contender<'c>>,
        plan: &mut Plan,
    ) -> Vec<&'c Arc<Change>> {
        contenders
            .sort_by_key(|contender| rank(self.world, self.lane, contender, self.working.as_ref()));
        skip_superseded(self.world, self.lane, &mut contenders);
        let ordinary = contenders.into_iter().filter_map(|contender| {
            let change = contender.change;
            (self.offer(contender, plan) == Offered::Ordinary).then_some(change)
        });
        ordinary.collect()
    }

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
    let change = contender.change;
    let priority = contender.change.intent.priority;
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
