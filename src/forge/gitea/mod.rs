//! Gitea and Forgejo.

mod pushes;
mod setup;
mod teams;

use std::collections::BTreeMap;

use globset::Glob;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::Api;
use super::dialect::{Dialect, SetupHints};
use super::pipelines::{PipelinePlace, Pipelines};
use super::pulls::{self, IssueComment, Pull, PullUser, Pulls};
use super::{
    Flaw, Forge, Installation, MergeAnswer, NewRequest, Protection, RECENTLY_MERGED, Wake, ci,
};
use crate::error::{Error, Result};
use crate::fleet::files::Files;
use crate::http::Method;
use crate::request::Actor;
use crate::rollout::review::{
    Access, CiRun, CiState, Comment, MergeRequest, MergeState, Mergeability, Pushes, Review, User,
};

/// Each merge style after the setting that allows it, the most faithful first.
const MERGE_STYLES: [(&str, &str); 5] = [
    ("allow_merge_commits", "merge"),
    ("allow_squash_merge", "squash"),
    ("allow_rebase_explicit", "rebase-merge"),
    ("allow_rebase", "rebase"),
    ("allow_fast_forward_only_merge", "fast-forward-only"),
];

/// Where Gitea's and Forgejo's Actions, Woodpecker and Drone keep their pipelines.
const CI_FOLDERS: [&str; 4] =
    [".gitea/workflows", ".forgejo/workflows", ci::WORKFLOWS, ".woodpecker"];
const CI_FILES: [&str; 3] = [".woodpecker.yml", ".woodpecker.yaml", ".drone.yml"];

pub const DIALECT: Dialect = Dialect {
    first_page: &[("limit", 50), ("page", 1)],
    hints: SetupHints {
        to_make_a_token: Some(MAKE_A_TOKEN),
        to_protect_main: "under Settings, Branches, turn on the allowlists for pushing and for \
                          merging, with only the engine's account and a break-glass team on them",
        ..SetupHints::GENERAL
    },
    ..Dialect::at("/api/v1")
};
const MAKE_A_TOKEN: &str =
    "make one under Settings, Applications, with `write:repository`, `write:issue` and `read:user`";

pub struct Gitea {
    root: Api,
    repo: Api,
    pulls: Pulls,
}

#[derive(Deserialize)]
struct Branch {
    protected: bool,
    user_can_push: bool,
    user_can_merge: bool,
    enable_status_check: bool,
    status_check_contexts: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Rule {
    rule_name: String,
    enable_push: bool,
    enable_push_whitelist: bool,
    enable_merge_whitelist: bool,
    block_on_outdated_branch: bool,
}

#[derive(Deserialize)]
struct Event {
    id: u64,
    #[serde(rename = "type")]
    kind: String,
    user: Option<PullUser>,
    body: String,
    created_at: Timestamp,
    updated_at: Timestamp,
}

#[derive(Deserialize)]
struct Status {
    id: u64,
    context: String,
    status: String,
}

impl Gitea {
    pub fn new(root: Api, project: &str) -> Self {
        let repo = root.at("repos").at(project);
        Self { root, pulls: Pulls { repo: repo.clone() }, repo }
    }

    fn recently_closed(&self, most: usize) -> Result<Vec<Pull>> {
        let closed = self.repo.at("pulls").query("state", "closed").query("sort", "recentupdate");
        closed.query("limit", most).query("page", 1).get()
    }

    /// Gitea leaves entries out after cutting a page, and counts only what is left, so the end
    /// of the timeline shows only when it is asked for whole.
    fn timeline(&self, number: u64) -> Result<Vec<Event>> {
        let events: Option<_> = self.repo.at(format!("issues/{number}/timeline")).get()?;
        Ok(events.unwrap_or_default())
    }
}

fn request(mut pull: Pull) -> MergeRequest {
    // Once the branch is deleted, its name is left only in the label.
    if let Some(label) = pull.head.label.take().filter(|_| pull.head.branch.starts_with("refs/")) {
        pull.head.branch = label;
    }
    // Gitea gives the same answer while it checks and when it has found a conflict.
    let mergeable = pull.mergeable == Some(true);
    pull.into_request(if mergeable { Mergeability::NoObjection } else { Mergeability::Checking })
}

impl Forge for Gitea {
    fn me(&self) -> Result<Option<User>> {
        Ok(Some(pulls::user(self.root.at("user").get()?)))
    }

