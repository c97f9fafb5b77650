//! GitHub's API for a public repository: anyone may review, and approvals outlive a push.

use serde_json::{Value, json};

use super::state::{ACTIONS, Note, Pull, Run, State, Workflow, can_write, is_maintainer, user_id};
use crate::forge::host::{Ci, Status};
use crate::forge::wire::{Answer, Call};

pub const PROJECT: &str = "infra/fleet";

pub fn answer(state: &mut State, user: &str, call: &Call) -> Answer {
    let header = |name: &str| call.headers.get(name).map(String::as_str);
    if header("user-agent").is_none() || header("x-github-api-version") != Some("2022-11-28") {
        return Answer::refusal(403, "Send a user agent and a known API version");
    }
    let segments = call.segments();
    let path: Vec<&str> = segments.iter().map(String::as_str).collect();
    match path[..] {
        ["api", "graphql"] if !state.settings.no_graphql => graphql(state, call),
        ["api", "v3", "user"] if user == ACTIONS => not_for_this_token(),
        ["api", "v3", "user"] => ok(account(user)),
        ["api", "v3", "repos", "infra", "provisioner", ..] if state.settings.narrow_token => {
            not_found()
        }
        ["api", "v3", "repos", "infra", name, "actions", ref rest @ ..] => {
            actions(state, call, &format!("infra/{name}"), rest)
        }
        ["api", "v3", "repos", "infra", "fleet", ref rest @ ..] => {
            repository(state, user, call, rest)
        }
        _ => not_found(),
    }
}

fn graphql(state: &State, call: &Call) -> Answer {
    let variables = &call.body["variables"];
    if let Some(id) = variables["id"].as_str() {
        let edited = id.strip_prefix("IC_").is_some_and(|id| state.is_edited(id.parse().unwrap()));
        let at = edited.then_some("2027-01-01T00:00:00Z");
        return ok(json!({ "data": { "node": { "lastEditedAt": at } } }));
    }
    let reviews = &state.pull(variables["number"].as_u64().unwrap()).reviews;
    let approved = |user| reviews.iter().any(|own| own.user == user && own.state == "APPROVED");
    let awaited = state.settings.code_owner.filter(|owner| !approved(*owner));
    let decision = if awaited.is_some() { "REVIEW_REQUIRED" } else { "APPROVED" };
    let pull = json!({
        "reviewDecision": (!state.settings.no_review_decision).then_some(decision),
        "reviewRequests": { "nodes": Vec::from_iter(awaited.map(|_| json!({ "asCodeOwner": true }))) },
        "reviewThreads": {
            "nodes": [{ "isResolved": !state.settings.unresolved_thread }],
            "pageInfo": { "hasNextPage": false },
        },
    });
    ok(json!({ "data": { "repository": { "pullRequest": pull } } }))
}

