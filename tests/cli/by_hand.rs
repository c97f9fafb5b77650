//! People roll back, hot-fix and rename with git, and the files outvote ringctl's records.

use serde_json::json;

use crate::kit::{CHECK, Fleet, STAGE, model};

/// `provision` is skipped for deployments, and logs to `$SCRATCH/provisioned`.
fn staged(sizes: &[usize], each_ring: &str) -> Fleet {
    let provision = STAGE
        .replace("\"configure\"", "\"provision\"\ndeployments = false")
        .replace("stages", "provisioned");
    Fleet::with_config(sizes, each_ring, &format!("{provision}{STAGE}{CHECK}"))
}

fn rename(fleet: &Fleet, from: &str, to: &str) {
    fleet.git(&format!("mv rings/{from} rings/{to}"));
    fleet.commit();
}

#[test]
fn a_canary_that_is_rolled_back_in_its_soak_is_no_witness_until_it_holds_the_value_again() {
    let fleet = Fleet::with_config(&[1, 1], "soak = '1h'", "");
    let id = fleet.carry_out("update --ring 0 --through all replicas 3");
    fleet.commit_edit("rings/0/cell-01.json", "\"replicas\": 3", "\"replicas\": 2");
    fleet.ringctl("status").prints("no longer hold its value").omits("next: ringctl promote");
    fleet.carry_out(&format!("promote {id} --now"));
    assert_eq!(
        (fleet.waits_for(&id), fleet.value("cell-02", "replicas")),
        ("witness".into(), json!(2))
    );

    fleet.commit_edit("rings/0/cell-01.json", "\"replicas\": 2", "\"replicas\": 3");
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn opening_a_ring_does_not_get_past_a_rollback_and_a_promotion_for_that_alone_does() {
    let fleet = Fleet::with_rings(&[1, 1]);
    let id = fleet.carry_out("update --ring 0 replicas 3");
    fleet.commit_edit("rings/0/cell-01.json", "\"replicas\": 3", "\"replicas\": 2");
    fleet.carry_out(&format!("promote {id} --ring all"));
    assert_eq!(fleet.waits_for(&id), "witness");
    fleet.ringctl("promote").success().prints("where no cell holds it any more");
    fleet.ringctl("run").success();
    assert_eq!(fleet.value("cell-02", "replicas"), 3);
}

#[test]
fn a_promotion_past_a_lost_witness_does_not_cover_one_that_passes_later() {
    let fleet = staged(&[2, 1], "steps = [50, 100]\nwait = 0");
    let roll_back = |cell: &str| {
        fleet.commit_edit(&format!("rings/0/{cell}.json"), "\"replicas\": 3", "\"replicas\": 2");
    };
    fleet.flag("fail-cell-02", true);
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").exits(1);
    fleet.flag("fail-cell-02", false);
    fleet.ringctl(&format!("retry {id}")).success();
    fleet.ringctl(&format!("promote {id} --ring 1")).success();
    fleet.ringctl("freeze --ring 1 -m sale").success();
    roll_back("cell-01");
    fleet.ringctl(&format!("promote {id}")).success().prints("where no cell holds it any more");
    fleet.ringctl("run").success();

    roll_back("cell-02");
    fleet.carry_out("unfreeze");
    assert_eq!(fleet.waits_for(&id), "witness");
}

#[test]
fn a_rollback_between_two_steps_stops_the_second() {
    let fleet = Fleet::with_config(&[2], "steps = [50, 100]\nwait = '1h'", "");
    let id = fleet.carry_out("update --ring 0 replicas 3");
    fleet.commit_edit("rings/0/cell-01.json", "\"replicas\": 3", "\"replicas\": 2");
    fleet.carry_out(&format!("promote {id} --now"));
    assert_eq!(
        (fleet.waits_for(&id), fleet.value("cell-02", "replicas")),
        ("witness".into(), json!(2))
    );
}

#[test]
fn a_hotfix_in_the_soak_takes_the_witness_away_and_one_after_it_does_not() {
    for (soak, reaches) in [("1h", 2), ("0", 3)] {
        let fleet = Fleet::with_config(&[1, 1], &format!("soak = '{soak}'"), "");
        let id = fleet.carry_out("update --ring 0 replicas 3");
        fleet.carry_out("update --ring 0 --only --priority critical replicas 4");
        fleet.carry_out(&format!("promote {id} --ring 1 --now"));
        assert_eq!(fleet.value("cell-02", "replicas"), reaches, "soak {soak}");
    }
}

#[test]
fn a_hand_edit_counts_as_younger_only_than_what_was_queued_before_it() {
    let fleet = Fleet::with_rings(&[4]).with_remote();
    fleet.commit_edit("rings/0/cell-01.json", "\"replicas\": 2", "\"replicas\": 7");
    let older = fleet.author("update --ring 0 replicas 3");
    fleet.commit_edit("rings/0/cell-02.json", "\"replicas\": 2", "\"replicas\": 9");
    fleet.commit_edit("rings/0/cell-03.json", "search", "another field");
    fleet.commit_edit("rings/0/cell-04.json", "\"replicas\": 2", "\"replicas\": 9");
    let younger = fleet.author("update --cell cell-04 --start 1h replicas 5");
    fleet.ringctl(&format!("preview {older}")).prints("edited by hand since this was queued");

    let engine = fleet.clone_as("engine", "--depth 1");
    engine.ringctl("run").success().says("edited by hand since it was queued: cell-02 and cell-04");
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-01", "cell-03"]);
    fleet.ringctl(&format!("preview {younger}")).prints("replicas: 9 → 5");
    fleet.ringctl("drift").exits(1).prints("replicas is 9, not 3; edited since");
}

#[test]
fn what_an_older_change_or_its_revert_writes_is_no_hand_edit() {
    let fleet = Fleet::with_rings(&[1]);
    let first = fleet.author("update --ring 0 replicas 3");
    let second = fleet.author("update --ring 0 replicas 4");
    fleet.carry_out(&format!("pause {second}"));
    fleet.carry_out(&format!("revert {first}"));
    fleet.commit_edit("rings/0/cell-01.json", "search", "another field");
    fleet.carry_out(&format!("resume {second}"));
    assert_eq!(fleet.value("cell-01", "replicas"), 4);
}

#[test]
fn a_hotfix_in_another_file_or_document_of_the_cell_is_kept() {
    let fleet = Fleet::with_rings(&[2]);
    let values = "kind: A\nsize: 1\n---\nkind: B\nsize: 1\n";
    ["cell-01", "cell-02"]
        .iter()
        .for_each(|cell| fleet.write(&format!("values/{cell}.yaml"), values));
    fleet.commit();
    fleet.author("update --ring 0 --file values/{cell}.yaml --doc kind=B size 2");
    fleet.commit_edit("values/cell-01.yaml", "A\nsize: 1", "A\nsize: 9");
    fleet.commit_edit("values/cell-02.yaml", "B\nsize: 1", "B\nsize: 9");
    fleet.ringctl("run").success();
    assert!(fleet.read("values/cell-01.yaml").ends_with("B\nsize: 2\n"));
    assert!(fleet.read("values/cell-02.yaml").ends_with("B\nsize: 9\n"));
}

#[test]
fn a_hotfix_from_before_a_quarantine_outlasts_the_restore() {
    let fleet = Fleet::with_rings(&[2]);
    fleet.author("update --ring 0 replicas 3");
    fleet.commit_edit("rings/0/cell-02.json", "\"replicas\": 2", "\"replicas\": 9");
    fleet.carry_out("quarantine cell-02 --reason lag");
    fleet.carry_out("restore cell-02");
    assert_eq!(fleet.value("cell-02", "replicas"), 9);
}

#[test]
fn a_cell_that_was_edited_outside_is_unreconciled_until_every_stage_has_passed() {
    let fleet = staged(&[3], "");
    fleet.carry_out("update --ring 0 prerelease_version 18");
    fleet.commit_edit("rings/0/cell-01.json", "\"replicas\": 2", "\"replicas\": 9");
    fleet.commit_edit("rings/0/cell-02.json", "\"replicas\": 2", "\"replicas\": 9");
    fleet
        .ringctl("status")
        .prints("unreconciled: cell-01, cell-02")
        .prints("next: ringctl reconcile cell-01");
    fleet.carry_out("reconcile cell-01 --stage configure");
    assert_eq!(fleet.json("cells")["cells"][0]["unreconciled"], true);
    let whole = fleet.carry_out("reconcile cell-01");
    assert_eq!(fleet.json("status")["unreconciled"], json!(["cell-02"]));

    let next = fleet.carry_out("update --ring 0 prerelease_version 19");
    assert_eq!(
        fleet.lines("provisioned"),
        [format!("cell-01 {whole} config"), format!("cell-02 {next} deployment")]
    );
    assert_eq!(fleet.json("status")["unreconciled"], json!(null));
}

#[test]
fn a_retry_after_a_mend_by_hand_runs_every_stage() {
    let fleet = staged(&[1], "");
    fleet.flag("fail-cell-01", true);
    let id = fleet.author("update --ring 0 prerelease_version 18");
    fleet.ringctl("run").exits(1);
    fleet.flag("fail-cell-01", false);
    fleet.commit_edit("rings/0/cell-01.json", "\"replicas\": 2", "\"replicas\": 9");
    fleet.carry_out(&format!("retry {id}"));
    assert_eq!(
        (fleet.lines("provisioned").len(), &fleet.json("status")["unreconciled"]),
        (1, &json!(null))
    );
}

#[test]
fn a_renamed_cell_keeps_its_failure_and_can_be_reverted() {
    let fleet = staged(&[1, 1], "");
    fleet.flag("fail-cell-01", true);
    let id = fleet.author("update --ring 0 --through all replicas 3");
    fleet.ringctl("run").exits(1);
    rename(&fleet, "0/cell-01.json", "0/first.json");
    fleet.ringctl("run").success().prints("first failed stage");
    fleet.carry_out(&format!("revert {id}"));
    assert_eq!(fleet.cells_at("replicas", 2), ["cell-02", "first"]);
}

#[test]
fn a_cell_that_is_renamed_after_it_passed_must_pass_under_its_new_name() {
    let fleet = staged(&[1, 1], "");
    let id = fleet.carry_out("update --ring 0 --append features waf");
    rename(&fleet, "0/cell-01.json", "0/first.json");
    fleet.flag("fail-first", true);
    fleet.ringctl(&format!("promote {id} --ring all")).success();
    fleet.ringctl("run").exits(1);
    assert_eq!(fleet.value("cell-02", "features"), json!(["search"]));
    fleet.flag("fail-first", false);
    fleet.carry_out(&format!("retry {id}"));
    assert_eq!(
        (fleet.state(&id), fleet.value("first", "features")),
        ("done".into(), json!(["search", "waf"]))
    );
}

#[test]
fn a_renamed_cell_that_moves_before_it_has_passed_again_runs_its_stages_in_the_move() {
    let fleet = staged(&[2, 1], "");
    let id = fleet.carry_out("update --ring 0 replicas 3");
    fleet.ringctl(&format!("pause {id}")).success();
    rename(&fleet, "0/cell-01.json", "0/first.json");
    fleet.flag("fail-first", true);
    fleet.author("cell move first --ring 1");
    fleet.ringctl("run").exits(1).prints("first failed stage");
    fleet.ringctl(&format!("resume {id}")).success();
    fleet.carry_out(&format!("promote {id}"));
    assert_eq!(fleet.waits_for(&id), "pending-cell");
}

#[test]
fn a_cell_that_vanishes_leaves_its_failure_and_one_that_appears_with_the_value_runs_its_stages() {
    let fleet = staged(&[2, 1], "");
    fleet.flag("fail-cell-01", true);
    let id = fleet.author("update --ring 0 --through all prerelease_version 18");
    fleet.ringctl("run").exits(1);
    fleet.git("rm -q rings/0/cell-01.json");
    fleet.commit();
    fleet.ringctl("run").success();
    fleet.write("rings/0/other.json", &model("other").replace("17.4.0", "18"));
    fleet.commit();
    fleet.ringctl("run").success().prints("cell-01, which has since vanished, failed");
    assert_eq!(fleet.value("cell-03", "prerelease_version"), "17.4.0");
    fleet.carry_out(&format!("retry {id} "));
    fleet.ringctl("promote --now").success();
    fleet.ringctl("run").success();
    assert_eq!(
        (fleet.state(&id), fleet.lines("provisioned")),
        ("done".into(), vec![format!("other {id} deployment")])
    );
}

#[test]
fn a_quarantine_follows_a_rename_even_if_the_model_is_edited_with_it() {
    let fleet = Fleet::with_rings(&[2]);
    fleet.carry_out("update --ring 0 replicas 3");
    fleet.carry_out("quarantine cell-02 --reason lag");
    fleet.write(
        "rings/0/cell-02.json",
        &fleet.read("rings/0/cell-02.json").replace("cell-02", "second"),
    );
    rename(&fleet, "0/cell-02.json", "0/second.json");
    fleet.carry_out("update --ring 0 replicas 4");
    assert_eq!(
        (fleet.value("second", "replicas"), &fleet.json("status")["quarantined"][0]["cell"]),
        (json!(3), &json!("second"))
    );
}

#[test]
fn a_cell_under_a_removed_cells_name_has_none_of_its_past() {
    for by_hand in [false, true] {
        let fleet = Fleet::with_rings(&[2]);
        fleet.carry_out("update --cell cell-02 replicas 77");
        let id = fleet.carry_out("update --ring 0 replicas 3");
        if by_hand {
            fleet.git("rm -q rings/0/cell-02.json");
            fleet.commit();
            fleet.ringctl("run").success();
            fleet.write(
                "rings/0/cell-02.json",
                &fleet.read("rings/0/cell-01.json").replace("cell-01", "fresh"),
            );
            fleet.commit();
        } else {
            fleet.carry_out("cell remove cell-02");
            fleet.carry_out("cell add cell-02 --ring 0 --from cell-01 tenant_id fresh");
        }
        fleet.carry_out(&format!("revert {id}"));
        assert_eq!(fleet.value("cell-02", "replicas"), if by_hand { 3 } else { 2 });
        fleet.ringctl("drift").omits("77");
    }
}

#[test]
fn cells_that_a_slip_in_the_config_hides_come_back_with_their_past() {
    let fleet = Fleet::with_rings(&[2]);
    let id = fleet.carry_out("update --ring 0 replicas 3");
    fleet.carry_out("quarantine cell-02 --reason lag");
    fleet.commit_edit("ringctl.toml", "rings/", "ring/");
    fleet.ringctl("run").success();
    fleet.commit_edit("ringctl.toml", "ring/", "rings/");
    fleet.carry_out(&format!("revert {id}"));
    assert_eq!(
        (fleet.cells_at("replicas", 2), &fleet.json("status")["quarantined"][0]["cell"]),
        (vec!["cell-01".into()], &json!("cell-02"))
    );
}

#[test]
fn state_follows_a_renamed_ring_once_the_config_says_what_it_was() {
    let fleet = Fleet::with_rings(&[1, 3]);
    fleet.configure_fleet("quarantine_dir = 'quarantine'");
    fleet.carry_out("quarantine cell-04 --reason lag");
    fleet.carry_out("update --ring 0 --through all instrumentor_version 43");
    fleet.carry_out("freeze --ring 1 --reason holiday");
    let id = fleet.carry_out("update --ring 0 --through 1 replicas 3");
    fleet.git("mv rings/1 rings/prod");
    fleet.commit_edit("ringctl.toml", "name = \"1\"", "name = \"prod\"");
    fleet.ringctl("run").exits(1).says("formerly = [\"1\"]");
    fleet.ringctl("validate").exits(1).says("formerly = [\"1\"]");

    fleet.commit_edit("ringctl.toml", "name = \"prod\"", "name = \"prod\"\nformerly = [1]");
    fleet.ringctl("run").success().prints("ring prod is frozen");
    fleet.carry_out("unfreeze --ring prod");
    fleet.carry_out("restore cell-04");
    assert_eq!((fleet.state(&id), fleet.cells_at("replicas", 3).len()), ("done".into(), 4));
    assert!(fleet.read("rings/prod/cell-04.json").contains("\"43\""));
    fleet.commit_cell("prod", "late");
    fleet.ringctl("drift").exits(1).prints("instrumentor_version is 42.4.5, not 43");
}

#[test]
fn a_former_name_cannot_be_another_rings() {
    let fleet = Fleet::with_rings(&[1, 1]);
    fleet.commit_edit("ringctl.toml", "name = \"1\"", "name = \"1\"\nformerly = [0]");
    fleet.ringctl("run").exits(2).says("also stands for another ring");
}

#[test]
fn an_intent_from_a_clock_that_is_ahead_outranks_nothing_that_comes_after_it() {
    let fleet = Fleet::with_rings(&[1]);
    let now = format!("created: {}", jiff::Timestamp::now());
    let times = ["created: 2199-01-01T00:00:00Z", "", "created: 2198-01-01T00:00:00Z", ""];
    for (number, created) in (3..).zip(times) {
        let edit = format!("{{ring: '0', edits: {{list: [{{set: replicas, value: {number}}}]}}}}");
        fleet.write(
            &format!(".ringctl/changes/n{number}.yaml"),
            &format!("format: 1\n{created}\naction:\n  update: {edit}\n"),
        );
        fleet.commit();
        fleet.ringctl("run").success();
        assert_eq!(fleet.value("cell-01", "replicas"), number);
    }

    // As an engine whose own clock was ahead would have left it.
    let ledger = fleet.read(".ringctl/ledger/cells.json");
    let year = format!("\"{}-", jiff::Timestamp::now().strftime("%Y"));
    fleet.write(
        ".ringctl/ledger/cells.json",
        &ledger.replace(&format!("\": {year}"), "\": \"2199-"),
    );
    let edit = "{ring: '0', edits: {list: [{set: replicas, value: 9}]}}";
    fleet.write(
        ".ringctl/changes/true.yaml",
        &format!("format: 1\n{now}\naction:\n  update: {edit}\n"),
    );
    fleet.commit();
    fleet.ringctl("run").success();
    assert_eq!(fleet.value("cell-01", "replicas"), 9);
}

#[test]
fn a_revert_reaches_cells_that_were_renamed_and_edited_at_once() {
    let fleet = staged(&[2], "");
    let id = fleet.carry_out("update --ring 0 replicas 3");
    for cell in ["cell-01", "cell-02"] {
        let path = format!("rings/0/{cell}-new.json");
        fleet.git(&format!("mv rings/0/{cell}.json {path}"));
        fleet.write(&path, &format!("{}\n", fleet.read(&path)));
    }
    fleet.commit();
    fleet.carry_out(&format!("revert {id}"));
    assert_eq!(fleet.value("cell-01-new", "replicas"), 2);
    assert_eq!(fleet.value("cell-02-new", "replicas"), 2);
}

#[test]
fn a_hotfix_outlasts_a_rename() {
    let fleet = staged(&[1, 2], "");
    let id = fleet.carry_out("update --ring 0 replicas 3");
    fleet.commit_edit("rings/1/cell-02.json", "\"replicas\": 2", "\"replicas\": 7");
    rename(&fleet, "1/cell-02.json", "1/other.json");
    fleet.carry_out(&format!("promote {id} --ring all"));
    assert_eq!(fleet.value("other", "replicas"), 7);
    assert_eq!(fleet.value("cell-03", "replicas"), 3);
}

#[test]
fn a_restore_does_not_replay_what_the_ring_has_rolled_back_by_hand() {
    let fleet = staged(&[2], "");
    fleet.carry_out("quarantine cell-02 --reason sick");
    fleet.carry_out("update --ring 0 replicas 3");
    fleet.commit_edit("rings/0/cell-01.json", "\"replicas\": 3", "\"replicas\": 2");
    let id = fleet.carry_out("restore cell-02");
    assert_eq!((fleet.state(&id), fleet.value("cell-02", "replicas")), ("done".into(), json!(2)));
}

#[test]
fn a_rollback_by_hand_still_counts_once_one_of_its_cells_has_had_another_change() {
    let fleet = staged(&[3], "");
    fleet.carry_out("quarantine cell-03 --reason sick");
    fleet.carry_out("update --ring 0 replicas 3");
    for cell in ["cell-01", "cell-02"] {
        fleet.commit_edit(&format!("rings/0/{cell}.json"), "\"replicas\": 3", "\"replicas\": 2");
    }
    fleet.carry_out("update --cell cell-01 replicas 4");
    fleet.carry_out("restore cell-03");
    assert_eq!(fleet.cells_at("replicas", 2), ["cell-02", "cell-03"]);
}

#[test]
fn a_rollback_by_hand_still_counts_once_its_cell_is_renamed() {
    let fleet = staged(&[2], "");
    fleet.carry_out("quarantine cell-02 --reason sick");
    fleet.carry_out("update --ring 0 replicas 3");
    fleet.commit_edit("rings/0/cell-01.json", "\"replicas\": 3", "\"replicas\": 2");
    fleet.carry_out("reconcile cell-01");
    rename(&fleet, "0/cell-01.json", "0/first.json");
    fleet.ringctl("run").success();
    fleet.carry_out("restore cell-02");
    assert_eq!(fleet.cells_at("replicas", 2), ["cell-02", "first"]);
}

#[test]
fn a_failed_cell_that_is_rolled_back_and_retried_is_named_as_skipped() {
    let fleet = staged(&[2], "");
    fleet.flag("fail-cell-01", true);
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").exits(1);
    fleet.flag("fail-cell-01", false);
    fleet.commit_edit("rings/0/cell-01.json", "\"replicas\": 3", "\"replicas\": 2");
    fleet.carry_out(&format!("retry {id}"));
    assert_eq!((fleet.state(&id), fleet.cells_at("replicas", 3).len()), ("done".into(), 1));
    fleet.ringctl(&format!("show {id}")).success().prints("by hand");
}

#[test]
fn an_edit_that_was_cancelled_while_its_cell_was_gone_is_settled_by_reconcile() {
    let fleet = Fleet::with_config(&[2], "", STAGE);
    fleet.flag("fail-cell-01", true);
    let failed = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").exits(1);
    fleet.flag("fail-cell-01", false);
    fleet.git("rm -q rings/0/cell-01.json");
    fleet.commit();
    fleet.ringctl(&format!("cancel {failed}")).success();
    fleet.commit_cell("0", "cell-01");
    fleet.commit_edit("rings/0/cell-01.json", "\"replicas\": 2", "\"replicas\": 3");
    fleet.ringctl("status").prints("next: ringctl reconcile cell-01");

    let later = fleet.carry_out("update --ring 0 instrumentor_version 43");
    assert_eq!(fleet.cells_at("instrumentor_version", "43"), [""; 0]);
    let reconcile = fleet.carry_out("reconcile cell-01");
    assert_eq!([fleet.state(&reconcile), fleet.state(&later)], ["done"; 2]);
    assert_eq!(fleet.json("status")["unreconciled"], json!(null));
}

#[test]
fn a_restore_runs_no_stage_for_an_app_that_was_taken_off_the_cell_by_hand() {
    let fleet = crate::apps::fleet("", "");
    fleet.flag("fail-api-dev", true);
    fleet.author("update --app api --ring 0 image v2");
    fleet.ringctl("run").exits(1);
    fleet.git("rm -q apps/api/values-dev.yaml");
    fleet.commit();
    fleet.ringctl("quarantine dev -m 'api is stuck'").success();
    let restore = fleet.carry_out("restore dev");
    assert_eq!(
        (fleet.state(&restore), fleet.lines("stages")),
        ("done".into(), vec!["api dev".into()])
    );
}
