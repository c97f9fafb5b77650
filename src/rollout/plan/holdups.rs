//! What must hold before a change may take its next step, apart from its turn in the ring.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::waiting::Waiting;
use crate::error::{CommandLine, Error, Hint, Result};
use crate::fleet::Target;
use crate::rollout::cell::overtaking::{Overtaken, overtaken};
use crate::rollout::cell::parts::{fields_of, fields_rewritten};
use crate::rollout::cell::view::CellView;
use crate::rollout::cell::visits::proving;
use crate::rollout::cell::{kind, parts, reverted, substrings};
use crate::rollout::expand::apps::Apps;
use crate::rollout::expand::{expand, passed};
use crate::rollout::task::{Expansion, Lane, Operation, Skip, Task, Wave};
use crate::state::{
    Action, Change, EndState, Entry, Field, FileWrite, Kind, Part, Pending, VisitState, World,
};

/// `--start`, and `--after`: it follows the other change through the rings, and never passes it.
/// `tasks` are those of the wave that it would enter.
pub fn order(
    world: &World,
    change: &Change,
    tasks: &[&Task],
    now: Timestamp,
) -> Result<Option<Waiting>> {
    if let Some(until) = change.intent.start.filter(|start| now < *start) {
        return Ok(Some(Waiting::Start { until }));
    }
    let Some(id) = &change.intent.after else { return Ok(None) };
    let waiting = Some(Waiting::After { change: id.clone() });
    let Some(other) = world.find(id)?.filter(|other| !other.is_unmerged()) else {
        return Ok(waiting);
    };
    let never = |why: String| {
        Err(Error::refused(format!("it was to come after {id}, which {why}")).hint(
            Hint::CommandThen {
                line: CommandLine::new("cancel", change.id.short()),
                then: "and ask again without --after",
            },
        ))
    };
    let ended = other.end_state();
    if let Some(state @ (EndState::Cancelled | EndState::Reverted)) = ended {
        return never(format!("was {state}"));
    }
    let (Some(update), Some(next)) = (other.action().update(), tasks.first().map(|task| task.wave))
    else {
        return Ok(waiting.filter(|_| ended.is_none()));
    };
    let ring = world.config.ring_name(next.ring);
    if tasks
        .iter()
        .any(|task| reverted::reverted_by(world, &other, &task.target, next.ring).is_some())
    {
        return if world.reverting(&other).is_some() {
            Ok(waiting)
        } else {
            never(format!("was reverted in ring {ring}"))
        };
    }
    let passed = match &other.progress.ended {
        Some(ended) => ended.passed.clone(),
        None if !other.progress.failures.is_empty() => return Ok(waiting),
        None => expand(&other, world)
            .and_then(|all| passed::passed(world, &other, &all, None))
            .unwrap_or_default(),
    };
    let is_superseded = |task: &&Task| {
        let view = CellView::new(world, &task.target);
        matches!(overtaken(&view, &other, &parts::all(&view, update)), Overtaken::Wholly(_))
    };
    if passed.get(ring).is_some_and(|tier| next.tier <= *tier) || tasks.iter().all(is_superseded) {
        Ok(None)
    } else if world.config.ring(&update.ring)? > next.ring {
        never(format!("starts in ring {}, and so never passes ring {ring}", update.ring))
    } else if ended.is_some() {
        never(format!("has ended without passing ring {ring}, tier {}", next.tier))
    } else {
        Ok(waiting)
    }
}