fn repository(state: &mut State, user: &str, call: &Call, path: &[&str]) -> Answer {
    match (call.method.as_str(), path) {
        ("GET", []) => ok(json!({
            "allow_merge_commit": true,
            "allow_squash_merge": true,
            "permissions": { "push": can_write(user) },
        })),
        ("GET", ["branches", "main"]) => ok(json!({
            "protected": state.is_protected(),
            "protection": { "required_status_checks": { "contexts": [] } },
        })),
        ("GET", ["rules", "branches", "main"]) => {
            let checks = json!({ "required_status_checks": [{ "context": "lint" }] });
            let checks = json!({ "type": "required_status_checks", "parameters": checks });
            let update = state.is_protected().then(|| json!({ "type": "update", "ruleset_id": 7 }));
            let review = state.settings.review_rule.as_ref();
            let review = review.map(|rule| json!({ "type": "pull_request", "parameters": rule }));
            let checks = state.settings.ci_required.then_some(checks);
            ok([update, review, checks].into_iter().flatten().collect())
        }
        ("GET", ["rulesets", "7"]) => {
            let may = is_maintainer(user) && !state.settings.no_bypass;
            ok(json!({ "current_user_can_bypass": if may { "always" } else { "never" } }))
        }
        ("GET", ["collaborators", login, "permission"]) => {
            let permission = if can_write(login) { "write" } else { "read" };
            ok(json!({ "permission": permission, "user": account(login) }))
        }
        ("GET", ["activity"]) => {
            let pushes = state.pushes.iter().rev();
            let pushes =
                pushes.filter(|push| call.admits("ref", &format!("refs/heads/{}", push.branch)));
            let entry = |push: &super::state::Push| {
                let kind = match (push.creates, push.forced) {
                    (true, _) => "branch_creation",
                    (_, true) => "force_push",
                    _ => "push",
                };
                json!({
                    "after": push.head, "actor": account(&push.user), "activity_type": kind,
                    "timestamp": push.at,
                })
            };
            call.page(pushes.map(entry).collect(), Value::from)
        }
        // Actions do not show here, and no status at all reads as pending.
        ("GET", ["commits", _, "status"]) => ok(json!({ "state": "pending", "statuses": [] })),
        ("GET", ["commits", _, "check-runs"]) if state.settings.fine_grained => {
            not_for_this_token()
        }
        ("GET", ["commits", sha, "check-runs"]) => {
            let results = state.pulls.iter().filter_map(|pull| pull.ci.as_ref());
            let runs = results.filter(|(commit, _)| commit == sha).map(|(_, ci)| {
                let conclusion = match ci {
                    Ci::Running => None,
                    Ci::Passed => Some("success"),
                    Ci::Failed => Some("failure"),
                };
                json!({ "id": 1, "name": "lint", "conclusion": conclusion })
            });
            // Each suite's latest run is listed, also when a later suite has replaced it.
            let jobs = workflows(state, sha).filter_map(|(id, workflow)| job(id, workflow));
            call.page(runs.chain(jobs).collect(), |runs| json!({ "check_runs": runs }))
        }
        ("GET", ["pulls"]) => {
            // A `head` that names no owner is ignored.
            let branch =
                call.query("head").and_then(|head| Some(head.strip_prefix("infra:")?.to_owned()));
            let wanted = call.query("state").unwrap_or("open".into());
            let listed = state.pulls.iter().filter(|pull| {
                (wanted == "all" || (pull.status == Status::Open) == (wanted == "open"))
                    && call.admits("base", &pull.base)
                    && branch.as_ref().is_none_or(|branch| *branch == pull.branch)
            });
            call.page(listed.map(|listed| pull(call, listed)).collect(), Value::from)
        }
        ("POST", ["pulls"]) if state.open_from(call.text("head")).is_some() => Answer::json(
            422,
            json!({ "message": "Validation Failed", "errors": [{ "message": "A pull request already exists" }] }),
        ),
        ("POST", ["pulls"]) if call.text("title").chars().count() > 256 => {
            Answer::refusal(422, "title is too long")
        }
        (_, _) if call.text("body").chars().count() > 65_536 => {
            Answer::refusal(422, "Body is too long")
        }
        ("POST", ["pulls"]) => {
            let number = state.open(user, call.text("head"), call.text("title"), call.text("body"));
            Answer::json(201, pull(call, state.pull(number)))
        }
        ("PATCH", ["issues", "comments", id]) => {
            ok(comment(state.edit_note(id.parse().unwrap(), call.text("body"))))
        }
        (_, [list @ ("pulls" | "issues"), number, rest @ ..]) => match state.number(number) {
            Some(number) if *list == "pulls" => pull_request(state, user, call, number, rest),
            Some(number) => issue(state, user, call, number, rest),
            None => not_found(),
        },
        _ => not_found(),
    }
}

