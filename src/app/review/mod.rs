//! Changes that go through a forge: one MR each, from the asking to the last ring.
//!
//! A person's side is `propose` and `steer`. The engine's side is the `Desk`, which polls open MRs
//! through a `Board`, offers the approved ones to the planner, and merges at their turn. Whether
//! an MR may merge is asked afresh just before the merge; all that is remembered is a hint.

mod board;
mod description;
mod desk;
pub mod job;
mod link;
pub mod lookup;

pub mod planner;
pub mod propose;
mod reading;
mod reverts;
pub mod steer;
mod sticky;
mod survey;

pub use self::desk::{Desk, Sequel};
pub use self::link::Link;
