//! The fleet at a glance: each change across the rings, why it waits, and what is stopped.

use console::{StyledObject, style};
use jiff::Timestamp;
use serde::Serialize;

use super::change::{ChangeReport, RingReport, State};
use super::table::Table;
use super::terminal;
use super::waiting::{RUN, Reason};
use super::words::{age, cells, clean, instant};
use crate::fleet::TargetId;
use crate::request::quote;
use crate::rollout::catch_up::how_far_behind;
use crate::rollout::plan::Plan;
use crate::rollout::{faults, freezes, hand_edits};
use crate::state::{ChangeId, EndState, Freeze, World};
use crate::words::count;

const LONGEST_EDIT: usize = 100;

#[derive(Serialize)]
pub struct StatusReport {
    pub changes: Vec<ChangeReport>,
    pub quarantined: Vec<QuarantineReport>,
    pub freezes: Vec<FreezeReport>,
    /// The cells whose files were changed outside ringctl, and have not passed every stage since.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unreconciled: Vec<TargetId>,
    /// What is wrong with main. Until it is mended, only stops take effect.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<FaultReport>,
    /// The changes that are missing from `changes`, as their files are damaged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unreadable: Vec<ChangeId>,
}

#[derive(Serialize)]
pub struct FaultReport {
    message: String,
    hints: Vec<String>,
}

#[derive(Serialize)]
pub struct QuarantineReport {
    cell: String,
    ring: String,
    since: Timestamp,
    by: String,
    reason: String,
    /// Null when its model cannot be read.
    behind: Option<usize>,
    pending: Option<String>,
}

#[derive(Serialize)]
pub struct FreezeReport {
    ring: Option<String>,
    since: Timestamp,
    until: Option<Timestamp>,
    by: String,
    reason: String,
}

impl FreezeReport {
    pub fn new(freeze: &Freeze) -> Self {
        Self {
            ring: freeze.ring.as_ref().map(ToString::to_string),
            since: freeze.since,
            until: freeze.until,
            by: freeze.by.clone(),
            reason: freeze.reason.clone(),
        }
    }

    pub fn line(&self) -> String {
        let ring = self.ring.as_ref().map_or("every ring".into(), |ring| format!("ring {ring}"));
        let until = self.until.map_or("unfrozen".into(), instant);
        clean(&format!("{ring} (until {until}, by {}, \"{}\")", self.by, self.reason))
    }
}

impl StatusReport {
    pub fn new(world: &World, plan: &Plan, now: Timestamp) -> Self {
        let quarantined = world.quarantines.values().map(|record| QuarantineReport {
            cell: record.cell.to_string(),
            ring: record.ring.to_string(),
            since: record.since,
            by: record.by.clone(),
            reason: record.reason.clone(),
            behind: how_far_behind(world, &record.cell).ok(),
            pending: (world.fleet.on(&record.cell))
                .find_map(|target| world.ledger.pending(&target.name))
                .map(|pending| pending.change.to_string()),
        });
        let freezes =
            freezes::in_force(world, None, now).map(|(_, freeze)| FreezeReport::new(freeze));
        let faults = faults::faults(world, now).into_iter().map(|fault| FaultReport {
            message: fault.error().to_string(),
            hints: fault.error().hints.clone(),
        });
        Self {
            changes: world
                .queue()
                .into_iter()
                .map(|change| ChangeReport::new(world, change, plan, now))
                .collect(),
            quarantined: quarantined.collect(),
            freezes: freezes.collect(),
            unreconciled: hand_edits::unreconciled(world),
            faults: faults.collect(),
            unreadable: world.damaged_changes().into_keys().collect(),
        }
    }

    pub fn text(&self, now: Timestamp) -> String {
        let unreadable = self.unreadable.iter().map(|id| {
            format!(
                "{} cannot be read, and nothing moves until it is mended\n",
                style(clean(id.short())).bold()
            )
        });
        let mut text: String = unreadable.collect();
        if !self.changes.is_empty() {
            text.push_str(&self.table());
        } else if text.is_empty() {
            text.push_str("no change is under way\n");
        }
        let (mut lines, next) = (Vec::new(), self.next());
        for change in &self.changes {
            let Some(waiting) = &change.waiting else { continue };
            lines.push(format!("{}: {}", style(change.short()).bold(), waiting.detail));
            lines.extend(waiting.hints.iter().map(|hint| format!("      hint: {hint}")));
            lines.extend(
                waiting
                    .command
                    .as_ref()
                    .filter(|command| Some(*command) != next.as_ref())
                    .map(|command| format!("      {} {}", style("→").dim(), clean(command))),
            );
        }
        for freeze in &self.freezes {
            lines.push(format!("{}: {}", style("frozen").cyan(), freeze.line()));
        }
        for record in &self.quarantined {
            let behind = record.behind.map_or("its model cannot be read".into(), |n| {
                format!("{} behind", count(n, "change"))
            });
            let cell = &record.cell;
            let ring = &record.ring;
            let age = age(record.since, now);
            let reason = &record.reason;
            let rest = clean(&format!("{cell} (ring {ring}, {age}, \"{reason}\"), {behind}"));
            lines.push(format!("{}: {rest}", style("quarantined").yellow()));
        }
        if !self.unreconciled.is_empty() {
            let rest = format!("{} (changed outside ringctl)", cells(&self.unreconciled));
            lines.push(format!("{}: {rest}", style("unreconciled").yellow()));
        }
        for FaultReport { message, hints } in &self.faults {
            lines.push(format!(
                "{}: {}",
                style("the engine is stopped").red().bold(),
                clean(message)
            ));
            lines.extend(hints.iter().map(|hint| format!("      hint: {}", clean(hint))));
        }
        if !self.unreadable.is_empty() && self.freezes.iter().all(|freeze| freeze.ring.is_some()) {
            lines.push(
                "      hint: to hold the fleet after that too: ringctl freeze --reason TEXT".into(),
            );
        }
        lines.extend(next.map(|next| format!("next: {}", style(clean(&next)).bold())));
        if !lines.is_empty() {
            text.push_str(&format!("\n{}\n", lines.join("\n")));
        }
        text
    }

