//! The fleet at a glance: each change across the rings, why it waits, and what is stopped.

use std::collections::{BTreeMap, BTreeSet};

use console::style;
use jiff::Timestamp;
use serde::Serialize;

use super::apps::{Selection, TargetReport, at_most, cells, cells_of, targets};
use super::change::{ChangeReport, ChangeState, RingReport, coloured};
use super::changes::ended_line;
use super::engine::EngineReport;
use super::holds::{BanReport, FreezeReport, PinReport};
use super::table::Table;
use super::terminal;
use super::version_table::{self, VersionReport};
use super::waiting::WaitReason;
use super::words::{age, clean};
use crate::error::CommandLine;
use crate::fleet::CellName;
use crate::rollout::cell::hand_edits;
use crate::rollout::expand::apps;
use crate::rollout::expand::catch_up::how_far_behind;
use crate::rollout::query::advice;
use crate::rollout::query::outlook::Outlook;
use crate::rollout::stops::freezes::Which;
use crate::rollout::stops::{faults, freezes};
use crate::state::ChangeId;
use crate::words::count;

const LONGEST_EDIT: usize = 100;
/// In a fleet with apps, a queue longer than this is folded down to [`SHOWN_OF_MANY`] changes.
const LONGEST_QUEUE: usize = 8;
const SHOWN_OF_MANY: usize = 4;
const MOST_ENDED: usize = 5;

#[derive(Serialize)]
pub struct StatusReport {
    pub changes: Vec<ChangeReport>,
    pub quarantined: Vec<QuarantineReport>,
    /// What has ended in the last day, the latest first. Stops are not among them.
    pub ended: Vec<ChangeReport>,
    /// Null where that would take too many models.
    pub versions: Option<Vec<VersionReport>>,
    pub next: Option<CommandLine>,
    /// Null where the remote could not be asked, and for the engine itself.
    pub engine: Option<EngineReport>,
    pub freezes: Vec<FreezeReport>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scheduled_freezes: Vec<FreezeReport>,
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
    pub message: String,
    pub hints: Vec<String>,
}

#[derive(Serialize)]
pub struct QuarantineReport {
    pub cell: String,
    pub ring: String,
    pub since: Timestamp,
    pub by: String,
    pub reason: String,
    /// Null when its model cannot be read.
    pub behind: Option<usize>,
    pub pending: Option<String>,
}

impl StatusReport {
    /// Only what concerns these apps. What stops the whole engine concerns them all.
    pub fn new(outlook: &Outlook, selection: &Selection) -> Self {
        let world = &outlook.world;
        // A damaged file of history must not keep `status` from working.
        let ended = world
            .ledger
            .ended_lately(outlook.now)
            .into_iter()
            .filter_map(|id| world.change(id).ok());
        let ended = ended.filter(|change| {
            change.end_state().is_some() && selection.has_any(&apps::of(world, change))
        });
        Self {
            ended: ended.map(|change| ChangeReport::within(outlook, &change)).collect(),
            versions: version_table::all(world, selection),
            ..Self::of_the_queue(outlook, selection)
        }
    }

    /// The same without the past day and the versions.
    pub fn of_the_queue(outlook: &Outlook, selection: &Selection) -> Self {
        let (world, now) = (&outlook.world, outlook.now);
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
        let freezes = |which| {
            let all = freezes::matching(world, which, None, &selection.0, now);
            all.map(|(_, freeze)| FreezeReport::new(fleet, freeze)).collect()
        };
        let faults = faults::faults(world, now).into_iter().map(|fault| FaultReport {
            message: fault.error().to_string(),
            hints: fault.error().hint_texts().collect(),
        });
        Self {
            changes: world
                .queue()
                .into_iter()
                .filter(|change| selection.has_any(&apps::of(world, change)))
                .map(|change| ChangeReport::within(outlook, change))
                .collect(),
            quarantined: quarantined.collect(),
            ended: Vec::new(),
            engine: outlook.engine.as_ref().map(EngineReport::new),
            versions: None,
            next: advice::for_fleet(outlook, |app| selection.has(app)).map(|advice| advice.line()),
            freezes: freezes(Which::InForce),
            scheduled_freezes: freezes(Which::Scheduled),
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
        // A long queue takes the screen, and is what the reader has come for.
        let is_long = !folded.is_empty();
        let versions = self.versions.as_deref().filter(|all| !all.is_empty() && !is_long);
        text.extend(versions.map(|all| format!("\n{}", version_table::text(all))));
        text += &self.lately(if is_long { 0 } else { MOST_ENDED }, now);
        let mut lines = Vec::from_iter(shown.into_iter().flat_map(|change| self.explain(change)));
        for freeze in &self.freezes {
            lines.push(format!("{}: {}", style("frozen").cyan(), freeze.line(now)));
        }
        for freeze in &self.scheduled_freezes {
            lines.push(format!("{}: {}", style("freeze to come").cyan(), freeze.line(now)));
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
        lines.extend(
            self.engine.iter().flat_map(|engine| engine.warnings(!self.changes.is_empty(), now)),
        );
        lines.extend(self.next.as_ref().map(next_line));
        if !lines.is_empty() {
            text.push_str(&format!("\n{}\n", lines.join("\n")));
        }
        text
    }

    /// Why a change waits, and the command that would move it.
    fn explain(&self, change: &ChangeReport) -> Vec<String> {
        let short = style(change.short()).bold();
        let mut lines = Vec::new();
        if let Some(waiting) = &change.waiting {
            let url = change.url.as_ref().filter(|_| change.review.is_some());
            let url = url.map_or(String::new(), |url| format!(" ({})", clean(url)));
            lines.push(format!("{short}: {}{url}", waiting.detail));
            lines.extend(waiting.hints.iter().map(|hint| format!("      hint: {hint}")));
            if let Some(command) = &waiting.command
                && waiting.is_shown
                && self.next.as_ref() != Some(command)
            {
                lines.push(format!("      {} {}", style("→").dim(), clean(&command.to_string())));
            }
        }
        lines.extend(
            change
                .cautions()
                .map(|words| format!("{short}: {}: {words}", style("untested").yellow())),
        );
        lines
    }

    fn lately(&self, most: usize, now: Timestamp) -> String {
        let (shown, rest) = at_most(most, &self.ended);
        let mut text: String =
            shown.iter().map(|change| format!("  {}\n", ended_line(change, now))).collect();
        if !rest.is_empty() {
            text += &format!("  {} more: ringctl changes --since 1d\n", rest.len());
        }
        if text.is_empty() { text } else { format!("\nended in the last day:\n{text}") }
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
                let now =
                    coloured(change.state, if briefs { change.now() } else { change.standing() })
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
            let state = change.standing();
            let room =
                terminal::width().saturating_sub(format!("{}  : {state}", change.short()).len());
            let edit = console::truncate_str(&change.summary, room, "…");
            format!("{short} {edit}: {}\n{}", coloured(change.state, state), rings.render())
        });
        each.collect::<Vec<_>>().join("\n")
    }
}

pub fn next_line(command: &CommandLine) -> String {
    format!("next: {}", style(clean(&command.to_string())).bold())
}

/// Such as `waiting (soak)`: what changes must have in common to be folded together.
fn doing(change: &ChangeReport) -> String {
    match (&change.waiting, change.state) {
        (Some(waiting), ChangeState::Waiting | ChangeState::Queued) => {
            format!("{} ({})", change.state, waiting.reason)
        }
        (Some(_), _) => change.standing(),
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
