//! Follows main until a change has passed a ring, or cannot. It writes nothing.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Session;
use super::review::lookup;
use crate::error::Result;
use crate::report::change::ChangeReport;
use crate::report::terminal;
use crate::rollout::plan::observed::Observed;
use crate::rollout::plan::plan;
use crate::rollout::query::wait::{WaitState, state};
use crate::state::ChangeId;

/// Without a remote, a look at main costs next to nothing.
const LOCAL_POLL: Duration = Duration::from_millis(250);

/// With no `ring`, the change's reach is meant. `NotYet` is returned when the time is up.
pub fn wait(
    session: &mut Session,
    id: &ChangeId,
    ring: Option<&str>,
    timeout: Option<Duration>,
) -> Result<(WaitState, ChangeReport)> {
    let start = Instant::now();
    let mut told = String::new();
    let mut pause = LOCAL_POLL;
    loop {
        let world = lookup::with_open(session, Some(id))?;
        let now = Timestamp::now();
        let ring = ring.map(|ring| world.config.ring_or_all(ring)).transpose()?;
        let change = world.change(id)?;
        let plan = plan(&world, &Observed::default(), now)?;
        let report = ChangeReport::new(&world, &change, &plan, now);
        let arrival = state(&world, &change, ring, plan.waiting.get(id), now)?;
        let left = timeout.map(|timeout| timeout.saturating_sub(start.elapsed()));
        if arrival != WaitState::NotYet || left == Some(Duration::ZERO) {
            return Ok((arrival, report));
        }

        if report.doing() != told {
            told = report.doing();
            terminal::note(&format!("{}: {told}", id.short()));
        }
        if session.main.remote.is_some() {
            pause = (pause * 2).min(world.config.engine.interval.std());
        }
        std::thread::sleep(left.map_or(pause, |left| left.min(pause)));
        // A pipeline should not fail for one fetch that did.
        session.refresh_or_warn();
    }
}
