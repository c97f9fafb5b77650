//! The list of cells.

use console::style;
use serde::Serialize;

use super::table::Table;
use super::terminal;
use super::words::clean;
use crate::error::Error;
use crate::fleet::{Target, deployment_hash};
use crate::parallel::in_parallel;
use crate::rollout::hand_edits::is_unreconciled;
use crate::state::World;

const HEADER: [&str; 7] = ["CELL", "RING", "TIER", "TAG", "HASH", "PATH", ""];
/// The columns that give way, first to last.
const SPARE: [usize; 4] = [5, 4, 3, 2];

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
    /// Its files were changed outside ringctl, and have not passed every stage since.
    unreconciled: bool,
}

/// By ring, then by name.
pub(super) fn in_order(world: &World, ring: Option<usize>) -> Vec<&Target> {
    let mut cells: Vec<&Target> = world
        .fleet
        .targets()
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
                hash: model.zip(fleet.document(cell).ok()).map(|(model, own)| {
                    deployment_hash(&world.config, cell.app(), &own, &model.tag)
                }),
                path: cell.path().unwrap_or_default().into(),
                quarantined: cell.quarantined,
                unreconciled: is_unreconciled(world, cell),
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
            let mut table = Table::new(shown(HEADER.map(Into::into)));
            self.cells.iter().for_each(|cell| table.row(shown(cell.row())));
            table
        };
        let mut count = 0;
        let mut table = layout(&[]);
        while count < SPARE.len() && !table.fits() && !terminal::is_verbose() {
            count += 1;
            table = layout(&SPARE[..count]);
        }
        if count > 0 {
            let dropped: Vec<_> =
                SPARE[..count].iter().rev().map(|column| HEADER[*column]).collect();
            terminal::note(&format!("no room for {}; -v shows every column", dropped.join(", ")));
        }
        table.render()
    }
}

impl CellReport {
    fn row(&self) -> [String; 7] {
        let or_dash = |text: Option<&str>| clean(text.unwrap_or("-"));
        let state = match (self.tier, self.quarantined, &self.pending) {
            (_, true, _) => style("quarantined").yellow(),
            (None, ..) => style("unreadable").red(),
            (.., Some(_)) => style("pending").yellow(),
            _ if self.unreconciled => style("unreconciled").yellow(),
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
