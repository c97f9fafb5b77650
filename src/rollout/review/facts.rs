//! What a forge says about a merge request, in the same words for every forge.

use jiff::Timestamp;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub id: u64,
    pub login: String,
}

impl User {
    /// Whether `logins` names this user. No forge tells logins apart by case.
    pub fn is_among(&self, logins: &[String]) -> bool {
        logins.iter().any(|login| login.eq_ignore_ascii_case(&self.login))
    }

    /// Whether a forge made up this name for a GitHub App, or for a GitLab token or service account.
    pub fn is_a_machine(&self) -> bool {
        match self.login.split('_').collect::<Vec<_>>()[..] {
            ["project" | "group", id, bot, ..] => {
                id.parse::<u64>().is_ok() && bot.starts_with("bot")
            }
            ["service", "account", _, ..] => true,
            _ => self.login.ends_with("[bot]"),
        }
    }
}

/// What a user may do to the repository's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Write,
    /// The user is in one of the repository's teams, and the forge hides which.
    Unknown,
    NoWrite,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MergeRequest {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub description: String,
    pub author: User,
    pub state: MergeState,
    pub draft: bool,
    pub branch: String,
    pub from_fork: bool,
    pub base: String,
    pub head: String,
    pub opened_at: Timestamp,
    pub updated_at: Timestamp,
    /// How many comments it has, if the forge says. Not every comment moves `updated_at`.
    pub comments: Option<u64>,
    pub merged_at: Option<Timestamp>,
    /// Known only when the merge request was asked for by number.
    pub merged_by: Option<User>,
    /// Known only when the merge request was asked for by number.
    pub mergeability: Mergeability,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeState {
    Open,
    Merged,
    Closed,
}

/// The forge's own opinion on merging.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mergeability {
    NoObjection,
    /// It has not made up its mind, which takes seconds after each push to either branch.
    Checking,
    Conflict,
    /// Another of its rules is in the way, named in its own words.
    Blocked(String),
}

/// The forge's record of the pushes to a merge request's branch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pushes {
    pub by: Vec<User>,
    pub last: Option<Timestamp>,
    pub head_since: HeadSince,
    pub record: PushRecord,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PushRecord {
    Complete,
    /// It may leave out a push, and always will.
    #[default]
    Partial,
    /// It lacks the push of the head, which a forge adds a moment later.
    Behind,
}

/// What the forge's own rules ask of a merge, where it would let the engine's account past them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BranchRules {
    pub approvals: usize,
    /// Another rule that is not met, in words.
    pub unmet: Option<String>,
}

/// When the diff under review became what it is now, by the forge's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HeadSince {
    /// Nothing happened that the reviews' own commits would not show.
    #[default]
    Always,
    Time(Timestamp),
    /// The forge has not finished taking in the last push.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Review {
    pub user: User,
    pub verdict: ReviewChoice,
    /// The commit reviewed, on the forges that record it.
    pub commit: Option<String>,
    pub at: Option<Timestamp>,
    /// Whether the forge itself says that this review counts toward a merge.
    pub official: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReviewChoice {
    Approve,
    RequestChanges,
    Dismissed,
}

/// One pipeline, job or status on the head commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CiRun {
    pub name: String,
    pub state: CiState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CiState {
    Passed,
    Running,
    Failed,
    /// The forge requires it, and it has not reported.
    Missing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comment {
    pub id: u64,
    pub author: User,
    pub body: String,
    pub at: Timestamp,
    /// False only if it is known to stand as its author wrote it.
    pub edited: bool,
    /// Its id in the forge's GraphQL API.
    pub node: Option<String>,
}
