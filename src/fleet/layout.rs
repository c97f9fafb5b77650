//! Which files are cells, what they are called, and which ring has them.

use super::files::{beside, is_under};
use super::{Cell, CellName};
use crate::config::Config;
use crate::config::pattern::inside_repository;
use crate::config::ring::Ring;
use crate::document::{Document, Format};
use crate::error::{Error, Exit, Result};

/// What a file is to the fleet.
pub enum Placement {
    Cell(Cell),
    /// It matches `fleet.models`, but no ring takes it.
    Stray(Error),
    Unrelated,
}

/// `read` gives the file's content, which only rings by `where` need.
pub fn place(config: &Config, path: &str, read: impl Fn() -> Result<Document>) -> Placement {
    let fleet = &config.fleet;
    let ours = path == config.file
        || is_under(path, config.state_dir())
        || fleet.quarantine_dir.as_ref().is_some_and(|folder| is_under(path, &folder.0))
        || config.validate.schema.as_ref().is_some_and(|schema| schema.0 == path);
    let Some(found) = fleet.models.matches(path).filter(|_| !ours) else {
        return Placement::Unrelated;
    };
    let any_extension = fleet.models.text().ends_with('*') || fleet.models.text().ends_with('}');
    if fleet.exclude.iter().any(|glob| glob.takes_in(path))
        || (any_extension && config.format_of(path).is_none())
    {
        return Placement::Unrelated;
    }
    let name = fleet.name.replace("{ring}", found.ring.unwrap_or_default());
    let name = CellName::from(&*name.replace("{cell}", found.cell));
    let mut document = None;
    let mut unsure = None;
    for (position, ring) in config.rings.iter().enumerate() {
        let named = match (&ring.cells, found.ring) {
            (Some(globs), _) => globs.iter().any(|glob| glob.matches(&name)),
            (None, Some(folder)) if !ring.selects() => folder == &*ring.name,
            (None, _) => true,
        };
        if !named {
            continue;
        }
        if !ring.having.is_empty() {
            match document.get_or_insert_with(&read) {
                Ok(document) if has_fields(document, ring) => {}
                Ok(_) => continue,
                // The outermost ring that could have it stops changes there, and none sooner.
                Err(_) => {
                    unsure = Some(position);
                    continue;
                }
            }
        }
        return Placement::Cell(Cell::new(name, position, path.to_owned()));
    }
    match unsure {
        Some(position) => Placement::Cell(Cell::new(name, position, path.to_owned())),
        None => Placement::Stray(
            Error::refused(format!("{path} matches `fleet.models` but is in no ring"))
                .hint("no change reaches it; give it a ring, or leave it out with `fleet.exclude`"),
        ),
    }
}

fn has_fields(document: &Document, ring: &Ring) -> bool {
    ring.having.iter().all(|(path, wanted)| match wanted.as_str() {
        Some(text) => document.holds(path, text),
        None => {
            document.get(path).as_deref() == Some(wanted)
                || document.holds(path, &wanted.to_string())
        }
    })
}

/// Refuses a `--file` that would not be each cell's own.
pub fn check_file(config: &Config, file: &str) -> Result<()> {
    inside_repository(file)?;
    // A glob is matched against each cell's own path, when that file is read.
    if Format::of(file).is_none() && config.fleet.formats.is_empty() {
        return Err(Format::unknown(file).with_exit(Exit::Usage));
    }
    if !file.contains("{cell}") && !config.fleet.models.folder_per_cell() {
        return Err(Error::usage(format!(
            "cells share their folder, so they would share `{file}`"
        ))
        .hint("name each cell's own file with {cell}, as in --file 'values/{cell}.yaml'"));
    }
    Ok(())
}

/// The path of the cell's model, or of its `--file`: beside the model, or from the repository's
/// root when it has both a folder and `{cell}` in it.
pub fn file_of(config: &Config, cell: &Cell, file: Option<&str>) -> String {
    let Some(file) = file else { return cell.path.clone() };
    let found = config.fleet.models.matches(&cell.home);
    let ring = found.as_ref().and_then(|found| found.ring).unwrap_or(config.ring_name(cell.ring));
    let stem = found.as_ref().map_or(&*cell.name, |found| found.cell);
    let filled = file.replace("{ring}", ring).replace("{cell}", stem);
    let from_root = file.contains("{cell}") && file.contains('/');
    let path = beside(if from_root { "" } else { &cell.home }, &filled);
    if path == cell.home { cell.path.clone() } else { path }
}

/// Where a cell's model lies in the quarantine folder. No glob of `fleet.formats` follows it
/// there, so its ending must tell its format.
pub fn quarantined_path(config: &Config, folder: &str, cell: &Cell) -> String {
    let ending = match config.format_of(&cell.home) {
        Some(format) if Format::of(&cell.home) != Some(format) => Some(format.name()),
        _ => std::path::Path::new(&cell.home).extension().and_then(|own| own.to_str()),
    };
    let path = format!("{folder}/{}", cell.name);
    ending.map_or(path.clone(), |ending| format!("{path}.{ending}"))
}
