//! Main: which branch it is, and where its tip is.

use git2::Oid;

use super::Repo;
use super::locks::updating;
use super::program::FETCH;
use crate::config::GitConfig;
use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Main {
    pub branch: String,
    pub remote: Option<String>,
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

    pub(super) fn head(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    /// The ref that says where main is, as far as this clone knows.
    pub(super) fn known(&self) -> String {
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
