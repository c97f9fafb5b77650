//! The files of the work tree that git does not ignore, committed or not.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::filters::Filters;
use super::{Repo, name_of};
use crate::error::{Error, Result};
use crate::fleet::files::{Bytes, Files, Link, is_listed, not_utf8, symlink};

pub struct WorkTree {
    root: PathBuf,
    paths: BTreeSet<String>,
    /// Those of `paths` that are not UTF-8 on disk.
    misnamed: BTreeSet<String>,
    links: BTreeMap<String, Link>,
    filters: Filters,
}

impl WorkTree {
    pub fn of(repo: &Repo) -> Result<Self> {
        let git = repo.git().args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
        let (paths, misnamed, links) = Default::default();
        let filters = Filters::new(repo, None);
        let mut tree = Self { root: repo.root.clone(), paths, misnamed, links, filters };
        for name in git.output()?.split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
            let name = name.strip_suffix(b"/").unwrap_or(name);
            let (file, path) = (repo.root.join(OsStr::from_bytes(name)), name_of(name));
            let Ok(metadata) = file.symlink_metadata() else { continue };
            // Git lists a folder only when it is a repository of its own.
            if metadata.is_dir() {
                tree.links.insert(path, Link::Submodule);
                continue;
            }
            if str::from_utf8(name).is_err() {
                tree.misnamed.insert(path.clone());
            } else if let Ok(target) = file.read_link() {
                tree.links
                    .insert(path.clone(), Link::Symlink(target.as_os_str().as_bytes().into()));
            }
            tree.paths.insert(path);
        }
        Ok(tree)
    }
}

impl Files for WorkTree {
    fn list(&self, folder: &str, except: Option<&str>) -> Result<Vec<String>> {
        let wanted = |path: &&String| is_listed(path, folder, except);
        Ok(self.paths.iter().filter(wanted).cloned().collect())
    }

    fn read(&self, path: &str) -> Result<Option<Bytes>> {
        let file = self.root.join(path);
        if self.misnamed.contains(path) {
            return Err(not_utf8(path));
        }
        if file.is_symlink() {
            return Err(symlink(path));
        }
        match std::fs::read(file) {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(Error::refused(format!("cannot read {path}: {cause}"))),
        }
    }

    fn links(&self, folder: &str, except: Option<&str>) -> Result<BTreeMap<String, Link>> {
        let wanted = self.links.iter().filter(|(path, _)| is_listed(path, folder, except));
        Ok(wanted.map(|(path, link)| (path.clone(), link.clone())).collect())
    }

    fn filter(&self, path: &str) -> Result<Option<String>> {
        self.filters.of(self, path, || Ok(()))
    }
}
