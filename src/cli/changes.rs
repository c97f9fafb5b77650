//! `ringctl changes`

use jiff::ZonedDateTime;

use super::Global;
use super::only_apps::OnlyApps;
use crate::error::Result;
use crate::report::changes::ChangesReport;
use crate::request::when::TypedTime;
use crate::rollout::expand::apps;
use crate::service::review::lookup;

#[derive(clap::Args)]
pub struct Args {
    /// Leave out those that ended before this time, such as 7d or 2027-01-04
    #[arg(long, value_name = "WHEN")]
    since: Option<TypedTime>,
    #[command(flatten)]
    apps: OnlyApps,
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    let mut session = global.session()?;
    let since = args.since.as_ref().map(|when| when.back(&ZonedDateTime::now())).transpose()?;
    let outlook = lookup::outlook(&mut session)?;
    let world = &outlook.world;
    let selection = args.apps.selection(world)?;
    let mut changes = world.history()?;
    changes.retain(|change| change.ending().map(|event| event.at) >= since);
    changes.extend(world.queue().into_iter().cloned());
    changes.retain(|change| selection.has_any(&apps::of(world, change)));
    let report = ChangesReport::new(&outlook, changes);
    global.print_verbatim(&report, || report.text())
}
