//! A stop always works, a revert does not wait in vain, and a failure leaves no cell half done.

use serde_json::json;

use crate::kit::{Fleet, STAGE, Stream, eventually};

#[test]
fn stops_and_status_work_whatever_is_damaged_and_nothing_else_moves() {
    let damage = [
        (".ringctl/changes/typo.yaml", "format: 1\nprioriti: high\n"),
        (".ringctl/changes/typo.yaml", "format: 11\n"),
        (".ringctl/ledger/cells.json", "<<<<<<< HEAD\n"),
        (".ringctl/ledger/files.json", ""),
        (".ringctl/freezes/old.json", "{"),
        ("rings/1/cell-01.json", "{}"),
    ];
    for (path, text) in damage {
        let fleet = Fleet::with_rings(&[2, 1]);
        let id = fleet.carry_out("update --ring 0 replicas 3");
        fleet.ringctl(&format!("promote {id}")).success();
        fleet.write(path, text);
        fleet.commit();
        assert_ne!(fleet.ringctl("run").says(path).code, Some(0));
        assert_ne!(fleet.ringctl("update --ring 0 replicas 4").says(path).code, Some(0));
        for stop in [
            "freeze --reason incident",
            "quarantine cell-02 --reason lag",
            "pin cell-03 replicas --reason audit",
            "ban replicas 9 --reason slow",
            "pause",
        ] {
            fleet.ringctl(stop).success();
        }
        fleet.ringctl("status").success().prints("the engine is stopped").prints(path);
        let status = fleet.json("status");
        let seen = [
            &status["freezes"][0]["reason"],
            &status["quarantined"][0]["cell"],
            &status["changes"][0]["state"],
        ];
        assert_eq!(seen, ["incident", "cell-02", "paused"], "{path}");
        assert_eq!(status["changes"][0]["rings"][0]["total"], 2, "{path}");
        assert_ne!(status["faults"][0]["hints"], json!([]), "{path}");
        assert_eq!((fleet.read(path), fleet.value("cell-03", "replicas")), (text.into(), json!(2)));
    }
}

#[test]
fn stops_and_status_go_by_the_last_config_that_can_be_read() {
    for slip in ["bogus = [\n", "bogus = 1\n"] {
        let fleet = Fleet::with_config(&[2, 1], "", "[git]\nbranch = 'prod'\n").with_remote();
        fleet.git("checkout -q -b prod");
        fleet.git("push -q -u origin prod");
        fleet.configure_fleet("quarantine_dir = 'quarantine'");
        let id = fleet.carry_out("update --ring 0 replicas 3");
        fleet.ringctl(&format!("promote {id}")).success();
        fleet.commit_edit("ringctl.toml", "[fleet]\n", &format!("[fleet]\n{slip}"));

        let clone = fleet.clone_as("clone", "--depth 1 --branch prod");
        clone.ringctl("run").exits(2).says("ringctl.toml:");
        clone.ringctl("update --ring 0 replicas 4").exits(2).says("ringctl.toml:");
        for stop in ["quarantine cell-02 --reason lag", "freeze --reason incident", "pause"] {
            clone.ringctl(stop).success().says("only stops work");
        }
        clone.ringctl("status").success().prints("the engine is stopped").prints("git checkout");

        fleet.commit_edit("ringctl.toml", slip, "");
        let status = fleet.json("status");
        let seen = [
            &status["freezes"][0]["reason"],
            &status["quarantined"][0]["cell"],
            &status["changes"][0]["state"],
        ];
        assert_eq!(seen, ["incident", "cell-02", "paused"]);
        assert!(fleet.read("rings/1/cell-03.json").contains("\"replicas\": 2"));
    }
}

#[test]
fn no_earlier_config_stands_in_for_one_of_a_later_format() {
    let fleet = Fleet::with_rings(&[1]);
    fleet.commit_edit("ringctl.toml", "format = 1", "format = 99");
    fleet.ringctl("freeze --reason incident").exits(2).says("upgrade ringctl");
}

#[test]
fn a_change_whose_file_is_damaged_is_named_with_the_way_to_hold_it() {
    for folder in ["changes", "progress"] {
        let fleet = Fleet::with_rings(&[1, 1]);
        let id = fleet.carry_out("update --ring 0 replicas 3");
        let path = fleet.git(&format!("ls-files .ringctl/{folder}"));
        fleet.write(&path, &(fleet.read(&path) + "typo: 1\n"));
        fleet.commit();
        for line in [&format!("pause {id}"), &format!("cancel {id}"), "pause", "status"] {
            let stream = if line == "status" { Stream::Stdout } else { Stream::Stderr };
            let ran = fleet.ringctl(line).has(stream, &path).has(stream, "nothing moves until");
            let ran = ran.has(stream, "ringctl freeze").omits("no change");
            assert_eq!(ran.code == Some(0), line == "status");
        }
    }
}

