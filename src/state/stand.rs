//! Where a change stands, and each way in which that changes. A pause and failures lie beside it.

use serde::{Deserialize, Serialize};

use super::stored::is_default;
use super::{Ending, Pause, Progress, Timers, VisitState};
use crate::config::RingName;
use crate::fleet::TargetId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub(super) enum Stand {
    /// It is between rings, and claims none.
    #[default]
    Free,
    /// A step has started and not yet ended. One in quarantine claims no ring.
    Stepping { ring: RingName, claims: bool },
    /// It keeps the ring through a wait or a soak.
    Holding(RingName),
}

#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(default, skip_serializing_if = "is_default")]
    stepping: Option<RingName>,
    #[serde(default, skip_serializing_if = "is_default")]
    holding: Option<RingName>,
}

impl From<Stored> for Stand {
    fn from(Stored { stepping, holding }: Stored) -> Self {
        match (stepping, holding) {
            (Some(ring), holding) => Self::Stepping { ring, claims: holding.is_some() },
            (None, holding) => holding.map_or(Self::Free, Self::Holding),
        }
    }
}

impl From<Stand> for Stored {
    fn from(stand: Stand) -> Self {
        Self { stepping: stand.stepping().cloned(), holding: stand.holding().cloned() }
    }
}

impl Stand {
    fn stepping(&self) -> Option<&RingName> {
        if let Self::Stepping { ring, .. } = self { Some(ring) } else { None }
    }

    fn holding(&self) -> Option<&RingName> {
        match self {
            Self::Stepping { ring, claims: true } | Self::Holding(ring) => Some(ring),
            Self::Stepping { .. } | Self::Free => None,
        }
    }

    pub(super) fn ring_mut(&mut self) -> Option<&mut RingName> {
        match self {
            Self::Stepping { ring, .. } | Self::Holding(ring) => Some(ring),
            Self::Free => None,
        }
    }
}

impl Progress {
    /// The ring of the step that has started and not yet ended.
    pub fn stepping(&self) -> Option<&RingName> {
        self.stand.stepping()
    }

    /// The ring that it claims.
    pub fn holding(&self) -> Option<&RingName> {
        self.stand.holding()
    }

    /// Returns the step's number.
    pub fn start_step(&mut self, ring: &RingName, claims: bool) -> u32 {
        self.stand = Stand::Stepping { ring: ring.clone(), claims };
        (self.unhealthy, self.awaited) = (None, None);
        self.steps += 1;
        self.steps
    }

    /// With `keeps`, its claim lasts through the timers.
    pub fn end_step(&mut self, timers: Option<Timers>, keeps: bool) {
        if let Stand::Stepping { ring, claims } = std::mem::take(&mut self.stand) {
            self.timers.extend(timers.map(|timers| (ring.clone(), timers)));
            if claims && keeps {
                self.stand = Stand::Holding(ring);
            }
        }
    }

    /// Gives up its claim, and returns the ring. A step that has started stays open.
    pub fn let_go(&mut self) -> Option<RingName> {
        let held = self.holding().cloned();
        self.stand = self
            .stepping()
            .map_or(Stand::Free, |ring| Stand::Stepping { ring: ring.clone(), claims: false });
        held
    }

    pub fn pause(&mut self) {
        self.paused = Some(Pause::default());
        if self.stepping().is_none() {
            self.let_go();
        }
    }

    pub fn resume(&mut self) {
        self.paused = None;
    }

    /// Starts the failed visits again, even if it is paused.
    pub fn retry(&mut self, failed: &[TargetId]) {
        self.failures.clear();
        let mut stepping = self.stepping().cloned();
        for target in failed {
            if let Some(visit) = self.visits.edit(target) {
                visit.state = VisitState::Started;
                visit.retries += 1;
                stepping.get_or_insert(visit.ring.clone());
            }
        }
        if let Some(ring) = stepping {
            self.stand = Stand::Stepping { ring, claims: true };
        }
        if let Some(pause) = &mut self.paused {
            pause.through_step = pause.through_step.max(self.steps);
        }
    }

    pub fn end(&mut self, ending: Ending) {
        (self.stand, self.paused, self.unhealthy) = (Stand::Free, None, None);
        self.timers.clear();
        self.backlog.clear();
        self.canaries.clear();
        self.awaited = None;
        self.ended = Some(ending);
    }
}
