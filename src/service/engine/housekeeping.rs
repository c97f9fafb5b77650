//! Keeps an engine that runs for a month the size that it had on its first day.

use std::time::{Duration, Instant};

use super::Mode;
use super::main_loop::Engine;
use crate::report::terminal;
use crate::service::logs;

const EVERY: Duration = Duration::from_secs(3600);

impl Engine<'_> {
    /// What it does on disk. None of it is worth stopping for.
    pub(super) fn tidy_the_clone(&self) {
        let (repo, world) = (&self.session.repo, self.session.world());
        if let Ok(folder) = self.session.logs("") {
            logs::remove_old(&folder, |id| world.changes.contains_key(id));
        }
        repo.maintain().unwrap_or_else(|error| terminal::warn_once(&error));
    }

    /// For an engine that is about to sleep.
    pub(super) fn keep_house(&mut self) {
        if self.tidied.elapsed() < EVERY {
            return;
        }
        self.tidied = Instant::now();
        self.tidy_the_clone();
        self.session.forget_what_was_read().unwrap_or_else(|error| terminal::warn_once(&error));
        let changes = &self.session.world().changes;
        self.seen
            .runs
            .retain(|_, run| run.ended.is_none() || changes.contains_key(&run.job.turn.change));
        for probes in [&mut self.seen.health, &mut self.seen.gates] {
            probes.retain(|id, probe| probe.ended.is_none() || changes.contains_key(id));
        }
        if self.mode == Mode::Watch {
            self.outcome.moved.retain(|id| changes.contains_key(id));
            self.outcome.failed.retain(|id| changes.contains_key(id));
        }
    }
}
