//! Quarantine, catch-up, revert, cells that come and go, drift and the audit trail.

use serde_json::json;

use crate::kit::{CHECK, Fleet, STAGE, eventually, model};

fn staged(sizes: &[usize], each_ring: &str) -> Fleet {
    Fleet::with_config(sizes, each_ring, &format!("{STAGE}{CHECK}"))
}

/// Authors a change for the whole fleet, and runs it.
#[track_caller]
fn roll(fleet: &Fleet, edits: &str) -> String {
    fleet.carry_out(&format!("update --ring 0 --through all {edits}"))
}

/// `CHANGE KIND` of each stage that ran on a cell.
fn stages(fleet: &Fleet, cell: &str) -> Vec<String> {
    fleet
        .lines("stages")
        .iter()
        .filter_map(|line| Some(line.strip_prefix(cell)?.trim().to_owned()))
        .collect()
}

#[test]
fn a_cell_fails_is_quarantined_and_repaired_misses_five_changes_and_is_restored() {
    let fleet = staged(&[1, 2, 1], "");
    fleet.configure_fleet("quarantine_dir = 'quarantine'");
    fleet.flag("fail-cell-02", true);
    let failed = fleet.author("update --ring 0 --through all instrumentor_version 42.4.6");
    fleet.ringctl("run").exits(1);
    fleet.ringctl("quarantine cell-02 --reason 'disk is full'").success().says("free to go on");
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&failed), "done");

    fleet.commit_edit("quarantine/cell-02.json", "\"replicas\": 2", "\"replicas\": 5");
    fleet.flag("fail-cell-02", false);
    let first = roll(&fleet, "prerelease_version 17.5.0");
    let registry = roll(&fleet, "--append features registry");
    let bad = roll(&fleet, "prerelease_version 17.6.0");
    fleet.carry_out(&format!("revert {bad}"));
    let waf = roll(&fleet, "--create waf true");
    let last = roll(&fleet, "prerelease_version 17.6.1");
    fleet
        .ringctl("status")
        .success()
        .prints("cell-02 (ring 1, ")
        .prints("\"disk is full\"), 4 changes behind");

    fleet
        .ringctl("restore cell-02")
        .success()
        .says("replicas: 2 → 5")
        .says("17.5.0 → 17.6.1")
        .omits("17.6.0");
    fleet.ringctl("run").success();
    let expected = [
        (&failed, "config"),
        (&failed, "config"),
        (&first, "deployment"),
        (&registry, "config"),
        (&waf, "config"),
        (&last, "deployment"),
    ];
    assert_eq!(stages(&fleet, "cell-02"), expected.map(|(id, kind)| format!("{id} {kind}")));
    let peer = fleet.read("rings/1/cell-03.json").replace("cell-03", "cell-02");
    assert_eq!(
        fleet.read("rings/1/cell-02.json"),
        peer.replace("\"replicas\": 2", "\"replicas\": 5")
    );
    fleet.is_at_rest();
}

#[test]
fn quarantine_is_in_effect_before_the_next_stage() {
    let stage = |name: &str| {
        format!(
            "[[stage]]\nname = '{name}'\ncommand = ['sh', '-c', 'touch $SCRATCH/{name}; until [ -e $SCRATCH/go ]; do sleep 0.05; done']\n"
        )
    };
    let fleet = Fleet::with_config(&[1], "", &(stage("first") + &stage("second")));
    fleet.author("update --ring 0 replicas 3");
    let engine = fleet.spawn("run");
    eventually("the first stage runs", || fleet.scratch("first").exists());
    fleet.ringctl("quarantine cell-01 --reason x").success().says("may still be running");
    fleet.flag("go", true);
    engine.finish().success();
    assert!(!fleet.scratch("second").exists());
    assert_eq!(fleet.json("cells")["cells"][0]["path"], "rings/0/cell-01.json");
}

