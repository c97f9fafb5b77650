//! Each format, selector and kind of edit, rolled over a fleet: read, filtered, overtaken, caught
//! up on and taken back.

use serde_json::json;

use crate::kit::{Fleet, STAGE};

const CELLS: [&str; 3] = ["0/a", "0/b", "1/c"];

/// Three cells in two rings, whose models all start as `text`.
struct Models {
    fleet: Fleet,
    ending: &'static str,
}

impl Models {
    fn new(ending: &'static str, settings: &str, text: &str) -> Self {
        let fleet = Fleet::empty();
        let config = format!(
            "format = 1\n[fleet]\nmodels = \"rings/{{ring}}/{{cell}}{ending}\"\n\
             quarantine_dir = \"aside\"\n{settings}\n[[ring]]\nname = \"0\"\n[[ring]]\nname = \"1\"\n{STAGE}"
        );
        fleet.write("ringctl.toml", &config);
        CELLS.iter().for_each(|cell| fleet.write(&format!("rings/{cell}{ending}"), text));
        fleet.commit();
        Self { fleet, ending }
    }

    fn text(&self, cell: &str) -> String {
        self.fleet.read(&format!("rings/{cell}{}", self.ending))
    }

    #[track_caller]
    fn all_are(&self, text: &str) {
        CELLS.iter().for_each(|cell| assert_eq!(self.text(cell), text, "{cell}"));
        self.fleet.ringctl("drift").success();
    }

    fn everywhere(&self, words: &str) -> String {
        self.fleet.carry_out(&format!("update --ring 0 --through all {words}"))
    }
}

/// The `words` turn `old` into `new` in `text`, and the value at `path` from the first of `values`
/// into the second.
#[track_caller]
fn lives_through(
    models: &Models,
    words: &str,
    [old, new]: [&str; 2],
    path: &str,
    values: [&str; 2],
) {
    let (fleet, first) = (&models.fleet, models.text("0/a"));
    let edited = first.replace(old, new);
    assert_ne!(edited, first);
    let get = format!("get '{path}'");
    fleet.ringctl(&get).success().prints(values[0]);
    fleet.ringctl(&format!("update --ring 0 --dry-run {words}")).success().prints("edits 3 cells");

    fleet.ringctl("quarantine b --reason slow").success();
    fleet.ringctl(&get).success().omits("warning");
    let id = models.everywhere(words);
    assert_eq!(fleet.state(&id), "done");
    fleet.ringctl(&get).success().prints(values[1]).prints(&id);
    fleet.carry_out("restore b");
    models.all_are(&edited);

    fleet.write(&format!("rings/1/c{}", models.ending), &first);
    fleet.commit();
    fleet.ringctl("drift").exits(1).prints(&id);
    fleet.write(&format!("rings/1/c{}", models.ending), &edited);
    fleet.commit();

    fleet.carry_out(&format!("revert {id}"));
    models.all_are(&first);
}

const APPLICATION: &str = "\
resources:
- ../base
- example.com/operator?ref=aaa # pinned
releases:
- {name: web, version: 1.0.0}
- {name: api, version: 1.0.0}
helm:
  values: |
    image:
      tag: v1 # now
    password: hunter-two
    size: 2
";

fn applications(settings: &str) -> Models {
    Models::new(".yaml", settings, APPLICATION)
}

#[test]
fn hcl_rolls_out() {
    let models = Models::new(
        ".hcl",
        "",
        "include {\n  path = up()\n}\n\ninputs = {\n  size = 20 # why\n}\n",
    );
    lives_through(&models, "--from 20 inputs.size 30", ["20", "30"], "inputs.size", ["20", "30"]);
    models.fleet.ringctl("update --ring 0 include.path x").exits(1).says("expression");
}

#[test]
fn json_with_comments_rolls_out_under_a_name_that_does_not_tell() {
    let text = "{\n  // pinned\n  \"image\": \"v1\",\n}\n";
    let models = Models::new(".json", "formats = { \"rings/**\" = \"jsonc\" }", text);
    lives_through(&models, "--where image=v1 image v2", ["v1", "v2"], "image", ["v1", "v2"]);
}

#[test]
fn a_model_without_an_ending_rolls_out() {
    let models = Models::new("", "formats = { \"rings/*/*\" = \"yaml\" }", "image: v1\n");
    lives_through(&models, "image v2", ["v1", "v2"], "image", ["v1", "v2"]);
}

