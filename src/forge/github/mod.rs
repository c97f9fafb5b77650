//! GitHub and GitHub Enterprise Server.

mod checks;
mod pushes;
mod rules;
mod setup;
mod workflows;

use std::time::Duration;

use serde_json::{Value, json};

use self::workflows::Workflows;
use super::api::Api;
use super::dialect::{Dialect, SetupHints};
use super::pipelines::{PipelinePlace, Pipelines};
use super::pulls::{self, IssueComment, Pull, Pulls};
use super::{
    ENGINE_WORKFLOW, Flaw, Forge, Installation, MergeAnswer, NewRequest, Protection,
    RECENTLY_MERGED, Wake, ci,
};
use crate::error::Result;
use crate::fleet::files::Files;
use crate::http::Method;
use crate::request::Actor;
use crate::rollout::review::{
    Access, BranchRules, CiRun, CiState, Comment, MergeRequest, MergeState, Mergeability, Pushes,
    Review, User,
};

/// Each merge method after the setting that allows it, the most faithful first.
const MERGE_METHODS: [(&str, &str); 3] = [
    ("allow_merge_commit", "merge"),
    ("allow_squash_merge", "squash"),
    ("allow_rebase_merge", "rebase"),
];

/// GitHub numbers comments, reviews and comments on lines each by themselves. These keep their ids
/// apart, below the 2^53 up to which any reader of JSON is exact.
const REVIEW_IDS: u64 = 1 << 51;
const LINE_COMMENT_IDS: u64 = 1 << 52;

pub const DIALECT: Dialect = Dialect {
    has_an_api_host: |host| host == "github.com" || host.ends_with(".ghe.com"),
    headers: &[("accept", "application/vnd.github+json"), ("x-github-api-version", "2022-11-28")],
    wants_a_minutes_rest: true,
    // GitHub allows 80 a minute and 500 an hour. The rest is left for what cannot wait.
    write_limits: &[(Duration::from_secs(60), 70), (Duration::from_secs(3600), 450)],
    pushes_a_minute: Some(6),
    hints: SetupHints {
        to_let_the_engine_push: "let its account push there, and bypass each ruleset \"always\"",
        ..SetupHints::GENERAL
    },
    ..Dialect::at("/api/v3")
};

pub struct GitHub {
    root: Api,
    repo: Api,
    owner: String,
    name: String,
    pulls: Pulls,
}

impl GitHub {
    pub fn new(root: Api, project: &str) -> Self {
        let repo = root.at("repos").at(project);
        let (owner, name) = project.split_once('/').unwrap_or_default();
        Self {
            root,
            owner: owner.into(),
            name: name.into(),
            pulls: Pulls { repo: repo.clone() },
            repo,
        }
    }
}

/// `blocked` is no objection: GitHub says so even to an account that may bypass the rule.
fn request(pull: Pull) -> MergeRequest {
    let mergeability = match (pull.mergeable, pull.mergeable_state.as_deref()) {
        (None, _) => Mergeability::Checking,
        (Some(false), _) | (_, Some("dirty")) => Mergeability::Conflict,
        (Some(true), _) => Mergeability::NoObjection,
    };
    pull.into_request(mergeability)
}

fn is_about_the_method(refusal: &str) -> bool {
    let refusal = refusal.to_lowercase();
    ["merge commit", "squash", "rebase", "merge method"].iter().any(|words| refusal.contains(words))
}

impl Forge for GitHub {
    fn me(&self) -> Result<Option<User>> {
        Ok(self.root.at("user").peek()?.map(|account| pulls::user(Some(account))))
    }

    fn access(&self, user: &User) -> Result<Access> {
        Ok(if self.pulls.can_write(user)? { Access::Write } else { Access::NoWrite })
    }

    fn committer(&self) -> Result<Option<Actor>> {
        Ok(self.me()?.map(|User { id, login }| Actor {
            email: Some(format!("{id}+{login}@users.noreply.github.com")),
            name: login,
        }))
    }

    fn may_write_to(&self, name: &str) -> Result<bool> {
        Ok(!self.cannot_push_or_merge(&self.rules(name)?)?)
    }

    fn examine(&self, installation: &Installation) -> Result<Vec<Flaw>> {
        setup::of_repository(self, installation)
    }

    fn protection(&self, name: &str) -> Result<Protection> {
        let rules = self.rules(name)?;

        Ok(Protection {
            open_to_writers: rules.open_to_writers(),
            token_can_push: self.cannot_push(&rules)?.then_some(false),
            needs_rebase: rules.needs_rebase(),
            approvals: rules.approvals(),
            unchecked_rules: rules.unchecked(),
            hidden_teams: Vec::new(),
        })
    }

    fn open_requests(&self, base: &str) -> Result<Vec<MergeRequest>> {
        let pulls = self.repo.at("pulls").query("state", "open").query("base", base);
        Ok(pulls.query("direction", "asc").list()?.into_iter().map(request).collect())
    }

    fn recently_merged(&self, base: &str) -> Result<Vec<MergeRequest>> {
        let pulls = self.repo.at("pulls").query("state", "closed").query("base", base);
        let pulls = pulls.query("sort", "updated").query("direction", "desc");
        let pulls: Vec<Pull> = pulls.query("per_page", RECENTLY_MERGED).get()?;
        Ok(pulls
            .into_iter()
            .map(request)
            .filter(|request| request.state == MergeState::Merged)
            .collect())
    }

    fn requests_from(&self, branch: &str, base: &str) -> Result<Vec<MergeRequest>> {
        let pulls = self.repo.at("pulls").query("state", "all").query("base", base);
        let pulls = pulls.query("head", format!("{}:{branch}", self.owner)).list()?;
        let found = pulls.into_iter().map(request);
        Ok(found.filter(|found| found.branch == branch && !found.from_fork).collect())
    }

