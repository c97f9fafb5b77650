//! Where a change stands, and each way in which that changes. A pause and failures lie beside it.

use serde::{Deserialize, Serialize};

use super::stored::is_default;
use crate::config::RingName;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredStand", into = "StoredStand")]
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
struct StoredStand {
    #[serde(default, skip_serializing_if = "is_default")]
    stepping: Option<RingName>,
    #[serde(default, skip_serializing_if = "is_default")]
    holding: Option<RingName>,
}

impl From<StoredStand> for Stand {
    fn from(StoredStand { stepping, holding }: StoredStand) -> Self {
        match (stepping, holding) {
            (Some(ring), holding) => Self::Stepping { ring, claims: holding.is_some() },
            (None, holding) => holding.map_or(Self::Free, Self::Holding),
        }
    }
}

impl From<Stand> for StoredStand {
    fn from(stand: Stand) -> Self {
        Self { stepping: stand.stepping().cloned(), holding: stand.holding().cloned() }
    }
}

impl Stand {
    pub(super) fn stepping(&self) -> Option<&RingName> {
        if let Self::Stepping { ring, .. } = self { Some(ring) } else { None }
    }

    pub(super) fn holding(&self) -> Option<&RingName> {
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
