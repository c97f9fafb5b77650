//! The engine's loop: look at main, plan, do what the plan says, and wait. It decides nothing.

mod crew;
mod errand;
mod outcome;
mod review;
mod seat;
mod tenure;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use self::crew::Crew;
pub use self::outcome::Outcome;
use self::seat::Seat;
pub use self::seat::last_run;
use super::review::Desk;
use super::{Session, validation};
use crate::error::{Error, Exit, Result};
use crate::git::Advance;
use crate::process::Cancel;
use crate::report::progress::Progress;
use crate::report::terminal;
use crate::rollout::observed::Observed;
use crate::rollout::perform::Performed;
use crate::rollout::plan::{Act, plan};
use crate::rollout::record::{Event, record};
use crate::rollout::{jobs, watch};
use crate::state::{Transaction, World};

/// How soon a signal, a lost lease or a local commit is noticed.
const TICK: Duration = Duration::from_millis(200);
/// How often a main that cannot be read yet is tried again.
const REOPEN: Duration = Duration::from_secs(2);
/// A validator that refused a step is asked again after this long, even if main stands still.
const ASK_AGAIN: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Do what is due.
    Once,
    /// Also sleep through timers.
    Wait,
    /// Never stop.
    Watch,
}

pub fn run(session: &mut Session, mode: Mode, stop: &Cancel) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    let mut trouble = Trouble::default();
    while !stop.is_cancelled() {
        let worked = Seat::take(session, mode != Mode::Once, stop).and_then(|seat| {
            outcome.stood_down = seat.is_none() && !stop.is_cancelled();
            let Some(seat) = seat else { return Ok(()) };
            Engine::new(session, &seat, mode, stop, &mut outcome).work()
        });
        match worked {
            Err(error) if mode == Mode::Watch => {
                trouble.tell(&error);
                stop.sleep(session.world().config.engine.interval.std());
            }
            other => {
                return other.map(|()| Outcome { interrupted: stop.is_cancelled(), ..outcome });
            }
        }
    }
    Ok(Outcome { interrupted: true, ..outcome })
}

/// For `--watch`: waits out an outage at the start too. Wrong usage will not pass by itself.
pub fn await_session(options: &super::Options) -> Result<Session> {
    let mut trouble = Trouble::default();
    loop {
        match Session::open(options) {
            Err(error) if error.exit != Exit::Usage => trouble.tell(&error),
            opened => return opened,
        }
        std::thread::sleep(REOPEN);
    }
}

/// An error that lasts is told once.
#[derive(Default)]
struct Trouble(Option<Error>);

impl Trouble {
    fn tell(&mut self, error: &Error) {
        if self.0.as_ref() != Some(error) {
            terminal::warn(&error.clone().hint("the engine keeps trying"));
            self.0 = Some(error.clone());
        }
    }
}

struct Engine<'a> {
    session: &'a mut Session,
    seat: &'a Seat,
    mode: Mode,
    stop: &'a Cancel,
    outcome: &'a mut Outcome,
    seen: Observed,
    crew: Crew,
    /// With a forge.
    desk: Option<Desk>,
    progress: Progress,
    /// When main was last known to be what the session holds. `None`: look before acting.
    looked: Option<Instant>,
    rejected_at: Instant,
}

enum Next {
    /// Something was committed or launched: plan again.
    Plan,
    /// Nothing to do before this time, or before a job ends.
    Sleep(Option<Timestamp>),
}

impl<'a> Engine<'a> {
    fn new(
        session: &'a mut Session,
        seat: &'a Seat,
        mode: Mode,
        stop: &'a Cancel,
        outcome: &'a mut Outcome,
    ) -> Self {
        let (seen, crew, progress) = (
            Observed::default(),
            Crew::new(seat.name(), seat.cancel(), stop.clone()),
            Progress::new(),
        );
        Self {
            session,
            seat,
            mode,
            stop,
            outcome,
            seen,
            crew,
            desk: None,
            progress,
            looked: None,
            rejected_at: Instant::now(),
        }
    }

    fn work(mut self) -> Result<()> {
        let mut trouble = Trouble::default();
        let result = loop {
            if self.stop.is_cancelled() {
                break Ok(());
            }
            match self.turn() {
                Ok(Next::Plan) => trouble = Trouble::default(),
                Ok(Next::Sleep(wake)) => {
                    let timed = self.mode == Mode::Wait && wake.is_some();
                    if self.mode != Mode::Watch && !timed && self.crew.is_idle() {
                        break Ok(());
                    }
                    self.sleep(wake);
                }
                // Running stages are left to finish for as long as the lease lasts.
                Err(error)
                    if self.seat.is_held()
                        && (self.mode == Mode::Watch || !self.crew.is_idle()) =>
                {
                    trouble.tell(&error);
                    self.sleep(None);
                }
                Err(error) => break Err(error),
            }
        };
        self.wind_down();
        self.outcome.seen = self.seen;
        self.outcome.trouble = self.desk.and_then(|desk| desk.trouble);
        result
    }

