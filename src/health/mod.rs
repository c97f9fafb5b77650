//! Whether what a check saw means that a cell is healthy.

pub mod compare;
#[cfg(test)]
mod compare_trials;
pub mod conditions;
pub mod fill;
pub mod known_kinds;
pub mod kubernetes;
pub mod one_look;
pub mod prometheus;
pub mod streak;

/// What one look at a cell shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Healthy,
    Failed(String),
    /// Neither yet: what is missing, and what was seen.
    Undecided(String),
}
