//! Compares places within one cell. Most compare as written; the rest need the cell's files.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use crate::document::{Document, Extent, File, Path, Place, Relation};
use crate::error::Result;
use crate::fleet::files::Files;
use crate::fleet::{FileRef, Model, ModelFile, Target, layout};
use crate::state::{Change, Entry, Field, FileWrite, Part, Visit, World};

pub struct CellView<'a> {
    pub world: &'a World,
    pub target: &'a Target,
    entries: &'a [Entry],
    parsed: RefCell<BTreeMap<String, Result<Rc<Document>>>>,
}

impl<'a> CellView<'a> {
    pub fn new(world: &'a World, target: &'a Target) -> Self {
        Self {
            world,
            target,
            entries: world.ledger.entries(&target.name),
            parsed: RefCell::default(),
        }
    }

    /// The file's path in the repository. It fails only for the model of an app that has none,
    /// unless a change has removed that: then what was written in it is still known to lie there.
    pub fn path(&self, file: &FileRef) -> Result<String> {
        let fleet = &self.world.fleet;
        fleet.path_of(self.target, file).or_else(|error| {
            let written = self.entries.iter().map(|entry| &entry.wrote.file);
            let mut paths = written.filter_map(|file| fleet.path_of(self.target, file).ok());
            paths.find(|path| self.model_at(path).is_some()).ok_or(error)
        })
    }

    /// What a file at this path would be, if that is the target's model.
    pub fn model_at(&self, path: &str) -> Option<ModelFile> {
        let found = layout::candidate(&self.world.config, path)?.ok()?;
        (found.name() == self.target.name).then(|| found.file())
    }

    pub fn is_shared(&self, file: &FileRef) -> bool {
        self.world.fleet.shared_file(self.target, file).is_some()
    }

    /// Parses `text` in the format of one of the cell's files.
    pub fn parse(&self, file: &FileRef, text: &str) -> Result<Document> {
        self.world.config.parse_file(&self.path(file)?, text.as_bytes())
    }

    pub fn deployment_fields(&self) -> &'a [Path] {
        self.world.config.deployment_fields(self.target.app())
    }

    /// The cell's model, or its `--file`.
    pub fn document(&self, file: &FileRef) -> Result<Rc<Document>> {
        let parse = |path: &String| self.world.fleet.document_at(self.target, path).map(Rc::new);
        self.parsed.borrow_mut().entry(self.path(file)?).or_insert_with_key(parse).clone()
    }

    /// One of the cell's files, which need neither exist nor have fields.
    pub fn file(&self, file: &FileRef) -> Result<File> {
        self.world.fleet.file_at(&self.path(file)?, self.document(file).map(Rc::unwrap_or_clone))
    }

    /// Whether the cell has no such file.
    pub fn lacks(&self, file: &FileRef) -> bool {
        self.path(file).map_or(true, |path| matches!(self.world.fleet.files.read(&path), Ok(None)))
    }

    /// Whether the cell does not run this app, though a change may put it there.
    pub fn is_vacant(&self) -> bool {
        !self.target.is_stand_in && self.world.fleet.get(&self.target.name).is_none()
    }

    /// The parts by the path of their file. Two names may mean the same one.
    pub fn by_file<'p>(&self, parts: &'p [Arc<Part>]) -> Result<BTreeMap<String, Vec<&'p Part>>> {
        let mut files = BTreeMap::<_, Vec<&Part>>::new();
        for part in parts.iter().filter(|part| !(part.edits.if_present && self.lacks(&part.file))) {
            files.entry(self.path(&part.file)?).or_default().push(part);
        }
        Ok(files)
    }

    /// If this is the model's first reading, [`CellView::document`] need not parse it again.
    pub fn model(&self) -> Result<&'a Model> {
        self.world
            .fleet
            .model_from(self.target, || self.document(&FileRef::Model).map(Rc::unwrap_or_clone))
    }

    /// Reads the whole model now, for a caller who will need all of it.
    pub fn read_ahead(&self) {
        let parse = || self.document(&FileRef::Model).map(Rc::unwrap_or_clone);
        self.world.fleet.model_of(self.target, parse).ok();
    }

    /// The settings of the cell's model. They are cached here because the model is parsed already.
    pub fn settings(&self) -> &'a [u64] {
        self.world.fleet.settings(self.target, || self.document(&FileRef::Model))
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
    /// Comments do not count, unless they are all that there is.
    pub fn covers(&self, wide: &[Field], narrow: &[Field]) -> bool {
        let is_layout = |field: &Field| field.place.extent == Extent::Layout;
        let is_covered =
            |field: &Field| wide.iter().any(|other| self.relate(other, field).covers());
        narrow.iter().any(is_covered)
            && narrow.iter().all(|field| is_layout(field) || is_covered(field))
    }

    /// Whether a later write changes what an earlier one left. Two `--replace` each have their own part.
    pub fn disturbs(&self, later: &FileWrite, earlier: &FileWrite) -> bool {
        (later.replaced.is_none() || earlier.replaced.is_none())
            && self.relate(&later.field(), &earlier.field()).overlaps()
    }

    /// Whether the cell still holds what was written. A file that cannot be read holds nothing.
    pub fn still_has(&self, wrote: &FileWrite) -> bool {
        match wrote.write.place.is_value() {
            true => {
                self.document(&wrote.file).is_ok_and(|document| document.still_has(&wrote.write))
            }
            false => self.file(&wrote.file).is_ok_and(|file| file.still_has(&wrote.write)),
        }
    }

    /// Whether the cell still holds what a ledger entry says. A whole file is known only by its
    /// digest, so once a later change has edited it, all that can be told is that it is there.
    pub fn stands(&self, entry: &Entry) -> bool {
        let field = entry.wrote.field();
        let is_later = |other: &Entry| {
            // The same change can edit a file after copying it.
            let follows = other.change == entry.change && other.wrote.write.place.is_value();
            (other.age > entry.age || follows)
                && self.relate(&field, &other.wrote.field()).overlaps()
        };
        self.still_has(&entry.wrote)
            || (field.place == Place::file()
                && !self.lacks(&field.file)
                && self.entries.iter().any(is_later))
    }

    /// Whether these edits would leave the cell as it is.
    pub fn holds_already(&self, parts: &[Arc<Part>]) -> bool {
        let is_left = |parts: &Vec<&Part>| {
            let old = self.file(&parts[0].file).ok()?;
            let apply =
                |file: File, part: &&Part| Some(file.apply(&part.edits, &|_| true).ok()??.file);
            (parts.iter().try_fold(old.clone(), apply)?.contents == old.contents).then_some(())
        };
        self.by_file(parts).is_ok_and(|files| {
            !files.is_empty() && files.values().all(|parts| is_left(parts).is_some())
        })
    }

    /// The change's visit to this cell, and not to an earlier one of its name.
    pub fn visit<'c>(&self, change: &'c Change) -> Option<&'c Visit> {
        change.visit_to(&self.target.name, self.world.ledger.joined(&self.target.name))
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
