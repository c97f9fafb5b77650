//! Each command's usual output and usual error, as a user sees them.

use std::collections::BTreeSet;

use crate::kit::{CHECK, Fleet, STAGE};
use crate::transcript::transcript;

/// No change yet. Ring 0 has cell-01, and ring 1 has cell-02 and cell-03.
fn idle() -> Fleet {
    Fleet::with_config(&[1, 2], "", &format!("{STAGE}{CHECK}"))
}

/// The fleet after these commands.
fn after(lines: &[&str]) -> Fleet {
    let fleet = idle();
    transcript(&fleet, lines);
    fleet
}

const UPDATE: &str = "update --ring 0 instrumentor_version 42.4.6";

fn queued() -> Fleet {
    after(&[UPDATE])
}

fn past_ring_0() -> Fleet {
    after(&[UPDATE, "run"])
}

fn about_to_fail() -> Fleet {
    let fleet = queued();
    fleet.flag("fail-cell-01", true);
    fleet
}

fn failed() -> Fleet {
    let fleet = about_to_fail();
    fleet.ringctl("run").exits(1);
    fleet
}

/// cell-02 has missed a change because of `stop`.
fn behind(stop: &str) -> Fleet {
    after(&[stop, "update --ring 0 --through all replicas 3", "run"])
}

fn edited_by_hand() -> Fleet {
    let fleet = past_ring_0();
    fleet.commit_edit("rings/0/cell-01.json", "42.4.6", "42.4.6-fix");
    fleet
}

fn with_a_sick_cell() -> Fleet {
    let fleet = idle();
    fleet.flag("sick-cell-02", true);
    fleet
}

fn without_a_config() -> Fleet {
    let fleet = idle();
    fleet.git("rm -q ringctl.toml");
    fleet.commit();
    fleet
}

fn with_a_slip_in_the_config() -> Fleet {
    let fleet = idle();
    fleet.commit_edit("ringctl.toml", "name = \"0\"", "name = \"0\"\nsoke = \"5m\"");
    fleet
}

/// A test and a snapshot for each command: a fleet and the usual line, then those of the error.
macro_rules! commands {
    ($($name:ident: $fleet:expr, $usual:literal; $other:expr, $wrong:literal;)*) => {
        const COVERED: &[&str] = &[$(stringify!($name)),*];
        $(
            #[test]
            fn $name() {
                let (usual, wrong) = (transcript(&$fleet, &[$usual]), transcript(&$other, &[$wrong]));
                assert!(!wrong.contains("--- exit 0"), "{wrong}");
                insta::assert_snapshot!(stringify!($name), shortened(&usual) + &wrong, "");
            }
        )*
    };
}

/// A generated file is kept whole in the repository, so its first lines are enough here.
fn shortened(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    match lines.len() {
        ..100 => text.to_owned(),
        all => format!("{}\n…\n{}\n", lines[..6].join("\n"), lines[all - 2..].join("\n")),
    }
}

