//! Finds out what earlier engines have left running elsewhere: it looks for their pipelines, and
//! recalls their stages from the workers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::engine_lock;
use super::sent_stages::SentStages;
use crate::config::Config;
use crate::config::stage::{Runner, Stage, Worker};
use crate::error::Result;
use crate::fleet::TargetId;
use crate::forge::Forge;
use crate::forge::pipelines::{FoundRun, PipelinePlace, is_outage};
use crate::process::Cancel;
use crate::report::terminal;
use crate::rollout::plan::job::{Job, Work};
use crate::rollout::task::Lane;
use crate::service::Session;
use crate::stage::pipeline::{CLOCK_SKEW, Handle};
use crate::stage::worker::{Recall, recall};
use crate::state::{Attempt, ChangeId};
use crate::words::names;

const ASKING_THE_FORGE_AGAIN: Duration = Duration::from_secs(5);

/// No stage runs on the cell, but for this pipeline, which may also have ended.
pub type Recovered = (TargetId, Option<(Job, String)>);

pub struct Recovery {
    config: Arc<Config>,
    main: String,
    sent: SentStages,
    cells: Vec<Cell>,
}

struct Cell {
    target: TargetId,
    attempt: Attempt,
    /// The stages that may have been launched.
    jobs: Vec<Job>,
    /// With how many cells of one step run at once there. `None` if the cell is gone.
    lane: Option<(Lane, usize)>,
    pipeline: Option<(Job, FoundRun)>,
}

impl Recovery {
    /// `engine` is this engine's name.
    pub fn new(session: &Session, engine: &str) -> Result<Self> {
        let (world, sent) = (session.world(), SentStages::of(&session.repo)?);
        let config = &world.config;
        let cells = world.ledger.attempts().filter_map(|(ref target, attempt)| {
            let attempt = attempt.clone();
            let is_ours = attempt.by.as_deref() == Some(engine);
            let jobs = config.stages_of(&target.app).filter_map(|stage| {
                let work = Work::Stage(stage.name.clone());
                let job = Job { target: target.clone(), turn: attempt.turn.clone(), work };
                match stage.runner {
                    Runner::Command(_) => None,
                    Runner::Worker(_) if is_ours && !sent.has(&job) => None,
                    Runner::Worker(_) | Runner::Pipeline(_) => Some(job),
                }
            });
            let jobs: Vec<_> = jobs.collect();
            let lane =
                world.fleet.get(target).map(|found| (Lane::of(found), config.parallel(found.ring)));
            (!jobs.is_empty()).then(|| Cell {
                target: target.clone(),
                attempt,
                jobs,
                lane,
                pipeline: None,
            })
        });
        let cells = cells.collect();
        Ok(Self { config: config.clone(), main: session.main.branch.clone(), sent, cells })
    }

