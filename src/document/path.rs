//! Paths to a value, and selectors of a YAML document, as people type them.

use std::borrow::Cow;
use std::fmt::{self, Write as _};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::data::quote;
use super::limits::MAX_DEPTH;
use crate::error::{Error, Result};

/// `a.b[0].c`, `labels."a.b/c"`, `images[name=app].tag`, `args[~level]`, `apps[*].tag`,
/// `/a/b/0`, or `.` for the whole document.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Path(pub(super) Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Segment {
    Key(String),
    Index(usize),
    Select(Conditions),
    /// `[~text]`: the one string of a list that contains the text.
    Contains(String),
    /// `[*]`
    Every,
    /// A part of a JSON Pointer that is an index in a list, and a key in a map.
    Token(String),
}

/// `group=ops,level=admin`
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Conditions(pub Vec<(Path, String)>);

/// One document of a YAML file: its number, counted from 0, or `PATH=VALUE,…`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct DocSelector(pub(super) Segment);

impl Path {
    pub fn root() -> Self {
        Self(Vec::new())
    }

    pub fn key(key: &str) -> Self {
        Self(vec![Segment::Key(key.to_owned())])
    }

    /// Whether a ringctl that reads only intents of format 1 could not read it.
    pub fn needs_format_2(&self) -> bool {
        self.0.iter().any(|segment| matches!(segment, Segment::Contains(_) | Segment::Every))
    }

    /// Whether it has a `[*]`, and so may name several values.
    pub(super) fn is_plural(&self) -> bool {
        self.0.contains(&Segment::Every)
    }

    pub(super) fn prefix(&self, len: usize) -> Self {
        Self(self.0.iter().take(len).cloned().collect())
    }

    /// The list, when this is a pointer to its end: `/list/-`.
    pub(super) fn appended_list(&self) -> Option<Self> {
        let ends = matches!(self.0.last(), Some(Segment::Token(token)) if token == "-");
        ends.then(|| self.prefix(self.0.len() - 1))
    }

    /// Reads an RFC 6901 pointer.
    pub(super) fn pointer(text: &str) -> Result<Self> {
        if !text.is_empty() && !text.starts_with('/') {
            return Err(invalid(text, "a JSON Pointer starts with `/`"));
        }
        if text.split('~').skip(1).any(|rest| !rest.starts_with(['0', '1'])) {
            return Err(invalid(text, "in a JSON Pointer, `~` is written `~0` and `/` is `~1`"));
        }
        let segment = |token: &str| {
            let index = token.parse::<usize>().is_ok_and(|index| index.to_string() == token);
            if index || token == "-" {
                Segment::Token(token.to_owned())
            } else {
                Segment::Key(token.replace("~1", "/").replace("~0", "~"))
            }
        };
        Ok(Self(text.split('/').skip(1).map(segment).collect()))
    }
}

fn invalid(text: &str, why: &str) -> Error {
    Error::usage(format!("cannot read the path `{text}`: {why}"))
        .hint(r#"paths look like a.b[0].c, labels."a.b/c", images[name=app].tag or /a/b/0"#)
}

/// The text not yet read.
struct Cursor<'a>(&'a str);

type Parsed<T> = Result<T, &'static str>;

