//! Runs jobs and probes, each on a thread of its own, and reports what they came to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use jiff::Timestamp;

use super::bad_looks::BadLooks;
use super::context::{JobContext, JobResult, Occasion, unready};
use super::engine_lock;
use super::probing::Probing;
use crate::config::check::CheckTime;
use crate::config::stage::Runner;
use crate::digest::shortened;
use crate::disk::cannot_write;
use crate::error::{Error, Result};
use crate::fleet::TargetId;
use crate::forge::Forge;
use crate::process::Cancel;
use crate::report::terminal;
use crate::report::ticker::Ticker;
use crate::rollout::edit::outcome::CellEdit;
use crate::rollout::plan::event::Event;
use crate::rollout::plan::job::{Job, Work};
use crate::rollout::plan::observed::{JobRun, Observed, ProbeRun};
use crate::rollout::plan::probe::Probe;
use crate::rollout::task::Operation;
use crate::service::Session;
use crate::service::job_setup::JobSetup;
use crate::stage::Launch;
use crate::stage::worker::{Recall, recall};
use crate::state::{ChangeId, Sickness, Turn, World};

enum Message {
    Ran(Job, JobResult),
    Handle(Job, String),
    /// It was interrupted while no worker had it.
    Withdrawn(Job),
    /// A checkout could not be made, which is no fault of a cell's.
    Trouble(Error),
    /// What an earlier engine left on this cell has ended, or this engine stops.
    Recalled(TargetId),
    Probed((ChangeId, CheckTime), JobResult<Sickness>),
}

/// What a commit will mean to the job runner, once it has landed.
#[derive(Default)]
pub struct News {
    edited: BTreeSet<TargetId>,
    keys: Vec<String>,
}

