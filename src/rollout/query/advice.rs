//! The command that `next:` offers. It would be accepted now, and undoes nobody's stop.
//!
//! A change's wait names the command that would move it, wise or not: `unfreeze` for a freeze, say.
//! Advice is narrower. Where every command that moves a change takes judgement, it is one that
//! only looks.

use super::forecast::open_to_all;
use super::outlook::Outlook;
use super::preview::preview;
use crate::config::AppName;
use crate::error::CommandLine;
use crate::fleet::{CellName, TargetId};
use crate::request::{Actor, Promotion, Request, Steer, quote};
use crate::rollout::ENGINE;
use crate::rollout::cell::{hand_edits, overtaking, visits};
use crate::rollout::decide::decide;
use crate::rollout::expand::{apps, expand_next};
use crate::rollout::plan::waiting::Waiting;
use crate::rollout::plan::{untested, windows};
use crate::rollout::review::Hold;
use crate::rollout::stops::{faults, freezes};
use crate::rollout::task::Reader;
use crate::state::{Action, CatchUp, Change, ChangeId, EventKind, Intent, Revert, World};

/// A cell with more unreconciled apps than this is best reconciled whole.
const MOST_APP_FLAGS: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Advice {
    Run,
    RunThroughTimers,
    Wait(ChangeId),
    Show(ChangeId),
    Preview(ChangeId),
    Check(CellName),
    Steer(ChangeId, Steer),
    Revert(ChangeId),
    Restore(CellName),
    Reconcile(CellName, Vec<AppName>),
}

/// The first comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    /// The reader is the engine, and it has work.
    Due,
    Trouble,
    TakingBack,
    Promotion,
    Review,
    Timed,
    Running,
    Held,
    /// It waits for another change, whose own advice is the better.
    Behind,
}

impl Advice {
    pub fn line(&self) -> CommandLine {
        match self {
            Self::Run => CommandLine::new("run", ""),
            Self::RunThroughTimers => CommandLine::new("run", "--wait"),
            Self::Wait(id) => CommandLine::new("wait", id.short()),
            Self::Show(id) => CommandLine::new("show", id.short()),
            Self::Preview(id) => CommandLine::new("preview", id.short()),
            Self::Check(cell) => CommandLine::new("check", format!("--cell {}", quote(cell))),
            Self::Steer(id, steer) => CommandLine::new(steer.word(), id.short()),
            Self::Revert(id) => CommandLine::new("revert", id.short()),
            Self::Restore(cell) => CommandLine::new("restore", quote(cell)),
            Self::Reconcile(cell, apps) => {
                let flags = apps.iter().map(|app| format!(" --app {}", quote(app)));
                CommandLine::new("reconcile", quote(cell) + &flags.collect::<String>())
            }
        }
    }

    fn is_sound(&self, outlook: &Outlook) -> bool {
        let world = &outlook.world;
        match self {
            Self::Run | Self::RunThroughTimers | Self::Check(_) => true,
            Self::Wait(id) | Self::Show(id) | Self::Preview(id) => world.change(id).is_ok(),
            Self::Steer(id, steer) => world.changes.get(id).is_some_and(|change| {
                // With a forge, steering is a comment on the change's MR.
                (world.config.forge.is_none() || change.progress.review.is_some())
                    && (steer.stops() || !is_frozen(outlook, change))
                    && is_accepted(outlook, &Request::steer(id, steer))
            }),
            Self::Revert(of) => {
                let whole = Revert { of: of.clone(), ring: None, cells: Vec::new() };
                can_be_asked_for(outlook, Action::Revert(whole))
            }
            Self::Restore(cell) => {
                let (cell, catch_up) = (cell.clone(), CatchUp::default());
                can_be_asked_for(outlook, Action::Restore { cell, catch_up })
            }
            Self::Reconcile(cell, apps) => {
                let (cell, apps) = (cell.clone(), apps.clone());
                can_be_asked_for(outlook, Action::Reconcile { cell, stage: None, apps })
            }
        }
    }
}

