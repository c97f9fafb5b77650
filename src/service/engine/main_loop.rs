//! The engine's loop: look at main, plan, do what the plan says, and wait. It decides nothing.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::engine_lock::EngineLock;
use super::job_runner::JobRunner;
use super::looks::Looks;
use super::next_push::NextPush;
use super::{Mode, RunOutcome, Trouble, is_declined, waits};
use crate::error::{Error, Result};
use crate::fleet::files::Bytes;
use crate::process::Cancel;
use crate::report::terminal;
use crate::report::ticker::Ticker;
use crate::rollout::plan::act::Act;
use crate::rollout::plan::observed::Observed;
use crate::rollout::plan::{health, jobs, plan};
use crate::rollout::stops::faults;
use crate::service::Session;
use crate::service::review::MergeQueue;
use crate::state::ChangeId;

/// How soon a signal, a lost lease or a local commit is noticed.
pub(super) const TICK: Duration = Duration::from_millis(200);

/// A validator that refused a step is asked again after this long, even if main stands still.
const ASK_AGAIN: Duration = Duration::from_secs(300);

/// A `run` that only watches pipelines leaves them to the next engine after this long in trouble.
const WATCHING_IN_VAIN: Duration = Duration::from_secs(120);

/// A run whose sleeps are limited begins none after this long: a GitHub App's token lasts an hour.
const LONGEST_LIMITED_RUN: Duration = Duration::from_secs(45 * 60);

pub(super) struct Engine<'a> {
    began: Instant,
    pub(super) tidied: Instant,
    looks: Looks,
    pub(super) next_push: NextPush,
    pub(super) session: &'a mut Session,
    pub(super) engine_lock: &'a EngineLock,
    pub(super) mode: Mode,
    pub(super) stop: &'a Cancel,
    pub(super) outcome: &'a mut RunOutcome,
    pub(super) seen: Observed,
    pub(super) runner: JobRunner,
    /// With a forge.
    pub(super) merge_queue: Option<MergeQueue>,
    pub(super) ticker: Ticker,
    /// When main was last known to be what the session holds. `None`: look before acting.
    pub(super) looked: Option<Instant>,
    pub(super) rejected_at: Instant,
    pub(super) validated: Option<ValidatedStep>,
}

/// The step that has just been validated.
#[derive(PartialEq)]
pub(super) struct ValidatedStep {
    pub change: ChangeId,
    pub files: Vec<(String, Option<Bytes>)>,
}

pub(super) enum Next {
    /// Something was committed or launched: plan again.
    Plan,
    /// Nothing to do before this time, or before a job ends.
    Sleep(Option<Timestamp>),
}

impl<'a> Engine<'a> {
    pub(super) fn new(
        session: &'a mut Session,
        engine_lock: &'a EngineLock,
        mode: Mode,
        stop: &'a Cancel,
        outcome: &'a mut RunOutcome,
    ) -> Self {
        let seen = Observed::default();
        let runner = JobRunner::new(engine_lock.name(), engine_lock.cancel(), stop.clone());
        let ticker = Ticker::new();
        Self {
            began: Instant::now(),
            tidied: Instant::now(),
            looks: Looks::default(),
            next_push: NextPush::new(session),
            session,
            engine_lock,
            mode,
            stop,
            outcome,
            seen,
            runner,
            merge_queue: None,
            ticker,
            looked: None,
            rejected_at: Instant::now(),
            validated: None,
        }
    }

    pub(super) fn work(mut self) -> Result<()> {
        let (mut trouble, mut last_sound) = (Trouble::default(), Instant::now());
        let result = loop {
            if self.stop.is_cancelled() {
                break Ok(());
            }
            // What has been recorded is pushed, whatever has gone wrong since.
            match self.turn().or_else(|error| self.push().and(Err(error))) {
                Ok(Next::Plan) if self.session.has_drafts() => {}
                Ok(Next::Plan) => trouble = Trouble::default(),
                Ok(Next::Sleep(wake)) => {
                    self.beat(None);
                    if !self.stays_until(wake) && self.runner.is_idle() {
                        break Ok(());
                    }
                    self.keep_house();
                    self.sleep(wake);
                    last_sound = Instant::now();
                }
                Err(error) if self.sits_out(&error, last_sound.elapsed()) => {
                    trouble.tell(&error);
                    self.looked = None;
                    self.beat(Some(&error));
                    self.sleep(None);
                }
                Err(error) => break Err(error),
            }
        };
        self.wind_down();
        self.beat(result.as_ref().err());
        if !self.outcome.moved.is_empty() && !self.stop.is_cancelled() {
            self.tidy_the_clone();
        }
        self.outcome.seen = self.seen;
        self.outcome.trouble = self.merge_queue.and_then(|merge_queue| merge_queue.trouble);
        result
    }

    /// Whether an engine with nothing running sleeps until its next timer, rather than exit.
    pub(super) fn stays_until(&self, wake: Option<Timestamp>) -> bool {
        match (self.mode, wake) {
            (Mode::Watch, _) | (Mode::Wait(None), Some(_)) => true,
            (Mode::Wait(Some(longest)), Some(wake)) => {
                wake.duration_since(Timestamp::now()).as_secs_f64() <= longest.as_secs_f64()
                    && self.began.elapsed() < LONGEST_LIMITED_RUN
            }
            (Mode::Once, _) | (Mode::Wait(_), None) => false,
        }
    }

    /// Running stages are left to finish for as long as the lease lasts. With none, an engine whose
    /// pushes are turned down lets go of the lease, as another may be allowed to push.
    fn sits_out(&self, error: &Error, in_trouble_for: Duration) -> bool {
        let has_work = !self.runner.is_idle();
        self.engine_lock.is_held()
            && match self.mode {
                Mode::Watch => has_work || !is_declined(error),
                _ => has_work && !(self.runner.only_watches() && in_trouble_for > WATCHING_IN_VAIN),
            }
    }

