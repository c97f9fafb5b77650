//! Branches under review: fetching them, pushing them, and what merging one would do to main.

use std::cell::Cell;
use std::path::Path;

use git2::{Diff, DiffFile, FileMode, Oid, Repository, Tree};

use super::advance::{await_arrival, pushes_elsewhere, two_urls_hint};
use super::program::FETCH;
use super::{Main, Repo, name_of};
use crate::error::{Error, Result};
use crate::fleet::files::Bytes;
use crate::rollout::edit::file_edit::FileEdit;
use crate::rollout::review::candidate::MergeResult;

/// How much more history a shallow clone asks for, each time that it has too little.
const DEEPER: [&str; 4] = ["--deepen=32", "--deepen=256", "--deepen=4096", "--unshallow"];
const REFS_A_CALL: usize = 200;

/// A file that a merge changes.
pub enum MergedFile {
    /// With its real bytes.
    Plain(FileEdit),
    /// The path of what is, before or after, an executable, a symlink or a submodule.
    Special(String),
}

impl Repo {
    /// The `wanted` files that a clean merge of `head` into `tip` changes.
    pub fn merged_files(
        &self,
        tip: Oid,
        head: Oid,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<MergedFile>> {
        let unclean = || Error::refused(format!("{head:.10} does not merge into main"));
        let base = self.merge_base(tip, head).ok_or_else(unclean)?;
        self.fetch_for_merge(base, tip, head, &wanted)?;
        let repository = self.libgit2();
        let Merge::Clean(diff) = merge(&repository, base, tip, head)? else {
            return Err(unclean());
        };
        let content = |file: &DiffFile<'_>| -> Result<Option<Bytes>> {
            let blob = (!file.id().is_zero()).then(|| repository.find_blob(file.id()));
            Ok(blob.transpose()?.map(|blob| blob.content().into()))
        };
        let mut files = Vec::new();
        for delta in diff.deltas() {
            let sides = [delta.old_file(), delta.new_file()];
            let path = name_of(sides[1].path_bytes().unwrap_or_default());
            if !wanted(&path) {
                continue;
            }
            if sides.iter().all(|side| side.id().is_zero() || side.mode() == FileMode::Blob) {
                let (before, after) = (content(&sides[0])?, content(&sides[1])?);
                files.push(MergedFile::Plain(FileEdit::new(&path, before, after)));
            } else {
                files.push(MergedFile::Special(path));
            }
        }
        Ok(files)
    }

    /// The `wanted` files that the branch changes, and all that merging two sets of edits reads.
    fn fetch_for_merge(
        &self,
        base: Oid,
        tip: Oid,
        head: Oid,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<()> {
        if !self.is_partial() {
            return Ok(());
        }
        self.fetch_folders(&[base, tip, head])?;
        if alone_in_its_files(&self.libgit2(), base, tip, head)?.is_some() {
            return self.fetch_differences([base, head], wanted);
        }
        [head, tip].into_iter().try_for_each(|side| self.fetch_differences([base, side], |_| true))
    }

    pub fn has_commit(&self, commit: Oid) -> bool {
        self.libgit2().find_commit(commit).is_ok()
    }

    /// Whether `commit` is `tip` or in its history, as far as this clone has that.
    pub fn reaches(&self, tip: Oid, commit: Oid) -> bool {
        let found = || self.libgit2().graph_descendant_of(tip, commit) == Ok(true);
        // Only git can be trusted with a no, as for the merge base.
        tip == commit || found() || self.merge_base(tip, commit) == Some(commit)
    }

    pub fn is_shallow(&self) -> bool {
        self.libgit2().is_shallow()
    }

    pub(super) fn merge_base(&self, a: Oid, b: Oid) -> Option<Oid> {
        let parents = self.libgit2().find_commit(b).map(|item| Vec::from_iter(item.parent_ids()));
        if parents == Ok(vec![a]) {
            return Some(a);
        }
        // libgit2 would go by where history ended when the repository was opened.
        self.git().args(["merge-base", &a.to_string(), &b.to_string()]).run().ok()?.parse().ok()
    }
}

impl Main {
    /// Fetches the objects behind the remote's refs, and keeps no ref of them here.
    pub fn fetch_objects(&self, repo: &Repo, refs: &[String]) -> Result<()> {
        refs.chunks(REFS_A_CALL).try_for_each(|part| self.fetch(repo, part))
    }

    /// Fetches more of main's history, and of `source`, until a shallow clone has `enough`.
    pub fn deepen(
        &self,
        repo: &Repo,
        source: Option<&str>,
        enough: impl Fn() -> bool,
    ) -> Result<()> {
        let Some(remote) = &self.remote else { return Ok(()) };
        for deeper in DEEPER {
            if !repo.is_shallow() || enough() {
                break;
            }
            let git = repo.git().args(FETCH).args([deeper, "--", remote]);
            git.args([self.head()]).args(source).may_prompt().run()?;
        }
        Ok(())
    }

    /// What merging `head` into `tip` would do. `source` is the remote's name for `head`.
    pub fn trial_merge(
        &self,
        repo: &Repo,
        tip: Oid,
        head: Oid,
        source: Option<&str>,
        is_document: impl Fn(&str) -> bool,
    ) -> Result<MergeResult> {
        let found = Cell::new(None);
        let base = || {
            found.set(found.get().or_else(|| repo.merge_base(tip, head)));
            found.get()
        };
        self.deepen(repo, source, || base().is_some()).map_err(|error| {
            error.context("cannot fetch the history that the branch shares with main")
        })?;
        let Some(base) = base() else { return Ok(MergeResult::Unrelated) };
        repo.fetch_for_merge(base, tip, head, &is_document)?;
        let repository = repo.libgit2();
        match merge(&repository, base, tip, head)? {
            Merge::Clean(diff) => as_edits(&repository, &diff, is_document),
            Merge::Conflict(paths) => Ok(MergeResult::Conflict(paths)),
        }
    }

