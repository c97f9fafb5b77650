//! What `doctor` asks a forge about, and what it hears back.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::error::Error;
use crate::fleet::files::Files;
use crate::request::Actor;

/// From this many days before, a token's expiry is worth a warning.
const NOTICE_IN_DAYS: i64 = 30;

/// How ringctl is set up in a repository.
pub struct Installation<'a> {
    pub main: &'a str,
    /// Main's.
    pub files: &'a dyn Files,
    pub token_env: &'a str,
    /// Who commits in this clone, if anyone can.
    pub committer: Option<Actor>,
    pub signs_commits: bool,
}

impl Installation<'_> {
    pub(super) fn text(&self, path: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&self.files.read(path).ok()??).into_owned())
    }
}

/// A setting that is in the way, with its fix as the error's hint.
pub struct Flaw {
    /// What it is about, in a word.
    pub topic: &'static str,
    pub severity: Severity,
    pub error: Error,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Warning,
    Problem,
}

impl Flaw {
    pub(super) fn warning(
        topic: &'static str,
        what: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { topic, severity: Severity::Warning, error: Error::refused(what).hint(fix.into()) }
    }

    pub(super) fn problem(
        topic: &'static str,
        what: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { severity: Severity::Problem, ..Self::warning(topic, what, fix) }
    }

    /// `when` starts with a date.
    pub(super) fn of_expiry(token: &str, when: &str) -> Option<Self> {
        let day: Date = when.get(..10)?.parse().ok()?;
        let today = TimeZone::UTC.to_datetime(Timestamp::now()).date();
        let tense = if day < today { "expired" } else { "expires" };
        (day <= today.saturating_add(NOTICE_IN_DAYS.days())).then(|| {
            Self::warning(
                "token",
                format!("{token} {tense} on {day}"),
                "make a new one, and store it in this one's place",
            )
        })
    }

    /// For the text of the engine's CI job.
    pub(super) fn of_sleeping(file: &str, text: &str, longest: &str) -> Option<Self> {
        text.lines().any(|line| line.trim_end().ends_with(" run --wait")).then(|| {
            Self::warning(
                "ci",
                format!("the engine's job in {file} sleeps through every soak and closed window, and is billed for that"),
                format!("write `run --wait={longest}` there"),
            )
        })
    }

    pub(super) fn of_a_missing_key(name: &str) -> Self {
        Self::warning(
            "pipelines",
            "its runs cannot be found by their attempt key, so each costs a push, and a crash may start one twice",
            format!("pass {{{{ attempt_key }}}} as an input, and put that in {name}"),
        )
    }
}
