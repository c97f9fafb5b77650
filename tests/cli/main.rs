//! The binary, driven as a user would.
#![cfg(test)]

mod by_hand;
mod checks;
mod edit;
mod edit_fleets;
mod environments;
mod faults;
mod flags;
mod forge;
mod formats;
mod generated;
mod hints;
mod incidents;
mod kit;
mod kubernetes;
mod layers;
mod layouts;
mod manual;
mod mock;
mod notify;
mod overtaking;
mod preview;
mod prometheus;
mod pty;
mod queue;
mod repository;
mod rolled_back;
mod rollout;
mod secrets;
mod stages;
mod stops;
mod terminal;
mod validators;
mod worker;
