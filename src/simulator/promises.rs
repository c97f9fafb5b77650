//! The promises, judged from what the witness has seen.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use super::Verdict;
use super::asked::Asked;
use super::setting::{FIELDS, INVALID, VERSION, accumulates, as_seen, print};
use super::shared::numbers;
use super::watched::Watched;
use super::witness::Witness;
use crate::config::AppName;
use crate::fleet::{Target, TargetId};
use crate::rollout::plan::job::{Job, Work};
use crate::rollout::plan::windows::opens;
use crate::state::{Action, ChangeId, EndState, Priority, World};

pub fn ensure(holds: bool, broken: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(broken()) }
}

pub fn read(world: &World, target: &Target) -> Verdict<Value> {
    let bytes = world
        .fleet
        .files
        .require(target.path().unwrap())
        .map_err(|error| format!("promise 8: {error}"))?;
    let model: Value =
        serde_json::from_slice(&bytes).map_err(|error| format!("promise 7: {error}"))?;
    let valid = model.as_object().unwrap().values().all(|value| value != INVALID);
    ensure(valid, || format!("promise 7: the invalid {model} is committed"))?;
    let spaceless: Vec<u8> = bytes.iter().copied().filter(|byte| *byte != b' ').collect();
    ensure(spaceless == *print(&model), || {
        format!("promise 7: other bytes of {} have changed", target.name)
    })?;
    Ok(as_seen(&model))
}

/// Whether the change need not wait for checks.
pub fn is_urgent(world: &World, id: &ChangeId) -> bool {
    let change = world.change(id).unwrap();
    change.intent.priority == Priority::Critical || matches!(change.action(), Action::Revert(_))
}

impl Witness {
    pub fn launched(&mut self, world: &World, job: &Job, running: &[Job]) -> Verdict {
        self.stages_take_turns(job, running)?;
        self.reader_launched(job)?;
        self.whole.launched(job);
        let (name, cell) = (&job.target, &self.cells[&job.target]);
        ensure(running.iter().all(|other| other.target != *name), || {
            format!("promise 1: two jobs run on {name} at once")
        })?;
        let in_ring = |other: &Job| {
            let own = self.cells.get(&other.target).filter(|_| other.target.app == name.app);
            own.is_some_and(|watched| watched.ring == cell.ring && !watched.quarantined)
        };
        let may_share = |other: &Job| {
            [job, other].iter().any(|item| item.work == Work::Checks)
                && [job, other].iter().any(|item| is_urgent(world, &item.turn.change))
        };
        let shared = running.iter().any(|other| {
            in_ring(other) && other.turn.change != job.turn.change && !may_share(other)
        });
        ensure(cell.quarantined || !shared, || {
            format!("one change a ring: two run in ring {}", cell.ring)
        })?;
        let named = world.change(&job.turn.change).unwrap().action().names(&name.cell);
        let asked = self.asked.get(&job.turn.change);
        let included = asked.is_some_and(|asked| asked.included.contains(&name.cell));
        ensure(!cell.quarantined || named || included, || {
            format!("promise 5: a job starts on {name} in quarantine")
        })?;
        let kinds: BTreeSet<_> = cell.unproven().map(|(field, _)| field == VERSION).collect();
        ensure(kinds.len() < 2, || {
            format!("promise 1: a deployment and config reach {name} together")
        })?;
        let editors: BTreeSet<_> = cell.unproven().map(|(_, editor)| editor).collect();
        ensure(cell.quarantined || editors.len() < 2, || {
            format!("promise 1: {editors:?} reach {name} together")
        })
    }

    /// `--start`, freezes and windows.
    pub fn gates_are_open(
        &self,
        world: &World,
        asked: &Asked,
        app: &AppName,
        ring: usize,
        now: Timestamp,
    ) -> Verdict {
        ensure(asked.start.is_none_or(|start| start <= now), || {
            "promise 2: it starts before its time".into()
        })?;
        let is_open = !self.frozen.holds(app, ring, now)
            && opens(&world.config.windows, world.config.ring_name(ring), app, now) == Some(now);
        ensure(asked.overrides || is_open, || format!("freeze: a step of {app} starts"))
    }

