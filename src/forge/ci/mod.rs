//! The pipelines that `init --ci` writes, fitted to those that a repository has.

pub(super) mod workflow_rules;

use std::path::Path;

use serde_json::Value;

use super::ENGINE_WORKFLOW;
use crate::config::forge::ForgeKind;
use crate::document::from_yaml;
use crate::error::{Error, Result};
use crate::fleet::files::Files;

pub(super) const GITLAB_FILE: &str = ".gitlab-ci.yml";
pub(super) const GITLAB_INCLUDE: &str = ".gitlab/ringctl.yml";
pub(super) const WORKFLOWS: &str = ".github/workflows";

/// Only for a pipeline that is all ringctl's, as it holds for every job of the project.
const KEEP_PIPELINES: &str = "\
# Main moves at each step, which must not cancel the pipelines of cells that are still queued.
workflow:
  auto_cancel:
    on_new_commit: none
";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "lower")]
pub enum CiKind {
    GitLab,
    GitHub,
}

impl CiKind {
    pub fn forge(self) -> ForgeKind {
        match self {
            Self::GitLab => ForgeKind::GitLab,
            Self::GitHub => ForgeKind::GitHub,
        }
    }

    /// The section of ringctl.toml that these pipelines need.
    pub fn config(self) -> String {
        format!("\n[forge]\nkind = \"{}\"\n", self.forge().to_string().to_lowercase())
    }
}

/// What differs from one repository's pipelines to another's.
pub struct Setup<'a> {
    pub branch: &'a str,
    pub token_env: &'a str,
    /// The config's path from the root, when it is not ringctl.toml.
    pub config: Option<&'a str>,
}

#[derive(Default)]
pub struct Written {
    /// Paths from the root of the repository, and their new text.
    pub files: Vec<(String, String)>,
    pub warnings: Vec<Error>,
}

/// The pipelines for the work tree at `root`, fitted to those that it has. Nothing is written.
pub fn pipelines(kind: CiKind, root: &Path, setup: &Setup) -> Result<Written> {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./".contains(c);
    if let Some(odd) = [Some(setup.branch), setup.config]
        .into_iter()
        .flatten()
        .find(|name| !name.chars().all(is_plain))
    {
        return Err(Error::usage(format!("`{odd}` cannot be written into a pipeline"))
            .hint("use only letters, digits and - _ . / in that name"));
    }
    let ringctl = setup.config.map_or("ringctl".into(), |path| format!("ringctl --config {path}"));
    let fill = |template: &str| {
        let text = template.replace("%BRANCH%", setup.branch).replace("%RINGCTL%", &ringctl);
        text.replace("%TOKEN_ENV%", setup.token_env)
    };
    let mut found = match kind {
        CiKind::GitLab => gitlab(root, setup.branch, &fill(include_str!("gitlab.yml"))),
        CiKind::GitHub => {
            let preview = ("ringctl-preview.yml", include_str!("github-preview.yml"));
            let review = ("ringctl-review.yml", include_str!("github-review.yml"));
            let (warnings, checks) = github_workflows(root, setup.branch);
            let names =
                ["ringctl preview", "ringctl review"].map(str::to_owned).into_iter().chain(checks);
            let names = Vec::from_iter(names.map(|name| Value::from(name).to_string())).join(", ");
            let engine = (ENGINE_WORKFLOW, include_str!("github-engine.yml"));
            let files = [preview, review, engine].map(|(name, text)| {
                (format!("{WORKFLOWS}/{name}"), fill(text).replace("%WAKERS%", &names))
            });
            Written { files: files.into(), warnings }
        }
    };
    found.files.retain(|(path, text)| match std::fs::read_to_string(root.join(path)) {
        Ok(old) if path != GITLAB_FILE && old != *text => {
            let kept = Error::refused(format!("{path} is there already, and is left as it is"));
            found.warnings.push(kept.hint("delete it to get a new one"));
            false
        }
        Ok(old) => old != *text,
        Err(_) => true,
    });
    Ok(found)
}