#[test]
fn in_quarantine_only_what_names_the_cell_reaches_it() {
    let fleet = staged(&[2], "");
    fleet.author("quarantine cell-01 --reason x");
    roll(&fleet, "instrumentor_version 43");
    let repair = fleet.carry_out("update --cell cell-01 replicas 5");
    let again = fleet.carry_out("reconcile cell-01 --stage configure");
    assert_eq!(stages(&fleet, "cell-01"), [format!("{repair} config"), format!("{again} config")]);
    assert_eq!(fleet.cells_at("instrumentor_version", "43"), ["cell-02"]);
}

#[test]
fn restore_asks_where_a_missed_change_meets_a_repair() {
    for (flag, replicas) in [("--keep", 5), ("--overwrite", 3)] {
        let fleet = staged(&[2], "");
        fleet.author("quarantine cell-01 --reason x");
        roll(&fleet, "replicas 3 instrumentor_version 43");
        fleet.carry_out("update --cell cell-01 replicas 5");
        fleet
            .ringctl("restore cell-01")
            .exits(1)
            .says("--keep replicas")
            .says("--overwrite replicas");
        fleet.carry_out(&format!("restore cell-01 {flag} replicas"));
        assert_eq!(
            (fleet.value("cell-01", "replicas"), fleet.value("cell-01", "instrumentor_version")),
            (json!(replicas), json!("43"))
        );
    }
}

#[test]
fn restore_can_skip_to_the_last_value_and_replays_nothing_that_its_ring_has_not_passed() {
    let fleet = staged(&[1, 2], "");
    fleet.author("quarantine cell-02 --reason x");
    roll(&fleet, "prerelease_version 17.5.0");
    let last = roll(&fleet, "prerelease_version 17.6.0");
    let unpromoted = fleet.carry_out("update --ring 0 replicas 3");
    fleet.carry_out("restore cell-02 --skip-superseded");
    assert_eq!(stages(&fleet, "cell-02"), [format!("{last} deployment")]);
    fleet.ringctl(&format!("promote {unpromoted}")).success();
    fleet.ringctl("run").success();
    assert_eq!(fleet.value("cell-02", "replicas"), 3);
}

#[test]
fn a_failed_restore_stays_in_quarantine_and_goes_on_with_what_has_finished_since() {
    let fleet = staged(&[2], "");
    fleet.author("quarantine cell-01 --reason x");
    fleet.flag("sick-cell-01", true);
    fleet.author("restore cell-01");
    fleet.ringctl("run").exits(1);
    let first = roll(&fleet, "prerelease_version 17.5.0");
    fleet.author("restore cell-01");
    fleet.ringctl("run").exits(1);
    assert_eq!(fleet.json("cells")["cells"][0]["quarantined"], true);

    let second = roll(&fleet, "replicas 3");
    fleet.flag("sick-cell-01", false);
    fleet.carry_out("restore cell-01");
    assert_eq!(
        stages(&fleet, "cell-01"),
        [format!("{first} deployment"), format!("{first} deployment"), format!("{second} config")]
    );
    assert_eq!(fleet.json("status")["quarantined"], json!([]));
}

#[test]
fn restore_takes_back_a_change_that_was_reverted_meanwhile() {
    let fleet = staged(&[2], "");
    fleet.flag("fail-cell-01", true);
    let bad = fleet.author("update --ring 0 prerelease_version 17.5.0");
    fleet.ringctl("run").exits(1);
    fleet.author("quarantine cell-01 --reason x");
    let revert = fleet.carry_out(&format!("revert {bad}"));
    assert_eq!(fleet.cells_at("prerelease_version", "17.5.0"), ["cell-01"]);
    fleet.flag("fail-cell-01", false);
    fleet.carry_out("restore cell-01");
    assert_eq!(
        stages(&fleet, "cell-01"),
        [format!("{bad} deployment"), format!("{revert} deployment")]
    );
    assert_eq!(fleet.read("rings/0/cell-01.json"), model("cell-01"));
}

