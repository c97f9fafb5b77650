//! `--from-commit`: turns what a commit did to files into an update's parts.

use std::collections::BTreeSet;

use crate::document::{Contents, Edits, File, Rewrite};
use crate::error::{Error, Result};
use crate::fleet::owners::Owner;
use crate::fleet::{FileRef, Fleet, Target, TargetId, secrets};
use crate::request::quote;
use crate::rollout::cell::view::CellView;
use crate::rollout::expand::shared;
use crate::state::{Part, World};
use crate::words::names;

/// A file that a commit has changed. `None` is absent.
#[derive(Clone, Debug)]
pub struct Committed {
    pub path: String,
    pub before: Option<Contents>,
    pub after: Option<Contents>,
}

/// A part for each file that main does not yet hold as the commit left it.
pub fn parts(world: &World, commit: &[Committed]) -> Result<Vec<Part>> {
    let mut files = Vec::new();
    for file in commit {
        files.extend(rebased(world, file)?);
    }
    let mut after = Fleet::clone(&world.fleet);
    for file in &files {
        after.write(&file.path, file.after.as_ref().map(|contents| contents.bytes.clone()));
    }
    let after = after.resurveyed()?;
    after.require_sound()?;
    keep_the_cells(world, &after, &files)?;
    let (mut parts, mut unowned) = (Vec::new(), Vec::new());
    for file in &files {
        match part(world, &after, file)? {
            Some(part) => parts.push(part),
            None => unowned.push(&file.path),
        }
    }
    if unowned.is_empty() {
        return Ok(parts);
    }
    Err(goes_first(Error::refused(format!(
        "no pattern gives {} to a cell or a ring",
        names(&unowned)
    )))
    .hint("or, if it is a cell's or a ring's, add it to `files` or `shared` under [fleet]"))
}

fn goes_first(error: Error) -> Error {
    error.hint("merge that part first, in an ordinary MR; once main holds it as the commit does, it no longer counts")
}

/// Where a file is now. Quarantine may keep a model elsewhere.
pub fn path_on_main(world: &World, path: &str) -> Result<String> {
    Ok(match world.fleet.owner(path)? {
        Owner::Model(name) => world.fleet.target(&name)?.require_model()?.path.clone(),
        _ => path.to_owned(),
    })
}

/// What the commit does to the file as main has it now. `None` if that is nothing.
fn rebased(world: &World, file: &Committed) -> Result<Option<Committed>> {
    let (config, fleet) = (&world.config, &world.fleet);
    let path = path_on_main(world, &file.path)?;
    let own = fleet.file_at(&path, fleet.files.parse(config, &path))?;
    let edits = Edits::of_file(rewrite(&own, file));
    let applied = own.apply(&edits, &|_| false);
    let applied = applied.map_err(|error| secrets::without_source(config, error).context(&path))?;
    let after = applied.map_or(own.contents.clone(), |applied| applied.file.contents);
    Ok((after != own.contents).then_some(Committed { path, before: own.contents, after }))
}

fn rewrite(own: &File, file: &Committed) -> Rewrite {
    Rewrite::between(own.format, file.before.clone(), file.after.clone())
}

/// Adding, moving and removing a cell each have a command, which runs the stages that it takes.
fn keep_the_cells(world: &World, after: &Fleet, files: &[Committed]) -> Result<()> {
    let refused = |what: String, command: String| {
        Err(Error::refused(format!("the commit {what}, which takes a command of its own"))
            .hint(format!("leave that out of the commit, and run: ringctl cell {command}")))
    };
    let paths: BTreeSet<_> =
        files.iter().filter(|file| file.before.is_none()).map(|file| file.path.as_str()).collect();
    for target in after.cells() {
        let (name, ring) = (&target.name.cell, world.config.ring_name(target.ring));
        let (quoted, to) = (quote(name), quote(ring));
        let has_a_new_model =
            || after.on(name).any(|other| other.path().is_some_and(|item| paths.contains(item)));
        match world.fleet.cell(name) {
            Err(_) => {
                return refused(
                    format!("adds the cell {name}"),
                    format!("add {quoted} --ring {to} --from CELL"),
                );
            }
            Ok(was) if was.ring != target.ring && has_a_new_model() => {
                return refused(
                    format!("moves {name} to ring {ring}"),
                    format!("move {quoted} --ring {to}"),
                );
            }
            Ok(_) => {}
        }
    }
    match world.fleet.cells().map(|target| &target.name.cell).find(|name| after.cell(name).is_err()) {
        Some(name) if let Some(path) = renamed_model(world, name, files) => {
            Err(Error::refused(format!("the commit renames the model of {name} to {path}, which `fleet.models` does not match"))
                .hint("add a pattern for the new name first, in an ordinary MR"))
        }
        Some(name) => { refused(format!("removes the cell {name}"), format!("remove {}", quote(name)))
        }
        None => Ok(()),
    }
}

/// A new file that has all but the ending of the cell's model.
fn renamed_model<'a>(world: &World, cell: &str, files: &'a [Committed]) -> Option<&'a str> {
    let (stem, _) = world.fleet.cell(cell).ok()?.path()?.rsplit_once('.')?;
    let mut added =
        files.iter().filter(|file| file.before.is_none()).map(|file| file.path.as_str());
    added.find(|path| path.rsplit_once('.').is_some_and(|(item, _)| item == stem))
}

/// `None` when no pattern owns the file.
fn part(world: &World, after: &Fleet, file: &Committed) -> Result<Option<Part>> {
    let (before, path) = (&*world.fleet, &file.path);
    let edits = Edits::of_file(rewrite(
        &before.file_at(path, before.files.parse(&world.config, path))?,
        file,
    ));
    let fleet = if file.after.is_some() { after } else { before };
    let (name, own) = match fleet.owner(path)? {
        Owner::Nobody => return Ok(None),
        Owner::Model(name) => (name, FileRef::Model),
        Owner::File(name, own) => (name, FileRef::Named(own)),
        Owner::Shared(readers) => {
            if let Some(error) = shared::too_wide(world, path, &readers) {
                return Err(goes_first(error.without_hints()));
            }
            let ring = readers.rings.first().map(|ring| world.config.ring_name(*ring).clone());
            return Ok(Some(Part {
                ring,
                app: readers.app,
                ..Part::new(FileRef::Named(readers.name), edits)
            }));
        }
    };
    let Some(target) = fleet.get(&name) else { return Ok(None) };
    let own = if model(before, &name) == model(after, &name) {
        own
    } else {
        lasting(fleet, target, path).unwrap_or(own)
    };
    let now = before.get(&name).cloned().or_else(|| before.vacant(&name));
    if now.is_none_or(|now| CellView::new(world, &now).path(&own).as_ref() != Ok(path)) {
        return Err(goes_first(Error::refused(format!(
            "{path} has a name that no --file of {name} can say"
        ))));
    }
    Ok(Some(Part { cell: Some(name.cell), app: Some(name.app), ..Part::new(own, edits) }))
}

fn model<'a>(fleet: &'a Fleet, name: &TargetId) -> Option<&'a str> {
    fleet.get(name)?.path()
}

/// A name for the file that holds both before and after its model comes or goes.
fn lasting(fleet: &Fleet, target: &Target, path: &str) -> Option<FileRef> {
    fleet.name_from_the_root(target.file.as_ref()?, path).map(FileRef::Named)
}
