//! The cells that exist at one commit, and the apps on them. Models are read when first needed.

mod audit;
mod file_ref;
pub mod files;
pub mod fingerprint;
mod id;
pub mod kubernetes_secrets;
pub mod layout;
mod limits;
pub mod links;
pub mod owners;
mod per_app;
pub mod schema;
pub mod secrets;
mod survey;
mod target;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

pub use self::audit::Duplicate;
pub use self::file_ref::FileRef;
use self::files::{Bytes, Files, Overlay};
pub use self::id::{CellName, TargetId, on_cell};
use self::owners::Readers;
pub use self::per_app::PerApp;
pub use self::target::{Model, ModelFile, Spelling, Target, deployment_hash};
use crate::config::pattern::Pattern;
use crate::config::{AppName, Config};
use crate::document::{Document, File};
use crate::error::{Error, Result};
use crate::parallel::in_parallel;
use crate::words::names;

#[derive(Clone)]
pub struct Fleet {
    config: Arc<Config>,
    pub files: Overlay,
    targets: PerApp<Arc<Target>>,
    stand_ins: Arc<BTreeMap<TargetId, Arc<Target>>>,
    apps: BTreeSet<AppName>,
    index: OnceLock<Arc<owners::Index>>,
    readers: Arc<owners::KnownReaders>,
    /// Of the shared files, by the ring and the app that read them.
    shared_prints: OnceLock<Arc<fingerprint::SharedPrints>>,
    /// `fleet.files`, and the folders that a cell's apps share.
    file_patterns: Arc<[Pattern]>,
    /// Files that look like models and are not in the fleet, each with the reason.
    pub strays: Vec<Error>,
    /// What makes it unsafe to change any cell. Stops work all the same.
    pub faults: Vec<Error>,
    /// The models and folders that a symlink puts in a second ring, each with that link.
    linked: BTreeMap<String, String>,
}

impl Fleet {
    /// Refuses a fleet that has [`Fleet::faults`].
    pub fn require_sound(&self) -> Result<()> {
        self.faults.first().cloned().map_or(Ok(()), Err)
    }

    pub fn put(&mut self, target: Target) {
        if target.is_stand_in {
            return;
        }
        let old = self.targets.get(&target.name);
        if old.is_none_or(|old| old.file != target.file) {
            self.index = OnceLock::new();
        }
        // The cell's other apps may take their tier and tag from this model.
        let has_heirs = old.is_some() && target.app().is_default();
        let heirs = has_heirs.then(|| self.on(&target.name.cell)).into_iter().flatten();
        for mut heir in heirs
            .filter(|other| other.name != target.name)
            .map(|other| other.unread())
            .collect::<Vec<_>>()
        {
            heir.ring = target.ring;
            self.targets.insert(&heir.name.clone(), Arc::new(heir));
        }
        self.apps.insert(target.app().clone());
        self.targets.insert(&target.name.clone(), Arc::new(target));
    }

    /// `None` removes the file.
    pub fn write(&mut self, path: &str, bytes: Option<Bytes>) {
        self.files.write(path, bytes);
        if self.readers(path).is_some() {
            self.shared_prints = OnceLock::new();
        }
    }

    /// A target that is no cell, under which the ledger keeps the writes to a ring's shared files.
    /// Were they kept under a reader, the record would be lost when that cell left the ring.
    pub fn stand_in(&self, readers: &Readers) -> Option<Arc<Target>> {
        Some(self.stand_in_for(*readers.rings.first()?, &readers.app.clone().unwrap_or_default()))
    }

    /// The app need not be one that the fleet has yet.
    pub fn stand_in_for(&self, ring: usize, app: &AppName) -> Arc<Target> {
        let new = Target::stand_in(&self.config, ring, app);
        self.stand_ins.get(&new.name).cloned().unwrap_or_else(|| Arc::new(new))
    }

    /// An app as it would be on a cell that does not run it. A change may put it there, or back.
    pub fn vacant(&self, name: &TargetId) -> Option<Arc<Target>> {
        let cell = self.on(&name.cell).next().filter(|_| self.get(name).is_none())?;
        let mut target = Target::new(name.clone(), cell.ring, cell.spelling.clone(), None);
        target.quarantined = cell.quarantined;
        Some(Arc::new(target))
    }

    pub fn remove(&mut self, name: &TargetId) {
        self.targets.remove(name);
        self.index = OnceLock::new();
    }

    /// For a config that differs only in which cells the rings take.
    pub fn reconfigure(&mut self, config: Arc<Config>) {
        self.config = config;
    }

