//! Follows a path through a document, and says why it stops where it does.

use super::path::{Conditions, Segment};
use super::tree::View;
use super::value_kind::ValueKind;
use super::{DocSelector, Document, Path};
use crate::error::{Error, Hint, Result, nearest};

impl Conditions {
    pub fn met_by(&self, view: View) -> bool {
        self.0
            .iter()
            .all(|(field, value)| find(view, field).is_some_and(|child| child.holds(value)))
    }

    /// Conditions that `view` meets: the values that it has in `fields`.
    pub fn describing(view: View, fields: &[&[&str]]) -> Option<Self> {
        let condition = |keys: &&[&str]| {
            let field = Path(keys.iter().map(|&key| Segment::Key(key.to_owned())).collect());
            let value = find(view, &field)?;
            matches!(value.kind(), ValueKind::String | ValueKind::Number)
                .then(|| (field, value.data().show()))
        };
        fields.iter().map(condition).collect::<Option<_>>().map(Self)
    }

    pub fn matching<'a>(&self, views: impl Iterator<Item = View<'a>>) -> Vec<usize> {
        views.filter(|&view| self.met_by(view)).map(|view| view.index).collect()
    }
}

impl Segment {
    /// The elements of `list` that a selector by content matches.
    fn matching(&self, list: View) -> Vec<usize> {
        match self {
            Self::Select(conditions) => conditions.matching(list.children()),
            Self::Contains(text) => {
                let has =
                    |item: &View| item.value.as_str().is_some_and(|other| other.contains(text));
                list.children().filter(has).map(|item| item.index).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// The one child of `view` that `segment` names. For `[*]` the first stands in: see [`expand`].
pub fn child<'a>(view: View<'a>, segment: &Segment) -> Option<View<'a>> {
    let view = view.open();
    match segment {
        Segment::Key(key) => view.field(key),
        Segment::Index(index) => view.item(*index),
        Segment::Every => view.item(0),
        Segment::Token(token) => view.field(token).or_else(|| view.item(token.parse().ok()?)),
        Segment::Select(_) | Segment::Contains(_) => match segment.matching(view)[..] {
            [only] => view.item(only),
            _ => None,
        },
    }
}

/// `path` once for each element that a `[*]` in it stands for. One that stands for none stays, and
/// so leads nowhere. Never empty.
pub fn expand(root: View, path: &Path) -> Vec<Path> {
    let Some(at) = path.0.iter().position(|segment| *segment == Segment::Every) else {
        return vec![path.clone()];
    };
    let list = find(root, &path.prefix(at)).map(View::open);
    let Some(list) = list.filter(|list| list.item(0).is_some()) else { return vec![path.clone()] };
    let below = Path(path.0[at + 1..].to_vec());
    let each = list.children().flat_map(|item| {
        let whole = move |rest: Path| {
            Path([&path.0[..at], &[Segment::Index(item.index)], &rest.0].concat())
        };
        expand(item, &below).into_iter().map(whole)
    });
    each.collect()
}

pub fn find<'a>(root: View<'a>, path: &Path) -> Option<View<'a>> {
    path.0.iter().try_fold(root, child)
}

/// The values along a path, from the root to the last one that exists.
pub struct Trail<'a> {
    pub views: Vec<View<'a>>,
    pub end: View<'a>,
    pub path: &'a Path,
}

pub fn walk<'a>(root: View<'a>, path: &'a Path) -> Trail<'a> {
    let mut trail = Trail { views: vec![root], end: root, path };
    for segment in &path.0 {
        trail.open();
        let Some(next) = child(trail.end, segment) else { break };
        trail.views.push(next);
        trail.end = next;
    }
    trail
}

impl<'a> Trail<'a> {
    /// Goes into the document that the last value holds, if it is such a string.
    pub fn open(&mut self) {
        self.end = self.end.open();
        self.views.pop();
        self.views.push(self.end);
    }

    /// The segments that lead nowhere.
    pub fn rest(&self) -> &'a [Segment] {
        &self.path.0[self.views.len() - 1..]
    }

    pub fn found(&self) -> Option<View<'a>> {
        self.rest().is_empty().then_some(self.end)
    }

    /// Whether it stops at a selector that several elements match.
    pub fn is_ambiguous(&self) -> bool {
        self.end.kind() == ValueKind::List
            && self.rest().first().is_some_and(|segment| !segment.matching(self.end).is_empty())
    }

    /// Whether it is sure that there is no such value. An expression may well compute one.
    pub fn is_absent(&self) -> bool {
        self.found().is_none() && !self.is_ambiguous() && self.end.kind() != ValueKind::Expression
    }

    pub fn missing(&self) -> Error {
        let path = self.path;
        let parent = path.prefix(self.views.len() - 1);
        let subject =
            if parent.0.is_empty() { "the document".to_owned() } else { format!("`{parent}`") };
        let error = Error::refused(format!("no field `{path}`"));
        match (self.rest().first(), self.end.kind()) {
            (Some(segment), _) if self.is_ambiguous() => Error::refused(format!(
                "`[{segment}]` matches several elements of {subject}"
            ))
            .hint(match segment {
                Segment::Contains(_) => "give more of the text",
                _ => "add a field to the selector, as in [group=ops,level=admin]",
            }),
            (_, ValueKind::Expression) => expression(&parent, "is"),
            (Some(Segment::Every), ValueKind::List) => error.hint(format!("{subject} is empty")),
            (Some(Segment::Contains(text)), ValueKind::List) => {
                error.hint(format!("no string in {subject} contains `{text}`"))
            }
            (Some(Segment::Key(key) | Segment::Token(key)), ValueKind::Map) => {
                match self.nearest(key) {
                    Some(near) => error.hint(Hint::DidYouMean(near.to_string())),
                    None => error,
                }
            }
            (Some(segment @ Segment::Select(_)), ValueKind::List) => {
                error.hint(format!("no element of {subject} has {segment}"))
            }
            (Some(Segment::Key(_)), ValueKind::List) => {
                error.hint(format!("{subject} is a list: pick an element with [0] or [name=…]"))
            }
            (_, ValueKind::List) => {
                error.hint(format!("{subject} is shorter; indices count from 0"))
            }
            (_, kind) => error.hint(format!("{subject} is {}", kind.name())),
        }
    }

    /// The path with `key` put right: a key that needed quotes, or else one spelled much like it.
    fn nearest(&self, key: &str) -> Option<Path> {
        let keys = || self.end.children().filter_map(|child| child.key);
        self.dotted().or_else(|| Some(self.with_key(nearest(key, keys())?, 1)))
    }

    /// The path to a key with dots in it, if the parts that lead nowhere spell one.
    pub fn dotted(&self) -> Option<Path> {
        let typed: Vec<_> = (self.rest().iter())
            .map_while(|segment| if let Segment::Key(key) = segment { Some(&**key) } else { None })
            .collect();
        (2..=typed.len()).find_map(|parts| {
            // `helm --set` escapes a dot with a backslash.
            let joined = typed[..parts].join(".").replace("\\.", ".");
            self.end.field(&joined).map(|_| self.with_key(&joined, parts))
        })
    }

    /// The path with `key` in place of the first few `parts` that lead nowhere.
    fn with_key(&self, key: &str, parts: usize) -> Path {
        let mut path = self.path.prefix(self.views.len() - 1);
        path.0.push(Segment::Key(key.to_owned()));
        path.0.extend_from_slice(&self.rest()[parts..]);
        path
    }
}

