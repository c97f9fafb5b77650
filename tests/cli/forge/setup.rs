//! `init --ci` and `doctor`.

use std::path::Path;
use std::sync::Arc;

use super::fake::Fake;
use super::gitea::Gitea;
use super::host::{BOT, Host};
use super::project::{Project, without_token};
use crate::kit::{Fleet, Ran, model};

on_every_forge!(the_doctor_checks_the_token_the_protection_the_tools_and_the_engine);

fn the_doctor_checks_the_token_the_protection_the_tools_and_the_engine(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    project
        .engine
        .ringctl("doctor")
        .success()
        .prints("as bot, who has write access")
        .prints("it has never run");
    project.run();
    project.engine.ringctl("doctor").success().prints("it last ran").omits("warning");
    without_token(project.clone_for("carol", "carol", ""))
        .ringctl("doctor")
        .exits(1)
        .prints("set RINGCTL_TOKEN");

    project.owner.commit_edit("ringctl.toml", r#"["sh", "#, r#"["./provision", "#);
    host.protect_main(false);
    project
        .engine
        .ringctl("doctor")
        .exits(1)
        .prints("anyone with write access can push or merge")
        .prints("./provision is not on main");
}

fn unadopted() -> Fleet {
    let fleet = Fleet::empty();
    ["rings/0/a.json", "rings/1/b.json"].iter().for_each(|path| fleet.write(path, &model(path)));
    fleet.commit();
    fleet
}

const GITLAB_JOBS: &str = "stages: [build, ship]\n.rules:\n  rules: [{ if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH }]\n\
    lint:\n  stage: build\n  script: [make lint]\n\
    production:\n  stage: ship\n  extends: .rules\n  script: [!reference [lint, script], terraform apply]\n\
    deploy-by-hand:\n  stage: ship\n  when: manual\n  script: [./deploy]";

#[test]
fn init_adds_its_jobs_to_a_gitlab_pipeline_and_warns_of_one_that_deploys_on_merge() {
    let fleet = unadopted();
    fleet.write(".gitlab-ci.yml", GITLAB_JOBS);
    fleet.ringctl("init --ci gitlab --dry-run").success().says("would write .gitlab/ringctl.yml");
    assert_eq!(fleet.read(".gitlab-ci.yml"), GITLAB_JOBS);

    fleet
        .ringctl("init --ci gitlab")
        .success()
        .says("the job `production`")
        .omits("`lint`")
        .omits("deploy-by-hand");
    assert!(fleet.read("ringctl.toml").contains("kind = \"gitlab\""));
    assert!(fleet.read(".gitlab/ringctl.yml").contains("stage: \"build\""));
    fleet.ringctl("init --ci gitlab").success().omits("wrote");
    assert_eq!(
        fleet.read(".gitlab-ci.yml"),
        format!("{GITLAB_JOBS}\n\ninclude:\n  - local: .gitlab/ringctl.yml\n")
    );
    fleet.ringctl("init --ci github").exits(2);
}

#[test]
fn init_leaves_a_gitlab_pipeline_with_includes_of_its_own_as_it_is() {
    let fleet = unadopted();
    fleet.write(".gitlab-ci.yml", "include: other.yml\n");
    fleet.ringctl("init --ci gitlab").success().says("add `- local: .gitlab/ringctl.yml`");
    assert_eq!(fleet.read(".gitlab-ci.yml"), "include: other.yml\n");
}

#[test]
fn init_keeps_the_bots_token_from_githubs_preview_and_warns_of_a_deploy_on_push() {
    let fleet = unadopted();
    let workflow = |on: &str| {
        format!("on: {on}\njobs:\n  ship:\n    steps: [{{ run: helm upgrade app . }}]\n")
    };
    fleet.write(".github/workflows/merge.yml", &workflow("{ push: { branches: [main] } }"));
    fleet.write(".github/workflows/tag.yml", &workflow("{ push: { tags: [v*] } }"));
    fleet
        .ringctl("init --ci github")
        .success()
        .says("`ship` in .github/workflows/merge.yml")
        .omits("tag.yml");
    assert!(!fleet.read(".github/workflows/ringctl-preview.yml").contains("secrets."));
    assert!(fleet.read(".github/workflows/ringctl-engine.yml").contains("environment: ringctl"));
}

#[test]
#[ignore = "needs actionlint and check-jsonschema: run .ci/forges"]
fn the_pipelines_pass_actionlint_and_gitlabs_schema() {
    let (github, gitlab, included) = (unadopted(), unadopted(), unadopted());
    github.ringctl("init --ci github").success();
    Ran::of(&mut github.program("actionlint")).success();

    included
        .write(".gitlab-ci.yml", "stages: [build]\nlint:\n  stage: build\n  script: [make lint]\n");
    for (fleet, files) in
        [(gitlab, &[".gitlab-ci.yml"][..]), (included, &[".gitlab-ci.yml", ".gitlab/ringctl.yml"])]
    {
        fleet.ringctl("--config staging.toml init --ci gitlab").success();
        Ran::of(
            fleet
                .program("check-jsonschema")
                .args(["--builtin-schema", "vendor.gitlab-ci"])
                .args(files),
        )
        .success();
    }
}

/// Runs the script of one of the jobs that `init --ci gitlab` writes, as a runner would.
fn run_gitlab_job(name: &str, checkout: &Fleet, variables: &[(&str, String)]) -> Ran {
    let fleet = unadopted();
    fleet.ringctl("init --ci gitlab").success();
    let pipeline: serde_json::Value = serde_yaml::from_str(&fleet.read(".gitlab-ci.yml")).unwrap();
    let script: Vec<String> = serde_json::from_value(pipeline[name]["script"].clone()).unwrap();
    let ringctl = Path::new(env!("CARGO_BIN_EXE_ringctl")).parent().unwrap().display();
    let mut shell = checkout.program("sh");
    shell.args(["-ec", &script.join("\n")]).envs(variables.iter().cloned());
    Ran::of(shell.env("PATH", format!("{ringctl}:{}", std::env::var("PATH").unwrap())))
}

#[test]
fn gitlabs_preview_job_runs_as_written() {
    let fake = Arc::new(Fake::gitlab());
    let project = Project::on(fake.clone());
    let number = project.update("43");
    let checkout = without_token(project.ci_job("carol", number));
    run_gitlab_job("ringctl-preview", &checkout, &[])
        .success()
        .prints("+ instrumentor_version: 43");
    assert!(fake.comments(number).is_empty());
    run_gitlab_job(
        "ringctl-preview",
        &checkout,
        &[("RINGCTL_PREVIEW_TOKEN", fake.token("mallory"))],
    )
    .success();
    assert!(project.comment(number).contains("+ instrumentor_version: 43"));
}

/// Gitea stands in for GitLab here, being a real server that git has to log in to.
#[test]
#[ignore = "needs Gitea: run .ci/forges"]
fn gitlabs_engine_job_pushes_with_the_bots_token_and_keeps_it_off_the_disk() {
    let gitea = Arc::new(Gitea::new());
    let project = Project::on(gitea.clone());
    gitea.approve("bob", project.update("43"));
    let checkout = project.clone_for("mallory", "runner", "--depth 1");
    checkout.git("checkout -q --detach");
    std::fs::remove_file(checkout.scratch("../.gitconfig")).unwrap();
    let url =
        gitea.remote(BOT).replace(&format!("{BOT}:{}@", gitea.token(BOT)), "").replace(".git", "");
    run_gitlab_job(
        "ringctl-engine",
        &checkout,
        &[("RINGCTL_TOKEN", gitea.token(BOT)), ("CI_PROJECT_URL", url)],
    )
    .success();
    assert_eq!(project.at("43"), ["cell-01"]);
    assert!(!checkout.read(".git/config").contains(&gitea.token(BOT)));
}
