//! `ringctl show`

use jiff::Timestamp;

use super::ask::WhenToGuess;
use super::{Global, ask};
use crate::error::Result;
use crate::report::change::ChangeReport;
use crate::report::forecast::ForecastReport;
use crate::report::show;
use crate::rollout::query::advice::{self, Advice};
use crate::service::review::lookup;

#[derive(clap::Args)]
pub struct Args {
    /// The change: its id, the last part of that, or its MR's number
    #[arg(value_name = "ID")]
    id: Option<String>,
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    let mut session = global.session()?;
    let world = lookup::with_meant(&mut session, args.id.as_deref())?;
    let world = &lookup::with_reverts(&session, &world);
    let now = Timestamp::now();
    let change = ask::change(
        global,
        world,
        args.id.as_deref(),
        ask::fitting(world, |_| true),
        WhenToGuess::Freely,
    )?;
    let outlook = lookup::outlook_on(&session, world.clone(), std::slice::from_ref(&change))?;
    let mut report = ChangeReport::within(&outlook, &change);
    let mut next = None;
    if change.progress.ended.is_none() {
        next = advice::for_change(&outlook, &change)
            .filter(|next| *next != Advice::Show(change.id.clone()));
        report.forecast = Some(ForecastReport::of(world, &change, now)?);
    }
    report.logs = session.logs(&change.id).ok().filter(|logs| logs.exists());
    global.print(&report, || show::text(&report, next.map(|next| next.line()).as_ref(), now))
}
