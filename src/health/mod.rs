//! Whether what a check saw means that a cell is healthy.

pub mod conditions;
pub mod fill;
pub mod kubernetes;
pub mod prometheus;

/// What one look at a cell shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Healthy,
    Failed(String),
    /// Neither yet: what is missing, and what was seen.
    Undecided(String),
}
