//! Every decision, as pure functions of a `World`.
//!
//! `decide` answers a person. `expand` turns a change into tasks. `plan` says what is due and why
//! the rest waits. `record` turns what happened into the next commit.

mod accounts;
mod admit;
pub mod apps;
pub mod arrival;
pub mod bans;
mod calendar;
pub mod canaries;
pub mod catch_up;
pub mod copy;
pub mod decide;
pub mod drift;
mod editing;
pub mod ending;
pub mod event;
mod expand;
mod failure;
pub mod faults;
pub mod forecast;
pub mod freezes;
pub mod from_commit;
pub mod gates;
pub mod hand_edits;
pub mod health;
mod holdups;
pub mod jobs;
pub mod kind;
mod lane;
mod left_out;
pub mod lens;
pub mod lost_stops;
mod membership;
pub mod merge;
mod naming;
mod notices;
pub mod observed;
pub mod offer;
mod ordinary;
pub mod overtaking;
pub mod parts;
pub mod perform;
pub mod pins;
pub mod plan;
mod policy;
pub mod preview;
pub mod problems;
pub mod promote;
pub mod record;
pub mod rendered;
pub mod repairs;
pub mod review;
mod roster;
mod schedule;
mod selectors;
mod shared;
#[cfg(test)]
mod simulator;
mod start;
pub mod steer;
mod substrings;
pub mod summary;
pub mod taken_back;
pub mod tally;
pub mod task;
mod undo;
mod unique;
pub mod waiting;
pub mod watch;
pub mod witness;

pub use expand::expand;

/// The actor of what the engine does by itself.
pub const ENGINE: &str = "ringctl";
