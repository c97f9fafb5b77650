//! The files that could be models, by folder.

use std::collections::BTreeMap;

use super::names;

#[derive(Default)]
pub struct FolderTree<'a> {
    /// Each file's name, and its path from the root.
    pub files: Vec<(&'a str, &'a str)>,
    pub folders: BTreeMap<&'a str, FolderTree<'a>>,
}

impl<'a> FolderTree<'a> {
    pub fn of(paths: &'a [String]) -> Self {
        let mut root = Self::default();
        for path in paths {
            let mut folders = path.split('/');
            let name = folders.next_back().unwrap_or_default();
            if names::may_be_a_model(name) && can_be_in_a_pattern(path) {
                let tree =
                    folders.fold(&mut root, |tree, item| tree.folders.entry(item).or_default());
                tree.files.push((name, path));
            }
        }
        root
    }

    /// The folders that may be an environment, a cell or an app. `test` is one only beside others.
    pub fn members(&self) -> impl Iterator<Item = (&'a str, &Self)> {
        let fits = |name: &str| {
            !names::is_shared(name)
                && name != "secrets"
                && (!names::is_aside(name) || names::Maturity::of(name).is_some())
        };
        self.folders.iter().map(|(name, tree)| (*name, tree)).filter(move |(name, _)| fits(name))
    }
}

/// Patterns have no way to escape their own signs.
pub fn can_be_in_a_pattern(path: &str) -> bool {
    !path.contains(['{', '}', '*', '\\'])
}
