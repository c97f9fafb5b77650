//! A person who types what `next:` says, freezes that begin later, and the judges of
//! `untested = "wait"`.

use std::collections::{BTreeMap, BTreeSet};

use clap::Parser;
use jiff::SignedDuration;

use super::asked::Asked;
use super::promises::{ensure, is_urgent};
use super::setting::{FIELDS, RINGS, VERSION};
use super::shared::numbers;
use super::witness::Witness;
use super::{Story, Verdict};
use crate::config::AppName;
use crate::config::ring::OnUntested;
use crate::document::{Edit, Edits, Path, Typing};
use crate::fleet::{FileRef, TargetId};
use crate::report::status::StatusReport;
use crate::request::{Promotion, RevertScope, Steer};
use crate::rollout::plan::act::Plan;
use crate::rollout::plan::job::Job;
use crate::rollout::plan::waiting::Waiting;
use crate::rollout::query::outlook::Outlook;
use crate::rollout::query::preview::preview;
use crate::state::{Action, CatchUp, ChangeId, Intent, Part, Update, World};

#[derive(Default)]
pub struct OnCall {
    pub is_drawn: bool,
    /// For each update and app: the numbers that every cell held when it passed that update.
    tried_with: BTreeMap<(u64, AppName), BTreeSet<u64>>,
    /// The changes for which a person has said `--now`.
    pub hurried: BTreeSet<ChangeId>,
}

impl OnCall {
    /// Whether `first` was only tried with `second`, or with a change that was, and so on.
    /// Then `second` cannot wait for `first`, or neither would ever move.
    fn leans_on(&self, first: u64, second: u64) -> bool {
        let (mut seen, mut next) = (BTreeSet::new(), vec![first]);
        while let Some(number) = next.pop() {
            let own = self.tried_with.iter().filter(|((item, _), _)| *item == number);
            next.extend(own.flat_map(|(_, others)| others).filter(|other| seen.insert(**other)));
        }
        seen.contains(&second)
    }
}

impl Witness {
    /// The job's cell has passed its checks.
    pub fn was_tried(&mut self, job: &Job) {
        let (Some(asked), Some(cell)) =
            (self.asked.get(&job.turn.change), self.cells.get(&job.target))
        else {
            return;
        };
        // What a person has put there is no change's.
        let held =
            FIELDS.iter().filter(|_| !cell.touched).flat_map(|field| numbers(&cell.model[field]));
        let held = BTreeSet::from_iter(held.filter(|number| *number != asked.number));
        let known = self.on_call.tried_with.entry((asked.number, job.target.app.clone()));
        known.or_insert_with(|| held.clone()).retain(|number| held.contains(number));
    }

    /// Before the update `id` edits a cell.
    pub fn combination_is_tested(
        &mut self,
        world: &World,
        id: &ChangeId,
        name: &TargetId,
    ) -> Verdict {
        let cell = &self.cells[name];
        let Some(asked) = self.asked.get(id).filter(|_| self.on_call.is_drawn) else {
            return Ok(());
        };
        let tried = self
            .on_call
            .tried_with
            .get(&(asked.number, name.app.clone()))
            .cloned()
            .unwrap_or_default();
        let passed = self
            .cells
            .iter()
            .filter(|(other, peer)| other.app == name.app && peer.passed.contains(&asked.number));
        let inner = passed.map(|(_, peer)| peer).filter(|peer| peer.ring < cell.ring);
        let inner = Vec::from_iter(inner);
        let missed = self.asked.iter().find(|(other_id, other)| {
            tried.contains(&other.number)
                && world.changes.contains_key(*other_id)
                && !(self.reverted.contains(*other_id) || other.ordinary || other.after.is_some())
                && !self.on_call.leans_on(other.number, asked.number)
                && inner.iter().any(|peer| !peer.quarantined && peer.shows(asked))
                && inner.iter().all(|peer| peer.has(other) && !peer.touched && !peer.caught_up)
                && other.is_for_some_day(name, cell)
                && !(cell.has(other) || cell.touched || cell.was_pinned || cell.quarantined)
        });
        let Some((other, _)) = missed else { return Ok(()) };
        let must_wait =
            world.config.rings[cell.ring].untested == OnUntested::Wait && !is_urgent(world, id);
        let is_hurried = self.on_call.hurried.contains(id);
        ensure(!must_wait || is_hurried, || {
            format!("untested: {} reaches {name} ahead of {}", id.short(), other.short())
        })?;
        self.saw.insert(if must_wait {
            "an untested combination let in with --now"
        } else {
            "an untested combination"
        });
        Ok(())
    }
}

impl Story {
    pub fn nobody_waits_for_what_is_tested(&mut self, plan: &Plan) -> Verdict {
        let world = &self.engine.world;
        for (id, waiting) in &plan.waiting {
            let Waiting::Untested(untested) = waiting else { continue };
            let ring = world.config.ring(&untested.ring).unwrap();
            let back = matches!(plan.waiting.get(&untested.with), Some(Waiting::Untested(its)) if its.with == *id);
            let may_wait =
                world.config.rings[ring].untested == OnUntested::Wait && !is_urgent(world, id);
            ensure(may_wait && !back, || format!("untested: {} waits, and must not", id.short()))?;
            self.witness.saw.insert("a change that waits for what it was tried with");
        }
        Ok(())
    }

