//! GitLab, GitHub and Gitea behind one trait. The adapters report facts and decide nothing.

mod address;
mod api;
pub mod ci;
pub mod ci_job;
mod dialect;
mod flaws;
mod gitea;
mod github;
mod gitlab;
pub mod markdown;
pub mod pipelines;
mod pulls;
mod write_budget;

use jiff::Timestamp;

use self::address::Address;
use self::api::Api;
use self::dialect::{Dialect, SetupHints};
pub use self::flaws::{Flaw, Installation, Severity};
use self::pipelines::{PipelinePlace, Pipelines};
use crate::config::forge::{ForgeConfig, ForgeKind};
use crate::error::{Error, Result};
use crate::fleet::files::Files;
use crate::http::Secret;
use crate::request::Actor;
use crate::rollout::review::{
    Access, BranchRules, CiRun, Comment, MergeRequest, Pushes, Review, User,
};

/// The GitHub workflow that runs the engine.
pub const ENGINE_WORKFLOW: &str = "ringctl-engine.yml";

/// How many merged requests [`Forge::recently_merged`] lists.
const RECENTLY_MERGED: usize = 20;

pub trait Forge: Send + Sync {
    /// The token's own user; `None` for a GitHub App, which may not ask.
    fn me(&self) -> Result<Option<User>>;
    /// The name and address that the forge knows the token's own commits by, if it tells.
    fn committer(&self) -> Result<Option<Actor>>;
    fn access(&self, user: &User) -> Result<Access>;
    /// What a token may learn that [`Forge::access`] refuses. It is shown, and decides nothing.
    fn likely_access(&self, _user: &User) -> Result<Access> {
        Ok(Access::Unknown)
    }
    fn protection(&self, branch: &str) -> Result<Protection>;
    /// False only if the forge says that this token can neither push nor merge to the branch.
    fn may_write_to(&self, branch: &str) -> Result<bool>;
    /// What else is in the way, of the things that are particular to this forge.
    fn examine(&self, _: &Installation) -> Result<Vec<Flaw>> {
        Ok(Vec::new())
    }

    /// Every open merge request into `base`. Entries can be out of date.
    fn open_requests(&self, base: &str) -> Result<Vec<MergeRequest>>;
    /// The few merged requests that were touched last, as by a comment.
    fn recently_merged(&self, base: &str) -> Result<Vec<MergeRequest>>;
    /// Merge requests in any state from this project's own `branch` into `base`.
    fn requests_from(&self, branch: &str, base: &str) -> Result<Vec<MergeRequest>>;
    fn request(&self, number: u64) -> Result<Option<MergeRequest>>;
    /// The git ref that holds a merge request's head, also when it comes from a fork.
    fn head_ref(&self, number: u64) -> String;

    fn open(&self, proposal: &NewRequest) -> Result<MergeRequest>;
    /// Rewrites the description; false if this token may not.
    fn describe(&self, number: u64, description: &str) -> Result<bool>;
    /// Rewrites the title; false if this token may not.
    fn retitle(&self, number: u64, title: &str) -> Result<bool>;
    /// Adds a reviewer, and tells whether the forge took them.
    fn ask_review(&self, number: u64, login: &str) -> Result<bool>;
    /// Whether anyone has been asked for a review and has yet to give it.
    fn has_reviewers(&self, number: u64) -> Result<bool>;
    fn close(&self, number: u64) -> Result<()>;

    /// Oldest first.
    fn reviews(&self, number: u64) -> Result<Vec<Review>>;
    fn pushes(&self, request: &MergeRequest) -> Result<Pushes>;
    /// None, on a forge that holds the engine's merge to its rules by itself.
    fn branch_rules(&self, _request: &MergeRequest) -> Result<BranchRules> {
        Ok(BranchRules::default())
    }
    /// Whether a push to a merge request is likely to start CI. `main` has main's files.
    fn has_ci(&self, main: &dyn Files) -> Result<bool>;
    fn ci(&self, request: &MergeRequest) -> Result<Vec<CiRun>>;
    /// Merges `request.head` and no other commit. After an error it may be merged all the same.
    fn merge(&self, request: &MergeRequest, title: &str) -> Result<MergeAnswer>;