#[test]
fn revert_gives_each_cell_its_own_bytes_back_long_after_and_from_a_shallow_clone() {
    let fleet = staged(&[1, 1], "").with_remote();
    fleet.commit_edit("rings/1/cell-02.json", "\"replicas\": 2", "\"replicas\": 7.50");
    let before = fleet.git("rev-parse main:rings");
    let id = roll(
        &fleet,
        "--create replicas 3 waf.mode strict --unset tenant_id --append features x --replace instrumentor_version 42 43",
    );
    fleet.author("freeze --reason incident");
    let clone = fleet.clone_as("later", "--depth 1");
    let revert = clone.carry_out(&format!("revert {id}"));
    assert_eq!(clone.git("rev-parse main:rings"), before);
    assert_eq!(
        fleet.lines("stages")[2..],
        [format!("cell-02 {revert} config"), format!("cell-01 {revert} config")]
    );
    assert_eq!(clone.state(&id), "reverted");
    clone.ringctl("update --ring 0 replicas 3 --dry-run").success().prints("and reverted");
    clone.ringctl(&format!("revert {id}")).exits(1).says("nothing");
}

#[test]
fn revert_never_overwrites_a_later_change_or_a_hand_edit() {
    let fleet = Fleet::with_rings(&[3]);
    let id = roll(&fleet, "replicas 3");
    fleet.carry_out("update --cell cell-01 replicas 4");
    fleet.commit_edit("rings/0/cell-02.json", "\"replicas\": 3", "\"replicas\": 5");
    fleet.author(&format!("revert {id}"));
    fleet.ringctl("run").success().says("cell-01 and cell-02");
    assert_eq!([1, 2, 3].map(|n| fleet.value(&format!("cell-0{n}"), "replicas")), [4, 5, 2]);
}

#[test]
fn revert_pauses_its_target_at_once_and_can_be_narrowed() {
    let fleet = Fleet::with_rings(&[2, 1, 1]);
    let id = fleet.carry_out("update --ring 0 --through 1 replicas 3");
    fleet.ringctl("promote").success();
    fleet.author(&format!("revert {id} --ring 1"));
    assert_eq!(fleet.state(&id), "paused");
    fleet.carry_out(&format!("revert {id} --cell cell-01"));
    assert_eq!(
        (fleet.cells_at("replicas", 3), fleet.state(&id)),
        (vec!["cell-02".into()], "paused".into())
    );
}

#[test]
fn on_failure_revert_takes_the_change_back_everywhere() {
    let stage = "[[stage]]\nname = 's'\ncommand = ['sh', '-c', '! grep -q cell-02 $RINGCTL_MODEL || ! grep -q 17.5.0 $RINGCTL_MODEL']\n";
    let fleet = Fleet::with_config(&[1, 1, 1], "on_failure = 'revert'", stage);
    let id = fleet.author("update --ring 0 --through all prerelease_version 17.5.0");
    fleet.ringctl("run").exits(1).says("it has been reverted");
    fleet.ringctl("log").success().prints("on_failure");
    assert_eq!(
        (fleet.state(&id), fleet.cells_at("prerelease_version", "17.4.0").len()),
        ("reverted".into(), 3)
    );
}

#[test]
fn on_failure_quarantine_gives_up_on_no_more_than_max_failures() {
    let fleet = staged(&[5], "on_failure = 'quarantine'\nmax_failures = 2\nparallel = 1");
    (1..=3).for_each(|n| fleet.flag(&format!("sick-cell-0{n}"), true));
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").exits(1);
    let quarantined = fleet.json("status")["quarantined"].clone();
    assert_eq!(
        (quarantined.as_array().unwrap().len(), &quarantined[1]["cell"]),
        (2, &json!("cell-02"))
    );
    assert_eq!((fleet.state(&id), fleet.lines("stages").len()), ("failed".into(), 3));
}

