//! `ringctl status`

use jiff::Timestamp;

use super::Global;
use super::only_apps::OnlyApps;
use crate::error::Result;
use crate::report::status::StatusReport;
use crate::report::terminal;
use crate::rollout::plan::observed::Observed;
use crate::rollout::plan::plan;
use crate::service::review::lookup;

pub fn run(global: &Global, apps: &OnlyApps) -> Result<()> {
    let mut session = global.session()?;
    let world = lookup::with_open(&mut session, None)?;
    let world = &lookup::with_reverts(&session, &world);
    let now = Timestamp::now();
    world.fleet.strays.iter().for_each(terminal::warn);
    // An MR that may never be approved stands in nobody's way.
    let plan = plan(session.world(), &Observed::default(), now)?;
    let report = StatusReport::of_apps(world, &plan, &apps.selection(world)?, now);
    global.print(&report, || report.text(now))
}
