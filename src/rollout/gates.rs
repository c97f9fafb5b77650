//! What must hold before a change may take its next step, apart from its turn in the ring.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::expand::expand;
use super::lens::{Lens, fields_of};
use super::task::{Expansion, Lane, Operation, Skip, Task, Wave};
use super::waiting::Waiting;
use super::{kind, repairs};
use crate::error::{Error, Result};
use crate::fleet::Cell;
use crate::state::{
    Action, Change, EndState, Field, FileWrite, Kind, Pending, Visit, VisitState, World,
};

/// `--start`, and `--after`: it follows the other change through the rings, and never passes it.
pub fn order(
    world: &World,
    change: &Change,
    next: Wave,
    now: Timestamp,
) -> Result<Option<Waiting>> {
    if let Some(until) = change.intent.start.filter(|start| now < *start) {
        return Ok(Some(Waiting::Start { until }));
    }
    let Some(id) = &change.intent.after else { return Ok(None) };
    let waiting = Some(Waiting::After { change: id.clone() });
    let Some(other) = world.find(id)? else { return Ok(waiting) };
    match other.end_state() {
        Some(state @ (EndState::Cancelled | EndState::Reverted)) => Err(Error::refused(format!(
            "it was to come after {id}, which was {state}"
        ))
        .hint(format!("`ringctl cancel {}`, and ask again without --after", change.id.short()))),
        Some(_) => Ok(None),
        None => {
            let ahead = other.action().update().is_some()
                && !other.is_unmerged()
                && other.progress.failures.is_empty()
                && other
                    .progress
                    .stepping
                    .as_ref()
                    .is_none_or(|r| world.config.ring(r).is_ok_and(|r| r > next.ring))
                && expand(&other, world).is_ok_and(|e| e.tasks.iter().all(|task| task.wave > next));
            Ok(waiting.filter(|_| !ahead))
        }
    }
}

/// The waves before `next` that the change would leave though no cell there really passed it.
pub fn unwitnessed(
    world: &World,
    change: &Change,
    expansion: &Expansion,
    next: Option<Wave>,
) -> Result<Vec<Wave>> {
    let config = &world.config;
    let reach = change.reach(&world.config)?;
    let skipped = expansion.skipped.iter().filter(|skipped| skipped.why != Skip::Filtered);
    let mut waves: BTreeSet<Wave> = skipped.map(|skipped| skipped.wave).collect();
    let mut passed = BTreeSet::new();
    for visit in change.progress.visits.values() {
        let set = if visit.state == VisitState::Passed { &mut passed } else { &mut waves };
        set.extend(Wave::of_visit(world, visit));
    }
    // A first ring with no cell for it has shown nothing either.
    if let (Some(update), Some(next)) = (change.action().update(), next) {
        let first = config.ring(&update.ring)?;
        let shown = waves.iter().any(|wave| wave.ring == first && wave.within(&reach));
        if passed.is_empty() && !shown && first < next.ring {
            waves.insert(Wave { ring: first, tier: update.max_tier() });
        }
    }
    let waived = |wave: &Wave| {
        change.progress.waived.contains(&(config.ring_name(wave.ring).clone(), wave.tier))
    };
    // Ending leaves every wave, as it hands the change to quarantined cells beyond its reach too.
    let ends = expansion.tasks.is_empty() && next.is_none();
    let ahead = |wave: &Wave| ends || (wave.within(&reach) && next.is_none_or(|next| *wave < next));
    Ok(waves
        .into_iter()
        .filter(|wave| ahead(wave) && !passed.contains(wave) && !waived(wave))
        .collect())
}

/// The wait in this ring, or the soak of an inner one, whichever ends last.
pub fn timer(world: &World, change: &Change, ring: usize) -> Option<Waiting> {
    let timers = change.progress.timers.iter().filter_map(|(name, timers)| {
        let (own, name) = (world.config.ring(name).ok()?, name.clone());
        if own < ring {
            Some(Waiting::Soak { ring: name, until: timers.soak })
        } else {
            let counts = own == ring && change.progress.paused.is_none();
            counts.then_some(Waiting::Timer { ring: name, until: timers.wait })
        }
    });
    timers.max_by_key(Waiting::until)
}

