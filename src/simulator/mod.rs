//! Drives the real planner through random stories, and holds it to the promises. A story that
//! breaks one prints itself as a [`scenario`].
//!
//! `RINGCTL_SIM_RUNS` sets how many stories are tried, and `RINGCTL_SIM_SKIP` how many are left out
//! before those. `RINGCTL_SIM_SEED` picks one, or several with commas between them.

mod apps;
mod asked;
mod canaries;
mod commits;
mod engine;
mod files;
mod gates;
mod hands;
mod health;
mod holds;
mod on_call;
mod openings;
mod people;
mod promises;
mod pushes;
mod scenario;
mod setting;
mod shared;
mod turns;
mod watched;
mod whole_files;
mod witness;

use std::collections::BTreeSet;

use rayon::prelude::*;

use self::engine::Engine;
use self::witness::Witness;
use crate::config::AppName;
use crate::fleet::TargetId;

const RUNS: u64 = 120;
/// The stories of this seed and of all later ones have several apps.
const WITH_APPS: u64 = 1_000_000_000;
/// From this seed on, people also roll out commits, copies and edits for some rings. Half of these
/// stories have apps.
const WITH_COMMITS: u64 = 2 * WITH_APPS;
/// From this seed on, there are pins, bans, gates and varied canaries too. A quarter of these
/// stories have commits.
const WITH_HOLDS: u64 = 3 * WITH_APPS;
/// From this seed on, there are blips and regressions too. In half of these stories, jobs are slow.
const WITH_BLIPS: u64 = 4 * WITH_APPS;
/// From this seed on, someone follows `next:`, freezes begin later, and rings wait for what is untested.
const WITH_ON_CALL: u64 = 5 * WITH_APPS;
/// From this many stories on, each of `SIGHTS` must have come up several times.
const MANY: usize = 3000;
/// Later seeds that have found a fault, for each kind of story in turn and counted from its first
/// seed. They are played in every run.
const KNOWN: [&[u64]; 6] = [
    &[
        339, 388, 781, 784, 1012, 1177, 1292, 1960, 2818, 2980, 13309, 15086, 19892, 20591, 30546,
        32937, 36469, 37438, 39683, 40968, 44004, 45641,
    ],
    &[
        54, 138, 164, 172, 190, 215, 294, 321, 361, 390, 1249, 2426, 2829, 4763, 5277, 5459, 5549,
        6940, 7829, 9074, 10374, 11332, 13958, 14693, 16674, 18647, 20660, 20868, 27779, 27909,
        29032, 31498, 32360, 32818, 33016, 33778, 34092, 37279, 104378,
    ],
    &[
        199, 603, 1639, 3644, 6501, 8153, 8169, 12470, 20598, 22470, 26270, 37974, 43852, 49829,
        56667, 88029, 88812, 89642, 121511, 139650,
    ],
    &[2260, 23947, 25276, 34670, 53945, 60650, 89332, 90394, 134495],
    &[30737, 31511, 49485, 72152, 113720],
    &[
        1347, 2928, 4551, 8910, 16675, 18099, 20433, 22232, 26493, 28965, 47159, 47394, 48434,
        51420, 61004, 109025, 112612, 125355, 139728, 165120,
    ],
];

/// What went wrong, starting with the promise that it breaks.
type Verdict<T = ()> = Result<T, String>;

struct Story {
    dice: fastrand::Rng,
    engine: Engine,
    /// The apps beside the default one.
    apps: Vec<AppName>,

    sick: BTreeSet<TargetId>,
    /// Values that fail on every cell that holds them, from a ring on.
    poisoned: Vec<(u64, usize)>,
    /// The names of cells that are gone, which new ones may take.
    removed: Vec<TargetId>,
    metrics: health::Metrics,
    pushes: pushes::Pushes,
    witness: Witness,
}

/// Takes the six kinds of story in turn.
fn seed_of(run: u64) -> u64 {
    run / 6 + run % 6 * WITH_APPS
}

impl Story {
    fn tell(&mut self, line: impl std::fmt::Display) {
        self.engine.script.comment(line);
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        self.dice.choice(items).cloned()
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.dice.u32(..odds) == 0
    }

    fn engine_moves_up_to(&mut self, moves: usize) -> Verdict {
        for _ in 0..moves {
            if !self.engine_moves()? {
                break;
            }
        }
        Ok(())
    }