    fn committer(&self) -> Result<Option<Actor>> {
        let me: Value = self.root.at("user").get()?;
        let text = |key: &str| me[key].as_str().map(str::to_owned);
        Ok(text("login").map(|name| Actor { name, email: text("email") }))
    }

    fn may_write_to(&self, name: &str) -> Result<bool> {
        let branch: Branch = self.repo.at("branches").at(name).get()?;
        Ok(branch.user_can_push || branch.user_can_merge)
    }

    fn access(&self, user: &User) -> Result<Access> {
        let writes = self.pulls.can_write(user).map_err(|error| {
            error.hint("Gitea tells other users' rights only to the repository's administrators")
        })?;
        if writes { Ok(Access::Write) } else { self.access_by_team(user) }
    }

    fn likely_access(&self, user: &User) -> Result<Access> {
        Ok(if self.is_assignable(user)? { Access::Write } else { Access::NoWrite })
    }

    fn protection(&self, name: &str) -> Result<Protection> {
        let branch: Branch = self.repo.at("branches").at(name).get()?;
        let rules: Option<Vec<Rule>> = self.repo.at("branch_protections").peek()?;
        let rule = rules.into_iter().flatten().find(|rule| matches(&rule.rule_name, name));
        let open = |rule: &Rule| {
            rule.enable_push && !rule.enable_push_whitelist || !rule.enable_merge_whitelist
        };
        Ok(Protection {
            open_to_writers: if branch.protected { rule.as_ref().map(open) } else { Some(true) },
            token_can_push: Some(branch.user_can_push),
            needs_rebase: rule.is_some_and(|rule| rule.block_on_outdated_branch),
            hidden_teams: self.hidden_teams()?,
            ..Protection::default()
        })
    }

    fn examine(&self, installation: &Installation) -> Result<Vec<Flaw>> {
        self.flaws(installation)
    }

    fn open_requests(&self, base: &str) -> Result<Vec<MergeRequest>> {
        let pulls = self.repo.at("pulls").query("state", "open").query("sort", "oldest").list()?;
        Ok(pulls.into_iter().map(request).filter(|request| request.base == base).collect())
    }

    fn recently_merged(&self, base: &str) -> Result<Vec<MergeRequest>> {
        let closed = self.recently_closed(RECENTLY_MERGED)?.into_iter().map(request);
        Ok(closed
            .filter(|request| request.state == MergeState::Merged && request.base == base)
            .collect())
    }

