//! GitLab's API on the Free tier: approvals name no commit, outlive a push, and bar nobody.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::state::{
    Note, Pull, Review, Run, State, can_write, is_maintainer, user_id, user_with_id,
};
use crate::forge::host::{Ci, Status};
use crate::forge::wire::{Answer, Call};

pub const PROJECT: &str = "infra/cells/fleet";
const PROJECTS: [(&str, &str); 2] = [("42", PROJECT), ("43", "infra/provisioner")];

pub fn answer(state: &mut State, user: &str, call: &Call) -> Answer {
    let segments = call.segments();
    let path: Vec<&str> = segments.iter().map(String::as_str).collect();
    match path[..] {
        ["api", "graphql"] if !state.settings.no_graphql => {
            let id = call.body["variables"]["id"].as_str().unwrap();
            let edited =
                state.is_edited(id.strip_prefix("gid://gitlab/Note/").unwrap().parse().unwrap());
            let editor = edited.then(|| json!({ "id": "gid://gitlab/User/100" }));
            ok(json!({ "data": { "note": { "lastEditedBy": editor } } }))
        }
        ["api", "v4", "user"] => ok(json!({
            "id": user_id(user), "username": user, "name": user, "commit_email": format!("{user}@forge.invalid"),
        })),
        ["api", "v4", "users"] => {
            let known = call.query("username").filter(|login| user_id(login).is_some());
            Answer::json(200, known.iter().map(|login| account(login)).collect())
        }
        ["api", "v4", "projects", typed, ref rest @ ..] => {
            match PROJECTS.into_iter().find(|(id, path)| typed == *id || typed == *path) {
                Some(("43", _)) if state.settings.narrow_token => {
                    Answer::refusal(404, "404 Project Not Found")
                }
                // As for a project that has been moved.
                Some((id, _)) if typed != id && call.method != "GET" => {
                    Answer::refusal(405, "moved")
                }
                Some((id, path)) => project(state, user, call, (id, path), rest),
                None => Answer::refusal(404, "404 Project Not Found"),
            }
        }
        _ => not_found(),
    }
}

fn project(
    state: &mut State,
    user: &str,
    call: &Call,
    (id, name): (&str, &str),
    path: &[&str],
) -> Answer {
    match (call.method.as_str(), path) {
        ("GET", []) => ok(json!({
            "id": id.parse::<u64>().unwrap(),
            "merge_method": "merge",
            "auto_cancel_pending_pipelines": "enabled",
            "squash_option": if state.settings.squash_required { "always" } else { "default_off" },
            "ci_pipeline_variables_minimum_override_role": state.settings.variables_forbidden.then_some("no_one_allowed"),
            "only_allow_merge_if_pipeline_succeeds": state.settings.ci_required.then_some(true),
        })),
        ("GET", ["repository", "branches", "main"]) => ok(json!({
            "protected": state.is_protected(),
            "developers_can_push": false,
            "developers_can_merge": false,
            "can_push": is_maintainer(user) || can_write(user) && !state.is_protected(),
        })),
        // Everyone is a member through the group, so only `/all` finds them.
        ("GET", ["members", "all", member]) => match user_with_id(member.parse().unwrap()) {
            Some(login) if is_maintainer(login) => {
                ok(json!({ "access_level": 40, "state": "active" }))
            }
            Some(login) if can_write(login) => ok(json!({ "access_level": 30, "state": "active" })),
            Some(_) => ok(json!({ "access_level": 20, "state": "active" })),
            None => not_found(),
        },
        ("GET", ["merge_requests"]) => {
            let listed = state.pulls.iter().filter(|pull| {
                (call.admits("state", status(pull)) || call.admits("state", "all"))
                    && call.admits("source_branch", &pull.branch)
                    && call.admits("target_branch", &pull.base)
            });
            call.page(listed.map(|pull| request(call, pull, "unchecked")).collect(), Value::from)
        }
        ("POST", ["merge_requests"]) => {
            if let Some(other) = state.open_from(call.text("source_branch")) {
                let message = format!("Another open merge request already exists: !{other}");
                return Answer::json(409, json!({ "message": [message] }));
            }
            let description = run_quick_actions(state, call.text("description"));
            let number =
                state.open(user, call.text("source_branch"), call.text("title"), &description);
            Answer::json(201, request(call, state.pull(number), "preparing"))
        }
        (_, ["merge_requests", number, rest @ ..]) => match state.number(number) {
            Some(number) => merge_request(state, user, call, number, rest),
            None => not_found(),
        },
        ("GET", ["pipeline_schedules"]) => ok(json!([
            { "id": 1, "description": "nightly", "ref": "refs/heads/main", "active": true },
            {
                "id": 2, "description": "ringctl", "ref": "refs/heads/main", "active": true, "owner": account("root"),
                "next_run_at": jiff::Timestamp::now() + jiff::SignedDuration::from_mins(state.settings.next_run_in_minutes),
            },
        ])),
        ("POST", ["pipeline_schedules", _, "play"]) if !is_maintainer(user) => {
            Answer::refusal(403, "403 Forbidden")
        }
        ("POST", ["pipeline_schedules", "2", "play"]) => {
            state.engine_wakes += 1;
            Answer::refusal(201, "201 Created")
        }
        _ => pipelines(state, call, name, path),
    }
}

