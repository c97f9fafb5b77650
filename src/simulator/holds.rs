//! People who pin a field or ban a value, and the judge that nothing gets past either.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::asked::Asked;
use super::promises::ensure;
use super::setting::{FIELDS, VERSION};
use super::witness::Witness;
use super::{Story, Verdict, setting};
use crate::config::AppName;
use crate::document::Path;
use crate::fleet::{CellName, Target, TargetId};
use crate::rollout::decide::revert_ban;
use crate::rollout::edit::file_edit::FileEdit;
use crate::rollout::expand::catch_up;
use crate::rollout::review::ordinary;
use crate::state::{Action, Ban, CatchUp, ChangeId, Revert, Unpin, World};

/// A pin as a person asked for it. An empty list means all.
#[derive(Clone)]
struct Pinned {
    cell: CellName,
    apps: Vec<AppName>,
    fields: Vec<String>,
    until: Option<Timestamp>,
}

impl Pinned {
    fn is_on(&self, name: &TargetId) -> bool {
        self.cell == name.cell && (self.apps.is_empty() || self.apps.contains(&name.app))
    }

    fn covers(&self, field: &str) -> bool {
        self.fields.is_empty() || self.fields.iter().any(|item| item == field)
    }
}

#[derive(Default)]
pub struct Holds {
    /// Whether the story has pins, bans, gates and varied canaries at all.
    pub is_drawn: bool,
    pins: Vec<Pinned>,
    bans: Vec<Ban>,
    /// The numbers that have been banned at some time. A cell that catches up may skip those.
    pub once_banned: BTreeSet<u64>,
    /// The pinned readers that a person has let a change reach.
    pub included: BTreeSet<(ChangeId, CellName)>,
}

impl Holds {
    pub fn follow(&mut self, action: &Action) {
        match action {
            Action::Pin { cell, apps, paths, until, .. } => self.pins.push(Pinned {
                cell: cell.clone(),
                apps: apps.clone(),
                fields: paths.iter().map(ToString::to_string).collect(),
                until: *until,
            }),
            Action::Unpin(Unpin { cell, .. }) => self.pins.retain(|pin| pin.cell != *cell),
            Action::Ban { values, .. } => {
                self.once_banned
                    .extend(values.iter().filter_map(|ban| ban.value.parse::<u64>().ok()));
                self.bans.extend(values.iter().cloned());
            }
            Action::Unban { path, value, .. } => {
                self.bans.retain(|ban| (&ban.path, &ban.value) != (path, value));
            }
            _ => {}
        }
    }

    pub fn renamed(&mut self, old: &CellName, new: &CellName) {
        self.pins.iter_mut().filter(|pin| pin.cell == *old).for_each(|pin| pin.cell = new.clone());
    }

    /// Whether a pin is in force on this field, or with `None` on all of the target's files.
    pub fn has_pinned(&self, name: &TargetId, field: Option<&str>, now: Timestamp) -> bool {
        self.pins.iter().any(|pin| {
            pin.is_on(name)
                && field.map_or(pin.fields.is_empty(), |field| pin.covers(field))
                && pin.until.is_none_or(|until| now < until)
        })
    }

    pub fn has_a_pin_on(&self, cell: &CellName) -> bool {
        self.pins.iter().any(|pin| pin.cell == *cell)
    }

    /// A file that all apps read has no `app`.
    pub fn nothing_banned_comes(&self, app: Option<&AppName>, old: &Value, new: &Value) -> Verdict {
        let holds = |file: &Value, ban: &Ban| match &file[ban.path.to_string()] {
            Value::Array(items) => items.iter().any(|item| *item == *ban.value),
            other => *other == *ban.value,
        };
        let mut own =
            self.bans.iter().filter(|ban| ban.app.as_ref().zip(app).is_none_or(|(a, b)| a == b));
        own.find(|ban| holds(new, ban) && !holds(old, ban))
            .map_or(Ok(()), |ban| Err(format!("ban: {ban:?} is written in {new}")))
    }
}

impl Witness {
    /// Judges a model that ringctl, or an ordinary MR, is about to write.
    pub fn holds_allow(&self, name: &TargetId, model: &Value, now: Timestamp) -> Verdict {
        let cell = &self.cells[name];
        self.holds.nothing_banned_comes(Some(&name.app), &cell.model, model)?;
        // An edit that has never passed may be taken back, or it would hold up the ring for good.
        let is_taken_back = |id: &ChangeId| self.reverted.contains(id);
        let may_go_back = cell
            .editors
            .values()
            .flatten()
            .any(|id| is_taken_back(id) && !cell.passed.contains(&self.asked[id].number))
            || cell.unrecorded.iter().chain(&cell.unsettled).any(is_taken_back)
            || cell.live != cell.model
            || cell.is_new;
        let moved = FIELDS.into_iter().find(|field| {
            model[field] != cell.model[field] && self.holds.has_pinned(name, Some(field), now)
        });
        let is_undo = |field: &str| {
            let numbers = crate::simulator::shared::numbers;
            let mut gone = &numbers(&cell.model[field]) - &numbers(&model[field]);
            gone.retain(|item| self.reverted.iter().any(|id| self.asked[id].number == *item));
            may_go_back && !gone.is_empty()
        };
        ensure(moved.is_none_or(is_undo), || format!("pin: {name} becomes {model}"))
    }

    /// Whether a pin may keep the change from the target: it writes what is pinned, or is to
    /// come after a change that does.
    fn is_kept_from(&self, asked: &Asked, name: &TargetId) -> bool {
        let shared = self.shared.fields.get(&asked.number);
        let meets = |pin: &Pinned| {
            pin.fields.is_empty() || asked.fields.iter().chain(shared).any(|item| pin.covers(item))
        };
        let first = asked.after.as_ref().and_then(|id| self.asked.get(id));
        self.holds.pins.iter().any(|pin| pin.is_on(name) && meets(pin))
            || first.is_some_and(|first| self.is_kept_from(first, name))
    }

