//! Whether an engine is running, and what it is doing.

use console::style;
use jiff::Timestamp;
use serde::Serialize;

use super::words::{age, clean};
use crate::state::pulse::{LastEngine, LatestJob, Life, Problem};

#[derive(Clone, Serialize)]
pub struct EngineReport {
    pub alive: bool,
    pub host: Option<String>,
    /// Null if no engine has ever run.
    pub seen: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trouble: Option<Problem>,
    /// It fell silent without saying that it had finished.
    #[serde(skip)]
    pub is_lost: bool,
    #[serde(skip)]
    pub jobs: Vec<LatestJob>,
}

impl EngineReport {
    pub fn new(LastEngine { life, at, pulse }: &LastEngine) -> Self {
        let alive = *life == Life::Running;
        Self {
            alive,
            host: pulse.host.clone(),
            seen: *at,
            trouble: pulse.trouble.clone(),
            is_lost: *life == Life::Lost,
            jobs: if alive { pulse.jobs.clone() } else { Vec::new() },
        }
    }

    /// Such as `no engine is running; the last one finished 3m ago on ci-7`.
    pub fn line(&self, now: Timestamp) -> String {
        let Some(seen) = self.seen else { return "no engine is running, and none has yet".into() };
        let host = self.host.as_ref().map_or(String::new(), |host| format!(" on {}", clean(host)));
        let ago = age(seen, now);
        match (self.alive, self.is_lost) {
            (true, _) => format!("the engine is running{host}, and was seen {ago} ago"),
            (_, true) => format!("no engine is running; the last one fell silent {ago} ago{host}"),
            _ => format!("no engine is running; the last one finished {ago} ago{host}"),
        }
    }

    /// For `status`. That none is running is no news if nothing is queued and the last one finished.
    pub fn warnings(&self, has_changes: bool, now: Timestamp) -> Vec<String> {
        let mut lines = Vec::new();
        if !self.alive && (has_changes || self.is_lost) {
            lines.push(style(self.line(now)).yellow().to_string());
        }
        if let Some(Problem { message, hints }) = &self.trouble {
            lines.push(format!(
                "{}: {}",
                style("the engine cannot work").red().bold(),
                clean(message)
            ));
            lines.extend(hints.iter().map(|hint| format!("      hint: {}", clean(hint))));
        }
        lines
    }
}
