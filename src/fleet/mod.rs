//! The cells that exist at one commit. Models are read when first needed.

mod audit;
mod cell;
pub mod files;
pub mod layout;
pub mod links;
pub mod schema;
pub mod secrets;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::cell::{Cell, CellName, Model, deployment_hash};
use self::files::{Bytes, Files, Overlay};
use self::layout::Placement;
use crate::config::Config;
use crate::document::Document;
use crate::error::{Error, Result};
use crate::parallel::in_parallel;

#[derive(Clone)]
pub struct Fleet {
    config: Arc<Config>,
    pub files: Overlay,
    cells: BTreeMap<CellName, Arc<Cell>>,
    /// Files that look like models and are not in the fleet, each with the reason.
    pub strays: Vec<Error>,
    /// What makes it unsafe to change any cell. Stops work all the same.
    pub faults: Vec<Error>,
    /// The models and folders that a symlink puts in a second ring, each with that link.
    linked: BTreeMap<String, String>,
}

impl Fleet {
    /// Finds the cells. Those in quarantine are given, as their models may have moved.
    pub fn load(config: Arc<Config>, files: Overlay, quarantined: Vec<Cell>) -> Result<Self> {
        let paths = files.list(config.fleet.models.folder(), Some(config.state_dir()))?;
        let placements =
            in_parallel(&paths, |path| layout::place(&config, path, || files.parse(&config, path)));
        let (cells, strays, faults, linked) = Default::default();
        let mut fleet = Self { config, files, cells, strays, faults, linked };
        for placement in placements {
            match placement {
                Placement::Cell(cell) => fleet.adopt(cell),
                Placement::Stray(error) => fleet.strays.push(error),
                Placement::Unrelated => {}
            }
        }
        fleet.find_links()?;
        for mut cell in quarantined {
            // A model that was moved back by hand is still the quarantined cell.
            if let Some(found) = fleet.cells.get(&cell.name) {
                cell.path.clone_from(&found.path);
                cell.home.clone_from(&found.path);
            }
            if !matches!(fleet.files.read(&cell.path), Ok(None)) {
                fleet.put(cell);
            }
        }
        if let Some(folder) = &fleet.config.fleet.quarantine_dir {
            for path in fleet.files.list(&folder.0, None)? {
                let model = fleet.config.format_of(&path).is_some();
                if model && !fleet.cells.values().any(|cell| cell.path == path) {
                    let error = Error::refused(format!("{path} belongs to no quarantined cell"));
                    fleet.strays.push(error.hint(
                        "no change reaches it; move it to its ring, then `ringctl quarantine` it",
                    ));
                }
            }
        }
        Ok(fleet)
    }

    /// Of two files that are the same cell, the first stays.
    fn adopt(&mut self, cell: Cell) {
        let Some(other) = self.cells.get(&cell.name) else { return self.put(cell) };
        let (name, first, second) = (&cell.name, &other.path, &cell.path);
        self.faults.push(
            Error::usage(format!("{first} and {second} are both the cell `{name}`"))
                .hint("where names repeat across rings, set name = \"{ring}-{cell}\" in [fleet]")
                .hint("to leave a file out, add it to `fleet.exclude`"),
        );
    }

    /// Refuses a fleet that has [`Fleet::faults`].
    pub fn require_sound(&self) -> Result<()> {
        self.faults.first().cloned().map_or(Ok(()), Err)
    }

    pub fn put(&mut self, cell: Cell) {
        self.cells.insert(cell.name.clone(), Arc::new(cell));
    }

    pub fn remove(&mut self, name: &str) {
        self.cells.remove(name);
    }

    /// In name order.
    pub fn cells(&self) -> impl ExactSizeIterator<Item = &Arc<Cell>> {
        self.cells.values()
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Cell>> {
        self.cells.get(name)
    }

    pub fn cell(&self, name: &str) -> Result<&Arc<Cell>> {
        self.get(name).ok_or_else(|| {
            Error::usage(format!("no cell `{name}`"))
                .suggest(name, self.cells.keys())
                .hint("`ringctl cells` lists them")
        })
    }

    pub fn model<'a>(&self, cell: &'a Cell) -> Result<&'a Model> {
        self.model_from(cell, || self.document(cell))
    }

    /// The same, for a caller who keeps the parsed file. `parse` runs only on the first reading.
    pub fn model_from<'a>(
        &self,
        cell: &'a Cell,
        parse: impl FnOnce() -> Result<Document>,
    ) -> Result<&'a Model> {
        let read = || Model::of(&self.config, cell, &parse()?);
        cell.model.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    /// Reads, on every core, the models of these cells that have not been read yet.
    pub fn read_ahead<'a>(&self, cells: impl Iterator<Item = &'a Arc<Cell>>) {
        let unread: Vec<_> = cells.filter(|cell| cell.model.get().is_none()).collect();
        in_parallel(&unread, |cell| self.model(cell).is_ok());
    }

    /// The bytes of the cell's model, or of another of its files.
    pub fn bytes(&self, cell: &Cell, path: &str) -> Result<Bytes> {
        match cell.model.get() {
            Some(Ok(model)) if path == cell.path => Ok(model.bytes.clone()),
            _ => self.files.require(path),
        }
    }

    pub fn document(&self, cell: &Cell) -> Result<Document> {
        self.document_at(cell, &cell.path)
    }

    pub fn document_at(&self, cell: &Cell, path: &str) -> Result<Document> {
        let bytes = self.bytes(cell, path)?;
        self.files.require_unfiltered(path)?;
        self.require_unlinked(path)?;
        let parsed = self.config.parse_file(path, &bytes);
        parsed.map_err(|error| secrets::without_source(&self.config, error))
    }
}
