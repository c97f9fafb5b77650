//! Several apps over the same cells.

use serde_json::{Value, json};

use crate::kit::Fleet;

/// Logs `app cell`, fails on a flag, and notes it if another stage runs on the cell meanwhile.
const STAGE: &str = r#"
[[stage]]
name = "deploy"
command = ["sh", "-c", '''
mkdir "$SCRATCH/busy-$RINGCTL_CELL" || echo "$RINGCTL_CELL" >> "$SCRATCH/overlaps"
echo "$RINGCTL_APP $RINGCTL_CELL" >> "$SCRATCH/stages"
sleep 0.05; rmdir "$SCRATCH/busy-$RINGCTL_CELL"
test ! -e "$SCRATCH/fail-$RINGCTL_APP-$RINGCTL_CELL"''']
"#;

pub const CELLS: [(&str, &str); 3] = [("0", "dev"), ("1", "eu"), ("1", "us")];

/// Each cell has its own model, one for each of three apps in another tree, and a file in a third.
pub fn fleet(each_ring: &str, rest: &str) -> Fleet {
    let fleet = Fleet::empty();
    let layout = r#"format = 1
[fleet]
models = ["rings/{ring}/{cell}.yaml", "apps/{app}/values-{cell}.yaml"]
files = ["clusters/{cell}/**"]
shared = ["base/{app}/{ring}/**", "common/{ring}.yaml", "global.yaml"]
deployment_fields = ["image"]
"#;
    let rings =
        ["0", "1"].map(|ring| format!("[[ring]]\nname = '{ring}'\nwait = 0\n{each_ring}\n"));
    fleet.write("ringctl.toml", &format!("{layout}{}{STAGE}{rest}", rings.concat()));
    for (ring, cell) in CELLS {
        fleet.write(&format!("rings/{ring}/{cell}.yaml"), &format!("region: {cell}\n"));
        fleet.write(&format!("clusters/{cell}/net/dns.yaml"), "ttl: 60\n");
        for app in ["api", "db", "web"] {
            fleet.write(&format!("apps/{app}/values-{cell}.yaml"), "image: v1\nreplicas: 1\n");
        }
        fleet.write(&format!("base/web/{ring}/base.yaml"), "cpu: 1\nflags: []\n");
        fleet.write(&format!("common/{ring}.yaml"), "log: info\n");
    }
    fleet.write("global.yaml", "owner: sre\n");
    fleet.commit();
    fleet
}

fn image(fleet: &Fleet, app: &str, cell: &str) -> String {
    let text = fleet.read(&format!("apps/{app}/values-{cell}.yaml"));
    text.lines().next().unwrap().trim_start_matches("image: ").to_owned()
}

pub fn staged(fleet: &Fleet) -> Vec<String> {
    let mut lines = fleet.lines("stages");
    lines.sort();
    lines
}

#[test]
fn three_apps_roll_out_at_once_and_never_run_two_stages_on_a_cell() {
    let fleet = fleet("", "");
    let ids = ["api", "db", "web"].map(|app| {
        fleet.author(&format!("update --app {app} --ring 0 --through all image {app}2"))
    });
    fleet.ringctl("run").success();
    assert_eq!(ids.map(|id| fleet.state(&id)), ["done"; 3]);
    assert_eq!((staged(&fleet).len(), fleet.lines("overlaps")), (9, Vec::new()));
    assert_eq!([image(&fleet, "db", "us"), image(&fleet, "web", "us")], ["db2", "web2"]);
    fleet.ringctl("drift").success();
}

#[test]
fn one_apps_soak_or_failure_holds_up_only_that_app() {
    let fleet = fleet("soak = '1h'", "");
    fleet.flag("fail-db-dev", true);
    let [api, _, api_again, db_again, web] =
        ["api image v2", "db image v2", "api replicas 2", "db replicas 2", "web image v2"]
            .map(|what| fleet.author(&format!("update --ring 0 --app {what}")));
    let release = fleet.author("update --ring 0 --app api --app web replicas 5");
    fleet.ringctl("run").exits(1);
    let waits = [&api, &api_again, &db_again, &web, &release].map(|id| fleet.waits_for(id));
    assert_eq!(waits, ["soak", "ring-busy", "pending-cell", "soak", "ring-busy"]);
}

#[test]
fn a_release_gives_each_cell_all_its_apps_in_one_step_and_is_reverted_as_one() {
    let fleet = fleet("max_step = 1", "");
    let id = fleet.carry_out("update --app web --app api --ring 1 image v2");
    let events = fleet.json(&format!("show {id}"))["events"].clone();
    let steps = events.as_array().unwrap().iter().filter(|event| event["action"] == "step");
    let steps: Vec<&Value> = steps.map(|event| &event["reason"]).collect();
    assert_eq!(steps, [&json!("ring 1: eu"), &json!("ring 1: us")]);
    assert_eq!(staged(&fleet), ["api eu", "api us", "web eu", "web us"]);
    fleet.carry_out(&format!("revert {id}"));
    assert_eq!([image(&fleet, "api", "eu"), image(&fleet, "web", "us")], ["v1", "v1"]);
}

