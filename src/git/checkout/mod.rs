//! A private copy of main's files, less `state_dir`, for stages, checks and validators to run in.

mod lending;

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use git2::{ObjectType, Oid, Repository, Tree, TreeWalkMode, TreeWalkResult};
use tempfile::TempDir;

pub use self::lending::{Checkouts, Loan};
use super::{Git, Repo, Snapshot, open};
use crate::disk::cannot_write;
use crate::error::Result;
use crate::state::FileChange;

/// Whatever the user's own settings, git must write every file and notice every change.
const SETTINGS: [&str; 7] = [
    "core.sparseCheckout=false",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "core.fileMode=true",
    "core.trustctime=true",
    "submodule.recurse=false",
];

/// Removed when dropped.
pub struct Checkout {
    /// What it holds. Commits that change only `state_dir` give the same tree.
    tree: Oid,
    files: PathBuf,
    folder: TempDir,
    /// For each copy, where the user's clone has the original.
    origins: BTreeMap<PathBuf, PathBuf>,
}

impl Checkout {
    pub fn tree_of(repo: &Arc<Repo>, commit: Oid, state_dir: &str) -> Result<Oid> {
        repo.tree_without(Snapshot::of(repo, commit)?.tree, state_dir)
    }

    /// `owner` starts the folder's name, so that [`Checkout::sweep`] can find it after a crash.
    pub fn new(repo: &Repo, tree: Oid, owner: &str) -> Result<Self> {
        Self::empty(tree, owner)?.reset(repo, tree)
    }

    /// What a commit of `files` on top of `parent` would hold, modes and submodules included.
    pub fn tree_after(
        repo: &Arc<Repo>,
        parent: Oid,
        files: &BTreeMap<String, FileChange>,
        state_dir: &str,
    ) -> Result<Oid> {
        repo.tree_without(repo.tree_after(parent, files)?, state_dir)
    }

    /// A copy of [`Checkout::tree_after`].
    pub fn after(
        repo: &Arc<Repo>,
        parent: Oid,
        files: &BTreeMap<String, FileChange>,
        state_dir: &str,
        owner: &str,
    ) -> Result<Self> {
        let tree = Self::tree_after(repo, parent, files, state_dir)?;
        let origins = files.iter().filter_map(|(path, file)| {
            Some((repo.root.join(path), repo.root.join(file.origin.as_ref()?)))
        });
        Self { origins: origins.collect(), ..Self::empty(tree, owner)? }.reset(repo, tree)
    }

    fn empty(tree: Oid, owner: &str) -> Result<Self> {
        let failed = |cause| cannot_write(&std::env::temp_dir(), &cause);
        let folder = tempfile::Builder::new()
            .prefix(&format!("ringctl-{owner}-"))
            .tempdir()
            .map_err(failed)?;
        let files = folder.path().join("main");
        fs::create_dir(&files).map_err(failed)?;
        Ok(Self { tree, files, folder, origins: BTreeMap::new() })
    }

    pub fn path(&self) -> &Path {
        &self.files
    }

    /// Makes it hold `tree` and nothing else. Only files that differ are written.
    fn reset(self, repo: &Repo, tree: Oid) -> Result<Self> {
        // A handle of its own, as the shared one would be locked for the whole walk.
        let repository = open::again(&git_dir(repo))?;
        repo.fetch_files(tree)?;
        let root = repository.find_tree(tree)?;
        prune(&repository, &root, &self.files)
            .map_err(|cause| cannot_write(&self.files, &cause))?;
        read_tree(repository.path(), &self.files, &self.index(), &[tree])?;
        self.fill_submodules(&root, &repo.root, &self.files)?;
        Ok(Self { tree, ..self })
    }

    /// Writes the files that have changed on main, and leaves what commands have done to the rest.
    fn advance(self, repo: &Repo, tree: Oid) -> Result<Self> {
        fs::metadata(&self.files).map_err(|cause| cannot_write(&self.files, &cause))?;
        if tree != self.tree {
            repo.fetch_files(tree)?;
            read_tree(&git_dir(repo), &self.files, &self.index(), &[self.tree, tree])?;
        }
        Ok(Self { tree, ..self })
    }

    fn index(&self) -> PathBuf {
        self.folder.path().join("index")
    }

    /// Fills those submodules whose commit the user's `clone` has. Nothing is fetched.
    fn fill_submodules(&self, tree: &Tree, clone: &Path, folder: &Path) -> Result<()> {
        if tree.get_name(".gitmodules").is_none() {
            return Ok(());
        }
        let mut links = Vec::new();
        tree.walk(TreeWalkMode::PreOrder, |parent, entry| {
            if entry.kind() == Some(ObjectType::Commit) {
                let name = std::ffi::OsStr::from_bytes(entry.name_bytes());
                links.push((Path::new(parent).join(name), entry.id()));
            }
            TreeWalkResult::Ok
        })?;
        for (path, commit) in links {
            let (clone, folder) = (clone.join(&path), folder.join(&path));
            let clone = self.origins.get(&clone).unwrap_or(&clone);
            fs::create_dir_all(&folder).map_err(|cause| cannot_write(&folder, &cause))?;
            let Ok(module) = open::at(clone) else { continue };
            let Ok(tree) = module.find_commit(commit).and_then(|item| item.tree()) else {
                continue;
            };
            let index = self.folder.path().join("submodule-index");
            read_tree(module.path(), &folder, &index, &[tree.id()])?;
            fs::remove_file(&index).map_err(|cause| cannot_write(&index, &cause))?;
            self.fill_submodules(&tree, clone, &folder)?;
        }
        Ok(())
    }

    /// Removes what a killed process of this owner left. Call it only while holding its lock.
    pub fn sweep(owner: &str) {
        let left = fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
        for entry in left.filter(|entry| {
            entry.file_name().to_string_lossy().starts_with(&format!("ringctl-{owner}-"))
        }) {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
}

fn git_dir(repo: &Repo) -> PathBuf {
    repo.libgit2().path().to_owned()
}

/// With one tree, writes what differs from it. With two, writes what differs between them.
fn read_tree(git_dir: &Path, files: &Path, index: &Path, trees: &[Oid]) -> Result<()> {
    let git = Git::at(files).env("GIT_DIR", git_dir).env("GIT_WORK_TREE", files);
    let read = (git.env("GIT_INDEX_FILE", index))
        .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
        .args(["read-tree", "--reset", "-u"])
        .args(trees.iter().map(Oid::to_string))
        .run();
    read.map(drop).map_err(|error| error.context("cannot check main out"))
}

/// Removes all that `tree` lacks. `git clean` would spare a `.git`, and the inside of submodules.
fn prune(repository: &Repository, tree: &Tree, folder: &Path) -> io::Result<()> {
    for found in fs::read_dir(folder)? {
        let found = found?;
        let entry = tree.get_name_bytes(found.file_name().as_bytes());
        match (entry.as_ref().map(|entry| (entry.kind(), entry.id())), found.file_type()?.is_dir())
        {
            (Some((Some(ObjectType::Tree), id)), true) => {
                let inner = repository.find_tree(id).map_err(io::Error::other)?;
                prune(repository, &inner, &found.path())?;
            }
            (Some((Some(ObjectType::Blob), _)), false) => {}
            (_, true) => fs::remove_dir_all(found.path())?,
            (_, false) => fs::remove_file(found.path())?,
        }
    }
    Ok(())
}
