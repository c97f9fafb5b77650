//! Carries out edits, one after another, and records what each wrote.

mod items;
mod operations;
mod strings;
mod warnings;

use super::data::Data;
use super::limits::{MAX_ELEMENTS, MAX_RECORDED};
use super::lookup::{Trail, expand, expression, stable_path, walk};
use super::mutation::{Mutated, Mutation, MutationSite, through_alias};
use super::path::Segment;
use super::splice::Splice;
use super::tree::{Slot, Style, View};
use super::value_kind::ValueKind;
use super::write::Hunk;
use super::{Document, Edit, Edits, Path, Place, Write, limits};
use crate::error::{Error, Hint, Result};

#[derive(Clone, Debug)]
pub struct Edited {
    pub document: Document,
    pub writes: Vec<Write>,
    /// Other paths that changed, because they are aliases of something written.
    pub aliased: Vec<Path>,
    /// What the file's reader may take otherwise than was meant. They quote no value.
    pub warnings: Vec<String>,
}

impl Edited {
    pub fn untouched(document: &Document) -> Self {
        let (writes, aliased, warnings) = Default::default();
        Self { document: document.clone(), writes, aliased, warnings }
    }
}

/// Why an edit was not made.
enum EditError {
    /// Something is not there, which `--if-present` forgives.
    Absent(Error),
    Refused(Error),
}

impl From<Error> for EditError {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<&Trail<'_>> for EditError {
    fn from(trail: &Trail) -> Self {
        let stop = if trail.is_absent() { Self::Absent } else { Self::Refused };
        stop(trail.missing())
    }
}

impl Document {
    /// Makes all of `edits` or none. `None`: a path is absent, and `--if-present` was given.
    pub fn apply(&self, edits: &Edits) -> Result<Option<Edited>> {
        match self.apply_all(edits) {
            Err(EditError::Absent(_)) if edits.if_present => Ok(None),
            Ok(edited) => self.require_unsigned().and(Ok(Some(edited))),
            Err(EditError::Absent(error) | EditError::Refused(error)) => {
                self.require_unsigned().and(Err(error))
            }
        }
    }

    fn apply_all(&self, edits: &Edits) -> Result<Edited, EditError> {
        let select = |selector| {
            let absent = || Error::refused(format!("no document matches `--doc {selector}`"));
            self.select(selector)?.ok_or_else(|| EditError::Absent(absent()))
        };
        let selected = edits.doc.as_ref().map(select).transpose()?;
        let mut edited = Edited::untouched(self);
        let mut recorded = 0;
        for edit in &edits.list {
            let doc = selected.map_or_else(|| edited.document.home_of(edit, edits), Ok)?;
            let mut editor = Editor { edits, doc, edited: &mut edited, recorded: &mut recorded };
            editor.edit(edit)?;
        }
        // The aliases may be those of a document inside a string.
        if self.text().contains('&') && self.text().contains('*') {
            let Edited { document, writes, aliased, .. } = &mut edited;
            let asked = |place: &Place| {
                let overlap =
                    |other: &Document, write: &Write| other.relate(&write.place, place).overlaps();
                writes.iter().any(|write| overlap(self, write) || overlap(document, write))
            };
            let places = self.diff(document).into_iter().map(|write| write.place);
            *aliased = places.filter(|place| !asked(place)).map(|place| place.path).collect();
        }
        Ok(edited)
    }

    /// The document that `edit` is meant for, when none was named.
    fn home_of(&self, edit: &Edit, edits: &Edits) -> Result<usize> {
        let paths = edit.paths();
        let homes = self.likeliest(&paths);
        let creates = matches!(edit, Edit::Patch(_)) || edits.create;
        let writes = |path: &&&Path| {
            creates || {
                let root = self.root(homes[0]);
                expand(root, path).iter().any(|path| walk(root, path).found().is_some())
            }
        };
        match paths.iter().find(writes) {
            Some(path) if homes.len() > 1 => {
                Err(Error::refused(format!("`{path}` fits several documents"))
                    .hint("pick one with --doc N, counted from 0, or --doc kind=Deployment"))
            }
            _ => Ok(homes[0]),
        }
    }
}