    fn turn(&mut self) -> Result<Next> {
        self.seat.confirm()?;
        if self.crew.collect(&mut self.seen, &self.progress) {
            // Stops are read before every stage.
            self.looked = None;
        }
        self.look()?;
        self.crew.inherit(self.session.world());
        if let Some(event) = self.crew.handle_to_record(self.session.world()) {
            return self.commit(&self.session.world().clone(), event);
        }
        let world = self.offered()?;
        let mut plan = plan(&world, &self.seen, Timestamp::now())?;
        if let Some(next) = self.consult(&world, &mut plan)? {
            return Ok(next);
        }
        if let Some(event) = plan.take_event() {
            return self.commit(&world, event);
        }
        self.progress.show(self.session.world(), &plan, &self.seen, self.mode != Mode::Once);
        self.outcome.blocked = plan.blocked();
        self.outcome.blocked.retain(|(id, _)| self.session.world().changes.contains_key(id));
        let wake = plan.wake();
        for act in std::mem::take(&mut plan.acts) {
            match act {
                Act::Launch(job) => {
                    let forge = self.desk.as_ref().map(Desk::forge);
                    self.crew.launch(self.session, job, forge, &mut self.seen, &self.progress)?
                }
                Act::Probe(probe) if probe.repeat && self.mode == Mode::Once => {}
                Act::Probe(probe) => self.crew.probe(self.session, probe, &mut self.seen)?,
                Act::Merge(id) | Act::Adopt(id) => {
                    return Err(Error::usage(format!("{id} needs the forge"))
                        .hint("check [forge] in ringctl.toml"));
                }
                Act::Record(_) => {}
            }
        }
        Ok(if self.publish(&world, &plan) { Next::Plan } else { Next::Sleep(wake) })
    }

    fn look(&mut self) -> Result<()> {
        if self.looked.is_none() {
            if self.session.refresh()? || self.rejected_at.elapsed() > ASK_AGAIN {
                self.seen.rejected.clear();
            }
            self.looked = Some(Instant::now());
        }
        Ok(())
    }

    fn commit(&mut self, world: &World, event: Event) -> Result<Next> {
        let id = event.change().clone();
        if let Event::Start { work, .. } = &event
            && let Err(error) = self.validate(work)
        {
            self.seen.rejected.insert(id, error);
            self.rejected_at = Instant::now();
            return Ok(Next::Plan);
        }
        let (news, failed) = (self.crew.expect(&event), matches!(event, Event::Failed { .. }));
        if self.land(record(world, event, Timestamp::now())?)? == Advance::Done {
            self.crew.committed(news, &mut self.seen);
            self.outcome.failed.extend(failed.then_some(id));
        }
        Ok(Next::Plan)
    }

    fn land(&mut self, tx: Transaction) -> Result<Advance> {
        let (before, touched) =
            (self.session.world().clone(), Vec::from_iter(tx.touched().cloned()));
        self.desk.iter_mut().for_each(|desk| desk.follow(&tx.change));
        self.looked = None;
        self.seat.confirm()?;
        let advance = self.session.commit(tx, self.seat.lease())?;
        match advance {
            Advance::Lost => self.seen.rejected.clear(),
            Advance::Done => self.outcome.moved.extend(self.progress.committed(
                &before,
                self.session.world(),
                &touched,
            )),
        }
        self.looked = Some(Instant::now());
        Ok(advance)
    }

    /// What must hold of a step's edits, beyond the schema, before they are committed.
    fn validate(&mut self, work: &[Performed]) -> Result<()> {
        let world = self.session.world();
        let mut warnings =
            BTreeSet::from_iter(work.iter().flat_map(|done| done.warnings.iter().cloned()));
        if !world.config.validate.commands.is_empty() {
            let files: Vec<_> = work.iter().flat_map(|done| done.files.iter().cloned()).collect();
            let findings = validation::edits(self.session, &files, self.stop)?;
            findings.errors.into_iter().next().map_or(Ok(()), Err)?;
            warnings.extend(findings.warnings.iter().map(ToString::to_string));
        }
        if world.config.checks.is_empty() {
            warnings.insert("no [[check]] is configured, so the health of cells is unknown".into());
        }
        warnings.extend(world.fleet.strays.iter().map(ToString::to_string));
        warnings.into_iter().for_each(|warning| terminal::warn_once(&Error::refused(warning)));
        self.crew.preflight(self.session, work)
    }

    /// Until a job ends, `wake` comes, or it is time to poll main or to probe again.
    fn sleep(&mut self, wake: Option<Timestamp>) {
        let (world, start) = (self.session.world(), Instant::now());
        let poll = world.config.engine.interval.std();
        let probe = watch::interval(world)
            .filter(|_| !self.seen.health.is_empty())
            .map(|every| every.std());
        let batch = (!self.crew.is_idle()).then_some(jobs::BATCH.std());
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
            if left.is_zero()
                || moved
                || self.stop.is_cancelled()
                || !self.seat.is_held()
                || self.crew.wait(left.min(TICK))
            {
                self.looked = None;
                return;
            }
        }
    }

    /// Stops what runs, and records what had passed, so that it need not run again.
    fn wind_down(&mut self) {
        self.progress.clear();
        if !self.crew.is_idle() {
            terminal::note("stopping the stages that run");
        }
        self.crew.stop(&mut self.seen, &self.progress);
        self.seen.stopping = true;

        while self.stop.is_cancelled() && self.seat.is_held() {
            let Ok(mut plan) = plan(self.session.world(), &self.seen, Timestamp::now()) else {
                break;
            };
            plan.acts.retain(Act::is_result);
            if plan
                .take_event()
                .is_none_or(|event| self.commit(&self.session.world().clone(), event).is_err())
            {
                break;
            }
        }
    }
}
