//! What the engine merges, and what stops it.

use std::sync::Arc;

use super::host::{Ci, Host, STRANGER, Status};
use super::project::{Config, FIELD, Project, number_in, rewrite_intent};
use crate::kit::eventually;

on_every_forge!(
    a_push_after_the_approval_needs_a_new_one,
    a_push_just_before_the_merge_call_is_not_merged,
    a_withdrawn_approval_an_objection_a_draft_or_closing_stops_the_merge,
    a_strangers_approval_does_not_count_and_two_can_be_required,
    ci_must_be_green_on_the_present_head,
    ci_that_the_forge_requires_must_have_run,
    a_listed_authors_deployment_needs_no_approval_unless_another_has_pushed,
    whoever_pushed_to_an_mr_cannot_approve_it,
    an_intent_merged_by_hand_without_approval_is_paused;
    whoever_asked_for_the_same_thing_before_can_approve,
    an_mr_waits_for_its_turn_and_can_lose_its_approval_meanwhile,
    an_intent_pushed_to_main_by_hand_is_paused,
);

fn a_push_after_the_approval_needs_a_new_one(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let (pushed, amended) = (project.update("43"), project.update("44"));
    for (number, flags, value) in [(pushed, "", "43"), (amended, "--amend", "44")] {
        host.approve("bob", number);
        project.push(&project.alice, number, flags, |alice| {
            rewrite_intent(alice, &format!("'{value}'"), "'666'")
        });
    }
    project.run().says("bob approved an earlier commit");
    assert_eq!([pushed, amended].map(|number| project.status(number)), [Status::Open; 2]);
    assert!(project.comment(pushed).contains("+ instrumentor_version: 666"));

    host.approve("bob", amended);
    project.run();
    assert_eq!(project.at("666"), ["cell-01"]);
    assert_eq!(project.status(pushed), Status::Open);
}

fn whoever_pushed_to_an_mr_cannot_approve_it(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let number = project.update("43");
    let bob = project.clone_for("bob", "bob", "");
    project.push(&bob, number, "", |bob| rewrite_intent(bob, "'43'", "'666'"));
    host.approve("bob", number);
    project.run().says("bob cannot approve it");

    project
        .push(&project.alice, number, "--amend", |alice| rewrite_intent(alice, "'666'", "'667'"));
    host.approve("bob", number);
    project.run().says("bob cannot approve it");
    assert_eq!(project.status(number), Status::Open);

    host.approve("carol", number);
    project.run();
    assert_eq!(project.at("667"), ["cell-01"]);
}

/// The same request has the same branch, whose earlier pushes are not this MR's.
fn whoever_asked_for_the_same_thing_before_can_approve(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let bob = project.clone_for("bob", "bob", "");
    host.close(number_in(&bob.ringctl(&format!("update --ring 0 {FIELD} 43")).success().stdout));
    project.under_way("43");
}

fn a_push_just_before_the_merge_call_is_not_merged(host: Arc<dyn Host>) {
    let project = Arc::new(Project::on(host.clone()));
    let number = project.update("43");
    host.approve("bob", number);
    let racer = project.clone();
    host.wire().meddle_once(
        |call| call.path().ends_with("/merge"),
        move |call, forge| {
            racer.push(&racer.alice, number, "", |alice| rewrite_intent(alice, "'43'", "'666'"));
            forge(call)
        },
    );
    let before = project.owner.tip();
    project.run().says("bob approved an earlier commit");
    assert_eq!(project.owner.tip(), before);
}

fn a_withdrawn_approval_an_objection_a_draft_or_closing_stops_the_merge(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let all @ [withdrawn, opposed, draft, closed, fine] =
        ["1", "2", "3", "4", "5"].map(|value| project.update(value));
    all.iter().for_each(|number| host.approve("bob", *number));
    host.withdraw_approval("bob", withdrawn);
    host.request_changes("carol", opposed);
    host.set_draft(draft, true);
    host.close(closed);
    project.run().says("changes requested by carol");

    let merged = all.into_iter().filter(|number| project.status(*number) == Status::Merged);
    assert_eq!(merged.collect::<Vec<_>>(), [fine]);
}

fn a_strangers_approval_does_not_count_and_two_can_be_required(host: Arc<dyn Host>) {
    let project =
        Project::with(host.clone(), &Config { forge: "approvals = 2", ..Config::default() });
    let number = project.update("43");
    for user in [STRANGER, "bot", "bob"] {
        host.approve(user, number);
    }
    project.run().says("needs 1 approval");
    assert_eq!(project.status(number), Status::Open);

    host.approve("carol", number);
    project.run();
    let approvers = project.events(number).into_iter().filter(|event| event.ends_with("approved"));
    assert_eq!(approvers.collect::<Vec<_>>(), ["bob approved", "carol approved"]);
}