    /// Promises 2 and 5, and the gates.
    pub fn may_edit(
        &self,
        world: &World,
        id: &ChangeId,
        action: &Action,
        name: &TargetId,
        model: &Value,
        now: Timestamp,
    ) -> Verdict {
        let cell = &self.cells[name];
        ensure(!cell.quarantined || action.names(&name.cell), || {
            format!("promise 5: {name} is edited in quarantine")
        })?;
        let Some(asked) = self.asked.get(id) else { return Ok(()) };
        ensure(asked.is_for(name, cell), || {
            format!("promise 2: {name} becomes {model}, beyond the reach")
        })?;
        self.gates_are_open(world, asked, &name.app, cell.ring, now)?;
        let ring = &world.config.rings[cell.ring];
        let ahead = self.cells.iter().filter(|(name, other)| {
            !other.is_aside(asked)
                && asked.is_for(name, other)
                && (other.ring, other.tier()) < (cell.ring, cell.tier())
        });
        for (other, watched) in ahead {
            let superseded = asked.fields.iter().all(|field| {
                !accumulates(field)
                    && watched.merged.contains_key(&watched.model[field].to_string())
                        | watched.writer(field).is_some_and(|writer| writer > asked.number)
            });
            let younger_has_passed =
                asked.fields.iter().all(|field| watched.live[field] == watched.model[field]);
            let excused = (superseded && (younger_has_passed || watched.touched))
                || watched.spared.contains(&asked.number)
                || (watched.caught_up && self.holds.once_banned.contains(&asked.number))
                || watched.got.contains(&asked.number) && !watched.has(asked)
                || (watched.caught_up
                    && !watched.is_new
                    && (watched.has(asked)
                        || asked.fields.iter().any(|field| watched.own.contains(*field))))
                || self.reverted.contains(id);
            ensure(watched.passed.contains(&asked.number) || excused, || {
                format!("promise 2: {name} gets it before {other} has passed it")
            })?;
        }
        let first = *asked.reach.keys().next().unwrap();
        let witnessed = self.last_pass.keys().any(|(number, _)| *number == asked.number);
        ensure(cell.ring == first || witnessed || asked.promoted, || {
            "witness: it leaves a ring where no cell has passed it".into()
        })?;
        for ((_, passed_in), at) in self.last_pass.iter().filter(|((number, _), _)| {
            *number == asked.number && !asked.hurried && !cell.quarantined
        }) {
            let rest = match passed_in.cmp(&cell.ring) {
                std::cmp::Ordering::Less => world.config.rings[*passed_in].soak,
                std::cmp::Ordering::Equal if cell.since < *at => ring.wait,
                _ => continue,
            };
            ensure(now >= rest.after(*at), || {
                format!("promise 2: {name} gets it before the wait in ring {passed_in} is over")
            })?;
        }
        Ok(())
    }

