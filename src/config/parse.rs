//! Reads ringctl.toml, and points at the line when something in it is wrong.

use std::collections::BTreeSet;

use toml_edit::{Document, DocumentMut, Item};

use super::pattern::{Pattern, Placeholder};
use super::{Config, FORMAT, RingName, newer_format};
use crate::error::{Error, ErrorKind, Result};

const LARGEST: usize = 4 << 20;

impl Config {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        if bytes.len() > LARGEST {
            return Err(Error::usage(format!("{file} is larger than {} MiB", LARGEST >> 20)));
        }
        let text = std::str::from_utf8(bytes).map_err(|cause| {
            Error::usage(format!("{file} is not UTF-8: {cause}")).hint("save it as UTF-8")
        })?;
        let text = text.trim_start_matches('\u{feff}');
        let locate = |error: Error, span: Option<std::ops::Range<usize>>| {
            error.at(file, text, span.unwrap_or_default())
        };
        let toml = Document::parse(text).map_err(|cause| {
            let error = locate(Error::usage(cause.message()), cause.span());
            let pasted = |c: char| (c.is_whitespace() && !c.is_ascii()) || "“”‘’".contains(c);
            match error.location.as_ref().is_some_and(|at| at.text.contains(pasted)) {
                true => {
                    error.hint("this line has a curly quote or a no-break space; type it again")
                }
                false => error.hint("mend the TOML syntax"),
            }
        })?;
        let format = toml.get("format").and_then(Item::as_integer).unwrap_or_default();
        if format > FORMAT.into() {
            return Err(newer_format(file, format.unsigned_abs(), FORMAT));
        }
        let mut config: Self = toml_edit::de::from_str(text)
            .map_err(|cause| locate(explain(cause.message()), cause.span()))?;
        config.file = file.to_owned();
        let apps: Vec<_> = config.apps.iter().map(|(name, _)| name.text()).collect();
        let fleet = &mut config.fleet;
        fleet.models.iter_mut().chain(&mut fleet.files).for_each(|pattern| pattern.prefer(&apps));
        config.agree().map_err(|(keys, error)| {
            let mut item = toml.as_item();
            for key in keys.split('.') {
                let next = key.parse::<usize>().map_or_else(|_| item.get(key), |n| item.get(n));
                item = next.unwrap_or(item);
            }
            locate(error, item.span())
        })?;
        Ok(config)
    }

    pub fn is_of_a_later_format(bytes: &[u8]) -> bool {
        let format = salvage(bytes).get("format").and_then(Item::as_integer);
        format.is_some_and(|format| format > FORMAT.into())
    }

    /// Checks what no single value shows. The error comes with the key that is at fault.
    fn agree(&self) -> Result<(), (String, Error)> {
        let wrong = |key: &str, message: String, hint: &str| {
            Err((key.to_owned(), Error::usage(message).hint(hint)))
        };
        if self.format != FORMAT {
            return wrong("format", format!("no format {}", self.format), "write format = 1");
        }
        if self.rings.is_empty() {
            return wrong("ring", "there is no ring".into(), "add [[ring]] with a name");
        }
        let name = &self.fleet.name;
        let by_folder = self.fleet.has_ring_folders();
        if self.fleet.models.is_empty() {
            let hint = "write models = \"rings/{ring}/{cell}.json\"";
            return wrong("fleet.models", "`models` has no pattern".into(), hint);
        }
        let unknown_slot = name.replace("{cell}", "").replace("{ring}", "").contains(['{', '}']);
        if !name.contains("{cell}") || unknown_slot {
            let hint = "it must hold {cell}, and may hold {ring}";
            return wrong("fleet.name", format!("`{name}` cannot name a cell"), hint);
        }
        let lacks_a_ring = |pattern: &Pattern| !pattern.has(Placeholder::Ring);
        if let Some(pattern) = self.fleet.files.iter().find(|pattern| lacks_a_ring(pattern))
            && name.contains("{ring}")
        {
            let message =
                format!("cells of several rings would own a file of `{}`", pattern.text());
            let hint =
                "`name` has {ring}, so put {ring} in this pattern too, or list it in `shared`";
            return wrong("fleet.files", message, hint);
        }
        if name.contains("{ring}") && self.fleet.models.iter().any(lacks_a_ring) {
            let hint = "put {ring} in `models` for the part of the path that tells cells apart";
            return wrong("fleet.name", "`name` has {ring}, but `models` has none".into(), hint);
        }
        for (n, ring) in self.rings.iter().enumerate() {
            let (key, name) = (format!("ring.{n}.name"), &ring.name);
            if matches!(name.trim(), "" | "all") {
                let hint = "`all` stands for every ring; choose a name such as \"0\" or \"prod\"";
                return wrong(&key, format!("`{name}` cannot name a ring"), hint);
            }
            let others = || self.rings.iter().enumerate().filter(|(other, _)| *other != n);
            let is_taken = |old: &&RingName| {
                &***old == "all"
                    || others().any(|(_, other)| other.names().any(|item| item == *old))
            };
            if let Some(old) = ring.formerly.iter().find(is_taken) {
                let hint = "stored state could not tell the two apart; give the other ring a name that is new";
                let message = format!("`{old}` also stands for another ring than {name}");
                return wrong(&format!("ring.{n}.formerly"), message, hint);
            }
            if !by_folder && !ring.selects() && n + 1 < self.rings.len() {
                let hint = "give it `cells` or `where`; only the last ring may take what is left";
                return wrong(&key, format!("ring {name} would take every cell"), hint);
            }
            let nested = |value: &serde_json::Value| value.is_object() || value.is_array();
            if ring.having.values().any(nested) {
                let hint = "quote a dotted path: where = { \"labels.env\" = \"prod\" }";
                let message = "`where` compares with single values".into();
                return wrong(&format!("ring.{n}.where"), message, hint);
            }
        }
        once("ring", self.rings.iter().map(|ring| &*ring.name))?;
        once("stage", self.stages.iter().map(|stage| stage.name.as_str()))?;
        once("check", self.checks.iter().map(|check| check.name.as_str()))?;
        for (n, check) in self.checks.iter().enumerate() {
            for ring in check.rings.iter().flatten() {
                self.ring(ring).map_err(|error| (format!("check.{n}.rings"), error))?;
            }
        }
        for (n, window) in self.windows.iter().enumerate() {
            for ring in window.rings.iter().flatten() {
                self.ring(ring).map_err(|error| (format!("window.{n}.rings"), error))?;
            }
            if window.duration.std().is_zero() {
                let message = "a window of no length never applies".into();
                return wrong(&format!("window.{n}.duration"), message, "give it a duration");
            }
        }
        for (key, length) in [("interval", self.engine.interval), ("lease", self.engine.lease)] {
            if length.std().is_zero() {
                let message = format!("`{key}` cannot be zero");
                return wrong(&format!("engine.{key}"), message, "try \"30s\"");
            }
        }
        if self.validate.commands.iter().any(Vec::is_empty) {
            let hint = "write commands = [[\"tenctl\", \"validate\"]]";
            return wrong("validate.commands", "a command is empty".into(), hint);
        }
        Ok(())
    }
}

