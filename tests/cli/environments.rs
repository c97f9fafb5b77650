//! Several configs in one repository, each with a `state_dir` of its own.

use crate::kit::{Fleet, model};

/// Beside ringctl.toml, `file` has a cell of its own and the same `state_dir`.
fn add_config(fleet: &Fleet, file: &str, rest: &str) {
    let cell = file.replace(['/', '.'], "-");
    fleet.write(&format!("{cell}/0/{cell}.json"), &model(&cell));
    let models = format!("models = '{cell}/{{ring}}/{{cell}}.json'");
    fleet.write(file, &format!("format = 1\n[[ring]]\nname = '0'\n[fleet]\n{models}\n{rest}"));
    fleet.commit();
}

#[test]
fn a_second_config_with_the_same_state_dir_writes_nothing_and_the_first_still_works() {
    let fleet = Fleet::with_rings(&[2]);
    add_config(&fleet, "other.toml", "");
    fleet.author("update --ring 0 replicas 9");
    let tip = fleet.tip();
    for line in ["run", "status", "validate", "update --ring 0 replicas 3", "freeze --reason x"] {
        let ran = fleet.ringctl(&format!("--config other.toml {line}"));
        ran.exits(2).says("other.toml and ringctl.toml have the same `state_dir`");
    }
    assert_eq!(fleet.tip(), tip);
    fleet.author("quarantine cell-02 --reason lag");
    fleet.ringctl("run").success();
    assert_eq!(fleet.cells_at("replicas", 9), ["cell-01"]);

    fleet.commit_edit("ringctl.toml", "[fleet]", "[fleet");
    fleet.ringctl("--config other.toml run").exits(2).says("belongs to ringctl.toml");
    fleet.commit_edit("other.toml", "[fleet]", "[fleet]\nstate_dir = '.other'");
    fleet.author("--config other.toml update --ring 0 replicas 3");
    fleet.ringctl("--config other.toml run").success();
}

#[test]
fn the_state_stays_with_the_config_that_wrote_it_through_each_rename() {
    let fleet = Fleet::with_rings(&[1]);
    let id = fleet.author("update --ring 0 replicas 9");
    fleet.git("mv ringctl.toml live.toml");
    fleet.commit();
    fleet.author("--config live.toml freeze --reason audit");

    for newcomer in ["ringctl.toml", "envs/test.toml"] {
        add_config(&fleet, newcomer, "");
        fleet.ringctl(&format!("--config {newcomer} run")).exits(2).says("belongs to live.toml");
    }
    fleet.author("--config live.toml unfreeze");

    fleet.git("mv -f live.toml ringctl.toml");
    fleet.commit();
    fleet.ringctl("--config envs/test.toml run").exits(2).says("belongs to ringctl.toml");
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
    assert!(!fleet.root.join(".ringctl/config-path").exists());
}

#[test]
fn a_config_that_works_on_another_branch_may_use_the_same_folder_there() {
    let fleet = Fleet::with_rings(&[1]);
    add_config(&fleet, "staging.toml", "[git]\nbranch = 'staging'\n");
    add_config(&fleet, "other.toml", "[git]\nbranch = 'main'\n");
    fleet.git("branch staging");
    fleet.author("--config staging.toml update --ring 0 replicas 3");
    fleet.ringctl("--config other.toml run").exits(2).says("belongs to ringctl.toml");
}