#[test]
fn the_app_may_be_left_out_only_where_one_fits() {
    let fleet = fleet("", "");
    fleet.ringctl("update --ring 0 image v2").exits(2).says("3 apps fit: api, db and web");
    fleet.ringctl("update --ring 0 --app wbe image v2").exits(2).says("did you mean `web`");
    fleet.commit_edit("apps/db/values-dev.yaml", "replicas", "disk: 1\nreplicas");
    fleet.carry_out("update --ring 0 --only disk 2");
    fleet.carry_out("update --ring 0 --only region local");
    assert_eq!(staged(&fleet), ["db dev", "default dev"]);
}

#[test]
fn a_quarantine_covers_every_app_and_the_restore_brings_all_that_they_missed_in_order() {
    let fleet = fleet("", "");
    fleet.configure_fleet("quarantine_dir = 'aside'");
    fleet.carry_out("quarantine us --reason lag");
    assert_eq!(fleet.read("aside/us/web.yaml"), "image: v1\nreplicas: 1\n");
    for what in ["web image v2", "api image v2", "web image v3"] {
        fleet.carry_out(&format!("update --ring 1 --app {what}"));
    }
    assert_eq!(fleet.json("status")["quarantined"][0]["behind"], 3);
    let id = fleet.carry_out("restore us");
    let on_it: Vec<_> =
        fleet.lines("stages").into_iter().filter(|line| line.ends_with(" us")).collect();
    assert_eq!(
        (fleet.state(&id), on_it),
        ("done".into(), ["web us", "api us", "web us"].map(Into::into).to_vec())
    );
    assert_eq!(["api", "db", "web"].map(|app| image(&fleet, app, "us")), ["v2", "v1", "v3"]);
    assert_eq!(fleet.json("status")["quarantined"], json!([]));
}

#[test]
fn a_freeze_of_one_app_holds_no_other_and_one_app_can_be_let_out_of_a_whole_freeze() {
    let fleet = fleet("", "");
    fleet.carry_out("freeze --app db --reason migration");
    let [db, web] =
        ["db", "web"].map(|app| fleet.carry_out(&format!("update --ring 1 --app {app} image v2")));
    assert_eq!((fleet.waits_for(&db), fleet.state(&web)), ("freeze".into(), "done".into()));
    fleet.ringctl("unfreeze --app web").exits(1).says("no freeze holds web");

    fleet.carry_out("freeze --reason holiday");
    let api = fleet.author("update --ring 1 --app api image v2");
    fleet.carry_out("unfreeze --app db");
    assert_eq!((fleet.state(&db), fleet.waits_for(&api)), ("done".into(), "freeze".into()));
}

#[test]
fn stages_checks_windows_and_deployment_fields_can_be_for_some_apps() {
    let rest = r#"
[app."d*"]
deployment_fields = ["replicas"]
[[stage]]
name = "migrate"
apps = ["db"]
command = ["sh", "-c", 'echo "$RINGCTL_APP $RINGCTL_KIND ${RINGCTL_MODEL##*/apps/}" >> "$SCRATCH/migrated"']
[[check]]
name = "up"
apps = ["web"]
command = ["sh", "-c", 'echo "$0" >> "$SCRATCH/checked"', "{{ app }} {{ model.image }}"]
[[window]]
kind = "deny"
apps = ["api"]
start = "* * * * *"
duration = "1m"
"#;
    let fleet = fleet("", rest);
    let [api, ..] = ["api", "db", "web"]
        .map(|app| fleet.carry_out(&format!("update --ring 0 --only --app {app} replicas 2")));
    assert_eq!(fleet.waits_for(&api), "window");
    assert_eq!(fleet.lines("migrated"), ["db deployment db/values-dev.yaml"]);
    assert_eq!(fleet.lines("checked"), ["web v1"]);
}

#[test]
fn a_shared_check_that_fails_stops_every_change_on_the_cell_and_reverts_none() {
    let check = "[[check]]\nname = 'up'\ntimeout = '1s'\ncommand = ['sh', '-c', 'test ! -e \"$SCRATCH/sick\"']\n";
    let fleet = fleet("soak = '1h'\non_failure = 'revert'", check);
    let api = fleet.carry_out("update --ring 0 --app api image v2");
    fleet.flag("sick", true);
    let web = fleet.author("update --ring 0 --app web image v2");
    fleet.ringctl("run").exits(1);
    fleet.ringctl(&format!("show {api}")).success().prints(&format!("may also be {web}"));
    fleet.ringctl(&format!("show {web}")).success().prints(&format!("may also be {api}"));
    assert_eq!([&api, &web].map(|id| fleet.state(id)), ["failed"; 2]);
    assert_eq!([image(&fleet, "api", "dev"), image(&fleet, "web", "dev")], ["v2", "v2"]);
}

