//! A cell's failure, and what `on_failure` does about it.

use super::{ENGINE, decide};
use crate::config::ring::OnFailure;
use crate::error::Result;
use crate::fleet::CellName;
use crate::request::Actor;
use crate::state::{
    Action, ChangeId, EventKind, Failure, Intent, Priority, Revert, Stages, Transaction, VisitState,
};

pub fn fail(tx: &mut Transaction, id: &ChangeId, cell: &CellName, failure: Failure) -> Result<()> {
    let (config, now) = (tx.world().config.clone(), tx.now);
    let found = tx.world().fleet.cell(cell)?.clone();
    let reason = format!("{cell} failed {}: {}", failure.what, failure.message);
    let change = tx.change_mut(id)?;
    if let Some(visit) = change.progress.visits.edit(cell) {
        // A cell that sickens after it has passed matches its model still: a retry only checks it.
        if visit.state == VisitState::Passed {
            visit.stages = Stages::None;
        }
        visit.state = VisitState::Failed;
    }
    change.progress.failures.insert(cell.clone(), failure);
    change.note(now, ENGINE, EventKind::Failed, Some(reason.clone()));
    let ring = &config.rings[found.ring];
    let rollout = matches!(change.action(), Action::Update(_) | Action::Merge(_));
    if !rollout || found.quarantined || !change.progress.reverts.is_empty() {
        return Ok(());
    }
    let reason = format!("on_failure of {}: {reason}", id.short());
    let intent = match ring.on_failure {
        OnFailure::Halt => return Ok(()),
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
            Intent::new(Action::Quarantine { cell: cell.clone(), reason })
        }
    };
    // The failure must be recorded even where the policy cannot be carried out.
    let mut with_policy = tx.clone();
    match decide::enter(&mut with_policy, intent, &Actor::named(ENGINE), true) {
        Ok(_) => *tx = with_policy,
        Err(error) => tx.change_mut(id)?.note(
            now,
            ENGINE,
            EventKind::OnFailureRefused,
            Some(error.to_string()),
        ),
    }
    Ok(())
}
