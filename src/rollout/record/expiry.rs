//! Unpins a cell once the time of its pin is up.

use crate::error::Result;
use crate::request::Actor;
use crate::rollout::ENGINE;
use crate::rollout::decide::enqueue;
use crate::state::{Action, ChangeId, Intent, Transaction, Unpin};

pub fn expire(tx: &mut Transaction, id: &ChangeId) -> Result<()> {
    let Some(pin) = tx.world().pins.get(id).and_then(|stop| stop.each.first()) else {
        return Ok(());
    };
    let (apps, paths, catch_up) = Default::default();
    let unpin = Unpin { cell: pin.cell.clone(), apps, paths, of: Some(id.clone()), catch_up };
    let intent = Intent {
        message: Some(format!("the time of {} is up", id.short())),
        ..Intent::new(Action::Unpin(unpin))
    };
    enqueue::enter(tx, intent, &Actor::named(ENGINE), true).map(drop)
}
