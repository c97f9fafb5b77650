//! Filters, symlinks, submodules and names that are not text.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use crate::kit::{Fleet, model};

/// The cells a and b in ring 0, and c in ring 1, each with a folder.
fn with_folders() -> Fleet {
    let fleet = Fleet::empty();
    let rings = "[[ring]]\nname = 0\n[[ring]]\nname = 1\n";
    fleet.write(
        "ringctl.toml",
        &format!("format = 1\n[fleet]\nmodels = 'r/{{ring}}/{{cell}}/m.yaml'\n{rings}"),
    );
    ["0/a", "0/b", "1/c"]
        .iter()
        .for_each(|cell| fleet.write(&format!("r/{cell}/m.yaml"), "v: old\n"));
    fleet
}

fn commit_submodule(fleet: &Fleet, path: &str) {
    fleet.write(
        ".gitmodules",
        &format!("[submodule \"chart\"]\n\tpath = {path}\n\turl = ../chart\n"),
    );
    fleet.commit();
    std::fs::create_dir(fleet.root.join(path)).unwrap();
    fleet.git(&format!("update-index --add --cacheinfo 160000,{},{path}", "1".repeat(40)));
    fleet.commit();
}

#[test]
fn a_model_behind_a_filter_is_refused_by_the_filters_name() {
    let fleet = Fleet::with_rings(&[1, 1]);
    fleet.write(".gitattributes", "[attr]big filter=lfs\n*.json big\n");
    fleet.write("rings/0/.gitattributes", "*.json -filter\n");
    fleet.commit();
    let refusal = "rings/1/cell-02.json is behind the git filter `lfs`";
    fleet.ringctl("validate").exits(1).says(refusal).omits("cell-01");
    // It is main's attributes that count.
    fleet.write(".gitattributes", "");
    fleet.ringctl("update --ring 0 --through all replicas 3").says(refusal);
    fleet.ringctl("run").says(refusal);
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-01"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_model_whose_name_is_not_utf8_is_named_and_refused() {
    let fleet = Fleet::with_rings(&[1]);
    std::fs::write(fleet.root.join(OsStr::from_bytes(b"rings/0/caf\xe9.json")), model("x"))
        .unwrap();
    fleet.commit();
    for line in ["validate", "update --ring 0 replicas 3"] {
        fleet.ringctl(line).exits(1).says(r"rings/0/caf\xe9.json is not UTF-8");
    }
}

#[test]
fn a_link_in_place_of_a_cells_folder_is_reported_and_carries_no_change_to_another_ring() {
    let fleet = with_folders();
    symlink("../0/a", fleet.root.join("r/1/live")).unwrap();
    commit_submodule(&fleet, "r/1/apart");
    fleet
        .ringctl("validate")
        .exits(1)
        .says("r/1/live is a symlink")
        .says("r/1/apart is a submodule");
    fleet.ringctl("update --ring 0 v new").exits(1).says("two rings at once");
    fleet.configure_fleet("exclude = ['r/1/live', 'r/1/apart']");
    fleet.ringctl("validate").success();
}

#[test]
fn symlinks_scripts_and_submodules_are_added_moved_and_removed_with_their_cell() {
    let fleet = with_folders();
    fleet.write("common.tf", "shared");
    fleet.script("r/0/a/run.sh", "true");
    symlink("../../../common.tf", fleet.root.join("r/0/a/common.tf")).unwrap();
    symlink("../../0/a/run.sh", fleet.root.join("r/0/a/own.sh")).unwrap();
    commit_submodule(&fleet, "r/0/a/chart");
    for line in ["cell add d --ring 0 --from a", "cell move a --ring 1"] {
        fleet.author(line);
        fleet.ringctl("run").success();
    }
    let modes = |folder: &str| {
        fleet.git(&format!("ls-tree --format=%(objectmode) main {folder}/")).replace('\n', " ")
    };
    for folder in ["r/0/d", "r/1/a"] {
        assert_eq!(modes(folder), "160000 120000 100644 120000 100755");
        assert_eq!(fleet.read(&format!("{folder}/common.tf")), "shared");
        assert_eq!(fleet.git(&format!("show main:{folder}/own.sh")), "run.sh");
        assert!(fleet.read(".gitmodules").contains(&format!("path = {folder}/chart")));
    }
    fleet.author("cell remove a");
    fleet.ringctl("run").success();
    assert_eq!([modes("r/0/a"), modes("r/1/a"), fleet.read("common.tf")], ["", "", "shared"]);
    let listed = fleet.git("config --file .gitmodules --list");
    assert_eq!(
        listed,
        "submodule.r/0/d/chart.path=r/0/d/chart\nsubmodule.r/0/d/chart.url=../chart"
    );
}

#[test]
fn a_move_that_would_break_a_symlink_is_refused() {
    let fleet = with_folders();
    fleet.write("r/0/ring.tf", "");
    symlink("../ring.tf", fleet.root.join("r/0/a/ring.tf")).unwrap();
    fleet.commit();
    fleet.ringctl("cell move a --ring 1").exits(1).says("would lead to r/1/ring.tf");
}

#[test]
fn a_relative_ref_means_the_file_at_that_path_whatever_the_schemas_id() {
    for head in [
        r#""$id": "https://example.com/s/cell/m.json""#,
        r#""$id": "https://example.com/m.json""#,
        r#""$id": "urn:example:m""#,
        r#""$schema": "http://json-schema.org/draft-04/schema#", "id": "https://example.com/m.json""#,
    ] {
        let fleet = Fleet::with_config(&[1], "", "[validate]\nschema = 's/cell/m.json'\n");
        let properties =
            r#""properties": {"replicas": {"$ref": "../common/n.json#/definitions/n"}}"#;
        fleet.write("s/cell/m.json", &format!("{{{head}, {properties}}}"));
        let onward = r#"{"$id": "https://example.org/n.json", "definitions": {"n": {"$ref": "../max.json"}}}"#;
        fleet.write("s/common/n.json", onward);
        fleet.write("s/max.json", r#"{"maximum": 5}"#);
        fleet.commit();
        fleet.ringctl("validate").success();
        fleet.ringctl("update --ring 0 replicas 6").exits(1).says("maximum of 5");
    }
}
