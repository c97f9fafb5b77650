//! What `ringctl edit` did to a file.

use serde::Serialize;

use super::diff::hunks;
use super::words::clean;
use crate::document::{Document, Edited, Path, Write};
use crate::fleet::secrets;
use crate::mask::Mask;

#[derive(Serialize)]
pub struct EditReport {
    file: String,
    pub changed: bool,
    /// A path was absent, under `--if-present`.
    skipped: bool,
    edits: Vec<Entry>,
    aliased: Vec<Path>,
    /// Only in a preview.
    diff: Option<String>,
}

#[derive(Serialize)]
struct Entry {
    path: Path,
    action: &'static str,
}

impl EditReport {
    pub fn new(file: &str, old: &Document, edited: Option<&Edited>) -> Self {
        let new = edited.map_or(old, |edited| &edited.document);
        let changed = new.text() != old.text();
        let entry = |write: &Write| Entry { path: write.place.path.clone(), action: action(write) };
        Self {
            file: file.to_owned(),
            changed,
            skipped: edited.is_none(),
            edits: edited.iter().flat_map(|edited| &edited.writes).map(entry).collect(),
            aliased: edited.map(|edited| edited.aliased.clone()).unwrap_or_default(),
            diff: None,
        }
    }

    /// The same with a diff, in which the values of the `secret` fields are masked.
    pub fn preview(file: &str, old: &Document, edited: Option<&Edited>, secret: &[Path]) -> Self {
        let new = edited.map_or(old, |edited| &edited.document);
        let mask =
            Mask::new([old, new].into_iter().flat_map(|document| secrets::at(secret, document)));
        let diff = || format!("--- {file}\n+++ {file}\n{}", hunks(old.text(), new.text(), &mask));
        let report = Self::new(file, old, edited);
        Self { diff: report.changed.then(diff), ..report }
    }

    pub fn text(&self) -> String {
        let file = clean(&self.file);
        let line = |Entry { path, action }: &Entry| format!("{file}: {path}: {action}\n");
        let mut text = match &self.diff {
            Some(diff) => diff.clone(),
            None if self.skipped => format!("{file}: skipped, as a path is absent\n"),
            None => self.edits.iter().map(line).collect(),
        };
        for path in &self.aliased {
            text += &format!("{path} changes too, through an anchor\n");
        }
        text
    }
}

fn action(write: &Write) -> &'static str {
    match (&write.before, &write.after, &write.place.item) {
        _ if !write.changes() => "unchanged",
        (None, _, Some(_)) => "item added",
        (_, None, Some(_)) => "item removed",
        (None, ..) => "added",
        (_, None, _) => "removed",
        _ => "set",
    }
}
