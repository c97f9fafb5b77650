//! Keeps the ledger and the other records true as cells are edited, added, renamed and removed.
//!
//! Both a person's request and the engine's events come through here.

pub mod baselines;
pub mod end;
pub mod known_files;
pub mod ledger;
pub mod missed;
pub mod pin_records;
pub mod roster;