fn once<'a>(table: &str, names: impl Iterator<Item = &'a str>) -> Result<(), (String, Error)> {
    let mut seen = BTreeSet::new();
    match names.enumerate().find(|(_, name)| !seen.insert(*name)) {
        None => Ok(()),
        Some((n, name)) => {
            let error = Error::usage(format!("there is already a {table} `{name}`"));
            Err((format!("{table}.{n}.name"), error.hint("give each its own name")))
        }
    }
}

/// Puts serde's complaint in the words of a config file, with a suggestion.
fn explain(message: &str) -> Error {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let what = if message.starts_with("unknown field") { "key" } else { "value" };
    if message.starts_with("unknown field") || message.starts_with("unknown variant") {
        let typed = quoted.next().unwrap_or_default();
        let known: Vec<&str> = quoted.collect();
        return Error::usage(format!("unknown {what} `{typed}`"))
            .suggest(typed, &known)
            .hint(format!("the {what}s here are {}", known.join(", ")));
    }
    let error =
        Error::from_serde(ErrorKind::Usage, &message.replace("missing field", "missing key"));
    if !error.hints.is_empty() {
        error
    } else if message.starts_with("missing field") {
        error.hint("ringctl.toml needs format = 1, fleet.models and a [[ring]] with a name")
    } else if message.ends_with("expected a sequence") {
        error.hint("write a list as [\"a\", \"b\"], and a repeated section as [[name]]")
    } else {
        error.hint("docs/config.md lists every key and what it takes")
    }
}

/// The file, or if its syntax is wrong, those lines of its top and of `[git]` that are right.
fn salvage(bytes: &[u8]) -> DocumentMut {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}');
    text.parse().unwrap_or_else(|_| {
        let (mut toml, mut table) = (DocumentMut::new(), Some(""));
        for line in text.lines().map(str::trim) {
            if line.starts_with('[') {
                table = line.starts_with("[git]").then_some("git.");
            } else if let Some(table) = table
                && ["format", "git", "branch", "remote"].iter().any(|key| line.starts_with(key))
                && let Ok(longer) = format!("{toml}{table}{line}\n").parse()
            {
                toml = longer;
            }
        }
        toml
    })
}

impl super::GitConfig {
    /// `[git]` alone, from a file that may be wrong in other ways. It says where the real one is.
    pub fn peek(bytes: &[u8]) -> Self {
        let toml = salvage(bytes);
        let get = |key| Some(toml.get("git")?.get(key)?.as_str()?.to_owned());
        Self { branch: get("branch"), remote: get("remote") }
    }
}