#[test]
fn a_new_cell_has_all_that_its_ring_has_had() {
    let fleet = staged(&[1, 1], "");
    fleet.configure_fleet("unique_fields = ['tenant_id']");
    let ended = roll(&fleet, "replicas 3");
    fleet.ringctl("cell add new --ring 0 --from cell-01").exits(1).says("same `tenant_id`");
    fleet.ringctl("cell add new --ring 0 --from cell-02 tenant_id new").exits(1).says("same ring");
    fleet
        .ringctl("cell add cell-02 --ring 0 --from cell-01 tenant_id new")
        .exits(1)
        .says("already");
    fleet.ringctl("update --ring 0 tenant_id same").exits(1).says("same `tenant_id`");
    fleet.author("update --ring 0 --replace instrumentor_version 42 142");
    let added = fleet.carry_out("cell add new --ring 0 --from cell-01 tenant_id new");
    assert_eq!(
        fleet.read("rings/0/new.json"),
        fleet.read("rings/0/cell-01.json").replace("cell-01", "new")
    );
    assert_eq!(stages(&fleet, "new"), [format!("{added} config")]);
    fleet.carry_out(&format!("revert {ended}"));
    assert_eq!(fleet.value("new", "replicas"), 2);
}

#[test]
fn a_moved_cell_catches_up_with_its_new_ring_and_a_removed_one_is_gone() {
    let fleet = staged(&[1, 2], "");
    let ended = fleet.carry_out("update --ring 0 --only replicas 3");
    let open = fleet.carry_out("update --ring 0 prerelease_version 17.5.0");
    fleet.carry_out("cell move cell-02 --ring 0");
    assert_eq!(
        stages(&fleet, "cell-02"),
        [format!("{ended} config"), format!("{open} deployment")]
    );
    assert_eq!(
        fleet.read("rings/0/cell-02.json"),
        fleet.read("rings/0/cell-01.json").replace("cell-01", "cell-02")
    );
    fleet.carry_out("cell remove cell-03");
    assert!(!fleet.root.join("rings/1").exists());
    assert_eq!(fleet.state(&open), "done");
    fleet.ringctl("log --cell cell-03").success().prints("remove cell-03");
}

#[test]
fn drift_finds_hand_edits_and_stale_cells_and_its_commands_mend_them() {
    let fleet = Fleet::with_rings(&[2]);
    roll(&fleet, "replicas 3");
    roll(&fleet, "--create replicas 4 offset -1 --string note 1.30");
    roll(&fleet, "--append features registry --unset tenant_id");
    fleet.ringctl("drift").success();
    fleet.commit_edit("rings/0/cell-01.json", "\"replicas\": \"4\"", "\"replicas\": 9");
    fleet.commit_cell("0", "stale");
    let found =
        fleet.ringctl("drift --format json").exits(1).json()["drift"].as_array().unwrap().clone();
    assert_eq!(
        (&found[0]["cell"], &found[0]["cause"], &found[1]["cause"], found.len()),
        (&json!("cell-01"), &json!("edited"), &json!("missed"), 6)
    );
    for line in found {
        fleet.carry_out(line["command"].as_str().unwrap().strip_prefix("ringctl ").unwrap());
    }
    fleet.ringctl("drift").success();
    let data = |cell: &str| {
        serde_json::from_str::<serde_json::Value>(&fleet.read(&format!("rings/0/{cell}.json")))
            .unwrap()
    };
    assert_eq!((data("stale"), data("cell-01")), (data("cell-02"), data("cell-02")));
}

#[test]
fn the_log_says_who_did_what_and_why_and_get_says_who_wrote_it() {
    let fleet = Fleet::with_rings(&[1, 1]);
    let id = fleet.carry_out("update --ring 0 replicas 3 -m 'more load'");
    fleet.git("config user.name on-call");
    fleet.ringctl("promote --override-freeze 'agreed'").success();
    fleet.author("quarantine cell-02 --reason 'replica lag'");
    let lines = |line: &str| -> Vec<String> {
        let events = fleet.json(line)["events"].as_array().unwrap().clone();
        let people = events.iter().filter(|event| event["actor"] != "ringctl");
        people
            .map(|event| {
                format!("{} {} {}", event["actor"], event["action"], event["reason"])
                    .replace('"', "")
            })
            .collect()
    };
    let all = [
        "tester update more load",
        "on-call override-freeze agreed",
        "on-call promote opened ring 1",
        "on-call quarantine replica lag",
    ];
    assert_eq!(lines("log --since 1h"), all);
    assert_eq!(lines("log --cell cell-02"), all[3..]);
    assert!(lines("log --since 2999-01-01").is_empty());
    let values = fleet.json("get replicas")["cells"].clone();
    assert!(values[0]["change"].as_str().unwrap().ends_with(&id) && values[1]["change"].is_null());
}

