//! Every decision, as pure functions of a `World`.
//!
//! [`decide`] answers a person. [`expand`] turns a change into tasks, and [`edit`] carries one out
//! in memory. [`plan`] says what is due and why the rest waits. [`record`] turns what happened into
//! the next commit. docs/architecture.md follows one change through them.

pub mod bookkeeping;
pub mod cell;
pub mod decide;
pub mod edit;
pub mod expand;
pub mod plan;
pub mod policy;
pub mod query;
pub mod record;
pub mod review;
pub mod stops;
pub mod summary;
pub mod task;

/// The actor of what the engine does by itself.
pub const ENGINE: &str = "ringctl";
