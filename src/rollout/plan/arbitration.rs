//! Who goes: gives one ring to one of the changes that want it, and says why the others wait.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use jiff::Timestamp;

use super::act::{Act, Plan};
use super::event::Event;
use super::gates::Gate;
use super::health::Watch;
use super::next_move::NextMove;
use super::observed::Observed;
use super::prospect::Prospect;
use super::waiting::Waiting;
use super::{gates, jobs};
use crate::config::AppName;
use crate::error::Result;
use crate::fleet::TargetId;
use crate::rollout::cell::parts::{fields_of, fields_rewritten};
use crate::rollout::cell::view::CellView;
use crate::rollout::edit::cell_edit::edit_cells;
use crate::rollout::edit::outcome::CellEdit;
use crate::rollout::edit::problems::Problems;
use crate::rollout::edit::whole_step::judge_step;
use crate::rollout::expand::apps;
use crate::rollout::expand::apps::Apps;
use crate::rollout::policy::{Policy, Precedence};
use crate::rollout::task::{Lane, Operation, Task};
use crate::state::{Change, ChangeId, Kind, Priority, World};

pub struct Contender<'a> {
    pub change: &'a Arc<Change>,
    pub next_move: NextMove,
    /// It wants the lane for all of these at once, or not at all.
    pub apps: Apps,
}

impl<'a> Contender<'a> {
    pub fn new(world: &World, lane: &Lane, change: &'a Arc<Change>, next_move: NextMove) -> Self {
        let mut apps = apps::of(world, change);
        if let NextMove::Ready { tasks, .. } = &next_move {
            apps.extend(tasks.iter().map(|task| task.target.app().clone()));
        }
        Self { change, next_move, apps: apps.iter().map(|app| lane.part(app)).collect() }
    }
}

impl Lane {
    /// The part of the lane that the app claims. In quarantine, all apps take turns.
    pub fn part(&self, app: &AppName) -> AppName {
        if matches!(self, Self::Ring(_)) { app.clone() } else { AppName::default() }
    }
}

/// Who has each app's part of a lane.
pub type Claims = BTreeMap<AppName, Busy>;

/// The change that has a lane.
#[derive(Clone)]
pub struct Busy {
    pub with: ChangeId,
    /// No stage of it runs or is left, so a revert or a critical change need not wait.
    pub only_checks: bool,
}

