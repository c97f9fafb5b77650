//! `ringctl get`

use super::Global;
use super::only_apps::OnlyApps;
use crate::document::{DocSelector, Path, Place};
use crate::error::Result;
use crate::report::field::FieldReport;
use crate::report::terminal;
use crate::state::Field;

#[derive(clap::Args)]
pub struct Args {
    /// A path such as a.b[0].c or images[name=app].tag
    #[arg()]
    path: Path,
    /// Only this ring
    #[arg(long)]
    ring: Option<String>,
    #[command(flatten)]
    apps: OnlyApps,
    /// Read another file: one beside the model, a pattern with {cell}, or a shared one
    #[arg(long, value_name = "NAME")]
    file: Option<String>,
    /// The document of a YAML file: a number from 0, or fields, as in kind=Deployment
    #[arg(long, value_name = "SEL")]
    doc: Option<DocSelector>,
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    let session = global.session()?;
    let world = session.world();
    let ring = args.ring.as_ref().map(|ring| world.config.ring(ring)).transpose()?;
    let apps = args.apps.selection(world)?;
    let place = Place { doc: args.doc.clone(), ..Place::at(args.path.clone()) };
    let report =
        FieldReport::new(world, &Field::new(&args.file.clone().into(), place), ring, &apps)?;
    report.warnings.iter().for_each(terminal::warn);
    global.print(&report, || report.text())
}
