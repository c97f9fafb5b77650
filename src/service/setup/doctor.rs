//! Looks for what would keep the engine from working, or let a change past it.

use std::os::unix::fs::PermissionsExt;

use jiff::Timestamp;

use crate::config::check::{CheckSource, Login};
use crate::config::stage::Runner;
use crate::error::{Error, Result};
use crate::fleet::files::Files;
use crate::forge::pipelines::PipelinePlace;
use crate::forge::{self, Flaw, Installation, Severity};
use crate::http::Secret;
use crate::report::doctor::Finding;
use crate::report::words::age;
use crate::request::Actor;
use crate::rollout::review::Access;
use crate::service::review::ForgeClient;
use crate::service::{Session, pulse};
use crate::words::{count, names};

/// GitLab.com's Free tier runs a schedule once an hour at most.
const LONG_SILENCE: jiff::SignedDuration = jiff::SignedDuration::from_hours(2);

/// The first that can fetch without writing FETCH_HEAD.
const OLDEST_GIT: [u32; 2] = [2, 29];

pub fn examine(session: &Session) -> Vec<Finding> {
    let world = session.world();
    let cells = count(world.fleet.cells().count(), "cell");
    let apps = match world.fleet.has_apps() {
        true => format!("{} on ", count(world.fleet.apps().len(), "app")),
        false => String::new(),
    };
    let size = format!("{} on {} has {apps}{cells}", world.config.file, session.main.name());
    let mut findings = vec![Finding::of("config", world.fleet.require_a_cell().map(|()| size))];
    let doubts = world.fleet.strays.iter().cloned().chain(world.fleet.idle_settings());
    findings.extend(doubts.map(|doubt| Finding::warning("config", doubt)));
    let client = ForgeClient::open(session);
    let committer = session.repo.identity().ok();
    findings.extend(git(session, client.as_ref().ok().and_then(Option::as_ref)));
    findings.extend(tools(session));
    match client {
        Ok(None) => {
            findings.push(Finding::fine("forge", "none: commands commit straight to main".into()))
        }
        Ok(Some(client)) => {
            findings.push(Finding::of("token", token(&client)));
            findings.extend(or_problem("protection", protection(&client)));
            findings.extend(settings(session, &client, committer));
        }
        Err(error) => findings.push(Finding::of("token", Err(error))),
    }
    findings.push(last_run(session).unwrap_or_else(|error| Finding::of("engine", Err(error))));
    findings
}

fn or_problem(check: &'static str, findings: Result<Vec<Finding>>) -> Vec<Finding> {
    findings.unwrap_or_else(|error| vec![Finding::of(check, Err(error))])
}

/// Tries a push, as only that shows what credentials, hooks and push rules make of the engine's.
fn git(session: &Session, client: Option<&ForgeClient>) -> Vec<Finding> {
    let repo = &session.repo;
    if repo.identity().is_err()
        && let Some(account) = client.and_then(|client| client.forge.committer().ok()?)
    {
        repo.commit_as(account);
    }
    let identity = repo.identity().map(|who| format!("commits are made as {}", who.name));
    let lease = session.lease_ref().filter(|_| identity.is_ok() && !session.offline);
    let mut findings = vec![Finding::of("git", identity)];
    let version = repo.git().args(["version"]).run().unwrap_or_default();
    let numbers =
        version.trim_start_matches("git version ").split('.').map_while(|part| part.parse().ok());
    if Vec::<u32>::from_iter(numbers.take(2))[..] < OLDEST_GIT[..] {
        let [major, minor] = OLDEST_GIT;
        let error = Error::refused(format!("{version} is too old"))
            .hint(format!("install git {major}.{minor} or later"));
        findings.push(Finding::of("git", Err(error)));
    }
    findings.extend(lease.map(|lease| {
        let tried = lease.try_pushing().map_err(|error| {
            error.context("the remote does not take the engine's lease from here").hint(
                "the engine's account must be able to force-push refs/ringctl/*, past any hook or push rule",
            )
        });
        Finding::of("git", tried.map(|()| "the remote takes the engine's lease".into()))
    }));
    findings
}

/// What is particular to the forge, and each pipeline stage.
fn settings(session: &Session, client: &ForgeClient, committer: Option<Actor>) -> Vec<Finding> {
    let world = session.world();
    let installation = Installation {
        main: &client.main,
        files: &world.fleet.files,
        token_env: client.config.token_sources()[0],
        committer,
        signs_commits: session.repo.signs(),
    };
    let told = |flaws: Vec<Flaw>| {
        Vec::from_iter(flaws.into_iter().map(|Flaw { topic, severity, error }| match severity {
            Severity::Warning => Finding::warning(topic, error),
            Severity::Problem => Finding::of(topic, Err(error)),
        }))
    };
    let mut findings = or_problem("forge", client.forge.examine(&installation).map(told));
    for stage in &world.config.stages {
        let Runner::Pipeline(pipeline) = &stage.runner else { continue };
        let flaws = client.forge.examine_pipelines(PipelinePlace::of(pipeline, &client.main));
        let mut own = or_problem("pipelines", flaws.map(told));
        if own.is_empty() {
            own.push(Finding::fine("pipelines", "nothing is in its way".into()));
        }
        let named = |found: Finding| Finding {
            message: format!("stage {}: {}", stage.name, found.message),
            ..found
        };
        findings.extend(own.into_iter().map(named));
    }
    findings
}

