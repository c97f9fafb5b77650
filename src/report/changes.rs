//! What has happened, one line a change: what, who, how far, how it ended, and its MR.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::change::{ChangeReport, ChangeState, coloured};
use super::table::Table;
use super::terminal;
use super::words::{age, clean};
use crate::parallel::in_parallel;
use crate::rollout::query::outlook::Outlook;
use crate::state::{Change, ChangeId, EndState, EventKind};

const LONGEST_TEXT: usize = 100;

#[derive(Serialize)]
pub struct ChangesReport {
    pub changes: Vec<ChangeReport>,
}

impl ChangesReport {
    /// Newest first.
    pub fn new(outlook: &Outlook, mut changes: Vec<Arc<Change>>) -> Self {
        changes.sort_by_key(|change| std::cmp::Reverse(change.age()));
        Self { changes: in_parallel(&changes, |change| ChangeReport::within(outlook, change)) }
    }

    pub fn text(&self) -> String {
        if self.changes.is_empty() {
            return "no change\n".into();
        }
        let has_mrs = self.changes.iter().any(|change| change.url.is_some());
        let head = ["CHANGE"].into_iter().chain(has_mrs.then_some("MR"));
        let mut table =
            Table::new(head.chain(["ASKED (UTC)", "WHO", "REACHED", "OUTCOME", "WHAT"]));
        for change in &self.changes {
            let asked =
                change.events.first().map_or("-".into(), |event| super::log::when(event.at));
            let outcome = coloured(change.state, outcome(change)).to_string();
            let rest = [asked, who(change), reached(change), outcome, what(change)];
            table.row(
                [change.short().to_owned()]
                    .into_iter()
                    .chain(has_mrs.then(|| mr(change)))
                    .chain(rest),
            );
        }
        table.render_whole()
    }
}

/// An intent can name anyone as its author. Who opened its MR is the forge's word.
fn who(change: &ChangeReport) -> String {
    let opened = change.events.iter().find(|event| event.action == EventKind::Opened);
    clean(&match opened.filter(|opened| !opened.actor.eq_ignore_ascii_case(&change.author)) {
        Some(opened) => format!("{} via {}", change.author, opened.actor),
        None => change.author.clone(),
    })
}

fn mr(change: &ChangeReport) -> String {
    match (&change.url, change.mr) {
        (Some(url), _) if terminal::is_verbose() => clean(url),
        (_, Some(number)) => number.to_string(),
        _ => "-".into(),
    }
}

fn cut(text: &str) -> String {
    let most = if terminal::is_verbose() { usize::MAX } else { LONGEST_TEXT };
    console::truncate_str(&clean(text), most, "…").into_owned()
}

/// With its reason, and with what was out of the ordinary.
fn what(change: &ChangeReport) -> String {
    let reason =
        change.message.as_ref().map_or(String::new(), |reason| format!(": {}", cut(reason)));
    let mut marks = Vec::new();
    for event in &change.events {
        let mark = match event.action {
            EventKind::Failed if change.state != ChangeState::Failed => "had failed",
            EventKind::Untested => "untested",
            EventKind::BreakGlass => "glass broken",
            EventKind::OverrideFreeze => "freeze overridden",
            EventKind::Merged if event.overrides => "unapproved",
            _ if event.overrides => "hurried",
            _ => continue,
        };
        marks.extend((!marks.contains(&mark)).then_some(mark));
    }
    let marks = if marks.is_empty() { String::new() } else { format!(" [{}]", marks.join(", ")) };
    format!("{}{reason}{marks}", cut(&change.summary))
}

/// Its outermost ring, and how many of its cells have it now.
fn reached(change: &ChangeReport) -> String {
    let Some(ring) = &change.reached else { return "-".into() };
    let sum = |(applied, total), ring: &super::change::RingReport| {
        (applied + ring.applied, total + ring.total)
    };
    match change.rings.iter().fold((0, 0), sum) {
        (applied, total) if total > 0 && change.state != ChangeState::Ended(EndState::Reverted) => {
            format!("ring {}, {applied}/{total}", clean(ring))
        }
        _ => format!("ring {}", clean(ring)),
    }
}

fn outcome(change: &ChangeReport) -> String {
    let reverts =
        Vec::from_iter(change.reverted_by.iter().map(|id| ChangeId::short_of(id))).join(", ");
    let canceller = change.events.iter().rfind(|event| event.action == EventKind::Cancelled);
    match (change.state, canceller) {
        (ChangeState::Ended(EndState::Reverted), _) => format!("reverted by {reverts}"),
        _ if change.is_being_reverted => format!("being reverted by {reverts}"),
        (ChangeState::Ended(_), _) if !reverts.is_empty() => {
            format!("partly reverted by {reverts}")
        }
        (ChangeState::Ended(EndState::Cancelled), Some(event)) => {
            format!("cancelled by {}", clean(&event.actor))
        }
        _ => change.now(),
    }
}

/// One change that has ended, for `status`.
pub fn ended_line(change: &ChangeReport, now: Timestamp) -> String {
    let ago = change.ended.map_or(String::new(), |at| format!("{} ago, ", age(at, now)));
    let mr = change.mr.map_or(String::new(), |number| format!(", MR {number}"));
    let outcome = coloured(change.state, outcome(change));
    format!("{} {outcome}: {} ({ago}by {}{mr})", change.short(), what(change), who(change))
}
