//! ringctl among a team's branches, clones and uncommitted work.

mod odd_files;
mod remotes;
mod times;

use crate::kit::{Fleet, STAGE, model};

#[test]
fn a_change_rolls_out_from_a_shallow_clone() {
    let fleet = Fleet::with_config(&[1, 2], "", STAGE).with_remote();
    let id =
        fleet.clone_as("author", "--depth 1").author("update --ring 0 --through all replicas 3");
    fleet.clone_as("engine", "--depth 1").ringctl("run").success();
    assert_eq!(fleet.cells_at("replicas", 3).len(), 3);
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn uncommitted_work_is_never_touched_or_committed() {
    for fleet in [Fleet::with_rings(&[1, 1]), Fleet::with_rings(&[1, 1]).with_remote()] {
        fleet.write("staged.txt", "mine");
        fleet.git("add staged.txt");
        fleet.write("rings/0/draft.json", &model("draft"));
        fleet.write("rings/1/cell-02.json", "half typed");
        let status = fleet.git("status --porcelain");
        fleet.author("update --ring 0 replicas 3");
        fleet.ringctl("run").success();
        assert_eq!(fleet.git("status --porcelain"), status);
        assert!(fleet.read("rings/0/cell-01.json").contains("\"replicas\": 3"));
        assert_eq!(fleet.read("rings/0/draft.json"), model("draft"));
    }
}

#[test]
fn a_local_edit_in_the_way_stops_a_commit_to_the_checked_out_main() {
    let fleet = Fleet::with_rings(&[1]);
    fleet.author("update --ring 0 replicas 3");
    fleet.write("rings/0/cell-01.json", "half typed");
    let before = fleet.tip();
    fleet.ringctl("run").exits(1).says("rings/0/cell-01.json").says("stash");
    assert_eq!((fleet.tip(), fleet.read("rings/0/cell-01.json")), (before, "half typed".into()));
}

#[test]
fn with_a_remote_a_local_edit_only_keeps_the_work_tree_behind() {
    let fleet = Fleet::with_rings(&[1]).with_remote();
    fleet.author("update --ring 0 replicas 3");
    fleet.write("rings/0/cell-01.json", "half typed");
    fleet.ringctl("run").success().says("stays behind");
    assert_eq!(
        (fleet.value("cell-01", "replicas"), fleet.read("rings/0/cell-01.json")),
        (3.into(), "half typed".into())
    );
}

#[test]
fn another_branch_is_left_alone_and_its_config_is_not_used() {
    let fleet = Fleet::with_rings(&[1]);
    fleet.git("checkout -q -b mine");
    fleet.commit_edit("ringctl.toml", "name = \"0\"", "name = \"canary\"");
    let mine = fleet.git("rev-parse HEAD");
    fleet.ringctl("update --ring 0 replicas 3").success().says("differs from the one on main");
    fleet.ringctl("run").success();
    assert_eq!(
        (fleet.git("rev-parse HEAD"), fleet.git("status --porcelain")),
        (mine, String::new())
    );
    assert_eq!(fleet.value("cell-01", "replicas"), 3);
}

#[test]
fn main_in_another_work_tree_is_brought_along() {
    let fleet = Fleet::with_rings(&[1]);
    fleet.git("worktree add -q -b side ../side");
    fleet.ringctl("-C ../side/rings update --ring 0 replicas 3").success();
    fleet.ringctl("-C ../side run").success();
    assert!(fleet.read("rings/0/cell-01.json").contains("\"replicas\": 3"));
    assert_eq!(fleet.git("status --porcelain"), "");
}

#[test]
fn git_settings_choose_the_branch_and_the_remote() {
    let fleet = Fleet::with_rings(&[1]).with_remote();
    let main = fleet.tip();
    fleet.git("remote rename origin fleet");
    fleet.git("remote add origin /nowhere");
    fleet.git("checkout -q -b live");
    fleet.write(
        "ringctl.toml",
        &(fleet.read("ringctl.toml") + "[git]\nbranch = 'live'\nremote = 'fleet'\n"),
    );
    fleet.git("commit -qam live");
    fleet.git("push -q fleet live");
    fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").success();
    let remote = format!("-C {}", fleet.remote().display());
    assert!(
        fleet.git(&format!("{remote} show live:rings/0/cell-01.json")).contains("\"replicas\": 3")
    );
    assert_eq!(fleet.git(&format!("{remote} rev-parse main")), main);
}

#[test]
fn a_second_environment_has_its_own_cells_and_queue() {
    let fleet = Fleet::with_rings(&[1]);
    fleet.write("staging/a.json", &model("a"));
    fleet.ringctl("--config staging.toml init --models 'staging/{cell}.json'").success();
    fleet.commit();
    fleet.author("update --ring 0 replicas 4");
    fleet.author("--config staging.toml update --ring 0 replicas 3");
    fleet.ringctl("--config staging.toml run").success();
    assert_eq!(
        (fleet.value("a", "replicas"), fleet.value("cell-01", "replicas")),
        (3.into(), 2.into())
    );
    assert!(fleet.root.join(".ringctl-staging/history").exists());
}

#[test]
fn offline_reads_what_was_last_fetched() {
    let fleet = Fleet::with_rings(&[1]).with_remote();
    std::fs::remove_dir_all(fleet.remote()).unwrap();
    fleet.ringctl("cells").exits(3).says("--offline");
    fleet.ringctl("cells --offline").success().prints("cell-01");
}

#[test]
fn no_repository_and_no_identity_are_each_one_clear_error() {
    let fleet = Fleet::with_rings(&[1]);
    fleet.ringctl("-C ../scratch status").exits(2).says("not a git repository");
    let before = fleet.tip();
    fleet.git("config --global --unset user.email");
    fleet.ringctl("update --ring 0 replicas 3").exits(2).says("git config --global user.email");
    fleet.ringctl("status").success();
    assert_eq!(fleet.tip(), before);
}

#[test]
fn ten_changes_authored_at_once_from_ten_clones_all_land_in_order() {
    let fleet = Fleet::with_config(&[2, 8], "", STAGE).with_remote();
    let clones: Vec<_> = (0..10).map(|n| fleet.clone_as(&format!("author-{n}"), "")).collect();
    let authors: Vec<_> = (0..)
        .zip(&clones)
        .map(|(n, clone)| {
            clone.spawn(&format!("update --ring 0 --through all --create field{n} {n}"))
        })
        .collect();
    authors.into_iter().for_each(|author| drop(author.finish().success()));
    let landed = fleet.git(&format!(
        "log --reverse --format='%(trailers:key=Ringctl-Change,valueonly)' {}",
        fleet.tip()
    ));
    let landed: Vec<_> =
        landed.split_whitespace().map(|id| id.rsplit('-').next().unwrap()).collect();
    assert_eq!(landed.len(), 10);

    fleet.ringctl("run").success();
    let stages = fleet.lines("stages");
    for cell in 1..=10 {
        let own = stages.iter().filter(|line| line.starts_with(&format!("cell-{cell:02}")));
        assert_eq!(own.map(|line| line.split(' ').nth(1).unwrap()).collect::<Vec<_>>(), landed);
        assert_eq!(fleet.cells_at(&format!("field{}", cell - 1), cell - 1).len(), 10);
    }
}
