//! A stop is never lost, and what only looks like an approval is none.

use std::sync::Arc;

use serde_json::json;

use super::fake::Fake;
use super::fake::state::TOKENS;
use super::host::{Host, Status};
use super::project::{Config, Project};
use crate::kit::eventually;

on_every_forge!(
    a_command_counts_in_a_review_and_on_a_line_of_the_diff;
    a_stop_that_was_edited_or_misspelt_still_stops,
);

fn a_command_counts_in_a_review_and_on_a_line_of_the_diff(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let on_a_line = project.open("docs", |alice| alice.write("README.md", "Our fleet.\n"));
    let number = project.update("43");
    host.comment_on_a_line("carol", on_a_line, "README.md", "ringctl cancel");
    host.comment_in_a_review("carol", number, "ringctl pause");
    [on_a_line, number].iter().for_each(|number| host.approve("bob", *number));
    project.run().says("was paused by carol").says("was cancelled by carol");

    host.comment("carol", number, "ringctl resume");
    project.run();
    assert_eq!(project.at("43"), ["cell-01"]);
    host.comment_in_a_review("carol", number, "ringctl pause");
    project.run();
    assert_eq!(project.show(number)["state"], "paused");
    assert_eq!(project.status(on_a_line), Status::Open);
}

fn a_stop_that_was_edited_or_misspelt_still_stops(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let under_way = project.under_way("43");
    let all @ [edited, with_id, capital] = ["1", "2", "3"].map(|value| project.update(value));
    host.edit_comment(
        host.comment("carol", edited, "ringctl cancel"),
        "ringctl cancel\nToo risky.",
    );
    host.comment("carol", with_id, "ringctl cancel k7f2");
    host.comment("carol", capital, "Ringctl pause!");
    host.comment("carol", under_way, "ringctl cancel this, please");
    all.iter().for_each(|number| host.approve("bob", *number));
    project.run();

    assert_eq!(all.map(|number| project.status(number)), [Status::Open; 3]);
    assert_eq!(project.show(under_way)["state"], "paused");
    for number in [with_id, under_way] {
        project.comment_says(number, &["taken as a pause"]);
    }
}

mod traps {
    on_the_fakes!(a_reaction_or_hiding_is_no_edit, without_graphql_a_touched_comment_only_stops);

    use super::*;

    fn touched(fake: &Fake, number: u64, body: &str) {
        let id = fake.comment("carol", number, body);
        fake.state().touch_note(id);
    }

    fn a_reaction_or_hiding_is_no_edit(fake: Arc<Fake>) {
        let project = Project::on(fake.clone());
        let (cancelled, number) = (project.update("44"), project.update("43"));
        touched(&fake, cancelled, "ringctl cancel");
        touched(&fake, number, "ringctl pause");
        [cancelled, number].iter().for_each(|number| fake.approve("bob", *number));
        project.run().says("was cancelled by carol").says("was paused by carol");

        touched(&fake, number, "ringctl resume");
        project.run();
        touched(&fake, number, "ringctl promote");
        project.run();
        assert_eq!(project.at("43").len(), 3);
        assert_eq!(project.status(cancelled), Status::Open);
    }

    fn without_graphql_a_touched_comment_only_stops(fake: Arc<Fake>) {
        fake.state().settings.no_graphql = true;
        let project = Project::on(fake.clone());
        let number = project.under_way("43");
        touched(&fake, number, "ringctl promote");
        project.run();
        assert_eq!(project.at("43"), ["cell-01"]);
        touched(&fake, number, "ringctl pause");
        project.run();
        assert_eq!(project.show(number)["state"], "paused");
    }
}

#[test]
fn a_gitlab_tokens_approval_is_no_persons() {
    let fake = Arc::new(Fake::gitlab());
    let project = Project::on(fake.clone());
    let number = project.update("43");
    TOKENS.iter().for_each(|token| fake.approve(token, number));
    project.run().says("cannot approve it");
    assert_eq!(project.status(number), Status::Open);
}

#[test]
fn a_pause_is_found_behind_a_gitlab_page_that_has_not_changed() {
    let fake = Arc::new(Fake::gitlab());
    let project = Project::on(fake.clone());
    let number = project.under_way("43");
    fake.wire().take_calls();
    let _engine = project.engine.spawn("run --watch");
    let mut reads = 0;
    eventually("the notes to be read a few times", || {
        reads += fake.wire().take_calls().iter().filter(|call| call.is("GET", "/notes")).count();
        reads > 3
    });
    fake.comment("carol", number, "ringctl pause");
    eventually("the pause", || project.show(number)["state"] == "paused");
}

#[test]
fn updating_a_github_branch_voids_an_approval_whether_or_not_the_review_moves() {
    let fake = Arc::new(Fake::github());
    let project = Project::on(fake.clone());
    let both @ [moved, _] = ["43", "44"].map(|value| project.update(value));
    for number in both {
        fake.approve("bob", number);
        project.push(&project.alice, number, "--allow-empty", |_| {});
    }
    let head = fake.request(moved).head;
    fake.state().touch(moved).reviews[0].commit = head;
    project.run().says("bob approved an earlier commit");
    assert_eq!(both.map(|number| project.status(number)), [Status::Open; 2]);
}

#[test]
fn the_engine_keeps_the_github_rules_that_it_may_bypass() {
    for no_review_decision in [false, true] {
        let fake = Arc::new(Fake::github());
        let project = Project::on(fake.clone());
        {
            let settings = &mut fake.state().settings;
            settings.review_rule = Some(json!({
                "required_approving_review_count": 2,
                "require_code_owner_review": true,
                "required_review_thread_resolution": true,
            }));
            (settings.code_owner, settings.unresolved_thread) = (Some("root"), true);
            settings.no_review_decision = no_review_decision;
        }
        let number = project.update("43");
        for (user, lacks) in
            [("bob", "needs 1 approval"), ("carol", "a code owner"), ("root", "not resolved")]
        {
            fake.approve(user, number);
            project.run().says(lacks);
        }
        fake.state().settings.unresolved_thread = false;
        fake.state().settings.no_graphql = true;
        project.engine.ringctl("run").exits(3);
        assert_eq!(project.status(number), Status::Open);

        fake.state().settings.no_graphql = false;
        project.run();
        assert_eq!(project.at("43"), ["cell-01"]);
    }
}

#[test]
fn githubs_required_approvals_hold_a_listed_author_and_no_stop() {
    let fake = Arc::new(Fake::github());
    fake.state().settings.review_rule = Some(json!({ "required_approving_review_count": 2 }));
    let forge = "auto_approve = ['alice']\nconfirm_timeout = 0";
    let project = Project::with(fake.clone(), &Config { forge, ..Config::default() });
    let number = project.ask("update --ring 0 prerelease_version 17.5.0");
    project.alice.ringctl("quarantine cell-02 --reason lag").exits(1);
    project.run();
    assert_eq!([number, number + 1].map(|own| project.status(own)), [Status::Open, Status::Merged]);
    project.engine.ringctl("doctor").prints("the rules of main ask for 2 approvals");
}
