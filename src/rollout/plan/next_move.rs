//! What the scheduler's rules look at, and what they answer.

use jiff::Timestamp;

use super::act::Act;
use super::event::Event;
use super::health::Health;
use super::observed::Observed;
use super::probe::Probe;
use super::waiting::Waiting;
use crate::error::Error;
use crate::fleet::TargetId;
use crate::rollout::task::{Lane, Task};
use crate::state::{Change, World};

/// One change, and all that the rules may know.
pub struct Situation<'a> {
    pub world: &'a World,
    pub change: &'a Change,
    pub seen: &'a Observed,
    pub now: Timestamp,
}

/// What one change would do next, if it had the fleet to itself.
pub enum NextMove {
    /// Something that needs no ring, such as recording a result.
    Act(Act),
    /// It waits, and claims nothing.
    Wait(Waiting, Option<Probe>),
    /// It is an ordinary MR that touches no cell.
    MergeWhenQuiet,
    /// It needs a ring, or a quarantined cell, which other changes may want too.
    InLane(Lane, Wish),
}

/// What a change wants a lane for.
pub enum Wish {
    /// To keep its ring through a wait or a soak, while the checks go on.
    Hold { waiting: Waiting, probe: Option<Probe> },
    /// To run the stages and checks of these targets, which have its edit.
    Finish { targets: Vec<TargetId> },
    /// To start a step, once the cells that it has passed are known to be healthy.
    Start { tasks: Vec<Task>, health: Health },
}

/// A rule either lets the next rule have its say, or decides the move. With `?`, a list of rules
/// reads from the top, and the first to decide wins.
pub type Rule<T = ()> = Result<T, Decided>;

pub struct Decided(pub Box<NextMove>);

impl From<NextMove> for Decided {
    fn from(next_move: NextMove) -> Self {
        Self(Box::new(next_move))
    }
}

impl From<Waiting> for Decided {
    fn from(waiting: Waiting) -> Self {
        NextMove::Wait(waiting, None).into()
    }
}

impl From<Act> for Decided {
    fn from(act: Act) -> Self {
        NextMove::Act(act).into()
    }
}

impl From<Event> for Decided {
    fn from(event: Event) -> Self {
        Act::Record(event).into()
    }
}

/// An error in planning blocks its own change and no other.
impl From<Error> for Decided {
    fn from(error: Error) -> Self {
        Waiting::Blocked(error).into()
    }
}

/// Decides on the move, if there is one.
pub fn decide_if(found: Option<impl Into<Decided>>) -> Rule {
    found.map_or(Ok(()), |found| Err(found.into()))
}
