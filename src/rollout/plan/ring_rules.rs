//! The rules for a change that goes ring by ring: an update, or the reconciling of an ordinary MR.

use jiff::Timestamp;

use super::event::Event;
use super::health::Health;
use super::next_move::{NextMove, Rule, Situation, Wish, decide_if};
use super::waiting::Waiting;
use super::{after, health, holdups, pending, shared_files, step, untested, windows};
use crate::rollout::cell::witness::{self, Unwitnessed};
use crate::rollout::expand::apps::{self, Apps};
use crate::rollout::policy::Policy;
use crate::rollout::task::{Expansion, Lane, Task, Wave};
use crate::state::Reach;

pub fn next_move(at: &Situation<'_>, expansion: &Expansion) -> Rule<NextMove> {
    let reach = at.change.reach(&at.world.config)?;
    let next = expansion.next_within(&reach);
    let unwitnessed = waves_without_a_witness(at, expansion, next)?;

    a_lost_witness_stops_it(&unwitnessed)?;
    a_regression_stops_it_until_it_clears(at)?;
    it_soaks_before_it_leaves_a_ring(at, next)?;
    let Some(wave) = next else {
        return Err(why_it_has_no_next_wave(at, expansion, &unwitnessed).into());
    };
    it_keeps_its_place_in_line(at, expansion, wave)?;
    it_waits_for_what_overtook_it(at, expansion, wave)?;
    it_leaves_no_wave_untried(&unwitnessed)?;
    let health = its_timers_run_out(at, wave)?;

    let tasks = step::choose(at.world, at.change, expansion, wave);
    let lane = tasks.first().map_or(Lane::Ring(wave.ring), Task::lane);
    let entry = Entry::of(at, expansion, &reach, &lane);
    freezes_and_windows_close_a_ring(at, &entry)?;
    an_untested_combination_keeps_it_out(at, &entry, wave)?;
    a_shared_file_waits_for_its_readers(at, &tasks)?;
    pending_cells_keep_it_out(at, &entry, &lane, &tasks, wave)?;
    let health = a_sick_cell_behind_it_stops_it(health)?;
    Ok(NextMove::InLane(lane, Wish::Start { tasks, health }))
}

fn is_an_open_ordinary_mr(at: &Situation<'_>) -> bool {
    Policy::of(at.change).is_ordinary() && at.change.is_unmerged()
}

/// The position of the ring that the change claims.
fn held_ring(at: &Situation<'_>) -> Option<usize> {
    at.world.config.ring(at.change.progress.holding()?).ok()
}

/// An ordinary MR writes all its cells with its merge, so there is no wave to leave before that.
fn waves_without_a_witness(
    at: &Situation<'_>,
    expansion: &Expansion,
    next: Option<Wave>,
) -> Rule<Vec<Unwitnessed>> {
    match is_an_open_ordinary_mr(at) {
        true => Ok(Vec::new()),
        false => Ok(witness::lacking(at.world, at.change, expansion, next)?),
    }
}

/// Say that ring 0 has passed 1.1, and someone rolls it back with git during the soak. The checks
/// there now pass because 1.1 is gone, so the soak proves nothing, and it stops at once.
fn a_lost_witness_stops_it(unwitnessed: &[Unwitnessed]) -> Rule {
    decide_if(unwitnessed.iter().find(|wave| wave.lost).copied().map(Waiting::Witness))
}

/// Say that latency rises on the canaries ten minutes into an hour's soak. `status` must say so now,
/// and not show a timer or ask for a promotion. A fix may take the ring meanwhile.
fn a_regression_stops_it_until_it_clears(at: &Situation<'_>) -> Rule {
    if at.change.progress.unhealthy.as_ref().is_some_and(|sick| sick.is_comparison) {
        a_sick_cell_behind_it_stops_it(health_since(at, None)?)?;
    }
    Ok(())
}

/// It keeps a ring through the soak, so that no other change muddies what the checks see. It lets
/// go before it asks for another ring, or two changes could each hold the ring that the other needs.
fn it_soaks_before_it_leaves_a_ring(at: &Situation<'_>, next: Option<Wave>) -> Rule {
    let Some(ring) = held_ring(at).filter(|ring| next.is_none_or(|next| next.ring != *ring)) else {
        return Ok(());
    };
    let name = at.world.config.ring_name(ring);
    // A cell that has joined an inner ring draws it back there, and that takes no soak.
    let goes_outward = next.is_none_or(|next| next.ring > ring);
    let soak_ends =
        at.change.progress.timers.get(name).filter(|_| goes_outward).map(|timers| timers.soak);
    let hold = |waiting, probe| {
        Err(NextMove::InLane(Lane::Ring(ring), Wish::Hold { waiting, probe }).into())
    };
    match (health_since(at, soak_ends)?, soak_ends) {
        (health, Some(until)) if at.now < until => {
            hold(Waiting::Soak { ring: name.clone(), until }, health.probe())
        }
        (Health::Unknown(probe), _) => hold(Waiting::Checking, probe),
        _ => Err(Event::Released { change: at.change.id.clone() }.into()),
    }
}

/// The health of the cells that it has passed. News about them is recorded before anything else.
fn health_since(at: &Situation<'_>, from: Option<Timestamp>) -> Rule<Health> {
    match health::of_cells_behind(at.world, at.change, held_ring(at), at.seen, from, at.now) {
        Health::News(event) => Err(event.into()),
        health => Ok(health),
    }
}

