//! Turns each kind of change into tasks for the one scheduler.

pub mod apps;
pub mod canaries;
pub mod catch_up;
pub mod counts;
pub mod left_out;
pub mod shared;
pub mod undo;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::cell::view::Lens;
use super::cell::{kind, parts};
use super::edit::membership;
use super::policy::Policy;
use super::task::{Expansion, Operation, Reader, Skip, Skipped, Task, Wave};
use crate::config::{AppName, Tier};
use crate::error::Result;
use crate::fleet::{CellName, Target};
use crate::parallel::in_parallel;
use crate::state::{Action, Change, Merge, Stages, Update, VisitState, World};

pub fn expand(change: &Change, world: &World) -> Result<Expansion> {
    Ok(Expansion { pace: Policy::of(change).pace, ..tasks(change, world)? })
}

fn tasks(change: &Change, world: &World) -> Result<Expansion> {
    let once = |cell: &CellName, apps: &[AppName], operation: Operation| -> Result<Expansion> {
        let targets = world.fleet.on(cell).filter(|_| change.progress.steps == 0);
        let targets = targets.filter(|target| apps.is_empty() || apps.contains(target.app()));
        Ok(Expansion::step(targets.map(|target| Task::new(world, target, operation.clone()))))
    };
    match change.action() {
        Action::Update(update) => Ok(updates(world, change, update, None, |_, _| ())?.0),
        Action::Revert(revert) => undo::expand(world, change, revert),
        Action::Merge(merge) => Ok(merged(world, change, merge)),
        Action::Restore { cell, catch_up } => catch_up::restore(world, change, cell, catch_up),
        Action::MoveCell { cell, ring, catch_up } => {
            catch_up::relocate(world, change, cell, world.config.ring(ring)?, catch_up)
        }
        Action::AddCell { .. } if change.progress.steps > 0 => Ok(Expansion::default()),
        Action::AddCell { cell, ring, from, edits } => {
            membership::creation(world, cell, ring, from, edits).map(Expansion::step)
        }
        Action::RemoveCell { cell } => once(cell, &[], Operation::Remove),
        Action::Reconcile { cell, stage, apps } => {
            once(cell, apps, Operation::Reconcile(stage.clone().map_or(Stages::All, Stages::Only)))
        }
        Action::Unpin(unpin) => catch_up::unpin(world, change, unpin),
        Action::Quarantine { .. }
        | Action::Freeze { .. }
        | Action::Unfreeze { .. }
        | Action::Pin { .. }
        | Action::Ban { .. }
        | Action::Unban { .. } => Ok(Expansion::default()),
    }
}

