//! While main is damaged, or its state names a ring that is gone, nothing moves and stops still work.

use jiff::Timestamp;

use super::freezes;
use crate::error::Result;
use crate::request::{Request, Steer};
use crate::state::{Action, Fault, World, unknown_ring};

/// All that is wrong with main now. A freeze that is over holds nothing, whatever it names.
pub fn faults(world: &World, now: Timestamp) -> Vec<Fault> {
    let lost = freezes::in_force(world, None, now).filter_map(|(_, freeze)| {
        let ring = freeze.ring.as_ref().filter(|ring| world.config.ring(ring).is_err())?;
        let error = unknown_ring(&world.config, "a freeze", ring);
        Some(Fault::UnknownRing(error.offer("or lift every freeze", "unfreeze", "")))
    });
    world.faults.iter().cloned().chain(lost).collect()
}

pub fn require_none(world: &World, now: Timestamp) -> Result<()> {
    faults(world, now).first().map_or(Ok(()), |fault| Err(fault.error().clone()))
}

/// Refuses to run the config's commands while main's config is broken. The last good one serves
/// only for stops.
pub fn require_current_config(world: &World) -> Result<()> {
    let broken = world.faults.iter().find(|fault| matches!(fault, Fault::Config(_)));
    broken.map_or(Ok(()), |fault| Err(fault.error().clone()))
}

/// Refuses a request that cannot be judged while main has faults.
pub fn allow(world: &World, request: &Request, now: Timestamp) -> Result<()> {
    match request {
        Request::Author { intent, .. } => allow_action(world, &intent.action, now),
        Request::Steer { steer: Steer::Pause, .. } => Ok(()),
        Request::Steer { steer: Steer::Cancel, .. } => require_only_unknown_rings(world, now),
        Request::Steer { .. } => require_none(world, now),
    }
}

pub fn allow_action(world: &World, action: &Action, now: Timestamp) -> Result<()> {
    match action {
        _ if action.is_stop() => Ok(()),
        Action::Unfreeze { .. } => require_only_unknown_rings(world, now),
        _ => require_none(world, now),
    }
}

/// Allows a request if main's only fault is a ring that is gone, since ending what names it mends
/// that.
fn require_only_unknown_rings(world: &World, now: Timestamp) -> Result<()> {
    let other =
        faults(world, now).into_iter().find(|fault| !matches!(fault, Fault::UnknownRing(_)));
    other.map_or(Ok(()), |fault| Err(fault.error().clone()))
}
