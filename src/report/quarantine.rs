//! What a new quarantine means for the changes that were on the cell.

use super::words::clean;
use crate::fleet::{CellName, on_cell};
use crate::request::quote;
use crate::state::{VisitState, World};

pub fn text(world: &World, cell: &CellName) -> String {
    let mut lines = vec![format!("{cell} is in quarantine; no further stage starts on it")];
    let mut next = format!("when it is mended: ringctl restore {}", quote(cell));
    let visits = world.queue().into_iter().flat_map(|change| {
        on_cell(&change.progress.visits, cell).map(move |(_, visit)| (change, visit))
    });
    for (change, visit) in visits {
        let short = change.id.short();
        match visit.state {
            VisitState::Started => lines
                .push(format!("a stage of {short} may still be running there, and will finish")),
            VisitState::Failed if change.progress.failures.is_empty() => {
                lines.push(format!("{short} had failed there, and is free to go on"));
                if world.config.forge.is_none() {
                    next = "next: ringctl run".into();
                }
            }
            _ => {}
        }
    }
    lines.dedup();
    lines.push(next);
    lines.iter().map(|line| clean(line) + "\n").collect()
}