#[test]
fn catching_up_never_brings_a_change_whose_filter_leaves_the_cell_out() {
    let fleet = Fleet::with_rings(&[2, 1]);
    fleet.author("quarantine cell-02 --reason x");
    for edits in ["replicas 3", "--where tenant_id=cell-01 instrumentor_version 43", "replicas 2"] {
        fleet.carry_out(&format!("update --ring 0 --only {edits}"));
    }
    fleet.carry_out("restore cell-02 --skip-superseded");
    fleet.carry_out("cell move cell-03 --ring 0");
    fleet.commit_cell("0", "late");
    fleet.ringctl("drift").success();
    assert_eq!(fleet.cells_at("instrumentor_version", "43"), ["cell-01"]);
}

#[test]
fn drift_knows_removed_items_and_fields_within_a_map() {
    let fleet = Fleet::with_rings(&[2]);
    roll(&fleet, "--append features a --append features b");
    roll(&fleet, "--unset 'features[0]'");
    roll(&fleet, r#"--create db '{"a": 1, "b": 1}'"#);
    roll(&fleet, "db.a 2");
    fleet.ringctl("drift").success();
    let (path, good) = ("rings/0/cell-01.json", fleet.value("cell-02", "db"));
    fleet.commit_edit(path, "[\"a\"", "[\"search\", \"a\"");
    fleet.commit_edit(path, "\"b\": 1", "\"b\": 9");
    for line in fleet.ringctl("drift --format json").exits(1).json()["drift"].as_array().unwrap() {
        fleet.carry_out(line["command"].as_str().unwrap().strip_prefix("ringctl ").unwrap());
    }
    assert_eq!(
        (fleet.value("cell-01", "features"), fleet.value("cell-01", "db")),
        (json!(["a", "b"]), good)
    );
}

#[test]
fn a_reverted_value_does_not_come_back_from_under_a_later_change() {
    let fleet = Fleet::with_rings(&[1]);
    let first = roll(&fleet, "replicas 3 instrumentor_version 43");
    let second = roll(&fleet, "replicas 4");
    fleet.ringctl(&format!("revert {first} --dry-run")).success().prints("leaves replicas");
    fleet.carry_out(&format!("revert {first}"));
    fleet.carry_out(&format!("revert {second}"));
    assert_eq!(fleet.read("rings/0/cell-01.json"), model("cell-01"));
}

#[test]
fn restore_guards_repairs_to_lists_and_to_files_beside_the_model() {
    let fleet = Fleet::empty();
    fleet.write(
        "ringctl.toml",
        "format = 1\nfleet.models = '{cell}/cell.yaml'\n[[ring]]\nname = 0\n",
    );
    for cell in ["a", "b"] {
        fleet.write(&format!("{cell}/cell.yaml"), "list: [p, q]\n");
        fleet.write(&format!("{cell}/extra.yaml"), "size: 1\n");
    }
    fleet.commit();
    fleet.author("quarantine a --reason x");
    fleet.commit_edit("a/extra.yaml", "1", "7");
    fleet.commit_edit("a/cell.yaml", "p", "mended");
    roll(&fleet, "--file extra.yaml size 2");
    roll(&fleet, "--unset 'list[0]'");
    fleet.ringctl("restore a").exits(1).says("--keep size");
    fleet.ringctl("restore a --keep size").exits(1).says("repair to `list");
    fleet.carry_out("restore a --keep size --keep list");
    assert_eq!(
        fleet.read("a/extra.yaml") + &fleet.read("a/cell.yaml"),
        "size: 7\nlist: [mended, q]\n"
    );
}

#[test]
fn restore_copes_with_a_field_that_a_repair_has_removed() {
    let fleet = Fleet::with_rings(&[2]);
    fleet.author("quarantine cell-01 --reason x");
    roll(&fleet, "replicas 3 --unset tenant_id");
    fleet.carry_out("update --cell cell-01 --unset replicas --unset tenant_id");
    fleet.ringctl("restore cell-01").exits(1).says("--overwrite replicas");
    fleet.carry_out("restore cell-01 --overwrite replicas");
    assert_eq!(fleet.cells_at("replicas", 3).len(), 2);
}

#[test]
fn a_cell_is_not_taken_to_have_what_it_has_lost() {
    let fleet = Fleet::with_rings(&[2, 2]);
    let ended = roll(&fleet, "replicas 3");
    fleet.carry_out(&format!("revert {ended} --ring 1"));
    fleet.carry_out("cell move cell-03 --ring 0");
    assert_eq!(fleet.value("cell-03", "replicas"), 3);

    fleet.carry_out("update --ring 0 prerelease_version 17.5.0");
    fleet.carry_out("cell remove cell-02");
    fleet.commit_cell("0", "cell-02");
    fleet.ringctl("run").success();
    assert_eq!(fleet.value("cell-02", "prerelease_version"), "17.5.0");
}

#[test]
fn a_cell_copied_by_hand_gets_no_edit_twice() {
    let fleet = Fleet::with_rings(&[1, 1]);
    roll(&fleet, "--replace instrumentor_version 42.4 42.4.1");
    fleet.write("rings/1/copy.json", &fleet.read("rings/1/cell-02.json"));
    fleet.commit();
    fleet.ringctl("drift").success();
    fleet.carry_out("cell move copy --ring 0");
    assert_eq!(fleet.value("copy", "instrumentor_version"), "42.4.1.5");
}

#[test]
fn a_quarantine_outlasts_the_renaming_of_its_ring() {
    let fleet = Fleet::with_rings(&[1]);
    fleet.author("quarantine cell-01 --reason x");
    fleet.commit_edit("ringctl.toml", "name = \"0\"", "name = \"canary\"\ncells = ['*']");
    assert_eq!(fleet.json("status")["quarantined"][0]["ring"], "canary");
}

/// `applied/total` for each ring.
fn counts(fleet: &Fleet, id: &str) -> Vec<String> {
    let rings = fleet.json(&format!("show {id}"))["rings"].as_array().unwrap().clone();
    rings.iter().map(|ring| format!("{}/{}", ring["applied"], ring["total"])).collect()
}

#[test]
fn a_cell_counts_once_it_has_passed_and_in_the_ring_where_it_is() {
    let fleet = staged(&[2, 2], "");
    fleet.flag("fail-cell-01", true);
    let id = fleet.author("update --ring 0 replicas 4");
    fleet.ringctl("run").exits(1);
    fleet.carry_out("quarantine cell-01 --reason lag");
    fleet.author("update --cell cell-01 tenant_id other");
    fleet.ringctl("run").exits(1);
    assert_eq!(counts(&fleet, &id), ["1/1", "0/2"]);

    fleet.carry_out("cell move cell-04 --ring 0");
    assert_eq!(counts(&fleet, &id), ["2/2", "0/1"]);
    fleet.carry_out(&format!("promote {id}"));
    assert_eq!(counts(&fleet, &id), ["2/2", "1/1"]);
}

#[test]
fn a_repair_by_update_reaches_a_cell_with_a_failed_deployment_and_runs_every_stage() {
    let provision = STAGE
        .replace("\"configure\"", "\"provision\"\ndeployments = false")
        .replace("stages", "provisioned");
    let fleet = Fleet::with_config(&[2], "", &format!("{provision}{STAGE}{CHECK}"));
    fleet.flag("fail-cell-01", true);
    fleet.author("update --ring 0 prerelease_version 18");
    fleet.ringctl("run").exits(1);
    fleet.carry_out("quarantine cell-01 --reason lag");
    fleet.flag("fail-cell-01", false);

    let repair = fleet.carry_out("update --cell cell-01 replicas 5");
    assert_eq!(fleet.state(&repair), "done");
    assert_eq!(fleet.lines("provisioned"), [format!("cell-01 {repair} config")]);
    assert_eq!(fleet.json("status")["quarantined"][0]["pending"], json!(null));
    fleet.carry_out("restore cell-01");
    assert_eq!(
        (fleet.value("cell-01", "replicas"), fleet.value("cell-01", "prerelease_version")),
        (json!(5), json!("18"))
    );
}

#[test]
fn a_restore_is_previewed_on_top_of_the_repairs_that_are_queued_before_it() {
    let fleet = staged(&[2], "");
    fleet.carry_out("quarantine cell-01 --reason lag");
    roll(&fleet, "replicas 3");
    let repair = fleet.author("update --cell cell-01 replicas 5");
    fleet.ringctl("restore cell-01").exits(1).says("would overwrite the repair to `replicas`");
    fleet.ringctl("restore cell-01 --keep replicas").success().says(&format!("on top of {repair}"));
    fleet.ringctl("run").success();
    assert_eq!(
        (fleet.value("cell-01", "replicas"), &fleet.json("status")["quarantined"]),
        (json!(5), &json!([]))
    );
}

#[test]
fn a_change_does_not_go_past_a_moving_cell_that_has_failed_it() {
    let fleet = staged(&[1, 2, 1], "");
    let id = fleet.carry_out("update --ring 0 replicas 4");
    fleet.flag("fail-cell-02", true);
    let moving = fleet.author("cell move cell-02 --ring 0");
    fleet.ringctl("run").exits(1);
    fleet.carry_out(&format!("promote {id} --ring all"));
    assert_eq!(fleet.cells_at("replicas", 4), ["cell-01", "cell-02"]);
    fleet.ringctl(&format!("show {id}")).prints(&format!("next: ringctl retry {moving}"));

    fleet.flag("fail-cell-02", false);
    fleet.carry_out(&format!("retry {moving}"));
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn a_retry_runs_every_stage_for_a_repair_made_since_the_failure() {
    let provision =
        STAGE.replace("name = \"configure\"", "name = 'provision'\ndeployments = false");
    let provision = provision.replace("/stages", "/provisioned").replace("/fail-", "/never-");
    let fleet = Fleet::with_config(&[2], "", &format!("{provision}{STAGE}{CHECK}"));
    fleet.flag("fail-cell-01", true);
    let deployment = fleet.author("update --ring 0 prerelease_version 18");
    fleet.ringctl("run").exits(1);
    fleet.carry_out("quarantine cell-01 --reason lag");
    let restore = fleet.author("restore cell-01");
    fleet.ringctl("run").exits(1);
    assert!(fleet.lines("provisioned").is_empty());

    fleet.commit_edit("rings/0/cell-01.json", "\"replicas\": 2", "\"replicas\": 5");
    fleet.author(&format!("retry {restore}"));
    fleet.ringctl("run").exits(1);
    assert_eq!(fleet.lines("provisioned"), [format!("cell-01 {deployment} config")]);

    fleet.flag("fail-cell-01", false);
    fleet.carry_out(&format!("retry {restore}"));
    assert_eq!((fleet.state(&restore), fleet.lines("provisioned").len()), ("done".into(), 2));
}

#[test]
fn a_change_does_not_go_past_a_cell_to_which_a_failing_revert_has_brought_it_back() {
    let fleet = staged(&[1, 1], "");
    fleet.flag("fail-cell-01", true);
    let first = fleet.author("update --ring 0 --through all replicas 3");
    fleet.ringctl("run").exits(1);
    let mend = fleet.author("update --cell cell-01 replicas 4");
    fleet.ringctl("run").exits(1);
    let revert = fleet.author(&format!("revert {mend}"));
    fleet.ringctl("run").exits(1);
    fleet.author(&format!("retry {first}"));
    fleet.ringctl("run").success();
    fleet.carry_out(&format!("promote {first}"));
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-01"]);
    assert_eq!(fleet.waits_for(&first), "pending-cell");

    fleet.flag("fail-cell-01", false);
    fleet.carry_out(&format!("retry {revert}"));
    assert_eq!(fleet.state(&first), "done");
}
