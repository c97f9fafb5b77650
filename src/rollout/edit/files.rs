//! Carries out an update's edits, or takes them back, in one target's files.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::file_edit::FileEdit;
use super::outcome::{CellEdit, NamesItsTarget};
use super::replay::UndecidedRepair;
use super::{replay, ring_choice};
use crate::config::pattern::inside_repository;
use crate::document::{Applied, Document, Extent, File, Path, Place, Rewrite, Write};
use crate::error::{Error, Hint, Result};
use crate::fleet::files::{Files, folder_of, is_under};
use crate::fleet::owners::Owner;
use crate::fleet::{FileRef, ModelFile, Target, layout, secrets};
use crate::rollout::cell::view::CellView;
use crate::rollout::cell::{kind, repairs, substrings};
use crate::rollout::task::{Replay, Undo};
use crate::state::{Change, Entry, Field, FileWrite, Kind, Part, Stages};

/// One file, before and after.
struct Changed {
    path: String,
    old: File,
    new: File,
}

impl CellEdit {
    pub fn edit(
        &mut self,
        view: &CellView<'_>,
        change: &Change,
        kind: Kind,
        parts: &[Arc<Part>],
        replay: Option<&Replay>,
    ) -> Result<()> {
        self.kind = kind;
        let mut files = Vec::new();
        for (path, parts) in view.by_file(parts)? {
            let (name, first) = (&parts[0].file, self.writes.len());
            let old = view.file(name)?;
            let mut new = old.clone();
            // Edits that come before a copy of the whole file are dropped. The copy writes over
            // them, and the ledger would list values that the file does not hold.
            let copy =
                parts.iter().rposition(|part| part.edits.rewrite().is_some_and(Rewrite::is_copy));
            for part in &parts[copy.unwrap_or(0)..] {
                new = self.edit_part(view, change, part, &new, replay)?;
            }
            let writes = &self.writes[first..];
            let stays = |entry: &Entry| {
                (entry.age > change.age() && new.still_has(&entry.wrote.write))
                    || substrings::outlasts(&entry.wrote, writes)
            };
            let displaced = view.displaced(&FileWrite::fields(writes));
            self.displaced.extend(displaced.into_iter().filter(|entry| !stays(entry)));
            if let Ok(document) = &new.document
                && replay.is_some()
                && view.target.quarantined
            {
                let text = repairs::unrepaired(view, name, document, writes, &self.kept);
                self.unrepaired.insert(path.clone(), text);
            }
            files.push(Changed { path, old, new });
        }
        self.write_all(view, &files)?;
        let is_whole = |part: &&Arc<Part>| part.edits.rewrite().is_some();
        let model = self.after.as_ref().and_then(|target| target.file.as_ref());
        parts.iter().filter(is_whole).try_for_each(|part| require_its_own(view, model, part))
    }

    fn edit_part(
        &mut self,
        view: &CellView<'_>,
        change: &Change,
        part: &Part,
        old: &File,
        replay: Option<&Replay>,
    ) -> Result<File> {
        let file = &part.file;
        let adapted = replay.map(|replay| replay::adapt(view, part, &replay.options, old));
        let edits = adapted.as_ref().unwrap_or(&part.edits);
        let may_replace =
            |place: &Place| may_replace(view, change, &Field::new(file, place.clone()));
        let settled = || replay::settle_conflict(&replay?.options, file, edits, old);
        let applied = match edits.list.is_empty() && part.edits.rewrite().is_some() {
            true => return Ok(self.keep_whole(view, file, old)),
            false => old.apply(edits, &may_replace),
        };
        let applied = match applied.as_ref().err().and_then(|_| settled()) {
            Some(edits) if edits.list.is_empty() => return Ok(self.keep_whole(view, file, old)),
            Some(edits) => old.apply(&edits, &may_replace),
            None => applied,
        };
        let applied = applied.map_err(|error| match file.name() {
            _ if part.edits.rewrite().is_some() => {
                let error = secrets::without_source(&view.world.config, error)
                    .context(file.name().unwrap_or("the model"));
                match replay {
                    None => error,
                    Some(_) => error
                        .without_hints()
                        .caused_by(UndecidedRepair(Path::root()))
                        .hint("to leave the cell's file as it is: --keep .")
                        .hint("to let the commit win where they conflict: --overwrite ."),
                }
            }
            Some(name) if old.contents.is_none() => Error::refused(format!("no file `{name}`"))
                .hint(match replay {
                    Some(_) => Hint::Flag {
                        purpose: "put the file back, or to go on without it",
                        flag: "--keep .",
                    },
                    None => Hint::Flag { purpose: "to skip such cells", flag: "--if-present" },
                }),
            Some(_) if old.document.is_err() && replay.is_some() => error.hint(Hint::Flag {
                purpose: "mend the file, or to leave it as it is",
                flag: "--keep .",
            }),
            Some(name) if old.document.is_ok() => error.context(name),
            _ => error,
        })?;
        let Some(Applied { file: mut new, writes, aliased, warnings }) = applied else {
            return Ok(old.clone());
        };
        kind::hold_to(view, self.kind, file, [old, &new], &writes)?;
        let record = |write: Write| match (&old.document, &new.document) {
            (Ok(old), Ok(new)) if write.place.is_value() => {
                substrings::record(view, file, edits, [old, new], write)
            }
            _ => FileWrite::new(file, write),
        };
        self.writes.reserve_exact(writes.len());
        self.writes.extend(writes.iter().cloned().map(record));
        if let Some(replay) = replay {
            let mended =
                replay::protect(view, change, file, &replay.options, [old, &new], &writes)?;
            self.kept.extend(mended.kept);
            new = mended.file;
        }
        self.warnings.extend(warnings);
        self.aliased.extend(aliased);
        Ok(new)
    }