    /// Promises 4 and 8, field by field.
    pub fn edited(
        &mut self,
        id: &ChangeId,
        action: &Action,
        name: &TargetId,
        model: Value,
        now: Timestamp,
    ) -> Verdict {
        let cell = self.cells.get_mut(name).unwrap();
        let items = |value: &Value| -> BTreeSet<u64> {
            value
                .as_array()
                .map_or(std::slice::from_ref(value), |list| list)
                .iter()
                .filter_map(|item| item.as_str()?.parse().ok())
                .collect()
        };
        let mut written = BTreeSet::new();
        for field in FIELDS.into_iter().filter(|field| model[field] != cell.model[field]) {
            let old = items(&cell.model[field]);
            let new = items(&model[field]);
            let reverted =
                |number: &u64| self.reverted.iter().any(|id| self.asked[id].number == *number);
            let gone = old.difference(&new).next();
            let came = new.difference(&old).next().copied().filter(|number| *number > 0);
            let backward = !accumulates(field)
                && came.is_none_or(|came| {
                    cell.writer(field).is_some_and(|writer| writer > came)
                        || (cell.got.contains(&came) && !cell.undone.contains(&came))
                });
            let overwrites = matches!(action, Action::Restore { catch_up, .. } if catch_up.overwrite.iter().any(|path| path.to_string() == field));
            let is_its_own = cell.held.contains(&(field.to_owned(), model[field].to_string()));
            // A cell that moved is also owed what its new ring had, where a younger value stood.
            let is_owed = |came: u64| {
                let mut of_its_ring = self.asked.values().filter(|asked| asked.selects(name, cell));
                cell.overtaken.contains(&came)
                    || (cell.own.contains("moved") && of_its_ring.any(|asked| asked.number == came))
            };
            let undoes = match action {
                Action::Revert(revert)
                    if came.is_some_and(|came| is_owed(came) && !cell.got.contains(&came))
                        && gone != Some(&self.asked[&revert.of].number) =>
                {
                    false
                }
                Action::Revert(revert) => {
                    ensure(gone == Some(&self.asked[&revert.of].number), || {
                        format!("promise 4: a revert overwrites {} on {name}", cell.model[field])
                    })?;
                    true
                }
                Action::Restore { .. } | Action::Unpin(_) => {
                    let is_replayed = overwrites && !accumulates(field) && !is_its_own;
                    gone.is_some_and(reverted) && (backward || accumulates(field)) && !is_replayed
                }
                _ => false,
            };
            if undoes {
                ensure(is_its_own || accumulates(field), || {
                    format!("revert: {name} gets {}, which it never had", model[field])
                })?;
                cell.since = now;
                cell.undone.extend(gone);
                self.saw.insert("a revert");
            } else {
                let by_hand =
                    cell.model[field].as_str().is_some_and(|value| value.starts_with("hand"));
                let repair =
                    by_hand && cell.repairs.contains(field) && !matches!(action, Action::Update(_));
                ensure(overwrites || !(backward || repair), || {
                    format!(
                        "promise 4: {} overwrites {} on {name}",
                        model[field], cell.model[field]
                    )
                })?;
                ensure(overwrites || came.is_none_or(|came| !cell.spared.contains(&came)), || {
                    format!("files: {} overwrites a younger hand edit on {name}", model[field])
                })?;
                // `--overwrite` brings back what a hand edit had taken away.
                if overwrites && came.is_some_and(|came| cell.spared.contains(&came)) {
                    cell.undone.extend(came);
                }
                written.extend(came);
            }
            // Taking a repair back is a repair too, whoever does it.
            let is_repair = cell.quarantined
                && (!matches!(action, Action::Restore { .. })
                    || (undoes && cell.repairs.contains(field)));
            if is_repair {
                cell.repairs.insert(field.into());
            }
            cell.editors.insert(field.into(), (!is_repair).then(|| id.clone()));
        }
        ensure(written.len() < 2, || {
            format!("promise 1: {written:?} are written on {name} together")
        })?;
        for number in written {
            // What was reverted in one ring is due again in another.
            let may_repeat = !matches!(action, Action::Update(_)) || cell.own.contains("moved");
            let again = may_repeat && cell.undone.remove(&number);
            ensure(cell.got.insert(number) || again, || {
                format!("promise 8: {number} is written on {name} twice")
            })?;
            self.saw
                .extend(matches!(action, Action::Unpin(_)).then_some("a replay after an unpin"));
            if matches!(action, Action::Restore { .. }) {
                let replayed = self.replayed.entry(id.clone()).or_default();
                replayed.insert(name.clone());
                self.saw.insert("a replay");
                self.saw.extend((replayed.len() > 1).then_some("a replay for each of two apps"));
            }
        }
        // A move that is cancelled halfway leaves the cell with changes of the other ring.
        cell.own.extend(matches!(action, Action::MoveCell { .. }).then(|| "moved".to_owned()));
        cell.set_model(model);
        cell.staged.clear();
        Ok(())
    }

