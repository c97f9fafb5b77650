//! `ringctl reconcile`

use super::author::Queueing;
use super::{Global, ask};
use crate::error::Result;
use crate::state::Action;

#[derive(clap::Args)]
pub struct Args {
    /// The cell, in its ring or in quarantine
    #[arg(value_name = "CELL")]
    cell: Option<String>,
    /// Only this app; may be repeated
    #[arg(long = "app", value_name = "APP")]
    apps: Vec<String>,
    /// Only this stage, and then the checks
    #[arg(long)]
    stage: Option<String>,
    #[command(flatten)]
    queueing: Queueing,
}

pub fn run(global: &Global, args: Args) -> Result<()> {
    let mut session = global.session()?;
    let cell = ask::cell(global, session.world(), args.cell.as_deref(), |_| true)?;
    let apps = ask::apps(session.world(), &args.apps)?;
    args.queueing.author(global, &mut session, Action::Reconcile { cell, stage: args.stage, apps })
}
