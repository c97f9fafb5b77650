//! Faults that show only across the whole fleet.

use std::collections::BTreeMap;

use super::{CellName, Fleet};
use crate::document::Path;
use crate::error::{Error, Result};
use crate::parallel::in_parallel;
use crate::words::names;

impl Fleet {
    /// The error for a path that no model has, with the nearest that one does.
    pub fn lacks(&self, path: &Path) -> Option<Error> {
        let documents = || self.cells().filter_map(|cell| self.document(cell).ok());
        if documents().any(|document| document.get(path).is_some()) {
            return None;
        }
        let mut error = documents().next()?.missing(path);
        error.message = format!("no model has `{path}`");
        Some(error)
    }

    /// What looks like a slip in `[fleet]`: fields that would guard nothing, as no model has them.
    pub fn idle_settings(&self) -> Vec<Error> {
        let fleet = &self.config.fleet;
        let lists = [
            ("deployment_fields", &fleet.deployment_fields),
            ("secret_fields", &fleet.secret_fields),
            ("unique_fields", &fleet.unique_fields),
        ];
        let paths =
            lists.into_iter().flat_map(|(key, paths)| paths.iter().map(move |path| (key, path)));
        paths
            .filter_map(|(key, path)| {
                Some(self.lacks(path)?.context(format!("`{key}` in {}", self.config.file)))
            })
            .collect()
    }

    /// Refuses a fleet without a cell, which a slip in `fleet.models` gives.
    pub fn require_a_cell(&self) -> Result<()> {
        if self.cells.is_empty() {
            let models = self.config.fleet.models.text();
            return Err(Error::refused(format!("no cell: nothing matches `{models}` in any ring"))
                .hint(format!(
                    "compare `models` in {} with the files' paths and endings",
                    self.config.file
                )));
        }
        Ok(())
    }

    /// For each value of a `unique_fields` field that cells share: the cells, and the error.
    pub fn shared_values(&self) -> Vec<(Vec<CellName>, Error)> {
        let fields = &self.config.fleet.unique_fields;
        let cells: Vec<_> = self.cells().filter(|_| !fields.is_empty()).collect();
        let values = in_parallel(&cells, |cell| {
            let document = self.document(cell).ok()?;
            Some(fields.iter().map(|field| document.show(field)).collect::<Vec<_>>())
        });
        let mut holders = BTreeMap::<_, Vec<CellName>>::new();
        for (cell, values) in cells.iter().zip(values) {
            for (field, value) in fields.iter().zip(values.into_iter().flatten()) {
                if let Some(value) = value {
                    holders.entry((field, value)).or_default().push(cell.name.clone());
                }
            }
        }
        let shared = holders.into_iter().filter(|(_, cells)| cells.len() > 1);
        shared
            .map(|((field, _), cells)| {
                let error = Error::refused(format!("{} have the same `{field}`", names(&cells)))
                    .hint(format!("`{field}` is in `unique_fields`: give each cell its own"));
                (cells, error)
            })
            .collect()
    }
}
