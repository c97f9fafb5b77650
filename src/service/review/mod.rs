//! Changes that go through a forge: one MR each, from the asking to the last ring.
//!
//! A person's side is `propose` and `steer`. The engine's side is the `merge_queue`, which polls open
//! MRs, shows the approved ones to the scheduler as if they were queued, and merges each at its turn.
//! Whether an MR may merge is asked afresh just before the merge, so `poll_cache` only saves calls.

pub mod amend;
mod client;
mod description;
pub mod engine_account;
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
