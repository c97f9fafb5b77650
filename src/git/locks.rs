//! Git's own lock files: waiting for one that is in use, and clearing one that a crash left.

use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};

use super::Repo;
use super::program::GitFailure;
use crate::error::{Error, Result};

/// Git holds the lock of a ref for a moment. One this old has no owner.
const ABANDONED: Duration = Duration::from_secs(10);

/// Another git that holds a lock in the same repository is soon done.
pub fn patiently<T>(attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(20))
        .with_max_times(6)
        .with_jitter();
    let locked = |error: &Error| error.source_as() == Some(&GitFailure::Locked);
    attempt.retry(pauses).when(locked).call()
}

/// For a fetch into `name`. That ref only mirrors the remote, so breaking its lock loses nothing.
pub fn updating<T>(repo: &Repo, name: &str, mut fetch: impl FnMut() -> Result<T>) -> Result<T> {
    let lock = repo.common.join(format!("{name}.lock"));
    let made = || lock.metadata().and_then(|lock| lock.modified()).ok();
    match (patiently(&mut fetch), made()) {
        (Err(_), Some(since)) => {
            std::thread::sleep(ABANDONED.saturating_sub(since.elapsed().unwrap_or_default()));
            if made() == Some(since) {
                std::fs::remove_file(&lock).ok();
            }
            patiently(fetch)
        }
        (result, _) => result,
    }
}
