//! A gate that waits for an image or for the end of an incident, and the judge that nothing is
//! written before it has passed.

use std::collections::BTreeSet;

use serde_json::Value;

use super::promises::ensure;
use super::setting::{FIELDS, as_seen};
use super::shared::numbers;
use super::witness::Witness;
use super::{Story, Verdict};
use crate::fleet::TargetId;
use crate::request::{Promotion, Steer};
use crate::rollout::plan::prospect::Prospect;
use crate::state::{Action, ChangeId, World};

pub const GATE: &str = "open";

#[derive(Default)]
pub struct Gates {
    /// It is closed to every step.
    incident: bool,
    /// It is closed to a model that would hold one of these numbers.
    missing: BTreeSet<u64>,
    /// The models that it has passed, for each change, since it last was closed to that change.
    passed: BTreeSet<(ChangeId, TargetId, String)>,
    /// The changes that a person has let past it.
    pub waived: BTreeSet<ChangeId>,
}

impl Gates {
    pub fn open(&mut self) {
        (self.incident, self.missing) = Default::default();
    }
}

impl Witness {
    /// Before the change `id` writes on the target. `model` is what that will be, if it is edited.
    pub fn gate_has_passed(
        &mut self,
        world: &World,
        id: &ChangeId,
        name: &TargetId,
        model: Option<&Value>,
    ) -> Verdict {
        let ring = world.config.ring_name(self.cells[name].ring);
        let gate = world.config.checks.iter().find(|check| check.name == GATE);
        if !gate.is_some_and(|gate| gate.rings.as_ref().is_none_or(|all| all.contains(ring))) {
            return Ok(());
        }
        let model = model.map(Value::to_string);
        let has_passed = self.gates.passed.iter().any(|(change, target, seen)| {
            (change, target) == (id, name) && model.as_ref().is_none_or(|model| model == seen)
        });
        self.saw.insert(if has_passed {
            "a step after its gate"
        } else {
            "a gate that was passed by hand"
        });
        ensure(has_passed || self.gates.waived.contains(id), || {
            format!("gate: {} writes on {name} before its gate has passed", id.short())
        })
    }

    /// Whether the edit of a model is one that gates guard: all but taking a change back.
    pub fn is_gated(&self, action: &Action, name: &TargetId, model: &Value) -> bool {
        let old = &self.cells[name].model;
        let is_reverted =
            |item: &u64| self.reverted.iter().any(|id| self.asked[id].number == *item);
        let takes_back = FIELDS
            .iter()
            .any(|field| numbers(&old[field]).difference(&numbers(&model[field])).any(is_reverted));
        match action {
            Action::Revert(_) => false,
            Action::Restore { .. } | Action::Unpin(_) => !takes_back,
            _ => true,
        }
    }
}

impl Story {
    pub fn a_gate_closes_or_opens(&mut self) -> Verdict {
        match (self.dice.u8(..6), self.change()) {
            (0, _) => self.witness.gates.incident = true,
            (1..=2, _) => {
                let number = self.witness.number;
                self.witness.gates.missing.extend([number, number + 1]);
            }
            (3, Some(id)) => {
                let pass = vec![GATE.into()];
                self.steer(&id, Steer::Promote(Promotion { pass, ..Promotion::default() }))?;
            }
            _ => self.witness.gates.open(),
        }
        Ok(())
    }

    /// The first target that the gate is closed for.
    pub fn gate_answers(&mut self, id: &ChangeId, prospect: &Prospect) -> Option<TargetId> {
        let gates = &mut self.witness.gates;
        let models = prospect.targets.iter().map(|gated| {
            let model = self.engine.world.fleet.model(&gated.target).ok();
            let model = model.and_then(|model| serde_json::from_slice(&model.bytes).ok());
            (gated.target.name.clone(), model.as_ref().map(as_seen).unwrap_or_default())
        });
        let models: Vec<_> = models.collect();
        let lacks = |model: &Value| {
            FIELDS.iter().any(|field| !numbers(&model[field]).is_disjoint(&gates.missing))
        };
        let closed = models.iter().find(|(_, model)| gates.incident || lacks(model));
        let Some((target, _)) = closed.cloned() else {
            let each =
                models.into_iter().map(|(name, model)| (id.clone(), name, model.to_string()));
            gates.passed.extend(each);
            return None;
        };
        gates.passed.retain(|(change, ..)| change != id);
        self.witness.saw.insert("a closed gate");
        Some(target)
    }
}
