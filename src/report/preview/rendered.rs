//! The difference in what would be deployed, with the cells that get the same one folded.

use std::collections::HashMap;

use console::style;
use serde::Serialize;

use crate::config::AppName;
use crate::fleet::{CellName, TargetId};
use crate::forge::markdown::{fence, plain};
use crate::report::apps::{at_most, targets};
use crate::report::words::clean;
use crate::rollout::query::rendered::{Difference, Hunk, Rendered};
use crate::state::World;
use crate::words::{count, names};

/// Without `-v`. JSON always has everything.
const MOST_ENTRIES: usize = 10;
const MOST_LINES: usize = 60;
const LONGEST_LINE: usize = 300;

#[derive(Serialize)]
pub struct RenderReport {
    rings: Vec<String>,
    cells: Vec<CellName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    app: Option<AppName>,
    outcome: Outcome,
    /// Lines that start with `-` or `+`, each run of them under an `@@` line that says where it is.
    diff: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Broken,
    Changed,
    Mended,
    Unchanged,
    Unknown,
}

fn parts(difference: &Difference) -> (Outcome, &[Hunk]) {
    match difference {
        Difference::Lines(hunks) if hunks.is_empty() => (Outcome::Unchanged, &[]),
        Difference::Lines(hunks) => (Outcome::Changed, hunks),
        Difference::Mended => (Outcome::Mended, &[]),
        Difference::Unknown(_) => (Outcome::Unknown, &[]),
        Difference::Broken(_) => (Outcome::Broken, &[]),
    }
}

/// Objects are often named for their cell, so their names do not keep cells apart.
pub fn fold(world: &World, all: &[Rendered]) -> Vec<RenderReport> {
    let (mut groups, mut positions) = (Vec::<Vec<&Rendered>>::new(), HashMap::new());
    for rendered in all {
        let (outcome, hunks) = parts(&rendered.difference);
        let nameless =
            Vec::from_iter(hunks.iter().map(|hunk| (&hunk.kind, &hunk.place, &hunk.lines)));
        let at =
            *positions.entry((&rendered.target.app, outcome, nameless)).or_insert(groups.len());
        groups.resize_with(groups.len().max(at + 1), Vec::new);
        groups[at].push(rendered);
    }
    let mut reports: Vec<_> = groups.iter().map(|group| RenderReport::new(world, group)).collect();
    reports.sort_by_key(|report| report.outcome);
    reports
}

impl RenderReport {
    fn new(world: &World, group: &[&Rendered]) -> Self {
        let (outcome, hunks) = parts(&group[0].difference);
        let mut diff = String::new();
        for (at, hunk) in hunks.iter().enumerate() {
            let has_one_name =
                group.iter().all(|rendered| parts(&rendered.difference).1[at].name == hunk.name);
            let words =
                [hunk.kind.as_str(), if has_one_name { &hunk.name } else { "" }, &hunk.place];
            let words = words.into_iter().filter(|word| !word.is_empty());
            diff += &format!("@@{}\n", words.map(|word| format!(" {word}")).collect::<String>());
            diff.extend(hunk.lines.iter().map(|line| format!("{line}\n")));
        }
        let mut rings: Vec<_> = group.iter().map(|rendered| rendered.ring).collect();
        rings.dedup();
        Self {
            rings: rings.into_iter().map(|ring| world.config.ring_name(ring).to_string()).collect(),
            cells: group.iter().map(|rendered| rendered.target.cell.clone()).collect(),
            app: world.fleet.shown(&group[0].target.app),
            outcome,
            diff,
        }
    }

    /// Such as `2 cells in ring prod: eu, us`.
    fn heading(&self) -> String {
        let app = self.app.clone().unwrap_or_default();
        let who = targets(&Vec::from_iter(self.cells.iter().map(|cell| TargetId::new(&app, cell))));
        let rings = if self.rings.len() == 1 { "ring" } else { "rings" };
        let note = match self.outcome {
            Outcome::Changed => "",
            Outcome::Unchanged => " (no difference)",
            Outcome::Mended => " (did not render before, and does now)",
            Outcome::Unknown => " (not rendered)",
            Outcome::Broken => " (does not render with this change)",
        };
        clean(&format!(
            "{} in {rings} {}: {who}{note}",
            count(self.cells.len(), "cell"),
            names(&self.rings)
        ))
    }

    /// The lines to show, and how many more there are.
    fn lines(&self) -> (Vec<String>, usize) {
        let all: Vec<_> = self.diff.lines().collect();
        let (shown, rest) = at_most(MOST_LINES, &all);
        let line =
            |line: &&str| console::truncate_str(&clean(line), LONGEST_LINE, "…").into_owned();
        (shown.iter().map(line).collect(), rest.len())
    }
}

fn others(rest: &[RenderReport]) -> String {
    format!(
        "and other results for {}",
        count(rest.iter().map(|render| render.cells.len()).sum(), "more cell")
    )
}

pub fn text(reports: &[RenderReport]) -> String {
    if reports.is_empty() {
        return String::new();
    }
    let mut text = format!("\n{}\n", style("what would be deployed").bold());
    let (shown, rest) = at_most(MOST_ENTRIES, reports);
    for report in shown {
        text += &format!("  {}\n", report.heading());
        let (lines, more) = report.lines();
        for line in lines {
            let line = match line.chars().next() {
                Some('-') => style(line).red(),
                Some('+') => style(line).green(),
                _ => style(line).dim(),
            };
            text += &format!("    {line}\n");
        }
        if more > 0 {
            text += &format!("    and {}; -v shows them\n", count(more, "more line"));
        }
    }
    if !rest.is_empty() {
        text += &format!("  {}; -v shows them\n", others(rest));
    }
    text
}

/// Whole entries, as many as fit in `room` bytes.
pub fn markdown(reports: &[RenderReport], room: usize) -> String {
    const THE_REST: &str = "`ringctl preview -v` shows them";
    let mut text = String::new();
    for (at, report) in reports.iter().enumerate() {
        let (mut lines, mut more) = report.lines();
        let entry = |lines: &[String], more: usize| {
            let mut entry = format!("\n{}\n", plain(&report.heading()));
            if !lines.is_empty() {
                entry += &format!("\n{}", fence("diff", &lines.join("\n")));
            }
            if more > 0 {
                entry += &format!("\n… and {}: {THE_REST}.\n", count(more, "more line"));
            }
            entry
        };
        // One long difference must leave room for the others.
        while entry(&lines, more).len() > room / 2 && lines.pop().is_some() {
            more += 1;
        }
        let entry = entry(&lines, more);
        if text.len() + entry.len() > room {
            return text + &format!("\n… {}: {THE_REST}.\n", others(&reports[at..]));
        }
        text += &entry;
    }
    text
}
