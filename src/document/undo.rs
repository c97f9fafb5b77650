//! Gives written places their earlier values back.

use super::apply::count;
use super::data::Data;
use super::lookup::{Trail, find, walk};
use super::mutate::same;
use super::mutation::{Mutation, MutationSite, inexact};
use super::path::Segment;
use super::splice::{Lines, Splice};
use super::tree::{Slot, Style, View};
use super::value_kind::ValueKind;
use super::{Document, Format, Place, SourceText, Write};
use crate::error::{Error, Result};

impl Document {
    /// Whether the place still holds what `write` left there.
    /// Only a [`File`](super::File) can tell of anything but a value.
    pub fn still_has(&self, write: &Write) -> bool {
        if !write.place.is_value() {
            return true;
        }
        let homes = self.homes(&write.place);
        let view = homes.first().and_then(|&home| find(self.root(home), &write.place.path));
        let items = |item: &SourceText| view.map_or(0, |list| count(list, &item.data()));
        match (&write.place.item, &write.before, &write.after) {
            (Some(_), _, Some(added)) => items(added) > write.undo.twins,
            (Some(_), Some(removed), None) => items(removed) <= write.undo.twins,
            (Some(item), None, None) => {
                !view.is_some_and(|list| list.open().children().any(|child| child.holds(item)))
            }
            (_, _, Some(after)) => view.is_some_and(|view| view.data().same(&after.data())),
            (_, _, None) => view.is_none(),
        }
    }

    /// Undoes `writes`, the last one first. Each step is verified like any edit.
    pub fn undo(&self, writes: &[Write]) -> Result<Self> {
        let mut changes =
            writes.iter().rev().filter(|write| write.changes() && write.place.is_value());
        changes.try_fold(self.clone(), |document, write| {
            document.require_unsigned()?;
            let undone = document.undo_one(write)?;
            // Written afresh, a block would come back as an attribute, and an expression as text.
            let is_lost = |before: &SourceText| {
                before.needs_its_text() && !undone.stands_as(&write.place, before)
            };
            if self.format == Format::Hcl && write.before.as_ref().is_some_and(is_lost) {
                return Err(inexact());
            }
            Ok(undone)
        })
    }

    /// Whether `source` is the text at `place`, or else the place lies inside a string.
    fn stands_as(&self, place: &Place, source: &SourceText) -> bool {
        let trail = walk(self.root(0), &place.path);
        let is_it = |view: View| SourceText::of(view) == *source;
        trail.end.format != Format::Hcl || is_it(trail.end) || trail.end.children().any(is_it)
    }

    fn undo_one(&self, write: &Write) -> Result<Self> {
        let Write { place, before, after, undo } = write;
        let whole = place.path.0.is_empty() && place.item.is_none();
        let home = match (&self.homes(place)[..], before) {
            (_, Some(before)) if whole && after.is_none() => {
                return self.restore_document(undo.index.unwrap_or_default(), before);
            }
            ([], None) => return Ok(self.clone()),
            (&[home], None) if whole => return self.remove_document(home),
            (&[home], _) => home,
            _ => return Err(Error::refused(format!("cannot tell which document had `{place}`"))),
        };
        let mut trail = walk(self.root(home), &place.path);
        if place.item.is_some() {
            trail.open();
        }
        if trail.is_ambiguous() {
            return Err(trail.missing());
        }
        match (before, trail.found()) {
            (None, None) => Ok(self.clone()),
            (None, Some(view)) => {
                if let (Some(_), Some(added)) = (&place.item, after.as_ref().map(SourceText::data))
                {
                    let equal: Vec<_> =
                        view.children().filter(|child| child.data().same(&added)).collect();
                    let exact = equal.iter().find(|item| Some(item.index) == undo.index);
                    match exact.or(equal.last()) {
                        Some(&item) if equal.len() > undo.twins => trail.views.push(item),
                        _ => return Ok(self.clone()),
                    }
                }
                self.take_out(&trail.views, write)
            }
            (Some(before), Some(list)) if place.item.is_some() => {
                if count(list, &before.data()) > undo.twins {
                    return Ok(self.clone());
                }
                self.put_back(&trail, write, before)
            }
            (Some(before), Some(_)) => self.reset(&MutationSite::new(&trail.views), write, before),
            (Some(before), None) if trail.rest().len() == 1 && place.item.is_none() => {
                self.put_back(&trail, write, before)
            }
            (Some(_), None) => Err(trail.missing()),
        }
    }

    /// Removes an added value, and the parents made for it that hold nothing else.
    fn take_out(&self, trail: &[View], write: &Write) -> Result<Self> {
        let mut site = MutationSite::new(trail);
        let mut parents = write.undo.parents;
        while let Some(parent) = site.up().filter(|parent| parents > 0 && parent.view.len() == 1) {
            (site, parents) = (parent, parents - 1);
        }
        let mutation = match parents {
            0 if write.undo.was_null => Mutation::Replace(&Data::Null),
            _ => Mutation::Remove,
        };
        Ok(self.mutate(&site, &mutation, reverse(write, site.view))?.document)
    }

