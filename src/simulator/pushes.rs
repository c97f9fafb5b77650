//! A step costs few commits however slow its cells are, and main always says where a stage may run.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::promises::ensure;
use super::{Story, Verdict};
use crate::rollout::plan::act::{Act, Plan};
use crate::rollout::plan::event::Event;
use crate::rollout::plan::job::Job;
use crate::rollout::plan::plan;
use crate::rollout::plan::waiting::Waiting;
use crate::rollout::record::record;
use crate::state::{ChangeId, VisitState, World};

#[derive(Default)]
pub struct Pushes {
    /// Each job takes longer than a passed cell waits to be recorded.
    pub jobs_are_slow: bool,
    /// By engine, change and step: how often it has said that stages may run, and that cells passed.
    /// Any other commit starts the count afresh.
    pub counts: BTreeMap<(Option<String>, ChangeId, u32), [usize; 2]>,
}

impl Story {
    pub fn time_for_a_job(&self) -> SignedDuration {
        SignedDuration::from_secs(if self.pushes.jobs_are_slow { 40 } else { 1 })
    }

    /// Returns the counts that hold once the event is committed.
    pub fn the_step_stays_quiet(&mut self, event: &Event) -> Verdict<Pushes> {
        let (mut counts, jobs_are_slow) =
            (std::mem::take(&mut self.pushes.counts), self.pushes.jobs_are_slow);
        let change = self.engine.world.changes.get(event.change());
        let step = change.map_or(0, |change| change.progress.steps);
        // A cell on which another change's job has yet to end is launched by a later commit.
        let leaves_one_out = self.engine.seen.running().any(|job| {
            job.turn.change != *event.change()
                && change.is_some_and(|change| change.visit(&job.target).is_some())
        });
        // So is one on which two reconciles have begun a step.
        let others = self.engine.world.changes.values().filter(|other| other.id != *event.change());
        let mut begun = others.flat_map(|other| other.visits_in(VisitState::Started));
        let shares_one = begun.any(|(name, _)| {
            let own = change.and_then(|change| change.visit(name));
            own.is_some_and(|visit| visit.state == VisitState::Started)
        });
        let key = (self.engine.seen.engine.clone(), event.change().clone(), step);
        let [launchings, passes] = counts.entry(key).or_default();
        match event {
            Event::Launching { .. } => *launchings += usize::from(!leaves_one_out && !shares_one),
            Event::Passed { .. } => *passes += 1,
            _ => return Ok(Pushes { jobs_are_slow, counts: BTreeMap::new() }),
        }
        if *passes > 1 {
            self.witness.saw.insert("a step that is recorded in parts");
        }
        ensure(*launchings <= 1 && *passes <= 3, || {
            format!(
                "pushes: step {step} of {} takes {launchings} and {passes} commits",
                event.change()
            )
        })?;
        Ok(Pushes { jobs_are_slow, counts })
    }

    pub fn main_allows(&mut self, job: &Job) -> Verdict {
        if !job.work.runs_elsewhere(&self.engine.world.config) {
            return Ok(());
        }
        let attempt = self.engine.world.ledger.attempt(&job.target);
        ensure(
            attempt.is_some_and(|own| own.turn == job.turn && own.by == self.engine.seen.engine),
            || format!("promise 8: a stage is sent to {} that main does not know of", job.target),
        )
    }

    /// The engine starts the steps of several apps from one plan. Each must be what it would have
    /// started by planning again.
    pub fn steps_of_one_plan_do_not_meet(&mut self, first: &Plan) -> Verdict {
        let is_a_start = |act: &&Act| matches!(act, Act::Record(Event::Start { .. }));
        if first.acts.iter().filter(is_a_start).count() < 2 {
            return Ok(());
        }
        let (now, mut world) = (self.engine.now, self.engine.queue());
        let commit = |world: &World, event| {
            let tx = record(world, event, now).map_err(|error| format!("record: {error}"))?;
            let files = tx.files().unwrap().into_iter().map(|(path, file)| (path, file.bytes));
            Verdict::Ok((Vec::from_iter(files), tx.into_world()))
        };
        for (position, event) in first.clone().take_events().into_iter().enumerate() {
            let id = event.change().clone();
            let (files, next) = commit(&world, event)?;
            if position > 0 {
                let again = plan(&world, &self.engine.seen, now).unwrap();
                // An ordinary MR whose turn has come since is merged after both steps.
                let would_give_way = matches!(again.waiting.get(&id), Some(Waiting::Merge { .. }));
                let again = again.acts.into_iter().filter_map(|act| match act {
                    Act::Record(event) if *event.change() == id => Some(commit(&world, event)),
                    _ => None,
                });
                let again = again.collect::<Verdict<Vec<_>>>()?;
                ensure(would_give_way || again.iter().any(|(own, _)| *own == files), || {
                    let is_the_same = |file| again.iter().any(|(own, _)| own.contains(file));
                    let others = files.iter().filter(|file| !is_the_same(file));
                    let paths = Vec::from_iter(others.map(|(path, _)| path));
                    format!("apps: after another app's step, that of {id} differs in {paths:?}")
                })?;
                self.witness.saw.insert("steps of two apps from one plan");
            }
            world = next;
        }
        Ok(())
    }
}
