//! Commands as comments, and the stops that need no approval.

use std::sync::Arc;

use super::host::{Host, STRANGER, Status};
use super::project::{Config, FIELD, Project, replace};
use super::wire::Answer;
use crate::kit::eventually;

on_every_forge!(
    a_strangers_comment_and_an_edited_one_are_not_obeyed,
    stops_are_confirmed_by_a_running_engine,
    a_stop_gets_past_the_forges_own_rules,
    a_change_in_review_can_be_paused_or_cancelled;
    only_a_promoter_opens_a_ring_and_a_comment_counts_once,
    a_failed_change_is_retried_by_comment,
    a_stop_that_no_engine_hears_is_not_in_effect_yet_and_goes_first_later,
    a_stop_that_holds_anything_else_needs_approval,
    a_pause_or_a_freeze_is_read_before_the_next_stage,
    a_cancel_in_the_middle_of_a_step_pauses,
    nothing_starts_while_the_forge_is_away,
);

fn a_strangers_comment_and_an_edited_one_are_not_obeyed(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let number = project.under_way("43");
    host.comment(STRANGER, number, "ringctl promote --ring all");
    host.edit_comment(host.comment("bob", number, "Looks good."), "ringctl promote --ring all");
    host.comment("bob", number, "> ringctl promote --ring all\n\nNot yet, please.");
    host.comment("bob", number, "ringctl promote --rign 1");
    project.run();

    assert_eq!(project.at("43"), ["cell-01"]);
    let comment = project.comment(number);
    for why in ["needs write access", "an edited comment is not obeyed", "--rign"] {
        assert!(comment.contains(why), "no {why} in {comment}");
    }
    let tip = project.owner.tip();
    project.run();
    assert_eq!(project.owner.tip(), tip);
}

fn only_a_promoter_opens_a_ring_and_a_comment_counts_once(host: Arc<dyn Host>) {
    let outer_ring = "promoters = ['carol']\n[[ring]]\nname = '2'";
    let project = Project::with(host.clone(), &Config { outer_ring, ..Config::default() });
    project.owner.commit_cell("2", "cell-04");
    let number = project.under_way("43");
    project.alice.ringctl("promote").exits(1).says("alice may not open ring 1");
    host.comment("bob", number, "ringctl promote");
    project.run().says("bob may not open ring 1");
    assert_eq!(project.at("43").len(), 1);

    host.comment("carol", number, "ringctl promote\r\nRing 0 looks fine.");
    project.run();
    project.clone_for("bot", "successor", "--depth 1").ringctl("run").success();
    assert_eq!(project.at("43").len(), 3);
    assert!(project.events(number).contains(&"carol promote".into()));
}

fn a_failed_change_is_retried_by_comment(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    project.engine.flag("fail-cell-01", true);
    let number = project.update("43");
    host.approve("bob", number);
    project.engine.ringctl("run").exits(1);
    let comment = project.comment(number);
    assert!(
        comment.contains(":::failed") && comment.contains("comment `ringctl retry`"),
        "{comment}"
    );

    project.engine.flag("fail-cell-01", false);
    project.alice.ringctl("retry").success();
    project.run();
    assert_eq!(project.show(number)["waiting"]["reason"], "promotion");
}

fn stops_are_confirmed_by_a_running_engine(host: Arc<dyn Host>) {
    let project = Project::with(
        host.clone(),
        &Config { forge: "confirm_timeout = '2m'", ..Config::default() },
    );
    let number = project.under_way("43");
    let _engine = project.engine.spawn("run --watch");

    project.alice.ringctl("pause").success();
    assert_eq!(project.show(number)["state"], "paused");
    project.alice.ringctl("resume").success();
    project.alice.ringctl(&format!("cancel {number}")).success();
    assert!(
        project
            .events(number)
            .ends_with(&["alice pause", "alice resume", "alice cancelled"].map(String::from))
    );

    let quarantine = project.ask("quarantine cell-02 --reason lag");
    let freeze = project.ask("freeze --reason incident");
    let status = project.alice.json("status");
    assert_eq!(
        (&status["quarantined"][0]["by"], &status["freezes"][0]["by"]),
        (&"alice".into(), &"alice".into())
    );
    assert!([quarantine, freeze].iter().all(|number| host.request(*number).reviewers.is_empty()));

    let unfreeze = project.ask("unfreeze");
    eventually("a preview", || !host.comments(unfreeze).is_empty());
    assert_eq!(project.status(unfreeze), Status::Open);
    host.approve("bob", unfreeze);
    eventually("the freeze to be lifted", || project.alice.json("status")["freezes"][0].is_null());
}

