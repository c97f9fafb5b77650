//! Lifting pins.

use crate::document::Path;
use crate::error::{Error, Result};
use crate::request::quote;
use crate::rollout::bookkeeping::pin_records::edit;
use crate::rollout::expand::catch_up;
use crate::rollout::stops::pins::on_cell;
use crate::state::{Pin, Transaction, Unpin};
use crate::words::names;

pub fn lift(tx: &mut Transaction, Unpin { cell, apps, paths, of, .. }: &Unpin) -> Result<()> {
    fn is_named<T: PartialEq>(named: &[T], own: &Option<T>) -> bool {
        named.is_empty() || own.as_ref().is_some_and(|item| named.contains(item))
    }
    let world = tx.world().clone();
    let is_meant =
        |pin: &Pin| pin.cell == *cell && is_named(apps, &pin.app) && is_named(paths, &pin.path);
    let held: Vec<_> = on_cell(&world, cell).collect();
    let is_idle =
        |path: &Path| !held.iter().any(|pin| is_meant(pin) && pin.path.as_ref() == Some(path));
    // An unpin that was cancelled, or has failed, leaves a cell with no pin that is still behind.
    let is_behind = || catch_up::how_far_behind(&world, cell).is_ok_and(|changes| changes > 0);
    if held.is_empty() && !world.quarantines.contains_key(cell) && is_behind() {
        return Ok(());
    }
    if !held.iter().any(|pin| is_meant(pin)) || paths.iter().any(is_idle) {
        return Err(match held.is_empty() {
            true => Error::refused(format!("{cell} is not pinned"))
                .hint("`ringctl status` lists the pins"),
            false => Error::refused(format!("{cell} has no such pin"))
                .hint(format!(
                    "it has {} pinned",
                    names(&Vec::from_iter(held.iter().map(|pin| pin.what())))
                ))
                .offer("to lift all of that", "unpin", quote(cell)),
        });
    }
    edit(tx, |id, pin| (!is_meant(&pin) || of.as_ref().is_some_and(|of| of != id)).then_some(pin));
    Ok(())
}