    /// Notes that a replay leaves the whole file alone.
    fn keep_whole(&mut self, view: &CellView<'_>, name: &FileRef, file: &File) -> File {
        self.kept.push(Place {
            item: view.path(name).ok(),
            extent: Extent::Lines,
            ..Place::file()
        });
        file.clone()
    }

    pub fn undo(&mut self, view: &CellView<'_>, undo: &Undo) -> Result<()> {
        self.kind = undo.kind;
        let mut files = Vec::new();
        let paths = undo.writes.iter().map(|wrote| view.path(&wrote.file));
        for path in paths.collect::<Result<BTreeSet<_>>>()? {
            let own =
                undo.writes.iter().filter(|wrote| view.path(&wrote.file).as_ref() == Ok(&path));
            let own: Vec<_> = own.cloned().collect();
            let writes: Vec<_> = own.iter().map(|wrote| wrote.write.clone()).collect();
            let (name, old) = (&own[0].file, view.file(&own[0].file)?);
            let new = old.undo(&writes)?;
            if let (Ok(old), Ok(new)) = (&old.document, &new.document) {
                self.writes.extend(substrings::record_undo(name, old, new, &own));
            }
            let texts = own.iter().filter(|wrote| !wrote.write.place.is_value());
            self.writes.extend(texts.map(FileWrite::reversed));
            if view.target.quarantined {
                let text = repairs::unrepaired_after_undo(view, name, &writes);
                self.unrepaired.extend(text.map(|text| (path.clone(), text)));
            }
            files.push(Changed { path, old, new });
        }
        self.write_all(view, &files)
    }

    fn write_all(&mut self, view: &CellView<'_>, files: &[Changed]) -> Result<()> {
        // A model that gets another ending goes first, and then comes.
        let changed = files.iter().filter(|file| file.old.contents != file.new.contents);
        let (kept, removed): (Vec<_>, Vec<_>) =
            changed.partition(|file| file.new.contents.is_some());
        let gone = removed.iter().map(|file| file.path.as_str()).collect();
        for file in kept.iter().filter(|file| file.old.contents.is_none()) {
            require_room(view, &file.path, &gone)?;
        }
        removed.into_iter().chain(kept).try_for_each(|file| self.write(view, file))?;
        let pending = view.world.ledger.pending(&view.target.name).is_some();
        self.stages = match &self.after {
            None => Stages::None,
            Some(target) if view.is_vacant() || target.file != view.target.file => Stages::All,
            // A cell that already holds the value runs no stage, unless they never passed for it.
            Some(_) if self.changes_files() || pending => Stages::ForKind,
            Some(_) => Stages::None,
        };
        Ok(())
    }

