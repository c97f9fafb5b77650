//! What people ask for and what befalls cells, at random; and the operator who tidies up after.

use std::sync::Arc;

use jiff::SignedDuration;

use super::asked::Asked;
use super::setting::{FIELDS, INVALID, RINGS, SLOTS, VERSION, accumulates};
use super::shared::{OF_ALL, OF_AN_APP};
use super::{Story, Verdict, setting, shared};
use crate::config::{AppName, RingName, Tier};
use crate::document::{Document, Edit, Edits, Path, Typing};
use crate::fleet::{FileRef, Target, TargetId};
use crate::request::{Promotion, Steer};
use crate::rollout::cell::{hand_edits, visits};
use crate::rollout::decide::promote::spell_out;
use crate::rollout::plan::waiting::Waiting;
use crate::state::{
    Action, CatchUp, Change, ChangeId, FileWrite, Intent, Kind, Merge, MrRecord, Part, Priority,
    Revert, ReviewState, Update,
};

impl Story {
    fn ring(&mut self) -> RingName {
        self.dice.usize(..RINGS).to_string().as_str().into()
    }

    pub fn cell(&mut self, quarantined: bool) -> Option<Arc<Target>> {
        let targets: Vec<_> = self
            .engine
            .world
            .fleet
            .targets()
            .filter(|target| target.quarantined == quarantined)
            .cloned()
            .collect();
        self.pick(&targets)
    }

    /// One app, or now and then several. Where there is only the default app, nobody names it.
    pub fn some_apps(&mut self) -> Vec<AppName> {
        if self.apps.is_empty() {
            return Vec::new();
        }
        let mut apps = [&self.apps[..], &[AppName::default()]].concat();
        self.dice.shuffle(&mut apps);
        let count = if self.one_in(4) { self.dice.usize(2..=apps.len()) } else { 1 };
        apps.truncate(count);
        apps
    }

    /// For a command that means all apps unless it names some.
    fn some_apps_or_all(&mut self) -> Vec<AppName> {
        let apps = self.some_apps();
        if apps.is_empty() || self.one_in(3) { Vec::new() } else { apps }
    }

    pub fn any_cell(&mut self) -> Option<TargetId> {
        let quarantined = self.one_in(2);
        self.cell(quarantined).or_else(|| self.cell(!quarantined)).map(|target| target.name.clone())
    }

    pub fn change(&mut self) -> Option<ChangeId> {
        let ids: Vec<_> = self.engine.world.changes.keys().cloned().collect();
        self.pick(&ids)
    }

    /// `None` when it is refused, which is no fault.
    pub fn author(&mut self, intent: Intent, asked: Option<Asked>) -> Verdict<Option<ChangeId>> {
        let action = intent.action.clone();
        // Authors' clocks differ.
        let minutes = match asked {
            Some(_) if self.one_in(20) => 500_000,
            Some(_) => self.dice.i64(0..3) * -10,
            None => 0,
        };
        let Ok(tx) = self.engine.ask(intent, minutes) else { return Ok(None) };
        let id = tx.change.clone();
        self.witness.frozen.follow(&action, &self.apps, self.engine.now);
        self.witness.holds.follow(&action);
        if let Some(asked) = asked {
            self.witness.asked.insert(id.clone(), asked);
        }
        self.commit(tx).map(|()| Some(id))
    }

    pub fn ask(&mut self, action: Action) -> Verdict<bool> {
        Ok(self.author(Intent::new(action), None)?.is_some())
    }

