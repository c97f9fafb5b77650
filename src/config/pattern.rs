//! File patterns with `{ring}` and `{cell}` in them, and plain globs.

use globset::{GlobBuilder, GlobMatcher};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::name::Word;
use crate::error::{Error, Result};

const LONGEST: usize = 1024;

/// Where models live, such as `rings/{ring}/{cell}.json`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Pattern {
    text: String,
    regex: Regex,
    slots: Vec<Slot>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Slot {
    Ring,
    Cell,
}

/// What a path says about its cell.
#[derive(Debug, PartialEq, Eq)]
pub struct Match<'a> {
    pub ring: Option<&'a str>,
    pub cell: &'a str,
}

impl Pattern {
    pub fn parse(typed: &str) -> Result<Self> {
        let text = inside_repository(typed)?;
        let wrong = |why: String| {
            Error::usage(format!("the pattern `{typed}` {why}"))
                .hint("write it like rings/{ring}/{cell}.json or clusters/{cell}/values.yaml")
        };
        let mut source = String::from("(?s)^");
        let mut slots = Vec::new();
        let mut rest = text.as_str();
        while let Some(next) = rest.chars().next() {
            let tokens = [
                ("{ring}", "([^/]+?)", Some(Slot::Ring)),
                ("{cell}", "([^/]+)", Some(Slot::Cell)),
                ("**/", "(?:[^/]+/)*", None),
                ("*", "[^/]*", None),
            ];
            if let Some((token, regex, slot)) = tokens.iter().find(|t| rest.starts_with(t.0)) {
                source.push_str(regex);
                slots.extend(slot);
                rest = &rest[token.len()..];
            } else if matches!(next, '{' | '}') {
                return Err(wrong("may name only {ring} and {cell}".into()));
            } else {
                source.push_str(&regex::escape(&rest[..next.len_utf8()]));
                rest = &rest[next.len_utf8()..];
            }
        }
        if !slots.contains(&Slot::Cell) {
            return Err(wrong("has no {cell}".into()));
        }
        let regex = Regex::new(&(source + "$")).map_err(|e| wrong(format!("is unusable: {e}")))?;
        Ok(Self { text, regex, slots })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn has_ring(&self) -> bool {
        self.slots.contains(&Slot::Ring)
    }

    /// The folder that every match lies under.
    pub fn folder(&self) -> &str {
        let fixed = self.text.split(['{', '*']).next().unwrap_or_default();
        fixed.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// Whether each cell has a folder to itself.
    pub fn folder_per_cell(&self) -> bool {
        self.text.rsplit_once('/').is_some_and(|(folder, _)| folder.contains("{cell}"))
    }

    pub fn matches<'a>(&self, path: &'a str) -> Option<Match<'a>> {
        let captures = self.regex.captures(path)?;
        let (mut ring, mut cell) = (None, None);
        for (slot, found) in self.slots.iter().zip(captures.iter().skip(1).flatten()) {
            let seen = if *slot == Slot::Ring { &mut ring } else { &mut cell };
            if *seen.get_or_insert(found.as_str()) != found.as_str() {
                return None;
            }
        }
        Some(Match { ring, cell: cell? })
    }

    /// The path like `example` that another ring and cell would have.
    pub fn rename(&self, example: &str, ring: &str, cell: &str) -> Option<String> {
        let captures = self.regex.captures(example)?;
        let (mut path, mut copied) = (String::new(), 0);
        for (slot, found) in self.slots.iter().zip(captures.iter().skip(1).flatten()) {
            path.push_str(&example[copied..found.start()]);
            path.push_str(if *slot == Slot::Ring { ring } else { cell });
            copied = found.end();
        }
        Some(path + &example[copied..])
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).map_err(|error| error.with_hints())
    }
}

/// A glob in which `*` stops at `/` and `**` does not.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Word")]
#[schemars(with = "String")]
pub struct Glob(GlobMatcher);

