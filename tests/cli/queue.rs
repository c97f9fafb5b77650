//! Many changes at once: who goes, who waits, and why.

use serde_json::json;

use crate::kit::{CHECK, Fleet, STAGE, eventually};

/// The changes whose stages ran on a cell, in order.
fn order(fleet: &Fleet, cell: &str) -> Vec<String> {
    let own = fleet.lines("stages").into_iter().filter(|line| line.starts_with(cell));
    own.map(|line| line.split(' ').nth(1).unwrap().to_owned()).collect()
}

fn set(fleet: &Fleet, ring: usize, cell: &str, field: &str) {
    fleet.commit_edit(&format!("rings/{ring}/{cell}.json"), "{", &format!("{{\n  {field},"));
}

#[test]
fn a_free_ring_goes_to_the_highest_priority_then_the_oldest() {
    let fleet = Fleet::with_config(&[1], "", STAGE);
    let ask = |priority: &str, field: &str| {
        fleet.author(&format!("update --ring 0 --priority {priority} --create {field} 1"))
    };
    let (low, first, second, high) =
        (ask("low", "a"), ask("3", "b"), ask("normal", "c"), ask("high", "d"));
    assert_eq!(fleet.waits_for(&first), "ring-busy");
    fleet.ringctl("run").success();
    assert_eq!(order(&fleet, "cell-01"), [high, first, second, low]);
}

#[test]
fn a_hotfix_overtakes_an_older_deployment_which_then_never_downgrades_a_cell() {
    let fleet = Fleet::with_config(&[1, 4], "steps = [50, 100]\nwait = '1h'", STAGE);
    let older = fleet.author("update --ring 0 --through all prerelease_version 17.5.0");
    fleet.ringctl("run").success();
    let hotfix =
        fleet.author("update --ring 0 --through all --priority critical prerelease_version 17.5.1");
    fleet.ringctl("run").success();
    assert_eq!(fleet.cells_at("prerelease_version", "17.5.1"), ["cell-01", "cell-02", "cell-03"]);

    for id in [&older, &hotfix] {
        fleet.ringctl(&format!("promote {id} --now")).success();
    }
    fleet.ringctl("run").success();
    assert_eq!(fleet.cells_at("prerelease_version", "17.5.1").len(), 5);
    assert_eq!(order(&fleet, "cell-05"), [hotfix]);
    assert_eq!(fleet.state(&older), "superseded");
}

#[test]
fn a_change_keeps_its_ring_through_its_waits_while_other_rings_move() {
    let fleet = Fleet::with_config(&[1, 2], "steps = [50, 100]", "");
    fleet.author("update --ring 1 replicas 3");
    fleet.ringctl("run").success();
    let next =
        fleet.author("update --ring 0 --through all --priority high instrumentor_version 43");
    fleet.ringctl("run").success();
    assert_eq!(fleet.cells_at("instrumentor_version", "43"), ["cell-01"]);
    assert_eq!(fleet.waits_for(&next), "ring-busy");
}

#[test]
fn a_change_that_is_partly_overtaken_stops_and_names_both() {
    let fleet = Fleet::with_rings(&[1]);
    let older = fleet.author("update --ring 0 --priority low replicas 3 instrumentor_version 43");
    let younger = fleet.author("update --ring 0 replicas 4");
    fleet.ringctl("run").exits(1).says(&older).says(&younger).says("`replicas`");
    assert_eq!(
        (fleet.value("cell-01", "replicas"), fleet.value("cell-01", "instrumentor_version")),
        (json!(4), json!("42.4.5"))
    );
    fleet.ringctl(&format!("cancel {older}")).success();
}

#[test]
fn appends_do_not_collide() {
    let fleet = Fleet::with_rings(&[1]);
    fleet.author("update --ring 0 --priority low --append features a");
    fleet.author("update --ring 0 --append features b");
    fleet.ringctl("run").success();
    assert_eq!(fleet.value("cell-01", "features"), json!(["search", "b", "a"]));
}

