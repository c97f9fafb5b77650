//! What only a fake can be made to do: old servers, crowds of MRs, throttling.

use std::sync::Arc;

use super::fake::Fake;
use super::fake::state::ACTIONS;
use super::host::{Host, STRANGER, Status};
use super::project::{Config, Project, rewrite_intent};
use super::wire::Answer;

on_the_fakes!(
    an_idle_poll_takes_a_few_calls_and_misses_no_approval,
    a_throttled_call_is_sent_again,
    a_wrong_token_is_named_and_not_shown,
    a_failed_look_up_of_access_is_never_a_yes,
    a_stop_wakes_the_engines_job,
    a_strangers_stop_is_not_merged,
    an_approval_that_the_list_does_not_show_is_found,
);

fn an_idle_poll_takes_a_few_calls_and_misses_no_approval(fake: Arc<Fake>) {
    poll_among(16, fake);
}

#[test]
#[ignore = "slow: run .ci/forges"]
fn an_idle_poll_of_200_mrs_takes_no_more_calls() {
    poll_among(200, Arc::new(Fake::gitlab()));
    poll_among(200, Arc::new(Fake::github()));
}

fn poll_among(mrs: u64, fake: Arc<Fake>) {
    let project = Project::on(fake.clone());
    project.open("docs", |alice| alice.write("README.md", "Our fleet.\n"));
    let refspecs: Vec<_> = (2..mrs).map(|n| format!("docs:refs/heads/docs-{n}")).collect();
    project.alice.git(&format!("push -q origin {}", refspecs.join(" ")));
    for n in 2..mrs {
        fake.open("alice", &format!("docs-{n}"), "Docs");
    }
    let last = project.update("43");
    project.run();
    assert!((1..=mrs).all(|number| fake.comments(number).len() == 1));

    project.engine.ringctl("planner").success().prints("wrote 0 previews");
    for (command, most) in [("run", 18), ("planner", 4)] {
        fake.wire().take_calls();
        project.engine.ringctl(command).success();
        let calls: Vec<_> = fake.wire().take_calls().into_iter().map(|call| call.target).collect();
        assert!(calls.len() <= most, "{command}: {calls:#?}");
    }
    fake.approve("bob", last);
    project.run();
    assert_eq!(project.at("43"), ["cell-01"]);
}

fn a_throttled_call_is_sent_again(fake: Arc<Fake>) {
    let project = Project::on(fake.clone());
    let status = if fake.kind() == "gitlab" { 429 } else { 403 };
    fake.wire().meddle_once(
        |call| call.method == "POST",
        move |_, _| Answer::text(status, "Retry later").with("retry-after", "1"),
    );
    project.update("43");
    assert_eq!(fake.requests().len(), 1);

    fake.wire().meddle(move |_, _| Answer::text(status, "Retry later").with("retry-after", "3600"));
    fake.wire().take_calls();
    project.engine.ringctl("run").exits(3).says("rate limiting");
    assert_eq!(fake.wire().take_calls().len(), 1);
}

fn a_wrong_token_is_named_and_not_shown(fake: Arc<Fake>) {
    let mut project = Project::on(fake);
    project.engine.env.push(("RINGCTL_TOKEN".into(), "expired-s3cret\n".into()));
    project
        .engine
        .ringctl("-v run")
        .exits(3)
        .says("RINGCTL_TOKEN is wrong")
        .omits("expired-s3cret");
}

fn a_failed_look_up_of_access_is_never_a_yes(fake: Arc<Fake>) {
    let project = Project::on(fake.clone());
    let (doubtful, fine) = (project.update("43"), project.ask("update --ring 0 replicas 3"));
    fake.approve("carol", doubtful);
    fake.approve("bob", fine);
    fake.wire().meddle(|call, forge| {
        match call.is("GET", "carol/permission") || call.is("GET", "all/104") {
            true => Answer::refusal(403, "Forbidden"),
            false => forge(call),
        }
    });
    project.engine.ringctl("run").exits(3);
    assert_eq!(project.show(doubtful)["state"], "in-review");
    assert_eq!(
        [doubtful, fine].map(|number| project.status(number)),
        [Status::Open, Status::Merged]
    );
}

fn a_stop_wakes_the_engines_job(fake: Arc<Fake>) {
    let project =
        Project::with(fake.clone(), &Config { forge: "confirm_timeout = 0", ..Config::default() });
    project.owner.ringctl("freeze --reason incident").exits(1).says("whose job was started");
    assert_eq!(fake.state().engine_wakes, 1);
}

