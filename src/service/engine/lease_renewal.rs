//! Holding the lease: renewing it, and ending every stage before a successor may take it.

use std::sync::Arc;
use std::thread;
use std::thread::JoinHandle;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::git::lease::Lease;
use crate::process::{Cancel, Lifeline};

/// At this share of the lease's length without a renewal, commands are killed whatever their grace.
const LAST_MOMENT: f32 = 0.9;

/// How long after a renewal a command may still live. The one second that it gets after SIGTERM
/// takes that past the end of a short lease.
pub fn stages_last(length: Duration) -> Duration {
    length.max(length.mul_f32(LAST_MOMENT) + Duration::from_millis(1500))
}

/// Dropping it releases the lease.
pub struct LeaseKeeper {
    lease: Arc<Lease>,
    lifeline: Arc<Lifeline>,
    leaving: Cancel,
    threads: Vec<JoinHandle<()>>,
}

impl LeaseKeeper {
    pub fn begin(lease: Lease, length: Duration) -> Result<Self> {
        let lifeline = Lifeline::new()
            .map_err(|cause| Error::external(format!("cannot start /bin/sh: {cause}")))?;
        lifeline.set(length.mul_f32(LAST_MOMENT).saturating_sub(lease.age().unwrap_or(length)));
        let (lease, lifeline) = (Arc::new(lease), Arc::new(lifeline));
        let mut renewal = Self { lease, lifeline, leaving: Cancel::default(), threads: Vec::new() };
        renewal.repeat(length / 20, |lease, _| {
            // A renewal that fails shows as a lease that is no longer held.
            if lease.is_due() && lease.is_held() {
                lease.renew().ok();
            }
        });
        // This has a thread of its own, since both the engine and a renewal can hang in git.
        renewal.repeat(length / 20, move |lease, lifeline| match lease.age() {
            Some(age) if lease.is_held() && lifeline.holds() => {
                lifeline.set(length.mul_f32(LAST_MOMENT).saturating_sub(age));
            }
            _ => {
                lease.give_up();
                lifeline.cancel.cancel();
            }
        });
        Ok(renewal)
    }

    fn repeat(&mut self, pause: Duration, duty: impl Fn(&Lease, &Lifeline) + Send + 'static) {
        let lease = self.lease.clone();
        let lifeline = self.lifeline.clone();
        let leaving = self.leaving.clone();
        self.threads.push(thread::spawn(move || {
            while leaving.sleep(pause) {
                duty(&lease, &lifeline);
            }
        }));
    }

    pub fn lease(&self) -> &Lease {
        &self.lease
    }

    pub fn is_held(&self) -> bool {
        self.lease.is_held() && self.lifeline.holds()
    }

    pub fn cancel(&self) -> Cancel {
        self.lifeline.cancel.clone()
    }
}

impl Drop for LeaseKeeper {
    fn drop(&mut self) {
        self.leaving.cancel();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
        // Unreleased, it only costs the next engine a wait.
        self.lease.release().ok();
    }
}
