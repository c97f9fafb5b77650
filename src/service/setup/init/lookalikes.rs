//! Finds fleets whose names give nothing away, by their many files of one shape.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::evidence::{Evidence, ModelPattern};
use super::names::Holds;
use super::siblings::ending_of;
use super::tree::FolderTree;
use super::{contents, names};
use crate::config::pattern::Placeholder;
use crate::fleet::files::Files;

/// Only the largest groups are read.
const MOST_GROUPS: usize = 12;

/// `claimed` are the files that names have explained already.
pub fn candidates<'a>(
    files: &dyn Files,
    root: &FolderTree<'a>,
    claimed: &HashSet<&str>,
) -> Vec<ModelPattern<'a>> {
    let mut groups = BTreeMap::new();
    gather(root, &mut groups);
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.retain(|(_, paths)| {
        paths.iter().filter(|item| claimed.contains(*item)).count() * 2 < paths.len()
    });
    groups.retain(|(_, paths)| paths.len() > 1);
    groups.sort_by_key(|(_, paths)| std::cmp::Reverse(paths.len()));
    let candidates = groups.into_iter().filter_map(|(mut text, paths)| {
        if text.ends_with("{cell}") {
            text += ending_of(paths.iter().copied());
        }
        with_apps(ModelPattern::new(&text, paths, Evidence::Shape)?)
    });
    candidates.take(MOST_GROUPS).filter(|candidate| are_alike(files, &candidate.paths)).collect()
}

fn gather<'a>(tree: &FolderTree<'a>, groups: &mut BTreeMap<String, Vec<&'a str>>) {
    for (name, path) in tree.files.iter().filter(|(name, _)| name.contains('.')) {
        let parts: Vec<_> = path.split('/').collect();
        // These are the defaults of charts, or the code of modules.
        let is_source = *name == "main.tf" || parts.iter().any(|item| item.ends_with("charts"));
        let tails = [
            &["{cell}"][..],
            &["{ring}", "{cell}"],
            &["{cell}", name],
            &["{ring}", "{cell}", name],
        ];
        for tail in tails.into_iter().filter(|_| !is_source) {
            if let Some(fixed) = parts.len().checked_sub(tail.len()) {
                groups.entry([&parts[..fixed], tail].concat().join("/")).or_default().push(path);
            }
        }
    }
    let folders = tree.members().filter(|(name, _)| !names::is_aside(name));
    folders.for_each(|(_, tree)| gather(tree, groups));
}

/// Finds the apps among the names: those in a folder such as `apps`, and those that repeat in
/// every folder. `None` if what would be the cells are apps, or the rings are each one cell's own.
fn with_apps(candidate: ModelPattern<'_>) -> Option<ModelPattern<'_>> {
    let text = candidate.pattern.text();
    let folder = candidate.pattern.folder().rsplit('/').next();
    let is_in_apps = folder.and_then(Holds::of) == Some(Holds::Apps);
    if !candidate.pattern.has(Placeholder::Ring) {
        return (!is_in_apps).then_some(candidate);
    }
    let (mut folders, mut names) = (BTreeMap::<_, usize>::new(), BTreeSet::new());
    for found in candidate.matches() {
        *folders.entry(found.ring).or_default() += 1;
        names.insert(found.cell);
    }
    // A stray file in a second folder does not make rings of the two.
    let are_rings = folders.values().filter(|files| **files > 1).count() > 1;
    let text = match (folders.len(), names.len()) {
        (_, 2..) if is_in_apps => text.replace("{ring}", "{app}"),
        (2.., names @ 2..) if names * 2 <= candidate.paths.len() => {
            text.replace("{cell}", "{app}").replace("{ring}", "{cell}")
        }
        (folders, names) if are_rings && names > folders => return Some(candidate),
        _ => return None,
    };
    ModelPattern::new(&text, candidate.paths, Evidence::Shape)
}

fn are_alike(files: &dyn Files, paths: &[&str]) -> bool {
    let sample = contents::sample(files, paths);
    let keys: Vec<_> = sample.iter().flatten().map(contents::keys).collect();
    let common = contents::common_keys(keys.iter());
    let alike = keys.iter().filter(|item| contents::is_alike(item, &common));
    let is_one_kind = paths.iter().all(|path| path.contains("kustomization."));
    alike.count() * 2 > sample.len() && (is_one_kind || !contents::are_parts(&sample))
}
