//! GitLab, GitHub and Gitea behind one trait. The adapters report facts and decide nothing.

mod address;
mod api;
pub mod ci;
pub mod ci_job;
mod gitea;
mod github;
mod gitlab;
pub mod markdown;
mod pulls;

use std::collections::BTreeMap;

use jiff::Timestamp;

use self::address::Address;
use self::api::Api;
use crate::config::forge::{ForgeConfig, ForgeKind};
use crate::error::{Error, Result};
use crate::http::Secret;
use crate::rollout::review::{CiRun, Comment, MergeRequest, Reviews, User};

/// The GitHub workflow that runs the engine.
pub const ENGINE_WORKFLOW: &str = "ringctl-engine.yml";

pub trait Forge: Send + Sync {
    /// The token's own user; `None` for a GitHub App, which may not ask.
    fn me(&self) -> Result<Option<User>>;
    fn can_write(&self, user: &User) -> Result<bool>;
    fn protection(&self, branch: &str) -> Result<Protection>;

    /// Every open merge request into `base`. Entries can be out of date.
    fn open_requests(&self, base: &str) -> Result<Vec<MergeRequest>>;
    /// Merge requests in any state from this project's own `branch` into `base`.
    fn requests_from(&self, branch: &str, base: &str) -> Result<Vec<MergeRequest>>;
    fn request(&self, number: u64) -> Result<Option<MergeRequest>>;
    /// The git ref that holds a merge request's head, also when it comes from a fork.
    fn head_ref(&self, number: u64) -> String;

    fn open(&self, proposal: &Proposal) -> Result<MergeRequest>;
    /// Adds a reviewer, and tells whether the forge took them.
    fn ask_review(&self, number: u64, login: &str) -> Result<bool>;
    /// Whether anyone has been asked for a review and has yet to give it.
    fn has_reviewers(&self, number: u64) -> Result<bool>;
    fn close(&self, number: u64) -> Result<()>;

    fn reviews(&self, request: &MergeRequest) -> Result<Reviews>;
    /// False when someone other than the author has pushed to the branch, or may have.
    fn only_author_pushed(&self, request: &MergeRequest) -> Result<bool>;
    fn ci(&self, request: &MergeRequest) -> Result<Vec<CiRun>>;
    /// Merges `request.head` and no other commit. After an error it may be merged all the same.
    fn merge(&self, request: &MergeRequest, title: &str) -> Result<MergeAnswer>;

    /// People's comments, oldest first.
    fn comments(&self, number: u64) -> Result<Vec<Comment>>;
    fn comment(&self, number: u64, body: &str) -> Result<Comment>;
    /// Rewrites a comment; false if it is gone, or not this token's to edit.
    fn edit_comment(&self, number: u64, id: u64, body: &str) -> Result<bool>;

    /// Starts the engine's CI job now; false if there is none, or this token may not.
    fn wake_engine(&self, branch: &str) -> Result<bool>;
    /// The pipelines of `project`, or of the fleet's own.
    fn pipelines(&self, project: Option<&str>) -> Result<Box<dyn Pipelines>>;
}

pub trait Pipelines {
    /// Starts a run, and returns its id if the forge tells.
    fn start(&self, order: &Order) -> Result<Started>;
    /// The run that was started for `order.key` no earlier than `since`.
    fn find(&self, order: &Order, since: Timestamp) -> Result<Option<u64>>;
    fn run(&self, id: u64) -> Result<Run>;
    /// Asks a run to stop. It has stopped only when [`Pipelines::run`] says so.
    fn cancel(&self, id: u64) -> Result<()>;
}

pub struct Proposal<'a> {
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
}

/// What to run for one cell.
pub struct Order<'a> {
    pub reference: &'a str,
    pub workflow: Option<&'a str>,
    pub variables: BTreeMap<String, String>,
    pub inputs: BTreeMap<String, String>,
    /// Unique to the attempt, and carried by a variable or an input.
    pub key: &'a str,
}

pub enum Started {
    Run(u64),
    /// Accepted, or perhaps accepted: the run has to be found by its key.
    Unnamed(Option<Error>),
}

pub struct Run {
    pub url: String,
    pub state: RunState,
    /// The state in the forge's words.
    pub status: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunState {
    Running,
    /// It will go no further until a person starts a job.
    Manual,
    Succeeded,
    /// Failed, cancelled or skipped.
    Unsuccessful,
}

pub fn token(config: &ForgeConfig) -> Option<Secret> {
    config.token_sources().into_iter().find_map(Secret::from_env)
}

/// The forge that `config` names. What it leaves out comes from `remote`, git's URL.
pub fn connect(config: &ForgeConfig, remote: Option<&str>) -> Result<Box<dyn Forge>> {
    let [own, usual] = config.token_sources();
    let token = token(config).ok_or_else(|| {
        Error::usage(format!("no {} token", config.kind)).hint(format!("set {own} or {usual}"))
    })?;
    let Address { api, project } = Address::of(config, remote)?;
    let api = Api::new(config, api, token)?;
    Ok(match config.kind {
        ForgeKind::GitLab => Box::new(gitlab::GitLab::new(api, &project)),
        ForgeKind::GitHub => Box::new(github::GitHub::new(api, &project)),
        ForgeKind::Gitea => Box::new(gitea::Gitea::new(api, &project)),
    })
}
