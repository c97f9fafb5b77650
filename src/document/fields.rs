//! Reads a field in the same document of a file that an edit of it would go to.

use std::borrow::Cow;

use serde_json::Value;

use super::tree::View;
use super::{Document, Path, Place, lookup};

impl Document {
    /// What stands at `path`, in the document that `place` is in.
    fn find_beside(&self, place: &Place, path: &Path) -> Option<View<'_>> {
        self.homes(place).into_iter().find_map(|home| lookup::find(self.root(home), path))
    }

    pub fn get_at(&self, place: &Place) -> Option<Cow<'_, Value>> {
        Some(Cow::Borrowed(self.find_beside(place, &place.path)?.value))
    }

    pub fn show_at(&self, place: &Place) -> Option<String> {
        Some(self.find_beside(place, &place.path)?.data().show())
    }

    /// Whether the document that `place` is in holds `typed` at `path`. `None` if it has no such field.
    pub fn holds_beside(&self, place: &Place, path: &Path, typed: &str) -> Option<bool> {
        self.find_beside(place, path).map(|view| view.holds(typed))
    }

    /// The value at `path` in each document that has it.
    pub fn show_in_each(&self, path: &Path) -> Vec<String> {
        let found = self.views().filter_map(|root| lookup::find(root, path));
        found.map(|view| view.data().show()).collect()
    }
}
