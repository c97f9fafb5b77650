//! Quarantines, pins, bans and freezes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ChangeId;
use super::stored::{Version, is_default};
use crate::config::{AppName, RingName};
use crate::document::Path;
use crate::fleet::{CellName, FileRef};

/// It covers every app on the cell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredQuarantine", into = "StoredQuarantine")]
pub struct Quarantine {
    pub cell: CellName,
    pub ring: RingName,
    pub since: Timestamp,
    pub by: String,
    pub reason: String,
    pub apps: BTreeMap<AppName, SetAside>,
}

/// What the repairs of one app on a quarantined cell are measured against.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct SetAside {
    /// Where the model is now.
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// Where it returns to.
    #[serde(skip_serializing_if = "is_default")]
    pub home: Option<String>,
    /// Format 1 kept this here. Loading moves it to the cell's account.
    #[serde(skip_serializing)]
    pub(super) missed: Vec<ChangeId>,
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<Baseline>,
    /// Its other files that have fields, by their name for `--file`.
    #[serde(skip_serializing_if = "is_default")]
    pub beside: BTreeMap<String, Baseline>,
    /// The digests of those that have none, by the same names.
    #[serde(skip_serializing_if = "is_default")]
    pub digests: BTreeMap<String, String>,
}

/// The default app's part stands at the top.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredQuarantine {
    format: Version,
    cell: CellName,
    ring: RingName,
    since: Timestamp,
    by: String,
    reason: String,
    #[serde(flatten)]
    own: SetAside,
    #[serde(default, skip_serializing_if = "is_default")]
    apps: BTreeMap<AppName, SetAside>,
}

impl From<StoredQuarantine> for Quarantine {
    fn from(stored: StoredQuarantine) -> Self {
        let StoredQuarantine { cell, ring, since, by, reason, own, mut apps, .. } = stored;
        apps.extend(own.model.is_some().then(|| (AppName::default(), own)));
        Self { cell, ring, since, by, reason, apps }
    }
}

impl From<Quarantine> for StoredQuarantine {
    fn from(Quarantine { cell, ring, since, by, reason, mut apps }: Quarantine) -> Self {
        let default = AppName::default();
        let has_model = apps.get(&default).is_some_and(|record| record.model.is_some());
        let own = has_model.then(|| apps.remove(&default)).flatten().unwrap_or_default();
        Self { format: Version, cell, ring, since, by, reason, own, apps }
    }
}

/// What repairs to one file are measured against. A shallow clone could not find it in history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    /// The file as it would be without repairs.
    pub unrepaired: String,
    /// The file as stages were last started on it, when that is not `unrepaired`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub staged: Option<String>,
}

impl Baseline {
    pub fn of(bytes: &[u8]) -> Self {
        Self { unrepaired: String::from_utf8_lossy(bytes).into_owned(), staged: None }
    }

    pub fn staged(&self) -> &str {
        self.staged.as_ref().unwrap_or(&self.unrepaired)
    }
}

impl SetAside {
    pub fn baselines(&self) -> impl Iterator<Item = (FileRef, &Baseline)> {
        let beside =
            self.beside.iter().map(|(name, baseline)| (FileRef::Named(name.clone()), baseline));
        self.model.iter().map(|model| (FileRef::Model, model)).chain(beside)
    }

    pub fn baseline_mut(&mut self, file: &FileRef) -> Option<&mut Baseline> {
        match file {
            FileRef::Named(name) => self.beside.get_mut(name),
            FileRef::Model => self.model.as_mut(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Freeze {
    pub format: Version,
    /// Left out, every ring.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ring: Option<RingName>,
    /// Left out, every app.
    #[serde(default, skip_serializing_if = "is_default")]
    pub apps: Vec<AppName>,
    /// The apps that have since been let out of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub except: Vec<AppName>,
    pub since: Timestamp,
    /// It is in force only from `since` on. Any other is at once, whatever its author's clock said.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_scheduled: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub until: Option<Timestamp>,
    pub by: String,
    pub reason: String,
}

impl Freeze {
    pub fn in_force(&self, now: Timestamp) -> bool {
        !self.is_to_come(now) && !self.is_over(now)
    }

    pub fn is_to_come(&self, now: Timestamp) -> bool {
        self.is_scheduled && now < self.since
    }

    pub fn is_over(&self, now: Timestamp) -> bool {
        self.until.is_some_and(|until| until <= now)
    }

    pub fn covers(&self, app: &AppName) -> bool {
        (self.apps.is_empty() || self.apps.contains(app)) && !self.except.contains(app)
    }
}

/// What one `pin` or `ban` holds, less what has been lifted since.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stop<T> {
    pub format: Version,
    pub each: Vec<T>,
    pub since: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub until: Option<Timestamp>,
    pub by: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub cell: CellName,
    /// Left out, every app.
    #[serde(default, skip_serializing_if = "is_default")]
    pub app: Option<AppName>,
    /// In whichever of its files. Left out, all that they hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<Path>,
}

/// A value that nothing may write at a path, in whichever file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ban {
    /// Left out, every app.
    #[serde(default, skip_serializing_if = "is_default")]
    pub app: Option<AppName>,
    pub path: Path,
    pub value: String,
}
