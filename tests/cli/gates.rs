//! A step does not start until its gates have passed.

use crate::kit::{Fleet, STAGE, eventually};

/// Passes once `$SCRATCH/image-VERSION` exists.
pub const GATE: &str = r#"
[[check]]
name = "image"
when = "before"
rings = ["1"]
interval = "100ms"
command = ["sh", "-c", 'test -e "$SCRATCH/image-$0" || { echo "no image $0" >&2; exit 1; }', "{{ model.instrumentor_version }}"]
"#;

const UPDATE: &str = "update --ring 0 --through all instrumentor_version 43";

fn fleet() -> Fleet {
    let fleet = Fleet::with_config(&[1, 2], "", &format!("{STAGE}{GATE}"));
    fleet.flag("image-42.4.5", true);
    fleet
}

#[test]
fn nothing_is_written_until_the_gate_passes_the_model_as_it_would_be() {
    let fleet = fleet();
    let id = fleet.carry_out(UPDATE);
    assert_eq!(fleet.waits_for(&id), "gate");
    assert_eq!(fleet.cells_at("instrumentor_version", "43"), ["cell-01"]);
    fleet.ringctl("status").prints("image").prints("no image 43");

    let other = fleet.carry_out("update --ring 0 --through all replicas 3");
    assert_eq!(fleet.state(&other), "done");
    fleet.flag("image-43", true);
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn an_engine_that_waits_asks_again_and_commits_the_same_answer_once() {
    let fleet = fleet();
    let id = fleet.author(UPDATE);
    let engine = fleet.spawn("run --wait");
    eventually("the gate is closed", || fleet.git("log -1 --format=%s").contains("gate"));
    fleet.flag("image-43", true);
    engine.finish().success();
    assert_eq!(fleet.state(&id), "done");
    assert_eq!(fleet.git("log --format=%s --grep gate").lines().count(), 1);
}

#[test]
fn a_revert_skips_the_gate() {
    let fleet = fleet();
    fleet.flag("image-43", true);
    let id = fleet.carry_out(UPDATE);
    fleet.flag("image-42.4.5", false);
    fleet.carry_out(&format!("revert {id}"));
    assert_eq!(fleet.cells_at("instrumentor_version", "42.4.5").len(), 3);
}

#[test]
fn a_person_lets_one_change_past_a_gate_on_the_record() {
    let fleet = fleet();
    let id = fleet.carry_out(UPDATE);
    fleet.ringctl(&format!("promote {id} --pass image")).exits(2).says("takes a reason");
    fleet
        .ringctl(&format!("promote {id} --pass imag -m why"))
        .exits(2)
        .says("did you mean `image`");
    fleet.carry_out(&format!("promote {id} --pass image -m 'the registry is down'"));
    assert_eq!(fleet.state(&id), "done");
    fleet.ringctl(&format!("show {id}")).prints("let past the gate image; the registry");
    let next = fleet.carry_out("update --ring 0 --through all replicas 3");
    assert_eq!(fleet.waits_for(&next), "gate");
}

#[test]
fn a_cell_that_catches_up_meets_the_gate() {
    let fleet = fleet();
    fleet.carry_out("quarantine cell-02 --reason lag");
    fleet.flag("image-43", true);
    fleet.carry_out(UPDATE);
    fleet.flag("image-43", false);
    let id = fleet.carry_out("restore cell-02");
    assert_eq!(fleet.waits_for(&id), "gate");
    assert_eq!(fleet.value("cell-02", "instrumentor_version"), "42.4.5");
}

#[test]
fn a_check_runs_only_in_its_rings_and_an_unknown_ring_is_refused() {
    let check = "[[check]]\nname = 'log'\nrings = ['1']\ncommand = ['sh', '-c', 'echo $RINGCTL_CELL >> $SCRATCH/checked']\n";
    let fleet = Fleet::with_config(&[1, 1], "", check);
    fleet.carry_out(UPDATE);
    assert_eq!(fleet.lines("checked"), ["cell-02"]);
    fleet.commit_edit("ringctl.toml", "rings = ['1']", "rings = ['2']");
    fleet.ringctl("validate").exits(2).says("ring");
}
