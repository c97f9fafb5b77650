//! Stops go through the forge while main is damaged.

use std::sync::Arc;

use super::host::{Host, Status};
use super::project::{Config, Project, replace};
use crate::kit::eventually;

on_the_fakes!(
    stops_work_beside_a_damaged_intent,
    stops_work_while_the_state_names_a_ring_that_is_gone,
    a_cancel_that_damage_keeps_from_being_obeyed_is_not_lost,
);

const DAMAGED: &str = ".ringctl/changes/typo.yaml";

fn damage_an_intent(project: &Project) {
    project.owner.git("pull -q");
    project.owner.write(DAMAGED, "format: 1\nprioriti: high\n");
    project.owner.commit();
}

fn stops_work_after(host: Arc<dyn Host>, damage: impl FnOnce(&Project)) {
    let config = Config { forge: "confirm_timeout = '2m'", ..Config::default() };
    let project = Project::with(host.clone(), &config);
    let number = project.under_way("43");
    let approved = project.ask("update --ring 0 replicas 3");
    damage(&project);
    host.approve("bob", approved);

    let engine = project.engine.spawn("run --watch");
    project.alice.ringctl(&format!("pause {number}")).success();
    project.ask("quarantine cell-02 --reason lag");
    project.ask("freeze --reason incident");
    eventually("the engine to name the damage", || engine.stderr().contains("obeys only stops"));

    let status = project.alice.ringctl("status --format json").json();
    assert_eq!(status["quarantined"][0]["by"], "alice");
    assert_eq!(status["freezes"][0]["by"], "alice");
    assert_eq!(status["changes"][0]["state"], "paused");
    assert_eq!(project.status(approved), Status::Open);
}

fn stops_work_beside_a_damaged_intent(host: Arc<dyn Host>) {
    stops_work_after(host, damage_an_intent);
}

fn stops_work_while_the_state_names_a_ring_that_is_gone(host: Arc<dyn Host>) {
    stops_work_after(host, |project| {
        project.owner.git("pull -q");
        project.owner.git("mv rings/0 rings/canary");
        replace(&project.owner, "ringctl.toml", "name = \"0\"", "name = \"canary\"");
        project.owner.commit();
    });
}

fn a_cancel_that_damage_keeps_from_being_obeyed_is_not_lost(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let number = project.under_way("43");
    damage_an_intent(&project);
    host.comment("bob", number, "ringctl cancel");
    project.engine.ringctl("run").exits(1).says("typo.yaml");

    project.owner.git("pull -q");
    project.owner.git(&format!("rm -q {DAMAGED}"));
    project.owner.commit();
    project.run();
    assert_eq!(project.show(number)["state"], "paused");
}
