//! The six operations of RFC 6902, in terms of the editor's own.

use super::{EditError, Editor, Known, require_literal, warnings};
use crate::document::Path;
use crate::document::data::Data;
use crate::document::lookup::walk;
use crate::document::patch::{Action, Operation};
use crate::document::path::Segment;
use crate::document::tree::Slot;
use crate::document::value_kind::ValueKind;
use crate::error::{Error, Result};

impl Editor<'_> {
    pub(super) fn operate(
        &mut self,
        Operation { path, action }: &Operation,
    ) -> Result<(), EditError> {
        let document = self.edited.document.clone();
        let root = document.root(self.doc);
        let trail = walk(root, path);
        if !matches!(action, Action::Test(_)) {
            self.warn(warnings::lost_to_merge(&trail));
        }
        match action {
            Action::Add(data) => self.add(path, data.clone()),
            Action::Remove => self.remove(&trail, Known::ByName),
            Action::Replace(data) => self.set(&trail, data, Vec::new()),
            Action::Test(data) if trail.found().ok_or(&trail)?.data().equals(data) => Ok(()),
            Action::Test(_) => {
                Err(Error::refused(format!("the patch's test of `{path}` fails")).into())
            }
            Action::Copy(from) | Action::Move(from) => {
                let source = walk(root, from);
                let data = require_literal(&source)?.data();
                if matches!(action, Action::Move(_)) {
                    if from == path {
                        return self.set(&source, &data, Vec::new());
                    }
                    if path.0.starts_with(&from.0) {
                        return Err(
                            Error::refused(format!("cannot move `{from}` into itself")).into()
                        );
                    }
                    self.remove(&source, Known::ByName)?;
                }
                self.add(path, data)
            }
        }
    }

    /// RFC 6902's `add`: inserts into a list, and sets in a map.
    fn add(&mut self, path: &Path, data: Data) -> Result<(), EditError> {
        let document = self.edited.document.clone();
        let whole = walk(document.root(self.doc), path);
        let above = path.prefix(path.0.len().saturating_sub(1));
        let mut trail = walk(document.root(self.doc), &above);
        trail.open();
        let slot = match (path.0.last(), trail.found().map(|view| (view.kind(), view.len()))) {
            (Some(Segment::Token(token)), Some((ValueKind::List, len))) => {
                let index = if token == "-" { Some(len) } else { token.parse().ok() };
                Slot::Index(index.filter(|&index| index <= len).ok_or(&whole)?)
            }
            _ if whole.found().is_some() => return self.set(&whole, &data, Vec::new()),
            (Some(Segment::Key(key) | Segment::Token(key)), Some((ValueKind::Map, _))) => {
                Slot::Key(key.clone())
            }
            _ if self.edits.create => return self.create(&whole, data, false),
            _ => return Err((&whole).into()),
        };
        self.insert(&trail, &[slot], data)
    }
}
