//! Looks again and again, until a check passes, fails or times out.

use std::time::Instant;

use super::sensor::{Look, SHORTEST_LOOK, Sensor, on_one_line};
use crate::config::check::{Check, CheckSource, DEFAULT_TIMEOUT};
use crate::config::duration::Duration;
use crate::health::Verdict;
use crate::health::streak::{Standing, Streak};
use crate::stage::{JobOutcome, JobSite, log};

const LOOK_AT_A_GATE: Duration = Duration::from_secs(30);
const LONGEST_MESSAGE: usize = 1000;

/// `on_look` hears of each look as it is made.
pub fn poll(
    check: &Check,
    sensor: &dyn Sensor,
    site: &JobSite,
    on_look: &dyn Fn(&Verdict),
) -> JobOutcome {
    let start = Instant::now();
    let mut timeout =
        check.timeout.unwrap_or(if check.is_gate() { LOOK_AT_A_GATE } else { DEFAULT_TIMEOUT });
    let (mut earlier, mut streak) = (None::<Look>, Streak::default());
    loop {
        let limit = timeout.std().saturating_sub(start.elapsed()).max(SHORTEST_LOOK);
        let asked = Instant::now();
        let look = match (sensor.look(limit, site), earlier) {
            (Ok(look), _) => look,
            // A look that the deadline cut short says less than the one before it.
            (Err(_), Some(earlier @ Look { verdict: Verdict::Undecided(_), .. }))
                if asked.elapsed() >= limit =>
            {
                earlier
            }
            (Err(error), _) => Look::new(Verdict::Undecided(on_one_line(&error)), ""),
        };
        if site.cancel.is_cancelled() || site.checkout.failure().is_some() {
            return JobOutcome::Interrupted;
        }
        on_look(&look.verdict);
        timeout = look.timeout.unwrap_or(timeout);
        let left = timeout.std().saturating_sub(start.elapsed());
        let pause = match streak.add(check, &look.verdict) {
            Standing::Passed => return JobOutcome::Passed,
            Standing::Failed(why) => return failed(&why, &look.output, site),
            // A gate answers as soon as it is not on its way to passing, so that nothing waits for it.
            Standing::Unsettled(why) if check.is_gate() => {
                return failed(&what_is_awaited(check, &why, &look.output), &look.output, site);
            }
            Standing::Unsettled(why) if left.is_zero() => {
                return failed(&format!("timed out after {timeout}: {why}"), &look.output, site);
            }
            Standing::Unsettled(_) if matches!(look.verdict, Verdict::Undecided(_)) => {
                left.min(check.interval.std())
            }
            Standing::Unsettled(_) | Standing::Counting => check.interval.std(),
        };
        if !site.cancel.sleep(pause) {
            return JobOutcome::Interrupted;
        }
        earlier = Some(look);
    }
}

pub fn failed(message: &str, output: &str, site: &JobSite) -> JobOutcome {
    let message = fit_to_show(message, site);
    JobOutcome::Failed { message, tail: log::tail(&site.mask.text(output)), url: None }
}

/// On one line, of a bounded length, and without secrets.
pub fn fit_to_show(message: &str, site: &JobSite) -> String {
    let message = site.mask.text(message).replace(char::is_control, " ");
    console::truncate_str(&message, LONGEST_MESSAGE, "…").into_owned()
}

/// A plain command's last line says more than its exit status.
pub fn what_is_awaited(gate: &Check, why: &str, output: &str) -> String {
    let is_plain = matches!(gate.source, CheckSource::Command(_)) && !gate.has_conditions();
    match output.lines().rfind(|line| !line.trim().is_empty()) {
        Some(line) if is_plain => format!("{why}: {}", line.trim()),
        _ => why.to_owned(),
    }
}
