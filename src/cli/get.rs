//! `ringctl get`

use super::{Global, hinted};
use crate::document::Path;
use crate::error::Result;
use crate::fleet::layout::check_file;
use crate::report::field::FieldReport;
use crate::report::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// A path such as a.b[0].c or images[name=app].tag
    #[arg(value_parser = hinted::<Path>)]
    path: Path,
    /// Only this ring
    #[arg(long)]
    ring: Option<String>,
    /// Read another file beside the model, or a pattern with {cell}
    #[arg(long, value_name = "NAME")]
    file: Option<String>,
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    let session = global.session()?;
    let world = session.world();
    let ring = args.ring.as_ref().map(|ring| world.config.ring(ring)).transpose()?;
    args.file.as_ref().map(|file| check_file(&world.config, file)).transpose()?;
    let report = FieldReport::new(world, &args.path, args.file.as_deref(), ring)?;
    report.warnings.iter().for_each(terminal::warn);
    global.print(&report, || report.text())
}
