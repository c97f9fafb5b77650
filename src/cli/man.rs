//! `ringctl man`

use std::path::{Path, PathBuf};

use clap::builder::Resettable;
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use serde_json::json;

use super::{Cli, Global, usage};
use crate::disk::cannot_write;
use crate::error::Result;
use crate::words::count;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write them
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    let folder = &args.folder;
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    std::fs::create_dir_all(folder).map_err(|cause| cannot_write(folder, &cause))?;
    let (mut commands, mut files) = (vec![&root], Vec::new());
    while let Some(command) = commands.pop() {
        commands.extend(command.get_subcommands());
        let file = write(command, folder).map_err(|cause| cannot_write(folder, &cause))?;
        files.push(file.display().to_string());
    }
    files.sort();
    global.print(&json!({ "files": files }), || {
        format!("wrote {} to {}\n", count(files.len(), "page"), folder.display())
    })
}

fn write(command: &Command, folder: &Path) -> std::io::Result<PathBuf> {
    // clap_mangen would run the examples together, in one paragraph called EXTRA.
    let mut command_alone = command.clone().after_help(Resettable::Reset);
    // Its own synopsis shows every flag, and none with its value.
    let synopsis = command_alone.render_usage().to_string().replace("Usage: ", "");
    let man = Man::new(command_alone.override_usage(synopsis))
        // With a date, the same source would give other pages tomorrow. Roff needs its quotes.
        .date("\"\"")
        .source(concat!("ringctl ", env!("CARGO_PKG_VERSION")))
        .manual("ringctl manual");
    let (mut page, mut end) = (Vec::new(), Roff::new());
    man.render(&mut page)?;
    for (heading, lines) in usage::sections(command) {
        end.control("SH", [heading.to_uppercase().as_str()]).control("nf", []);
        end.extend(lines.into_iter().map(roman));
        end.control("fi", []);
    }
    if command.get_name() != "ringctl" {
        end.control("SH", ["SEE ALSO"]).control("BR", ["ringctl", "(1)"]);
    }
    // Some formatters would curl a plain quote, and the example could not be pasted.
    page.extend(end.to_roff().replace('\'', r"\*(Aq").bytes());
    let file = folder.join(man.get_filename());
    std::fs::write(&file, page).map(|()| file)
}
