//! A change is never lost to another, and never counts as having passed where it did not.

use serde_json::json;

use crate::kit::{CHECK, Fleet, STAGE};

fn staged(sizes: &[usize]) -> Fleet {
    Fleet::with_config(sizes, "wait = 0", &format!("{STAGE}{CHECK}"))
}

/// Every cell's `image` is `old.example.com/app:1`.
fn with_images(sizes: &[usize]) -> Fleet {
    let fleet = Fleet::with_rings(sizes);
    fleet.carry_out("update --ring 0 --through all --create image old.example.com/app:1");
    fleet
}

#[test]
fn a_change_is_not_superseded_by_one_that_has_yet_to_pass() {
    for mend in ["retry", "revert"] {
        let fleet = staged(&[1, 2]);
        let good = fleet.carry_out("update --ring 0 replicas 3");
        fleet.flag("fail-cell-03", true);
        let bad = fleet.author("update --ring 0 --through all replicas 4");
        fleet.ringctl("run").exits(1);
        fleet.ringctl(&format!("show {good}")).prints("has yet to pass");
        fleet.flag("fail-cell-03", false);
        fleet.carry_out(&format!("{mend} {bad}"));
        if mend == "retry" {
            assert_eq!(fleet.state(&good), "superseded");
        } else {
            fleet.carry_out(&format!("promote {good}"));
            assert_eq!(fleet.cells_at("replicas", 3).len(), 3);
        }
        fleet.ringctl("drift").success();
    }
}

#[test]
fn replacements_of_different_parts_both_apply_and_each_can_be_reverted() {
    let fleet = with_images(&[1, 1]);
    let host = fleet.carry_out("update --ring 0 --replace image old. new.");
    let tag = fleet.carry_out("update --ring 0 --through all --replace image :1 :2");
    fleet.carry_out(&format!("promote {host}"));
    assert_eq!(fleet.cells_at("image", "new.example.com/app:2").len(), 2);
    fleet.ringctl("drift").success();
    fleet.carry_out(&format!("revert {host}"));
    assert_eq!(fleet.cells_at("image", "old.example.com/app:2").len(), 2);
    fleet.carry_out(&format!("revert {tag}"));
    assert_eq!(fleet.cells_at("image", "old.example.com/app:1").len(), 2);
    fleet.ringctl("drift").success();
}

#[test]
fn a_replacement_supersedes_only_one_of_the_same_part() {
    let fleet = with_images(&[1, 1]);
    let same = fleet.carry_out("update --ring 0 --replace image :1 :2");
    let whole = fleet.carry_out("update --ring 0 image other.example.com/app:1");
    fleet.carry_out("update --ring 1 --replace image :1 :3");
    assert_eq!(fleet.state(&same), "superseded");
    fleet.ringctl(&format!("promote {whole}")).success();
    fleet.ringctl("run").exits(1).says("has replaced a part of `image`");
    assert_eq!(fleet.value("cell-02", "image"), "old.example.com/app:3");
}

#[test]
fn a_restored_cell_gets_both_replacements() {
    let fleet = with_images(&[2]);
    fleet.carry_out("quarantine cell-02 --reason lag");
    fleet.carry_out("update --ring 0 --replace image old. new.");
    fleet.carry_out("update --ring 0 --replace image :1 :2");
    fleet.carry_out("restore cell-02 --skip-superseded");
    assert_eq!(fleet.cells_at("image", "new.example.com/app:2").len(), 2);
}

