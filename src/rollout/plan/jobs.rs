//! The stages and checks of a step that has started: which to launch, and what their results mean.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::act::Act;
use super::attempts;
use super::event::Event;
use super::job::{Job, Work, turn, works};
use super::observed::{JobRun, Observed};
use super::waiting::Waiting;
use crate::config::duration::Duration;
use crate::fleet::{CellName, TargetId};
use crate::rollout::cell::visits::is_live;
use crate::rollout::task::Lane;
use crate::state::{Change, Failure, Stages, VisitState, World};

/// While its step goes on, a passed cell waits this long for others to share its commit.
pub const BATCH: Duration = Duration::from_secs(30);
/// It also waits until one in this many of the step's cells do, so a step of any size costs few commits.
const PARTS: usize = 3;
/// Any further failures of a step are recorded together, when its last job ends.
const FAILURES_TOLD_AT_ONCE: usize = 2;

/// Whether these open cells have no stage running, and none left to run.
pub fn only_checks_are_left(
    world: &World,
    change: &Change,
    targets: &[TargetId],
    seen: &Observed,
    now: Timestamp,
) -> bool {
    targets.iter().all(|target| match standing(world, change, target, seen, now) {
        VisitStatus::Busy => {
            seen.runs.get(target).is_some_and(|run| run.job.work == Work::Checks)
                && (seen.has_begun(change, target)
                    || change.visit(target).is_some_and(|visit| visit.stages == Stages::None))
        }
        VisitStatus::Next(work) => work == Work::Checks,
        VisitStatus::Passed(_) | VisitStatus::Failed(_) => true,
    })
}

/// Checks that are still polling, though their answer would no longer count.
pub fn pointless_checks(world: &World, seen: &Observed) -> Vec<TargetId> {
    let is_wanted = |job: &Job| {
        world.changes.get(&job.turn.change).is_some_and(|change| {
            change.visit(&job.target).is_some_and(|visit| {
                visit.state == VisitState::Started
                    && is_live(world, &job.target, visit)
                    && turn(change, visit) == job.turn
            })
        })
    };
    let pointless = seen.running().filter(|job| job.work == Work::Checks && !is_wanted(job));
    pointless.map(|job| job.target.clone()).collect()
}

/// A visit that was not pending may find, on a retry, that another change has edited its cell.
pub fn taken_over(world: &World, change: &Change, targets: &[TargetId]) -> Option<Waiting> {
    targets.iter().find_map(|target| {
        let pending = world.ledger.pending(target)?;
        let own = change.visit(target)?.answers_for(&change.id, pending);
        (!own).then(|| Waiting::PendingCell { target: target.clone(), of: pending.change.clone() })
    })
}

enum VisitStatus<'a> {
    Busy,
    Next(Work),
    Passed(Timestamp),
    Failed(&'a Failure),
}

fn standing<'a>(
    world: &World,
    change: &Change,
    target: &TargetId,
    seen: &'a Observed,
    now: Timestamp,
) -> VisitStatus<'a> {
    let Some(visit) = change.visit(target) else { return VisitStatus::Busy };
    let works = works(&world.config, &target.app, visit);
    let (done, at) = match seen.runs.get(target) {
        Some(JobRun { ended: None, .. }) => return VisitStatus::Busy,
        _ if attempts::to_attach(world, seen, target).is_some() => return VisitStatus::Busy,
        Some(JobRun { job, ended: Some((at, result)) }) if job.turn == turn(change, visit) => {
            match result {
                Err(failure) => return VisitStatus::Failed(failure),
                Ok(()) => {
                    (works.iter().position(|work| *work == job.work).map_or(0, |n| n + 1), *at)
                }
            }
        }
        _ => (0, now),
    };
    works.into_iter().nth(done).map_or(VisitStatus::Passed(at), VisitStatus::Next)
}

