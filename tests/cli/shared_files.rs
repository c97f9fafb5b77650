//! A file that a ring's cells read together is written once, in one step for all of them.

use crate::apps::{fleet, staged};
use crate::kit::Fleet;

const BASE: &str = "--file base/{app}/{ring}/base.yaml";

#[test]
fn it_is_one_step_whatever_the_tiers_and_percentages_and_is_edited_once() {
    let fleet = fleet("max_step = 1", "");
    fleet.commit_edit("apps/web/values-us.yaml", "image", "tier: 90\nimage");
    let id = fleet.carry_out(&format!("update --ring 0 --through all {BASE} --append flags fast"));
    assert_eq!(fleet.read("base/web/1/base.yaml"), "cpu: 1\nflags: [fast]\n");
    assert_eq!(staged(&fleet), ["web dev", "web eu", "web us"]);
    fleet.ringctl(&format!("show {id}")).success().prints("step: ring 1: eu and us");
    fleet.ringctl("drift").success();

    fleet.carry_out(&format!("revert {id}"));
    assert_eq!(
        (fleet.read("base/web/1/base.yaml"), staged(&fleet).len()),
        ("cpu: 1\nflags: []\n".into(), 6)
    );
}

#[test]
fn without_an_app_in_its_path_every_app_reads_it() {
    let fleet = fleet("", "");
    fleet.carry_out("update --ring 0 --file common/{ring}.yaml log debug");
    assert_eq!(staged(&fleet), ["api dev", "db dev", "default dev", "web dev"]);
    assert_eq!(fleet.read("common/1.yaml"), "log: info\n");
}

#[test]
fn a_quarantined_reader_is_named_before_anything_is_written() {
    let fleet = fleet("", "");
    fleet.carry_out("quarantine us --reason lag");
    fleet
        .ringctl(&format!("update --dry-run --ring 1 {BASE} cpu 2"))
        .success()
        .prints("us reads this file and is in quarantine");
    let id = fleet.carry_out(&format!("update --ring 1 {BASE} cpu 2"));
    assert_eq!((fleet.waits_for(&id), staged(&fleet).len()), ("readers".into(), 0));
    fleet.ringctl("status").prints(&format!("ringctl promote {id} --include us"));
    assert!(fleet.read("base/web/1/base.yaml").starts_with("cpu: 1"));

    fleet.carry_out(&format!("promote {id} --include us"));
    assert_eq!(
        (fleet.state(&id), staged(&fleet)),
        ("done".into(), vec!["web eu".into(), "web us".into()])
    );
}

#[test]
fn a_reader_that_a_filter_leaves_out_holds_it_until_it_is_included() {
    let fleet = fleet("", "");
    let id = fleet.carry_out(&format!("update --ring 1 --where region=eu {BASE} cpu 2"));
    fleet.ringctl("status").prints("us is left out by the filters");
    fleet.ringctl(&format!("cancel {id}")).success();
    let id =
        fleet.carry_out(&format!("update --ring 1 --where region=eu --include us {BASE} cpu 2"));
    assert_eq!(fleet.state(&id), "done");
    fleet.ringctl(&format!("revert {id} --cell eu")).exits(1).says("no cell can go back alone");
}

#[test]
fn a_reader_that_a_revert_passes_by_runs_its_stages_when_it_is_restored() {
    let fleet = fleet("", "");
    let id = fleet.carry_out(&format!("update --ring 1 {BASE} cpu 2"));
    fleet.carry_out("quarantine us --reason lag");
    fleet.carry_out(&format!("revert {id}"));
    fleet.carry_out("restore us");
    assert_eq!(staged(&fleet), ["web eu", "web eu", "web us", "web us"]);
    assert!(fleet.read("base/web/1/base.yaml").starts_with("cpu: 1"));
}

#[test]
fn a_hotfix_in_it_outlasts_an_older_change() {
    let fleet = fleet("", "");
    let id = fleet.carry_out(&format!("update --ring 0 {BASE} cpu 2"));
    fleet.commit_edit("base/web/1/base.yaml", "cpu: 1", "cpu: 7");
    fleet.carry_out(&format!("promote {id} --ring 1"));
    assert!(fleet.read("base/web/1/base.yaml").starts_with("cpu: 7"));
}

