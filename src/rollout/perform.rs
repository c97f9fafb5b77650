//! Carries out one task in memory: the files that result, checked against their schemas.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::lens::Lens;
use super::task::{Operation, Replay, Task, Undo};
use super::{hand_edits, kind, membership, repairs, selectors, substrings};
use crate::config::Config;
use crate::document::{Document, Edited, Edits, Path, Place};
use crate::error::{Error, Result};
use crate::fleet::FileRef;
use crate::fleet::files::Bytes;
use crate::fleet::{Target, layout};
use crate::parallel::in_parallel;
use crate::state::{Change, Entry, FileWrite, Kind, Stages, World};

#[derive(Clone, Debug)]
pub struct FileEdit {
    pub path: String,
    pub before: Option<Bytes>,
    pub after: Option<Bytes>,
    /// The file that it is a copy of.
    pub origin: Option<String>,
    /// Its content is new, so validators must see it.
    pub edited: bool,
}

impl FileEdit {
    pub fn edit(path: &str, before: Bytes, after: Bytes) -> Self {
        Self {
            path: path.into(),
            before: Some(before),
            after: Some(after),
            origin: None,
            edited: true,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Performed {
    pub task: Task,
    /// The cell afterwards. `None` when it is gone.
    pub cell: Option<Target>,
    pub files: Vec<FileEdit>,
    pub writes: Vec<FileWrite>,
    /// The ledger entries that the writes replace.
    pub displaced: Vec<Entry>,
    /// Other paths that change through an anchor.
    pub aliased: Vec<Path>,
    /// Repairs that a replay went round.
    pub kept: Vec<Place>,
    pub kind: Kind,
    pub stages: Stages,
    /// In quarantine, by path: each edited file as it would now be without repairs.
    pub unrepaired: BTreeMap<String, String>,
    pub warnings: Vec<String>,
    /// The config afterwards, if a move edits it.
    pub config: Option<Arc<Config>>,
}

/// Performs the tasks side by side, each on the same world.
pub fn perform_all(world: &World, change: &Change, tasks: &[Task]) -> Vec<Result<Performed>> {
    in_parallel(tasks, |task| perform(&Lens::new(world, &task.cell), change, task))
}

/// `lens` is on the task's cell.
pub fn perform(lens: &Lens<'_>, change: &Change, task: &Task) -> Result<Performed> {
    let (world, cell) = (lens.world, lens.cell);
    let mut done = Performed {
        task: task.clone(),
        cell: Some(cell.clone()),
        files: Vec::new(),
        writes: Vec::new(),
        displaced: Vec::new(),
        aliased: Vec::new(),
        kept: Vec::new(),
        kind: Kind::Config,
        stages: Stages::None,
        unrepaired: BTreeMap::new(),
        warnings: Vec::new(),
        config: None,
    };
    match &task.operation {
        Operation::Refuse(error) => return Err(Error::clone(error)),
        Operation::Edit(kind) => done.edit(lens, change, *kind, None)?,
        Operation::Replay(replay) => {
            let edited =
                done.edit(lens, &replay.change, kind::of(world, &replay.change), Some(replay));
            edited.map_err(|error| match error.question {
                Some(_) => error,
                None => error.context(format!("replaying {}", replay.change.id)).hint(
                    "to get past it: --skip-superseded, or set the value by hand and --keep it",
                ),
            })?;
        }
        Operation::Undo(undo) => done.undo(lens, undo)?,
        Operation::Reconcile(stages) => {
            world.fleet.model(cell)?;
            let pending = world.ledger.pending(&cell.name).map(|pending| pending.kind);
            done.kind = pending.or(repairs::unstaged(lens)).unwrap_or(Kind::Config);
            done.stages = stages.clone();
        }
        Operation::Create { from, edits } => done.create(world, from, edits)?,
        Operation::Relocate { ring } => done.relocate(lens, *ring)?,
        Operation::Remove => (done.files, done.cell) = (membership::removals(world, cell)?, None),
        Operation::Return => {
            let mut back = cell.unread();
            back.quarantined = false;
            if let Some(file) = &mut back.file {
                let parked = world.set_aside(&cell.name).and_then(|own| own.path.as_ref());
                if let Some(parked) = parked
                    .filter(|own| **own != file.path && world.fleet.files.require(own).is_ok())
                {
                    return Err(Error::refused(format!(
                        "{parked} and {} are both its model",
                        file.path
                    ))
                    .hint("remove the one that is not wanted"));
                }
                done.files = membership::rename(world, &file.path, &file.home)?;
                file.path.clone_from(&file.home);
                membership::require_in_ring(world, &back, &*lens.document(&FileRef::Model)?)?;
            }
            done.cell = Some(back);
        }
    }
    // In quarantine a repair rides along with whatever runs stages next, and so does an edit of
    // the other kind that is pending there. None of them may be skipped then.
    let is_config_due = || {
        let pending = world.ledger.pending(&cell.name).map(|pending| pending.kind);
        [pending, repairs::unstaged(lens)].contains(&Some(Kind::Config))
    };
    if cell.quarantined && done.stages.reconcile() && is_config_due() {
        done.kind = Kind::Config;
    }
    let is_edit =
        matches!(task.operation, Operation::Edit(_) | Operation::Replay(_) | Operation::Undo(_));
    if (is_edit || done.stages.reconcile()) && hand_edits::is_unreconciled(world, cell) {
        done.stages = Stages::All;
    }
    Ok(done)
}

fn apply(document: &Document, edits: &Edits) -> Result<Edited> {
    Ok(document.apply(edits)?.unwrap_or_else(|| Edited::untouched(document)))
}

impl Performed {
    pub fn changes_files(&self) -> bool {
        !self.files.is_empty()
    }

    /// Whether stages and checks follow. Moving a file is not worth a check, nor is a cell that is gone.
    pub fn is_checked(&self) -> bool {
        match self.task.operation {
            Operation::Remove | Operation::Return => false,
            Operation::Relocate { .. } => self.stages != Stages::None,
            _ => !self.task.cell.is_stand_in,
        }
    }

    /// Whether the model that its checks will get is known before the step is on main.
    pub fn has_a_model_to_check(&self) -> bool {
        match self.task.operation {
            Operation::Relocate { .. } => false,
            Operation::Create { .. } => self.task.cell.file.is_some(),
            _ => true,
        }
    }

    fn edit(
        &mut self,
        lens: &Lens<'_>,
        change: &Change,
        kind: Kind,
        replay: Option<&Replay>,
    ) -> Result<()> {
        let Some(update) = change.action().update() else { return Ok(()) };
        let file = &update.file;
        let old = lens.document(file).map_err(|error| match file {
            FileRef::Named(file) if lens.lacks(file) => Error::refused(format!("no file `{file}`"))
                .hint("to skip such cells, pass --if-present"),
            _ => error,
        })?;
        let adapted = replay.map(|replay| repairs::adapt(lens, file, replay, &old));
        let mut edited = apply(&old, adapted.as_ref().unwrap_or(&update.edits))?;
        kind::hold_to(lens, kind, file, &old, &edited)?;
        if let Some(replay) = replay {
            let mended = repairs::protect(lens, change, file, &replay.options, &old, &edited)?;
            (edited.document, self.kept) = (mended.document, mended.kept);
        }
        let Edited { document, writes, aliased, warnings } = edited;
        self.warnings.extend(warnings);
        (self.kind, self.aliased) = (kind, aliased);
        let edits = adapted.as_ref().unwrap_or(&update.edits);
        let written = (writes.into_iter())
            .map(|write| substrings::record(lens, file, edits, [&old, &document], write));
        self.writes = written.collect();
        let fields = FileWrite::fields(&self.writes);
        let stays = |entry: &Entry| {
            (entry.age > change.age() && document.still_has(&entry.wrote.write))
                || substrings::outlasts(&entry.wrote, &self.writes)
        };
        self.displaced = lens.displaced(&fields);
        self.displaced.retain(|entry| !stays(entry));
        if replay.is_some() && lens.cell.quarantined {
            let text = repairs::unrepaired(lens, file, &document, &self.writes, &self.kept);
            self.unrepaired.insert(lens.path(file)?, text);
        }
        self.replace(lens, file, &old, &document)?;
        self.choose_stages(lens);
        Ok(())
    }

    fn undo(&mut self, lens: &Lens<'_>, undo: &Undo) -> Result<()> {
        self.kind = undo.kind;
        for file in undo.writes.iter().map(|wrote| &wrote.file).collect::<BTreeSet<_>>() {
            let own = undo.writes.iter().filter(|wrote| &wrote.file == file);
            let old = lens.document(file)?;
            let new = old.undo(&own.map(|wrote| wrote.write.clone()).collect::<Vec<_>>())?;
            self.writes.extend(substrings::record_undo(file, &old, &new, &undo.writes));
            if lens.cell.quarantined {
                let text = repairs::unrepaired_after_undo(lens, file, &undo.writes);
                self.unrepaired.extend(lens.path(file).ok().zip(text));
            }
            self.replace(lens, file, &old, &new)?;
        }
        self.choose_stages(lens);
        Ok(())
    }

    /// A cell that already holds the value runs no stage, unless they never passed for it.
    fn choose_stages(&mut self, lens: &Lens<'_>) {
        let pending = lens.world.ledger.pending(&lens.cell.name).is_some();
        if self.changes_files() || pending {
            self.stages = Stages::ForKind;
        }
    }

    fn create(&mut self, world: &World, from: &Target, edits: &Edits) -> Result<()> {
        let cell = self.task.cell.clone();
        membership::refuse_twin(world, &cell)?;
        self.files = membership::copies(world, from, &cell)?;
        self.stages = Stages::All;
        let Some(path) = cell.path() else { return Ok(()) };
        let old = world.fleet.document(from)?;
        let Edited { document, writes, aliased, warnings } = apply(&old, edits)?;
        self.warnings.extend(warnings);
        if selectors::decides(world, from) {
            membership::require_in_ring(world, &cell, &document)?;
        }
        self.validate(world, path, &old, &document, true)?;
        let model = world.fleet.read_model(&cell, &document)?;
        self.files[0].after = Some(model.bytes.clone());
        self.files[0].edited = true;
        self.writes =
            writes.into_iter().map(|write| FileWrite::new(&FileRef::Model, write)).collect();
        self.displaced = Lens::new(world, from).displaced(&FileWrite::fields(&self.writes));
        self.cell = Some(cell.with_model(model));
        self.aliased = aliased;
        Ok(())
    }

    /// Moves the cell's files, and edits whatever else chooses its ring.
    fn relocate(&mut self, lens: &Lens<'_>, ring: usize) -> Result<()> {
        let (world, cell) = (lens.world, lens.cell);
        let moved = membership::in_ring(world, cell, ring);
        if moved.name != cell.name {
            membership::refuse_twin(world, &moved)?;
        }
        self.files = membership::moves(world, cell, &moved)?;
        if let Some(path) = moved.path().filter(|_| selectors::decides(world, cell)) {
            let old = lens.document(&FileRef::Model)?;
            let new = apply(&old, &selectors::fields(&world.config.rings[ring], &old))?;
            if new.document.text() != old.text() {
                self.validate(world, path, &old, &new.document, true)?;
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
            if let Some((config, file)) = selectors::config(world, &moved, &new.document)? {
                self.files.push(file);
                self.config = Some(Arc::new(config));
            }
        }
        if world.config.has_shared_files_by_ring() {
            self.stages = Stages::ForKind;
        }
        self.cell = Some(moved);
        Ok(())
    }

    /// Gives one of the cell's files new content.
    fn replace(
        &mut self,
        lens: &Lens<'_>,
        file: &FileRef,
        old: &Document,
        new: &Document,
    ) -> Result<()> {
        if old.text() == new.text() {
            return Ok(());
        }
        let world = lens.world;
        let cell = lens.cell;
        let path = lens.path(file)?;
        let is_model = Some(path.as_str()) == cell.path();
        self.validate(world, &path, old, new, is_model)?;
        let after = if is_model {
            let model = world.fleet.read_model(cell, new)?;
            let mut edited = cell.with_model(model.clone());
            if !cell.quarantined
                && world.config.rings.iter().any(|ring| !ring.having.is_empty())
                && selectors::decides(world, cell)
            {
                edited.ring = layout::ring_at(&world.config, &path, || Ok(new.clone()))
                    .ok_or_else(|| {
                        Error::refused("the model would be in no ring")
                            .hint("give it values that the `where` of some ring takes in")
                    })?;
            }
            self.cell = Some(edited);
            model.bytes
        } else {
            new.text().as_bytes().into()
        };
        self.files.push(FileEdit::edit(&path, world.fleet.bytes(cell, &path)?, after));
        Ok(())
    }

    /// A violation that the edit causes is an error. An older one is a warning.
    fn validate(
        &mut self,
        world: &World,
        path: &str,
        old: &Document,
        new: &Document,
        is_model: bool,
    ) -> Result<()> {
        let findings = world.schemas.check(path, new, is_model)?;
        self.warnings.extend(findings.warnings);
        if findings.violations.is_empty() {
            return Ok(());
        }
        let earlier = world.schemas.check(path, old, is_model)?;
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
