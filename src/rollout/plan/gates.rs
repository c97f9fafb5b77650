//! Gates: checks that must pass before a step starts, on the models as they would be.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use jiff::Timestamp;

use super::event::Event;
use super::health::{FRESH, Probe};
use super::observed::Observed;
use super::waiting::Waiting;
use super::{Act, Plan};
use crate::config::Config;
use crate::config::check::{Check, When};
use crate::config::duration::Duration;
use crate::error::{Error, Result};
use crate::fleet::{FileRef, Target};
use crate::request::Actor;
use crate::rollout::cell::view::Lens;
use crate::rollout::decide::may_open;
use crate::rollout::edit::cell_edit::{FileEdit, Performed};
use crate::rollout::expand::expand;
use crate::rollout::policy::Policy;
use crate::rollout::task::Operation;
use crate::state::{Awaited, Change, ChangeId, Kind, Sickness, Stages, World};
use crate::words::names;

/// A message that has only changed its words is recorded this seldom, as it may hold the time.
const REWORDING: Duration = Duration::from_secs(300);

/// A step as it would be, for its gates to judge.
#[derive(Debug, Default)]
pub struct Prospect {
    pub cells: Vec<Gated>,
    pub files: Vec<FileEdit>,
}

#[derive(Debug)]
pub struct Gated {
    pub cell: Target,
    /// The change that the gates are told about.
    pub of: ChangeId,
    pub kind: Kind,
    pub gates: Vec<String>,
}

pub enum Gate {
    Open,
    /// It has yet to answer for the first time, so the change keeps its turn.
    Asking,
    Closed,
}

impl Prospect {
    fn add(&mut self, world: &World, change: &Change, cell: Target, of: &ChangeId, kind: Kind) {
        let gates =
            world.config.checks_of(cell.app(), cell.ring, When::Before).map(|own| &own.name);
        let gates: Vec<_> =
            gates.filter(|name| !change.progress.passed_gates.contains(*name)).cloned().collect();
        if !gates.is_empty() && !cell.is_stand_in {
            self.cells.push(Gated { cell, of: of.clone(), kind, gates });
        }
    }

    /// Taking a change back skips the gates, and so does a step that runs nothing and writes no model.
    pub fn of_step(world: &World, change: &Change, work: &[Performed]) -> Self {
        let mut prospect = Self::default();
        for done in work.iter().filter(|_| apply_to(world, change)) {
            let mut cell = done.cell.clone().unwrap_or_else(|| done.task.cell.unread());
            let of = match &done.task.operation {
                Operation::Undo(_)
                | Operation::Remove
                | Operation::Return
                | Operation::Reconcile(Stages::None) => continue,
                Operation::Replay(replay) => &replay.change.id,
                // Its model has yet to move, but the gates are those of the ring that it enters.
                Operation::Relocate { ring } => {
                    cell = done.task.cell.unread();
                    cell.ring = *ring;
                    &change.id
                }
                _ => &change.id,
            };
            prospect.add(world, change, cell, of, done.kind);
            prospect.files.extend(done.files.iter().filter(|own| own.edited).cloned());
        }
        prospect
    }

    /// An ordinary MR's merge writes all its cells at once, so the gates of all come before it.
    pub fn of_merge(world: &World, change: &Change) -> Result<Self> {
        let (mut prospect, crate::state::Action::Merge(merge)) = (Self::default(), change.action())
        else {
            return Ok(Self::default());
        };
        for task in expand(change, world)?.tasks.iter().filter(|_| apply_to(world, change)) {
            let (lens, mut cell) = (Lens::new(world, &task.cell), task.cell.unread());
            let mut files = BTreeMap::<&FileRef, Vec<_>>::new();
            for wrote in merge.cells.get(&cell.name).into_iter().flat_map(|own| own.iter()) {
                files.entry(&wrote.file).or_default().push(wrote.write.reversed());
            }
            for (file, back) in files {
                let (old, path) = (lens.document(file)?, lens.path(file)?);
                let new = old.undo(&back)?;
                if file.is_model() {
                    cell = cell.with_model(world.fleet.read_model(&cell, &new)?);
                }
                prospect.files.push(FileEdit::edit(
                    &path,
                    old.text().as_bytes().into(),
                    new.text().as_bytes().into(),
                ));
            }
            prospect.add(world, change, cell, &change.id, merge.kind);
        }
        Ok(prospect)
    }

