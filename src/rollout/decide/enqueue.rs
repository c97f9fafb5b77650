//! Puts a new intent in the queue.

use jiff::{SignedDuration, Timestamp};

use super::vet::{refuse_idle_revert, refuse_pinned_cells, require_room, vet};
use super::{admit, app_choice, classify, naming};
use crate::config::AppName;
use crate::error::Result;
use crate::request::Actor;
use crate::rollout::bookkeeping::{known_files, roster};
use crate::rollout::stops::faults;
use crate::state::{Action, Change, ChangeId, Intent, IntentFormat, Transaction, World};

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
        app_choice::settle(world, update)?;
        // The default app goes without saying, so that a fleet without apps never sees the word.
        if update.apps == [AppName::default()] {
            update.apps.clear();
        }
    }
    intent.format = IntentFormat::of(&intent.action);
    vet(world, &intent.action, actor, tx.now)?;
    let kind = intent
        .action
        .update()
        .map(|update| classify::classify(world, &intent, update))
        .transpose()?;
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
        known_files::watch(tx, &id)?
    } else {
        admit::admit(tx, &id)?
    }
    Ok(id)
}

/// Gives an age to each update that was committed without a time, or with one in the future, so
/// that whatever is asked for next is younger and wins over it.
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