/// How the record of a removed element tells which one it was.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Known {
    /// By its `name` or `id`, if it has one.
    ByName,
    ByValue,
}

/// Makes one edit in one document of a file.
struct Editor<'a> {
    edits: &'a Edits,
    doc: usize,
    edited: &'a mut Edited,
    /// The size of the old and new values in its writes.
    recorded: &'a mut usize,
}

impl Editor<'_> {
    fn edit(&mut self, edit: &Edit) -> Result<(), EditError> {
        let path = match edit {
            Edit::Patch(patch) => {
                return patch.operations.iter().try_for_each(|operation| self.operate(operation));
            }
            Edit::File(_) => {
                return Err(Error::refused("a `file` edit must be the only one of its list").into());
            }
            _ => edit.paths()[0],
        };
        let mut paths = expand(self.edited.document.root(self.doc), path);
        if paths.len() > MAX_ELEMENTS {
            return Err(limits::too_many_elements().into());
        }
        // Taking an element out would give the later ones other indices.
        if matches!(edit, Edit::Unset { .. }) {
            paths.reverse();
        }
        let substitution = edit.substitution()?;
        for path in &paths {
            let document = self.edited.document.clone();
            let root = document.root(self.doc);
            let trail = walk(root, path);
            MutationSite::new(&trail.views).require_unique()?;
            self.warn(warnings::lost_to_merge(&trail));
            match (edit, &substitution) {
                (_, Some(substitution)) => self.substitute(&trail, substitution)?,
                (Edit::Set { value, .. }, _) => self.assign(&trail, value)?,
                (Edit::Append { value, .. }, _) => self.append(trail, value)?,
                (Edit::Remove { value, .. }, _) => self.take_out(trail, value)?,
                _ if trail.is_absent() && self.edits.if_present => {
                    let place = Place { doc: self.edits.doc.clone(), ..Place::at(path.clone()) };
                    self.edited.writes.push(Write::new(place, None, None));
                }
                _ => self.remove(&trail, Known::ByName)?,
            }
        }
        Ok(())
    }

    fn warn(&mut self, warning: Option<String>) {
        let warnings = &mut self.edited.warnings;
        warnings.extend(warning.filter(|warning| !warnings.contains(warning)));
    }

    /// Gives the path the value that a person typed.
    fn assign(&mut self, trail: &Trail, typed: &str) -> Result<(), EditError> {
        let (root, path, typing) = (trail.views[0], trail.path, self.edits.typing);
        let value = |old: Option<View>| match (typing, old) {
            (super::Typing::Copied, _) => {
                super::literal::copied(typed, old, trail.end.format, path)
            }
            (_, Some(old)) => typing.over(typed, old, path),
            (_, None) => typing.fresh(typed),
        };
        if let Some(old) = trail.found() {
            require_literal(trail)?;
            let data = value(Some(old))?;
            self.warn(warnings::respelt(typing, &data, Some(old), path));
            return self.set(trail, &data, typing.spelling(&data, old).into_iter().collect());
        }
        if let Some(list) = path.appended_list().filter(|_| trail.end.kind() == ValueKind::List) {
            return self.append(walk(root, &list), typed);
        }
        // The text that the selector looks for may have gone with the last run of this very edit.
        let is_there = |item: &View| item.key.is_none() && item.value == typed;
        if let ([Segment::Contains(_)], true) = (trail.rest(), trail.is_absent())
            && let Some(done) = trail.end.children().find(is_there)
        {
            return self.keep_item(trail, done);
        }
        let data = value(None)?;
        self.warn(warnings::respelt(typing, &data, None, path));
        self.create(trail, data, false)
    }

    /// Records that `item`, of the list where the trail stops, is as it should be.
    fn keep_item(&mut self, trail: &Trail, item: View) -> Result<(), EditError> {
        let views = [&trail.views, &[item][..]].concat();
        self.set(&Trail { views, end: item, path: trail.path }, &item.data(), Vec::new())
    }

    /// Makes the rest of the trail's path, and puts `data` there, or in a list there.
    fn create(&mut self, trail: &Trail, data: Data, in_list: bool) -> Result<(), EditError> {
        let slot = |segment: &Segment| match segment {
            Segment::Token(token) if token == "-" => Some(Slot::Index(0)),
            Segment::Key(key) | Segment::Token(key) => Some(Slot::Key(key.clone())),
            _ => None,
        };
        let slots: Option<Vec<_>> = trail.rest().iter().map(slot).collect();
        let mut slots = slots.ok_or(trail)?;
        slots.extend(in_list.then_some(Slot::Index(0)));
        match (trail.end.kind(), slots.first()) {
            (ValueKind::Null, _) | (ValueKind::Map, Some(Slot::Key(_))) => {}
            _ => return Err(trail.into()),
        }
        if !self.edits.create && trail.found().is_none() {
            return Err(EditError::Absent(
                trail
                    .missing()
                    .hint(Hint::Flag { purpose: "to add a new field", flag: "--create" }),
            ));
        }
        warnings::require_no_dotted_key(trail)?;
        self.warn(warnings::other_case(trail));
        self.insert(trail, &slots, data)
    }

    /// Puts `data` at `slots` below the end of `trail`, where nothing is yet.
    fn insert(&mut self, trail: &Trail, slots: &[Slot], data: Data) -> Result<(), EditError> {
        let old = &self.edited.document;
        let site = MutationSite::new(&trail.views);
        let was_null = site.view.kind() == ValueKind::Null;
        let item = matches!(slots.last(), Some(Slot::Index(_))).then(|| data.show());
        let twins = if item.is_some() && slots.len() == 1 { count(site.view, &data) } else { 0 };
        let wrapped = &slots[usize::from(!was_null)..];
        let nested = wrapped.iter().rfold(data, |data, slot| match slot {
            Slot::Key(key) => Data::Map(vec![(key.clone(), data)]),
            Slot::Index(_) => Data::List(vec![data]),
        });
        let Mutated { document, splice } = if was_null {
            self.replace(&site, &nested, Vec::new())?
        } else {
            old.mutate(&site, &Mutation::Insert(slots[0].clone(), &nested), None)?
        };

        let mut views = site.retrace(&document);
        for slot in slots {
            views.extend(views.last().and_then(|view| view.child(slot)));
        }
        let mut place = Place { item, ..self.place(trail, &document, false) };
        let keys = &slots[..slots.len() - usize::from(place.item.is_some())];
        place.path.0.extend(keys.iter().map(|slot| match slot {
            Slot::Key(key) => Segment::Key(key.clone()),
            Slot::Index(index) => Segment::Index(*index),
        }));
        let mut write = Write::new(place, None, views.last().copied());
        write.undo.parents = wrapped.len();
        write.undo.was_null = was_null;
        write.undo.twins = twins;
        write.undo.index = views.last().filter(|_| twins > 0).map(|view| view.index);
        let top = MutationSite::new(&views[..views.len() - wrapped.len()]);
        let restores = |other: &Splice| other.apply(top.view.text) == site.view.text;
        if was_null || !document.splices(&top, &Mutation::Remove)?.first().is_some_and(restores) {
            write.undo.hunk = Hunk::of_write(site.view.text, &splice, top.view);
        }
        self.record(document, write)
    }

    fn set(&mut self, trail: &Trail, data: &Data, preferred: Vec<Splice>) -> Result<(), EditError> {
        let old = require_literal(trail)?;
        let site = MutationSite::new(&trail.views);
        let current = old.data();
        // A copied `"on"` is not the bare `on` that stands here.
        let is_respelt = self.edits.typing == super::Typing::Copied && !preferred.is_empty();
        if (current == *data && !is_respelt) || (data.kind().is_container() && current.same(data)) {
            let document = self.edited.document.clone();
            let write = Write::new(self.place(trail, &document, false), Some(old), Some(old));
            return self.record(document, write);
        }
        let Mutated { document, splice } = self.replace(&site, data, preferred)?;
        let new = site.retrace(&document).last().copied();
        let mut write = Write::new(self.place(trail, &document, false), Some(old), new);
        write.undo.inherited = old.node.inherited;
        let within = |view: View, end: usize| {
            let span = &view.node.span;
            matches!(view.node.style, Style::Inline | Style::Block)
                && (span.start..=span.end).contains(&splice.range.start)
                && span.end == end
        };
        let end = splice.range.start + splice.text.len();
        if let Some(new) = new.filter(|&new| {
            !(within(old, splice.range.end)
                && within(new, end)
                && old.node.span.start == new.node.span.start)
        }) {
            write.undo.hunk =
                Hunk::of_write(old.text, &splice, new).filter(|_| !old.node.inherited);
        }
        self.record(document, write)
    }

    /// An inherited value is overridden where it is inherited; an alias is not replaced.
    fn replace(&self, site: &MutationSite, data: &Data, preferred: Vec<Splice>) -> Result<Mutated> {
        let (document, view) = (&self.edited.document, site.view);
        match site.up() {
            Some(parent) if view.node.inherited => {
                document.mutate(&parent, &Mutation::Insert(view.slot(), data), None)
            }
            _ if view.node.kind == ValueKind::Alias => Err(through_alias(view)),
            _ => document.mutate(site, &Mutation::Replace(data), preferred),
        }
    }

    fn remove(&mut self, trail: &Trail, known: Known) -> Result<(), EditError> {
        let old = require_literal(trail)?;
        let site = MutationSite::new(&trail.views);
        if old.node.inherited {
            return Err(through_alias(old).into());
        }
        let Mutated { document, splice } =
            self.edited.document.mutate(&site, &Mutation::Remove, None)?;
        let left = site.retrace(&document);
        if old.key.is_some() && left.len() == trail.views.len() {
            let message = format!("`{}` would not go: `<<` also brings it in", trail.path);
            return Err(Error::refused(message)
                .hint("set it to the value that it should have")
                .into());
        }
        let lead = left.get(trail.views.len() - 2).map_or(0, |parent| parent.node.lead);
        let mut write =
            Write::removal(self.place(trail, &document, true), &site, Some(&splice), lead);
        // Its index now belongs to the next item, so an item without a name goes by its value.
        let is_named = matches!(write.place.path.0.last(), Some(Segment::Select(_)));
        let goes_by_value = old.key.is_none() && !(is_named && known == Known::ByName);
        if let Some(list) = site.parent().filter(|_| goes_by_value) {
            write.place.path.0.pop();
            write.place.item = Some(old.data().show());
            write.undo.twins = count(list, &old.data()) - 1;
        }
        self.record(document, write)
    }

    /// The place at the end of `trail`, in terms that also hold in `new`.
    fn place(&self, trail: &Trail, new: &Document, removed: bool) -> Place {
        let (old, doc) = (&self.edited.document, self.doc);
        let holds =
            |selector: &&_| old.selected(selector) == [doc] && new.selected(selector) == [doc];
        let typed = self.edits.doc.as_ref().filter(holds).cloned();
        Place {
            path: stable_path(&trail.views, &trail.path.0, new.root(doc), removed),
            doc: typed
                .or_else(|| (old.filled().count() > 1).then(|| old.selector(doc, new, Some(doc)))),
            item: None,
            extent: crate::document::Extent::Value,
        }
    }

    fn record(&mut self, document: Document, write: Write) -> Result<(), EditError> {
        *self.recorded += [&write.before, &write.after]
            .into_iter()
            .flatten()
            .map(|source| source.text().len())
            .sum::<usize>();
        if *self.recorded > MAX_RECORDED {
            return Err(limits::too_much_recorded().into());
        }
        self.edited.document = document;
        self.edited.writes.push(write);
        Ok(())
    }
}

pub(super) fn count(list: View, item: &Data) -> usize {
    list.open().children().filter(|view| view.data().same(item)).count()
}

/// The value at the end of `trail`, which an edit may replace, remove or copy.
fn require_literal<'a>(trail: &Trail<'a>) -> Result<View<'a>, EditError> {
    let view = trail.found().ok_or(trail)?;
    match view.kind() {
        ValueKind::Expression => Err(expression(trail.path, "is").into()),
        _ if view.has_expression() => Err(expression(trail.path, "holds").into()),
        _ => Ok(view),
    }
}

fn wrong_kind(trail: &Trail, need: &str) -> EditError {
    Error::refused(format!("`{}` is {}, and {need}", trail.path, trail.end.kind().name())).into()
}