    /// An answer counts only for the same step, cells, gates and contents.
    fn identity(&self, change: &Change) -> u64 {
        let cells = self.cells.iter().map(|own| (&own.cell.name, &own.of, &own.gates));
        let files = self.files.iter().map(|own| (&own.path, &own.after));
        foldhash::quality::FixedState::default().hash_one((
            change.progress.steps,
            Vec::from_iter(cells),
            Vec::from_iter(files),
        ))
    }
}

fn apply_to(world: &World, change: &Change) -> bool {
    Policy::of(change).meets_gates && world.config.checks.iter().any(Check::is_gate)
}

/// Whether the step may start. If not, the plan gets why, and what to ask or to record.
pub fn judge(
    world: &World,
    change: &Change,
    prospect: Prospect,
    seen: &Observed,
    now: Timestamp,
    plan: &mut Plan,
) -> Gate {
    if prospect.cells.is_empty() || seen.assume_success {
        return Gate::Open;
    }
    let (id, moment) = (&change.id, prospect.identity(change));
    let last = seen.gates.get(id).filter(|last| last.moment == moment || last.ended.is_none());
    let ask = |repeat| {
        let cells = prospect.cells.iter().map(|own| own.cell.name.clone()).collect();
        Act::Probe(Probe {
            change: id.clone(),
            cells,
            moment,
            repeat,
            before: Some(Arc::new(prospect)),
        })
    };
    let mut awaited = change.progress.awaited.clone();
    match last.map(|last| &last.ended) {
        Some(None) => {}
        Some(Some((at, None))) if is_fresh(*at, seen, id, now) => return Gate::Open,
        None | Some(Some((_, None))) => plan.acts.push(ask(false)),
        Some(Some((at, Some(Sickness { cell, failure })))) => {
            let check = world.config.checks.iter().find(|check| check.label() == failure.what);
            let gate = check.map_or(failure.what.clone(), |check| check.name.clone());
            let found =
                Awaited { gate, cell: cell.clone(), message: failure.message.clone(), at: *at };
            let again = check.map_or(FRESH, |check| check.interval).after(*at);
            // Nothing can be stored about an MR that is still open.
            if is_news(&found, awaited.as_ref()) && !change.is_unmerged() {
                plan.acts
                    .push(Act::Record(Event::Gated { change: id.clone(), awaited: found.clone() }));
            } else if now >= again {
                plan.acts.push(ask(true));
            } else {
                plan.ask_again = plan.ask_again.into_iter().chain([again]).min();
            }
            awaited = Some(found);
        }
    }
    let gate = if awaited.is_some() { Gate::Closed } else { Gate::Asking };
    plan.waiting.insert(id.clone(), Waiting::Gate(awaited));
    gate
}

/// An open gate stays so through the checks that follow it, or slow ones would take turns for ever.
fn is_fresh(at: Timestamp, seen: &Observed, id: &ChangeId, now: Timestamp) -> bool {
    let checks = seen.health.get(id).filter(|own| (at..=FRESH.after(at)).contains(&own.started));
    now <= FRESH.after(checks.map_or(at, |own| own.ended.as_ref().map_or(now, |(ended, _)| *ended)))
}

fn is_news(found: &Awaited, known: Option<&Awaited>) -> bool {
    known.is_none_or(|known| {
        (&known.gate, &known.cell) != (&found.gate, &found.cell)
            || (known.message != found.message && found.at >= REWORDING.after(known.at))
    })
}

/// Lets the change past a gate. Returns what that did, in words. It takes the right to open each
/// ring that the gate guards.
pub fn pass(
    config: &Config,
    change: &mut Change,
    name: &str,
    actor: &Actor,
) -> Result<Option<String>> {
    let gates: Vec<_> = config.checks.iter().filter(|check| check.is_gate()).collect();
    let Some(gate) = gates.iter().find(|gate| gate.name == name) else {
        let known: Vec<_> = gates.iter().map(|gate| &gate.name).collect();
        let hint = match known.is_empty() {
            true => "a gate is a [[check]] with when = \"before\", and there is none".into(),
            false => format!("the gates are {}", names(&known)),
        };
        return Err(Error::usage(format!("no gate `{name}`")).suggest(name, &known).hint(hint));
    };
    let is_guarded = |ring: &usize| {
        gate.rings.as_ref().is_none_or(|all| all.iter().any(|own| config.ring(own) == Ok(*ring)))
    };
    (0..config.rings.len())
        .filter(is_guarded)
        .try_for_each(|ring| may_open(config, ring, actor))?;
    change.progress.awaited.take_if(|own| own.gate == name);
    Ok(change
        .progress
        .passed_gates
        .insert(name.to_owned())
        .then(|| format!("let past the gate {name}")))
}
