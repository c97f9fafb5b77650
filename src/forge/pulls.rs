//! The part of GitHub's API that Gitea copies: pull requests, their reviews and their comments.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::NewRequest;
use super::api::Api;
use crate::error::Result;
use crate::http::Method;
use crate::rollout::review::{
    Comment, MergeRequest, MergeState, Mergeability, Review, ReviewChoice, User,
};

#[derive(Deserialize)]
pub struct PullUser {
    /// Gitea's deleted and built-in users have negative ids.
    id: i64,
    login: String,
}

/// A deleted account is nobody's: it matches no real user.
pub fn user(account: Option<PullUser>) -> User {
    match account {
        Some(PullUser { id, login }) => User { id: id.try_into().unwrap_or(0), login },
        None => User { id: 0, login: "ghost".into() },
    }
}

#[derive(Deserialize)]
pub struct Pull {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    comments: Option<u64>,
    user: Option<PullUser>,
    state: String,
    draft: Option<bool>,
    pub head: Side,
    base: Side,
    created_at: Timestamp,
    updated_at: Timestamp,
    merged_at: Option<Timestamp>,
    merged_by: Option<PullUser>,
    pub mergeable: Option<bool>,
    pub mergeable_state: Option<String>,
    requested_reviewers: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize)]
pub struct Side {
    #[serde(rename = "ref")]
    pub branch: String,
    pub label: Option<String>,
    sha: String,
    pub repo: Option<PullRepository>,
}

#[derive(Deserialize, PartialEq)]
pub struct PullRepository {
    id: u64,
    pub full_name: Option<String>,
}

impl Pull {
    pub fn into_request(self, mergeability: Mergeability) -> MergeRequest {
        MergeRequest {
            number: self.number,
            url: self.html_url,
            title: self.title,
            description: self.body.unwrap_or_default(),
            author: user(self.user),
            state: match (self.merged_at, self.state.as_str()) {
                (Some(_), _) => MergeState::Merged,
                (None, "open") => MergeState::Open,
                (None, _) => MergeState::Closed,
            },
            draft: self.draft.unwrap_or(false),
            from_fork: self.head.repo.is_none() || self.head.repo != self.base.repo,
            branch: self.head.branch,
            base: self.base.branch,
            head: self.head.sha,
            opened_at: self.created_at,
            updated_at: self.updated_at,
            comments: self.comments,
            merged_at: self.merged_at,
            merged_by: self.merged_by.map(|account| user(Some(account))),
            mergeability,
        }
    }
}

#[derive(Deserialize)]
pub struct PullReview {
    pub id: u64,
    pub node_id: Option<String>,
    pub user: Option<PullUser>,
    pub body: Option<String>,
    /// On Gitea, how many comments on lines it has.
    pub comments_count: Option<u64>,
    official: Option<bool>,
    state: String,
    dismissed: Option<bool>,
    commit_id: Option<String>,
    pub submitted_at: Option<Timestamp>,
}

impl PullReview {
    /// Until then it is a draft, which only its author sees.
    pub fn is_submitted(&self) -> bool {
        self.state != "PENDING"
    }
}

#[derive(Deserialize)]
pub struct IssueComment {
    id: u64,
    node_id: Option<String>,
    user: Option<PullUser>,
    body: Option<String>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

impl From<IssueComment> for Comment {
    fn from(comment: IssueComment) -> Self {
        Self {
            id: comment.id,
            author: user(comment.user),
            body: comment.body.unwrap_or_default(),
            at: comment.created_at,
            edited: comment.updated_at != comment.created_at,
            node: comment.node_id,
        }
    }
}

/// The pull requests of one repository.
pub struct Pulls {
    pub repo: Api,
}

impl Pulls {
    pub fn get(&self, number: u64) -> Result<Option<Pull>> {
        self.repo.at(format!("pulls/{number}")).find()
    }

    pub fn open(&self, proposal: &NewRequest) -> Result<Pull> {
        let body = json!({
            "head": proposal.branch,
            "base": proposal.base,
            "title": self.repo.outgoing(proposal.title),
            "body": self.repo.outgoing(proposal.description),
        });
        self.repo.at("pulls").write(Method::POST, &body)?.json()
    }

