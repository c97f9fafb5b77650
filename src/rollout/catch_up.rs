//! What a cell has missed, and the next thing that a restore or a move does about it.

use crate::fleet::FileRef;
use crate::parallel::in_parallel;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::expand::{expand, has};
use super::left_out::selects;
use super::lens::{Lens, fields_of, fields_rewritten};
use super::overtaking::{Overtaken, overtaken};
use super::task::{Expansion, Operation, Replay, Task, Undo, Wave};
use super::{ending, hand_edits, kind, repairs, undo, witness};
use crate::document::{Edit, Edits, Path, Place};
use crate::error::{Error, Result};
use crate::fleet::{CellName, Target};
use crate::state::{
    CatchUp, Change, ChangeId, Field, FileWrite, Stages, Update, VisitState, World,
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
    let targets: Vec<_> = world.fleet.on(name).filter(|target| target.quarantined).collect();
    if let Some(task) = earliest(world, &targets, |target| next_to_restore(world, target, options))?
    {
        return Ok(Expansion::step([task]));
    }
    let unchecked: Vec<_> =
        targets.iter().copied().filter(|own| change.visit(&own.name).is_none()).collect();
    let (targets, operation) = match unchecked.is_empty() {
        true => (targets, Operation::Return),
        false => (unchecked, Operation::Reconcile(Stages::None)),
    };
    Ok(Expansion::step(
        targets.into_iter().map(|target| Task::new(world, target, operation.clone())),
    ))
}

/// Of what each target would do next, the replay of the oldest change. Anything else comes first.
fn earliest(
    world: &World,
    targets: &[&Arc<Target>],
    next: impl Fn(&Target) -> Result<Option<Operation>> + Sync,
) -> Result<Option<Task>> {
    let each =
        in_parallel(targets, |target| Ok(next(target)?.map(|own| Task::new(world, target, own))));
    let tasks = each.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten();
    Ok(tasks.min_by_key(|task| match &task.operation {
        Operation::Replay(replay) => Some(replay.change.age()),
        _ => None,
    }))
}

fn next_to_restore(world: &World, cell: &Target, options: &CatchUp) -> Result<Option<Operation>> {
    let (lens, name) = (Lens::new(world, cell), &cell.name);
    world.fleet.model(cell)?;
    let pending = world.ledger.pending(name);
    let repaired = repairs::unstaged(&lens).is_some() || hand_edits::is_unreconciled(world, cell);
    let mut undos = undos(&lens, cell.ring)?;
    let mut replays = replays(&lens, cell.ring, missed(world, cell), options)?;
    // Stages never run again for a change that was reverted, or that the operator chose to skip.
    let undoing = undos.iter().position(|undo| {
        pending.is_some_and(|pending| {
            pending.change == undo.target
                || undo.writes.iter().any(|wrote| pending.fields.contains(&wrote.field()))
        })
    });
    let superseding = replays.iter().position(|replay| {
        let fields =
            replay.change.action().update().map(|own| {
                fields_rewritten(&Update { edits: replay.edits.clone(), ..own.clone() })
            });
        pending.filter(|_| options.skip_superseded && !repaired).is_some_and(|pending| {
            replay.change.action().update().is_some_and(|own| !own.depends_on_model())
                && pending.kind == kind::of(world, &replay.change)
                && lens.covers(&fields.unwrap_or_default(), &pending.fields)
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
        return Ok(None);
    };
    Ok(Some(operation))
}

fn missed<'a>(world: &'a World, cell: &Target) -> &'a [ChangeId] {
    world.set_aside(&cell.name).map_or(&[], |own| &own.missed)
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
        return Err(Error::refused(format!("{name} is in quarantine"))
            .hint(format!("bring it back first: ringctl restore {name}")));
    }
    let targets: Vec<_> = world.fleet.on(name).collect();
    let replay = earliest(world, &targets, |target| {
        world.fleet.model(target)?;
        let replays = behind(&Lens::new(world, target), ring, &change.progress.backlog, options)?;
        Ok(replays.into_iter().next().map(|replay| Operation::Replay(Arc::new(replay))))
    })?;
    let moves = targets.iter().filter(|_| cell.ring != ring && replay.is_none());
    let moves: Vec<_> =
        moves.map(|target| Task::new(world, target, Operation::Relocate { ring })).collect();
    Ok(Expansion::step(replay.into_iter().chain(moves)))
}

