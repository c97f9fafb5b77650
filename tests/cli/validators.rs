//! A team's own validators: what could not be checked has not passed.

use crate::kit::{Fleet, model};

/// Refuses more than ten replicas, and names the line.
const LIMIT: &str = r#"! grep -HnE '"replicas": ([2-9][0-9]|1[1-9]|[0-9]{3})' "$@""#;

fn fleet(script: &str) -> Fleet {
    let fleet = Fleet::with_config(&[3], "", "[validate]\ncommands = [['sh', 'policy/lint']]\n");
    fleet.script("policy/lint", script);
    fleet.commit();
    fleet
}

/// The same, with eleven replicas in cell-01.
fn over_the_limit(script: &str) -> Fleet {
    let fleet = fleet(script);
    fleet.commit_edit("rings/0/cell-01.json", "\"replicas\": 2", "\"replicas\": 11");
    fleet
}

#[test]
fn a_validator_that_passes_nothing_excuses_nothing() {
    for (script, said) in [
        ("exec no-such-tool \"$@\"", "exited with status 127, and so has not validated"),
        ("kill -KILL $$", "killed by signal 9, and so has not validated"),
        ("echo 'cannot reach the policy server'; exit 1", "passes no file of the fleet"),
        ("echo \"$1: cannot load the rules\"; exit 2", "passes no file of the fleet"),
    ] {
        fleet(script).ringctl("update --ring 0 replicas 3").exits(1).says(said);
    }
}

#[test]
fn a_validator_that_breaks_after_authoring_stops_the_step_until_it_is_mended() {
    let fleet = fleet("exit 0");
    fleet.author("update --ring 0 replicas 3");
    fleet.commit_edit("policy/lint", "exit 0", "echo broken; exit 1");
    fleet.ringctl("run").exits(1).says("passes no file");
    assert!(fleet.cells_at("replicas", 3).is_empty());
    fleet.commit_edit("policy/lint", "exit 1", "exit 0");
    fleet.ringctl("run").success();
    assert_eq!(fleet.cells_at("replicas", 3).len(), 3);
}

#[test]
fn an_old_complaint_may_move_to_another_line_and_its_cell_is_listed() {
    let fleet = over_the_limit(LIMIT);
    let edit = "update --ring 0 --dry-run --unset instrumentor_version";
    fleet.ringctl(edit).success().says("cell-01 is not validated").omits("cell-02 is not");
    assert!(
        fleet.json(edit)["warnings"][0].as_str().unwrap().starts_with("cell-01 is not validated")
    );
}

#[test]
fn another_value_is_another_complaint_even_when_it_is_secret() {
    let fleet = over_the_limit(LIMIT);
    fleet.ringctl("update --cell cell-01 replicas 99").exits(1).says("refuses the edited");
    fleet.configure_fleet("secret_fields = ['replicas']");
    fleet
        .ringctl("update --cell cell-01 replicas 99")
        .exits(1)
        .says("refuses the edited")
        .omits("99");
    fleet.ringctl("update --cell cell-01 replicas 10").success().omits("not validated");
}

#[test]
fn a_refusal_without_a_word_cannot_be_told_from_a_worse_one() {
    let fleet = over_the_limit(&format!("{LIMIT} >/dev/null"));
    fleet.ringctl("update --cell cell-01 replicas 99").exits(1).says("refuses the edited");
}

#[test]
fn a_validator_in_a_submodule_judges_where_the_clone_has_it_and_blocks_where_it_does_not() {
    let rules = Fleet::empty();
    rules.script("lint", LIMIT);
    rules.commit();
    let fleet = Fleet::with_config(&[2], "", "[validate]\ncommands = [['sh', 'policy/lint']]\n");
    fleet.git(&format!(
        "-c protocol.file.allow=always submodule -q add {} policy",
        rules.root.display()
    ));
    fleet.commit();
    // Only what is committed there counts.
    fleet.write("policy/lint", "exit 0");
    fleet.ringctl("update --ring 0 --dry-run replicas 3").success().omits("not validated");
    fleet.ringctl("update --ring 0 replicas 99").exits(1).says("\"replicas\": 99");

    let without = fleet.with_remote().clone_as("without", "");
    without.ringctl("update --ring 0 replicas 3").exits(1).says("policy/lint");
}

/// Each cell has a folder, `base/` is shared, and the branch `topic` is checked out.
fn on_a_branch(script: &str, files: &[(&str, &str)]) -> Fleet {
    let fleet = Fleet::empty();
    fleet.write(
        "ringctl.toml",
        "format = 1\n[fleet]\nmodels = 'rings/{ring}/{cell}/model.json'\nshared = ['base/**']\n\
         [[ring]]\nname = '0'\n[[ring]]\nname = '1'\n[validate]\ncommands = [['sh', 'base/lint']]\n",
    );
    fleet.write("rings/0/a/model.json", &model("a"));
    fleet.write("rings/1/b/model.json", &model("b"));
    fleet.write("base/lint", script);
    files.iter().for_each(|(path, text)| fleet.write(path, text));
    fleet.commit();
    fleet.git("checkout -q -b topic");
    fleet
}