    /// No list can be filtered by branch, and the direct call names just one of the matches.
    fn requests_from(&self, branch: &str, base: &str) -> Result<Vec<MergeRequest>> {
        let Some(one) = self.repo.at("pulls").name(base).at(branch).find::<Pull>()? else {
            return Ok(Vec::new());
        };
        let closed = self.recently_closed(50)?;
        let all = closed.into_iter().chain([one]).map(request).chain(self.open_requests(base)?);
        let found: BTreeMap<u64, MergeRequest> = all
            .filter(|found| found.branch == branch && found.base == base && !found.from_fork)
            .map(|found| (found.number, found))
            .collect();
        Ok(found.into_values().collect())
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

    /// `stale` lags behind a push and misses some, so only the commit is reported.
    fn reviews(&self, number: u64) -> Result<Vec<Review>> {
        self.pulls.reviews(number)
    }

    fn pushes(&self, request: &MergeRequest) -> Result<Pushes> {
        self.pushes_to(request)
    }

    fn has_ci(&self, main: &dyn Files) -> Result<bool> {
        let has_file = CI_FILES.iter().any(|path| !matches!(main.read(path), Ok(None)));
        Ok(has_file || ci::has_workflow(main, &CI_FOLDERS)?)
    }

    /// The combined status sums up one page only, so every status is read.
    fn ci(&self, request: &MergeRequest) -> Result<Vec<CiRun>> {
        let statuses = self.repo.at(format!("commits/{}/statuses", request.head));
        let mut statuses: Vec<Status> = statuses.query("sort", "highestindex").list()?;
        statuses.sort_by_key(|status| status.id);
        let latest: BTreeMap<String, String> =
            statuses.into_iter().map(|status| (status.context, status.status)).collect();
        let branch: Branch = self.repo.at("branches").at(&request.base).get()?;
        let mut required = branch.status_check_contexts.unwrap_or_default();
        if required.is_empty() {
            required.push("*".into());
        }
        required.retain(|pattern| {
            branch.enable_status_check && !latest.keys().any(|name| matches(pattern, name))
        });
        let reported = latest.into_iter().map(|(name, status)| {
            let state = match status.as_str() {
                "success" | "skipped" => CiState::Passed,
                "pending" => CiState::Running,
                _ => CiState::Failed,
            };
            CiRun { name, state }
        });
        let missing = required.into_iter().map(|name| CiRun { name, state: CiState::Missing });
        Ok(reported.chain(missing).collect())
    }

    fn merge(&self, request: &MergeRequest, title: &str) -> Result<MergeAnswer> {
        let settings: Value = self.repo.get()?;
        let allowed = MERGE_STYLES.into_iter().find(|(setting, _)| settings[setting] == true);
        let body = json!({
            "Do": allowed.map_or("merge", |(_, style)| style),
            "head_commit_id": request.head,
            "MergeTitleField": title,
            "delete_branch_after_merge": !request.from_fork && request.branch.starts_with("ringctl/"),
        });
        let merge = self.repo.at(format!("pulls/{}/merge", request.number));
        let reply = merge.send(Method::POST, &body)?;
        match reply.status.as_u16() {
            403 | 404 | 405 | 409 | 422 => Ok(MergeAnswer::Declined(reply.message())),
            _ => merge.accept(reply).map(|_| MergeAnswer::Done),
        }
    }

    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.pulls.comments(number)
    }

    /// The timeline has a review's body as a comment, with an id and the time of its last edit.
    fn review_comments(&self, number: u64) -> Result<Vec<Comment>> {
        let bodies = self.timeline(number)?.into_iter().filter(|event| event.kind == "review");
        let bodies = bodies.map(|event| Comment {
            id: event.id,
            author: pulls::user(event.user),
            body: event.body,
            at: event.created_at,
            edited: event.updated_at != event.created_at,
            node: None,
        });
        let mut comments: Vec<Comment> = bodies.collect();
        if comments.is_empty() {
            return Ok(comments);
        }
        for review in self.pulls.all_reviews(number)? {
            if review.is_submitted() && review.comments_count > Some(0) {
                let on_lines =
                    self.repo.at(format!("pulls/{number}/reviews/{}/comments", review.id));
                comments.extend(on_lines.list::<IssueComment>()?.into_iter().map(Comment::from));
            }
        }
        Ok(comments)
    }

    fn comment(&self, number: u64, body: &str) -> Result<Comment> {
        self.pulls.comment(number, body)
    }

    fn edit_comment(&self, _: u64, id: u64, body: &str) -> Result<bool> {
        self.pulls.edit_comment(id, body)
    }

    fn wake_engine(&self, _: &str) -> Result<Wake> {
        Ok(Wake::NoJob)
    }

    fn pipelines(&self, _: PipelinePlace) -> Result<Box<dyn Pipelines>> {
        Err(Error::usage("a pipeline stage needs GitLab or GitHub")
            .hint("with Gitea, use a `command` or a `worker` stage"))
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern == name || Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(name))
}
