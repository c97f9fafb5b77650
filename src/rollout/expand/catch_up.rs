//! What a cell has missed, and the next thing that a restore, an unpin or a move does about it.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::left_out::selects;
use super::{expand, passed, undo};
use crate::document::{Edits, Path, Place};
use crate::error::{Error, Result};
use crate::fleet::{CellName, FileRef, Target};
use crate::parallel::in_parallel;
use crate::rollout::cell::overtaking::{Overtaken, overtaken};
use crate::rollout::cell::parts::{fields_of, fields_rewritten};
use crate::rollout::cell::view::CellView;
use crate::rollout::cell::{hand_edits, kind, parts, repairs, reverted, witness};
use crate::rollout::edit::banned;
use crate::rollout::stops::{bans, pins};
use crate::rollout::task::{Expansion, Operation, Replay, Task, Undo, Wave};
use crate::state::{
    Ban, CatchUp, Change, ChangeId, Field, FileWrite, Part, Stages, Unpin, Update, VisitState,
    World,
};

/// How many cells that passed a change are compared with one that has no record of it.
const PEERS: usize = 20;

/// The apps catch up one step at a time, in the order in which their changes were asked for.
pub fn restore(
    world: &World,
    change: &Change,
    name: &CellName,
    options: &CatchUp,
) -> Result<Expansion> {
    let all = parts::present_or_due(world, name);
    let all: Vec<_> = all.iter().filter(|target| target.quarantined).collect();
    let targets: Vec<_> = world.fleet.on(name).filter(|target| target.quarantined).collect();
    if let Some(task) = earliest(world, &all, |target| next(world, change, target, options))? {
        return Ok(Expansion::step([task]));
    }
    let unchecked: Vec<_> =
        targets.iter().copied().filter(|target| change.visit(&target.name).is_none()).collect();
    let (targets, operation) = match unchecked.is_empty() {
        true => (targets, Operation::Return),
        false => (unchecked, Operation::Reconcile(Stages::None)),
    };
    Ok(Expansion::step(
        targets.into_iter().map(|target| Task::new(world, target, operation.clone())),
    ))
}

/// The same steps, in the cell's ring. If it is in quarantine too, they are left to its restore.
pub fn unpin(world: &World, change: &Change, unpin: &Unpin) -> Result<Expansion> {
    let all = parts::present_or_due(world, &unpin.cell);
    let all: Vec<_> = all.iter().filter(|target| !target.quarantined).collect();
    Ok(Expansion::step(earliest(world, &all, |target| {
        next(world, change, target, &unpin.catch_up)
    })?))
}

/// The next thing to do among a cell's apps: any task that is no replay, or else the replay of the
/// oldest change.
fn earliest(
    world: &World,
    targets: &[&Arc<Target>],
    next: impl Fn(&Target) -> Result<Option<Operation>> + Sync,
) -> Result<Option<Task>> {
    let each = in_parallel(targets, |target| {
        Ok(next(target)?.map(|operation| Task::new(world, target, operation)))
    });
    let tasks = each.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten();
    Ok(tasks.min_by_key(|task| match &task.operation {
        Operation::Replay(replay) => Some(replay.change.age()),
        _ => None,
    }))
}