fn merge_request(state: &mut State, user: &str, call: &Call, number: u64, path: &[&str]) -> Answer {
    match (call.method.as_str(), path) {
        ("GET", []) => {
            let merge_status = match (state.check(number), state.unmet_rule(number)) {
                (_, Some(rule)) => rule,
                (None, _) => "checking",
                (Some(false), _) => "conflict",
                (Some(true), _) => "mergeable",
            };
            let mut body = request(call, state.pull(number), merge_status);
            body["merge_error"] = state.settings.merge_error.into();
            body["head_pipeline"] = head_pipeline(state.pull(number));
            ok(body)
        }
        ("PUT", []) => {
            let description = call.body["description"].as_str();
            let description = description.map(|text| run_quick_actions(state, text));
            let pull = state.touch(number);
            if let Some(description) = description {
                pull.description = description;
            }
            call.body["title"].as_str().inspect(|title| pull.title = (*title).into());
            if let Some(ids) = call.body["reviewer_ids"].as_array() {
                // Those who cannot review, and all but the first, are dropped without a word.
                let logins = ids.iter().filter_map(|id| user_with_id(id.as_u64()?));
                pull.reviewers =
                    logins.filter(|login| can_write(login)).take(1).map(Into::into).collect();
            }
            if call.text("state_event") == "close" {
                pull.status = Status::Closed;
            }
            ok(request(call, pull, "unchecked"))
        }
        ("GET", ["approvals"]) => {
            let approval = |review: &Review| match state.settings.old_server {
                true => json!({ "user": account(&review.user) }),
                false => json!({ "user": account(&review.user), "approved_at": review.at }),
            };
            let approved_by: Value =
                last_reviews(state.pull(number), "APPROVED").map(approval).collect();
            ok(json!({ "approved": true, "approved_by": approved_by }))
        }
        ("GET", ["reviewers"]) => {
            let objection = |review: &Review| json!({ "user": account(&review.user), "state": "requested_changes" });
            call.page(
                last_reviews(state.pull(number), "CHANGES_REQUESTED").map(objection).collect(),
                Value::from,
            )
        }
        ("GET", ["versions"]) => {
            let versions = state.pull(number).versions.iter().enumerate().map(|(id, (head, at))| {
                json!({ "id": id, "head_commit_sha": head, "patch_id_sha": head, "created_at": at })
            });
            call.page(versions.collect(), Value::from)
        }
        ("PUT", ["merge"]) => {
            if state.is_protected() && !is_maintainer(user) {
                Answer::refusal(401, "401 Unauthorized")
            } else if call.body.get("sha").is_some_and(|sha| sha != state.pull(number).head()) {
                Answer::refusal(409, "SHA does not match HEAD of source branch")
            } else if state.unmet_rule(number).is_some() || state.check(number) != Some(true) {
                Answer::refusal(405, "405 Method Not Allowed")
            } else if state.settings.merge_error.is_none()
                && (!state.settings.squash_required || call.body["squash"] == true)
                && state.merge(user, number, call.text("merge_commit_message"))
            {
                ok(request(call, state.pull(number), "not_open"))
            } else {
                Answer::refusal(422, "Branch cannot be merged")
            }
        }
        ("GET", ["notes"]) => {
            let pull = state.pull(number);
            let system = json!({
                "id": 1, "system": true, "body": "ringctl cancel", "author": account(&pull.author),
                "created_at": pull.opened_at(), "updated_at": pull.opened_at(),
            });
            // Notes that the caller may not see are dropped after the page is cut.
            let hidden =
                std::iter::repeat_n(Value::Null, if pull.notes.len() > 1 { 98 } else { 0 });
            let pushes = state.pushes.iter();
            let pushes =
                pushes.filter(|push| push.branch == pull.branch && push.at > pull.opened_at());
            let pushes = (2..).zip(pushes).map(|(id, push): (u64, _)| {
                json!({
                    "id": id, "system": true, "author": account(&push.user),
                    "body": format!("added 1 commit\n\n<ul><li>{:.8} - Edit</li></ul>", push.head),
                    "created_at": push.at, "updated_at": push.at,
                })
            });
            let mut notes: Vec<Value> =
                hidden.chain([system]).chain(pushes).chain(pull.notes.iter().map(note)).collect();
            if call.query("sort").as_deref() != Some("asc") {
                notes.reverse();
            }
            call.page(notes, |page| page.into_iter().filter(|note| !note.is_null()).collect())
        }
        (_, ["notes", ..]) if call.text("body").chars().count() > 1_000_000 => {
            Answer::json(400, json!({ "message": { "note": ["is too long"] } }))
        }
        ("POST", ["notes"]) => match run_quick_actions(state, call.text("body")).as_str() {
            "" => Answer::json(202, json!({ "commands_changes": {} })),
            body => Answer::json(201, note(state.note(user, number, body))),
        },
        ("PUT", ["notes", id]) => {
            let id = id.parse().unwrap();
            match state.pull(number).notes.iter().find(|note| note.id == id) {
                None => not_found(),
                Some(old) if old.author != user && !is_maintainer(user) => {
                    Answer::refusal(403, "403 Forbidden")
                }
                Some(_) => {
                    let body = run_quick_actions(state, call.text("body"));
                    ok(note(state.edit_note(id, &body)))
                }
            }
        }
        _ => not_found(),
    }
}

