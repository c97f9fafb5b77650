//! The record of one place written: what stood there, what stands there, and how to go back.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::data::{Data, is_octal, is_unprintable, quote};
use super::formats::hcl;
use super::mutation::MutationSite;
use super::splice::Splice;
use super::tree::{Slot, Style, View};
use super::value_kind::ValueKind;
use super::{Contents, Format, Place, is_default};

/// A value as its source text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SourceText(Text);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
enum Text {
    /// JSON, or else a string without quotes.
    Evident(String),
    /// Text that takes its file to understand, and its data.
    Explained { text: String, json: String },
    /// A whole file. As a value, it is its digest.
    File(Contents),
}

impl SourceText {
    pub(super) fn of(view: View) -> Self {
        match view.node.style {
            Style::Section | Style::Implied if view.format == Format::Hcl => {
                Self::written(&view.text[view.node.head..view.node.span.end], view)
            }
            // The lines of a TOML table may lie anywhere.
            Style::Section | Style::Dotted | Style::Implied => {
                Self(Text::Evident(view.data().json()))
            }
            _ if view.node.inherited => Self::of(View { node: view.node.target(), ..view }),
            _ => Self::written(view.source(), view),
        }
    }

    pub(super) fn written(text: &str, view: View) -> Self {
        let (text, data) = (text.to_owned(), view.data());
        let json = data.json();
        if (text == json || evident(&text) == data) && !view.has_expression() {
            Self(Text::Evident(text))
        } else {
            Self(Text::Explained { text, json })
        }
    }

    /// Whether its data could not bring it back: an HCL block, or a value with an expression.
    pub(super) fn needs_its_text(&self) -> bool {
        matches!(&self.0, Text::Explained { text, .. } if !hcl::is_literal(text))
    }

    pub fn text(&self) -> &str {
        match &self.0 {
            Text::Evident(text) | Text::Explained { text, .. } => text,
            Text::File(contents) => contents.text().unwrap_or_default(),
        }
    }

    pub fn contents(&self) -> Option<&Contents> {
        if let Text::File(contents) = &self.0 { Some(contents) } else { None }
    }

    /// A string's content, a number as spelled, or compact JSON; always one line.
    pub fn show(&self) -> String {
        match self.data() {
            Data::Number(_) if !self.text().starts_with(['*', '"', '\'']) => {
                self.text().trim().to_owned()
            }
            Data::String(text) if text.contains(is_unprintable) => quote(&text),
            data => data.show(),
        }
    }

    pub fn value(&self) -> Value {
        self.data().value()
    }

    pub(super) fn data(&self) -> Data {
        match &self.0 {
            // Earlier releases stored 0644 as 644.
            Text::Explained { text, json } if is_octal(text) && !json.starts_with('"') => {
                Data::Number(text.clone())
            }
            Text::Evident(json) | Text::Explained { json, .. } => evident(json),
            Text::File(contents) => Data::String(contents.digest()),
        }
    }
}

fn evident(text: &str) -> Data {
    Data::from_json(text).unwrap_or_else(|_| Data::String(text.to_owned()))
}

/// One place written. `None` stands for absent. An edit that finds its work done has
/// `before == after`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Write {
    pub place: Place,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<SourceText>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<SourceText>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) undo: Undo,
}

impl Write {
    pub(super) fn new(place: Place, before: Option<View>, after: Option<View>) -> Self {
        let before = before.map(SourceText::of);
        let after = after.map(SourceText::of);
        Self { place, before, after, undo: Undo::default() }
    }

    /// For a place that is no value, with the file before and after.
    pub fn of_contents(place: Place, versions: [&Option<Contents>; 2]) -> Self {
        let [before, after] =
            versions.map(|contents| contents.clone().map(|other| SourceText(Text::File(other))));
        Self { place, before, after, undo: Undo::default() }
    }

    /// The file before and after, if the write has those.
    pub fn contents(&self) -> [Option<&Contents>; 2] {
        [&self.before, &self.after].map(|source| source.as_ref()?.contents())
    }

    /// The same with a digest in place of each file.
    pub fn digested(mut self) -> Self {
        for source in self.before.iter_mut().chain(&mut self.after) {
            if let Text::File(contents) = &source.0 {
                source.0 = Text::Evident(contents.digest());
            }
        }
        self
    }

    /// The write that would put the earlier value back.
    pub fn reversed(&self) -> Self {
        Self { before: self.after.clone(), after: self.before.clone(), ..self.clone() }
    }

    /// The same, had it found its work done.
    pub(super) fn found_done(self) -> Self {
        Self { before: self.after.clone(), undo: Undo::default(), ..self }
    }

