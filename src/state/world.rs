//! Main at one commit: the config, the cells, and everything that ringctl has stored.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use jiff::{SignedDuration, Timestamp};

use super::ring_names::Renamer;
use super::stored::{read, stem};
use super::{
    Action, Ban, Change, ChangeId, Field, Freeze, KnownFiles, KnownValues, Ledger, MrRecord, Pin,
    Quarantine, SetAside, Stop,
};
use crate::config::{AppName, Config};
use crate::digest::{digest, shortened};
use crate::error::{Error, Result};
use crate::fleet::files::Files;
use crate::fleet::schema::Schemas;
use crate::fleet::{CellName, Fleet, TargetId};
use crate::parallel::in_parallel;
use crate::words::names;

/// With its ending, as long as a file's name can be.
const LONGEST_NAME: usize = 250;
/// Clocks that differ by more than this are taken to be wrong.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);

/// Cheap to clone: its parts are shared until a transaction changes them.
#[derive(Clone)]
pub struct World {
    pub config: Arc<Config>,
    pub fleet: Arc<Fleet>,
    pub schemas: Arc<Schemas>,
    /// Those that have not ended.
    pub changes: BTreeMap<ChangeId, Arc<Change>>,
    pub ledger: Arc<Ledger>,
    pub known_files: Arc<KnownFiles>,
    pub known_values: BTreeMap<Field, Arc<KnownValues>>,
    pub quarantines: BTreeMap<CellName, Arc<Quarantine>>,
    pub freezes: BTreeMap<ChangeId, Freeze>,
    pub pins: BTreeMap<ChangeId, Stop<Pin>>,
    pub bans: BTreeMap<ChangeId, Stop<Ban>>,
    pub faults: Arc<[Fault]>,
    /// By the change that each would take back. They are open MRs, so main does not hold them.
    pub reverts_in_review: BTreeMap<ChangeId, RevertInReview>,
    /// History that was written since the files were read.
    pub(super) ended: BTreeMap<ChangeId, Arc<Change>>,
    /// What has been read of the history in the files. A revert asks for one change on each of its cells.
    pub(super) history_read: Arc<Mutex<BTreeMap<ChangeId, ReadOnce>>>,
}

type ReadOnce = Arc<OnceLock<Result<Option<Arc<Change>>>>>;

/// Something wrong on main. Until it is mended, only stops take effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A file of `state_dir` that cannot be read. It is never written over.
    Damaged {
        path: String,
        error: Error,
    },
    UnknownRing(Error),
    /// The files do not say which cells there are.
    Layout(Error),
    /// The config cannot be read, and the world has an earlier one.
    Config(Error),
    /// The commits that led to this one cannot be read.
    History(Error),
}

impl Fault {
    pub fn error(&self) -> &Error {
        let (Self::Damaged { error, .. }
        | Self::UnknownRing(error)
        | Self::Layout(error)
        | Self::Config(error)
        | Self::History(error)) = self;
        error
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RevertInReview {
    pub id: ChangeId,
    pub url: String,
}

/// A file in `state_dir`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StateFile {
    Intent(ChangeId),
    Progress(ChangeId),
    History(ChangeId),
    Ledger,
    Writes(AppName),
    KnownFiles,
    AppFiles(AppName),
    KnownValues(Field),
    AppValues(Field, AppName),
    Quarantine(CellName),
    Freeze(ChangeId),
    Pin(ChangeId),
    Ban(ChangeId),
}

impl StateFile {
    pub fn path(&self, config: &Config) -> String {
        let dir = config.state_dir();
        let key = |field: &Field| digest(&serde_json::json!(field).to_string())[..16].to_owned();
        match self {
            Self::Intent(id) => format!("{dir}/changes/{id}.yaml"),
            Self::Progress(id) => format!("{dir}/progress/{id}.json"),
            Self::History(id) => format!("{dir}/history/{}/{id}.json", id.month()),
            Self::Ledger => format!("{dir}/ledger/cells.json"),
            Self::Writes(app) => {
                format!("{dir}/ledger/writes/{}.json", shortened(app, LONGEST_NAME))
            }
            Self::KnownFiles => format!("{dir}/ledger/files.json"),
            Self::AppFiles(app) => {
                format!("{dir}/ledger/files/{}.json", shortened(app, LONGEST_NAME))
            }
            Self::KnownValues(field) => format!("{dir}/ledger/fields/{}.json", key(field)),
            Self::AppValues(field, app) => {
                format!("{dir}/ledger/values/{}/{}.json", key(field), shortened(app, LONGEST_NAME))
            }
            Self::Quarantine(cell) => {
                format!("{dir}/quarantines/{}.json", shortened(cell, LONGEST_NAME))
            }
            Self::Freeze(id) => format!("{dir}/freezes/{id}.json"),
            Self::Pin(id) => format!("{dir}/pins/{id}.json"),
            Self::Ban(id) => format!("{dir}/bans/{id}.json"),
        }
    }
}

impl World {
    /// For a fault that its files do not show. It comes first, as it may explain the others.
    pub fn add_fault(&mut self, fault: Fault) {
        self.faults = [fault].into_iter().chain(self.faults.iter().cloned()).collect();
    }

