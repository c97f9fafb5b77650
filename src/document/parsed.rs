//! A parsed file, and the questions that it answers.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::limits::{self, MAX_BYTES};
use super::tree::{Tree, View};
use super::{Format, Path, json, lookup, toml, yaml};
use crate::error::{Error, Result};

pub(super) const BOM: &str = "\u{feff}";

/// A file's text and data. It never changes, and is cheap to clone.
#[derive(Clone, Debug)]
pub struct Document {
    file: Arc<str>,
    text: Arc<str>,
    pub(super) format: Format,
    pub(super) tree: Arc<Tree>,
}

impl Document {
    /// Reads `bytes` in the format that the name `file` ends in.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        Self::parse_as(file, Format::of(file), bytes)
    }

    /// Reads `bytes` in `format`. Without one, the error says how to name it.
    pub fn parse_as(file: &str, format: Option<Format>, bytes: &[u8]) -> Result<Self> {
        let format = format.ok_or_else(|| Format::unknown(file))?;
        Self::read(file.into(), format, decode(file, bytes)?)
    }

    pub(super) fn read(file: Arc<str>, format: Format, text: &str) -> Result<Self> {
        let body = text.strip_prefix(BOM).unwrap_or(text);
        let tree = match format {
            Format::Json | Format::Jsonc | Format::Hcl => json::read(&file, body),
            Format::Yaml => yaml::read(&file, body),
            Format::Toml => toml::read(&file, body),
        };
        let tree = tree.map_err(|error| explain(error, &file, body))?;
        Ok(Self { file, text: text.into(), format, tree: Arc::new(tree) })
    }

    /// The same file with another text after its byte order mark.
    pub(super) fn with_body(&self, mut body: String) -> Result<Self> {
        if self.text.starts_with(BOM) {
            body.insert_str(0, BOM);
        }
        if body.len() > MAX_BYTES {
            return Err(limits::too_large());
        }
        Self::read(self.file.clone(), self.format, &body)
    }

    /// Every byte, a byte order mark included.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The text that spans point into.
    pub(super) fn body(&self) -> &str {
        self.text.strip_prefix(BOM).unwrap_or(&self.text)
    }

    /// The data of each document, with aliases and merge keys resolved. Never empty.
    pub fn roots(&self) -> &[Value] {
        &self.tree.roots
    }

    pub(super) fn root(&self, index: usize) -> View<'_> {
        let node = &self.tree.nodes[index];
        let value = &self.tree.roots[index];
        View { text: self.body(), node, value, key: None, index }
    }

    pub(super) fn views(&self) -> impl Iterator<Item = View<'_>> {
        (0..self.tree.roots.len()).map(|index| self.root(index))
    }

    fn find(&self, path: &Path) -> Option<View<'_>> {
        self.views().find_map(|root| lookup::find(root, path))
    }

    /// The value at `path`, in the first document that has it.
    pub fn get(&self, path: &Path) -> Option<Cow<'_, Value>> {
        Some(Cow::Borrowed(self.find(path)?.value))
    }

    /// A string's content, a number as it is spelled, or compact JSON.
    pub fn show(&self, path: &Path) -> Option<String> {
        Some(self.find(path)?.data().show())
    }

    /// Whether the value is what a person typed. Numbers go by spelling: 1.30 is not 1.3.
    pub fn holds(&self, path: &Path, typed: &str) -> bool {
        self.find(path).is_some_and(|view| view.holds(typed))
    }

    /// What the file's readers may not agree on.
    pub fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// The values that a later duplicate of some key of `path` hides.
    pub fn shadowed(&self, _path: &Path) -> Vec<&Value> {
        Vec::new()
    }

    /// Why [`Document::get`] finds nothing at `path`.
    pub fn missing(&self, path: &Path) -> Error {
        let trails = self.views().map(|root| lookup::walk(root, path));
        let deepest = trails.min_by_key(|trail| std::cmp::Reverse(trail.views.len()));
        deepest.unwrap_or_else(|| lookup::walk(self.root(0), path)).missing()
    }
}

/// The bytes of `file` as text, if they are UTF-8 and within the limit.
pub(super) fn decode<'a>(file: &str, bytes: &'a [u8]) -> Result<&'a str> {
    if bytes.len() > MAX_BYTES {
        return Err(limits::too_large().context(file));
    }
    // UTF-16 without a byte order mark is valid UTF-8, but full of NULs.
    let at = match std::str::from_utf8(bytes) {
        Ok(text) => match text.find('\0') {
            None => return Ok(text),
            Some(at) => at,
        },
        Err(error) => error.valid_up_to(),
    };
    let before = String::from_utf8_lossy(&bytes[..at]);
    Err(Error::refused("the text is not UTF-8").hint("save the file as UTF-8").at(
        file,
        &before,
        at..at,
    ))
}

/// Names the causes that a parser reports as something else.
fn explain(error: Error, file: &str, text: &str) -> Error {
    let line = error.location.as_ref().map_or(0, |location| location.line);
    let mut near = text.lines().zip(1..=line).skip(line.saturating_sub(2));
    let no_break = near.find(|(text, _)| text.contains('\u{a0}')).map(|(_, line)| line);
    let mut markers = text.match_indices("<<<<<<< ").map(|(at, _)| at);
    match markers.find(|&at| at == 0 || text[..at].ends_with('\n')) {
        Some(at) => Error::refused("an unresolved merge conflict").at(file, text, at..at + 7),
        None => no_break.into_iter().fold(error, |error, line| {
            error.hint(format!(
                "line {line} has a no-break space (U+00A0), which is not white space"
            ))
        }),
    }
}

pub(super) fn duplicate_key(key: &str) -> Error {
    Error::refused(format!("duplicate key `{key}`")).hint("keep one of the two")
}
