//! A cell's failure, and what `on_failure` does about it.

use std::sync::Arc;

use crate::config::ring::OnFailure;
use crate::error::Result;
use crate::fleet::{TargetId, on_cell};
use crate::request::Actor;
use crate::rollout::ENGINE;
use crate::rollout::cell::visits;
use crate::rollout::decide::enqueue;
use crate::rollout::policy::Policy;
use crate::state::{
    Action, ChangeId, EventKind, Failure, Intent, Priority, Revert, Stages, Transaction, Visit,
    VisitState, World,
};
use crate::words::names;

/// The other changes that a failure of this check may be due to, each with its app on the cell.
fn suspects(
    world: &World,
    id: &ChangeId,
    target: &TargetId,
    failure: &Failure,
) -> Vec<(ChangeId, TargetId)> {
    let check = world.config.checks.iter().find(|check| check.label() == failure.what);
    let others = world.changes.values().filter(|other| other.id != *id);
    let each = others.flat_map(|other| {
        let watches = move |(name, visit): &(&TargetId, &Arc<Visit>)| {
            let is_under_way = match visit.state {
                VisitState::Started => true,
                VisitState::Passed => other.progress.holding() == Some(&visit.ring),
                _ => {
                    other.progress.failures.get(name).is_some_and(|item| item.what == failure.what)
                }
            };
            is_under_way
                && other.action().is_revertible()
                && name.app != target.app
                && visits::is_live(world, name, visit)
                && check.is_some_and(|check| check.apps.has(&name.app))
        };
        on_cell(&other.progress.visits, &target.cell)
            .find(watches)
            .map(|(name, _)| (other.id.clone(), name.clone()))
    });
    each.collect()
}

/// Records the failure. If its check is shared by several apps, every change that is watching the
/// cell stops, since any of them may be the cause.
pub fn fail(tx: &mut Transaction, id: &ChangeId, name: &TargetId, failure: Failure) -> Result<()> {
    let mut all = suspects(tx.world(), id, name, &failure);
    all.push((id.clone(), name.clone()));
    for (own, target) in &all {
        let others: Vec<_> =
            all.iter().filter(|other| other.0 != *own).map(|other| other.0.short()).collect();
        let mut failure = failure.clone();
        if !others.is_empty() {
            failure.message += &format!("; the cause may also be {}", names(&others));
        }
        if own == id || !tx.world().change(own)?.progress.failures.contains_key(target) {
            stop(tx, own, target, failure)?;
        }
    }
    follow_policy(tx, id, name, &failure, all.len() == 1)
}

fn describe(target: &TargetId, failure: &Failure) -> String {
    format!("{target} failed {}: {}", failure.what, failure.message)
}

fn stop(tx: &mut Transaction, id: &ChangeId, target: &TargetId, failure: Failure) -> Result<()> {
    let (now, reason) = (tx.now, describe(target, &failure));
    let change = tx.change_mut(id)?;
    if let Some(visit) = change.progress.visits.edit(target) {
        // A cell that sickens after it has passed matches its model still: a retry only checks it.
        if visit.state == VisitState::Passed {
            visit.stages = Stages::None;
        }
        visit.state = VisitState::Failed;
    }
    change.progress.failures.insert(target.clone(), failure);
    let step = change.visit(target).map(|visit| (visit.ring.clone(), visit.step));
    let event = change.note(now, ENGINE, EventKind::Failed, Some(reason));
    (event.ring, event.step) = step.unzip();
    event.cell = Some(target.clone());
    Ok(())
}

fn follow_policy(
    tx: &mut Transaction,
    id: &ChangeId,
    target: &TargetId,
    failure: &Failure,
    is_to_blame: bool,
) -> Result<()> {
    let (config, now, reason) = (tx.world().config.clone(), tx.now, describe(target, failure));
    let found = tx.world().fleet.target(target)?.clone();
    let change = tx.change_mut(id)?;
    let ring = &config.rings[found.ring];
    let rollout = Policy::of(change).follows_on_failure;
    if !rollout || found.quarantined || !change.progress.reverts.is_empty() {
        return Ok(());
    }
    let reason = format!("on_failure of {}: {reason}", id.short());
    let intent = match ring.on_failure {
        OnFailure::Halt => return Ok(()),
        OnFailure::Revert if !is_to_blame => return Ok(()),
        OnFailure::Revert => Intent {
            message: Some(reason),
            priority: Priority::Critical,
            ..Intent::new(Action::Revert(Revert { of: id.clone(), ring: None, cells: Vec::new() }))
        },
        OnFailure::Quarantine => {
            let given_up = change.progress.given_up.entry(ring.name.clone()).or_default();
            if *given_up >= ring.max_failures {
                return Ok(());
            }
            *given_up += 1;
            Intent::new(Action::Quarantine { cell: target.cell.clone(), reason })
        }
    };
    // The failure must be recorded even where the policy cannot be carried out.
    let mut with_policy = tx.clone();
    match enqueue::enter(&mut with_policy, intent, &Actor::named(ENGINE), true) {
        Ok(_) => *tx = with_policy,
        Err(error) => {
            tx.change_mut(id)?.note(
                now,
                ENGINE,
                EventKind::OnFailureRefused,
                Some(error.to_string()),
            );
        }
    }
    Ok(())
}
