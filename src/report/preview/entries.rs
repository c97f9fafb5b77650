//! Folds an app's cells that get the same edit in a ring into one entry, and marks the odd ones.

use std::collections::HashMap;

use super::{EntryReport, MOST_ENTRIES, RingPreview, WriteReport, a_change_of};
use crate::config::AppName;
use crate::rollout::edit::outcome::CellEdit;
use crate::rollout::query::previewed::Preview;
use crate::rollout::task::{Operation, Pace, Skip};
use crate::state::{EndState, FileWrite, Stages, World};
use crate::words::names;

pub fn entries(world: &World, preview: &Preview, ring: usize) -> Vec<EntryReport> {
    let mut entries: Vec<EntryReport> = Vec::new();
    let mut positions = HashMap::<(&AppName, &[FileWrite], Option<String>), usize>::new();
    let work = preview.work.iter().filter(|edit| edit.task.wave.ring == ring);
    let work = work
        .map(|edit| (&edit.task.target.name, &edit.writes[..], &edit.kept[..], note(world, edit)));
    let skipped =
        preview.skipped.iter().filter(|skipped| skipped.wave.ring == ring).map(|skipped| {
            let why = match &skipped.why {
                Skip::Quarantined => "in quarantine; `restore` catches up".to_owned(),
                Skip::Pinned => "pinned; `unpin` catches up".to_owned(),
                Skip::Filtered => "left out by the filters".to_owned(),
                Skip::Superseded(by) => {
                    format!(
                        "superseded by {}",
                        names(&Vec::from_iter(by.iter().map(|id| id.short())))
                    )
                }
                Skip::Overtaking(by) => {
                    format!("superseded by {}, once that has passed", by.short())
                }
                Skip::EditedByHand => {
                    "left alone, as edited by hand since this was queued".to_owned()
                }
                Skip::Unnamed => "left out, as renamed or copied since this was queued".to_owned(),
                Skip::Rewritten => "left alone, as written since".to_owned(),
            };
            (&skipped.target, &[][..], &[][..], Some(why))
        });
    for (target, writes, kept, note) in work.chain(skipped) {
        let position = *positions.entry((&target.app, writes, note.clone())).or_insert_with(|| {
            let edits = writes
                .iter()
                .filter(|wrote| wrote.write.changes() && !kept.contains(&wrote.write.place))
                .flat_map(|wrote| WriteReport::each(world, target, wrote));
            let app = world.fleet.shown(&target.app);
            let entry =
                EntryReport { cells: Vec::new(), app, edits: edits.collect(), note, odd: false };
            // Writes that differ only in spelling or place in the file read the same.
            let near = entries
                .iter()
                .enumerate()
                .filter(|(_, entry_report)| entry_report.app == entry.app)
                .take(MOST_ENTRIES)
                .find(|(_, entry_report)| {
                    entry_report.edits == entry.edits && entry_report.note == entry.note
                })
                .map(|(position, _)| position);
            near.unwrap_or_else(|| {
                entries.push(entry);
                entries.len() - 1
            })
        });
        entries[position].cells.push(target.cell.clone());
    }
    if preview.pace != Pace::OneByOne {
        entries.sort_by_key(|entry| (entry.edits.is_empty(), std::cmp::Reverse(entry.cells.len())));
    }
    entries
}

fn note(world: &World, edit: &CellEdit) -> Option<String> {
    let config = &world.config;
    let paths = |paths: Vec<String>| names(&paths);
    let what = match &edit.task.operation {
        Operation::Edit { .. } | Operation::Undo(_) if !edit.changes_files() => {
            Some("holds the value already".into())
        }
        _ if edit.task.operation.is_an_edit() && edit.after.is_none() => {
            Some("takes the app off the cell; no stage runs".into())
        }
        Operation::Edit { .. }
            if edit
                .after
                .as_ref()
                .is_some_and(|target| target.file.is_some() && edit.task.target.file.is_none()) =>
        {
            Some("puts the app on the cell".into())
        }
        Operation::Edit { .. } | Operation::Refuse(_) => None,
        Operation::Undo(undo) if !undo.left.is_empty() => Some(format!(
            "leaves {}, as written since",
            paths(undo.left.iter().map(ToString::to_string).collect())
        )),
        Operation::Undo(undo) => {
            edit.task.target.quarantined.then(|| format!("takes back {}", undo.reverted.short()))
        }
        Operation::Replay(replay) => {
            let cancelled = replay.change.end_state() == Some(EndState::Cancelled);
            let since = if cancelled { " that the ring had before it was cancelled" } else { "" };
            Some(format!("replays {}, {}{since}", replay.change.id.short(), a_change_of(edit.kind)))
        }
        Operation::Reconcile(Stages::None) => Some("is checked".into()),
        Operation::Reconcile(Stages::Only(stage)) => Some(format!("runs {stage}")),
        Operation::Reconcile(_) if edit.changes_files() => None,
        Operation::Reconcile(_) => Some("runs its stages on its model as it is".into()),
        Operation::Create { from, .. } => Some(format!(
            "{}, copied from {}",
            edit.task.target.path().unwrap_or(&edit.task.target.name),
            from.name
        )),
        Operation::Relocate { ring } => Some(format!("moves to ring {}", config.ring_name(*ring))),
        Operation::Remove => Some(format!(
            "removes {}; no stage runs",
            paths(edit.files.iter().map(|file| file.path.clone()).collect())
        )),
        Operation::Return => Some("returns to its ring".into()),
    };
    let kept = (!edit.kept.is_empty()).then(|| {
        let each = edit.kept.iter().map(|place| match place.is_value() {
            true => place.to_string(),
            false => place.item.clone().unwrap_or("file".into()),
        });
        format!("keeps its own {}", paths(each.collect()))
    });
    let aliased = (!edit.aliased.is_empty()).then(|| {
        format!(
            "through an anchor, also {}",
            edit.aliased.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
        )
    });
    let is_new = edit.after.as_ref().is_some_and(|target| target.file != edit.task.target.file)
        || world.fleet.get(&edit.task.target.name).is_none();
    let unreconciled = (edit.task.operation.is_an_edit() && edit.stages == Stages::All && !is_new)
        .then(|| "unreconciled, so every stage runs".to_owned());
    Some([what, kept, aliased, unreconciled].into_iter().flatten().collect::<Vec<_>>().join("; "))
        .filter(|note| !note.is_empty())
}

/// An edit is odd when more than half of its app's cells get one other edit.
pub fn mark_the_odd(rings: &mut [RingPreview]) {
    let mut apps = HashMap::<Option<AppName>, Vec<&mut EntryReport>>::new();
    for entry in
        rings.iter_mut().flat_map(|ring| &mut ring.entries).filter(|entry| !entry.edits.is_empty())
    {
        apps.entry(entry.app.clone()).or_default().push(entry);
    }
    // Each ring has its own copy of a shared file, which makes no edit odd.
    let edits = |entry: &EntryReport| -> Vec<_> {
        entry
            .edits
            .iter()
            .map(|edit| WriteReport { shared: None, doc: None, ..edit.clone() })
            .collect()
    };
    for entries in apps.into_values() {
        let mut sizes = HashMap::<Vec<WriteReport>, usize>::new();
        for entry in &entries {
            *sizes.entry(edits(entry)).or_default() += entry.cells.len();
        }
        let total: usize = sizes.values().sum();
        if let Some((usual, _)) = sizes.iter().find(|(_, size)| **size * 2 > total) {
            entries.into_iter().for_each(|entry| entry.odd = edits(entry) != *usual);
        }
    }
}
