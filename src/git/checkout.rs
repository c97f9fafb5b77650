//! A private copy of main's files, less `state_dir`, for stages, checks and validators to run in.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::Oid;
use tempfile::TempDir;

use super::{Repo, Snapshot};
use crate::disk::cannot_write;
use crate::error::Result;

/// Removed when dropped.
pub struct Checkout {
    /// What it holds. Commits that change only `state_dir` give the same tree.
    pub tree: Oid,
    files: PathBuf,
    _folder: TempDir,
}

impl Checkout {
    pub fn tree_of(repo: &Arc<Repo>, commit: Oid, state_dir: &str) -> Result<Oid> {
        repo.tree_with(Snapshot::of(repo, commit)?.tree, &[(state_dir, None)])
    }

    /// `owner` starts the folder's name, so that [`Checkout::sweep`] can find it after a crash.
    pub fn new(repo: &Repo, tree: Oid, owner: &str) -> Result<Self> {
        let failed = |cause| cannot_write(&std::env::temp_dir(), &cause);
        let folder = tempfile::Builder::new()
            .prefix(&format!("ringctl-{owner}-"))
            .tempdir()
            .map_err(failed)?;
        let files = folder.path().join("main");
        std::fs::create_dir(&files).map_err(failed)?;
        let git_dir = repo.libgit2().path().to_owned();
        let git = super::Git::at(&files).env("GIT_DIR", git_dir).env("GIT_WORK_TREE", &files);
        let settings = [
            "core.sparseCheckout=false",
            "core.fsmonitor=false",
            "core.splitIndex=false",
            "submodule.recurse=false",
        ];
        git.env("GIT_INDEX_FILE", folder.path().join("index"))
            .args(settings.iter().flat_map(|setting| ["-c", setting]))
            .args(["read-tree", "--reset", "-u", &tree.to_string()])
            .run()
            .map_err(|error| error.context("cannot check main out"))?;
        Ok(Self { tree, files, _folder: folder })
    }

    pub fn path(&self) -> &Path {
        &self.files
    }

    /// Removes what a killed process of this owner left. Call it only while holding its lock.
    pub fn sweep(owner: &str) {
        let left = std::fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
        for entry in left.filter(|entry| {
            entry.file_name().to_string_lossy().starts_with(&format!("ringctl-{owner}-"))
        }) {
            std::fs::remove_dir_all(entry.path()).ok();
        }
    }
}
