//! Stored state names rings, and follows those that `formerly` says were renamed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Action, Change};
use crate::config::{Config, RingName};
use crate::error::Error;

/// Gives rings their present names, and collects the names that no ring has or had.
pub(super) struct Renamer<'a> {
    config: &'a Config,
    pub unknown: BTreeSet<RingName>,
}

impl<'a> Renamer<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self { config, unknown: BTreeSet::new() }
    }

    pub fn ring(&mut self, name: &mut RingName) {
        match self.config.ring(name) {
            Ok(ring) => name.clone_from(self.config.ring_name(ring)),
            Err(_) if &**name == "all" => {}
            Err(_) => drop(self.unknown.insert(name.clone())),
        }
    }

    fn renamed(&mut self, mut name: RingName) -> RingName {
        self.ring(&mut name);
        name
    }

    fn keys<T>(&mut self, by_ring: &mut BTreeMap<RingName, T>) {
        let each = std::mem::take(by_ring).into_iter();
        *by_ring = each.map(|(name, value)| (self.renamed(name), value)).collect();
    }

    pub fn action(&mut self, action: &mut Action) {
        let (first, second) = match action {
            Action::Update(update) => {
                update.parts.rings_mut().for_each(|name| self.ring(name));
                (Some(&mut update.ring), update.through.as_mut())
            }
            Action::Revert(revert) => (revert.ring.as_mut(), None),
            Action::AddCell { ring, .. } | Action::MoveCell { ring, .. } => (Some(ring), None),
            Action::Freeze { ring, .. } | Action::Unfreeze { ring, .. } => (ring.as_mut(), None),
            Action::Restore { .. }
            | Action::Reconcile { .. }
            | Action::RemoveCell { .. }
            | Action::Merge(_)
            | Action::Pin { .. }
            | Action::Unpin(_)
            | Action::Ban { .. }
            | Action::Unban { .. }
            | Action::Quarantine { .. } => (None, None),
        };
        first.into_iter().chain(second).for_each(|name| self.ring(name));
    }

    pub fn change(&mut self, change: &mut Change) {
        self.action(&mut Arc::make_mut(&mut change.intent).action);
        let progress = &mut change.progress;
        self.keys(&mut progress.promoted);
        self.keys(&mut progress.timers);
        self.keys(&mut progress.given_up);
        self.keys(&mut progress.canaries);
        let waived = std::mem::take(&mut progress.waived).into_iter();
        progress.waived = waived.map(|(name, tier)| (self.renamed(name), tier)).collect();
        let accepted = std::mem::take(&mut progress.accepted).into_iter();
        progress.accepted = accepted.map(|(name, with)| (self.renamed(name), with)).collect();
        let reverted = progress.reverts.values_mut().filter_map(|revert| revert.ring.as_mut());
        for name in reverted.chain(progress.stand.ring_mut()) {
            self.ring(name);
        }
        for visit in progress.visits.values_mut() {
            let name = self.renamed(visit.ring.clone());
            let parts_of = visit.parts_of.clone().map(|name| self.renamed(name));
            if name != visit.ring || parts_of != visit.parts_of {
                let visit = Arc::make_mut(visit);
                (visit.ring, visit.parts_of) = (name, parts_of);
            }
        }
        if let Some(ended) = &mut progress.ended {
            self.keys(&mut ended.passed);
            self.keys(&mut ended.totals);
        }
    }
}

/// The error for stored state that names a ring which the config lacks.
pub fn unknown_ring(config: &Config, whose: &str, name: &RingName) -> Error {
    let line = format!("formerly = [{}]", toml_edit::Value::from(&**name));
    Error::refused(format!("{whose} names ring {name}, which {} does not have", config.file))
        .hint(format!("add this line to the [[ring]] that took its place: {line}"))
}
