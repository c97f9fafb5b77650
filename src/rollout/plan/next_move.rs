//! What one change would do next, if it had its ring to itself.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::act::Act;
use super::event::Event;
use super::health::Watch;
use super::observed::Observed;
use super::probe::Probe;
use super::waiting::Waiting;
use super::{ending, health, holdups, jobs, shared_files, windows};
use crate::error::Result;
use crate::fleet::{Target, TargetId};
use crate::rollout::cell::view::CellView;
use crate::rollout::cell::{hand_edits, visits, witness};
use crate::rollout::edit::banned;
use crate::rollout::expand::{apps, canaries, expand_next, shared};
use crate::rollout::policy::{MergeTime, Policy};
use crate::rollout::stops::faults;
use crate::rollout::task::{Expansion, Lane, Pace, Task, Wave};
use crate::state::{Change, ReviewState, VisitState, World};

pub enum NextMove {
    /// Something that needs no ring.
    Act(Act),
    Idle(Waiting),
    /// It keeps its ring through a wait or a soak, and the checks go on.
    Holding {
        ring: usize,
        waiting: Waiting,
        probe: Option<Probe>,
    },
    /// These cells have its edit, and have yet to pass their stages and checks.
    Open {
        lane: Lane,
        targets: Vec<TargetId>,
    },
    /// The step starts at its turn. With `watch`, the cells behind it must be checked first.
    Ready {
        lane: Lane,
        tasks: Vec<Task>,
        watch: Watch,
    },
    /// A cell that it has left behind is sick.
    Troubled {
        waiting: Waiting,
        probe: Option<Probe>,
    },
    /// An ordinary MR that touches no cell.
    Quiet,
}

pub fn assess(world: &World, change: &Change, seen: &Observed, now: Timestamp) -> NextMove {
    let next_move =
        next_move(world, change, seen, now).unwrap_or_else(|e| NextMove::Idle(Waiting::Blocked(e)));
    match next_move {
        // Nothing can be promoted or ended while its MR is open.
        NextMove::Idle(Waiting::Promotion { .. } | Waiting::Witness { .. })
        | NextMove::Act(Act::Record(Event::Ended { .. }))
            if change.is_unmerged() =>
        {
            if Policy::of(change).is_ordinary() {
                NextMove::Quiet
            } else {
                NextMove::Act(Act::Merge(change.id.clone()))
            }
        }
        next_move => next_move,
    }
}

fn next_move(world: &World, change: &Change, seen: &Observed, now: Timestamp) -> Result<NextMove> {
    let (id, progress) = (change.id.clone(), &change.progress);
    faults::allow_action(world, change.action(), now)?;
    if let Some(act) = arrival(world, change, now) {
        return Ok(NextMove::Act(act));
    }
    let started = visits::started(world, change);
    if let Some(event) = jobs::results(world, change, &started, seen, now) {
        return Ok(NextMove::Act(Act::Record(event)));
    }
    if let Some(revert) = world.reverting(change) {
        return Ok(NextMove::Idle(Waiting::Reverting { by: revert.id.clone() }));
    }
    let failure = progress.failures.iter().next();
    let failed = failure.map(|(target, failure)| Waiting::Failed {
        target: target.clone(),
        failure: failure.clone(),
    });
    if let Some(first) = started.first().and_then(|target| world.fleet.get(target)) {
        // A reader of a shared file that was let in from quarantine goes with its ring.
        let lane_of = |target: &Target| match progress.shared.is_empty() {
            true => Lane::of(target),
            false => Lane::Ring(target.ring),
        };
        let lane = lane_of(first);
        let paused = change.holds_back(progress.steps).then_some(Waiting::Paused);
        let targets: Vec<_> = started
            .into_iter()
            .filter(|target| world.fleet.get(target).is_some_and(|c| lane_of(c) == lane))
            .filter(|target| failed.is_none() || jobs::has_begun(change, target, seen))
            .collect();
        let failed = failed.filter(|_| targets.is_empty() || paused.is_some());
        let stopped = failed.or(paused).or_else(|| jobs::taken_over(world, change, &targets));
        return Ok(stopped.map_or(NextMove::Open { lane, targets }, NextMove::Idle));
    }
    if progress.stepping().is_some() && failed.is_none() {
        return Ok(NextMove::Act(Act::Record(Event::Passed { change: id, targets: Vec::new() })));
    }
    let expansion = match (expand_next(change, world), &failed) {
        (Err(_), Some(failed)) => return Ok(NextMove::Idle(failed.clone())),
        (expansion, _) => expansion?,
    };
    if let Some(state) = ending::due(world, change, &expansion, false)? {
        return Ok(NextMove::Act(Act::Record(Event::Ended { change: id, state })));
    }
    if let Some(waiting) =
        failed.or(change.holds_back(progress.steps + 1).then_some(Waiting::Paused))
    {
        return Ok(NextMove::Idle(waiting));
    }
    match expansion.pace {
        Pace::Rings => by_rings(world, change, &expansion, seen, now),
        Pace::AtOnce | Pace::OneByOne => unpaced(world, change, &expansion, now),
    }
}

