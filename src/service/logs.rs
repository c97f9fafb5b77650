//! The files that hold the logs of stages.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::digest::shortened;
use crate::report::pages::site::LogEnd;
use crate::rollout::plan::job::{Job, Work};

/// The key keeps names apart that are cut short, or differ only in what a file's name cannot hold.
pub fn file(folder: PathBuf, job: &Job, stage: &str) -> PathBuf {
    let (cell, stage) = (shortened(&job.target, 120), shortened(stage, 80));
    let name = format!("{cell}.{stage}.{}.log", &job.attempt_key()[..8]);
    folder.join(name.replace(['/', '\0'], "_"))
}

/// At least the last `bytes` of the log, from the start of a line. The start moves on only once in
/// `bytes`, so that the text does not slide away under whoever reads it.
pub fn end(logs: &Path, job: &Job, bytes: u64) -> Option<LogEnd> {
    let Work::Stage(stage) = &job.work else { return None };
    let mut log = File::open(file(logs.join(&*job.turn.change), job, stage)).ok()?;
    let length = log.metadata().ok()?.len();
    let start = length.checked_div(bytes).map_or(length, |parts| parts.saturating_sub(1) * bytes);
    let mut end = Vec::new();
    log.seek(SeekFrom::Start(start)).and_then(|_| log.read_to_end(&mut end)).ok()?;
    let cut =
        end.iter().position(|byte| *byte == b'\n').filter(|_| start > 0).map_or(0, |at| at + 1);
    Some(LogEnd { text: String::from_utf8_lossy(&end[cut..]).into_owned(), is_whole: start == 0 })
}