/// For one change that has not ended.
pub fn for_change(outlook: &Outlook, change: &Change) -> Option<Advice> {
    faults::require_none(&outlook.world, outlook.now).ok()?;
    let (_, advice) = consider(outlook, change)?;
    Some(if advice.is_sound(outlook) { advice } else { Advice::Show(change.id.clone()) })
}

/// For the whole fleet, as far as it concerns the apps that `is_meant` takes.
pub fn for_fleet(outlook: &Outlook, is_meant: impl Fn(&AppName) -> bool) -> Option<Advice> {
    let world = &outlook.world;
    faults::require_none(world, outlook.now).ok()?;
    let meant =
        world.queue().into_iter().filter(|change| apps::of(world, change).iter().any(&is_meant));
    let mut all =
        Vec::from_iter(meant.filter_map(|change| Some((consider(outlook, change)?, change))));
    all.sort_by_key(|((urgency, _), _)| *urgency);
    let for_a_change = all.into_iter().find_map(|((urgency, advice), change)| match urgency {
        Urgency::Behind => None,
        _ if advice.is_sound(outlook) => Some(advice),
        // Trouble must not be passed over for another change's promotion.
        Urgency::Trouble | Urgency::TakingBack => Some(Advice::Show(change.id.clone())),
        _ => None,
    });
    for_a_change.or_else(|| for_cells(outlook, is_meant))
}

fn for_cells(outlook: &Outlook, is_meant: impl Fn(&AppName) -> bool) -> Option<Advice> {
    let world = &outlook.world;
    let runs_one = |cell: &&CellName| world.fleet.on(cell).any(|target| is_meant(target.app()));
    let restores = world.quarantines.keys().filter(runs_one).cloned().map(Advice::Restore);
    let mut unreconciled = hand_edits::unreconciled(world);
    unreconciled.retain(|target| is_meant(&target.app));
    let reconcile = unreconciled.first().map(|first| {
        reconcile(world, &first.cell, unreconciled.iter().filter(|other| other.cell == first.cell))
    });
    restores.take(1).chain(reconcile).find(|advice| advice.is_sound(outlook))
}

fn reconcile<'a>(
    world: &World,
    cell: &CellName,
    targets: impl Iterator<Item = &'a TargetId>,
) -> Advice {
    let apps = Vec::from_iter(targets.filter_map(|target| world.fleet.shown(&target.app)));
    Advice::Reconcile(cell.clone(), if apps.len() > MOST_APP_FLAGS { Vec::new() } else { apps })
}

/// What would be wise, before it is known whether that would be accepted.
fn consider(outlook: &Outlook, change: &Change) -> Option<(Urgency, Advice)> {
    let (world, id) = (&outlook.world, change.id.clone());
    if let Some(revert) = world.reverts_in_review.get(&id) {
        return Some((Urgency::TakingBack, Advice::Show(revert.id.clone())));
    }
    if change.review_state() == Some(crate::state::ReviewState::Offered) {
        match outlook.holds.get(&id) {
            Some(None) => {}
            // Its author can only wait for someone else.
            Some(Some(Hold::Approval { .. }))
                if outlook
                    .reader
                    .as_ref()
                    .is_some_and(|reader| reader.is(&change.intent.author)) =>
            {
                return None;
            }
            Some(Some(Hold::Approval { .. })) if is_a_revert(change) => {
                return Some((Urgency::TakingBack, Advice::Preview(id)));
            }
            Some(Some(Hold::Approval { .. })) | None => {
                return Some((Urgency::Review, Advice::Preview(id)));
            }
            Some(Some(_)) => return Some((Urgency::Held, Advice::Show(id))),
        }
    }
    match outlook.plan.waiting.get(&id) {
        Some(waiting) => consider_a_wait(outlook, change, waiting),
        None if visits::started(world, change).is_empty() => {
            Some(leave_to_the_engine(outlook, change, Urgency::Due))
        }
        None => Some(leave_to_the_engine(outlook, change, Urgency::Running)),
    }
}

