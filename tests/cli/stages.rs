//! Command stages: what they get, how they end, and what the engine does meanwhile.

use rustix::process::Signal;

use crate::kit::{Fleet, eventually};

/// Writes its own pid and a grandchild's to `pids`, and hangs while `$SCRATCH/hang` exists.
/// If an earlier grandchild still runs, it says so in `overlap`.
pub const HANGS: &str = r#"
for pid in $(cat "$SCRATCH/pids"); do grep -s '(sleep) [RS]' /proc/$pid/stat >> "$SCRATCH/overlap"; done 2>/dev/null
echo "start $RINGCTL_CELL $RINGCTL_ATTEMPT_KEY" >> "$SCRATCH/stages"
[ -e "$SCRATCH/hang" ] || exit 0
trap 'echo "term $RINGCTL_CELL" >> "$SCRATCH/stages"; exit 1' TERM
sh -c 'trap "" TERM; printf "%s\n" $PPID $$ >> "$SCRATCH/pids"; exec sleep 600' &
wait
"#;

/// Stays in its stage while `$SCRATCH/hold-CELL` exists.
const HOLDS: &str = r#"
echo "$RINGCTL_CELL $RINGCTL_STAGE" >> "$SCRATCH/stages"
while [ -e "$SCRATCH/hold-$RINGCTL_CELL" ]; do sleep 0.05; done
"#;

/// As `provision`, needs a clean checkout and then spoils it in every way. As `configure`, needs to
/// find what `provision` left for this cell. Either then fails while `$SCRATCH/fail` exists.
pub const LITTERS: &str = r#"
set -e
if [ "$RINGCTL_STAGE" = provision ]; then
  [ "$(ls -A | xargs)" = "ringctl.toml rings stage" ]
  [ "$(ls -A rings)" = 0 ]
  grep -q '^format = 1' ringctl.toml
  grep -q replicas "$RINGCTL_MODEL"
  mkdir .git rings/left
  echo "$RINGCTL_CELL" > .git/workspace
  sed 's/^format = 1/format = 2/' ringctl.toml > spoilt
  cat spoilt > ringctl.toml
  find rings/0 -type f ! -name "$RINGCTL_CELL.json" -exec rm {} +
else
  [ "$(cat .git/workspace)" = "$RINGCTL_CELL" ]
  grep -q '^format = 2' ringctl.toml
fi
echo "$RINGCTL_CELL $RINGCTL_STAGE $PWD" >> "$SCRATCH/stages"
while [ -e "$SCRATCH/hold" ]; do sleep 0.05; done
[ ! -e "$SCRATCH/fail" ]
"#;

const SECOND: &str = "[[stage]]\nname = 'configure'\ncommand = ['./stage']\n";

/// A fleet whose one stage runs `script`. `settings` go after the stage's command.
pub fn fleet(sizes: &[usize], script: &str, settings: &str) -> Fleet {
    let stage = format!("[[stage]]\nname = 'provision'\ncommand = ['./stage']\n{settings}\n");
    let fleet = Fleet::with_config(sizes, "wait = 0", &stage);
    fleet.script("stage", script);
    fleet.commit();
    fleet
}

/// Those of the processes in `$SCRATCH/pids` that still run. A zombie does not.
pub fn survivors(fleet: &Fleet) -> Vec<String> {
    let runs = |pid: &String| match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(stat) => !stat.contains(") Z"),
        Err(_) => {
            let pid = rustix::process::Pid::from_raw(pid.parse().unwrap()).unwrap();
            rustix::process::test_kill_process(pid).is_ok()
        }
    };
    fleet.lines("pids").into_iter().filter(runs).collect()
}

pub fn await_hang(fleet: &Fleet) {
    eventually("the stage hangs", || fleet.lines("pids").len() >= 2);
}

/// The text of the one log of a change, found through `show`.
pub fn log(fleet: &Fleet, id: &str) -> String {
    let shown = fleet.json(&format!("show {id}"));
    let logs: Vec<_> = std::fs::read_dir(shown["logs"].as_str().unwrap()).unwrap().collect();
    assert_eq!(logs.len(), 1);
    std::fs::read_to_string(logs[0].as_ref().unwrap().path()).unwrap()
}

#[test]
fn a_stage_gets_its_cell_and_the_edited_model_in_a_private_checkout() {
    let script = r#"ls -A > "$SCRATCH/files"; cd /; cp "$RINGCTL_MODEL" "$SCRATCH/model"; env > "$SCRATCH/env""#;
    let mut fleet = fleet(&[1], script, "");
    fleet.env.push(("RINGCTL_TOKEN".into(), "forge-secret".into()));
    fleet.write("uncommitted", "");
    let id = fleet.author("update --ring 0 prerelease_version 17.4.1");
    fleet.ringctl("run").success();

    assert_eq!(fleet.lines("files"), ["ringctl.toml", "rings", "stage"]);
    assert!(fleet.lines("model").concat().contains("17.4.1"));
    let env = fleet.lines("env");
    let get =
        |name: &str| env.iter().find_map(|line| line.strip_prefix(&format!("RINGCTL_{name}=")));
    let facts = ["CELL", "RING", "TIER", "TAG", "STAGE", "KIND"].map(|name| get(name).unwrap());
    assert_eq!(facts, ["cell-01", "0", "50", "", "provision", "deployment"]);
    assert_eq!(get("HASH"), fleet.json("cells")["cells"][0]["hash"].as_str());
    assert!(get("CHANGE").unwrap().ends_with(&id));
    assert!(
        fleet
            .git(&format!("show {}:rings/0/cell-01.json", get("COMMIT").unwrap()))
            .contains("17.4.1")
    );
    assert_eq!(get("TOKEN"), None);
}

