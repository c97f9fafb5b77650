//! What a person asks, turned into a transaction or refused.

pub mod admit;
pub mod app_choice;
pub mod classify;
pub mod copy;
pub mod enqueue;
pub mod freezing;
pub mod from_commit;
pub mod naming;
pub mod promote;
pub mod revert_ban;
pub mod rights;
pub mod steer;
pub mod unban;
pub mod unpin;
pub mod vet;
pub mod ways_out;

use jiff::Timestamp;

use self::enqueue::enter;
use super::stops::faults;
use super::summary;
use crate::error::Result;
use crate::request::{Actor, Request};
use crate::state::{EventKind, Intent, Transaction, World};

/// An empty transaction means that what was asked for is so already.
pub fn decide(
    world: &World,
    request: &Request,
    actor: &Actor,
    now: Timestamp,
) -> Result<Transaction> {
    faults::allow(world, request, now)?;
    match request {
        Request::Steer { change, steer, via, message } => {
            steer::steer(world, change, steer, via, message.as_deref(), actor, now)
        }
        Request::Author { intent, break_glass } => {
            if let Some(change) =
                intent.key.as_ref().map(|key| naming::by_key(world, key)).transpose()?.flatten()
            {
                return Ok(Transaction::new(world, &change, now));
            }
            let mut tx = Transaction::new(world, &"".into(), now);
            tx.change = enter(&mut tx, Intent::clone(intent), actor, break_glass.is_some())?;
            let id = tx.change.clone();
            if let Some(reason) = break_glass {
                tx.change_mut(&id)?.note(
                    now,
                    &actor.name,
                    EventKind::BreakGlass,
                    Some(reason.clone()),
                );
            }
            let queued = if tx.world().changes.contains_key(&id) { ": queue" } else { "" };
            tx.subject =
                format!("{} {}{queued}", id.short(), summary::of(&world.config, &intent.action));
            Ok(tx)
        }
    }
}
