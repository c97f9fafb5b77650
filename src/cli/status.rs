//! `ringctl status`

use super::Global;
use super::only_apps::OnlyApps;
use crate::error::Result;
use crate::report::status::StatusReport;
use crate::report::terminal;
use crate::service::review::lookup;

pub fn run(global: &Global, apps: &OnlyApps) -> Result<()> {
    let mut session = global.session()?;
    let outlook = lookup::outlook(&mut session)?;
    outlook.world.fleet.strays.iter().for_each(terminal::warn);
    let report = StatusReport::new(&outlook, &apps.selection(&outlook.world)?);
    global.print(&report, || report.text(outlook.now))
}
