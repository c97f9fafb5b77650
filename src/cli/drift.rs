//! `ringctl drift`

use std::collections::BTreeSet;

use super::Global;
use super::only_apps::OnlyApps;
use crate::error::{Error, Result};
use crate::report::drift::DriftReport;
use crate::report::terminal;
use crate::rollout::query::drift::drift;
use crate::words::count;

pub fn run(global: &Global, apps: &OnlyApps) -> Result<()> {
    let session = global.session()?;
    let world = session.world();
    let apps = apps.selection(world)?;
    let mut drifts = drift(world)?;
    drifts.retain(|drift| apps.has(&drift.target.app));
    let (unreadable, broken): (Vec<_>, Vec<_>) = world
        .fleet
        .targets()
        .filter(|target| !target.quarantined && apps.has(target.app()))
        .filter_map(|target| Some((&target.name.cell, world.fleet.model(target).err()?)))
        .unzip();
    world.fleet.strays.iter().chain(&broken).for_each(terminal::warn);
    let report = DriftReport::new(world, &drifts);
    global.print(&report, || {
        if drifts.is_empty() && !broken.is_empty() { String::new() } else { report.text() }
    })?;
    match drifts
        .iter()
        .map(|drift| &drift.target.cell)
        .chain(unreadable)
        .collect::<BTreeSet<_>>()
        .len()
    {
        0 => Ok(()),
        cells if report.has_only_rollbacks() => {
            Err(Error::refused(format!("drift in {}", count(cells, "cell")))
                .hint("to keep the rollback, run the first command under each cell"))
        }
        cells => Err(Error::refused(format!("drift in {}", count(cells, "cell")))
            .hint("to keep a value that was set by hand, run the same `update` with that value")),
    }
}