fn next(
    world: &World,
    change: &Change,
    target: &Target,
    options: &CatchUp,
) -> Result<Option<Operation>> {
    let (view, name) = (CellView::new(world, target), &target.name);
    world.fleet.model(target)?;
    // In its ring, what is pending there is another change's to finish. An app that the cell does
    // not run has no stages to run, whatever an earlier cell of this name has left on record.
    let is_set_aside = target.quarantined && !view.is_vacant();
    let pending = world.ledger.pending(name).filter(|_| is_set_aside);
    let repaired = is_set_aside
        && (repairs::unstaged(&view).is_some() || hand_edits::is_unreconciled(world, target));
    // An undo that would bring back a banned value goes last, as a replay may make it needless.
    let is_allowed = |undo: &Undo| {
        banned::against(&view, change, Operation::Undo(Arc::new(undo.clone()))).is_none()
    };
    let (mut undos, banned): (Vec<_>, Vec<_>) =
        undos(&view, target.ring)?.into_iter().partition(is_allowed);
    let mut replays = replays(&view, target.ring, world.ledger.missed(name), options)?;
    // Stages never run again for a change that was reverted, or that the operator chose to skip.
    let undoing = undos.iter().position(|undo| {
        pending.is_some_and(|pending| {
            pending.change == undo.reverted
                || undo.writes.iter().any(|wrote| pending.fields.contains(&wrote.field()))
        })
    });
    // A replay leaves out what a younger change has written. If that is about to be taken back,
    // the replay must come after it, or that part would be lost.
    let waits_for_an_undo = |update: &Update| {
        let own = fields_of(&parts::own(&view, update, target.ring));
        let mut undone = undos.iter().flat_map(|undo| &undo.writes).map(FileWrite::field);
        undone.any(|field| own.iter().any(|other| view.relate(&field, other).overlaps()))
    };
    let superseding = replays.iter().position(|replay| {
        pending.filter(|_| options.skip_superseded && !repaired).is_some_and(|pending| {
            replay
                .change
                .action()
                .update()
                .is_some_and(|update| !update.depends_on_model() && !waits_for_an_undo(update))
                && pending.kind == kind::of(world, &replay.change)
                && view.covers(&fields_rewritten(&replay.parts), &pending.fields)
        })
    });
    let operation = if let Some(position) = undoing {
        Operation::Undo(Arc::new(undos.remove(position)))
    } else if let Some(position) = superseding {
        Operation::Replay(Arc::new(Replay { filtered: Vec::new(), ..replays.remove(position) }))
    } else if pending.is_some() || repaired {
        Operation::Reconcile(Stages::ForKind)
    } else if !undos.is_empty() {
        Operation::Undo(Arc::new(undos.remove(0)))
    } else if !replays.is_empty() {
        Operation::Replay(Arc::new(replays.remove(0)))
    } else {
        return Ok(banned.into_iter().next().map(|undo| Operation::Undo(Arc::new(undo))));
    };
    Ok(Some(operation))
}

/// The cell catches up where it is, and then changes rings.
pub fn relocate(
    world: &World,
    change: &Change,
    name: &CellName,
    ring: usize,
    options: &CatchUp,
) -> Result<Expansion> {
    let Ok(cell) = world.fleet.cell(name) else { return Ok(Expansion::default()) };
    if cell.quarantined {
        return Err(Error::refused(format!("{name} is in quarantine")).offer(
            "bring it back first",
            "restore",
            name,
        ));
    }
    pins::refusal(name, pins::on_cell(world, name)).map_or(Ok(()), Err)?;
    let targets: Vec<_> = world.fleet.on(name).collect();
    let replay = earliest(world, &targets, |target| {
        world.fleet.model(target)?;
        let replays =
            behind(&CellView::new(world, target), ring, &change.progress.backlog, options)?;
        Ok(replays.into_iter().next().map(|replay| Operation::Replay(Arc::new(replay))))
    })?;
    let moves = targets.iter().filter(|_| cell.ring != ring && replay.is_none());
    let moves: Vec<_> =
        moves.map(|target| Task::new(world, target, Operation::Relocate { ring })).collect();
    Ok(Expansion::step(replay.into_iter().chain(moves)))
}

/// The changes of a ring's whole past that a cell lacks.
///
/// A cell that came from elsewhere has no ledger, so its values count as well. If it runs 1.3 and
/// its ring has had 1.1 to 1.4, it gets only 1.4 and is never taken back through 1.1.
pub fn behind(
    view: &CellView<'_>,
    ring: usize,
    ended: &[ChangeId],
    options: &CatchUp,
) -> Result<Vec<Replay>> {
    let mut replays = replays(view, ring, ended, options)?;
    let holds = |replay: &Replay| view.holds_already(&replay.parts);
    // Doing `--replace` or removing an item twice would show, so what the change left on other
    // cells tells whether this one has had it.
    let like_a_peer = |replay: &Replay| {
        let left = |wrote: &FileWrite| view.still_has(wrote);
        let is_alike = replay
            .change
            .action()
            .update()
            .is_some_and(|update| update.parts.iter().all(|part| part.is_for_all()));
        let mut peers =
            replay.change.visits_in(VisitState::Passed).take(if is_alike { PEERS } else { 0 });
        peers.any(|(_, peer)| {
            peer.writes.iter().any(|wrote| wrote.write.changes()) && peer.writes.iter().all(left)
        })
    };
    drop_rewritten(view, &mut replays, |replay| holds(replay) || like_a_peer(replay));
    replays.retain(|replay| holds(replay) || !like_a_peer(replay));
    judge_first(view, replays)
}

