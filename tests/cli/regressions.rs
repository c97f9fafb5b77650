//! Checks that forgive a blip and catch a regression, and Prometheus as it is hosted.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::kit::Fleet;
use crate::mock::{Asked, Mock};

const DEPLOY: &str = "update --ring 0 --through all prerelease_version 17.4.1";

fn fleet(rings: &[usize], check: &str) -> Fleet {
    Fleet::with_config(
        rings,
        "",
        &format!("[[check]]\nname = 'latency'\ninterval = '20ms'\n{check}\n"),
    )
}

/// A cell that is well at each `+`, and at every look after the last.
fn looks(rings: &[usize], answers: &'static str, settings: &str) -> (Fleet, Mock) {
    let mut answers = answers.chars();
    let cell = Mock::new(move |_| (200, (answers.next() == Some('-')).to_string()));
    let condition = "failure_conditions = [{ path = '$', value = true }]";
    let fleet =
        fleet(rings, &format!("url = '{}/{{{{ cell }}}}'\n{condition}\n{settings}", cell.url));
    fleet.author(DEPLOY);
    (fleet, cell)
}

#[test]
fn a_blip_is_forgiven_and_no_step_starts_until_it_is_over() {
    let (fleet, cell) = looks(&[1, 1], "++--+-++", "fail_after = 3\npass_after = 2");
    fleet.ringctl("run").success();
    let asked = Vec::from_iter(cell.asked().into_iter().map(|asked| asked.url));
    assert_eq!(asked, [&["/cell-01"; 8][..], &["/cell-02"; 2]].concat());
}

#[test]
fn bad_looks_in_a_row_fail_the_cell_and_so_does_never_settling() {
    let (fleet, _cell) = looks(&[1], "---", "fail_after = 3\ntimeout = '1ms'");
    fleet.ringctl("run").exits(1).says("3 looks in a row");
    let (fleet, _cell) = looks(&[1], "+-+-", "fail_after = 2\npass_after = 2\ntimeout = '1ms'");
    fleet.ringctl("run").exits(1).says("never had 2 good looks in a row");
}

#[test]
fn the_first_look_comes_after_the_delay() {
    let first = Arc::new(Mutex::new(None));
    let seen = first.clone();
    let cell = Mock::new(move |_| {
        (200, format!("{:?}", seen.lock().unwrap().get_or_insert_with(Instant::now)))
    });
    let fleet = fleet(&[1], &format!("url = '{}'\ndelay = '1s'\ntimeout = '500ms'", cell.url));
    fleet.author(DEPLOY);
    let start = Instant::now();
    fleet.ringctl("run").success();
    assert!(first.lock().unwrap().unwrap() >= start + Duration::from_secs(1));
}

fn vector(values: &[u32]) -> (u16, String) {
    let result = Vec::from_iter(
        values.iter().map(|value| json!({"metric": {}, "value": [1, value.to_string()]})),
    );
    (
        200,
        json!({"status": "success", "data": {"resultType": "vector", "result": result}})
            .to_string(),
    )
}

/// Every cell was at 100, and the old version is now at `old`. The new one has no past.
fn compared(rings: &[usize], old: u32, new: u32) -> (Fleet, Mock, Arc<AtomicU32>) {
    let new = Arc::new(AtomicU32::new(new));
    let value = new.clone();
    let metrics = Mock::new(move |Asked { url, .. }| {
        match (url.contains("17.4.1"), url.contains("&time=")) {
            (true, true) => vector(&[]),
            (true, false) => vector(&[value.load(Ordering::SeqCst)]),
            (false, is_past) => vector(&[if is_past { 100 } else { old }]),
        }
    });
    let query = r#"x{cell="{{ cell }}", version="{{ model.prerelease_version }}"}"#;
    let source =
        format!("url = '{}', query = '{query}', compare = {{ max_increase = '20%' }}", metrics.url);
    (fleet(rings, &format!("prometheus = {{ {source} }}")), metrics, new)
}

