//! What a person asks, turned into a transaction or refused.

pub mod admit;
pub mod copy;
pub mod from_commit;
pub mod naming;
pub mod promote;
pub mod steer;

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::bookkeeping::roster;
use super::cell::{hand_edits, kind, parts};
use super::expand::{apps, counts, expand, shared};
use super::stops::{faults, pins};
use super::summary;
use super::task::Skip;
use crate::config::{AppName, Config};
use crate::document::{MAX_BYTES, to_yaml};
use crate::error::{Error, Result};
use crate::fleet::{CellName, TargetId};
use crate::request::{Actor, Request};
use crate::state::{
    Action, Change, ChangeId, EventKind, Intent, IntentFormat, Transaction, Update, World,
};
use crate::words::names;

/// An empty transaction means that what was asked for is so already.
pub fn decide(
    world: &World,
    request: &Request,
    actor: &Actor,
    now: Timestamp,
) -> Result<Transaction> {
    faults::allow(world, request, now)?;
    match request {
        Request::Steer { change, steer, via, message } => {
            steer::steer(world, change, steer, via, message.as_deref(), actor, now)
        }
        Request::Author { intent, break_glass } => {
            if let Some(change) =
                intent.key.as_ref().map(|key| naming::by_key(world, key)).transpose()?.flatten()
            {
                return Ok(Transaction::new(world, &change, now));
            }
            let mut tx = Transaction::new(world, &"".into(), now);
            tx.change = enter(&mut tx, Intent::clone(intent), actor, break_glass.is_some())?;
            let id = tx.change.clone();
            if let Some(reason) = break_glass {
                tx.change_mut(&id)?.note(
                    now,
                    &actor.name,
                    EventKind::BreakGlass,
                    Some(reason.clone()),
                );
            }
            let queued = if tx.world().changes.contains_key(&id) { ": queue" } else { "" };
            tx.subject =
                format!("{} {}{queued}", id.short(), summary::of(&world.config, &intent.action));
            Ok(tx)
        }
    }
}

/// Puts a new intent in the queue. An update gets no progress file yet, unless `admitted`.
pub fn enter(
    tx: &mut Transaction,
    mut intent: Intent,
    actor: &Actor,
    admitted: bool,
) -> Result<ChangeId> {
    if faults::require_none(tx.world(), tx.now).is_ok() {
        roster::update(tx)?;
        admit_undated(tx)?;
    }
    let world = tx.world();
    world.rename_rings(&mut intent.action);
    if let Action::Update(update) = &mut intent.action {
        apps::settle(world, update)?;
        // The default app goes without saying, so that a fleet without apps never sees the word.
        if update.apps == [AppName::default()] {
            update.apps.clear();
        }
    }
    intent.format = IntentFormat::of(&intent.action);
    vet(world, &intent.action, actor, tx.now)?;
    let kind =
        intent.action.update().map(|update| kind::classify(world, &intent, update)).transpose()?;
    if let Action::Update(update) = &mut intent.action {
        update.kind = kind;
    }

    if world.config.forge.is_some() {
        intent.branch = Some(naming::branch(&intent));
    }
    intent.author = actor.name.clone();
    intent.created = Some(youngest_age(world, tx.now));
    require_room(&intent)?;
    let id = naming::new_id(world, &intent, tx.now)?;
    let queues_as_it_is = intent.action.update().is_some() && !admitted;
    let change = Change::new(id.clone(), intent);
    if let Action::Revert(revert) = change.action() {
        refuse_idle_revert(world, &change, &revert.of)?;
    }
    refuse_pinned_cells(world, &change)?;
    tx.add_change(change);
    if queues_as_it_is {
        hand_edits::watch(tx, &id)?
    } else {
        admit::admit(tx, &id)?
    }
    Ok(id)
}

/// An intent that could not be read again would stop every change.
fn require_room(intent: &Intent) -> Result<()> {
    if to_yaml(intent)?.len() <= MAX_BYTES {
        return Ok(());
    }
    Err(Error::refused(format!("the change is larger than the limit of {} MiB", MAX_BYTES >> 20))
        .hint("it holds each file as it was and as it will be; split it, or use an ordinary MR"))
}