#[test]
fn a_copy_whose_stages_have_failed_holds_back_the_changes_that_it_was_copied_with() {
    let fleet = staged(&[1, 1]);
    let id = fleet.carry_out("update --ring 0 replicas 3");
    fleet.flag("fail-new", true);
    let add = fleet.author("cell add new --ring 0 --from cell-01 tenant_id new");
    fleet.ringctl("run").exits(1);
    fleet.carry_out(&format!("promote {id}"));
    let change = fleet.json(&format!("show {id}"));
    assert_eq!(
        (&change["waiting"]["reason"], &change["rings"][0]["applied"]),
        (&json!("pending-cell"), &json!(1))
    );
    fleet.flag("fail-new", false);
    fleet.carry_out(&format!("retry {add}"));
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn after_enters_no_ring_or_tier_that_the_other_change_has_not_passed() {
    for first in ["--ring 0 --only", "--ring 0 --through all --only --max-tier 50"] {
        let fleet = Fleet::with_rings(&[1, 1]);
        fleet.commit_edit("rings/1/cell-02.json", "{", "{\"tier\": 90,");
        let first = fleet.author(&format!("update {first} replicas 3"));
        fleet.author(&format!(
            "update --ring 0 --through all --after {first} prerelease_version 18"
        ));
        fleet.ringctl("run").exits(1).says("has ended without passing ring 1");
        assert_eq!(fleet.cells_at("prerelease_version", "18"), ["cell-01"]);
    }
}

#[test]
fn after_does_not_enter_a_ring_where_the_other_change_was_reverted() {
    let fleet = Fleet::with_rings(&[1, 1]);
    let first = fleet.carry_out("update --ring 0 --through all replicas 3");
    fleet.carry_out(&format!("revert {first} --ring 1"));
    fleet.author(&format!("update --ring 0 --through all --after {first} prerelease_version 18"));
    fleet.ringctl("run").exits(1).says("was reverted in ring 1");
    assert_eq!(fleet.cells_at("prerelease_version", "18"), ["cell-01"]);
}

#[test]
fn a_quarantined_cell_misses_a_change_though_a_neighbour_had_a_younger_write() {
    let fleet = Fleet::with_rings(&[1, 2, 1]);
    let id = fleet.carry_out("update --ring 0 replicas 3");
    fleet.carry_out("quarantine cell-02 --reason lag");
    fleet.carry_out("update --cell cell-03 replicas 9");
    fleet.carry_out(&format!("promote {id} --ring all"));
    fleet.carry_out("restore cell-02");
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-01", "cell-02", "cell-04"]);
}

#[test]
fn the_next_command_promotes_the_version_that_the_inner_ring_runs() {
    let fleet = Fleet::with_rings(&[1, 1]);
    let ids = ["18", "19", "20"]
        .map(|version| fleet.carry_out(&format!("update --ring 0 prerelease_version {version}")));
    let newest = &ids[2];
    fleet
        .ringctl("status")
        .prints(&format!("next: ringctl promote {newest}"))
        .prints(&format!("but {newest} has replaced it"));
    fleet.ringctl(&format!("promote {newest}")).success();
    fleet.ringctl("run").success().says("superseded: overtaken by a younger change: cell-02");
}

#[test]
fn a_revert_says_when_it_uncovers_a_change_that_not_every_cell_had() {
    let fleet = Fleet::with_rings(&[1, 1]);
    let older = fleet.carry_out("update --ring 0 replicas 3");
    let younger = fleet.carry_out("update --ring 0 --through all replicas 4");
    fleet
        .ringctl(&format!("revert {younger}"))
        .says(&format!("only some cells go back to {older}"));
}

#[test]
fn a_revert_catches_a_cell_up_on_what_the_reverted_change_had_overtaken_there() {
    let fleet = Fleet::with_rings(&[1, 2]);
    let older = fleet.carry_out("update --ring 0 replicas 3");
    let younger = fleet.carry_out("update --cell cell-03 replicas 4");
    fleet.carry_out(&format!("promote {older}"));
    fleet.carry_out(&format!("revert {younger}"));
    assert_eq!(fleet.cells_at("replicas", 3).len(), 3);
    fleet.ringctl("drift").success();
}

#[test]
fn a_revert_catches_a_cell_up_whichever_of_several_overtakers_it_takes_back() {
    for second in ["tenant_id younger", "tenant_id younger replicas 5"] {
        let fleet = Fleet::with_rings(&[1, 2]);
        let older = fleet.carry_out("update --ring 0 replicas 3 tenant_id older");
        let first = fleet.carry_out("update --cell cell-03 replicas 4 tenant_id first");
        let last = fleet.carry_out(&format!("update --cell cell-03 {second}"));
        fleet.carry_out(&format!("promote {older}"));
        assert_eq!(fleet.state(&older), "done");
        if second.contains("replicas") {
            fleet.carry_out(&format!("revert {last}"));
        }
        fleet.carry_out(&format!("revert {first}"));
        assert_eq!(fleet.cells_at("replicas", 3).len(), 3, "{second}");
    }
}

#[test]
fn a_restore_replays_a_superseded_change_that_a_revert_has_deployed_in_its_ring() {
    let fleet = staged(&[2, 1]);
    fleet.carry_out("quarantine cell-02 --reason lag");
    fleet.flag("fail-cell-01", true);
    let failed = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").exits(1);
    let fix = fleet.author("update --ring 0 replicas 4");
    fleet.ringctl("run").exits(1);
    fleet.flag("fail-cell-01", false);
    fleet.carry_out(&format!("revert {fix}"));
    fleet.carry_out("update --ring 1 replicas 5");
    fleet.ringctl(&format!("retry {failed}"));
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&failed), "superseded");
    fleet.carry_out("restore cell-02");
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-01", "cell-02"]);
}

#[test]
fn a_cell_that_is_set_aside_in_the_middle_of_a_revert_still_gets_what_was_overtaken() {
    for (away, back) in [("pin cell-02 replicas", "unpin"), ("quarantine cell-02", "restore")] {
        let fleet = staged(&[1, 1, 1]);
        let older = fleet.author("update --ring 0 --through all replicas 3");
        fleet.carry_out(&format!("pause {older}"));
        let younger = fleet.carry_out("update --ring 0 --through 1 replicas 4");
        fleet.carry_out(&format!("resume {older}"));
        fleet.carry_out(&format!("promote {older}"));
        assert_eq!(fleet.state(&older), "done");

        fleet.flag("fail-cell-01", true);
        let revert = fleet.author(&format!("revert {younger}"));
        fleet.ringctl("run").exits(1);
        assert_eq!(fleet.value("cell-02", "replicas"), 2);
        fleet.ringctl(&format!("{away} --reason audit")).success();
        fleet.flag("fail-cell-01", false);
        fleet.carry_out(&format!("retry {revert}"));
        assert_eq!(fleet.state(&revert), "done");
        fleet.carry_out(&format!("{back} cell-02"));
        assert_eq!(fleet.cells_at("replicas", 3).len(), 3);
    }
}

#[test]
fn skipping_what_is_superseded_keeps_the_part_that_a_reverted_change_had_overtaken() {
    let fleet = staged(&[2]);
    let [failed, superseding] = ["tenant_id a", "tenant_id b replicas 3"].map(|edits| {
        let id = fleet.author(&format!("update --ring 0 {edits}"));
        fleet.ringctl(&format!("pause {id}")).success();
        id
    });
    let younger = fleet.carry_out("update --ring 0 replicas 4");
    fleet.flag("fail-cell-02", true);
    fleet.ringctl(&format!("resume {failed}")).success();
    fleet.ringctl("run").exits(1);
    fleet.carry_out("quarantine cell-02 --reason lag");
    fleet.flag("fail-cell-02", false);
    fleet.carry_out(&format!("revert {younger}"));
    fleet.carry_out(&format!("resume {superseding}"));
    fleet.carry_out("restore cell-02 --skip-superseded");
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-01", "cell-02"]);
}