    fn play(&mut self) -> Verdict {
        self.update()?;
        for _ in 0..self.dice.usize(4..22) {
            self.something_happens()?;
            let moves = self.dice.usize(0..9);
            self.engine_moves_up_to(moves)?;
        }
        self.tell("faults stop");
        self.sick.clear();
        self.poisoned.clear();
        self.witness.gates.open();
        for round in 0..30 {
            let mut moves = 0..5000;
            while self.engine_moves()? {
                if moves.next().is_none() {
                    return Err(format!(
                        "drains: the engine never comes to rest, with {:?}",
                        self.plan()?
                    ));
                }
            }
            // `next:` leaves some things to judgement, so it cannot drain the queue by itself.
            let has_followed = self.witness.on_call.is_drawn && round < 5 && self.follow_next()?;
            if !has_followed && !self.operator_tidies_up()? {
                self.witness.nothing_is_lost(&self.engine.world)?;
                return self.witness.all_is_settled(&self.engine.world);
            }
        }
        Err("drains: the queue is never empty".into())
    }
}

fn run(seed: u64) -> Verdict<Witness> {
    let mut story = setting::story(seed);
    let play = std::panic::AssertUnwindSafe(|| story.open(seed).and_then(|()| story.play()));
    match std::panic::catch_unwind(play).unwrap_or_else(|_| Err("panic: see above".into())) {
        Ok(()) => Ok(story.witness),
        Err(broken) => {
            story.tell(broken.replace('\n', " "));
            story.tell(format!("repeat it with RINGCTL_SIM_SEED={seed}"));
            Err(story.engine.script.text())
        }
    }
}

#[test]
fn a_story_prints_itself_as_a_scenario_that_plays_the_same() {
    (0..24).into_par_iter().for_each(|run| {
        let seed = seed_of(run);
        let mut story = setting::story(seed);
        story.open(seed).and_then(|()| story.play()).unwrap();
        let printed = story.engine.script.text();
        scenario::assert_same(&format!("seed {seed}"), &printed, &scenario::play(&printed));
    });
}

#[test]
fn the_promises_hold_and_the_queue_drains() {
    let number = |text: &str| text.parse::<u64>().unwrap();
    let seeds: Vec<u64> = match std::env::var("RINGCTL_SIM_SEED") {
        Ok(seeds) => seeds.split(',').map(number).collect(),
        Err(_) => {
            let setting = |name, usual| std::env::var(name).map_or(usual, |text| number(&text));
            let first = setting("RINGCTL_SIM_SKIP", 0);
            let runs = first..first + setting("RINGCTL_SIM_RUNS", RUNS);
            let kinds = (0..).map(|kind| kind * WITH_APPS).zip(KNOWN);
            let known = kinds.flat_map(|(first, seeds)| seeds.iter().map(move |seed| first + seed));
            runs.map(seed_of).chain(known).collect()
        }
    };
    let many = seeds.len() >= MANY;
    let results: Vec<_> =
        seeds.par_iter().map(|seed| run(*seed).map(|witness| witness.saw)).collect();
    let mut broken: Vec<&str> =
        results.iter().filter_map(|result| result.as_ref().err()).map(String::as_str).collect();
    let verdict = |story: &str| story.lines().nth_back(1).unwrap()[2..].to_owned();
    let failed =
        seeds.iter().zip(&results).filter_map(|(seed, item)| Some((seed, item.as_ref().err()?)));
    let first: String =
        failed.take(40).map(|(seed, story)| format!("seed {seed}: {}\n", verdict(story))).collect();
    let count = broken.len();
    let promise = |story: &str| verdict(story).split(':').next().unwrap().to_owned();
    broken.sort_by_key(|story| (promise(story), story.len()));
    broken.dedup_by_key(|story| promise(story));
    let times = |sight| results.iter().flatten().filter(|saw| saw.contains(sight)).count();
    witness::SIGHTS.iter().for_each(|sight| println!("{:>6} stories have {sight}", times(sight)));
    assert!(
        count == 0,
        "{count} stories break a promise:\n{first}\nThe shortest for each:\n\n{}",
        broken.join("\n\n")
    );
    // Stories in which nothing much happened would prove nothing.
    for sight in witness::SIGHTS.iter().filter(|_| many) {
        assert!(times(sight) >= 10, "only {} stories have {sight}", times(sight));
    }
}