#[test]
fn skip_superseded_runs_only_the_newest_deployment_in_its_ring() {
    let fleet = Fleet::with_config(&[1, 1], "", STAGE);
    fleet.commit_edit("ringctl.toml", "name = \"1\"", "name = \"1\"\nskip_superseded = true");
    let ids = ["1", "2", "3"]
        .map(|n| fleet.author(&format!("update --ring 0 prerelease_version 18.{n}")));
    fleet.ringctl("run").success();
    ids.iter().for_each(|id| drop(fleet.ringctl(&format!("promote {id}")).success()));
    fleet.ringctl("run").success();
    assert_eq!(
        (order(&fleet, "cell-01"), order(&fleet, "cell-02")),
        (ids.to_vec(), ids[2..].to_vec())
    );
    assert_eq!(ids.map(|id| fleet.state(&id)), ["superseded", "superseded", "done"]);
}

#[test]
fn a_pending_cell_takes_only_a_younger_change_of_its_kind_that_rewrites_it() {
    let fleet = Fleet::with_config(&[1], "", STAGE);
    fleet.flag("fail-cell-01", true);
    let broken = fleet.author("update --ring 0 prerelease_version 17.5.0");
    fleet.ringctl("run").exits(1);
    fleet.flag("fail-cell-01", false);
    let config = fleet.author("update --ring 0 --priority critical replicas 3");
    fleet.ringctl("run").success().prints("cell-01 has an edit of");
    assert_eq!(fleet.waits_for(&config), "pending-cell");

    let fix = fleet.author("update --ring 0 prerelease_version 17.5.1");
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&broken), "superseded");
    assert_eq!(order(&fleet, "cell-01"), [broken, fix, config]);
}

#[test]
fn a_ring_in_which_no_cell_passed_it_is_left_only_by_promotion() {
    let fleet = Fleet::with_rings(&[1, 1]);
    fleet.author("quarantine cell-01 --reason x");
    let id = fleet.author("update --ring 0 --through all replicas 3");
    fleet.ringctl("run").success();
    assert_eq!((fleet.waits_for(&id), fleet.cells_at("replicas", 3)), ("witness".into(), vec![]));
    fleet.ringctl("promote").success();
    fleet.ringctl("run").success();
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-02"]);
}

#[test]
fn after_start_and_key() {
    let fleet = Fleet::with_config(&[1], "", STAGE);
    let first = fleet.author("update --ring 0 --priority low --key build-7 --create waf 1");
    assert_eq!(fleet.author("update --ring 0 --key build-7 replicas 9"), first);
    let second =
        fleet.author(&format!("update --ring 0 --priority critical --after {first} waf 2"));
    let later = fleet.author("update --ring 0 --start 'in 2 hours' replicas 3");
    assert_eq!(
        (fleet.waits_for(&second), fleet.waits_for(&later)),
        ("after".into(), "start".into())
    );
    fleet.ringctl("run").success();
    assert_eq!(fleet.author("update --ring 0 --key build-7 replicas 9"), first);
    assert_eq!(order(&fleet, "cell-01"), [first, second]);
}

#[test]
fn ten_cells_go_one_two_five_ten() {
    let fleet = Fleet::with_config(&[10], "steps = [10, 25, 50, 100]", "");
    let id = fleet.author("update --ring 0 replicas 3");
    for reached in [1, 2, 5] {
        fleet.ringctl("run").success();
        fleet.ringctl("run").success();
        assert_eq!(
            (fleet.cells_at("replicas", 3).len(), fleet.waits_for(&id)),
            (reached, "timer".into())
        );
        fleet.ringctl("promote --now").success();
    }
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
    fleet.ringctl("log").success().prints("--now");
}

#[test]
fn max_step_splits_a_step() {
    let fleet = Fleet::with_config(&[5], "max_step = 2", "");
    let id = fleet.author("update --ring 0 replicas 3");
    let steps = fleet.json(&format!("show {id}"))["forecast"]["steps"].clone();
    assert_eq!(
        steps
            .as_array()
            .unwrap()
            .iter()
            .map(|step| step["cells"].as_array().unwrap().len())
            .collect::<Vec<_>>(),
        [2, 2, 1]
    );
}

