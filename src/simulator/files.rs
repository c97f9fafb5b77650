//! What the files must show, whatever ringctl has recorded: a rolled-back value goes no further,
//! no change passes one that it was to follow, and none is lost.

use std::collections::BTreeSet;

use super::Verdict;
use super::asked::Asked;
use super::promises::ensure;
use super::watched::Watched;
use super::witness::Witness;
use crate::fleet::TargetId;
use crate::rollout::query::drift::drift;
use crate::state::{ChangeId, EndState, World};

impl Watched {
    /// Whether its fields hold exactly what the change wrote.
    pub fn shows(&self, asked: &Asked) -> bool {
        let own = serde_json::Value::from(asked.number.to_string());
        asked.fields.iter().all(|field| match self.model[field].as_array() {
            Some(items) => items.contains(&own),
            None => self.model[field] == own,
        })
    }

    /// Whether a hand edit has taken the change away, and no younger one has come since.
    fn has_lost(&self, asked: &Asked) -> bool {
        self.spared.contains(&asked.number) && !self.shows_at_least(asked)
    }

    /// Whether each field holds what the change, or a younger one, wrote.
    fn shows_at_least(&self, asked: &Asked) -> bool {
        self.shows(asked)
            || asked.fields.iter().all(|field| self.writer(field) >= Some(asked.number))
    }
}

impl Witness {
    /// The rings in which the change has passed, and where no cell shows it any more.
    pub fn rings_that_lost(&self, asked: &Asked) -> BTreeSet<usize> {
        self.rings_where(asked, |cell| !cell.shows(asked))
    }

    /// Those in which the change has passed, and `holds` is true of every cell that got it.
    fn rings_where(&self, asked: &Asked, holds: impl Fn(&Watched) -> bool) -> BTreeSet<usize> {
        let passed = self.last_pass.keys().filter(|(number, _)| *number == asked.number);
        let is_lost = |ring: &usize| {
            let had = self.cells.values().filter(|cell| cell.got.contains(&asked.number));
            let mut here = had.filter(|cell| cell.ring == *ring).peekable();
            here.peek().is_some() && here.all(&holds)
        };
        passed.map(|(_, ring)| *ring).filter(is_lost).collect()
    }

    /// Before the change edits this cell.
    pub fn files_allow(&mut self, id: &ChangeId, name: &TargetId) -> Verdict {
        let Some(asked) = self.asked.get(id) else { return Ok(()) };
        let cell = &self.cells[name];
        ensure(asked.halted.is_empty(), || "files: a failure has vanished with its cell".into())?;
        // A cell that has moved may be the witness of the ring that it came from.
        let may_speak_for_another = |cell: &Watched| {
            cell.own.contains("moved") && cell.got.contains(&asked.number) && !cell.has_lost(asked)
        };
        let lost = match self.cells.values().any(may_speak_for_another) {
            true => BTreeSet::new(),
            false => self.rings_where(asked, |cell| cell.has_lost(asked)),
        };
        if let Some(ring) =
            lost.iter().find(|ring| **ring < cell.ring && !asked.waived.contains(ring))
        {
            return Err(format!("files: {name} gets {}, which ring {ring} has lost", asked.number));
        }
        let first = asked.after.as_ref().and_then(|id| self.asked.get(id));
        if let Some(first) = first.filter(|first| !first.ordinary && first.selects(name, cell)) {
            let is_apart =
                cell.quarantined || cell.touched || cell.own.contains("moved") || cell.caught_up;
            ensure(
                is_apart || cell.got.contains(&first.number) || cell.shows_at_least(first),
                || format!("after: {name} gets {} without {}", asked.number, first.number),
            )?;
            self.saw.insert("a change that followed another");
        }
        Ok(())
    }

    /// As a change ends, each younger value that stands in its place must have passed.
    pub fn is_overtaken_only_by_what_passed(&mut self, id: &ChangeId, state: EndState) -> Verdict {
        let Some(asked) = self.asked.get_mut(id) else { return Ok(()) };
        asked.ended = Some(state);
        if asked.ordinary || state == EndState::Reverted || self.reverted.contains(id) {
            return Ok(());
        }
        for (name, cell) in &mut self.cells {
            if !asked.selects(name, cell) || cell.shows(asked) {
                continue;
            }
            let has_passed = asked.fields.iter().all(|field| cell.live[field] == cell.model[field]);
            let is_meant = state != EndState::Cancelled
                && asked.is_for(name, cell)
                && !cell.got.contains(&asked.number);
            ensure(has_passed || cell.is_aside(asked) || cell.touched || !is_meant, || {
                format!("lost: {} ends while {name} has yet to pass {}", asked.number, cell.model)
            })?;
            if cell.is_aside(asked) || cell.shows_at_least(asked) {
                cell.overtaken.insert(asked.number);
            }
        }
        Ok(())
    }

    /// At the end, every change that nobody took back is on every cell that it was for, unless a
    /// younger write is. And `drift` finds only what people did.
    pub fn nothing_is_lost(&self, world: &World) -> Verdict {
        let kept = self.asked.iter().filter(|(id, asked)| {
            matches!(asked.ended, Some(EndState::Done | EndState::Superseded))
                && !asked.ordinary
                && !self.reverted.contains(*id)
        });
        for (_, asked) in kept {
            for (name, cell) in self.cells.iter().filter(|(name, cell)| asked.is_for(name, cell)) {
                let is_its_own = asked.fields.iter().any(|field| cell.own.contains(*field));
                let is_covered = cell.overtaken.contains(&asked.number)
                    && (asked.ended == Some(EndState::Superseded) || !cell.caught_up);
                // A copy, or a cell that moved outward, was not where the change went.
                let came_later = cell.caught_up
                    && (!asked.cells.is_empty()
                        || asked.targets.is_some()
                        || cell.own.contains("moved"));
                let is_merged = asked
                    .fields
                    .iter()
                    .any(|field| cell.merged.contains_key(&cell.model[field].to_string()));
                // A cell does not catch up on what people have rolled back where it had passed.
                let is_rolled_back = cell.caught_up
                    && self.cells.values().any(|other| {
                        other.touched
                            && other.passed.contains(&asked.number)
                            && asked.fields.iter().all(|field| other.own.contains(*field))
                    });
                ensure(
                    cell.shows_at_least(asked)
                        || is_rolled_back
                        || (cell.caught_up && self.holds.once_banned.contains(&asked.number))
                        || is_its_own
                        || is_covered
                        || came_later
                        || is_merged
                        || cell.touched,
                    || format!("lost: {name} ends as {}, without {}", cell.model, asked.number),
                )?;
            }
        }
        let found = drift(world).map_err(|error| format!("drift: {error}"))?;
        match found.iter().find(|drift| {
            let asked = self.asked.get(&drift.change);
            !self.cells[&drift.target].touched
                && asked.is_none_or(|asked| !self.holds.once_banned.contains(&asked.number))
                && !self.cells[&drift.target].own.contains(&drift.field.place.path.to_string())
        }) {
            Some(drift) => Err(format!("drift: {drift:?}")),
            None => Ok(()),
        }
    }
}
