//! The files that come, go or move when a cell is added, moved, removed or let out of quarantine.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::perform::FileEdit;
use super::task::{Operation, Task, Wave};
use crate::document::{Document, Edits};
use crate::error::{Error, Result};
use crate::fleet::files::{Bytes, Files, Link, folder_of, is_under};
use crate::fleet::layout::{Placement, place};
use crate::fleet::{Cell, CellName};
use crate::state::{Baseline, World};

pub fn creation(
    world: &World,
    name: &CellName,
    ring: &str,
    from: &str,
    edits: &Edits,
) -> Result<Task> {
    let (config, from) = (&world.config, world.fleet.cell(from)?);
    let position = config.ring(ring)?;
    if from.ring != position || from.quarantined {
        let place = if from.quarantined {
            "quarantine".into()
        } else {
            format!("ring {}", config.ring_name(from.ring))
        };
        return Err(Error::refused(format!("{} is in {place}, not in ring {ring}", from.name))
            .hint(
                "copy a cell of the same ring, so that the new one has all that the ring has had",
            ));
    }
    let unusable = |c: char| c.is_control() || "/\\".contains(c);
    if name.trim().is_empty() || name.starts_with('.') || name.contains(unusable) {
        return Err(Error::usage(format!("`{}` cannot name a cell", name.escape_debug()))
            .hint("it becomes part of a file's name, so it has no / and starts with no dot"));
    }
    // NAME is the cell's whole name, which may have the ring's in it.
    let folder =
        config.fleet.models.matches(&from.home).and_then(|found| found.ring).unwrap_or(ring);
    let template = config.fleet.name.replace("{ring}", folder);
    let (before, after) = template.split_once("{cell}").unwrap_or_default();
    let stem = name.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)).unwrap_or(name);
    let path = config.fleet.models.rename(&from.home, folder, stem).unwrap_or_default();
    let cell = Cell::new((&*template.replace("{cell}", stem)).into(), position, path);
    let operation = Operation::Create { from: from.clone(), edits: Arc::new(edits.clone()) };
    Ok(Task { cell: Arc::new(cell), wave: Wave::of(world, from), operation })
}

/// The cell that a model at this path would be, if that is in the ring that was asked for.
pub fn arrival(world: &World, path: &str, document: &Document, ring: usize) -> Result<Cell> {
    let name = world.config.ring_name(ring);
    match place(&world.config, path, || Ok(document.clone())) {
        Placement::Cell(cell) if cell.ring == ring => Ok(cell),
        _ => Err(Error::refused(format!(
            "{} would not put {path} in ring {name}",
            world.config.file
        ))
        .hint(format!("make the `cells` or `where` of ring {name} take it in, then ask again"))),
    }
}

/// Where the model goes in another ring. It stays put when folders do not decide rings.
pub fn path_in(world: &World, cell: &Cell, ring: usize) -> String {
    let models = &world.config.fleet.models;
    let to = &world.config.rings[ring];
    let stem = models.matches(&cell.home).map(|found| found.cell).filter(|_| !to.selects());
    stem.and_then(|stem| models.rename(&cell.home, &to.name, stem)).unwrap_or(cell.home.clone())
}

pub fn refuse_twin(world: &World, cell: &Cell) -> Result<()> {
    match world.fleet.get(&cell.name) {
        Some(twin) => {
            Err(Error::refused(format!("there is already a cell {} at {}", twin.name, twin.path))
                .hint("choose another name"))
        }
        None => Ok(()),
    }
}

/// The model, and the rest of the cell's folder if it has one to itself.
fn own_files(world: &World, cell: &Cell) -> Result<Vec<(String, Option<Link>)>> {
    let mut own = BTreeMap::new();
    if world.config.fleet.models.folder_per_cell() {
        let (files, folder) = (&world.fleet.files, folder_of(&cell.home));
        own.extend(files.list(folder, None)?.into_iter().map(|path| (path, None)));
        own.extend(files.links(folder, None)?.into_iter().map(|(path, link)| (path, Some(link))));
    }
    let model = (cell.path.clone(), own.remove(&cell.path).flatten());
    Ok([model].into_iter().chain(own).collect())
}

