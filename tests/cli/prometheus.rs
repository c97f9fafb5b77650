//! Rollouts gated by a real Prometheus, which scrapes cells that the tests play.

use serde_json::json;

use crate::kit::{Fleet, eventually};
use crate::mock::Mock;

const DEPLOY: &str = "update --ring 0 prerelease_version 17.4.1";

fn fleet(query: &str, timeout: &str) -> Fleet {
    let url = std::env::var("PROMETHEUS_URL").expect("run .ci/health");
    let source = format!("prometheus = {{ url = '{url}/', query = '{query}', max = 0.01 }}");
    let check =
        format!("[[check]]\nname = 'errors'\ninterval = '200ms'\ntimeout = '{timeout}'\n{source}");
    Fleet::with_config(&[2], "steps = [50, 100]\nwait = '1h'", &check)
}

#[test]
#[ignore = "needs Prometheus"]
fn errors_that_rise_during_a_wait_halt_the_rollout() {
    let fleet =
        fleet(r#"error_ratio{cell="{{ cell }}", version=~"{{ model.prerelease_version }}"}"#, "2m");
    let sick = fleet.scratch("sick");
    let cells = Mock::new(move |_| {
        let ratio = if sick.exists() { 0.25 } else { 0.001 };
        let series = |version: &str, ratio| {
            format!("error_ratio{{cell=\"cell-01\",version={version:?}}} {ratio}\n")
        };
        (200, series("17.4.1+\"b\"", ratio) + &series("17x4x1\"b\"", 1.0))
    });
    let targets = std::env::var("PROMETHEUS_TARGETS").unwrap();
    let target = json!([{ "targets": [cells.url.trim_start_matches("http://")] }]);
    std::fs::write(format!("{targets}/cells.json"), target.to_string()).unwrap();

    let id = fleet.author("update --ring 0 prerelease_version '17.4.1+\"b\"'");
    let engine = fleet.spawn("run --wait");
    eventually("the wait begins", || {
        assert_ne!(fleet.state(&id), "failed", "{}", engine.stderr());
        fleet.json(&format!("show {id}"))["waiting"]["until"].is_string()
    });
    fleet.flag("sick", true);
    engine.finish().exits(1).says("is 0.25, above the maximum of 0.01");
    assert_eq!(fleet.state(&id), "failed");
    assert_eq!(fleet.cells_at("prerelease_version", "17.4.0"), ["cell-02"]);
}

#[test]
#[ignore = "needs Prometheus"]
fn an_empty_result_nan_and_infinity_never_pass() {
    for (query, said) in [
        ("misspelt_metric", "matches no series"),
        ("vector(0) / 0", "is NaN"),
        ("vector(-1) / 0", "is -Inf"),
    ] {
        let fleet = fleet(query, "500ms");
        fleet.author(DEPLOY);
        fleet.ringctl("run").exits(1).says("timed out").says(said);
    }
}

#[test]
#[ignore = "needs Prometheus"]
fn scalars_and_ranges_are_judged_too() {
    for (query, code) in [("0.01", 0), ("0.02", 1), ("vector(0)[3s:1s]", 0), ("up[1m]", 1)] {
        let fleet = fleet(query, "1m");
        fleet.author(DEPLOY);
        fleet.ringctl("run").exits(code).omits("timed out");
    }
}

#[test]
#[ignore = "needs Prometheus"]
fn a_query_that_does_not_parse_fails_before_any_cell_is_touched() {
    let fleet = fleet("rate(errors[5m]", "1m");
    fleet.author(DEPLOY);
    fleet.ringctl("run").exits(2).says("Prometheus rejects").says("parse error");
    assert!(fleet.cells_at("prerelease_version", "17.4.1").is_empty());
}