    fn turn(&mut self) -> Result<Next> {
        self.engine_lock.confirm()?;
        if self.next_push.is_overdue() {
            self.push()?;
        }
        let costs_nothing = self.session.main.remote.is_none();
        if self.runner.collect(&mut self.seen, &self.ticker)
            && (costs_nothing || self.looks.allow(Instant::now()))
        {
            self.looked = None;
        }
        self.look()?;
        MergeQueue::keep(&mut self.merge_queue, self.session)?;
        let forge = self.merge_queue.as_ref().map(MergeQueue::forge);
        self.runner.inherit(self.session, forge.clone(), &mut self.seen)?;
        self.runner.collect(&mut self.seen, &self.ticker);
        if let Some(event) = self.runner.handle_to_record(self.session.world()) {
            return self.commit(&self.session.world().clone(), event);
        }
        if self.mode == Mode::Watch
            && let Err(fault) = faults::require_none(self.session.world(), Timestamp::now())
        {
            terminal::warn_once(&fault.hint("until it is mended, the engine obeys only stops"));
        }
        let world = self.offered();
        let mut plan = plan(&world, &self.seen, Timestamp::now())?;
        if let Some(next) = self.consult(&world, &mut plan)? {
            return Ok(next);
        }
        let events = plan.take_events();
        if !events.is_empty() {
            return self.commit_all(world, events);
        }
        if self.push()? {
            return Ok(Next::Plan);
        }
        self.ticker.show(self.session.world(), &plan, &self.seen, self.mode != Mode::Once);
        self.outcome.blocked = plan.blocked();
        self.outcome.blocked.retain(|(id, _)| self.session.world().changes.contains_key(id));
        let wake = plan.wake();
        plan.interrupts.iter().for_each(|target| self.runner.interrupt(target));
        for act in std::mem::take(&mut plan.acts) {
            match act {
                Act::Launch(job) => self.runner.launch(
                    self.session,
                    job,
                    forge.clone(),
                    &mut self.seen,
                    &self.ticker,
                )?,
                Act::Probe(probe) if probe.repeat && self.mode == Mode::Once => {}
                Act::Probe(probe) => {
                    self.runner.probe(self.session, &world, probe, &mut self.seen)?
                }
                Act::Merge(id) | Act::Adopt(id) => {
                    return Err(Error::usage(format!("{id} needs the forge"))
                        .hint("check [forge] in ringctl.toml"));
                }
                Act::Record(_) => {}
            }
        }
        if self.publish(&world, &plan) {
            return Ok(Next::Plan);
        }
        waits::tell(self.session, self.merge_queue.as_ref(), &world, &plan);
        Ok(Next::Sleep(wake))
    }

    fn look(&mut self) -> Result<()> {
        if self.looked.is_none() {
            let moved = self.session.refresh()?;
            self.validated.take_if(|_| moved);
            if moved || self.rejected_at.elapsed() > ASK_AGAIN {
                self.seen.rejected.clear();
            }
            self.looked = Some(Instant::now());
        }
        Ok(())
    }

    /// Until a job ends, `wake` comes, or it is time to poll main or to probe again.
    fn sleep(&mut self, wake: Option<Timestamp>) {
        self.next_push.give_up_turn();
        let (world, start) = (self.session.world(), Instant::now());
        let poll = world.config.engine.interval.std();
        let probe = health::interval(world)
            .filter(|_| !self.seen.health.is_empty())
            .map(|every| every.std());
        let batch = (!self.runner.is_idle()).then_some(jobs::BATCH.std());
        let longest = probe.into_iter().chain(batch).fold(poll, Ord::min);
        let local = self.session.main.remote.is_none();
        loop {
            let until_wake = wake.map(|wake| {
                crate::config::duration::Duration::between(Timestamp::now(), wake).std()
            });
            let left =
                until_wake.into_iter().fold(longest.saturating_sub(start.elapsed()), Ord::min);
            let moved = local
                && self
                    .session
                    .main
                    .tip(&self.session.repo, false)
                    .is_ok_and(|tip| tip != self.session.tip());
            let moved = moved && start.elapsed() >= TICK;
            let woken = start.elapsed() >= TICK * 2 && super::wake::take();
            if woken && let Some(merge_queue) = &mut self.merge_queue {
                merge_queue.poll_soon();
            }
            if left.is_zero()
                || moved
                || woken
                || self.stop.is_cancelled()
                || !self.engine_lock.is_held()
            {
                self.looked = None;
                return;
            }
            if self.runner.wait(left.min(TICK)) {
                return;
            }
        }
    }

    /// Stops what runs. Then records what had passed, so that it need not run again, and where no
    /// stage is left, so that the next engine need not look for one.
    fn wind_down(&mut self) {
        self.ticker.clear();
        if !self.runner.is_idle() {
            terminal::note("stopping the stages that run");
        }
        self.runner.stop(&mut self.seen, &self.ticker);
        self.seen.stopping = true;

        // A push that loses to another's is made again.
        while self.record_results().and_then(|()| self.push()).is_ok_and(|pushed| pushed) {}
        self.session.discard_drafts();
    }

    fn record_results(&mut self) -> Result<()> {
        while self.seen.engine.is_some() {
            let world = self.session.world().clone();
            let mut plan = plan(&world, &self.seen, Timestamp::now())?;
            plan.acts.retain(Act::is_result);
            let Some(event) = self.runner.handle_to_record(&world).or_else(|| plan.take_event())
            else {
                break;
            };
            self.commit(&world, event)?;
        }
        Ok(())
    }
}
