//! The reasons to refuse a new intent.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::app_choice;
use super::rights::may_open;
use crate::document::{MAX_BYTES, to_yaml};
use crate::error::{Error, Result};
use crate::fleet::{CellName, TargetId};
use crate::request::Actor;
use crate::rollout::cell::parts;
use crate::rollout::expand::{counts, expand, shared};
use crate::rollout::stops::pins;
use crate::rollout::task::Skip;
use crate::state::{Action, Change, ChangeId, Intent, Update, World};

/// An intent that could not be read again would stop every change.
pub fn require_room(intent: &Intent) -> Result<()> {
    if to_yaml(intent)?.len() <= MAX_BYTES {
        return Ok(());
    }
    Err(Error::refused(format!("the change is larger than the limit of {} MiB", MAX_BYTES >> 20))
        .hint("it holds each file as it was and as it will be; split it, or use an ordinary MR"))
}

/// Checks the names in a new intent, and that its author may ask for it.
pub fn vet(world: &World, action: &Action, actor: &Actor, now: Timestamp) -> Result<()> {
    let config = &world.config;
    // A pin outlives a cell that is removed by hand.
    let is_pinned =
        |cell| matches!(action, Action::Unpin(_)) && pins::on_cell(world, cell).next().is_some();
    if let Some(cell) =
        action.cell().filter(|cell| !matches!(action, Action::AddCell { .. }) && !is_pinned(cell))
    {
        world.fleet.cell(cell)?;
    }
    if let Action::Reconcile { apps, .. } | Action::Freeze { apps, .. } | Action::Pin { apps, .. } =
        action
    {
        apps.iter().try_for_each(|app| world.fleet.app(app).map(drop))?;
    }
    if let Action::Reconcile { cell, apps, .. } | Action::Pin { cell, apps, .. } = action {
        apps.iter().try_for_each(|app| world.fleet.target(&TargetId::new(app, cell)).map(drop))?;
    }
    match action {
        Action::Update(update) => vet_update(world, update, actor),
        Action::Revert(revert) => {
            revert.ring.as_ref().map(|ring| config.ring(ring)).transpose()?;
            revert.cells.iter().try_for_each(|cell| world.fleet.cell(cell).map(drop))
        }
        Action::Reconcile { stage: Some(stage), .. }
            if config.stages.iter().all(|other| other.name != *stage) =>
        {
            let known: Vec<_> = config.stages.iter().map(|other| other.name.as_str()).collect();
            let hint = if known.is_empty() {
                "no stage is configured".into()
            } else {
                format!("the stages are {}", known.join(", "))
            };
            Err(Error::usage(format!("no stage `{stage}`")).suggest(stage, &known).hint(hint))
        }
        Action::AddCell { cell, ring, .. } => {
            refuse_second_addition(world, cell)?;
            may_open(config, config.ring(ring)?, actor)
        }
        Action::MoveCell { ring, .. } => may_open(config, config.ring(ring)?, actor),
        Action::Freeze { start: Some(start), until: Some(until), .. } if until <= start => {
            Err(Error::usage("the freeze would be over before it begins")
                .hint("give --until a time after --start"))
        }
        Action::Freeze { until: Some(until), .. } | Action::Pin { until: Some(until), .. }
            if *until <= now =>
        {
            Err(Error::usage(format!("the {} would be over already", action.verb()))
                .hint("give --until a time to come, such as 2h"))
        }
        _ if action.reason_to_stop().is_some_and(|reason| reason.trim().is_empty()) => {
            Err(Error::usage("the reason is empty").hint("say why, for whoever finds it at 3 a.m."))
        }
        Action::Pin { apps, paths, .. } => {
            paths.iter().try_for_each(|path| world.fleet.require_path(apps, path))
        }
        Action::Ban { values, .. } => values.iter().try_for_each(|ban| {
            ban.app.iter().try_for_each(|app| world.fleet.app(app).map(drop))?;
            // A revert may have taken the path out already.
            let was_written =
                world.ledger.reverted.iter().any(|entry| entry.wrote.write.place.path == ban.path);
            if was_written {
                Ok(())
            } else {
                world.fleet.require_path(ban.app.as_slice(), &ban.path)
            }
        }),
        _ => Ok(()),
    }
}

