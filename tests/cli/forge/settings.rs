//! The settings and flags that mean something only with a forge.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::fake::Fake;
use super::host::{Host, Status};
use super::project::{Config, FIELD, Project, without_token};
use crate::kit::eventually;

on_the_fakes!(
    the_planner_previews_the_mrs_into_its_base_and_the_engine_merges_none_of_them,
    the_planner_works_on_as_many_mrs_at_once_as_its_concurrency,
    the_token_comes_from_the_variable_that_is_named_or_from_the_forges_usual_one,
    every_command_that_opens_an_mr_takes_a_reviewer,
    every_command_that_writes_can_break_the_glass,
    the_reason_for_a_pause_travels_in_its_comment,
    a_preview_of_a_broken_model_shows_no_secret,
    a_change_that_comes_after_a_closed_mr_says_so,
);

fn previewed(fake: &Fake, number: u64) -> bool {
    fake.comments(number).iter().any(|comment| comment.author == "bot")
}

fn the_planner_previews_the_mrs_into_its_base_and_the_engine_merges_none_of_them(fake: Arc<Fake>) {
    let config = Config { rest: "[planner]\nbase = 'release'", ..Config::default() };
    let project = Project::with(fake.clone(), &config);
    let (into_main, into_release) = (project.update("43"), project.update("44"));
    fake.state().pulls[1].base = "release".into();

    let written = project.engine.json("planner")["previewed"].clone();
    assert_eq!(written.as_array().unwrap().len(), 1);
    assert!(previewed(&fake, into_release) && !previewed(&fake, into_main));

    fake.approve("bob", into_release);
    project.run();
    assert_eq!(project.status(into_release), Status::Open);
}

fn the_planner_works_on_as_many_mrs_at_once_as_its_concurrency(fake: Arc<Fake>) {
    let config = Config { rest: "[planner]\nconcurrency = 2", ..Config::default() };
    let project = Project::with(fake.clone(), &config);
    let numbers = ["43", "44", "45", "46"].map(|value| project.update(value));
    // An MR is at work from the reading of its comments until its own is posted. No post is
    // answered before a second MR is at work, so with one at a time this would never end.
    let at_work = Arc::new(Mutex::new(BTreeSet::new()));
    let most = Arc::new(AtomicUsize::new(0));
    let seen = most.clone();
    fake.wire().meddle(move |call, backend| {
        let path = call.path().to_owned();
        if path.ends_with("/notes") || path.ends_with("/comments") {
            let mut paths = at_work.lock().unwrap();
            paths.insert(path.clone());
            seen.fetch_max(paths.len(), SeqCst);
        }
        if call.method == "POST" {
            eventually("a second MR is at work", || seen.load(SeqCst) >= 2);
            at_work.lock().unwrap().remove(&path);
        }
        backend(call)
    });
    project.engine.ringctl("planner").success();
    assert_eq!(most.load(SeqCst), 2);
    assert!(numbers.iter().all(|number| previewed(&fake, *number)));
}

fn the_token_comes_from_the_variable_that_is_named_or_from_the_forges_usual_one(fake: Arc<Fake>) {
    let config = Config { forge: "token_env = 'FLEET_TOKEN'", ..Config::default() };
    let project = Project::with(fake.clone(), &config);
    let usual = format!("{}_TOKEN", fake.kind().to_uppercase());
    for (variable, counts) in [("FLEET_TOKEN", true), (&usual, true), ("GITEA_TOKEN", false)] {
        let mut alice = without_token(project.clone_for("alice", variable, ""));
        alice.env.push((variable.into(), fake.token("alice")));
        let findings = alice.ringctl("--format json doctor").json()["findings"].clone();
        let token = findings.as_array().unwrap().iter().find(|own| own["check"] == "token");
        assert_eq!(token.unwrap()["level"] == "ok", counts, "{variable}: {findings}");
    }
}

