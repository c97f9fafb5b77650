//! A hint is followed as it is printed, and does what it says. A likely slip gets one.

use crate::kit::{CHECK, Fleet, Ran, STAGE, Stream};

/// The arguments of each command that a hint ends in.
fn commands(ran: &Ran) -> Vec<String> {
    let hints = ran.stderr.lines().filter(|line| line.contains("hint: "));
    hints.filter_map(|hint| Some(hint.split_once(": ringctl ")?.1.to_owned())).collect()
}

#[track_caller]
fn each_is_accepted(fleet: &Fleet, ran: &Ran) {
    let commands = commands(ran);
    assert!(commands.len() > 1, "{}", ran.stderr);
    for command in commands {
        fleet.ringctl(&format!("{command} --dry-run")).success();
    }
}

#[test]
fn the_parts_of_a_mixed_dry_run_write_nothing_either() {
    let fleet = Fleet::with_rings(&[1]);
    let refused =
        fleet.ringctl("update --ring 0 --dry-run prerelease_version 18 replicas 8").exits(1);
    let parts = commands(&refused);
    assert_eq!(parts.len(), 2);
    for part in parts {
        fleet.ringctl(&part).success();
    }
    fleet.ringctl("status").prints("no change is under way");
}

#[test]
fn the_parts_of_a_mixed_change_are_held_back_as_the_whole_was() {
    let fleet = Fleet::with_rings(&[1]);
    let line = "update --ring 0 --start 2h --priority low --key k --message=-why prerelease_version 18 replicas 8";
    let parts = commands(&fleet.ringctl(line).exits(1));
    let ids: Vec<_> = parts.iter().map(|part| fleet.author(part)).collect();
    let found = ids.iter().map(|id| {
        let shown = fleet.json(&format!("show {id}"));
        let words = [
            &shown["kind"],
            &shown["priority"],
            &shown["waiting"]["reason"],
            &shown["events"][0]["reason"],
        ];
        words.map(|word| word.as_str().unwrap()).join(" ")
    });
    assert_eq!(found.collect::<Vec<_>>(), ["deployment low start -why", "config low start -why"]);
}

#[test]
fn every_way_out_of_a_failure_is_accepted_and_names_the_cell_that_failed() {
    let fleet = Fleet::with_config(&[3], "parallel = 1", STAGE);
    fleet.flag("fail-cell-02", true);
    let id = fleet.author("update --ring 0 replicas 3");
    for line in ["run", &format!("cancel {id}"), &format!("promote {id}")] {
        each_is_accepted(&fleet, &fleet.ringctl(line).exits(1).says("quarantine cell-02"));
    }
    fleet.author("quarantine cell-02 --reason lag");
    fleet.author("update --cell cell-02 tenant_id other");
    each_is_accepted(&fleet, &fleet.ringctl("run").exits(1));
}

#[test]
fn a_revert_that_fails_too_is_not_said_to_have_worked() {
    let fleet = Fleet::with_config(&[1, 1], "on_failure = 'revert'", CHECK);
    fleet.flag("sick-cell-02", true);
    let id = fleet.author("update --ring 0 --through all replicas 3");
    let ran =
        fleet.ringctl("run").exits(1).says("and so did its revert").omits("has been reverted");
    assert_eq!(
        ran.stderr.matches(&format!(" revert {id} \"replicas → 3\"\n")).count(),
        1,
        "{}",
        ran.stderr
    );
    each_is_accepted(&fleet, &ran);
    each_is_accepted(&fleet, &fleet.ringctl(&format!("cancel {id}")).exits(1));
}

