//! What `--replace` and `--replace-regex` do to a string.

use std::ops::Range;

use regex::{Captures, Regex};

use super::limits::{self, MAX_BYTES};
use crate::error::{Error, Result};

#[derive(Clone, Debug)]
pub struct Substitution<'a> {
    old: Old<'a>,
    new: &'a str,
}

#[derive(Clone, Debug)]
enum Old<'a> {
    Text(&'a str),
    /// With the parts of NEW.
    Pattern(Regex, Vec<Piece<'a>>),
}

#[derive(Clone, Copy, Debug)]
enum Piece<'a> {
    Text(&'a str),
    Group(usize),
}

/// Where `part` stands in `text` without splitting a run of digits: `1.2` is not in `1.25`.
pub fn occurrences(text: &str, part: &str) -> Vec<Range<usize>> {
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let splits = |at: usize| at > 0 && is_digit(at - 1) && is_digit(at);
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(start) = text[from..].find(part).filter(|_| !part.is_empty()).map(|at| from + at)
    {
        from = start + part.len();
        if splits(start) || splits(from) {
            from = text.ceil_char_boundary(start + 1);
            while splits(from) {
                from += 1;
            }
        } else {
            found.push(start..from);
        }
    }
    found
}

impl<'a> Substitution<'a> {
    pub fn text(old: &'a str, new: &'a str) -> Result<Self> {
        if old.is_empty() {
            return Err(Error::usage("--replace needs some text to look for"));
        }
        Ok(Self { old: Old::Text(old), new })
    }

    pub fn pattern(pattern: &str, new: &'a str) -> Result<Self> {
        if pattern.is_empty() {
            return Err(Error::usage("--replace-regex needs a pattern to look for"));
        }
        let pattern = Regex::new(pattern).map_err(|error| {
            // The lines above its last quote the pattern, which may spell a secret.
            let why = error.to_string();
            let why = why.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::usage(format!("cannot read the pattern of --replace-regex: {why}"))
                .hint("to replace text as it stands, use --replace")
        })?;
        let pieces = pieces(&pattern, new)?;
        Ok(Self { old: Old::Pattern(pattern, pieces), new })
    }

    /// OLD, if it is no pattern.
    pub fn old_text(&self) -> Option<&'a str> {
        if let Old::Text(old) = self.old { Some(old) } else { None }
    }

    /// The stretches of `text` that it replaces, each with what goes there.
    fn changes<'t>(&'t self, text: &'t str) -> Box<dyn Iterator<Item = PartChange<'t>> + 't> {
        // A match inside a NEW has been replaced already.
        let is_left = |done: &[Range<usize>], item: &Range<usize>| {
            let before = &done[..done.partition_point(|new| new.start <= item.start)];
            before.last().is_some_and(|new| item.end <= new.end)
        };
        match &self.old {
            Old::Text(old) => {
                let done = occurrences(text, self.new);
                let due =
                    occurrences(text, old).into_iter().filter(move |item| !is_left(&done, item));
                Box::new(due.map(|range| PartChange {
                    range,
                    parts: vec![self.new],
                    copies: false,
                }))
            }
            Old::Pattern(pattern, pieces) => {
                let done = occurrences(text, &own_text(pieces));
                Box::new(pattern.captures_iter(text).map(move |found| {
                    let mut change = PartChange::of(&found, pieces);
                    if !change.copies && is_left(&done, &change.range) {
                        change.parts = vec![&text[change.range.clone()]];
                    }
                    change
                }))
            }
        }
    }

    /// Whether `text` has something to replace, or else has NEW already.
    pub fn applies_to(&self, text: &str) -> bool {
        let has = |new: &str| !occurrences(text, new).is_empty();
        self.changes(text).next().is_some()
            || match &self.old {
                Old::Text(_) => has(self.new),
                Old::Pattern(_, pieces) => matches!(pieces[..], [Piece::Text(new)] if has(new)),
            }
    }

    pub fn apply(&self, text: &str) -> Result<String> {
        let (mut result, mut done) = (String::new(), 0);
        for PartChange { range, parts, .. } in self.changes(text) {
            for part in [&text[done..range.start]].into_iter().chain(parts) {
                result += part;
                if result.len() > MAX_BYTES {
                    return Err(limits::too_large().context("the file would be"));
                }
            }
            done = range.end;
        }
        Ok(result + &text[done..])
    }

    /// The OLD and NEW of a `--replace` that does the same to `text`, if there is one that
    /// overwrites no more than this does.
    pub fn as_text(&self, text: &str) -> Option<(String, String)> {
        if let Old::Text(old) = self.old {
            return Some((old.to_owned(), self.new.to_owned()));
        }
        let Some(first) = self.changes(text).next() else {
            return self.applies_to(text).then(|| (self.new.to_owned(), self.new.to_owned()));
        };
        let result = self.apply(text).ok().filter(|_| !first.copies)?;
        let (old, new) = (text[first.range].to_owned(), first.parts.concat());
        let does_the_same = Substitution::text(&old, &new).ok()?.apply(text).ok()? == result;
        does_the_same.then_some((old, new))
    }
}

