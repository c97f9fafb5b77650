//! Carries out one task in memory: the files that result, checked against their schemas.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::file_edit::FileEdit;
use super::outcome::CellEdit;
use super::replay::UndecidedRepair;
use super::{membership, ring_choice};
use crate::document::{Document, Edited, Edits};
use crate::error::{Error, Hint, Result};
use crate::fleet::{FileRef, Target};
use crate::parallel::in_parallel;
use crate::rollout::cell::view::CellView;
use crate::rollout::cell::{hand_edits, kind, repairs};
use crate::rollout::stops::bans;
use crate::rollout::task::{Operation, Task};
use crate::state::{Change, FileWrite, Kind, Stages, VisitState, World};

/// Performs the tasks side by side, each on the same world.
pub fn edit_cells(world: &World, change: &Change, tasks: &[Task]) -> Vec<Result<CellEdit>> {
    in_parallel(tasks, |task| edit_cell(&CellView::new(world, &task.target), change, task))
}

/// `view` must be of the task's cell.
pub fn edit_cell(view: &CellView<'_>, change: &Change, task: &Task) -> Result<CellEdit> {
    let (world, target) = (view.world, view.target);
    let mut edit = CellEdit {
        task: task.clone(),
        after: Some(target.clone()),
        files: Vec::new(),
        writes: Vec::new(),
        displaced: Vec::new(),
        aliased: Vec::new(),
        kept: Vec::new(),
        kind: Kind::Config,
        stages: Stages::None,
        unrepaired: BTreeMap::new(),
        warnings: Vec::new(),
        banned: None,
        config: None,
    };
    match &task.operation {
        Operation::Refuse(error) => return Err(Error::clone(error)),
        Operation::Edit { kind, parts } => edit.edit(view, change, *kind, parts, None)?,
        Operation::Replay(replay) => {
            let edited = edit.edit(
                view,
                &replay.change,
                kind::of(world, &replay.change),
                &replay.parts,
                Some(replay),
            );
            edited.map_err(|error| match error.source_as::<UndecidedRepair>() {
                Some(_) => error,
                None if error
                    .hints
                    .iter()
                    .any(|hint| matches!(hint, Hint::Flag { flag: "--keep .", .. })) =>
                {
                    error.context(format!("replaying {}", replay.change.id))
                }
                None => error.context(format!("replaying {}", replay.change.id)).hint(
                    "to get past it: --skip-superseded, or set the value by hand and --keep it",
                ),
            })?;
        }
        Operation::Undo(undo) => edit.undo(view, undo)?,
        Operation::Reconcile(stages) => {
            world.fleet.model(target)?;
            let pending = world.ledger.pending(&target.name).map(|pending| pending.kind);
            edit.kind = pending.or(repairs::unstaged(view)).unwrap_or(Kind::Config);
            edit.stages = stages.clone();
        }
        Operation::Create { from, edits } => edit.create(world, from, edits)?,
        Operation::Relocate { ring } => edit.relocate(view, *ring)?,
        Operation::Remove => {
            (edit.files, edit.after) = (membership::removals(world, target)?, None)
        }
        Operation::Return => {
            let mut back = target.unread();
            back.quarantined = false;
            if let Some(file) = &mut back.file {
                let parked = world.set_aside(&target.name).and_then(|record| record.path.as_ref());
                if let Some(parked) = parked
                    .filter(|item| **item != file.path && world.fleet.files.require(item).is_ok())
                {
                    return Err(Error::refused(format!(
                        "{parked} and {} are both its model",
                        file.path
                    ))
                    .hint("remove the one that is not wanted"));
                }
                edit.files = membership::rename(world, &file.path, &file.home)?;
                file.path.clone_from(&file.home);
                membership::require_in_ring(world, &back, &*view.document(&FileRef::Model)?)?;
            }
            edit.after = Some(back);
        }
    }
    // In quarantine, the next stages to run also deploy the cell's repairs, and any edit of the
    // other kind that is pending there. So no stage may be skipped then.
    let is_config_due = || {
        let pending = world.ledger.pending(&target.name).map(|pending| pending.kind);
        [pending, repairs::unstaged(view)].contains(&Some(Kind::Config))
    };
    if target.quarantined && edit.stages.reconcile() && is_config_due() {
        edit.kind = Kind::Config;
    }
    let is_edit = task.operation.is_an_edit() && edit.after.is_some();
    if (is_edit || edit.stages.reconcile()) && hand_edits::is_unreconciled(world, target) {
        edit.stages = Stages::All;
    }
    // A step keeps thousands of these, and most have one of each.
    edit.files.shrink_to_fit();
    edit.displaced.shrink_to_fit();
    Ok(edit)
}

fn apply(document: &Document, edits: &Edits) -> Result<Edited> {
    Ok(document.apply(edits)?.unwrap_or_else(|| Edited::untouched(document)))
}

