//! YAML and JSON inside a string, such as the Helm values of an Argo CD Application.
//!
//! Where a path goes on into such a string, the string's view is opened: it becomes the root of
//! the document inside. An edit is made and proved there, and then the string is set like any other.

use super::block_lines::{by_lines, differing};
use super::data::{Data, quote};
use super::formats::hcl;
use super::mutation::{Mutated, Mutation, MutationSite, through_alias};
use super::splice::Splice;
use super::tree::{Host, Style, View};
use super::value_kind::ValueKind;
use super::{Document, Format};
use crate::error::{Error, Result};

/// How many places in a string's source are tried for a change, since each try reads the file.
const TRIES: usize = 8;

impl<'a> View<'a> {
    /// The one map or list that this string holds.
    pub fn embedded(self) -> Option<&'a Document> {
        let content = self.value.as_str().filter(|_| self.kind() == ValueKind::String)?;
        let read = || {
            let document = Document::read_embedded(content)?;
            let is_one = document.roots().len() == 1 && document.root(0).kind().is_container();
            is_one.then(|| Box::new(document))
        };
        self.node.target().embedded.get_or_init(read).as_deref()
    }

    /// The same, unless it may well be prose: `note: "see: the runbook"` is YAML too.
    pub fn editable_embedded(self) -> Option<&'a Document> {
        let is_block =
            self.node.target().style == Style::Block || self.value.as_str()?.contains('\n');
        let is_bracketed = self.value.as_str()?.starts_with(['{', '[']);
        if is_block || is_bracketed { self.embedded() } else { None }
    }

    /// The root of the document that this string holds, or else this very view.
    pub fn open(self) -> Self {
        let Some(document) = self.embedded() else { return self };
        let Self { text, node, value, key, index, format, .. } = self;
        Self { key, index, host: Some(Host { text, node, value, format }), ..document.root(0) }
    }

    /// The string that this was opened from, or else this very view.
    pub fn close(self) -> Self {
        let Some(Host { text, node, value, format }) = self.host else { return self };
        Self { text, node, value, format, host: None, ..self }
    }
}

/// A trail, cut where it first goes into a string.
pub struct Crossing<'a> {
    /// It ends at the string.
    outer: Vec<View<'a>>,
    pub document: &'a Document,
    pub inner: Vec<View<'a>>,
}

impl<'a> Crossing<'a> {
    pub fn of(site: &MutationSite<'a>) -> Result<Option<Self>> {
        let Some(at) = site.trail.iter().position(|view| view.host.is_some()) else {
            return Ok(None);
        };
        let string = site.trail[at].close();
        if string.node.kind == ValueKind::Alias {
            return Err(through_alias(string));
        }
        let document = string.editable_embedded().ok_or_else(|| {
            Error::refused("the path goes into a string of one line, which may be prose")
                .hint("change a part of it with --replace")
        })?;
        let outer = [&site.trail[..at], &[string]].concat();
        let inner = [&[document.root(0)], &site.trail[at + 1..]].concat();
        Ok(Some(Self { outer, document, inner }))
    }

    /// Makes `mutation` inside the string of `file`. The splice is the one that was made inside.
    pub fn mutate(
        &self,
        file: &Document,
        mutation: &Mutation,
        preferred: Vec<Splice>,
    ) -> Result<Mutated> {
        let Mutated { document, splice } =
            self.document.mutate(&MutationSite::new(&self.inner), mutation, preferred)?;
        let (site, content) =
            (MutationSite::new(&self.outer), Data::String(document.text().to_owned()));
        let outer =
            file.mutate(&site, &Mutation::Replace(&content), in_place(site.view, document.text()))?;
        Ok(Mutated { document: outer.document, splice })
    }
}

/// Splices that may give the string at `view` the content `new`, and leave the rest of its source.
pub fn in_place(view: View, new: &str) -> Vec<Splice> {
    let escape = |line: &str| match view.format {
        Format::Hcl => hcl::escape_templates(line),
        _ => line.to_owned(),
    };
    by_lines(view, new, escape).into_iter().chain(by_text(view, new)).collect()
}

/// Looks for what changes in the source, with the rest of its word to tell it by.
fn by_text(view: View, new: &str) -> Vec<Splice> {
    let (source, old) = (view.source(), view.value.as_str().unwrap_or_default());
    let (gone, added) = differing(old.as_bytes(), new.as_bytes());
    let from = old.floor_char_boundary(gone.start.saturating_sub(1));
    let from = old[..from].trim_end_matches(|c: char| c.is_ascii_graphic()).len();
    let to = old.ceil_char_boundary(gone.end);
    let spelt = |part: &str| {
        let quoted = match source.chars().next() {
            Some('"') if view.format == Format::Hcl => hcl::quote(part),
            Some('"') => quote(part),
            Some('\'') => return part.replace('\'', "''"),
            _ => return part.to_owned(),
        };
        quoted[1..quoted.len() - 1].to_owned()
    };
    // A plain YAML scalar may need quotes for its new text.
    if view.node.style != Style::Block && !source.starts_with(['"', '\'']) {
        return Vec::new();
    }
    let (gone, added) = (spelt(&old[from..to]), spelt(&new[from..added.end + to - gone.end]));
    let found = source.match_indices(&gone).take(TRIES).map(|(at, _)| view.node.span.start + at);
    found.map(|at| Splice::new(at..at + gone.len(), &added)).collect()
}
