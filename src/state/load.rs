//! Reads a world from the files of one commit. What is damaged becomes a fault of the world, and
//! no error, so that a stop can still be written.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::ring_names::{Renamer, unknown_ring};
use super::stored::{read, stem};
use super::{Change, ChangeId, Fault, Freeze, KnownValues, Quarantine, Stored, World};
use crate::config::Config;
use crate::error::{Error, Exit, Result};
use crate::fleet::files::{Files, Overlay};
use crate::fleet::layout::{Placement, place};
use crate::fleet::schema::Schemas;
use crate::fleet::{Cell, CellName, Fleet, secrets};

impl World {
    pub fn load(config: Arc<Config>, files: Arc<dyn Files>) -> Result<Self> {
        let files = Overlay::new(files);
        let mut loader =
            Loader { config: &config, files: &files, faults: Vec::new(), strays: Vec::new() };
        let changes = loader.changes()?;
        let freezes = loader.freezes()?;
        let (records, quarantined): (Vec<_>, Vec<_>) = loader.quarantines()?.into_iter().unzip();
        let ledger = loader.read(&Stored::Ledger.path(&config))?.unwrap_or_default();
        let known_files = loader.read(&Stored::KnownFiles.path(&config))?.unwrap_or_default();
        let values = loader.each::<KnownValues>("ledger/values")?.into_iter();
        let known_values =
            values.map(|(_, known)| (known.field.clone(), Arc::new(known))).collect();
        let Loader { mut faults, strays, .. } = loader;

        let schemas = Arc::new(Schemas::new(config.clone(), files.clone()));
        let mut fleet = Fleet::load(config.clone(), files, quarantined)?;
        fleet.strays.extend(strays);
        faults.extend(fleet.faults.iter().cloned().map(Fault::Layout));
        let mut quarantines = BTreeMap::new();
        for record in records {
            if fleet.get(&record.cell).is_some() {
                quarantines.insert(record.cell.clone(), Arc::new(record));
            } else {
                fleet.strays.push(vanished(&config, &record.cell));
            }
        }
        Ok(Self {
            config,
            fleet: Arc::new(fleet),
            schemas,
            changes,
            ledger,
            known_files,
            known_values,
            quarantines,
            freezes,
            faults: faults.into(),
            reverts_in_review: BTreeMap::new(),
            ended: BTreeMap::new(),
        })
    }

    /// The record of a cell that has vanished while in quarantine.
    pub fn stored_quarantine(&self, cell: &CellName) -> Result<Option<Quarantine>> {
        read(&self.fleet.files, &Stored::Quarantine(cell.clone()).path(&self.config))
    }
}

fn vanished(config: &Config, cell: &CellName) -> Error {
    let record = Stored::Quarantine(cell.clone()).path(config);
    Error::refused(format!("{cell} is in quarantine, and its model is gone")).hint(format!(
        "if it was renamed, see that the new name is in quarantine; then: git rm {record}"
    ))
}

struct Loader<'a> {
    config: &'a Config,
    files: &'a Overlay,
    faults: Vec<Fault>,
    strays: Vec<Error>,
}

impl Loader<'_> {
    fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.files.list(&format!("{}/{folder}", self.config.state_dir()), None)
    }

    /// `None` when the file is absent or damaged.
    fn read<T: DeserializeOwned>(&mut self, path: &str) -> Result<Option<T>> {
        match read(self.files, path) {
            // People write intents, and can mistype the format. Only a later ringctl writes the rest.
            Err(error)
                if error.exit == Exit::Refused
                    || (error.exit == Exit::Usage && path.ends_with(".yaml")) =>
            {
                let error = secrets::without_source(self.config, error);
                self.faults.push(Fault::Damaged { path: path.to_owned(), error });
                Ok(None)
            }
            other => other,
        }
    }

    fn each<T: DeserializeOwned>(&mut self, folder: &str) -> Result<Vec<(String, T)>> {
        let mut found = Vec::new();
        for path in self.list(folder)?.into_iter().filter(|path| path.ends_with(".json")) {
            found.extend(self.read(&path)?.map(|value| (path, value)));
        }
        Ok(found)
    }

    fn changes(&mut self) -> Result<BTreeMap<ChangeId, Arc<Change>>> {
        let mut changes = BTreeMap::new();
        for path in self.list("changes")? {
            let id = ChangeId::from(stem(&path));
            if path != Stored::Intent(id.clone()).path(self.config) || !id.is_printable() {
                let error =
                    Error::refused(format!("{} is not read as an intent", path.escape_debug()));
                let hint =
                    "an intent's file is changes/<id>.yaml, with no control character in its name";
                self.strays.extend((!id.is_empty()).then(|| error.hint(hint)));
                continue;
            }
            let sound = self.faults.len();
            let intent = self.read(&path)?;
            let progress = self.read(&Stored::Progress(id.clone()).path(self.config))?;
            let Some(intent) = intent.filter(|_| self.faults.len() == sound) else { continue };
            let mut change = Change::new(id.clone(), intent);
            change.progress = progress.unwrap_or_default();
            let mut renamer = Renamer::new(self.config);
            renamer.change(&mut change);
            // An intent that has not begun has left no state, and blocks only itself.
            if change.has_progress() {
                let unknown =
                    renamer.unknown.iter().map(|ring| unknown_ring(self.config, &id, ring));
                self.faults.extend(unknown.map(Fault::UnknownRing));
            }
            changes.insert(id, Arc::new(change));
        }
        Ok(changes)
    }

    fn freezes(&mut self) -> Result<BTreeMap<ChangeId, Freeze>> {
        let mut renamer = Renamer::new(self.config);
        let each = self.each::<Freeze>("freezes")?.into_iter().map(|(path, mut freeze)| {
            freeze.ring.iter_mut().for_each(|ring| renamer.ring(ring));
            (stem(&path).into(), freeze)
        });
        Ok(each.collect())
    }

    /// Each record, and the cell that it is about.
    fn quarantines(&mut self) -> Result<Vec<(Quarantine, Cell)>> {
        let (config, files) = (self.config, self.files);
        let mut found = Vec::new();
        for (_, mut record) in self.each::<Quarantine>("quarantines")? {
            let placed = || match place(config, &record.home, || files.parse(config, &record.path))
            {
                Placement::Cell(cell) => Some(cell.ring),
                _ => None,
            };
            let ring = config.ring(&record.ring).ok().or_else(placed).unwrap_or_else(|| {
                let whose = format!("the quarantine of {}", record.cell);
                self.faults.push(Fault::UnknownRing(unknown_ring(config, &whose, &record.ring)));
                0
            });
            let name = config.ring_name(ring);
            let models = &config.fleet.models;
            if config.ring(&record.ring).is_ok()
                && record.ring != *name
                && let Some(old) =
                    models.matches(&record.home).filter(|old| old.ring == Some(&record.ring))
                && let Some(home) = models.rename(&record.home, name, old.cell)
                && !config.rings[ring].selects()
            {
                // The ring's folder was renamed with it, while the model was out of it.
                record.home = home;
            }
            record.ring = name.clone();
            let mut cell = Cell::new(record.cell.clone(), ring, record.path.clone());
            cell.home = record.home.clone();
            cell.quarantined = true;
            found.push((record, cell));
        }
        Ok(found)
    }
}