fn ci_must_be_green_on_the_present_head(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let number = project.update("43");
    host.approve("bob", number);
    for (ci, why) in [(Ci::Running, "waits for CI"), (Ci::Failed, "has failed CI")] {
        host.report_ci(number, ci);
        project.run().says(why);
        assert!(project.comment(number).contains(why));
        assert_eq!(project.status(number), Status::Open);
    }
    host.report_ci(number, Ci::Passed);
    project.run();
    assert_eq!(project.at("43"), ["cell-01"]);
}

fn ci_that_the_forge_requires_must_have_run(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    host.require_ci();
    let number = project.update("43");
    host.report_ci(number, Ci::Passed);
    project.push(&project.alice, number, "", |alice| rewrite_intent(alice, "'43'", "'44'"));
    host.approve("bob", number);
    project.run().says("waits for");
    assert_eq!(project.status(number), Status::Open);

    host.report_ci(number, Ci::Passed);
    project.run();
    assert_eq!(project.at("44"), ["cell-01"]);
}

fn a_listed_authors_deployment_needs_no_approval_unless_another_has_pushed(host: Arc<dyn Host>) {
    let project = Project::with(
        host.clone(),
        &Config { forge: "auto_approve = ['carol']", ..Config::default() },
    );
    let carol = project.clone_for("carol", "carol", "");
    let ask =
        |edit: &str| number_in(&carol.ringctl(&format!("update --ring 0 {edit}")).success().stdout);
    let (config, hijacked) = (ask(&format!("{FIELD} 43")), ask("prerelease_version 17.5.0"));
    project.push(&project.alice, hijacked, "", |alice| {
        rewrite_intent(alice, "value: 17.5.0", "value: 6.6.6")
    });
    project.push(&carol, config, "", |carol| {
        rewrite_intent(carol, "kind: config", "kind: deployment")
    });
    let (unlisted, deployment) = (
        project.ask("update --ring 0 prerelease_version 17.6.0"),
        ask("prerelease_version 17.7.0"),
    );

    eventually("the deployment to be merged", || {
        project.run();
        project.status(deployment) == Status::Merged
    });
    assert_eq!(project.owner.value("cell-01", "prerelease_version"), "17.7.0");
    assert_eq!(
        [config, hijacked, unlisted].map(|number| project.status(number)),
        [Status::Open; 3]
    );
    assert!(host.request(deployment).reviewers.is_empty());
    assert!(project.comment(deployment).contains("<summary>Diff</summary>"));
}

fn an_mr_waits_for_its_turn_and_can_lose_its_approval_meanwhile(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    project.owner.ringctl("freeze --reason incident --break-glass test").success();
    let number = project.update("43");
    host.approve("bob", number);
    let engine = project.engine.spawn("run --watch");
    eventually("the MR to be queued", || {
        engine.stderr().contains("waits for its turn: ring 0 is frozen")
    });

    host.withdraw_approval("bob", number);
    project.owner.ringctl("unfreeze --break-glass test").success();
    let other = project.ask("update --ring 0 replicas 3");
    host.approve("bob", other);
    eventually("the younger MR to be merged", || project.status(other) == Status::Merged);
    assert_eq!(project.status(number), Status::Open);
}

fn an_intent_merged_by_hand_without_approval_is_paused(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let (unapproved, approved) = (project.update("43"), project.ask("update --ring 0 replicas 3"));
    host.approve("bob", approved);
    host.merge_as_owner(unapproved);
    host.merge_as_owner(approved);
    project.run().says("root merged it, though it needs 1 approval");
    assert_eq!(project.show(unapproved)["state"], "paused");
    assert!(project.at("43").is_empty());
    assert_eq!(project.owner.value("cell-01", "replicas"), 3);

    host.comment("bob", unapproved, "ringctl resume");
    project.run();
    assert_eq!(project.at("43"), ["cell-01"]);
}

/// It names the branch of an approved MR, and is not what was approved there.
fn an_intent_pushed_to_main_by_hand_is_paused(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let number = project.update("43");
    host.approve("bob", number);
    project.owner.git(&format!("fetch -q origin {}", host.request(number).branch));
    project.owner.git("cherry-pick FETCH_HEAD");
    rewrite_intent(&project.owner, "'43'", "'666'");
    project.owner.commit();
    project.run().says("it reached main without an MR");
    assert!(project.at("666").is_empty());
}
