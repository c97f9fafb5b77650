//! Runs jobs and probes, each on a thread of its own, and reports what they came to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use jiff::Timestamp;

use super::bad_looks::BadLooks;
use super::context::{self, JobContext, JobResult, Occasion, unready};
use super::postponements::{self, Postponements};
use super::probing::Probing;
use super::recovery::{Recovered, Recovery};
use super::sent_stages::SentStages;
use crate::config::check::CheckTime;
use crate::config::stage::Runner;
use crate::disk::cannot_write;
use crate::error::{Error, Result};
use crate::fleet::TargetId;
use crate::forge::Forge;
use crate::forge::pipelines::is_outage;
use crate::process::Cancel;
use crate::report::terminal;
use crate::report::ticker::Ticker;
use crate::report::words::clean;
use crate::rollout::edit::outcome::CellEdit;
use crate::rollout::plan::event::Event;
use crate::rollout::plan::job::{Job, Work};
use crate::rollout::plan::observed::{JobRun, Observed, ProbeRun};
use crate::rollout::plan::probe::Probe;
use crate::rollout::task::Operation;
use crate::service::job_setup::JobSetup;
use crate::service::{Session, logs};
use crate::stage::{JobOutcome, Launch, pipeline};
use crate::state::{ChangeId, Failure, Kind, Sickness, Turn, World};

enum Message {
    Ran(Job, JobResult),
    Handle(Job, String),
    /// It did not run. The cell goes back to the job before it, if there was one.
    Postponed {
        job: Job,
        why: Error,
        before: Option<Box<JobRun>>,
    },
    /// It was interrupted, and may go on elsewhere.
    Left(TargetId),
    /// A checkout could not be made, which is no fault of a cell's.
    Trouble(Error),
    Recovered(Vec<Recovered>),
    /// Every cell is recovered, or this engine stops.
    RecoveryOver,
    Probed((ChangeId, CheckTime), JobResult<Sickness>),
}

pub struct JobRunner {
    owner: String,
    sender: Sender<Message>,
    receiver: Receiver<Message>,
    inbox: Vec<Message>,
    setup: JobSetup,
    bad_looks: BadLooks,
    /// For the next launch or probe to fail with.
    trouble: Option<Error>,
    /// Cancels every job.
    cancel: Cancel,
    /// What cancels the job that runs on each cell.
    jobs: BTreeMap<TargetId, Cancel>,
    /// The cells whose job only watches a pipeline.
    watching: BTreeSet<TargetId>,
    probes: BTreeMap<(ChangeId, CheckTime), (Vec<TargetId>, Cancel)>,
    /// The cells on which an earlier engine may have left a stage. `None` until main has been read.
    recovering: Option<BTreeSet<TargetId>>,
    postponements: Postponements,
    /// The jobs whose recorded pipeline is no longer one to attach to.
    void: Vec<Job>,
    handles: Vec<(Job, String)>,
}

impl JobRunner {
    pub fn new(owner: &str, cancel: Cancel, stop: Cancel) -> Self {
        // Jobs must hear of a stop even while the engine waits for git or the forge.
        let jobs = cancel.clone();
        std::thread::spawn(move || {
            while !jobs.is_cancelled() && stop.sleep(Duration::from_secs(1)) {}
            jobs.cancel();
        });
        let (sender, receiver) = channel();
        Self {
            sender,
            receiver,
            inbox: Vec::new(),
            setup: JobSetup::new(owner, None),
            bad_looks: BadLooks::default(),
            trouble: None,
            cancel,
            owner: owner.to_owned(),
            recovering: None,
            postponements: Postponements::default(),
            void: Vec::new(),
            jobs: BTreeMap::new(),
            watching: BTreeSet::new(),
            probes: BTreeMap::new(),
            handles: Vec::new(),
        }
    }