fn vet_update(world: &World, update: &Update, actor: &Actor) -> Result<()> {
    let config = &world.config;
    let first = config.ring(&update.ring)?;
    let last = update.through.as_ref().map_or(Ok(first), |ring| config.ring_or_all(ring))?;
    if last < first {
        return Err(Error::usage(format!(
            "ring {} comes before ring {}",
            config.ring_name(last),
            update.ring
        ))
        .hint("--ring is where a change starts, and --through a ring further out"));
    }
    for name in &update.cells {
        let own = world.fleet.cell(name)?.ring;
        if own < first {
            let own = config.ring_name(own);
            return Err(Error::usage(format!(
                "{name} is in ring {own}, which comes before ring {}",
                update.ring
            ))
            .hint("with --cell, leave --ring out"));
        }
    }
    for part in update.parts.iter() {
        let ring = part.ring.as_ref().map(|ring| config.ring(ring)).transpose()?;
        let target = part.cell.as_ref().map(|cell| world.fleet.cell(cell)).transpose()?;
        if let Some(own) = ring.or(target.map(|target| target.ring)).filter(|item| *item < first) {
            let own = config.ring_name(own);
            return Err(Error::usage(format!(
                "some edits are for ring {own}, which comes before ring {}",
                update.ring
            ))
            .hint("leave --ring out, and it starts at the innermost"));
        }
    }
    let fields = BTreeSet::from_iter(parts::fields_of(&update.parts));
    if fields.is_empty() {
        return Err(Error::usage("there is nothing to edit").hint("give a PATH and a VALUE"));
    }
    if update.from.is_some()
        && (fields.len() > 1 || fields.iter().any(|field| !field.place.is_value()))
    {
        return Err(Error::usage("--from needs a change of one path")
            .hint("with several, use --where PATH=OLD"));
    }
    update.include.iter().try_for_each(|cell| world.fleet.cell(cell).map(drop))?;
    app_choice::check_files(world, update)?;
    let shared = shared::files(world, update);
    if let Some(error) =
        shared.iter().find_map(|(path, file)| shared::too_wide(world, path, &file.readers))
    {
        return Err(error);
    }
    if shared.is_empty() && !update.include.is_empty() {
        return Err(Error::usage(
            "--include is for the readers of a shared file, and this edits none",
        )
        .hint("to reach a cell in quarantine, name it with --cell"));
    }

    (first..=last).try_for_each(|ring| may_open(config, ring, actor))
}

fn refuse_second_addition(world: &World, name: &CellName) -> Result<()> {
    let adds = |change: &&Arc<Change>| matches!(change.action(), Action::AddCell { cell, .. } if cell == name);
    let Some(short) = world.changes.values().find(adds).map(|change| change.id.short()) else {
        return Ok(());
    };
    Err(Error::refused(format!("{short} is adding {name} already")).offer(
        "to ask for it anew, first",
        "cancel",
        short,
    ))
}

/// A change that names a pinned cell would do nothing now, and surprise whoever unpins it.
pub fn refuse_pinned_cells(world: &World, change: &Change) -> Result<()> {
    if world.pins.is_empty()
        || change.action().update().is_none_or(|update| update.cells.is_empty())
    {
        return Ok(());
    }
    let pinned =
        expand(change, world)?.skipped.into_iter().find(|skipped| skipped.why == Skip::Pinned);
    pinned
        .and_then(|skipped| pins::refusal(&skipped.target.cell, pins::on(world, &skipped.target)))
        .map_or(Ok(()), Err)
}

pub fn refuse_idle_revert(world: &World, change: &Change, of: &ChangeId) -> Result<()> {
    let expansion = expand(change, world)?;
    let reverted = world.change(of)?;
    let edits = matches!(reverted.action(), Action::Update(_) | Action::Merge(_));
    if !edits || !expansion.tasks.is_empty() || expansion.leaves_one_behind() {
        return Ok(());
    }
    let short = of.short();
    let error = Error::refused(format!("there is nothing of {short} to revert"));
    Err(match counts::passed_by(&expansion.skipped) {
        Some(cells) => {
            error.hint(cells).hint("`ringctl get PATH` says which change last wrote a value")
        }
        None if reverted.progress.ended.is_none() => error.offer("to stop it", "cancel", short),
        None => error.offer("see where it went", "show", short),
    })
}
