//! Changes that go through a forge: one MR each, from the asking to the last ring.
//!
//! A person's side is `propose` and `steer`. The engine's side is the `Desk`, which polls open MRs
//! through a `Board`, offers the approved ones to the planner, and merges at their turn. Whether
//! an MR may merge is asked afresh just before the merge; all that is remembered is a hint.

mod client;
mod description;
mod fetch;
pub mod lookup;
mod merge_queue;
mod mr_comment;
pub mod mr_preview;
pub mod planner;
mod poll;
mod poll_cache;
pub mod propose;
mod reverts;
pub mod steer;

pub use self::client::ForgeClient;
pub use self::merge_queue::{AfterPoll, MergeQueue};