/// What must happen before a change can stand in the queue.
fn arrival(world: &World, change: &Change, now: Timestamp) -> Option<Act> {
    let (id, action) = (change.id.clone(), change.action());
    let at_once = Policy::of(change).merge == MergeTime::AtOnce;
    match change.review_state() {
        Some(ReviewState::Merging) => Some(Act::Merge(id)),
        Some(ReviewState::Offered) => at_once.then_some(Act::Merge(id)),
        _ if change.has_progress() => None,
        _ if world.config.forge.is_some() => Some(Act::Adopt(id)),
        _ => {
            let is_queued =
                action.update().is_some_and(|update| hand_edits::is_watched(world, change, update))
                    && change.age() <= now;
            (!is_queued).then_some(Act::Record(Event::Admitted { change: id }))
        }
    }
}

fn by_rings(
    world: &World,
    change: &Change,
    expansion: &Expansion,
    seen: &Observed,
    now: Timestamp,
) -> Result<NextMove> {
    let reach = change.reach(&world.config)?;
    let next = expansion.next_within(&reach);
    let holding = change.progress.holding().and_then(|ring| world.config.ring(ring).ok());
    let watch = |from: Option<Timestamp>| health::health(world, change, holding, seen, from, now);
    let ordinary = Policy::of(change).is_ordinary();
    let unwitnessed = match ordinary && change.is_unmerged() {
        true => Vec::new(),
        false => witness::lacking(world, change, expansion, next)?,
    };
    if let Some(lost) = unwitnessed.iter().find(|wave| wave.lost) {
        return Ok(NextMove::Idle(Waiting::Witness(*lost)));
    }

    // It lets go of one ring, once that has soaked, before it asks for another.
    if let Some(ring) = holding.filter(|ring| next.is_none_or(|next| next.ring != *ring)) {
        let name = world.config.ring_name(ring);
        let outward = next.is_none_or(|next| next.ring > ring);
        let until = change.progress.timers.get(name).map(|timers| timers.soak).filter(|_| outward);
        let soaking = until
            .filter(|until| now < *until)
            .map(|until| Waiting::Soak { ring: name.clone(), until });
        return Ok(match (watch(until), soaking) {
            (Watch::News(event), _) => NextMove::Act(Act::Record(event)),
            (watch, Some(waiting)) => NextMove::Holding { ring, waiting, probe: watch.probe() },
            (Watch::Wanted(probe), None) => {
                NextMove::Holding { ring, waiting: Waiting::Checking, probe }
            }
            (_, None) => NextMove::Act(Act::Record(Event::Released { change: change.id.clone() })),
        });
    }
    let Some(wave) = next else {
        return Ok(NextMove::Idle(match expansion.tasks.first() {
            Some(task) => Waiting::Promotion { next: task.wave },
            None => holdups::overtaking(world, change, expansion, None)
                .or_else(|| holdups::unproven(world, change, usize::MAX))
                .or(unwitnessed.first().copied().map(Waiting::Witness))
                .unwrap_or(Waiting::Paused),
        }));
    };
    let in_wave: Vec<_> = expansion.tasks.iter().filter(|task| task.wave == wave).collect();
    if let Some(waiting) = holdups::order(world, change, &in_wave, now)?
        .or_else(|| holdups::overtaking(world, change, expansion, next))
        .or(unwitnessed.first().copied().map(Waiting::Witness))
    {
        return Ok(NextMove::Idle(waiting));
    }
    let timer = holdups::timer(world, change, wave.ring);
    let watch = watch(timer.as_ref().and_then(Waiting::until));
    if let Watch::News(event) = watch {
        return Ok(NextMove::Act(Act::Record(event)));
    }
    if let Some(waiting) = timer.filter(|timer| Some(now) < timer.until()) {
        return Ok(match holding {
            Some(ring) => NextMove::Holding { ring, waiting, probe: watch.probe() },
            None => NextMove::Idle(waiting),
        });
    }
    let tasks = step(world, change, expansion, wave);
    let lane = tasks.first().map_or(Lane::Ring(wave.ring), Task::lane);
    // Merging an ordinary MR edits all of its cells at once.
    let entered = |task: &&Task| task.lane() == lane || (ordinary && change.is_unmerged());
    let entering: Vec<_> =
        expansion.tasks.iter().filter(entered).filter(|task| task.wave.within(&reach)).collect();
    let mut rings: Vec<_> = entering.iter().map(|task| task.wave.ring).collect();
    rings.dedup();
    let mut apps = apps::of_tasks(entering.iter().copied());
    // In a ring without a cell, one stand-in writes a file for all the apps that would read it.
    if entering.iter().any(|task| task.target.is_stand_in) {
        apps.extend(apps::of(world, change));
    }
    let stopped = rings
        .iter()
        .find_map(|ring| windows::closed(world, change, *ring, &apps, now))
        .or_else(|| shared_files::gate(world, change, &tasks, seen))
        .or_else(|| holdups::unproven(world, change, wave.ring))
        .or_else(|| match lane {
            Lane::Ring(_) => rings
                .iter()
                .find_map(|ring| holdups::ring_pending(world, change, *ring, &apps, &entering)),
            Lane::Cell(_) => tasks.iter().find_map(|task| holdups::pending(world, change, task)),
        });
    Ok(match (stopped, watch) {
        (Some(waiting), _) => NextMove::Idle(waiting),
        (None, Watch::Trouble(waiting, probe)) => NextMove::Troubled { waiting, probe },
        (None, watch) => NextMove::Ready { lane, tasks, watch },
    })
}