/// What there is to record about the change's started cells, if it is time to.
pub fn results(
    world: &World,
    change: &Change,
    started: &[TargetId],
    seen: &Observed,
    now: Timestamp,
) -> Option<Event> {
    let mut passed = Vec::new();
    let mut failed = None;
    let mut overdue = false;
    let mut busy = false;
    let mut left = false;
    let has_failed = !change.progress.failures.is_empty();
    for target in started {
        match standing(world, change, target, seen, now) {
            VisitStatus::Passed(at) => {
                overdue |= now >= BATCH.after(at);
                passed.push(target.clone());
            }
            VisitStatus::Failed(failure) => {
                failed = failed.or(Some((target.clone(), failure.clone())))
            }
            VisitStatus::Busy => busy = true,
            VisitStatus::Next(_) => left |= !has_failed || seen.has_begun(change, target),
        }
    }
    let id = change.id.clone();
    let stopped = change.holds_back(change.progress.steps) || world.reverting(change).is_some();
    let is_the_last = seen.stopping || !(busy || (left && !stopped));
    if let Some((target, failure)) = failed
        && (is_the_last || change.progress.failures.len() < FAILURES_TOLD_AT_ONCE)
    {
        return Some(Event::Failed { change: id, target, failure, passed });
    }
    let is_a_part = || {
        let step =
            change.progress.visits.iter().filter(|(_, visit)| visit.step == change.progress.steps);
        passed.len() * PARTS >= step.count()
    };
    (!passed.is_empty() && (is_the_last || (overdue && is_a_part())))
        .then_some(Event::Passed { change: id, targets: passed })
}

/// The cells on which a stage runs, or is about to.
fn staging<'a>(seen: &'a Observed, planned: &'a [Act]) -> BTreeSet<&'a CellName> {
    let planned =
        planned.iter().filter_map(|act| if let Act::Launch(job) = act { Some(job) } else { None });
    let jobs = seen.running().chain(planned).filter(|job| job.work != Work::Checks);
    jobs.map(|job| &job.target.cell).collect()
}

/// The next jobs for the open cells of the change that has the lane. `planned` is what others launch.
pub fn launches(
    world: &World,
    change: &Change,
    lane: &Lane,
    targets: &[TargetId],
    seen: &Observed,
    planned: &[Act],
    now: Timestamp,
) -> Vec<Act> {
    if seen.assume_success {
        return vec![Act::Record(Event::Passed {
            change: change.id.clone(),
            targets: targets.to_vec(),
        })];
    }
    let (mut busy, mut next) = (0, Vec::new());
    for (target, visit) in targets.iter().filter_map(|target| Some((target, change.visit(target)?)))
    {
        match standing(world, change, target, seen, now) {
            VisitStatus::Busy => busy += 1,
            VisitStatus::Next(work) => {
                next.push(Job { target: target.clone(), turn: turn(change, visit), work })
            }
            VisitStatus::Passed(_) | VisitStatus::Failed(_) => {}
        }
    }
    // A cell that has begun goes to the end before another begins.
    next.sort_by_key(|job| seen.runs.get(&job.target).is_none_or(|run| run.job.turn != job.turn));
    // Two stages never overlap on a cell, whatever their apps. Checks may.
    let mut staging: BTreeSet<_> = staging(seen, planned).into_iter().cloned().collect();
    next.retain(|job| job.work == Work::Checks || staging.insert(job.target.cell.clone()));
    let parallel = if let Lane::Ring(ring) = lane { world.config.parallel(*ring) } else { 1 };
    next.truncate(parallel.saturating_sub(busy));
    let (allowed, others): (Vec<_>, Vec<_>) = next.into_iter().partition(|job| {
        !job.work.runs_elsewhere(&world.config)
            || attempts::is_allowed(world, seen, &job.target, &job.turn)
    });
    let allowing = (!others.is_empty()).then(|| attempts::allow(world, change, targets, seen));
    allowing.map(Act::Record).into_iter().chain(allowed.into_iter().map(Act::Launch)).collect()
}
