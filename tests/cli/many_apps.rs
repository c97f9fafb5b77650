//! What people and scripts read in a fleet with apps: narrowed, folded, and fit to be pasted.

use serde_json::{Value, json};

use crate::apps::fleet;
use crate::kit::{Fleet, Ran};
use crate::pty::{DOWN, Terminal};

const SCREEN: usize = 24;
const BASE: &str = "--file base/{app}/{ring}/base.yaml";

/// Thirty apps, each with its own image, on two rings of three cells.
fn crowded() -> Fleet {
    let fleet = Fleet::empty();
    let config = r#"format = 1
[fleet]
models = "rings/{ring}/{cell}/{app}.yaml"
deployment_fields = ["image"]
[[ring]]
name = "0"
[[ring]]
name = "1"
[[stage]]
name = "deploy"
command = ["sh", "-c", 'test "$RINGCTL_APP" != app-17']
"#;
    fleet.write("ringctl.toml", config);
    for (cell, app) in (0..6).flat_map(|cell| (10..40).map(move |app| (cell, app))) {
        let image = if (cell, app) == (4, 33) { "hotfix".into() } else { format!("v{app}") };
        let path = format!("rings/{}/c{cell}/app-{app}.yaml", cell / 3);
        fleet.write(&path, &format!("image: {image}\nreplicas: 1\n"));
    }
    fleet.commit();
    fleet
}

#[track_caller]
fn on_one_screen(fleet: &Fleet, line: &str) -> Ran {
    let ran = fleet.ringctl(line).success();
    assert!(ran.stdout.lines().count() <= SCREEN, "too high:\n{}", ran.stdout);
    ran
}

#[track_caller]
fn paste(fleet: &Fleet, command: &str) {
    fleet.carry_out(command.strip_prefix("ringctl ").unwrap());
}

