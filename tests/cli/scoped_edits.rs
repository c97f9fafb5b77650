//! One change that edits several files, or gives each ring its own value.

use crate::apps::{fleet, staged};
use crate::kit::Fleet;

#[test]
fn each_file_covers_the_edits_after_it_and_a_cell_gets_all_in_one_step() {
    let fleet = fleet("", "");
    let dns = "--file clusters/{cell}/net/dns.yaml";
    let id =
        fleet.carry_out(&format!("update --ring 1 region x {dns} ttl 5 --model --create zone y"));
    assert_eq!(fleet.read("rings/1/eu.yaml"), "region: x\nzone: 'y'\n".replace('\'', "\""));
    assert_eq!(fleet.read("clusters/us/net/dns.yaml"), "ttl: 5\n");
    assert_eq!(staged(&fleet), ["default eu", "default us"]);
    fleet.carry_out(&format!("revert {id}"));
    assert_eq!(
        [fleet.read("rings/1/eu.yaml"), fleet.read("clusters/us/net/dns.yaml")],
        ["region: eu\n", "ttl: 60\n"]
    );
}

#[test]
fn a_shared_file_and_its_readers_own_are_written_together_and_go_back_together() {
    let fleet = fleet("max_step = 1", "");
    let files = "--model replicas 4 --file base/{app}/{ring}/base.yaml cpu 2 --file common/{ring}.yaml log debug";
    let id = fleet.carry_out(&format!("update --app web --ring 1 {files}"));
    assert_eq!(fleet.json(&format!("show {id}"))["state"], "done");
    assert_eq!(
        fleet.git("log --format=%s -- base/web/1 common/1.yaml apps/web").lines().count(),
        2
    );
    assert_eq!(
        (staged(&fleet).len(), fleet.read("apps/api/values-eu.yaml")),
        (8, "image: v1\nreplicas: 1\n".into())
    );
    fleet.carry_out(&format!("revert {id}"));
    assert_eq!(fleet.git("diff --name-only :/^Edit main -- . :!.ringctl"), "");
    fleet.ringctl("drift").success();
}

#[test]
fn each_document_covers_the_edits_after_it() {
    let fleet = fleet("", "");
    fleet.write("clusters/dev/all.yaml", "kind: A\nn: 1\n---\nkind: B\nn: 1\n");
    fleet.commit();
    fleet.carry_out(
        "update --cell dev --file clusters/{cell}/all.yaml --doc kind=A n 2 --doc kind=B n 3",
    );
    assert_eq!(fleet.read("clusters/dev/all.yaml"), "kind: A\nn: 2\n---\nkind: B\nn: 3\n");
}

#[test]
fn each_ring_or_cell_gets_its_own_value_and_a_ring_without_one_is_passed_over() {
    let fleet = Fleet::with_config(&[1, 1, 1, 2], "wait = 0", "");
    let id =
        fleet.carry_out("update --for 1 replicas 3 --for 3 replicas 8 --for cell-05 replicas 9");
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-02"]);
    fleet.carry_out(&format!("promote {id}"));
    let values =
        ["cell-01", "cell-03", "cell-04", "cell-05"].map(|cell| fleet.value(cell, "replicas"));
    assert_eq!((values, fleet.state(&id)), ([2, 2, 8, 9].map(Into::into), "done".into()));
    fleet.ringctl("drift").success();
    fleet.carry_out(&format!("revert {id}"));
    assert_eq!(fleet.cells_at("replicas", 2).len(), 5);
}

#[test]
fn a_cell_that_is_restored_or_moved_gets_the_value_of_the_ring_that_it_joins() {
    let fleet = Fleet::with_config(&[2, 2], "wait = 0", "");
    fleet.carry_out("quarantine cell-04 --reason lag");
    let id = fleet.carry_out("update --ring 0 --through all replicas 3 --for 1 replicas 8");
    fleet.carry_out("restore cell-04");
    fleet.carry_out("cell move cell-01 --ring 1");
    fleet.carry_out("cell move cell-03 --ring 0");
    assert_eq!(fleet.cells_at("replicas", 8), ["cell-01", "cell-04"]);
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-02", "cell-03"]);
    fleet.ringctl("drift").success();
    fleet.carry_out(&format!("revert {id}"));
    assert_eq!(fleet.cells_at("replicas", 2).len(), 4);
}

