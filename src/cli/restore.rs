//! `ringctl restore`

use jiff::Timestamp;

use super::author::Queueing;
use super::{Global, ask};
use crate::document::Path;
use crate::error::{Error, Result};
use crate::report::terminal;
use crate::report::words::clean;
use crate::request::Request;
use crate::rollout::decide::decide;
use crate::rollout::edit::replay::UndecidedRepair;
use crate::rollout::query::preview::preview;
use crate::service::submit;
use crate::state::{Action, CatchUp, Intent};

#[derive(clap::Args)]
pub struct Args {
    /// The cell in quarantine
    #[arg(value_name = "CELL")]
    cell: Option<String>,
    /// Keep the repair of this path, where a missed change would overwrite it
    #[arg(long, value_name = "PATH")]
    keep: Vec<Path>,
    /// Let missed changes overwrite the repair of this path
    #[arg(long, value_name = "PATH")]
    overwrite: Vec<Path>,
    /// Replay only the last value of each path
    #[arg(long)]
    skip_superseded: bool,
    #[command(flatten)]
    queueing: Queueing,
}

pub fn run(global: &Global, args: Args) -> Result<()> {
    if let Some(path) = args.keep.iter().find(|path| args.overwrite.contains(path)) {
        return Err(Error::usage(format!("`{path}` is given to both --keep and --overwrite"))
            .hint("choose one"));
    }
    let mut session = global.session()?;
    let (world, now) = (session.world(), Timestamp::now());
    let cell = ask::cell(global, world, args.cell.as_deref(), |target| target.quarantined)?;
    let mut catch_up = CatchUp {
        skip_superseded: args.skip_superseded,
        keep: args.keep,
        overwrite: args.overwrite,
    };
    let action =
        |catch_up: &CatchUp| Action::Restore { cell: cell.clone(), catch_up: catch_up.clone() };
    while global.asks() {
        let request =
            Request::Author { intent: Box::new(Intent::new(action(&catch_up))), break_glass: None };
        let tx = decide(world, &request, &submit::actor(&session, true)?, now)?;
        let errors = preview(tx.world(), &tx.change, now)?.errors;
        let Some((error, UndecidedRepair(path))) =
            errors.iter().find_map(|error| Some((error, error.source_as()?)))
        else {
            break;
        };
        terminal::note(&clean(&error.message));
        let choices = ["keep the repair".into(), "overwrite it".into()];
        let kept = ask::choose("What then", &choices)? == 0;
        if kept { &mut catch_up.keep } else { &mut catch_up.overwrite }.push(path.clone());
    }
    args.queueing.author(global, &mut session, action(&catch_up))
}
