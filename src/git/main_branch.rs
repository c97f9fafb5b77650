//! Main: which branch it is, where its tip is, and moving it by compare-and-swap.

use std::path::PathBuf;

use git2::Oid;

use super::lease::Lease;
use super::locks::{patiently, updating};
use super::program::FETCH;
use super::program::PUSH;
use super::{Git, Repo};
use crate::config::GitConfig;
use crate::disk::cannot_write;
use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Main {
    pub branch: String,
    pub remote: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Advance {
    Done,
    /// Someone else moved main first. Nothing was written.
    Lost,
}

impl Main {
    pub fn find(repo: &Repo, config: &GitConfig, offline: bool) -> Result<Self> {
        let remotes = repo.libgit2().remotes()?;
        let remotes: Vec<String> =
            remotes.iter_bytes().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
        let remote = match (config.remote.as_deref(), &remotes[..]) {
            (None | Some("origin"), []) => None,
            (None, [only]) => Some(only.clone()),
            (wanted, _) => {
                let wanted = wanted.unwrap_or("origin");
                let missing =
                    Error::usage(format!("no remote `{wanted}`")).suggest(wanted, &remotes).hint(
                        "set `remote` under [git] in ringctl.toml to one that `git remote` lists",
                    );
                Some(remotes.iter().find(|name| *name == wanted).ok_or(missing)?.clone())
            }
        };
        let branch = match &config.branch {
            Some(branch) => Some(branch.clone()),
            None => default_branch(repo, remote.as_deref(), offline)?,
        };
        let branch = branch
            .filter(|branch| git2::Branch::name_is_valid(branch).unwrap_or(false))
            .ok_or_else(|| {
            let push = remote.as_ref().map_or(String::new(), |remote| format!(" on {remote}"));
            Error::usage(format!("there is no branch main or master{push}")).hint(
                "commit the fleet to one of them, or set `branch` under [git] in ringctl.toml",
            )
        })?;
        Ok(Self { branch, remote })
    }

    fn head(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    /// The ref that says where main is, as far as this clone knows.
    fn known(&self) -> String {
        self.remote
            .as_ref()
            .map_or(self.head(), |remote| format!("refs/remotes/{remote}/{}", self.branch))
    }

    /// Such as `origin/main`.
    pub fn name(&self) -> String {
        self.remote
            .as_ref()
            .map_or(self.branch.clone(), |remote| format!("{remote}/{}", self.branch))
    }

    pub fn tip(&self, repo: &Repo, fetch: bool) -> Result<Oid> {
        let missing = || {
            Error::usage(format!("there is no branch {}", self.name())).hint(
                "commit and push the fleet to it, or set `branch` under [git] in ringctl.toml",
            )
        };
        if let Some(remote) = self.remote.as_ref().filter(|_| fetch) {
            self.fetch(repo, &[format!("+{}:{}", self.head(), self.known())]).map_err(|error| {
                if error.message.contains("couldn't find remote ref") {
                    return missing();
                }
                error.hint(unreachable_hint(remote))
            })?;
        }
        repo.resolve(&self.known()).ok_or_else(missing)
    }

    pub fn fetch(&self, repo: &Repo, refspecs: &[String]) -> Result<()> {
        let Some(remote) = &self.remote else { return Ok(()) };

        updating(repo, &self.known(), || {
            repo.git().args(FETCH).args(["--", remote]).args(refspecs).may_prompt().run()
        })
        .map(drop)
        .map_err(|error| error.context(format!("cannot fetch from {remote}")))
    }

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
        let push = || {
            let git = repo.git().args(PUSH).may_prompt();
            let git = git.args([format!("--force-with-lease={head}:{old}")]);
            let refspec = format!("{new}:{head}");
            let pushed = match lease {
                Some(lease) => lease.push_with(git, &refspec),
                None => git.args(["--", remote, &refspec]).run().map(drop),
            };
            let Err(error) = pushed else { return Ok(Advance::Done) };
            // A push can land and still report an error, so only main itself can tell.
            match self.tip(repo, true) {
                Ok(tip)
                    if tip == new
                        || repo.libgit2().graph_descendant_of(tip, new).unwrap_or(false) =>
                {
                    Ok(Advance::Done)
                }
                Ok(tip) if tip != old => Ok(Advance::Lost),
                _ => Err(error),
            }
        };
        let advance = patiently(push).map_err(|error| {
            error
                .context(format!("cannot push to {}", self.name()))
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
            (Err(error), _) if error.message.contains("would be overwritten") => {
                let files = error
                    .message
                    .split_once("by merge: ")
                    .and_then(|(_, rest)| rest.split(" Please ").next());
                Err(Error::refused(format!("uncommitted work is in the way of a commit to {}: {}", self.branch, files.unwrap_or_default()))
                    .hint("nothing was written; commit or stash it, or switch to another branch, and run this again"))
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

/// The remote's HEAD, else main, else master.
fn default_branch(repo: &Repo, remote: Option<&str>, offline: bool) -> Result<Option<String>> {
    let prefix =
        remote.map_or("refs/heads/".to_owned(), |remote| format!("refs/remotes/{remote}/"));
    let head = repo
        .libgit2()
        .find_reference(&format!("{prefix}HEAD"))
        .and_then(|head| head.resolve())
        .ok()
        .and_then(|head| {
            String::from_utf8_lossy(head.name_bytes()).strip_prefix(&prefix).map(str::to_owned)
        });
    let usual = |exists: &dyn Fn(&str) -> bool| {
        ["main", "master"].into_iter().find(|name| exists(name)).map(str::to_owned)
    };
    let Some(remote) = remote.filter(|_| head.is_none() && !offline) else {
        // Offline, the one branch that was ever fetched is the one that was main then.
        let fetched = || {
            let repository = repo.libgit2();
            let refs = repository.references_glob(&format!("{prefix}*")).ok()?.flatten();
            let names: Vec<_> = refs
                .map(|own| String::from_utf8_lossy(&own.name_bytes()[prefix.len()..]).into_owned())
                .collect();
            <[String; 1]>::try_from(names).ok().filter(|_| remote.is_some()).map(|[only]| only)
        };
        let exists = |name: &str| repo.resolve(&format!("{prefix}{name}")).is_some();
        return Ok(head.or_else(|| usual(&exists)).or_else(fetched));
    };
    let git = repo.git().args([
        "ls-remote",
        "--symref",
        "--",
        remote,
        "HEAD",
        "refs/heads/main",
        "refs/heads/master",
    ]);
    let listed = git.may_prompt().run().map_err(|error| {
        error.context(format!("cannot reach {remote}")).hint(unreachable_hint(remote))
    })?;
    let head = listed
        .lines()
        .find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
    Ok(head.map(str::to_owned).or_else(|| {
        usual(&|name| listed.lines().any(|line| line.ends_with(&format!("\trefs/heads/{name}"))))
    }))
}

fn unreachable_hint(remote: &str) -> String {
    format!("check that `git fetch {remote}` works; --offline reads what was last fetched")
}