fn pull_request(state: &mut State, user: &str, call: &Call, number: u64, path: &[&str]) -> Answer {
    match (call.method.as_str(), path) {
        ("GET", []) => {
            let mut body = pull(call, state.pull(number));
            body["mergeable"] = state.check(number).into();
            // A ruleset reads as blocking even to those who may bypass it.
            body["mergeable_state"] = if state.is_protected() { "blocked" } else { "clean" }.into();
            body["merged_by"] = state.pull(number).merged_by.as_deref().map(account).into();
            ok(body)
        }
        ("PATCH", []) if call.text("state") == "closed" => {
            state.touch(number).status = Status::Closed;
            ok(pull(call, state.pull(number)))
        }
        ("PATCH", []) => {
            let edited = state.touch(number);
            call.body["title"].as_str().inspect(|title| edited.title = (*title).into());
            call.body["body"].as_str().inspect(|body| edited.description = (*body).into());
            ok(pull(call, state.pull(number)))
        }
        ("GET", ["comments"]) => {
            call.page(state.pull(number).line_notes.iter().map(comment).collect(), Value::from)
        }
        ("POST", ["requested_reviewers"]) => {
            let login = call.body["reviewers"][0].as_str().unwrap();
            if !can_write(login) || login == state.pull(number).author {
                return Answer::refusal(422, "Reviews may only be requested from collaborators");
            }
            state.touch(number).reviewers.push(login.into());
            Answer::json(201, pull(call, state.pull(number)))
        }
        ("GET", ["reviews"]) => {
            // Each verdict is followed by a remark, which does not cancel it.
            let history = state.pull(number).reviews.iter().flat_map(|review| {
                [(review, review.state, &*review.body), (review, "COMMENTED", "")]
            });
            let reviews = (1..).zip(history).map(|(id, (review, verdict, body)): (u64, _)| {
                json!({
                    "id": id, "user": account(&review.user), "state": verdict,
                    "node_id": format!("PRR_{id}"), "body": body,
                    "commit_id": review.commit, "submitted_at": review.at,
                })
            });
            call.page(reviews.collect(), Value::from)
        }
        ("PUT", ["merge"]) => {
            if call.body.get("sha").is_some_and(|sha| sha != state.pull(number).head()) {
                Answer::refusal(409, "Head branch was modified")
            } else if state.is_protected() && !is_maintainer(user)
                || state.unmet_rule(number).is_some()
            {
                Answer::refusal(405, "Repository rule violations found")
            } else if state.merge(user, number, call.text("commit_title")) {
                ok(json!({ "merged": true }))
            } else {
                Answer::refusal(405, "Pull Request is not mergeable")
            }
        }
        _ => not_found(),
    }
}

fn issue(state: &mut State, user: &str, call: &Call, number: u64, path: &[&str]) -> Answer {
    match (call.method.as_str(), path) {
        ("GET", ["comments"]) => {
            call.page(state.pull(number).notes.iter().map(comment).collect(), Value::from)
        }
        ("POST", ["comments"]) => {
            Answer::json(201, comment(state.note(user, number, call.text("body"))))
        }
        ("GET", ["timeline"]) => {
            let pushes =
                state.pushes.iter().filter(|push| push.branch == state.pull(number).branch);
            let events = pushes.map(|push| match push.forced {
                true => json!({ "event": "head_ref_force_pushed", "created_at": push.at }),
                false => json!({ "event": "committed", "sha": push.head }),
            });
            call.page(events.collect(), Value::from)
        }
        _ => not_found(),
    }
}

