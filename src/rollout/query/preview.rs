//! What a change does to today's main, in every ring, opened or not.

use std::sync::Arc;

use jiff::Timestamp;

use super::preview_warnings;
use super::previewed::Preview;
use crate::error::{Error, Result};
use crate::fleet::CellName;
use crate::rollout::cell::view::CellView;
use crate::rollout::cell::{kind, repairs, visits};
use crate::rollout::decide::unpin;
use crate::rollout::edit::cell_edit::edit_cell;
use crate::rollout::edit::problems::Problems;
use crate::rollout::edit::whole_step::judge_step;
use crate::rollout::expand::expand_and;
use crate::rollout::plan::event::Event;
use crate::rollout::record::record;
use crate::rollout::stops::bans;
use crate::rollout::task::{Operation, Pace};
use crate::state::{Action, Change, ChangeId, Transaction, World};
use crate::words::names;

pub fn preview(world: &World, id: &ChangeId, now: Timestamp) -> Result<Preview> {
    let change = world.change(id)?;
    let (mut preview, _) = effect(world, &change, now)?;
    let before = change.intent.after.as_ref().and_then(|id| world.changes.get(id));
    if let Some(before) = before.filter(|_| !preview.errors.is_empty() || preview.is_idle()) {
        let (earlier, mut later) = effect(world, before, now)?;
        if earlier.pace != Pace::OneByOne && !earlier.work.is_empty() {
            later = record(
                &later,
                Event::Start { change: before.id.clone(), work: earlier.work },
                now,
            )?
            .into_world();
        }
        (preview, _) = effect(&later, &change, now)?;
        preview
            .notices
            .push(format!("it is shown on top of {}, which it comes after", before.id.short()));
    }
    if let Action::Restore { cell, .. } = change.action()
        && change.progress.steps == 0
    {
        preview = after_repairs(world, &change, cell, now)?.unwrap_or(preview);
    }
    preview_warnings::add_to(&mut preview, world)?;
    Ok(preview)
}

/// A restore, on top of the repairs that were asked for before it and have yet to reach the cell.
fn after_repairs(
    world: &World,
    restore: &Arc<Change>,
    cell: &CellName,
    now: Timestamp,
) -> Result<Option<Preview>> {
    let (mut later, mut repairs) = (world.clone(), Vec::new());
    for other in world.queue().into_iter().filter(|other| other.age() < restore.age()) {
        let names_it = other.action().update().is_some() && other.action().names(cell);
        if !names_it || other.progress.paused.is_some() {
            continue;
        }
        let (mut own, _) = effect(&later, other, now)?;
        own.work.retain(|edit| edit.task.target.name.cell == *cell);
        let targets: Vec<_> = own.work.iter().map(|edit| edit.task.target.name.clone()).collect();
        if !own.work.is_empty() {
            let change = other.id.clone();
            later = record(&later, Event::Start { change: change.clone(), work: own.work }, now)?
                .into_world();
            if later.changes.contains_key(&change) {
                later = record(&later, Event::Passed { change, targets }, now)?.into_world();
            }
            repairs.push(other.id.short());
        }
    }
    if repairs.is_empty() {
        return Ok(None);
    }
    let (mut preview, _) = effect(&later, restore, now)?;
    preview
        .notices
        .push(format!("it is shown on top of {}, which will repair {cell} first", names(&repairs)));
    Ok(Some(preview))
}

/// Also returns the world in which its last tasks were performed.
fn effect(world: &World, change: &Arc<Change>, now: Timestamp) -> Result<(Preview, World)> {
    let restored = change
        .action()
        .cell()
        .into_iter()
        .flat_map(|cell| world.fleet.on(cell))
        .filter(|target| target.quarantined);
    let mut preview = Preview {
        change: change.clone(),
        kind: kind::of(world, change),
        pace: Pace::OneByOne,
        work: Vec::new(),
        skipped: Vec::new(),
        repairs: restored
            .flat_map(|target| {
                let view = CellView::new(world, target);
                let all = [repairs::of(&view), repairs::of_whole_files(&view)].concat();
                std::iter::repeat(target.name.clone()).zip(all)
            })
            .collect(),
        notices: Vec::new(),
        supersedes: Vec::new(),
        rendered: Vec::new(),
        warnings: world.fleet.strays.clone(),
        errors: Vec::new(),
    };
    let mut errors = Problems::default();
    let mut warnings = Problems::default();
    let mut world = world.clone();
    if let (Action::Unpin(unpin), true) = (change.action(), change.is_unmerged()) {
        let mut lifted = Transaction::new(&world, &change.id, now);
        preview.errors.extend(unpin::lift(&mut lifted, unpin).err());
        world = lifted.into_world();
    }
    while let Some(change) = world.changes.get(&change.id).cloned() {
        let (expansion, results) = expand_and(&change, &world, |view, task| {
            // The forecast needs these, and would otherwise parse each model again.
            view.settings();
            edit_cell(view, &change, task)
        })?;
        let first = expansion.tasks.first().map(|task| task.wave.ring);
        let mut work = Vec::new();
        for (task, result) in expansion.tasks.iter().zip(results) {
            match result {
                Ok(edit) => {
                    edit.warnings
                        .iter()
                        .for_each(|warning| warnings.add(&task.target, Error::refused(warning)));
                    work.push(edit);
                }
                // A broken file further out stops the change there, and not before.
                Err(error)
                    if Some(task.wave.ring) != first
                        && matches!(task.operation, Operation::Refuse(_)) =>
                {
                    warnings.add(
                        &task.target,
                        error.hint("the change will stop at that ring until this is mended"),
                    );
                }
                Err(error) => errors.add(&task.target, error),
            }
        }
        preview.errors.extend(judge_step(&world, &work).err());
        // A revert goes to the cells that it can, and waits for the rest.
        let goes_on =
            expansion.pace == Pace::AtOnce && work.iter().any(|edit| edit.banned.is_none());
        for (edit, ban) in work.iter().filter_map(|edit| Some((edit, edit.banned.as_ref()?))) {
            if goes_on { &mut warnings } else { &mut errors }
                .add(&edit.task.target, bans::refusal(&world, ban));
        }
        preview.pace = expansion.pace;
        preview.skipped = expansion.skipped;
        if expansion.pace != Pace::OneByOne || work.is_empty() {
            preview.work.extend(work);
            break;
        }
        preview.work.extend(work.iter().cloned());
        let id = change.id.clone();
        world = record(&world, Event::Start { change: id.clone(), work }, now)?.into_world();
        if let Some(targets) = world.changes.get(&id).map(|change| visits::started(&world, change))
        {
            world = record(&world, Event::Passed { change: id, targets }, now)?.into_world();
        }
    }
    preview.errors.extend(errors.folded(&world.config));
    preview.warnings.extend(warnings.folded(&world.config));
    Ok((preview, world))
}
