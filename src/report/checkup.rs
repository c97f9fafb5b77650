//! The cells' health, as `ringctl check` has just found it.

use std::collections::{BTreeMap, BTreeSet};

use console::style;
use serde::Serialize;

use super::apps::{TargetReport, at_most, targets};
use super::table::Table;
use super::words::clean;
use crate::error::{Error, Result};
use crate::fleet::Target;
use crate::health::one_look::{CellHealth, CheckResult};
use crate::state::{ChangeId, World};
use crate::words::count;

const MOST_TROUBLES: usize = 12;

#[derive(Serialize)]
pub struct CheckupReport {
    cells: Vec<CellCheckup>,
}

#[derive(Serialize)]
struct CellCheckup {
    #[serde(flatten)]
    target: TargetReport,
    ring: String,
    health: CellHealth,
    checks: Vec<CheckResult>,
    quarantined: bool,
    /// The change whose edit is in, and has yet to pass there.
    pending: Option<ChangeId>,
}

impl CheckupReport {
    /// The targets come ring by ring.
    pub fn new<'a>(
        world: &World,
        found: impl Iterator<Item = (&'a Target, Vec<CheckResult>)>,
    ) -> Self {
        let cells = found.map(|(target, checks)| CellCheckup {
            target: TargetReport::new(&world.fleet, &target.name),
            ring: world.config.ring_name(target.ring).to_string(),
            health: checks.iter().map(|found| found.health).max().unwrap_or(CellHealth::Unknown),
            checks,
            quarantined: target.quarantined,
            pending: world.ledger.pending(&target.name).map(|pending| pending.change.clone()),
        });
        Self { cells: cells.collect() }
    }

    pub fn text(&self) -> String {
        let mut table = Table::new(["RING", "HEALTHY", "SICK", "UNKNOWN"]);
        for ring in self.cells.chunk_by(|a, b| a.ring == b.ring) {
            let counts = [CellHealth::Healthy, CellHealth::Sick, CellHealth::Unknown]
                .map(|health| tally(ring, health).to_string());
            table.row([clean(&ring[0].ring)].into_iter().chain(counts));
        }
        let mut alike = BTreeMap::<_, BTreeSet<_>>::new();
        for cell in &self.cells {
            for (health, why) in cell.troubles() {
                alike.entry((std::cmp::Reverse(health), why)).or_default().insert(cell.target.id());
            }
        }
        let alike = Vec::from_iter(alike);
        let (shown, rest) = at_most(MOST_TROUBLES, &alike);
        let lines = shown.iter().map(|((health, why), cells)| {
            let label = if health.0 == CellHealth::Sick {
                style("sick").red().bold()
            } else {
                style("unknown").yellow()
            };
            format!("{label}: {}: {}\n", targets(cells), clean(why))
        });
        let more = (!rest.is_empty()).then(|| format!("and {} more; -v shows all\n", rest.len()));
        let lines: String = lines.chain(more).collect();
        table.render() + if lines.is_empty() { "" } else { "\n" } + &lines
    }

    pub fn verdict(&self) -> Result<()> {
        let parts = [(CellHealth::Sick, "sick"), (CellHealth::Unknown, "of unknown health")];
        let parts = parts.map(|(health, words)| (tally(&self.cells, health), words));
        let parts = parts.iter().filter(|(cells, _)| *cells > 0).map(|(cells, words)| {
            format!("{} {} {words}", count(*cells, "cell"), if *cells == 1 { "is" } else { "are" })
        });
        let message = Vec::from_iter(parts).join(", and ");
        if message.is_empty() { Ok(()) } else { Err(Error::refused(message)) }
    }
}

/// A cell is as healthy as the worst of its apps.
fn tally(all: &[CellCheckup], health: CellHealth) -> usize {
    let mut worst = BTreeMap::new();
    for cell in all {
        let known = worst.entry(&cell.target.cell).or_insert(cell.health);
        *known = cell.health.max(*known);
    }
    worst.values().filter(|worst| **worst == health).count()
}

impl CellCheckup {
    fn troubles(&self) -> Vec<(CellHealth, String)> {
        let aside = match (self.quarantined, &self.pending) {
            (true, _) => " (in quarantine)".to_owned(),
            (false, Some(change)) => format!(" ({} has yet to pass there)", change.short()),
            (false, None) => String::new(),
        };
        let each = self.checks.iter().filter_map(|found| {
            let check =
                found.check.as_ref().map_or(String::new(), |check| format!("check {check}: "));
            Some((found.health, format!("{check}{}{aside}", found.message.as_ref()?)))
        });
        let unchecked = self
            .checks
            .is_empty()
            .then(|| (CellHealth::Unknown, "no [[check]] applies".to_owned()));
        each.chain(unchecked).collect()
    }
}