impl Cursor<'_> {
    fn eat(&mut self, c: char) -> bool {
        self.0.strip_prefix(c).map(|rest| self.0 = rest).is_some()
    }

    fn until(&mut self, stops: &[char]) -> &str {
        let (word, rest) = self.0.split_at(self.0.find(stops).unwrap_or(self.0.len()));
        self.0 = rest;
        word
    }

    fn word(&mut self, stops: &[char], if_empty: &'static str) -> Parsed<String> {
        if self.0.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(self.0).into_iter::<String>();
            let word = strings.next().and_then(Result::ok);
            self.0 = &self.0[strings.byte_offset()..];
            return word.ok_or("a quote is not closed, or an escape in it is not JSON's");
        }
        match self.until(stops) {
            "" => Err(if_empty),
            word if word.starts_with('\'') => Err("quote with \"double quotes\""),
            word => Ok(word.to_owned()),
        }
    }

    /// The field of a condition ends at `=`, and holds no selector of its own.
    fn path(&mut self, in_condition: bool) -> Parsed<Path> {
        let stops: &[char] =
            if in_condition { &['.', '[', ']', '"', '=', ','] } else { &['.', '[', ']', '"'] };
        let mut segments = Vec::new();
        loop {
            if self.eat('[') {
                segments.push(self.bracket(in_condition)?);
            } else if self.eat('.') || segments.is_empty() {
                segments.push(Segment::Key(self.word(stops, "a key is missing")?));
            } else {
                return Ok(Path(segments));
            }
        }
    }

    fn bracket(&mut self, in_condition: bool) -> Parsed<Segment> {
        let inside = self.0.split(']').next().unwrap_or_default();
        let segment = match index(inside) {
            Some(index) => {
                self.until(&[']']);
                Segment::Index(index)
            }
            None if in_condition => return Err("a selector cannot hold another"),
            None if inside == "*" && self.eat('*') => Segment::Every,
            None if self.eat('~') => match self.word(&[']'], "a text is missing after `~`")? {
                text if text.is_empty() => return Err("a text is missing after `~`"),
                text => Segment::Contains(text),
            },
            None => Segment::Select(self.conditions(&[',', ']'])?),
        };
        if self.eat(']') { Ok(segment) } else { Err("a `]` is missing") }
    }

    fn conditions(&mut self, stops: &[char]) -> Parsed<Conditions> {
        let mut conditions = Vec::new();
        loop {
            let field = self.path(true)?;
            if !self.eat('=') {
                return Err("expected a number from 0, or FIELD=VALUE");
            }
            if self.0.starts_with('=') {
                return Err("a selector takes a single `=`");
            }
            conditions.push((field, self.word(stops, "a value is missing after `=`")?));
            if !self.eat(',') {
                return Ok(Conditions(conditions));
            }
            self.0 = self.0.trim_start_matches(' ');
        }
    }
}

fn index(text: &str) -> Option<usize> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

impl FromStr for Path {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let path = if text == "." {
            Self::root()
        } else if text.starts_with('/') {
            Self::pointer(text)?
        } else {
            let mut cursor = Cursor(text);
            let path = cursor.path(false).map_err(|why| invalid(text, why))?;
            if !cursor.0.is_empty() {
                return Err(invalid(text, &format!("expected `.` or `[` before `{}`", cursor.0)));
            }
            path
        };
        if path.0.len() > MAX_DEPTH {
            return Err(Error::usage(format!("a path may have at most {MAX_DEPTH} parts")));
        }
        Ok(path)
    }
}

impl FromStr for DocSelector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(index) = index(text) {
            return Ok(Self(Segment::Index(index)));
        }
        let mut cursor = Cursor(text);
        let why = match cursor.conditions(&[',']) {
            Ok(conditions) if cursor.0.is_empty() => return Ok(Self(Segment::Select(conditions))),
            Ok(_) => "expected `,` after the quote",
            Err(why) => why,
        };
        Err(Error::usage(format!("cannot read the document selector `{text}`: {why}"))
            .hint("write a number from 0, or fields: kind=Deployment,metadata.name=web"))
    }
}

/// `text` as it is, or quoted if it has more than letters, digits and `allowed`.
fn word<'a>(text: &'a str, allowed: &str) -> Cow<'a, str> {
    let bare = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || allowed.contains(c));
    if bare { text.into() } else { quote(text).into() }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pointer = self.0.iter().any(|segment| matches!(segment, Segment::Token(_)));
        for (at, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Key(key) if pointer => {
                    write!(f, "/{}", key.replace('~', "~0").replace('/', "~1"))?;
                }
                Segment::Token(_) => write!(f, "/{segment}")?,
                Segment::Key(_) if at == 0 => write!(f, "{segment}")?,
                Segment::Key(_) => write!(f, ".{segment}")?,
                _ => write!(f, "[{segment}]")?,
            }
        }
        if self.0.is_empty() { f.write_char('.') } else { Ok(()) }
    }
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) => f.write_str(&word(key, "_-$@")),
            Self::Token(token) => f.write_str(token),
            Self::Index(index) => write!(f, "{index}"),
            Self::Contains(text) => write!(f, "~{}", word(text, "_-$@./:+")),
            Self::Every => f.write_char('*'),
            Self::Select(Conditions(conditions)) => {
                let show = |(field, value): &(Path, String)| {
                    format!("{field}={}", word(value, "_-$@./:+"))
                };
                f.write_str(&conditions.iter().map(show).collect::<Vec<_>>().join(","))
            }
        }
    }
}

impl fmt::Display for DocSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map_err(|error: Error| error.into_serde())
    }
}

impl From<Path> for String {
    fn from(path: Path) -> Self {
        path.to_string()
    }
}

impl TryFrom<String> for DocSelector {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map_err(|error: Error| error.into_serde())
    }
}

impl From<DocSelector> for String {
    fn from(selector: DocSelector) -> Self {
        selector.to_string()
    }
}

impl schemars::JsonSchema for Path {
    fn schema_name() -> Cow<'static, str> {
        "Path".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}
