//! Reads files whose format nothing has declared yet.

use std::collections::{BTreeMap, BTreeSet};

use crate::document::{Document, Format};
use crate::fleet::files::Files;

/// How many files are read to judge a whole group.
const SAMPLE: usize = 40;

pub type Keys = BTreeSet<String>;

/// The file in the format that its name tells, or else in the first one that finds keys in it.
pub fn read(files: &dyn Files, path: &str) -> Option<(Format, Document)> {
    let bytes = files.read(path).ok()??;
    let parse = |format| Some((format, Document::parse_as(path, Some(format), &bytes).ok()?));
    match Format::of(path) {
        Some(Format::Json) => parse(Format::Json).or_else(|| parse(Format::Jsonc)),
        Some(format) => parse(format),
        None if path.ends_with(".tf") => parse(Format::Hcl),
        None => Format::ALL
            .into_iter()
            .filter_map(parse)
            .find(|(_, document)| !keys(document).is_empty()),
    }
}

/// The top-level keys of all its documents.
pub fn keys(document: &Document) -> Keys {
    let maps = document.roots().iter().filter_map(|root| root.as_object());
    maps.flat_map(|map| map.keys().cloned()).collect()
}

/// Some of the files, evenly spread. One that cannot be read is `None`.
pub fn sample(files: &dyn Files, paths: &[&str]) -> Vec<Option<Document>> {
    let spread = paths.iter().step_by(paths.len().div_ceil(SAMPLE).max(1));
    spread.map(|path| Some(read(files, path)?.1)).collect()
}

/// The keys that more than half of the files have.
pub fn common_keys<'a>(all: impl Iterator<Item = &'a Keys>) -> Keys {
    let (mut counts, mut files) = (BTreeMap::<&String, usize>::new(), 0);
    for keys in all {
        files += 1;
        keys.iter().for_each(|key| *counts.entry(key).or_default() += 1);
    }
    counts.into_iter().filter(|(_, count)| count * 2 > files).map(|(key, _)| key.clone()).collect()
}

/// Whether a file has at least half of the common keys.
pub fn is_alike(keys: &Keys, common: &Keys) -> bool {
    !common.is_empty() && keys.intersection(common).count() * 2 >= common.len()
}

/// Whether the files are parts of one thing, as a Deployment and its Service are. Flux's
/// Kustomizations are too: they only point at what is deployed.
pub fn are_parts(sample: &[Option<Document>]) -> bool {
    let objects = sample.iter().flatten().map(|document| &document.roots()[0]);
    let kinds: BTreeSet<_> = objects
        .filter(|root| root["apiVersion"].is_string())
        .filter_map(|root| root["kind"].as_str())
        .collect();
    kinds.len() > 1 || kinds.contains("Kustomization")
}
