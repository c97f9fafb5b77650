//! Accounts that lack a right: each is told so, and none keeps the engine from its work.

use std::sync::Arc;

use super::fake::Fake;
use super::fake::state::ACTIONS;
use super::host::Host;
use super::project::Project;
use crate::kit::{Fleet, eventually};

on_every_forge!(a_writers_engine_does_not_take_the_lease);

fn a_writers_engine_does_not_take_the_lease(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    project.alice.ringctl("run").exits(2).says("neither push nor merge to main");
    assert_eq!(project.alice.git("ls-remote origin refs/ringctl/lease-*"), "");
    project.alice.ringctl("doctor").exits(1).prints("cannot push to main");
}

#[test]
fn an_engine_whose_pushes_are_turned_down_lets_go_of_the_lease() {
    let fleet = Fleet::with_rings(&[1]).with_remote();
    let id = fleet.author("update --ring 0 replicas 3");
    let hook =
        "while read -r _ _ ref; do [ \"$ref$WHO\" != refs/heads/maindeveloper ] || exit 1; done";
    fleet.script("../remote.git/hooks/pre-receive", hook);
    let mut developer = fleet.clone_as("developer", "");
    developer.env.push(("WHO".into(), "developer".into()));
    let watcher = developer.spawn("run --watch");
    eventually("its push to be turned down", || watcher.stderr().contains("cannot push"));
    fleet.ringctl("run --wait").success();
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn a_developer_who_cannot_play_the_schedule_is_told_when_it_next_runs() {
    let fake = Arc::new(Fake::gitlab());
    let project = Project::on(fake.clone());
    fake.state().settings.next_run_in_minutes = 9;
    let ran = project.alice.ringctl("freeze --reason incident").exits(1);
    ran.says("may not start its job, which next runs in").says("not in effect yet");
}

#[test]
fn an_apps_promotion_is_refused_until_the_config_trusts_it() {
    let fake = Arc::new(Fake::github());
    let project = Project::on(fake.clone());
    let number = project.under_way("43");
    let app = project.clone_for(ACTIONS, "release", "");
    app.ringctl(&format!("promote {number}")).exits(1).says("will decline").says("trusted_bots");
    project.run();
    assert_eq!(project.at("43").len(), 1);

    project.owner.commit_edit(
        "ringctl.toml",
        "[forge]",
        &format!("[forge]\ntrusted_bots = ['{ACTIONS}']"),
    );
    app.ringctl(&format!("promote {number}")).success();
    let other = project.update("44");
    fake.approve(ACTIONS, other);
    project.run();
    assert_eq!(project.at("43").len(), 3);
}

#[test]
fn an_engine_with_no_identity_commits_as_its_account_which_a_push_rule_may_ask_for() {
    let fake = Arc::new(Fake::gitlab());
    let project = Project::on(fake.clone());
    fake.approve("bob", project.update("43"));
    std::fs::write(fake.state().file("committer"), "").unwrap();
    fake.state()
        .settings
        .pages
        .insert("/push_rule", serde_json::json!({ "commit_committer_check": true }));
    let ran = project.engine.ringctl("doctor").exits(1);
    ran.prints("does not take the engine's lease").prints("bot <bot@forge.invalid>");

    project.engine.git("config --global --remove-section user");
    project.engine.ringctl("doctor").success().prints("commits are made as bot");
    project.run();
    assert_eq!(project.at("43"), ["cell-01"]);
}