    /// The fullest layout that fits.
    fn table(&self) -> String {
        let layout = |bars: bool, briefs: bool| {
            let rings =
                self.changes[0].rings.iter().map(|ring| format!("RING {}", clean(&ring.ring)));
            let mut table = Table::new(
                ["CHANGE".into(), "EDIT".into()].into_iter().chain(rings).chain(["NOW".into()]),
            );
            for change in &self.changes {
                let now = coloured(
                    change.state,
                    if briefs { change.now() } else { change.state.to_string() },
                )
                .to_string();
                let edit = console::truncate_str(&change.summary, LONGEST_EDIT, "…").into_owned();
                let rings = change.rings.iter().map(|ring| bar(ring, bars));
                table.row([change.short().to_owned(), edit].into_iter().chain(rings).chain([now]));
            }
            table
        };
        let layouts =
            [(true, true), (true, false)].into_iter().map(|(bars, briefs)| layout(bars, briefs));
        let table = layouts.into_iter().find(Table::fits);
        table
            .or_else(|| Some(layout(false, false)).filter(|table| table.fits_wrapping(1)))
            .map_or_else(|| self.stacked(), Table::render)
    }

    /// For more rings, or longer names, than there are columns for: a line for each ring.
    fn stacked(&self) -> String {
        let each = self.changes.iter().map(|change| {
            let mut rings = Table::new(["  RING", "CELLS"]);
            for ring in change.rings.iter().filter(|ring| ring.total > 0) {
                rings.row([format!("  {}", clean(&ring.ring)), bar(ring, true)]);
            }
            let short = style(change.short()).bold();
            let state = change.state;
            let room =
                terminal::width().saturating_sub(format!("{}  : {state}", change.short()).len());
            let edit = console::truncate_str(&change.summary, room, "…");
            format!("{short} {edit}: {}\n{}", coloured(state, state.to_string()), rings.render())
        });
        each.collect::<Vec<_>>().join("\n")
    }

    /// The one command that most needs typing.
    fn next(&self) -> Option<String> {
        if !self.faults.is_empty() {
            return None;
        }
        let waits = || self.changes.iter().filter_map(|change| change.waiting.as_ref());
        let asks = |reasons: &[Reason]| {
            waits()
                .find(|waiting| waiting.is_advised && reasons.contains(&waiting.reason))?
                .command
                .clone()
        };
        let is_ready =
            |change: &ChangeReport| change.waiting.is_none() && change.state == State::Queued;
        let due = self.changes.iter().any(is_ready) || waits().any(|waiting| waiting.is_due());
        let timed = waits().any(|waiting| waiting.until.is_some());
        let running = self.changes.iter().any(|change| change.state == State::Running);
        due.then(|| RUN.to_owned())
            .or_else(|| asks(&[Reason::Failed, Reason::Error, Reason::Health]))
            .or_else(|| asks(&[Reason::Reverting]))
            .or_else(|| asks(&[Reason::Promotion, Reason::Witness]))
            .or_else(|| timed.then(|| format!("{RUN} --wait")))
            .or_else(|| running.then(|| format!("{RUN}, unless the engine is running")))
            .or_else(|| asks(&[Reason::Paused, Reason::Freeze, Reason::PendingCell]))
            .or_else(|| {
                self.quarantined
                    .first()
                    .map(|record| format!("ringctl restore {}", quote(&record.cell)))
            })
            .or_else(|| Some(format!("ringctl reconcile {}", quote(self.unreconciled.first()?))))
    }
}

pub(super) fn coloured(state: State, text: String) -> StyledObject<String> {
    match state {
        State::Failed => style(text).red().bold(),
        State::Ended(EndState::Done) | State::Running => style(text).green(),
        State::Paused | State::Ended(EndState::Reverted) => style(text).yellow(),
        _ => style(text),
    }
}

/// `██░░ 5/10`. A bar is full only when the ring is, and empty only when it is.
pub(super) fn bar(ring: &RingReport, drawn: bool) -> String {
    const WIDTH: usize = 4;
    let RingReport { applied, total, .. } = *ring;
    if total == 0 {
        return style("-").dim().to_string();
    }
    if !drawn {
        return format!("{applied}/{total}");
    }
    let filled = (applied * WIDTH / total).max(usize::from(applied > 0)).min(WIDTH);
    format!(
        "{}{} {applied}/{total}",
        style("█".repeat(filled)).green(),
        style("░".repeat(WIDTH - filled)).dim()
    )
}
