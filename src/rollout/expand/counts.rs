//! How many cells a change has reached, and which it passes by.

use std::collections::BTreeSet;

use crate::fleet::{CellName, TargetId};
use crate::rollout::cell::view::CellView;
use crate::rollout::cell::{hand_edits, visits, witness};
use crate::rollout::task::{Expansion, Pace, Skip, Skipped, Wave};
use crate::state::{Change, StateFile, Visit, VisitState, World};
use crate::words::{count, names};

/// For each ring, how many cells have the change and how many it is meant for.
pub fn by_ring(world: &World, change: &Change, expansion: &Expansion) -> Vec<(usize, usize)> {
    let mut rings = vec![(Vec::new(), Vec::new()); world.config.rings.len()];
    let lost = if change.progress.ended.is_none() {
        witness::lost(world, change)
    } else {
        Default::default()
    };
    for (target, visit) in change.progress.visits.iter() {
        if world.fleet.get(target).is_some_and(|other| other.is_stand_in) {
            continue;
        }
        // While it is under way, a cell that has moved counts where it is now.
        let found = world.fleet.get(target).filter(|_| change.progress.ended.is_none());
        let Some(ring) =
            found.map(|target| target.ring).or_else(|| world.config.ring(&visit.ring).ok())
        else {
            continue;
        };
        // The stand-in of an app that has gone is no longer in the fleet.
        if found.is_none() && world.fleet.stand_in_for(ring, &target.app).name == *target {
            continue;
        }
        let (applied, due) = &mut rings[ring];
        // Only cells with a sign of a hand edit are parsed, which keeps a large fleet quick.
        let is_rolled_back = || {
            found.is_some_and(|target| {
                (Wave::of_visit(world, visit).is_some_and(|wave| lost.contains(&wave))
                    || hand_edits::is_unreconciled(world, target))
                    && !witness::holds(&CellView::new(world, target), change, visit)
            })
        };
        match visit.state {
            VisitState::Passed if is_rolled_back() => due.push(&target.cell),
            VisitState::Had if is_unproven(world, target, visit) => {}
            VisitState::Had
                if found.is_some() && visits::proving(world, change, target).is_some() =>
            {
                due.push(&target.cell)
            }
            VisitState::Passed | VisitState::Had => applied.push(&target.cell),
            VisitState::Started | VisitState::Failed if visits::is_live(world, target, visit) => {
                due.push(&target.cell)
            }
            VisitState::Reverted => due.push(&target.cell),
            _ => {}
        }
    }
    if expansion.pace == Pace::OneByOne && !expansion.tasks.is_empty() {
        rings.fill(Default::default());
    }
    // Without the ledger, a cell that has the change looks as if it were still to get it.
    let has_ledger = world.damage(&StateFile::Ledger).is_none();
    let tasks = expansion
        .tasks
        .iter()
        .filter(|task| has_ledger || change.visit(&task.target.name).is_none());
    tasks.for_each(|task| rings[task.wave.ring].1.push(&task.target.name.cell));
    // A cell has the change once all its apps do.
    let distinct = |mut cells: Vec<&CellName>| {
        cells.sort();
        cells.chunk_by(PartialEq::eq).count()
    };
    let count = |(applied, due): (Vec<&CellName>, Vec<&CellName>)| {
        let all = distinct([&applied[..], &due].concat());
        (all - distinct(due), all)
    };
    rings.into_iter().map(count).collect()
}

/// Whether the visit's edit is still pending in quarantine, now as part of another change's.
fn is_unproven(world: &World, target: &TargetId, visit: &Visit) -> bool {
    let pending =
        world.ledger.pending(target).filter(|_| world.quarantines.contains_key(&target.cell));
    pending.is_some_and(|pending| {
        visit.writes.iter().any(|wrote| pending.fields.contains(&wrote.field()))
    })
}

/// The cells that it passed by, in words.
pub fn passed_by(skipped: &[Skipped]) -> Option<String> {
    let cells = |why: fn(&Skip) -> bool| {
        skipped
            .iter()
            .filter(|skipped| why(&skipped.why))
            .map(|skipped| &skipped.target)
            .collect::<Vec<_>>()
    };
    let filtered: BTreeSet<_> =
        cells(|why| *why == Skip::Filtered).iter().map(|target| &target.cell).collect();
    let named = [
        ("in quarantine", cells(|why| *why == Skip::Quarantined)),
        ("pinned", cells(|why| *why == Skip::Pinned)),
        (
            "overtaken by a younger change",
            cells(|why| matches!(why, Skip::Superseded(_) | Skip::Overtaking(_))),
        ),
        ("edited by hand since it was queued", cells(|why| *why == Skip::EditedByHand)),
        ("left alone, as written since", cells(|why| *why == Skip::Rewritten)),
        ("left out, as renamed or copied since it was queued", cells(|why| *why == Skip::Unnamed)),
    ];
    let named = named
        .iter()
        .filter(|(_, targets)| !targets.is_empty())
        .map(|(why, targets)| format!("{why}: {}", names(targets)));
    let filtered = (!filtered.is_empty())
        .then(|| format!("its filters left out {}", count(filtered.len(), "cell")));
    Some(filtered.into_iter().chain(named).collect::<Vec<_>>().join("; "))
        .filter(|words| !words.is_empty())
}
