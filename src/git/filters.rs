//! Which files git stores through a filter, such as git-crypt or LFS.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use git2::{AttrCheckFlags, AttrValue, Index, Oid, Repository};

use super::Repo;
use crate::error::Result;
use crate::fleet::files::{Files, beside, folder_of};

pub struct Filters {
    git_dir: PathBuf,
    root: PathBuf,
    /// The tree whose `.gitattributes` count. `None` for those of the work tree.
    tree: Option<Oid>,
    /// Whether the clone's own attributes name a filter.
    in_clone: bool,
    /// By folder: whether its attributes name one. Most name none, and asking libgit2 is slow.
    mentioned: Mutex<HashMap<String, bool>>,
    repository: Mutex<Option<Repository>>,
}

fn mentions_filter(attributes: &[u8]) -> bool {
    String::from_utf8_lossy(attributes).contains("filter=")
}

impl Filters {
    pub fn new(repo: &Repo, tree: Option<Oid>) -> Self {
        let own = std::fs::read(repo.common.join("info/attributes"));
        Self {
            git_dir: repo.libgit2().path().to_owned(),
            root: repo.root.clone(),
            tree,
            in_clone: own.is_ok_and(|bytes| mentions_filter(&bytes)),
            mentioned: Mutex::default(),
            repository: Mutex::default(),
        }
    }

    /// `prepare` is called before libgit2 first reads the tree.
    pub fn of(
        &self,
        files: &dyn Files,
        path: &str,
        prepare: impl Fn() -> Result<()>,
    ) -> Result<Option<String>> {
        if !self.mentioned_above(files, path) && !self.in_clone {
            return Ok(None);
        }
        let mut opened = self.repository.lock().unwrap_or_else(PoisonError::into_inner);
        let repository = opened.take().map_or_else(|| prepare().and_then(|()| self.open()), Ok)?;
        let source = match self.tree {
            Some(_) => AttrCheckFlags::INDEX_ONLY,
            None => AttrCheckFlags::FILE_THEN_INDEX,
        };
        let value = opened.insert(repository).get_attr_bytes(Path::new(path), "filter", source)?;
        Ok(match AttrValue::from_bytes(value) {
            AttrValue::String(name) if !name.is_empty() => Some(name.to_owned()),
            _ => None,
        })
    }

    fn mentioned_above(&self, files: &dyn Files, path: &str) -> bool {
        let folder = folder_of(path);
        let mentioned = || self.mentioned.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = mentioned().get(folder) {
            return *known;
        }
        let own = files.read(&beside(path, ".gitattributes"));
        // Every file on the way is read, since libgit2 skips one that a partial clone lacks.
        let above = !folder.is_empty() && self.mentioned_above(files, folder);
        let found = above || matches!(own, Ok(Some(bytes)) if mentions_filter(&bytes));
        mentioned().insert(folder.to_owned(), found);
        found
    }

    /// A handle of its own, whose index is the tree and is only in memory.
    fn open(&self) -> Result<Repository> {
        let repository = super::open::again(&self.git_dir)?;
        repository.set_workdir(&self.root, false)?;
        if let Some(tree) = self.tree {
            let mut index = Index::new()?;
            index.read_tree(&repository.find_tree(tree)?)?;
            repository.set_index(&mut index)?;
        }
        Ok(repository)
    }
}
