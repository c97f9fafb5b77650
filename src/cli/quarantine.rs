//! `ringctl quarantine`

use super::author::{Writing, author};
use super::{Global, ask};
use crate::error::Result;
use crate::report::{quarantine, terminal};
use crate::state::{Action, Intent};

#[derive(clap::Args)]
pub struct Args {
    /// The cell to take out
    #[arg(value_name = "CELL")]
    cell: Option<String>,
    /// Why; `status` shows it for as long as it lasts
    #[arg(short = 'm', long, alias = "message", value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    writing: Writing,
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    let mut session = global.session()?;
    let cell =
        ask::cell(global, session.world(), args.cell.as_deref(), |target| !target.quarantined)?;
    let reason = ask::required(global, args.reason.as_ref(), "Reason", "--reason TEXT")?;
    let intent = Intent::new(Action::Quarantine { cell: cell.clone(), reason });
    if author(global, &mut session, intent, &args.writing, None)?.is_none() {
        return Ok(());
    }
    terminal::note(&quarantine::text(session.world(), &cell));
    Ok(())
}