    /// Finds out what earlier engines have left, by the first world that this one sees. Meanwhile a
    /// stage counts as running on each such cell, so nothing else starts there.
    pub fn inherit(
        &mut self,
        session: &Session,
        forge: Option<Arc<dyn Forge>>,
        seen: &mut Observed,
    ) -> Result<()> {
        if self.recovering.is_some() {
            return Ok(());
        }
        let recovery = Recovery::new(session, &self.owner)?;
        for job in recovery.jobs() {
            seen.out_of_sight.insert(job.target.clone());
            seen.runs.insert(job.target.clone(), JobRun { job: job.clone(), ended: None });
        }
        seen.engine = Some(self.owner.clone());
        if !self.recovering.insert(seen.out_of_sight.clone()).is_empty() {
            let (sender, cancel) = (self.sender.clone(), self.cancel.clone());
            std::thread::spawn(move || {
                let tell = |cells| drop(sender.send(Message::Recovered(cells)));
                recovery.run(forge.as_deref(), &cancel, tell);
                sender.send(Message::RecoveryOver).ok();
            });
        }
        Ok(())
    }

    pub fn is_idle(&self) -> bool {
        self.only_watches()
            && self.jobs.is_empty()
            && self.recovering.iter().flatten().next().is_none()
    }

    /// Whether nothing would be lost if the engine left now.
    pub fn only_watches(&self) -> bool {
        self.jobs.len() == self.watching.len() && self.probes.is_empty()
    }

    pub fn launch(
        &mut self,
        session: &Session,
        job: Job,
        forge: Option<Arc<dyn Forge>>,
        seen: &mut Observed,
        ticker: &Ticker,
    ) -> Result<()> {
        self.trouble.take().map_or(Ok(()), Err)?;

        let world = session.world();
        let context = JobContext::new(session, world.fleet.target(&job.target)?, &job);
        let handle = recorded_handle(world, &job).map(str::to_owned);
        let runner = job.work.stage(&world.config).map(|stage| &stage.runner);
        let (sent, runs_elsewhere) =
            (SentStages::of(&session.repo)?, job.work.runs_elsewhere(&world.config));
        let logs = session.logs(&job.turn.change)?;
        let lock = session.cell_lock(&job.target.cell)?;
        if job.work != Work::Checks {
            // Here a full disk is the engine's trouble. On the thread it would fail the cell.
            std::fs::create_dir_all(&logs).map_err(|cause| cannot_write(&logs, &cause))?;
        }
        let site = self.setup.site(session, Some(&job.attempt_key()), self.cancel.child())?;
        match runner {
            Some(Runner::Worker(_)) => sent.add(&job)?,
            Some(Runner::Pipeline(_)) => drop(self.watching.insert(job.target.clone())),
            Some(Runner::Command(_)) | None => {}
        }
        let tries = self.postponements.so_far(&job);
        let main = session.main.branch.clone();
        let (sender, engine) = (self.sender.clone(), self.cancel.clone());
        let bad_looks = self.bad_looks.clone();
        ticker.launched(&job);
        let before = seen.runs.insert(job.target.clone(), JobRun { job: job.clone(), ended: None });
        self.jobs.insert(job.target.clone(), site.cancel.clone());
        std::thread::spawn(move || {
            let tell = |message| drop(sender.send(message));
            let mut verdict = match (&context, &job.work) {
                (Ok(context), Work::Checks) => {
                    context.checks(&site, Occasion::AfterStages, &bad_looks)
                }
                (Ok(context), Work::Stage(stage)) => {
                    let is_withdrawn = std::cell::Cell::new(false);
                    let launch = Launch {
                        log: &logs::file(logs, &job, stage),
                        lock: &lock,
                        handle: handle.as_deref(),
                        is_another_try: tries > 0,
                        on_withdrawn: &|| is_withdrawn.set(true),
                        engine: &engine,
                        on_handle: &|handle| tell(Message::Handle(job.clone(), handle.to_owned())),
                        forge: forge.as_deref().map(|forge| (forge, main.as_str())),
                    };
                    let outcome = context.stage(stage, &site, &launch);
                    if outcome == JobOutcome::Interrupted && runs_elsewhere && !is_withdrawn.get() {
                        tell(Message::Left(job.target.clone()));
                    } else {
                        sent.remove(&job);
                    }
                    if let JobOutcome::Postponed(why) = outcome {
                        terminal::note_once(&format!(
                            "stage {stage} is put off: {}",
                            clean(&why.message)
                        ));
                        site.cancel.sleep(postponements::pause(&why, tries));
                        site.hand_back(&context.cell.subject);
                        return tell(Message::Postponed { job, why, before: before.map(Box::new) });
                    }
                    context::verdict(outcome, format!("stage {stage}"))
                }
                (Err(error), _) => {
                    sent.remove(&job);
                    Some(Err(unready(error)))
                }
            };
            if let Some(error) = site.checkout.failure() {
                tell(Message::Trouble(error.clone()));
                verdict = None;
            }
            match (&context, &verdict) {
                (Ok(context), Some(Ok(()))) => site.hand_on(&context.cell.subject),
                _ => drop(site),
            }
            tell(Message::Ran(job, verdict));
        });
        Ok(())
    }

