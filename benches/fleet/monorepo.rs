//! Steps with a stage, in a repository that also holds other things.

use std::time::Duration;

use crate::Result;
use crate::models::{self, File, Format, NEW, OLD, Shape};
use crate::repository::Repository;

const STEPS: usize = 6;

pub struct Monorepo(Repository);

impl Monorepo {
    /// One cell goes in each step. Its stage notes the time, and sleeps for `seconds`.
    pub fn new(unrelated: usize, seconds: u32) -> Result<Self> {
        let mut files = models::all(Shape::json(STEPS), OLD)?;
        files.extend((0..unrelated).map(|number| File {
            path: format!("src/{}/{}/{number}.txt", number / 1000, number / 50 % 20),
            text: format!("{number}\n"),
        }));
        let stage = format!(
            "[[stage]]\nname = 'deploy'\ncommand = ['sh', '-c', 'date +%s%N >> \"$TIMES\"; sleep {seconds}']\n"
        );
        let config = models::config("rings", Format::Json, "max_step = 1\nwait = 0\n") + &stage;
        let repository = Repository::with(files, config)?;
        repository.queue(NEW)?;
        Ok(Self(repository))
    }

    /// The mean time from one step's stage to the next step's.
    pub fn later_step(&self) -> Result<Duration> {
        let (copy, times) = (self.0.copy()?, tempfile::NamedTempFile::new()?);
        let mut run = copy.command(crate::repository::RINGCTL);
        crate::repository::time(run.arg("run").env("TIMES", times.path()), "")?;
        let times = std::fs::read_to_string(times)?
            .lines()
            .map(str::parse)
            .collect::<Result<Vec<u64>, _>>()?;
        assert_eq!(times.len(), STEPS);
        Ok(Duration::from_nanos((times[STEPS - 1] - times[0]) / (STEPS as u64 - 1)))
    }
}
