//! The cells, and one field across them.

use std::collections::HashMap;

use console::style;
use serde::Serialize;

use super::table::Table;
use super::words::{cells, clean};
use crate::document::{Path, Place};
use crate::error::{Error, Result};
use crate::fleet::secrets::{MASK, is_secret};
use crate::fleet::{Cell, deployment_hash};
use crate::parallel::in_parallel;
use crate::rollout::drift::last_writer;
use crate::rollout::lens::Lens;
use crate::state::{ChangeId, World};

#[derive(Serialize)]
pub struct CellsReport {
    cells: Vec<CellReport>,
    /// Models that cannot be read, and files that are in no ring.
    #[serde(skip)]
    pub warnings: Vec<Error>,
}

/// Tier, tag and hash are null when the model cannot be read.
#[derive(Serialize)]
struct CellReport {
    name: String,
    ring: String,
    tier: Option<u8>,
    tag: Option<String>,
    hash: Option<String>,
    path: String,
    quarantined: bool,
    pending: Option<String>,
}

/// By ring, then by name.
fn in_order(world: &World, ring: Option<usize>) -> Vec<&Cell> {
    let mut cells: Vec<&Cell> = world
        .fleet
        .cells()
        .map(|cell| &**cell)
        .filter(|cell| ring.is_none_or(|ring| cell.ring == ring))
        .collect();
    cells.sort_by_key(|cell| cell.ring);
    cells
}

impl CellsReport {
    pub fn new(world: &World, ring: Option<usize>) -> Self {
        let (fleet, all) = (&world.fleet, in_order(world, ring));
        let cells = in_parallel(&all, |cell| {
            let model = fleet.model(cell).ok();
            CellReport {
                name: cell.name.to_string(),
                ring: world.config.ring_name(cell.ring).to_string(),
                tier: model.map(|model| model.tier.get()),
                tag: model.map(|model| model.tag.clone()).filter(|tag| !tag.is_empty()),
                hash: model
                    .and_then(|_| fleet.document(cell).ok())
                    .map(|own| deployment_hash(&world.config, &own)),
                path: cell.path.clone(),
                quarantined: cell.quarantined,
                pending: world.ledger.pending(&cell.name).map(|pending| pending.change.to_string()),
            }
        });
        let broken = all.iter().filter_map(|cell| fleet.model(cell).err());
        Self { cells, warnings: fleet.strays.iter().cloned().chain(broken).collect() }
    }

    /// Where all do not fit, the path, hash, tag and tier give way in turn, so that names stay whole.
    pub fn text(&self) -> String {
        let layout = |dropped: &[usize]| {
            let shown = |row: [String; 7]| {
                let each = row.into_iter().enumerate();
                each.filter(|(column, _)| !dropped.contains(column)).map(|(_, text)| text)
            };
            let header = ["CELL", "RING", "TIER", "TAG", "HASH", "PATH", ""];
            let mut table = Table::new(shown(header.map(Into::into)));
            self.cells.iter().for_each(|cell| table.row(shown(cell.row())));
            table
        };
        let enough = |table: &Table| table.fits() || super::terminal::is_verbose();
        let spare = [5, 4, 3, 2];
        let table = (0..spare.len()).map(|count| layout(&spare[..count])).find(enough);
        table.unwrap_or_else(|| layout(&spare)).render()
    }
}

impl CellReport {
    fn row(&self) -> [String; 7] {
        let or_dash = |text: Option<&str>| clean(text.unwrap_or("-"));
        let state = match (self.tier, self.quarantined, &self.pending) {
            (_, true, _) => style("quarantined").yellow(),
            (None, ..) => style("unreadable").red(),
            (.., Some(_)) => style("pending").yellow(),
            _ => style(""),
        };
        [
            clean(&self.name),
            clean(&self.ring),
            self.tier.map_or("-".into(), |tier| tier.to_string()),
            or_dash(self.tag.as_deref()),
            or_dash(self.hash.as_deref()),
            clean(&self.path),
            state.to_string(),
        ]
    }
}

#[derive(Serialize)]
pub struct FieldReport {
    path: String,
    cells: Vec<ValueReport>,
    #[serde(skip)]
    pub warnings: Vec<Error>,
}

#[derive(Serialize)]
struct ValueReport {
    name: String,
    ring: String,
    present: bool,
    value: serde_json::Value,
    /// As the file spells it: 1.30, not 1.3.
    text: Option<String>,
    /// The change that last wrote it.
    change: Option<String>,
    /// It no longer is what that change wrote.
    edited_by_hand: bool,
    quarantined: bool,
}

impl FieldReport {
    pub fn new(
        world: &World,
        path: &Path,
        file: Option<&str>,
        ring: Option<usize>,
    ) -> Result<Self> {
        let (all, place) = (in_order(world, ring), Place::at(path.clone()));
        let secret = is_secret(&world.config, &place);
        let values = in_parallel(&all, |cell| {
            let document = Lens::new(world, cell).document(file)?;
            let writer = last_writer(world, cell, file, &place);
            let value =
                document.get(path).map(|value| if secret { MASK.into() } else { value.clone() });
            Ok(ValueReport {
                name: cell.name.to_string(),
                ring: world.config.ring_name(cell.ring).to_string(),
                present: value.is_some(),
                value: value.unwrap_or_default(),
                text: document.show(path).map(|text| if secret { MASK.into() } else { text }),
                change: writer.map(|(entry, _)| entry.change.to_string()),
                edited_by_hand: writer.is_some_and(|(_, holds)| !holds),
                quarantined: cell.quarantined,
            })
        });
        let (mut cells, mut warnings) = (Vec::new(), world.fleet.strays.clone());
        values.into_iter().for_each(|value: Result<_>| {
            value.map_or_else(|error| warnings.push(error), |value| cells.push(value))
        });
        if !cells.iter().any(|cell| cell.present) {
            let mut documents =
                all.iter().filter_map(|cell| Lens::new(world, cell).document(file).ok());
            if let Some(mut error) = documents.next().map(|document| document.missing(path)) {
                error.message.push_str(" in any cell");
                error.hints.retain(|hint| !hint.contains("--"));
                return Err(if error.hints.is_empty() {
                    error.hint("a path reads like a.b[0].c or images[name=app].tag")
                } else {
                    error
                });
            }
        }
        Ok(Self { path: path.to_string(), cells, warnings })
    }

    /// Cells of a ring with the same value and writer share a row.
    pub fn text(&self) -> String {
        let (mut rows, mut positions) = (Vec::<(&ValueReport, Vec<String>)>::new(), HashMap::new());
        for cell in &self.cells {
            let position = *positions
                .entry((&cell.ring, &cell.text, &cell.change, cell.edited_by_hand))
                .or_insert(rows.len());
            if position == rows.len() {
                rows.push((cell, Vec::new()));
            }
            rows[position].1.push(format!(
                "{}{}",
                cell.name,
                if cell.quarantined { " (quarantined)" } else { "" }
            ));
        }
        let mut table = Table::new(["RING", "VALUE", "WRITTEN BY", "CELLS"]);
        for (first, names) in rows {
            let short = first.change.as_deref().map_or("-", ChangeId::short_of);
            let writer = if first.edited_by_hand {
                format!("hand, after {short}")
            } else {
                short.to_owned()
            };
            table.row([
                clean(&first.ring),
                clean(first.text.as_deref().unwrap_or("(absent)")),
                writer,
                cells(&names),
            ]);
        }
        table.render()
    }
}
