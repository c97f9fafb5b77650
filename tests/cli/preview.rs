//! What a change is shown to do, and what validation makes of it.

use serde_json::json;

use crate::kit::Fleet;

const SCHEMA: &str = "type: object\nproperties:\n  replicas: {type: integer, maximum: 5}\n  tenant_id: {maxLength: 7}\n";

fn with_schema() -> Fleet {
    let fleet = Fleet::with_config(&[2, 1], "", "[validate]\nschema = 'schema.yaml'\n");
    fleet.write("schema.yaml", SCHEMA);
    fleet.commit();
    fleet
}

/// Its `tenctl` refuses nine replicas, and the tenant `retired`.
fn with_tenctl() -> Fleet {
    let fleet =
        Fleet::with_config(&[2, 1], "", "[validate]\ncommands = [['./tenctl', 'validate']]\n");
    fleet.script("tenctl", "shift\n! grep -HE '\"replicas\": 9|retired' \"$@\"");
    fleet.commit();
    fleet
}

#[test]
fn equal_edits_fold_and_the_odd_one_stands_out() {
    let fleet = Fleet::with_rings(&[1, 4]);
    fleet.commit_edit("rings/1/cell-04.json", "42.4.5", "41.0.0");
    let id = fleet.author("update --ring 0 instrumentor_version 42.4.6");
    let ring = &fleet.json(&format!("preview {id}"))["rings"][1];
    assert_eq!(ring["max_tier"], json!(null));
    assert_eq!(
        (&ring["entries"][0]["cells"], &ring["entries"][0]["odd"]),
        (&json!(["cell-02", "cell-03", "cell-05"]), &json!(false))
    );
    assert_eq!(
        (&ring["entries"][1]["edits"][0]["before"], &ring["entries"][1]["odd"]),
        (&json!("41.0.0"), &json!(true))
    );
    fleet.ringctl("preview").success().prints("! cell-04");
    fleet
        .ringctl("preview --format markdown")
        .success()
        .prints("```diff\n- instrumentor_version: 41.0.0");
}

#[test]
fn the_diff_applies_and_is_what_the_rollout_does() {
    let fleet = Fleet::with_rings(&[1, 1]);
    fleet.write("rings/1/Zürich \"west\".json", "\u{feff}{\r\n  \"replicas\": 1\r\n}");
    fleet.write("rings/1/one line.json", "{\"replicas\":1}");
    fleet.commit();
    fleet.author("update --ring 0 --through all replicas 3");
    std::fs::write(fleet.scratch("diff"), fleet.ringctl("preview --diff").success().stdout)
        .unwrap();
    fleet.git(&format!("apply --index {}", fleet.scratch("diff").display()));
    let applied = fleet.git("write-tree");
    fleet.git("reset -q --hard");
    fleet.ringctl("run").success();
    assert_eq!(fleet.git(&format!("rev-parse {applied}:rings")), fleet.git("rev-parse main:rings"));
}

#[test]
fn what_a_reviewer_must_not_miss_comes_first() {
    let fleet = Fleet::with_rings(&[1, 1]);
    let older = fleet.author("update --ring 0 prerelease_version 17.10.0");
    let text =
        fleet.ringctl("update --ring 1 prerelease_version 17.3.9 --dry-run").success().stdout;
    let notes: Vec<_> = text.lines().take_while(|line| line.starts_with("note:")).collect();
    assert_eq!(notes.len(), 3, "{text}");
    assert!(
        notes[0].contains("skips the inner ring 0")
            && notes[1].contains("lowers")
            && notes[2].contains(&older),
        "{text}"
    );
    fleet.ringctl("update --ring 0 prerelease_version 17.11.0 --dry-run").success().omits("lowers");
}

#[test]
fn a_branch_is_previewed_against_main_and_with_mains_config() {
    let fleet = with_schema();
    fleet.git("checkout -q -b proposal");
    fleet.write("schema.yaml", "{}");
    let intent = "\u{feff}format: 1\r\naction:\r\n  update:\r\n    ring: 0\r\n    edits:\r\n      list:\r\n      - {set: replicas, value: 9}\r\n";
    fleet.write(".ringctl/changes/20270101-more-replicas.yaml", intent);
    fleet.commit();
    fleet.ringctl("preview").exits(1).says("maximum of 5");
}

#[test]
fn a_violation_that_the_change_causes_blocks_it() {
    let fleet = with_schema();
    fleet
        .ringctl("update --ring 0 replicas 9")
        .exits(1)
        .says("maximum of 5")
        .says("2 cells of ring 0");
    let id = fleet.author("update --ring 0 replicas 5");
    fleet.commit_edit("schema.yaml", "maximum: 5", "maximum: 4");
    let before = fleet.tip();
    fleet.ringctl("preview").exits(1).says("maximum of 4");
    fleet.ringctl("run").exits(1).says("maximum of 4");
    assert_eq!((fleet.tip(), fleet.waits_for(&id)), (before, "error".into()));
}