    /// People's comments, oldest first.
    fn comments(&self, number: u64) -> Result<Vec<Comment>>;
    /// The bodies of reviews and the comments on lines of the diff, where [`Forge::comments`] leaves
    /// them out. No id is that of another comment.
    fn review_comments(&self, _number: u64) -> Result<Vec<Comment>> {
        Ok(Vec::new())
    }
    /// A closer look at a comment that seems edited, on a forge that can tell more.
    fn is_edited(&self, comment: &Comment) -> Result<bool> {
        Ok(comment.edited)
    }
    fn comment(&self, number: u64, body: &str) -> Result<Comment>;
    /// Rewrites a comment; false if it is gone, or not this token's to edit.
    fn edit_comment(&self, number: u64, id: u64, body: &str) -> Result<bool>;

    /// Starts the engine's CI job now.
    fn wake_engine(&self, branch: &str) -> Result<Wake>;
    fn pipelines(&self, place: PipelinePlace) -> Result<Box<dyn Pipelines>>;
    /// All that can be seen to be in the way of a run there, without starting one.
    fn examine_pipelines(&self, place: PipelinePlace) -> Result<Vec<Flaw>> {
        self.pipelines(place).map(|_| Vec::new())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wake {
    Started,
    /// The engine does not run in CI, as far as this token can see.
    NoJob,
    /// There is a job, and this token may not start it.
    Forbidden {
        next_run: Option<Timestamp>,
    },
}

pub struct NewRequest<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub description: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MergeAnswer {
    Done,
    /// Not this time, in the forge's words.
    Declined(String),
}

/// How a branch is guarded, as far as the token can see.
#[derive(Clone, Debug, Default)]
pub struct Protection {
    /// Whether anyone with write access can push or merge to it; `None` if the token cannot see.
    pub open_to_writers: Option<bool>,
    /// Whether this token can push to it; `None` if the forge does not say.
    pub token_can_push: Option<bool>,
    /// Whether it takes only merge requests that are up to date with it.
    pub needs_rebase: bool,
    /// The approvals that its own rules ask for, where the engine has to count them.
    pub approvals: usize,
    /// The rules that an account with a right to bypass gets past, and that ringctl does not check.
    pub unchecked_rules: Vec<String>,
    /// The teams with write access whose members this token cannot tell from readers.
    pub hidden_teams: Vec<String>,
}

/// How many pushes a minute the repository's host advises, if it does.
pub fn pushes_a_minute(config: Option<&ForgeConfig>, remote: Option<&url::Url>) -> Option<usize> {
    let host = remote.and_then(url::Url::host_str).unwrap_or_default().trim_start_matches("ssh.");
    let by_host = (github::DIALECT.has_an_api_host)(host).then_some(ForgeKind::GitHub);
    adapter(config.map(|config| config.kind).or(by_host)?).0.pushes_a_minute
}

pub fn setup_hints(kind: ForgeKind) -> &'static SetupHints {
    &adapter(kind).0.hints
}

pub fn token(config: &ForgeConfig) -> Option<Secret> {
    config.token_sources().into_iter().find_map(Secret::from_env)
}

/// The forge that `config` names. What it leaves out comes from `remote`, git's URL.
pub fn connect(config: &ForgeConfig, remote: Option<&url::Url>) -> Result<Box<dyn Forge>> {
    let [own, usual] = config.token_sources();
    let (dialect, open) = adapter(config.kind);
    let token = token(config).ok_or_else(|| {
        Error::usage(format!("no {} token", config.kind))
            .hint(format!("set {own} or {usual}"))
            .hints(dialect.hints.to_make_a_token)
    })?;
    let Address { api, project } = Address::of(config, dialect, remote)?;
    Ok(open(Api::new(config, dialect, api, token)?, &project))
}

/// Makes a forge from the root of its API and a project's path.
type Open = fn(Api, &str) -> Box<dyn Forge>;

/// The one place that knows every forge.
fn adapter(kind: ForgeKind) -> (&'static Dialect, Open) {
    match kind {
        ForgeKind::GitLab => {
            (&gitlab::DIALECT, |api, project| Box::new(gitlab::GitLab::new(api, project)))
        }
        ForgeKind::GitHub => {
            (&github::DIALECT, |api, project| Box::new(github::GitHub::new(api, project)))
        }
        ForgeKind::Gitea => {
            (&gitea::DIALECT, |api, project| Box::new(gitea::Gitea::new(api, project)))
        }
    }
}
