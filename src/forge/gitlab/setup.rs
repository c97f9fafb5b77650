//! The settings of a GitLab project that would keep ringctl from working, or leak its token.

use serde::Deserialize;
use serde_json::Value;

use super::pipelines::ProjectPipelines;
use super::wire::{Branch, Project};
use super::{DEVELOPER, GitLab, MAINTAINER, push_rules};
use crate::error::Result;
use crate::forge::ci::workflow_rules::{self, Trigger};
use crate::forge::ci::{GITLAB_FILE, GITLAB_INCLUDE, gitlab_yaml};
use crate::forge::{Flaw, Forge, Installation, Severity};

const VARIABLES: &str = "Settings > CI/CD > Variables";
const OWNER: u32 = 50;

#[derive(Deserialize)]
struct Token {
    name: String,
    #[serde(default)]
    scopes: Vec<String>,
    revoked: Option<bool>,
    expires_at: Option<String>,
}

/// Its value is in the reply too, and is never read.
#[derive(Deserialize)]
struct Variable {
    key: String,
    protected: Option<bool>,
    masked: Option<bool>,
}

pub fn of_project(gitlab: &GitLab, installation: &Installation) -> Result<Vec<Flaw>> {
    let api = gitlab.project()?;
    let mut flaws = tokens(gitlab)?;
    if api.get::<Project>()?.merge_trains_enabled == Some(true) {
        let what =
            "the project has merge trains, and where they are enforced the engine cannot merge";
        flaws.push(Flaw::warning(
            "rules",
            what,
            "turn them off: the engine merges each MR in its turn",
        ));
    }
    let rules: Value = api.at("push_rule").peek()?.unwrap_or_default();
    flaws.extend(push_rules::flaws(&rules, gitlab.committer()?.as_ref(), installation));
    let with_text = |file| Some((file, installation.text(file)?));
    let mut files = [GITLAB_INCLUDE, GITLAB_FILE].into_iter().filter_map(with_text);
    if let Some((file, text)) = files.find(|(_, text)| text.contains("ringctl-engine:")) {
        let own = installation.text(GITLAB_FILE).unwrap_or_default();
        let shut_out =
            workflow_rules::shut_out(&gitlab_yaml(&own).unwrap_or_default(), installation.main);
        flaws.extend(shut_out.into_iter().map(|error| Flaw {
            topic: "ci",
            severity: Severity::Problem,
            error,
        }));
        flaws.extend(Flaw::of_sleeping(file, &text, "10m"));
        flaws.extend(variables(gitlab, installation.token_env, text.contains("$RINGCTL_IMAGE"))?);
        flaws.extend(schedule(gitlab, installation.main)?);
    }
    Ok(flaws)
}

fn tokens(gitlab: &GitLab) -> Result<Vec<Flaw>> {
    let mut flaws = Vec::new();
    // GitLab answers this for access tokens only.
    let own = gitlab.root.at("personal_access_tokens/self").get::<Token>().ok();
    if let Some(own) = &own {
        if !own.scopes.iter().any(|scope| scope == "api") {
            flaws.push(Flaw::problem(
                "token",
                "this token lacks the scope `api`",
                "make one that has it",
            ));
        }
        flaws.extend(own.expires_at.as_ref().and_then(|day| Flaw::of_expiry("this token", day)));
    }
    let mut others: Vec<Token> =
        gitlab.project()?.at("access_tokens").peek_list(None)?.unwrap_or_default();
    others.retain(|token| {
        token.name.to_lowercase().contains("ringctl")
            && token.revoked != Some(true)
            && own.as_ref().is_none_or(|own| own.name != token.name)
    });
    let is_latest = |token: &&Token| {
        others.iter().all(|other| other.name != token.name || other.expires_at <= token.expires_at)
    };
    flaws.extend(others.iter().filter(is_latest).filter_map(|token| {
        Flaw::of_expiry(&format!("the token `{}`", token.name), token.expires_at.as_ref()?)
    }));
    Ok(flaws)
}

/// Only a Maintainer can read them.
fn variables(gitlab: &GitLab, token_env: &str, names_its_image: bool) -> Result<Vec<Flaw>> {
    let Some(all) = gitlab.project()?.at("variables").peek_list::<Variable>(None)? else {
        let what = "this token cannot see the CI/CD variables";
        return Ok(vec![Flaw::warning(
            "ci",
            what,
            "run this with the engine's token, a Maintainer's",
        )]);
    };
    let named = |key: &str| Vec::from_iter(all.iter().filter(|variable| variable.key == key));
    let mut flaws = Vec::new();
    for key in names_its_image.then_some("RINGCTL_IMAGE").into_iter().chain([token_env]) {
        if named(key).is_empty() {
            let what = format!("the project has no variable {key}");
            flaws.push(Flaw::warning(
                "ci",
                what,
                format!("unless its group has it, add it under {VARIABLES}"),
            ));
        }
    }
    for (key, severity) in
        [("RINGCTL_IMAGE", Severity::Problem), ("RINGCTL_PREVIEW_TOKEN", Severity::Warning)]
    {
        if !named(key).is_empty()
            && named(key).iter().all(|variable| variable.protected == Some(true))
        {
            let what = format!("{key} is protected, so an MR's preview job does not get it");
            let fix = format!("clear \"Protect variable\" for it under {VARIABLES}");
            flaws.push(Flaw { severity, ..Flaw::warning("ci", what, fix) });
        }
    }
    if named(token_env).iter().any(|token| token.protected != Some(true)) {
        let what =
            format!("{token_env} is not protected, so anyone who can push a branch can read it");
        flaws.push(Flaw::problem(
            "ci",
            what,
            format!("make a new token, and protect it under {VARIABLES}"),
        ));
    } else if named(token_env).iter().any(|token| token.masked != Some(true)) {
        flaws.push(Flaw::warning(
            "ci",
            format!("{token_env} is not masked"),
            format!("mask it under {VARIABLES}"),
        ));
    }
    Ok(flaws)
}