#[test]
fn an_older_violation_only_warns() {
    let fleet = with_schema();
    fleet.commit_edit("rings/0/cell-01.json", "cell-01", "far-too-long");
    fleet.ringctl("validate").exits(1).says("rings/0/cell-01.json");
    fleet.ringctl("validate rings/0/cell-02.json").success();
    fleet
        .ringctl("update --ring 0 replicas 3")
        .success()
        .says("warning: already breaks the schema");
    fleet.ringctl("run").success();
    assert_eq!(fleet.cells_at("replicas", 3).len(), 2);
}

#[test]
fn a_teams_validator_runs_when_authoring_and_before_the_commit() {
    let fleet = with_tenctl();
    fleet
        .ringctl("update --ring 0 replicas 9")
        .exits(1)
        .says("./tenctl validate")
        .says("\"replicas\": 9");
    fleet.author("update --ring 0 replicas 8");
    fleet.commit_edit("tenctl", "9", "8");
    fleet.ringctl("run").exits(1).says("\"replicas\": 8");
    assert!(fleet.cells_at("replicas", 8).is_empty());
}

#[test]
fn a_validators_older_complaint_warns_and_hides_no_new_one() {
    let fleet = with_tenctl();
    fleet.commit_edit("rings/0/cell-01.json", "cell-01", "retired");
    fleet.ringctl("validate").exits(1).says("retired");
    fleet
        .ringctl("update --ring 0 replicas 3")
        .success()
        .says("already refuses rings/0/cell-01.json");
    fleet.ringctl("update --cell cell-01 replicas 9").exits(1).says("refuses the edited");
}

#[test]
fn a_models_own_schema_is_found_through_schema_urls() {
    let fleet = Fleet::with_config(
        &[1],
        "",
        "[validate]\nschema_urls = { 'https://example.com/s/' = 'schema/' }\n",
    );
    fleet.write(
        "schema/v1/tenant.json",
        r#"{"properties": {"replicas": {"$ref": "../count.json"}}}"#,
    );
    fleet.write("schema/count.json", r#"{"maximum": 5}"#);
    fleet.commit_edit(
        "rings/0/cell-01.json",
        "{",
        "{\"$schema\": \"https://example.com/s/v1/tenant.json\",",
    );
    fleet.ringctl("update --ring 0 replicas 6").exits(1).says("maximum of 5");
    fleet.commit_edit("rings/0/cell-01.json", "example.com", "example.org");
    fleet.ringctl("update --ring 0 replicas 6").success().says("is not checked");
}

#[test]
fn a_broken_file_stops_a_change_at_its_ring_and_no_sooner() {
    let fleet = Fleet::with_rings(&[1, 2]);
    fleet.commit_edit("rings/1/cell-03.json", "\"replicas\": 2,", "\"replicas\": 2");
    fleet.ringctl("cells").success().says("rings/1/cell-03.json");
    fleet
        .ringctl("update --ring 0 --through all replicas 3")
        .success()
        .says("rings/1/cell-03.json");
    fleet.ringctl("run").exits(1).says("rings/1/cell-03.json");
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-01"]);

    fleet.commit_edit("rings/1/cell-03.json", "\"replicas\": 2", "\"replicas\": 2,");
    fleet.ringctl("run").success();
    assert_eq!(fleet.cells_at("replicas", 3).len(), 3);
}

#[test]
fn secrets_are_masked_wherever_values_are_shown() {
    let fleet = Fleet::with_config(
        &[1],
        "",
        "[[stage]]\nname = 's'\ncommand = ['sh', '-c', 'cat $RINGCTL_MODEL; exit 1']\n",
    );
    fleet.configure_fleet("secret_fields = ['smtp.password']");
    fleet.commit_edit(
        "rings/0/cell-01.json",
        "\"replicas\"",
        "\"smtp\": {\"password\": \"hunter1\"},\n  \"replicas\"",
    );
    let id = fleet.author("update --ring 0 smtp.password hunter2");
    for line in [
        "preview",
        "preview --diff",
        "preview --format json",
        "status",
        "get smtp",
        "run",
        &format!("show {id}"),
        "log",
    ] {
        fleet.ringctl(line).prints("********").omits("hunter");
    }
    assert!(!fleet.git("log").contains("hunter"));
}

#[test]
fn the_forecast_gives_each_step_its_earliest_time() {
    let fleet = Fleet::with_config(&[1, 4], "steps = [50, 100]\nwait = '1h'\nsoak = '1d'", "");
    let id = fleet.author("update --ring 0 replicas 3");
    let steps = fleet.json(&format!("show {id}"))["forecast"]["steps"].clone();
    let at = |step: usize| {
        steps[step]["earliest"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second()
    };
    assert_eq!((at(1) - at(0), at(2) - at(1)), (86_400, 3600));
    assert_eq!(
        [&steps[0]["assumes"], &steps[1]["assumes"], &steps[2]["assumes"]],
        [&json!(null), &json!("promote"), &json!(null)]
    );
    assert_eq!(steps[2]["cells"], json!(["cell-04", "cell-05"]));
}
