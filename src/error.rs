//! The one error type: what went wrong, where, what to do next, and the exit code.

use std::fmt;
use std::ops::Range;

pub type Result<T, E = Error> = std::result::Result<T, E>;

const HINT: &str = "\n  hint: ";

/// Why a command did not succeed. The number is its exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// ringctl says no: invalid, refused, a rollout failed, drift found.
    Refused = 1,
    /// Wrong usage or config.
    Usage = 2,
    /// Git, the network or the forge failed.
    External = 3,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub exit: Exit,
    pub message: String,
    pub hints: Vec<String>,
    pub location: Option<Box<Location>>,
    /// What a person must decide about, for a command that can ask them.
    pub question: Option<String>,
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

impl Error {
    fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self { exit, message: message.into(), hints: Vec::new(), location: None, question: None }
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(Exit::Refused, message)
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Exit::Usage, message)
    }

    pub fn external(message: impl Into<String>) -> Self {
        Self::new(Exit::External, message)
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    pub fn hints(self, hints: impl IntoIterator<Item = String>) -> Self {
        hints.into_iter().fold(self, Self::hint)
    }

    /// Adds "did you mean" when one of `known` is close to `typed`.
    pub fn suggest<S: AsRef<str>>(self, typed: &str, known: impl IntoIterator<Item = S>) -> Self {
        match nearest(typed, known) {
            Some(near) => self.hint(format!("did you mean `{}`?", near.as_ref())),
            None => self,
        }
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

    /// Says what was being done, or to what, in front of the message.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    pub fn asking_about(mut self, what: impl fmt::Display) -> Self {
        self.question = Some(what.to_string());
        self
    }

    pub fn with_exit(mut self, exit: Exit) -> Self {
        self.exit = exit;
        self
    }

    /// The error and its hints as text, for serde and clap, which carry nothing else.
    pub fn with_hints(&self) -> String {
        self.hints.iter().fold(self.to_string(), |text, hint| format!("{text}{HINT}{hint}"))
    }

    /// The reverse of [`Error::with_hints`].
    pub fn from_text(exit: Exit, text: &str) -> Self {
        let mut parts = text.split(HINT);
        let error = Self::new(exit, parts.next().unwrap_or_default());
        parts.fold(error, Self::hint)
    }
}

/// The error on one line, without its hints.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{}:{}: ", location.file, location.line)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// The known word that `typed` most likely meant: a near spelling, or one that it wraps (`ring-0`).
pub fn nearest<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let typed = typed.to_lowercase();
    let has_word = |text: &str, word: &str| text.split(['-', '_', ' ', '.']).any(|w| w == word);
    let likeness = |word: &str| {
        let word = word.to_lowercase();
        let spelling = strsim::normalized_damerau_levenshtein(&typed, &word);
        let wraps = has_word(&typed, &word) || has_word(&word, &typed);
        // In a short word, one slip of the ear is half of it.
        let sounds_alike = strsim::jaro_winkler(&typed, &word) > 0.85;
        if wraps || sounds_alike { spelling.max(0.7) } else { spelling }
    };
    known
        .into_iter()
        .map(|word| (likeness(word.as_ref()), word))
        .filter(|(score, _)| *score >= 0.6)
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|(_, word)| word)
}