/// Also does `work` on each task. A model that was parsed to find its wave is not parsed again.
pub fn expand_and<R: Send>(
    change: &Change,
    world: &World,
    work: impl Fn(&Lens<'_>, &Task) -> R + Sync,
) -> Result<(Expansion, Vec<R>)> {
    if let Action::Update(update) = change.action() {
        return updates(world, change, update, None, work);
    }
    let expansion = expand(change, world)?;
    let results = in_parallel(&expansion.tasks, |task| work(&Lens::new(world, &task.cell), task));
    Ok((expansion, results))
}

/// Enough to choose the next step. For an update, that leaves out the rings beyond the first
/// that has a task within reach: every plan asks this of every queued change.
pub fn expand_next(change: &Change, world: &World) -> Result<Expansion> {
    let Action::Update(update) = change.action() else { return expand(change, world) };
    let reach = change.reach(&world.config)?;
    let mut expansion = Expansion { pace: Policy::of(change).pace, ..Expansion::default() };
    for ring in 0..world.config.rings.len() {
        let (part, _) = updates(world, change, update, Some(ring), |_, _| ())?;
        let is_next = part.tasks.iter().any(|task| task.wave.within(&reach));
        expansion.tasks.extend(part.tasks);
        expansion.skipped.extend(part.skipped);
        if is_next {
            break;
        }
    }
    Ok(expansion)
}

/// What an update does about one target.
pub struct Verdict {
    pub target: Arc<Target>,
    pub wave: Wave,
    pub operation: Result<Operation, Skip>,
    pub reader: Option<Reader>,
}

/// In one ring, or in all.
fn updates<R: Send>(
    world: &World,
    change: &Change,
    update: &Update,
    ring: Option<usize>,
    work: impl Fn(&Lens<'_>, &Task) -> R + Sync,
) -> Result<(Expansion, Vec<R>)> {
    let first = world.config.ring(&update.ring)?;
    let kind = kind::of(world, change);
    let is_due =
        |cell: &Target| change.visit(&cell.name).is_some_and(|own| own.state == VisitState::Due);
    let reach = change.reach(&world.config)?;
    let takes_in = |own: usize| {
        own >= first
            && ring.is_none_or(|ring| ring == own)
            && (!update.only || reach.contains_key(&own))
    };
    let concerns = |cell: &&Arc<Target>| {
        let is_named = update.cells.is_empty() || update.cells.contains(&cell.name.cell);
        takes_in(cell.ring) && ((update.is_for(cell.app()) && is_named) || is_due(cell))
    };
    let conclude = |lens: &Lens<'_>, Verdict { target, wave, operation, reader }| {
        (!update.only || wave.within(&reach)).then(|| match operation {
            Ok(operation) => {
                let task = Task { cell: target, wave, operation, reader };
                Ok((work(lens, &task), task))
            }
            Err(why) => Err(Skipped { cell: target.name.clone(), wave, why }),
        })
    };
    let vacant = parts::vacant(world, update);
    let readers = shared::verdicts(world, change, update, kind, &vacant, takes_in);
    let with_shared: BTreeSet<_> = readers.iter().map(|own| &own.target.name).collect();
    let cells: Vec<_> = world.fleet.targets().chain(&vacant).filter(concerns).collect();
    let mut verdicts = in_parallel(&cells, |&cell| {
        let lens = Lens::new(world, cell);
        let due = is_due(cell) && !cell.quarantined;
        let (operation, wave) = if due {
            // A reader that is due under a new name stays in the wave of the file that it reads.
            let wave = match parts::all(&lens, update).iter().any(|own| lens.is_shared(&own.file)) {
                true => Wave { ring: cell.ring, tier: Tier::MIN },
                false => Wave::of(world, cell),
            };
            (Ok(Operation::Reconcile(Stages::ForKind)), wave)
        } else {
            let parts = parts::owed(&lens, change, update, cell.ring);
            if parts.is_empty() && parts::names_its_ancestor(&lens, change, update) {
                let (target, wave) = (cell.clone(), Wave::of(world, cell));
                return conclude(
                    &lens,
                    Verdict { target, wave, operation: Err(Skip::Unnamed), reader: None },
                );
            }
            if parts.is_empty() || with_shared.contains(&cell.name) {
                return None;
            }
            (left_out::or_edit(&lens, change, update, kind, parts), Wave::of(world, cell))
        };
        conclude(&lens, Verdict { target: cell.clone(), wave, operation, reader: None })
    });
    verdicts.extend(
        readers.into_iter().map(|own| conclude(&Lens::new(world, &own.target.clone()), own)),
    );
    let mut tasks = Vec::with_capacity(verdicts.len());
    let mut skipped = Vec::new();
    for verdict in verdicts.into_iter().flatten() {
        match verdict {
            Ok(task) => tasks.push(task),
            Err(skip) => skipped.push(skip),
        }
    }
    tasks.sort_by_key(|(_, task)| task.wave);
    let (results, tasks) = tasks.into_iter().unzip();
    Ok((Expansion { tasks, skipped, pace: Policy::of(change).pace }, results))
}

/// An ordinary MR has made its edits already. What is left is to reconcile its cells.
fn merged(world: &World, change: &Change, merge: &Merge) -> Expansion {
    let due = |cell: &&Arc<Target>| match change.visit(&cell.name) {
        Some(visit) => visit.state == VisitState::Due,
        None => change.is_unmerged() && merge.cells.contains_key(&cell.name),
    };
    let cells: Vec<_> = world.fleet.targets().filter(due).collect();
    world.fleet.read_ahead(cells.iter().copied());
    let mut expansion = Expansion::default();
    for cell in cells {
        let task = Task::new(world, cell, Operation::Reconcile(Stages::ForKind));
        if left_out::is_out_of_reach(cell, change.action()) {
            let (cell, wave) = (cell.name.clone(), task.wave);
            expansion.skipped.push(Skipped { cell, wave, why: Skip::Quarantined });
        } else {
            expansion.tasks.push(task);
        }
    }
    expansion.tasks.sort_by_key(|task| task.wave);
    expansion
}
