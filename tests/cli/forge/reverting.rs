//! While a change's revert is in review, nothing sends the change on.

use std::sync::Arc;

use super::host::{Host, STRANGER};
use super::project::{Config, FIELD, Project};
use super::wire::Answer;

on_every_forge!(
    a_failed_release_stays_put_while_its_revert_is_in_review;
    a_strangers_revert_holds_nothing,
    a_revert_that_cannot_be_fetched_holds_its_target_and_no_stop,
);

fn a_failed_release_stays_put_while_its_revert_is_in_review(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    project.engine.flag("fail-cell-01", true);
    let release = project.ask(&format!("update --ring 0 --through all {FIELD} 43"));
    host.approve("bob", release);
    project.engine.ringctl("run").exits(1);
    project.engine.flag("fail-cell-01", false);
    let revert = project.ask(&format!("revert {release}"));
    let id = project.show(revert)["id"].as_str().unwrap().to_owned();
    let short = id.rsplit('-').next().unwrap();

    let carol = project.clone_for("carol", "carol", "");
    for verb in ["retry", "resume", "promote"] {
        carol.ringctl(&format!("{verb} {release}")).exits(1).says(short).says("in review");
        host.comment("bob", release, &format!("ringctl {verb}"));
    }
    let ran = project.engine.ringctl("run");
    assert_eq!(project.at("43"), ["cell-01"]);
    assert_eq!(project.events(release).iter().filter(|event| *event == "bob declined").count(), 3);
    let shown = ["status".into(), format!("show {release}"), format!("pause {release} --dry-run")]
        .map(|line| carol.ringctl(&line));
    let printed = shown.into_iter().chain([ran]).map(|ran| ran.stdout + &ran.stderr);
    for text in printed.chain([project.comment(release)]) {
        assert!(!text.contains("ringctl retry") && !text.contains("ringctl resume"), "{text}");
    }
    project.comment_says(release, &[short]);

    project.alice.ringctl(&format!("cancel {revert}")).success();
    for verb in ["retry", "resume"] {
        project.alice.ringctl(&format!("{verb} {release}")).success();
        project.run();
    }
    assert_eq!(project.at("43").len(), 3);
}

fn a_strangers_revert_holds_nothing(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let release = project.under_way("43");
    project.clone_for(STRANGER, "stranger", "").ringctl(&format!("revert {release}")).success();
    project.alice.ringctl(&format!("promote {release}")).success();
    project.run();
    assert_eq!(project.at("43").len(), 3);
}

fn a_revert_that_cannot_be_fetched_holds_its_target_and_no_stop(host: Arc<dyn Host>) {
    let config = Config { forge: "confirm_timeout = 0", ..Config::default() };
    let project = Project::with(host.clone(), &config);
    let release = project.under_way("43");
    let head = host.request(project.ask(&format!("revert {release}"))).head;
    host.wire().meddle(move |call, forge| {
        let answer = forge(call);
        Answer { body: answer.body.replace(&head, &"1".repeat(40)), ..answer }
    });
    host.comment("bob", release, "ringctl resume");
    project.alice.ringctl("quarantine cell-02 --reason lag").exits(1).says("not in effect yet");
    project.engine.ringctl("run").says("has yet to take in the last push");
    assert_eq!(project.show(release)["state"], "paused");
    assert_eq!(project.alice.json("status")["quarantined"][0]["by"], "alice");
}
