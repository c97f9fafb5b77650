//! The order in which a lane is offered to the changes that want it.

use std::collections::BTreeSet;

use super::lanes::{Claims, Contender};
use super::next_move::Wish;
use crate::rollout::cell::parts::{fields_of, fields_rewritten};
use crate::rollout::cell::view::CellView;
use crate::rollout::expand::apps::Apps;
use crate::rollout::policy::{Policy, Precedence};
use crate::rollout::task::{Lane, Operation};
use crate::state::{Change, Kind, Priority, World};

/// The first goes first. Within a rank the higher priority does, and then the older change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// One of its stages runs, and nothing interrupts a stage.
    Running,
    Revert,
    /// Its cells have its edit, and keep every other change out until they have passed.
    InAStep,
    /// A restore that has begun is not interrupted, so that it does what its preview showed.
    Restoring,
    CriticalHolder,
    /// It may take the ring between another change's steps.
    Critical,
    /// It claims the ring through a wait or a soak.
    Holder,
    Other,
}

/// `contenders` come oldest first, and the sort keeps that order among equals.
pub fn sort(world: &World, lane: &Lane, working: &Claims, contenders: &mut [Contender<'_>]) {
    contenders.sort_by_key(|contender| {
        (rank(world, lane, working, contender), contender.change.intent.priority)
    });
    if matches!(lane, Lane::Ring(ring) if world.config.skip_superseded(*ring)) {
        for apps in BTreeSet::from_iter(contenders.iter().map(|contender| contender.apps.clone())) {
            put_the_newest_deployment_first(world, lane, &apps, contenders);
        }
    }
}

fn rank(
    world: &World,
    lane: &Lane,
    working: &Claims,
    Contender { change, wish, .. }: &Contender<'_>,
) -> Rank {
    let is_in_a_step = matches!(wish, Wish::Finish { .. });
    let runs_a_stage = working.values().any(|claim| claim.by == change.id && !claim.only_checks);
    let has_begun_on_a_cell = matches!(lane, Lane::Cell(_)) && change.progress.steps > 0;
    let is_critical = change.intent.priority == Priority::Critical;
    match Policy::of(change).precedence {
        _ if is_in_a_step && runs_a_stage => Rank::Running,
        Precedence::First => Rank::Revert,
        _ if is_in_a_step => Rank::InAStep,
        Precedence::Unbroken if has_begun_on_a_cell => Rank::Restoring,
        _ => match (is_critical, holds(world, lane, change)) {
            (true, true) => Rank::CriticalHolder,
            (true, false) => Rank::Critical,
            (false, true) => Rank::Holder,
            (false, false) => Rank::Other,
        },
    }
}

fn holds(world: &World, lane: &Lane, change: &Change) -> bool {
    matches!(lane, Lane::Ring(ring) if change.progress.holding() == Some(world.config.ring_name(*ring)))
}

/// `skip_superseded`. Say that 1.1, 1.2 and 1.3 all wait for the ring. Then 1.3 gets the turn of
/// 1.1, and the other two find their work done. A change that has begun there keeps its turn.
fn put_the_newest_deployment_first(
    world: &World,
    lane: &Lane,
    apps: &Apps,
    contenders: &mut [Contender<'_>],
) {
    let start = contenders.iter().position(|contender| contender.apps == *apps).unwrap_or_default();
    let contenders = &mut contenders[start..];
    let deployment = |contender: &Contender<'_>| {
        let Wish::Start { tasks, .. } = &contender.wish else { return None };
        let task = tasks.first()?;
        let Operation::Edit { kind: Kind::Deployment, parts } = &task.operation else {
            return None;
        };
        Some((task.target.clone(), parts.clone()))
    };
    let Some(first) = contenders.first().filter(|first| !holds(world, lane, first.change)) else {
        return;
    };
    let Some((target, parts)) = deployment(first) else { return };
    let (view, fields) = (CellView::new(world, &target), fields_of(&parts));
    let replacing = contenders.iter().enumerate().filter(|(_, other)| {
        other.apps == *apps
            && other.change.age() > first.change.age()
            && deployment(other)
                .is_some_and(|(_, parts)| view.covers(&fields_rewritten(&parts), &fields))
    });
    if let Some((position, _)) = replacing.max_by_key(|(_, other)| other.change.age()) {
        contenders[..=position].rotate_right(1);
    }
}