fn pipelines(state: &mut State, call: &Call, project: &str, path: &[&str]) -> Answer {
    match (call.method.as_str(), path) {
        ("POST", ["pipeline"]) => {
            let given = call.body.get("variables").map(|list| list.as_array().expect("an array"));
            let text = |value: &Value| value.as_str().unwrap().to_owned();
            let variables: BTreeMap<_, _> = given
                .into_iter()
                .flatten()
                .map(|pair| (text(&pair["key"]), text(&pair["value"])))
                .collect();
            if state.settings.variables_forbidden && !variables.is_empty() {
                let message =
                    json!({ "base": ["Insufficient permissions to set pipeline variables"] });
                return Answer::json(400, json!({ "message": message }));
            }
            match &mut state.settings.pipelines_left {
                Some(0) => {
                    let message = json!({ "base": ["Too many pipelines created in the last minute. Try again later."] });
                    return Answer::json(400, json!({ "message": message }));
                }
                left => *left = left.map(|left| left - 1),
            }
            let id = state.start(project, call.text("ref"), variables, call.body["inputs"].clone());
            Answer::json(201, pipeline(id, &Run { end: None, ..state.runs[id - 1].clone() }))
        }
        ("GET", ["pipelines"]) => {
            let runs = (1..)
                .zip(&state.runs)
                .filter(|(_, run)| run.project == project && call.admits("ref", &run.reference));
            let of_pushes = (5000..).zip(&state.push_pipelines).map(|(id, commit): (u64, _)| {
                json!({ "id": id, "sha": commit, "ref": "main", "status": "success", "web_url": "" })
            });
            let of_pushes = of_pushes.filter(|_| call.admits("source", "push"));
            call.page(
                runs.map(|(id, run)| pipeline(id, run)).chain(of_pushes).collect(),
                Value::from,
            )
        }
        (method, ["pipelines", id, rest @ ..]) => {
            let id: usize = id.parse().unwrap();
            match (method, rest, state.runs.get_mut(id - 1).filter(|run| run.project == project)) {
                ("GET", [], Some(run)) => ok(pipeline(id, run)),
                ("GET", ["variables"], Some(run)) => ok(run
                    .variables
                    .iter()
                    .map(|(key, value)| json!({ "key": key, "value": value }))
                    .collect()),
                ("POST", ["cancel"], Some(run)) => {
                    // One that waits for a manual job stays as it is.
                    run.end.get_or_insert("canceled".into());
                    ok(pipeline(id, run))
                }
                _ => not_found(),
            }
        }
        _ => not_found(),
    }
}