fn next(fleet: &Fleet) -> String {
    let text = fleet.ringctl("status").success().stdout;
    text.lines().find_map(|line| line.strip_prefix("next: ")).expect(&text).to_owned()
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn cells_and_get_fold_what_is_the_same_and_name_what_is_odd() {
    let fleet = crowded();
    on_one_screen(&fleet, "cells").prints("differs in hash from its ring: app-33 on c4");
    on_one_screen(&fleet, "get image").prints("! app-33 on c4: hotfix").prints("20 more apps");
    on_one_screen(&fleet, "get replicas").prints("30 apps").omits("!");
    assert_eq!(fleet.ringctl("cells -v").success().stdout.lines().count(), 181);
    fleet.ringctl("get image -v").success().prints("v39");
    fleet.commit_edit("rings/0/c1/app-20.yaml", "image", "[image");
    on_one_screen(&fleet, "cells").prints("unreadable: app-20 on c1");
}

#[test]
fn a_failed_change_stands_out_of_a_long_queue() {
    let fleet = crowded();
    let ids = (10..20).map(|app| fleet.author(&format!("update --app app-{app} --ring 0 image x")));
    let ids = Vec::from_iter(ids);
    fleet.ringctl("run").exits(1);
    let ran = on_one_screen(&fleet, "status").prints("and 6 more, waiting (promotion)");
    assert!(ran.stdout.lines().nth(1).unwrap().starts_with(&ids[7]), "{}", ran.stdout);
    fleet.ringctl("status -v").prints(&ids[9]).omits("more, waiting");
    on_one_screen(&fleet, "cells").prints("pending: app-17 on c0");
    let changes = &fleet.json("status --app app-17")["changes"];
    assert_eq!(column(changes, "app"), json!(["app-17"]));
    let failure = &changes[0]["failures"][0];
    assert_eq!(failure["app"], "app-17");
    assert!(["c0", "c1", "c2"].contains(&failure["cell"].as_str().unwrap()), "{failure}");
}

#[test]
fn a_release_counts_cells_and_its_preview_is_folded_across_apps() {
    let fleet = crowded();
    let apps: String = (10..40).map(|app| format!(" --app app-{app}")).collect();
    let id = fleet.author(&format!("update{apps} --ring 0 replicas 2"));
    on_one_screen(&fleet, &format!("preview {id}"))
        .prints("edits 30 apps on 6 cells")
        .prints("3 cells: 30 apps on c0, c1, c2");
    let change = fleet.json(&format!("show {id}"));
    assert_eq!((column(&change["rings"], "total"), change.get("app")), (json!([3, 3]), None));
    assert_eq!(change["forecast"]["steps"][0]["cells"][0], "c0");
    let preview = fleet.json(&format!("preview {id}"));
    let entry = &preview["rings"][0]["entries"][0];
    assert_eq!((&preview["cells"], &entry["app"]), (&json!(6), &json!("app-10")));
    assert_eq!(entry["cells"], json!(["c0", "c1", "c2"]));
    on_one_screen(&fleet, &format!("update{apps} --dry-run --ring 0 image new"))
        .prints("image: (various) → new")
        .prints("! app-33 on c4\n    image: hotfix → new");
    let unfolded = fleet.ringctl(&format!("update{apps} -v --dry-run --ring 0 image new"));
    unfolded.success().prints("image: v39 → new").omits("(various)");
}

#[test]
fn app_narrows_what_is_listed() {
    let fleet = fleet("", "");
    fleet.carry_out("update --app web --ring 0 image v2");
    fleet.carry_out("update --app db --ring 0 image v3");
    fleet.carry_out("freeze --app db --reason migration");
    let status = fleet.json("status --app web");
    assert_eq!(column(&status["changes"], "apps"), json!([["web"]]));
    assert_eq!(status["freezes"], json!([]));
    let cells = &fleet.json("cells --app web --app db --ring 0")["cells"];
    assert_eq!(
        [column(cells, "name"), column(cells, "app")],
        [json!(["dev", "dev"]), json!(["db", "web"])]
    );
    assert_eq!(
        column(&fleet.json("get image --app db")["cells"], "text"),
        json!(["v3", "v1", "v1"])
    );
    fleet.ringctl("log --app web").success().prints("v2").omits("v3").omits("migration");
    fleet.commit_edit("apps/db/values-dev.yaml", "v3", "v4");
    fleet.ringctl("drift --app web").success();
    fleet.ringctl("drift --app db").exits(1);
    fleet.ringctl("cells --app wbe").exits(2).says("no app `wbe`");
}

#[test]
fn get_reads_only_the_apps_that_have_the_field_or_the_file() {
    let fleet = fleet("", "");
    let apps = |what: &str| {
        let ran = fleet.ringctl(&format!("--format json get --ring 0 {what}")).success();
        column(&ran.omits("warning").json()["cells"], "app")
    };
    assert_eq!(apps("image"), json!(["api", "db", "web"]));
    assert_eq!(apps(&format!("cpu {BASE}")), json!(["web"]));
    assert_eq!(apps("ttl --file clusters/{cell}/net/dns.yaml"), json!(["default"]));
    assert_eq!(apps("log --file common/{ring}.yaml --app db"), json!(["db"]));
    fleet.ringctl("get replicsa").exits(1).says("`replicas`");
}

#[test]
fn the_commands_that_drift_and_status_offer_can_be_pasted() {
    let fleet = fleet("", "");
    fleet.carry_out("update --app web --ring 0 --through all image v2");
    fleet.carry_out("update --ring 0 --through all --file common/{ring}.yaml log debug");
    fleet.commit_edit("apps/web/values-eu.yaml", "v2", "v0");
    fleet.commit_edit("common/1.yaml", "debug", "warn");
    let drift = fleet.ringctl("--format json drift").exits(1).says("drift in 2 cells").json();
    let lines = drift["drift"].as_array().unwrap();
    assert_eq!((lines.len(), &lines[0]["shared"]["path"]), (2, &json!("common/1.yaml")));
    assert_eq!((&lines[1]["cell"], &lines[1]["app"]), (&json!("eu"), &json!("web")));
    lines.iter().for_each(|line| paste(&fleet, line["command"].as_str().unwrap()));
    fleet.ringctl("drift").success();

    fleet.commit_edit("apps/db/values-us.yaml", "replicas: 1", "replicas: 3");
    let status = fleet.json("status");
    assert_eq!(status["unreconciled"], json!(["us"]));
    assert_eq!(status["unreconciled_apps"], json!([{"cell": "us", "app": "db"}]));
    assert_eq!(next(&fleet), "ringctl reconcile us --app db");
    paste(&fleet, &next(&fleet));
    fleet.ringctl("status").omits("unreconciled");
}

#[test]
fn a_frozen_change_is_offered_the_unfreeze_of_its_own_app() {
    let fleet = fleet("", "");
    fleet.carry_out("freeze --ring 1 --reason sale");
    let id = fleet.carry_out("update --app web --ring 1 image v2");
    let unfreeze = "ringctl unfreeze --ring 1 --app web";
    fleet.ringctl("status").prints(&format!("→ {unfreeze}\n")).omits("next:");
    paste(&fleet, unfreeze);
    assert_eq!(fleet.state(&id), "done");
    fleet.ringctl("status").prints("frozen: every app but web in ring 1");
    assert_eq!(fleet.json("status")["freezes"][0]["except"], json!(["web"]));
}

#[test]
fn previews_name_a_shared_file_once_and_the_app_of_each_repair_and_replay() {
    let fleet = fleet("", "");
    let ran = fleet.ringctl("update --dry-run --ring 1 --file common/{ring}.yaml log debug");
    let text = ran.success().prints("api, db, default and web on eu, us").stdout;
    assert_eq!(text.matches("common/1.yaml: log: info → debug").count(), 1, "{text}");

    fleet.carry_out("quarantine us --reason lag");
    fleet.carry_out("update --app db --cell us replicas 9");
    let missed = fleet.carry_out("update --app api --ring 1 image v2");
    let held = fleet.carry_out(&format!("update --ring 1 {BASE} cpu 2"));
    let ran = fleet.ringctl("restore us --dry-run").success();
    ran.prints("db: replicas: 1 → 9").prints(&format!("api on us (replays {missed}"));
    assert_eq!(next(&fleet), "ringctl restore us");
    paste(&fleet, &next(&fleet));
    assert_eq!(fleet.state(&held), "done");
}

#[test]
fn update_asks_which_app_when_several_fit() {
    let fleet = fleet("", "");
    let terminal = Terminal::run(fleet.command("update --ring 0 image v2"));
    terminal.answers("Which app", &format!("{DOWN}\r")).answers("Go ahead?", "y\r").exits(0);
    let terminal = Terminal::run(fleet.command("update --ring 0 replicas"));
    let terminal = terminal.answers("Which app", "\r").answers("New value", "4\r");
    terminal.answers("Go ahead?", "y\r").exits(0);
    assert_eq!(column(&fleet.json("status")["changes"], "app"), json!(["db", "api"]));
}

#[test]
fn the_shell_completes_apps_and_readers() {
    let fleet = fleet("", "");
    let offered = |line: &str| {
        let mut command = fleet.command(&format!("-- ringctl {line}"));
        Ran::of(command.env("RINGCTL_COMPLETE", "fish")).success().stdout
    };
    assert_eq!(offered("status --app w"), "web\n");
    assert_eq!(offered("promote --include u"), "us\tring 1\n");
}

#[test]
fn a_fleet_without_apps_never_sees_the_word() {
    let fleet = Fleet::with_rings(&[1, 1]);
    let id = fleet.carry_out("update --ring 0 instrumentor_version 42.4.6");
    fleet.carry_out("freeze --reason sale");
    let (show, preview) = (format!("show {id}"), format!("preview {id}"));
    for line in ["status", "cells", "get instrumentor_version", "log", &show, &preview] {
        let json = fleet.ringctl(&format!("--format json {line}")).success();
        json.omits("\"app\"").omits("\"apps\"").omits("\"except\"").omits("\"shared\"");
        fleet.ringctl(line).success().omits("APP").omits("default");
    }
}