fn consider_a_wait(
    outlook: &Outlook,
    change: &Change,
    waiting: &Waiting,
) -> Option<(Urgency, Advice)> {
    let (world, id) = (&outlook.world, change.id.clone());
    let steer = |steer| Advice::Steer(change.id.clone(), steer);
    let promote = || steer(Steer::Promote(Promotion::default()));
    Some(match waiting {
        Waiting::Checking | Waiting::Gate(None) => {
            leave_to_the_engine(outlook, change, Urgency::Due)
        }
        Waiting::Gate(Some(_))
        | Waiting::Timer { .. }
        | Waiting::Soak { .. }
        | Waiting::Start { .. } => leave_to_the_engine(outlook, change, Urgency::Timed),
        Waiting::Frozen { .. } | Waiting::Window { .. } => {
            waiting.until()?;
            leave_to_the_engine(outlook, change, Urgency::Timed)
        }
        // A retry runs the cell's stages again, and is of no use while the cell is still sick.
        Waiting::Failed { target, failure }
            if world.fleet.get(target).is_some()
                && world.config.checks.iter().any(|check| check.label() == failure.what) =>
        {
            (Urgency::Trouble, Advice::Check(target.cell.clone()))
        }
        Waiting::Failed { .. } => (Urgency::Trouble, steer(Steer::Retry)),
        Waiting::Blocked(error) => {
            let cancel = steer(Steer::Cancel);
            let is_hopeless = error.hints.iter().any(|hint| hint.line() == Some(&cancel.line()));
            let may_be_mended = change.action().update().is_some() || is_a_revert(change);
            (
                Urgency::Trouble,
                if may_be_mended && !is_hopeless { Advice::Preview(id) } else { cancel },
            )
        }
        Waiting::Unhealthy(sick) if sick.is_comparison => (Urgency::Trouble, Advice::Revert(id)),
        // A quarantine would set the change free, and the change may be what ails the cell.
        Waiting::Unhealthy(sick) => (Urgency::Trouble, Advice::Check(sick.cell.cell.clone())),
        Waiting::Banned { .. } if is_a_revert(change) => (Urgency::TakingBack, Advice::Show(id)),
        Waiting::Banned { .. } if change.action().is_revertible() && change.progress.steps > 0 => {
            (Urgency::TakingBack, Advice::Revert(id))
        }
        Waiting::Banned { .. } => (Urgency::TakingBack, steer(Steer::Cancel)),
        Waiting::Promotion { .. } if overtaking::replaced_by(world, change).is_some() => {
            return None;
        }
        Waiting::Promotion { .. } if !untested::ahead(world, change).is_empty() => {
            (Urgency::Held, Advice::Show(id))
        }
        Waiting::Witness(unwitnessed) if unwitnessed.lost => (Urgency::Promotion, Advice::Show(id)),
        Waiting::Promotion { .. } | Waiting::Witness(_) => (Urgency::Promotion, promote()),
        Waiting::Paused if change.progress.paused.is_some_and(|pause| pause.is_taken_back) => {
            (Urgency::Held, steer(Steer::Cancel))
        }
        Waiting::Paused if is_in_doubt(change) => (Urgency::Held, Advice::Show(id)),
        Waiting::Paused => (Urgency::Held, steer(Steer::Resume)),
        Waiting::Readers(readers) => {
            let aside = readers.iter().find(|(_, reader)| **reader == Reader::Quarantined);
            (
                Urgency::Held,
                aside.map_or(Advice::Preview(id), |(cell, _)| Advice::Restore(cell.clone())),
            )
        }
        Waiting::PendingCell { target, of } | Waiting::Overtaking { target, by: of } => {
            match world.changes.get(of).filter(|_| !world.quarantines.contains_key(&target.cell)) {
                Some(other) if other.progress.failures.is_empty() => {
                    (Urgency::Behind, Advice::Show(of.clone()))
                }
                Some(_) => (Urgency::Behind, Advice::Steer(of.clone(), Steer::Retry)),
                None => (Urgency::Held, reconcile(world, &target.cell, [target].into_iter())),
            }
        }
        Waiting::Untested(untested) if !untested.is_on_its_way => (Urgency::Held, Advice::Show(id)),
        Waiting::Untested(untested) => (Urgency::Behind, Advice::Show(untested.with.clone())),
        Waiting::Reverting { by: other }
        | Waiting::After { change: other }
        | Waiting::RingBusy { with: other, .. }
        | Waiting::CellBusy { with: other, .. }
        | Waiting::Merge { change: other }
        | Waiting::Quiet { change: other } => (Urgency::Behind, Advice::Show(other.clone())),
    })
}

