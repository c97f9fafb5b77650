//! The queue as one person finds it now: main, the changes in review, and why each waits.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::error::Result;
use crate::request::Actor;
use crate::rollout::plan::act::Plan;
use crate::rollout::plan::observed::Observed;
use crate::rollout::plan::plan;
use crate::rollout::review::Hold;
use crate::state::{ChangeId, World};

pub struct Outlook {
    pub world: World,
    pub plan: Plan,
    /// What holds back each open MR that the forge was asked about. `None`: only its turn.
    pub holds: BTreeMap<ChangeId, Option<Hold>>,
    /// Who is looking, if that is known. Advice is then what this person may do.
    pub reader: Option<Actor>,
    pub now: Timestamp,
}

impl Outlook {
    /// For a world whose queue is planned as it stands.
    pub fn of(world: &World, seen: &Observed, now: Timestamp) -> Result<Self> {
        Ok(Self::planned(world, plan(world, seen, now)?, now))
    }

    pub fn planned(world: &World, plan: Plan, now: Timestamp) -> Self {
        Self { world: world.clone(), plan, holds: BTreeMap::new(), reader: None, now }
    }

    /// Only the MRs that may merge are planned, as one that is never approved is in nobody's way.
    pub fn with_reviews(
        world: World,
        holds: BTreeMap<ChangeId, Option<Hold>>,
        now: Timestamp,
    ) -> Result<Self> {
        let mut queue = world.clone();
        queue.changes.retain(|id, change| {
            change.review_state() != Some(crate::state::ReviewState::Offered)
                || holds.get(id) == Some(&None)
        });
        let plan = plan(&queue, &Observed::default(), now)?;
        Ok(Self { world, plan, holds, reader: None, now })
    }
}
