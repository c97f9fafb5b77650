//! `ringctl planner`

use serde_json::json;

use super::Global;
use crate::error::Result;
use crate::process::Cancel;
use crate::report::terminal;
use crate::service::review::planner;
use crate::service::review::planner::Round;
use crate::words::count;

#[derive(clap::Args)]
pub struct Args {
    /// Never stop
    #[arg(long)]
    watch: bool,
    /// List the MRs whose previews are due, and write nothing
    #[arg(long, conflicts_with = "watch")]
    dry_run: bool,
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    let mut session = global.session()?;
    let stop = Cancel::on_signal()?;
    let Round { written, mut trouble } =
        planner::run(&mut session, args.watch, args.dry_run, &stop)?;
    if !args.watch {
        global.print(&json!({ "previewed": written }), || match args.dry_run {
            true => written.iter().map(|url| format!("would preview {url}\n")).collect(),
            false => format!("wrote {}\n", count(written.len(), "preview")),
        })?;
    }
    let last = trouble.pop();
    trouble.iter().for_each(terminal::warn);
    last.map_or(Ok(()), Err)
}