pub struct JobRunner {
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
    probes: BTreeMap<(ChangeId, CheckTime), (Vec<TargetId>, Cancel)>,
    /// The attempts that this engine recorded itself. Any other may be running already.
    own_keys: BTreeSet<String>,
    /// The cells on which an earlier engine left an attempt.
    inherited: Option<BTreeSet<TargetId>>,
    /// The stages that an earlier engine left on workers, until they are known to have ended.
    recalling: BTreeMap<TargetId, Job>,
    withdrawn: Vec<Job>,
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
            inherited: None,
            recalling: BTreeMap::new(),
            withdrawn: Vec::new(),
            jobs: BTreeMap::new(),
            probes: BTreeMap::new(),
            own_keys: BTreeSet::new(),
            handles: Vec::new(),
        }
    }

    /// Recalls the stages that earlier engines left on workers, by the first world that this one
    /// sees. Each counts as running until it has ended, so nothing else starts on its cell.
    pub fn inherit(&mut self, world: &World) {
        if self.inherited.is_some() {
            return;
        }
        let inherited = self.inherited.insert(BTreeSet::new());
        for (target, account) in world.ledger.accounts.iter() {
            let Some(attempt) = &account.attempt else { continue };
            inherited.insert(target.clone());
            let stage = world.config.stages.iter().find(|stage| stage.name == attempt.stage);
            let Some(stage) = stage else { continue };
            let Runner::Worker(worker) = stage.runner.clone() else { continue };
            let work = Work::Stage(stage.name.clone());
            let job = Job { target: target.clone(), turn: attempt.turn.clone(), work };
            let longest = if engine_lock::has_deposed_another() {
                stage.timeout.std() + recall::wind_down(stage)
            } else {
                recall::outlasts(stage, &worker, stage.timeout.std())
            };
            terminal::note_once(&format!(
                "{target}: an earlier engine left {} on a worker; waiting until it has stopped, for {} s at most",
                stage.name,
                longest.as_secs()
            ));
            let attempt = Recall { attempt_key: job.attempt_key() };
            let (target, sender, cancel) =
                (target.clone(), self.sender.clone(), self.cancel.clone());
            self.recalling.insert(target.clone(), job);
            std::thread::spawn(move || {
                recall::await_end(&worker, &attempt, longest, &cancel);
                sender.send(Message::Recalled(target)).ok();
            });
        }
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty() && self.probes.is_empty() && self.recalling.is_empty()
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
        if self.recalling.contains_key(&job.target) {
            return Ok(());
        }
        let world = session.world();
        let context = JobContext::new(session, world.fleet.target(&job.target)?, &job);
        let handle = world.ledger.attempt(&job.target).and_then(|attempt| attempt.handle.clone());
        let logs = session.logs(&job.turn.change)?;
        let lock = session.cell_lock(&job.target.cell)?;
        if job.work != Work::Checks {
            // Here a full disk is the engine's trouble. On the thread it would fail the cell.
            std::fs::create_dir_all(&logs).map_err(|cause| cannot_write(&logs, &cause))?;
        }
        let site = self.setup.site(session, Some(&job.attempt_key()), self.cancel.child())?;
        let inherited = self.inherited.as_mut().is_some_and(|targets| targets.remove(&job.target));
        let resumed = !self.own_keys.remove(&job.attempt_key()) || inherited;
        let main = session.main.branch.clone();
        let (sender, engine) = (self.sender.clone(), self.cancel.clone());
        let bad_looks = self.bad_looks.clone();
        ticker.launched(&job);
        seen.runs.insert(job.target.clone(), JobRun { job: job.clone(), ended: None });
        self.jobs.insert(job.target.clone(), site.cancel.clone());
        std::thread::spawn(move || {
            let tell = |message| drop(sender.send(message));
            let mut verdict = match (&context, &job.work) {
                (Ok(context), Work::Checks) => {
                    context.checks(&site, Occasion::AfterStages, &bad_looks)
                }
                (Ok(context), Work::Stage(stage)) => {
                    let launch = Launch {
                        log: &log_file(logs, &job, stage),
                        lock: &lock,
                        handle: handle.as_deref(),
                        resumed,
                        on_withdrawn: &|| tell(Message::Withdrawn(job.clone())),
                        engine: &engine,
                        on_handle: &|handle| tell(Message::Handle(job.clone(), handle.to_owned())),
                        forge: forge.as_deref().map(|forge| (forge, main.as_str())),
                    };
                    context.stage(stage, &site, &launch)
                }
                (Err(error), _) => Some(Err(unready(error))),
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

    /// Fails if a check could not even be evaluated for a cell of the step. What takes a change back
    /// goes ahead all the same: a metrics server that refuses us must not keep a bad version running.
    pub fn preflight(&mut self, session: &Session, work: &[CellEdit]) -> Result<()> {
        if session.world().config.checks.is_empty() {
            return Ok(());
        }
        let site = self.setup.site(session, None, self.cancel.clone())?;
        let checked: Vec<_> = work
            .iter()
            .filter(|edit| edit.is_checked() && edit.has_a_model_to_check())
            .filter(|edit| !matches!(edit.task.operation, Operation::Undo(_)))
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
        for (target, job) in &self.recalling {
            seen.runs.insert(target.clone(), JobRun { job: job.clone(), ended: None });
        }
        for message in std::mem::take(&mut self.inbox) {
            match message {
                Message::Handle(job, handle) => self.handles.push((job, handle)),
                Message::Withdrawn(job) => self.withdrawn.push(job),
                Message::Trouble(error) => self.trouble = Some(error),
                Message::Recalled(target) => {
                    self.recalling.remove(&target);
                    // An engine that stops first has not seen it end, and must not strike it off.
                    if !self.cancel.is_cancelled() {
                        seen.runs.remove(&target);
                    }
                }
                Message::Ran(job, verdict) => {
                    self.jobs.remove(&job.target);
                    ticker.ended(&job, verdict.as_ref());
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

    /// What main does not say yet about an attempt: that it was withdrawn, or its handle.
    pub fn handle_to_record(&mut self, world: &World) -> Option<Event> {
        self.withdrawn.retain(|job| world.ledger.attempt(&job.target).is_some());
        if let Some(first) = self.withdrawn.first() {
            let targets = self.withdrawn.iter().map(|job| job.target.clone()).collect();
            return Some(Event::Landed { change: first.turn.change.clone(), targets });
        }
        self.handles.retain(|(job, handle)| {
            let attempt =
                world.ledger.attempt(&job.target).filter(|attempt| attempt.turn == job.turn);
            attempt.is_some_and(|other| {
                job.work == Work::Stage(other.stage.clone())
                    && other.handle.as_ref() != Some(handle)
            })
        });
        self.handles.dedup_by(|later, earlier| later.0 == earlier.0);
        self.handles.first().cloned().map(|(job, handle)| Event::Attached { job, handle })
    }

    pub fn expect(&self, event: &Event) -> News {
        match event {
            Event::Start { work, .. } => News {
                edited: work.iter().map(|edit| edit.task.target.name.clone()).collect(),
                keys: Vec::new(),
            },
            Event::Launching { jobs, .. } => {
                News { keys: jobs.iter().map(Job::attempt_key).collect(), ..News::default() }
            }
            _ => News::default(),
        }
    }

    /// A probe of a cell whose model has just changed would judge it by the old one.
    pub fn committed(&mut self, news: News, seen: &mut Observed) {
        self.own_keys.extend(news.keys);
        for (targets, cancel) in self.probes.values_mut() {
            if targets.iter().any(|target| news.edited.contains(target)) {
                targets.clear();
                cancel.cancel();
            }
        }
        if !news.edited.is_empty() {
            seen.rejected.clear();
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

/// The key keeps names apart that are cut short, or differ only in what a file's name cannot hold.
fn log_file(folder: PathBuf, job: &Job, stage: &str) -> PathBuf {
    let (cell, stage) = (shortened(&job.target, 120), shortened(stage, 80));
    let name = format!("{cell}.{stage}.{}.log", &job.attempt_key()[..8]);
    folder.join(name.replace(['/', '\0'], "_"))
}
