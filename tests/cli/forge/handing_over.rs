//! What the next person on call reads, in `status` and on the MRs.

use std::sync::Arc;

use super::host::Host;
use super::project::{Config, FIELD, Project};

on_every_forge!(
    status_tells_unreviewed_rejected_and_approved_but_frozen_apart,
    glass_that_protection_holds_names_the_way_that_is_open;
    a_finished_mr_promises_no_merge,
    next_is_what_the_reader_may_do,
);

fn status_tells_unreviewed_rejected_and_approved_but_frozen_apart(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let [_, rejected, approved] = ["43", "44", "45"].map(|value| project.update(value));
    project.owner.ringctl("freeze -m night --break-glass now").success();
    host.request_changes("bob", rejected);
    host.request_changes(super::host::STRANGER, approved);
    host.approve("bob", approved);

    let status = project.alice.ringctl("--format json status").success().omits("warning").json();
    let changes = status["changes"].as_array().unwrap();
    let words = |change: &serde_json::Value| {
        [&change["state"], &change["waiting"]["reason"], &change["review"]]
            .map(|word| word.as_str().unwrap())
            .join(" ")
    };
    let expected =
        ["unapproved", "rejected", "approved"].map(|word| format!("in-review review {word}"));
    assert_eq!(Vec::from_iter(changes.iter().map(words)), expected);
    let text = project.alice.ringctl("status").omits("in review").omits("in-review");
    text.prints("needs 1 approval")
        .prints("changes requested by bob")
        .prints("its turn: ring 0 is frozen");
}

fn glass_that_protection_holds_names_the_way_that_is_open(host: Arc<dyn Host>) {
    let project = Project::on(host);
    let ran = project.alice.ringctl("freeze -m night --break-glass now").exits(3);
    ran.says("leave --break-glass out: a stop needs no approval").omits("run it again");
}

fn a_finished_mr_promises_no_merge(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let number = project.ask(&format!("update --ring 0 --through all {FIELD} 43"));
    project.run();
    project.comment_says(number, &["at its turn", "Forecast"]);
    host.approve("bob", number);
    project.run();
    project.comment_says(number, &["is **done**", "<summary>Diff</summary>"]);
    for text in [project.comment(number), host.request(number).description] {
        assert!(!text.contains("at its turn") && !text.contains("Forecast"), "{text}");
    }
}

fn next_is_what_the_reader_may_do(host: Arc<dyn Host>) {
    let project = Project::with(
        host.clone(),
        &Config { outer_ring: "promoters = ['carol']", ..Config::default() },
    );
    let number = project.update("43");
    host.approve("bob", number);
    project.alice.ringctl("status").prints("next: ringctl wait").omits("ringctl run");
    project.run();
    project.alice.ringctl("status").prints("(promoters: carol)").omits("next:");
    let carol = project.clone_for("carol", "carol", "");
    let next = carol.json("status")["next"].as_str().unwrap().replace("ringctl ", "");
    carol.ringctl(&next).success();
    project.run();
    assert_eq!(project.at("43").len(), 3);
}