/// The first of these ended changes that the cell's ring has passed and the cell lacks.
pub fn first_owed(view: &CellView<'_>, ended: &[ChangeId]) -> Result<Option<Replay>> {
    let replays = replays(view, view.target.ring, ended, &CatchUp::default())?;
    // A cell that was added by hand after a change had ended was never passed over by it.
    let account = view.world.ledger.accounts.get(&view.target.name);
    let added = account.filter(|other| other.formerly.is_empty()).and_then(|other| other.joined);
    Ok(replays.into_iter().find(|replay| {
        ended.contains(&replay.change.id)
            && added <= replay.change.progress.events.last().map(|end| end.at)
    }))
}

/// How many changes a quarantined cell is behind its ring, reverts included.
pub fn how_far_behind(world: &World, cell: &CellName) -> Result<usize> {
    let mut changes = BTreeSet::new();
    for target in &parts::present_or_due(world, cell) {
        let view = CellView::new(world, target);
        changes.extend(undos(&view, target.ring)?.into_iter().map(|undo| undo.reverted));
        let replays =
            replays(&view, target.ring, world.ledger.missed(&target.name), &CatchUp::default())?;
        changes.extend(replays.into_iter().map(|replay| replay.change.id.clone()));
    }
    Ok(changes.len())
}

/// What the cell has and its ring has given back, youngest first.
fn undos(view: &CellView<'_>, ring: usize) -> Result<Vec<Undo>> {
    let mut writers: Vec<_> = view.entries().iter().map(|e| (Reverse(e.age), &e.change)).collect();
    writers.sort();
    writers.dedup();
    let mut undos = Vec::new();
    for (_, id) in writers {
        if let Some(reverted) = view.world.find(id)?
            && let Some(revert) = reverted::reverted_by(view.world, &reverted, view.target, ring)
        {
            undos.extend(
                undo::on(view, &reverted, revert)?.filter(|undo| !pins::hold_back(view, undo)),
            );
        }
    }
    Ok(undos)
}

/// The changes that the ring has passed and the cell has not had, oldest first.
fn replays(
    view: &CellView<'_>,
    ring: usize,
    ended: &[ChangeId],
    options: &CatchUp,
) -> Result<Vec<Replay>> {
    let (world, target) = (view.world, view.target);
    let mut changes = ended.iter().map(|id| world.change(id)).collect::<Result<Vec<_>>>()?;
    changes.extend(world.changes.values().filter(|change| !change.is_unmerged()).cloned());
    changes.sort_by_key(|change| change.age());
    let repaired: Vec<Field> = repairs::of(view).iter().map(|repair| repair.field()).collect();
    let (mut replays, mut filtered) = (Vec::new(), Vec::new());
    for change in changes {
        let Some(update) = change.action().update() else { continue };
        // A shared file is as its ring has it, whoever reads it.
        let mut parts = parts::owed(view, &change, update, ring);
        if parts.is_empty()
            || reverted::reverted_by(world, &change, target, ring).is_some()
            || reverted::is_reverted_on_an_ancestor(world, &change, target, ring)
        {
            continue;
        }
        // It named an earlier cell of this name.
        if change.end_state().is_some() && world.ledger.joined(&target.name) > Some(change.age()) {
            parts.retain(|part| update.cells.is_empty() && part.cell.is_none());
            if parts.is_empty() {
                continue;
            }
        }
        let is_given_up = |field: &Field| {
            let named = |path: &Path| Field { place: Place::at(path.clone()), ..field.clone() };
            options
                .overwrite
                .iter()
                .any(|path| *path == Path::root() || view.relate(&named(path), field).overlaps())
        };
        if hand_edits::overtook(view, &change, update, &parts)
            && !fields_of(&parts).iter().all(is_given_up)
        {
            continue;
        }
        let passed = match &change.progress.ended {
            Some(ended) => ended.passed.clone(),
            None => expand(&change, world)
                .and_then(|e| passed::passed(world, &change, &e, None))
                .unwrap_or_default(),
        };
        let tier = Wave::of(world, target).tier;
        if passed.get(world.config.ring_name(ring)).is_none_or(|max_tier| tier > *max_tier) {
            continue;
        }
        if witness::is_rolled_back(world, &change, ring) {
            continue;
        }
        // Behind another replay, a filter on the model cannot be judged yet.
        if (replays.is_empty() || !update.depends_on_model()) && !selects(view, update, &parts)? {
            filtered.push(change.id.clone());
            continue;
        }
        let parts = Part::narrow(&parts, |part, edit| {
            let alone = Part::narrow(&[Arc::new(part.clone())], |_, other| other == edit);
            part.fields_of(edit)
                .any(|field| repaired.iter().any(|other| view.relate(&field, other).overlaps()))
                || !matches!(overtaken(view, &change, &alone), Overtaken::Wholly(_))
        });
        if !parts.is_empty() && !pins::hold(view, &change, &parts) && banned(view, &parts).is_none()
        {
            let options = options.clone();
            let filtered = std::mem::take(&mut filtered);
            replays.push(Replay { change: change.clone(), parts, ring, options, filtered });
        }
    }
    if options.skip_superseded {
        drop_rewritten(view, &mut replays, |_| true);
    }
    judge_first(view, replays)
}