    /// Why this file cannot be read, if it cannot.
    pub fn damage(&self, stored: &StateFile) -> Option<&Error> {
        let is_it = |fault: &&Fault| matches!(fault, Fault::Damaged { path, .. } if *path == stored.path(&self.config));
        self.faults.iter().find(is_it).map(Fault::error)
    }

    /// The changes whose intent or progress cannot be read, each with what to tell whoever means it.
    pub fn damaged_changes(&self) -> BTreeMap<ChangeId, Error> {
        let each = self.faults.iter().filter_map(|fault| {
            let Fault::Damaged { path, error } = fault else { return None };
            let id = ChangeId::from(stem(path));
            let own = [StateFile::Intent(id.clone()), StateFile::Progress(id.clone())];
            let error = error.clone().hint(format!("nothing moves until {path} is mended")).hint(
                format!("to hold {} after that too: ringctl freeze --reason TEXT", id.short()),
            );
            own.iter().any(|file| file.path(&self.config) == *path).then_some((id, error))
        });
        each.collect()
    }

    /// The same world with an open MR's change in its queue. Nothing of it is stored.
    pub fn with_offer(&self, mut change: Change, review: MrRecord) -> Self {
        let mut world = self.clone();
        change.progress.review = Some(review);
        Renamer::new(&self.config).change(&mut change);
        world.changes.entry(change.id.clone()).or_insert(Arc::new(change));
        world
    }

    /// The same world, knowing that an open MR asks for the revert of `target`.
    pub fn with_revert_in_review(mut self, target: ChangeId, revert: RevertInReview) -> Self {
        self.reverts_in_review.insert(target, revert);
        self
    }

    pub fn without_offers(mut self) -> Self {
        self.reverts_in_review.clear();
        self.changes.retain(|_, change| change.review_state() != Some(super::ReviewState::Offered));
        self
    }

    /// Gives the rings that an action names by an earlier name their present one.
    pub fn rename_rings(&self, action: &mut Action) {
        Renamer::new(&self.config).action(action);
    }

    /// `now`, or later if that is what it takes to be younger than every change that has an age.
    fn next_age(&self, now: Timestamp) -> Timestamp {
        let has_an_age = |change: &&Arc<Change>| {
            !change.is_unmerged() && (change.has_progress() || change.age() <= now)
        };
        let ages = self.changes.values().filter(has_an_age).map(|change| change.age());
        let youngest = ages.chain(self.ledger.youngest).max();
        let next = youngest.and_then(|age| age.checked_add(SignedDuration::from_micros(1)).ok());
        next.map_or(now, |next| next.max(now))
    }

    /// The age of a change that says it was asked for at `claimed`. A clock that is ahead must not
    /// let its change outrank those that come after it.
    pub fn age_for(&self, claimed: Option<Timestamp>, now: Timestamp) -> Timestamp {
        let next = self.next_age(now);
        match claimed {
            Some(claimed) if claimed > now => {
                let ahead = |other: &Arc<Change>| {
                    !other.has_progress() && now < other.age() && other.age() < claimed
                };
                // It stays younger than one that has yet to be given its age.
                if self.changes.values().any(ahead) { claimed } else { claimed.min(next) }
            }
            // Otherwise an engine's clock was ahead, and any true time would be older than main.
            Some(claimed) if next.duration_since(now) <= CLOCK_SKEW => claimed,
            _ => next,
        }
    }

    /// What its cell's quarantine has on record for this app.
    pub fn set_aside(&self, target: &TargetId) -> Option<&SetAside> {
        self.quarantines.get(&target.cell)?.apps.get(&target.app)
    }

    /// Those that have not ended, oldest first.
    pub fn queue(&self) -> Vec<&Arc<Change>> {
        let mut queue: Vec<_> = self.changes.values().collect();
        queue.sort_by_key(|change| change.age());
        queue
    }

    /// The revert of this change that is under way, if one is.
    pub fn reverting(&self, change: &Change) -> Option<&Arc<Change>> {
        change.progress.reverts.keys().find_map(|revert| self.changes.get(revert))
    }