/// A cell up to `next` where a younger change stands in this one's place, and has yet to pass.
pub fn overtaking(
    world: &World,
    change: &Change,
    expansion: &Expansion,
    next: Option<Wave>,
) -> Option<Waiting> {
    let is_ahead = |wave: Wave| next.is_none_or(|next| wave < next);
    let skipped = expansion.skipped.iter().find_map(|skipped| match &skipped.why {
        Skip::Overtaking(by) if is_ahead(skipped.wave) => Some((&skipped.target, by)),
        _ => None,
    });
    let taken_over = || {
        change.visits_in(VisitState::Superseded).find_map(|(name, visit)| {
            let target = world
                .fleet
                .get(name)
                .filter(|target| !target.quarantined && is_ahead(Wave::of(world, target)))?;
            let pending = world.ledger.pending(name)?;
            let is_there = CellView::new(world, target)
                .covers(&pending.fields, &FileWrite::fields(&visit.writes));
            (is_there && change.action().is_revertible()).then_some((name, &pending.change))
        })
    };
    let (target, by) = skipped.or_else(taken_over)?;
    Some(Waiting::Overtaking { target: target.clone(), by: by.clone() })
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

/// A cell in this ring or an inner one that is being proven by another change. The other runs its
/// stages, so the change's own step would not wait for them.
pub fn unproven(world: &World, change: &Change, ring: usize) -> Option<Waiting> {
    change.visits_in(VisitState::Had).find_map(|(name, _)| {
        world.fleet.get(name).filter(|target| !target.quarantined && target.ring <= ring)?;
        let other = proving(world, change, name)?;
        Some(Waiting::PendingCell { target: name.clone(), of: other.id.clone() })
    })
}

/// Why the task's cell cannot take it now, for what is pending there.
pub fn pending(world: &World, change: &Change, task: &Task) -> Option<Waiting> {
    let target = task.existing_cell();
    let view = CellView::new(world, target);
    let pending = world.ledger.pending(&target.name)?;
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
        (Operation::Undo(undo), _) if undo.reverted == pending.change => true,
        // In quarantine an edit is a repair, and reaches the cell with whatever is pending there.
        _ if target.quarantined => true,
        (Operation::Edit { kind, parts }, _) => {
            supersedes(&view, change, *kind, &fields_taken(&view, parts, pending), pending)
        }
        (_, Action::Merge(merge)) => merge.cells.get(&target.name).is_some_and(|writes| {
            let fields = FileWrite::fields(writes);
            supersedes(&view, change, kind::of(world, change), &fields, pending)
        }),
        _ => false,
    };
    (!accepted).then(|| held_by(target, pending))
}

/// The fields in which the update leaves nothing of what is pending. Over a pending `--replace`,
/// another one does that only if it replaces what the first put there.
fn fields_taken(view: &CellView<'_>, parts: &[Arc<Part>], pending: &Pending) -> Vec<Field> {
    let mut own = view.entries().iter().filter(|entry| entry.change == pending.change);
    let is_taken =
        |entry: &Entry| parts.iter().any(|part| substrings::is_taken(&entry.wrote, &part.edits));
    if own.all(is_taken) { fields_of(parts) } else { fields_rewritten(parts) }
}

fn supersedes(
    view: &CellView<'_>,
    change: &Change,
    kind: Kind,
    fields: &[Field],
    pending: &Pending,
) -> bool {
    let younger = || {
        view.world.find(&pending.change).is_ok_and(|of| of.is_none_or(|of| of.age() < change.age()))
    };
    kind == pending.kind && view.covers(fields, &pending.fields) && younger()
}

fn held_by(target: &Target, pending: &Pending) -> Waiting {
    Waiting::PendingCell { target: target.name.clone(), of: pending.change.clone() }
}

/// A pending cell keeps its app's other changes out of its whole ring. The exception is a change that
/// mends such a cell, which needs only its own cells to take it.
pub fn ring_pending(
    world: &World,
    change: &Change,
    ring: usize,
    apps: &Apps,
    tasks: &[&Task],
) -> Option<Waiting> {
    let others =
        world.ledger.accounts.iter().filter(|(name, _)| apps.contains(&name.app)).filter_map(
            |(name, account)| {
                let pending =
                    account.pending.as_ref().filter(|pending| pending.change != change.id)?;
                Some((
                    world.fleet.get(name).filter(|target| Lane::of(target) == Lane::Ring(ring))?,
                    pending,
                ))
            },
        );
    let others: Vec<_> = others.collect();
    let (target, first) = others.first()?;
    let names: BTreeSet<_> = others.iter().map(|(target, _)| &target.name).collect();
    let met: Vec<_> = tasks.iter().filter(|task| names.contains(&task.target.name)).collect();
    if met.is_empty() {
        // An ordinary MR's edits are in already, and two of them must not shut each other out.
        let merged = matches!(change.action(), Action::Merge(_)) && !change.is_unmerged();
        return (!merged).then(|| held_by(target, first));
    }
    met.into_iter().find_map(|task| pending(world, change, task))
}