fn a_stop_that_no_engine_hears_is_not_in_effect_yet_and_goes_first_later(host: Arc<dyn Host>) {
    let project =
        Project::with(host.clone(), &Config { forge: "confirm_timeout = 0", ..Config::default() });
    let number = project.under_way("43");
    project.alice.ringctl("promote").success();
    project.alice.ringctl("quarantine cell-02 --reason lag").exits(1).says("not in effect yet");
    project.run();
    assert_eq!(project.at("43"), ["cell-01", "cell-03"]);
    assert_eq!(project.status(number + 1), Status::Merged);

    let restore = project.ask("restore cell-02");
    host.approve("bob", restore);
    project.run();
    assert_eq!(project.at("43").len(), 3);
}

fn a_stop_gets_past_the_forges_own_rules(host: Arc<dyn Host>) {
    let project =
        Project::with(host.clone(), &Config { forge: "confirm_timeout = 0", ..Config::default() });
    host.require_ci();
    project.alice.ringctl("freeze --reason incident").exits(1);
    project.run();
    assert_eq!(project.alice.json("status")["freezes"][0]["reason"], "incident");
    assert_eq!(project.status(1), Status::Closed);
}

fn a_stop_that_holds_anything_else_needs_approval(host: Arc<dyn Host>) {
    let project =
        Project::with(host.clone(), &Config { forge: "confirm_timeout = 0", ..Config::default() });
    project.alice.ringctl("freeze --reason incident").exits(1);
    project.push(&project.alice, 1, "", |alice| {
        replace(alice, "rings/1/cell-02.json", "42.4.5", "666")
    });
    let before = project.owner.tip();
    project.run();
    assert_eq!(project.owner.tip(), before);
    assert!(project.comment(1).contains("which only ringctl writes"));
}

/// The first of two stages holds until the test lets it go.
const TWO_STAGES: &str = r#"
[[stage]]
name = "first"
command = ["sh", "-c", 'touch "$SCRATCH/began"; until [ -e "$SCRATCH/go" ]; do sleep 0.05; done']
[[stage]]
name = "second"
command = ["sh", "-c", 'echo "$RINGCTL_CELL" >> "$SCRATCH/second"']
"#;

fn a_pause_or_a_freeze_is_read_before_the_next_stage(host: Arc<dyn Host>) {
    let config =
        Config { forge: "confirm_timeout = 0", stage: Some(TWO_STAGES), ..Config::default() };
    let project = Project::with(host.clone(), &config);
    project.owner.commit_edit("ringctl.toml", "interval = '300ms'", "interval = '1h'");
    let number = project.ask(&format!("update --ring 0 --through all {FIELD} 43"));
    host.approve("bob", number);
    let during_the_first_stage = |stop: &str| {
        let engine = project.engine.spawn("run");
        eventually("the first stage", || project.engine.scratch("began").exists());
        project.alice.ringctl(stop).exits(1).says("not in effect yet");
        project.engine.flag("go", true);
        engine.finish().success();
        ["began", "go"].iter().for_each(|flag| project.engine.flag(flag, false));
    };

    during_the_first_stage("pause");
    assert!(project.engine.lines("second").is_empty());
    project.alice.ringctl("resume").success();
    during_the_first_stage("freeze --reason incident");
    assert_eq!(project.at("43"), ["cell-01"]);
}

fn a_cancel_in_the_middle_of_a_step_pauses(host: Arc<dyn Host>) {
    let project =
        Project::with(host.clone(), &Config { stage: Some(TWO_STAGES), ..Config::default() });
    let number = project.ask(&format!("update --ring 0 --through all {FIELD} 43"));
    host.approve("bob", number);
    let engine = project.engine.spawn("run");
    eventually("the first stage", || project.engine.scratch("began").exists());
    host.comment("carol", number, "ringctl cancel");
    project.engine.flag("go", true);
    engine.finish().success();

    assert_eq!(project.at("43"), ["cell-01"]);
    project
        .comment_says(number, &["is **paused**", "in place of a cancel", "is pending on cell-01"]);
}

fn nothing_starts_while_the_forge_is_away(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    project.owner.ringctl(&format!("update --ring 0 {FIELD} 43 --break-glass test")).success();
    host.wire().meddle(|call, forge| match call.path().ends_with("/user") {
        true => forge(call),
        false => Answer::text(503, "<html>Maintenance</html>"),
    });
    project.engine.ringctl("run").exits(3).says("503");
    assert!(project.at("43").is_empty());
}

fn a_change_in_review_can_be_paused_or_cancelled(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let all @ [paused, cancelled, commented] =
        ["43", "44", "45"].map(|value| project.update(value));
    all.iter().for_each(|number| host.approve("bob", *number));
    let id = project.show(paused)["id"].as_str().unwrap().to_owned();
    project.alice.ringctl(&format!("pause {id}")).success();
    project.alice.ringctl(&format!("cancel {cancelled}")).success().prints("closed");
    host.comment("carol", commented, "ringctl cancel");
    project.run().says("was paused by alice").says("was cancelled by carol");
    assert_eq!(
        all.map(|number| project.status(number)),
        [Status::Open, Status::Closed, Status::Open]
    );

    project.alice.ringctl(&format!("resume {id}")).success();
    project.run();
    assert_eq!(project.at("43"), ["cell-01"]);
}
