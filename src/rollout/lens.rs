//! Compares places within one cell. Most compare as written; the rest need the cell's files.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::document::{Document, Edits, Path, Place, Relation};
use crate::error::Result;
use crate::fleet::FileRef;
use crate::fleet::files::Files;
use crate::fleet::{Model, Target};
use crate::state::{Change, Entry, Field, FileWrite, Update, Visit, World};

pub struct Lens<'a> {
    pub world: &'a World,
    pub cell: &'a Target,
    entries: &'a [Entry],
    parsed: RefCell<BTreeMap<String, Result<Rc<Document>>>>,
}

impl<'a> Lens<'a> {
    pub fn new(world: &'a World, cell: &'a Target) -> Self {
        Self { world, cell, entries: world.ledger.entries(&cell.name), parsed: RefCell::default() }
    }

    /// An error only for the model of an app that has none.
    pub fn path(&self, file: &FileRef) -> Result<String> {
        self.world.fleet.path_of(self.cell, file)
    }

    pub fn is_shared(&self, file: &FileRef) -> bool {
        self.world.fleet.shared_file(self.cell, file).is_some()
    }

    /// Another text of one of the cell's files.
    pub fn parse(&self, file: &FileRef, text: &str) -> Result<Document> {
        self.world.config.parse_file(&self.path(file)?, text.as_bytes())
    }

    pub fn deployment_fields(&self) -> &'a [Path] {
        self.world.config.deployment_fields(self.cell.app())
    }

    /// The cell's model, or its `--file`.
    pub fn document(&self, file: &FileRef) -> Result<Rc<Document>> {
        let parse = |path: &String| self.world.fleet.document_at(self.cell, path).map(Rc::new);
        self.parsed.borrow_mut().entry(self.path(file)?).or_insert_with_key(parse).clone()
    }

    /// Whether the cell has no such `--file`.
    pub fn lacks(&self, file: &str) -> bool {
        matches!(
            self.path(&FileRef::Named(file.into())).and_then(|path| self
                .world
                .fleet
                .files
                .read(&path)),
            Ok(None)
        )
    }

    /// If this is the model's first reading, [`Lens::document`] need not parse it again.
    pub fn model(&self) -> Result<&'a Model> {
        self.world
            .fleet
            .model_from(self.cell, || self.document(&FileRef::Model).map(Rc::unwrap_or_clone))
    }

    pub fn entries(&self) -> &'a [Entry] {
        self.entries
    }

    pub fn relate(&self, a: &Field, b: &Field) -> Relation {
        if a.file != b.file && self.path(&a.file) != self.path(&b.file) {
            return Relation::Apart;
        }
        a.place.relate(&b.place).unwrap_or_else(|| match self.document(&a.file) {
            Ok(document) => document.relate(&a.place, &b.place),
            // Nothing can be written to a file that does not parse, so nothing can collide there.
            Err(_) => Relation::Apart,
        })
    }

    /// Whether writing all of `wide` rewrites all of `narrow`.
    pub fn covers(&self, wide: &[Field], narrow: &[Field]) -> bool {
        !narrow.is_empty() && narrow.iter().all(|n| wide.iter().any(|w| self.relate(w, n).covers()))
    }

    /// Whether a later write changes what an earlier one left. Two `--replace` each have their own part.
    pub fn disturbs(&self, later: &FileWrite, earlier: &FileWrite) -> bool {
        (later.replaced.is_none() || earlier.replaced.is_none())
            && self.relate(&later.field(), &earlier.field()).overlaps()
    }

    /// Whether the cell still holds what was written. A file that cannot be read holds nothing.
    pub fn still_has(&self, wrote: &FileWrite) -> bool {
        self.document(&wrote.file).is_ok_and(|document| document.still_has(&wrote.write))
    }

    /// Whether the update's edits would leave the cell as it is.
    pub fn holds_already(&self, update: &Update) -> bool {
        self.is_left_as_it_is(&update.file, &update.edits)
    }

    pub fn is_left_as_it_is(&self, file: &FileRef, edits: &Edits) -> bool {
        let edited = self.document(file).and_then(|document| document.apply(edits));
        matches!(edited, Ok(Some(edited)) if edited.writes.iter().all(|write| !write.changes()))
    }

    /// The change's visit to this cell, and not to an earlier one of its name.
    pub fn visit<'c>(&self, change: &'c Change) -> Option<&'c Visit> {
        change.visit_to(&self.cell.name, self.world.ledger.joined(&self.cell.name))
    }

    /// The ledger entries that a write of these fields replaces.
    pub fn displaced(&self, fields: &[Field]) -> Vec<Entry> {
        let covered = |entry: &&Entry| self.covers(fields, &[entry.wrote.field()]);
        self.entries.iter().filter(covered).cloned().collect()
    }

    /// Whether the field is a deployment field, or part of one.
    pub fn deploys(&self, field: &Field) -> bool {
        matches!(self.deployment(field), Relation::Same | Relation::Below)
    }

    /// How the field lies to the deployment fields: `Same` or `Below` is within one.
    pub fn deployment(&self, field: &Field) -> Relation {
        let fields = self.deployment_fields().iter().map(|path| {
            let place = Place { doc: field.place.doc.clone(), ..Place::at(path.clone()) };
            self.relate(field, &Field { file: field.file.clone(), place })
        });
        let found = fields.filter(|relation| relation.overlaps());
        found
            .max_by_key(|relation| matches!(relation, Relation::Same | Relation::Below))
            .unwrap_or(Relation::Apart)
    }
}

/// What an update writes, as it was typed.
pub fn fields_of(update: &Update, edits: &Edits) -> Vec<Field> {
    edits.places().into_iter().map(|place| Field { file: update.file.clone(), place }).collect()
}

/// The fields that it writes whole, whatever they held.
pub fn fields_rewritten(update: &Update) -> Vec<Field> {
    let mut edits = update.edits.clone();
    edits.list.retain(|edit| !edit.is_substitution());
    fields_of(update, &edits)
}
