//! Edits what chooses a cell's ring, where that is `cells` or `where` and not a folder.

use toml_edit::{Array, DocumentMut, Item};

use super::file_edit::FileEdit;
use super::outcome::NamesItsTarget;
use crate::config::Config;
use crate::config::ring::Ring;
use crate::document::{Document, Edit, Edits, Typing};
use crate::error::{Error, Result};
use crate::fleet::{Target, layout};
use crate::state::World;

/// Whether the target's model has a say in which ring its cell is in.
pub fn decides(world: &World, target: &Target) -> bool {
    let config = &world.config;
    let can_tell = |other: &Target| {
        let model =
            other.file.as_ref().and_then(|file| layout::candidate(config, &file.home)?.ok());
        model.is_some_and(|model| model.decides(config))
    };
    can_tell(target) && !world.fleet.own_target(target).is_some_and(|other| can_tell(other))
}

/// The edits that give a model the fields of the ring's `where`.
pub fn fields(ring: &Ring, model: &Document) -> Edits {
    let wanted = ring.having.iter().filter(|_| !layout::has_fields(model, ring));
    let list =
        wanted.map(|(path, value)| Edit::Set { path: path.clone(), value: value.to_string() });
    Edits { list: list.collect(), create: true, typing: Typing::Json, ..Edits::default() }
}

/// The config that puts the target's cell in its ring, and the edit to it, unless main's does so.
///
/// The name leaves the `cells` of other rings and joins this one's. An inner ring that still fits
/// the cell, by a glob or by `where`, gets it in `except`.
pub fn config(
    world: &World,
    target: &Target,
    model: &Document,
) -> Result<Option<(Config, FileEdit)>> {
    let (file, ring) = (&world.config.file, target.ring);
    let placed = |config: &Config| layout::ring_at(config, target.path()?, || Ok(model.clone()));
    if placed(&world.config) == Some(ring) {
        return Ok(None);
    }
    let refused = || {
        let name = world.config.ring_name(ring);
        Error::refused(format!("{file} would not put {} in ring {name}", target.name.cell))
            .caused_by(NamesItsTarget)
            .hint(format!(
                "make the `cells`, `where` and `except` of ring {name} take it in, then ask again"
            ))
    };
    let before = world.fleet.files.require(file)?;
    let text = String::from_utf8_lossy(&before);
    let mut toml: DocumentMut = text.parse().map_err(|_| refused())?;
    let name = globset::escape(&target.name.cell);
    for other in 0..world.config.rings.len() {
        strike(&mut toml["ring"][other], if other == ring { "except" } else { "cells" }, &name);
    }
    let listed = world.config.rings[ring].cells.as_ref();
    if listed.is_some_and(|globs| !globs.iter().any(|glob| glob.matches(&target.name.cell))) {
        list(&mut toml["ring"][ring], "cells", &name);
    }
    loop {
        // The writer ends every line with LF, and drops a byte order mark.
        let mark = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let after =
            format!("{mark}{}", toml.to_string().replace("\r\n", "\n").replace('\n', ending));
        let config = Config::parse(file, after.as_bytes())?;
        match placed(&config) {
            Some(other) if other < ring => list(&mut toml["ring"][other], "except", &name),
            Some(other) if other == ring => {
                let edit = FileEdit {
                    edited: false,
                    ..FileEdit::edit(file, before.clone(), after.as_bytes().into())
                };
                return Ok(Some((config, edit)));
            }
            _ => return Err(refused()),
        }
    }
}

fn strike(ring: &mut Item, key: &str, name: &str) {
    let names = ring.as_table_like_mut().and_then(|ring| ring.get_mut(key)?.as_array_mut());
    let Some(names) = names else { return };
    let first = names.get(0).map(|value| value.decor().clone());
    names.retain(|value| value.as_str() != Some(name));
    if let (Some(value), Some(prefix)) =
        (names.get_mut(0), first.as_ref().and_then(|item| item.prefix()))
    {
        value.decor_mut().set_prefix(prefix.clone());
    }
}

/// In a list that has a name on each line, the new one gets a line too.
fn list(ring: &mut Item, key: &str, name: &str) {
    let Some(names) = ring[key].or_insert(toml_edit::value(Array::new())).as_array_mut() else {
        return;
    };
    let last = names.iter().last().and_then(|value| value.decor().prefix()?.as_str());
    match last.and_then(|prefix| prefix.rfind('\n').map(|at| prefix[at..].to_owned())) {
        Some(indent) => names.push_formatted(toml_edit::Value::from(name).decorated(indent, "")),
        None => names.push(name),
    }
}
