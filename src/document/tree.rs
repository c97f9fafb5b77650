//! Where each value stands in the text: a tree of byte spans that runs parallel to the data.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Format;
use super::data::Data;
use super::value_kind::ValueKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// A plain or quoted scalar, or a container in brackets.
    Inline,
    /// YAML, laid out by indentation. HCL: a heredoc.
    Block,
    /// YAML: a map without braces, as in `[a: b]`.
    Pair,
    /// YAML: the null of a key that has no colon.
    Omitted,
    /// TOML: the root, or a table under its own header. HCL: the root, or a block.
    Section,
    /// TOML: the `a` of `a.b = 1`.
    Dotted,
    /// TOML: the `a` of `[a.b]`, or the list of `[[a]]`. HCL: the `a` of `a "b" {}`, or the list
    /// of blocks that have one name.
    Implied,
}

/// What else in a YAML map gives a value to the same key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rival {
    /// The key stands further up too.
    Duplicate,
    /// A `<<` further down brings it.
    Merge,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: ValueKind,
    pub style: Style,
    /// Comes from a YAML merge key, and so has no text in its parent.
    pub inherited: bool,
    pub rival: Option<Rival>,
    /// Where the entry starts: at its key, its dash, or else its value.
    pub head: usize,
    pub key: Range<usize>,
    /// Where the value may start: in YAML, just past the colon or dash, anchor and tag.
    pub lead: usize,
    pub span: Range<usize>,
    /// In the order of the data. What is no data comes after them all: YAML's merge keys, and the
    /// entries that a duplicate key hides.
    pub children: Vec<Node>,
    /// The YAML or JSON that a string holds, read when a path first goes into it.
    pub embedded: OnceLock<Option<Box<Document>>>,
}

impl Node {
    pub fn new(kind: ValueKind, span: Range<usize>) -> Self {
        let at = span.start;
        let (style, children) = (Style::Inline, Vec::new());
        let (inherited, rival, embedded) = Default::default();
        Self {
            kind,
            style,
            inherited,
            rival,
            head: at,
            key: at..at,
            lead: at,
            span,
            children,
            embedded,
        }
    }

    /// The node itself, or what it is an alias of.
    pub fn target(&self) -> &Self {
        match (self.kind, self.children.first()) {
            (ValueKind::Alias, Some(target)) => target.target(),
            _ => self,
        }
    }

    /// The children that have text here, in the order of that text.
    pub fn entries(&self) -> Vec<&Self> {
        let mut entries: Vec<_> = self.children.iter().filter(|child| !child.inherited).collect();
        entries.sort_by_key(|entry| entry.head);
        entries
    }
}

/// What a reader makes of a file.
#[derive(Debug, Default)]
pub struct Tree {
    pub roots: Vec<Value>,
    pub nodes: Vec<Node>,
    /// Where the text of each YAML document after the first starts.
    pub breaks: Vec<usize>,
    pub aliases: Vec<Alias>,
    pub duplicates: Vec<DuplicateKey>,
}

/// A YAML key that its map has had before.
#[derive(Debug)]
pub struct DuplicateKey {
    pub name: String,
    pub key: Range<usize>,
    /// The value that it had.
    pub hidden: Value,
}

#[derive(Debug)]
pub struct Alias {
    pub anchor: Range<usize>,
    pub at: usize,
}

impl Tree {
    pub fn single((root, node): (Value, Node)) -> Self {
        Self { roots: vec![root], nodes: vec![node], ..Self::default() }
    }
}

/// The way from a container to one child.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Slot {
    Index(usize),
    Key(String),
}

impl Slot {
    pub fn key(&self) -> Option<&str> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }
}

/// One value, with its node and the text that the node points into.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    pub text: &'a str,
    pub node: &'a Node,
    pub value: &'a Value,
    pub key: Option<&'a str>,
    pub index: usize,
    pub format: Format,
    /// The string that this is the content of, if it is the root of an embedded document.
    pub host: Option<Host<'a>>,
}

impl<'a> View<'a> {
    /// The kind of the data, so never `Alias`.
    pub fn kind(self) -> ValueKind {
        self.node.target().kind
    }

