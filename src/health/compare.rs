//! Whether a metric has moved further on the changed cells than on the untouched ones.
//!
//! Each cell is measured against its own past, and never against another cell's level: a large cell
//! is always slower than a small one. What the untouched cells did meanwhile is the time of day, or
//! trouble that is not the change's, and is divided out.

use super::Verdict;
use crate::config::compare::{Compare, Percent};
use crate::words::count;

/// With fewer, one odd cell would decide what counts as normal.
const FEWEST_OTHERS: usize = 3;

/// One cell's value just before a step, and now.
#[derive(Clone, Copy, Debug)]
pub struct Movement {
    pub before: f64,
    pub now: f64,
}

/// The cells of one step, and the untouched ones over the same time.
pub struct StepMovements {
    pub changed: Vec<Movement>,
    pub others: Vec<Movement>,
}

impl Movement {
    /// 1.5 for a rise by half. A rise from zero is infinite.
    fn factor(&self) -> f64 {
        if self.now == self.before {
            1.0
        } else {
            1.0 + (self.now - self.before) / self.before.abs()
        }
    }
}

/// One changed cell, beside the untouched ones.
struct Deviation {
    own: f64,
    usual: f64,
    /// Its factor over theirs.
    relative: f64,
    /// How far it is from where it would be had it moved as they did, in the metric's unit.
    absolute: f64,
}

impl Deviation {
    fn of(cell: &Movement, others: &[Movement]) -> Self {
        let (own, usual) =
            (cell.factor(), median(others.iter().map(Movement::factor)).unwrap_or(1.0));
        let expected = match usual.is_finite() {
            true => cell.before + cell.before.abs() * (usual - 1.0),
            // They have all left zero, as errors do in an outage, so only a sum can be carried over.
            false => {
                cell.before
                    + median(others.iter().map(|other| other.now - other.before)).unwrap_or(0.0)
            }
        };
        let relative = Movement { before: expected, now: cell.now }.factor();
        Self { own, usual, relative, absolute: cell.now - expected }
    }
}

/// `name` is what the sentence calls the metric.
pub fn judge(name: &str, margins: &Compare, steps: &[StepMovements]) -> Verdict {
    let steps = || steps.iter().filter(|step| !step.changed.is_empty());
    let others = steps().map(|step| step.others.len()).min().unwrap_or(0);
    let deviations = steps().flat_map(|step| {
        let usual = if others < FEWEST_OTHERS { &[] } else { &step.others[..] };
        step.changed.iter().map(move |cell| Deviation::of(cell, usual))
    });
    let cells = Vec::from_iter(deviations);
    if cells.is_empty() {
        return Verdict::Failed(format!(
            "{name} has no value both before the step and now on any changed cell"
        ));
    }
    let middle = |of: fn(&Deviation) -> f64| median(cells.iter().map(of)).unwrap_or_default();
    let (relative, absolute) = (middle(|cell| cell.relative), middle(|cell| cell.absolute));
    let is_past = |margin: Option<Percent>, sign: f64| {
        margin.is_some_and(|margin| sign * (relative - 1.0) > margin.0)
            && sign * absolute > margins.floor
    };
    if !is_past(margins.max_increase, 1.0) && !is_past(margins.max_decrease, -1.0) {
        return Verdict::Healthy;
    }
    let (own, usual) = (in_words(middle(|cell| cell.own)), in_words(middle(|cell| cell.usual)));
    let start = format!("{name} {} {} on {}", own.0, own.1, count(cells.len(), "changed cell"));
    Verdict::Failed(match others {
        ..FEWEST_OTHERS => {
            format!(
                "{start}, judged by their own past, as fewer than {FEWEST_OTHERS} untouched cells have a value"
            )
        }
        _ if own.0 == usual.0 || usual.1 == "0%" => {
            format!("{start}, and {} on {others} others", usual.1)
        }
        _ => format!("{start}, and {} {} on {others} others", usual.0, usual.1),
    })
}

/// A verb, and by how much.
fn in_words(factor: f64) -> (&'static str, String) {
    let verb = if factor < 1.0 { "fell" } else { "rose" };
    match factor.is_finite() {
        true => (verb, format!("{:.0}%", (factor - 1.0).abs() * 100.0)),
        false => (verb, "from zero".into()),
    }
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    let upper = *values.get(values.len() / 2)?;
    Some(values[(values.len() - 1) / 2].midpoint(upper))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(changed: &[(f64, f64)], others: &[(f64, f64)]) -> StepMovements {
        let each = |cells: &[(f64, f64)]| {
            cells.iter().map(|&(before, now)| Movement { before, now }).collect()
        };
        StepMovements { changed: each(changed), others: each(others) }
    }

    /// Empty if it passes.
    fn said(margins: &str, steps: &[StepMovements]) -> String {
        match judge("latency", &toml_edit::de::from_str(margins).unwrap(), steps) {
            Verdict::Failed(why) | Verdict::Undecided(why) => why,
            Verdict::Healthy => String::new(),
        }
    }

    const UP: &str = "max_increase = '20%'";

    #[test]
    fn each_cell_is_measured_against_its_own_past_and_a_swing_is_divided_out() {
        let changed = [(1.0, 1.48), (100.0, 160.0), (10.0, 11.0)];
        assert_eq!(
            said(UP, &[step(&changed, &[(50.0, 51.0); 20])]),
            "latency rose 48% on 3 changed cells, and 2% on 20 others"
        );
        assert_eq!(said(UP, &[step(&changed, &[(50.0, 70.0); 20])]), "");
        assert_eq!(
            said(UP, &[step(&[(1.0, 1.1)], &[(1.0, 0.5); 3])]),
            "latency rose 10% on 1 changed cell, and fell 50% on 3 others"
        );
    }

    #[test]
    fn each_step_has_the_untouched_cells_of_its_own_time() {
        let steps =
            [step(&[(1.0, 2.0); 2], &[(1.0, 2.0); 3]), step(&[(2.0, 2.0)], &[(2.0, 2.0); 3])];
        assert_eq!(said("max_increase = '20%'\nmax_decrease = '20%'", &steps), "");
    }

    #[test]
    fn a_margin_counts_in_its_own_direction_and_only_past_the_floor() {
        let moved = |now| [step(&[(0.1, now)], &[(1.0, 1.0); 3])];
        assert_eq!(said(UP, &moved(0.01)), "");
        assert!(said("max_decrease = '20%'", &moved(0.01)).contains("fell 90%"));
        assert_eq!(said("max_increase = '20%'\nfloor = 0.05", &moved(0.14)), "");
        assert!(said("max_increase = '20%'\nfloor = 0.05", &moved(0.16)).contains("rose 60%"));
    }

    #[test]
    fn too_few_others_and_no_data_are_said() {
        assert!(said(UP, &[step(&[(1.0, 2.0)], &[(1.0, 2.0); 2])]).contains("their own past"));
        assert!(said(UP, &[step(&[], &[(1.0, 1.0); 3])]).contains("has no value"));
    }

    #[test]
    fn zero_divides_nothing() {
        let (quiet, outage) = ([(0.0, 0.0); 3], [(0.0, 0.3); 3]);
        assert_eq!(said(UP, &[step(&[(0.0, 0.0)], &quiet)]), "");
        assert!(said(UP, &[step(&[(0.0, 0.3)], &quiet)]).contains("rose from zero"));
        assert_eq!(said(UP, &[step(&[(0.0, 0.3)], &outage)]), "");
        assert!(said(UP, &[step(&[(0.0, 0.9)], &outage)]).contains("rose from zero"));
    }
}
