//! `ringctl cells`

use super::Global;
use super::only_apps::OnlyApps;
use crate::error::Result;
use crate::report::cells::CellsReport;
use crate::report::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Only this ring
    #[arg(long)]
    ring: Option<String>,
    #[command(flatten)]
    apps: OnlyApps,
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    let session = global.session()?;
    let ring = args.ring.as_ref().map(|ring| session.world().config.ring(ring)).transpose()?;
    let report = CellsReport::new(session.world(), ring, &args.apps.selection(session.world())?);
    report.warnings.iter().for_each(terminal::warn);
    global.print(&report, || report.text())
}