#[test]
fn one_that_several_rings_read_is_refused() {
    let fleet = fleet("", "");
    fleet.ringctl("update --ring 0 --file global.yaml owner dba").exits(1).says("ordinary MR");
    assert_eq!(fleet.json("status")["changes"].as_array().unwrap().len(), 0);
}

#[test]
fn a_ring_without_a_cell_has_its_file_written_and_is_no_witness() {
    let fleet = fleet("", "");
    fleet.carry_out("cell remove dev");
    let id = fleet.carry_out(&format!("update --ring 0 --through all {BASE} cpu 2"));
    assert_eq!((fleet.waits_for(&id), staged(&fleet).len()), ("witness".into(), 0));
    assert!(fleet.read("base/web/0/base.yaml").starts_with("cpu: 2"));
    fleet.carry_out(&format!("revert {id}"));
    assert!(fleet.read("base/web/0/base.yaml").starts_with("cpu: 1"));
}

#[test]
fn an_app_that_has_only_shared_files_is_run_by_the_whole_ring_or_by_its_cells() {
    let fleet = fleet("", "[app.mesh]\ncells = ['e*']\n");
    for app in ["dns", "mesh"] {
        fleet.write(&format!("base/{app}/1/base.yaml"), "cpu: 1\n");
    }
    fleet.commit();
    for app in ["dns", "mesh"] {
        fleet.carry_out(&format!("update --ring 1 --app {app} {BASE} cpu 2"));
    }
    assert_eq!(staged(&fleet), ["dns eu", "dns us", "mesh eu"]);
    fleet.ringctl("update --ring 1 --app dns cpu 3").exits(1).says("the app dns has no model");
}

#[test]
fn a_ring_can_list_a_file_whose_path_does_not_name_it() {
    let fleet = Fleet::with_rings(&[1, 2]);
    fleet.commit_edit("ringctl.toml", "name = \"1\"", "name = \"1\"\nshared = ['stable.yaml']");
    fleet.write("stable.yaml", "version: 1\n");
    fleet.commit();
    let id = fleet.carry_out("update --ring 1 --file stable.yaml version 2");
    assert_eq!(
        (fleet.state(&id), fleet.read("stable.yaml")),
        ("done".into(), "version: 2\n".into())
    );
    fleet.ringctl(&format!("show {id}")).prints("2/2").omits("app");
}

#[test]
fn a_revert_follows_the_file_wherever_its_readers_have_gone() {
    for leave in ["quarantine dev --reason lag", "cell move dev --ring 1", "cell remove dev"] {
        let fleet = fleet("", "");
        let id = fleet.carry_out(&format!("update --ring 0 --only {BASE} cpu 2"));
        fleet.carry_out(leave);
        let revert = fleet.carry_out(&format!("revert {id}"));
        assert_eq!(fleet.state(&revert), "done");
        assert!(fleet.read("base/web/0/base.yaml").starts_with("cpu: 1"), "{leave}");
    }
}

#[test]
fn a_hand_edit_of_it_leaves_its_readers_unreconciled() {
    let fleet = fleet("", "");
    fleet.carry_out(&format!("update --ring 1 {BASE} cpu 2"));
    fleet.ringctl("status").omits("unreconciled");
    fleet.commit_edit("base/web/1/base.yaml", "cpu: 2", "cpu: 3");
    fleet.ringctl("status").prints("unreconciled").prints("eu").omits("dev");
}

#[test]
fn a_revert_of_it_does_not_hide_a_hotfix_on_a_reader_that_it_passes_by() {
    let fleet = fleet("", "");
    let shared = fleet.carry_out(&format!("update --ring 1 {BASE} cpu 2"));
    let older = fleet.carry_out("update --app web --ring 0 image v2");
    fleet.flag("fail-web-us", true);
    let failed = fleet.author("update --app web --cell us replicas 2");
    fleet.ringctl("run").exits(1);
    fleet.flag("fail-web-us", false);

    fleet.author(&format!("revert {shared}"));
    fleet.commit_edit("apps/web/values-us.yaml", "v1", "v7");
    fleet.ringctl("run").success();
    assert!(fleet.read("base/web/1/base.yaml").starts_with("cpu: 1"));
    fleet.carry_out(&format!("retry {failed}"));
    fleet.carry_out(&format!("promote {older}"));
    assert!(fleet.read("apps/web/values-eu.yaml").starts_with("image: v2"));
    assert!(fleet.read("apps/web/values-us.yaml").starts_with("image: v7"));
}
