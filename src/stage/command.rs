//! A stage that is a program on this machine.

use std::fs::{File, TryLockError};
use std::path::Path;

use super::log::Log;
use super::{JobOutcome, JobSite, Subject};
use crate::config::stage::Stage;
use crate::error::{Error, Result};
use crate::process::{self, ExitReason, Limits, TICK};

/// Waits until whatever a killed ringctl left running under this lock is dead. None if cancelled.
pub fn lock(path: &Path, site: &JobSite) -> Result<Option<File>> {
    let failed = |error| Error::external(format!("cannot lock {}: {error}", path.display()));
    let file = File::create(path).map_err(failed)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::Error(error)) => return Err(failed(error)),
            Err(TryLockError::WouldBlock) if site.cancel.sleep(TICK) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
        }
    }
}

pub fn run(
    stage: &Stage,
    argv: &[String],
    subject: &Subject,
    site: &JobSite,
    lock: File,
    log: &mut Log,
) -> Result<JobOutcome> {
    let command = site.command(argv, subject, &stage.name)?;
    let program = command.get_program().display().to_string();
    let (timeout, grace) = (stage.timeout.std(), stage.grace.std());
    let limits = Limits { timeout, grace, cancel: &site.cancel, lock: Some(lock) };
    Ok(match process::stream(command, limits, &mut |bytes| log.write(bytes)) {
        Ok(ExitReason::Exited(status)) if status.success() => JobOutcome::Passed,
        // A supervisor that stops ringctl may signal its children too, and that is no failure.
        Ok(ExitReason::Exited(status))
            if status.code().is_none() && !site.cancel.sleep(TICK * 4) =>
        {
            JobOutcome::Interrupted
        }
        Ok(ExitReason::Exited(status)) => {
            JobOutcome::failed(format!("`{program}` {}", process::describe(status)))
        }
        Ok(ExitReason::TimedOut) => {
            JobOutcome::failed(format!("timed out after {}", stage.timeout))
        }
        Ok(ExitReason::Cancelled) => JobOutcome::Interrupted,
        Err(error) => JobOutcome::failed(error.with_hints()),
    })
}
