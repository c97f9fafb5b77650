//! `ringctl edit`: edits one file in place. It needs no repository.

use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::edit_args::{EditArgs, read_limited};
use super::{Global, ask};
use crate::document::{Document, Format};
use crate::error::{Error, Result};
use crate::report::edit::EditReport;
use crate::report::terminal;
use crate::service::secrecy;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A JSON, YAML, TOML or HCL file
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,
    /// Read the file in this format, whatever its name
    #[arg(long = "as", value_name = "FORMAT", value_parser = format_parser())]
    read_as: Option<Format>,
    /// Print the diff, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    edits: EditArgs,
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::ALL.map(Format::name))
        .try_map(|name| Format::of(&format!(".{name}")).ok_or("no such format"))
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    if args.edits.is_empty() {
        return Err(
            Error::usage("nothing to edit").hint("for example: ringctl edit cell.yaml replicas 3")
        );
    }
    // A config that cannot be read stops only what would show the file.
    let secret = secrecy::fields_around(&args.file, global.options().config.as_deref());
    if !secret.as_ref().is_ok_and(Vec::is_empty) {
        terminal::quote_only("ringctl.toml");
    }
    let edits = args.edits.edits()?;
    let name = args.file.display().to_string();
    if args.file.is_symlink() {
        return Err(
            Error::refused(format!("{name} is a symlink")).hint("edit the file that it points to")
        );
    }
    let format = args.read_as.or_else(|| Format::of(&name));
    let document = Document::parse_as(&name, format, &read_limited(&args.file)?)?;
    let edited = document.apply(&edits).map_err(|error| error.context(&name))?;
    for warning in document.warnings().iter().chain(edited.iter().flat_map(|other| &other.warnings))
    {
        terminal::warn(&Error::refused(warning).context(&name));
    }
    let preview = || {
        secret.clone().map(|paths| EditReport::preview(&name, &document, edited.as_ref(), &paths))
    };
    let result =
        if args.dry_run { preview()? } else { EditReport::new(&name, &document, edited.as_ref()) };
    if let Some(edited) = edited.as_ref().filter(|_| result.changed && !args.dry_run) {
        if global.asks() {
            terminal::note(&preview()?.text());
            ask::confirm("Write it?")?;
            if read_limited(&args.file)? != document.text().as_bytes() {
                return Err(Error::refused(format!("{name} has changed meanwhile"))
                    .hint("run the command again"));
            }
        }
        replace(&args.file, edited.document.text())
            .map_err(|error| Error::refused(format!("cannot write {name}: {error}")))?;
    }
    global.print_verbatim(&result, || result.text())
}

/// Writes a file beside `file` and renames it, so that a reader sees the old text or the new.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    let metadata = fs::metadata(file)?;
    let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let mut new = tempfile::Builder::new().prefix(".ringctl-").tempfile_in(folder)?;
    new.write_all(text.as_bytes())?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt as _, fchown};
        // Only root may give a file away. For anyone else it becomes theirs, as with any editor.
        fchown(new.as_file(), Some(metadata.uid()), Some(metadata.gid())).ok();
    }
    new.as_file().set_permissions(metadata.permissions())?;
    new.as_file().sync_all()?;
    new.persist(file).map(drop).map_err(|failure| failure.error)
}