impl Glob {
    pub fn matches(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    /// Whether it matches the file, or a folder that the file is in.
    pub fn takes_in(&self, path: &str) -> bool {
        self.matches(path) || path.match_indices('/').any(|(end, _)| self.matches(&path[..end]))
    }
}

impl TryFrom<Word> for Glob {
    type Error = globset::Error;

    fn try_from(text: Word) -> Result<Self, Self::Error> {
        let text = text.trim_start_matches("./").trim_end_matches('/');
        Ok(Self(GlobBuilder::new(text).literal_separator(true).build()?.compile_matcher()))
    }
}

/// A path from the repository's root.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct RepoPath(pub String);

impl TryFrom<String> for RepoPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        inside_repository(&text).map(Self).map_err(|error| error.with_hints())
    }
}

/// The path as git spells it, if it stays inside the repository.
pub fn inside_repository(typed: &str) -> Result<String> {
    if typed.len() > LONGEST {
        return Err(Error::usage(format!("a path may be at most {LONGEST} bytes long")));
    }
    let parts: Vec<_> = typed.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let escapes = parts.iter().any(|part| *part == ".." || part.eq_ignore_ascii_case(".git"));
    if parts.is_empty() || escapes || typed.starts_with('/') || typed.contains(['\\', '\0']) {
        return Err(Error::usage(format!("`{typed}` is not a path inside the repository"))
            .hint("write it from the repository's root, with / between folders and no .."));
    }
    Ok(parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(pattern: &str, path: &'static str) -> Option<(Option<&'static str>, &'static str)> {
        Pattern::parse(pattern).unwrap().matches(path).map(|m| (m.ring, m.cell))
    }

    #[test]
    fn a_path_names_its_ring_and_cell() {
        assert_eq!(found("./r/{ring}/{cell}.*", "r/0/eu.1.yml"), Some((Some("0"), "eu.1")));
        assert_eq!(found("{ring}-{cell}.json", "0-eu-1.json"), Some((Some("0"), "eu-1")));
        assert_eq!(found("**/{cell}/v.yaml", "a/b/Zürich 1/v.yaml"), Some((None, "Zürich 1")));
        assert_eq!(found("r/{cell}.json", "r/deeper/a.json"), None);
    }

    #[test]
    fn a_repeated_slot_must_agree() {
        assert_eq!(found("{cell}/{cell}.json", "a/a.json"), Some((None, "a")));
        assert_eq!(found("{cell}/{cell}.json", "a/b.json"), None);
    }

    #[test]
    fn a_pattern_stays_inside_the_repository() {
        for typed in ["../{cell}.json", "/{cell}.json", ".git/{cell}", "{name}.json", "a.json"] {
            assert!(Pattern::parse(typed).is_err(), "{typed}");
        }
    }

    #[test]
    fn a_random_pattern_is_refused_or_matches_the_paths_that_it_describes() {
        let pieces = [
            "{cell}", "{cell}", "{ring}", "/", "/", "*", "**/", ".", "..", "a", "é", "-", "{", "}",
            "(", "[", "$", " ", "\n", "\\",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..3000 {
            let typed: String =
                (0..random.usize(..8)).filter_map(|_| random.choice(pieces)).collect();
            let Ok(pattern) = Pattern::parse(&typed) else { continue };
            let text = pattern.text();
            let path = text
                .replace("{cell}", "C")
                .replace("{ring}", "R")
                .replace("**/", "")
                .replace('*', "");
            assert!(path.starts_with(pattern.folder()), "{typed:?}");
            assert_eq!(
                pattern.matches(&path),
                Some(Match { ring: pattern.has_ring().then_some("R"), cell: "C" }),
                "{typed:?}"
            );
            let renamed = path.replace('C', "D").replace('R', "S");
            assert_eq!(pattern.rename(&path, "S", "D"), Some(renamed), "{typed:?}");
            accepted += 1;
        }
        assert!(accepted > 200, "{accepted}");
    }
}
