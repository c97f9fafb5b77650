//! Whose each file is, which document is read, and what chooses a cell's ring.

use serde_json::json;

use crate::kit::Fleet;

fn with(config: &str, files: &[(&str, &str)]) -> Fleet {
    let fleet = Fleet::empty();
    fleet.write("ringctl.toml", &format!("format = 1\n{config}"));
    files.iter().for_each(|(path, text)| fleet.write(path, text));
    fleet.commit();
    fleet
}

fn ring_of(fleet: &Fleet, name: &str) -> String {
    let cells = fleet.json("cells")["cells"].clone();
    let cell = cells.as_array().unwrap().iter().find(|cell| cell["name"] == name).unwrap();
    cell["ring"].as_str().unwrap().to_owned()
}

#[test]
fn two_patterns_that_give_a_file_two_owners_are_refused_and_nothing_is_written() {
    let files = [("c/a.yaml", "v: 1\n"), ("c/b.yaml", "v: 1\n"), ("links/a/b.yaml", "v: 1\n")];
    for patterns in [
        "models = 'c/{cell}.yaml'\nfiles = ['links/{cell}/*', 'links/*/{cell}.yaml']",
        "models = ['c/{cell}.yaml', 'links/{app}/{cell}.yaml', 'links/{cell}/{app}.yaml']",
    ] {
        let fleet = with(&format!("[fleet]\n{patterns}\n[[ring]]\nname = 0\n"), &files);
        let tip = fleet.tip();
        fleet
            .ringctl("update --ring 0 --app default v 2")
            .exits(2)
            .says("links/a/b.yaml has two owners");
        assert_eq!(fleet.tip(), tip);
    }
}

#[test]
fn a_file_that_cells_of_two_rings_would_edit_is_refused_and_an_unowned_one_warns() {
    let config = "[fleet]\nmodels = 'r/{ring}/{cell}.yaml'\nname = '{ring}-{cell}'\n[[ring]]\nname = 0\n[[ring]]\nname = 1\n";
    let paths = ["r/0/a.yaml", "r/1/a.yaml", "v/a.yaml", "v/0/a.yaml", "v/1/a.yaml"];
    let fleet = with(config, &paths.map(|path| (path, "v: 1\n")));
    fleet.ringctl("update --ring 0 --file v/{cell}.yaml v 2").exits(2).says("both 0-a and 1-a");
    let own = fleet.ringctl("update --ring 0 --file v/{ring}/{cell}.yaml v 2").success();
    own.says("files = [\"v/{ring}/{cell}.yaml\"]");
}

#[test]
fn filters_get_and_the_hash_read_the_document_that_the_edit_goes_to() {
    let config =
        "[fleet]\nmodels = 'c/{cell}.yaml'\ndeployment_fields = ['image']\n[[ring]]\nname = 0\n";
    let model = "name: web\nimage: v1\nzone: a\n---\nname: api\nimage: v7\nzone: b\n";
    let fleet = with(config, &[("c/a.yaml", model)]);
    let hash = || fleet.json("cells")["cells"][0]["hash"].clone();
    let before = hash();
    for filter in ["--from v1", "--where zone=a"] {
        fleet
            .ringctl(&format!("update --ring 0 --doc name=api {filter} image v9"))
            .says("no cell matches");
    }
    fleet.carry_out("update --ring 0 --doc name=api --from v7 --where zone=b image v8");
    assert_eq!(fleet.json("get image --doc name=api")["cells"][0]["value"], json!("v8"));
    assert_ne!(hash(), before);
}

#[test]
fn a_move_edits_the_lists_that_choose_the_ring() {
    let rings = "[[ring]]\nname = 'canary'\ncells = [\"a\", \"b\"] # few\n[[ring]]\nname = 'eu'\ncells = [\n  \"eu-*\",\n]\n[[ring]]\nname = 'rest'\n";
    let paths = ["c/a.yaml", "c/b.yaml", "c/eu-1.yaml", "c/eu-2.yaml"];
    let fleet = with(
        &format!("fleet.models = 'c/{{cell}}.yaml'\n{rings}"),
        &paths.map(|path| (path, "v: 1\n")),
    );
    fleet.carry_out("update --ring eu --only v 2");
    fleet.carry_out("cell move a --ring eu");
    fleet.carry_out("cell move eu-2 --ring rest");
    assert_eq!(
        [ring_of(&fleet, "a"), ring_of(&fleet, "eu-2"), fleet.read("c/a.yaml")],
        ["eu", "rest", "v: 2\n"]
    );
    let config = fleet.read("ringctl.toml");
    let wanted = "cells = [\"b\"] # few\n[[ring]]\nname = 'eu'\ncells = [\n  \"eu-*\",\n  \"a\",\n]\nexcept = [\"eu-2\"]\n";
    assert!(config.contains(wanted), "{config}");
    fleet.carry_out("cell move eu-2 --ring eu");
    assert_eq!(ring_of(&fleet, "eu-2"), "eu");
}

#[test]
fn a_move_edits_the_field_that_chooses_the_ring() {
    let rings = "[[ring]]\nname = 0\nwhere = { env = 'dev' }\n[[ring]]\nname = 1\nwhere = { env = 'prod' }\n";
    let files = [("c/a.yaml", "env: dev # here\n"), ("c/b.yaml", "env: prod\n")];
    let fleet = with(&format!("fleet.models = 'c/{{cell}}.yaml'\n{rings}"), &files);
    let config = fleet.read("ringctl.toml");
    let id = fleet.carry_out("cell move a --ring 1");
    assert_eq!(
        [fleet.state(&id), ring_of(&fleet, "a"), fleet.read("c/a.yaml")],
        ["done", "1", "env: prod # here\n"]
    );
    assert_eq!(fleet.read("ringctl.toml"), config);
}

#[test]
fn a_name_that_splits_in_two_ways_gets_no_change_until_the_config_names_its_app() {
    let config = "fleet.models = ['c/{cell}.yaml', 'v/{app}-{cell}.yaml']\n[[ring]]\nname = 0\n";
    let fleet = with(
        config,
        &["c/eu-1.yaml", "v/web-eu-1.yaml", "v/web-api-eu-1.yaml"].map(|path| (path, "v: 1\n")),
    );
    fleet.ringctl("validate").exits(1).says("add the line [app.web-api]");
    fleet.carry_out("update --ring 0 --app web v 2");
    assert_eq!(fleet.read("v/web-api-eu-1.yaml"), "v: 1\n");
    fleet.commit_edit("ringctl.toml", "[[ring]]", "[app.web-api]\n[[ring]]");
    fleet.carry_out("update --ring 0 --app web-api v 3");
    assert_eq!(
        [fleet.read("v/web-eu-1.yaml"), fleet.read("v/web-api-eu-1.yaml")],
        ["v: 2\n", "v: 3\n"]
    );
}

#[test]
fn an_app_whose_model_says_nothing_of_the_ring_has_no_say() {
    let config = "fleet.models = '{cell}/{app}.yaml'\n[[ring]]\nname = 0\nwhere = { env = 'dev' }\n[[ring]]\nname = 1\n";
    let fleet = with(config, &[("a/web.yaml", "env: dev\n"), ("a/api.yaml", "v: 1\n")]);
    assert_eq!(fleet.json("cells")["cells"][0]["ring"], "0");
}
