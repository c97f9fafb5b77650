//! GitHub and GitHub Enterprise Server.

mod workflows;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use self::workflows::Workflows;
use super::api::Api;
use super::pulls::{self, Account, Pull, Pulls};
use super::{ENGINE_WORKFLOW, Forge, MergeAnswer, Pipelines, Proposal, Protection};
use crate::error::Result;
use crate::http::Method;
use crate::rollout::review::{
    CiRun, CiState, Comment, HeadSince, MergeRequest, Mergeability, Reviews, User, Verdict,
};

/// Each merge method after the setting that allows it, the most faithful first.
const MERGE_METHODS: [(&str, &str); 3] = [
    ("allow_merge_commit", "merge"),
    ("allow_squash_merge", "squash"),
    ("allow_rebase_merge", "rebase"),
];

pub struct GitHub {
    root: Api,
    repo: Api,
    owner: String,
    pulls: Pulls,
}

#[derive(Deserialize)]
struct Event {
    event: Option<String>,
    created_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Activity {
    after: String,
    actor: Option<Account>,
    activity_type: String,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
}

#[derive(Deserialize)]
struct Rule {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    parameters: Value,
}

impl GitHub {
    pub fn new(root: Api, project: &str) -> Self {
        let repo = root.at("repos").at(project);
        let owner = project.split('/').next().unwrap_or_default().to_owned();
        Self { root, owner, pulls: Pulls { repo: repo.clone() }, repo }
    }

    /// The rulesets' rules for a branch. Old servers and some plans have none to show.
    fn rules(&self, branch: &str) -> Result<Vec<Rule>> {
        let rules = self.repo.at("rules/branches").at(branch).query("per_page", 100);
        Ok(rules.peek()?.unwrap_or_default())
    }

