//! `pass_after` and `fail_after`: what a series of looks comes to.

use super::Verdict;
use crate::config::check::Check;

/// The latest looks that agree. One without data is neither good nor bad, and ends both kinds.
#[derive(Default)]
pub struct Streak {
    good: u32,
    bad: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    Passed,
    Failed(String),
    /// A streak has begun, and may run past the timeout. With `fail_after = 3`, a bad look just
    /// before the timeout would otherwise fail the cell by itself.
    Counting,
    /// With what is missing. The timeout ends this.
    Unsettled(String),
}

impl Streak {
    pub fn add(&mut self, check: &Check, verdict: &Verdict) -> Standing {
        let Self { good, bad } = std::mem::take(self);
        match verdict {
            Verdict::Healthy => self.good = good + 1,
            Verdict::Failed(_) => self.bad = bad + 1,
            Verdict::Undecided(_) => {}
        }
        match verdict {
            Verdict::Healthy if self.good >= check.pass_after.get() => Standing::Passed,
            Verdict::Failed(why) if self.bad >= check.fail_after.get() => {
                Standing::Failed(match self.bad {
                    1 => why.clone(),
                    looks => format!("{why} ({looks} looks in a row)"),
                })
            }
            // A cell that goes back and forth must come to an end too.
            Verdict::Failed(why) | Verdict::Undecided(why) if good > 0 => Standing::Unsettled(
                format!("it never had {} good looks in a row: {why}", check.pass_after),
            ),
            Verdict::Undecided(why) => Standing::Unsettled(why.clone()),
            Verdict::Healthy | Verdict::Failed(_) => Standing::Counting,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each of `+`, `-` and `?` is a look, and each letter of the answer starts a `Standing`.
    fn standings(settings: &str, looks: &str) -> String {
        let check =
            toml_edit::de::from_str(&format!("name = 'k'\ncommand = ['x']\n{settings}")).unwrap();
        let mut streak = Streak::default();
        let each = looks.chars().map(|look| match look {
            '+' => Verdict::Healthy,
            '-' => Verdict::Failed("bad".into()),
            _ => Verdict::Undecided("none".into()),
        });
        each.map(|look| format!("{:?}", streak.add(&check, &look)).remove(0)).collect()
    }

    #[test]
    fn only_looks_in_a_row_count() {
        assert_eq!(standings("", "?+"), "UP");
        assert_eq!(standings("", "-"), "F");
        assert_eq!(standings("fail_after = 3", "--?--+"), "CCUCCP");
        assert_eq!(standings("pass_after = 2", "+?++"), "CUCP");
        assert_eq!(standings("pass_after = 2\nfail_after = 2", "-+-+--"), "CCUCUF");
    }
}
