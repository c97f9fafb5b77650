//! Reads a field: in the first document of a file that has it, or in the one that an edit goes to.

use std::borrow::Cow;

use serde_json::Value;

use super::data::Data;
use super::tree::View;
use super::{Document, Path, Place, lookup};

/// What stands at a path in one document. With `[*]`, some elements may lack it.
struct Found<'a> {
    each: Vec<Option<View<'a>>>,
    is_plural: bool,
}

impl<'a> Found<'a> {
    fn at(root: View<'a>, path: &Path) -> Option<Self> {
        let each: Vec<_> =
            lookup::expand(root, path).iter().map(|path| lookup::find(root, path)).collect();
        each.iter().any(Option::is_some).then(|| Self { each, is_plural: path.is_plural() })
    }

    fn value(self) -> Option<Cow<'a, Value>> {
        let mut values = self.each.into_iter().flatten().map(|view| view.value);
        if self.is_plural {
            Some(Cow::Owned(values.cloned().collect()))
        } else {
            values.next().map(Cow::Borrowed)
        }
    }

    fn show(self) -> Option<String> {
        let mut all = self.each.into_iter().flatten().map(View::data);
        if self.is_plural {
            Some(Data::List(all.collect()).show())
        } else {
            all.next().map(|data| data.show())
        }
    }

    fn holds(&self, typed: &str) -> bool {
        self.each.iter().all(|view| view.is_some_and(|view| view.holds(typed)))
    }
}

impl Document {
    fn find(&self, path: &Path) -> Option<Found<'_>> {
        self.views().find_map(|root| Found::at(root, path))
    }

    /// What stands at `path`, in the document that `place` is in.
    fn find_beside(&self, place: &Place, path: &Path) -> Option<Found<'_>> {
        self.homes(place).into_iter().find_map(|home| Found::at(self.root(home), path))
    }

    /// The value at `path`, in the first document that has it. With `[*]`, a list of the values.
    pub fn get(&self, path: &Path) -> Option<Cow<'_, Value>> {
        self.find(path)?.value()
    }

    /// A string's content, a number as it is spelled, or compact JSON.
    pub fn show(&self, path: &Path) -> Option<String> {
        self.find(path)?.show()
    }

    /// Whether the value, or with `[*]` each one, is what a person typed. Numbers go by spelling:
    /// 1.30 is not 1.3.
    pub fn holds(&self, path: &Path, typed: &str) -> bool {
        self.find(path).is_some_and(|found| found.holds(typed))
    }

    pub fn get_at(&self, place: &Place) -> Option<Cow<'_, Value>> {
        self.find_beside(place, &place.path)?.value()
    }

    pub fn show_at(&self, place: &Place) -> Option<String> {
        self.find_beside(place, &place.path)?.show()
    }

    /// Whether the document that `place` is in holds `typed` at `path`. `None` if it has no such field.
    pub fn holds_beside(&self, place: &Place, path: &Path, typed: &str) -> Option<bool> {
        self.find_beside(place, path).map(|found| found.holds(typed))
    }

    /// How often `typed` stands at `path`, or in a list there, in all the documents and elements.
    pub fn times_held(&self, path: &Path, typed: &str) -> usize {
        let found = self
            .views()
            .filter_map(|root| Found::at(root, path))
            .flat_map(|found| found.each)
            .flatten();
        let is_item = |view: View<'_>| view.key.is_none() && view.holds(typed);
        found.filter(|view| view.holds(typed) || view.children().any(is_item)).count()
    }

    /// The value at `path` in each document that has it.
    pub fn show_in_each(&self, path: &Path) -> Vec<String> {
        self.views().filter_map(|root| Found::at(root, path)?.show()).collect()
    }
}
