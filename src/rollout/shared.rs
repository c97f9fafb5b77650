//! A write to a shared file reaches all its readers at once, so it is one step for all of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::expand::Verdict;
use super::hand_edits;
use super::left_out::{is_out_of_reach, selects, standing};
use super::lens::Lens;
use super::observed::Observed;
use super::overtaking::{Overtaken, overtaken};
use super::task::{Operation, Reader, Skip, Task, Wave};
use super::waiting::Waiting;
use crate::config::Tier;
use crate::error::Error;
use crate::fleet::files::Files;
use crate::fleet::owners::Readers;
use crate::fleet::{CellName, Target};
use crate::request::quote;
use crate::state::{Change, Kind, Update, VisitState, World};
use crate::words::names;

/// The shared files that the update means, by path.
pub fn files(world: &World, update: &Update) -> BTreeMap<String, Readers> {
    let (fleet, file) = (&world.fleet, &update.file);
    let targets = fleet.targets_and_stand_ins().filter(|_| !file.is_model());
    let found = targets.filter_map(|target| {
        let is_meant = update.is_for(target.app());
        let (path, readers) =
            (is_meant || update.apps.is_empty()).then(|| fleet.shared_file(target, file))??;
        let is_there = || !matches!(fleet.files.read(&path), Ok(None));
        ((is_meant || readers.app.is_none())
            && readers.has(target)
            && (!target.is_stand_in || is_there()))
        .then_some((path, readers))
    });
    found.collect()
}

/// A file that several rings read cannot roll out ring by ring.
pub fn too_wide(world: &World, path: &str, readers: &Readers) -> Option<Error> {
    let rings: Vec<_> = readers.rings.iter().map(|ring| world.config.ring_name(*ring)).collect();
    (rings.len() > 1).then(|| {
        Error::refused(format!(
            "rings {} all read {path}, so an edit of it cannot roll out ring by ring",
            names(&rings)
        ))
        .hint("change it in an ordinary MR, after which every reader is reconciled in its turn")
        .hint("or give each ring its own file, with {ring} in `shared`")
    })
}

/// What the update does about each reader of one file. They all get the same answer.
pub fn verdicts(
    world: &World,
    change: &Change,
    update: &Update,
    kind: Kind,
    (path, readers): (&str, &Readers),
) -> Vec<Verdict> {
    let mut targets: Vec<_> = world.fleet.targets().filter(|target| readers.has(target)).collect();
    if targets.is_empty() {
        targets.extend(world.fleet.stand_in(readers));
    }
    let lenses: Vec<_> = targets.iter().map(|target| Lens::new(world, target)).collect();
    let verdict = |target: &Arc<Target>, operation, reader| Verdict {
        target: target.clone(),
        wave: Wave { ring: target.ring, tier: Tier::MIN },
        operation,
        reader,
    };
    let all = |operation: Result<Operation, Skip>| {
        targets
            .iter()
            .map(|target| verdict(target, operation.clone(), Some(Reader::Willing)))
            .collect()
    };
    if change.progress.shared.contains(path) {
        return Vec::new();
    }
    let misled = lenses.iter().find(|lens| lens.path(&update.file).as_deref() != Ok(path));
    let misled = misled.map(|lens| {
        Error::refused(format!(
            "{} reads {path}, and --file means another file for it",
            lens.cell.name
        ))
        .hint(format!("ask again with --file {}", quote(&readers.name)))
    });
    if let Some(error) = too_wide(world, path, readers).or(misled) {
        return all(Ok(Operation::refuse(error)));
    }
    let selected =
        match lenses.iter().map(|lens| selects(lens, update)).collect::<Result<Vec<_>, _>>() {
            Ok(selected) if !selected.contains(&true) => return all(Err(Skip::Filtered)),
            Ok(selected) => selected,
            Err(error) => return all(Ok(Operation::refuse(error))),
        };
    // A reader that came later has no record of what was written before.
    let keeper = world.fleet.stand_in(readers).map(|own| Lens::new(world, own));
    let keeper = keeper.filter(|lens| lens.path(&update.file).as_deref() == Ok(path));
    // And one that a revert has passed by may have a record of what is no longer there.
    let is_free = keeper.as_ref().is_some_and(|lens| {
        matches!(overtaken(lens, change, update, &update.edits.list), Overtaken::No)
    });
    let objection = |lens| match standing(lens, change, update, kind) {
        _ if is_free => {
            hand_edits::overtook(lens, change, update).then_some(Err(Skip::EditedByHand))
        }
        Ok(Operation::Edit(_)) => None,
        other => Some(other),
    };
    if let Some(other) = lenses.iter().chain(&keeper).find_map(objection) {
        return all(other);
    }
    let each = targets.iter().zip(selected).map(|(target, selected)| {
        let cell = &target.name.cell;
        let reader = match selected {
            _ if update.include.contains(cell) || change.progress.included.contains(cell) => {
                Reader::Willing
            }
            false => Reader::Filtered,
            true if is_out_of_reach(target, change.action()) => Reader::Quarantined,
            true => Reader::Willing,
        };
        verdict(target, Ok(Operation::Edit(kind)), Some(reader))
    });
    each.collect()
}

/// The cells that would get a shared write which is not meant for them, each with the reason.
pub fn unwilling<'a>(tasks: impl Iterator<Item = &'a Task>) -> BTreeMap<CellName, Reader> {
    let each = tasks.filter_map(|task| Some((task.cell.name.cell.clone(), task.reader?)));
    each.filter(|(_, reader)| *reader != Reader::Willing).collect()
}

/// Why the file cannot be written yet.
pub fn gate(world: &World, change: &Change, tasks: &[Task], seen: &Observed) -> Option<Waiting> {
    let readers = unwilling(tasks.iter());
    if !readers.is_empty() {
        return Some(Waiting::Readers(readers));
    }
    // The ring's turn says nothing of what goes on in quarantine.
    let mut aside = tasks.iter().filter(|task| task.reader.is_some() && task.cell.quarantined);
    aside.find_map(|task| {
        let is_there = |other: &&Arc<Change>| {
            let visit = other.visit(&task.cell.name).filter(|visit| visit.in_quarantine);
            other.id != change.id && visit.is_some_and(|visit| visit.state == VisitState::Started)
        };
        // A job from before the quarantine may still run.
        let running = seen.running().find(|job| job.cell == task.cell.name).map(|job| &job.turn);
        let running = running.or(world.ledger.attempt(&task.cell.name).map(|own| &own.turn));
        let with = world.changes.values().find(is_there).map(|other| &other.id);
        let with =
            with.or(running.filter(|_| !seen.assume_success).map(|turn| &turn.change))?.clone();
        Some(Waiting::CellBusy { cell: task.cell.name.cell.clone(), with })
    })
}

/// A cell that catches up leaves a shared file to the revert, which takes it back for all readers.
pub fn left_to_its_revert(world: &World, change: &Change, task: &Task) -> Option<Waiting> {
    let Operation::Undo(undo) = &task.operation else { return None };
    let lens = Lens::new(world, &task.cell);
    let waits = undo.revert != change.id
        && world.changes.contains_key(&undo.revert)
        && undo.writes.iter().any(|wrote| lens.is_shared(&wrote.file));
    waits
        .then(|| Waiting::CellBusy { cell: task.cell.name.cell.clone(), with: undo.revert.clone() })
}