#[test]
fn a_failure_shows_the_end_of_the_output_and_no_secret() {
    let mut fleet = fleet(
        &[1],
        "seq 100; echo \"$LEAK\" >&2; grep instrumentor \"$RINGCTL_MODEL\"; exit 3",
        "",
    );
    fleet.configure_fleet("secret_fields = ['instrumentor_version']");
    fleet.env.extend(["RINGCTL_TOKEN", "LEAK"].map(|name| (name.into(), "forge-secret".into())));
    let id = fleet.author("update --ring 0 replicas 3");
    let (run, show) = (fleet.ringctl("run").exits(1), fleet.ringctl(&format!("show {id}")));
    for ran in [run.says("| 100"), show.prints("| 100")] {
        ran.prints("exited with status 3").omits("forge-secret").omits("42.4.5");
    }
    let log = log(&fleet, &id);
    assert!(
        log.starts_with("1\n2\n")
            && log.ends_with("100\n********\n  \"instrumentor_version\": \"********\",\n"),
        "{log}"
    );
}

#[test]
fn a_retry_sees_the_repaired_script_and_has_a_new_key() {
    let fleet = fleet(&[1], "echo $RINGCTL_ATTEMPT_KEY >> \"$SCRATCH/keys\"; false", "");
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").exits(1);
    fleet.commit_edit("stage", "false", "true");
    fleet.ringctl(&format!("retry {id}")).success();
    fleet.ringctl("run").success();
    assert!(matches!(&fleet.lines("keys")[..], [first, second] if first != second));
}

#[test]
fn a_script_that_cannot_start_says_why() {
    let fleet = Fleet::with_config(&[1], "", "[[stage]]\nname = 'a'\ncommand = ['./stage']");
    fleet.write("stage", "#!/bin/sh\n");
    fleet.commit();
    fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").exits(1).says("cannot start `./stage`").says("chmod +x");
}

#[test]
fn a_hung_stage_gets_sigterm_and_then_its_whole_group_is_killed() {
    let fleet = fleet(&[1], HANGS, "timeout = '2s'\ngrace = '1s'");
    fleet.flag("hang", true);
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").exits(1).says("timed out after 2s");
    assert_eq!(fleet.lines("stages")[1], "term cell-01");
    assert_eq!((fleet.lines("pids").len(), survivors(&fleet)), (2, vec![]));
    assert_eq!(fleet.state(&id), "failed");
}

#[test]
fn ctrl_c_stops_the_stage_without_failing_it_and_the_next_run_repeats_it() {
    let fleet = fleet(&[1], HANGS, "grace = '1s'");
    fleet.flag("hang", true);
    let id = fleet.author("update --ring 0 replicas 3");
    let engine = fleet.spawn("run");
    await_hang(&fleet);
    engine.signal(Signal::INT);
    engine.finish().exits(1).says("interrupted");
    assert!(survivors(&fleet).is_empty());

    fleet.flag("hang", false);
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
    let stages = fleet.lines("stages");
    assert_eq!(stages[1..], ["term cell-01", &stages[0]]);
}

#[test]
fn a_stage_dies_with_its_engine_before_the_next_engine_repeats_it() {
    let fleet = fleet(&[1], HANGS, "");
    fleet.flag("hang", true);
    let id = fleet.author("update --ring 0 replicas 3");
    let engine = fleet.spawn("run");
    await_hang(&fleet);
    fleet.flag("hang", false);
    drop(engine);

    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
    assert_eq!((fleet.lines("overlap"), survivors(&fleet)), (vec![], vec![]));
}

#[test]
fn what_a_stage_leaves_in_the_background_ends_with_it() {
    let fleet = fleet(&[1], "sleep 600 & echo $! >> \"$SCRATCH/pids\"", "");
    fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").success();
    assert_eq!((fleet.lines("pids").len(), survivors(&fleet)), (1, vec![]));
}

#[test]
fn another_ring_is_served_while_a_stage_runs() {
    let fleet = fleet(&[1, 1], HOLDS, "");
    fleet.flag("hold-cell-02", true);
    let slow = fleet.author("update --ring 1 replicas 3");
    let engine = fleet.spawn("run");
    eventually("the slow stage starts", || !fleet.lines("stages").is_empty());
    let quick = fleet.author("update --ring 0 --only instrumentor_version 43.0.0");
    eventually("the other ring is done", || fleet.state(&quick) == "done");
    assert_eq!(fleet.state(&slow), "running");
    fleet.flag("hold-cell-02", false);
    engine.finish().success();
    assert_eq!(fleet.state(&slow), "done");
}