    pub fn changes(&self) -> bool {
        self.before != self.after
    }

    /// The removal of the value at `site` by `splice`, which left its container's lead at `lead`.
    pub(super) fn removal(
        place: Place,
        site: &MutationSite,
        splice: Option<&Splice>,
        lead: usize,
    ) -> Self {
        let mut write = Self::new(place, Some(site.view), None);
        write.undo.index = site.view.key.is_none().then_some(site.view.index);
        write.undo.hunk = splice.and_then(|splice| Hunk::of_removal(site, splice, lead));
        write
    }
}

/// What an undo must know beyond the earlier value. For a plain set, that is nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Undo {
    /// How many of the place's parents were made for it.
    #[serde(skip_serializing_if = "is_default")]
    pub parents: usize,
    /// The outermost of those parents took the place of a null.
    #[serde(skip_serializing_if = "is_default")]
    pub was_null: bool,
    /// The earlier value came from a merge key.
    #[serde(skip_serializing_if = "is_default")]
    pub inherited: bool,
    /// Where in its list an item stood, or was put if equal ones are there too.
    #[serde(skip_serializing_if = "is_default")]
    pub index: Option<usize>,
    /// How many other items of the list are equal to this one.
    #[serde(skip_serializing_if = "is_default")]
    pub twins: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub hunk: Option<Box<Hunk>>,
}

/// The bytes of an edit that did more than swap one value's text for another. It is placed
/// relative to a nearby value, so that it survives edits elsewhere in the file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Hunk {
    #[serde(default, skip_serializing_if = "is_default")]
    from: Mark,
    offset: isize,
    old: String,
    #[serde(default, skip_serializing_if = "is_default")]
    new: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mark {
    /// The value itself, or the container that it was removed from.
    #[default]
    Lead,
    StartOf(Slot),
    EndOf(Slot),
}

impl Hunk {
    fn new(text: &str, splice: &Splice, from: Mark, mark: usize) -> Option<Box<Self>> {
        let offset = splice.range.start.checked_signed_diff(mark)?;
        let old = text[splice.range.clone()].to_owned();
        let new = splice.text.clone();
        Some(Box::new(Self { from, offset, old, new }))
    }

    /// `splice` changed `text`, and made the value `written`.
    pub fn of_write(text: &str, splice: &Splice, written: View) -> Option<Box<Self>> {
        Self::new(text, splice, Mark::Lead, written.node.lead)
    }

    /// `old` gave way to `new`, by some edit that is not known.
    pub fn between(old: View, new: View) -> Option<Box<Self>> {
        let region = |view: View| match view.node.style {
            Style::Inline | Style::Block => Some(view.node.lead..view.node.span.end),
            _ => None,
        };
        let splice = Splice::new(region(old)?, &new.text[region(new)?]);
        Self::new(old.text, &splice, Mark::Lead, old.node.lead)
    }

    fn of_removal(site: &MutationSite, splice: &Splice, lead: usize) -> Option<Box<Self>> {
        let parent = site.parent()?;
        let gone = site.view;
        let text = site.view.text;
        let Splice { range, text: new } = splice;
        let others = || parent.own().filter(|other| other.index != gone.index);
        let next =
            others().filter(|view| view.node.head >= range.end).min_by_key(|view| view.node.head);
        let previous = (others().filter(|view| view.node.span.end <= range.start))
            .max_by_key(|view| view.node.span.end);
        let adjacent = |next: &View| gone.format.skip_trivia(text, range.end) == next.node.head;
        let (from, mark) =
            match (next.filter(|view| adjacent(view) || previous.is_none()), previous) {
                (Some(next), _) => {
                    let slot =
                        if parent.kind() == ValueKind::List { gone.slot() } else { next.slot() };
                    (Mark::StartOf(slot), next.node.head - range.len() + new.len())
                }
                (_, Some(previous)) => (Mark::EndOf(previous.slot()), previous.node.span.end),
                _ => (Mark::Lead, lead),
            };
        Self::new(text, splice, from, mark)
    }

    /// The splice that puts the old bytes back at `view`, if the new ones are still there.
    pub fn reverse(&self, view: View) -> Option<Splice> {
        let mark = match &self.from {
            Mark::Lead => view.node.lead,
            Mark::StartOf(slot) => view.child(slot)?.node.head,
            Mark::EndOf(slot) => view.child(slot)?.node.span.end,
        };
        let start = mark.checked_add_signed(self.offset)?;
        let intact = view.text.get(start..)?.starts_with(&self.new);
        intact.then(|| Splice::new(start..start + self.new.len(), &self.old))
    }
}