    /// Cancels the cell's job, if one runs. It is then collected as interrupted.
    pub fn interrupt(&mut self, target: &TargetId) {
        if let Some(cancel) = self.jobs.get(target) {
            cancel.cancel();
        }
    }

    pub fn probe(
        &mut self,
        session: &Session,
        world: &World,
        probe: Probe,
        seen: &mut Observed,
    ) -> Result<()> {
        self.trouble.take().map_or(Ok(()), Err)?;
        let (probing, bad_looks) =
            (Probing::new(session, world, &probe, &mut self.setup)?, self.bad_looks.clone());
        let (sender, id) = (self.sender.clone(), (probe.change.clone(), probe.when()));
        seen.probes(id.1).insert(
            id.0.clone(),
            ProbeRun { moment: probe.moment, started: Timestamp::now(), ended: None },
        );
        self.probes.insert(id.clone(), (probe.targets, probing.cancel.clone()));
        std::thread::spawn(move || {
            let on_trouble = |error: &Error| drop(sender.send(Message::Trouble(error.clone())));
            let verdict = probing.run(&bad_looks, &on_trouble);
            sender.send(Message::Probed(id, verdict)).ok();
        });
        Ok(())
    }

    /// Fails if a pipeline is out of the token's reach, or a check could not even be evaluated for a
    /// cell of the step. What takes a change back goes ahead all the same: a metrics server that
    /// refuses us must not keep a bad version running.
    pub fn preflight(
        &mut self,
        session: &Session,
        forge: Option<&dyn Forge>,
        work: &[CellEdit],
    ) -> Result<()> {
        let config = &session.world().config;
        let forward =
            || work.iter().filter(|edit| !matches!(edit.task.operation, Operation::Undo(_)));
        for stage in &config.stages {
            let runs_it = |edit: &CellEdit| {
                stage.apps.has(&edit.task.target.name.app)
                    && (stage.deployments || edit.kind == Kind::Config)
            };
            if let (Runner::Pipeline(what), Some(forge)) = (&stage.runner, forge)
                && forward().any(runs_it)
                && let Err(error) = pipeline::preflight(what, forge, &session.main.branch)
                && !is_outage(&error)
            {
                return Err(error.context(format!("stage {}", stage.name)));
            }
        }
        if config.checks.is_empty() {
            return Ok(());
        }
        let site = self.setup.site(session, None, self.cancel.clone())?;
        let checked: Vec<_> = forward()
            .filter(|edit| edit.is_checked() && edit.has_a_model_to_check())
            .filter_map(|edit| Some((edit.after.as_ref()?, edit.kind)))
            .collect();
        for (target, kind) in checked {
            let turn = Turn { change: "".into(), step: 0, retries: 0, of: "".into(), kind };
            let job = Job { target: target.name.clone(), turn, work: Work::Checks };
            JobContext::new(session, target, &job)?.preflight(&site)?;
        }
        site.checkout.failure().cloned().map_or(Ok(()), Err)
    }

    /// Waits for a message, and tells whether one came.
    pub fn wait(&mut self, longest: Duration) -> bool {
        self.inbox.extend(self.receiver.recv_timeout(longest));
        !self.inbox.is_empty()
    }