    /// Where a branch of the remote is, with its objects fetched.
    pub fn branch_head(&self, repo: &Repo, branch: &str) -> Result<Option<Oid>> {
        let name = format!("refs/heads/{branch}");
        let listed =
            repo.git().args(["ls-remote", "--", self.forge_remote()?, &name]).may_prompt().run()?;
        let found = listed.lines().find_map(|line| line.strip_suffix(&name)?.trim().parse().ok());
        if found.is_some() {
            self.fetch(repo, &[name])?;
        }
        Ok(found)
    }

    /// Points a branch of the remote at `commit`, provided that it is still at `old`.
    pub fn push_branch(
        &self,
        repo: &Repo,
        branch: &str,
        old: Option<Oid>,
        commit: Oid,
    ) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        let old = old.map(|old| old.to_string()).unwrap_or_default();
        let remote = self.forge_remote()?;
        let git = repo.push();
        let git = git.args([&format!("--force-with-lease={name}:{old}"), "--", remote]);
        let mut pushed = git.args([format!("{commit}:{name}")]).run().map(drop);
        if pushes_elsewhere(repo, remote) {
            let arrived = || Ok(self.branch_head(repo, branch)? == Some(commit));
            pushed = pushed
                .and_then(|()| await_arrival(arrived))
                .map_err(|error| error.hint(two_urls_hint(remote)));
        }
        pushed.map_err(|error| error.context(format!("cannot push the branch {branch}")))
    }

    pub fn forge_remote(&self) -> Result<&str> {
        self.remote.as_deref().ok_or_else(|| {
            Error::usage("[forge] is set, but this repository has no remote")
                .hint("git remote add origin URL")
        })
    }
}

enum Merge<'r> {
    /// What it does to main.
    Clean(Diff<'r>),
    Conflict(Vec<String>),
}

fn tree_of(repository: &Repository, commit: Oid) -> Result<Tree<'_>> {
    Ok(repository.find_commit(commit)?.tree()?)
}

fn between<'r>(repository: &'r Repository, old: &Tree<'_>, new: &Tree<'_>) -> Result<Diff<'r>> {
    let mut options = git2::DiffOptions::new();
    Ok(repository.diff_tree_to_tree(
        Some(old),
        Some(new),
        Some(options.include_typechange(true)),
    )?)
}

/// What the branch changes, if main has changed none of those files since `base`.
fn alone_in_its_files(
    repository: &Repository,
    base: Oid,
    tip: Oid,
    head: Oid,
) -> Result<Option<Diff<'_>>> {
    let (base, main) = (tree_of(repository, base)?, tree_of(repository, tip)?);
    let own = between(repository, &base, &tree_of(repository, head)?)?;
    let entry = |tree: &Tree<'_>, path: &Path| {
        tree.get_path(path).ok().map(|found| (found.id(), found.filemode()))
    };
    let is_alone = own
        .deltas()
        .filter_map(|delta| delta.new_file().path())
        .all(|path| entry(&base, path) == entry(&main, path));
    Ok(is_alone.then_some(own))
}

fn merge(repository: &Repository, base: Oid, tip: Oid, head: Oid) -> Result<Merge<'_>> {
    if let Some(own) = alone_in_its_files(repository, base, tip, head)? {
        return Ok(Merge::Clean(own));
    }
    let tree = |commit| tree_of(repository, commit);
    let (base, main, head) = (tree(base)?, tree(tip)?, tree(head)?);
    let mut merged = repository.merge_trees(&base, &main, &head, None)?;
    if merged.has_conflicts() {
        let sides =
            merged.conflicts()?.flatten().filter_map(|conflict| conflict.their.or(conflict.our));
        return Ok(Merge::Conflict(
            sides.map(|side| String::from_utf8_lossy(&side.path).into()).collect(),
        ));
    }
    Ok(Merge::Clean(between(
        repository,
        &main,
        &repository.find_tree(merged.write_tree_to(repository)?)?,
    )?))
}

fn as_edits(
    repository: &Repository,
    diff: &Diff<'_>,
    is_document: impl Fn(&str) -> bool,
) -> Result<MergeResult> {
    let (mut files, mut links) = (Vec::new(), Vec::new());
    for delta in diff.deltas() {
        let path = name_of(delta.new_file().path_bytes().unwrap_or_default());
        if matches!(delta.new_file().mode(), FileMode::Link | FileMode::Commit) {
            links.push(path.clone());
        }
        let content = |file: DiffFile<'_>| -> Result<Option<Bytes>> {
            Ok(match file.mode() {
                _ if file.id().is_zero() => None,
                FileMode::Blob | FileMode::BlobExecutable if is_document(&path) => {
                    Some(repository.find_blob(file.id())?.content().into())
                }
                // What else a branch holds can be of any size, and only validators read it.
                _ => Some(file.id().to_string().into_bytes().into()),
            })
        };
        let before = content(delta.old_file())?;
        let after = content(delta.new_file())?;
        files.push(FileEdit::new(&path, before, after));
    }
    Ok(MergeResult::Clean { files, links })
}
