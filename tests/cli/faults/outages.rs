//! Each outage gives a clear error and loses nothing, and `run --watch` carries on when it clears.

use std::fs;

use rustix::process::Signal;

use crate::kit::{Fleet, Running, eventually};
use crate::stages::{self, HANGS, await_hang, survivors};

const ENGINE: &str = "[engine]\ninterval = '100ms'";

/// A fleet with a queued change, and the engine's clone.
fn queued() -> (Fleet, Fleet, String) {
    let fleet = stages::fleet(&[1, 1], HANGS, ENGINE).with_remote();
    let id = fleet.author("update --ring 0 --through all replicas 3");
    let engine = fleet.clone_as("engine", "");
    (fleet, engine, id)
}

#[track_caller]
fn await_warning(watcher: &mut Running, text: &str) {
    eventually(text, || {
        assert!(watcher.child.try_wait().unwrap().is_none(), "{}", watcher.stderr());
        watcher.stderr().contains(text)
    });
}

#[track_caller]
fn await_rollout(fleet: &Fleet, id: &str) {
    eventually("the change is done", || fleet.state(id) == "done");
    assert_eq!(fleet.cells_at("replicas", 3).len(), 2);
}

#[test]
fn a_rejected_push_says_why_and_runs_no_stage() {
    let (fleet, engine, id) = queued();
    let hook = "../remote.git/hooks/pre-receive";
    fleet.script(hook, "! grep -q refs/heads/main || { echo 'main is protected'; exit 1; }");
    engine.ringctl("run").exits(3).says("main is protected").says("nothing is lost");
    fleet.ringctl("update --ring 0 replicas 4").exits(3).says("main is protected");
    let mut watcher = engine.spawn("run --watch");
    await_warning(&mut watcher, "main is protected");
    assert!(fleet.lines("stages").is_empty());
    fs::remove_file(fleet.root.join(hook)).unwrap();
    await_rollout(&fleet, &id);
}

#[test]
fn a_remote_that_vanishes_is_waited_for_at_the_start_and_midway() {
    let (fleet, engine, id) = queued();
    let away = fleet.scratch("away");
    fs::rename(fleet.remote(), &away).unwrap();
    engine.ringctl("run").exits(3).says("cannot fetch from origin");
    let mut watcher = engine.spawn("run --watch");
    await_warning(&mut watcher, "cannot fetch from origin");
    fs::rename(&away, fleet.remote()).unwrap();
    await_rollout(&fleet, &id);

    fs::rename(fleet.remote(), &away).unwrap();
    eventually("it warns again", || watcher.stderr().matches("cannot fetch").count() > 1);
    fs::rename(&away, fleet.remote()).unwrap();
    let id = fleet.author("update --ring 0 --only replicas 4");
    eventually("the next change is done", || fleet.state(&id) == "done");
}

/// From now on, this clone's calls to the remote hang while `$SCRATCH/stall` exists.
fn stall(engine: &Fleet) {
    engine.flag("stall", true);
    let wait = r#"touch "$SCRATCH/stalled"; while [ -e "$SCRATCH/stall" ]; do sleep 0.1; done"#;
    engine.git(&format!("config remote.origin.uploadpack '{wait}; git-upload-pack'"));
    engine.git(&format!("config remote.origin.receivepack '{wait}; git-receive-pack'"));
    eventually("git hangs", || engine.scratch("stalled").exists());
}

#[test]
fn a_remote_that_hangs_costs_the_lease_and_the_stage_but_not_the_change() {
    let fleet =
        stages::fleet(&[2], HANGS, &format!("grace = '1h'\n{ENGINE}\nlease = '5s'")).with_remote();
    let (id, engine) = (fleet.author("update --ring 0 replicas 3"), fleet.clone_as("engine", ""));
    fleet.flag("hang", true);
    let _watcher = engine.spawn("run --watch");
    await_hang(&fleet);
    stall(&engine);
    eventually("the stages are dead", || survivors(&fleet).is_empty());
    fleet.flag("hang", false);
    fleet.flag("stall", false);
    await_rollout(&fleet, &id);
}

#[test]
#[ignore = "slow"]
fn sigterm_ends_an_engine_whose_remote_hangs() {
    let (fleet, engine, _) = queued();
    fleet.flag("hang", true);
    let watcher = engine.spawn("run --watch");
    await_hang(&fleet);
    stall(&engine);
    watcher.signal(Signal::TERM);
    watcher.finish().success();
    assert_eq!((&*fleet.lines("stages")[1], survivors(&fleet)), ("term cell-01", vec![]));
}

