//! GitHub's API for a public repository: anyone may review, and approvals outlive a push.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::state::{ACTIONS, Note, Pull, Run, State, can_write, is_maintainer, user_id};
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
    let answer = match path[..] {
        ["api", "v3", "user"] if user == ACTIONS => not_for_this_token(),
        ["api", "v3", "user"] => ok(account(user)),
        ["api", "v3", "repos", "infra", name, "actions", ref rest @ ..] => {
            actions(state, call, &format!("infra/{name}"), rest)
        }
        ["api", "v3", "repos", "infra", "fleet", ref rest @ ..] => {
            repository(state, user, call, rest)
        }
        _ => not_found(),
    };
    if call.method != "GET" || answer.status != 200 {
        return answer;
    }
    let mut hasher = DefaultHasher::new();
    answer.body.hash(&mut hasher);
    let tag = format!("W/\"{:x}\"", hasher.finish());
    if header("if-none-match") == Some(&tag) {
        Answer::text(304, "")
    } else {
        answer.with("etag", &tag)
    }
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
            let update = state.is_protected().then(|| json!({ "type": "update" }));
            ok(update.into_iter().chain(state.settings.ci_required.then_some(checks)).collect())
        }
        ("GET", ["collaborators", login, "permission"]) => {
            let permission = if can_write(login) { "write" } else { "read" };
            ok(json!({ "permission": permission, "user": account(login) }))
        }
        ("GET", ["activity"]) => {
            let pushes = state.pushes.iter().rev();
            let pushes =
                pushes.filter(|push| call.admits("ref", &format!("refs/heads/{}", push.branch)));
            let entry = |push: &super::state::Push| json!({ "after": push.head, "actor": account(&push.user), "activity_type": "push" });
            call.page(pushes.map(entry).collect(), Value::from)
        }
        // Actions do not show here, and no status at all reads as pending.
        ("GET", ["commits", _, "status"]) => ok(json!({ "state": "pending", "statuses": [] })),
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
            call.page(runs.collect(), |runs| json!({ "check_runs": runs }))
        }
        ("GET", ["pulls"]) => {
            // A `head` that names no owner is ignored.
            let branch =
                call.query("head").and_then(|head| Some(head.strip_prefix("infra:")?.to_owned()));
            let all = call.query("state").as_deref() == Some("all");
            let listed = state.pulls.iter().filter(|pull| {
                (all || pull.status == Status::Open)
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
            let history =
                state.pull(number).reviews.iter().flat_map(|review| {
                    [review.state, "COMMENTED"].map(|verdict| (review, verdict))
                });
            let reviews = (1..).zip(history).map(|(id, (review, verdict)): (u64, _)| {
                json!({
                    "id": id, "user": account(&review.user), "state": verdict,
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

fn pull(call: &Call, pull: &Pull) -> Value {
    json!({
        "number": pull.number,
        "html_url": format!("http://{}/{PROJECT}/pull/{}", call.headers["host"], pull.number),
        "title": pull.title,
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
        "author_association": "CONTRIBUTOR",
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
