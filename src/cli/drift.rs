//! `ringctl drift`

use std::collections::BTreeSet;

use super::Global;
use crate::error::{Error, Result};
use crate::report::drift::DriftReport;
use crate::report::terminal;
use crate::rollout::drift::drift;
use crate::words::count;

pub fn run(global: &Global) -> Result<()> {
    let session = global.session()?;
    let world = session.world();
    let drifts = drift(world)?;
    let broken: Vec<_> = world
        .fleet
        .targets()
        .filter(|cell| !cell.quarantined)
        .filter_map(|cell| world.fleet.model(cell).err())
        .collect();
    world.fleet.strays.iter().chain(&broken).for_each(terminal::warn);
    let report = DriftReport::new(world, &drifts);
    global.print(&report, || {
        if drifts.is_empty() && !broken.is_empty() { String::new() } else { report.text() }
    })?;
    match drifts.iter().map(|drift| &drift.cell).collect::<BTreeSet<_>>().len() + broken.len() {
        0 => Ok(()),
        cells if report.has_only_rollbacks() => {
            Err(Error::refused(format!("drift in {}", count(cells, "cell")))
                .hint("to keep the rollback, run the first command under each cell"))
        }
        cells => Err(Error::refused(format!("drift in {}", count(cells, "cell")))
            .hint("to keep a value that was set by hand, run the same `update` with that value")),
    }
}