#[test]
fn after_a_stop_the_running_stage_finishes_and_no_other_starts() {
    let second = "[[stage]]\nname = 'configure'\ncommand = ['./stage']\n[engine]\nparallel = 1";
    for (stop, started) in [
        ("pause", &["cell-01 provision"][..]),
        (
            "quarantine cell-01 --reason lag",
            &["cell-01 provision", "cell-02 provision", "cell-02 configure"],
        ),
    ] {
        let fleet = fleet(&[2], HOLDS, second).with_remote();
        fleet.flag("hold-cell-01", true);
        fleet.author("update --ring 0 replicas 3");
        let engine = fleet.clone_as("engine", "").spawn("run -v");
        eventually("the first stage starts", || !fleet.lines("stages").is_empty());
        fleet.ringctl(stop).success();
        fleet.flag("hold-cell-01", false);
        engine.finish().success().says("cell-01: provision passed");
        assert_eq!(fleet.lines("stages"), started, "{stop}");
    }
}

#[test]
fn a_stage_with_two_kinds_is_refused_at_its_own_line() {
    let stages = "[[stage]]\nname = 'a'\ncommand = ['a']\n[[stage]]\nname = 'b'\ncommand = ['b']\npipeline = {}";
    let fleet = Fleet::with_config(&[1], "", stages);
    fleet.ringctl("status").exits(2).says("stage `b` needs exactly one of").says("ringctl.toml:12");
}

#[test]
fn each_cell_has_a_clean_checkout_of_its_own_through_all_its_stages() {
    let fleet = fleet(&[6], LITTERS, &format!("{SECOND}[engine]\nparallel = 2"));
    fleet.flag("hold", true);
    fleet.author("update --ring 0 replicas 3");
    let engine = fleet.spawn("run");
    eventually("two cells run at once", || fleet.lines("stages").len() == 2);
    fleet.flag("hold", false);
    engine.finish().success();
    let stages = fleet.lines("stages");
    let folders: std::collections::BTreeSet<_> =
        stages.iter().map(|line| line.split(' ').nth(2)).collect();
    assert_eq!((stages.len(), folders.len()), (12, 2));
}

#[test]
fn a_later_stage_keeps_what_an_earlier_one_left_and_sees_what_main_has_gained() {
    let fleet = fleet(&[1], LITTERS, SECOND);
    fleet.flag("hold", true);
    fleet.author("update --ring 0 replicas 3");
    let engine = fleet.spawn("run");
    eventually("the first stage runs", || fleet.lines("stages").len() == 1);
    fleet.commit_edit("stage", "set -e", "set -e; echo mended >> \"$SCRATCH/stages\"");
    fleet.flag("hold", false);
    engine.finish().success();
    assert_eq!(fleet.lines("stages")[1], "mended");
}

#[test]
fn a_retry_starts_clean_even_if_its_checkout_has_been_removed() {
    let fleet = fleet(&[1], LITTERS, &format!("{SECOND}[engine]\ninterval = '1s'"));
    fleet.flag("fail", true);
    let id = fleet.author("update --ring 0 replicas 3");
    let _engine = fleet.spawn("run --watch");
    let fails = |times| {
        eventually("the stage fails", || {
            fleet.lines("stages").len() == times && fleet.state(&id) == "failed"
        });
    };
    fails(1);
    fleet.ringctl(&format!("retry {id}")).success();
    fails(2);
    let checkout = std::path::PathBuf::from(fleet.lines("stages")[1].split(' ').nth(2).unwrap());
    std::fs::remove_dir_all(checkout.parent().unwrap()).unwrap();
    fleet.flag("fail", false);
    fleet.ringctl(&format!("retry {id}")).success();
    eventually("it passes", || fleet.state(&id) == "done");
}

#[test]
fn no_check_finds_what_another_has_left() {
    let check = "[[check]]\nname = 'c'\ntimeout = 0\ncommand = ['mkdir', 'lock']";
    let fleet = Fleet::with_config(&[3, 1], "wait = 0", check);
    let id = fleet.author("update --ring 0 --through all replicas 3");
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn a_checkout_that_cannot_be_made_fails_no_cell() {
    let mut fleet = fleet(&[1], "true", "");
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.env.push(("TMPDIR".into(), fleet.scratch("absent").display().to_string()));
    fleet.ringctl("run").exits(3).says("cannot write");
    fleet.env.clear();
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn long_names_of_cells_and_stages_get_logs_of_their_own() {
    let fleet = fleet(&[1], "true", &SECOND.replace("configure", &"s/".repeat(200)));
    for last in ["a", "b"] {
        fleet.commit_cell("0", &format!("{}{last}", "é".repeat(124)));
    }
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").success();
    let logs = fleet.json(&format!("show {id}"))["logs"].clone();
    assert_eq!(std::fs::read_dir(logs.as_str().unwrap()).unwrap().count(), 6);
}