/// What a cell lacks of a ring's whole past. A cell that came from elsewhere has no ledger, so
/// its values count as well: it is never taken back through the changes before one that it holds.
pub fn behind(
    lens: &Lens<'_>,
    ring: usize,
    ended: &[ChangeId],
    options: &CatchUp,
) -> Result<Vec<Replay>> {
    let mut replays = replays(lens, ring, ended, options)?;
    let holds = |replay: &Replay| {
        let update = replay.change.action().update();
        update.is_some_and(|update| lens.is_left_as_it_is(&update.file, &replay.edits))
    };
    // Doing `--replace` or removing an item twice would show, so what the change left on other
    // cells tells whether this one has had it.
    let like_a_peer = |replay: &Replay| {
        let left = |wrote: &FileWrite| lens.still_has(wrote);
        let mut peers = replay.change.visits_in(VisitState::Passed).take(PEERS);
        peers.any(|(_, peer)| {
            peer.writes.iter().any(|wrote| wrote.write.changes()) && peer.writes.iter().all(left)
        })
    };
    drop_rewritten(lens, &mut replays, |replay| holds(replay) || like_a_peer(replay));
    replays.retain(|replay| holds(replay) || !like_a_peer(replay));
    judge_first(lens, replays)
}

/// The first of these ended changes that the cell's ring has passed and the cell lacks.
pub fn first_owed(lens: &Lens<'_>, ended: &[ChangeId]) -> Result<Option<Replay>> {
    let replays = replays(lens, lens.cell.ring, ended, &CatchUp::default())?;
    // A cell that was added by hand after a change had ended was never passed over by it.
    let account = lens.world.ledger.accounts.get(&lens.cell.name);
    let added = account.filter(|own| own.formerly.is_empty()).and_then(|own| own.joined);
    Ok(replays.into_iter().find(|replay| {
        ended.contains(&replay.change.id)
            && added <= replay.change.progress.events.last().map(|end| end.at)
    }))
}

/// Each of these ended changes that the cell has not had, with a younger one that stands in its place.
pub fn overtakers(lens: &Lens<'_>, ended: &[ChangeId]) -> Result<Vec<(ChangeId, ChangeId)>> {
    let mut pairs = Vec::new();
    for id in ended {
        let change = lens.world.change(id)?;
        if let Some(update) = change.action().update()
            && update.is_for(lens.cell.app())
            && lens.visit(&change).is_none()
            && let Overtaken::Wholly(by) = overtaken(lens, &change, update, &update.edits.list)
        {
            pairs.extend(by.into_iter().map(|entry| (id.clone(), entry.change.clone())));
        }
    }
    Ok(pairs)
}

/// How many changes a quarantined cell is behind its ring, reverts included.
pub fn how_far_behind(world: &World, cell: &CellName) -> Result<usize> {
    let mut changes = BTreeSet::new();
    for target in world.fleet.on(cell) {
        let lens = Lens::new(world, target);
        changes.extend(undos(&lens, target.ring)?.into_iter().map(|undo| undo.target));
        let replays = replays(&lens, target.ring, missed(world, target), &CatchUp::default())?;
        changes.extend(replays.into_iter().map(|replay| replay.change.id.clone()));
    }
    Ok(changes.len())
}

/// What the cell has and its ring has given back, youngest first.
fn undos(lens: &Lens<'_>, ring: usize) -> Result<Vec<Undo>> {
    let mut writers: Vec<_> = lens.entries().iter().map(|e| (Reverse(e.age), &e.change)).collect();
    writers.sort();
    writers.dedup();
    let mut undos = Vec::new();
    for (_, id) in writers {
        if let Some(target) = lens.world.find(id)?
            && let Some(revert) = undo::reverted_by(lens.world, &target, lens.cell, ring)
        {
            undos.extend(undo::on(lens, &target, revert)?);
        }
    }
    Ok(undos)
}

