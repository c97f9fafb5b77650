//! Moves main by compare-and-swap, and brings along a work tree that has it checked out.

use std::path::PathBuf;

use backon::{BlockingRetryable, ConstantBuilder};
use git2::Oid;

use super::lease::Lease;
use super::locks::patiently;
use super::program::GitFailure;
use super::{Git, Main, Repo};
use crate::disk::cannot_write;
use crate::error::{Error, Result};

#[derive(Debug, PartialEq, Eq)]
pub enum Advance {
    Done,
    /// Someone else moved main first. Nothing was written.
    Lost,
}

impl Main {
    /// Moves main from `old` to `new`, unless it has moved. An engine's push carries its lease.
    pub fn advance(
        &self,
        repo: &Repo,
        old: Oid,
        new: Oid,
        lease: Option<&Lease>,
    ) -> Result<Advance> {
        let Some(remote) = &self.remote else { return self.advance_here(repo, old, new) };
        let head = self.head();
        let elsewhere = pushes_elsewhere(repo, remote);
        let push = || {
            let git = repo.push();
            let git = git.args([format!("--force-with-lease={head}:{old}")]);
            let refspec = format!("{new}:{head}");
            let pushed = match lease {
                Some(lease) => lease.push_with(git, &refspec),
                None => git.args(["--", remote, &refspec]).run().map(drop),
            };
            let Err(error) = pushed else {
                if elsewhere {
                    await_arrival(|| Ok(repo.reaches(self.tip(repo, true)?, new)))?;
                }
                return Ok(Advance::Done);
            };
            // A push can land and still report an error, so only main itself can tell.
            match self.tip(repo, true) {
                Ok(tip) if repo.reaches(tip, new) => Ok(Advance::Done),
                Ok(tip) if tip != old => Ok(Advance::Lost),
                _ => Err(error),
            }
        };
        let advance = patiently(push).map_err(|error| {
            error
                .context(format!("cannot push to {}", self.name()))
                .hints(elsewhere.then(|| two_urls_hint(remote)))
                .hint("nothing is lost; run it again when the remote takes pushes")
        })?;
        if advance == Advance::Done && repo.resolve(&self.known()) == Some(old) {
            // Git leaves this ref alone in a clone of one other branch. The next fetch mends a failure.
            repo.git()
                .args(["update-ref", &self.known(), &new.to_string(), &old.to_string()])
                .run()
                .ok();
        }
        Ok(advance)
    }

    fn advance_here(&self, repo: &Repo, old: Oid, new: Oid) -> Result<Advance> {
        let moved = locked(repo, |lock| {
            if repo.resolve(&self.head()) != Some(old) {
                return Err(Error::external("main has moved"));
            }
            match self.checked_out(repo) {
                Some(folder) => fast_forward(Git::at(&folder).holding(lock), new),
                None => repo
                    .git()
                    .args([
                        "update-ref",
                        "-m",
                        "ringctl",
                        &self.head(),
                        &new.to_string(),
                        &old.to_string(),
                    ])
                    .holding(lock)
                    .run(),
            }
        });
        match (moved, repo.resolve(&self.head())) {
            (Ok(_), _) => Ok(Advance::Done),
            (Err(_), tip) if tip == Some(new) => Ok(Advance::Done),
            (Err(_), tip) if tip != Some(old) => Ok(Advance::Lost),
            (Err(ref error), _)
                if let Some(GitFailure::WorkInTheWay(files)) = error.source_as() =>
            {
                let message = format!(
                    "uncommitted work is in the way of a commit to {}: {files}",
                    self.branch
                );
                Err(Error::refused(message).hint("nothing was written; commit or stash it, or switch to another branch, and run this again"))
            }
            (Err(error), _) => Err(error.context(format!("cannot move {}", self.branch))),
        }
    }

    /// After a push: brings the work tree along if it has main checked out, and never over edits.
    pub fn follow(&self, repo: &Repo, tip: Oid) -> Result<()> {
        if self.remote.is_none() || !self.is_head(repo) {
            return Ok(());
        }
        locked(repo, |lock| fast_forward(repo.git().holding(lock), tip)).map(drop)
    }

    fn is_head(&self, repo: &Repo) -> bool {
        let repository = repo.libgit2();
        !repository.is_bare()
            && repository.head().is_ok_and(|head| head.name_bytes() == self.head().as_bytes())
    }

    /// The work tree that has main checked out. It may be another than the one that ringctl is in.
    fn checked_out(&self, repo: &Repo) -> Option<PathBuf> {
        if self.is_head(repo) {
            return Some(repo.root.clone());
        }
        repo.common.join("worktrees").exists().then_some(())?;
        let listed = repo.git().args(["worktree", "list", "--porcelain"]).run().ok()?;
        let own = listed
            .split("\n\n")
            .find(|entry| entry.lines().any(|line| line == format!("branch {}", self.head())))?;
        Some(PathBuf::from(own.lines().next()?.strip_prefix("worktree ")?))
            .filter(|folder| folder.exists())
    }
}

/// Whether `pushurl`, `pushInsteadOf` or a second URL may send a push where no fetch looks.
pub(super) fn pushes_elsewhere(repo: &Repo, remote: &str) -> bool {
    let Ok(listed) = repo.git().args(["remote", "-v"]).run() else { return true };
    let own = listed.lines().filter_map(|line| line.strip_prefix(remote)?.strip_prefix('\t'));
    let urls: Vec<_> = own.filter_map(|line| Some(line.rsplit_once(" (")?.0)).collect();
    urls.iter().any(|url| *url != urls[0])
}

/// A push counts once a fetch shows it. A replica gets a few seconds to catch up.
pub(super) fn await_arrival(arrived: impl Fn() -> Result<bool>) -> Result<()> {
    let absent =
        Error::external("the push did not arrive where git fetches from, so it has no effect");
    let look = || if arrived()? { Ok(()) } else { Err(absent.clone()) };
    look.retry(ConstantBuilder::new()).when(|error| *error == absent).call()
}

pub(super) fn two_urls_hint(remote: &str) -> String {
    format!(
        "{remote} is pushed to at another URL than it is fetched from: see `git remote -v`, \
         and mend `remote.{remote}.pushurl` or `pushInsteadOf`"
    )
}

/// One ringctl at a time moves a local branch.
fn locked(repo: &Repo, attempt: impl Fn(std::fs::File) -> Result<String>) -> Result<String> {
    patiently(|| {
        let lock = repo.lock_file("branch.lock")?;
        let held = lock
            .lock()
            .and_then(|()| lock.try_clone())
            .map_err(|cause| cannot_write(&repo.common, &cause))?;
        attempt(held)
    })
}

fn fast_forward(git: Git, to: Oid) -> Result<String> {
    let flags = [
        "--ff-only",
        "--quiet",
        "--no-autostash",
        "--no-overwrite-ignore",
        "--no-verify-signatures",
    ];
    git.args(["-c", "maintenance.auto=false", "-c", "gc.auto=0", "merge"])
        .args(flags)
        .args([to.to_string()])
        .run()
}