/// One lane, offered to its contenders in order of rank.
pub struct Contest<'a> {
    world: &'a World,
    seen: &'a Observed,
    now: Timestamp,
    lane: &'a Lane,
    /// The changes whose jobs run there. Nothing interrupts a stage.
    working: Claims,
    taken: Claims,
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
        working: Claims,
    ) -> Self {
        Self { world, seen, now, lane, working, taken: Claims::new() }
    }

    /// Returns the ordinary MRs whose turn it is to be merged.
    pub fn settle<'c>(
        mut self,
        mut contenders: Vec<Contender<'c>>,
        plan: &mut Plan,
    ) -> Vec<&'c Arc<Change>> {
        contenders
            .sort_by_key(|contender| (self.rank(contender), contender.change.intent.priority));
        for apps in
            contenders.iter().map(|contender| contender.apps.clone()).collect::<BTreeSet<_>>()
        {
            skip_superseded(self.world, self.lane, &apps, &mut contenders);
        }
        let ordinary = contenders.into_iter().filter_map(|contender| {
            let change = contender.change;
            (self.offer(contender, plan) == Offered::Ordinary).then_some(change)
        });
        ordinary.collect()
    }

    fn only_checks(&self, Contender { change, next_move, .. }: &Contender<'_>) -> bool {
        matches!(next_move, NextMove::Open { targets, .. }
            if !self.seen.assume_success && jobs::only_checks_are_left(self.world, change, targets, self.seen, self.now))
    }

    /// The sort is stable, and the queue is oldest first.
    fn rank(&self, Contender { change, next_move, .. }: &Contender<'_>) -> Rank {
        let runs_a_stage =
            self.working.values().any(|busy| busy.with == change.id && !busy.only_checks);
        let critical = change.intent.priority == Priority::Critical;
        let precedence = Policy::of(change).precedence;
        match (next_move, self.lane) {
            (NextMove::Open { .. }, _) if runs_a_stage => Rank::Running,
            _ if precedence == Precedence::First => Rank::Revert,
            (NextMove::Open { .. }, _) => Rank::InAStep,
            (_, Lane::Cell(_))
                if precedence == Precedence::Unbroken && change.progress.steps > 0 =>
            {
                Rank::Restoring
            }
            _ => match (critical, holds(self.world, self.lane, change)) {
                (true, true) => Rank::CriticalHolder,
                (true, false) => Rank::Critical,
                (false, true) => Rank::Holder,
                (false, false) => Rank::Other,
            },
        }
    }

    fn offer(&mut self, contender: Contender<'_>, plan: &mut Plan) -> Offered {
        let only_checks = self.only_checks(&contender);
        let Contender { change, next_move, apps } = contender;
        let is_holding = matches!(next_move, NextMove::Holding { .. });
        let id = change.id.clone();
        let open = matches!(next_move, NextMove::Open { .. });
        let urgent = Policy::of(change).borrows;
        let is_in_the_way = |busy: &&Busy| !(urgent && busy.only_checks && busy.with != id);
        let taken = apps.iter().filter_map(|app| self.taken.get(app));
        let working = apps.iter().filter_map(|app| self.working.get(app));
        let working = working.filter(|working| !open || working.with != id);
        let other = taken.chain(working).find(is_in_the_way).map(|busy| busy.with.clone());
        let goes = other.is_none();
        // A release that waits for one of its apps does not hold up the others.
        let claims = goes || is_holding || other.as_ref() == Some(&id);
        let waiting = match (next_move, other) {
            (NextMove::Holding { waiting, probe, .. }, _) => {
                plan.acts.extend(probe.map(Act::Probe));
                Some(waiting)
            }
            (_, Some(with)) => Some(match self.lane {
                Lane::Ring(ring) => {
                    Waiting::RingBusy { ring: self.world.config.ring_name(*ring).clone(), with }
                }
                Lane::Cell(cell) => Waiting::CellBusy { cell: cell.clone(), with },
            }),
            (NextMove::Open { targets: cells, .. }, None) => {
                let is_taken = |target: &TargetId| {
                    plan.acts
                        .iter()
                        .any(|act| matches!(act, Act::Launch(job) if job.target == *target))
                };
                let mut targets = cells;
                if !self.taken.is_empty() {
                    targets.retain(|target| !is_taken(target));
                }
                let launches = jobs::launches(
                    self.world, change, self.lane, &targets, self.seen, &plan.acts, self.now,
                );
                plan.acts.extend(launches);
                None
            }
            (NextMove::Ready { .. }, None)
                if change.is_unmerged() && Policy::of(change).is_ordinary() =>
            {
                match Prospect::of_merge(self.world, change) {
                    Ok(prospect) => {
                        if !matches!(
                            gates::judge(self.world, change, prospect, self.seen, self.now, plan),
                            Gate::Open
                        ) {
                            return Offered::Answered;
                        }
                    }
                    Err(error) => {
                        plan.waiting.insert(id, Waiting::Blocked(error));
                        return Offered::Answered;
                    }
                }
                let busy = Busy { with: id, only_checks: false };
                self.taken.extend(apps.into_iter().map(|app| (app, busy.clone())));
                return Offered::Ordinary;
            }
            (NextMove::Ready { tasks, watch, .. }, None) => {
                if self.start(change, &tasks, watch, plan).is_break() {
                    return Offered::Answered;
                }
                None
            }
            (
                NextMove::Act(_) | NextMove::Idle(_) | NextMove::Troubled { .. } | NextMove::Quiet,
                None,
            ) => None,
        };
        for app in apps.into_iter().filter(|_| claims) {
            let may_take = goes || self.working.get(&app).is_none_or(|working| working.with == id);
            if may_take && self.taken.get(&app).is_none_or(|taken| goes && taken.only_checks) {
                self.taken.insert(app, Busy { with: id.clone(), only_checks });
            }
        }
        plan.waiting.extend(waiting.map(|waiting| (id, waiting)));
        Offered::Answered
    }

    /// It is the change's turn. On a break it cannot use that, and leaves the lane to the next.
    fn start(
        &self,
        change: &Change,
        tasks: &[Task],
        watch: Watch,
        plan: &mut Plan,
    ) -> ControlFlow<()> {
        let id = change.id.clone();
        let work = self.work(change, tasks).map_err(Waiting::Blocked);
        let work = match work.and_then(|work| in_work(&work).map_or(Ok(work), Err)) {
            Ok(work) => work,
            Err(waiting) => {
                // It claims nothing while a ban holds it, which may be for good.
                if matches!(waiting, Waiting::Banned { .. }) && change.progress.holding().is_some()
                {
                    plan.acts.push(Act::Record(Event::Released { change: id.clone() }));
                }
                plan.waiting.insert(id, waiting);
                return ControlFlow::Break(());
            }
        };
        // Merging an intent writes no cell, so its gates come after that.
        if !change.is_unmerged() {
            let prospect = Prospect::of_step(self.world, change, &work);
            match gates::judge(self.world, change, prospect, self.seen, self.now, plan) {
                Gate::Open => {}
                Gate::Asking => return ControlFlow::Continue(()),
                Gate::Closed => return ControlFlow::Break(()),
            }
        }
        match watch {
            Watch::Wanted(probe) => {
                plan.acts.extend(probe.map(Act::Probe));
                plan.waiting.insert(id, Waiting::Checking);
            }
            _ if change.is_unmerged() => plan.acts.push(Act::Merge(id)),
            _ => plan.acts.push(Act::Record(Event::Start { change: id, work })),
        }
        ControlFlow::Continue(())
    }

    fn work(&self, change: &Change, tasks: &[Task]) -> Result<Vec<CellEdit>> {
        if let Some(error) = self.seen.rejected.get(&change.id) {
            return Err(error.clone());
        }
        let prepared = self.seen.prepared.get(&change.id);
        let recall = |task: &Task| {
            prepared?
                .get(&task.target.name)
                .filter(|edit| Arc::ptr_eq(&edit.task.target, &task.target))
                .cloned()
        };
        if let Some(work) = tasks.iter().map(recall).collect() {
            return Ok(work);
        }
        let mut problems = Problems::default();
        let work = problems.sift(tasks, edit_cells(self.world, change, tasks));
        match problems.folded(&self.world.config).into_iter().next() {
            Some(error) => Err(error),
            None => judge_step(self.world, &work).map(|()| work),
        }
    }
}

