//! Runs one check on one cell: looks again and again, until it passes, fails or times out.

mod command;
mod kubernetes;
mod web;

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::config::check::{Check, CheckSource, DEFAULT_TIMEOUT};
use crate::config::duration;
use crate::document::Document;
use crate::error::{Error, Result};
use crate::health::Verdict;
use crate::health::fill::Scope;
use crate::stage::{JobOutcome, JobSite, Subject, log};

/// Even the look at the deadline gets this long to answer.
const SHORTEST_LOOK: Duration = Duration::from_secs(2);
/// One connection that hangs must not use up the whole timeout.
const LONGEST_REQUEST: Duration = Duration::from_secs(30);
const LOOK_AT_A_GATE: duration::Duration = duration::Duration::from_secs(30);
const LONGEST_MESSAGE: usize = 1000;

/// A source of health data, with one cell's values filled in.
trait Sensor {
    /// An error means that there was no answer, which is polled like any missing data.
    fn look(&self, limit: Duration, site: &JobSite) -> Result<Look>;

    /// Fails only on what no stage could repair: a cell's cluster may not exist before its stages.
    fn preflight(&self, _: &JobSite) -> Result<()> {
        Ok(())
    }
}

struct Look {
    verdict: Verdict,
    output: String,
    /// The timeout that the source itself asks for.
    timeout: Option<duration::Duration>,
}

impl Look {
    fn new(verdict: Verdict, output: impl Into<String>) -> Self {
        Self { verdict, output: output.into(), timeout: None }
    }
}

/// Fails if the check could not be evaluated for this cell, whatever the cell's health.
pub fn preflight(check: &Check, subject: &Subject, model: &Document, site: &JobSite) -> Result<()> {
    sensor(check, subject, model).and_then(|sensor| sensor.preflight(site)).map_err(|mut error| {
        error.message = site.mask.text(&error.message);
        error.context(format!("check `{}` on {}", check.name, subject.cell))
    })
}

pub fn run(check: &Check, subject: &Subject, model: &Document, site: &JobSite) -> JobOutcome {
    let failed = |message: &str, output: &str| {
        let mask = &site.mask;
        let message = mask.text(message).replace(char::is_control, " ");
        let message = console::truncate_str(&message, LONGEST_MESSAGE, "…").into_owned();
        JobOutcome::Failed { message, tail: log::tail(&mask.text(output)), url: None }
    };
    let sensor = match sensor(check, subject, model) {
        Ok(sensor) => sensor,
        Err(error) => return failed(&on_one_line(&error), ""),
    };
    let start = Instant::now();
    let mut timeout =
        check.timeout.unwrap_or(if check.is_gate() { LOOK_AT_A_GATE } else { DEFAULT_TIMEOUT });
    let mut earlier = None;
    loop {
        let limit = timeout.std().saturating_sub(start.elapsed()).max(SHORTEST_LOOK);
        let asked = Instant::now();
        let look = match (sensor.look(limit, site), earlier) {
            (Ok(look), _) => look,
            // A look that the deadline cut short says less than the one before it.
            (Err(_), Some(earlier)) if asked.elapsed() >= limit => earlier,
            (Err(error), _) => Look::new(Verdict::Undecided(on_one_line(&error)), ""),
        };
        if site.cancel.is_cancelled() || site.checkout.failure().is_some() {
            return JobOutcome::Interrupted;
        }
        timeout = look.timeout.unwrap_or(timeout);
        let left = timeout.std().saturating_sub(start.elapsed());
        match &look.verdict {
            Verdict::Healthy => return JobOutcome::Passed,
            Verdict::Failed(why) => return failed(why, &look.output),
            // A gate gets one look at a time, so that nothing waits for it.
            Verdict::Undecided(why) if check.is_gate() => {
                return failed(&what_is_awaited(check, why, &look.output), &look.output);
            }
            Verdict::Undecided(why) if left.is_zero() => {
                return failed(&format!("timed out after {timeout}: {why}"), &look.output);
            }
            Verdict::Undecided(_) if site.cancel.sleep(left.min(check.interval.std())) => {}
            Verdict::Undecided(_) => return JobOutcome::Interrupted,
        }
        earlier = Some(look);
    }
}

/// A plain command's last line says more than its exit status.
fn what_is_awaited(gate: &Check, why: &str, output: &str) -> String {
    let is_plain = matches!(gate.source, CheckSource::Command(_)) && !gate.has_conditions();
    match output.lines().rfind(|line| !line.trim().is_empty()) {
        Some(line) if is_plain => format!("{why}: {}", line.trim()),
        _ => why.to_owned(),
    }
}

fn on_one_line(error: &Error) -> String {
    error.hints.iter().fold(error.message.clone(), |text, hint| format!("{text}; {hint}"))
}

fn sensor<'a>(
    check: &'a Check,
    subject: &'a Subject,
    model: &Document,
) -> Result<Box<dyn Sensor + 'a>> {
    let scope = Scope { facts: serde_json::json!(subject), model };
    Ok(match &check.source {
        CheckSource::Command(argv) => {
            Box::new(command::Program::new(check, argv, subject, &scope)?)
        }
        CheckSource::Url(url) => Box::new(web::Page::new(check, url, &scope)?),
        CheckSource::Prometheus(source) => Box::new(web::Query::new(check, source, &scope)?),
        CheckSource::Kubernetes(source) => {
            Box::new(kubernetes::Object::new(check, source, subject, &scope)?)
        }
    })
}

/// Asks a server once for all the cells of a step, but soon again, so that a repair is seen.
fn recently(question: String, ask: impl FnOnce() -> Result<Value>) -> Result<Value> {
    type Answers = HashMap<String, (Instant, Result<Value>)>;
    static ANSWERS: LazyLock<Mutex<Answers>> = LazyLock::new(Mutex::default);
    let answers = || ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
    let is_fresh = |at: &Instant| at.elapsed() < Duration::from_secs(5);
    if let Some((_, answer)) = answers().get(&question).filter(|(at, _)| is_fresh(at)) {
        return answer.clone();
    }
    let answer = ask();
    let mut answers = answers();
    answers.retain(|_, (at, _)| is_fresh(at));
    answers.insert(question, (Instant::now(), answer.clone()));
    answer
}
