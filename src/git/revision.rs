//! What a commit, a branch or a range of commits did to files.

use git2::{DiffFile, FileMode, Oid};

use super::{Main, Repo, name_of};
use crate::document::{Contents, MAX_BYTES};
use crate::error::{Error, Result};
use crate::rollout::decide::from_commit::Committed;

pub struct Revision {
    /// Its last commit's short id and subject.
    pub title: String,
    /// Less those that main holds as it left them.
    pub files: Vec<Committed>,
}

impl Main {
    /// `typed` is a commit, `A..B`, or a branch, which means all that it adds to main at `tip`.
    /// A file that `is_parked` is one that quarantine keeps elsewhere, so its absence says nothing.
    pub fn revision(
        &self,
        repo: &Repo,
        tip: Oid,
        typed: &str,
        is_parked: impl Fn(&str) -> bool,
    ) -> Result<Revision> {
        let (since, (head, source)) = match typed.split_once("..") {
            Some((since, until)) => {
                let [since, until] = [since, until.trim_start_matches('.')]
                    .map(|end| if end.is_empty() { "HEAD" } else { end });
                (Some(self.commit_named(repo, since)?.0), self.commit_named(repo, until)?)
            }
            None => {
                let found = self.commit_named(repo, typed)?;
                (found.1.is_some().then_some(tip), found)
            }
        };
        let base = || match since {
            Some(since) => repo.merge_base(since, head),
            None => repo.rev_parse(&format!("{head}^")),
        };
        let on_the_remote = source.filter(|item| matches!(self.has_branch(repo, item), Ok(true)));
        self.deepen(
            repo,
            on_the_remote.map(|item| format!("refs/heads/{item}")).as_deref(),
            || base().is_some(),
        )?;
        let base = base().ok_or_else(|| match since {
            Some(_) => Error::refused(format!("{typed} shares no history with main"))
                .hint("rebase it on main"),
            None => Error::refused(format!(
                "{typed} is a first commit, with no parent to compare it to"
            ))
            .hint("commit your edits on a branch, and name that"),
        })?;
        let commit = repo.libgit2().find_commit(head)?.summary_bytes().map(name_of);
        Ok(Revision {
            title: format!("{head:.10} {}", commit.unwrap_or_default()),
            files: repo.committed([base, head, tip], is_parked)?,
        })
    }

    fn has_branch(&self, repo: &Repo, name: &str) -> Result<bool> {
        Ok(self.remote.is_some() && repo.is_shallow() && self.branch_head(repo, name)?.is_some())
    }

    /// The commit, and the name of the branch if that is what was typed. A branch that this clone
    /// lacks is taken from the remote as it is now, since bots push theirs again and again.
    fn commit_named(&self, repo: &Repo, typed: &str) -> Result<(Oid, Option<String>)> {
        let branch = |prefix: &str| repo.resolve(&format!("{prefix}{typed}"));
        let named = branch("refs/heads/").or_else(|| branch("refs/remotes/"));
        if let Some(head) = named.or_else(|| {
            branch("").filter(|_| typed.starts_with("refs/") && !typed.starts_with("refs/tags/"))
        }) {
            let name =
                self.remote.as_ref().and_then(|remote| typed.strip_prefix(&format!("{remote}/")));
            return Ok((head, Some(name.unwrap_or(typed).to_owned())));
        }
        if let Some(commit) = repo.rev_parse(typed) {
            return Ok((commit, None));
        }
        let is_a_name = git2::Reference::is_valid_name(&format!("refs/heads/{typed}"));
        let fetched = (self.remote.is_some() && is_a_name).then(|| self.branch_head(repo, typed));
        fetched.transpose()?.flatten().map(|head| (head, Some(typed.to_owned()))).ok_or_else(|| {
            Error::usage(format!("there is no commit or branch `{typed}`")).hint(
                "give a commit, a branch or A..B; for a commit from elsewhere, `git fetch` first",
            )
        })
    }
}

impl Repo {
    fn rev_parse(&self, typed: &str) -> Option<Oid> {
        // A suffix would become part of a search, as in `:/fix typo`, so the tag is peeled apart.
        let git = self.git().args(["rev-parse", "--verify", "--quiet", "--end-of-options", typed]);
        let id = git.run().ok()?.parse().ok()?;
        Some(self.libgit2().find_object(id, None).ok()?.peel_to_commit().ok()?.id())
    }

    fn committed(
        &self,
        [base, head, tip]: [Oid; 3],
        is_parked: impl Fn(&str) -> bool,
    ) -> Result<Vec<Committed>> {
        self.fetch_folders(&[tip])?;
        self.fetch_differences([base, head], |_| true)?;
        let repository = self.libgit2();
        let tree = |commit| repository.find_commit(commit)?.tree();
        let (main, mut options) = (tree(tip)?, git2::DiffOptions::new());
        let diff = repository.diff_tree_to_tree(
            Some(&tree(base)?),
            Some(&tree(head)?),
            Some(options.include_typechange(true)),
        )?;
        let (mut files, mut size) = (Vec::new(), 0);
        for delta in diff.deltas() {
            let new = delta.new_file();
            let name = new.path_bytes().unwrap_or_default();
            let path = name_of(name);
            let held = new
                .path()
                .and_then(|path| main.get_path(path).ok())
                .filter(|item| item.filemode() != i32::from(FileMode::Tree));
            let left = (!new.id().is_zero()).then(|| (new.id(), new.mode().into()));
            if held.map(|item| (item.id(), item.filemode())) == left && !is_parked(&path) {
                continue;
            }
            str::from_utf8(name).map_err(|_| crate::fleet::files::not_utf8(&path))?;
            let mut read = |file: DiffFile<'_>| match file.mode() {
                _ if file.id().is_zero() => Ok(None),
                FileMode::Link | FileMode::Commit => {
                    Err(Error::refused(format!("{path} is a symlink or a submodule"))
                        .hint("merge that part first, in an ordinary MR"))
                }
                mode => {
                    size += repository.odb()?.read_header(file.id())?.0;
                    if size > MAX_BYTES {
                        let limit = MAX_BYTES >> 20;
                        return Err(Error::refused(format!(
                            "the commit's files are larger than the limit of {limit} MiB"
                        ))
                        .hint("both versions of each count; split it, or use an ordinary MR"));
                    }
                    let bytes = repository.find_blob(file.id())?.content().into();
                    Ok(Some(Contents { bytes, executable: mode == FileMode::BlobExecutable }))
                }
            };
            let (before, after) = (read(delta.old_file())?, read(new)?);
            files.push(Committed { path, before, after });
        }
        Ok(files)
    }
}
