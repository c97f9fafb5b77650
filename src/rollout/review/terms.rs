//! What a reviewer approves besides the edits, in words.

use crate::state::{Intent, Priority, Update};
use crate::words::names;

const LONGEST_REASON: usize = 300;

/// All that an approval covers besides the edits.
pub fn terms(intent: &Intent) -> Vec<String> {
    let mut terms = privileges(intent);
    terms.extend(intent.after.as_ref().map(|id| format!("it comes after {id}")));
    terms.extend(intent.action.update().map(reach));
    terms
}

/// What lets it go sooner or later than its turn.
pub fn privileges(intent: &Intent) -> Vec<String> {
    let Intent { priority, override_freeze, start, .. } = intent;
    let priority =
        (*priority != Priority::default()).then(|| format!("it has {priority} priority"));
    let overrides = override_freeze.as_ref().map(|reason| {
        let reason: String = reason.chars().take(LONGEST_REASON).collect();
        format!("it overrides windows, and the freezes in force when it was asked for: {reason}")
    });
    let start = start.map(|start| format!("it starts no earlier than {start:.0}"));
    [priority, overrides, start].into_iter().flatten().collect()
}

fn reach(update: &Update) -> String {
    let mut text = format!("it starts in ring {}", update.ring);
    match update.through.as_ref().filter(|last| **last != update.ring) {
        Some(last) if &**last == "all" => text += " and goes through every ring with no promotion",
        Some(last) => text += &format!(" and goes through ring {last} with no promotion"),
        None => {}
    }
    text.extend(update.max_tier.map(|tier| format!(", up to tier {tier}")));
    if !update.cells.is_empty() {
        text += &format!(", only on {}", names(&update.cells));
    }
    text.extend(update.tag.as_ref().map(|tag| format!(", only on cells tagged {tag}")));
    if !update.having.is_empty() {
        let paths: Vec<_> = update.having.keys().map(ToString::to_string).collect();
        text += &format!(", only on cells that are chosen by {}", names(&paths));
    }
    text + if update.only { ", and ends there" } else { "; a promotion needs no second review" }
}
