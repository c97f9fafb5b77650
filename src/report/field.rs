//! One field across the fleet, and which change last wrote it.

use std::collections::HashMap;

use serde::Serialize;

use super::cells::in_order;
use super::table::Table;
use super::words::{cells, clean};
use crate::error::{Error, Result};
use crate::fleet::secrets::{MASK, is_secret};
use crate::parallel::in_parallel;
use crate::rollout::drift::last_writer;
use crate::rollout::lens::Lens;
use crate::state::{ChangeId, Field, World};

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
    pub fn new(world: &World, field: &Field, ring: Option<usize>) -> Result<Self> {
        let all = in_order(world, ring);
        let (place, file) = (field.place.clone(), field.file.as_deref());
        let path = &place.path;
        let secret = is_secret(&world.config, &place);
        let values = in_parallel(&all, |cell| {
            let document = Lens::new(world, cell).document(file)?;
            let writer = last_writer(world, cell, file, &place);
            let value = document
                .get_at(&place)
                .map(|value| if secret { MASK.into() } else { value.into_owned() });
            Ok(ValueReport {
                name: cell.name.to_string(),
                ring: world.config.ring_name(cell.ring).to_string(),
                present: value.is_some(),
                value: value.unwrap_or_default(),
                text: document.show_at(&place).map(|text| if secret { MASK.into() } else { text }),
                change: writer.map(|(entry, _)| entry.change.to_string()),
                edited_by_hand: writer.is_some_and(|(_, holds)| !holds),
                quarantined: cell.quarantined,
            })
        });
        let mut cells = Vec::new();
        let mut warnings = world.fleet.strays.clone();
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
        let mut rows = Vec::<(&ValueReport, Vec<String>)>::new();
        let mut positions = HashMap::new();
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
