//! What `doctor` has found.

use console::style;
use serde::Serialize;

use super::words::clean;
use crate::error::{Error, Result};

#[derive(Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub message: String,
    pub hints: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warning,
    Problem,
}

impl Finding {
    pub fn fine(check: &'static str, message: String) -> Self {
        Self { check, level: Level::Ok, message, hints: Vec::new() }
    }

    pub fn warning(check: &'static str, error: Error) -> Self {
        Self {
            check,
            level: Level::Warning,
            message: error.to_string(),
            hints: error.hint_texts().collect(),
        }
    }

    /// Fine, or else a problem.
    pub fn of(check: &'static str, result: Result<String>) -> Self {
        match result {
            Ok(message) => Self::fine(check, message),
            Err(error) => Self { level: Level::Problem, ..Self::warning(check, error) },
        }
    }

    pub fn text(&self) -> String {
        let level = match self.level {
            Level::Ok => style("ok     ").green(),
            Level::Warning => style("warning").yellow(),
            Level::Problem => style("problem").red().bold(),
        };
        let hints = self.hints.iter().map(|hint| format!("{:21}hint: {}\n", "", clean(hint)));
        format!(
            "{level}  {:10}  {}\n{}",
            self.check,
            clean(&self.message),
            hints.collect::<String>()
        )
    }
}