impl CellEdit {
    fn create(&mut self, world: &World, from: &Target, edits: &Edits) -> Result<()> {
        let target = self.task.target.clone();
        membership::refuse_twin(world, &target)?;
        self.files = membership::copies(world, from, &target)?;
        self.stages = Stages::All;
        // A copy writes all that its original holds. The model comes first, and is edited below.
        let others =
            self.files.iter().skip(target.file.iter().len()).filter(|_| !world.bans.is_empty());
        let mut others = others
            .filter_map(|file| world.config.parse_file(&file.path, file.after.as_ref()?).ok());
        self.banned =
            others.find_map(|document| bans::written(world, Some(target.app()), None, &document));
        let Some(path) = target.path() else { return Ok(()) };
        let old = world.fleet.document(from)?;
        let Edited { document, writes, aliased, warnings } = apply(&old, edits)?;
        self.warnings.extend(warnings);
        if ring_choice::decides(world, from) {
            membership::require_in_ring(world, &target, &document)?;
        }
        self.validate(world, path, Some(&old), &document, true)?;
        self.banned = self
            .banned
            .take()
            .or_else(|| bans::written(world, Some(target.app()), None, &document));
        let model = world.fleet.read_model(&target, &document)?;
        self.files[0].after = Some(model.bytes.clone());
        self.files[0].edited = true;
        self.writes =
            writes.into_iter().map(|write| FileWrite::new(&FileRef::Model, write)).collect();
        self.displaced = CellView::new(world, from).displaced(&FileWrite::fields(&self.writes));
        self.after = Some(target.with_model(model));
        self.aliased = aliased;
        Ok(())
    }

    /// Moves the cell's files, and edits whatever else chooses its ring.
    fn relocate(&mut self, view: &CellView<'_>, ring: usize) -> Result<()> {
        let (world, target) = (view.world, view.target);
        let moved = membership::in_ring(world, target, ring);
        if moved.name != target.name {
            membership::refuse_twin(world, &moved)?;
        }
        self.files = membership::moves(world, target, &moved)?;
        if let Some(path) = moved.path().filter(|_| ring_choice::decides(world, target)) {
            let old = view.document(&FileRef::Model)?;
            let new = apply(&old, &ring_choice::fields(&world.config.rings[ring], &old))?;
            if new.document.text() != old.text() {
                self.validate(world, path, Some(&old), &new.document, true)?;
                let (before, after) =
                    (old.text().as_bytes().into(), new.document.text().as_bytes().into());
                match self.files.iter_mut().find(|file| file.path == path) {
                    Some(file) => (file.after, file.edited) = (Some(after), true),
                    None => self.files.push(FileEdit::edit(path, before, after)),
                }
                self.writes = new
                    .writes
                    .into_iter()
                    .map(|write| FileWrite::new(&FileRef::Model, write))
                    .collect();
                self.stages = Stages::ForKind;
            }
            if let Some((config, file)) = ring_choice::config(world, &moved, &new.document)? {
                self.files.push(file);
                self.config = Some(Arc::new(config));
            }
        }
        // Say that a change has yet to pass under the cell's new name. The move closes that visit,
        // so it must run the stages itself.
        let mut visits = world.changes.values().filter_map(|change| change.visit(&target.name));
        if world.config.has_shared_files_by_ring()
            || visits.any(|visit| visit.state == VisitState::Due)
        {
            self.stages = Stages::ForKind;
        }
        self.after = Some(moved);
        Ok(())
    }

    /// A violation that the edit causes is an error. An older one is a warning. A banned value is noted.
    pub fn validate(
        &mut self,
        world: &World,
        path: &str,
        old: Option<&Document>,
        new: &Document,
        is_model: bool,
    ) -> Result<()> {
        self.banned = self
            .banned
            .take()
            .or_else(|| bans::written(world, Some(self.task.target.app()), old, new));
        let findings = world.schemas.check(path, new, is_model)?;
        self.warnings.extend(findings.warnings);
        if findings.violations.is_empty() {
            return Ok(());
        }
        let earlier = old
            .map(|old| world.schemas.check(path, old, is_model))
            .transpose()?
            .unwrap_or_default();
        let (older, caused): (Vec<_>, Vec<_>) =
            findings.violations.iter().partition(|v| earlier.has(v));
        self.warnings
            .extend(older.iter().map(|v| format!("already breaks the schema: {}", v.message)));
        match &caused[..] {
            [] => Ok(()),
            _ => {
                let messages: Vec<_> = caused.iter().take(3).map(|v| v.message.as_str()).collect();
                Err(Error::refused(format!("the schema refuses {}", messages.join("; ")))
                    .hint("choose a value that the schema allows, or change the schema first"))
            }
        }
    }
}