/// A cell that catches up skips a change whose value has been banned since, and goes on with the next.
pub fn banned(view: &CellView<'_>, parts: &[Arc<Part>]) -> Option<Ban> {
    parts.iter().filter(|_| !view.world.bans.is_empty()).find_map(|part| {
        let old = view.file(&part.file).ok()?;
        let edits = Edits { create: !part.edits.if_present, ..part.edits.clone() };
        let new = old.apply(&edits, &|_| true).ok()??.file.document.ok()?;
        bans::written(view.world, Some(view.target.app()), old.document.as_ref().ok(), &new)
    })
}

/// Drops leading replays whose filters exclude the cell.
fn judge_first(view: &CellView<'_>, mut replays: Vec<Replay>) -> Result<Vec<Replay>> {
    while let Some(first) = replays.first()
        && let Some(update) = first.change.action().update()
        && !selects(view, update, &first.parts)?
    {
        let Replay { change, filtered, .. } = replays.remove(0);
        if let Some(next) = replays.first_mut() {
            next.filtered.extend(filtered.into_iter().chain([change.id.clone()]));
        }
    }
    Ok(replays)
}

/// Drops each edit whose whole place is set or removed by a later replay for which `counts` holds.
///
/// A cell that has missed 1.1, 1.2 and 1.3 then runs its stages once, for 1.3.
fn drop_rewritten(
    view: &CellView<'_>,
    replays: &mut Vec<Replay>,
    counts: impl Fn(&Replay) -> bool,
) {
    let mut rewritten: Vec<Field> = Vec::new();
    for replay in replays.iter_mut().rev() {
        let change = replay.change.clone();
        let Some(update) = change.action().update() else { continue };
        let whole = replay.parts.clone();
        let counted = !update.depends_on_model() && counts(replay);
        replay.parts = Part::narrow(&whole, |part, edit| {
            !view.covers(&rewritten, &Vec::from_iter(part.fields_of(edit)))
        });
        if update.depends_on_model() {
            // An edit stays if a later change's filter reads its field, so that the filter selects
            // as it did in the ring.
            let having = update
                .having
                .keys()
                .map(|path| Field { file: FileRef::Model, place: Place::at(path.clone()) });
            let read: Vec<_> = having.chain(fields_of(&replay.parts)).collect();
            rewritten
                .retain(|field| !read.iter().any(|other| view.relate(other, field).overlaps()));
        }
        if counted {
            rewritten.extend(fields_of(&Part::narrow(&whole, |_, edit| edit.overwrites())));
        }
    }
    replays.retain(|replay| !replay.parts.is_empty());
}
