//! The ledger's entries as they are stored: in one file for each app, and each entry once, with the
//! cells that have it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::stored::Version;
use super::{Entry, Ledger};
use crate::config::AppName;
use crate::fleet::{CellName, TargetId};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Writes {
    format: Version,
    #[serde(default, skip_serializing_if = "AppName::is_default")]
    app: AppName,
    writes: Vec<Group>,
}

/// The entries that exactly these cells have.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    cells: Vec<CellName>,
    each: Vec<Entry>,
}

impl Ledger {
    /// `None` when no change has written any file of the app.
    pub(super) fn writes_of(&self, app: &AppName) -> Option<Writes> {
        let accounts: Vec<_> = self.accounts.iter().filter(|(id, _)| id.app == *app).collect();
        let runs: Vec<_> = accounts.chunk_by(|a, b| a.1.entries == b.1.entries).collect();
        let (mut order, mut holders) = (Vec::new(), HashMap::<&Entry, Vec<usize>>::new());
        for (position, run) in runs.iter().enumerate() {
            for entry in &run[0].1.entries {
                holders
                    .entry(entry)
                    .or_insert_with(|| {
                        order.push(entry);
                        Vec::new()
                    })
                    .push(position);
            }
        }
        let (mut writes, mut positions) = (Vec::<Group>::new(), HashMap::new());
        for entry in order {
            let position = *positions.entry(&holders[entry]).or_insert_with(|| {
                let accounts = holders[entry].iter().flat_map(|run| runs[*run]);
                let cells = accounts.map(|(id, _)| id.cell.clone()).collect();
                writes.push(Group { cells, each: Vec::new() });
                writes.len() - 1
            });
            writes[position].each.push(entry.clone());
        }
        (!writes.is_empty()).then(|| Writes { format: Version, app: app.clone(), writes })
    }

    pub(super) fn take_in(&mut self, Writes { app, writes, .. }: Writes) {
        let mut groups = BTreeMap::<&CellName, Vec<usize>>::new();
        for (position, group) in writes.iter().enumerate() {
            group.cells.iter().for_each(|cell| groups.entry(cell).or_default().push(position));
        }
        // Cells that are alike share one account in memory too.
        let mut alike = HashMap::new();
        for (cell, positions) in groups {
            let account = self.accounts.entry(TargetId::new(&app, cell)).or_default();
            let whole = alike.entry((account.clone(), positions)).or_insert_with_key(
                |(rest, positions)| {
                    let mut whole = Arc::unwrap_or_clone(rest.clone());
                    whole.entries =
                        positions.iter().flat_map(|at| &writes[*at].each).cloned().collect();
                    whole.entries.sort_by(Entry::order);
                    Arc::new(whole)
                },
            );
            account.clone_from(whole);
        }
    }

    /// The same without its entries: what is pending or running, and where cells came from.
    pub(super) fn without_writes(&self) -> Self {
        let mut rest = Self { accounts: Default::default(), ..self.clone() };
        for (id, account) in self.accounts.iter() {
            let (has_entries, account) = (!account.entries.is_empty(), account.without_entries());
            if !has_entries || account != Default::default() {
                rest.accounts.insert(id.clone(), account.into());
            }
        }
        rest
    }

    /// The apps whose file differs from that of the `earlier` ledger.
    pub(super) fn apps_written_since(&self, earlier: &Self) -> BTreeSet<AppName> {
        let ids = self.accounts.keys().chain(earlier.accounts.keys());
        let differs = |id: &&TargetId| {
            let (now, then) = (self.entries(id), earlier.entries(id));
            earlier.is_format_1 || (!std::ptr::eq(now, then) && now != then)
        };
        ids.filter(differs).map(|id| id.app.clone()).collect()
    }
}
