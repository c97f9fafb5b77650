//! The steps to come, found by running the planner in memory with everything going well.

use jiff::Timestamp;

use crate::error::Result;
use crate::fleet::TargetId;
use crate::request::{Actor, Promotion, Request, Steer};
use crate::rollout::plan::act::Act;
use crate::rollout::plan::event::{Event, Merged};
use crate::rollout::plan::observed::Observed;
use crate::rollout::plan::plan;
use crate::rollout::plan::waiting::Waiting;
use crate::rollout::record::record;
use crate::rollout::task::{Operation, Wave};
use crate::rollout::{ENGINE, decide};
use crate::state::{ChangeId, EndState, World};

/// A forecast stops after this many moves of the whole queue.
const LONGEST: usize = 5000;

#[derive(Clone, Debug)]
pub struct ForecastStep {
    /// Counted from the change's first, as `promote --step` counts.
    pub number: u32,
    pub wave: Wave,
    pub targets: Vec<TargetId>,
    /// That of its first cell.
    pub operation: Operation,
    /// Stages and checks are taken to need no time.
    pub earliest: Timestamp,
    /// What a person must do before it.
    pub assumes: Option<Steer>,
}

impl ForecastStep {
    fn of(world: &World, event: &Event, now: Timestamp) -> Option<Self> {
        let Event::Start { change, work } = event else { return None };
        let number = world.changes.get(change)?.progress.steps + 1;
        let targets = work.iter().map(|edit| edit.task.target.name.clone()).collect();
        let (wave, operation) = work.first().map(|d| (d.task.wave, d.task.operation.clone()))?;
        Some(Self { number, wave, targets, operation, earliest: now, assumes: None })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Forecast {
    pub steps: Vec<ForecastStep>,
    pub ends: Option<EndState>,
    /// What would stop it short of an end.
    pub stuck: Option<Waiting>,
}

/// Other changes move as far as they can by themselves. This one is also promoted when it asks.
pub fn forecast(
    world: &World,
    id: &ChangeId,
    seen: Observed,
    mut now: Timestamp,
) -> Result<Forecast> {
    let mut world = unreviewed(world);
    let seen = Observed { assume_success: true, ..seen };
    let (mut forecast, mut assumes) = (Forecast::default(), None);
    for _ in 0..LONGEST {
        if let Some(ended) = &world.change(id)?.progress.ended {
            forecast.ends = Some(ended.state);
            break;
        }
        let mut plan = plan(&world, &seen, now)?;
        let admitted = plan.acts.iter().find_map(|act| match act {
            Act::Merge(change) | Act::Adopt(change) => Some(change.clone()),
            _ => None,
        });
        if let Some(event) = plan.take_event() {
            if let Some(step) =
                ForecastStep::of(&world, &event, now).filter(|_| event.change() == id)
            {
                forecast.steps.push(ForecastStep { assumes: assumes.take(), ..step });
            }
            world = record(&world, event, now)?.into_world();
            continue;
        }
        if let Some(change) = admitted {
            world = record(&world, assume_merged(&world, change)?, now)?.into_world();
            continue;
        }
        let waiting = plan.waiting.get(id);
        let steer = match waiting {
            Some(Waiting::Promotion { .. } | Waiting::Witness { .. }) => {
                Some(Steer::Promote(Promotion::default()))
            }
            Some(Waiting::Paused) => Some(Steer::Resume),
            Some(Waiting::Failed { .. }) => Some(Steer::Retry),
            _ => None,
        };
        let steered = steer.and_then(|steer| {
            let request = Request::steer(id, &steer);
            let tx = decide::decide(&world, &request, &Actor::named(ENGINE), now).ok();
            Some((steer, tx.filter(|tx| !tx.is_empty())?))
        });
        match (steered, plan.wake()) {
            (Some((steer, tx)), _) => (world, assumes) = (tx.into_world(), assumes.or(Some(steer))),
            (None, Some(wake)) if wake > now && !matches!(waiting, Some(Waiting::Blocked(_))) => {
                now = wake
            }
            (None, _) => {
                forecast.stuck = waiting.cloned();
                break;
            }
        }
    }
    Ok(forecast)
}

/// The steps that the engine would start by itself: now, or with `patient` as timers end.
pub fn due(
    world: &World,
    mut now: Timestamp,
    patient: bool,
) -> Result<Vec<(ChangeId, ForecastStep)>> {
    let (mut world, mut steps) = (world.clone(), Vec::new());
    let seen = Observed { assume_success: true, ..Observed::default() };
    for _ in 0..LONGEST {
        let mut plan = plan(&world, &seen, now)?;
        match (plan.take_event(), plan.wake()) {
            (Some(event), _) => {
                steps.extend(
                    ForecastStep::of(&world, &event, now)
                        .map(|step| (event.change().clone(), step)),
                );
                world = record(&world, event, now)?.into_world();
            }
            (None, Some(wake)) if patient && wake > now => now = wake,
            (None, _) => break,
        }
    }
    Ok(steps)
}

/// The same world, in which anyone may open any ring.
fn unreviewed(world: &World) -> World {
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
