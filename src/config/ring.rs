//! `[[ring]]`: which cells a ring holds, and how fast a change crosses it.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::duration::Duration;
use super::name::name;
use super::pattern::{Glob, Shared};
use crate::document::Path;
use crate::error::Error;

name! {
    /// A ring, as ringctl.toml names it.
    RingName
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ring {
    pub name: RingName,
    /// Its earlier names, so that freezes, changes and history follow a rename.
    #[serde(default)]
    #[schemars(with = "Option<Vec<RingName>>")]
    pub formerly: Vec<RingName>,
    /// Globs over cell names. The first ring that matches a cell has it.
    pub cells: Option<Vec<Glob>>,
    /// Globs over the cells that it does not take, though `cells` or `where` fits them.
    #[serde(default)]
    pub except: Vec<Glob>,
    /// Files that this ring's cells read, though their path does not say so.
    #[serde(default)]
    pub shared: Vec<Shared>,
    /// Fields that the ring's models hold.
    #[serde(default, rename = "where")]
    pub having: BTreeMap<Path, serde_json::Value>,
    /// Cumulative percentages of the ring, ending in 100.
    #[serde(default = "at_once", deserialize_with = "steps")]
    pub steps: Vec<u8>,
    #[serde(default)]
    pub order: CellOrder,
    /// Larger steps are split.
    pub max_step: Option<NonZeroUsize>,
    /// Between this ring's steps and tiers.
    #[serde(default = "five_minutes")]
    pub wait: Duration,
    /// How long the ring must stay healthy before the next ring starts.
    #[serde(default)]
    pub soak: Duration,
    #[serde(default)]
    pub on_failure: OnFailure,
    /// How many cells of this ring one change may quarantine.
    #[serde(default = "one")]
    pub max_failures: usize,
    #[serde(default)]
    pub untested: OnUntested,
    /// Who may open this ring. Left out, anyone with write access may.
    pub promoters: Option<Vec<String>>,
    /// Overrides `engine.parallel`.
    pub parallel: Option<NonZeroUsize>,
    /// Overrides `engine.skip_superseded`.
    pub skip_superseded: Option<bool>,
}

/// Which cells of a tier get a change first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CellOrder {
    #[default]
    Name,
    /// Those that together hold the most of the ring's settings.
    Varied,
}

/// What happens to a change that has only been tried together with another, which this ring lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnUntested {
    /// It goes on, and says so.
    #[default]
    Warn,
    /// It waits until the other has passed this ring, or for `promote --now`.
    Wait,
}

/// What the engine does when a cell fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnFailure {
    #[default]
    Halt,
    Revert,
    Quarantine,
}

impl Ring {
    /// Its name, and those that it had.
    pub fn names(&self) -> impl Iterator<Item = &RingName> {
        [&self.name].into_iter().chain(&self.formerly)
    }

    /// Whether `cells` or `where` says which cells it holds.
    pub fn selects(&self) -> bool {
        self.cells.is_some() || !self.having.is_empty()
    }
}

fn at_once() -> Vec<u8> {
    vec![100]
}

fn five_minutes() -> Duration {
    Duration::from_secs(300)
}

fn one() -> usize {
    1
}

fn steps<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    let steps = Vec::<u8>::deserialize(from)?;
    if steps.last() == Some(&100) && steps[0] > 0 && steps.is_sorted_by(|a, b| a < b) {
        return Ok(steps);
    }
    let error = Error::usage("steps must rise from above 0 and end in 100")
        .hint("they are cumulative percentages, such as [10, 25, 50, 100]");
    Err(de::Error::custom(error.into_serde()))
}
