//! A revert and a restore, each ready to be timed.

use std::time::Duration;

use crate::Result;
use crate::models::{FIELD, Shape};
use crate::repository::Repository;

pub struct Incident {
    repository: Repository,
    /// What is asked for.
    words: String,
    /// What every cell holds afterwards.
    version: String,
}

impl Incident {
    /// Of the second of two ended changes of the same field.
    pub fn revert(cells: usize) -> Result<Self> {
        let repository = Repository::with_fleet(Shape::json(cells), "")?;
        let mut last = String::new();
        for version in ["43.0.0", "43.0.1"] {
            last = repository.queue(version)?;
            repository.ringctl("run")?;
        }
        repository.pack()?;
        Ok(Self { repository, words: format!("revert {last}"), version: "43.0.0".into() })
    }

    /// Of one cell in a hundred, which replays every change that it has missed.
    pub fn restore(missed: usize) -> Result<Self> {
        let repository = Repository::with_fleet(Shape::json(100), "")?;
        repository.ringctl("quarantine cell-00050 --reason benchmark")?;
        let mut version = String::new();
        for patch in 0..missed {
            version = format!("43.0.{patch}");
            repository.queue(&version)?;
            repository.ringctl("run")?;
        }
        repository.pack()?;
        Ok(Self { repository, words: "restore cell-00050".into(), version })
    }

    /// The command, and the `run` that carries it out.
    pub fn time(&self) -> Result<Duration> {
        let copy = self.repository.copy()?;
        let took = copy.ringctl(&self.words)?.took + copy.ringctl("run")?.took;
        let held = copy.git(&format!("grep -h {FIELD} main -- rings"))?.stdout;
        assert!(held.lines().all(|line| line.contains(&format!("\"{}\"", self.version))));
        assert_eq!(copy.git("ls-tree main .ringctl/changes .ringctl/quarantines")?.stdout, "");
        Ok(took)
    }
}