    pub fn steer(&mut self, id: &ChangeId, steer: Steer) -> Verdict<bool> {
        let spelt = match &steer {
            Steer::Promote(asked) => {
                spell_out(&self.engine.world, &self.engine.world.changes[id], asked)
                    .ok()
                    .map(Steer::Promote)
            }
            other => Some(other.clone()),
        };
        match (self.engine.steer(id, steer), spelt) {
            (Ok(tx), Some(spelt)) if !tx.is_empty() => {
                self.witness.steered(id, &spelt);
                self.commit(tx).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// Each update writes a value of its own, so a model tells who wrote it.
    pub fn update(&mut self) -> Verdict {
        let number = self.witness.next_number();
        let is_shared = self.witness.shared.has_files() && self.dice.bool();

        let fields = self
            .pick(&[
                &[VERSION][..],
                &[VERSION],
                &[VERSION],
                &["a"],
                &["a"],
                &["b"],
                &["a", "b"],
                &["extra"],
                &["list"],
                &[SLOTS],
                &[VERSION, "a"],
            ])
            .unwrap();
        let fields = if is_shared { self.pick(&shared::FIELDS).unwrap() } else { fields };
        let invalid = self.engine.world.config.validate.schema.is_some()
            && !is_shared
            && !accumulates(fields[0])
            && self.one_in(6);
        let value = if invalid { INVALID.to_owned() } else { number.to_string() };
        let edit = |field: &&str| match *field {
            "list" => Edit::Append { path: Path::key(field), value: value.clone() },
            SLOTS => Edit::Replace {
                path: Path::key(field),
                old: format!("-{number};"),
                new: format!("+{number};"),
            },
            _ => Edit::Set { path: Path::key(field), value: value.clone() },
        };
        if self.one_in(6) {
            self.poisoned.push((number, self.dice.usize(..RINGS)));
        }
        let typing = Typing::String;
        let edits = Edits {
            list: fields.iter().map(edit).collect(),
            create: fields == ["extra"],
            typing,
            ..Edits::default()
        };
        let ring = if self.one_in(8) { self.ring() } else { "0".into() };
        let mut update = Update::new(ring, [Part::new(FileRef::Model, edits)]);
        update.through = self.dice.bool().then(|| "all".into());
        update.only = self.one_in(10);
        update.max_tier = self.one_in(6).then(|| "10".parse().unwrap());
        update.tag = self.one_in(15).then(|| "x".into());
        if let Some(target) = self.any_cell().filter(|_| self.one_in(8)) {
            update.ring = self
                .engine
                .world
                .config
                .ring_name(self.engine.world.fleet.target(&target).unwrap().ring)
                .clone();
            update.cells.push(target.cell);
        }
        update.apps = self.some_apps();
        if is_shared {
            self.aim_at_a_shared_file(&mut update);
        }
        let mut intent = Intent::new(Action::Update(update.clone()));
        intent.priority = self
            .pick(&[
                Priority::Critical,
                Priority::High,
                Priority::Normal,
                Priority::Normal,
                Priority::Low,
            ])
            .unwrap();
        intent.after = self.change().filter(|_| self.one_in(8));
        intent.start = self.one_in(12).then(|| self.engine.now + SignedDuration::from_mins(7));
        intent.override_freeze = self.one_in(12).then(|| "urgent".into());
        let asked = Asked::new(number, fields, &update, &intent);
        self.ask_for_update(intent, asked).map(drop)
    }

    pub fn ask_for_update(
        &mut self,
        intent: Intent,
        mut asked: Asked,
    ) -> Verdict<Option<ChangeId>> {
        if let Some(file) = &asked.file {
            self.witness.shared.fields.insert(asked.number, asked.fields.remove(0));
            asked.apps.extend(self.apps.iter().filter(|_| file == OF_ALL).cloned());
        }
        self.author(intent, Some(asked))
    }

    fn aim_at_a_shared_file(&mut self, update: &mut Update) {
        update.apps.retain(|app| !app.is_default());
        let file = FileRef::Named(if update.apps.is_empty() { OF_ALL } else { OF_AN_APP }.into());
        update.parts = [Part::new(file, update.parts[0].edits.clone())].into_iter().collect();
        if self.one_in(10) {
            update.tag = Some("x".into());
        }
        update.include.extend(self.any_cell().filter(|_| self.one_in(4)).map(|name| name.cell));
    }

    /// Lets in the readers that hold up a write to a shared file.
    fn include(&mut self, id: &ChangeId, waiting: &Waiting) -> Verdict<bool> {
        let Waiting::Readers(readers) = waiting else { return Ok(false) };
        let include = readers.keys().map(ToString::to_string).collect();
        self.steer(id, Steer::Promote(Promotion { include, ..Promotion::default() }))
    }

    /// What only a fleet with apps has, and more of what is rare and means more there.
    fn something_happens_to_apps(&mut self) -> Verdict {
        match (self.dice.u8(..8), self.cell(false)) {
            (0..=2, _) => self.update()?,
            (3, Some(target)) => {
                self.tell(format!("every app on {} falls sick", target.name.cell));
                self.sick.extend(
                    self.engine.world.fleet.on(&target.name.cell).map(|other| other.name.clone()),
                );
            }
            (4, _) => {
                let (ring, apps) = (self.one_in(3).then(|| self.ring()), self.some_apps());
                self.ask(Action::Freeze {
                    ring,
                    apps,
                    start: None,
                    until: None,
                    reason: "x".into(),
                })?;
            }
            (5, _) => {
                let (ring, apps) = (self.one_in(3).then(|| self.ring()), self.some_apps());
                self.ask(Action::Unfreeze { ring, apps, scheduled: false })?;
            }
            _ => {
                for (id, waiting) in self.plan()?.waiting {
                    self.include(&id, &waiting)?;
                }
            }
        }
        Ok(())
    }

    fn ordinary_mr(&mut self) {
        let number = self.witness.next_number();
        let field = self.pick(&[VERSION, "a"]).unwrap();
        let mut merge = Merge {
            title: format!("MR sets {field}"),
            kind: if field == VERSION { Kind::Deployment } else { Kind::Config },
            cells: Default::default(),
        };
        for target in [self.any_cell(), self.cell(false).map(|target| target.name.clone())]
            .into_iter()
            .flatten()
        {
            let old = self
                .engine
                .world
                .fleet
                .document(self.engine.world.fleet.target(&target).unwrap())
                .unwrap();
            let mut model = old.roots()[0].clone();
            model[field] = number.to_string().into();
            let writes = old.diff(&Document::parse("new.json", &setting::print(&model)).unwrap());
            merge.cells.insert(
                target,
                Arc::new(
                    writes
                        .into_iter()
                        .map(|write| FileWrite::new(&FileRef::Model, write))
                        .collect(),
                ),
            );
        }
        let id = ChangeId::from(&*format!("19700101-mr-m{number}"));
        self.witness.asked.insert(
            id.clone(),
            Asked::ordinary(number, field, merge.cells.keys().cloned().collect()),
        );
        let mut change = Change::new(
            id,
            Intent { created: Some(self.engine.now), ..Intent::new(Action::Merge(merge)) },
        );
        change.progress.review = Some(MrRecord {
            number,
            url: String::new(),
            head: String::new(),
            state: ReviewState::Offered,
        });
        self.engine.offer(change);
    }

    fn restore(&mut self, target: TargetId) -> Verdict<bool> {
        let mut catch_up = CatchUp { skip_superseded: self.one_in(3), ..CatchUp::default() };
        for field in FIELDS {
            if self.dice.bool() { &mut catch_up.keep } else { &mut catch_up.overwrite }
                .push(Path::key(field));
        }
        self.ask(Action::Restore { cell: target.cell, catch_up })
    }

    pub fn something_happens(&mut self) -> Verdict {
        if self.witness.on_call.is_drawn && self.one_in(3) {
            return self.someone_on_call_acts();
        }
        if self.witness.holds.is_drawn && self.one_in(3) {
            return self.something_is_held_or_let_go();
        }
        if self.witness.whole.is_drawn && self.one_in(4) {
            return self.something_new_is_asked_for();
        }
        if !self.apps.is_empty() && self.one_in(4) {
            return self.something_happens_to_apps();
        }
        let change = self.change();
        let target = self.cell(false);
        let away = self.cell(true);
        let name = |target: Arc<Target>| target.name.clone();
        match (self.dice.u8(..48), change, target, away) {
            (0..=8, ..) => self.update()?,
            (9..=12, Some(id), ..) => {
                let ring = self.one_in(4).then(|| self.ring().to_string());
                let tier = self.one_in(6).then_some(Tier::DEFAULT);
                let promotion =
                    Promotion { ring, tier, now: self.one_in(6), ..Promotion::default() };
                self.steer(&id, Steer::Promote(promotion))?;
            }
            (13..=16, Some(id), ..) => {
                let steer = self
                    .pick(&[Steer::Pause, Steer::Resume, Steer::Retry, Steer::Retry, Steer::Cancel])
                    .unwrap();
                self.steer(&id, steer)?;
            }
            (17..=18, ..) => {
                let all: Vec<_> = self.witness.asked.keys().cloned().collect();
                let ring = self.one_in(6).then(|| self.ring());
                let cells = self.any_cell().filter(|_| self.one_in(6));
                if let Some(of) = self.pick(&all) {
                    self.ask(Action::Revert(Revert {
                        of,
                        ring,
                        cells: cells.into_iter().map(|target_id| target_id.cell).collect(),
                    }))?;
                }
            }
            (19..=21, _, Some(target), _) => {
                self.tell(format!("{} falls sick", target.name));
                self.sick.insert(name(target));
            }
            (22, ..) => self.sick.clear(),
            (23..=26, _, Some(target), _) => {
                let sick = self.sick.first().cloned().filter(|_| self.dice.bool());
                self.ask(Action::Quarantine {
                    cell: sick.unwrap_or(name(target)).cell,
                    reason: "x".into(),
                })?;
            }
            (27..=28, _, _, Some(target)) => drop(self.restore(name(target))?),
            (29..=30, _, _, Some(target))
                if self.engine.jobs.iter().all(|job| job.target != target.name) =>
            {
                let mut model =
                    self.engine.world.fleet.document(&target).unwrap().roots()[0].clone();
                let field = self.pick(&[VERSION, "a"]).unwrap();
                model[field] = format!("hand{}", self.witness.next_number()).into();
                self.witness.repaired(&target.name, field, &model);
                self.commit_by_hand(target.unread(), &model)?;
            }
            (31, ..) => {
                let stage = self.one_in(3).then(|| "configure".into());
                let apps = self.some_apps_or_all();
                self.any_cell()
                    .map(|target| self.ask(Action::Reconcile { cell: target.cell, stage, apps }))
                    .transpose()?;
            }
            (32, ..) if self.engine.world.freezes.is_empty() => {
                let ring = self.dice.bool().then(|| self.ring());
                let until =
                    self.dice.bool().then(|| self.engine.now + SignedDuration::from_mins(9));
                let apps = self.some_apps_or_all();
                self.ask(Action::Freeze { ring, apps, start: None, until, reason: "x".into() })?;
            }
            (32, ..) => drop(self.ask(Action::Unfreeze {
                ring: None,
                apps: Vec::new(),
                scheduled: false,
            })?),
            (33 | 39, _, Some(from), _) => {
                let target = self.new_name();
                let ring = self.engine.world.config.ring_name(from.ring).clone();
                self.ask(Action::AddCell {
                    cell: target.cell,
                    ring,
                    from: name(from).cell,
                    edits: Edits::default(),
                })?;
            }
            (34, _, Some(target), _) => {
                let ring = self.ring();
                self.ask(Action::MoveCell {
                    cell: name(target).cell,
                    ring,
                    catch_up: CatchUp::default(),
                })?;
            }
            (35, ..) => drop(
                self.any_cell()
                    .map(|target| self.ask(Action::RemoveCell { cell: target.cell }))
                    .transpose()?,
            ),
            (36 | 40..=43, ..) => self.someone_uses_git()?,
            (44..=45, ..) => {
                let failed = self.engine.world.changes.values().find(|other| {
                    other.action().is_revertible()
                        && !visits::started(&self.engine.world, other).is_empty()
                        || !other.progress.failures.is_empty()
                });
                if let Some(of) = failed.map(|change| change.id.clone()) {
                    self.ask(Action::Revert(Revert { of, ring: None, cells: Vec::new() }))?;
                }
            }
            (37, ..) => self.ordinary_mr(),
            (38, ..) => self.engine.now += SignedDuration::from_mins(3),
            _ => self.engine_is_killed()?,
        }
        Ok(())
    }

    fn was_closed(&self, id: &ChangeId) -> bool {
        self.engine.world.find(id).unwrap().is_none()
            && self.engine.offers.iter().all(|offer| offer.id != *id)
    }

    /// Gives the commands that `status` would suggest. False when nothing is left.
    pub fn operator_tidies_up(&mut self) -> Verdict<bool> {
        let mut acted =
            self.ask(Action::Unfreeze { ring: None, apps: Vec::new(), scheduled: false })?;
        let waiting = self.plan()?.waiting;
        for (id, waiting) in &waiting {
            let everywhere = Promotion {
                ring: Some("all".into()),
                tier: Some(Tier::MAX),
                ..Promotion::default()
            };
            acted |= match waiting {
                _ if !self.engine.world.changes.contains_key(id) => false,
                Waiting::Promotion { .. } | Waiting::Witness { .. } => {
                    self.steer(id, Steer::Promote(everywhere))?
                }
                Waiting::After { change } if self.was_closed(change) => {
                    self.steer(id, Steer::Cancel)?
                }
                Waiting::Readers(_) => self.include(id, waiting)?,
                Waiting::Untested(untested) if !untested.is_on_its_way => {
                    self.steer(id, Steer::Promote(Promotion { now: true, ..Promotion::default() }))?
                }
                Waiting::Paused => self.steer(id, Steer::Resume)?,
                Waiting::Failed { .. } => self.steer(id, Steer::Retry)?,
                Waiting::Blocked(error) => {
                    self.tell(format!("{} is blocked: {}", id.short(), error.message));
                    // A missed change that the schema refuses takes more than a command to get past.
                    let stuck = self.engine.world.changes[id].action().cell().cloned();
                    let stuck = stuck.filter(|_| error.message.contains("schema"));
                    stuck.map(|cell| self.ask(Action::RemoveCell { cell })).transpose()?;
                    self.steer(id, Steer::Cancel)?
                }
                _ => false,
            };
        }
        acted = acted || self.operator_lifts_holds()?;
        for cell in
            self.engine.world.quarantines.keys().filter(|_| !acted).cloned().collect::<Vec<_>>()
        {
            acted |= self.restore(TargetId::own(&cell))?;
        }
        for target in hand_edits::unreconciled(&self.engine.world)
            .into_iter()
            .filter(|_| !acted)
            .collect::<Vec<_>>()
        {
            acted |=
                self.ask(Action::Reconcile { cell: target.cell, stage: None, apps: Vec::new() })?;
        }
        acted = acted || self.operator_finishes_unpinning()?;
        let drained = self.engine.world.changes.is_empty() && self.engine.offers.is_empty();
        if !acted && !drained {
            return Err(format!("drains: nobody can move {waiting:?}"));
        }
        Ok(acted)
    }
}
