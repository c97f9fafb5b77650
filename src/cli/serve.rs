//! `ringctl serve`

use super::{Global, listen};
use crate::error::Result;
use crate::process::{Cancel, TICK};
use crate::service::serve::Role;
use crate::service::{Options, serve};

#[derive(clap::Args)]
pub struct Args {
    /// HOST:PORT, a host, or a port [default: 127.0.0.1, on $PORT or 8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    let options = Options { only_reads: true, ..global.options() };
    // A folder that is no fleet's is told here, and not on a page.
    global.open(&options)?;
    let stop = Cancel::on_signal()?;
    serve::start(&listen::address(args.listen.as_deref()), &options, Role::Viewer)?;
    while stop.sleep(TICK) {}
    Ok(())
}
