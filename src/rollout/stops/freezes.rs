//! Which freezes are in force, and which are to come.

use jiff::Timestamp;

use crate::config::{AppName, RingName};
use crate::state::{ChangeId, Freeze, World};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Which {
    InForce,
    Scheduled,
}

impl Which {
    pub fn scheduled_if(is_scheduled: bool) -> Self {
        if is_scheduled { Self::Scheduled } else { Self::InForce }
    }
}

/// The freezes that are for one of these apps in `ring`. Left out, each means any.
pub fn matching<'a>(
    world: &'a World,
    which: Which,
    ring: Option<&'a RingName>,
    apps: &'a [AppName],
    now: Timestamp,
) -> impl Iterator<Item = (&'a ChangeId, &'a Freeze)> {
    world.freezes.iter().filter(move |(_, freeze)| {
        let is_meant = match which {
            Which::InForce => freeze.in_force(now),
            Which::Scheduled => freeze.is_to_come(now),
        };
        is_meant
            && ring.zip(freeze.ring.as_ref()).is_none_or(|(ring, name)| ring == name)
            && (apps.is_empty() || apps.iter().any(|app| freeze.covers(app)))
    })
}

/// The freezes in force on `ring`, or on any.
pub fn in_force<'a>(
    world: &'a World,
    ring: Option<&'a RingName>,
    now: Timestamp,
) -> impl Iterator<Item = (&'a ChangeId, &'a Freeze)> {
    matching(world, Which::InForce, ring, &[], now)
}

/// The freezes in force that hold one of these apps in `ring`. With none named, any counts.
pub fn holding<'a>(
    world: &'a World,
    ring: Option<&'a RingName>,
    apps: &'a [AppName],
    now: Timestamp,
) -> impl Iterator<Item = (&'a ChangeId, &'a Freeze)> {
    matching(world, Which::InForce, ring, apps, now)
}
