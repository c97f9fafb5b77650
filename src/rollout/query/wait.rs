//! Whether a change has passed a ring, for those who wait for it.

use jiff::Timestamp;

use crate::error::Result;
use crate::rollout::cell::{visits, witness};
use crate::rollout::expand::expand;
use crate::rollout::plan::waiting::Waiting;
use crate::rollout::task::Skip;
use crate::state::{Change, EndState, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitState {
    Passed,
    NotYet,
    /// It has failed, is blocked, or has ended short of there.
    Never,
}

/// With no `ring`, all of its reach is meant. A ring is passed once it has soaked.
pub fn state(
    world: &World,
    change: &Change,
    ring: Option<usize>,
    waiting: Option<&Waiting>,
    now: Timestamp,
) -> Result<WaitState> {
    let config = &world.config;
    let progress = &change.progress;
    let reach = change.reach(&world.config)?;
    let last = ring.or(reach.keys().last().copied()).unwrap_or_default();
    if let Some(ended) = &progress.ended {
        let passed = ended.passed.contains_key(config.ring_name(last));
        return Ok(match ended.state {
            EndState::Done if passed || ring.is_none() || change.action().update().is_none() => {
                WaitState::Passed
            }
            EndState::Superseded | EndState::Cancelled if passed && ring.is_some() => {
                WaitState::Passed
            }
            _ => WaitState::Never,
        });
    }
    let stopped = matches!(
        waiting,
        Some(Waiting::Failed { .. } | Waiting::Blocked(_) | Waiting::Reverting { .. })
    );
    let behind = |name: &str| config.ring(name).is_ok_and(|item| item <= last);
    let open = visits::open_visits(world, change).any(|visit| behind(&visit.ring));
    let left = expand(change, world).map_or(true, |all| {
        let overtaking =
            all.skipped.iter().filter(|skipped| matches!(skipped.why, Skip::Overtaking(_)));
        let mut waves = all.waves().chain(overtaking.map(|skipped| skipped.wave));
        waves.any(|wave| wave.ring <= last && wave.within(&reach))
    });
    let soaks = progress.holding().is_some_and(|name| behind(name))
        && progress.timers.iter().any(|(name, timers)| behind(name) && timers.soak > now);
    let witnessed =
        witness::rings(world, change).iter().any(|item| ring.is_none() || *item >= last);
    let through = change.action().update().is_some()
        && reach.contains_key(&last)
        && witnessed
        && !(open || left || soaks);
    Ok(match (through && progress.reverts.is_empty(), stopped) {
        (true, _) => WaitState::Passed,
        (false, true) => WaitState::Never,
        (false, false) => WaitState::NotYet,
    })
}
