//! `ringctl status`

use jiff::Timestamp;

use super::Global;
use crate::app::review::lookup;
use crate::error::Result;
use crate::report::status::StatusReport;
use crate::report::terminal;
use crate::rollout::observed::Observed;
use crate::rollout::plan::plan;

pub fn run(global: &Global) -> Result<()> {
    let mut session = global.session()?;
    let world = lookup::with_open(&mut session, None)?;
    let world = &lookup::with_reverts(&session, &world);
    let now = Timestamp::now();
    world.fleet.strays.iter().for_each(terminal::warn);
    // An MR that may never be approved stands in nobody's way.
    let report = StatusReport::new(world, &plan(session.world(), &Observed::default(), now)?, now);
    global.print(&report, || report.text(now))
}
