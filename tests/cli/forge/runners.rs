//! The files that `init --ci` writes, as a runner takes them.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::doctor::with_ci;
use super::fake::Fake;
use super::host::{BOT, Host};
use super::project::{Project, without_token};
use crate::kit::{Fleet, Ran};

#[test]
fn on_github_a_review_a_comment_and_the_end_of_ci_wake_the_engine_and_only_main_gets_its_token() {
    let project = Project::on(Arc::new(Fake::github()));
    let owner = &project.owner;
    owner.write(".github/workflows/lint.yml", "name: Lint \"all\"\non: [pull_request]\njobs: {}\n");
    owner.ringctl("init --ci github").success();
    let [engine, review, preview] = ["engine", "review", "preview"].map(|name| {
        serde_yaml::from_str::<Value>(&owner.read(&format!(".github/workflows/ringctl-{name}.yml")))
            .unwrap()
    });
    assert_eq!(
        engine["on"]["workflow_run"]["workflows"],
        json!([preview["name"], review["name"], "Lint \"all\""])
    );
    assert!(
        review["on"]["pull_request_review"].is_object()
            && engine["on"]["issue_comment"].is_object()
    );
    assert!(
        !review.to_string().contains("secrets.")
            && engine["on"].get("pull_request_review").is_none()
    );
    assert_eq!([&engine, &preview].map(|file| &file["permissions"]["packages"]), ["read"; 2]);
    assert!(engine.to_string().contains("run --wait=5m"));
}

/// Runs the pipeline that GitLab would make for these variables.
fn pipeline(checkout: &Fleet, variables: &[(&str, &str)]) -> Ran {
    let ringctl = Path::new(env!("CARGO_BIN_EXE_ringctl")).parent().unwrap().display();
    let mut runner = checkout.program("gitlab-ci-local");
    runner.env("PATH", format!("{ringctl}:{}", std::env::var("PATH").unwrap()));
    // Left to itself, it names the folder that a container would have.
    let folder = format!("CI_PROJECT_DIR={}", checkout.root.display());
    runner.args(["--force-shell-executor", "--variable", &folder]);
    for (name, value) in variables {
        runner.args(["--variable", &format!("{name}={value}")]);
    }
    // Git then takes every repository for another user's, as under the Kubernetes executor.
    Ran::of(runner.args(["--variable", "GIT_TEST_ASSUME_DIFFERENT_OWNER=1"]))
}

#[test]
#[ignore = "needs gitlab-ci-local: run .ci/forges"]
fn gitlabs_pipeline_previews_an_mr_and_rolls_it_out() {
    let fake = Arc::new(Fake::gitlab());
    let project = with_ci(&fake);
    let (remote, url) = (fake.remote(BOT), format!("{}/{}", fake.wire().url, fake.project()));
    // The fake serves no git over HTTP.
    let pushed_to = url.replace("://", "://ringctl@");
    project.owner.git(&format!("config --global url.{remote}.insteadOf {pushed_to}.git"));
    project
        .owner
        .git(&format!("config --global safe.directory {}", remote.trim_start_matches("file://")));
    let number = project.update("43");

    let checkout = without_token(project.ci_job("carol", number));
    let (iid, token) = (number.to_string(), fake.token("mallory"));
    let of_the_mr = |image, token| {
        let own = [
            ("RINGCTL_IMAGE", image),
            ("RINGCTL_PREVIEW_TOKEN", token),
            ("CI_MERGE_REQUEST_IID", &*iid),
        ];
        let source = [
            ("CI_PIPELINE_SOURCE", "merge_request_event"),
            ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main"),
        ];
        pipeline(&checkout, &[&own[..], &source].concat())
    };
    of_the_mr("", &token).success().omits("ringctl preview");
    of_the_mr("ringctl", "expired")
        .success()
        .prints("is wrong or has expired")
        .omits("ringctl-engine");
    assert!(fake.comments(number).is_empty());
    of_the_mr("ringctl", &token).success().prints("PASS");
    project.comment_says(number, &["+ instrumentor_version: 43"]);

    fake.approve("bob", number);
    fake.report_ci(number, super::host::Ci::Passed);
    let checkout = without_token(project.clone_for(BOT, "runner", "--depth 1"));
    let token = fake.token(BOT);
    let own = [("RINGCTL_IMAGE", "ringctl"), ("RINGCTL_TOKEN", &*token), ("CI_PROJECT_URL", &*url)];
    let on_main =
        |source| pipeline(&checkout, &[&own[..], &[("CI_PIPELINE_SOURCE", source)]].concat());
    on_main("push").success().omits("ringctl-engine");
    on_main("schedule").success().prints("PASS").omits(&token);
    assert_eq!(project.at("43"), ["cell-01"]);
}
