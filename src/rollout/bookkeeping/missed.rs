//! Keeps the list of what a cell has missed, until it has caught up.

use crate::error::Result;
use crate::fleet::{Target, TargetId};
use crate::rollout::cell::overtaking::{Overtaken, overtaken};
use crate::rollout::cell::parts;
use crate::rollout::cell::view::CellView;
use crate::rollout::stops::pins;
use crate::state::{ChangeId, Transaction, World};

/// Puts ended changes on the list.
pub fn add<'a>(
    tx: &mut Transaction,
    target: &TargetId,
    ids: impl IntoIterator<Item = &'a ChangeId>,
) {
    for id in ids {
        if !tx.world().ledger.missed(target).contains(id) {
            tx.ledger_mut().account(target).missed.push(id.clone());
        }
    }
}

/// Whether changes may be passing the cell by, so that it needs the list.
pub fn is_kept_for(world: &World, target: &TargetId) -> bool {
    world.quarantines.contains_key(&target.cell) || pins::may_miss(world, target)
}

/// The cell has caught up. What it has missed is forgotten, unless a pin still keeps some of it away.
pub fn close(tx: &mut Transaction, target: &Target) -> Result<()> {
    let missed = tx.world().ledger.missed(&target.name).to_vec();
    note_overtakers(tx, target, target.ring, &missed)?;
    if !missed.is_empty() && !pins::is_pinned(tx.world(), &target.name) {
        tx.ledger_mut().account(&target.name).missed.clear();
    }
    Ok(())
}

/// Notes which of these ended changes the cell has not had, because a younger write stood in the
/// way.
///
/// Say that the cell skipped 1.1 because it had 1.2 already. If 1.2 is reverted, the cell must
/// still get 1.1, as the rest of its ring has.
pub fn note_overtakers(
    tx: &mut Transaction,
    target: &Target,
    ring: usize,
    ended: &[ChangeId],
) -> Result<()> {
    let world = tx.world().clone();
    let view = CellView::new(&world, target);
    for id in ended {
        let change = world.change(id)?;
        let Some(update) = change.action().update().filter(|_| view.visit(&change).is_none())
        else {
            continue;
        };
        let Overtaken::Wholly(by) = overtaken(&view, &change, &parts::own(&view, update, ring))
        else {
            continue;
        };
        for younger in by.into_iter().map(|entry| &entry.change) {
            if world.find(younger)?.is_some_and(|other| !other.progress.overtook.contains(id)) {
                tx.change_mut(younger)?.progress.overtook.insert(id.clone());
            }
        }
    }
    Ok(())
}