/// NEW without its groups.
fn own_text(pieces: &[Piece]) -> String {
    pieces.iter().map(|piece| if let Piece::Text(text) = piece { text } else { "" }).collect()
}

/// One match, less the groups at its ends that NEW puts back where they were.
struct PartChange<'a> {
    range: Range<usize>,
    parts: Vec<&'a str>,
    /// Whether a group is among the parts all the same.
    copies: bool,
}

impl<'a> PartChange<'a> {
    fn of(found: &Captures<'a>, mut pieces: &[Piece<'a>]) -> Self {
        let mut range = found.get_match().range();
        let group = |number: usize| found.get(number).map(|other| other.range());
        if let [Piece::Group(number), rest @ ..] = pieces
            && let Some(kept) = group(*number).filter(|item| item.start == range.start)
        {
            (range.start, pieces) = (kept.end, rest);
        }
        if let [rest @ .., Piece::Group(number)] = pieces
            && let Some(kept) =
                group(*number).filter(|item| item.end == range.end && item.start >= range.start)
        {
            (range.end, pieces) = (kept.start, rest);
        }
        let text = |piece: &Piece<'a>| match *piece {
            Piece::Text(text) => text,
            Piece::Group(number) => found.get(number).map_or("", |other| other.as_str()),
        };
        let copies = pieces.iter().any(|piece| matches!(piece, Piece::Group(_)));
        Self { range, parts: pieces.iter().map(text).collect(), copies }
    }
}

/// Reads `$1`, `${name}` and `$$`. The regex library would put nothing for a group that the pattern
/// lacks, and takes `$1x` for one.
fn pieces<'a>(pattern: &Regex, mut new: &'a str) -> Result<Vec<Piece<'a>>> {
    let mut pieces = Vec::new();
    while let Some((text, rest)) = new.split_once('$') {
        pieces.extend((!text.is_empty()).then_some(Piece::Text(text)));
        let end = |stops: fn(char) -> bool| rest.split_at(rest.find(stops).unwrap_or(rest.len()));
        let (name, rest) = match rest.chars().next() {
            Some('$') => {
                pieces.push(Piece::Text("$"));
                new = &rest[1..];
                continue;
            }
            Some('{') => rest[1..].split_once('}').unwrap_or_default(),
            Some('0'..='9') => end(|c| !c.is_ascii_digit()),
            _ => end(|c| !c.is_alphanumeric() && c != '_'),
        };
        let number = name.parse().ok().filter(|number| *number < pattern.captures_len());
        let number = number.or_else(|| pattern.capture_names().position(|item| item == Some(name)));
        pieces.push(Piece::Group(number.ok_or_else(|| {
            Error::usage("NEW of --replace-regex names a group that the pattern lacks")
                .hint("write ${1}2 for group 1 and then a 2, and $$ for a dollar sign")
        })?));
        new = rest;
    }
    pieces.extend((!new.is_empty()).then_some(Piece::Text(new)));
    Ok(pieces)
}
