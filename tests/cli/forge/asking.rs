//! From `update` to the last ring, on one MR.

use std::sync::{Arc, mpsc};

use super::host::{Host, Status};
use super::project::{FIELD, Project, number_in, without_token};
use super::wire::Answer;

on_every_forge!(
    a_change_goes_from_update_to_the_last_ring_on_one_mr,
    asking_again_finds_the_same_mr,
    an_mr_whose_answer_was_lost_is_found_and_not_opened_twice,
    two_mrs_authored_on_the_same_base_both_land_and_the_younger_wins,
    a_kill_between_merge_and_record_loses_nothing,
    breaking_the_glass_commits_straight_to_main_and_is_recorded;
    a_branch_left_without_an_mr_gets_one,
    a_change_that_would_do_nothing_opens_no_mr,
    a_merge_whose_answer_was_lost_is_recorded,
    a_revert_pauses_its_target_while_it_waits_for_approval,
);

fn a_change_goes_from_update_to_the_last_ring_on_one_mr(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let before = project.owner.tip();
    let number = project.update("42.4.6");
    assert_eq!(host.request(number).reviewers, ["bob"]);
    assert_eq!(project.alice.json("status")["changes"][0]["state"], "in-review");

    project.run();
    assert_eq!(project.owner.tip(), before);
    assert!(project.comment(number).contains("+ instrumentor_version: 42.4.6"));
    assert_eq!(project.show(number)["waiting"]["detail"], "its MR needs 1 approval");
    let waiter =
        project.clone_for("carol", "carol", "").spawn(&format!("wait {number} --ring all"));

    host.approve("bob", number);
    project.run();
    assert_eq!(project.status(number), Status::Merged);
    assert_eq!(project.at("42.4.6"), ["cell-01"]);
    assert!(project.comment(number).contains("To go on, comment `ringctl promote`"));

    project.alice.ringctl("promote").success().prints("ringctl promote --ring 1");
    project.run();
    assert_eq!(project.at("42.4.6"), ["cell-01", "cell-02", "cell-03"]);
    assert_eq!(project.engine.lines("stages").len(), 3);
    waiter.finish().success();

    let (comment, events) = (project.comment(number), project.events(number));
    for part in ["is **done**", "```mermaid", "ring 1: 2/2\"]:::passed", "<summary>Diff</summary>"]
    {
        assert!(comment.contains(part), "no {part} in {comment}");
    }
    for event in ["alice opened", "bob approved", "ringctl merged", "alice promote"] {
        assert!(events.contains(&event.into()), "no {event} in {events:?}");
    }
    assert_eq!(host.requests().len(), 1);
}

fn asking_again_finds_the_same_mr(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let line = format!("update --ring 0 {FIELD} 42.4.6");
    let first = project.alice.json(&line);
    assert_eq!(project.clone_for("carol", "carol", "--depth 1").json(&line), first);

    host.approve("bob", 1);
    project.run();
    assert_eq!(project.alice.json(&line)["id"], first["id"]);
    assert_eq!(host.requests().len(), 1);

    let closed = project.update("43");
    host.close(closed);
    assert_ne!(project.update("43"), closed);
}

fn an_mr_whose_answer_was_lost_is_found_and_not_opened_twice(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    host.wire().meddle_once(
        |call| call.method == "POST",
        |call, forge| Answer::text(504, &forge(call).status.to_string()),
    );
    let number = project.update("42.4.6");
    assert_eq!(host.requests().len(), 1);
    assert_eq!(host.request(number).reviewers, ["bob"]);
}

fn a_branch_left_without_an_mr_gets_one(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let line = format!("update --ring 0 {FIELD} 42.4.6 --reviewer @carol");
    host.wire().meddle(
        |call, forge| if call.method == "POST" { Answer::text(500, "oops") } else { forge(call) },
    );
    project.alice.ringctl(&line).exits(3).says("opens no second MR");

    host.wire().mend();
    let asked = project.alice.json(&line);
    let number = number_in(asked["url"].as_str().unwrap());
    assert_eq!(project.show(number)["id"], asked["id"]);
    assert_eq!(host.request(number).reviewers, ["carol"]);
}

