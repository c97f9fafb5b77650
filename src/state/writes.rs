//! The ledger's entries as they are stored: in one file for each app, and each entry once, with the
//! cells that have it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ledger::{Account, Entry, Ledger};
use super::stored::Version;
use crate::config::AppName;
use crate::fleet::CellName;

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
        let accounts: Vec<_> = self.accounts.of_app(app).collect();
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
                let cells = accounts.map(|(cell, _)| CellName::clone(cell)).collect();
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
        let (mut alike, blank) = (foldhash::HashMap::default(), Arc::<Account>::default());
        let mut part = self.accounts.part(&app).cloned().unwrap_or_default();
        let each = groups.into_iter().map(|(cell, positions)| {
            let rest = part.remove(cell).unwrap_or_else(|| blank.clone());
            let whole = alike.entry((rest, positions)).or_insert_with_key(|(rest, positions)| {
                let mut whole = Account::clone(rest);
                whole.entries =
                    positions.iter().flat_map(|at| &writes[*at].each).cloned().collect();
                whole.entries.sort_by(Entry::order);
                Arc::new(whole)
            });
            (cell.clone(), whole.clone())
        });
        let mut whole = BTreeMap::from_iter(each);
        whole.append(&mut part);
        self.accounts.set_part(app, whole);
    }

    /// The same without its entries: what is pending or running, and where cells came from.
    pub(super) fn without_writes(&self) -> Self {
        let mut rest = Self { accounts: Default::default(), ..self.clone() };
        for (id, account) in self.accounts.find(|account| !account.has_only_entries()) {
            rest.accounts.insert(&id, account.without_entries().into());
        }
        rest
    }

    /// The apps whose file differs from that of the `earlier` ledger.
    pub(super) fn apps_written_since(&self, earlier: &Self) -> BTreeSet<AppName> {
        if earlier.is_format_1 {
            return self.accounts.apps().chain(earlier.accounts.apps()).cloned().collect();
        }
        let differs = |app: &&AppName| !self.entries_of(app).eq(earlier.entries_of(app));
        self.accounts.apps_apart_from(&earlier.accounts).filter(differs).cloned().collect()
    }

    fn entries_of(&self, app: &AppName) -> impl Iterator<Item = (&CellName, &[Entry])> {
        let each = self.accounts.of_app(app).map(|(cell, account)| (cell, &account.entries[..]));
        each.filter(|(_, entries)| !entries.is_empty())
    }
}
