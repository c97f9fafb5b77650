//! While a change's revert is in review, nothing sends the change on.

use std::sync::Arc;

use super::host::{Host, STRANGER};
use super::project::{FIELD, Project};

on_every_forge!(
    a_failed_release_stays_put_while_its_revert_is_in_review;
    a_strangers_revert_holds_nothing,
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
