//! The rules that hold for every change, in the order in which they are asked.

use super::act::Act;
use super::event::Event;
use super::next_move::{NextMove, Rule, Situation, Wish, decide_if};
use super::waiting::Waiting;
use super::{ending, jobs, ring_rules, unpaced_rules};
use crate::fleet::{Target, TargetId};
use crate::rollout::cell::{hand_edits, visits};
use crate::rollout::expand::expand_next;
use crate::rollout::policy::{MergeTime, Policy};
use crate::rollout::stops::faults;
use crate::rollout::task::{Expansion, Lane, Pace};
use crate::state::{Change, ReviewState};

pub fn next_move(at: &Situation<'_>) -> NextMove {
    let next_move = ask_the_rules(at).unwrap_or_else(|decided| *decided.0);
    an_open_mr_with_nothing_to_start_is_merged(at.change, next_move)
}

fn ask_the_rules(at: &Situation<'_>) -> Rule<NextMove> {
    let started = visits::started(at.world, at.change);
    only_stops_move_on_a_damaged_main(at)?;
    it_enters_the_queue_first(at)?;
    results_are_recorded(at, &started)?;
    its_revert_stops_it(at)?;
    a_started_step_is_finished(at, started)?;
    a_step_with_no_cell_left_ends(at)?;
    let expansion = what_is_left(at)?;
    it_ends_when_nothing_is_left(at, &expansion)?;
    a_failure_or_a_pause_stops_it(at)?;
    match expansion.pace {
        Pace::Rings => ring_rules::next_move(at, &expansion),
        Pace::AtOnce | Pace::OneByOne => unpaced_rules::next_move(at, &expansion),
    }
}

/// A file that cannot be read may have held a freeze or a pause, so nothing is known to be safe.
fn only_stops_move_on_a_damaged_main(at: &Situation<'_>) -> Rule {
    Ok(faults::allow_action(at.world, at.change.action(), at.now)?)
}

/// A change that reached main without ringctl has no age yet, and nobody has checked its review.
fn it_enters_the_queue_first(&Situation { world, change, now, .. }: &Situation<'_>) -> Rule {
    let id = change.id.clone();
    let is_queued = || {
        let update = change.action().update();
        update.is_some_and(|update| hand_edits::is_watched(world, change, update))
            && change.age() <= now
    };
    decide_if(match change.review_state() {
        Some(ReviewState::Merging) => Some(Act::Merge(id)),
        Some(ReviewState::Offered) => {
            (Policy::of(change).merge == MergeTime::AtOnce).then_some(Act::Merge(id))
        }
        _ if change.has_progress() => None,
        _ if world.config.forge.is_some() => Some(Act::Adopt(id)),
        _ => (!is_queued()).then_some(Act::Record(Event::Admitted { change: id })),
    })
}

/// This comes before every stop. A stage that passed just as its change was paused has passed all
/// the same, and must not run again.
fn results_are_recorded(at: &Situation<'_>, started: &[TargetId]) -> Rule {
    decide_if(jobs::results(at.world, at.change, started, at.seen, at.now))
}

fn its_revert_stops_it(at: &Situation<'_>) -> Rule {
    decide_if(
        at.world.reverting(at.change).map(|revert| Waiting::Reverting { by: revert.id.clone() }),
    )
}

/// Cells that have the edit get their stages and checks before anything new starts, even in a freeze.
///
/// Say that a step has a, b and c, and a fails while b is between two stages. Then b goes on, since
/// half of its stages may leave it worse off than none or all, and c does not begin.
fn a_started_step_is_finished(at: &Situation<'_>, mut targets: Vec<TargetId>) -> Rule {
    let Situation { world, change, seen, .. } = *at;
    let Some(first) = targets.first().and_then(|name| world.fleet.get(name)) else { return Ok(()) };
    // A reader of a shared file that was let in from quarantine goes with its ring.
    let lane_of = |target: &Target| match change.progress.shared.is_empty() {
        true => Lane::of(target),
        false => Lane::Ring(target.ring),
    };
    let (lane, failure) = (lane_of(first), failure(change));
    targets.retain(|name| {
        world.fleet.get(name).is_some_and(|target| lane_of(target) == lane)
            && (failure.is_none() || seen.has_begun(change, name))
    });
    let is_paused = change.holds_back(change.progress.steps);
    if targets.is_empty() || is_paused {
        decide_if(failure)?;
    }
    decide_if(is_paused.then_some(Waiting::Paused))?;
    decide_if(jobs::taken_over(world, change, &targets))?;
    Err(NextMove::InLane(lane, Wish::Finish { targets }).into())
}

/// Quarantine, or a removal by hand, may take a step's last open cell away. No result will then
/// come to end the step.
fn a_step_with_no_cell_left_ends(&Situation { change, .. }: &Situation<'_>) -> Rule {
    let is_over = change.progress.stepping().is_some() && change.progress.failures.is_empty();
    decide_if(is_over.then(|| Event::Passed { change: change.id.clone(), targets: Vec::new() }))
}

/// If it has both failed and cannot be planned, the failure is what a person needs to hear of.
fn what_is_left(at: &Situation<'_>) -> Rule<Expansion> {
    expand_next(at.change, at.world).or_else(|error| {
        decide_if(failure(at.change))?;
        Err(error.into())
    })
}

/// This comes before the failure rule, so that a failed change ends once a younger one has mended
/// its cells and replaced it everywhere.
fn it_ends_when_nothing_is_left(at: &Situation<'_>, expansion: &Expansion) -> Rule {
    let state = ending::due(at.world, at.change, expansion, ending::Asked::BetweenSteps)?;
    decide_if(state.map(|state| Event::Ended { change: at.change.id.clone(), state }))
}

fn a_failure_or_a_pause_stops_it(&Situation { change, .. }: &Situation<'_>) -> Rule {
    decide_if(failure(change))?;
    decide_if(change.holds_back(change.progress.steps + 1).then_some(Waiting::Paused))
}

fn failure(change: &Change) -> Option<Waiting> {
    let (target, failure) = change.progress.failures.iter().next()?;
    Some(Waiting::Failed { target: target.clone(), failure: failure.clone() })
}

/// Nothing can be promoted or ended until it is on main. Say that an approved update starts in a
/// ring whose only cell is in quarantine: it is merged now, and waits for its promotion there.
fn an_open_mr_with_nothing_to_start_is_merged(change: &Change, next_move: NextMove) -> NextMove {
    let needs_main = matches!(
        next_move,
        NextMove::Wait(Waiting::Promotion { .. } | Waiting::Witness { .. }, _)
            | NextMove::Act(Act::Record(Event::Ended { .. }))
    );
    if !needs_main || !change.is_unmerged() {
        next_move
    } else if Policy::of(change).is_ordinary() {
        NextMove::MergeWhenQuiet
    } else {
        NextMove::Act(Act::Merge(change.id.clone()))
    }
}
