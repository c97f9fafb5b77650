//! The audit trail: who did what, when and why.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::apps::AppsReport;
use super::change::EventReport;
use super::table::Table;
use super::words::clean;
use crate::fleet::{CellName, on_cell};
use crate::rollout::expand::apps;
use crate::rollout::{ENGINE, summary};
use crate::state::{Change, ChangeId, EventKind, LogEvent, World};

#[derive(Serialize)]
pub struct LogReport {
    pub events: Vec<Line>,
}

#[derive(Serialize)]
pub struct Line {
    #[serde(flatten)]
    pub event: EventReport,
    pub change: String,
    #[serde(flatten)]
    apps: AppsReport,
    summary: String,
    /// It is the asking itself, so the summary says what was done.
    #[serde(skip)]
    asked: bool,
}

impl LogReport {
    /// Oldest first. With a `cell`, the steps and failures of other cells are left out.
    pub fn new(
        world: &World,
        changes: &[Arc<Change>],
        cell: Option<&str>,
        since: Option<Timestamp>,
    ) -> Self {
        let mut events: Vec<_> =
            changes.iter().flat_map(|change| lines(world, change, cell)).collect();
        events.retain(|line| since.is_none_or(|since| line.event.at >= since));
        events.sort_by_key(|line| line.event.at);
        Self { events }
    }

    pub fn text(&self) -> String {
        if self.events.is_empty() {
            return "nothing has happened\n".into();
        }
        let mut table = Table::new(["WHEN (UTC)", "CHANGE", "WHO", "WHAT"]);
        for line @ Line { event, change, .. } in &self.events {
            let short = ChangeId::short_of(change).to_owned();
            table.row([when(event.at), short, clean(&event.actor), line.what()]);
        }
        table.render()
    }
}

impl Line {
    pub fn what(&self) -> String {
        let reason =
            self.event.reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
        if self.asked { clean(&format!("{}{reason}", self.summary)) } else { self.event.what() }
    }
}

/// Whether the change has reached the cell, or names it.
pub fn concerns(change: &Change, cell: &CellName) -> bool {
    on_cell(&change.progress.visits, cell).next().is_some() || change.action().names(cell)
}

fn lines(world: &World, change: &Change, cell: Option<&str>) -> Vec<Line> {
    let action = change.action();
    let at_once = action.is_instant();
    // Every step of a restore or a move is on its one cell.
    let cell = cell.filter(|_| action.cell().is_none());
    let worth_a_line = |event: &LogEvent| match (event.action, cell) {
        (EventKind::Done, _) => !(at_once && event.actor == ENGINE),
        (EventKind::Step, Some(cell)) => on_cell(&change.progress.visits, &cell.into())
            .any(|(_, visit)| Some(visit.step) == event.step),
        (EventKind::Failed, Some(cell)) => {
            event.cell.as_ref().is_some_and(|target| *target.cell == *cell)
        }
        _ => true,
    };
    let summary = summary::in_full(world, action);
    let apps = AppsReport::new(&world.fleet, apps::of(world, change));
    let shown = change.events().into_iter().filter(worth_a_line).map(EventReport::from).enumerate();
    let line = |(position, event)| Line {
        event,
        change: change.id.to_string(),
        apps: apps.clone(),
        summary: summary.clone(),
        asked: position == 0,
    };
    shown.map(line).collect()
}

pub(super) fn when(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M").to_string()
}