/// A file size limit of zero fails every write to a file, as a full disk does, and needs no mount.
#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_writes_nothing() {
    use rustix::process::{Pid, Resource, getrlimit, prlimit};

    let (fleet, engine, id) = queued();
    let starved = |line: &str| {
        let mut shell = engine.program("sh");
        let script = format!("trap '' XFSZ; ulimit -S -f 0; exec \"$0\" {line}");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_ringctl")]);
        shell
    };
    let tip = fleet.tip();
    for line in ["run", "update --ring 0 replicas 4"] {
        let output = starved(line).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(3) && said.contains("File too large"), "{said}");
    }
    assert_eq!(fleet.tip(), tip);

    assert!(engine.program("mkfifo").arg(engine.scratch("said")).status().unwrap().success());
    let watcher = Running::of(&mut starved("run --watch 2>\"$SCRATCH/said\""));
    let mut said = std::io::BufRead::lines(std::io::BufReader::new(
        fs::File::open(engine.scratch("said")).unwrap(),
    ));
    assert!(said.any(|line| line.unwrap().contains("keeps trying")));
    prlimit(Some(Pid::from_child(&watcher.child)), Resource::Fsize, getrlimit(Resource::Fsize))
        .unwrap();
    await_rollout(&fleet, &id);
    engine.git("fsck --strict");
}

#[test]
fn a_damaged_or_newer_state_file_is_named_and_never_overwritten() {
    let fleet = stages::fleet(&[1, 1], HANGS, ENGINE).with_remote();
    let (id, engine) = (fleet.author("update --ring 0 replicas 3"), fleet.clone_as("engine", ""));
    fleet.ringctl("run").success();
    fleet.ringctl("promote").success();
    let files = fleet.git("ls-files .ringctl");
    assert!(files.lines().count() >= 3, "{files}");
    for file in files.lines() {
        let good = fleet.read(file);
        let newer =
            good.replacen("format\": 2", "format\": 3", 1).replacen("format: 1", "format: 3", 1);
        for (bad, said) in
            [(&*newer, "upgrade ringctl"), (&good[..good.len() / 3], "git log"), ("", "git log")]
        {
            fleet.write(file, bad);
            fleet.commit();
            let (tip, ran) = (fleet.tip(), engine.ringctl("run").says(file).says(said));
            assert!(matches!(ran.code, Some(1 | 2)) && fleet.tip() == tip, "{ran:?}");
        }
        fleet.write(file, &good);
    }
    let mut watcher = engine.spawn("run --watch");
    await_warning(&mut watcher, "git log");
    fleet.commit();
    await_rollout(&fleet, &id);

    fleet.git("pull -q");
    let ledger = fleet.git("ls-files .ringctl/ledger*");
    fleet.commit_edit(ledger.lines().next().unwrap(), "\"format\": 2", "\"format\": 3");
    await_warning(&mut watcher, "upgrade ringctl");
    fleet.commit_edit(ledger.lines().next().unwrap(), "\"format\": 3", "\"format\": 2");
    let id = fleet.author("update --ring 0 --only replicas 4");
    eventually("the next change is done", || fleet.state(&id) == "done");
}

fn flood(bytes: u64) {
    let script = format!(
        "echo first; yes 0123456789abcdef | head -c {bytes}; echo last\n\
         grep VmHWM /proc/$PPID/status > \"$SCRATCH/peak\"; exit 1"
    );
    let mut fleet = stages::fleet(&[1], &script, "");
    fleet.env.push(("RINGCTL_TOKEN".into(), "secret".into()));
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").exits(1).says("last");
    let log = stages::log(&fleet, &id);
    assert!(log.len() < 10 << 20 && log.starts_with("first\n") && log.contains("bytes left out"));
    for peak in fleet.lines("peak") {
        let kilobytes: u64 = peak.split_whitespace().nth(1).unwrap().parse().unwrap();
        assert!(kilobytes < 100_000, "{peak}");
    }
}

#[test]
fn a_flood_of_output_keeps_its_start_and_its_end() {
    flood(20 << 20);
}

#[test]
#[ignore = "slow"]
fn gigabytes_of_output_cost_little_memory_and_disk() {
    flood(2 << 30);
}