/// The wave's next cells, up to the ring's next percentage. A cell gets all its apps at once, and a
/// shared file all its readers.
fn step(world: &World, change: &Change, expansion: &Expansion, wave: Wave) -> Vec<Task> {
    let tasks: Vec<_> = expansion.tasks.iter().filter(|task| task.wave == wave).collect();
    if tasks.iter().any(|task| task.reader.is_some()) {
        return tasks.into_iter().filter(|task| task.reader.is_some()).cloned().collect();
    }
    let ring = &world.config.rings[wave.ring];
    let visits = change.progress.visits.iter();
    let visits =
        visits.filter(|(_, visit)| visit.ring == ring.name && visit.state != VisitState::Due);
    let mut cells: BTreeSet<_> = visits.map(|(target, _)| &target.cell).collect();
    let reached = cells.len();
    let in_ring = expansion.tasks.iter().filter(|task| task.wave.ring == wave.ring);
    cells.extend(in_ring.map(|task| &task.target.name.cell));
    let total = cells.len();
    let mut goals = ring.steps.iter().map(|percent| (total * usize::from(*percent) / 100).max(1));
    let size = (goals.find(|goal| *goal > reached).unwrap_or(total) - reached).max(1);
    let size = size.min(ring.max_step.map_or(usize::MAX, Into::into));
    let lane = tasks.first().map(|task| task.lane());
    let by_cell = tasks.chunk_by(|a, b| a.target.name.cell == b.target.name.cell);
    let mut by_cell: Vec<_> = by_cell.filter(|others| Some(others[0].lane()) == lane).collect();
    if size < by_cell.len()
        && let Some(first) = canaries::of(world, change, &expansion.tasks, wave.ring)
    {
        let positions: BTreeMap<_, _> = first.iter().zip(0..).collect();
        by_cell.sort_by_key(|others| {
            positions.get(&others[0].target.name.cell).copied().unwrap_or(usize::MAX)
        });
        by_cell[..size].sort_by_key(|others| &others[0].target.name);
    }
    by_cell.into_iter().take(size).flatten().map(|task| Task::clone(task)).collect()
}

fn unpaced(
    world: &World,
    change: &Change,
    expansion: &Expansion,
    now: Timestamp,
) -> Result<NextMove> {
    let banned = |task: &Task| {
        let own = (expansion.pace == Pace::AtOnce).then(|| CellView::new(world, &task.target))?;
        let ban = banned::against(&own, change, task.operation.clone())?;
        Some(Waiting::Banned { target: task.target.name.clone(), ban })
    };
    // A shared file goes back for all of a ring's readers, or for none.
    let by_ring = expansion.tasks.chunk_by(|a, b| a.wave.ring == b.wave.ring).filter_map(|tasks| {
        let mut readers = tasks.iter().filter(|task| task.reader.is_some());
        let pinned = Some(shared::unwilling(readers.clone())).filter(|item| !item.is_empty());
        Some((
            tasks[0].wave.ring,
            pinned.map(Waiting::Readers).or_else(|| readers.find_map(banned))?,
        ))
    });
    let by_ring: BTreeMap<_, _> = by_ring.collect();
    let held = |task: &Task| {
        let shared = by_ring.get(&task.wave.ring).filter(|_| task.reader.is_some()).cloned();
        shared.or_else(|| holdups::pending(world, change, task)).or_else(|| banned(task))
    };
    let is_free = |task: &&Task| held(task).is_none();
    let Some(first) = expansion.tasks.iter().find(is_free) else {
        return Ok(NextMove::Idle(
            expansion.tasks.iter().find_map(held).unwrap_or(Waiting::Paused),
        ));
    };
    let (lane, pace) = (first.lane(), expansion.pace);
    let apps = apps::of_tasks(expansion.tasks.iter());
    // A cell is added, moved or removed with all its apps, or not yet.
    if pace == Pace::OneByOne
        && let Some(waiting) =
            (expansion.tasks.iter().find_map(|task| holdups::pending(world, change, task)))
                .or(holdups::order(world, change, &[first], now)?)
                .or_else(|| shared_files::left_to_its_revert(world, change, first))
                .or_else(|| windows::closed(world, change, first.wave.ring, &apps, now))
    {
        return Ok(NextMove::Idle(waiting));
    }
    let tasks = expansion
        .tasks
        .iter()
        .filter(|task| task.lane() == lane)
        .filter(is_free)
        .cloned()
        .collect();
    Ok(NextMove::Ready { lane, tasks, watch: Watch::Healthy })
}
