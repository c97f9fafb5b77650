//! What a run of the engine came to.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::error::{Error, Result};
use crate::report::change::ChangeReport;
use crate::report::status::StatusReport;
use crate::rollout::decide::ways_out::ways_out;
use crate::rollout::plan::observed::Observed;
use crate::rollout::query::outlook::Outlook;
use crate::rollout::stops::faults;
use crate::state::{Change, ChangeId, World};
use crate::words::names;

#[derive(Default)]
pub struct RunOutcome {
    /// The changes that it moved.
    pub moved: BTreeSet<ChangeId>,
    pub failed: BTreeSet<ChangeId>,
    /// Those that an error in planning stops.
    pub blocked: Vec<(ChangeId, Error)>,
    /// What it had seen by the end, which explains some waits.
    pub seen: Observed,
    /// What went wrong with one MR, and held up no other.
    pub trouble: Option<Error>,
    pub interrupted: bool,
    /// Another engine is at work, so this one did nothing.
    pub stood_down: bool,
}

impl RunOutcome {
    /// The status, with the changes that this run has ended.
    pub fn status(&self, world: &World, now: Timestamp) -> Result<StatusReport> {
        let outlook = Outlook::of(world, &self.seen, now)?;
        let moved = self.moved.iter().filter_map(|id| world.find(id).ok()?);
        let mut ended: Vec<_> = moved
            .filter(|change| change.end_state().is_some() && !change.action().is_stop())
            .collect();
        ended.sort_by_key(|change| change.age());
        let mut report = StatusReport::of_the_queue(&outlook, &Default::default());
        report
            .changes
            .splice(0..0, ended.iter().map(|change| ChangeReport::within(&outlook, change)));
        Ok(report)
    }

    /// The worst that happened, if anything bad did.
    pub fn verdict(self, world: &World) -> Result<()> {
        faults::require_none(world, Timestamp::now())?;
        let mut failed: Vec<_> = self.failed.iter().filter_map(|id| world.find(id).ok()?).collect();
        // The error of a change that is being reverted tells of its revert too.
        failed.sort_by_key(|change| change.progress.reverts.is_empty());
        if let Some(error) = failed.iter().find_map(|change| failure(world, change)) {
            return Err(error);
        }
        if let Some((id, error)) = self.blocked.into_iter().next() {
            return Err(error.context(format!("{} cannot go on", id.short())));
        }
        if let Some(error) = self.trouble {
            return Err(error);
        }
        if self.interrupted {
            return Err(Error::refused("interrupted")
                .hint("nothing is lost: `ringctl run` goes on from here"));
        }
        Ok(())
    }
}

/// `None` when quarantine has freed the change since.
fn failure(world: &World, change: &Change) -> Option<Error> {
    let short = change.id.short();
    let error = Error::refused(format!("{short} failed"));
    if let Some(revert) = world.reverting(change) {
        let by = revert.id.short();
        let targets: Vec<_> = revert.progress.failures.keys().collect();
        let Some(target) = targets.first() else {
            return Some(error.offer("its revert has not finished; see", "show", by));
        };
        let message = format!(
            "{short} failed, and so did its revert {by} on {}: cells may still have it",
            names(&targets)
        );
        return Some(Error::refused(message).hints(ways_out(world, revert, target)));
    }
    match change.progress.failures.keys().next() {
        _ if change.progress.ended.is_some() && !change.progress.reverts.is_empty() => {
            Some(error.offer("it has been reverted; see", "show", short))
        }
        target => Some(error.hints(ways_out(world, change, target?))),
    }
}
