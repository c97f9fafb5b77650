//! Reasons to wait that lie in the change's own past: its timers, and cells that are not settled.

use super::waiting::Waiting;
use crate::rollout::cell::view::CellView;
use crate::rollout::cell::visits::proving;
use crate::rollout::task::{Expansion, Skip, Wave};
use crate::state::{Change, FileWrite, VisitState, World};

/// A cell up to `next` where a younger change stands in this one's place, and has yet to pass.
pub fn overtaking(
    world: &World,
    change: &Change,
    expansion: &Expansion,
    next: Option<Wave>,
) -> Option<Waiting> {
    let is_ahead = |wave: Wave| next.is_none_or(|next| wave < next);
    let skipped = expansion.skipped.iter().find_map(|skipped| match &skipped.why {
        Skip::Overtaking(by) if is_ahead(skipped.wave) => Some((&skipped.target, by)),
        _ => None,
    });
    let taken_over = || {
        change.visits_in(VisitState::Superseded).find_map(|(name, visit)| {
            let target = world
                .fleet
                .get(name)
                .filter(|target| !target.quarantined && is_ahead(Wave::of(world, target)))?;
            let pending = world.ledger.pending(name)?;
            let is_there = CellView::new(world, target)
                .covers(&pending.fields, &FileWrite::fields(&visit.writes));
            (is_there && change.action().is_revertible()).then_some((name, &pending.change))
        })
    };
    let (target, by) = skipped.or_else(taken_over)?;
    Some(Waiting::Overtaking { target: target.clone(), by: by.clone() })
}

/// The wait in this ring, or the soak of an inner one, whichever ends last. A paused change has no
/// wait, since a person who lets one step run means now. It still soaks.
pub fn timer(world: &World, change: &Change, ring: usize) -> Option<Waiting> {
    let timers = change.progress.timers.iter().filter_map(|(name, timers)| {
        let (own, name) = (world.config.ring(name).ok()?, name.clone());
        if own < ring {
            Some(Waiting::Soak { ring: name, until: timers.soak })
        } else {
            let counts = own == ring && change.progress.paused.is_none();
            counts.then_some(Waiting::Timer { ring: name, until: timers.wait })
        }
    });
    timers.max_by_key(Waiting::until)
}

/// A cell up to `ring` that has this change's edit from another change, and has yet to pass.
///
/// Say that a cell is added as a copy of one that has 1.1. The copy's stages run as part of
/// `cell add`, so 1.1 has no step there to wait for, and must wait for that change instead.
pub fn unproven(world: &World, change: &Change, ring: usize) -> Option<Waiting> {
    change.visits_in(VisitState::Had).find_map(|(name, _)| {
        world.fleet.get(name).filter(|target| !target.quarantined && target.ring <= ring)?;
        let other = proving(world, change, name)?;
        Some(Waiting::PendingCell { target: name.clone(), of: other.id.clone() })
    })
}