#[test]
fn a_cell_that_moves_keeps_what_was_edited_by_hand_and_gets_the_rest() {
    let fleet = Fleet::with_config(&[3, 1], "wait = 0", "");
    fleet.carry_out(
        "update --ring 0 --through all replicas 3 --for 1 replicas 8 --create size large",
    );
    fleet.commit_edit("rings/0/cell-01.json", "\"replicas\": 3", "\"replicas\": 2");
    fleet.commit_edit("rings/0/cell-02.json", "\"replicas\": 3", "\"replicas\": 5");
    fleet.carry_out("cell move cell-01 --ring 1");
    fleet.carry_out("cell move cell-02 --ring 1");
    assert_eq!([2, 5].map(|count| fleet.cells_at("replicas", count)), [["cell-01"], ["cell-02"]]);
    assert_eq!(fleet.cells_at("size", "large"), ["cell-01", "cell-02", "cell-04"]);
}

#[test]
fn the_default_app_can_be_named_where_others_have_the_field_too() {
    let fleet = fleet("", "");
    fleet.commit_edit("rings/0/dev.yaml", "region", "replicas: 1\nregion");
    fleet.carry_out("update --app default --ring 0 --only replicas 2");
    assert_eq!(staged(&fleet), ["default dev"]);
}

#[test]
fn a_scope_that_cannot_be_meant_is_refused_and_nothing_is_written() {
    let fleet = fleet("", "");
    let tip = fleet.tip();
    for (words, error) in [
        ("--ring 0 replicas 2 --for 1", "no edit follows one --for"),
        ("--ring 0 --file a.yaml --model replicas 2", "no edit follows one --file"),
        ("--for ue replicas 2", "no ring or cell `ue`"),
        ("--ring 1 --for dev replicas 2", "comes before ring 1"),
        ("--for eu --file base/{app}/{ring}/base.yaml cpu 2", "cannot be edited for eu alone"),
    ] {
        fleet.ringctl(&format!("update --app web {words}")).exits(2).says(error);
    }
    fleet
        .ringctl("update --app web --for 0 image v2 --for 1 replicas 2")
        .exits(1)
        .says("--app web --ring 1 --for 1 replicas 2");
    assert_eq!(fleet.tip(), tip);
}

#[test]
fn a_document_ends_with_its_file_and_previews_and_errors_name_both() {
    let fleet = fleet("", "");
    fleet.write("clusters/dev/all.yaml", "kind: A\nn: 1\n---\nkind: B\nn: 1\n");
    fleet.commit();
    let update = |words: &str| {
        let file = "--file clusters/{cell}/all.yaml";
        fleet.ringctl(&format!(
            "update --dry-run --app default --cell dev {file} {words} --model region x"
        ))
    };
    update("--doc kind=B n 2").success().prints("all.yaml: document kind=B: n: 1 → 2");
    update("--doc kind=C n 2").exits(1).says("all.yaml: no document matches");
    update("--doc kind=B m 2").exits(1).says("all.yaml: no field");
}

#[test]
fn a_restore_can_go_on_without_a_file_that_was_removed_in_quarantine() {
    let fleet = fleet("", "");
    fleet.carry_out("quarantine us --reason lag");
    fleet.carry_out("update --ring 1 --file clusters/{cell}/net/dns.yaml ttl 5");
    fleet.git("rm -q clusters/us/net/dns.yaml");
    fleet.commit();
    fleet.ringctl("restore us").exits(1).says("--keep .").omits("--if-present");
    let ran = fleet.ringctl("restore us --keep .").success();
    ran.says("(as it was) → (absent)").says("keeps its own clusters/us/net/dns.yaml");
    fleet.ringctl("run").success();
    fleet.ringctl("status").omits("quarantined");
}