fn actions(state: &mut State, call: &Call, project: &str, path: &[&str]) -> Answer {
    match (call.method.as_str(), path) {
        ("GET", ["runs"]) => {
            let commit = call.query("head_sha").unwrap();
            let runs = workflows(state, &commit).map(|(id, workflow)| {
                let same = state.workflows.iter().position(|other| other.name == workflow.name);
                json!({
                    "id": id, "check_suite_id": id, "workflow_id": same, "name": workflow.name,
                    "event": "pull_request", "conclusion": workflow.conclusion,
                })
            });
            call.page(runs.collect(), |runs| json!({ "workflow_runs": runs }))
        }
        ("GET", ["workflows", "provision.yml"]) => ok(json!({ "state": "active" })),
        ("GET", ["runs", id, "jobs"]) => {
            let id: usize = id.parse().unwrap();
            let jobs = Vec::from_iter(job(id, &state.workflows[id - FIRST_WORKFLOW]));
            call.page(jobs, |jobs| json!({ "jobs": jobs }))
        }
        ("POST", ["workflows", "ringctl-engine.yml", "dispatches"]) => {
            state.engine_wakes += 1;
            Answer::text(204, "")
        }
        ("POST", ["workflows", "provision.yml", "dispatches"]) => {
            let wants_id = call.body["return_run_details"] == true;
            if wants_id && state.settings.old_server {
                return Answer::refusal(422, "return_run_details is not a permitted key");
            }
            let id = state.start(project, call.text("ref"), [].into(), call.body["inputs"].clone());
            if wants_id { ok(json!({ "workflow_run_id": id })) } else { Answer::text(204, "") }
        }
        ("GET", ["workflows", "provision.yml", "runs"]) => {
            let ours = (1..).zip(&state.runs).filter(|(_, known)| known.project == project);
            let someone_elses = json!({
                "id": 999, "html_url": "", "display_title": "Provision by hand",
                "status": "completed", "conclusion": "success",
            });
            let runs = [someone_elses].into_iter().chain(ours.map(|(id, known)| run(id, known)));
            call.page(runs.collect(), |runs| json!({ "workflow_runs": runs }))
        }
        (method, ["runs", id, rest @ ..]) => {
            let id: usize = id.parse().unwrap();
            match (
                method,
                rest,
                state.runs.get_mut(id - 1).filter(|known| known.project == project),
            ) {
                ("GET", [], Some(known)) => ok(run(id, known)),
                ("POST", ["cancel"], Some(Run { end: Some(_), .. })) => {
                    Answer::refusal(409, "Already completed")
                }
                ("POST", ["cancel"], Some(known)) => {
                    known.end = Some("cancelled".into());
                    Answer::json(202, json!({}))
                }
                _ => not_found(),
            }
        }
        _ => not_found(),
    }
}

const FIRST_WORKFLOW: usize = 7000;

fn workflows<'a>(state: &'a State, commit: &'a str) -> impl Iterator<Item = (usize, &'a Workflow)> {
    (FIRST_WORKFLOW..).zip(&state.workflows).filter(move |(_, workflow)| workflow.commit == commit)
}

fn job(id: usize, workflow: &Workflow) -> Option<Value> {
    let Workflow { name, conclusion, has_job, .. } = workflow;
    has_job.then(
        || json!({ "id": id, "name": name, "conclusion": conclusion, "check_suite": { "id": id } }),
    )
}

fn pull(call: &Call, pull: &Pull) -> Value {
    json!({
        "number": pull.number,
        "html_url": format!("http://{}/{PROJECT}/pull/{}", call.headers["host"], pull.number),
        "title": pull.title,
        "body": pull.description,
        "user": account(&pull.author),
        "state": if pull.status == Status::Open { "open" } else { "closed" },
        "draft": pull.draft,
        "head": { "ref": pull.branch, "sha": pull.head(), "repo": { "id": 42 } },
        "base": { "ref": pull.base, "sha": "", "repo": { "id": 42 } },
        "created_at": pull.opened_at(),
        "updated_at": pull.updated_at,
        "merged_at": (pull.status == Status::Merged).then_some(pull.updated_at),
        // While it is open this is the trial merge, and no sign of merging.
        "merge_commit_sha": pull.head(),
        "requested_reviewers": pull.reviewers.iter().map(|login| account(login)).collect::<Value>(),
    })
}

fn run(id: usize, run: &Run) -> Value {
    json!({
        "id": id,
        "html_url": format!("https://github.example.com/{}/actions/runs/{id}", run.project),
        "display_title": format!("Provision {}", run.inputs["key"].as_str().unwrap_or_default()),
        "status": if run.end.is_some() { "completed" } else { "in_progress" },
        "conclusion": run.end,
    })
}

fn comment(note: &Note) -> Value {
    json!({
        "id": note.id, "body": note.body, "user": account(&note.author),
        "node_id": format!("IC_{}", note.id), "author_association": "CONTRIBUTOR",
        "created_at": note.created_at, "updated_at": note.updated_at,
    })
}

fn account(login: &str) -> Value {
    json!({ "id": user_id(login), "login": login })
}

fn ok(body: Value) -> Answer {
    Answer::json(200, body)
}

fn not_for_this_token() -> Answer {
    Answer::refusal(403, "Resource not accessible by integration")
}

fn not_found() -> Answer {
    Answer::refusal(404, "Not Found")
}
