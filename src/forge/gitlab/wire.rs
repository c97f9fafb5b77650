//! GitLab's replies. Any boolean in them can be null.

use jiff::Timestamp;
use serde::Deserialize;

use crate::rollout::review::{Comment, MergeRequest, MergeState, Mergeability, User};

#[derive(Deserialize)]
pub struct UserReply {
    pub id: u64,
    pub username: String,
}

impl From<UserReply> for User {
    fn from(account: UserReply) -> Self {
        Self { id: account.id, login: account.username }
    }
}

#[derive(Deserialize)]
pub struct Project {
    pub id: u64,
    pub merge_method: Option<String>,
    pub only_allow_merge_if_pipeline_succeeds: Option<bool>,
    pub builds_access_level: Option<String>,
    pub ci_config_path: Option<String>,
    pub auto_devops_enabled: Option<bool>,
    pub squash_option: Option<String>,
    pub merge_trains_enabled: Option<bool>,
    pub auto_cancel_pending_pipelines: Option<String>,
    pub ci_pipeline_variables_minimum_override_role: Option<String>,
}

#[derive(Deserialize)]
pub struct Branch {
    pub protected: Option<bool>,
    pub developers_can_push: Option<bool>,
    pub developers_can_merge: Option<bool>,
    pub can_push: Option<bool>,
}

#[derive(Deserialize)]
pub struct Member {
    pub access_level: u32,
    pub state: Option<String>,
    pub membership_state: Option<String>,
}

#[derive(Deserialize)]
pub struct RequestReply {
    iid: u64,
    web_url: String,
    title: String,
    description: Option<String>,
    user_notes_count: Option<u64>,
    merged_at: Option<Timestamp>,
    author: UserReply,
    pub state: String,
    draft: Option<bool>,
    source_branch: String,
    target_branch: String,
    source_project_id: Option<u64>,
    target_project_id: u64,
    sha: Option<String>,
    created_at: Timestamp,
    updated_at: Timestamp,
    merge_user: Option<UserReply>,
    detailed_merge_status: Option<String>,
    pub merge_error: Option<String>,
    pub reviewers: Option<Vec<UserReply>>,
    pub head_pipeline: Option<PipelineReply>,
}

impl From<RequestReply> for MergeRequest {
    fn from(request: RequestReply) -> Self {
        let mergeability = match request.detailed_merge_status.as_deref() {
            _ if request.state == "locked" => Mergeability::Checking,
            Some("mergeable") | None => Mergeability::NoObjection,
            Some("preparing" | "unchecked" | "checking" | "approvals_syncing") => {
                Mergeability::Checking
            }
            Some("conflict") => Mergeability::Conflict,
            Some(other) => Mergeability::Blocked(other.replace('_', " ")),
        };
        Self {
            number: request.iid,
            url: request.web_url,
            title: request.title,
            description: request.description.unwrap_or_default(),
            author: request.author.into(),
            state: match request.state.as_str() {
                "opened" | "locked" => MergeState::Open,
                "merged" => MergeState::Merged,
                _ => MergeState::Closed,
            },
            draft: request.draft.unwrap_or(false),
            branch: request.source_branch,
            from_fork: request.source_project_id != Some(request.target_project_id),
            base: request.target_branch,
            head: request.sha.unwrap_or_default(),
            opened_at: request.created_at,
            updated_at: request.updated_at,
            comments: request.user_notes_count,
            merged_at: request.merged_at,
            merged_by: request.merge_user.map(User::from),
            mergeability,
        }
    }
}

#[derive(Deserialize)]
pub struct ApprovalList {
    pub approved_by: Option<Vec<Approval>>,
}

#[derive(Deserialize)]
pub struct Approval {
    pub user: UserReply,
    pub approved_at: Option<Timestamp>,
}

#[derive(Deserialize)]
pub struct Reviewer {
    pub user: UserReply,
    pub state: Option<String>,
}

#[derive(Deserialize)]
pub struct VersionReply {
    pub id: u64,
    pub head_commit_sha: Option<String>,
    pub patch_id_sha: Option<String>,
    pub created_at: Timestamp,
}

#[derive(Deserialize)]
pub struct PipelineReply {
    pub id: u64,
    pub sha: String,
    #[serde(rename = "ref")]
    pub reference: String,
    pub status: String,
    pub web_url: String,
    pub name: Option<String>,
    pub created_at: Option<Timestamp>,
    /// When its first job began. Lists leave it out.
    pub started_at: Option<Timestamp>,
}

#[derive(Deserialize)]
pub struct Note {
    id: u64,
    author: UserReply,
    body: String,
    pub system: Option<bool>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

impl Note {
    /// Who pushed, if this is GitLab's own note of a push: "added 2 commits".
    pub fn pusher(self) -> Option<User> {
        let words: Vec<&str> = self.body.split_whitespace().take(3).collect();
        let of_a_push = matches!(words[..], ["added", _, "commit" | "commits"]);
        (self.system == Some(true) && of_a_push).then(|| self.author.into())
    }
}

impl From<Note> for Comment {
    fn from(note: Note) -> Self {
        // GitLab can touch a note again while it is still storing it.
        let edited = note.updated_at.duration_since(note.created_at).as_secs() != 0;
        let node = Some(format!("gid://gitlab/Note/{}", note.id));
        let Note { id, author, body, created_at: at, .. } = note;
        Self { id, author: author.into(), body, at, edited, node }
    }
}

#[derive(Deserialize)]
pub struct Schedule {
    pub id: u64,
    pub description: String,
    #[serde(rename = "ref")]
    pub reference: String,
    pub active: Option<bool>,
    pub next_run_at: Option<Timestamp>,
    pub owner: Option<UserReply>,
}