#[test]
fn a_regression_holds_the_change_says_why_and_lets_it_go_once_it_clears() {
    let (fleet, _metrics, new) = compared(&[3, 21], 102, 148);
    let id = fleet.author(DEPLOY);
    fleet
        .ringctl("run")
        .success()
        .prints("latency rose 48% on 3 changed cells, and 2% on 20 others");
    assert_eq!(
        (fleet.waits_for(&id), fleet.cells_at("prerelease_version", "17.4.1").len()),
        ("health".into(), 3)
    );
    new.store(110, Ordering::SeqCst);
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn a_swing_of_the_whole_fleet_stops_nothing() {
    let (fleet, _metrics, _) = compared(&[1, 3], 200, 210);
    assert_eq!(fleet.state(&fleet.carry_out(DEPLOY)), "done");
}

#[test]
fn with_few_others_it_goes_by_the_past_and_a_person_may_accept_the_cost() {
    let (fleet, _metrics, _) = compared(&[1, 2], 200, 210);
    let id = fleet.author(DEPLOY);
    fleet
        .ringctl("run")
        .success()
        .prints("their own past")
        .prints(&format!("promote {id} --pass latency"));
    fleet.ringctl(&format!("promote {id} --pass latency -m 'it does more'")).success();
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn a_comparison_that_cannot_work_is_refused_before_any_edit() {
    let metrics = Mock::new(|_| vector(&[1, 2]));
    let check = |compare: &str| {
        format!(
            "prometheus = {{ url = '{}', query = 'x', compare = {{ {compare} }} }}",
            metrics.url
        )
    };
    for (compare, said) in
        [("max_increase = 0.2", "like \"20%\""), ("floor = 1", "needs `max_increase`")]
    {
        fleet(&[1], &check(compare)).ringctl("validate").exits(2).says(said);
    }
    let fleet = fleet(&[1], &check("max_increase = '5%'"));
    fleet.author(DEPLOY);
    fleet.ringctl("run").exits(2).says("gives 2 values").says("avg()");
    assert!(fleet.cells_at("prerelease_version", "17.4.1").is_empty());
}

#[test]
fn a_login_that_is_refused_stops_the_step_but_no_revert_and_is_never_shown() {
    let metrics = Mock::new(|asked| {
        match asked.headers.contains(&"authorization: Basic c3JlOnJpZ2h0".into()) {
            true => vector(&[1]),
            false => (401, asked.headers.join(" ")),
        }
    });
    let login = "username_env = 'WHO'\npassword_env = 'PASSWORD'\ntimeout = '100ms'";
    let mut fleet = fleet(
        &[1],
        &format!("{login}\nprometheus = {{ url = '{}', query = 'up', min = 1 }}", metrics.url),
    );
    let log_in = |fleet: &mut Fleet, password: &str| {
        fleet.env.extend([("WHO".into(), "sre".into()), ("PASSWORD".into(), password.into())]);
    };
    let id = fleet.author(DEPLOY);
    log_in(&mut fleet, "wrong");
    fleet.ringctl("run").exits(2).says("401").omits("c3JlOndyb25n");
    assert!(fleet.cells_at("prerelease_version", "17.4.1").is_empty());
    log_in(&mut fleet, "right");
    fleet.ringctl("run").success();
    log_in(&mut fleet, "wrong");
    fleet.author(&format!("revert {id}"));
    fleet.ringctl("run").exits(1).omits("c3JlOndyb25n");
    assert_eq!(fleet.value("cell-01", "prerelease_version"), "17.4.0");
}

#[test]
fn checks_that_the_old_state_would_pass_are_warned_of_where_there_is_no_stage() {
    let warning = "no check can tell the new state from the old";
    let blind = fleet(&[1], "kubernetes = { resource = 'deployment' }");
    blind.ringctl("validate").success().says(warning);
    blind.ringctl(&format!("{DEPLOY} --dry-run")).success().says(warning);
    for check in [
        "kubernetes = { resource = 'applications.argoproj.io' }",
        "url = 'http://127.0.0.1:1'\nsuccess_conditions = [{ path = '$.v', value = '{{ model.replicas }}' }]",
        "url = 'http://127.0.0.1:1'\n[[stage]]\nname = 'deploy'\ncommand = ['true']",
    ] {
        fleet(&[1], check).ringctl("validate").success().omits(warning);
    }
}

/// Each cell's value goes by its version alone, and only 17.4.0 has a past before the first step.
fn slow_versions(slow: &'static [&'static str]) -> (Fleet, Mock, String) {
    let metrics = Mock::new(move |asked| {
        vector(&[if slow.iter().any(|version| asked.url.contains(version)) { 150 } else { 100 }])
    });
    let query = r#"x{version="{{ model.prerelease_version }}"}"#;
    let source =
        format!("url = '{}', query = '{query}', compare = {{ max_increase = '20%' }}", metrics.url);
    let stage = "[[stage]]\nname = 'log'\ncommand = ['sh', '-c', 'cat \"$RINGCTL_MODEL\" >> \"$SCRATCH/$RINGCTL_RING\"']";
    let fleet = fleet(&[1, 3], &format!("prometheus = {{ {source} }}\n{stage}"));
    let held = fleet.carry_out(DEPLOY);
    assert_eq!(fleet.waits_for(&held), "health");
    (fleet, metrics, held)
}

#[test]
fn neither_a_fix_nor_any_other_change_sets_the_held_one_free() {
    let (fleet, _metrics, held) = slow_versions(&["17.4.1"]);
    fleet.carry_out("update --ring 0 --only replicas 3");
    assert_eq!(fleet.waits_for(&held), "health");
    let fix = fleet.carry_out("update --ring 0 --through all prerelease_version 17.4.2");
    assert_eq!([fleet.state(&held), fleet.state(&fix)], ["superseded", "done"]);
    assert!(!fleet.lines("1").concat().contains("17.4.1"));
}

#[test]
fn a_change_that_is_as_slow_as_the_one_that_it_replaces_is_held_too() {
    let (fleet, _metrics, _) = slow_versions(&["17.4.1", "17.4.2"]);
    for version in ["17.4.1 -m again", "17.4.2"] {
        let id =
            fleet.carry_out(&format!("update --ring 0 --through all prerelease_version {version}"));
        assert_eq!((fleet.waits_for(&id), fleet.lines("1")), ("health".into(), vec![]));
    }
}
