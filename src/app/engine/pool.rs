//! Runs jobs and probes, each on a thread of its own, and reports what they came to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use jiff::Timestamp;

use super::context::JobContext;
use crate::app::Session;
use crate::disk::cannot_write;
use crate::error::{Error, Result};
use crate::fleet::CellName;
use crate::forge::Forge;
use crate::git::checkout::Checkout;
use crate::process::Cancel;
use crate::report::ticker::Ticker;
use crate::rollout::event::Event;
use crate::rollout::jobs::{self, Job, Work};
use crate::rollout::observed::{Health, Observed, Run};
use crate::rollout::perform::Performed;
use crate::rollout::watch::Probe;
use crate::stage::Launch;
use crate::state::{ChangeId, Failure, Sickness, Turn, World};

/// `None`: it was interrupted, and has neither passed nor failed.
pub type Verdict<T = Failure> = Option<Result<(), T>>;

enum Message {
    Ran(Job, Verdict),
    Handle(Job, String),
    Probed(ChangeId, Verdict<Sickness>),
}

/// What a commit will mean to the pool, once it has landed.
#[derive(Default)]
pub struct News {
    edited: BTreeSet<CellName>,
    keys: Vec<String>,
}

pub struct JobPool {
    owner: String,
    sender: Sender<Message>,
    receiver: Receiver<Message>,
    inbox: Vec<Message>,
    checkout: Option<Arc<Checkout>>,
    /// Cancels every job.
    cancel: Cancel,
    /// What cancels the job that runs on each cell.
    jobs: BTreeMap<CellName, Cancel>,
    probes: BTreeMap<ChangeId, (Vec<CellName>, Cancel)>,
    /// The attempts that this engine recorded itself. Any other may be running already.
    own_keys: BTreeSet<String>,
    /// The cells on which an earlier engine left an attempt, which may still be winding down.
    inherited: Option<BTreeSet<CellName>>,
    handles: Vec<(Job, String)>,
}

impl JobPool {
    pub fn new(owner: &str, cancel: Cancel, stop: Cancel) -> Self {
        // Jobs must hear of a stop even while the engine waits for git or the forge.
        let jobs = cancel.clone();
        std::thread::spawn(move || {
            while !jobs.is_cancelled() && stop.sleep(Duration::from_secs(1)) {}
            jobs.cancel();
        });
        let (sender, receiver) = channel();
        Self {
            owner: owner.to_owned(),
            sender,
            receiver,
            inbox: Vec::new(),
            checkout: None,
            cancel,
            inherited: None,
            jobs: BTreeMap::new(),
            probes: BTreeMap::new(),
            own_keys: BTreeSet::new(),
            handles: Vec::new(),
        }
    }

    /// Notes the attempts of earlier engines, from the first world that this one sees.
    pub fn inherit(&mut self, world: &World) {
        let left = world.ledger.accounts.iter().filter(|(_, account)| account.attempt.is_some());
        self.inherited.get_or_insert_with(|| left.map(|(cell, _)| cell.clone()).collect());
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty() && self.probes.is_empty()
    }

    fn checkout(&mut self, session: &Session) -> Result<Arc<Checkout>> {
        let checkout = session.checkout(&self.owner, self.checkout.as_ref())?;
        Ok(self.checkout.insert(checkout).clone())
    }

    pub fn launch(
        &mut self,
        session: &Session,
        job: Job,
        forge: Option<Arc<dyn Forge>>,
        seen: &mut Observed,
        ticker: &Ticker,
    ) -> Result<()> {
        let world = session.world();
        let checkout = self.checkout(session)?;
        let cancel = self.cancel.child();
        let cell = world.fleet.cell(&job.cell)?;
        let context = JobContext::new(session, cell, &job, checkout, cancel.clone());
        let handle = world.ledger.attempt(&job.cell).and_then(|attempt| attempt.handle.clone());
        let inherited = self.inherited.as_mut().is_some_and(|cells| cells.remove(&job.cell));
        let resumed = !self.own_keys.remove(&job.attempt_key()) || inherited;
        let logs = session.logs(&job.turn.change)?;
        let lock = session.cell_lock(&job.cell)?;
        if job.work != Work::Checks {
            // Here a full disk is the engine's trouble. On the thread it would fail the cell.
            std::fs::create_dir_all(&logs).map_err(|cause| cannot_write(&logs, &cause))?;
        }
        let main = session.main.branch.clone();
        let sender = self.sender.clone();
        ticker.launched(&job);
        seen.runs.insert(job.cell.clone(), Run { job: job.clone(), ended: None });
        self.jobs.insert(job.cell.clone(), cancel);
        std::thread::spawn(move || {
            let on_handle =
                |handle: &str| drop(sender.send(Message::Handle(job.clone(), handle.to_owned())));
            let verdict = match (context, &job.work) {
                (Ok(context), Work::Checks) => context.checks(),
                (Ok(context), Work::Stage(stage)) => {
                    let launch = Launch {
                        log: &log_file(logs, &job, stage),
                        lock: &lock,
                        handle: handle.as_deref(),
                        resumed,
                        on_handle: &on_handle,
                        forge: forge.as_deref().map(|forge| (forge, main.as_str())),
                    };
                    context.stage(stage, &launch)
                }
                (Err(error), _) => Some(Err(unready(&error))),
            };
            sender.send(Message::Ran(job.clone(), verdict)).ok();
        });
        Ok(())
    }

