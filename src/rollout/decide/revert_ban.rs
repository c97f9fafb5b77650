//! Which values `revert --ban` bans.

use std::collections::BTreeSet;

use crate::document::SourceText;
use crate::error::{Error, Result};
use crate::fleet::TargetId;
use crate::rollout::cell::view::CellView;
use crate::rollout::edit::cell_edit::edit_cell;
use crate::rollout::expand::expand_and;
use crate::rollout::task::Task;
use crate::state::{Ban, Change, FileWrite, World};

/// For `revert --ban`: the values that the change has written, or would write further out, less
/// any that the revert has to bring back.
pub fn of_change(world: &World, change: &Change) -> Result<Vec<Ban>> {
    let ahead = |view: &CellView<'_>, task: &Task| {
        Some((task.target.name.clone(), edit_cell(view, change, task).ok()?.writes))
    };
    let ahead =
        change.progress.ended.is_none().then(|| expand_and(change, world, ahead)).transpose()?;
    let ahead: Vec<_> = ahead.into_iter().flat_map(|(_, each)| each).flatten().collect();
    let behind = || change.progress.visits.iter().map(|(name, visit)| (name, &visit.writes));
    let values = |(name, writes): (&TargetId, &Vec<FileWrite>),
                  side: fn(&FileWrite) -> &Option<SourceText>| {
        let own =
            writes.iter().filter(|wrote| wrote.write.changes() && wrote.write.place.is_value());
        Vec::from_iter(own.filter_map(|wrote| {
            let (path, value) = (wrote.write.place.path.clone(), side(wrote).as_ref()?);
            // A shown string has its line breaks escaped.
            let value = value.value().as_str().map_or_else(|| value.show(), str::to_owned);
            let shared = world
                .fleet
                .get(name)
                .and_then(|target| world.fleet.shared_file(target, &wrote.file));
            let is_for_all = shared.is_some_and(|(_, readers)| readers.app.is_none());
            Some(Ban { app: world.fleet.shown(&name.app).filter(|_| !is_for_all), path, value })
        }))
    };
    let all = behind().chain(ahead.iter().map(|(name, writes)| (name, writes)));
    let written: BTreeSet<_> =
        all.flat_map(|item| values(item, |wrote| &wrote.write.after)).collect();
    let earlier: BTreeSet<_> =
        behind().flat_map(|item| values(item, |wrote| &wrote.write.before)).collect();
    let bans: Vec<_> = written.difference(&earlier).cloned().collect();
    if bans.is_empty() {
        return Err(Error::refused(format!(
            "{} has written no value that could be banned",
            change.id.short()
        ))
        .hint("revert it without --ban, and name the value with `ringctl ban PATH VALUE`"));
    }
    Ok(bans)
}