/// A cell in this ring or an inner one that another change has given this one's edit, and that has
/// yet to pass it. The other runs its stages, so the change's own step would not wait for them.
pub fn unproven(world: &World, change: &Change, ring: usize) -> Option<Waiting> {
    let ahead = |name| world.fleet.get(name).filter(|cell| !cell.quarantined && cell.ring <= ring);
    let replayed_by_a_move = change.visits_in(VisitState::Had).find_map(|(name, _)| {
        world.ledger.pending(name).filter(|pending| pending.change == change.id)?;
        let replays =
            |visit: &Visit| visit.state.is_open() && visit.of.as_ref() == Some(&change.id);
        let mover = world.changes.values().find(|other| other.visit(name).is_some_and(replays))?;
        Some((ahead(name)?, mover))
    });
    let uncovered_by_a_revert = || {
        change.visits_in(VisitState::Superseded).find_map(|(name, _)| {
            let (cell, other) =
                (ahead(name)?, world.changes.get(&world.ledger.pending(name)?.change)?);
            let is_back =
                Lens::new(world, cell).entries().iter().any(|entry| entry.change == change.id);
            (is_back && matches!(other.action(), Action::Revert(_))).then_some((cell, other))
        })
    };
    let (cell, other) = replayed_by_a_move.or_else(uncovered_by_a_revert)?;
    Some(Waiting::PendingCell { cell: cell.name.clone(), of: other.id.clone() })
}

/// Why the task's cell cannot take it now, for what is pending there.
pub fn pending(world: &World, change: &Change, task: &Task) -> Option<Waiting> {
    let cell = match &task.operation {
        Operation::Create { from, .. } => from,
        _ => &task.cell,
    };
    let lens = Lens::new(world, cell);
    let named_edit = match &task.operation {
        Operation::Edit(kind) => Some(*kind),
        Operation::Undo(undo) if matches!(change.action(), Action::Revert(_)) => Some(undo.kind),
        _ => None,
    };
    if cell.quarantined
        && named_edit.is_some_and(|kind| repairs::unstaged(&lens).is_some_and(|own| own != kind))
    {
        return Some(Waiting::Repair { cell: cell.name.clone() });
    }
    let pending = world.ledger.pending(&cell.name)?;
    let accepted = match (&task.operation, change.action()) {
        _ if pending.change == change.id => true,
        (Operation::Refuse(_), _) => true,
        // A cell whose setting up has failed has nothing that its removal could mix with.
        (Operation::Remove, _)
            if world
                .changes
                .get(&pending.change)
                .is_some_and(|of| matches!(of.action(), Action::AddCell { .. })) =>
        {
            true
        }
        (Operation::Undo(undo), _) if undo.target == pending.change => true,
        _ if cell.quarantined => {
            named_edit.is_none_or(|kind| kind == pending.kind && !is_mixed(&lens, pending))
        }
        (Operation::Edit(kind), Action::Update(update)) => {
            supersedes(&lens, change, *kind, &fields_of(update, &update.edits), pending)
        }
        (_, Action::Merge(merge)) => merge.cells.get(&cell.name).is_some_and(|writes| {
            let fields = FileWrite::fields(writes);
            supersedes(&lens, change, kind::of(world, change), &fields, pending)
        }),
        _ => false,
    };
    (!accepted).then(|| held_by(cell, pending))
}

/// A pending deployment counts as config once a config repair has joined it, so that every stage
/// runs. It is a deployment all the same, and no change of either kind may be added to it.
fn is_mixed(lens: &Lens<'_>, pending: &Pending) -> bool {
    pending.kind == Kind::Config && pending.fields.iter().any(|field| lens.deploys(field))
}

fn supersedes(
    lens: &Lens<'_>,
    change: &Change,
    kind: Kind,
    fields: &[Field],
    pending: &Pending,
) -> bool {
    let younger = || {
        lens.world.find(&pending.change).is_ok_and(|of| of.is_none_or(|of| of.age() < change.age()))
    };
    kind == pending.kind && lens.covers(fields, &pending.fields) && younger()
}

fn held_by(cell: &Cell, pending: &Pending) -> Waiting {
    Waiting::PendingCell { cell: cell.name.clone(), of: pending.change.clone() }
}

/// A pending cell keeps other changes out of its whole ring. The exception is a change that
/// mends such a cell, which needs only its own cells to take it.
pub fn ring_pending(
    world: &World,
    change: &Change,
    ring: usize,
    tasks: &[&Task],
) -> Option<Waiting> {
    let others = world.ledger.accounts.iter().filter_map(|(name, account)| {
        let pending = account.pending.as_ref().filter(|pending| pending.change != change.id)?;
        Some((world.fleet.get(name).filter(|cell| Lane::of(cell) == Lane::Ring(ring))?, pending))
    });
    let others: Vec<_> = others.collect();
    let (cell, first) = others.first()?;
    let names: BTreeSet<_> = others.iter().map(|(cell, _)| &cell.name).collect();
    let met: Vec<_> = tasks.iter().filter(|task| names.contains(&task.cell.name)).collect();
    if met.is_empty() {
        // An ordinary MR's edits are in already, and two of them must not shut each other out.
        let merged = matches!(change.action(), Action::Merge(_)) && !change.is_unmerged();
        return (!merged).then(|| held_by(cell, first));
    }
    met.into_iter().find_map(|task| pending(world, change, task))
}
