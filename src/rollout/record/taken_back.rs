//! Makes up for records that were taken back by hand, as `git revert` of the engine's commits does.
//!
//! Left alone, a change that had ended or failed would look newly queued and be rolled out again,
//! and its cells would look as if their stages had last run on the files that they hold now.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::fleet::files::Files;
use crate::rollout::ENGINE;
use crate::state::stored::decode;
use crate::state::{
    Change, ChangeId, EventKind, KnownFiles, Pause, Progress, Reconciling, StateFile, Transaction,
    World,
};

pub const REASON: &str = "its progress was taken back by hand";

/// Compares the records with the `recorded` files, which are main as ringctl last left it. Doing
/// so a second time changes nothing.
pub fn make_up(tx: &mut Transaction, recorded: Arc<dyn Files>) -> Result<()> {
    let world = tx.world().clone();
    for change in world.changes.values().filter(|change| !change.action().is_stop()) {
        let id = || change.id.clone();
        let progress = read(&world, &*recorded, StateFile::Progress(id())).or_else(|| {
            Some(read::<Change>(&world, &*recorded, StateFile::History(id()))?.progress)
        });
        // ringctl only ever adds to a change's events.
        if let Some(progress) = progress
            && !change.progress.events.starts_with(&progress.events)
        {
            pause(tx, &change.id, progress)?;
        }
    }
    if let Some(known) = world.other_known_files(recorded)
        && world.damage(&StateFile::KnownFiles).is_none()
    {
        mark_cells(tx, &world, known);
    }
    Ok(())
}

fn read<T: DeserializeOwned>(world: &World, files: &dyn Files, stored: StateFile) -> Option<T> {
    let path = stored.path(&world.config);
    decode(&path, &files.read(&path).ok()??).ok()
}

/// Pauses a change whose records were taken back. Its edits on the cells stay taken back, but it
/// gets its age, its review and its log again.
fn pause(tx: &mut Transaction, id: &ChangeId, recorded: Progress) -> Result<()> {
    let now = tx.now;
    let change = tx.change_mut(id)?;
    let progress = &mut change.progress;
    progress.age = recorded.age.or(progress.age);
    progress.review = recorded.review;
    progress.comments.extend(recorded.comments);
    progress.events = recorded.events;
    progress.pause();
    progress.paused = Some(Pause { is_taken_back: true, ..Pause::default() });
    change.note(now, ENGINE, EventKind::Pause, Some(REASON.into()));
    Ok(())
}

fn mark_cells(tx: &mut Transaction, world: &World, recorded: KnownFiles) {
    let known = &world.known_files;
    if !recorded.is_kept || recorded == **known {
        return;
    }
    if !known.is_kept {
        tx.replace_known_files(recorded);
    } else if !world.config.stages.is_empty() {
        let mut apps = Vec::from_iter(recorded.cells.apps().chain(known.cells.apps()));
        apps.sort();
        apps.dedup();
        // For the other apps, a difference from the recorded files shows by itself as a hand edit.
        apps.retain(|app| {
            recorded.cells.part(app) != known.cells.part(app)
                || recorded.unreconciled.keys().any(|name| name.app == **app)
        });
        for target in world.fleet.targets_of(apps) {
            let name = &target.name;
            let is_due = recorded.cells.get(name) != Some(&world.fleet.fingerprint(target))
                || (recorded.unreconciled.contains_key(name)
                    && !known.unreconciled.contains_key(name));
            if is_due && known.unreconciled.get(name) != Some(&Reconciling::NotStarted) {
                tx.known_files_mut().unreconciled.insert(name.clone(), Reconciling::NotStarted);
            }
        }
    }
}