    /// Promise 3: a change is done only when every cell that exists then has it.
    pub fn has_ended(&mut self, id: &ChangeId, action: &Action, state: EndState) -> Verdict {
        if let (Action::Revert(revert), EndState::Cancelled) = (action, state) {
            self.uneven.extend(self.asked[&revert.of].places());
        }
        self.is_overtaken_only_by_what_passed(id, state)?;
        self.shared_write_has_ended(id, state)?;
        if let (Action::Revert(revert), EndState::Done) = (action, state) {
            self.shared_write_is_gone(revert)?;
        }
        let Some(asked) = self.asked.get(id).filter(|asked| !asked.ordinary) else { return Ok(()) };
        if state == EndState::Superseded {
            self.saw.insert("a superseded change");
            self.overtaken.extend(asked.places());
        }
        // Only a change that is done counts as opened to the tiers that nobody promoted it to.
        let stays_low = (asked.only && asked.max_tier < 100)
            || (state == EndState::Superseded && asked.reach.values().any(|tier| *tier < 100));
        // Nor has a ring passed a change if a younger one replaced a part of it before it had soaked.
        let is_cut_short = state == EndState::Superseded
            && asked.fields.len() > 1
            && self
                .cells
                .values()
                .any(|cell| cell.got.contains(&asked.number) && !cell.shows(asked));
        self.uneven.extend(asked.places().filter(|_| is_cut_short));
        let whole_rings =
            asked.cells.is_empty() && asked.targets.is_none() && asked.tag.is_none() && !stays_low;
        self.uneven.extend(asked.places().filter(|_| !whole_rings || state == EndState::Cancelled));
        let is_by_ring = asked.only || !asked.reach.contains_key(&0) || asked.rings.is_some();
        self.by_ring.extend(asked.places().filter(|_| is_by_ring));
        let finished =
            matches!(state, EndState::Done | EndState::Superseded) && !self.reverted.contains(id);
        let passed_by =
            |cell: &Watched| cell.kept_from.contains(&asked.number) && !cell.shows(asked);
        if finished && self.cells.values().any(passed_by) {
            self.saw.insert("a change that passed a pinned cell by");
        }
        let mut lacking = self.cells.iter().filter(|(name, cell)| {
            let kept = cell.caught_up && asked.fields.iter().any(|field| cell.own.contains(*field));
            finished
                && !cell.is_aside(asked)
                && asked.is_for(name, cell)
                && !cell.has(asked)
                && !cell.got.contains(&asked.number)
                && !kept
                && !cell.spared.contains(&asked.number)
                && asked
                    .fields
                    .iter()
                    .all(|field| !cell.merged.contains_key(&cell.model[field].to_string()))
        });
        lacking.next().map_or(Ok(()), |(name, _)| {
            Err(format!("promise 3: {} is {state}, and {name} lacks it", id.short()))
        })
    }

    /// Once all has drained, every cell runs its model, and one that caught up is like its ring.
    pub fn all_is_settled(&mut self, world: &World) -> Verdict {
        self.readers_are_settled()?;
        self.whole_files_are_settled(world)?;
        for (name, cell) in &self.cells {
            ensure(cell.live == cell.model && !cell.is_new, || {
                format!("drains: {name} runs {}, not {}", cell.live, cell.model)
            })?;
            ensure(world.fleet.get(name).is_some_and(|target| !target.quarantined), || {
                format!("drains: {name} is still in quarantine")
            })?;
            let steady = self
                .cells
                .iter()
                .filter_map(|(other, peer)| (other.app == name.app).then_some(peer))
                .filter(|peer| peer.ring == cell.ring && !peer.caught_up && peer.own.is_empty());
            let steady: Vec<_> = steady.filter(|_| cell.caught_up).collect();
            for field in FIELDS {
                let as_set = |model: &Value| {
                    model[field]
                        .as_array()
                        .map_or(
                            vec![
                                model[field]
                                    .to_string()
                                    .replace("\"000\"", "\"0\"")
                                    .replace("\"00\"", "\"0\""),
                            ],
                            |list| list.iter().map(Value::to_string).collect(),
                        )
                        .into_iter()
                        .collect::<BTreeSet<_>>()
                };
                let values: BTreeSet<_> = steady.iter().map(|peer| as_set(&peer.model)).collect();
                let place = (name.app.clone(), field);
                let was_banned = |peer: &&Watched| {
                    !numbers(&peer.model[field]).is_disjoint(&self.holds.once_banned)
                };
                let own = cell.own.contains(field)
                    || steady.iter().any(was_banned)
                    || self.uneven.contains(&place)
                    || (cell.own.contains("moved") && self.by_ring.contains(&place));
                if values.len() == 1 && !own {
                    ensure(values.contains(&as_set(&cell.model)), || {
                        format!(
                            "catches up: {name} is {}, and its ring {}",
                            cell.model, steady[0].model
                        )
                    })?;
                    self.saw.insert("a cell that caught up with its ring");
                }
            }
        }
        Ok(())
    }
}
