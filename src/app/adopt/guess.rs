//! Tells the models from the other files of a repository, by their paths and their keys.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::pattern::{Pattern, Slot};

/// A file's top-level keys. `None` when it does not parse.
pub type Shapes<'a> = BTreeMap<&'a str, Option<BTreeSet<String>>>;

pub fn is_template(path: &str) -> bool {
    path.split('/').any(|part| matches!(part.trim_start_matches('_'), "template" | "templates"))
}

/// The pattern that takes in the most files of one shape.
pub fn likeliest(shapes: &Shapes<'_>) -> Option<Pattern> {
    let mut candidates = BTreeMap::<String, Vec<&str>>::new();
    for path in shapes
        .keys()
        .filter(|path| !path.split('/').any(|part| part.starts_with('.')) && !is_template(path))
    {
        let parts: Vec<&str> = path.split('/').collect();
        let name = parts[parts.len() - 1];
        for tail in [
            &["{cell}.*"][..],
            &["{ring}", "{cell}.*"],
            &["{cell}", name],
            &["{ring}", "{cell}", name],
        ] {
            if let Some(fixed) = parts.len().checked_sub(tail.len()) {
                candidates
                    .entry([&parts[..fixed], tail].concat().join("/"))
                    .or_default()
                    .push(path);
            }
        }
    }
    let scored = candidates.into_iter().filter_map(|(mut text, paths)| {
        let alike = alike(shapes, &paths);
        let extensions: BTreeSet<_> =
            alike.iter().filter_map(|path| path.rsplit('.').next()).collect();
        if let (Some(stem), 1, Some(extension)) =
            (text.strip_suffix('*'), extensions.len(), extensions.first())
        {
            text = format!("{stem}{extension}");
        }
        let pattern = Pattern::parse(&text).ok()?;
        let found: Vec<_> = alike.iter().filter_map(|path| pattern.matches(path)).collect();
        let rings: BTreeSet<_> = found.iter().filter_map(|found| found.ring).collect();
        let names: BTreeSet<_> = found.iter().filter_map(|found| found.cell).collect();
        // Folders are rings only if there are several, and they are not each one cell's own.
        let in_rings = rings.len() > 1
            && (names.len() > 1
                || rings
                    .iter()
                    .all(|ring| ring.contains(|c: char| c.is_ascii_digit()) && ring.len() < 3));
        let plausible = !pattern.has(Slot::Ring) || in_rings || text.contains("rings/{ring}");
        (plausible && !found.is_empty()).then(|| {
            (
                (found.len(), text.contains("rings/{ring}"), names.len(), std::cmp::Reverse(text)),
                pattern,
            )
        })
    });
    scored.max_by(|a, b| a.0.cmp(&b.0)).map(|(_, pattern)| pattern)
}

/// The files that have at least half of the keys that most of them have.
pub fn alike<'a>(shapes: &Shapes<'_>, paths: &[&'a str]) -> BTreeSet<&'a str> {
    let mut counts = BTreeMap::<&String, usize>::new();
    paths
        .iter()
        .flat_map(|path| shapes[path].iter().flatten())
        .for_each(|key| *counts.entry(key).or_default() += 1);
    let common: Vec<_> = counts
        .into_iter()
        .filter(|(_, count)| count * 2 > paths.len())
        .map(|(key, _)| key)
        .collect();
    let has_them = |keys: &BTreeSet<String>| {
        !common.is_empty()
            && common.iter().filter(|key| keys.contains(**key)).count() * 2 >= common.len()
    };
    paths.iter().copied().filter(|path| shapes[path].as_ref().is_some_and(has_them)).collect()
}

/// The repository's schema, if it has just one and the models name none of their own.
pub fn schema<'a>(shapes: &Shapes<'a>, cells: &[&str]) -> Option<&'a str> {
    let is_schema = |keys: &BTreeSet<String>| {
        keys.contains("properties") && (keys.contains("$schema") || keys.contains("type"))
    };
    let schemas = shapes.iter().filter(|(path, keys)| {
        path.contains("schema") && !cells.contains(path) && keys.as_ref().is_some_and(is_schema)
    });
    let schemas: Vec<&str> = schemas.map(|(path, _)| *path).collect();
    let own =
        cells.iter().any(|path| shapes[path].as_ref().is_some_and(|keys| keys.contains("$schema")));
    if let ([only], false) = (&schemas[..], own) { Some(only) } else { None }
}
