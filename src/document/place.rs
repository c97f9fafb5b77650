//! Where an edit writes, and whether two such places overlap.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::data::{Data, quote};
use super::path::{Conditions, Segment};
use super::tree::View;
use super::{DocSelector, Document, Format, Path, lookup};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "StoredPlace", into = "StoredPlace")]
pub struct Place {
    pub path: Path,
    pub doc: Option<DocSelector>,
    /// An item of the list at `path`, by value: one that was appended, or taken out.
    pub item: Option<String>,
    pub extent: Extent,
}

/// What kind of thing a place is. All but a value have the path `.`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Extent {
    #[default]
    Value,
    /// What one change did to a document's comments, spacing or mode. `item` tells which.
    Layout,
    /// What one change did to a file whose fields cannot be told. `item` tells which.
    Lines,
    File,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredPlace {
    Path(Path),
    Parts {
        path: Path,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        doc: Option<DocSelector>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        item: Option<String>,
        #[serde(default, skip_serializing_if = "super::is_default")]
        extent: Extent,
    },
}

impl From<StoredPlace> for Place {
    fn from(stored: StoredPlace) -> Self {
        match stored {
            StoredPlace::Path(path) => Self::at(path),
            StoredPlace::Parts { path, doc, item, extent } => Self { path, doc, item, extent },
        }
    }
}

impl From<Place> for StoredPlace {
    fn from(place: Place) -> Self {
        match place {
            Place { path, doc: None, item: None, extent: Extent::Value } => Self::Path(path),
            Place { path, doc, item, extent } => Self::Parts { path, doc, item, extent },
        }
    }
}

/// How one place lies to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Same,
    /// The first contains the second.
    Above,
    Below,
    /// They share a part, as `apps[*].tag` and `apps[0]` do.
    Across,
    Apart,
}

impl Relation {
    pub fn covers(self) -> bool {
        matches!(self, Self::Same | Self::Above)
    }

    pub fn overlaps(self) -> bool {
        self != Self::Apart
    }

