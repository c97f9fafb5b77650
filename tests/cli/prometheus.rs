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

#[test]
#[ignore = "needs Prometheus"]
fn a_regression_is_told_from_a_swing_of_the_whole_fleet() {
    let url = std::env::var("PROMETHEUS_URL").expect("run .ci/health");
    let source = r#"query = 'latency{cell="{{ cell }}"}', compare = { max_increase = '20%' }"#;
    let check = format!(
        "[[check]]\nname = 'latency'\ndelay = '3s'\nprometheus = {{ url = '{url}', {source} }}"
    );
    let fleet = Fleet::with_config(&[1, 3], "", &check);
    let (canary, mended) = (fleet.root.join("rings/0/cell-01.json"), fleet.scratch("mended"));
    // With the step, every cell's load doubles, and the canary gets slower on top of that.
    let cells = Mock::new(move |_| {
        let has_stepped =
            std::fs::read_to_string(&canary).is_ok_and(|model| model.contains("17.4.1"));
        let series = (1..=4).map(|cell| {
            let own = if cell == 1 && !mended.exists() { 3 } else { 2 };
            format!(
                "latency{{cell=\"cell-0{cell}\"}} {}\n",
                cell * if has_stepped { own } else { 1 }
            )
        });
        (200, series.collect())
    });
    let target = json!([{ "targets": [cells.url.trim_start_matches("http://")] }]);
    let targets = std::env::var("PROMETHEUS_TARGETS").unwrap();
    std::fs::write(format!("{targets}/latency.json"), target.to_string()).unwrap();
    let await_scrapes = || {
        let so_far = cells.asked().len();
        eventually("Prometheus scrapes", || cells.asked().len() >= so_far + 2);
    };
    await_scrapes();
    let id = fleet.author("update --ring 0 --through all prerelease_version 17.4.1");
    fleet
        .ringctl("run")
        .success()
        .prints("latency rose 200% on 1 changed cell, and 100% on 3 others");
    fleet.flag("mended", true);
    await_scrapes();
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
}

#[test]
#[ignore = "needs Prometheus"]
fn a_private_ca_is_trusted_only_if_it_is_named_and_a_password_comes_from_the_environment() {
    let [url, ca] =
        ["HOSTED_URL", "HOSTED_CA"].map(|name| std::env::var(name).expect("run .ci/health"));
    let login = "username_env = 'WHO'\npassword_env = 'PASSWORD'";
    let check = format!(
        "[[check]]\nname = 'up'\n{login}\nprometheus = {{ url = '{url}', query = '1', min = 1 }}"
    );
    let mut fleet = Fleet::with_config(&[1], "", &check);
    fleet.env.extend([("WHO".into(), "sre".into()), ("PASSWORD".into(), "wrong".into())]);
    fleet.author(DEPLOY);
    fleet.ringctl("run").exits(2).says("`ca_file`");
    fleet.commit_edit("ringctl.toml", "username_env", "ca_file = 'ca.pem'\nusername_env");
    fleet.ringctl("run").exits(2).says("commit it to main");
    fleet.write("ca.pem", &std::fs::read_to_string(ca).unwrap());
    fleet.commit();
    fleet.ringctl("run").exits(2).says("401");
    assert!(fleet.cells_at("prerelease_version", "17.4.1").is_empty());
    fleet.env.push(("PASSWORD".into(), "made-up".into()));
    fleet.ringctl("run").success();
    assert_eq!(fleet.value("cell-01", "prerelease_version"), "17.4.1");
}
