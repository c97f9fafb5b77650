//! Blips and regressions, and the judges that each holds a change back and neither fails it.

use std::collections::BTreeSet;

use super::promises::ensure;
use super::{Story, Verdict};
use crate::rollout::plan::event::Event;
use crate::rollout::plan::probe::Probe;
use crate::rollout::policy::Policy;
use crate::rollout::task::Pace;
use crate::state::{ChangeId, VisitState};

pub const COMPARISON: &str = "latency";

#[derive(Default)]
pub struct Metrics {
    pub is_drawn: bool,
    /// The changes whose comparison was past its margin when it was last made.
    regressed: BTreeSet<ChangeId>,
}

impl Story {
    /// Ends a probe in which every cell has passed by itself.
    pub fn every_cell_passes(&mut self, probe: &Probe) {
        let id = &probe.change;
        if !self.metrics.is_drawn || probe.before.is_some() {
            return self.engine.answer(id, probe.when(), None);
        }
        let stays = self.metrics.regressed.remove(id) && self.dice.bool();
        if !probe.comparisons.is_empty() && (stays || self.one_in(6)) {
            self.metrics.regressed.insert(id.clone());
            self.engine.regress(id);
        } else {
            self.engine.answer(id, probe.when(), None);
        }
        // Another change's checks see one of the same cells in trouble, just after this answer.
        if let Some(name) = self.pick(&probe.targets).filter(|_| self.one_in(4)) {
            self.engine.blip(&name);
            self.witness.saw.insert("a blip");
        }
    }

    pub fn it_compares_with_untouched_cells(&self, probe: &Probe) -> Verdict {
        let change = self.engine.world.change(&probe.change).unwrap();
        let mut others = probe.comparisons.iter().flat_map(|comparison| &comparison.others);
        let touched = others.find(|name| change.visit(name).is_some());
        ensure(touched.is_none(), || format!("health: {touched:?} is compared with itself"))
    }

    pub fn health_allows(&mut self, event: &Event) -> Verdict {
        let (world, seen, id) = (&self.engine.world, &self.engine.seen, event.change());
        let Some(change) = world.changes.get(id) else { return Ok(()) };
        match event {
            Event::Failed { failure, .. } => {
                ensure(failure.what != format!("check {COMPARISON}"), || {
                    format!("health: a comparison fails {}", id.short())
                })
            }
            Event::Checked { sick: Some(sick), .. } if sick.is_comparison => {
                self.witness.saw.insert("a regression");
                Ok(())
            }
            Event::Start { .. } if Policy::of(change).pace == Pace::Rings => {
                let behind = change.visits_in(VisitState::Passed).map(|(name, _)| name);
                let behind = Vec::from_iter(behind.filter(|name| {
                    world.fleet.get(name).is_some_and(|target| !target.quarantined)
                        && world.ledger.pending(name).is_none()
                        && !seen.is_running(name)
                }));
                let hidden = change.progress.unhealthy.as_ref().filter(|sick| {
                    world.fleet.get(&sick.cell).is_some_and(|target| !target.quarantined)
                        && world.ledger.pending(&sick.cell).is_some()
                });
                ensure(hidden.is_none(), || {
                    format!("health: another change's step hides {hidden:?}")
                })?;
                let bad = seen.bad_looks.iter().find(|(name, _)| behind.contains(&name));
                ensure(bad.is_none(), || {
                    format!("health: a step starts after the bad look {bad:?}")
                })?;
                ensure(!self.metrics.regressed.remove(id) || behind.is_empty(), || {
                    format!("health: {} takes a step past its regression", id.short())
                })
            }
            _ => Ok(()),
        }
    }
}