/// The documents beside the model in the cell's own folder, as they are now.
pub fn beside(world: &World, cell: &Cell) -> Result<BTreeMap<String, Baseline>> {
    let folder = format!("{}/", folder_of(&cell.home));
    let others = own_files(world, cell)?.into_iter().skip(1).map(|(path, _)| path);
    let others = others.filter(|path| *path != cell.home);
    let documents = others.filter_map(|path| {
        let text = world.fleet.files.parse(&world.config, &path).ok()?;
        Some((path.strip_prefix(&folder)?.to_owned(), Baseline::of(text.text().as_bytes())))
    });
    Ok(documents.collect())
}

/// Copies the cell's files so that its model, which comes first, is at `to`.
pub fn copies(world: &World, cell: &Cell, to: &str) -> Result<Vec<FileEdit>> {
    let each = own_files(world, cell)?.into_iter().map(|(path, link)| {
        let target = match path.strip_prefix(folder_of(&cell.home)) {
            Some(rest) if path != cell.path => format!("{}{rest}", folder_of(to)),
            _ => to.to_owned(),
        };
        let relinked = link.as_ref().map(|link| relink(world, cell, link, &path, &target));
        let bytes = match relinked.transpose()?.flatten() {
            Some(bytes) => bytes,
            None => content(world, &path, link)?,
        };
        copy(world, &path, &target, bytes)
    });
    each.collect()
}

/// The new target of a symlink that is copied from `from` to `to`, if it needs one.
///
/// A link into the cell's own folder leads into the copy's. Any other keeps its text, so that
/// `../ring.tf` means the new ring's file, and is refused if that would break it.
fn relink(world: &World, cell: &Cell, link: &Link, from: &str, to: &str) -> Result<Option<Bytes>> {
    let (Some(old), Some(new)) = (link.target(from), link.target(to)) else { return Ok(None) };
    let (files, home) = (&world.fleet.files, folder_of(&cell.home));
    if is_under(&old, home) && is_under(from, home) && old == new {
        let up = "../".repeat(from[home.len() + 1..].matches('/').count());
        return Ok(Some(format!("{up}{}", &old[home.len() + 1..]).into_bytes().into()));
    }
    let exists = |path: &str| {
        !matches!(files.read(path), Ok(None))
            || files.list(path, None).is_ok_and(|inside| !inside.is_empty())
    };
    let moves_along = old == home || is_under(&old, home);
    if !moves_along && exists(&old) && !exists(&new) {
        return Err(Error::refused(format!(
            "the symlink {from} would lead to {new}, which does not exist"
        ))
        .hint(format!("add {new} first, or point the link at a file that all rings share")));
    }
    Ok(None)
}

/// What git holds of a file or a symlink. A submodule has no bytes: its copy takes its commit.
fn content(world: &World, path: &str, link: Option<Link>) -> Result<Bytes> {
    match link {
        Some(Link::Symlink(target)) => Ok(target),
        Some(Link::Submodule) => Ok(Bytes::default()),
        None => world.fleet.files.require(path),
    }
}

pub fn removals(world: &World, cell: &Cell) -> Result<Vec<FileEdit>> {
    own_files(world, cell)?.into_iter().map(|(path, link)| removal(world, &path, link)).collect()
}

/// Moves one file. Nothing, if it is there already.
pub fn rename(world: &World, from: &str, to: &str) -> Result<Vec<FileEdit>> {
    if from == to {
        Ok(Vec::new())
    } else {
        let bytes = content(world, from, None)?;
        Ok(vec![copy(world, from, to, bytes)?, removal(world, from, None)?])
    }
}

fn copy(world: &World, from: &str, to: &str, bytes: Bytes) -> Result<FileEdit> {
    if world.fleet.files.read(to)?.is_some() {
        return Err(Error::refused(format!("{to} is in the way")).hint("move or remove that file"));
    }
    let filter = world.fleet.files.filter(from)?;
    if let Some(name) =
        filter.as_ref().filter(|_| world.fleet.files.filter(to) != Ok(filter.clone()))
    {
        return Err(Error::refused(format!(
            "{from} is behind the git filter `{name}`, and {to} would not be"
        ))
        .hint("make .gitattributes say the same of both paths"));
    }
    let after = Some(bytes);
    Ok(FileEdit {
        path: to.to_owned(),
        before: None,
        after,
        origin: Some(from.to_owned()),
        edited: false,
    })
}

fn removal(world: &World, path: &str, link: Option<Link>) -> Result<FileEdit> {
    let before = Some(content(world, path, link)?);
    Ok(FileEdit { path: path.to_owned(), before, after: None, origin: None, edited: false })
}
