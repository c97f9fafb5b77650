//! People who go past ringctl: they edit, roll back, add, rename and remove with git, and damage
//! what ringctl has stored.

use std::sync::Arc;

use serde_json::Value;

use super::promises::ensure;
use super::setting::{RINGS, VERSION};
use super::turns::BY_HAND;
use super::{Story, Verdict, setting};
use crate::fleet::{Target, TargetId};
use crate::rollout::plan::act::Act;
use crate::rollout::plan::event::Event;
use crate::state::{Action, FileChange, Transaction, VisitState};

impl Story {
    pub fn someone_uses_git(&mut self) -> Verdict {
        // The fleet counts as reconciled when the first change is queued.
        let is_known = self.engine.world.known_files.is_kept;
        let Some(target) = self.cell(false).filter(|_| is_known) else { return Ok(()) };
        match self.dice.u8(..10) {
            0..=1 => self.edit_by_hand(&target, None),
            2..=4 => self.roll_back(target.ring),
            5..=6 => self.rename(&target),
            7 => self.remove(&target),
            8 => self.join(),
            _ => self.damage(),
        }
    }

    /// A name of its own, or that of a cell which is gone.
    pub fn new_name(&mut self) -> TargetId {
        let is_free = |name: &TargetId| {
            self.engine.world.fleet.get(name).is_none()
                && self.engine.jobs.iter().all(|job| job.target.cell != name.cell)
        };
        let name = match self.removed.iter().position(is_free) {
            Some(position) => {
                self.witness.saw.insert("a name used again");
                self.removed.remove(position)
            }
            None => crate::simulator::setting::own(&format!("n{}", self.witness.next_number())),
        };
        if self.one_in(3) {
            self.sick.insert(name.clone());
        }
        name
    }

    /// A cell comes in from a stale branch.
    pub fn join(&mut self) -> Verdict {
        self.engine_looks()?;
        let (ring, name) = (self.dice.usize(..RINGS), self.new_name());
        let mut tx = Transaction::new(&self.engine.world, &BY_HAND.into(), self.engine.now);
        tx.subject = format!("by hand, {name} joins ring {ring}");
        let (runs_all, id) = (self.witness.shared.has_files(), self.witness.next_number());
        for (name, mut model) in setting::models(&mut self.dice, &name, &self.apps, runs_all) {
            model["id"] = id.into();
            tx.subject += &format!("; {name} is {model}");
            setting::put(&mut tx, &name, ring, setting::print(&model));
        }
        self.commit(tx)
    }

    /// What is done twice between two looks of the engine is done once, as far as it can tell.
    fn engine_looks(&mut self) -> Verdict {
        match self.plan()?.acts.first() {
            Some(Act::Record(Event::CellsChanged)) => self.engine_moves().map(drop),
            _ => Ok(()),
        }
    }

