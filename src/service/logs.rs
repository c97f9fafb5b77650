//! The files that hold the logs of stages.

use std::fs::{File, Metadata};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use crate::digest::shortened;
use crate::report::pages::site::LogEnd;
use crate::rollout::plan::job::{Job, Work};

/// The logs of a change that has ended are kept for this long after the last was written.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
/// Beyond this many bytes of them, the oldest go sooner.
const MOST_KEPT: u64 = 1 << 30;

/// `logs` has a folder for each change.
pub fn remove_old(logs: &Path, is_open: impl Fn(&str) -> bool) {
    let entries = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let ended = entries(logs).filter(|folder| !is_open(&folder.file_name().to_string_lossy()));
    let mut ended = Vec::from_iter(ended.map(|folder| {
        let files = Vec::from_iter(entries(&folder.path()).filter_map(|file| file.metadata().ok()));
        let written = files.iter().filter_map(|file| file.modified().ok()).max();
        (written.unwrap_or(UNIX_EPOCH), files.iter().map(Metadata::len).sum::<u64>(), folder.path())
    }));
    ended.sort();
    let mut kept = 0;
    for (written, bytes, folder) in ended.into_iter().rev() {
        let is_the_latest = kept == 0;
        kept += bytes;
        if written.elapsed().is_ok_and(|age| age > KEPT_FOR) || (kept > MOST_KEPT && !is_the_latest)
        {
            std::fs::remove_dir_all(folder).ok();
        }
    }
}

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