#[test]
fn canaries_go_first_and_max_tier_holds_the_rest() {
    let fleet = Fleet::with_config(&[4], "wait = 0", STAGE);
    fleet.configure_fleet("tiers = { '*-04' = 10, 'cell-0[13]' = 90 }");
    set(&fleet, 0, "cell-03", "\"tier\": 10");
    let id = fleet.author("update --ring 0 --max-tier 10 replicas 3");
    fleet.ringctl("run").success().prints("tier 50");
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-03", "cell-04"]);

    fleet.ringctl(&format!("promote {id} --tier 5")).exits(1).says("only widens");
    fleet.ringctl("promote").success();
    fleet.ringctl("run").success();
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-02", "cell-03", "cell-04"]);
    fleet.ringctl("promote --tier 100").success();
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn a_tier_that_is_opened_late_keeps_the_wait_under_only_too() {
    let fleet = Fleet::with_config(&[2, 1], "", STAGE);
    fleet.configure_fleet("tiers = { 'cell-0[13]' = 10 }");
    fleet.author("freeze --ring 1 --reason x");
    let id = fleet.author("update --ring 0 --through all --only --max-tier 10 replicas 3");
    fleet.ringctl("run").success();
    fleet.ringctl(&format!("promote {id} --tier 50")).success();
    fleet.ringctl("run").success();
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-01"]);
    assert_eq!(fleet.waits_for(&id), "timer");
}

#[test]
fn a_tier_out_of_range_names_its_file() {
    let fleet = Fleet::with_rings(&[1]);
    set(&fleet, 0, "cell-01", "\"tier\": 101");
    for line in ["validate", "update --ring 0 replicas 3"] {
        fleet.ringctl(line).exits(1).says("rings/0/cell-01.json").says("0 to 100");
    }
}

#[test]
fn filters_choose_cells_when_the_step_starts() {
    let fleet = Fleet::with_rings(&[4]);
    fleet.configure_fleet("tag_field = 'role'");
    set(&fleet, 0, "cell-02", "\"role\": \"canary\"");
    fleet.author("update --ring 0 --tag canary replicas 3");
    fleet.author("update --ring 0 --where tenant_id=cell-03 replicas 4");
    fleet.author("update --ring 0 --from 2 replicas 5");
    fleet.ringctl("run").success().says("its filters left out 2 cells");
    assert_eq!([1, 2, 3, 4].map(|n| fleet.value(&format!("cell-0{n}"), "replicas")), [5, 3, 4, 5]);
}

#[test]
fn the_hash_takes_in_the_deployment_fields_and_a_tag_if_there_is_one() {
    let fleet = Fleet::with_rings(&[4]);
    set(&fleet, 0, "cell-02", "\"tag\": \"\"");
    set(&fleet, 0, "cell-03", "\"tag\": \"canary\"");
    fleet.commit_edit("rings/0/cell-04.json", "17.4.0", "17.4.1");
    let cells = fleet.json("cells")["cells"].clone();
    let hashes = [0, 1, 2, 3].map(|n| cells[n]["hash"].as_str().unwrap());
    // printf 'prerelease_version\000%s\000' 17.4.0 | sha256sum
    assert_eq!(hashes[..2], ["fea2d930cfb1"; 2]);
    assert!(hashes[2] != hashes[0] && hashes[3] != hashes[0] && hashes[2] != hashes[3]);
}

#[test]
fn a_paused_change_is_stepped_by_hand() {
    let fleet = Fleet::with_config(&[4], "max_step = 1\nwait = '1h'", "");
    let id = fleet.author("update --ring 0 replicas 3");
    let after = |line: &str| {
        fleet.ringctl(line).success();
        fleet.ringctl("run").success();
        (fleet.cells_at("replicas", 3).len(), fleet.waits_for(&id))
    };
    assert_eq!(after("status"), (1, "timer".into()));
    assert_eq!(after("pause"), (1, "paused".into()));
    assert_eq!(after("resume"), (2, "timer".into()));
    assert_eq!(after("pause"), (2, "paused".into()));
    assert_eq!(after("promote"), (3, "paused".into()));
    assert_eq!(after("promote").0, 4);
}

#[test]
fn a_timer_is_the_same_instant_for_every_engine() {
    let fleet = Fleet::with_config(&[1, 1], "soak = '1h'", "");
    let id = fleet.author("update --ring 0 --through all replicas 3");
    fleet.ringctl("run").success();
    let waiting = fleet.json(&format!("show {id}"))["waiting"].clone();
    assert_eq!(waiting["reason"], "soak");
    for mode in ["--wait", "--watch"] {
        let engine = fleet.spawn(&format!("run {mode}"));
        eventually("the engine sleeps", || engine.stderr().contains("soak ends"));
    }
    assert_eq!(fleet.json(&format!("show {id}"))["waiting"], waiting);
}

#[test]
fn run_wait_sleeps_through_timers_and_stops_at_a_failure() {
    let fleet = Fleet::with_config(&[4], "max_step = 1\nwait = '200ms'", CHECK);
    fleet.flag("sick-cell-03", true);
    fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run --wait").exits(1);
    assert_eq!(fleet.cells_at("replicas", 3).len(), 3);
}

#[test]
fn a_freeze_stops_new_steps_until_it_is_lifted_or_overridden() {
    let fleet = Fleet::with_rings(&[1, 1]);
    fleet.author("freeze --ring 1 --until 2h --reason 'year end'");
    let held = fleet.author("update --ring 0 --through all replicas 3");
    let urgent = fleet.author("update --ring 1 --override-freeze CVE prerelease_version 17.4.1");
    fleet.ringctl("run").success().prints("year end");
    assert_eq!((fleet.waits_for(&held), fleet.state(&urgent)), ("freeze".into(), "done".into()));
    assert!(fleet.json(&format!("show {held}"))["waiting"]["until"].is_string());
    fleet.author("unfreeze --ring 1");
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&held), "done");
}

