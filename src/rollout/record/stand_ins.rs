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
    let stepping = work.iter().filter(|done| done.task.target.is_stand_in);
    let mut seen: BTreeSet<_> = stepping.map(|done| done.task.target.name.clone()).collect();
    let mut kept = Vec::new();
    for done in work.iter().filter(|done| !done.task.target.is_stand_in) {
        let stand_in_of = |file: &FileRef| {
            let (path, readers) = world.fleet.shared_file(&done.task.target, file)?;
            world.fleet.stand_in(&readers).filter(|own| world.fleet.path_of(own, file) == Ok(path))
        };
        for stand_in in done.writes.iter().filter_map(|wrote| stand_in_of(&wrote.file)) {
            if !seen.insert(stand_in.name.clone()) {
                continue;
            }
            let is_its_own =
                |file: &FileRef| stand_in_of(file).is_some_and(|own| own.name == stand_in.name);
            let writes: Vec<_> =
                done.writes.iter().filter(|wrote| is_its_own(&wrote.file)).cloned().collect();
            let mut displaced =
                CellView::new(world, &stand_in).displaced(&FileWrite::fields(&writes));
            displaced.retain(|entry| !substrings::outlasts(&entry.wrote, &writes));
            let mut task = Task { target: stand_in.clone(), ..done.task.clone() };
            if let Operation::Undo(undo) = &mut task.operation {
                *undo = Arc::new(Undo::clone(undo).only(is_its_own));
            }
            let cell = Some(stand_in.unread());
            kept.push(CellEdit {
                task,
                after: cell,
                files: Vec::new(),
                writes,
                displaced,
                ..done.clone()
            });
        }
    }
    kept
}

pub fn taken_back_by_stand_ins(work: &[CellEdit]) -> Vec<(Arc<Target>, Arc<Undo>)> {
    let each = work.iter().filter_map(|done| match &done.task.operation {
        Operation::Undo(undo) if done.task.target.is_stand_in => {
            Some((done.task.target.clone(), undo.clone()))
        }
        _ => None,
    });
    each.collect()
}

/// The shared files that a step writes, by path.
pub fn shared_files(world: &World, work: &[CellEdit]) -> BTreeMap<String, Readers> {
    let each = work.iter().flat_map(|done| {
        done.writes
            .iter()
            .filter_map(|wrote| world.fleet.shared_file(&done.task.target, &wrote.file))
    });
    each.collect()
}
