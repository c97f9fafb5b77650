//! The one error type: its kind, what went wrong, where, why, and what to do next.

mod hint;

use std::cell::RefCell;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub use self::hint::{CommandLine, Hint, nearest};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command did not succeed. The number is its exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// ringctl says no: invalid, refused, a rollout failed, drift found.
    Refused = 1,
    /// Wrong usage or config.
    Usage = 2,
    /// Git, the network or the forge failed.
    External = 3,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    /// For people. Code that must tell errors apart goes by the kind or by [`Error::source_as`].
    pub message: String,
    pub hints: Vec<Hint>,
    pub location: Option<Box<Location>>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// One line of a user's file, and the part of it that is at fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    pub text: String,
    /// Byte offsets into `text`.
    pub span: Range<usize>,
}

thread_local! {
    /// The last error that [`Error::into_serde`] has turned into text.
    static INSIDE_SERDE: RefCell<Option<Error>> = const { RefCell::new(None) };
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hints: Vec::new(), location: None, source: None }
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn external(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::External, message)
    }

    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Says what was being done, or to what, in front of the message.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// Points at the bytes `span` of `text`, the content of `file`.
    pub fn at(mut self, file: &str, text: &str, span: Range<usize>) -> Self {
        let start = text.floor_char_boundary(span.start);
        let line_start = text[..start].rfind('\n').map_or(0, |at| at + 1);
        let line = text[line_start..].lines().next().unwrap_or_default();
        let within = |at: usize| line.floor_char_boundary(at.saturating_sub(line_start));
        self.location = Some(Box::new(Location {
            file: file.to_owned(),
            line: text[..start].matches('\n').count() + 1,
            text: line.to_owned(),
            span: within(start)..within(span.end.max(start)),
        }));
        self
    }

    /// Keeps what caused it. The source is never printed, as it may quote a secret.
    pub fn caused_by(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(source)), ..self }
    }

    /// What caused it, if that is a `T`.
    pub fn source_as<T: std::error::Error + 'static>(&self) -> Option<&T> {
        self.source.as_ref()?.downcast_ref()
    }

    pub fn hint(mut self, hint: impl Into<Hint>) -> Self {
        self.hints.push(hint.into());
        self
    }

    pub fn hints(self, hints: impl IntoIterator<Item = impl Into<Hint>>) -> Self {
        hints.into_iter().fold(self, Self::hint)
    }

    /// Adds a hint such as `to bring it back: ringctl restore cell-07`.
    pub fn offer(self, purpose: &str, verb: &'static str, rest: impl fmt::Display) -> Self {
        self.hint(Hint::command(purpose, verb, rest))
    }

    /// Adds "did you mean" when one of `known` is close to `typed`.
    pub fn suggest<S: AsRef<str>>(self, typed: &str, known: impl IntoIterator<Item = S>) -> Self {
        self.hints(nearest(typed, known).map(|near| Hint::DidYouMean(near.as_ref().to_owned())))
    }

    /// For a caller whose user cannot follow them.
    pub fn without_hints(self) -> Self {
        Self { hints: Vec::new(), ..self }
    }

    /// For an error in a text that the user has never seen.
    pub fn without_location(self) -> Self {
        Self { location: None, ..self }
    }

    /// Each hint in words.
    pub fn hint_texts(&self) -> impl Iterator<Item = String> {
        self.hints.iter().map(Hint::to_string)
    }

    /// The error and its hints as lines, for a log or a stored failure.
    pub fn with_hints(&self) -> String {
        self.hints.iter().fold(self.to_string(), |text, hint| format!("{text}\n  hint: {hint}"))
    }

    /// The text to fail a `Deserialize` with. Serde carries nothing but text, so the error itself
    /// waits beside it, for [`Error::from_serde`] to take its hints from.
    pub fn into_serde(self) -> String {
        let text = self.to_string();
        INSIDE_SERDE.set(Some(self));
        text
    }

    /// What serde has said, with the hints of the error that made it say so.
    pub fn from_serde(kind: ErrorKind, said: &str) -> Self {
        // Serde may have got over that error, by trying another variant, and failed on something else.
        let inner = INSIDE_SERDE.take().filter(|inner| said.contains(&inner.message));
        Self::new(kind, said).hints(inner.into_iter().flat_map(|inner| inner.hints))
    }
}

/// Two errors are the same if people would read the same.
impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.message, &self.hints, &self.location)
            == (other.kind, &other.message, &other.hints, &other.location)
    }
}

impl Eq for Error {}

/// The error on one line, without its hints.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{}:{}: ", location.file, location.line)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}