    /// Inserts a removed value into the container at the end of `trail`.
    fn put_back(&self, trail: &Trail, write: &Write, before: &SourceText) -> Result<Self> {
        let site = MutationSite::new(&trail.views);
        let parent = trail.end;
        let data = before.data();
        let slot = match (parent.kind(), trail.rest()) {
            (ValueKind::Map, [Segment::Key(key)]) => Slot::Key(key.clone()),
            (ValueKind::List, [] | [Segment::Index(_) | Segment::Select(_)]) => {
                Slot::Index(write.undo.index.map_or(parent.len(), |item| item.min(parent.len())))
            }
            _ => return Err(trail.missing()),
        };
        let exact = reverse(write, parent).filter(|_| write.after.is_none());
        let mutated = self.mutate(&site, &Mutation::Insert(slot.clone(), &data), exact.clone())?;
        if exact == Some(mutated.splice) {
            return Ok(mutated.document);
        }
        // It was written afresh, so give it its own quotes and spelling back.
        let mut trail = site.retrace(&mutated.document);
        trail.extend(trail.last().and_then(|parent| parent.child(&slot)));
        let site = MutationSite::new(&trail);
        let entry = site.view.node.head..site.view.node.span.end;
        // The text of an HCL block has its name in it.
        let block = (site.view.format == Format::Hcl).then(|| Splice::new(entry, before.text()));
        let preferred = respell(site.view, before).into_iter().chain(block);
        let respelled = mutated.document.mutate(&site, &Mutation::Replace(&data), preferred);
        Ok(respelled.map_or_else(|_| mutated.document.clone(), |other| other.document))
    }

    fn reset(&self, site: &MutationSite, write: &Write, before: &SourceText) -> Result<Self> {
        let (view, data) = (site.view, before.data());
        let shared = site.trail.iter().any(|child| child.node.kind == ValueKind::Alias);
        if SourceText::of(view) == *before && !write.undo.inherited
            || shared && view.data().same(&data)
        {
            return Ok(self.clone());
        }
        if let Some(parent) = site.up().filter(|_| view.node.inherited) {
            let mutation = Mutation::Insert(view.slot(), &data);
            return Ok(self.mutate(&parent, &mutation, None)?.document);
        }
        if write.undo.inherited
            && let Ok(mutated) = self.mutate(site, &Mutation::Remove, None)
            && site
                .retrace(&mutated.document)
                .get(site.trail.len() - 1)
                .is_some_and(|child| child.data().same(&data))
        {
            return Ok(mutated.document);
        }
        let exact = reverse(write, view).filter(|_| write.after.is_some());
        let preferred = exact.into_iter().chain(respell(view, before));
        Ok(self.mutate(site, &Mutation::Replace(&data), preferred)?.document)
    }

    /// The text of YAML document `index`, with its `---`.
    pub(super) fn extent(&self, index: usize) -> std::ops::Range<usize> {
        let start =
            |index: usize| self.tree.breaks.get(index).copied().unwrap_or(self.body().len());
        index.checked_sub(1).map_or(0, start)..start(index)
    }

    fn remove_document(&self, index: usize) -> Result<Self> {
        let smaller = self.with_body(Splice::delete(self.extent(index)).apply(self.body()))?;
        if self.has_only_more(&smaller, index) { Ok(smaller) } else { Err(inexact()) }
    }

    fn restore_document(&self, index: usize, source: &SourceText) -> Result<Self> {
        let index = index.min(self.roots().len());
        let body = self.body();
        let (above, below) = body.split_at(self.extent(index).start);
        let newline = body.newline(0);
        let mut text = String::new();
        for part in [above, source.text(), below].into_iter().filter(|part| !part.is_empty()) {
            if !text.is_empty() && !text.ends_with('\n') {
                text += newline;
            }
            if !text.is_empty() && !part[part.skip_trivia(0)..].starts_with("---") {
                text += &format!("---{newline}");
            }
            text += part;
        }
        let larger = self.with_body(text)?;
        let restored = |root: View| root.data().same(&source.data());
        let found = larger.views().nth(index);
        let exact = larger.has_only_more(self, index) && found.is_some_and(restored);
        if exact { Ok(larger) } else { Err(inexact()) }
    }

    /// Whether this is `smaller` plus document `index`.
    fn has_only_more(&self, smaller: &Self, index: usize) -> bool {
        let others = || self.filled().filter(|root| root.index != index);
        others().count() == smaller.filled().count()
            && others().zip(smaller.filled()).all(|(a, b)| same(a, b))
    }
}

fn reverse(write: &Write, view: View) -> Option<Splice> {
    write.undo.hunk.as_ref()?.reverse(view)
}

/// Writes `source` over the value at `view`, if that value is one stretch of text.
fn respell(view: View, source: &SourceText) -> Option<Splice> {
    let whole = matches!(view.node.style, Style::Inline | Style::Block);
    (whole && !source.text().is_empty()).then(|| Splice::new(view.node.span.clone(), source.text()))
}
