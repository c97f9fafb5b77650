//! Flags that several commands share, on each of them, and the settings that rename things.

use serde_json::{Value, json};

use crate::kit::{Fleet, STAGE};

/// What is queued like an update, in a fleet whose cell-04 is in quarantine.
const QUEUED: [&str; 5] = [
    "restore cell-04",
    "reconcile cell-02",
    "cell add new --ring 1 --from cell-02",
    "cell move cell-02 --ring 0",
    "cell remove cell-03",
];

fn fleet() -> Fleet {
    let fleet = Fleet::with_config(&[1, 3], "", STAGE);
    fleet.author("quarantine cell-04 --reason lag");
    fleet
}

#[test]
fn whatever_is_queued_takes_a_priority_a_key_a_message_and_a_start() {
    for line in QUEUED {
        let fleet = fleet();
        let line = format!("{line} --priority 2 --key k --message 'it is due' --start 2h");
        let id = fleet.author(&line);
        assert_eq!(fleet.author(&line), id);
        fleet.ringctl("run").success();
        let shown = fleet.json(&format!("show {id}"));
        let found =
            [&shown["priority"], &shown["events"][0]["reason"], &shown["waiting"]["reason"]];
        assert_eq!(found, ["high", "it is due", "start"], "{line}");
    }
}

#[test]
fn whatever_is_queued_can_come_after_another_change_and_override_a_freeze() {
    for line in QUEUED {
        let fleet = fleet();
        fleet.author("freeze --reason incident");
        let first = fleet.author("update --ring 0 replicas 3");
        let behind = fleet.author(&format!("{line} --after {first} --override-freeze urgent"));
        assert_eq!(fleet.waits_for(&behind), "after", "{line}");
        fleet.ringctl(&format!("cancel {behind}")).success();

        let frozen = fleet.author(line);
        assert_eq!(fleet.waits_for(&frozen), "freeze", "{line}");
        fleet.ringctl(&format!("cancel {frozen}")).success();

        let urgent = fleet.author(&format!("{line} --override-freeze urgent"));
        fleet.ringctl("run").success();
        assert_eq!(fleet.state(&urgent), "done", "{line}");
    }
}

#[test]
fn whatever_writes_takes_dry_run() {
    let fleet = fleet();
    let failed = fleet.author("update --ring 0 replicas 3");
    fleet.flag("fail-cell-01", true);
    fleet.ringctl("run").exits(1);
    let paused = fleet.author("update --ring 1 instrumentor_version 43");
    fleet.ringctl(&format!("pause {paused}")).success();
    fleet.author("freeze --reason incident");

    let tip = fleet.tip();
    let steering = ["retry", "promote", "pause", "revert"].map(|verb| format!("{verb} {failed}"));
    let others = [
        &format!("resume {paused}"),
        &format!("cancel {paused}"),
        "unfreeze",
        "freeze --reason more",
        "quarantine cell-02 --reason lag",
    ];
    for line in steering.iter().map(String::as_str).chain(others).chain(QUEUED) {
        let ran = fleet.ringctl(&format!("{line} --dry-run")).success().says("nothing was written");
        assert!(!ran.stdout.is_empty() && fleet.tip() == tip, "{line}");
    }
}

#[test]
fn steering_records_its_reason() {
    let fleet = Fleet::with_rings(&[1, 1]);
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").success();
    for verb in ["pause", "resume", "promote", "cancel"] {
        fleet.ringctl(&format!("{verb} {id} -m 'to {verb}'")).success();
    }
    let events = fleet.json("log")["events"].as_array().unwrap().clone();
    let reasons: Vec<_> = events[events.len() - 4..].iter().map(|event| &event["reason"]).collect();
    assert_eq!(reasons, ["to pause", "to resume", "opened ring 1; to promote", "to cancel"]);
}