fn a_strangers_stop_is_not_merged(fake: Arc<Fake>) {
    let project =
        Project::with(fake.clone(), &Config { forge: "confirm_timeout = 0", ..Config::default() });
    project.clone_for(STRANGER, "stranger", "").ringctl("freeze --reason fun").exits(1);
    project.run();
    assert_eq!(project.status(1), Status::Open);
}

fn an_approval_that_the_list_does_not_show_is_found(fake: Arc<Fake>) {
    let project = Project::on(fake.clone());
    let numbers = ["1", "2", "3", "4", "5", "6"].map(|value| project.update(value));
    project.run();
    let listed = fake.state().pull(numbers[2]).updated_at;
    fake.approve("bob", numbers[2]);
    fake.state().pulls[2].updated_at = listed;
    (0..3).for_each(|_| drop(project.run()));
    assert_eq!(project.status(numbers[2]), Status::Merged);
}

#[test]
fn gitlab_lets_an_author_approve_and_calls_anything_approved() {
    let fake = Arc::new(Fake::gitlab());
    let project = Project::on(fake.clone());
    let (untouched, own) = (project.update("43"), project.update("44"));
    fake.approve("alice", own);
    project.run().says("alice cannot approve it");
    assert_eq!([untouched, own].map(|number| project.status(number)), [Status::Open; 2]);
}

#[test]
fn a_gitlab_that_dates_no_approval_merges_only_what_was_never_pushed_to() {
    let fake = Arc::new(Fake::gitlab());
    fake.state().settings.old_server = true;
    let project = Project::on(fake.clone());
    let (pushed, untouched) = (project.update("43"), project.update("44"));
    project.push(&project.alice, pushed, "", |alice| rewrite_intent(alice, "'43'", "'45'"));
    [pushed, untouched].iter().for_each(|number| fake.approve("bob", *number));
    project.run();
    assert_eq!(
        [pushed, untouched].map(|number| project.status(number)),
        [Status::Open, Status::Merged]
    );
}

#[test]
fn gitlab_runs_no_quick_action_and_a_dropped_reviewer_is_noticed() {
    let fake = Arc::new(Fake::gitlab());
    let project = Project::on(fake.clone());
    let line = format!(
        "update --ring 0 --create note 'a\n/close' -m '/merge\r\n\r/approve' --reviewer {STRANGER}"
    );
    project.alice.ringctl(&line).success().says("does not take mallory as a reviewer");
    project.run();
    assert!(project.comment(1).contains("/close"));
    assert!(fake.state().quick_actions.is_empty());
}

#[test]
fn a_gitlab_token_that_cannot_edit_the_old_comment_writes_one_of_its_own() {
    let fake = Arc::new(Fake::gitlab());
    let project =
        Project::with(fake.clone(), &Config { forge: "bots = ['bot']", ..Config::default() });
    let number = project.update("43");
    project.run();
    for cell in ["late", "later"] {
        project.owner.commit_cell("1", cell);
        project.ci_job(STRANGER, number).ringctl("preview --comment").success();
    }
    let comments = fake.comments(number);
    assert!(comments.len() == 2 && comments[1].body.contains("edits 5 cells"), "{comments:#?}");
}

#[test]
fn a_github_workflows_token_cannot_ask_who_it_is_and_the_engine_takes_over_its_comment() {
    let fake = Arc::new(Fake::github());
    let project = Project::on(fake.clone());
    let number = project.update("43");
    let mut job = project.ci_job("alice", number);
    job.env.push(("RINGCTL_TOKEN".into(), fake.token(ACTIONS)));
    job.git("fetch -q --unshallow origin main");
    job.git("merge -q --no-ff FETCH_HEAD -m 'Trial merge'");
    job.ringctl("preview --comment").success();
    fake.approve("bob", number);
    project.run();
    assert_eq!(fake.comments(number)[0].author, ACTIONS);
    assert!(project.comment(number).contains("```mermaid"));
}

#[test]
fn an_mr_that_the_forge_itself_wants_approved_says_so() {
    let fake = Arc::new(Fake::gitlab());
    fake.state().settings.approval_required = true;
    let project = Project::with(
        fake.clone(),
        &Config { forge: "auto_approve = ['alice']", ..Config::default() },
    );
    project.ask("update --ring 0 prerelease_version 17.5.0");
    project.run().says("is held by the forge: not approved");
}
