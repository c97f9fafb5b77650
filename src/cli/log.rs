//! `ringctl log`

use jiff::ZonedDateTime;

use super::Global;
use super::only_apps::OnlyApps;
use crate::error::Result;
use crate::fleet::CellName;
use crate::report::log::{LogReport, concerns};
use crate::request::when::TypedTime;
use crate::rollout::expand::apps;

#[derive(clap::Args)]
pub struct Args {
    /// Only what concerns this cell
    #[arg(long, value_name = "CELL")]
    cell: Option<String>,
    #[command(flatten)]
    apps: OnlyApps,
    /// Only from this time on, such as 2d or 2027-01-04
    #[arg(long, value_name = "WHEN")]
    since: Option<TypedTime>,
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    let session = global.session()?;
    let world = session.world();
    let since = args.since.as_ref().map(|when| when.back(&ZonedDateTime::now())).transpose()?;
    let mut changes = world.history()?;
    changes.extend(world.queue().into_iter().cloned());
    if let Some(cell) = args.cell.as_deref().map(CellName::from) {
        changes.retain(|change| concerns(change, &cell));
        // A cell that has been removed still has a past.
        if changes.is_empty() {
            world.fleet.cell(&cell)?;
        }
    }
    let selection = args.apps.selection(world)?;
    changes.retain(|change| selection.has_any(&apps::of(world, change)));
    let report = LogReport::new(world, &changes, args.cell.as_deref(), since);
    global.print(&report, || report.text())
}
