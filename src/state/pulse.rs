//! What only the engine knows. It is never on main: it rides on the lease, and lies in the engine's
//! own clone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Change, ChangeId};
use crate::error::Error;
use crate::fleet::TargetId;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pulse {
    pub host: Option<String>,
    pub refusals: BTreeMap<ChangeId, StepRefusal>,
    /// By number.
    pub turned_away: BTreeMap<u64, TurnedAway>,
    /// What keeps the engine itself from working, such as a push that is rejected.
    pub trouble: Option<Problem>,
    /// The latest on each cell whose step has not passed on main. Those that run come first.
    pub jobs: Vec<LatestJob>,
}

/// Why the engine did not start a change's next step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepRefusal {
    /// How many steps had started. Once another has, the refusal is over.
    pub steps: u32,
    #[serde(flatten)]
    pub problem: Problem,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub message: String,
    pub hints: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LatestJob {
    pub change: ChangeId,
    pub target: TargetId,
    /// `None` is the checks.
    pub stage: Option<String>,
    pub has_passed: bool,
}

/// An MR that the engine would not merge, or could not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnedAway {
    pub head: String,
    pub why: String,
}

/// The last that was seen of an engine. By default, none has ever run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LastEngine {
    pub life: Life,
    pub at: Option<jiff::Timestamp>,
    pub pulse: Pulse,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Life {
    Running,
    #[default]
    Exited,
    /// It fell silent without saying that it had finished.
    Lost,
}

impl LastEngine {
    /// Why the engine refused the change, if that still stands where it was refused.
    pub fn refusal(&self, change: &Change) -> Option<Error> {
        let StepRefusal { steps, problem } = self.pulse.refusals.get(&change.id)?;
        let again = (self.life != Life::Running)
            .then_some("the last engine found this; `ringctl run` tries again");
        (*steps == change.progress.steps)
            .then(|| Error::refused(&problem.message).hints(problem.hints.clone()).hints(again))
    }

    /// Why the engine did not merge the change's MR, unless that has been pushed to since.
    pub fn turned_away(&self, change: &Change) -> Option<&str> {
        let review = change.progress.review.as_ref()?;
        let TurnedAway { head, why } = self.pulse.turned_away.get(&review.number)?;
        (*head == review.head).then_some(why)
    }

    /// The same without what changes from one second to the next.
    pub fn outline(&self) -> Self {
        Self { life: self.life, at: None, pulse: Pulse { jobs: Vec::new(), ..self.pulse.clone() } }
    }
}
