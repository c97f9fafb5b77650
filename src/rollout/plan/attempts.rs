//! Stages that run elsewhere can outlive the engine, so main must say where one may be running.
//!
//! One commit says so for all the cells of a step, however many there are and whichever goes when.
//! A cell is struck off in the commit that records its result. An engine that finds such a record
//! at its start looks for the pipelines and recalls the workers' stages, before it launches any.

use std::collections::BTreeSet;

use super::act::Act;
use super::event::Event;
use super::job::{Job, turn, works};
use super::observed::Observed;
use crate::fleet::TargetId;
use crate::rollout::cell::visits::is_live;
use crate::state::{Change, Turn, VisitState, World};

/// The turn for which a stage may be running on the cell, by main alone. The engine knows better.
pub fn presumed<'a>(world: &'a World, seen: &Observed, target: &TargetId) -> Option<&'a Turn> {
    let attempt = world.ledger.attempt(target).filter(|_| !seen.assume_success)?;
    (seen.engine.is_none() || to_attach(world, seen, target).is_some()).then_some(&attempt.turn)
}

/// A pipeline that an earlier engine left. It is followed to its end whether or not it is wanted.
pub fn to_attach(world: &World, seen: &Observed, target: &TargetId) -> Option<Job> {
    let job = Job::to_attach(target, world.ledger.attempt(target)?)?;
    let is_known =
        seen.runs.get(target).is_some_and(|run| run.ended.is_none() || run.job.turn == job.turn);
    let is_possible = world.fleet.get(target).is_some() && job.work.runs_elsewhere(&world.config);
    (!is_known && is_possible).then_some(job)
}

/// Whether main says that this engine may launch the stages of the turn.
pub fn is_allowed(world: &World, seen: &Observed, target: &TargetId, turn: &Turn) -> bool {
    world.ledger.attempt(target).is_some_and(|own| own.turn == *turn && own.by == seen.engine)
}

/// Whether a further stage of the turn may be launched.
fn is_wanted(world: &World, seen: &Observed, target: &TargetId, wanted: &Turn) -> bool {
    world.changes.get(&wanted.change).is_some_and(|change| {
        let may_run = (change.progress.failures.is_empty() || seen.has_begun(change, target))
            && !change.holds_back(change.progress.steps);
        may_run
            && change.visit(target).is_some_and(|visit| {
                visit.state == VisitState::Started
                    && is_live(world, target, visit)
                    && turn(change, visit) == *wanted
            })
    })
}

/// Allows the stages of all those `open` cells that have one to run elsewhere.
pub fn allow(world: &World, change: &Change, open: &[TargetId], seen: &Observed) -> Event {
    let due =
        open.iter().filter(|target| !seen.out_of_sight.contains(*target)).filter_map(|target| {
            let visit = change.visit(target)?;
            let own = turn(change, visit);
            let is_taken =
                seen.runs.get(target).is_some_and(|run| run.ended.is_none() && run.job.turn != own)
                    || to_attach(world, seen, target).is_some_and(|job| job.turn != own);
            let works = works(&world.config, &target.app, visit);
            let is_due = works.iter().any(|work| work.runs_elsewhere(&world.config))
                && !is_taken
                && !is_allowed(world, seen, target, &own);
            is_due.then(|| (target.clone(), own))
        });
    Event::Launching { change: change.id.clone(), by: seen.engine.clone(), turns: due.collect() }
}

/// Attaches to the pipelines that an earlier engine left, and strikes off the cells on which no
/// stage is to come. So that one commit does for a paused step, that waits until its last job ends.
pub fn upkeep(world: &World, seen: &Observed) -> Vec<Act> {
    let (mut acts, mut over) = (Vec::new(), Vec::new());
    let busy = BTreeSet::from_iter(seen.running().map(|job| &job.turn.change));
    let recorded = Vec::from_iter(
        (!seen.assume_success).then(|| world.ledger.attempts()).into_iter().flatten(),
    );
    for (target, attempt) in &recorded {
        if seen.is_running(target) || seen.out_of_sight.contains(target) {
            continue;
        }
        if let Some(job) = to_attach(world, seen, target) {
            acts.push(Act::Launch(job));
        } else if (seen.stopping || !is_wanted(world, seen, target, &attempt.turn))
            && (attempt.handle.is_some() || !busy.contains(&attempt.turn.change))
        {
            over.push((&attempt.turn.change, target));
        }
    }
    if let Some((change, _)) = over.first() {
        let own = over.iter().filter(|(other, _)| other == change);
        let targets = own.map(|(_, target)| (*target).clone()).collect();
        acts.insert(0, Act::Record(Event::Landed { change: (*change).clone(), targets }));
    }
    acts
}
