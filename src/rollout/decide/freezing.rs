//! Setting freezes and lifting them.

use crate::config::{AppName, RingName};
use crate::error::{Error, Result};
use crate::rollout::stops::freezes::{Which, matching};
use crate::state::{ChangeId, Freeze, Transaction};
use crate::words::names;

pub fn freeze(tx: &mut Transaction, id: &ChangeId, freeze: Freeze) -> Result<()> {
    freeze.ring.as_ref().map(|ring| tx.world().config.ring(ring)).transpose()?;
    forget_expired(tx);
    tx.set_freeze(id, Some(freeze));
    Ok(())
}

/// Opens `ring` for `apps`; left out, each means all. A freeze stays on whatever is not meant.
///
/// The end of tonight's incident must not call off next week's freeze, so `which` takes one sort.
pub fn unfreeze(
    tx: &mut Transaction,
    ring: Option<&RingName>,
    apps: &[AppName],
    which: Which,
) -> Result<()> {
    let world = tx.world().clone();
    ring.map(|ring| world.config.ring(ring)).transpose()?;
    let lifted: Vec<_> = matching(&world, which, ring, apps, tx.now).collect();
    if lifted.is_empty() {
        return Err(match ring {
            _ if which == Which::Scheduled => Error::refused("no such freeze is scheduled")
                .hint("`ringctl status` lists the freezes"),
            _ if matching(&world, Which::Scheduled, ring, apps, tx.now).next().is_some() => {
                Error::refused("that freeze has not begun").hint("to call it off, pass --scheduled")
            }
            _ if !apps.is_empty() => Error::refused(format!("no freeze holds {}", names(apps)))
                .hint("`ringctl status` lists the freezes"),
            Some(ring) => Error::refused(format!("ring {ring} is not frozen"))
                .hint("`ringctl status` lists the freezes"),
            None => Error::refused("nothing is frozen")
                .hint("windows are set in ringctl.toml; --override-freeze gets past one"),
        });
    }
    for (id, freeze) in lifted {
        let mut rest = Freeze { ring: ring.or(freeze.ring.as_ref()).cloned(), ..freeze.clone() };
        rest.apps.retain(|app| !apps.contains(app));
        rest.except.extend(
            apps.iter().filter(|app| freeze.apps.is_empty() && freeze.covers(app)).cloned(),
        );
        let stays = !apps.is_empty() && (freeze.apps.is_empty() || !rest.apps.is_empty());
        tx.set_freeze(id, stays.then_some(rest));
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
    let expired = tx.world().freezes.iter().filter(|(_, freeze)| freeze.is_over(tx.now));
    for id in expired.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
        tx.set_freeze(&id, None);
    }
}
