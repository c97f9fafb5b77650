//! Finds the schemas that the models follow.

use std::collections::{BTreeMap, BTreeSet};

use super::contents;
use super::models::Models;
use crate::document::Format;
use crate::fleet::files::{Files, folder_of};

/// The schemas that describe most of the models' common keys, the closest first.
pub fn fitting<'a>(files: &dyn Files, paths: &'a [String], models: &Models<'_>) -> Vec<&'a str> {
    if models.all.iter().any(|model| model.fields.schema.is_some()) {
        return Vec::new();
    }
    let common = contents::common_keys(models.all.iter().map(|model| &model.keys));
    // A chart's schema is for its merged values, of which a model holds only a part.
    let named = paths.iter().filter(|path| {
        path.contains("schema") && Format::of(path).is_some() && !path.contains("values.schema.")
    });
    let mut found: Vec<_> = named
        .filter_map(|path| {
            let (_, schema) = contents::read(files, path)?;
            let described = schema.roots()[0]["properties"].as_object()?;
            let covered = common.iter().filter(|key| described.contains_key(*key)).count();
            (covered * 2 > common.len()).then_some((std::cmp::Reverse(covered), path.as_str()))
        })
        .collect();
    found.sort();
    found.into_iter().map(|(_, path)| path).collect()
}

/// `schema_urls` for the schemas that models name by URL, where the repository has such a file.
pub fn urls(paths: &[String], models: &Models<'_>) -> BTreeMap<String, String> {
    let named: BTreeSet<_> =
        models.all.iter().filter_map(|model| model.fields.schema.as_deref()).collect();
    let each = named.into_iter().filter(|url| url.contains("://")).filter_map(|url| {
        let (start, name) = url.split('#').next()?.rsplit_once('/')?;
        let mut copies = paths.iter().filter(|path| path.rsplit('/').next() == Some(name));
        let only = copies.next().filter(|_| copies.next().is_none())?;
        Some((format!("{start}/"), folder_of(only).to_owned()))
    });
    each.collect()
}
