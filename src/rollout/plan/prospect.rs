//! A step as it would be, for its gates to judge.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use crate::config::check::{Check, CheckTime};
use crate::error::Result;
use crate::fleet::{FileRef, Target};
use crate::rollout::cell::view::CellView;
use crate::rollout::edit::file_edit::FileEdit;
use crate::rollout::edit::outcome::CellEdit;
use crate::rollout::expand::expand;
use crate::rollout::policy::Policy;
use crate::rollout::task::Operation;
use crate::state::{Action, Change, ChangeId, Kind, Stages, World};

/// A step as it would be, for its gates to judge.
#[derive(Debug, Default)]
pub struct Prospect {
    pub targets: Vec<Gated>,
    pub files: Vec<FileEdit>,
}

#[derive(Debug)]
pub struct Gated {
    pub target: Target,
    /// The change that the gates are told about.
    pub of: ChangeId,
    pub kind: Kind,
    pub gates: Vec<String>,
}

impl Prospect {
    fn add(&mut self, world: &World, change: &Change, target: Target, of: &ChangeId, kind: Kind) {
        let gates = world
            .config
            .checks_of(target.app(), target.ring, CheckTime::Before)
            .map(|check| &check.name);
        let gates: Vec<_> =
            gates.filter(|name| !change.progress.passed_gates.contains(*name)).cloned().collect();
        if !gates.is_empty() && !target.is_stand_in {
            self.targets.push(Gated { target, of: of.clone(), kind, gates });
        }
    }

    /// Taking a change back skips the gates, and so does a step that runs nothing and writes no model.
    pub fn of_step(world: &World, change: &Change, work: &[CellEdit]) -> Self {
        let mut prospect = Self::default();
        for edit in work.iter().filter(|_| apply_to(world, change)) {
            let mut target = edit.after.clone().unwrap_or_else(|| edit.task.target.unread());
            let of = match &edit.task.operation {
                Operation::Undo(_)
                | Operation::Remove
                | Operation::Return
                | Operation::Reconcile(Stages::None) => continue,
                Operation::Replay(replay) => &replay.change.id,
                // Its model has yet to move, but the gates are those of the ring that it enters.
                Operation::Relocate { ring } => {
                    target = edit.task.target.unread();
                    target.ring = *ring;
                    &change.id
                }
                _ => &change.id,
            };
            prospect.add(world, change, target, of, edit.kind);
            prospect.files.extend(edit.files.iter().filter(|file| file.edited).cloned());
        }
        prospect
    }

    /// An ordinary MR's merge writes all its cells at once, so the gates of all come before it.
    pub fn of_merge(world: &World, change: &Change) -> Result<Self> {
        let mut prospect = Self::default();
        let Action::Merge(merge) = change.action() else { return Ok(prospect) };
        for task in expand(change, world)?.tasks.iter().filter(|_| apply_to(world, change)) {
            let (view, mut target) = (CellView::new(world, &task.target), task.target.unread());
            let mut files = BTreeMap::<&FileRef, Vec<_>>::new();
            // To undo the opposite of a write is to make it.
            for wrote in merge.cells.get(&target.name).into_iter().flat_map(|writes| writes.iter())
            {
                files.entry(&wrote.file).or_default().push(wrote.write.reversed());
            }
            for (file, back) in files {
                let (old, path) = (view.document(file)?, view.path(file)?);
                let new = old.undo(&back)?;
                if file.is_model() {
                    target = target.with_model(world.fleet.read_model(&target, &new)?);
                }
                prospect.files.push(FileEdit::edit(
                    &path,
                    old.text().as_bytes().into(),
                    new.text().as_bytes().into(),
                ));
            }
            prospect.add(world, change, target, &change.id, merge.kind);
        }
        Ok(prospect)
    }

    /// An answer counts only for the same step, cells, gates and contents.
    pub(super) fn identity(&self, change: &Change) -> u64 {
        let cells = self.targets.iter().map(|gated| (&gated.target.name, &gated.of, &gated.gates));
        let files = self.files.iter().map(|file| (&file.path, &file.after));
        foldhash::quality::FixedState::default().hash_one((
            change.progress.steps,
            Vec::from_iter(cells),
            Vec::from_iter(files),
        ))
    }
}

fn apply_to(world: &World, change: &Change) -> bool {
    Policy::of(change).meets_gates && world.config.checks.iter().any(Check::is_gate)
}