    /// A change by its whole id, ended or not.
    pub fn find(&self, id: &ChangeId) -> Result<Option<Arc<Change>>> {
        if let Some(change) = self.changes.get(id).or_else(|| self.ended.get(id)) {
            return Ok(Some(change.clone()));
        }
        let read_once = self
            .history_read
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(id.clone())
            .or_default()
            .clone();
        read_once.get_or_init(|| self.read_ended(id)).clone()
    }

    fn read_ended(&self, id: &ChangeId) -> Result<Option<Arc<Change>>> {
        let mut ended =
            read(&self.fleet.files, &StateFile::History(id.clone()).path(&self.config))?;
        ended.iter_mut().for_each(Change::type_events);
        if self.config.rings.iter().any(|ring| !ring.formerly.is_empty()) {
            ended.iter_mut().for_each(|change| Renamer::new(&self.config).change(change));
        }
        Ok(ended.map(Arc::new))
    }

    /// Goes on from the files of a commit that holds all of this world.
    pub fn rebase(&mut self, files: Arc<dyn Files>) {
        Arc::make_mut(&mut self.fleet).rebase(files);
        if !self.ended.is_empty() {
            let mut read = self.history_read.lock().unwrap_or_else(PoisonError::into_inner).clone();
            std::mem::take(&mut self.ended).keys().for_each(|id| drop(read.remove(id)));
            self.history_read = Arc::new(Mutex::new(read));
        }
    }

    pub fn change(&self, id: &ChangeId) -> Result<Arc<Change>> {
        self.find(id)?.ok_or_else(|| no_change(id))
    }

    /// The ids of all ended changes. This lists history, but reads none of it.
    pub fn history_ids(&self) -> Result<Vec<ChangeId>> {
        let paths = self.fleet.files.list(&format!("{}/history", self.config.state_dir()), None)?;
        let stored = paths.iter().filter(|path| path.ends_with(".json")).map(|p| stem(p).into());
        let mut ids: Vec<ChangeId> = stored.chain(self.ended.keys().cloned()).collect();
        ids.sort();
        ids.dedup();
        Ok(ids)
    }

    /// Every ended change, oldest first. Routine commands never call this.
    pub fn history(&self) -> Result<Vec<Arc<Change>>> {
        let changes = in_parallel(&self.history_ids()?, |id| self.change(id));
        let mut changes = changes.into_iter().collect::<Result<Vec<_>>>()?;
        changes.sort_by_key(|change| change.age());
        Ok(changes)
    }

    /// The same world with all of history in memory, and the ids of it, oldest first.
    pub fn with_history(&self) -> Result<(Self, Vec<ChangeId>)> {
        let (mut world, history) = (self.clone(), self.history()?);
        let ids = history.iter().map(|change| change.id.clone()).collect();
        world.ended.extend(history.into_iter().map(|change| (change.id.clone(), change)));
        Ok((world, ids))
    }

    /// The change that a person means by a whole id, its last part, or an MR number.
    pub fn resolve(&self, typed: &str) -> Result<Arc<Change>> {
        let number = merge_request_number(typed);
        let has_number = |change: &Change| {
            change.progress.review.as_ref().is_some_and(|review| Some(review.number) == number)
        };
        let is_named = |id: &ChangeId| &**id == typed || id.short() == typed;
        let active = self.changes.values().filter(|c| is_named(&c.id) || has_number(c));
        let mut ids: Vec<_> = active.map(|change| change.id.clone()).collect();
        if ids.is_empty() {
            let damaged = self.damaged_changes().into_iter().find(|(id, _)| is_named(id));
            damaged.map_or(Ok(()), |(_, error)| Err(error))?;
            ids = self.history_ids()?.into_iter().filter(is_named).collect();
        }
        if ids.is_empty() && number.is_some() {
            let history = self.history()?.into_iter();
            ids = history.filter(|change| has_number(change)).map(|c| c.id.clone()).collect();
        }
        match &ids[..] {
            [id] => self.change(id),
            [] => {
                let known = self.changes.keys().flat_map(|id| [id.short(), id]);
                Err(no_change(typed).suggest(typed, known))
            }
            _ => Err(Error::usage(format!("`{typed}` fits {} changes", ids.len()))
                .hint(format!("give the whole id: {}", names(&ids)))),
        }
    }
}

/// The number in `7`, `!7`, `#7` or an MR's URL.
pub fn merge_request_number(typed: &str) -> Option<u64> {
    typed.trim_end_matches('/').rsplit('/').next()?.trim_start_matches(['!', '#']).parse().ok()
}

fn no_change(typed: &str) -> Error {
    Error::usage(format!("no change `{typed}`"))
        .hint("`ringctl status` lists the open changes, and `ringctl log` all of them")
}
