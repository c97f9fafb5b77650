//! What an open MR's intent may be replaced with.
//!
//! A change is as old as its MR, whatever that holds. So an amendment is refused where it would
//! not do what the same request does as a new MR.

use std::sync::Arc;

use jiff::Timestamp;

use crate::error::{Error, Result};
use crate::rollout::expand::{apps, expand};
use crate::rollout::plan::windows;
use crate::state::{Change, Intent, ReviewState, World};

/// Returns the number of its MR.
pub fn require_an_open_update(change: &Change) -> Result<u64> {
    let short = change.id.short();
    let Some(review) =
        change.progress.review.as_ref().filter(|review| review.state == ReviewState::Offered)
    else {
        return Err(Error::refused(format!("{short} is on main, and can no longer be amended"))
            .hint("ask again without --amend: the younger change wins"));
    };
    if change.action().update().is_none() {
        return Err(Error::refused(format!(
            "{short} is a `{}`, and only an update can be amended",
            change.action().verb()
        ))
        .offer("to close its MR", "cancel", short));
    }
    Ok(review.number)
}

/// `old` with the intent that was `asked` for. `world` is main.
pub fn replace(world: &World, old: &Change, asked: &Intent, now: Timestamp) -> Result<Change> {
    let mut new = old.clone();
    new.intent = Arc::new(Intent {
        branch: old.intent.branch.clone(),
        key: old.intent.key.clone(),
        ..asked.clone()
    });
    let refused = |why: String| {
        Err(Error::refused(why)
            .hint(format!("`ringctl cancel {}`, and ask again without --amend", old.id.short())))
    };
    if asked.after.as_ref() == Some(&old.id) {
        return Err(Error::usage("a change cannot come after itself").hint("leave --after out"));
    }
    let expansion = expand(&new, world)?;
    if let Some(skipped) = expansion.skipped.iter().find(|skipped| skipped.why.is_overtaken()) {
        return refused(format!(
            "its fields have been written on {} since its MR was opened, and that would win",
            skipped.target
        ));
    }
    let apps = apps::of(world, &new);
    let is_frozen = |ring| windows::freeze(world, &new, ring, &apps, now).is_some();
    if asked.override_freeze.is_some() && (0..world.config.rings.len()).any(is_frozen) {
        return refused("an MR cannot override a freeze that began after it was opened".into());
    }
    Ok(new)
}
