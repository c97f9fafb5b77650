//! Which freezes are in force.

use jiff::Timestamp;

use crate::config::{AppName, RingName};
use crate::state::{ChangeId, Freeze, World};

/// The freezes in force on `ring`, or on any.
pub fn in_force<'a>(
    world: &'a World,
    ring: Option<&'a RingName>,
    now: Timestamp,
) -> impl Iterator<Item = (&'a ChangeId, &'a Freeze)> {
    world.freezes.iter().filter(move |(_, freeze)| {
        freeze.in_force(now)
            && ring.zip(freeze.ring.as_ref()).is_none_or(|(ring, name)| ring == name)
    })
}

/// The freezes in force that hold one of these apps in `ring`. With none named, any counts.
pub fn holding<'a>(
    world: &'a World,
    ring: Option<&'a RingName>,
    apps: &'a [AppName],
    now: Timestamp,
) -> impl Iterator<Item = (&'a ChangeId, &'a Freeze)> {
    in_force(world, ring, now)
        .filter(|(_, freeze)| apps.is_empty() || apps.iter().any(|app| freeze.covers(app)))
}
