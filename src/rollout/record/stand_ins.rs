//! A shared file's record is kept by its ring's stand-in, so that it outlives any one reader.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::fleet::owners::Readers;
use crate::fleet::{FileRef, Target};
use crate::rollout::cell::substrings;
use crate::rollout::cell::view::CellView;
use crate::rollout::edit::outcome::CellEdit;
use crate::rollout::task::{Operation, Task, Undo};
use crate::state::{FileWrite, World};

/// The same writes for the stand-in of each shared file, which keeps its record.
pub fn kept_by_stand_ins(world: &World, work: &[CellEdit]) -> Vec<CellEdit> {
    let stepping = work.iter().filter(|edit| edit.task.target.is_stand_in);
    let mut seen: BTreeSet<_> = stepping.map(|edit| edit.task.target.name.clone()).collect();
    let mut kept = Vec::new();
    for edit in work.iter().filter(|edit| !edit.task.target.is_stand_in) {
        let stand_in_of = |file: &FileRef| {
            let (path, readers) = world.fleet.shared_file(&edit.task.target, file)?;
            world
                .fleet
                .stand_in(&readers)
                .filter(|target| world.fleet.path_of(target, file) == Ok(path))
        };
        for stand_in in edit.writes.iter().filter_map(|wrote| stand_in_of(&wrote.file)) {
            if !seen.insert(stand_in.name.clone()) {
                continue;
            }
            let is_its_own = |file: &FileRef| {
                stand_in_of(file).is_some_and(|target| target.name == stand_in.name)
            };
            let writes: Vec<_> =
                edit.writes.iter().filter(|wrote| is_its_own(&wrote.file)).cloned().collect();
            let mut displaced =
                CellView::new(world, &stand_in).displaced(&FileWrite::fields(&writes));
            displaced.retain(|entry| !substrings::outlasts(&entry.wrote, &writes));
            let mut task = Task { target: stand_in.clone(), ..edit.task.clone() };
            if let Operation::Undo(undo) = &mut task.operation {
                *undo = Arc::new(Undo::clone(undo).only(is_its_own));
            }
            let target = Some(stand_in.unread());
            kept.push(CellEdit {
                task,
                after: target,
                files: Vec::new(),
                writes,
                displaced,
                ..edit.clone()
            });
        }
    }
    kept
}

pub fn taken_back_by_stand_ins(work: &[CellEdit]) -> Vec<(Arc<Target>, Arc<Undo>)> {
    let each = work.iter().filter_map(|edit| match &edit.task.operation {
        Operation::Undo(undo) if edit.task.target.is_stand_in => {
            Some((edit.task.target.clone(), undo.clone()))
        }
        _ => None,
    });
    each.collect()
}

/// The shared files that a step writes, by path.
pub fn shared_files(world: &World, work: &[CellEdit]) -> BTreeMap<String, Readers> {
    let each = work.iter().flat_map(|edit| {
        edit.writes
            .iter()
            .filter_map(|wrote| world.fleet.shared_file(&edit.task.target, &wrote.file))
    });
    each.collect()
}