    fn request(&self, number: u64) -> Result<Option<MergeRequest>> {
        Ok(self.pulls.get(number)?.map(request))
    }

    fn head_ref(&self, number: u64) -> String {
        format!("refs/pull/{number}/head")
    }

    fn open(&self, proposal: &NewRequest) -> Result<MergeRequest> {
        self.pulls.open(proposal).map(request)
    }

    fn describe(&self, number: u64, description: &str) -> Result<bool> {
        self.pulls.describe(number, description)
    }

    fn retitle(&self, number: u64, title: &str) -> Result<bool> {
        self.pulls.retitle(number, title)
    }

    fn ask_review(&self, number: u64, login: &str) -> Result<bool> {
        self.pulls.ask_review(number, login)
    }

    fn has_reviewers(&self, number: u64) -> Result<bool> {
        self.pulls.has_reviewers(number)
    }

    fn close(&self, number: u64) -> Result<()> {
        self.pulls.close(number)
    }

    fn reviews(&self, number: u64) -> Result<Vec<Review>> {
        self.pulls.reviews(number)
    }

    fn pushes(&self, request: &MergeRequest) -> Result<Pushes> {
        self.pushes_to(request)
    }

    fn branch_rules(&self, request: &MergeRequest) -> Result<BranchRules> {
        let rules = self.rules(&request.base)?;
        Ok(BranchRules { approvals: rules.approvals(), unmet: self.unmet(&rules, request.number)? })
    }

    fn has_ci(&self, main: &dyn Files) -> Result<bool> {
        ci::has_workflow(main, &[ci::WORKFLOWS])
    }

    fn ci(&self, request: &MergeRequest) -> Result<Vec<CiRun>> {
        let mut runs = self.checks(&request.head)?;
        for name in self.rules(&request.base)?.required_checks() {
            if runs.iter().all(|run| run.name != name) {
                runs.push(CiRun { name, state: CiState::Missing });
            }
        }
        Ok(runs)
    }

    /// A branch's rules can forbid a method that the repository allows, so the next is tried after a
    /// refusal that names one. Any other, such as "Base branch was modified", may pass by itself.
    fn merge(&self, request: &MergeRequest, title: &str) -> Result<MergeAnswer> {
        let settings: Value = self.repo.get()?;
        let merge = self.repo.at(format!("pulls/{}/merge", request.number));
        let mut refusal = None;
        for (_, method) in MERGE_METHODS.iter().filter(|(setting, _)| settings[setting] != false) {
            let body =
                json!({ "sha": request.head, "merge_method": method, "commit_title": title });
            let reply = merge.send(Method::PUT, &body)?;
            match reply.status.as_u16() {
                405 if is_about_the_method(&reply.text()) => {
                    refusal = refusal.or(Some(reply.message()));
                }
                403 | 404 | 405 | 409 | 422 if !reply.is_throttled() => {
                    return Ok(MergeAnswer::Declined(reply.message()));
                }
                _ => return merge.accept(reply).map(|_| MergeAnswer::Done),
            }
        }
        Ok(MergeAnswer::Declined(refusal.unwrap_or_else(|| "no merge method is allowed".into())))
    }

    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.pulls.comments(number)
    }

    fn review_comments(&self, number: u64) -> Result<Vec<Comment>> {
        let reviews = self.pulls.all_reviews(number)?;
        // A comment on a line is always part of a review.
        if reviews.is_empty() {
            return Ok(Vec::new());
        }
        let on_lines = self.repo.at(format!("pulls/{number}/comments"));
        let on_lines = on_lines.peek_list::<IssueComment>(None)?.into_iter().flatten();
        let on_lines = on_lines
            .map(Comment::from)
            .map(|comment| Comment { id: comment.id | LINE_COMMENT_IDS, ..comment });
        let bodies = reviews.into_iter().filter_map(|review| {
            Some(Comment {
                id: review.id | REVIEW_IDS,
                author: pulls::user(review.user),
                body: review.body?,
                at: review.submitted_at?,
                // A review has no time of its last edit.
                edited: true,
                node: review.node_id,
            })
        });
        Ok(bodies.chain(on_lines).collect())
    }

    /// Hiding a comment moves its `updated_at`, and a new one's two times can differ.
    fn is_edited(&self, comment: &Comment) -> Result<bool> {
        let query = "query($id: ID!) { node(id: $id) { ... on Comment { lastEditedAt } } }";
        let data = self.root.graphql(query, json!({ "id": comment.node }))?;
        Ok(data["node"].get("lastEditedAt") != Some(&Value::Null))
    }

    fn comment(&self, number: u64, body: &str) -> Result<Comment> {
        self.pulls.comment(number, body)
    }

    fn edit_comment(&self, _: u64, id: u64, body: &str) -> Result<bool> {
        self.pulls.edit_comment(id, body)
    }

    fn wake_engine(&self, branch: &str) -> Result<Wake> {
        let dispatch = self.repo.at(format!("actions/workflows/{ENGINE_WORKFLOW}/dispatches"));
        let reply = dispatch.send(Method::POST, &json!({ "ref": branch }))?;
        match reply.status.as_u16() {
            403 if !reply.is_throttled() => Ok(Wake::Forbidden { next_run: None }),
            404 | 422 => Ok(Wake::NoJob),
            _ => dispatch.accept(reply).map(|_| Wake::Started),
        }
    }

    fn pipelines(&self, place: PipelinePlace) -> Result<Box<dyn Pipelines>> {
        Ok(Box::new(Workflows::new(self, place)))
    }

    fn examine_pipelines(&self, place: PipelinePlace) -> Result<Vec<Flaw>> {
        setup::of_workflow(&Workflows::new(self, place))
    }
}
