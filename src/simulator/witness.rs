//! Follows what happens to cells: their models, and the stages that run on them.
//! Of ringctl's own state it reads only what was asked and how it ended, never ledger or progress.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::Verdict;
use super::apps::Frozen;
use super::asked::Asked;
use super::gates::Gates;
use super::holds::Holds;
use super::promises::{ensure, is_urgent, read};
use super::setting::{FIELDS, RINGS, VERSION, as_seen};
use super::shared::{Shared, numbers};
use super::watched::Watched;
use super::whole_files::WholeFiles;
use crate::config::AppName;
use crate::fleet::{Target, TargetId};
use crate::request::Steer;
use crate::rollout::plan::job::{Job, Work};
use crate::state::{Action, ChangeId, World};

/// What the stories as a whole must contain.
pub const SIGHTS: &[&str] = &[
    "a step that is recorded in parts",
    "steps of two apps from one plan",
    "a hotfix by hand",
    "a rollback by hand",
    "a lost witness",
    "a blip",
    "a regression",
    "a renamed cell",
    "a name used again",
    "an interrupted check",
    "a cell that finished beside a failed one",
    "a stop on a damaged main",
    "a change that followed another",
    "a killed engine",
    "a failure",
    "a superseded change",
    "a revert",
    "a replay",
    "a repair",
    "a moved cell",
    "an added cell",
    "an ordinary MR",
    "a cell that caught up with its ring",
    "two apps at work on one cell",
    "a step beside another app's soak",
    "a step beside another app's failure",
    "a step beside a frozen app",
    "a change that waits for its own app's freeze",
    "a release in one step",
    "a replay for each of two apps",
    "a shared check that stops two changes",
    "a shared check that reverts nothing",
    "a shared file of one app",
    "a shared file of all apps",
    "a shared file in a ring without a cell",
    "a reader in quarantine that holds a write",
    "a filtered reader that holds a write",
    "an included reader",
    "a shared write taken back",
    "a reader that a revert passed by",
    "edits for some rings",
    "a commit to a model that has moved on",
    "lines that merge",
    "an added file",
    "a removed file",
    "a copied file",
    "a file that is caught up on",
    "a file that is taken back",
    "an app put on a cell",
    "an app taken off a cell",
    "a change that passed a pinned cell by",
    "a change that reached a pinned cell",
    "a replay after an unpin",
    "a pin whose time was up",
    "a pinned reader that holds a write",
    "a change that waits for a ban",
    "an ordinary MR that a pin or a ban refuses",
    "a closed gate",
    "a step after its gate",
    "a gate that was passed by hand",
    "a canary that is not first by name",
    "an untested combination",
    "an untested combination let in with --now",
    "a change that waits for what it was tried with",
    "a freeze to come",
    "advice to steer that was followed",
    "advice to ask for a change that was followed",
];