#[test]
fn a_branch_is_judged_by_what_it_does_to_shared_files_and_to_any_file_of_a_cell() {
    let files = ["base/db.tf", "base/values.yaml", "rings/0/a/site.conf"];
    let script = format!("for file in {}; do grep -q good $file || exit 1; done", files.join(" "));
    let fleet = on_a_branch(&script, &files.map(|path| (path, "good\n")));
    for path in files {
        fleet.commit_edit(path, "good", "bad");
        fleet.ringctl("preview").exits(1).says("rings/0/a/model.json");
        fleet.commit_edit(path, "bad", "still good");
        fleet.ringctl("preview").success().omits("not validated");
    }
    fleet.git("rm -q base/db.tf");
    fleet.commit();
    fleet.ringctl("preview --comment").exits(1).says("refuses what these edits mean for");
}

#[test]
fn a_shared_file_is_refused_by_itself_only_by_a_validator_that_passed_it_before() {
    let reads_any = on_a_branch("! grep -H bad \"$@\"", &[("base/db.tf", "good\n")]);
    reads_any.commit_edit("base/db.tf", "good", "bad");
    reads_any.ringctl("preview").exits(1).says("base/db.tf:bad");

    let models_only = "for file; do grep -q tenant_id $file || exit 1; done";
    let reads_models = on_a_branch(models_only, &[("base/db.tf", "good\n")]);
    reads_models.commit_edit("base/db.tf", "good", "better");
    reads_models.ringctl("preview").success().says("base/db.tf is not validated by itself");
}

#[test]
fn no_script_of_a_branch_is_run() {
    let script = ". \"$(dirname \"$0\")/limits.conf\"\nsh -e base/old.txt\n\
        for hook in base/hooks/* rings/*/*/*.sh; do [ ! -e $hook ] || sh $hook; done\n\
        grep -q good base/state.txt";
    let fleet = on_a_branch(
        script,
        &[("base/state.txt", "good\n"), ("base/limits.conf", ""), ("base/old.txt", "")],
    );
    let trace = "touch \"$SCRATCH/ran\"";
    for path in ["base/lint", "base/limits.conf", "base/old.txt", "base/hooks/a", "rings/0/a/b.sh"]
    {
        fleet.write(path, trace);
    }
    fleet.script("base/hooks/executable.txt", "");
    fleet.write("base/hooks/executable.txt", trace);
    fleet.write("base/hooks/marked.txt", &format!("#!/bin/sh\n{trace}"));
    std::os::unix::fs::symlink("../lint", fleet.root.join("base/hooks/link.txt")).unwrap();
    fleet.commit_edit("base/state.txt", "good", "still good");
    fleet.ringctl("preview").success().says("not validated: base/hooks/a");
    fleet.commit_edit("base/state.txt", "good", "bad");
    fleet.ringctl("preview").exits(1);
    assert!(!fleet.scratch("ran").exists());
}

#[test]
fn a_branch_with_an_intent_is_judged_with_its_other_edits() {
    let fleet = on_a_branch("grep -q good base/state.txt", &[("base/state.txt", "good\n")]);
    fleet.write(
        ".ringctl/changes/more.yaml",
        "format: 1\naction:\n  update:\n    ring: '0'\n    edits:\n      list:\n      \
         - set: replicas\n        value: '7'\n",
    );
    fleet.commit_edit("base/state.txt", "good", "still good");
    fleet.ringctl("preview").success().prints("replicas");
    fleet.commit_edit("base/state.txt", "good", "bad");
    fleet.ringctl("preview").exits(1).says("sh base/lint");
}

#[test]
fn a_copied_or_moved_cell_reaches_validators_with_its_links_executables_and_submodules() {
    let module = Fleet::empty();
    module.write("main.tf", "");
    module.commit();
    let script = "for file; do cell=$(dirname $file); echo $cell >>\"$SCRATCH/seen\"\n\
        [ -L $cell/link ] && [ -x $cell/hook ] && [ -f $cell/module/main.tf ] || exit 1; done";
    let fleet = on_a_branch(script, &[]);
    fleet.git("checkout -q main");
    for cell in ["rings/0/a", "rings/1/b"] {
        fleet.script(&format!("{cell}/hook"), "");
        std::os::unix::fs::symlink("hook", fleet.root.join(cell).join("link")).unwrap();
        let url = module.root.display();
        fleet.git(&format!("-c protocol.file.allow=always submodule -q add {url} {cell}/module"));
    }
    fleet.commit();
    fleet.carry_out("cell add c --ring 0 --from a tenant_id c");
    assert!(fleet.lines("seen").contains(&"rings/0/c".into()));

    fleet.git("-c protocol.file.allow=always submodule -q update --init");
    fleet.carry_out("update --ring 0 --only replicas 3");
    fleet.carry_out("cell move b --ring 0");
    assert!(fleet.read("rings/0/b/model.json").contains("\"replicas\": 3"));
}
