//! Turns the plan's events into drafts, once a step's validators and checks have had their say.

use std::collections::BTreeSet;
use std::time::Instant;

use jiff::Timestamp;

use super::main_loop::{Engine, Next, TICK, ValidatedStep};
use crate::error::{Error, Result};
use crate::report::terminal;
use crate::rollout::edit::outcome::CellEdit;
use crate::rollout::plan::event::Event;
use crate::rollout::plan::plan;
use crate::rollout::record::record;
use crate::service::review::MergeQueue;
use crate::service::validation;
use crate::state::World;

impl Engine<'_> {
    /// Each after the first only if the one before it went in at once, so that the plan still holds.
    pub(super) fn commit_all(&mut self, mut world: World, events: Vec<Event>) -> Result<Next> {
        for event in events {
            let drafted = self.next_push.news.len();
            self.commit(&world, event)?;
            if self.next_push.news.len() != drafted + 1 || self.stop.is_cancelled() {
                break;
            }
            world = self.offered();
        }
        Ok(Next::Plan)
    }

    pub(super) fn commit(&mut self, world: &World, event: Event) -> Result<Next> {
        let id = event.change().clone();
        // Validators can take long, and what has been recorded must not wait for them.
        let is_slow =
            matches!(event, Event::Start { .. }) && !world.config.validate.commands.is_empty();
        if (is_slow && self.validated.is_none() && self.push()?) || self.await_turn() {
            return Ok(Next::Plan);
        }
        let mut edited = BTreeSet::new();
        if let Event::Start { work, .. } = &event {
            edited.extend(work.iter().map(|edit| edit.task.target.name.clone()));
            let files = work.iter().flat_map(|edit| &edit.files);
            let files = files.map(|file| (file.path.clone(), file.after.clone())).collect();
            let step = ValidatedStep { change: id.clone(), files };
            let start = Instant::now();
            if self.validated.take().as_ref() != Some(&step)
                && let Err(error) = self.validate(work)
            {
                self.seen.rejected.insert(id, error);
                self.rejected_at = Instant::now();
                return Ok(Next::Plan);
            }
            // Meanwhile a window may have closed, or a stop have been asked for.
            if start.elapsed() > TICK {
                (self.validated, self.looked) = (Some(step), None);
                return Ok(Next::Plan);
            }
        }
        if matches!(event, Event::Merging { .. }) {
            // Its validators have run since the plan was made.
            let mut again = plan(world, &self.seen, Timestamp::now())?;
            if !matches!(again.take_event(), Some(Event::Merging { change }) if change == id) {
                return Ok(Next::Plan);
            }
        }
        let failed = matches!(event, Event::Failed { .. });
        self.draft(record(world, event, Timestamp::now())?)?;
        self.outcome.failed.extend(failed.then_some(id));
        if !edited.is_empty() {
            self.runner.edited(&edited);
            self.seen.rejected.clear();
        }
        Ok(Next::Plan)
    }

    /// What must hold of a step's edits, beyond the schema, before they are committed.
    fn validate(&mut self, work: &[CellEdit]) -> Result<()> {
        let world = self.session.world();
        let mut warnings =
            BTreeSet::from_iter(work.iter().flat_map(|edit| edit.warnings.iter().cloned()));
        if !world.config.validate.commands.is_empty() {
            let files: Vec<_> = work.iter().flat_map(|edit| edit.files.iter().cloned()).collect();
            let findings = validation::edits(self.session, &files, self.stop)?;
            findings.errors.into_iter().next().map_or(Ok(()), Err)?;
            warnings.extend(findings.warnings.iter().map(ToString::to_string));
        }
        if world.config.checks.iter().all(|check| check.is_gate()) {
            warnings.insert("no [[check]] is configured, so the health of cells is unknown".into());
        }
        warnings.extend(world.fleet.strays.iter().map(ToString::to_string));
        warnings.into_iter().for_each(|warning| terminal::warn_once(&Error::refused(warning)));
        let forge = self.merge_queue.as_ref().map(MergeQueue::forge);
        self.runner.preflight(self.session, forge.as_deref(), work)
    }
}
