//! One change, from its authoring to its last ring.

use serde_json::json;

use crate::kit::{Fleet, STAGE};

#[test]
fn update_stores_one_intent_and_edits_no_model() {
    let fleet = Fleet::with_rings(&[2, 3]);
    let before = fleet.tip();
    let id = fleet
        .ringctl("update --ring 0 instrumentor_version 42.4.6 -m 'new metrics'")
        .success()
        .stdout;
    let id = id.trim();
    assert!(id.contains("-instrumentor-version-"), "{id}");
    assert_eq!(
        fleet.git(&format!("diff --name-status {before} -- . :!.ringctl/ledger")),
        format!("A\t.ringctl/changes/{id}.yaml")
    );
    let change = fleet.json(&format!("show {id}"));
    assert_eq!((&change["state"], &change["kind"]), (&json!("queued"), &json!("config")));
    assert_eq!(
        (&change["events"][0]["actor"], &change["events"][0]["reason"]),
        (&json!("tester"), &json!("new metrics"))
    );
}

#[test]
fn a_change_fills_its_reach_and_then_waits_for_promotion() {
    let fleet = Fleet::with_rings(&[2, 3, 1]);
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").success().prints(&format!("ringctl promote {id}"));
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-01", "cell-02"]);
    assert_eq!(fleet.waits_for(&id), "promotion");

    fleet.ringctl("promote").success();
    fleet.ringctl("run").success();
    let rings = fleet.json("status")["changes"][0]["rings"].clone();
    let counts: Vec<_> = rings
        .as_array()
        .unwrap()
        .iter()
        .map(|ring| format!("{}/{}", ring["applied"], ring["total"]))
        .collect();
    assert_eq!(counts, ["2/2", "3/3", "0/1"]);

    fleet.ringctl(&format!("promote {id} --ring all")).success();
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
    assert_eq!(fleet.json("status")["changes"], json!([]));
}

#[test]
fn a_cell_added_after_authoring_gets_the_change() {
    let fleet = Fleet::with_rings(&[2, 3]);
    fleet.ringctl("update --ring 0 instrumentor_version 42.4.6").success();
    fleet.commit_cell("0", "late");
    fleet.ringctl("run").success();
    assert_eq!(fleet.value("late", "instrumentor_version"), "42.4.6");

    fleet.commit_cell("0", "later");
    fleet.ringctl("run").success();
    assert_eq!(fleet.value("later", "instrumentor_version"), "42.4.6");
}

#[test]
fn each_step_is_one_commit_with_the_change_as_its_trailer() {
    let fleet = Fleet::with_config(&[2, 3], "", STAGE);
    let before = fleet.tip();
    let id = fleet.author("update --ring 0 --through all replicas 3 --append features registry");
    fleet.ringctl("run").success();
    let trailers = fleet.git(&format!(
        "log --format='%(trailers:key=Ringctl-Change,valueonly,separator=%x2C)' {before}.. -- rings"
    ));
    assert_eq!(trailers.lines().filter(|line| line.ends_with(&id)).count(), 2, "{trailers}");
    assert_eq!(trailers.lines().count(), 2);
    assert_eq!(fleet.value("cell-05", "features"), json!(["search", "registry"]));
}