#[test]
fn the_command_for_a_frozen_change_opens_its_ring_and_no_other() {
    let fleet = Fleet::with_rings(&[1, 1, 1]);
    fleet.author("freeze --reason incident --until 1d");
    let id = fleet.author("update --ring 0 --through all replicas 3");
    fleet
        .ringctl("status")
        .prints("next: ringctl run --wait")
        .prints("→ ringctl unfreeze --ring 0");
    fleet.ringctl("unfreeze --ring 0").success().says("lifts the freeze on ring 0");
    fleet.ringctl("run").success();
    assert_eq!((fleet.cells_at("replicas", 3).len(), fleet.waits_for(&id)), (1, "freeze".into()));
    let left = fleet.json("status")["freezes"].as_array().unwrap().clone();
    assert_eq!(left.iter().map(|freeze| &freeze["ring"]).collect::<Vec<_>>(), ["1", "2"]);
    assert!(left.iter().all(|freeze| freeze["reason"] == "incident" && !freeze["until"].is_null()));

    fleet.ringctl("unfreeze").success().says("freeze on ring 1").says("freeze on ring 2");
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn an_update_to_a_value_that_was_set_by_hand_ends_its_drift() {
    let fleet = Fleet::with_rings(&[2]);
    fleet.author("update --ring 0 replicas 4");
    fleet.ringctl("run").success();
    fleet.commit_edit("rings/0/cell-02.json", "\"replicas\": 4", "\"replicas\": 7");
    fleet.commit_cell("0", "late");
    fleet.ringctl("drift").exits(1).prints("cell-02").prints("late");
    fleet.author("update --cell cell-02 replicas 7");
    fleet.author("update --cell late replicas 2");
    fleet.ringctl("run").success();
    fleet.ringctl("drift").success();
    fleet.ringctl("update --cell cell-02 replicas 7").success().says("nothing to do");
}

#[test]
fn a_blocked_change_says_how_to_get_out_and_a_cell_is_not_added_twice() {
    let fleet = Fleet::with_rings(&[1]);
    let add = "cell add new --ring 0 --from cell-01";
    let id = fleet.author(add);
    fleet.ringctl(add).exits(1).says(&format!("{id} is adding new already"));
    fleet.commit_cell("0", "new");
    fleet
        .ringctl("status")
        .prints("hint: choose another name")
        .prints(&format!("next: ringctl cancel {id}"));
}

#[test]
fn the_engine_comes_next_when_it_has_work_and_not_another_changes_promotion() {
    let fleet = Fleet::with_config(&[1, 1], "", CHECK);
    let ids = ["replicas 3", "prerelease_version 18"]
        .map(|edit| fleet.author(&format!("update --ring 0 {edit}")));
    fleet.ringctl("run").success();
    fleet.ringctl(&format!("promote {}", ids[0])).success();
    assert!(fleet.ringctl("status").stdout.ends_with("next: ringctl run\n"));
}

#[test]
fn a_setting_that_guards_nothing_is_pointed_out() {
    let fleet = Fleet::with_rings(&[1]);
    fleet.ringctl("validate").success().omits("warning");
    fleet
        .configure_fleet("deployment_fields = ['prerelese_version']\nunique_fields = ['tenantid']");
    let commands = [("validate", Stream::Stderr), ("doctor", Stream::Stdout)];
    for (command, stream) in commands {
        let ran = fleet.ringctl(command).success();
        ran.has(stream, "did you mean `prerelease_version`")
            .has(stream, "did you mean `tenant_id`");
    }
    fleet.commit_edit("ringctl.toml", ".json", ".yml");
    for (command, stream) in
        commands.into_iter().chain([("update --ring 0 replicas 3", Stream::Stderr)])
    {
        fleet.ringctl(command).exits(1).has(stream, "nothing matches `rings/{ring}/{cell}.yml`");
    }
}

#[test]
fn a_mistyped_filter_repair_or_command_is_named() {
    let fleet = Fleet::with_rings(&[1]);
    fleet.author("quarantine cell-01 --reason lag");
    fleet.commit_edit(
        "rings/0/cell-01.json",
        "\"replicas\": 2",
        "\"replicas\": 5, \"tag\": \"canary\"",
    );
    for (line, meant) in [
        ("update --ring 0 --tag canry replicas 3", "canary"),
        ("update --ring 0 --where tenantid=x replicas 3", "tenant_id"),
        ("restore cell-01 --keep replica", "replicas"),
        ("rollback", "ringctl revert"),
        ("unquarantine cell-01", "ringctl restore"),
        ("cell list", "ringctl cells"),
    ] {
        fleet.ringctl(line).says(&format!("did you mean `{meant}`?"));
    }
}