#[test]
fn a_cell_whose_model_cannot_be_read_can_be_quarantined() {
    for moved in ["", "quarantine_dir = 'quarantine'"] {
        let fleet = Fleet::with_rings(&[2]);
        fleet.configure_fleet(moved);
        fleet.write("rings/0/cell-01.json", "{\u{0}");
        fleet.write(".gitattributes", "cell-02.json filter=crypt\n");
        fleet.commit();
        fleet.carry_out("quarantine cell-01 --reason broken");
        fleet.carry_out("quarantine cell-02 --reason broken");
        assert_eq!(fleet.json("status")["quarantined"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn an_override_from_a_clock_that_is_ahead_does_not_pass_a_later_freeze() {
    let fleet = Fleet::with_rings(&[1, 1]);
    let update = "{ring: '0', edits: {list: [{set: replicas, value: 3}]}}";
    let intent = format!(
        "format: 1\ncreated: 2199-01-01T00:00:00Z\noverride_freeze: urgent\naction:\n  update: {update}\n"
    );
    fleet.write(".ringctl/changes/early.yaml", &intent);
    fleet.commit();
    fleet.ringctl("run").success();
    fleet.carry_out("freeze --reason incident");
    fleet.carry_out("promote early");
    assert_eq!(fleet.waits_for("early"), "freeze");
}

#[test]
fn state_that_names_a_ring_which_is_gone_can_be_ended() {
    let fleet = Fleet::with_rings(&[1, 1]);
    fleet.carry_out("freeze --ring 1 --reason holiday");
    let id = fleet.carry_out("update --ring 0 --through 1 replicas 3");
    fleet.git("rm -rq rings/1");
    fleet.commit_edit("ringctl.toml", "[[ring]]\nname = \"1\"", "");
    fleet.ringctl("run").exits(1);
    fleet.ringctl(&format!("cancel {id}")).success();
    fleet.ringctl("run").exits(1).says("a freeze names ring 1");
    fleet.carry_out("unfreeze");
}

#[test]
fn an_intent_whose_name_could_forge_a_line_is_not_read() {
    let fleet = Fleet::with_rings(&[1]);
    let intent =
        "format: 1\naction:\n  update: {ring: '0', edits: {list: [{set: replicas, value: 3}]}}\n";
    for name in ["a\u{1b}[2Jb", "a\nFORGED", "a\u{202e}b"] {
        fleet.write(&format!(".ringctl/changes/{name}.yaml"), intent);
    }
    fleet.commit();
    fleet.ringctl("run").success();
    fleet
        .ringctl("status")
        .says("is not read as an intent")
        .omits("\u{1b}")
        .omits("\nFORGED")
        .omits("\u{202e}");
    assert_eq!(fleet.value("cell-01", "replicas"), 2);
}

#[test]
fn a_revert_and_a_critical_fix_do_not_wait_for_a_check_that_is_only_polling() {
    let check = r#"
        [[check]]
        name = "up"
        interval = "100ms"
        timeout = "24h"
        command = ["sh", "-c", 'touch "$SCRATCH/looked"; ! grep -q broken "$RINGCTL_MODEL"']
    "#;
    for (mend, value) in [
        ("revert ID", "17.4.0"),
        ("update --ring 0 --priority critical prerelease_version 18", "18"),
    ] {
        let fleet = Fleet::with_config(&[2], "", &format!("{STAGE}{check}"));
        let id = fleet.author("update --ring 0 prerelease_version broken");
        let engine = fleet.spawn("run");
        eventually("the check polls", || fleet.scratch("looked").exists());
        let mend = fleet.author(&mend.replace("ID", &id));
        engine.finish().success();
        assert_eq!(
            (fleet.state(&mend), fleet.cells_at("prerelease_version", value).len()),
            ("done".into(), 2)
        );
    }
}

#[test]
fn a_window_that_closes_while_the_validators_run_stops_the_step() {
    let fleet = Fleet::with_config(&[1], "", "[validate]\ncommands = [['./slow']]\n");
    // The ring is open for the first seconds of a minute, and the validator outlasts them.
    let (now, open) = (jiff::Timestamp::now(), 6);
    let (minute, length) = (now.strftime("%M %H * * *"), now.as_second() % 60 + open);
    let window =
        format!("[[window]]\nkind = 'allow'\nstart = '{minute}'\nduration = {length}\n[validate]");
    let closes = now.as_second() + open;
    fleet.script("slow", &format!("[ ! -e \"$SCRATCH/slow\" ] || while [ \"$(date +%s)\" -le {closes} ]; do sleep 0.2; done"));
    fleet.commit_edit("ringctl.toml", "[validate]", &window);
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.flag("slow", true);
    fleet.ringctl("run").success();
    assert_eq!(
        (fleet.waits_for(&id), fleet.value("cell-01", "replicas")),
        ("window".into(), json!(2))
    );
}

#[test]
fn when_a_cell_fails_those_that_have_begun_finish_and_no_other_begins() {
    let first = r#"
        [engine]
        parallel = 2
        [[stage]]
        name = "first"
        command = ["sh", "-c", '''
        [ "$RINGCTL_CELL" != cell-01 ] || exit 1
        until [ -e "$SCRATCH/go" ]; do sleep 0.05; done
        ''']
    "#;
    let fleet = Fleet::with_config(&[3], "", &format!("{first}{STAGE}"));
    let id = fleet.author("update --ring 0 replicas 3");
    let engine = fleet.spawn("run");
    eventually("the first cell fails", || fleet.state(&id) == "failed");
    fleet.flag("go", true);
    engine.finish().exits(1);
    assert_eq!(fleet.lines("stages"), [format!("cell-02 {id} config")]);
    assert_eq!(fleet.json(&format!("show {id}"))["rings"][0]["applied"], 1);
}