/// Whether main has a pipeline in GitLab's usual file.
pub(super) fn has_gitlab_file(main: &dyn Files) -> bool {
    !matches!(main.read(GITLAB_FILE), Ok(None))
}

/// Whether a workflow in one of `folders` may start on a pull request or a push.
pub(super) fn has_workflow(main: &dyn Files, folders: &[&str]) -> Result<bool> {
    let may_start = |path: &String| {
        let text = main.read(path).ok().flatten().unwrap_or_default();
        ["pull_request", "push"].iter().any(|event| String::from_utf8_lossy(&text).contains(event))
    };
    for folder in folders {
        if main.list(folder, None)?.iter().any(may_start) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A pipeline's jobs and settings. They are in the last document, after any `spec`.
pub(super) fn gitlab_yaml(text: &str) -> Result<Value> {
    let (_, jobs) = text
        .split_once("\n---")
        .filter(|(head, _)| head.lines().any(|line| line.starts_with("spec:")))
        .unwrap_or(("", text));
    // `!reference` is GitLab's own tag, and without it the value is a plain list.
    from_yaml(GITLAB_FILE, jobs.replace("!reference", "").as_bytes())
}

fn gitlab(root: &Path, branch: &str, jobs: &str) -> Written {
    let in_stage = |stage: &str| jobs.replace("%STAGE%", &Value::from(stage).to_string());
    if !root.join(GITLAB_FILE).exists() {
        let text =
            in_stage("test").replacen("\n.ringctl:", &format!("\n{KEEP_PIPELINES}\n.ringctl:"), 1);
        return Written { files: vec![(GITLAB_FILE.into(), text)], warnings: vec![] };
    }
    let mut found = Written::default();
    let text = std::fs::read_to_string(root.join(GITLAB_FILE)).unwrap_or_default();
    let existing = or_warn(gitlab_yaml(&text), &mut found.warnings);
    found.warnings.extend(workflow_rules::shut_out(&existing, branch));
    for (name, job) in existing.as_object().into_iter().flatten() {
        if !name.starts_with('.') && deploys(name, job) && gitlab_runs_on(&existing, job, branch) {
            found.warnings.push(deploy_warning(GITLAB_FILE, name, branch));
        }
    }
    if existing.get("ringctl-engine").is_some() {
        return found;
    }
    let stages = existing["stages"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let stage = stages.into_iter().find(|stage| !stage.starts_with('.')).unwrap_or("test");
    found.files.push((GITLAB_INCLUDE.into(), in_stage(stage)));
    if text.contains(GITLAB_INCLUDE) {
        return found;
    }
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let gap = newline.repeat(if text.ends_with('\n') { 1 } else { 2 });
    let extended = format!("{text}{gap}include:{newline}  - local: {GITLAB_INCLUDE}{newline}");
    if existing.is_object() && gitlab_yaml(&extended).is_ok() {
        found.files.push((GITLAB_FILE.into(), extended));
    } else {
        let todo = Error::refused(format!("{GITLAB_FILE} does not run ringctl's jobs yet"));
        found
            .warnings
            .push(todo.hint(format!("under `include:`, add `- local: {GITLAB_INCLUDE}`")));
    }
    found
}

/// Whether a job starts by itself on a push to `branch`, as far as its text shows.
fn gitlab_runs_on(file: &Value, job: &Value, branch: &str) -> bool {
    let parents = words(&job["extends"]).into_iter().rev().map(|name| &file[name]);
    let layers: Vec<&Value> = [job].into_iter().chain(parents).chain([&job["<<"]]).collect();
    let key = |name| layers.iter().find_map(|layer| layer.get(name));
    let on_branch = |condition: &Value| {
        let text = condition.to_string();
        [branch, "CI_DEFAULT_BRANCH", "branches", "push"].iter().any(|word| text.contains(word))
    };
    let automatic =
        |when: Option<&Value>| when.is_none_or(|when| when != "manual" && when != "never");
    let starts = |rule: &Value| {
        rule.get("if").is_none_or(on_branch) && automatic(rule.get("when").or(key("when")))
    };
    match key("rules").and_then(Value::as_array) {
        Some(rules) => rules.iter().any(starts),
        None => automatic(key("when")) && key("only").is_none_or(on_branch),
    }
}

/// Warnings of jobs that deploy on a push, and the names of the workflows that check a pull request.
fn github_workflows(root: &Path, branch: &str) -> (Vec<Error>, Vec<String>) {
    let entries = std::fs::read_dir(root.join(WORKFLOWS)).into_iter().flatten().flatten();
    let mut names: Vec<String> =
        entries.map(|entry| entry.file_name().to_string_lossy().into()).collect();
    names.retain(|name| name.ends_with(".yml") || name.ends_with(".yaml"));
    names.sort();
    let (mut warnings, mut checks) = (Vec::new(), Vec::new());
    for path in names.iter().map(|name| format!("{WORKFLOWS}/{name}")) {
        let bytes = std::fs::read(root.join(&path)).unwrap_or_default();
        let workflow = or_warn(from_yaml(&path, &bytes), &mut warnings);
        let name = workflow["name"].as_str().unwrap_or(&path);
        // The list of names is read as patterns, and one that is none would break the whole file.
        let is_plain =
            !name.starts_with("ringctl ") && !name.contains(['*', '?', '+', '[', '!', '\\', '$']);
        if is_plain
            && (workflow["on"].get("pull_request").is_some()
                || words(&workflow["on"]).contains(&"pull_request"))
        {
            checks.push(name.to_owned());
        }
        let on_push = match workflow["on"].get("push") {
            Some(push) if push.get("branches").is_some() => words(&push["branches"])
                .iter()
                .any(|pattern| *pattern == branch || pattern.starts_with('*')),
            Some(push) => push.get("tags").is_none(),
            None => words(&workflow["on"]).contains(&"push"),
        };
        let jobs = workflow["jobs"].as_object().into_iter().flatten();
        let deploying = jobs.filter(|(name, job)| on_push && deploys(name, job));
        warnings.extend(deploying.map(|(name, _)| deploy_warning(&path, name, branch)));
    }
    (warnings, checks)
}

fn or_warn(read: Result<Value>, warnings: &mut Vec<Error>) -> Value {
    read.unwrap_or_else(|error| {
        warnings.push(error.hint("see for yourself that no job in it deploys on a merge"));
        Value::Null
    })
}

/// A guess from a job's name, stage, environment and commands.
fn deploys(name: &str, job: &Value) -> bool {
    const SIGNS: [&str; 8] = [
        "deploy",
        "provision",
        " apply",
        "rollout",
        "helm upgrade",
        "ansible-playbook",
        "pulumi up",
        "app sync",
    ];
    let text =
        format!("{name} {} {} {} {}", job["stage"], job["script"], job["steps"], job["uses"]);
    let text = text.to_lowercase();
    let is_job = job.is_object() && !["variables", "default", "workflow"].contains(&name);
    is_job
        && !name.starts_with("ringctl")
        && (job.get("environment").is_some() || SIGNS.iter().any(|sign| text.contains(sign)))
}

fn deploy_warning(file: &str, job: &str, branch: &str) -> Error {
    Error::refused(format!("the job `{job}` in {file} seems to deploy on every push to {branch}"))
        .hint("the engine pushes at each step, so that job would run beside it, past rings and checks")
        .hint("make it a [[stage]] in ringctl.toml, and stop it running on pushes and schedules")
}

/// A value that is one word, or a list of them.
fn words(value: &Value) -> Vec<&str> {
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    list.iter().filter_map(Value::as_str).collect()
}