    /// By cell, and then by app.
    pub fn targets(&self) -> impl ExactSizeIterator<Item = &Arc<Target>> + Clone {
        self.targets_of(self.targets.apps())
    }

    /// Those of the apps that are `wanted`, in the same order. No other target is looked at.
    pub fn targets_where(
        &self,
        wanted: impl Fn(&AppName) -> bool,
    ) -> std::vec::IntoIter<&Arc<Target>> {
        self.targets_of(self.targets.apps().filter(|app| wanted(app)))
    }

    /// The targets that read a shared file, in the same order.
    pub fn reading<'a>(&'a self, readers: &Readers) -> impl Iterator<Item = &'a Arc<Target>> {
        let targets = self.targets_where(|app| readers.has_app(app));
        targets.filter(|target| readers.has(target))
    }

    /// Those of some apps, in the same order. No app may be named twice.
    pub fn targets_of<'a, 'b>(
        &'a self,
        apps: impl IntoIterator<Item = &'b AppName>,
    ) -> std::vec::IntoIter<&'a Arc<Target>> {
        let mut apps = Vec::from_iter(apps);
        apps.sort();
        let each = apps.iter().flat_map(|app| self.targets.of_app(app)).map(|(_, target)| target);
        let mut all = Vec::from_iter(each);
        if apps.len() > 1 {
            all.sort_by_key(|target| &target.name.cell);
        }
        all.into_iter()
    }

    /// For a caller to whom the order is nothing.
    pub fn by_app(&self) -> &PerApp<Arc<Target>> {
        &self.targets
    }

    /// Goes on from files that hold all that was written so far, which then need not be kept in memory.
    pub fn rebase(&mut self, files: Arc<dyn Files>) {
        self.files = Overlay::new(files);
    }

    /// Also the stand-ins for rings without a cell, for what writes shared files.
    pub fn targets_and_stand_ins(
        &self,
        wanted: impl Fn(&AppName) -> bool,
    ) -> impl Iterator<Item = &Arc<Target>> {
        let targets = self.targets_where(&wanted);
        targets.chain(self.stand_ins.values().filter(move |target| wanted(target.app())))
    }

    /// One target of each cell, in name order.
    pub fn cells(&self) -> impl Iterator<Item = &Arc<Target>> {
        let mut first = foldhash::HashMap::default();
        for target in self.targets.values() {
            first.entry(&target.name.cell).or_insert(target);
        }
        let mut cells = Vec::from_iter(first.into_values());
        cells.sort_unstable_by_key(|target| &target.name.cell);
        cells.into_iter()
    }

    /// The apps on one cell.
    pub fn on<'a>(&'a self, cell: &CellName) -> impl Iterator<Item = &'a Arc<Target>> + use<'a> {
        self.targets.on_cell(cell).map(|(_, target)| target)
    }

    pub fn get(&self, name: &TargetId) -> Option<&Arc<Target>> {
        self.targets.get(name).or_else(|| self.stand_ins.get(name))
    }

    pub fn target(&self, name: &TargetId) -> Result<&Arc<Target>> {
        if let Some(target) = self.targets.get(name).filter(|target| target.file.is_some()) {
            return Ok(target);
        }
        self.cell(&name.cell)?;
        self.get(name)
            .ok_or_else(|| Error::usage(format!("{} does not run {}", name.cell, name.app)))
    }

    /// One of the cell's targets, for what they have in common: its own, if it has one.
    pub fn cell(&self, name: &str) -> Result<&Arc<Target>> {
        let cell = CellName::from(name);
        let modelled = || self.on(&cell).find(|target| target.file.is_some());
        let own = self.targets.get(&TargetId::own(&cell)).filter(|target| target.file.is_some());
        own.or_else(modelled).ok_or_else(|| {
            Error::usage(format!("no cell `{name}`"))
                .suggest(name, self.cells().map(|target| &target.name.cell))
                .hint("`ringctl cells` lists them")
        })
    }

    /// The target that has the model of this one's cell, if that is another.
    pub fn own_target(&self, target: &Target) -> Option<&Arc<Target>> {
        let own = (!target.app().is_default()).then(|| TargetId::own(&target.name.cell))?;
        self.targets.get(&own).filter(|other| other.file.is_some())
    }

    /// Whose model stages and checks get: the app's, or where it has none, the cell's own.
    pub fn nearest_model<'a>(&'a self, target: &'a Target) -> &'a Target {
        self.own_target(target).filter(|_| target.file.is_none()).map_or(target, |other| other)
    }

    pub fn apps(&self) -> &BTreeSet<AppName> {
        &self.apps
    }

    /// A fleet that has no app but the default one never sees the word.
    pub fn has_apps(&self) -> bool {
        self.apps.iter().any(|app| !app.is_default())
    }

    /// The app's name, where there are apps.
    pub fn shown(&self, app: &AppName) -> Option<AppName> {
        self.has_apps().then(|| app.clone())
    }

    pub fn app(&self, name: &str) -> Result<&AppName> {
        self.apps.get(name).ok_or_else(|| {
            let hint = match self.has_apps() {
                true => format!("the apps are {}", names(&Vec::from_iter(&self.apps))),
                false => "no pattern under [fleet] has {app}, so there are none".into(),
            };
            Error::usage(format!("no app `{name}`")).suggest(name, &self.apps).hint(hint)
        })
    }

    pub fn model<'a>(&self, target: &'a Target) -> Result<&'a Model> {
        self.model_from(target, || self.document(target))
    }

    /// The same, for a caller who keeps the parsed file. `parse` runs only on the first reading,
    /// and then only if [`Fleet::skim_model`] cannot do without it.
    pub fn model_from<'a>(
        &self,
        target: &'a Target,
        parse: impl FnOnce() -> Result<Document>,
    ) -> Result<&'a Model> {
        if target.model.get().is_none()
            && let Some(model) = self.skim_model(target)
        {
            target.model.get_or_init(|| Ok(model).into());
        }
        self.model_of(target, parse)
    }

    /// Gets the tier and the tag without parsing the rest, where the format allows that.
    fn skim_model(&self, target: &Target) -> Option<Model> {
        let (path, fleet) = (target.path()?, &self.config.fleet);
        let format = self.config.format_of(path).filter(|format| format.has_excerpts())?;
        let bytes = self.plain_bytes(target, path).ok()?;
        let excerpt = Document::excerpt(format, &bytes, &[&fleet.tier_field, &fleet.tag_field])?;
        Some(Model { bytes, ..self.read_model(target, &excerpt).ok()? })
    }

    /// For a caller who has parsed the model, or is about to.
    pub fn model_of<'a>(
        &self,
        target: &'a Target,
        parse: impl FnOnce() -> Result<Document>,
    ) -> Result<&'a Model> {
        let read = || {
            let document = if target.file.is_some() { parse() } else { self.document(target) };
            self.read_model(target, &document?)
        };
        Result::as_ref(target.model.get_or_init(|| read().into())).map_err(Clone::clone)
    }

    /// Reads, on every core, the models of these targets that have not been read yet.
    pub fn read_ahead<'a>(&self, targets: impl Iterator<Item = &'a Arc<Target>>) {
        let unread: Vec<_> = targets.filter(|target| target.model.get().is_none()).collect();
        in_parallel(&unread, |target| self.model(target).is_ok());
    }

    /// The bytes of the target's model, or of another of its files.
    pub fn bytes(&self, target: &Target, path: &str) -> Result<Bytes> {
        match target.model.get().map(Box::as_ref) {
            Some(Ok(model)) if Some(path) == target.path() => Ok(model.bytes.clone()),
            _ => self.files.require(path),
        }
    }

    /// The target's model. That is empty for an app that has none on its cell.
    pub fn document(&self, target: &Target) -> Result<Document> {
        match target.path() {
            Some(path) => self.document_at(target, path),
            None => Document::parse(".json", b"{}"),
        }
    }

    /// One of the target's files, which need neither exist nor parse. `parsed` is its reading.
    pub fn file_at(&self, path: &str, parsed: Result<Document>) -> Result<File> {
        let error = match parsed {
            Ok(document) => return Ok(File::of(path, document, self.files.is_executable(path)?)),
            Err(error) => error,
        };
        self.require_unlinked(path)?;
        let mut file = File::new(path, None, self.files.contents(path)?);
        // What a git filter has stored is written as it is, and never read.
        if self.files.filter(path)?.is_none() {
            file.format = self.config.format_of(path);
        }
        file.document = Err(error);
        Ok(file)
    }

    pub fn document_at(&self, target: &Target, path: &str) -> Result<Document> {
        let parsed = self.config.parse_file(path, &self.plain_bytes(target, path)?);
        parsed.map_err(|error| secrets::without_source(&self.config, error))
    }

    /// Refuses a file that is behind a filter, or that a link gives to another ring too.
    fn plain_bytes(&self, target: &Target, path: &str) -> Result<Bytes> {
        let bytes = self.bytes(target, path)?;
        self.files.require_unfiltered(path)?;
        self.require_unlinked(path)?;
        Ok(bytes)
    }
}