    fn required_checks(&self, name: &str) -> Result<Vec<String>> {
        let branch: Value = self.repo.at("branches").at(name).get()?;
        let rules = self.rules(name)?;
        let classic = items(&branch["protection"]["required_status_checks"]["contexts"]);
        let ruled = rules.iter().flat_map(|rule| items(&rule.parameters["required_status_checks"]));
        let names = classic.chain(ruled.map(|check| &check["context"]));
        Ok(names.filter_map(Value::as_str).map(str::to_owned).collect())
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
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

impl Forge for GitHub {
    fn me(&self) -> Result<Option<User>> {
        Ok(self.root.at("user").peek()?.map(|account| pulls::user(Some(account))))
    }

    fn can_write(&self, user: &User) -> Result<bool> {
        self.pulls.can_write(user)
    }

    fn protection(&self, name: &str) -> Result<Protection> {
        let branch = self.repo.at("branches").at(name);
        let protected = branch.get::<Value>()?["protected"] == true;
        let classic: Option<Value> = branch.at("protection").peek()?;
        let rules = self.rules(name)?;
        let open_to_writers = if rules.iter().any(|rule| rule.kind == "update") {
            Some(false)
        } else if protected {
            classic.as_ref().map(|classic| classic["restrictions"].is_null())
        } else {
            Some(true)
        };
        let strict = |rule: &Rule| rule.parameters["strict_required_status_checks_policy"] == true;
        let can_push = self.repo.get::<Value>()?["permissions"]["push"].as_bool();
        Ok(Protection {
            open_to_writers,
            // An app's token is shown no permissions, and nobody is shown a right to bypass.
            token_can_push: can_push.filter(|can| !can && self.me().is_ok_and(|me| me.is_some())),
            needs_rebase: rules.iter().any(strict)
                || classic
                    .is_some_and(|classic| classic["required_status_checks"]["strict"] == true),
        })
    }

    fn open_requests(&self, base: &str) -> Result<Vec<MergeRequest>> {
        let pulls = self.repo.at("pulls").query("state", "open").query("base", base);
        Ok(pulls.query("direction", "asc").list()?.into_iter().map(request).collect())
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

    fn open(&self, proposal: &Proposal) -> Result<MergeRequest> {
        self.pulls.open(proposal).map(request)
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

    /// A force-push can move an old approval to the new head, so its time is reported too.
    fn reviews(&self, request: &MergeRequest) -> Result<Reviews> {
        let list = self.pulls.reviews(request.number)?;
        if list.iter().all(|review| review.verdict != Verdict::Approve) {
            return Ok(Reviews { list, head_since: HeadSince::Always });
        }
        let timeline: Vec<Event> =
            self.repo.at(format!("issues/{}/timeline", request.number)).list()?;
        let since = timeline
            .iter()
            .filter(|entry| {
                matches!(entry.event.as_deref(), Some("head_ref_force_pushed" | "base_ref_changed"))
            })
            .filter_map(|entry| entry.created_at)
            .max();
        Ok(Reviews { list, head_since: since.map_or(HeadSince::Always, HeadSince::Time) })
    }

    fn only_author_pushed(&self, request: &MergeRequest) -> Result<bool> {
        let activity =
            self.repo.at("activity").query("ref", format!("refs/heads/{}", request.branch));
        let mut pushes: Vec<Activity> = activity.list()?;
        pushes.retain(|push| push.activity_type != "branch_deletion");
        let complete = pushes.iter().any(|push| push.after == request.head);
        Ok(complete
            && pushes.into_iter().all(|push| pulls::user(push.actor).id == request.author.id))
    }

    /// The combined status leaves out Actions, and says `pending` when there is none at all.
    fn ci(&self, request: &MergeRequest) -> Result<Vec<CiRun>> {
        let commit = self.repo.at(format!("commits/{}", request.head));
        let statuses: Vec<Status> = commit.at("status").list_under("statuses")?;
        let checks: Vec<CheckRun> = commit.at("check-runs").list_under("check_runs")?;
        let mut runs = Vec::new();
        for Status { context, state } in statuses {
            let state = match state.as_str() {
                "success" => CiState::Passed,
                "pending" => CiState::Running,
                _ => CiState::Failed,
            };
            runs.push(CiRun { name: context, state });
        }
        for check in &checks {
            let rerun = checks.iter().any(|other| other.name == check.name && other.id > check.id);
            let state = match check.conclusion.as_deref() {
                Some("cancelled") if rerun => continue,
                Some("success" | "neutral" | "skipped") => CiState::Passed,
                Some(_) => CiState::Failed,
                None => CiState::Running,
            };
            runs.push(CiRun { name: check.name.clone(), state });
        }
        for name in self.required_checks(&request.base)? {
            if runs.iter().all(|run| run.name != name) {
                runs.push(CiRun { name, state: CiState::Missing });
            }
        }
        Ok(runs)
    }

    /// A branch's rules can forbid a method that the repository allows, so each is tried.
    fn merge(&self, request: &MergeRequest, title: &str) -> Result<MergeAnswer> {
        let settings: Value = self.repo.get()?;
        let merge = self.repo.at(format!("pulls/{}/merge", request.number));
        let mut refusal = None;
        for (_, method) in MERGE_METHODS.iter().filter(|(setting, _)| settings[setting] != false) {
            let body =
                json!({ "sha": request.head, "merge_method": method, "commit_title": title });
            let reply = merge.send(Method::PUT, &body)?;
            match reply.status.as_u16() {
                405 => drop(refusal.get_or_insert(reply.message())),
                403 | 404 | 409 | 422 if !reply.is_throttled() => {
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

    fn comment(&self, number: u64, body: &str) -> Result<Comment> {
        self.pulls.comment(number, body)
    }

    fn edit_comment(&self, _: u64, id: u64, body: &str) -> Result<bool> {
        self.pulls.edit_comment(id, body)
    }

    fn wake_engine(&self, branch: &str) -> Result<bool> {
        let dispatch = self.repo.at(format!("actions/workflows/{ENGINE_WORKFLOW}/dispatches"));
        dispatch.offer(Method::POST, &json!({ "ref": branch }), &[403, 404, 422])
    }

    fn pipelines(&self, project: Option<&str>) -> Result<Box<dyn Pipelines>> {
        let repo = project.map_or_else(|| self.repo.clone(), |path| self.root.at("repos").at(path));
        Ok(Box::new(Workflows { actions: repo.at("actions") }))
    }
}
