//! How large a fleet may be. Past these, a pattern has almost surely taken in more than was meant.

use crate::error::{Error, Result};

pub const MOST_MODELS: usize = 500_000;
pub const MOST_CELLS: usize = 100_000;
pub const MOST_APPS: usize = 5_000;

/// `things` is a plural.
pub fn require_at_most(most: usize, found: usize, things: &str) -> Result<()> {
    if found <= most {
        return Ok(());
    }
    Err(Error::refused(format!("the fleet has more than the limit of {most} {things}"))
        .hint("narrow `fleet.models`, add to `fleet.exclude`, or split the fleet into two configs"))
}
