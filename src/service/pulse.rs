//! Publishes the engine's pulse, and reads it from any clone. It costs no push of its own: it rides
//! on the lease's commits, the last of which stays when the engine has exited.

use std::fs::File;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Session;
use crate::digest::digest;
use crate::disk::cannot_write;
use crate::error::{Error, Result};
use crate::git::lease::{LeaseRef, LeaseStatus};
use crate::report::terminal;
use crate::state::pulse::{LastEngine, Life, Pulse};

const MOST_JOBS_ON_THE_LEASE: usize = 50;

/// The pulse as the engine's own clone has it.
#[derive(Serialize, Deserialize)]
struct PulseFile {
    at: Timestamp,
    has_exited: bool,
    pulse: Pulse,
}

impl PulseFile {
    fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(path).ok()?).ok()
    }

    /// A full disk costs the pulse, and stops no rollout.
    fn write(&self, path: &Path) {
        let fresh = path.with_extension("new");
        std::fs::write(&fresh, serde_json::json!(self).to_string())
            .and_then(|()| std::fs::rename(fresh, path))
            .ok();
    }
}

/// The engine's side.
pub struct PulseKeeper {
    path: PathBuf,
    lease: Option<LeaseRef>,
    /// Not the engine's own lock: a reader that tried that one would make a new engine stand down.
    _lock: File,
}

fn file_name(session: &Session, ending: &str) -> String {
    format!("pulse-{}.{ending}", &digest(session.world().config.state_dir())[..8])
}

fn from_here(pulse: Pulse) -> Pulse {
    Pulse { host: Some(rustix::system::uname().nodename().to_string_lossy().into_owned()), ..pulse }
}

/// For the commit that takes the lease.
pub fn first_note() -> String {
    serde_json::json!(from_here(Pulse::default())).to_string()
}

impl PulseKeeper {
    pub fn begin(session: &Session, lease: Option<LeaseRef>) -> Result<Self> {
        let path = session.repo.private(&file_name(session, "json"))?;
        let lock = session.repo.lock_file(&file_name(session, "lock"))?;
        lock.lock().map_err(|cause| cannot_write(&path, &cause))?;
        let keeper = Self { path, lease, _lock: lock };
        keeper.publish(Pulse::default());
        Ok(keeper)
    }

    pub fn publish(&self, pulse: Pulse) {
        let pulse = from_here(pulse);
        if let Some(lease) = &self.lease {
            let jobs = pulse.jobs.iter().take(MOST_JOBS_ON_THE_LEASE).cloned().collect();
            lease.set_note(serde_json::json!(Pulse { jobs, ..pulse.clone() }).to_string());
        }
        PulseFile { at: Timestamp::now(), has_exited: false, pulse }.write(&self.path);
    }
}

impl Drop for PulseKeeper {
    fn drop(&mut self) {
        if let Some(last) = PulseFile::read(&self.path) {
            PulseFile { has_exited: true, ..last }.write(&self.path);
        }
    }
}

/// The engine of this clone, if that is the one to go by: it is at work, or there is no remote.
pub fn in_this_clone(session: &Session) -> Option<LastEngine> {
    let path = |ending| session.repo.private(&file_name(session, ending)).ok();
    let last = || {
        let is_locked = File::open(path("lock")?).ok()?.try_lock_shared().is_err();
        let PulseFile { at, has_exited, pulse } = PulseFile::read(&path("json")?)?;
        let life = match (is_locked, has_exited) {
            (true, _) => Life::Running,
            (_, true) => Life::Exited,
            _ => Life::Lost,
        };
        Some(LastEngine { life, at: Some(at), pulse })
    };
    match session.main.remote {
        None => Some(last().unwrap_or_default()),
        // A process that is suspended keeps its lock, and loses its lease.
        Some(_) => last().filter(|last| {
            last.life == Life::Running && last.at.is_some_and(|at| is_fresh(session, at))
        }),
    }
}

fn is_fresh(session: &Session, seen: Timestamp) -> bool {
    session.world().config.engine.lease.after(seen) > Timestamp::now()
}

/// The last engine anywhere.
pub fn look(session: &Session) -> Result<LastEngine> {
    Ok(match (in_this_clone(session), session.lease_ref()) {
        (None, Some(place)) => {
            place.look()?.map(|lease| by_the_lease(session, lease)).unwrap_or_default()
        }
        (own, _) => own.unwrap_or_default(),
    })
}

/// The same for a report, which does without it if the remote cannot be asked.
pub fn last_engine(session: &Session) -> Option<LastEngine> {
    if session.offline {
        return in_this_clone(session);
    }
    let unknown = |error: Error| {
        terminal::warn_once(&error.context("cannot tell whether an engine is running"))
    };
    look(session).map_err(unknown).ok()
}

fn by_the_lease(session: &Session, lease: LeaseStatus) -> LastEngine {
    let life = match lease.holder {
        None => Life::Exited,
        Some(_) if is_fresh(session, lease.at) => Life::Running,
        Some(_) => Life::Lost,
    };
    LastEngine {
        life,
        at: Some(lease.at),
        pulse: serde_json::from_str(&lease.note).unwrap_or_default(),
    }
}
