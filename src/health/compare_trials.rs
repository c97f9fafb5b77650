//! How often `compare` and a fixed threshold cry wolf, and how often they catch a regression, on
//! seeded series. `cargo test compare_trials -- --nocapture` prints the table of docs/checks.md.

use std::f64::consts::TAU;

use super::Verdict;
use super::compare::{Movement, StepMovements, judge};
use crate::config::compare::{Compare, Percent};

const TRIALS: u32 = 4000;
const OTHERS: usize = 20;
/// Each cell goes this far above and below its mean in a day.
const SWING: f64 = 0.3;
const MARGIN: f64 = 0.2;
const REGRESSION: f64 = 1.5;
/// From the step to the look.
const HOURS_LATER: f64 = 1.0;

fn normal(dice: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - dice.f64()).ln()).sqrt() * (TAU * dice.f64()).cos()
}

/// A cell's daily mean, and its values. Its day is up to an hour off the fleet's.
fn cell(dice: &mut fastrand::Rng, hour: f64, noise: f64, effect: f64) -> (f64, Movement) {
    let (mean, hour) = ((0.5 * normal(dice)).exp(), hour + 2.0 * dice.f64() - 1.0);
    let mut at =
        |hour: f64| mean * (1.0 + SWING * (TAU * hour / 24.0).sin()) * (noise * normal(dice)).exp();
    (mean, Movement { before: at(hour), now: at(hour + HOURS_LATER) * effect })
}

/// The percentage of trials with an alarm: from `compare`, from a threshold above each cell's own
/// mean, and from one above its own peak.
fn alarms(changed: usize, noise: f64, effect: f64) -> [f64; 3] {
    let margins = Compare { max_increase: Some(Percent(MARGIN)), max_decrease: None, floor: 0.0 };
    let (mut dice, mut alarms) = (fastrand::Rng::with_seed(1), [0_u32; 3]);
    for _ in 0..TRIALS {
        let hour = 24.0 * dice.f64();
        let cells = Vec::from_iter((0..changed).map(|_| cell(&mut dice, hour, noise, effect)));
        let others = (0..OTHERS).map(|_| cell(&mut dice, hour, noise, 1.0).1).collect();
        let step = StepMovements { changed: cells.iter().map(|(_, cell)| *cell).collect(), others };
        let is_above =
            |level: f64| cells.iter().any(|(mean, cell)| cell.now > mean * level * (1.0 + MARGIN));
        let raised = [
            judge("x", &margins, &[step]) != Verdict::Healthy,
            is_above(1.0),
            is_above(1.0 + SWING),
        ];
        alarms.iter_mut().zip(raised).for_each(|(count, raised)| *count += u32::from(raised));
    }
    alarms.map(|count| 100.0 * f64::from(count) / f64::from(TRIALS))
}

#[test]
fn compare_meets_its_aim_where_no_fixed_threshold_does_and_the_manual_has_the_figures() {
    let mut table = String::new();
    for (changed, percent) in [(3, 2), (3, 5), (3, 7), (3, 10), (3, 20), (1, 5)] {
        let [wolves, catches] =
            [1.0, REGRESSION].map(|effect| alarms(changed, f64::from(percent) / 100.0, effect));
        let [compared, mean, peak] =
            [0, 1, 2].map(|way| format!("{:.1}% / {:.1}%", wolves[way], catches[way]));
        table += &format!("| {changed} | {percent}% | {compared} | {mean} | {peak} |\n");
        let meets_the_aim = [0, 1, 2].map(|way| wolves[way] < 1.0 && catches[way] > 95.0);
        assert!(changed < 3 || percent > 7 || meets_the_aim == [true, false, false], "{table}");
    }
    println!("{table}");
    assert!(include_str!("../../docs/checks.md").contains(&table));
}