/// The programs and the variables that the config names. Only the engine's machine needs them.
fn tools(session: &Session) -> Vec<Finding> {
    let world = session.world();
    let config = &session.world().config;
    let mut programs: Vec<String> =
        config.validate.commands.iter().filter_map(|argv| argv.first().cloned()).collect();
    let mut variables = Vec::new();
    for stage in &config.stages {
        variables.extend(stage.secret_envs());
        let argv = match &stage.runner {
            Runner::Command(argv) => Some(argv),
            Runner::Worker(worker) => worker.id_token_command.as_ref(),
            Runner::Pipeline(_) => None,
        };
        programs.extend(argv.and_then(|argv| argv.first().cloned()));
    }
    for check in &config.checks {
        variables.extend(check.secret_envs());
        if let Some(Login::Basic { username, .. }) = &check.login {
            variables.push(username.clone());
        }
        match &check.source {
            CheckSource::Command(argv) => programs
                .extend(argv.first().map(ToString::to_string).filter(|name| !name.contains("{{"))),
            CheckSource::Kubernetes(_) => programs.push("kubectl".into()),
            CheckSource::Url(_) | CheckSource::Prometheus(_) => {}
        }
    }
    variables.extend(config.notify.iter().map(|hook| hook.url_env.clone()));
    for names in [&mut programs, &mut variables] {
        names.sort();
        names.dedup();
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let runs = |file: std::path::PathBuf| {
        file.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let program = |name: &String| {
        let (found, place) = if name.contains('/') && !name.starts_with('/') {
            (!matches!(world.fleet.files.read(name.trim_start_matches("./")), Ok(None)), "on main")
        } else {
            (std::env::split_paths(&path).any(|folder| runs(folder.join(name))), "installed")
        };
        let missing = || {
            Error::refused(format!("{name} is not {place}"))
                .hint("the engine needs it where it runs")
        };
        Finding::of("tools", found.then(|| format!("{name} is {place}")).ok_or_else(missing))
    };
    let unset = variables.iter().filter(|name| Secret::from_env(name).is_none());
    let unset = unset.map(|name| {
        Finding::warning(
            "tools",
            Error::refused(format!("{name} is not set")).hint("the engine needs it where it runs"),
        )
    });
    programs.iter().map(program).chain(unset).collect()
}

fn token(client: &ForgeClient) -> Result<String> {
    client.forge.open_requests(&client.main)?;
    let Some(me) = &client.me else {
        return Ok(format!("{} takes it, as an app's", client.config.kind));
    };
    if client.forge.access(me)? == Access::NoWrite {
        return Err(Error::refused(format!("{} has no write access", me.login))
            .hint("that is enough for previews, and for nothing else"));
    }
    Ok(format!("{} takes it as {}, who has write access", client.config.kind, me.login))
}

fn protection(client: &ForgeClient) -> Result<Vec<Finding>> {
    let found = client.forge.protection(&client.main)?;
    let main = &client.main;
    let hints = forge::setup_hints(client.config.kind);
    let mut findings = vec![match found.open_to_writers {
        Some(false) => Finding::fine(
            "protection",
            format!("write access is not enough to push or merge to {main}"),
        ),
        Some(true) => Finding::of(
            "protection",
            Err(Error::refused(format!("anyone with write access can push or merge to {main}"))
                .hint(hints.to_protect_main)),
        ),
        None => Finding::warning(
            "protection",
            Error::refused(format!("this token cannot see who may merge to {main}"))
                .hint("run this with an administrator's token"),
        ),
    }];
    if found.needs_rebase {
        let error = Error::refused(format!(
            "an MR must be up to date with {main}, which moves at every step"
        ));
        findings.push(Finding::of(
            "protection",
            Err(error.hint("allow merge commits of branches that are behind")),
        ));
    }
    if found.token_can_push == Some(false) {
        let error = Error::refused(format!("this token cannot push to {main}, as the engine must"))
            .hint("if it is a person's, that is right: run this with the engine's")
            .hint(format!("if it is the engine's, {}", hints.to_let_the_engine_push));
        findings.push(Finding::of("protection", Err(error)));
    }
    if found.approvals > client.config.approvals.get() {
        let error = Error::refused(format!(
            "the rules of {main} ask for {}, and the engine waits for as many",
            count(found.approvals, "approval")
        ));
        let hint = "raise `approvals` under [forge] to match, so that enough reviewers are asked";
        findings.push(Finding::warning("protection", error.hint(hint)));
    }
    if !found.unchecked_rules.is_empty() {
        let error = Error::refused(format!(
            "ringctl does not check these rules of {main}: {}",
            names(&found.unchecked_rules)
        ));
        let hint = "the engine gets past every rule of a ruleset that it may bypass";
        findings.push(Finding::warning("protection", error.hint(hint)));
    }
    for team in &found.hidden_teams {
        let error = Error::refused(format!(
            "this token cannot see who is in the team {team}, which has write access"
        ));
        let hint = "add the engine's account to that team, and give its token `read:organization`; \
                    until then, a member of any team can stop a change, and none can steer it on";
        findings.push(Finding::warning("protection", error.hint(hint)));
    }
    Ok(findings)
}

fn last_run(session: &Session) -> Result<Finding> {
    let now = Timestamp::now();
    let scheduled = session.world().config.forge.is_some();
    let start = "schedule `ringctl run`, or keep `ringctl run --watch` running";
    Ok(match pulse::look(session)?.at {
        None => Finding::warning("engine", Error::refused("it has never run").hint(start)),
        Some(at) if scheduled && now.duration_since(at) > LONG_SILENCE => Finding::of(
            "engine",
            Err(Error::refused(format!(
                "it last ran {} ago, so a stop may go unheard",
                age(at, now)
            ))
            .hint(start)),
        ),
        Some(at) => Finding::fine("engine", format!("it last ran {} ago", age(at, now))),
    })
}