#[test]
fn an_app_takes_its_tier_and_its_filters_from_the_cells_own_model() {
    let fleet = fleet("", "");
    fleet.commit_edit("rings/1/us.yaml", "region", "tier: 10\nregion");
    fleet.carry_out("update --ring 1 --app web --max-tier 10 image v2");
    fleet.carry_out("update --ring 1 --app db --where region=eu image v2");
    assert_eq!(fleet.lines("stages"), ["web us", "db eu"]);
}

#[test]
fn a_cell_is_added_moved_and_removed_with_its_files_in_every_tree() {
    let fleet = fleet("", "");
    fleet.carry_out("update --ring 0 --only --app web image v2");
    fleet.carry_out("cell add ap --ring 1 --from eu region ap");
    let own =
        |fleet: &Fleet| fleet.git("ls-files :/*/ap.yaml :/*-ap.yaml :/clusters/ap").lines().count();
    assert_eq!((own(&fleet), fleet.read("rings/1/ap.yaml")), (5, "region: ap\n".into()));
    assert_eq!(staged(&fleet), ["api ap", "db ap", "default ap", "web ap", "web dev"]);

    let id = fleet.carry_out("cell move ap --ring 0");
    assert_eq!(
        (fleet.state(&id), own(&fleet), image(&fleet, "web", "ap")),
        ("done".into(), 5, "v2".into())
    );
    assert_eq!(fleet.read("rings/0/ap.yaml"), "region: ap\n");
    fleet.ringctl("drift").success();

    fleet.carry_out("cell remove ap");
    assert_eq!(own(&fleet), 0);
}

#[test]
fn a_cells_paths_must_agree_on_its_ring() {
    let fleet = Fleet::empty();
    fleet.write("ringctl.toml", "format = 1\nfleet.models = '{ring}/{app}/{cell}.yaml'\n[[ring]]\nname = 'dev'\n[[ring]]\nname = 'prod'\n");
    for path in ["prod/web/eu", "prod/db/eu", "dev/api/eu", "dev/api/lab"] {
        fleet.write(&format!("{path}.yaml"), "image: v1\n");
    }
    fleet.commit();
    fleet.ringctl("validate").exits(1).says("dev/api/eu.yaml disagrees with prod/db/eu.yaml");
    fleet.carry_out("update --app api --ring dev image v2");
    assert_eq!(
        [fleet.read("dev/api/eu.yaml"), fleet.read("dev/api/lab.yaml")],
        ["image: v1\n", "image: v2\n"]
    );
}

#[test]
fn the_ledger_has_one_file_for_each_app_and_each_write_once() {
    let fleet = fleet("", "");
    fleet.carry_out("update --ring 0 --through all --app web replicas 7");
    fleet.carry_out("update --ring 1 --app web --where region=eu image v2");
    let writes = fleet.read(".ringctl/ledger/writes/web.json");
    fleet.carry_out("update --ring 1 --app db image v2");
    assert_eq!(writes, fleet.read(".ringctl/ledger/writes/web.json"));
    assert_eq!(writes.matches("\"replicas\"").count(), 1, "{writes}");
}

#[test]
fn an_app_that_comes_to_a_cell_in_quarantine_catches_up_too() {
    let fleet = fleet("", "");
    fleet.carry_out("quarantine us --reason lag");
    for cell in ["eu", "us"] {
        fleet.write(&format!("apps/new/values-{cell}.yaml"), "image: v1\n");
    }
    fleet.commit();
    fleet.carry_out("update --ring 1 --app new image v2");
    fleet.carry_out("restore us");
    assert_eq!(image(&fleet, "new", "us"), "v2");
}

#[test]
fn a_new_cells_edits_go_to_the_models_that_have_their_fields_and_a_file_tells_its_app() {
    let fleet = fleet("", "");
    fleet.commit_edit("apps/db/values-eu.yaml", "replicas", "host: eu\nreplicas");
    fleet.carry_out("cell add ap --ring 1 --from eu host ap");
    assert!(fleet.read("apps/db/values-ap.yaml").contains("host: ap"));
    fleet.carry_out("update --ring 0 --file clusters/{cell}/net/dns.yaml ttl 5");
    assert_eq!(fleet.read("clusters/dev/net/dns.yaml"), "ttl: 5\n");
}

#[test]
fn a_forecast_plays_the_other_apps_changes_that_it_waits_for() {
    let fleet = Fleet::empty();
    let config =
        "format = 1\n[fleet]\nmodels = 'rings/{ring}/{cell}/{app}.json'\n[[ring]]\nname = '0'\n";
    fleet.write("ringctl.toml", config);
    for app in ["api", "db", "web"] {
        fleet.write(&format!("rings/0/eu/{app}.json"), "{\"replicas\": 1}\n");
    }
    fleet.commit();
    let db = fleet.author("update --app db --ring 0 replicas 2");
    let api = fleet.author(&format!("update --app api --ring 0 --after {db} replicas 2"));
    let web = fleet.author(&format!("update --app web --ring 0 --after {api} replicas 2"));
    assert_eq!(fleet.json(&format!("show {web}"))["forecast"]["ends"], "done");
}
