//! The steps to come, found by running the planner in memory with everything going well.

use jiff::Timestamp;

use super::rehearsal::{Cue, Rehearsal, RehearsedStep};
use crate::error::Result;
use crate::request::{Actor, Promotion, Request, Steer};
use crate::rollout::expand::apps;
use crate::rollout::plan::act::Act;
use crate::rollout::plan::event::{Event, Merged};
use crate::rollout::plan::observed::Observed;
use crate::rollout::plan::plan;
use crate::rollout::plan::waiting::Waiting;
use crate::rollout::{ENGINE, decide};
use crate::state::{Change, ChangeId, EndState, World};

#[derive(Clone, Debug, Default)]
pub struct Forecast {
    pub steps: Vec<RehearsedStep>,
    pub ends: Option<EndState>,
    /// What would stop it short of an end.
    pub stuck: Option<Waiting>,
}

/// Other changes move as far as they can by themselves. This one is also promoted when it asks.
pub fn forecast(world: &World, id: &ChangeId, seen: Observed, now: Timestamp) -> Result<Forecast> {
    let seen = Observed { assume_success: true, ..seen };
    let mut stuck = None;
    let start = with_bystanders_paused(open_to_all(world), &*world.change(id)?);
    let rehearsal = Rehearsal::new(start, now).play(|world, now| {
        if world.change(id)?.progress.ended.is_some() {
            return Ok(Cue::Stop);
        }
        let mut plan = plan(world, &seen, now)?;
        if let Some(event) = plan.take_event() {
            return Ok(Cue::Record(event));
        }
        if let Some(Act::Merge(change) | Act::Adopt(change)) =
            plan.acts.iter().find(|act| matches!(act, Act::Merge(_) | Act::Adopt(_)))
        {
            return assume_merged(world, change.clone()).map(Cue::Record);
        }
        let waiting = plan.waiting.get(id);
        if let Some(cue) =
            waiting.and_then(|waiting| what_a_person_would_do(world, id, waiting, now))
        {
            return Ok(cue);
        }
        Ok(match plan.wake() {
            Some(wake) if wake > now && !matches!(waiting, Some(Waiting::Blocked(_))) => {
                Cue::SleepUntil(wake)
            }
            _ => {
                stuck = waiting.cloned();
                Cue::Stop
            }
        })
    })?;
    let ends = rehearsal.world.change(id)?.end_state();
    let steps = rehearsal.steps.into_iter().filter(|step| step.change == *id).collect();
    Ok(Forecast { steps, ends, stuck })
}

/// The command that `status` would suggest, if that would move the change.
fn what_a_person_would_do(
    world: &World,
    id: &ChangeId,
    waiting: &Waiting,
    now: Timestamp,
) -> Option<Cue> {
    let steer = match waiting {
        Waiting::Promotion { .. } | Waiting::Witness { .. } => Steer::Promote(Promotion::default()),
        Waiting::Paused => Steer::Resume,
        Waiting::Failed { .. } => Steer::Retry,
        _ => return None,
    };
    let tx = decide::decide(world, &Request::steer(id, &steer), &Actor::named(ENGINE), now).ok()?;
    (!tx.is_empty()).then(|| Cue::Steer(id.clone(), steer, tx.into_world()))
}

/// How far ahead `run --dry-run` looks.
#[derive(Clone, Copy, PartialEq)]
pub enum Horizon {
    Now,
    ThroughTimers,
}

/// The steps that the engine would start by itself.
pub fn due(world: &World, now: Timestamp, horizon: Horizon) -> Result<Vec<RehearsedStep>> {
    let seen = Observed { assume_success: true, ..Observed::default() };
    let rehearsal = Rehearsal::new(world.clone(), now).play(|world, now| {
        let mut plan = plan(world, &seen, now)?;
        Ok(match (plan.take_event(), plan.wake()) {
            (Some(event), _) => Cue::Record(event),
            (None, Some(wake)) if horizon == Horizon::ThroughTimers && wake > now => {
                Cue::SleepUntil(wake)
            }
            (None, _) => Cue::Stop,
        })
    })?;
    Ok(rehearsal.steps)
}

/// The same world, in which anyone may open any ring.
pub(super) fn open_to_all(world: &World) -> World {
    let mut world = world.clone();
    if world.config.rings.iter().any(|ring| ring.promoters.is_some()) {
        std::sync::Arc::make_mut(&mut world.config)
            .rings
            .iter_mut()
            .for_each(|ring| ring.promoters = None);
    }
    world
}

fn assume_merged(world: &World, id: ChangeId) -> Result<Event> {
    let change = world.change(&id)?;
    Ok(match change.progress.review.clone() {
        None => Event::Admitted { change: id },
        Some(review) => {
            let opened = change.age();
            let author = change.intent.author.clone();
            let merged = Merged { review, opened, author, approvers: Vec::new(), doubt: None };
            Event::Merged { change: id, merged }
        }
    })
}

/// An update of other apps holds this change up only through a third that links them, such as a
/// release. To play the rest would cost a large fleet most of the forecast's time.
fn with_bystanders_paused(mut world: World, change: &Change) -> World {
    let (mut linked, mut apart) = (vec![change], world.queue());
    apart.retain(|other| other.id != change.id);
    let mut apart = Vec::from_iter(apart.into_iter().map(|other| (other, apps::of(&world, other))));
    while let Some(one) = linked.pop() {
        let own = apps::of(&world, one);
        let found = apart.extract_if(.., |(other, apps)| {
            other.action().update().is_none()
                || one.intent.after.as_ref() == Some(&other.id)
                || !apps.is_disjoint(&own)
        });
        linked.extend(found.map(|(other, _)| &**other));
    }
    let paused = Vec::from_iter(apart.into_iter().map(|(other, _)| {
        let mut other = Change::clone(other);
        other.progress.pause_after_this_step();
        (other.id.clone(), std::sync::Arc::new(other))
    }));
    world.changes.extend(paused);
    world
}
