//! Whether a revert applies to a cell.

use crate::fleet::Target;
use crate::state::{Change, ChangeId, EndState, World};

/// The revert that takes this change back on a cell of this ring, if there is one.
pub fn reverted_by<'a>(
    world: &World,
    change: &'a Change,
    target: &Target,
    ring: usize,
) -> Option<&'a ChangeId> {
    let whole = change.end_state() == Some(EndState::Reverted);
    let mut reverts = change.progress.reverts.iter();
    let found = reverts.find(|(_, revert)| {
        whole || revert.takes_in(world.config.ring_name(ring), &target.name.cell)
    });
    found.map(|(id, _)| id)
}

/// Whether a revert named a cell that this one was copied or renamed from.
pub fn is_reverted_on_an_ancestor(
    world: &World,
    change: &Change,
    target: &Target,
    ring: usize,
) -> bool {
    let mut formerly =
        world.ledger.accounts.get(&target.name).into_iter().flat_map(|account| &account.formerly);
    formerly.any(|ancestor| {
        let (name, ring) = (ancestor.identity().0, world.config.ring_name(ring));
        change.progress.reverts.values().any(|revert| revert.takes_in(ring, &name.cell))
    })
}
