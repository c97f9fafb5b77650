//! Keeps `.gitmodules` in step when a submodule is copied, moved or removed.

use git2::{FileMode, Oid};

use super::{Repo, Snapshot};
use crate::disk::cannot_write;
use crate::error::Result;
use crate::fleet::files::Files;

pub(super) const GITMODULES: &str = ".gitmodules";

#[derive(Default)]
pub(super) struct Submodules<'a> {
    /// Each with the path that it is a copy of first.
    pub copied: Vec<(&'a str, &'a str)>,
    pub removed: Vec<&'a str>,
}

impl Submodules<'_> {
    /// The new `.gitmodules`, if there is one to change.
    pub fn listing(&self, repo: &Repo, before: &Snapshot) -> Result<Option<(Oid, i32)>> {
        if self.copied.is_empty() && self.removed.is_empty() {
            return Ok(None);
        }
        let Some(old) = before.read(GITMODULES)? else { return Ok(None) };
        let failed = |cause| cannot_write(&std::env::temp_dir(), &cause);
        let folder = tempfile::tempdir().map_err(failed)?;
        let file = folder.path().join(GITMODULES);
        std::fs::write(&file, old).map_err(failed)?;
        let config =
            |args: &[&str]| repo.git().args(["config", "--file"]).args([&file]).args(args).run();
        let listed = config(&["-z", "--list"])?;
        let settings: Vec<_> = listed
            .split('\0')
            .filter_map(|entry| {
                let (name, value) = entry.split_once('\n')?;
                let (section, key) = name.rsplit_once('.')?;
                Some((section, key, value))
            })
            .collect();
        let section_of = |path: &str| {
            settings
                .iter()
                .find(|(_, key, value)| *key == "path" && *value == path)
                .map(|item| item.0)
        };
        for (from, to) in &self.copied {
            let Some(old) = section_of(from) else { continue };
            let mut section = old.to_owned();
            if !self.removed.contains(from) {
                // A submodule that has moved keeps its name, so a path may be taken as one.
                section = format!("submodule.{to}");
                while settings.iter().any(|(taken, ..)| *taken == section) {
                    section.push('_');
                }
                for (_, key, value) in settings.iter().filter(|(item, ..)| *item == old) {
                    config(&["--", &format!("{section}.{key}"), value])?;
                }
            }
            config(&["--", &format!("{section}.path"), to])?;
        }
        let gone =
            self.removed.iter().filter(|path| !self.copied.iter().any(|(from, _)| from == *path));
        for section in gone.filter_map(|path| section_of(path)) {
            config(&["--remove-section", section])?;
        }
        let new = std::fs::read(&file).map_err(failed)?;
        Ok(Some((repo.libgit2().blob(&new)?, FileMode::Blob.into())))
    }
}
