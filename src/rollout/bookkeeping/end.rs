//! Ends a change, and notes it for the cells that have missed it.

use std::collections::BTreeSet;

use super::{known_files, missed};
use crate::config::RingName;
use crate::error::Result;
use crate::fleet::TargetId;
use crate::rollout::cell::{hand_edits, parts};
use crate::rollout::expand::counts::{by_ring, passed_by};
use crate::rollout::expand::expand;
use crate::rollout::expand::passed::passed;
use crate::rollout::task::Skip;
use crate::state::{
    Action, Change, ChangeId, EndState, Ending, EventKind, Revert, Transaction, VisitState, World,
};

/// The cells that are no longer in the ring where the change met them, each with its present one.
fn moved(world: &World, change: &Change) -> Vec<(TargetId, RingName)> {
    let each = change.progress.visits.iter().filter_map(|(target, visit)| {
        let ring = world.config.ring_name(world.fleet.get(target)?.ring);
        (*ring != visit.ring).then(|| (target.clone(), ring.clone()))
    });
    each.collect()
}

pub fn end(
    tx: &mut Transaction,
    id: &ChangeId,
    state: EndState,
    actor: &str,
    reason: Option<String>,
) -> Result<()> {
    hand_over_backlog(tx, id)?;
    let (world, now) = (tx.world(), tx.now);
    let change = world.change(id)?;
    let expansion = expand(&change, world);
    let passed = expansion
        .as_ref()
        .ok()
        .and_then(|e| passed(world, &change, e, Some(state)).ok())
        .unwrap_or_default();
    let expansion = expansion.unwrap_or_default();
    let totals = by_ring(world, &change, &expansion).into_iter().zip(&world.config.rings);
    let totals = totals
        .filter(|((_, total), _)| *total > 0)
        .map(|((_, total), ring)| (ring.name.clone(), total))
        .collect();
    let pinned = world.pins.values().flat_map(|stop| &stop.each).map(|pin| &pin.cell);
    let unpinning =
        world.changes.values().filter(|other| matches!(other.action(), Action::Unpin(_)));
    let away: BTreeSet<_> = world
        .quarantines
        .keys()
        .chain(pinned)
        .chain(unpinning.filter_map(|other| other.action().cell()))
        .collect();
    let missing =
        away.into_iter().flat_map(|cell| parts::present_or_due(world, cell)).filter(|target| {
            passed.contains_key(world.config.ring_name(target.ring))
                && missed::is_kept_for(world, &target.name)
                && change.visit(&target.name).is_none()
                && change.action().update().is_some_and(|update| update.is_for(target.app()))
        });
    let missing: Vec<_> = missing.map(|target| target.name.clone()).collect();
    let moving = world.changes.values().filter(|other| {
        !other.is_unmerged()
            && matches!(other.action(), Action::MoveCell { ring, .. } if passed.contains_key(ring))
    });
    let moving: Vec<_> = moving.map(|other| other.id.clone()).collect();
    let (moved, by_hand) = (moved(world, &change), hand_edits::in_its_way(world, &change));
    let has_passed_a_ring = !passed.is_empty();
    let intent = change.intent.clone();
    drop(change);

    let change = tx.change_mut(id)?;
    let reason = reason.or_else(|| {
        passed_by(&expansion.skipped)
            .filter(|_| matches!(state, EndState::Done | EndState::Superseded))
    });
    change.note(now, actor, state.into(), reason);
    let progress = &mut change.progress;
    progress.edited_by_hand.extend(by_hand);
    for (target, ring) in moved {
        if let Some(visit) = progress.visits.edit(&target) {
            visit.ring = ring;
        }
    }
    progress.end(Ending { state, passed, totals });
    tx.archive(id);
    for target in missing {
        missed::add(tx, &target, [id]);
    }
    if let (Action::Unpin(unpin), EndState::Done) = (&intent.action, state) {
        let targets = parts::present_or_due(tx.world(), &unpin.cell);
        targets
            .iter()
            .filter(|target| !target.quarantined)
            .try_for_each(|target| missed::close(tx, target))?;
    }
    known_files::unwatch(tx);
    let overtakers = expansion.skipped.iter().filter_map(|skipped| match &skipped.why {
        Skip::Superseded(by) if has_passed_a_ring => Some(by),
        _ => None,
    });
    for by in BTreeSet::from_iter(overtakers.flatten()) {
        if tx.world().find(by)?.is_some() {
            tx.change_mut(by)?.progress.overtook.insert(id.clone());
        }
    }
    for other in moving {
        tx.change_mut(&other)?.progress.backlog.push(id.clone());
    }
    match &intent.action {
        Action::Revert(revert) => end_revert(tx, id, revert, state),
        _ => Ok(()),
    }
}

/// Say that a revert has taken 1.2 off a cell, and is about to give it the 1.1 that 1.2 overtook.
/// If the cell is pinned or quarantined just then, it gets 1.1 when it catches up. If the revert has
/// uncovered 1.1.5 there, it gets 1.1 once that is reverted too.
fn hand_over_backlog(tx: &mut Transaction, id: &ChangeId) -> Result<()> {
    let change = tx.world().change(id)?;
    let backlog = &change.progress.backlog;
    if matches!(change.action(), Action::Revert(_)) && !backlog.is_empty() {
        for name in change.progress.visits.keys() {
            if missed::is_kept_for(tx.world(), name) {
                missed::add(tx, name, backlog);
            } else if let Some(target) = tx.world().fleet.get(name).cloned() {
                missed::note_overtakers(tx, &target, target.ring, backlog)?;
            }
        }
    }
    Ok(())
}

fn end_revert(tx: &mut Transaction, id: &ChangeId, revert: &Revert, state: EndState) -> Result<()> {
    let now = tx.now;
    let Some(reverted) =
        tx.world().find(&revert.of)?.filter(|reverted| reverted.progress.reverts.contains_key(id))
    else {
        return Ok(());
    };
    let everywhere =
        reverted.progress.visits.values().all(|visit| visit.state == VisitState::Reverted);
    let reason = Some(format!("by {id}"));
    if state == EndState::Cancelled {
        // What it has taken back stays taken back, as after a revert of just those cells.
        let mut cells: Vec<_> = tx
            .world()
            .change(id)?
            .progress
            .visits
            .keys()
            .map(|target| target.cell.clone())
            .collect();
        cells.dedup();
        let reverts = &mut tx.change_mut(&revert.of)?.progress.reverts;
        match cells.is_empty() {
            true => reverts.remove(id),
            false => {
                reverts.insert(id.clone(), Revert { of: revert.of.clone(), ring: None, cells })
            }
        };
    } else if revert.is_whole() || (everywhere && !reverted.progress.visits.is_empty()) {
        if reverted.progress.ended.is_none() {
            return end(tx, &revert.of, EndState::Reverted, crate::rollout::ENGINE, reason);
        }
        let target = tx.change_mut(&revert.of)?;
        target.note(now, crate::rollout::ENGINE, EventKind::Reverted, reason);
        if let Some(ended) = &mut target.progress.ended {
            ended.state = EndState::Reverted;
        }
        tx.note_ending(&revert.of);
    }
    Ok(())
}
