//! Stages that the forge has kept from starting: when to try each again, and when to say so.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::error::Error;
use crate::http::Throttled;
use crate::rollout::plan::job::Job;

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// After this many tries, anything but a rate limit is the engine's trouble.
const MOST_TRIES: u32 = 3;

/// How often each has been postponed, by attempt key.
#[derive(Default)]
pub struct Postponements(BTreeMap<String, u32>);

impl Postponements {
    pub fn so_far(&self, job: &Job) -> u32 {
        self.0.get(&job.attempt_key()).copied().unwrap_or(0)
    }

    /// Counts one more, and tells whether that has become trouble.
    pub fn add(&mut self, job: &Job, why: &Error) -> bool {
        let tries = self.0.entry(job.attempt_key()).or_default();
        *tries += 1;
        *tries >= MOST_TRIES && why.source_as::<Throttled>().is_none()
    }

    pub fn forget(&mut self, job: &Job) {
        self.0.remove(&job.attempt_key());
    }
}

/// Never long, since the cell counts as busy meanwhile. A forge that wants more is not asked again
/// before its time: the client keeps to that.
pub fn pause(why: &Error, so_far: u32) -> Duration {
    let asked = why.source_as::<Throttled>().and_then(|limit| limit.pause);
    asked.unwrap_or(FIRST_PAUSE * (1 << so_far.min(5))).clamp(FIRST_PAUSE, LONGEST_PAUSE)
}