/// The refusal of the value at `path`, which `is` or `holds` an expression.
pub fn expression(path: &Path, verb: &str) -> Error {
    Error::refused(format!("`{path}` {verb} an expression, which is not edited"))
        .hint("edit the value that it is computed from, or make this one by hand")
}

impl Document {
    /// The documents with content. A stray `---` at the end makes an empty one.
    pub(super) fn filled(&self) -> impl Iterator<Item = View<'_>> {
        self.views().filter(|root| root.kind() != ValueKind::Null)
    }

    pub(super) fn selected(&self, selector: &DocSelector) -> Vec<usize> {
        match &selector.0 {
            Segment::Select(conditions) => conditions.matching(self.views()),
            Segment::Index(index) if *index < self.roots().len() => vec![*index],
            _ => Vec::new(),
        }
    }

    /// The document that `selector` picks, if any does.
    pub(super) fn select(&self, selector: &DocSelector) -> Result<Option<usize>> {
        match self.selected(selector)[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            _ => Err(Error::refused(format!("`--doc {selector}` matches several documents"))
                .hint("add a field, as in --doc kind=Deployment,metadata.name=web")),
        }
    }

    /// The documents that have the most of `paths`. Never empty.
    pub(super) fn likeliest(&self, paths: &[&Path]) -> Vec<usize> {
        if self.roots().len() == 1 {
            return vec![0];
        }
        let score = |root| paths.iter().map(|path| walk(root, path).views.len()).sum::<usize>();
        match self.filled().map(score).max() {
            Some(best) => {
                self.filled().filter(|&view| score(view) == best).map(|view| view.index).collect()
            }
            None => vec![0],
        }
    }

    /// A selector for document `index` here and document `twin` of `other`. It goes by content
    /// where it can, so that it stays right when documents are added or moved.
    pub(super) fn selector(&self, index: usize, other: &Self, twin: Option<usize>) -> DocSelector {
        const NAMES: [&[&[&str]]; 4] = [
            &[&["kind"], &["metadata", "name"]],
            &[&["kind"], &["metadata", "name"], &["metadata", "namespace"]],
            &[&["kind"]],
            &[&["name"]],
        ];
        let fits = |conditions: &Conditions| {
            conditions.matching(self.views()) == [index]
                && conditions.matching(other.views()) == twin.as_slice()
        };
        let mut named =
            NAMES.iter().filter_map(|item| Conditions::describing(self.root(index), item));
        DocSelector(named.find(fits).map_or(Segment::Index(index), Segment::Select))
    }
}

/// The path along `trail`, in terms that stay right when a list is reordered. `other` is the same
/// document on the far side of a change, which may have `removed` the last value of the trail.
pub fn stable_path(trail: &[View], typed: &[Segment], other: View, removed: bool) -> Path {
    let mut other = Some(other);
    let mut segments = Vec::new();
    for (depth, (&parent, &view)) in trail.iter().zip(&trail[1..]).enumerate() {
        let gone = removed && depth + 2 == trail.len();
        let fits = |selector: &Segment| {
            let there = other.map(|list| selector.matching(list.open())).unwrap_or_default();
            selector.matching(parent) == [view.index]
                && if gone { there.is_empty() } else { there == [view.index] }
        };
        let segment = match (view.key, typed.get(depth)) {
            (Some(key), _) => Segment::Key(key.to_owned()),
            (None, Some(typed)) if fits(typed) => typed.clone(),
            (None, _) => {
                names(view).map(Segment::Select).find(fits).unwrap_or(Segment::Index(view.index))
            }
        };
        other = other.and_then(|other| child(other, &segment));
        segments.push(segment);
    }
    Path(segments)
}

/// The selectors that an element of a list may go by.
pub fn names(element: View<'_>) -> impl Iterator<Item = Conditions> {
    ["name", "id"].into_iter().filter_map(move |key| Conditions::describing(element, &[&[key]]))
}