/// Either cells are left beyond its reach, or none is left and something keeps it from ending.
fn why_it_has_no_next_wave(
    at: &Situation<'_>,
    expansion: &Expansion,
    unwitnessed: &[Unwitnessed],
) -> Waiting {
    match expansion.tasks.first() {
        Some(task) => Waiting::Promotion { next: task.wave },
        None => holdups::overtaking(at.world, at.change, expansion, None)
            .or_else(|| holdups::unproven(at.world, at.change, usize::MAX))
            .or(unwitnessed.first().copied().map(Waiting::Witness))
            .unwrap_or(Waiting::Paused),
    }
}

/// `--start` and `--after`.
fn it_keeps_its_place_in_line(at: &Situation<'_>, expansion: &Expansion, wave: Wave) -> Rule {
    let tasks: Vec<_> = expansion.tasks.iter().filter(|task| task.wave == wave).collect();
    decide_if(after::waiting(at.world, at.change, &tasks, at.now)?)
}

/// Say that 1.2 has reached a cell of ring 0 ahead of 1.1, and is still being checked. If 1.1 went
/// on to ring 1 and 1.2 were then reverted, ring 1 would run a version that ring 0 never had.
fn it_waits_for_what_overtook_it(at: &Situation<'_>, expansion: &Expansion, wave: Wave) -> Rule {
    decide_if(holdups::overtaking(at.world, at.change, expansion, Some(wave)))
}

/// If the only cell of ring 0 is in quarantine, the change has been tried nowhere. Going on to
/// ring 1 then takes a person, even under `--through`.
fn it_leaves_no_wave_untried(unwitnessed: &[Unwitnessed]) -> Rule {
    decide_if(unwitnessed.first().copied().map(Waiting::Witness))
}

/// The wait between two steps, or the soak of an inner ring. Returns the health of the cells behind
/// it, by checks that began after the timer ended: an earlier answer would cut the timer short.
fn its_timers_run_out(at: &Situation<'_>, wave: Wave) -> Rule<Health> {
    let timer = holdups::timer(at.world, at.change, wave.ring);
    let health = health_since(at, timer.as_ref().and_then(Waiting::until))?;
    match (timer.filter(|timer| Some(at.now) < timer.until()), held_ring(at)) {
        (None, _) => Ok(health),
        (Some(waiting), None) => Err(waiting.into()),
        (Some(waiting), Some(ring)) => {
            Err(NextMove::InLane(Lane::Ring(ring), Wish::Hold { waiting, probe: health.probe() })
                .into())
        }
    }
}

/// What a change takes on by starting its step: all its tasks in that lane, and not just the step's.
struct Entry<'a> {
    tasks: Vec<&'a Task>,
    rings: Vec<usize>,
    apps: Apps,
}

impl<'a> Entry<'a> {
    fn of(at: &Situation<'_>, expansion: &'a Expansion, reach: &Reach, lane: &Lane) -> Self {
        // Merging an ordinary MR edits all of its cells at once, in every ring.
        let is_entered = |task: &&Task| {
            (task.lane() == *lane || is_an_open_ordinary_mr(at)) && task.wave.within(reach)
        };
        let tasks: Vec<_> = expansion.tasks.iter().filter(is_entered).collect();
        let mut rings: Vec<_> = tasks.iter().map(|task| task.wave.ring).collect();
        rings.dedup();
        let mut apps = apps::of_tasks(tasks.iter().copied());
        // In a ring without a cell, one stand-in writes a file for all the apps that would read it.
        if tasks.iter().any(|task| task.target.is_stand_in) {
            apps.extend(apps::of(at.world, at.change));
        }
        Self { tasks, rings, apps }
    }
}

fn freezes_and_windows_close_a_ring(at: &Situation<'_>, entry: &Entry<'_>) -> Rule {
    let closed = |ring: &usize| windows::closed(at.world, at.change, *ring, &entry.apps, at.now);
    decide_if(entry.rings.iter().find_map(closed))
}

/// `untested = "wait"`. It claims no ring meanwhile, so the change that it waits for can go first.
fn an_untested_combination_keeps_it_out(at: &Situation<'_>, entry: &Entry<'_>, wave: Wave) -> Rule {
    let Situation { world, change, .. } = *at;
    if !untested::would_hold(world, change, wave.ring) {
        return Ok(());
    }
    let mut all = untested::on(world, change, entry.tasks.iter().copied());
    all.retain(|found| {
        !change.progress.accepted.contains(&(found.ring.clone(), found.with.clone()))
            && !untested::may_wait_for(world, &found.with, &change.id)
    });
    decide_if(all.into_iter().min_by_key(|found| found.is_on_its_way).map(Waiting::Untested))
}

fn a_shared_file_waits_for_its_readers(at: &Situation<'_>, tasks: &[Task]) -> Rule {
    decide_if(shared_files::unready_reader(at.world, at.change, tasks, at.seen))
}

fn pending_cells_keep_it_out(
    at: &Situation<'_>,
    entry: &Entry<'_>,
    lane: &Lane,
    tasks: &[Task],
    wave: Wave,
) -> Rule {
    let Situation { world, change, .. } = *at;
    decide_if(holdups::unproven(world, change, wave.ring))?;
    let in_ring = |ring: &usize| pending::in_ring(world, change, *ring, &entry.apps, &entry.tasks);
    decide_if(match lane {
        Lane::Ring(_) => entry.rings.iter().find_map(in_ring),
        Lane::Cell(_) => tasks.iter().find_map(|task| pending::on_its_cell(world, change, task)),
    })
}

/// A sick cell in a ring that it has left may be another change's doing by now. So it only waits,
/// where a sick cell in the ring that it holds would have failed it.
fn a_sick_cell_behind_it_stops_it(health: Health) -> Rule<Health> {
    match health {
        Health::Sick(waiting, probe) => Err(NextMove::Wait(waiting, probe).into()),
        health => Ok(health),
    }
}