fn holds(world: &World, lane: &Lane, change: &Change) -> bool {
    matches!(lane, Lane::Ring(ring) if change.progress.holding() == Some(world.config.ring_name(*ring)))
}

/// The first goes first. Within a rank, priority decides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// One of its stages runs.
    Running,
    Revert,
    InAStep,
    /// A restore that has begun is not interrupted, so that it does what its preview showed.
    Restoring,
    CriticalHolder,
    Critical,
    /// It claims the ring through a wait or a soak.
    Holder,
    Other,
}

/// Gives the turn of a deployment to the newest one that is ready to rewrite all of it.
fn skip_superseded(world: &World, lane: &Lane, apps: &Apps, contenders: &mut [Contender<'_>]) {
    let start = contenders.iter().position(|contender| contender.apps == *apps).unwrap_or_default();
    let contenders = &mut contenders[start..];
    let deployment = |contender: &Contender<'_>| {
        let NextMove::Ready { tasks, .. } = &contender.next_move else { return None };
        let task = tasks.first()?;
        let Operation::Edit { kind: Kind::Deployment, parts } = &task.operation else {
            return None;
        };
        Some((task.clone(), fields_of(parts), fields_rewritten(parts)))
    };
    let on = matches!(lane, Lane::Ring(ring) if world.config.skip_superseded(*ring));
    let Some(first) = contenders.first().filter(|first| on && !holds(world, lane, first.change))
    else {
        return;
    };
    let Some((task, fields, _)) = deployment(first) else { return };
    let view = CellView::new(world, &task.target);
    let newest = contenders.iter().enumerate().filter(|(_, other)| {
        other.apps == *apps
            && other.change.age() > first.change.age()
            && deployment(other).is_some_and(|(.., others)| view.covers(&others, &fields))
    });
    if let Some((position, _)) = newest.max_by_key(|(_, other)| other.change.age()) {
        contenders[..=position].rotate_right(1);
    }
}

pub fn in_work(work: &[CellEdit]) -> Option<Waiting> {
    work.iter().find_map(|edit| {
        Some(Waiting::Banned { target: edit.task.target.name.clone(), ban: edit.banned.clone()? })
    })
}
