//! `--append` and `--remove`, which know an item of a list by its value.

use super::{EditError, Editor, Known, warnings, wrong_kind};
use crate::document::data::Data;
use crate::document::lookup::{Trail, walk};
use crate::document::path::Segment;
use crate::document::tree::{Slot, View};
use crate::document::value_kind::ValueKind;
use crate::document::{Path, Place, Typing, Write};
use crate::error::Result;

impl Editor<'_> {
    pub(super) fn append(&mut self, mut trail: Trail, typed: &str) -> Result<(), EditError> {
        let data = self.edits.typing.fresh(typed)?;
        let warning = warnings::respelt(self.edits.typing, &data, None, trail.path);
        if trail.found().is_none_or(|list| list.kind() == ValueKind::Null) {
            self.warn(warning);
            return self.create(&trail, data, true);
        }
        let list = open_list(&mut trail, "--append needs a list")?;
        match list.children().find(|item| self.is_meant(*item, &data, typed)) {
            Some(there) => self.record_done(&trail, &data, Some(there)),
            None => {
                self.warn(warning);
                self.insert(&trail, &[Slot::Index(list.len())], data)
            }
        }
    }

    /// Takes out every item that has this value.
    pub(super) fn take_out(&mut self, mut trail: Trail, typed: &str) -> Result<(), EditError> {
        let data = self.edits.typing.fresh(typed)?;
        let list = match trail.found().ok_or(&trail)? {
            null if null.kind() == ValueKind::Null => null,
            _ => open_list(&mut trail, "--remove needs a list")?,
        };
        let meant = list.children().filter(|item| self.is_meant(*item, &data, typed));
        let indices: Vec<_> = meant.map(|item| item.index).collect();
        if indices.is_empty() {
            return self.record_done(&trail, &data, None);
        }
        for index in indices.into_iter().rev() {
            let path = Path([&trail.path.0, &[Segment::Index(index)][..]].concat());
            let document = self.edited.document.clone();
            self.remove(&walk(document.root(self.doc), &path), Known::ByValue)?;
        }
        Ok(())
    }

    fn is_meant(&self, item: View, data: &Data, typed: &str) -> bool {
        item.kind() != ValueKind::Expression
            && (item.data().same(data) || (self.edits.typing == Typing::Infer && item.holds(typed)))
    }

    /// Records that the list has the item `there` already, or already lacks it.
    fn record_done(
        &mut self,
        trail: &Trail,
        item: &Data,
        there: Option<View>,
    ) -> Result<(), EditError> {
        let document = self.edited.document.clone();
        let place = Place { item: Some(item.show()), ..self.place(trail, &document, false) };
        self.record(document, Write::new(place, there, there))
    }
}

/// The list at the end of `trail`, which may be what a string holds.
fn open_list<'a>(trail: &mut Trail<'a>, need: &str) -> Result<View<'a>, EditError> {
    if trail
        .end
        .editable_embedded()
        .is_some_and(|document| document.root(0).kind() == ValueKind::List)
    {
        trail.open();
    }
    if trail.end.kind() == ValueKind::List { Ok(trail.end) } else { Err(wrong_kind(trail, need)) }
}
