//! What every page is made from.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::query::PageQuery;
use crate::error::Error;
use crate::mask::Mask;
use crate::report::engine::EngineReport;
use crate::report::status::StatusReport;
use crate::report::version_map::VersionMap;
use crate::rollout::plan::job::Job;
use crate::rollout::query::outlook::Outlook;
use crate::state::World;
use crate::state::pulse::LatestJob;

pub struct Site<'a> {
    /// The fleet's, such as `infra`.
    pub name: &'a str,
    /// Such as `origin/main at 4b5045c`.
    pub source: &'a str,
    pub outlook: &'a Outlook,
    /// The outlook's.
    pub world: &'a World,
    pub status: &'a StatusReport,
    pub versions: &'a VersionMap,
    /// `None` while the remote cannot be asked.
    pub engine: Option<&'a EngineReport>,
    pub mask: &'a Mask,
    /// By the id of each change that needs a person.
    pub advice: &'a BTreeMap<String, String>,
    /// When main was last read.
    pub read: Timestamp,
    /// Why it has not been read since.
    pub trouble: Option<&'a Error>,
    pub query: &'a PageQuery,
    /// So many bytes from the end of a stage's log, if this clone has it.
    pub log: &'a dyn Fn(&Job, u64) -> Option<LogEnd>,
    pub now: Timestamp,
}

impl Site<'_> {
    pub fn jobs(&self) -> &[LatestJob] {
        self.engine.map_or(&[], |engine| &engine.jobs)
    }
}

pub struct LogEnd {
    pub text: String,
    pub is_whole: bool,
}

/// What takes long on a large fleet. `None`: it is still being worked out.
pub type Slow<'a, T> = Option<&'a Result<T, Error>>;
