//! What a promote, pause, resume, cancel or retry did, and what comes next.

use super::change::{ChangeReport, EventReport};

/// The events after the first `known`, and what the change then waits for.
pub fn text(report: &ChangeReport, known: usize, dry_run: bool) -> String {
    let events: Vec<_> = report.events.iter().skip(known).map(EventReport::what).collect();
    let did = match (events.is_empty(), dry_run) {
        (true, _) => "that changes nothing".to_owned(),
        (false, true) => format!("would {}", events.join("; ")),
        (false, false) => events.join("; "),
    };
    let mut text = format!("{} {}: {did}\n", report.short(), report.summary);
    if let Some(waiting) = report.waiting.as_ref().filter(|waiting| !waiting.is_due()) {
        text.push_str(&format!("{}: {}\n", report.short(), waiting.detail));
    }
    text
}
