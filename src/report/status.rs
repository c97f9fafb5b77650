//! The fleet at a glance: each change across the rings, why it waits, and what is stopped.

use std::collections::{BTreeMap, BTreeSet};

use console::{StyledObject, style};
use jiff::Timestamp;
use serde::Serialize;

use super::apps::{Selection, TargetReport, cells, cells_of, flags, targets};
use super::change::{ChangeReport, ChangeState, RingReport};
use super::holds::{BanReport, PinReport};
use super::table::Table;
use super::terminal;
use super::waiting::{RUN, WaitReason};
use super::words::{age, clean, instant};
use crate::config::AppName;
use crate::fleet::{CellName, Fleet};
use crate::request::quote;
use crate::rollout::cell::hand_edits;
use crate::rollout::expand::apps;
use crate::rollout::expand::catch_up::how_far_behind;
use crate::rollout::plan::act::Plan;
use crate::rollout::stops::{faults, freezes};
use crate::state::{ChangeId, EndState, Freeze, World};
use crate::words::count;

const LONGEST_EDIT: usize = 100;
/// In a fleet with apps, a queue longer than this is folded down to [`SHOWN_OF_MANY`] changes.
const LONGEST_QUEUE: usize = 8;
const SHOWN_OF_MANY: usize = 4;
/// A cell with more unreconciled apps than this is best reconciled whole.
const MOST_APP_FLAGS: usize = 4;

#[derive(Serialize)]
pub struct StatusReport {
    pub changes: Vec<ChangeReport>,
    pub quarantined: Vec<QuarantineReport>,
    pub freezes: Vec<FreezeReport>,
    pub pins: Vec<PinReport>,
    pub bans: Vec<BanReport>,
    /// The cells whose files were changed outside ringctl, and have not passed every stage since.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unreconciled: Vec<CellName>,
    /// Which apps those are, in a fleet that has apps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unreconciled_apps: Vec<TargetReport>,
    /// What is wrong with main. Until it is mended, only stops take effect.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<FaultReport>,
    /// The changes that are missing from `changes`, as their files are damaged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unreadable: Vec<ChangeId>,
    #[serde(skip)]
    has_apps: bool,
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
    /// Empty is every app but those in `except`.
    #[serde(skip_serializing_if = "Option::is_none")]
    apps: Option<Vec<AppName>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    except: Option<Vec<AppName>>,
    since: Timestamp,
    until: Option<Timestamp>,
    by: String,
    reason: String,
}

impl FreezeReport {
    pub fn new(fleet: &Fleet, freeze: &Freeze) -> Self {
        Self {
            apps: fleet.has_apps().then(|| freeze.apps.clone()),
            except: fleet.has_apps().then(|| freeze.except.clone()),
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
        let apps = match (self.apps.as_deref(), self.except.as_deref()) {
            (Some(apps @ [_, ..]), _) => format!("{} in ", cells(apps)),
            (_, Some(except @ [_, ..])) => format!("every app but {} in ", cells(except)),
            _ => String::new(),
        };
        clean(&format!("{apps}{ring} (until {until}, by {}, \"{}\")", self.by, self.reason))
    }
}

impl StatusReport {
    pub fn new(world: &World, plan: &Plan, now: Timestamp) -> Self {
        Self::of_apps(world, plan, &Selection::default(), now)
    }