    pub fn describe(&self, number: u64, description: &str) -> Result<bool> {
        let body = json!({ "body": self.repo.outgoing(description) });
        self.repo.at(format!("pulls/{number}")).offer(Method::PATCH, &body, &[403, 404])
    }

    pub fn retitle(&self, number: u64, title: &str) -> Result<bool> {
        let body = json!({ "title": self.repo.outgoing(title) });
        self.repo.at(format!("pulls/{number}")).offer(Method::PATCH, &body, &[403, 404])
    }

    pub fn ask_review(&self, number: u64, login: &str) -> Result<bool> {
        let reviewers = self.repo.at(format!("pulls/{number}/requested_reviewers"));
        reviewers.offer(Method::POST, &json!({ "reviewers": [login] }), &[403, 404, 422])
    }

    pub fn has_reviewers(&self, number: u64) -> Result<bool> {
        let asked = self.get(number)?.and_then(|pull| pull.requested_reviewers);
        Ok(asked.is_some_and(|asked| !asked.is_empty()))
    }

    pub fn close(&self, number: u64) -> Result<()> {
        let pull = self.repo.at(format!("pulls/{number}"));
        pull.write(Method::PATCH, &json!({ "state": "closed" })).map(drop)
    }

    pub fn all_reviews(&self, number: u64) -> Result<Vec<PullReview>> {
        self.repo.at(format!("pulls/{number}/reviews")).list()
    }

    /// The reviews that hold a verdict, oldest first.
    pub fn reviews(&self, number: u64) -> Result<Vec<Review>> {
        let mut reviews = self.all_reviews(number)?;
        // A review gets its id when it is begun, which can be long before it is submitted.
        reviews.sort_by_key(|review| (review.submitted_at, review.id));
        let verdicts = reviews.into_iter().filter_map(|review| {
            let verdict = match review.state.as_str() {
                "APPROVED" => ReviewChoice::Approve,
                "CHANGES_REQUESTED" | "REQUEST_CHANGES" => ReviewChoice::RequestChanges,
                "DISMISSED" => ReviewChoice::Dismissed,
                _ => return None,
            };
            Some(Review {
                user: user(Some(review.user?)),
                verdict: if review.dismissed == Some(true) {
                    ReviewChoice::Dismissed
                } else {
                    verdict
                },
                commit: Some(review.commit_id.unwrap_or_default()),
                at: review.submitted_at,
                official: review.official == Some(true),
            })
        });
        Ok(verdicts.collect())
    }

    /// A 200 shows no membership: strangers get `read`.
    pub fn can_write(&self, user: &User) -> Result<bool> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
            user: Option<PullUser>,
        }
        let access = self.repo.at("collaborators").name(&user.login).at("permission");
        Ok(access.find::<Access>()?.is_some_and(|access| {
            matches!(access.permission.as_str(), "write" | "admin" | "owner")
                && access.user.is_none_or(|account| u64::try_from(account.id) == Ok(user.id))
        }))
    }

    pub fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let all: Vec<IssueComment> = self.repo.at(format!("issues/{number}/comments")).list()?;
        let mut comments: Vec<Comment> = all.into_iter().map(Comment::from).collect();
        comments.sort_by_key(|comment| comment.id);
        comments.dedup_by_key(|comment| comment.id);
        Ok(comments)
    }

    pub fn comment(&self, number: u64, body: &str) -> Result<Comment> {
        let body = json!({ "body": self.repo.outgoing(body) });
        let reply = self.repo.at(format!("issues/{number}/comments")).write(Method::POST, &body)?;
        reply.json::<IssueComment>().map(Comment::from)
    }

    pub fn edit_comment(&self, id: u64, body: &str) -> Result<bool> {
        let body = json!({ "body": self.repo.outgoing(body) });
        self.repo.at(format!("issues/comments/{id}")).when_there_is_room().offer(
            Method::PATCH,
            &body,
            &[403, 404],
        )
    }
}
