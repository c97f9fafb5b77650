//! What the pages and the metrics say.

use serde_json::Value;

use super::Server;
use crate::kit::{CHECK, Fleet, STAGE};

#[test]
fn an_idle_fleet_shows_its_versions_and_how_to_begin() {
    let fleet = Fleet::with_rings(&[1, 2]);
    let server = Server::start(&fleet, "serve");
    server.shows("/", "ringctl update --ring 0 prerelease_version VALUE");
    server.shows("/", "prerelease_version 17.4.0 17.4.0");
    server.shows("/changes", "No change has ended yet");
    server.shows("/cells?name=nothing", "No cell fits");
    server.shows("/cells/cell-1", "did you mean");
}

#[test]
fn another_clone_serves_what_status_says_and_writes_nothing() {
    let fleet = Fleet::with_config(&[1, 2], "", "[engine]\ninterval = \"200ms\"\n").with_remote();
    let viewer = fleet.clone_as("viewer", "");
    let server = Server::start(&viewer, "serve");
    server.shows("/", "No change is under way");
    let id = fleet.author("update --ring 0 prerelease_version 17.4.1");
    fleet.ringctl("run").success();
    let refs = fleet.git("ls-remote origin");
    server.comes_to_show("/", "the last one finished");
    server.comes_to_show("/", "Waiting for a person 1");
    server.shows("/", "17.4.1 17.4.0");
    server.shows(&format!("/changes/{id}"), "Step 2 2 cells after promote");
    server.shows(
        &format!("/changes/{id}"),
        "prerelease_version cell-01, cell-02 and cell-03 - 17.4.0 + 17.4.1",
    );
    server.shows("/cells/cell-02", "in step 2, with no wait, after promote");
    assert_eq!(
        serde_json::from_str::<Value>(&server.get("/api/status")).unwrap(),
        viewer.json("status")
    );
    assert_eq!(fleet.git("ls-remote origin"), refs);

    std::fs::rename(fleet.remote(), fleet.scratch("gone")).unwrap();
    server.comes_to_show("/", "This may be out of date");
    server.shows("/", "Waiting for a person 1");
}

#[test]
fn a_quarantined_cell_shows_what_it_has_missed() {
    let fleet = Fleet::with_rings(&[1, 2]);
    fleet.ringctl("quarantine cell-02 --reason 'replica lag'").success();
    fleet.carry_out("update --ring 0 --through all prerelease_version 17.4.1");
    let server = Server::start(&fleet, "serve");
    server.shows("/cells/cell-02", "not before the cell is restored");
    server.shows("/cells/cell-03", "Nothing: it has every change");
    server.shows("/cells/cell-03", "prerelease_version = 17.4.1 by");
    server.shows("/cells?state=quarantined", "1 cell");
    let metrics = server.get("/metrics");
    assert!(
        metrics.contains(
            "\nringctl_quarantine_start_timestamp_seconds{cell=\"cell-02\",ring=\"1\"} 1"
        )
    );
    assert!(
        metrics
            .contains("\nringctl_version_cells{app=\"default\",ring=\"1\",version=\"17.4.1\"} 1\n")
    );
    assert!(metrics.contains("\nringctl_engine_alive 0\n"));
}

#[test]
fn a_version_in_a_shared_file_counts_for_its_readers() {
    let fleet = Fleet::with_rings(&[1, 2]);
    fleet.configure_fleet("deployment_fields = [\"tag\"]\nshared = [\"base/{ring}.json\"]");
    fleet.write("base/0.json", "{\"tag\": \"v2\"}\n");
    fleet.write("base/1.json", "{\"tag\": \"v1\"}\n");
    fleet.commit();
    Server::start(&fleet, "serve").shows("/", "tag v2 v1");
}

#[test]
fn the_engine_shows_the_stage_that_runs_and_its_log_so_far() {
    let slow = "[[stage]]\nname = \"slow\"\ncommand = [\"sh\", \"-c\", '''echo half way\n\
        until [ -e \"$SCRATCH/go\" ]; do sleep 0.05; done''']\n";
    let fleet = Fleet::with_config(&[1], "", &format!("{STAGE}{slow}{CHECK}"));
    let page = format!("/changes/{}", fleet.author("update --ring 0 replicas 3"));
    let server = Server::start(&fleet, "run --watch");
    server.comes_to_show(&page, "slow on cell-01 half way");
    server.shows(&page, "configure passed slow running checks to come");
    fleet.flag("go", true);
    server.comes_to_show(&page, "configure passed slow passed checks passed");
}

#[test]
fn no_page_shows_a_secret_or_takes_text_for_markup() {
    let stage = "[[stage]]\nname = \"tell\"\n\
        command = [\"sh\", \"-c\", 'cat \"$RINGCTL_MODEL\"; echo \"<script> $RINGCTL_WEBHOOK_SECRET\"; exit 1']\n";
    let mut fleet = Fleet::with_config(&[1, 1], "", stage);
    fleet.env.push(("RINGCTL_WEBHOOK_SECRET".into(), "hook-hunter3".into()));
    fleet.configure_fleet("secret_fields = [\"password\"]");
    for path in ["rings/0/cell-01.json", "rings/1/cell-02.json"] {
        fleet.commit_edit(path, "\"replicas\"", "\"password\": \"old<&>hunter1\",\n  \"replicas\"");
    }
    fleet.commit_edit("rings/1/cell-02.json", "17.4.0", "at-old<&>hunter1");
    fleet.write(
        "rings/1/<i>.json",
        &crate::kit::model("odd")
            .replace("\"replicas\"", "\"password\": \"old<&>hunter1\", \"replicas\""),
    );
    fleet.commit();
    fleet.commit_edit("rings/0/cell-01.json", "17.4.0", r#"\"><script>\\"#);
    let id = fleet.author(
        "update --ring 0 password new-hunter2 instrumentor_version '<script>' -m '<script>'",
    );
    fleet.ringctl("run").exits(1);
    let server = Server::start(&fleet, "serve");
    let (change, log) =
        (format!("/changes/{id}"), format!("/changes/{id}/log?cell=cell-01&stage=tell"));
    for path in [
        "/",
        "/changes",
        &change,
        &log,
        "/cells",
        "/cells/cell-01",
        "/cells/cell-02",
        "/cells/%3Ci%3E",
        "/cells?name=%22%3E%3Cscript%3E",
    ] {
        let page = server.get(path);
        assert_eq!(server.code(path, ""), 200, "{path}");
        assert!(
            !page.contains("hunter") && !page.contains("<script>") && !page.contains("<i>"),
            "{path}: {page}"
        );
    }
    server.shows(&change, "password &lt;i&gt;, cell-01 and cell-02 - ******** + ********");
    server.shows(&log, "&lt;script&gt;");
    let metrics = server.get("/metrics");
    assert!(metrics.contains(r#"version="\"><script>\\"} 1"#), "{metrics}");
    for text in [metrics, server.get("/api/status"), server.get(&format!("{log}&raw=1"))] {
        assert!(!text.contains("hunter"), "{text}");
    }
}