    pub fn source(self) -> &'a str {
        &self.text[self.node.span.clone()]
    }

    /// A scalar as it is written, less the quotes that a YAML tag allows around a number.
    pub fn spelling(self) -> &'a str {
        self.text[self.node.target().span.clone()].trim_matches(['"', '\''])
    }

    pub fn slot(self) -> Slot {
        self.key.map_or(Slot::Index(self.index), |key| Slot::Key(key.to_owned()))
    }

    pub fn children(self) -> impl Iterator<Item = View<'a>> {
        let fields = self.value.as_object().into_iter().flatten();
        let items = self.value.as_array().into_iter().flatten();
        fields
            .map(|(key, value)| (Some(key.as_str()), value))
            .chain(items.map(|value| (None, value)))
            .zip(&self.node.target().children)
            .enumerate()
            .map(move |(index, ((key, value), node))| View {
                node,
                value,
                key,
                index,
                host: None,
                ..self
            })
    }

    /// The children that are not inherited.
    pub fn own(self) -> impl Iterator<Item = View<'a>> {
        self.children().filter(|child| !child.node.inherited)
    }

    /// The entries that have text here and are no data.
    pub fn extras(self) -> &'a [Node] {
        self.node.children.get(self.len()..).unwrap_or_default()
    }

    pub fn has_expression(self) -> bool {
        self.format == Format::Hcl
            && (self.kind() == ValueKind::Expression || self.children().any(Self::has_expression))
    }

    pub fn len(self) -> usize {
        match self.value {
            Value::Array(items) => items.len(),
            Value::Object(fields) => fields.len(),
            _ => 0,
        }
    }

    pub fn field(self, key: &str) -> Option<Self> {
        let mut fields = self.value.as_object()?.iter().enumerate();
        let (index, (key, value)) = fields.find(|(_, (name, _))| *name == key)?;
        let node = self.node.target().children.get(index)?;
        Some(View { node, value, key: Some(key), index, host: None, ..self })
    }

    pub fn item(self, index: usize) -> Option<Self> {
        let value = self.value.as_array()?.get(index)?;
        let node = self.node.target().children.get(index)?;
        Some(View { node, value, key: None, index, host: None, ..self })
    }

    pub fn child(self, slot: &Slot) -> Option<Self> {
        match slot {
            Slot::Key(key) => self.field(key),
            Slot::Index(index) => self.item(*index),
        }
    }

    pub fn data(self) -> Data {
        let content = || self.value.as_str().unwrap_or_default().to_owned();
        let field = |child: Self| (child.key.unwrap_or_default().to_owned(), child.data());
        match self.kind() {
            ValueKind::Null | ValueKind::Alias => Data::Null,
            ValueKind::Bool => Data::Bool(self.value == true),
            ValueKind::Number => Data::Number(self.spelling().to_owned()),
            ValueKind::String | ValueKind::Expression => Data::String(content()),
            ValueKind::Date => Data::Date(content()),
            ValueKind::List => Data::List(self.children().map(Self::data).collect()),
            ValueKind::Map => Data::Map(self.children().map(field).collect()),
        }
    }

    /// Whether this is the value that a person means by `typed`.
    pub fn holds(self, typed: &str) -> bool {
        match self.kind() {
            ValueKind::String | ValueKind::Date | ValueKind::Expression => self.value == typed,
            ValueKind::Number => self.spelling() == typed,
            ValueKind::Bool => {
                self.spelling() == typed || typed.parse().ok() == self.value.as_bool()
            }
            ValueKind::Null | ValueKind::Alias => typed == "null" || self.spelling() == typed,
            ValueKind::List | ValueKind::Map => {
                Data::from_json(typed).is_ok_and(|data| data.same(&self.data()))
            }
        }
    }
}

/// A file's text and data. It never changes, and is cheap to clone.
#[derive(Clone, Debug)]
pub struct Document {
    pub(super) file: Arc<str>,
    pub(super) text: Arc<str>,
    pub(super) format: Format,
    pub(super) tree: Arc<Tree>,
}

/// What an opened view has left behind.
#[derive(Clone, Copy, Debug)]
pub struct Host<'a> {
    pub(super) text: &'a str,
    pub(super) node: &'a Node,
    pub(super) value: &'a Value,
    pub(super) format: Format,
}
