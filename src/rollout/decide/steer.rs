//! Steering one change: what is allowed, and pause, resume, cancel and retry.

use jiff::Timestamp;

use super::promote::{promote, spell_out};
use super::ways_out::ways_out;
use crate::error::{Error, Result};
use crate::request::{Actor, Steer, Via};
use crate::rollout::bookkeeping::{baselines, end};
use crate::rollout::cell::visits;
use crate::rollout::summary;
use crate::state::{
    Change, ChangeId, EndState, EventKind, RevertInReview, Transaction, VisitState, World,
};
use crate::words::names;

pub fn steer(
    world: &World,
    id: &ChangeId,
    steer: &Steer,
    via: &Via,
    message: Option<&str>,
    actor: &Actor,
    now: Timestamp,
) -> Result<Transaction> {
    let mut tx = Transaction::new(world, id, now);
    let before = world.change(id)?;
    if matches!(via, Via::Comment(comment) if before.progress.comments.contains(comment)) {
        return Ok(tx);
    }
    allows(world, &before, steer)?;
    if matches!(steer, Steer::Promote(promotion) if !promotion.pass.is_empty())
        && message.is_none_or(|item| item.trim().is_empty())
    {
        return Err(Error::usage("passing a gate takes a reason")
            .hint("give it with -m TEXT, or in a comment below the command"));
    }
    let short = id.short();
    tx.subject =
        format!("{short} {}: {}", summary::of(&world.config, before.action()), steer.verb());
    let unchanged = tx.clone();
    let change = tx.change_mut(id)?;
    let settled = change.progress.clone();
    let mut overrides = false;
    let reason = match steer {
        Steer::Promote(promotion) => {
            let promoted =
                promote(world, change, &spell_out(world, &before, promotion)?, actor, now)?;
            overrides = promoted.overrides;
            Some(promoted.words)
        }
        Steer::Pause => {
            change.progress.pause();
            change
                .progress
                .timers
                .values_mut()
                .for_each(|timers| timers.wait = timers.wait.min(now));
            None
        }
        Steer::Resume => {
            change.progress.resume();
            None
        }
        Steer::Retry => Some(retry(world, change)),
        Steer::Cancel => None,
    };
    let reason: Vec<_> =
        reason.as_deref().into_iter().chain(message).filter(|part| !part.is_empty()).collect();
    let reason = (!reason.is_empty()).then(|| reason.join("; "));
    let moved = change.progress != settled || *steer == Steer::Cancel;
    match via {
        Via::Command if !moved => return Ok(unchanged),
        Via::Command => {}
        Via::Comment(comment) => drop(change.progress.comments.insert(*comment)),
        Via::BreakGlass(why) => {
            change.note(now, &actor.name, EventKind::BreakGlass, Some(why.clone()));
        }
    }
    if *steer == Steer::Cancel {
        end::end(&mut tx, id, EndState::Cancelled, &actor.name, reason)?;
    } else if moved {
        change.note(now, &actor.name, steer.verb(), reason).overrides = overrides;
    } else if matches!(via, Via::Comment(_)) {
        change.note(now, &actor.name, steer.verb(), Some("that changes nothing".into()));
    }
    if *steer == Steer::Retry {
        for target in visits::started(tx.world(), &*tx.world().change(id)?) {
            baselines::ride_along(&mut tx, id, &target)?;
        }
    }
    Ok(tx)
}

/// Whether the request makes sense for the change as it stands.
fn allows(world: &World, change: &Change, steer: &Steer) -> Result<()> {
    change.require_under_way()?;
    let short = change.id.short();
    if let Some(revert) = world.reverting(change).filter(|_| *steer != Steer::Pause) {
        let by = revert.id.short();
        let error = Error::refused(format!("{short} is being reverted by {by}"));
        return Err(match revert.progress.failures.keys().next() {
            Some(target) => error
                .hint(format!("that has failed on {target}"))
                .hints(ways_out(world, revert, target)),
            None => error.hint(format!(
                "let that finish with `ringctl run`, or stop it with `ringctl cancel {by}`"
            )),
        });
    }
    if let Some(RevertInReview { id, url }) = world.reverts_in_review.get(&change.id)
        && !steer.stops()
    {
        let by = id.short();
        return Err(Error::refused(format!("{short} has its revert {by} in review at {url}"))
            .offer("have that approved, or give it up", "cancel", by));
    }
    if change.is_unmerged() {
        allowed_before_the_merge(&change.id, steer)?;
    }
    match steer {
        Steer::Retry if change.progress.failures.is_empty() => Err(Error::refused(format!(
            "{short} has not failed"
        ))
        .offer("see what it waits for", "show", short)),
        Steer::Cancel => refuse_while_pending(world, change),
        _ => Ok(()),
    }
}

/// Refuses what must not be stored for the merge. An override that was kept until then would pass
/// freezes that its author never saw.
pub fn allowed_before_the_merge(id: &ChangeId, steer: &Steer) -> Result<()> {
    match steer {
        Steer::Promote(promotion) if promotion.override_freeze.is_some() => Err(Error::refused(
            "a promotion cannot override a freeze for an MR that is not merged yet",
        )
        .hint(format!(
            "to get it past a freeze: `ringctl cancel {}`, and ask again with --override-freeze",
            id.short()
        ))),
        _ => Ok(()),
    }
}

fn refuse_while_pending(world: &World, change: &Change) -> Result<()> {
    let pending = change.progress.visits.iter().filter(|(target, visit)| {
        world.fleet.get(target).is_some_and(|cell| !cell.quarantined)
            && world
                .ledger
                .pending(target)
                .is_some_and(|pending| visit.answers_for(&change.id, pending))
    });
    let pending: Vec<_> = pending.map(|(target, _)| target).collect();
    let Some(first) = pending.first() else { return Ok(()) };
    let culprit = change.progress.failures.keys().next().unwrap_or(first);
    let message = format!(
        "{} is pending on {}: the edit is in, and has not passed",
        change.id.short(),
        names(&pending)
    );
    Err(Error::refused(message).hints(ways_out(world, change, culprit)))
}

fn retry(world: &World, change: &mut Change) -> String {
    let failed = change
        .visits_in(VisitState::Failed)
        .filter(|(target, visit)| visits::is_live(world, target, visit));
    let failed: Vec<_> = failed.map(|(target, _)| target.clone()).collect();
    change.progress.retry(&failed);
    names(&failed)
}