fn a_change_that_would_do_nothing_opens_no_mr(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    project
        .alice
        .ringctl(&format!("update --ring 0 {FIELD} 42.4.5"))
        .success()
        .says("nothing to do");
    project.alice.ringctl("update --ring 0 replicas three").exits(1);
    let tokenless = without_token(project.clone_for("carol", "carol", ""));
    tokenless.ringctl(&format!("update --ring 0 {FIELD} 43 --dry-run")).success();
    tokenless.ringctl(&format!("update --ring 0 {FIELD} 43")).exits(2).says("set RINGCTL_TOKEN");
    assert!(host.requests().is_empty());
    assert_eq!(project.alice.git("ls-remote --heads origin").lines().count(), 1);
}

fn two_mrs_authored_on_the_same_base_both_land_and_the_younger_wins(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let older = project.ask(&format!("update --ring 0 --through all {FIELD} 43"));
    let younger = project.ask(&format!("update --ring 0 --through all {FIELD} 44"));
    let other = project.ask("update --ring 0 --through all replicas 3");
    host.approve("bob", younger);
    host.approve("bob", other);
    project.run();
    host.approve("bob", older);
    project.run();

    assert_eq!(project.at("44").len(), 3);
    assert_eq!(project.owner.cells_at("replicas", 3).len(), 3);
    assert_eq!(project.show(older)["state"], "superseded");
    assert!(host.requests().iter().all(|request| request.status == Status::Merged));
}

/// Runs the engine, and kills it the moment that the forge has merged.
pub fn kill_at_the_merge(project: &Project) {
    let (merged, seen) = mpsc::channel();
    let (killed, dead) = mpsc::channel::<()>();
    let dead = std::sync::Mutex::new(dead);
    project.host.wire().meddle(move |call, forge| {
        let answer = forge(call);
        if call.path().ends_with("/merge") && answer.status == 200 {
            merged.send(()).unwrap();
            dead.lock().unwrap().recv().ok();
        }
        answer
    });
    let engine = project.engine.spawn("run");
    crate::kit::eventually("the merge", || seen.try_recv().is_ok());
    drop(engine);
    drop(killed);
    project.host.wire().mend();
}

fn a_kill_between_merge_and_record_loses_nothing(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let number = project.update("42.4.6");
    host.approve("bob", number);
    kill_at_the_merge(&project);
    assert_eq!(project.status(number), Status::Merged);
    assert!(project.at("42.4.6").is_empty());

    project.run();
    assert_eq!(project.at("42.4.6"), ["cell-01"]);
    assert_eq!(project.engine.lines("stages").len(), 1);
    assert!(project.events(number).contains(&"bob approved".into()));
}

fn a_merge_whose_answer_was_lost_is_recorded(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    host.wire().meddle(|call, forge| match forge(call) {
        answer if call.path().ends_with("/merge") && answer.status == 200 => {
            Answer::text(502, "Bad Gateway")
        }
        answer => answer,
    });
    let number = project.under_way("42.4.6");
    assert_eq!(project.show(number)["waiting"]["reason"], "promotion");
}

fn breaking_the_glass_commits_straight_to_main_and_is_recorded(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let line = format!("update --ring 0 {FIELD} 42.4.6 --break-glass 'the forge is down'");
    project.alice.ringctl(&line).exits(3).says("cannot push");

    host.wire().meddle(|_, _| Answer::text(403, "down"));
    let id = project.owner.author(&line);
    host.wire().mend();
    project.run();
    assert_eq!(project.at("42.4.6"), ["cell-01"]);
    project.alice.ringctl(&format!("show {id}")).prints("break-glass").prints("the forge is down");
    project.alice.ringctl(&format!("pause {id}")).exits(1).says("has no MR");
    assert!(host.requests().is_empty());
}

fn a_revert_pauses_its_target_while_it_waits_for_approval(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let target = project.under_way("42.4.6");
    let revert = project.ask(&format!("revert {target}"));
    project.run();
    assert_eq!(project.show(target)["state"], "paused");
    assert!(project.comment(revert).contains("+ instrumentor_version: 42.4.5"));

    host.approve("bob", revert);
    project.run();
    assert_eq!(project.at("42.4.5").len(), 3);
    assert!(project.comment(target).contains("is **reverted**"));
}
