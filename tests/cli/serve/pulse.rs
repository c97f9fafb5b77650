//! What `status` knows of the engine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;
use serde_json::json;

use crate::kit::{Fleet, eventually};
use crate::mock::Mock;

const VALIDATOR: &str = r#"
[validate]
commands = [["sh", "-c", 'if [ -e "$SCRATCH/refuse" ]; then echo "over the quota"; exit 1; fi']]
"#;

/// The engine's clone and a reader's: without a remote they are one.
fn both_ways(rest: &str, story: impl Fn(&Fleet, &Fleet)) {
    let alone = Fleet::with_config(&[1, 1], "", rest);
    story(&alone, &alone);
    let engine = Fleet::with_config(&[1, 1], "", rest).with_remote();
    story(&engine, &engine.clone_as("reader", ""));
}

#[test]
fn status_tells_a_running_engine_from_one_that_has_finished_or_died() {
    both_ways("[engine]\nlease = \"5s\"\n", |engine, reader| {
        let pulse = || reader.json("status")["engine"].clone();
        assert_eq!(pulse(), json!({ "alive": false, "host": null, "seen": null }));
        engine.author("update --ring 0 replicas 3");
        reader.ringctl("status").prints("no engine is running");
        engine.ringctl("run").success().omits("no engine");
        reader.ringctl("status").prints("no engine is running; the last one finished");
        assert!(pulse()["host"].is_string() && pulse()["seen"].is_string());

        let watching = engine.spawn("run --watch");
        eventually("it is seen", || pulse()["alive"] == true);
        watching.signal(Signal::KILL);
        eventually("it is missed", || pulse()["alive"] == false);
        reader.ringctl("status").prints("no engine is running; the last one fell silent");
    });
}

#[test]
fn a_validator_s_refusal_outlives_the_run_until_the_step_starts() {
    both_ways(VALIDATOR, |engine, reader| {
        let id = engine.author("update --ring 0 replicas 3");
        engine.flag("refuse", true);
        engine.ringctl("run").exits(1);
        engine.flag("refuse", false);
        reader.ringctl("status").prints("over the quota");
        reader.ringctl(&format!("show {id}")).prints("over the quota");
        assert_eq!(reader.waits_for(&id), "error");
        engine.ringctl("run").success();
        reader.ringctl("status").omits("over the quota");
        assert_eq!(reader.waits_for(&id), "promotion");
    });
}

#[test]
fn a_watching_engine_s_refusal_reaches_another_clone() {
    let engine = Fleet::with_config(&[1], "", &format!("{VALIDATOR}[engine]\nlease = \"5s\"\n"))
        .with_remote();
    engine.author("update --ring 0 replicas 3");
    engine.flag("refuse", true);
    let (_watching, reader) = (engine.spawn("run --watch"), engine.clone_as("reader", ""));
    eventually("it is told", || reader.ringctl("status").stdout.contains("over the quota"));
}

#[test]
fn a_check_that_answers_401_before_a_later_step_shows_in_status() {
    let refuses = Arc::new(AtomicBool::new(false));
    let flag = refuses.clone();
    let metrics = Mock::new(move |_| match flag.load(Ordering::Relaxed) {
        true => (401, String::new()),
        false => (
            200,
            json!({ "status": "success", "data": { "resultType": "scalar", "result": [1, "0"] } })
                .to_string(),
        ),
    });
    let gate = "[[check]]\nname = 'open'\nwhen = 'before'\ncommand = ['true']\n";
    let check = format!(
        "{gate}[[check]]\nname = 'errors'\nprometheus = {{ url = '{}', query = '0', max = 1 }}\n",
        metrics.url
    );
    both_ways(&check, |engine, reader| {
        refuses.store(false, Ordering::Relaxed);
        engine.carry_out("update --ring 0 --through all replicas 3");
        let id = engine.author("update --ring 0 replicas 4");
        refuses.store(true, Ordering::Relaxed);
        engine.ringctl("run").says("401");
        reader.ringctl("status").prints("401");
        assert_eq!(reader.waits_for(&id), "error");
    });
}

#[test]
fn a_refusal_costs_no_push_of_its_own() {
    let engine = Fleet::with_config(&[1], "", &format!("{VALIDATOR}[engine]\nlease = \"1h\"\n"))
        .with_remote();
    let hook = engine.remote().join("hooks/post-receive");
    engine.author("update --ring 0 replicas 3");
    engine.script(hook.to_str().unwrap(), r#"cut -d' ' -f3 >> "$SCRATCH/pushed""#);
    engine.flag("refuse", true);
    engine.ringctl("run").exits(1);
    // One takes the lease, and one gives it up.
    assert_eq!(engine.lines("pushed").len(), 2, "{:?}", engine.lines("pushed"));
}

#[test]
fn a_push_that_main_rejects_shows_in_status() {
    let engine = Fleet::with_rings(&[1]).with_remote();
    engine.author("update --ring 0 replicas 3");
    let hook = engine.remote().join("hooks/pre-receive");
    engine.script(
        hook.to_str().unwrap(),
        "if grep -q refs/heads/main; then echo 'main is locked'; exit 1; fi",
    );
    engine.ringctl("run").exits(3);
    let reader = engine.clone_as("reader", "");
    reader.ringctl("status").prints("the engine cannot work").prints("main is locked");
    std::fs::remove_file(hook).unwrap();
    engine.ringctl("run").success();
    reader.ringctl("status").omits("the engine cannot work");
}
