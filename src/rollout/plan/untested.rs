//! Combinations that no cell has run.
//!
//! Say that ring 0 runs version 1.1, a flag passes there, and the flag is promoted first. Ring 1
//! would then run the flag on version 1.0, which nothing has tried.

use std::collections::BTreeSet;

use crate::config::{AppName, RingName};
use crate::error::Result;
use crate::fleet::secrets::is_secret;
use crate::fleet::{Target, TargetId};
use crate::rollout::cell::overtaking::{Overtaken, overtaken};
use crate::rollout::cell::view::CellView;
use crate::rollout::cell::{kind, parts, witness};
use crate::rollout::expand::{expand, expand_next};
use crate::rollout::summary;
use crate::rollout::task::Task;
use crate::state::{Change, ChangeId, Kind, Transaction, Visit, VisitState, World};

/// Another change that every cell held when it passed this one, and that a ring lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Untested {
    pub with: ChangeId,
    pub ring: RingName,
    /// The other change is under way, and has yet to reach the cell that lacks it.
    pub is_on_its_way: bool,
    /// Such as `only tried with version 1.1.0 (k3ta); ring 2 runs 1.0.0`.
    pub words: String,
}

/// Keeps, for each app, the other changes that all the cells which have passed an update held.
pub fn note_a_pass(tx: &mut Transaction, id: &ChangeId, name: &TargetId) -> Result<()> {
    let world = tx.world();
    let change = world.change(id)?;
    let Some(target) = world.fleet.get(name).filter(|_| change.action().update().is_some()) else {
        return Ok(());
    };
    let held = |other: &ChangeId| holds_an_entry(world, name, other);
    let others: BTreeSet<_> = match change.progress.tried_with.get(&name.app) {
        Some(known) if known.iter().all(held) => return Ok(()),
        Some(known) => known.iter().filter(|other| held(other)).cloned().collect(),
        None => {
            let own =
                BTreeSet::from_iter(world.ledger.entries(name).iter().map(|entry| &entry.change));
            let counts = |other: &&ChangeId| *other != id && may_be_missed(world, target, other);
            own.into_iter().filter(counts).cloned().collect()
        }
    };
    drop(change);
    tx.change_mut(id)?.progress.tried_with.insert(name.app.clone(), others);
    Ok(())
}

fn holds_an_entry(world: &World, name: &TargetId, of: &ChangeId) -> bool {
    world.ledger.entries(name).iter().any(|entry| entry.change == *of)
}

/// A change under way, or a deployment that ended short of some cell further out. Config that has
/// ended is how the rings are meant to differ.
fn may_be_missed(world: &World, passed: &Target, other: &ChangeId) -> bool {
    let view = CellView::new(world, passed);
    let deploys = || {
        view.entries()
            .iter()
            .any(|entry| entry.change == *other && view.deploys(&entry.wrote.field()))
    };
    let lacks_it = |target: &std::sync::Arc<Target>| {
        target.ring > passed.ring
            && !target.quarantined
            && !holds_an_entry(world, &target.name, other)
    };
    world.changes.contains_key(other)
        || (deploys() && world.fleet.targets_of([passed.app()]).any(lacks_it))
}

/// What is untested in the ring of the change's next step, or else in the next that it may be
/// promoted to.
pub fn ahead(world: &World, change: &Change) -> Vec<Untested> {
    if change.progress.tried_with.values().all(BTreeSet::is_empty) {
        return Vec::new();
    }
    let expansion = expand_next(change, world).unwrap_or_default();
    // Under `--max-tier`, it goes on to the next ring while higher tiers are left in this one.
    let open = expansion.next_within(&change.reach(&world.config).unwrap_or_default());
    let ring = open.or(expansion.waves().next()).map(|wave| wave.ring);
    on(world, change, expansion.tasks.iter().filter(|task| Some(task.wave.ring) == ring))
}

/// The same for these tasks, which are of one ring.
pub fn on<'a>(
    world: &World,
    change: &Change,
    tasks: impl Iterator<Item = &'a Task> + Clone,
) -> Vec<Untested> {
    let mut found = Vec::<Untested>::new();
    for (app, others) in &change.progress.tried_with {
        for other in others.iter().filter_map(|id| world.change(id).ok()) {
            let targets =
                tasks.clone().map(|task| &*task.target).filter(|target| target.app() == app);
            let is_new = found.iter().all(|known| known.with != other.id);
            found.extend(is_new.then(|| judge(world, change, app, &other, targets)).flatten());
        }
    }
    found
}