    /// Takes in what has ended, and tells whether anything has.
    pub fn collect(&mut self, seen: &mut Observed, ticker: &Ticker) -> bool {
        self.inbox.extend(self.receiver.try_iter());
        let (any, now) = (!self.inbox.is_empty(), Timestamp::now());
        for message in std::mem::take(&mut self.inbox) {
            match message {
                Message::Handle(job, handle) => self.handles.push((job, handle)),
                Message::Left(target) => drop(seen.out_of_sight.insert(target)),
                Message::Postponed { job, why, before } => {
                    self.over(&job, None, ticker);
                    seen.runs.remove(&job.target);
                    seen.runs.extend(before.map(|run| (job.target.clone(), *run)));
                    if self.postponements.add(&job, &why) {
                        self.trouble =
                            Some(why.context(format!("cannot start a stage of {}", job.target)));
                    }
                    self.handles.retain(|(own, _)| *own != job);
                    self.void.push(job);
                }
                Message::Trouble(error) => self.trouble = Some(error),
                Message::Recovered(cells) => {
                    for (target, pipeline) in cells {
                        self.recovering.get_or_insert_default().remove(&target);
                        seen.out_of_sight.remove(&target);
                        seen.runs.remove(&target);
                        self.handles.extend(pipeline);
                    }
                }
                Message::RecoveryOver => {
                    for target in self.recovering.replace(BTreeSet::new()).into_iter().flatten() {
                        seen.runs.remove(&target);
                    }
                }
                Message::Ran(job, verdict) => {
                    self.over(&job, verdict.as_ref(), ticker);
                    self.postponements.forget(&job);
                    match verdict {
                        Some(result) => seen
                            .runs
                            .insert(job.target.clone(), JobRun { job, ended: Some((now, result)) }),
                        None => seen.runs.remove(&job.target),
                    };
                }
                Message::Probed(id, verdict) => {
                    let stale =
                        self.probes.remove(&id).is_some_and(|(targets, _)| targets.is_empty());
                    match (verdict.filter(|_| !stale), seen.probes(id.1).get_mut(&id.0)) {
                        (Some(result), Some(health)) => health.ended = Some((now, result.err())),
                        _ => drop(seen.probes(id.1).remove(&id.0)),
                    }
                }
            }
        }
        seen.bad_looks = self.bad_looks.now();
        any
    }

    fn over(&mut self, job: &Job, verdict: Option<&Result<(), Failure>>, ticker: &Ticker) {
        self.jobs.remove(&job.target);
        self.watching.remove(&job.target);
        ticker.ended(job, verdict);
    }

    /// What main does not say yet about a pipeline: its handle, or that the handle is void.
    pub fn handle_to_record(&mut self, world: &World) -> Option<Event> {
        self.void.retain(|job| recorded_handle(world, job).is_some());
        if let Some(Job { target, turn, .. }) = self.void.first() {
            return Some(Event::Landed {
                change: turn.change.clone(),
                targets: vec![target.clone()],
            });
        }
        // Only the latest of a cell counts.
        let latest =
            BTreeMap::from_iter(self.handles.drain(..).map(|own| (own.0.target.clone(), own)));
        self.handles.extend(latest.into_values().filter(|(job, _)| {
            world.ledger.attempt(&job.target).is_some_and(|attempt| attempt.turn == job.turn)
        }));
        let mut new = self.handles.clone();
        new.retain(|(job, handle)| recorded_handle(world, job) != Some(handle));
        Some(Event::Attached { change: new.first()?.0.turn.change.clone(), handles: new })
    }

    /// A probe of a cell whose model has just changed would judge it by the old one.
    pub fn edited(&mut self, edited: &BTreeSet<TargetId>) {
        for (targets, cancel) in self.probes.values_mut() {
            if targets.iter().any(|target| edited.contains(target)) {
                targets.clear();
                cancel.cancel();
            }
        }
    }

    /// Cancels everything, and waits until it has stopped.
    pub fn stop(&mut self, seen: &mut Observed, ticker: &Ticker) {
        self.cancel.cancel();
        self.probes.values().for_each(|(_, cancel)| cancel.cancel());
        self.collect(seen, ticker);
        while !self.is_idle() {
            self.wait(Duration::from_secs(1));
            self.collect(seen, ticker);
        }
    }
}

fn recorded_handle<'a>(world: &'a World, job: &Job) -> Option<&'a str> {
    let attempt = world.ledger.attempt(&job.target)?;
    attempt.handle.as_deref().filter(|_| Job::to_attach(&job.target, attempt).as_ref() == Some(job))
}