#[test]
fn an_override_does_not_answer_a_later_freeze() {
    let fleet = Fleet::with_rings(&[1]);
    let id = fleet.author("update --ring 0 --override-freeze CVE replicas 3");
    fleet.author("freeze --reason incident");
    assert_eq!(fleet.waits_for(&id), "freeze");
    fleet.ringctl("promote --override-freeze 'this is the fix'").success();
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn a_window_closes_its_rings() {
    let hour = jiff::Timestamp::now().in_tz("Asia/Tokyo").unwrap().hour();
    let window = format!(
        "[[window]]\nkind = 'deny'\nrings = [1]\nstart = '0 {hour} * * *'\nduration = '3h'\ntime_zone = 'Asia/Tokyo'\n"
    );
    let fleet = Fleet::with_config(&[1, 1], "", &window);
    let id = fleet.author("update --ring 0 --through all replicas 3");
    fleet.ringctl("run").success();
    assert_eq!((fleet.waits_for(&id), fleet.cells_at("replicas", 3).len()), ("window".into(), 1));
    let change = fleet.json(&format!("show {id}"));
    assert_eq!(change["forecast"]["steps"][0]["earliest"], change["waiting"]["until"]);
}

#[test]
fn only_promoters_open_a_ring() {
    let fleet = Fleet::with_rings(&[1, 1]);
    fleet.commit_edit("ringctl.toml", "name = \"1\"", "name = \"1\"\npromoters = ['lead']");
    fleet.ringctl("update --ring 0 --through all replicas 3").exits(1).says("lead");
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl(&format!("promote {id}")).exits(1).says("lead");
    fleet.git("config user.email lead@example.invalid");
    fleet.ringctl(&format!("promote {id}")).success();
}

#[test]
fn wait_gives_a_pipeline_the_result() {
    let fleet = Fleet::with_config(&[1, 1], "", STAGE);
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl(&format!("wait {id} --timeout 0")).exits(1).says("timed out");
    let (reach, outer) =
        (fleet.spawn(&format!("wait {id}")), fleet.spawn(&format!("wait {id} --ring 1")));
    fleet.ringctl("run").success();
    reach.finish().success();

    fleet.flag("fail-cell-02", true);
    fleet.ringctl("promote").success();
    fleet.ringctl("run").exits(1);
    outer.finish().exits(1).says("cell-02 failed");
    fleet.ringctl(&format!("wait {id} --ring 0")).success();
}
