//! What the reader last found, for the pages to show.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use jiff::Timestamp;

use crate::error::Error;
use crate::mask::Mask;
use crate::report::engine::EngineReport;
use crate::report::status::StatusReport;
use crate::report::version_map::VersionMap;
use crate::rollout::query::outlook::Outlook;

/// Main at one commit and one moment.
pub struct Reading {
    /// Counted from 1.
    pub number: u64,
    pub name: String,
    pub source: String,
    pub outlook: Outlook,
    pub status: StatusReport,
    /// The command that `show` advises, by the id of each change that needs a person.
    pub advice: std::collections::BTreeMap<String, String>,
    pub versions: Arc<VersionMap>,
    pub mask: Arc<Mask>,
    /// The folder that has a folder of logs for each change.
    pub logs: PathBuf,
}

#[derive(Clone)]
pub struct Found {
    pub reading: Arc<Reading>,
    /// It changes with every stage, and so more often than the reading.
    pub engine: Option<EngineReport>,
    /// When main was last known to be as it is shown.
    pub read: Timestamp,
    /// Why it has not been read since.
    pub trouble: Option<Error>,
}

#[derive(Default)]
pub struct Latest(OnceLock<Mutex<Result<Found, Error>>>);

impl Latest {
    /// Waits for the first attempt to read main.
    pub fn get(&self) -> Result<Found, Error> {
        self.0.wait().lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// After an error, what was found before is still shown.
    pub fn set(&self, found: Result<Found, Error>) {
        let kept = self.0.get_or_init(|| Mutex::new(found.clone()));
        let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
        match (&mut *kept, found) {
            (Ok(earlier), Err(error)) => earlier.trouble = Some(error),
            (_, found) => *kept = found,
        }
    }
}