/// An update that was committed without a time, or with one that is yet to come, is older than
/// whatever is asked for after it.
fn admit_undated(tx: &mut Transaction) -> Result<()> {
    let (world, now) = (tx.world().clone(), tx.now);
    let undated = world.queue().into_iter().filter(|change| {
        world.config.forge.is_none()
            && !change.has_progress()
            && change.age() > now + SignedDuration::from_mins(1)
            && change.action().update().is_some()
    });
    undated.into_iter().try_for_each(|change| admit::admit(tx, &change.id))
}

/// `now`, or later if that is what it takes to be younger than every change on main.
pub fn youngest_age(world: &World, now: Timestamp) -> Timestamp {
    let ages =
        world.changes.values().map(|change| change.age()).filter(|age| *age < Timestamp::MAX);
    let youngest = ages.chain(world.ledger.youngest).max();
    youngest
        .and_then(|age| age.checked_add(SignedDuration::from_micros(1)).ok())
        .map_or(now, |age| age.max(now))
}

/// Checks the names in a new intent, and that its author may ask for it.
fn vet(world: &World, action: &Action, actor: &Actor, now: Timestamp) -> Result<()> {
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
            if config.stages.iter().all(|own| own.name != *stage) =>
        {
            let known: Vec<_> = config.stages.iter().map(|own| own.name.as_str()).collect();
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
                world.ledger.reverted.iter().any(|own| own.wrote.write.place.path == ban.path);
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
        let cell = part.cell.as_ref().map(|cell| world.fleet.cell(cell)).transpose()?;
        if let Some(own) = ring.or(cell.map(|cell| cell.ring)).filter(|own| *own < first) {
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
    if update.from.is_some() && (fields.len() > 1 || fields.iter().any(|own| !own.place.is_value()))
    {
        return Err(Error::usage("--from needs a change of one path")
            .hint("with several, use --where PATH=OLD"));
    }
    update.include.iter().try_for_each(|cell| world.fleet.cell(cell).map(drop))?;
    apps::check_files(world, update)?;
    let shared = shared::files(world, update);
    if let Some(error) =
        shared.iter().find_map(|(path, own)| shared::too_wide(world, path, &own.readers))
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

pub fn may_open(config: &Config, ring: usize, actor: &Actor) -> Result<()> {
    let ring = &config.rings[ring];
    match &ring.promoters {
        Some(promoters) if !promoters.iter().any(|listed| actor.is(listed)) => {
            Err(Error::refused(format!("{} may not open ring {}", actor.name, ring.name))
                .hint(format!("ask one of its promoters: {}", names(promoters))))
        }
        _ => Ok(()),
    }
}

fn refuse_second_addition(world: &World, name: &CellName) -> Result<()> {
    let adds = |change: &&Arc<Change>| matches!(change.action(), Action::AddCell { cell, .. } if cell == name);
    let Some(short) = world.changes.values().find(adds).map(|change| change.id.short()) else {
        return Ok(());
    };
    Err(Error::refused(format!("{short} is adding {name} already")).offer(
        "to ask for it anew, first",
        "cancel",
        &short,
    ))
}

/// A change that names a pinned cell would do nothing now, and surprise whoever unpins it.
fn refuse_pinned_cells(world: &World, change: &Change) -> Result<()> {
    if world.pins.is_empty() || change.action().update().is_none_or(|own| own.cells.is_empty()) {
        return Ok(());
    }
    let pinned = expand(change, world)?.skipped.into_iter().find(|own| own.why == Skip::Pinned);
    pinned
        .and_then(|own| pins::refusal(&own.cell.cell, pins::on(world, &own.cell)))
        .map_or(Ok(()), Err)
}

fn refuse_idle_revert(world: &World, change: &Change, of: &ChangeId) -> Result<()> {
    let expansion = expand(change, world)?;
    let target = world.change(of)?;
    let edits = matches!(target.action(), Action::Update(_) | Action::Merge(_));
    if !edits || !expansion.tasks.is_empty() || expansion.leaves_one_behind() {
        return Ok(());
    }
    let short = of.short();
    let error = Error::refused(format!("there is nothing of {short} to revert"));
    Err(match counts::passed_by(&expansion) {
        Some(cells) => {
            error.hint(cells).hint("`ringctl get PATH` says which change last wrote a value")
        }
        None if target.progress.ended.is_none() => error.offer("to stop it", "cancel", &short),
        None => error.offer("see where it went", "show", &short),
    })
}
