//! What an error says to do next.

use std::fmt;

use serde::{Serialize, Serializer};

/// Code that drops, changes or looks for a hint goes by its variant, and never by its words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hint {
    /// `save it as UTF-8`
    Advice(String),
    /// ``did you mean `replicas`?``
    DidYouMean(String),
    /// `to add a new field, pass --create`. Only the command that was given has this flag.
    Flag { purpose: &'static str, flag: &'static str },
    /// `to bring it back: ringctl restore cell-07`. With no purpose, the command stands alone.
    Command { purpose: String, line: CommandLine },
    /// `` `ringctl cancel k7f2`, then ask again ``
    CommandThen { line: CommandLine, then: &'static str },
}

impl Hint {
    pub fn command(
        purpose: impl Into<String>,
        verb: &'static str,
        rest: impl fmt::Display,
    ) -> Self {
        Self::Command { purpose: purpose.into(), line: CommandLine::new(verb, rest) }
    }

    /// The command that it offers, if it offers one.
    pub fn line(&self) -> Option<&CommandLine> {
        match self {
            Self::Command { line, .. } | Self::CommandThen { line, .. } => Some(line),
            Self::Advice(_) | Self::DidYouMean(_) | Self::Flag { .. } => None,
        }
    }
}

impl From<String> for Hint {
    fn from(text: String) -> Self {
        Self::Advice(text)
    }
}

impl From<&str> for Hint {
    fn from(text: &str) -> Self {
        Self::Advice(text.to_owned())
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Advice(text) => f.write_str(text),
            Self::DidYouMean(word) => write!(f, "did you mean `{word}`?"),
            Self::Flag { purpose, flag } => write!(f, "{purpose}, pass {flag}"),
            Self::Command { purpose, line } if purpose.is_empty() => write!(f, "{line}"),
            Self::Command { purpose, line } => write!(f, "{purpose}: {line}"),
            Self::CommandThen { line, then } => write!(f, "`{line}`, {then}"),
        }
    }
}

/// A ringctl command that can be pasted into a shell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandLine {
    pub verb: &'static str,
    /// Its arguments, quoted where a shell needs that.
    pub rest: String,
}

impl CommandLine {
    pub fn new(verb: &'static str, rest: impl fmt::Display) -> Self {
        Self { verb, rest: rest.to_string() }
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let space = if self.rest.is_empty() { "" } else { " " };
        write!(f, "ringctl {}{space}{}", self.verb, self.rest)
    }
}

impl Serialize for CommandLine {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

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