    /// For each cell, a job that counts as running there until the cell is recovered.
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.cells.iter().filter_map(|cell| cell.jobs.first())
    }

    /// Tells of the cells as they are recovered. Those of which it never tells are still in doubt.
    pub fn run(
        mut self,
        forge: Option<&dyn Forge>,
        cancel: &Cancel,
        tell: impl Fn(Vec<Recovered>),
    ) {
        if forge.is_none_or(|forge| self.find_pipelines(forge, cancel)) {
            self.recall(cancel, tell);
        }
    }

    /// False if it was cancelled first.
    fn find_pipelines(&mut self, forge: &dyn Forge, cancel: &Cancel) -> bool {
        for stage in &self.config.stages {
            let Runner::Pipeline(pipeline) = &stage.runner else { continue };
            let work = Work::Stage(stage.name.clone());
            let own = |cell: &Cell| cell.jobs.iter().find(|job| job.work == work).cloned();
            let keys =
                BTreeSet::from_iter(self.cells.iter().filter_map(own).map(|job| job.attempt_key()));
            let long_ago = Timestamp::now() - stage.timeout.std();
            let since = self.cells.iter().map(|cell| cell.attempt.since.unwrap_or(long_ago)).min();
            let Some(since) = since.filter(|_| !keys.is_empty()) else { continue };
            let place = PipelinePlace::of(pipeline, &self.main);
            let found = loop {
                match forge
                    .pipelines(place.clone())
                    .and_then(|runs| runs.find(&keys, since - CLOCK_SKEW))
                {
                    Err(error) if is_outage(&error) => {
                        terminal::warn_once(
                            &error.context("cannot look for an earlier engine's pipelines"),
                        );
                    }
                    // The same refusal stops the stage's own launch, and is told there.
                    found => break found.unwrap_or_default(),
                }
                if !cancel.sleep(ASKING_THE_FORGE_AGAIN) {
                    return false;
                }
            };
            for cell in &mut self.cells {
                let run = own(cell).and_then(|job| Some((*found.get(&job.attempt_key())?, job)));
                let known =
                    cell.attempt.handle.as_deref().and_then(Handle::parse).map(|known| known.id);
                let latest = known.max(cell.pipeline.as_ref().map(|(_, run)| run.id));
                if let Some((run, job)) = run.filter(|(run, _)| Some(run.id) > latest) {
                    cell.pipeline = Some((job, run));
                }
            }
        }
        true
    }

    /// A cell runs one stage at a time, so one answer settles it. And once as many cells of a step
    /// have answered as may run at once, no other was launched.
    fn recall(mut self, cancel: &Cancel, tell: impl Fn(Vec<Recovered>)) {
        let (start, config) = (Instant::now(), self.config.clone());
        let mut steps = BTreeMap::<(ChangeId, u32, Lane), (usize, Instant)>::new();
        let step_of = |cell: &Cell| {
            let (lane, at_once) = cell.lane.clone()?;
            Some(((cell.attempt.turn.change.clone(), cell.attempt.turn.step, lane), at_once))
        };
        self.announce();
        while !self.cells.is_empty() && !cancel.is_cancelled() {
            let is_settled = |cell: &mut Cell| {
                let is_full = step_of(cell).and_then(|(step, at_once)| {
                    steps.get(&step).filter(|(found, _)| *found >= at_once).map(|(_, at)| *at)
                });
                let mut in_doubt = on_workers(&config, cell)
                    .filter_map(|(job, stage, worker)| {
                        let over = start + longest(stage, worker);
                        let over =
                            is_full.map_or(over, |at| over.min(at + recall::wind_down(stage)));
                        Some((job, worker, over.checked_duration_since(Instant::now())?))
                    })
                    .peekable();
                if in_doubt.peek().is_none() {
                    return true;
                }
                let was_at_work = cell.pipeline.as_ref().is_some_and(|(_, run)| run.is_running)
                    || in_doubt.any(|(job, worker, left)| {
                        let attempt = Recall { attempt_key: job.attempt_key() };
                        recall::has_stopped(worker, &attempt, left, cancel)
                    });
                if let Some((step, _)) = step_of(cell).filter(|_| was_at_work) {
                    let found = steps.get(&step).map_or(0, |(found, _)| *found);
                    steps.insert(step, (found + 1, Instant::now()));
                }
                was_at_work
            };
            let settled = self.cells.extract_if(.., is_settled).map(|cell| {
                cell.jobs.iter().for_each(|job| self.sent.remove(job));
                (cell.target, cell.pipeline.map(|(job, run)| (job, Handle::from(run).to_string())))
            });
            let settled: Vec<_> = settled.collect();
            if settled.is_empty() {
                cancel.sleep(recall::pause_after(start.elapsed()));
            } else {
                tell(settled);
            }
        }
    }

    fn announce(&self) {
        let mut by_stage = BTreeMap::<(&str, Duration), Vec<&TargetId>>::new();
        for (job, stage, worker) in
            self.cells.iter().flat_map(|cell| on_workers(&self.config, cell))
        {
            by_stage.entry((&stage.name, longest(stage, worker))).or_default().push(&job.target);
        }
        for ((stage, longest), cells) in by_stage {
            terminal::note_once(&format!(
                "{}: an earlier engine may have left {stage} on a worker; waiting until it has stopped, for {} s at most",
                names(&cells),
                longest.as_secs()
            ));
        }
    }
}

fn on_workers<'a>(
    config: &'a Config,
    cell: &'a Cell,
) -> impl Iterator<Item = (&'a Job, &'a Stage, &'a Worker)> {
    cell.jobs.iter().filter_map(|job| {
        let stage = job.work.stage(config)?;
        if let Runner::Worker(worker) = &stage.runner { Some((job, stage, worker)) } else { None }
    })
}

/// How long a stage for which no worker answers may still be running.
fn longest(stage: &Stage, worker: &Worker) -> Duration {
    match engine_lock::has_deposed_another() {
        true => stage.timeout.std() + recall::wind_down(stage),
        false => recall::outlasts(stage, worker, stage.timeout.std()),
    }
}
