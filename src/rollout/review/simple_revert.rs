//! Which reverts `revert_approvals` is for: those that lead back to a state the fleet has run.
//!
//! Say that 1.1 is followed by 1.2 on some cells. A revert of 1.1 alone would leave a mix that
//! nobody has reviewed, so it takes the usual approvals.

use crate::rollout::expand::expand;
use crate::rollout::task::{Operation, Skip};
use crate::state::{Action, Change, Intent, Revert, World};

pub fn is_simple(world: &World, intent: &Intent) -> bool {
    let Action::Revert(Revert { of, .. }) = &intent.action else { return false };
    // `revert` writes none of these. A key, for one, would stand in for a later request.
    let has_terms = intent.key.is_some()
        || intent.after.is_some()
        || intent.start.is_some()
        || intent.override_freeze.is_some();
    let Ok(reverted) = world.change(of) else { return false };
    if has_terms || reverted.is_unmerged() || !reverted.action().is_revertible() {
        return false;
    }
    reverted.progress.ended.is_none() || is_the_last_writer(world, &reverted)
}

/// On every cell that has it, whatever the revert is narrowed to. A hand edit is a write too.
fn is_the_last_writer(world: &World, reverted: &Change) -> bool {
    let whole = Action::Revert(Revert { of: reverted.id.clone(), ring: None, cells: Vec::new() });
    expand(&Change::new("".into(), Intent::new(whole)), world).is_ok_and(|all| {
        all.skipped.iter().all(|skipped| skipped.why != Skip::Rewritten)
            && all.tasks.iter().all(
                |task| matches!(&task.operation, Operation::Undo(undo) if undo.left.is_empty()),
            )
    })
}
