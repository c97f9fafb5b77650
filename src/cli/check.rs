//! `ringctl check`

use super::Global;
use super::only_apps::OnlyApps;
use crate::error::{Error, Result};
use crate::process::Cancel;
use crate::report::checkup::CheckupReport;
use crate::service::engine::checkup;

#[derive(clap::Args)]
pub struct Args {
    /// Only this ring
    #[arg(long)]
    ring: Option<String>,
    /// Only this cell; may be repeated
    #[arg(long = "cell", value_name = "CELL")]
    cells: Vec<String>,
    #[command(flatten)]
    apps: OnlyApps,
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    let session = global.session()?;
    let world = session.world();
    let ring = args.ring.as_deref().filter(|ring| *ring != "all");
    let ring = ring.map(|ring| world.config.ring(ring)).transpose()?;
    let cells = args.cells.iter().map(|cell| Ok(&world.fleet.cell(cell)?.name.cell));
    let (cells, apps) = (cells.collect::<Result<Vec<_>>>()?, args.apps.selection(world)?);
    let mut targets = Vec::from_iter(world.fleet.targets().filter(|target| {
        !target.is_stand_in
            && ring.is_none_or(|ring| target.ring == ring)
            && (cells.is_empty() || cells.contains(&&target.name.cell))
            && apps.has(target.app())
    }));
    if targets.is_empty() {
        return Err(Error::refused("no cell matches").hint("`ringctl cells` lists them"));
    }
    targets.sort_by_key(|target| (target.ring, &target.name));
    let findings = checkup::look(&session, &targets, &Cancel::on_signal()?)?;
    let report = CheckupReport::new(world, targets.into_iter().map(AsRef::as_ref).zip(findings));
    global.print(&report, || report.text())?;
    report.verdict()
}
