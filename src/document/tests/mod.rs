//! What the `edit` command does not show: undo, diff, places, stored forms, and random edits.

mod generate;
mod paths;
mod random;
mod reading;
mod rewrites;
mod selectors;
mod stored;
mod writes;

use super::{Document, Edit, Edited, Edits, Path};

fn parse(file: &str, text: &str) -> Document {
    Document::parse(file, text.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn path(text: &str) -> Path {
    text.parse().unwrap()
}

fn set(at: &str, value: &str) -> Edit {
    Edit::Set { path: path(at), value: value.into() }
}

fn unset(at: &str) -> Edit {
    Edit::Unset { path: path(at) }
}

fn append(at: &str, value: &str) -> Edit {
    Edit::Append { path: path(at), value: value.into() }
}

/// Applies `list` under `--create`.
fn edit(document: &Document, list: &[Edit]) -> Edited {
    let edits = Edits { list: list.to_vec(), create: true, ..Edits::default() };
    document.apply(&edits).unwrap().unwrap()
}