    /// Of two places that agree as far as both go.
    fn by_depth(a: &Place, b: &Place) -> Self {
        let is_wider = |a: &Place, b: &Place| {
            a.parts().count() < b.parts().count()
                || a.parts().zip(b.parts()).any(|(a, b)| a == EVERY && b != EVERY)
        };
        match (is_wider(a, b), is_wider(b, a)) {
            (true, false) => Self::Above,
            (false, false) => Self::Same,
            (false, true) => Self::Below,
            (true, true) => Self::Across,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Part<'a> {
    Segment(&'a Segment),
    Item(&'a str),
}

const EVERY: Part = Part::Segment(&Segment::Every);

impl Part<'_> {
    /// Whether both name the same child. `None` when that depends on the document.
    fn same(self, other: Self) -> Option<bool> {
        use Segment::{Contains, Every, Index, Key, Select, Token};
        match (self, other) {
            _ if self == other => Some(true),
            (Self::Segment(Every), other) | (other, Self::Segment(Every)) => {
                Some(!matches!(other, Self::Segment(Key(_))))
            }
            (Self::Segment(a), Self::Segment(b)) => match (a, b) {
                (Token(token), Key(key)) | (Key(key), Token(token)) => Some(token == key),
                (Token(token), Index(index)) | (Index(index), Token(token)) => {
                    Some(token.parse() == Ok(*index))
                }
                (Key(_), _) | (_, Key(_)) => Some(false),
                (Select(a), Select(b)) => a.same(b),
                (Select(_) | Contains(_), _) | (_, Select(_) | Contains(_)) => None,
                _ => Some(false),
            },
            (Self::Item(_) | Self::Segment(Key(_)), Self::Item(_) | Self::Segment(Key(_))) => {
                Some(false)
            }
            _ => None,
        }
    }

    fn resolve(self, parent: View<'_>) -> Option<View<'_>> {
        match self {
            Self::Segment(segment) => lookup::child(parent, segment),
            Self::Item(item) => {
                parent.open().children().find(|view| view.holds(item)).or_else(|| {
                    // An appended map that was edited since is still known by its name.
                    let item = Document::read("item".into(), Format::Json, item).ok()?;
                    let name = lookup::names(item.root(0)).next()?;
                    lookup::child(parent, &Segment::Select(name))
                })
            }
        }
    }
}

impl Conditions {
    fn same(&self, other: &Self) -> Option<bool> {
        let within = |a: &Self, b: &Self| a.0.iter().all(|condition| b.0.contains(condition));
        if self.0.iter().any(|a| other.0.iter().any(|b| a.0 == b.0 && a.1 != b.1)) {
            Some(false)
        } else {
            (within(self, other) && within(other, self)).then_some(true)
        }
    }
}

impl Place {
    pub fn at(path: Path) -> Self {
        Self { path, doc: None, item: None, extent: Extent::Value }
    }

    pub fn file() -> Self {
        Self { extent: Extent::File, ..Self::at(Path::root()) }
    }

    pub fn is_value(&self) -> bool {
        self.extent == Extent::Value
    }

    fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        self.path.0.iter().map(Part::Segment).chain(self.item.as_deref().map(Part::Item))
    }

    fn same_document(&self, other: &Self) -> Option<bool> {
        match (&self.doc, &other.doc) {
            (None, None) => Some(true),
            (Some(a), Some(b)) => Part::Segment(&a.0).same(Part::Segment(&b.0)),
            _ => None,
        }
    }

    /// `None` when only a document can tell, as with `images[0]` and `images[name=app]`.
    pub fn relate(&self, other: &Self) -> Option<Relation> {
        match (self.extent, other.extent) {
            (Extent::Value, Extent::Value) => {}
            _ if self == other => return Some(Relation::Same),
            (Extent::File, _) => return Some(Relation::Above),
            (_, Extent::File) => return Some(Relation::Below),
            _ => return Some(Relation::Apart),
        }
        let parts = self.parts().zip(other.parts()).map(|(a, b)| a.same(b));
        let mut certain = true;
        for same in parts.chain([self.same_document(other)]) {
            match same {
                Some(false) => return Some(Relation::Apart),
                Some(true) => {}
                None => certain = false,
            }
        }
        certain.then(|| Relation::by_depth(self, other))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.extent {
            Extent::Value => write!(f, "{}", self.path)?,
            Extent::Layout => return f.write_str("comments and layout"),
            Extent::Lines => return f.write_str("the text"),
            Extent::File => return f.write_str("the file"),
        }
        if let Some(item) = &self.item {
            write!(f, "[{}]", quote(item))?;
        }
        self.doc.iter().try_for_each(|doc| write!(f, " (document {doc})"))
    }
}

impl Document {
    /// The documents that `place` may lie in.
    pub(super) fn homes(&self, place: &Place) -> Vec<usize> {
        match &place.doc {
            Some(selector) => self.selected(selector),
            None => self.likeliest(&[&place.path]),
        }
    }

    /// `place` once for each element that a `[*]` in it stands for.
    pub fn each(&self, place: &Place) -> Vec<Place> {
        let Some(&home) = self.homes(place).first() else { return vec![place.clone()] };
        let paths = lookup::expand(self.root(home), &place.path).into_iter();
        paths.map(|path| Place { path, ..place.clone() }).collect()
    }

    /// What stands at `place`, as compact JSON.
    pub fn json_at(&self, place: &Place) -> Option<String> {
        let root = self.root(*self.homes(place).first()?);
        let data = |one: &Place| {
            Some(one.parts().try_fold(root, |parent, part| part.resolve(parent))?.data())
        };
        let mut all: Vec<_> = self.each(place).iter().filter_map(data).collect();
        let is_list = place.path.is_plural() && !all.is_empty();
        Some(if is_list { Data::List(all) } else { all.pop()? }.json())
    }

    /// How `a` lies to `b` here. Parts that do not exist are compared as they are written.
    pub fn relate(&self, a: &Place, b: &Place) -> Relation {
        if let Some(relation) = a.relate(b) {
            return relation;
        }
        if a.path.is_plural() || b.path.is_plural() {
            let (ones, others) = (self.each(a), self.each(b));
            if ones != [a.clone()] || others != [b.clone()] {
                let meets = |a| others.iter().any(|b| self.relate(a, b).overlaps());
                return if ones.iter().any(meets) {
                    Relation::by_depth(a, b)
                } else {
                    Relation::Apart
                };
            }
        }
        let (homes, others) = (self.homes(a), self.homes(b));
        let mut parent =
            homes.iter().find(|item| others.contains(item)).map(|&item| self.root(item));
        let absent = homes.is_empty() || others.is_empty();
        let unnamed = a.doc.is_none() || b.doc.is_none();
        // A document that is not there holds nothing that was named without one.
        let is_gone =
            |place: &Place, homes: &[usize]| homes.is_empty() && place.parts().next().is_none();
        if unnamed && (is_gone(a, &homes) || is_gone(b, &others)) {
            return Relation::Apart;
        }
        if parent.is_none() && !(absent && (unnamed || a.same_document(b) == Some(true))) {
            return Relation::Apart;
        }
        for (a, b) in a.parts().zip(b.parts()) {
            let found = parent.and_then(|parent| a.resolve(parent).zip(b.resolve(parent)));
            if !found.map_or(a.same(b) == Some(true), |(a, b)| a.index == b.index) {
                return Relation::Apart;
            }
            parent = found.map(|(child, _)| child);
        }
        Relation::by_depth(a, b)
    }
}