pub struct Witness {
    pub asked: BTreeMap<ChangeId, Asked>,
    pub saw: BTreeSet<&'static str>,
    pub cells: BTreeMap<TargetId, Watched>,
    pub number: u64,
    /// When a change last passed in each ring.
    pub last_pass: BTreeMap<(u64, usize), Timestamp>,
    /// The rings in which each change has edited a cell.
    pub entered: BTreeSet<(u64, usize)>,
    /// Fields of changes that were not meant for whole rings, or did not get to cross them.
    pub uneven: BTreeSet<(AppName, &'static str)>,
    /// Fields of changes that were meant for some rings only.
    pub by_ring: BTreeSet<(AppName, &'static str)>,
    /// Fields of changes that ended superseded. A revert uncovers them only where they had been.
    pub overtaken: BTreeSet<(AppName, &'static str)>,
    pub reverted: BTreeSet<ChangeId>,
    pub frozen: Frozen,
    pub holds: Holds,
    pub gates: Gates,
    pub on_call: super::on_call::OnCall,
    pub shared: Shared,
    pub whole: WholeFiles,
    /// The targets on which each restore has replayed something.
    pub replayed: BTreeMap<ChangeId, BTreeSet<TargetId>>,
}

impl Witness {
    pub fn new(world: &World) -> Self {
        let watch = |target: &Arc<Target>| {
            (
                target.name.clone(),
                Watched::new(target.ring, read(world, target).unwrap(), Timestamp::MIN),
            )
        };
        let (asked, saw, last_pass, uneven, by_ring, overtaken, reverted) = Default::default();
        Self {
            cells: world.fleet.targets().map(watch).collect(),
            asked,
            saw,
            number: 0,
            last_pass,
            entered: BTreeSet::new(),
            uneven,
            by_ring,
            overtaken,
            reverted,
            frozen: Frozen::default(),
            holds: Holds::default(),
            gates: Gates::default(),
            on_call: Default::default(),
            shared: Shared::new(world),
            whole: WholeFiles::new(world),
            replayed: BTreeMap::new(),
        }
    }

    pub fn next_number(&mut self) -> u64 {
        self.number += 1;
        self.number
    }

    pub fn steered(&mut self, id: &ChangeId, steer: &Steer) {
        if let Steer::Promote(promotion) = steer {
            self.on_call.hurried.extend(promotion.now.then(|| id.clone()));
            self.gates.waived.extend(promotion.pass.iter().map(|_| id.clone()));
            let included = promotion.include.iter().map(|cell| (id.clone(), cell.as_str().into()));
            self.holds.included.extend(included);
        }
        let lost = self.asked.get(id).map(|asked| self.rings_that_lost(asked));
        let Some(asked) = self.asked.get_mut(id) else { return };
        asked.halted.retain(|_| *steer != Steer::Retry);
        if asked.ordinary {
            return;
        }
        asked.hurried |= *steer == Steer::Pause;
        if let Steer::Promote(promotion) = steer {
            let first = *asked.reach.keys().next().unwrap();
            asked.included.extend(promotion.include.iter().map(|cell| cell.as_str().into()));
            asked.waived.extend(lost.into_iter().flatten());
            for ring in
                first..=promotion.ring.as_ref().map_or(0, |ring| ring.parse().unwrap_or(RINGS - 1))
            {
                asked.reach.entry(ring).or_insert(asked.max_tier);
            }
            asked.reach.values_mut().for_each(|item| {
                *item = promotion.tier.map_or(*item, |tier| tier.get().max(*item))
            });
            (asked.promoted, asked.hurried) = (true, asked.hurried || promotion.now);
        }
    }

    pub fn repaired(&mut self, name: &TargetId, field: &str, model: &Value) {
        let cell = self.cells.get_mut(name).unwrap();
        cell.set_model(as_seen(model));
        cell.touched = true;
        cell.editors.insert(field.into(), None);
        cell.staged.retain(|stage| field == VERSION && stage == "provision");
        cell.repairs.insert(field.into());
        // A change that names the cell reaches it in quarantine, and so must spare the repair.
        let named = self.asked.values().filter(|asked| {
            asked.ended.is_none()
                && !asked.ordinary
                && asked.names(&name.cell)
                && asked.fields.contains(&field)
        });
        cell.spared.extend(named.map(|asked| asked.number));
        cell.own.insert(field.into());
        self.saw.insert("a repair");
    }

    /// An ordinary MR lands over whatever is there, so it counts as younger than all before.
    pub fn merged(&mut self, id: &ChangeId, name: &TargetId, model: &Value) -> Verdict {
        let field = self.asked[id].fields[0];
        let cell = self.cells.get_mut(name).unwrap();
        cell.set_model(as_seen(model));
        cell.merged.insert(model[field].to_string(), self.number);
        cell.touched |= cell.quarantined;
        cell.editors.insert(field.into(), (!cell.quarantined).then(|| id.clone()));
        cell.staged.clear();
        self.uneven.insert((name.app.clone(), field));
        self.saw.insert("an ordinary MR");
        Ok(())
    }

    pub fn ended(&mut self, job: &Job, passed: bool, now: Timestamp) -> Verdict {
        self.shared.ended(job, passed);
        self.whole.ended(job, passed);
        if passed && job.work == Work::Checks {
            self.reader_passed(&job.target);
            self.was_tried(job);
        }
        // A check that the apps share voids another app's pass, if main does not have that yet.
        if !passed && job.work == Work::Checks {
            let beside = self.cells.iter_mut().filter(|(name, _)| name.cell == job.target.cell);
            beside.for_each(|(_, cell)| cell.unsettled.extend(cell.unrecorded.clone()));
        }
        let Some(cell) = self.cells.get_mut(&job.target) else { return Ok(()) };
        match &job.work {
            _ if !passed => {
                cell.unsettled.insert(job.turn.change.clone());
                self.saw.insert("a failure");
            }
            Work::Stage(stage) => drop(cell.staged.insert(stage.clone())),
            Work::Checks => {
                let configured = cell
                    .editors
                    .keys()
                    .any(|field| field != VERSION && cell.model[field] != cell.live[field]);
                if cell.staged.contains("configure")
                    && (!(configured || cell.is_new) || cell.staged.contains("provision"))
                {
                    cell.is_new = false;
                    cell.live = cell.model.clone();
                }
                cell.unrecorded = Some(job.turn.change.clone());
                cell.unsettled.remove(&job.turn.change);
                // A cell that passed it before it moved here starts no wait in this ring.
                let brought = |asked: &Asked| {
                    cell.own.contains("moved") && cell.passed.contains(&asked.number)
                };
                if let Some(asked) = self.asked.get(&job.turn.change)
                    && !cell.quarantined
                    && !brought(asked)
                {
                    self.last_pass.insert((asked.number, cell.ring), now);
                }
                if cell.live == cell.model && !cell.is_new {
                    cell.passed.extend(&cell.got);
                }
            }
        }
        Ok(())
    }

    pub fn committed(
        &mut self,
        before: &World,
        after: &World,
        id: &ChangeId,
        running: &[Job],
        now: Timestamp,
    ) -> Verdict {
        let change = after.find(id).unwrap();
        let action = change.as_ref().map(|change| change.action());
        if let Some(Action::Quarantine { cell, .. } | Action::RemoveCell { cell }) = action {
            self.asked.values_mut().for_each(|asked| asked.halted.retain(|name| name != cell));
        }
        for cell in self.cells.values_mut().filter(|cell| !cell.quarantined) {
            cell.unrecorded.take_if(|passed| passed == id);
        }
        self.follow_pins(before, after, action);
        if !Arc::ptr_eq(&before.fleet, &after.fleet) {
            self.whole_files_committed([before, after], id, running, now)?;
            self.cells.retain(|name, _| after.fleet.get(name).is_some());
            let mut edits = Vec::new();
            for target in after.fleet.targets().filter(|target| {
                before.fleet.get(&target.name).is_none_or(|old| !Arc::ptr_eq(old, target))
            }) {
                let model = read(after, target)?;
                let is_added = !self.cells.contains_key(&target.name) && action.is_some();
                self.placed(target, &model, action, now);
                if is_added
                    && !matches!(
                        action,
                        Some(Action::Revert(_) | Action::Restore { .. } | Action::Unpin(_))
                    )
                {
                    self.holds.nothing_banned_comes(Some(target.app()), &Value::Null, &model)?;
                    self.gate_has_passed(before, id, &target.name, Some(&model))?;
                }
                if model != self.cells[&target.name].model {
                    let may_go_on = |job: &Job| job.work == Work::Checks && is_urgent(after, id);
                    ensure(
                        running.iter().all(|job| job.target != target.name || may_go_on(job)),
                        || format!("promise 1: {} is edited while a job runs there", target.name),
                    )?;
                    self.may_edit(
                        before,
                        id,
                        action.ok_or("promise 6: an edit belongs to no change")?,
                        &target.name,
                        &model,
                        now,
                    )?;
                    self.files_allow(id, &target.name)?;
                    self.combination_is_tested(before, id, &target.name)?;
                    if !self.holds.included.contains(&(id.clone(), target.name.cell.clone())) {
                        self.holds_allow(&target.name, &model, now)?;
                    }
                    if self.is_gated(action.unwrap(), &target.name, &model) {
                        self.gate_has_passed(before, id, &target.name, Some(&model))?;
                    }
                    let is_pinned =
                        self.holds.has_a_pin_on(&target.name.cell) && self.asked.contains_key(id);
                    self.saw.extend(is_pinned.then_some("a change that reached a pinned cell"));
                    edits.push((target.name.clone(), model));
                }
            }
            self.canary_is_right(before, id, &Vec::from_iter(edits.iter().map(|item| &item.0)))?;
            self.release_is_whole(id, edits.iter().map(|(name, _)| name).collect())?;
            edits.into_iter().try_for_each(|(name, model)| {
                self.edited(id, action.unwrap(), &name, model, now)
            })?;
            self.shared_files_committed(after, id, running, now)?;
        }
        for (_, change) in after.changes.iter().filter(|(id, _)| !before.changes.contains_key(*id))
        {
            if matches!(change.action(), Action::Unpin(unpin) if unpin.of.is_some()) {
                self.saw.insert("a pin whose time was up");
            }
            if let Action::Unpin(unpin) = change.action() {
                let own = self.cells.iter_mut().filter(|(name, _)| name.cell == unpin.cell);
                own.for_each(|(_, cell)| (cell.since, cell.caught_up) = (now, true));
            }
            if let Action::Revert(revert) = change.action() {
                self.reverted.insert(revert.of.clone());
                let asked = self.asked.get_mut(&revert.of).unwrap();
                asked.hurried = true;
                let uneven = |place: &_| !revert.is_whole() || self.overtaken.contains(place);
                self.uneven.extend(asked.places().filter(uneven));
            }
        }
        let ended = before.changes.keys().filter(|id| !after.changes.contains_key(*id));
        ended.filter_map(|id| after.find(id).unwrap()).try_for_each(|change| {
            self.has_ended(
                &change.id,
                change.action(),
                change.progress.ended.as_ref().unwrap().state,
            )
        })
    }

    /// Follows a cell that joins, moves, or goes into or out of quarantine.
    fn placed(&mut self, target: &Target, model: &Value, action: Option<&Action>, now: Timestamp) {
        if !self.cells.contains_key(&target.name) {
            let mut new = Watched::new(target.ring, model.clone(), now);
            if let Some(Action::AddCell { from, .. }) = action {
                new = Watched {
                    since: now,
                    caught_up: true,
                    staged: BTreeSet::new(),
                    passed: BTreeSet::new(),
                    is_new: true,
                    ..self.cells[&target.name.on(from)].clone()
                };
                // A hand edit on the source is in the way only of what was meant for the source.
                for asked in self.asked.values() {
                    let source = target.name.on(from);
                    if asked.targets.as_ref().is_some_and(|targets| !targets.contains(&source)) {
                        new.spared.remove(&asked.number);
                    }
                }
                self.saw.insert("an added cell");
            } else {
                (new.touched, new.is_new) = (true, true);
                new.spared
                    .extend(self.older_than_its_model(&target.name).filter(|_| action.is_some()));
                // An app that a revert puts back brings the values that it had.
                let held = FIELDS.iter().flat_map(|field| numbers(&model[field]));
                new.got.extend(held.filter(|_| action.is_some()));
                if matches!(
                    action,
                    Some(Action::Revert(_) | Action::Restore { .. } | Action::Unpin(_))
                ) {
                    new.passed.clone_from(&new.got);
                }
                // It comes from a stale branch, and lacks what has ended. `drift` is for that.
                new.own.extend(
                    self.asked
                        .values()
                        .flat_map(|asked| &asked.fields)
                        .map(|field| field.to_string()),
                );
            }
            self.cells.insert(target.name.clone(), new);
        }
        let watched = self.cells.get_mut(&target.name).unwrap();
        if watched.ring != target.ring {
            self.saw.insert("a moved cell");
            watched.own.insert("moved".into());
        }
        if watched.ring != target.ring || (watched.quarantined && !target.quarantined) {
            (watched.since, watched.caught_up) = (now, true);
            watched.own.append(&mut watched.repairs);
        }
        watched.ring = target.ring;
        watched.quarantined = target.quarantined;
    }
}
