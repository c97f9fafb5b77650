//! Reads a world from the files of one commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::stored::{decode, read, stem};
use super::{Change, ChangeId, Quarantine, Stored, World};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::fleet::files::{Files, Overlay};
use crate::fleet::layout::{Placement, place};
use crate::fleet::schema::Schemas;
use crate::fleet::{Cell, Fleet};

impl World {
    pub fn load(config: Arc<Config>, files: Arc<dyn Files>) -> Result<Self> {
        let files = Overlay::new(files);
        let folder = |name: &str| files.list(&format!("{}/{name}", config.state_dir()), None);

        let mut changes = BTreeMap::new();
        let mut misnamed = Vec::new();
        for path in folder("changes")? {
            let id = ChangeId::from(stem(&path));
            if path == Stored::Intent(id.clone()).path(&config) {
                let mut change = Change::new(id.clone(), decode(&path, &files.require(&path)?)?);
                let progress = Stored::Progress(id.clone()).path(&config);
                change.progress = read(&files, &progress)?.unwrap_or_default();
                changes.insert(id, Arc::new(change));
            } else if !id.is_empty() {
                let error = Error::refused(format!("{path} is not read as an intent"));
                misnamed.push(error.hint("an intent's file is changes/<id>.yaml"));
            }
        }

        let mut quarantines = BTreeMap::new();
        let mut quarantined = Vec::new();
        for path in folder("quarantines")?.iter().filter(|path| path.ends_with(".json")) {
            let (record, cell) = quarantine(&config, &files, path)?;
            quarantined.push(cell);
            quarantines.insert(record.cell.clone(), Arc::new(record));
        }

        let mut freezes = BTreeMap::new();
        for path in folder("freezes")?.iter().filter(|path| path.ends_with(".json")) {
            freezes.insert(stem(path).into(), decode(path, &files.require(path)?)?);
        }

        let ledger = read(&files, &Stored::Ledger.path(&config))?.unwrap_or_default();
        let schemas = Arc::new(Schemas::new(config.clone(), files.clone()));
        let mut fleet = Fleet::load(config.clone(), files, quarantined)?;
        fleet.strays.extend(misnamed);
        quarantines.retain(|cell, _| fleet.get(cell).is_some());
        Ok(Self {
            config,
            fleet: Arc::new(fleet),
            schemas,
            changes,
            ledger,
            quarantines,
            freezes,
            reverts_in_review: BTreeMap::new(),
            ended: BTreeMap::new(),
        })
    }
}

/// The record at `path`, and the cell that it is about.
fn quarantine(config: &Config, files: &Overlay, path: &str) -> Result<(Quarantine, Cell)> {
    let mut record: Quarantine = decode(path, &files.require(path)?)?;
    // A ring that has been renamed is found by where the cell would be.
    let ring = config.ring(&record.ring).or_else(|error| {
        match place(config, &record.home, || files.document(&record.path)) {
            Placement::Cell(cell) => Ok(cell.ring),
            _ => Err(error
                .context(path)
                .hint("put the ring's new name and folder in `ring` and `home` there")),
        }
    })?;
    record.ring = config.ring_name(ring).clone();
    let mut cell = Cell::new(record.cell.clone(), ring, record.path.clone());
    cell.home = record.home.clone();
    cell.quarantined = true;
    Ok((record, cell))
}