    fn write(&mut self, view: &CellView<'_>, Changed { path, old, new }: &Changed) -> Result<()> {
        let (world, target) = (view.world, view.target);
        let model = match &old.contents {
            Some(_) => target.file.clone().filter(|file| file.path == *path),
            None => view.model_at(path),
        };
        let [before, after] = [old, new].map(|file| file.contents.as_ref());
        // What had fields must not end up unreadable. A new file may be a template.
        if after.is_some() && (model.is_some() || old.document.is_ok()) {
            new.require_document()
                .map_err(|error| secrets::without_source(&world.config, error))?;
        }
        if let Ok(document) = &new.document {
            self.validate(world, path, old.document.as_ref().ok(), document, model.is_some())?;
        }
        if let Some(model) = model {
            let edited =
                new.document.as_ref().ok().map(|document| with_model(view, model, document));
            self.after = edited.transpose()?;
        }
        let was_executable = before.map(|contents| contents.executable);
        self.files.push(FileEdit {
            executable: after
                .map(|contents| contents.executable)
                .filter(|item| Some(*item) != was_executable),
            ..FileEdit::new(
                path,
                before.map(|contents| contents.bytes.clone()),
                after.map(|contents| contents.bytes.clone()),
            )
        });
        Ok(())
    }
}

/// A file and a folder cannot share a name, so a new file would delete whichever is there.
fn require_room(view: &CellView<'_>, path: &str, gone: &BTreeSet<&str>) -> Result<()> {
    let files = &view.world.fleet.files;
    let mut others = files.list(path, None)?;
    others.extend(files.links(path, None)?.into_keys());
    let above = path.match_indices('/').map(|(end, _)| &path[..end]);
    others.extend(above.filter(|item| !matches!(files.read(item), Ok(None))).map(str::to_owned));
    match others.iter().find(|other| !gone.contains(other.as_str())) {
        None => Ok(()),
        Some(other) => Err(Error::refused(format!(
            "{other} is in the way of {path}: a file and a folder cannot share a name"
        ))
        .hint(format!("move or remove {other} first"))),
    }
}

fn with_model(view: &CellView<'_>, file: ModelFile, document: &Document) -> Result<Target> {
    let (world, target) = (view.world, view.target);
    let mut edited = target.with_model(world.fleet.read_model(target, document)?);
    if !target.quarantined
        && world.config.rings.iter().any(|ring| !ring.having.is_empty())
        && ring_choice::decides(world, target)
    {
        let ring = layout::ring_at(&world.config, &file.path, || Ok(document.clone()));
        edited.ring = ring.ok_or_else(|| {
            Error::refused("the model would be in no ring")
                .hint("give it values that the `where` of some ring takes in")
        })?;
    }
    edited.file = Some(file);
    Ok(edited)
}

/// Whether a commit may write over a value that differs from the one that it started from.
///
/// Say that 1.1 is rolling out, and a commit is made that sets 1.2 where main still has 1.0. It
/// follows 1.1 through the rings, as any younger change would. But it knows nothing of a part
/// that a `--replace` has put in the string, nor of a hand edit made while its MR was open.
fn may_replace(view: &CellView<'_>, change: &Change, field: &Field) -> bool {
    let last =
        view.entries().iter().rfind(|entry| view.relate(&entry.wrote.field(), field).overlaps());
    match last.filter(|entry| field.place.is_value() && view.still_has(&entry.wrote)) {
        Some(entry) => entry.wrote.replaced.is_none(),
        None => !change.is_unmerged(),
    }
}

/// Refuses a file that would not belong to the target, since an intent can be written by hand and
/// name any path. `model` is the target's model after the edit.
fn require_its_own(view: &CellView<'_>, model: Option<&ModelFile>, part: &Part) -> Result<()> {
    let (world, path) = (view.world, view.path(&part.file)?);
    inside_repository(&path)?;
    let is_by_the_model = model.is_some_and(|file| {
        file.path == path || (file.owns_folder && is_under(&path, folder_of(&file.home)))
    });
    let is_named_for_it = matches!(&part.file, FileRef::Named(name) if name.contains("{cell}"));
    let is_its_own = match world.fleet.owner(&path)? {
        Owner::Model(owner) | Owner::File(owner, _) if owner == view.target.name => true,
        Owner::Model(_) | Owner::File(..) => is_by_the_model,
        Owner::Shared(readers) => readers.has(view.target),
        Owner::Nobody if layout::is_ours(&world.config, &path) => false,
        Owner::Nobody => is_by_the_model || is_named_for_it,
    };
    if is_its_own {
        return Ok(());
    }
    Err(Error::refused(format!("{path} is no file of {}", view.target.name))
        .caused_by(NamesItsTarget)
        .hint("change it in an ordinary MR, or give it to the cell with `files` under [fleet]"))
}