commands! {
    demo: Fleet::empty(), "demo ../example --cells 4"; idle(), "demo rings";
    init: without_a_config(), "init"; idle(), "init";
    doctor: idle(), "doctor"; with_a_slip_in_the_config(), "doctor";
    update: idle(), "update --ring 0 instrumentor_version 42.4.6"; idle(), "update --ring 0 instrumenter_version 42.4.6";
    preview: queued(), "preview"; idle(), "preview";
    validate: idle(), "validate"; with_a_slip_in_the_config(), "validate";
    run: queued(), "run"; about_to_fail(), "run";
    wait: past_ring_0(), "wait id-0 --ring 0"; failed(), "wait id-0";
    promote: past_ring_0(), "promote"; past_ring_0(), "promote id-0 --ring 7";
    pause: past_ring_0(), "pause -m 'latency is up'"; idle(), "pause";
    resume: after(&[UPDATE, "pause"]), "resume"; past_ring_0(), "resume k7f2";
    cancel: past_ring_0(), "cancel id-0"; failed(), "cancel id-0";
    retry: failed(), "retry"; past_ring_0(), "retry id-0";
    revert: past_ring_0(), "revert id-0 --ban -m 'loses data'"; queued(), "revert id-0";
    quarantine: failed(), "quarantine cell-01 --reason 'disk is full'"; idle(), "quarantine cell-01";
    restore: behind("quarantine cell-02 --reason lag"), "restore cell-02"; idle(), "restore cell-02";
    pin: idle(), "pin cell-02 replicas --reason audit"; idle(), "pin cell-02 replica --reason audit";
    unpin: behind("pin cell-02 replicas --reason audit"), "unpin cell-02"; idle(), "unpin cell-02";
    ban: past_ring_0(), "ban instrumentor_version 42.4.6 --reason 'loses data'"; idle(), "ban version 42.4.6 --reason 'loses data'";
    unban: after(&["ban replicas 0 --reason outage"]), "unban replicas 0"; idle(), "unban replicas 0";
    reconcile: idle(), "reconcile cell-02"; idle(), "reconcile cell-02 --stage configur";
    freeze: idle(), "freeze --reason incident"; idle(), "freeze --reason incident --until yesterday";
    unfreeze: after(&["freeze --reason incident"]), "unfreeze"; idle(), "unfreeze";
    cell_add: idle(), "cell add cell-04 --ring 1 --from cell-02"; idle(), "cell add cell-04 --ring 1 --from cell-01";
    cell_move: past_ring_0(), "cell move cell-02 --ring 0"; idle(), "cell move cell-02 --ring 7";
    cell_remove: idle(), "cell remove cell-02"; idle(), "cell remove cell-2";
    status: past_ring_0(), "status"; without_a_config(), "status";
    changes: after(&[UPDATE, "run", "revert id-0 -m 'error rate doubled'", "run", "update --ring 0 replicas 3"]), "changes"; idle(), "changes --since tomorrow";
    check: idle(), "check"; with_a_sick_cell(), "check";
    show: past_ring_0(), "show"; past_ring_0(), "show k7f2";
    log: past_ring_0(), "log"; idle(), "log --cell cell-2";
    cells: past_ring_0(), "cells"; idle(), "cells --ring prod";
    get: past_ring_0(), "get instrumentor_version"; idle(), "get instrumenter_version";
    drift: past_ring_0(), "drift"; edited_by_hand(), "drift";
    edit: idle(), "edit rings/0/cell-01.json replicas 3"; idle(), "edit rings/0/cell-01.json replicas three";
    completions: Fleet::empty(), "completions fish"; Fleet::empty(), "completions csh";
    man: Fleet::empty(), "man pages"; Fleet::empty(), "man";
    schema: Fleet::empty(), "schema"; Fleet::empty(), "schema ringctl.toml";
}

#[test]
fn planner() {
    let project = crate::forge::on_a_fake();
    project.update("43");
    let usual = transcript(&project.engine, &["planner"]);
    let usual = regex::Regex::new(r":\d{4,5}\b").unwrap().replace_all(&usual, ":PORT");
    insta::assert_snapshot!(usual.into_owned() + &transcript(&idle(), &["planner"]));
}

#[test]
fn worker() {
    let mut fleet = idle();
    let wrong = transcript(&fleet, &["worker --listen 127.0.0.1:0"]);
    fleet.env.push(("RINGCTL_WORKER_TOKEN".into(), "a-token-of-some-length".into()));
    insta::assert_snapshot!(until_it_listens(&fleet, "worker --listen 127.0.0.1:0") + &wrong);
}

#[test]
fn serve() {
    let fleet = idle();
    let wrong = transcript(&fleet, &["serve --listen 0.0.0.0:8080"]);
    insta::assert_snapshot!(until_it_listens(&fleet, "serve --listen 127.0.0.1:0") + &wrong);
}

fn until_it_listens(fleet: &Fleet, line: &str) -> String {
    let running = fleet.spawn(line);
    crate::kit::eventually("it listens", || {
        running.stderr().contains("127.0.0.1") || !running.stdout().is_empty()
    });
    running.signal(rustix::process::Signal::TERM);
    let usual = crate::transcript::of(line, running.finish());
    regex::Regex::new(r":\d{4,5}\b").unwrap().replace_all(&usual, ":PORT").into_owned()
}

#[test]
fn every_command_has_its_snapshot() {
    let fleet = Fleet::empty();
    fleet.ringctl("man pages").success();
    let pages = std::fs::read_dir(fleet.root.join("pages")).unwrap();
    let pages = pages.map(|page| page.unwrap().file_name().into_string().unwrap());
    let names = pages.filter_map(|page| {
        Some(page.strip_prefix("ringctl-")?.strip_suffix(".1")?.replace('-', "_"))
    });
    let covered =
        COVERED.iter().chain(&["planner", "worker", "serve", "cell"]).map(ToString::to_string);
    assert_eq!(names.collect::<BTreeSet<_>>(), covered.collect());
}