    /// Only what concerns these apps. What stops the whole engine concerns them all.
    pub fn of_apps(world: &World, plan: &Plan, selection: &Selection, now: Timestamp) -> Self {
        let fleet = &world.fleet;
        let mut unreconciled = hand_edits::unreconciled(world);
        unreconciled.retain(|target| selection.has(&target.app));
        let by_app = unreconciled.iter().map(|target| TargetReport::new(fleet, target));
        let quarantined = (world.quarantines.values())
            .filter(|record| selection.has_any(fleet.on(&record.cell).map(|target| target.app())));
        let quarantined = quarantined.map(|record| QuarantineReport {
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
        let freezes = freezes::holding(world, None, &selection.0, now)
            .map(|(_, freeze)| FreezeReport::new(fleet, freeze));
        let faults = faults::faults(world, now).into_iter().map(|fault| FaultReport {
            message: fault.error().to_string(),
            hints: fault.error().hint_texts().collect(),
        });
        Self {
            changes: world
                .queue()
                .into_iter()
                .filter(|change| selection.has_any(&apps::of(world, change)))
                .map(|change| ChangeReport::new(world, change, plan, now))
                .collect(),
            quarantined: quarantined.collect(),
            freezes: freezes.collect(),
            pins: PinReport::all(world, selection),
            bans: BanReport::all(world, selection),
            unreconciled: cells_of(&unreconciled),
            unreconciled_apps: by_app.filter(|target| target.app.is_some()).collect(),
            has_apps: fleet.has_apps(),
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
        let (shown, folded) = self.fold();
        if !shown.is_empty() {
            text.push_str(&Self::table(&shown));
            text.push_str(&folded);
        } else if text.is_empty() {
            text.push_str("no change is under way\n");
        }
        let (mut lines, next) = (Vec::new(), self.next());
        for change in shown {
            let Some(waiting) = &change.waiting else { continue };
            lines.push(format!("{}: {}", style(change.short()).bold(), waiting.detail));
            lines.extend(waiting.hints.iter().map(|hint| format!("      hint: {hint}")));
            lines.extend(
                waiting
                    .command
                    .iter()
                    .map(ToString::to_string)
                    .filter(|command| Some(command) != next.as_ref())
                    .map(|command| format!("      {} {}", style("→").dim(), clean(&command))),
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
        lines.extend(
            self.pins.iter().map(|pin| format!("{}: {}", style("pinned").cyan(), pin.line(now))),
        );
        lines.extend(
            self.bans.iter().map(|ban| format!("{}: {}", style("banned").cyan(), ban.line(now))),
        );
        if !self.unreconciled.is_empty() {
            let apps: Vec<_> = self.unreconciled_apps.iter().map(TargetReport::id).collect();
            let which = if self.has_apps { targets(&apps) } else { cells(&self.unreconciled) };
            let rest = format!("{which} (changed outside ringctl)");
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

    /// The changes that get a row, and a line for each kind of the rest. Those that are in trouble
    /// come first, and then those that are doing what few others do.
    fn fold(&self) -> (Vec<&ChangeReport>, String) {
        let mut all = Vec::from_iter(&self.changes);
        if !self.has_apps || all.len() <= LONGEST_QUEUE || terminal::is_verbose() {
            return (all, String::new());
        }
        let mut sizes = BTreeMap::<String, usize>::new();
        all.iter().for_each(|change| *sizes.entry(doing(change)).or_default() += 1);
        all.sort_by_cached_key(|change| {
            (change.state != ChangeState::Failed, !is_in_trouble(change), sizes[&doing(change)])
        });
        let mut rest = all.split_off(SHOWN_OF_MANY);
        rest.sort_by_cached_key(|change| (!is_in_trouble(change), doing(change)));
        let lines = rest.chunk_by(|a, b| doing(a) == doing(b)).map(|alike| {
            let apps: BTreeSet<_> = alike.iter().flat_map(|change| change.apps.iter()).collect();
            let what = coloured(alike[0].state, doing(alike[0]));
            format!("and {} more, {what}: {}\n", alike.len(), cells(&Vec::from_iter(apps)))
        });
        (all, lines.collect::<String>() + "--app APP shows one app's changes, and -v all\n")
    }

    /// The fullest layout that fits.
    fn table(changes: &[&ChangeReport]) -> String {
        let layout = |bars: bool, briefs: bool| {
            let rings = changes[0].rings.iter().map(|ring| format!("RING {}", clean(&ring.ring)));
            let mut table = Table::new(
                ["CHANGE".into(), "EDIT".into()].into_iter().chain(rings).chain(["NOW".into()]),
            );
            for change in changes {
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
            .map_or_else(|| Self::stacked(changes), Table::render)
    }

    /// For more rings, or longer names, than there are columns for: a line for each ring.
    fn stacked(changes: &[&ChangeReport]) -> String {
        let each = changes.iter().map(|change| {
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
        let asks = |reasons: &[WaitReason]| {
            waits().find(|waiting| waiting.is_advised && reasons.contains(&waiting.reason))?.next()
        };
        let is_ready =
            |change: &ChangeReport| change.waiting.is_none() && change.state == ChangeState::Queued;
        let due = self.changes.iter().any(is_ready) || waits().any(|waiting| waiting.is_due());
        let timed =
            waits().any(|waiting| waiting.until.is_some() || waiting.reason == WaitReason::Gate);
        let running = self.changes.iter().any(|change| change.state == ChangeState::Running);
        due.then(|| RUN.to_string())
            .or_else(|| asks(&[WaitReason::Failed, WaitReason::Error, WaitReason::Health]))
            .or_else(|| asks(&[WaitReason::Reverting, WaitReason::Banned]))
            .or_else(|| asks(&[WaitReason::Promotion, WaitReason::Witness]))
            .or_else(|| timed.then(|| format!("{RUN} --wait")))
            .or_else(|| running.then(|| format!("{RUN}, unless the engine is running")))
            .or_else(|| asks(&[WaitReason::Paused, WaitReason::Freeze, WaitReason::PendingCell]))
            .or_else(|| asks(&[WaitReason::Readers]))
            .or_else(|| {
                self.quarantined
                    .first()
                    .map(|record| format!("ringctl restore {}", quote(&record.cell)))
            })
            .or_else(|| self.reconcile())
    }

    fn reconcile(&self) -> Option<String> {
        let cell = self.unreconciled.first()?;
        let own = self.unreconciled_apps.iter().filter(|target| target.cell == *cell);
        let apps: Vec<_> = own.filter_map(|target| target.app.as_ref()).collect();
        let apps = if apps.len() > MOST_APP_FLAGS { String::new() } else { flags(apps) };
        Some(format!("ringctl reconcile {}{apps}", quote(cell)))
    }
}

/// Such as `waiting (soak)`: what changes must have in common to be folded together.
fn doing(change: &ChangeReport) -> String {
    match (&change.waiting, change.state) {
        (Some(waiting), ChangeState::Waiting | ChangeState::Queued) => {
            format!("{} ({})", change.state, waiting.reason)
        }
        (Some(_), state) => state.to_string(),
        (None, _) => change.now(),
    }
}

fn is_in_trouble(change: &ChangeReport) -> bool {
    use WaitReason::{Banned, Error, Failed, Health, Paused, Readers, Reverting, Witness};
    change.waiting.as_ref().is_some_and(|waiting| {
        matches!(
            waiting.reason,
            Banned | Error | Failed | Health | Paused | Readers | Reverting | Witness
        ) && !waiting.is_due()
    })
}

pub(super) fn coloured(state: ChangeState, text: String) -> StyledObject<String> {
    match state {
        ChangeState::Failed => style(text).red().bold(),
        ChangeState::Ended(EndState::Done) | ChangeState::Running => style(text).green(),
        ChangeState::Paused | ChangeState::Ended(EndState::Reverted) => style(text).yellow(),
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