/// The changes that the ring has passed and the cell has not had, oldest first.
fn replays(
    lens: &Lens<'_>,
    ring: usize,
    ended: &[ChangeId],
    options: &CatchUp,
) -> Result<Vec<Replay>> {
    let (world, cell) = (lens.world, lens.cell);
    let mut changes = ended.iter().map(|id| world.change(id)).collect::<Result<Vec<_>>>()?;
    changes.extend(world.changes.values().filter(|change| !change.is_unmerged()).cloned());
    changes.sort_by_key(|change| change.age());
    let repaired: Vec<Field> = repairs::of(lens).iter().map(|repair| repair.field()).collect();
    let (mut replays, mut filtered) = (Vec::new(), Vec::new());
    for change in changes {
        let Some(update) = change.action().update() else { continue };
        // A shared file is as its ring has it, whoever reads it.
        if !update.is_for(cell.app()) || lens.is_shared(&update.file) {
            continue;
        }
        if has(lens, &change, ring)
            || undo::reverted_by(world, &change, cell, ring).is_some()
            || undo::is_reverted_on_an_ancestor(world, &change, cell, ring)
        {
            continue;
        }
        // It named an earlier cell of this name.
        if !update.cells.is_empty()
            && change.end_state().is_some()
            && world.ledger.joined(&cell.name) > Some(change.age())
        {
            continue;
        }
        let is_given_up = |field: &Field| {
            let named = |path: &Path| Field { place: Place::at(path.clone()), ..field.clone() };
            options
                .overwrite
                .iter()
                .any(|path| *path == Path::root() || lens.relate(&named(path), field).overlaps())
        };
        if hand_edits::overtook(lens, &change, update)
            && !fields_of(update, &update.edits).iter().all(is_given_up)
        {
            continue;
        }
        let passed = match &change.progress.ended {
            Some(ended) => ended.passed.clone(),
            None => expand(&change, world)
                .and_then(|e| ending::passed(world, &change, &e, None))
                .unwrap_or_default(),
        };
        let tier = Wave::of(world, cell).tier;
        if passed.get(world.config.ring_name(ring)).is_none_or(|max_tier| tier > *max_tier) {
            continue;
        }
        if witness::is_rolled_back(world, &change, ring) {
            continue;
        }
        // Behind another replay, a filter on the model cannot be judged yet.
        if (replays.is_empty() || !update.depends_on_model()) && !selects(lens, update)? {
            filtered.push(change.id.clone());
            continue;
        }
        let edits = without(update, &update.edits, |edit, fields| {
            let a_repair =
                fields.iter().any(|f| repaired.iter().any(|r| lens.relate(f, r).overlaps()));
            !a_repair
                && matches!(
                    overtaken(lens, &change, update, std::slice::from_ref(edit)),
                    Overtaken::Wholly(_)
                )
        });
        if !edits.list.is_empty() {
            let options = options.clone();
            let filtered = std::mem::take(&mut filtered);
            replays.push(Replay { change: change.clone(), edits, options, filtered });
        }
    }
    if options.skip_superseded {
        drop_rewritten(lens, &mut replays, |_| true);
    }
    judge_first(lens, replays)
}

/// Holds whichever replay has come to be first to its filters.
fn judge_first(lens: &Lens<'_>, mut replays: Vec<Replay>) -> Result<Vec<Replay>> {
    while let Some(update) = replays.first().and_then(|first| first.change.action().update())
        && !selects(lens, update)?
    {
        let Replay { change, filtered, .. } = replays.remove(0);
        if let Some(next) = replays.first_mut() {
            next.filtered.extend(filtered.into_iter().chain([change.id.clone()]));
        }
    }
    Ok(replays)
}

/// Drops each edit whose whole place a later replay, one that `counts`, sets or removes.
fn drop_rewritten(lens: &Lens<'_>, replays: &mut Vec<Replay>, counts: impl Fn(&Replay) -> bool) {
    let mut rewritten: Vec<Field> = Vec::new();
    for replay in replays.iter_mut().rev() {
        let change = replay.change.clone();
        let Some(update) = change.action().update() else { continue };
        let whole = replay.edits.clone();
        let counted = !update.depends_on_model() && counts(replay);
        replay.edits = without(update, &whole, |_, fields| lens.covers(&rewritten, fields));
        if update.depends_on_model() {
            // Its filters must see what they would have seen, so what they read is not skipped.
            let having = update
                .having
                .keys()
                .map(|path| Field { file: FileRef::Model, place: Place::at(path.clone()) });
            let read: Vec<_> = having.chain(fields_of(update, &replay.edits)).collect();
            rewritten.retain(|field| !read.iter().any(|own| lens.relate(own, field).overlaps()));
        }
        if counted {
            let list = whole.list.iter().filter(|edit| edit.overwrites());
            rewritten.extend(fields_of(
                update,
                &Edits { list: list.cloned().collect(), ..whole.clone() },
            ));
        }
    }
    replays.retain(|replay| !replay.edits.list.is_empty());
}

fn without(update: &Update, edits: &Edits, pointless: impl Fn(&Edit, &[Field]) -> bool) -> Edits {
    let mut kept = edits.clone();
    kept.list.retain(|edit| {
        let places = edits.places_of(edit).into_iter();
        !pointless(
            edit,
            &places.map(|place| Field { file: update.file.clone(), place }).collect::<Vec<_>>(),
        )
    });
    kept
}
