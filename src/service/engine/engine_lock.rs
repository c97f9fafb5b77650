//! One engine at a time: a file lock in the clone, and with a remote a lease there.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::lease_renewal;
use super::lease_renewal::LeaseKeeper;
use crate::digest::digest;
use crate::disk::cannot_write;
use crate::error::{Error, Result};
use crate::git::checkout::Checkout;
use crate::git::lease::{Lease, LeaseRef};
use crate::process::Cancel;
use crate::report::terminal;
use crate::service::Session;
use crate::service::pulse::{self, PulseKeeper};

static DEPOSED: AtomicBool = AtomicBool::new(false);

/// Whether this process has taken the lease from an engine that did not give it up. That engine
/// may only be suspended, with its connections still open.
pub fn has_deposed_another() -> bool {
    DEPOSED.load(Ordering::Relaxed)
}

/// The right to be the engine. Dropping it releases the lease.
pub struct EngineLock {
    name: String,
    pub pulse: PulseKeeper,
    renewal: Option<LeaseKeeper>,
    _lock: File,
}

fn lock_name(session: &Session) -> String {
    format!("engine-{}.lock", &digest(session.world().config.state_dir())[..8])
}

impl EngineLock {
    /// `None` when another engine is at work and this one is not `patient`, or is told to stop.
    pub fn take(session: &Session, patient: bool, stop: &Cancel) -> Result<Option<Self>> {
        let mut lock = session.repo.lock_file(&lock_name(session))?;
        let mut told = false;
        while lock.try_lock().is_err() {
            if patient && !std::mem::replace(&mut told, true) {
                terminal::note("another engine is at work in this clone; standing by");
            }
            if !patient || !stop.sleep(Duration::from_millis(100)) {
                return Ok(None);
            }
        }
        let name = own_name(session, &mut lock)
            .map_err(|cause| cannot_write(&session.repo.root, &cause))?;
        Checkout::sweep(&name);
        let (place, mut renewal) = (session.lease_ref(), None);
        if let Some(place) = &place {
            place.set_note(pulse::first_note());
            let length = session.world().config.engine.lease.std();
            let Some(lease) = win(place, &name, length, patient, stop)? else {
                return Ok(None);
            };
            renewal = Some(LeaseKeeper::begin(lease, length)?);
        }
        Ok(Some(Self { name, pulse: PulseKeeper::begin(session, place)?, renewal, _lock: lock }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn lease(&self) -> Option<&Lease> {
        self.renewal.as_ref().map(LeaseKeeper::lease)
    }

    pub fn is_held(&self) -> bool {
        self.renewal.as_ref().is_none_or(LeaseKeeper::is_held)
    }

    pub fn confirm(&self) -> Result<()> {
        self.is_held().then_some(()).ok_or_else(|| {
            Error::external("the engine's lease ran out, so its stages were stopped")
                .hint("nothing is lost: the next engine runs them again")
        })
    }

    /// For stages: cancelled when the lease runs out.
    pub fn cancel(&self) -> Cancel {
        self.renewal.as_ref().map_or_else(Cancel::default, LeaseKeeper::cancel)
    }
}

/// The same for every engine of this clone, so that one can succeed a dead one at once.
fn own_name(session: &Session, lock: &mut File) -> std::io::Result<String> {
    let mut token = String::new();
    lock.read_to_string(&mut token)?;
    if token.is_empty() {
        token = format!("{:016x}", fastrand::u64(..));
        lock.write_all(token.as_bytes())?;
    }

    // A copy of the clone has the token too, but not the same file.
    let file = std::os::unix::fs::MetadataExt::ino(&lock.metadata()?);
    Ok(digest(&format!("{token} {file} {}", session.repo.root.display()))[..12].to_owned())
}

/// Takes the lease once it is free, or has stood still for its whole length by our own clock.
fn win(
    place: &LeaseRef,
    name: &str,
    length: Duration,
    patient: bool,
    stop: &Cancel,
) -> Result<Option<Lease>> {
    let mut watched = None;
    loop {
        let standing = place.look()?;
        let commit = standing.as_ref().map(|standing| standing.commit);
        let other = standing
            .filter(|standing| standing.holder.as_ref().is_some_and(|holder| holder != name));
        let held = other.is_some();
        let still = match watched {
            Some((seen, since)) if seen == commit => since,
            Some(_) if held && !patient => return Ok(None),
            first => {
                if let Some(other) = other.filter(|_| first.is_none()) {
                    terminal::note(&format!(
                        "another engine holds the lease, as {}; taking over if it stands still for {} s",
                        crate::report::words::clean(&other.committer),
                        length.as_secs()
                    ));
                }
                Instant::now()
            }
        };
        watched = Some((commit, still));
        if (!held || still.elapsed() >= lease_renewal::stages_last(length))
            && let Some(lease) = place.take(commit, name, length)?
        {
            DEPOSED.fetch_or(held, Ordering::Relaxed);
            return Ok(Some(lease));
        }
        if !stop.sleep((length / 10).min(Duration::from_secs(2))) {
            return Ok(None);
        }
    }
}