/// With a forge, the engine runs elsewhere: a person may not push to main, and can only follow.
/// So can anyone while an engine is running.
fn leave_to_the_engine(outlook: &Outlook, change: &Change, urgency: Urgency) -> (Urgency, Advice) {
    let advice = match urgency {
        _ if outlook.world.config.forge.is_some() || outlook.has_an_engine() => {
            Advice::Wait(change.id.clone())
        }
        Urgency::Timed => Advice::RunThroughTimers,
        _ => Advice::Run,
    };
    match urgency {
        Urgency::Due if advice == Advice::Run => (urgency, advice),
        _ if is_a_revert(change) => (Urgency::TakingBack, advice),
        _ => (urgency.max(Urgency::Timed), advice),
    }
}

fn is_a_revert(change: &Change) -> bool {
    matches!(change.action(), Action::Revert(_))
}

/// Whether it was paused for a revert, or by the engine, as for a merge that nobody had approved.
fn is_in_doubt(change: &Change) -> bool {
    let pause = change.progress.events.iter().rfind(|event| event.action == EventKind::Pause);
    !change.progress.reverts.is_empty() || pause.is_some_and(|event| event.actor == ENGINE)
}

/// Whether a freeze closes the ring in which the change would go on.
fn is_frozen(Outlook { world, now, .. }: &Outlook, change: &Change) -> bool {
    if world.freezes.is_empty() || is_a_revert(change) {
        return false;
    }
    let failed = change.progress.failures.keys().find_map(|name| Some(world.fleet.get(name)?.ring));
    let stepping = || world.config.ring(change.progress.stepping()?).ok();
    let next = || Some(expand_next(change, world).ok()?.tasks.first()?.wave.ring);
    let ring = failed.or_else(stepping).or_else(next).unwrap_or(world.config.rings.len() - 1);
    windows::freeze(world, change, ring, &apps::of(world, change), *now).is_some()
}

fn can_be_asked_for(outlook: &Outlook, action: Action) -> bool {
    let world = &outlook.world;
    if let Some(cell) = action.cell() {
        let is_asked_for = world.changes.values().any(|other| other.action().cell() == Some(cell));
        let is_frozen = world.fleet.on(cell).any(|target| {
            let (ring, app) =
                (world.config.ring_name(target.ring), std::slice::from_ref(target.app()));
            freezes::holding(world, Some(ring), app, outlook.now).next().is_some()
        });
        if is_asked_for || is_frozen {
            return false;
        }
    }
    is_accepted(
        outlook,
        &Request::Author { intent: Box::new(Intent::new(action)), break_glass: None },
    )
}

/// Tries the request in memory. A new change must also have a valid preview.
fn is_accepted(Outlook { world, reader, now, .. }: &Outlook, request: &Request) -> bool {
    let decided = match reader {
        Some(reader) => decide(world, request, reader, *now),
        None => decide(&open_to_all(world), request, &Actor::named(ENGINE), *now),
    };
    decided.is_ok_and(|tx| {
        let is_valid =
            || preview(tx.world(), &tx.change, *now).is_ok_and(|found| found.errors.is_empty());
        !tx.is_empty() && (matches!(request, Request::Steer { .. }) || is_valid())
    })
}