fn schedule(gitlab: &GitLab, main: &str) -> Result<Option<Flaw>> {
    let Some(schedules) = gitlab.engine_schedules(main)? else { return Ok(None) };
    let place = "Build > Pipeline schedules";
    let Some(schedule) = schedules.first().filter(|schedule| schedule.active == Some(true)) else {
        let what = format!(
            "no active schedule of {main} has `ringctl` in its description, so the engine's job never starts"
        );
        return Ok(Some(Flaw::warning(
            "schedule",
            what,
            format!("add one under {place}, or keep `ringctl run --watch` running"),
        )));
    };
    let branch: Branch = gitlab.project()?.at("repository/branches").name(main).get()?;
    let is_open = branch.protected != Some(true) || branch.developers_can_merge == Some(true);
    if let Some(owner) = &schedule.owner
        && gitlab.level(owner.id)? < if is_open { DEVELOPER } else { MAINTAINER }
    {
        let what = format!(
            "the engine's schedule belongs to {}, who may not run pipelines of {main}",
            owner.username
        );
        return Ok(Some(Flaw::problem(
            "schedule",
            what,
            format!("have a Maintainer take ownership under {place}"),
        )));
    }
    let far_off = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(15);
    Ok(schedule.next_run_at.filter(|next| *next > far_off).map(|next| {
        let what = format!(
            "the engine's job next starts at {next:.0}, and a Developer's stop waits until then"
        );
        Flaw::warning(
            "schedule",
            what,
            "schedule it every 10 minutes, or keep `ringctl run --watch` running",
        )
    }))
}

pub fn of_pipelines(pipelines: &ProjectPipelines) -> Result<Vec<Flaw>> {
    let (api, ProjectPipelines { gitlab, place }) = (pipelines.project()?, pipelines);
    let (project, name, reference): (Project, _, _) = (api.get()?, &gitlab.path, &place.reference);
    let mut flaws = Vec::new();
    let mut problem = |what: String, fix: &str| flaws.push(Flaw::problem("pipelines", what, fix));
    if project.builds_access_level.as_deref() == Some("disabled") {
        problem(format!("CI/CD is turned off in {name}"), "turn it on under Settings > General");
    }
    match api.at("repository/branches").name(reference).find::<Branch>()? {
        Some(branch) if gitlab.may_update(&branch)? => {}
        Some(_) => problem(
            format!("this token may not run pipelines of {reference} in {name}"),
            "give its account a role there that may merge to that branch",
        ),
        None if api.at("repository/tags").name(reference).find::<Value>()?.is_some() => {}
        None => {
            problem(format!("{name} has no branch or tag {reference}"), "set the stage's `ref`")
        }
    }
    let needed = match project.ci_pipeline_variables_minimum_override_role.as_deref() {
        Some("no_one_allowed") => u32::MAX,
        Some("owner") => OWNER,
        Some("maintainer") => MAINTAINER,
        _ => 0,
    };
    if place.has_variables && needed > 0 && gitlab.own_level()? < needed {
        problem(
            format!("{name} does not let this token set pipeline variables"),
            "give the stage only `inputs`",
        );
    }
    let path = project.ci_config_path.filter(|path| !path.is_empty()).unwrap_or(GITLAB_FILE.into());
    let file = api.at("repository/files").name(&path).at("raw").query("ref", reference).read()?;
    let file = if file.status.is_success() { gitlab_yaml(&file.text()).ok() } else { None };
    let workflow = file.as_ref().map_or(&Value::Null, |file| &file["workflow"]);
    if workflow_rules::refuses(workflow, Trigger::Api, reference) {
        problem(
            format!("the `workflow: rules` of {name} shut out pipelines from the API"),
            "add `- if: $CI_PIPELINE_SOURCE == \"api\"` at their top",
        );
    }
    if project.auto_cancel_pending_pipelines.as_deref() == Some("enabled")
        && workflow["auto_cancel"]["on_new_commit"] != "none"
    {
        flaws.push(Flaw::warning(
            "pipelines",
            format!("in {name}, a pipeline of a new commit cancels the cells' pipelines that are queued or interruptible"),
            format!("in {path}, set `workflow: auto_cancel: on_new_commit: none`"),
        ));
    }
    if !place.has_variables
        && file.is_some()
        && !place.is_named_by(workflow["name"].as_str().unwrap_or_default())
    {
        flaws.push(Flaw::of_a_missing_key("`workflow: name`"));
    }
    Ok(flaws)
}