#[test]
fn update_and_cell_add_take_every_kind_of_edit() {
    let edits = "--string replicas 3 --create zone eu --unset tenant_id --append features pages \
        --replace instrumentor_version 42. 43. --patch patch.json";
    for (line, cell) in
        [("update --ring 0", "cell-01"), ("cell add new --ring 0 --from cell-01", "new")]
    {
        let fleet = Fleet::with_rings(&[1]);
        fleet.write("patch.json", r#"[{"op": "copy", "from": "/zone", "path": "/home"}]"#);
        fleet.author(&format!("{line} {edits}"));
        fleet.ringctl("run").success();
        let model: Value =
            serde_json::from_str(&fleet.read(&format!("rings/0/{cell}.json"))).unwrap();
        let expected = json!({
            "instrumentor_version": "43.4.5", "prerelease_version": "17.4.0", "replicas": "3",
            "features": ["search", "pages"], "zone": "eu", "home": "eu",
        });
        assert_eq!(model, expected, "{line}");
    }
}

#[test]
fn update_and_cell_add_take_a_document_and_json_and_get_reads_another_file() {
    let fleet = Fleet::empty();
    fleet.write(
        "ringctl.toml",
        "format = 1\nfleet.models = 'cells/{cell}/app.yaml'\n[[ring]]\nname = 0\n",
    );
    fleet.write("cells/a/app.yaml", "kind: Web\nsize: 1\n---\nkind: Job\nsize: 1\n");
    fleet.write("cells/a/db.toml", "size = 7\n");
    fleet.commit();
    fleet.author("update --ring 0 --doc kind=Job size 2");
    fleet.ringctl("run").success();
    fleet.author("cell add b --ring 0 --from a --doc 0 --json --if-present size [3]");
    fleet.ringctl("run").success();
    assert_eq!(
        fleet.read("cells/b/app.yaml"),
        "kind: Web\nsize:\n  - 3\n---\nkind: Job\nsize: 2\n"
    );
    assert_eq!(fleet.json("get size --file db.toml")["cells"][1]["value"], 7);
}

#[test]
fn a_moved_cell_can_skip_to_the_last_value() {
    let fleet = Fleet::with_config(&[1, 1], "", STAGE);
    let ids = ["3", "4"].map(|value| {
        let id = fleet.author(&format!("update --ring 0 --only replicas {value}"));
        fleet.ringctl("run").success();
        id
    });
    fleet
        .ringctl("cell move cell-02 --ring 0 --skip-superseded")
        .success()
        .says(&format!("replays {}", ids[1]));
    fleet.ringctl("run").success();
    assert_eq!(fleet.lines("stages")[2..], [format!("cell-02 {} config", ids[1])]);
}

#[test]
fn a_paused_change_runs_up_to_the_step_that_the_forecast_numbers() {
    let fleet = Fleet::with_config(&[5], "max_step = 1\nwait = '1h'", "");
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").success();
    fleet.ringctl(&format!("pause {id}")).success();
    assert_eq!(fleet.json(&format!("show {id}"))["forecast"]["steps"][0]["number"], 2);
    fleet.ringctl(&format!("promote {id} --step 1")).exits(1).says("its next is step 2");
    fleet.ringctl(&format!("promote {id} --step 3")).success();
    fleet.ringctl("run").success();
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-01", "cell-02", "cell-03"]);
}

#[test]
fn the_log_can_be_narrowed_to_a_time_and_to_a_cells_own_steps() {
    let fleet = Fleet::with_rings(&[1, 1]);
    fleet.author("update --ring 0 --through all replicas 3");
    fleet.ringctl("run").success();
    let events =
        |flags: &str| fleet.json(&format!("log {flags}"))["events"].as_array().unwrap().clone();
    let last = events("").pop().unwrap()["at"].as_str().unwrap().to_owned();
    let since = events(&format!("--since {last}"));
    assert!(since.iter().all(|event| event["at"] == *last) && !since.is_empty());
    assert_eq!(events("--since 1d"), events(""));
    fleet.ringctl("log --cell cell-02").prints("step: ring 1: cell-02").omits("cell-01");
}

#[test]
fn the_fields_and_the_state_folder_can_have_other_names() {
    let fleet = Fleet::with_rings(&[2]);
    fleet.configure_fleet("tier_field = 'rollout.order'\nstate_dir = 'ops/state'");
    fleet.commit_edit("rings/0/cell-02.json", "{", r#"{"tier": "gold", "rollout": {"order": 10},"#);
    fleet.author("update --ring 0 --max-tier 10 replicas 3");
    fleet.ringctl("run").success();
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-02"]);
    assert!(
        fleet.root.join("ops/state/progress").exists() && !fleet.root.join(".ringctl").exists()
    );
}
