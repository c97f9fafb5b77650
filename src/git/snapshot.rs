//! The files of one commit. Folders are read when first needed.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock};

use git2::{FileMode, Oid};

use super::filters::Filters;
use super::{LARGEST_FILE, Repo, name_of};
use crate::error::{Error, Result};
use crate::fleet::files::{Bytes, Files, Link, folder_of, not_utf8, symlink};

type Folder = BTreeMap<String, Entry>;

#[derive(Clone, Copy)]
struct Entry {
    id: Oid,
    mode: i32,
    /// Its name, or that of a folder above it, is not UTF-8.
    misnamed: bool,
}

impl Entry {
    fn is(self, mode: FileMode) -> bool {
        self.mode == i32::from(mode)
    }
}

pub struct Snapshot {
    repo: Arc<Repo>,
    pub(super) tree: Oid,
    folders: RwLock<HashMap<String, Arc<Folder>>>,
    filters: Filters,
}

impl Snapshot {
    pub fn of(repo: &Arc<Repo>, commit: Oid) -> Result<Self> {
        let tree = repo.libgit2().find_commit(commit)?.tree_id();
        let filters = Filters::new(repo, Some(tree));
        Ok(Self { repo: repo.clone(), tree, folders: RwLock::default(), filters })
    }

    /// Empty when there is no such folder.
    fn folder(&self, path: &str) -> Result<Arc<Folder>> {
        if let Some(known) = self.folders.read().unwrap_or_else(PoisonError::into_inner).get(path) {
            return Ok(known.clone());
        }
        let tree = match path {
            "" => Some((self.tree, false)),
            _ => self
                .find(path)?
                .filter(|entry| entry.is(FileMode::Tree))
                .map(|entry| (entry.id, entry.misnamed)),
        };
        let mut folder = Folder::new();
        if let Some((tree, misnamed)) = tree {
            if self.repo.is_partial() && self.repo.libgit2().find_tree(tree).is_err() {
                self.repo.fetch_missing([tree])?;
            }
            let repository = self.repo.libgit2();
            let tree = repository.find_tree(tree)?;
            let named = |entry: git2::TreeEntry<'_>| {
                let misnamed = misnamed || str::from_utf8(entry.name_bytes()).is_err();
                (
                    name_of(entry.name_bytes()),
                    Entry { id: entry.id(), mode: entry.filemode(), misnamed },
                )
            };
            folder = tree.iter().map(named).collect();
        }
        let mut folders = self.folders.write().unwrap_or_else(PoisonError::into_inner);
        Ok(folders.entry(path.to_owned()).or_insert(Arc::new(folder)).clone())
    }

    /// The object at a path, and its mode.
    pub fn entry(&self, path: &str) -> Result<Option<(Oid, i32)>> {
        Ok(self.find(path)?.map(|entry| (entry.id, entry.mode)))
    }

    fn find(&self, path: &str) -> Result<Option<Entry>> {
        let name = path.rsplit('/').next().unwrap_or(path);
        Ok(self.folder(folder_of(path))?.get(name).copied())
    }

    /// What a partial clone lacks is fetched with the files that are likely to be read next: those
    /// with the same ending, in the same folder at the top of the repository.
    fn bytes(&self, path: &str, id: Oid) -> Result<Bytes> {
        let read = self.fetched(path, id);
        if read.is_ok() || !self.repo.is_partial() {
            return read;
        }
        let top = path.split_once('/').map(|(top, _)| top);
        let near = top.map(|top| self.walk(top, None, |entry| !entry.is(FileMode::Commit)));
        let alike = near
            .transpose()?
            .into_iter()
            .flatten()
            .filter(|(other, _)| Path::new(other).extension() == Path::new(path).extension());
        self.repo.fetch_missing(alike.map(|(_, entry)| entry.id).chain([id]))?;
        self.fetched(path, id)
    }

    fn fetched(&self, path: &str, id: Oid) -> Result<Bytes> {
        self.repo.blob(id)?.ok_or_else(|| {
            Error::refused(format!(
                "{path} is larger than {} MiB, and cannot be read",
                LARGEST_FILE >> 20
            ))
            .hint("a model may have 16 MiB; leave any other file out with `fleet.exclude`")
        })
    }

    /// All under `folder` that is no folder, and is `wanted`.
    fn walk(
        &self,
        folder: &str,
        except: Option<&str>,
        wanted: fn(Entry) -> bool,
    ) -> Result<Vec<(String, Entry)>> {
        let mut found = Vec::new();
        for (name, entry) in self.folder(folder)?.iter() {
            let path = || if folder.is_empty() { name.clone() } else { format!("{folder}/{name}") };
            if !entry.is(FileMode::Tree) {
                found.extend(wanted(*entry).then(|| (path(), *entry)));
            } else if Some(path().as_str()) != except {
                found.extend(self.walk(&path(), except, wanted)?);
            }
        }
        Ok(found)
    }
}

impl Files for Snapshot {
    fn list(&self, folder: &str, except: Option<&str>) -> Result<Vec<String>> {
        let found = self.walk(folder, except, |entry| !entry.is(FileMode::Commit))?;
        Ok(found.into_iter().map(|(path, _)| path).collect())
    }

    fn read(&self, path: &str) -> Result<Option<Bytes>> {
        match self.find(path)? {
            Some(entry) if entry.misnamed => Err(not_utf8(path)),
            Some(entry) if entry.is(FileMode::Link) => Err(symlink(path)),
            Some(entry) if !entry.is(FileMode::Tree) && !entry.is(FileMode::Commit) => {
                self.bytes(path, entry.id).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn links(&self, folder: &str, except: Option<&str>) -> Result<BTreeMap<String, Link>> {
        let is_link = |entry: Entry| {
            !entry.misnamed && (entry.is(FileMode::Link) || entry.is(FileMode::Commit))
        };
        let links = self.walk(folder, except, is_link)?;
        let symlinks = links.iter().filter(|(_, entry)| entry.is(FileMode::Link));
        self.repo.fetch_missing(symlinks.map(|(_, entry)| entry.id))?;
        let described = links.into_iter().map(|(path, entry)| {
            if entry.is(FileMode::Commit) {
                return Ok((path, Link::Submodule));
            }
            let target = self.fetched(&path, entry.id)?;
            Ok((path, Link::Symlink(target)))
        });
        described.collect()
    }

    fn is_executable(&self, path: &str) -> Result<bool> {
        Ok(self.find(path)?.is_some_and(|entry| entry.is(FileMode::BlobExecutable)))
    }

    fn filter(&self, path: &str) -> Result<Option<String>> {
        self.filters.of(self, path, || self.repo.fetch_folders(&[self.tree]))
    }
}