fn every_command_that_opens_an_mr_takes_a_reviewer(fake: Arc<Fake>) {
    let project = Project::on(fake.clone());
    let rolled = project.under_way("43");
    project.owner.ringctl("quarantine cell-03 --reason lag --break-glass test").success();
    project.owner.ringctl("freeze --reason incident --break-glass test").success();
    for line in [
        &format!("revert {rolled}"),
        "restore cell-03",
        "reconcile cell-02",
        "unfreeze",
        "cell add new --ring 1 --from cell-02",
        "cell move cell-02 --ring 0",
        "cell remove cell-02",
    ] {
        let request = fake.request(project.ask(&format!("{line} --reviewer carol -m 'it is due'")));
        assert_eq!(request.reviewers, ["carol"], "{line}");
        assert!(request.description.contains("it is due"), "{line}");
    }
}

fn every_command_that_writes_can_break_the_glass(fake: Arc<Fake>) {
    let project = Project::on(fake.clone());
    let owner = &project.owner;
    let broken = |line: &str| {
        let id = owner.author(&format!("{line} --break-glass 'for {line}'"));
        owner.ringctl(&format!("show {id}")).prints("break-glass");
        let events = owner.json(&format!("show {id}"))["events"].to_string();
        assert!(events.contains(&format!("for {line}")), "{events}");
        id
    };
    owner.flag("fail-cell-01", true);
    let id = broken(&format!("update --ring 0 {FIELD} 43"));
    project.engine.ringctl("run").exits(1);
    owner.flag("fail-cell-01", false);
    for verb in ["retry", "pause", "resume"] {
        broken(&format!("{verb} {id}"));
    }
    project.run();
    for verb in ["promote", "cancel", "revert"] {
        broken(&format!("{verb} {id}"));
    }
    for line in [
        "quarantine cell-03 --reason lag",
        "reconcile cell-03",
        "restore cell-03",
        "cell add new --ring 1 --from cell-02",
        "cell move cell-02 --ring 0",
        "cell remove cell-01",
    ] {
        broken(line);
    }
    assert!(fake.requests().is_empty());
}

fn the_reason_for_a_pause_travels_in_its_comment(fake: Arc<Fake>) {
    let project = Project::on(fake.clone());
    let number = project.under_way("43");
    let _engine = project.engine.spawn("run --watch");
    project.alice.ringctl(&format!("pause {number} -m 'ask @carol\n/close'")).success();
    assert_eq!(
        project.show(number)["events"].as_array().unwrap().last().unwrap()["actor"],
        "alice"
    );
    project.alice.ringctl(&format!("show {number}")).prints("pause: ask @carol");
    let posted = fake.comments(number).into_iter().find(|comment| comment.author == "alice");
    assert!(posted.unwrap().body.starts_with("ringctl pause\n```text\nask @carol\n"));
    assert_eq!(project.status(number), Status::Merged);
}

fn a_preview_of_a_broken_model_shows_no_secret(fake: Arc<Fake>) {
    let config = Config { fleet: "secret_fields = ['password']", ..Config::default() };
    let project = Project::with(fake, &config);
    let number = project
        .open("slip", |alice| alice.write("rings/0/cell-01.json", "{\"password\": hunter2}"));
    project
        .alice
        .ringctl(&format!("preview {number}"))
        .exits(1)
        .says("invalid JSON")
        .omits("hunter2");
}

fn a_change_that_comes_after_a_closed_mr_says_so(fake: Arc<Fake>) {
    let project = Project::on(fake.clone());
    let first = project.update("43");
    let follow = format!("update --ring 0 --after {first} replicas 7");
    let second = project.ask(&follow);
    let pushed = project.engine.author(&format!("{follow} --priority low --break-glass now"));
    fake.approve("bob", second);
    fake.close(first);
    project.run();
    assert_eq!(project.status(second), Status::Open);
    assert!(project.comment(second).contains("has not been merged"), "{}", project.comment(second));
    let cancel = format!("if its MR was closed: ringctl cancel {pushed}");
    project.engine.ringctl(&format!("show {pushed}")).prints(&cancel);
}
