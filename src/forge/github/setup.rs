//! The settings of a GitHub repository that would keep ringctl from working, or leak its token.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::GitHub;
use super::workflows::Workflows;
use crate::document::from_yaml;
use crate::error::Result;
use crate::forge::api::Api;
use crate::forge::ci::WORKFLOWS;
use crate::forge::{ENGINE_WORKFLOW, Flaw, Installation};

const ANEW: &str = "delete ringctl's workflows, and run `ringctl init --ci github` again";

pub fn of_repository(github: &GitHub, installation: &Installation) -> Result<Vec<Flaw>> {
    let reply = github.repo.accept(github.repo.read()?)?;
    let mut flaws = Vec::new();
    // An App's token is made for each job, and has no scopes.
    if crate::forge::Forge::me(github)?.is_some() {
        let expiry = reply.header("github-authentication-token-expiration");
        flaws.extend(expiry.and_then(|when| Flaw::of_expiry("this token", when)));
    }
    if let Some(scopes) = reply.header("x-oauth-scopes")
        && !scopes.split(',').any(|scope| matches!(scope.trim(), "repo" | "public_repo"))
    {
        flaws.push(Flaw::problem(
            "token",
            "this token lacks the scope `repo`",
            "make one that has it",
        ));
    }
    if github.rules(installation.main)?.needs_signatures() && !installation.signs_commits {
        let what = format!(
            "{} takes only signed commits, unless this account may bypass that",
            installation.main
        );
        flaws.push(Flaw::warning(
            "rules",
            what,
            "set `commit.gpgSign` and a key where the engine runs",
        ));
    }
    let file = format!("{WORKFLOWS}/{ENGINE_WORKFLOW}");
    if let Some(text) = installation.text(&file) {
        flaws.extend(Flaw::of_sleeping(&file, &text, "5m"));
        if !text.contains("workflow_run:") {
            flaws.push(Flaw::warning(
                "ci",
                "an approval does not wake the engine, and its schedule can be half an hour late",
                ANEW,
            ));
        }
        if text.contains("container:")
            && text.contains("permissions:")
            && !text.contains("packages:")
        {
            flaws.push(Flaw::warning(
                "ci",
                format!("{file} cannot pull a private image from GitHub"),
                "add `packages: read` under `permissions:`",
            ));
        }
        flaws.extend(is_off(
            "schedule",
            &github.repo.at("actions/workflows").name(ENGINE_WORKFLOW),
            ENGINE_WORKFLOW,
        )?);
        flaws.extend(settings(&github.repo, &text, installation.main)?);
    }
    Ok(flaws)
}

/// GitHub turns a scheduled workflow off by itself, after 60 quiet days in a public repository.
fn is_off(topic: &'static str, workflow: &Api, file: &str) -> Result<Option<Flaw>> {
    let found: Value = workflow.peek()?.unwrap_or_default();
    Ok(found["state"].as_str().filter(|state| *state != "active").map(|state| {
        let what = format!("the workflow {file} is {}", state.replace('_', " by "));
        Flaw::problem(topic, what, format!("gh workflow enable {file}"))
    }))
}

/// Each is left out where the token may not see it.
fn settings(repo: &Api, workflow: &str, main: &str) -> Result<Vec<Flaw>> {
    let lists = |path: &str, key: &str, name: &str| -> Result<Option<bool>> {
        let all = repo.at(path).peek_list::<Value>(Some(key))?;
        Ok(all.map(|all| all.iter().any(|item| item["name"] == name)))
    };
    let mut flaws = Vec::new();
    if workflow.contains("vars.RINGCTL_IMAGE")
        && lists("actions/variables", "variables", "RINGCTL_IMAGE")? == Some(false)
        && lists("actions/organization-variables", "variables", "RINGCTL_IMAGE")? != Some(true)
    {
        let what = "the variable RINGCTL_IMAGE is not set, so the jobs have no ringctl";
        flaws.push(Flaw::problem("ci", what, "gh variable set RINGCTL_IMAGE --body IMAGE"));
    }
    if lists("actions/secrets", "secrets", "RINGCTL_TOKEN")? == Some(true) {
        let what = "RINGCTL_TOKEN is a secret of the repository, so anyone who can push a branch can read it";
        flaws.push(Flaw::problem(
            "ci",
            what,
            "delete it, and store a new token in the environment `ringctl`",
        ));
    }
    if !workflow.contains("environment: ringctl") {
        return Ok(flaws);
    }
    let Some(all) = repo.at("environments").peek_list::<Value>(Some("environments"))? else {
        return Ok(flaws);
    };
    let limit = format!("under Settings > Environments, limit `ringctl` to the branch {main}");
    match all.iter().find(|environment| environment["name"] == "ringctl") {
        None => flaws.push(Flaw::problem(
            "ci",
            "there is no environment `ringctl` to hold the token",
            format!("make it, and {limit}"),
        )),
        Some(own) => {
            if own["deployment_branch_policy"].is_null() {
                flaws.push(Flaw::problem(
                    "ci",
                    "any branch can use the environment `ringctl`, and read its token",
                    limit,
                ));
            }
            let mut rules = own["protection_rules"].as_array().into_iter().flatten();
            if rules
                .any(|rule| rule["type"] == "required_reviewers" || rule["type"] == "wait_timer")
            {
                let what =
                    "the environment `ringctl` makes each run of the engine wait, also for a stop";
                flaws.push(Flaw::problem(
                    "ci",
                    what,
                    "remove its required reviewers and its wait timer",
                ));
            }
        }
    }
    Ok(flaws)
}

pub fn of_workflow(workflows: &Workflows) -> Result<Vec<Flaw>> {
    let (Workflows { repo, place }, file) = (workflows, workflows.file()?);
    let workflow = workflows.workflow()?;
    workflow.get::<Value>().map_err(|error| workflows.explained(error))?;
    let mut flaws = Vec::from_iter(is_off("pipelines", &workflow, file)?);
    let mut problem = |what: String, fix: &str| flaws.push(Flaw::problem("pipelines", what, fix));
    let stored = repo.at("contents").at(WORKFLOWS).name(file).query("ref", &place.reference);
    let Some(stored) = stored.find::<Value>()? else {
        problem(format!("{} has no workflow {file}", place.reference), "set the stage's `ref`");
        return Ok(flaws);
    };
    let bytes = STANDARD.decode(stored["content"].as_str().unwrap_or_default().replace('\n', ""));
    let parsed: Value = from_yaml(file, &bytes.unwrap_or_default())?;
    if !parsed["on"].to_string().contains("workflow_dispatch") {
        problem(
            format!("{file} cannot be started through the API"),
            "add `workflow_dispatch` under `on:`",
        );
    }
    let declared =
        parsed["on"]["workflow_dispatch"]["inputs"].as_object().cloned().unwrap_or_default();
    for name in place.inputs.iter().filter(|name| !declared.contains_key(*name)) {
        problem(
            format!("{file} takes no input `{name}`"),
            "declare it under `workflow_dispatch: inputs:`",
        );
    }
    for (name, input) in &declared {
        if input["required"] == true && input["default"].is_null() && !place.inputs.contains(name) {
            problem(format!("{file} needs the input `{name}`"), "add it to the stage's `inputs`");
        }
    }
    let title = parsed["run-name"].as_str().unwrap_or_default();
    if !place.is_named_by(title) {
        flaws.push(Flaw::of_a_missing_key("`run-name`"));
    }
    Ok(flaws)
}
