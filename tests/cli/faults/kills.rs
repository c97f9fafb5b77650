//! `kill -9` at seeded moments of a rollout. KILLS says how many, and KILL_SEED where they start.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::kit::Fleet;

/// Each stage and check notes the model that it saw, as its last act.
const CONFIG: &str = r#"
[[stage]]
name = "provision"
deployments = false
command = ["./work"]

[[stage]]
name = "configure"
command = ["./work"]

[[check]]
name = "ready"
command = ["./work"]
"#;
const WORK: &str = r#"echo "$RINGCTL_APP/$RINGCTL_CELL $RINGCTL_STAGE $RINGCTL_KIND $(cksum < "$RINGCTL_MODEL")" >> "$SCRATCH/work""#;

/// Two changes over three rings. Applied twice, the first would give another value.
fn queued(with_remote: bool) -> Fleet {
    let fleet = Fleet::with_config(&[1, 2, 2], "steps = [50, 100]\nwait = 0", CONFIG);
    fleet.script("work", WORK);
    fleet.commit();
    let fleet = if with_remote { fleet.with_remote() } else { fleet };
    let first = fleet.author("update --ring 0 --through all --replace instrumentor_version .5 .55");
    fleet.author(&format!(
        "update --ring 0 --through all --after {first} prerelease_version 17.4.1"
    ));
    fleet
}

/// A release of two apps, a change of a third, and one of a file that a ring's cells share.
fn queued_with_apps() -> Fleet {
    let fleet = Fleet::empty();
    let layout = "format = 1\n[fleet]\nmodels = 'rings/{ring}/{app}/{cell}.yaml'\n\
        shared = ['rings/base/{app}/{ring}.yml']\n[[ring]]\nname = '0'\n[[ring]]\nname = '1'\n\
        [[stage]]\nname = 'configure'\ncommand = ['./work']\n";
    fleet.write("ringctl.toml", layout);
    fleet.script("work", WORK);
    for (ring, cell) in crate::apps::CELLS {
        for app in ["api", "db", "web"] {
            fleet.write(&format!("rings/{ring}/{app}/{cell}.yaml"), "image: v1.5\n");
        }
        fleet.write(&format!("rings/base/web/{ring}.yml"), "flags: x.5\n");
    }
    fleet.commit();
    let fleet = fleet.with_remote();
    let update =
        |words: &str| fleet.author(&format!("update --ring 0 --through all {words} .5 .55"));
    let first = update("--app api --app web --replace image");
    update("--app db --replace image");
    update(&format!(
        "--app web --after {first} --file rings/base/web/{{ring}}.yml --replace flags"
    ));
    fleet
}

/// All that must be the same however often the engine died.
#[derive(Debug, PartialEq)]
struct Ending {
    models: String,
    edits: Vec<String>,
    work: Vec<String>,
    open_changes: serde_json::Value,
}

fn ending(fleet: &Fleet) -> Ending {
    let tip = fleet.tip();
    let edits = fleet.git(&format!("log --format= --name-only {tip} -- rings"));
    let (mut edits, mut work): (Vec<_>, _) =
        (edits.lines().map(Into::into).collect(), fleet.lines("work"));
    edits.sort();
    work.sort();
    work.dedup();
    // A change also probes the cells that it has left, and when it does depends on timing.
    let all = work.clone();
    work.retain(|line| all.contains(&line.replace(" ready ", " configure ")));
    let models = fleet.git(&format!("rev-parse {tip}:rings"));
    Ending { models, edits, work, open_changes: fleet.json("status")["changes"].clone() }
}

fn assert_sound(fleet: &Fleet) {
    fleet.git("fsck --strict");
    assert_eq!(fleet.git("status --porcelain"), "");
    if fleet.remote().exists() {
        fleet.git(&format!("-C {} fsck --strict", fleet.remote().display()));
    }
}

/// Tells whether the engine was still at work when it was killed.
fn kill_and_restart(seed: u64, queued: fn() -> Fleet, length: Duration, expected: &Ending) -> bool {
    let fleet = queued();
    let mut engine = fleet.spawn("run");
    std::thread::sleep(length.mul_f64(fastrand::Rng::with_seed(seed).f64()));
    let was_working = engine.child.try_wait().unwrap().is_none();
    drop(engine);
    let ran = fleet.ringctl("run");
    assert_eq!(ran.code, Some(0), "KILL_SEED={seed}\n{}", ran.stderr);
    assert_eq!(ending(&fleet), *expected, "KILL_SEED={seed}\n{}", ran.stderr);
    assert_sound(&fleet);
    was_working
}

/// `sizes` are how many edits an undisturbed run makes, and how many different jobs it runs.
fn survive(queued: fn() -> Fleet, sizes: (usize, usize)) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let undisturbed = queued();
    let start = Instant::now();
    undisturbed.ringctl("run").success();
    let (length, expected) = (start.elapsed(), ending(&undisturbed));
    assert_eq!((expected.edits.len(), expected.work.len()), sizes);
    assert_eq!(expected.open_changes, serde_json::json!([]));

    let seeds = AtomicU64::new(number("KILL_SEED").unwrap_or(0));
    let left = AtomicU64::new(number("KILLS").unwrap_or(1));
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while left
                    .try_update(Ordering::Relaxed, Ordering::Relaxed, |n| n.checked_sub(1))
                    .is_ok()
                {
                    let next = || seeds.fetch_add(1, Ordering::Relaxed);
                    // A moment after the engine has finished does not count.
                    while !kill_and_restart(next(), queued, length, &expected) {}
                }
            });
        }
    });
}

#[test]
fn a_killed_engine_ends_the_rollout_as_an_undisturbed_one_does() {
    survive(|| queued(true), (15, 25));
}

#[test]
fn so_does_one_with_apps_and_shared_files() {
    survive(queued_with_apps, (22, 9));
}

#[test]
fn without_a_remote_a_kill_also_leaves_the_work_tree_whole() {
    survive(|| queued(false), (15, 25));
}

#[test]
fn locks_that_git_left_when_the_machine_died_need_no_removing() {
    let fleet = Fleet::with_rings(&[1]).with_remote();
    let engine = fleet.clone_as("engine", "");
    engine.ringctl("run").success();
    engine.ringctl("run").success();
    let id = fleet.author("update --ring 0 replicas 3");
    for name in
        engine.git("for-each-ref --format=%(refname) refs/ringctl refs/remotes/origin/main").lines()
    {
        let lock = std::fs::File::create(engine.root.join(format!(".git/{name}.lock"))).unwrap();
        lock.set_modified(std::time::SystemTime::now() - Duration::from_secs(60)).unwrap();
    }
    engine.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
}
