//! A preview as Markdown.

use jiff::Timestamp;

use super::forecast::ForecastReport;
use super::preview::{Alike, MOST_ENTRIES, PreviewReport, rendered};
use crate::forge::markdown::{code, fence, plain};
use crate::words::count;

pub fn preview(report: &PreviewReport, now: Timestamp) -> String {
    let mut text = summary(report);
    text.push_str(&rings(report));
    if !report.rendered.is_empty() {
        text.push_str("\n#### What would be deployed\n");
        text.push_str(&rendered::markdown(&report.rendered, usize::MAX));
    }
    text.extend(report.forecast.as_ref().map(|forecast_report| forecast(forecast_report, now)));
    text
}

/// What it is, whether it is valid, and all that a reviewer must not miss.
pub fn summary(report: &PreviewReport) -> String {
    let verdict = if report.valid { "Valid" } else { "**Invalid**" };
    let mut text = format!("### {}\n\n{verdict}: {}.\n", code(&report.summary), report.headline());
    for (label, lines) in
        [("Error", &report.errors), ("Note", &report.notices), ("Warning", &report.warnings)]
    {
        if !lines.is_empty() {
            text.push('\n');
        }
        text.extend(lines.iter().take(20).map(|line| format!("- **{label}:** {}\n", plain(line))));
    }
    text
}

pub fn rings(report: &PreviewReport) -> String {
    let mut text = String::new();
    if !report.repairs.is_empty() {
        let lines: Vec<_> = report.repairs.iter().map(|repair| repair.line()).collect();
        text.push_str(&format!(
            "\n#### Repairs made in quarantine\n\n{}",
            fence("text", &lines.join("\n"))
        ));
    }
    for ring in &report.rings {
        text.push_str(&format!("\n#### Ring {}{}\n", plain(&ring.ring), ring.reach()));
        let (shown, rest) = ring.shown(MOST_ENTRIES);
        text.extend(shown.iter().map(entry));
        text.extend(rest.map(|rest| format!("\n… {rest}.\n")));
    }
    text
}

fn entry(alike: &Alike<'_>) -> String {
    let entry = alike.entry;
    let odd = if entry.odd { "**Unlike the rest:** " } else { "" };
    let note = entry.note.as_ref().map_or(String::new(), |note| format!(" ({})", plain(note)));
    let mut text =
        format!("\n{odd}{}: {}{note}\n", count(alike.cells(), "cell"), plain(&alike.names()));
    let lines = alike.edits.iter().flat_map(|edit| {
        let file = edit.prefix();
        let line = move |sign: char, value: &Option<String>| {
            value.as_ref().map(|value| {
                format!("{sign} {file}{}: {}", edit.path, console::truncate_str(value, 500, "…"))
            })
        };
        [line('-', &edit.before), line('+', &edit.after)].into_iter().flatten()
    });
    let lines: Vec<_> = lines.collect();
    if !lines.is_empty() {
        text.push_str(&format!("\n{}", fence("diff", &lines.join("\n"))));
    }
    text
}

pub fn forecast(forecast: &ForecastReport, now: Timestamp) -> String {
    let mut text = "\n#### Forecast\n\nIf every stage and check passes at once:\n".to_owned();
    if !forecast.steps.is_empty() {
        text.push_str("\n| Step | Ring | Tier | Earliest | Cells |\n|---|---|---|---|---|\n");
    }
    for step in forecast.shown() {
        text.push_str(&step.map_or("| … | | | | |\n".into(), |step| {
            let (ring, mut names) = (plain(&step.ring), plain(&step.what()));
            if forecast.shows_coverage() {
                names += &format!(" (covers {} of the ring's settings)", step.covers());
            }
            format!("| {} | {ring} | {} | {} | {names} |\n", step.number, step.tier, step.when(now))
        }));
    }
    let lines = forecast.ending().into_iter().chain(forecast.cautions(now));
    text.extend(lines.map(|line| format!("\n{}\n", plain(&line))));
    text
}
