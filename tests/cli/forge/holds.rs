//! Pins and bans are stops, lifting them is reviewed, and ordinary MRs meet them and the gates.

use std::sync::Arc;

use serde_json::json;

use super::host::{Host, Status};
use super::project::{Config, FIELD, Project, replace};
use crate::gates::GATE;

on_every_forge!(
    pins_and_bans_need_no_approval_and_lifting_them_does;
    revert_with_ban_bans_before_the_revert_is_approved,
    an_ordinary_mr_is_not_merged_past_a_pin_a_ban_or_a_gate,
);

fn pins_and_bans_need_no_approval_and_lifting_them_does(host: Arc<dyn Host>) {
    let config = Config { forge: "confirm_timeout = '2m'", ..Config::default() };
    let project = Project::with(host.clone(), &config);
    let engine = project.engine.spawn("run --watch");
    project.ask(&format!("pin cell-02 {FIELD} --reason audit"));
    project.ask(&format!("ban {FIELD} 43 --reason 'loses data'"));
    engine.signal(rustix::process::Signal::TERM);
    engine.finish();
    let in_force = || {
        let status = project.alice.json("status");
        ["pins", "bans"].map(|key| status[key].as_array().unwrap().len())
    };
    let lifts = [project.ask("unpin cell-02"), project.ask(&format!("unban {FIELD} 43"))];
    project.run();
    assert_eq!(in_force(), [1, 1]);
    lifts.iter().for_each(|number| host.approve("bob", *number));
    project.run();
    assert_eq!(in_force(), [0, 0]);
}

fn revert_with_ban_bans_before_the_revert_is_approved(host: Arc<dyn Host>) {
    let config = Config { forge: "confirm_timeout = '2m'", ..Config::default() };
    let project = Project::with(host.clone(), &config);
    let release = project.under_way("43");
    let _engine = project.engine.spawn("run --watch");
    let revert = project.ask(&format!("revert {release} --ban"));
    assert_eq!(project.alice.json("status")["bans"][0]["value"], json!("43"));
    assert_eq!(project.status(revert), Status::Open);
}

fn an_ordinary_mr_is_not_merged_past_a_pin_a_ban_or_a_gate(host: Arc<dyn Host>) {
    let project = Project::with(host.clone(), &Config { rest: GATE, ..Config::default() });
    for stop in [format!("pin cell-02 {FIELD}"), format!("ban {FIELD} 43")] {
        project.owner.ringctl(&format!("{stop} --reason why --break-glass now")).success();
    }
    let edits = [("0/cell-01", "43"), ("1/cell-02", "44"), ("1/cell-03", "45")];
    let numbers = edits.map(|(cell, value)| {
        let edit = |fleet: &_| replace(fleet, &format!("rings/{cell}.json"), "42.4.5", value);
        let number = project.open(&format!("to-{value}"), edit);
        host.approve("bob", number);
        number
    });
    project.engine.ringctl("run").says("is banned").says("pinned").says("no image 45");
    assert_eq!(numbers.map(|number| project.status(number)), [Status::Open; 3]);

    project.engine.flag("image-45", true);
    project.engine.ringctl("run");
    assert_eq!((project.at("45"), project.at("42.4.5").len()), (vec!["cell-03".into()], 2));
}