    /// Gives a field a value of the person's own, or else the `earlier` one.
    fn edit_by_hand(&mut self, target: &Target, earlier: Option<(&'static str, Value)>) -> Verdict {
        self.engine_looks()?;
        let is_started = |change: &Arc<crate::state::Change>| {
            change.visit(&target.name).is_some_and(|visit| visit.state == VisitState::Started)
        };
        let (sight, field, value) = match earlier {
            Some((field, value)) => ("a rollback by hand", field, value),
            None => (
                "a hotfix by hand",
                self.pick(&[VERSION, "a"]).unwrap(),
                format!("hand{}", self.witness.next_number()).into(),
            ),
        };
        let watched = self.witness.cells.get_mut(&target.name).unwrap();
        let is_edited = watched.editors.get(field) == Some(&None);
        if is_edited
            || watched.model[field] == value
            || self.engine.world.changes.values().any(is_started)
        {
            return Ok(());
        }
        let under_way =
            self.witness.asked.iter().filter(|(id, _)| self.engine.world.changes.contains_key(*id));
        let met = under_way.filter(|(_, asked)| !asked.ordinary && asked.fields.contains(&field));
        for (_, asked) in met {
            watched.spared.insert(asked.number);
            watched.own.extend(asked.fields.iter().map(|field| field.to_string()));
        }
        let mut model = self.engine.world.fleet.document(target).unwrap().roots()[0].clone();
        model[field] = value;
        watched.set_model(setting::as_seen(&model));
        watched.editors.insert(field.into(), None);
        watched.staged.clear();
        watched.own.insert(field.into());
        watched.touched = true;
        self.witness.saw.insert(sight);
        self.commit_by_hand(target.unread(), &model)
    }

    /// Takes the deployment that a ring has back to where the story began.
    fn roll_back(&mut self, ring: usize) -> Verdict {
        let ring = if self.one_in(3) { ring } else { 0 };
        let cells = self
            .engine
            .world
            .fleet
            .targets()
            .filter(|target| target.ring == ring && !target.quarantined);
        for target in cells.cloned().collect::<Vec<_>>() {
            let watched = &self.witness.cells[&target.name];
            let first = watched
                .held
                .iter()
                .find(|(field, value)| field == VERSION && value.starts_with("\"0"));
            if let Some((_, value)) = first {
                self.edit_by_hand(&target, Some((VERSION, serde_json::from_str(value).unwrap())))?;
            }
        }
        Ok(())
    }

    fn rename(&mut self, cell: &Target) -> Verdict {
        self.engine_looks()?;
        // Edited as well, it would be a cell that goes and another that comes.
        let (fleet, known) =
            (self.engine.world.fleet.clone(), &self.engine.world.known_files.cells);
        if fleet
            .on(&cell.name.cell)
            .any(|target| known.get(&target.name) != Some(&fleet.fingerprint(target)))
        {
            return Ok(());
        }
        let new = setting::own(&format!("m{}", self.witness.next_number())).cell;
        let mut tx = self.removal(cell);
        tx.subject = format!("by hand, {} is renamed {new}", cell.name.cell);
        for target in fleet.on(&cell.name.cell) {
            let mut watched = self.witness.cells.remove(&target.name).unwrap();
            watched.staged.clear();
            watched.passed.clear();
            (watched.is_new, watched.touched, watched.since) = (true, true, self.engine.now);
            self.witness.cells.insert(target.name.on(&new), watched);
            let bytes = fleet.files.require(target.path().unwrap()).unwrap();
            setting::put(&mut tx, &target.name.on(&new), cell.ring, bytes);
            for file in fleet.other_files(target).unwrap() {
                let path = file.name.replace("{cell}", &new);
                tx.write(&path, FileChange::to(fleet.files.require(&file.path).ok()));
            }
        }
        self.witness.whole.renamed(&cell.name.cell, &new);
        self.witness.holds.renamed(&cell.name.cell, &new);
        self.witness.saw.insert("a renamed cell");
        self.commit(tx)
    }

    fn remove(&mut self, target: &Target) -> Verdict {
        self.engine_looks()?;
        let is_there = |failed: &TargetId| failed.cell == target.name.cell;
        for change in self
            .engine
            .world
            .changes
            .values()
            .filter(|change| change.progress.failures.keys().any(is_there))
        {
            if let Some(asked) = self.witness.asked.get_mut(&change.id) {
                asked.halted.insert(target.name.cell.clone());
            }
        }
        let tx = self.removal(target);
        self.commit(tx)
    }

    fn removal(&self, cell: &Target) -> Transaction {
        let mut tx = Transaction::new(&self.engine.world, &BY_HAND.into(), self.engine.now);
        tx.subject = format!("by hand, {} is removed", cell.name.cell);
        for target in self.engine.world.fleet.on(&cell.name.cell) {
            tx.write(target.path().unwrap(), FileChange::to(None));
            for file in self.engine.world.fleet.other_files(target).unwrap() {
                tx.write(&file.path, FileChange::to(None));
            }
            tx.fleet_mut().remove(&target.name);
        }
        tx
    }

    /// For a moment an intent is damaged. Nothing may start, and a stop must still be taken.
    fn damage(&mut self) -> Verdict {
        self.engine.damage();
        let acts = self.plan()?.acts;
        ensure(acts.is_empty(), || format!("faults: {acts:?} on a damaged main"))?;
        let until = Some(self.engine.now + jiff::SignedDuration::from_mins(2));
        let frozen = self.ask(Action::Freeze {
            ring: None,
            apps: Vec::new(),
            start: None,
            until,
            reason: "x".into(),
        })?;
        self.engine.mend();
        self.witness.saw.insert("a stop on a damaged main");
        ensure(frozen, || "faults: a stop is refused".into())
    }
}