fn judge<'a>(
    world: &World,
    change: &Change,
    app: &AppName,
    other: &Change,
    targets: impl Iterator<Item = &'a Target>,
) -> Option<Untested> {
    let mut targets =
        targets.filter(|target| !holds_an_entry(world, &target.name, &other.id)).peekable();
    let ring = targets.peek()?.ring;
    let passed = change.visits_in(VisitState::Passed).filter(|(name, _)| name.app == *app);
    let both = Vec::from_iter(
        passed.filter_map(|(name, _)| Some((world.fleet.get(name)?, other.visit(name)?))),
    );
    // Its revert has run the stages and checks of such a cell without it.
    if both.iter().any(|(_, visit)| visit.state == VisitState::Reverted) {
        return None;
    }
    let (tried, visit) = both.into_iter().find(|(target, _)| target.ring < ring)?;
    let holds = |target: &Target| witness::holds(&CellView::new(world, target), other, visit);
    if !holds(tried) {
        return None;
    }
    // A younger `--replace` of another part of the string does not stand in its place.
    let lacks_its_part = |target: &Target| {
        let view = CellView::new(world, target);
        let is_left =
            |update| matches!(overtaken(&view, other, &parts::all(&view, update)), Overtaken::No);
        visit.writes.iter().any(|wrote| wrote.replaced.is_some() && !view.still_has(wrote))
            && other.action().update().is_some_and(is_left)
    };
    let lacking = Vec::from_iter(targets.filter(|target| !holds(target) || lacks_its_part(target)));
    if lacking.is_empty() {
        return None;
    }
    let due = world.changes.contains_key(&other.id).then(|| expand(other, world).ok()).flatten();
    let due =
        BTreeSet::from_iter(due.iter().flat_map(|due| &due.tasks).map(|task| &task.target.name));
    let awaited = lacking.iter().find(|target| due.contains(&target.name));
    let deployed = || lacking.first().filter(|_| kind::of(world, other) == Kind::Deployment);
    let view = CellView::new(world, awaited.or_else(deployed)?);
    Some(Untested {
        with: other.id.clone(),
        ring: world.config.ring_name(ring).clone(),
        is_on_its_way: awaited.is_some(),
        words: in_words(&view, other, visit).replace(char::is_control, " "),
    })
}

/// Only versions are spelt out, as any other value of the cell may hold a secret.
fn in_words(view: &CellView<'_>, other: &Change, visit: &Visit) -> String {
    let config = &view.world.config;
    let (id, ring) = (other.id.short(), config.ring_name(view.target.ring));
    let version = || {
        let [wrote] = &visit.writes[..] else { return None };
        let place = &wrote.write.place;
        (view.deploys(&wrote.field()) && !is_secret(config, place)).then_some(())?;
        let (tried, runs) =
            (wrote.write.after.as_ref()?.show(), view.document(&wrote.file).ok()?.show_at(place)?);
        let app = view
            .world
            .fleet
            .shown(view.target.app())
            .map_or(String::new(), |app| format!("{app}'s "));
        Some(format!("only tried with {app}{} {tried} ({id}); ring {ring} runs {runs}", place.path))
    };
    version().unwrap_or_else(|| {
        format!(
            "only tried with {} ({id}), which ring {ring} lacks",
            summary::of(config, other.action())
        )
    })
}

/// Whether `other` is held back, however indirectly, until `change` has gone ahead.
pub fn may_wait_for(world: &World, other: &ChangeId, change: &ChangeId) -> bool {
    let (mut seen, mut next) = (BTreeSet::new(), vec![other]);
    while let Some(id) = next.pop() {
        if let Some(found) = world.changes.get(id).filter(|_| seen.insert(id)) {
            next.extend(found.progress.tried_with.values().flatten().chain(&found.intent.after));
        }
    }
    seen.contains(change)
}

/// Whether an untested combination would keep the change out of this ring.
pub fn would_hold(world: &World, change: &Change, ring: usize) -> bool {
    world.config.rings[ring].untested == crate::config::ring::OnUntested::Wait
        && change.intent.priority != crate::state::Priority::Critical
}