    /// Cancels the cell's job, if one runs. It is then collected as interrupted.
    #[expect(dead_code)]
    pub fn interrupt(&mut self, cell: &CellName) {
        if let Some(cancel) = self.jobs.get(cell) {
            cancel.cancel();
        }
    }

    pub fn probe(&mut self, session: &Session, probe: Probe, seen: &mut Observed) -> Result<()> {
        let world = session.world();
        let checkout = self.checkout(session)?;
        let cancel = Cancel::default();
        let change = world.change(&probe.change)?;
        let contexts = probe.cells.iter().filter_map(|name| {
            let job = Job {
                cell: name.clone(),
                turn: jobs::turn(&change, change.visit(name)?),
                work: Work::Checks,
            };
            Some((
                name.clone(),
                JobContext::new(
                    session,
                    world.fleet.get(name)?,
                    &job,
                    checkout.clone(),
                    cancel.clone(),
                ),
            ))
        });
        let (contexts, width): (Vec<_>, _) =
            (contexts.collect(), world.config.engine.parallel.get());
        let (sender, id) = (self.sender.clone(), probe.change.clone());
        seen.health.insert(
            id.clone(),
            Health { moment: probe.moment, started: Timestamp::now(), ended: None },
        );
        self.probes.insert(id.clone(), (probe.cells, cancel.clone()));
        std::thread::spawn(move || {
            let check = |(name, context): &(CellName, Result<JobContext>)| {
                let verdict = context
                    .as_ref()
                    .map_or_else(|error| Some(Err(unready(error))), JobContext::checks);
                let failure = verdict?.err()?;
                // One sick cell settles it, so the others need not wait out their timeouts.
                cancel.cancel();
                Some(Sickness { cell: name.clone(), failure })
            };
            let sick = contexts.chunks(width).find_map(|part| {
                std::thread::scope(|scope| {
                    let threads: Vec<_> =
                        part.iter().map(|context| scope.spawn(|| check(context))).collect();
                    threads.into_iter().filter_map(|thread| thread.join().ok().flatten()).next()
                })
            });
            let verdict = sick.map(Err).or((!cancel.is_cancelled()).then_some(Ok(())));
            sender.send(Message::Probed(id, verdict)).ok();
        });
        Ok(())
    }

    /// Fails if a check could not even be evaluated for a cell of the step.
    pub fn preflight(&mut self, session: &Session, work: &[Performed]) -> Result<()> {
        if session.world().config.checks.is_empty() {
            return Ok(());
        }
        let checkout = self.checkout(session)?;
        let checked: Vec<_> = work
            .iter()
            .filter(|done| done.is_checked())
            .filter_map(|done| Some((done.cell.as_ref()?, done.kind)))
            .collect();
        for (cell, kind) in checked {
            let turn = Turn { change: "".into(), step: 0, retries: 0, of: "".into(), kind };
            let job = Job { cell: cell.name.clone(), turn, work: Work::Checks };
            JobContext::new(session, cell, &job, checkout.clone(), self.cancel.clone())?
                .preflight()?;
        }
        Ok(())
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
                Message::Ran(job, verdict) => {
                    self.jobs.remove(&job.cell);
                    ticker.ended(&job, verdict.as_ref());
                    match verdict {
                        Some(result) => seen
                            .runs
                            .insert(job.cell.clone(), Run { job, ended: Some((now, result)) }),
                        None => seen.runs.remove(&job.cell),
                    };
                }
                Message::Probed(id, verdict) => {
                    let stale = self.probes.remove(&id).is_some_and(|(cells, _)| cells.is_empty());
                    match (verdict.filter(|_| !stale), seen.health.get_mut(&id)) {
                        (Some(result), Some(health)) => health.ended = Some((now, result.err())),
                        _ => drop(seen.health.remove(&id)),
                    }
                }
            }
        }
        any
    }

    /// A handle that is not on main yet.
    pub fn handle_to_record(&mut self, world: &World) -> Option<Event> {
        self.handles.retain(|(job, handle)| {
            let attempt =
                world.ledger.attempt(&job.cell).filter(|attempt| attempt.turn == job.turn);
            attempt.is_some_and(|own| {
                job.work == Work::Stage(own.stage.clone()) && own.handle.as_ref() != Some(handle)
            })
        });
        self.handles.dedup_by(|later, earlier| later.0 == earlier.0);
        self.handles.first().cloned().map(|(job, handle)| Event::Attached { job, handle })
    }

    pub fn expect(&self, event: &Event) -> News {
        match event {
            Event::Start { work, .. } => News {
                edited: work.iter().map(|done| done.task.cell.name.clone()).collect(),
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
        for (cells, cancel) in self.probes.values_mut() {
            if cells.iter().any(|cell| news.edited.contains(cell)) {
                cells.clear();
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

fn unready(error: &Error) -> Failure {
    Failure { what: "to start".into(), message: error.with_hints(), tail: String::new(), log: None }
}

fn log_file(folder: PathBuf, job: &Job, stage: &str) -> PathBuf {
    let name = format!("{}.{stage}.{}.log", job.cell, &job.attempt_key()[..8]);
    folder.join(name.replace('/', "_"))
}