    /// After each commit: notes the changes that pins may be keeping from cells.
    pub fn follow_pins(&mut self, before: &World, after: &World, action: Option<&Action>) {
        if let Some(Action::RemoveCell { cell }) = action
            && after.fleet.cell(cell).is_err()
            && before.fleet.cell(cell).is_ok()
        {
            self.holds.pins.retain(|pin| pin.cell != *cell);
        }
        let names: Vec<_> = self.cells.keys().cloned().collect();
        for name in names {
            if !self.holds.pins.iter().any(|pin| pin.is_on(&name)) {
                continue;
            }
            let under_way = self.asked.iter().filter(|(id, _)| {
                before.changes.contains_key(*id) || after.changes.contains_key(*id)
            });
            let kept = under_way.filter(|(_, asked)| self.is_kept_from(asked, &name));
            let kept: Vec<_> = kept.map(|(_, asked)| asked.number).collect();
            let cell = self.cells.get_mut(&name).unwrap();
            cell.kept_from.extend(kept);
            cell.was_pinned = true;
        }
    }
}

impl Story {
    pub fn something_is_held_or_let_go(&mut self) -> Verdict {
        let (target, changes) =
            (self.any_cell(), Vec::from_iter(self.witness.asked.keys().cloned()));
        match (self.dice.u8(..12), target, self.pick(&changes)) {
            (0..=3, Some(name), _) => {
                let fields =
                    self.pick(&[&[VERSION][..], &[VERSION], &["a"], &["a", "list"], &[]]).unwrap();
                let paths = fields.iter().map(|field| Path::key(field)).collect();
                let apps = Vec::from_iter(self.dice.bool().then_some(name.app));
                let until = self.one_in(4).then(|| self.engine.now + SignedDuration::from_mins(6));
                self.ask(Action::Pin { cell: name.cell, apps, paths, until, reason: "x".into() })?;
            }
            (4..=5, ..) => {
                let pinned = self.pick(&self.witness.holds.pins.clone());
                pinned.map(|pin| self.unpin(pin.cell)).transpose()?;
            }
            (6..=7, _, Some(of)) => {
                let change = self.engine.world.change(&of);
                let Ok(values) =
                    change.and_then(|change| revert_ban::of_change(&self.engine.world, &change))
                else {
                    return Ok(());
                };
                // The witness does not follow a ban on a whole string of slots.
                if values.iter().any(|ban| ban.value.parse::<u64>().is_err()) {
                    return Ok(());
                }
                if self.dice.bool() {
                    self.ask(Action::Revert(Revert { of, ring: None, cells: Vec::new() }))?;
                }
                self.ask(Action::Ban { values, reason: "x".into() })?;
            }
            (8, ..) => {
                let ban = self.pick(&self.witness.holds.bans.clone());
                ban.map(|ban| self.unban(ban)).transpose()?;
            }
            _ => self.a_gate_closes_or_opens()?,
        }
        Ok(())
    }

    fn unpin(&mut self, cell: CellName) -> Verdict<bool> {
        let catch_up = CatchUp { skip_superseded: self.one_in(3), ..CatchUp::default() };
        let (apps, paths) = Default::default();
        self.ask(Action::Unpin(Unpin { cell, apps, paths, of: None, catch_up }))
    }

    fn unban(&mut self, Ban { path, value, .. }: Ban) -> Verdict<bool> {
        self.ask(Action::Unban { apps: Vec::new(), path, value })
    }

    /// Lifts every pin and ban. False when there was none.
    pub fn operator_lifts_holds(&mut self) -> Verdict<bool> {
        let mut acted = false;
        for ban in self.witness.holds.bans.clone() {
            acted |= self.unban(ban)?;
        }
        for pin in self.witness.holds.pins.clone() {
            acted |= self.unpin(pin.cell)?;
        }
        self.witness.holds.pins.clear();
        Ok(acted)
    }

    /// Asks again where an `unpin` was cancelled before the cell had caught up.
    pub fn operator_finishes_unpinning(&mut self) -> Verdict<bool> {
        let was_pinned = self.witness.cells.iter().filter(|(_, cell)| cell.was_pinned);
        let cells: BTreeSet<_> = was_pinned.map(|(name, _)| name.cell.clone()).collect();
        let mut acted = false;
        for cell in cells {
            let is_behind =
                catch_up::how_far_behind(&self.engine.world, &cell).is_ok_and(|by| by > 0);
            acted |= is_behind && self.engine.world.changes.is_empty() && self.unpin(cell)?;
        }
        Ok(acted)
    }

    /// Whether the preview of an ordinary MR that writes these models would name a pin or a ban.
    pub fn is_refused_by_a_hold(&mut self, models: &[(Arc<Target>, Value)]) -> bool {
        let files = models.iter().map(|(target, model)| {
            let path = target.path().unwrap();
            FileEdit::edit(
                path,
                self.engine.world.fleet.files.require(path).unwrap(),
                setting::print(model),
            )
        });
        let files: Vec<_> = files.collect();
        let is_refused = self.witness.holds.is_drawn && {
            let (_, found) = ordinary::assess(&self.engine.world, "", &files, &[], self.engine.now);
            let names_a_hold = |text: &str| text.contains("pinned") || text.contains("banned");
            found.errors.iter().any(|error| names_a_hold(&error.message))
        };
        self.witness.saw.extend(is_refused.then_some("an ordinary MR that a pin or a ban refuses"));
        is_refused
    }
}
