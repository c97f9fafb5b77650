//! What every kind of check is given, and what it answers.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::config::duration;
use crate::document::Document;
use crate::error::{Error, Result};
use crate::health::Verdict;
use crate::health::fill::Scope;
use crate::stage::{JobSite, Subject};

/// Even the look at the deadline gets this long to answer.
pub const SHORTEST_LOOK: Duration = Duration::from_secs(2);
/// One connection that hangs must not use up the whole timeout.
pub const LONGEST_REQUEST: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct CheckedCell {
    pub subject: Subject,
    pub model: Document,
    /// Its model's path, and those of the other files that the change has written for it.
    pub files: Vec<String>,
}

impl CheckedCell {
    pub fn scope(&self) -> Scope<'_> {
        Scope { facts: serde_json::json!(self.subject), model: &self.model }
    }
}

/// A source of health data, with one cell's values filled in.
pub trait Sensor {
    /// An error means that there was no answer, which is polled like any missing data.
    fn look(&self, limit: Duration, site: &JobSite) -> Result<Look>;

    /// Fails only on what no stage could repair: a cell's cluster may not exist before its stages.
    fn preflight(&self, _: &JobSite) -> Result<()> {
        Ok(())
    }
}

pub struct Look {
    pub verdict: Verdict,
    pub output: String,
    /// The timeout that the source itself asks for.
    pub timeout: Option<duration::Duration>,
}

impl Look {
    pub fn new(verdict: Verdict, output: impl Into<String>) -> Self {
        Self { verdict, output: output.into(), timeout: None }
    }
}

pub fn on_one_line(error: &Error) -> String {
    error.hints.iter().fold(error.message.clone(), |text, hint| format!("{text}; {hint}"))
}

/// Asks a server once for all the cells of a step, but soon again, so that a repair is seen.
pub fn recently(question: String, ask: impl FnOnce() -> Result<Value>) -> Result<Value> {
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