#[test]
fn only_ends_a_change_at_its_reach() {
    let fleet = Fleet::with_rings(&[1, 1, 1]);
    let id = fleet.author("update --ring 0 --through 1 --only replicas 3");
    fleet.ringctl("run").success();
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-01", "cell-02"]);
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn a_dry_run_writes_nothing() {
    let fleet = Fleet::with_rings(&[1, 1]);
    let id = fleet.author("update --ring 0 replicas 3");
    let before = fleet.tip();
    fleet.ringctl("update --ring 0 replicas 4 --dry-run").success().prints("replicas: 2 → 4");
    fleet.ringctl("run --dry-run").success().prints("cell-01");
    for line in [
        "promote",
        "pause",
        &format!("cancel {id}"),
        "freeze --reason x",
        "quarantine cell-01 --reason x",
        "cell remove cell-02",
        "reconcile cell-01",
    ] {
        fleet.ringctl(&format!("{line} --dry-run")).success().says("nothing was written");
    }
    assert_eq!(fleet.tip(), before);
}

#[test]
fn a_change_that_would_do_nothing_is_not_stored() {
    let fleet = Fleet::with_rings(&[2]);
    let before = fleet.tip();
    fleet.ringctl("update --ring 0 replicas 2").success().says("nothing to do");
    fleet.ringctl("update --ring 0 --tag canary replicas 3").success().says("no cell matches");
    assert_eq!(fleet.tip(), before);
}

#[test]
fn a_deployment_is_never_mixed_with_config() {
    let fleet = Fleet::with_rings(&[1]);
    fleet
        .ringctl("update --ring 0 prerelease_version 17.5.0 replicas 3")
        .exits(1)
        .says("ringctl update --ring 0 prerelease_version 17.5.0\n")
        .says("ringctl update --ring 0 replicas 3\n");
}

#[test]
fn a_deployment_skips_the_stages_that_say_so() {
    let stage = |name: &str, rest: &str| {
        format!(
            "[[stage]]\nname = '{name}'\n{rest}\ncommand = ['sh', '-c', 'echo $RINGCTL_STAGE >> $SCRATCH/$RINGCTL_KIND']\n"
        )
    };
    let skipped =
        ["prepare", "onboard", "provision"].map(|name| stage(name, "deployments = false"));
    let fleet = Fleet::with_config(&[1], "", &(skipped.concat() + &stage("configure", "")));
    fleet.author("update --ring 0 prerelease_version 17.5.0");
    fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").success();
    assert_eq!(fleet.lines("deployment"), ["configure"]);
    assert_eq!(fleet.lines("config"), ["prepare", "onboard", "provision", "configure"]);
}

#[test]
fn a_cell_that_holds_the_value_runs_no_stage() {
    let fleet = Fleet::with_config(&[2], "", STAGE);
    fleet.commit_edit("rings/0/cell-01.json", "\"replicas\": 2", "\"replicas\": 3");
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").success();
    assert_eq!(fleet.lines("stages"), [format!("cell-02 {id} config")]);
}

#[test]
fn a_failed_stage_stops_the_change_until_a_retry() {
    let fleet = Fleet::with_config(&[3, 1], "parallel = 1", STAGE);
    fleet.flag("fail-cell-02", true);
    let id = fleet.author("update --ring 0 --through all replicas 3");
    fleet
        .ringctl("run")
        .exits(1)
        .says("disk is full on cell-02")
        .says(&format!("ringctl retry {id}"));
    fleet.ringctl(&format!("show {id}")).success().prints("disk is full on cell-02");
    fleet.ringctl(&format!("cancel {id}")).exits(1).says("pending");
    assert_eq!(fleet.state(&id), "failed");

    fleet.flag("fail-cell-02", false);
    fleet.ringctl("retry").success();
    fleet.ringctl("run").success();
    let cells: Vec<_> = fleet.lines("stages").iter().map(|line| line[..7].to_owned()).collect();
    assert_eq!(cells, ["cell-01", "cell-02", "cell-02", "cell-03", "cell-04"]);
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn a_retry_sees_a_repaired_script() {
    let fleet =
        Fleet::with_config(&[1], "", "[[stage]]\nname = 'configure'\ncommand = ['./amp']\n");
    fleet.script("amp", "exit 1");
    fleet.commit();
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").exits(1);
    fleet.script("amp", "test ! -e .ringctl && grep -q '\"replicas\": 3' \"$RINGCTL_MODEL\"");
    fleet.commit();
    fleet.ringctl("retry").success();
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn cancel_leaves_what_is_done_and_needs_its_id_in_a_script() {
    let fleet = Fleet::with_rings(&[1, 1]);
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").success();
    fleet.ringctl("cancel").exits(2).says(&id);
    fleet.ringctl(&format!("cancel {id}")).success();
    fleet.ringctl(&format!("promote {id}")).exits(1).says("cancelled");
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-01"]);
}

#[test]
fn bad_input_gets_one_error_with_a_hint_and_writes_nothing() {
    let fleet = Fleet::with_rings(&[2, 1]);
    let before = fleet.tip();
    for (line, code, hint) in [
        ("update --ring ring-0 replicas 3", 2, "did you mean `0`?"),
        ("update --ring 1 --through 0 replicas 3", 2, "further out"),
        ("update replicas 3", 2, "--ring 0"),
        ("update --ring 0", 2, "PATH"),
        ("update --ring 0 replicas", 2, "VALUE"),
        ("update --cell cell-1 replicas 3", 2, "did you mean `cell-01`?"),
        ("update --ring 0 instrumenter_version 1", 1, "did you mean `instrumentor_version`?"),
        ("update --ring 0 replicas three", 1, "--string"),
        ("update --ring 0 --after zzzz replicas 3", 2, "ringctl status"),
        ("update --ring 0 --file ../x.json replicas 3", 2, "root"),
        ("get replica", 1, "did you mean `replicas`?"),
        ("show zzzz", 2, "ringctl status"),
        ("promote", 2, "ringctl status"),
        ("quarantine cell-01", 2, "--reason"),
        ("restore cell-01", 1, "ringctl status"),
        ("reconcile cell-01 --stage x", 2, "no stage"),
        ("unfreeze", 1, "window"),
        ("-C nowhere status", 2, "-C"),
    ] {
        let ran = fleet.ringctl(line).exits(code).says("hint: ").says(hint);
        assert_eq!(
            (ran.stderr.matches("error:").count(), ran.stdout.as_str()),
            (1, ""),
            "{line}: {}",
            ran.stderr
        );
    }
    assert_eq!(fleet.tip(), before);
}
