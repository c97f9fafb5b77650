//! Finds the values of `secret_fields`, so that they can be kept out of what is shown.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::Fleet;
use crate::config::Config;
use crate::document::{Document, Path, Place, Write};
use crate::error::{Error, nearest};
pub use crate::mask::MASK;
use crate::mask::Mask;
use crate::parallel::in_parallel;

/// Whether the place is a secret field, is part of one or holds one. In doubt, it is.
pub fn is_secret(config: &Config, place: &Place) -> bool {
    let fields = config.fleet.secret_fields.iter();
    fields
        .map(|field| place.relate(&Place::at(field.clone())))
        .any(|r| r.is_none_or(|r| r.overlaps()))
}

pub fn of(config: &Config, document: &Document) -> Vec<String> {
    at(&config.fleet.secret_fields, document)
}

/// The secrets of a file. One that does not parse has none that are known.
pub fn in_file(config: &Config, path: &str, bytes: &[u8]) -> Vec<String> {
    if config.fleet.secret_fields.is_empty() {
        return Vec::new();
    }
    config.parse_file(path, bytes).map(|document| of(config, &document)).unwrap_or_default()
}

/// Those in the files that cells own or read.
pub fn in_fleet(config: &Config, fleet: &Fleet) -> Vec<String> {
    if config.fleet.secret_fields.is_empty() {
        return Vec::new();
    }
    let targets: Vec<_> = fleet.targets().collect();
    let mut found = in_parallel(&targets, |target| {
        let others =
            fleet.other_files(target).unwrap_or_default().into_iter().map(|file| file.path);
        let paths = target.path().map(str::to_owned).into_iter().chain(others);
        let documents = paths.filter_map(|path| fleet.document_at(target, &path).ok());
        documents.flat_map(|document| of(config, &document)).collect::<Vec<_>>()
    })
    .concat();
    for path in fleet.shared_files().unwrap_or_default() {
        found.extend(
            fleet.files.parse(config, &path).iter().flat_map(|document| of(config, document)),
        );
    }
    found
}

/// The same as [`in_file`], for a file that is about to be shown. If it does not parse, whatever
/// follows the last key of a secret field counts as one, with the lines that belong to that.
pub fn suspected(config: &Config, path: &str, bytes: &[u8]) -> Vec<String> {
    let last_key = |field: &Path| {
        let path = field.to_string();
        let mut words = path.rsplit(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
        words.find(|word| word.contains(char::is_alphabetic)).map(regex::escape)
    };
    let keys: Vec<_> = config.fleet.secret_fields.iter().filter_map(last_key).collect();
    if keys.is_empty() {
        return Vec::new();
    }
    if let Ok(document) = config.parse_file(path, bytes) {
        return of(config, &document);
    }
    let text = String::from_utf8_lossy(bytes);
    let lines: Vec<_> = text.lines().collect();
    let key = Regex::new(&format!(r#"\b(?:{})["']?\s*[:=](.*)"#, keys.join("|"))).ok();
    let depth = |line: &str| line.len() - line.trim_start().len();
    let mut found = Vec::new();
    for (number, line) in lines.iter().enumerate() {
        let Some(rest) = key.as_ref().and_then(|key| key.captures(line)?.get(1)) else { continue };
        let rest = rest.as_str().trim();
        let has_no_margin = ["\"\"\"", "'''", "<<"].iter().any(|start| rest.starts_with(start));
        let belongs = |next: &&&str| {
            let is_item = rest.is_empty()
                && depth(next) == depth(line)
                && next.trim_start().starts_with("- ");
            has_no_margin || is_item || next.trim().is_empty() || depth(next) > depth(line)
        };
        found.push(rest);
        found.extend(lines[number + 1..].iter().take_while(belongs));
    }
    found
        .into_iter()
        .filter(|item| item.contains(char::is_alphanumeric))
        .map(str::to_owned)
        .collect()
}

/// The values at `fields` in each of the file's documents, and their spellings in its text.
pub fn at(fields: &[Path], document: &Document) -> Vec<String> {
    if fields.is_empty() {
        return Vec::new();
    }
    // A path is looked up only as far as the first document that has it.
    let later = document.roots().iter().skip(1);
    let later: Vec<_> = later
        .filter_map(|root| Document::parse(".json", root.to_string().as_bytes()).ok())
        .collect();
    let mut secrets = Vec::new();
    for document in std::iter::once(document).chain(&later) {
        for (field, value) in fields.iter().filter_map(|field| Some((field, document.get(field)?)))
        {
            secrets.extend(document.show(field).filter(|_| value.is_number()));
            secrets.extend(within(&value));
        }
    }
    secrets.extend(fields.iter().flat_map(|field| document.shadowed(field)).flat_map(within));
    // A value that is folded over lines is shown a line at a time, as in a diff.
    secrets.extend(Mask::new(&secrets).spellings(document.text()).map(str::to_owned));
    secrets
}

/// The secrets that a write replaced, and those that it wrote.
pub fn in_write(config: &Config, write: &Write) -> Vec<String> {
    let mut secrets = Vec::new();
    let sources = write.before.iter().chain(&write.after).filter(|_| write.place.is_value());
    for value in sources.map(|source| source.value()) {
        for field in &config.fleet.secret_fields {
            let relation = Place::at(write.place.path.clone()).relate(&Place::at(field.clone()));
            if !relation.is_some_and(|other| other.overlaps()) {
                continue;
            }
            // Of a map that holds a secret, the other fields are none.
            let part = below(field, &write.place.path).and_then(|rest| {
                let whole = Document::parse(".json", value.to_string().as_bytes()).ok()?;
                Some(at(&[rest], &whole))
            });
            secrets.extend(part.unwrap_or_else(|| within(&value)));
        }
    }
    secrets
}

/// The rest of `field`, if it starts with `parent`.
fn below(field: &Path, parent: &Path) -> Option<Path> {
    let field = field.to_string();
    field.strip_prefix(&format!("{parent}."))?.parse().ok()
}

/// The strings and numbers of a secret value.
pub fn within(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        Value::Array(items) => items.iter().flat_map(within).collect(),
        Value::Object(fields) => fields.values().flat_map(within).collect(),
        Value::Bool(_) | Value::Null => Vec::new(),
    }
}

/// In a fleet that has secrets, the error without the text of the file that it is about.
pub fn without_source(config: &Config, error: Error) -> Error {
    if config.fleet.secret_fields.is_empty() { error } else { unquoted(error) }
}

/// A file that cannot be read has no known secrets, so neither the line at fault is shown, nor
/// what the message quotes of it, unless that is a slip for a word that was expected.
pub fn unquoted(mut error: Error) -> Error {
    static QUOTED: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(
            r#"(?s)((?:unknown (?:field|variant)|invalid (?:type|value): [a-z ]+?) [`"])(.*)([`"], (?:expected|there are no).*)"#,
        )
    });
    let Some(at) = &mut error.location else { return error };
    (at.text, at.span) = (MASK.into(), 0..MASK.len());
    let shown = |parts: &Captures| {
        let expected = parts[3].split('`').skip(2).step_by(2);
        let is_slip =
            nearest(&parts[2], expected).is_some_and(|word| parts[2].len() <= word.len() + 1);
        format!("{}{}{}", &parts[1], if is_slip { &parts[2] } else { MASK }, &parts[3])
    };
    if let Ok(quoted) = &*QUOTED {
        error.message = quoted.replace(&error.message, shown).into_owned();
    }
    error
}
