//! A team's own validators: what could not be checked has not passed.

use crate::kit::Fleet;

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
