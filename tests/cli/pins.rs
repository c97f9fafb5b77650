//! A pinned cell keeps what is pinned, gets all else, and catches up when it is unpinned.

use serde_json::json;

use crate::apps;
use crate::kit::{Fleet, STAGE, eventually};

const PIN: &str = "pin cell-02 instrumentor_version --reason audit";

fn everywhere(fleet: &Fleet, edit: &str) -> String {
    fleet.carry_out(&format!("update --ring 0 --through all {edit}"))
}

#[test]
fn a_pinned_cell_gets_every_other_change_and_catches_up_in_order() {
    let fleet = Fleet::with_config(&[1, 2], "", STAGE);
    fleet.carry_out(PIN);
    let ids = ["instrumentor_version 43", "replicas 3", "instrumentor_version 44"]
        .map(|edit| everywhere(&fleet, edit));
    assert_eq!(ids.clone().map(|id| fleet.state(&id)), ["done"; 3]);
    assert_eq!(fleet.cells_at("instrumentor_version", "42.4.5"), ["cell-02"]);
    assert_eq!(fleet.cells_at("replicas", 3).len(), 3);
    let pin = &fleet.json("status")["pins"][0];
    assert_eq!(
        [&pin["cell"], &pin["path"], &pin["reason"]],
        ["cell-02", "instrumentor_version", "audit"]
    );
    fleet.ringctl("drift").success();

    fleet.flag("stages", false);
    fleet.carry_out("unpin cell-02");
    let replayed = [&ids[0], &ids[2]].map(|id| format!("cell-02 {id} config"));
    assert_eq!(fleet.lines("stages"), replayed);
    assert_eq!(fleet.cells_at("instrumentor_version", "44").len(), 3);
    assert_eq!(fleet.json("status")["pins"], json!([]));
}

#[test]
fn a_pin_holds_against_a_parent_a_copy_a_commit_and_a_named_cell() {
    let fleet = apps::fleet("", "");
    fleet.carry_out("pin eu image --app web --reason audit");
    fleet.carry_out("update --app web --app api --ring 0 --only image v2");
    fleet.carry_out("update --app web --ring 1 --copy-file apps/{app}/values-{cell}.yaml");
    fleet.carry_out("update --app api --ring 1 --copy image");
    fleet.git("checkout -q -b bump");
    fleet.commit_edit("apps/web/values-eu.yaml", "v1", "v3");
    fleet.git("checkout -q main");
    fleet.carry_out("update --from-commit bump");
    fleet.ringctl("update --app web --cell eu image v4").exits(1).says("ringctl unpin eu");
    fleet.ringctl("cell move eu --ring 0").exits(1).says("pinned");
    let images = ["web/values-eu", "web/values-us", "api/values-eu"]
        .map(|file| fleet.read(&format!("apps/{file}.yaml"))[7..9].to_owned());
    assert_eq!(images, ["v1", "v2", "v2"]);
}

#[test]
fn a_shared_file_waits_for_a_pinned_reader() {
    let fleet = apps::fleet("", "");
    fleet.carry_out("pin eu cpu --reason audit");
    let id = everywhere(&fleet, "--app web --file base/{app}/{ring}/base.yaml cpu 2");
    fleet.ringctl(&format!("show {id}")).prints("eu").prints("pinned");
    assert_eq!(fleet.read("base/web/1/base.yaml"), "cpu: 1\nflags: []\n");
    fleet.carry_out("unpin eu");
    assert_eq!(fleet.read("base/web/1/base.yaml"), "cpu: 2\nflags: []\n");
}

#[test]
fn a_revert_passes_a_pinned_cell_by_until_it_is_unpinned() {
    let fleet = Fleet::with_rings(&[1, 2]);
    let id = everywhere(&fleet, "instrumentor_version 43");
    fleet.carry_out(PIN);
    fleet.carry_out(&format!("revert {id}"));
    assert_eq!(fleet.cells_at("instrumentor_version", "43"), ["cell-02"]);
    fleet.carry_out("unpin cell-02");
    assert_eq!(fleet.cells_at("instrumentor_version", "42.4.5").len(), 3);
}

#[test]
fn a_restore_leaves_what_is_pinned_to_the_unpin() {
    let fleet = Fleet::with_rings(&[1, 2]);
    fleet.carry_out(PIN);
    fleet.carry_out("quarantine cell-02 --reason lag");
    everywhere(&fleet, "instrumentor_version 43");
    everywhere(&fleet, "replicas 3");
    fleet.carry_out("restore cell-02");
    let values = || ["instrumentor_version", "replicas"].map(|key| fleet.value("cell-02", key));
    assert_eq!(values(), [json!("42.4.5"), json!(3)]);
    fleet.carry_out("unpin cell-02");
    assert_eq!(values(), [json!("43"), json!(3)]);
}

#[test]
fn an_unpin_that_was_cancelled_can_be_asked_for_again() {
    let fleet = Fleet::with_rings(&[1, 2]);
    fleet.carry_out(PIN);
    everywhere(&fleet, "instrumentor_version 43");
    let id = fleet.author("unpin cell-02");
    fleet.ringctl(&format!("cancel {id}")).success();
    fleet.carry_out("unpin cell-02");
    assert_eq!(fleet.value("cell-02", "instrumentor_version"), "43");
    fleet.ringctl("unpin cell-02").exits(1).says("is not pinned");
}

#[test]
fn a_hand_edit_on_a_pinned_cell_outlasts_the_older_changes_that_it_missed() {
    let fleet = Fleet::with_rings(&[1, 2]);
    fleet.carry_out(PIN);
    everywhere(&fleet, "instrumentor_version 43");
    fleet.commit_edit("rings/1/cell-02.json", "42.4.5", "42.4.5-fix");
    fleet.carry_out("unpin cell-02");
    assert_eq!(fleet.value("cell-02", "instrumentor_version"), "42.4.5-fix");
}

#[test]
fn the_engine_lifts_a_pin_whose_time_is_up() {
    let fleet = Fleet::with_rings(&[1, 2]);
    fleet.carry_out(&format!("{PIN} --until 1h"));
    everywhere(&fleet, "instrumentor_version 43");
    assert_eq!(fleet.value("cell-02", "instrumentor_version"), "42.4.5");
    let (path, until) =
        (fleet.git("ls-files .ringctl/pins"), &fleet.json("status")["pins"][0]["until"]);
    fleet.commit_edit(&path, until.as_str().unwrap(), "2020-01-01T00:00:00Z");
    let _engine = fleet.spawn("run --watch");
    eventually("it catches up", || fleet.value("cell-02", "instrumentor_version") == "43");
}

#[test]
fn a_pin_or_a_ban_of_what_does_not_exist_is_refused_and_writes_nothing() {
    let fleet = apps::fleet("", "");
    let tip = fleet.tip();
    for (line, hint) in [
        ("pin ue image", "no cell `ue`"),
        ("pin eu imgae", "did you mean `image`"),
        ("pin eu --app wbe", "web"),
        ("pin eu --until 2020-01-01", "over already"),
        ("ban imgae v2", "did you mean `image`"),
        ("ban image v2 --app wbe", "web"),
    ] {
        assert_ne!(
            fleet.ringctl(&format!("{line} --reason why")).says(hint).code,
            Some(0),
            "{line}"
        );
    }
    fleet.ringctl("unban image v2").exits(1).says("nothing is banned");
    assert_eq!(fleet.tip(), tip);
}
