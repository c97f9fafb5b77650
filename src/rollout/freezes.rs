//! Setting freezes and lifting them. `calendar` says what they stop.

use jiff::Timestamp;

use crate::config::RingName;
use crate::error::{Error, Result};
use crate::state::{ChangeId, Freeze, Transaction, World};

pub fn freeze(tx: &mut Transaction, id: &ChangeId, freeze: Freeze) -> Result<()> {
    freeze.ring.as_ref().map(|ring| tx.world().config.ring(ring)).transpose()?;
    forget_expired(tx);
    tx.set_freeze(id, Some(freeze));
    Ok(())
}

/// The freezes in force on `ring`, or on any.
pub fn in_force<'a>(
    world: &'a World,
    ring: Option<&'a RingName>,
    now: Timestamp,
) -> impl Iterator<Item = (&'a ChangeId, &'a Freeze)> {
    world.freezes.iter().filter(move |(_, freeze)| {
        freeze.in_force(now) && ring.zip(freeze.ring.as_ref()).is_none_or(|(ring, own)| ring == own)
    })
}

/// Opens `ring`, or every ring. A freeze of the whole fleet stays on the rings that are not meant.
pub fn unfreeze(tx: &mut Transaction, ring: Option<&RingName>) -> Result<()> {
    let world = tx.world().clone();
    ring.map(|ring| world.config.ring(ring)).transpose()?;
    let lifted: Vec<_> = in_force(&world, ring, tx.now).collect();
    if lifted.is_empty() {
        return Err(match ring {
            Some(ring) => Error::refused(format!("ring {ring} is not frozen"))
                .hint("`ringctl status` lists the freezes"),
            None => Error::refused("nothing is frozen")
                .hint("windows are set in ringctl.toml; --override-freeze gets past one"),
        });
    }
    for (id, freeze) in lifted {
        tx.set_freeze(id, None);
        let Some(opened) = ring.filter(|_| freeze.ring.is_none()) else { continue };
        for (position, other) in world.config.rings.iter().enumerate() {
            if other.name != *opened {
                let part = Freeze { ring: Some(other.name.clone()), ..freeze.clone() };
                tx.set_freeze(&format!("{id}-{position}").as_str().into(), Some(part));
            }
        }
    }
    forget_expired(tx);
    Ok(())
}

fn forget_expired(tx: &mut Transaction) {
    let expired = tx.world().freezes.iter().filter(|(_, freeze)| !freeze.in_force(tx.now));
    for id in expired.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
        tx.set_freeze(&id, None);
    }
}
