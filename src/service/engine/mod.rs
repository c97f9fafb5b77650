//! `ringctl run`: becomes the one engine, works, and under `--watch` starts over after trouble.

mod bad_looks;
pub mod checkup;
mod committing;
mod context;
mod engine_lock;
mod housekeeping;
mod job_runner;
mod lease_renewal;
mod looks;
mod main_loop;
mod next_push;
mod outcome;
mod postponements;
mod probing;
mod pulse;
mod pushing;
mod recovery;
mod review;
mod sent_stages;
mod waits;
mod wake;

use std::time::Duration;

use self::engine_lock::EngineLock;
use self::main_loop::Engine;
pub use self::outcome::RunOutcome;
pub use self::wake::wake;
use super::Session;
use crate::error::{Error, ErrorKind, Result};
use crate::process::Cancel;
use crate::report::terminal;

/// How often a main that cannot be read yet is tried again.
const REOPEN: Duration = Duration::from_secs(2);

/// An engine whose push was turned down leaves the lease alone for this long, for one that may push.
const MAKING_WAY: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Do what is due.
    Once,
    /// Also sleep through timers, or only through those that end within this long.
    Wait(Option<Duration>),
    /// Never stop.
    Watch,
}

pub fn run(session: &mut Session, mode: Mode, stop: &Cancel) -> Result<RunOutcome> {
    let mut outcome = RunOutcome::default();
    let mut trouble = Trouble::default();
    while !stop.is_cancelled() {
        let is_fit = super::review::engine_account::prepare(session);
        let taken = is_fit.and_then(|()| EngineLock::take(session, mode != Mode::Once, stop));
        let worked = taken.and_then(|engine_lock| {
            outcome.stood_down = engine_lock.is_none() && !stop.is_cancelled();
            let Some(engine_lock) = engine_lock else { return Ok(()) };
            Engine::new(session, &engine_lock, mode, stop, &mut outcome).work()
        });
        match worked {
            Err(error) if mode == Mode::Watch => {
                trouble.tell(&error);
                let interval = session.world().config.engine.interval.std();
                stop.sleep(if is_declined(&error) { interval.max(MAKING_WAY) } else { interval });
            }
            other => {
                return other.map(|()| RunOutcome { interrupted: stop.is_cancelled(), ..outcome });
            }
        }
    }
    Ok(RunOutcome { interrupted: true, ..outcome })
}

fn is_declined(error: &Error) -> bool {
    error.source_as() == Some(&crate::git::GitFailure::Declined)
}

/// For `--watch`: waits out an outage at the start too. Wrong usage will not pass by itself.
pub fn await_session(options: &crate::service::Options) -> Result<Session> {
    let mut trouble = Trouble::default();
    loop {
        match Session::open(options) {
            Err(error) if error.kind != ErrorKind::Usage => trouble.tell(&error),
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