/// Cuts the lines that GitLab would run, and notes them.
fn run_quick_actions(state: &mut State, text: &str) -> String {
    let text = text.replace('\r', "");
    let (commands, rest): (Vec<_>, Vec<_>) = text.lines().partition(|line| line.starts_with('/'));
    state.quick_actions.extend(commands.into_iter().map(String::from));
    rest.join("\n").trim_end().to_owned()
}

fn last_reviews<'a>(pull: &'a Pull, wanted: &'a str) -> impl Iterator<Item = &'a Review> {
    let last: BTreeMap<_, _> = pull.reviews.iter().map(|review| (&review.user, review)).collect();
    last.into_values().filter(move |review| review.state == wanted)
}

fn status(pull: &Pull) -> &'static str {
    match pull.status {
        Status::Open => "opened",
        Status::Merged => "merged",
        Status::Closed => "closed",
    }
}

fn request(call: &Call, pull: &Pull, merge_status: &str) -> Value {
    json!({
        "id": pull.number + 5000,
        "iid": pull.number,
        "web_url": format!("http://{}/{PROJECT}/-/merge_requests/{}", call.headers["host"], pull.number),
        "title": pull.title,
        "description": pull.description,
        "user_notes_count": pull.notes.len(),
        "merged_at": (pull.status == Status::Merged).then_some(pull.updated_at),
        "author": account(&pull.author),
        "state": status(pull),
        "draft": pull.draft.then_some(true),
        "source_branch": pull.branch,
        "target_branch": pull.base,
        "source_project_id": 42,
        "target_project_id": 42,
        "sha": pull.head(),
        "created_at": pull.opened_at(),
        "updated_at": pull.updated_at,
        "merge_user": pull.merged_by.as_deref().map(account),
        "detailed_merge_status": merge_status,
        "reviewers": pull.reviewers.iter().map(|login| account(login)).collect::<Value>(),
    })
}

/// After a push, this is the old head's pipeline until a new one starts.
fn head_pipeline(pull: &Pull) -> Value {
    let Some((sha, ci)) = &pull.ci else { return Value::Null };
    let status = match ci {
        Ci::Running => "running",
        Ci::Passed => "success",
        Ci::Failed => "failed",
    };
    let reference = format!("refs/merge-requests/{}/head", pull.number);
    json!({ "id": 900, "sha": sha, "ref": reference, "status": status, "web_url": "" })
}

fn pipeline(id: usize, run: &Run) -> Value {
    json!({
        "id": id,
        "sha": run.commit,
        "started_at": (!run.is_queued).then_some("2026-01-01T00:00:00Z"),
        "ref": run.reference,
        "name": run.inputs["key"].as_str().map(|key| format!("Provision {key}")),
        "status": run.end.as_deref().unwrap_or("running"),
        "web_url": format!("https://gitlab.example.com/{}/-/pipelines/{id}", run.project),
    })
}

fn note(note: &Note) -> Value {
    json!({
        "id": note.id, "system": false, "body": note.body, "author": account(&note.author),
        "created_at": note.created_at, "updated_at": note.updated_at,
    })
}

fn account(login: &str) -> Value {
    json!({ "id": user_id(login), "username": login })
}

fn ok(body: Value) -> Answer {
    Answer::json(200, body)
}

fn not_found() -> Answer {
    Answer::refusal(404, "404 Not found")
}