#[test]
fn every_element_rolls_out() {
    let words = "--where 'releases[*].version=1.0.0' --from 1.0.0 'releases[*].version' 1.1.0";
    let values = [r#"["1.0.0","1.0.0"]"#, r#"["1.1.0","1.1.0"]"#];
    lives_through(&applications(""), words, ["1.0.0", "1.1.0"], "releases[*].version", values);
}

#[test]
fn a_pattern_in_a_selected_string_rolls_out() {
    let words = r"--replace-regex 'resources[~operator]' '(ref)=\w+' '$1=bbb'";
    lives_through(&applications(""), words, ["aaa", "bbb"], "resources[~operator]", ["aaa", "bbb"]);
}

#[test]
fn a_removal_rolls_out() {
    let values = [r#"["../base","#, r#"["example.com"#];
    lives_through(
        &applications(""),
        "--remove resources ../base",
        ["- ../base\n", ""],
        "resources",
        values,
    );
}

#[test]
fn a_deployment_inside_a_string_rolls_out_and_keeps_the_secret_beside_it() {
    let models = applications(
        "deployment_fields = ['helm.values.image.tag']\nsecret_fields = ['helm.values.password']",
    );
    let words = "--where helm.values.size=2 --from v1 helm.values.image.tag v2";
    models
        .fleet
        .ringctl(&format!("update --ring 0 --dry-run {words}"))
        .success()
        .prints("deployment")
        .omits("hunter");
    lives_through(&models, words, ["v1", "v2"], "helm.values.image.tag", ["v1", "v2"]);
    assert!(models.fleet.lines("stages")[0].ends_with("deployment"));
}

#[test]
fn a_filter_on_every_element_passes_over_a_cell_where_one_differs() {
    let models = applications("");
    models.fleet.commit_edit("rings/0/b.yaml", "api, version: 1.0.0", "api, version: 0.9.0");
    models.everywhere("--from 1.0.0 'releases[*].version' 1.1.0");
    assert!(models.text("0/a").contains("1.1.0") && !models.text("0/b").contains("1.1.0"));
}

#[test]
fn changes_inside_one_string_are_taken_back_each_by_itself() {
    let models = applications("");
    let tag = models.everywhere("helm.values.image.tag v2");
    let size = models.everywhere("--unset helm.values.size");
    models.fleet.carry_out(&format!("revert {tag}"));
    models.all_are(&APPLICATION.replace("    size: 2\n", ""));
    models.fleet.carry_out(&format!("revert {size}"));
    models.all_are(APPLICATION);
}

#[test]
fn parts_of_one_string_are_taken_back_each_by_itself_however_they_were_selected() {
    let models = applications("");
    let reference =
        models.everywhere("--replace-regex 'resources[~operator]' '^(.*)=.*$' '$1=bbb'");
    let host = models.everywhere("--replace 'resources[1]' example.com example.org");
    let tag = models.everywhere("--replace helm.values v1 v2");
    let size = models.everywhere("--replace helm.values 'size: 2' 'size: 3'");
    models.fleet.carry_out(&format!("revert {reference}"));
    models.fleet.carry_out(&format!("revert {tag}"));
    models.all_are(&APPLICATION.replace(".com", ".org").replace("size: 2", "size: 3"));
    models.fleet.carry_out(&format!("revert {host}"));
    models.fleet.carry_out(&format!("revert {size}"));
    models.all_are(APPLICATION);
}

/// The `older` change waits after ring 0, the `younger` passes it, and then the older goes on.
/// Gives the older one's state, or `collides`, and the text of ring 1's model.
fn overtake(older: &str, younger: &str) -> (String, String) {
    let models = applications("");
    let id = models.fleet.carry_out(&format!("update --ring 0 {older}"));
    models.everywhere(younger);
    if models.fleet.state(&id) != "superseded" {
        let said = [format!("promote {id}"), "run".into()].map(|line| models.fleet.ringctl(&line));
        if said.iter().any(|ran| ran.stderr.contains("the younger")) {
            return ("collides".into(), models.text("1/c"));
        }
    }
    (models.fleet.state(&id), models.text("1/c"))
}

#[test]
fn an_older_change_never_undoes_a_younger_one_of_the_same_part() {
    let pattern = |new| format!(r"--replace-regex 'resources[~operator]' '(ref)=\w+' '$1={new}'");
    let every = |new| format!("'releases[*].version' {new}");
    for (older, younger, [old, new]) in [
        (pattern("bbb"), pattern("ccc"), ["aaa", "ccc"]),
        (every("1.1.0"), every("1.2.0"), ["1.0.0", "1.2.0"]),
        ("helm.values.image.tag v2".into(), "helm.values.image.tag v3".into(), ["v1", "v3"]),
        ("--remove resources ../base".into(), "--append resources ../base".into(), ["v1", "v1"]),
    ] {
        let (state, text) = overtake(&older, &younger);
        assert_eq!(text, APPLICATION.replace(old, new), "{older}");
        assert!(["done", "superseded"].contains(&&*state), "{older}: {state}");
    }
}

#[test]
fn a_pattern_and_a_replace_of_other_parts_both_apply() {
    let pattern = r"--replace-regex 'resources[~operator]' '^(.*)=\w+$' '$1=bbb'";
    let replace = "--replace 'resources[~ref]' example.com example.org";
    let both = ("done".to_owned(), APPLICATION.replace("aaa", "bbb").replace(".com", ".org"));
    assert_eq!(overtake(pattern, replace), both);
    assert_eq!(overtake(replace, pattern), both);
}

#[test]
fn a_change_that_is_overtaken_in_part_stops() {
    for (older, younger, [old, new]) in [
        (
            "'releases[*].version' 1.1.0",
            "'releases[name=api].version' 2.0.0",
            ["api, version: 1", "api, version: 2"],
        ),
        (
            "--replace-regex 'resources[1]' '/.*' '/other?ref=aaa'",
            "--replace-regex 'resources[1]' 'a{3}' ccc",
            ["aaa", "ccc"],
        ),
    ] {
        let (state, text) = overtake(older, younger);
        assert_eq!((&*state, text), ("collides", APPLICATION.replace(old, new)), "{older}");
    }
}

#[test]
fn a_retry_does_not_apply_a_pattern_twice() {
    let models = applications("");
    models.fleet.flag("fail-a", true);
    let id = models
        .fleet
        .author("update --ring 0 --through all --replace-regex 'resources[1]' 'a{3}' bbb");
    models.fleet.ringctl("run").exits(1);
    models.fleet.flag("fail-a", false);
    models.fleet.ringctl(&format!("retry {id}")).success();
    models.fleet.ringctl("run").success();
    models.all_are(&APPLICATION.replace("aaa", "bbb"));
}

#[test]
fn only_an_intent_that_uses_something_new_has_format_2() {
    let fleet = applications("").fleet;
    for (words, format) in [
        ("--replace 'resources[1]' aaa bbb", 1),
        ("--remove resources ../base", 2),
        ("--replace-regex 'resources[1]' 'a{3}' bbb", 2),
        ("'resources[~base]' ../other", 2),
        ("--where 'releases[*].version=1.0.0' --create size 1", 2),
    ] {
        let id = fleet.json(&format!("update --ring 0 {words}"))["id"].clone();
        let intent = fleet.read(&format!(".ringctl/changes/{}.yaml", id.as_str().unwrap()));
        assert!(intent.contains(&format!("format: {format}\n")), "{intent}");
    }
}

#[test]
fn warnings_reach_validate_the_preview_and_the_engine() {
    let fleet = Models::new(
        ".yaml",
        "secret_fields = ['key']",
        "key: first-secret\nkey: last-secret\nv: 1.29\n",
    )
    .fleet;
    fleet.ringctl("validate").success().says("duplicate key `key`");
    fleet
        .ringctl("update --ring 0 --dry-run v 1.30")
        .success()
        .says("--string")
        .says("duplicate key")
        .omits("-secret");
    fleet.author("update --ring 0 v 1.30");
    fleet.ringctl("run").success().says("--string");
    assert_eq!(fleet.json("get v")["cells"][0]["text"], json!("1.30"));
}

#[test]
fn a_sops_file_is_read_and_not_edited() {
    let fleet = Models::new(".yaml", "", "v: 1\nsops:\n  mac: ENC[AES256_GCM,data:AAAA]\n").fleet;
    let tip = fleet.tip();
    fleet.ringctl("get v").success();
    fleet.ringctl("update --ring 0 v 2").exits(1).says("SOPS");
    assert_eq!(fleet.tip(), tip);
}

#[test]
fn a_side_file_is_edited_in_the_format_that_its_glob_gives() {
    let fleet = applications("formats = { 'tags/*' = 'hcl' }").fleet;
    ["a", "b", "c"].iter().for_each(|cell| fleet.write(&format!("tags/{cell}"), "tag = \"v1\"\n"));
    fleet.commit();
    let id = fleet.carry_out("update --ring 0 --through all --file 'tags/{cell}' tag v2");
    assert_eq!(fleet.read("tags/c"), "tag = \"v2\"\n");
    fleet.ringctl("get tag --file 'tags/{cell}'").success().prints("v2");
    fleet.carry_out(&format!("revert {id}"));
    assert_eq!(fleet.read("tags/c"), "tag = \"v1\"\n");
}

#[test]
fn a_branch_is_read_by_the_globs_and_inside_strings() {
    let settings =
        "formats = { 'rings/*/*' = 'yaml' }\ndeployment_fields = ['helm.values.image.tag']";
    let fleet = Models::new("", settings, APPLICATION).fleet;
    fleet.git("checkout -q -b proposal");
    fleet.commit_edit("rings/0/a", "tag: v1", "tag: v2");
    fleet.ringctl("preview").success().prints("deployment").prints("v2");
    fleet.commit_edit("rings/0/a", "releases:", "releases: [");
    fleet.ringctl("preview").exits(1).says("invalid YAML");
}

#[test]
fn a_repair_inside_a_string_outlasts_a_catch_up_beside_it() {
    let models = applications("");
    models.fleet.ringctl("quarantine b --reason slow").success();
    models.fleet.commit_edit("aside/b.yaml", "size: 2", "size: 9");
    models.everywhere("helm.values.image.tag v2");
    models.fleet.carry_out("restore b --keep helm.values.size");
    assert_eq!(models.text("0/b"), APPLICATION.replace("v1", "v2").replace("size: 2", "size: 9"));
}
