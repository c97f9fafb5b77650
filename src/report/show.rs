//! One change in full.

use console::style;
use jiff::Timestamp;

use super::apps::{at_most, cells, targets};
use super::change::{ChangeReport, FailureReport, coloured};
use super::status::bar;
use super::table::Table;
use super::words::clean;

/// Of a change to several apps, how many failures are shown with their output.
const MOST_FAILURES: usize = 3;

pub fn text(
    change: &ChangeReport,
    next: Option<&crate::error::CommandLine>,
    now: Timestamp,
) -> String {
    let state = coloured(change.state, change.state.to_string());
    let mut text = format!("{}: {}\n", style(&change.id).bold(), change.summary);
    text.push_str(&format!("{state}; {}, {} priority\n", change.kind, change.priority));
    let apps = Vec::from_iter(change.apps.iter());
    if apps.len() > 1 {
        text.push_str(&format!("{} apps: {}\n", apps.len(), cells(&apps)));
    }
    if let Some(waiting) = change.waiting.as_ref().filter(|_| change.failures.is_empty()) {
        text.push_str(&format!("{}\n", waiting.detail));
        text.extend(waiting.hints.iter().map(|hint| format!("  hint: {hint}\n")));
    }
    text.extend(change.cautions().map(|words| format!("untested: {words}\n")));
    for line in change.url.iter().chain(&change.passed_by) {
        text.push_str(&format!("{}\n", clean(line)));
    }
    let most = if apps.len() > 1 { MOST_FAILURES } else { usize::MAX };
    let (shown, rest) = at_most(most, &change.failures);
    shown
        .iter()
        .for_each(|failure_report| text.push_str(&format!("\n{}", failure(failure_report))));
    if !rest.is_empty() {
        let rest: Vec<_> = rest.iter().map(|failure| failure.target.id()).collect();
        text.push_str(&format!("\nalso failed: {}; -v shows why\n", targets(&rest)));
    }
    if change.rings.iter().any(|ring| ring.total > 0) {
        let mut rings = Table::new(["RING", "CELLS", "REACH"]);
        for ring in &change.rings {
            let reach = match ring.max_tier {
                Some(100) => "open".into(),
                Some(tier) => format!("open to tier {tier}"),
                None => "not open".into(),
            };
            rings.row([clean(&ring.ring), bar(ring, true), reach]);
        }
        text.push_str(&format!("\n{}", rings.render()));
    }
    let mut events = Table::new(["WHEN (UTC)", "WHO", "WHAT"]);
    for event in &change.events {
        events.row([super::log::when(event.at), clean(&event.actor), event.what()]);
    }
    text.push_str(&format!("\n{}", events.render()));
    let forecast = change.forecast.as_ref().filter(|forecast| !forecast.is_empty());
    text.extend(forecast.map(|forecast| format!("\n{}", forecast.text(now))));
    text.extend(change.logs.as_ref().map(|logs| format!("\nstage logs: {}\n", logs.display())));
    text.extend(next.map(|next| format!("\n{}\n", super::status::next_line(next))));
    text
}

/// What failed, and the end of its output.
pub fn failure(failure: &FailureReport) -> String {
    let headline =
        clean(&format!("{} failed {}: {}", failure.target.id(), failure.what, failure.message));
    let mut text = format!("{}\n", style(headline).red());
    text.extend(
        failure.output.lines().map(|line| format!("  {} {}\n", style("|").dim(), clean(line))),
    );
    text.extend(failure.log.as_ref().map(|log| format!("  log: {}\n", clean(log))));
    text
}
