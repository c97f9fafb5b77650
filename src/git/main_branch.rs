//! Main: which branch it is, and where its tip is.

use git2::Oid;

use super::Repo;
use super::locks::updating;
use super::program::{FETCH, GitFailure};
use crate::config::GitConfig;
use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Main {
    pub branch: String,
    pub remote: Option<String>,
    /// No config names it: it is main for as long as it is the remote's default branch.
    by_default: bool,
}

impl Main {
    pub fn find(repo: &Repo, config: &GitConfig, offline: bool) -> Result<Self> {
        Ok(Self::ask(repo, config, offline)?.0)
    }

    /// Main and its tip. Nothing is fetched if finding it has shown that the clone is up to date.
    pub fn find_with_tip(repo: &Repo, config: &GitConfig, offline: bool) -> Result<(Self, Oid)> {
        let (main, listed) = Self::ask(repo, config, offline)?;
        let fetched = listed.and_then(|listed| listed.tip_if_fetched(repo, &main));
        let tip = fetched.map_or_else(|| main.tip(repo, !offline), Ok)?;
        Ok((main, tip))
    }

    /// Also gives what the remote said, if it had to be asked.
    fn ask(repo: &Repo, config: &GitConfig, offline: bool) -> Result<(Self, Option<Listing>)> {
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
        let listed = match &remote {
            Some(remote) if !offline && config.branch.is_none() => Some(Listing::of(repo, remote)?),
            _ => None,
        };
        let branch = match &config.branch {
            Some(branch) => Some(branch.clone()),
            None => default_branch(repo, remote.as_deref(), listed.as_ref()),
        };
        let branch = branch
            .filter(|branch| git2::Branch::name_is_valid(branch).unwrap_or(false))
            .ok_or_else(|| {
            let push = remote.as_ref().map_or(String::new(), |remote| format!(" on {remote}"));
            Error::usage(format!("there is no branch main or master{push}")).hint(
                "commit the fleet to one of them, or set `branch` under [git] in ringctl.toml",
            )
        })?;
        Ok((Self { branch, remote, by_default: config.branch.is_none() }, listed))
    }

    /// The tip, for a process that has been at work on this branch for a while.
    pub fn look_again(&self, repo: &Repo, fetch: bool) -> Result<Oid> {
        if let Some(remote) = self.remote.as_ref().filter(|_| fetch && self.by_default) {
            let listed = Listing::of(repo, remote)?;
            if let Some(other) = listed.default_branch().filter(|name| *name != self.branch) {
                let old = &self.branch;
                return Err(Error::refused(format!(
                    "the default branch of {remote} is now {other}, and no longer {old}"
                ))
                .hint(format!("start ringctl again to work on {other}"))
                .hint(format!("to stay on {old}, set `branch` under [git] in ringctl.toml")));
            }
            if let Some(tip) = listed.tip_if_fetched(repo, self) {
                return Ok(tip);
            }
        }
        self.tip(repo, fetch)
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
            let mut refspecs = vec![format!("+{}:{}", self.head(), self.known())];
            refspecs.extend(REFS.map(|pattern| format!("+{pattern}:{pattern}")));
            self.fetch(repo, &refspecs).map_err(|error| {
                if error.source_as() == Some(&GitFailure::NoSuchRef) {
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

const USUAL: [&str; 2] = ["main", "master"];

/// What a remote says about its HEAD, the usual branches and the memos.
struct Listing(String);

impl Listing {
    fn of(repo: &Repo, remote: &str) -> Result<Self> {
        let git = repo.git().args(["ls-remote", "--symref", "--", remote, "HEAD"]).args(REFS);
        let listed = git.args(USUAL.map(|name| format!("refs/heads/{name}"))).may_prompt().run();
        listed.map(Self).map_err(|error| {
            error.context(format!("cannot fetch from {remote}")).hint(unreachable_hint(remote))
        })
    }

    fn head(&self) -> Option<&str> {
        self.0
            .lines()
            .find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"))
    }

    fn commit(&self, name: &str) -> Option<Oid> {
        self.0.lines().find_map(|line| line.strip_suffix(name)?.strip_suffix('\t')?.parse().ok())
    }

    /// The tip of main, if a fetch would bring nothing.
    fn tip_if_fetched(&self, repo: &Repo, main: &Main) -> Option<Oid> {
        let refs = self.0.lines().filter_map(|line| line.split_once('\t'));
        let mut memos = refs.filter(|(_, name)| {
            REFS.iter().any(|pattern| name.starts_with(pattern.trim_end_matches('*')))
        });
        let tip = self.commit("HEAD")?;
        let is_fetched = self.head() == Some(&main.branch)
            && repo.resolve(&main.known()) == Some(tip)
            && memos.all(|(id, name)| repo.resolve(name) == id.parse().ok());
        is_fetched.then_some(tip)
    }

    fn default_branch(&self) -> Option<&str> {
        let exists = |name: &&str| self.commit(&format!("refs/heads/{name}")).is_some();
        self.head().or_else(|| USUAL.into_iter().find(exists))
    }
}

/// The remote's HEAD, else main, else master. The remote is asked, since `git fetch` leaves a
/// clone's copy of its HEAD as it was on the day of cloning.
fn default_branch(repo: &Repo, remote: Option<&str>, listed: Option<&Listing>) -> Option<String> {
    let prefix =
        remote.map_or("refs/heads/".to_owned(), |remote| format!("refs/remotes/{remote}/"));
    let copy = format!("{prefix}HEAD");
    let head = repo.libgit2().find_reference(&copy).and_then(|head| head.resolve()).ok().and_then(
        |head| String::from_utf8_lossy(head.name_bytes()).strip_prefix(&prefix).map(str::to_owned),
    );
    if let Some(listed) = listed {
        let branch = listed.default_branch().map(str::to_owned);
        if let Some(branch) = branch.as_ref().filter(|branch| Some(*branch) != head.as_ref()) {
            // Only `--offline` reads the copy, so a failure to mend it stops nothing.
            let target = format!("{prefix}{branch}");
            repo.libgit2().reference_symbolic(&copy, &target, true, "ringctl").ok();
        }
        return branch.or(head);
    }
    // Offline, the one branch that was ever fetched is the one that was main then.
    let fetched = || {
        let repository = repo.libgit2();
        let refs = repository.references_glob(&format!("{prefix}*")).ok()?.flatten();
        let names: Vec<_> = refs
            .map(|item| String::from_utf8_lossy(&item.name_bytes()[prefix.len()..]).into_owned())
            .collect();
        <[String; 1]>::try_from(names).ok().filter(|_| remote.is_some()).map(|[only]| only)
    };
    let exists = |name: &&str| repo.resolve(&format!("{prefix}{name}")).is_some();
    head.or_else(|| USUAL.into_iter().find(exists).map(str::to_owned)).or_else(fetched)
}

fn unreachable_hint(remote: &str) -> String {
    format!("check that `git fetch {remote}` works; --offline reads what was last fetched")
}

/// These ride along with each fetch of main. A pattern may match nothing, where a name would fail.
pub(super) const REFS: [&str; 2] = ["refs/ringctl/stops-*", "refs/ringctl/notices-*"];
