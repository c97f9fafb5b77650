//! What a person can do about a change that has stopped on a cell.

use crate::error::Hint;
use crate::fleet::TargetId;
use crate::request::quote;
use crate::state::{Change, World};

/// What a person can do about a change that has stopped on this cell. Each would be accepted.
pub fn ways_out(world: &World, change: &Change, target: &TargetId) -> Vec<Hint> {
    let short = change.id.short();
    if let Some(revert) = world.reverts_in_review.get(&change.id) {
        return vec![Hint::command("its revert is in review", "show", revert.id.short())];
    }
    let go_on = match (change.progress.failures.is_empty(), change.progress.paused) {
        (false, _) => Hint::command("once the cause is mended", "retry", short),
        (true, Some(_)) => Hint::command("finish it there", "resume", short),
        (true, None) => Hint::command("finish it there", "run", ""),
    };
    let take_back =
        change.action().is_revertible().then(|| Hint::command("to take it back", "revert", short));
    let set_aside = match world.quarantines.contains_key(&target.cell) {
        true => Hint::command("to give it up", "cancel", short),
        false => {
            let rest = format!("{} --reason TEXT", quote(&target.cell));
            Hint::command("to go on without the cell", "quarantine", rest)
        }
    };
    [go_on].into_iter().chain(take_back).chain([set_aside]).collect()
}