    pub fn someone_on_call_acts(&mut self) -> Verdict {
        let mut untested = self
            .plan()?
            .waiting
            .into_iter()
            .filter(|(_, waiting)| matches!(waiting, Waiting::Untested(_)));
        let waits = untested.next().map(|(id, _)| id);
        let roll = if waits.is_some() && self.dice.bool() { 2 } else { self.dice.u8(..8) };
        match (roll, waits.or_else(|| self.change())) {
            (0, _) => {
                let start = self.engine.now + SignedDuration::from_mins(self.dice.i64(1..8));
                let until = self.dice.bool().then(|| start + SignedDuration::from_mins(9));
                let (start, reason) = (Some(start), "x".into());
                self.ask(Action::Freeze { ring: None, apps: Vec::new(), start, until, reason })?;
                self.witness.saw.insert("a freeze to come");
            }
            (1, _) => drop(self.ask(Action::Unfreeze {
                ring: None,
                apps: Vec::new(),
                scheduled: true,
            })?),
            (2, Some(id)) => drop(
                self.steer(&id, Steer::Promote(Promotion { now: true, ..Promotion::default() }))?,
            ),
            (3 | 4, _) => self.config_overtakes_a_version()?,
            _ => drop(self.follow_next()?),
        }
        Ok(())
    }

    /// A version stays in ring 0, and a config change comes after it that is open to every ring.
    fn config_overtakes_a_version(&mut self) -> Verdict {
        for (field, through) in [(VERSION, None), ("b", Some("all".into()))] {
            let number = self.witness.next_number();
            let list = vec![Edit::Set { path: Path::key(field), value: number.to_string() }];
            let edits = Edits { list, typing: Typing::String, ..Edits::default() };
            let apps = Vec::from_iter(self.apps.first().cloned());
            let update = Update {
                through,
                apps,
                ..Update::new("0".into(), [Part::new(FileRef::Model, edits)])
            };
            let intent = Intent::new(Action::Update(update.clone()));
            let asked = Asked::new(number, &[field], &update, &intent);
            self.ask_for_update(intent, asked)?;
            self.engine_moves_up_to(25)?;
        }
        Ok(())
    }

    /// Types the line that `status` prints. False if there is none, or it only looks.
    pub fn follow_next(&mut self) -> Verdict<bool> {
        let (world, now) = (self.engine.world.clone(), self.engine.now);
        let outlook = Outlook::of(&world, &Default::default(), now)
            .map_err(|error| format!("next: {error}"))?;
        let Some(line) = StatusReport::of_the_queue(&outlook, &Default::default()).next else {
            return Ok(false);
        };
        let words = shlex::split(&line.to_string()).unwrap();
        let refused = |why: &dyn std::fmt::Display| format!("next: `{line}` is refused: {why}");
        let named = || {
            world
                .resolve(&words[2])
                .map(|change| change.id.clone())
                .map_err(|error| refused(&error))
        };
        let cell = || words[2].as_str().into();
        let intent = match line.verb {
            "run" | "check" => return Ok(false),
            "show" | "preview" => return named().map(|_| false),
            "revert" => RevertScope::default().intent(&named()?, None),
            "restore" => {
                Intent::new(Action::Restore { cell: cell(), catch_up: CatchUp::default() })
            }
            "reconcile" => {
                let apps = words[3..].chunks(2).map(|flag| flag[1].as_str().into()).collect();
                Intent::new(Action::Reconcile { cell: cell(), stage: None, apps })
            }
            verb => {
                let steer = Steer::try_parse_from(["ringctl", verb])
                    .map_err(|_| format!("next: `{line}` is unwise"))?;
                let id = named()?;
                ensure(steer.stops() || !self.is_frozen_everywhere(&id), || {
                    format!("next: `{line}` in a freeze")
                })?;
                ensure(self.steer(&id, steer)?, || refused(&"or it changes nothing"))?;
                self.witness.saw.insert("advice to steer that was followed");
                return Ok(true);
            }
        };
        let id = self.author(intent, None)?.ok_or_else(|| refused(&"by the rules"))?;
        let found = preview(&self.engine.world, &id, now).map_err(|error| refused(&error))?;
        found.errors.first().map_or(Ok(()), |error| Err(refused(error)))?;
        self.witness.saw.insert("advice to ask for a change that was followed");
        Ok(true)
    }

    fn is_frozen_everywhere(&self, id: &ChangeId) -> bool {
        self.witness.asked.get(id).is_some_and(|asked| {
            let is_frozen =
                |app| (0..RINGS).all(|ring| self.witness.frozen.holds(app, ring, self.engine.now));
            !asked.overrides && asked.apps.iter().all(is_frozen)
        })
    }
}
