//! Which stages the engines of this clone have sent to workers and not seen the end of.
//!
//! Main says only that a step's stages may have been sent. With this, an engine that is started
//! again in the same clone recalls just those that were.

use std::fs::File;
use std::path::PathBuf;

use crate::disk::cannot_write;
use crate::error::Result;
use crate::git::Repo;
use crate::rollout::plan::job::Job;

/// An empty file for each, named by its attempt key.
#[derive(Clone)]
pub struct SentStages(PathBuf);

impl SentStages {
    pub fn of(repo: &Repo) -> Result<Self> {
        repo.private("sent").map(Self)
    }

    /// Returns once it would outlast a loss of power.
    pub fn add(&self, job: &Job) -> Result<()> {
        std::fs::create_dir_all(&self.0)
            .and_then(|()| File::create(self.0.join(job.attempt_key())))
            .and_then(|_| File::open(&self.0)?.sync_all())
            .map_err(|cause| cannot_write(&self.0, &cause))
    }

    pub fn has(&self, job: &Job) -> bool {
        !matches!(self.0.join(job.attempt_key()).try_exists(), Ok(false))
    }

    /// One that stays only costs the next engine a recall.
    pub fn remove(&self, job: &Job) {
        std::fs::remove_file(self.0.join(job.attempt_key())).ok();
    }
}
