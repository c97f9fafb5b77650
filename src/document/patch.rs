//! An RFC 6902 patch: its operations, read and checked.

use serde::{Deserialize, Serialize};

use super::data::Data;
use super::reading::decode;
use super::tree::View;
use super::value_kind::ValueKind;
use super::{Document, Format, Path, Place};
use crate::error::{Error, ErrorKind, Result};

/// Stored as JSON text, an operation a line, so that its numbers keep their spelling.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Patch {
    pub(super) operations: Vec<Operation>,
    json: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Operation {
    pub path: Path,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Action {
    Add(Data),
    Remove,
    Replace(Data),
    Move(Path),
    Copy(Path),
    Test(Data),
}

impl Patch {
    /// Reads a patch file: YAML if it is named so, and otherwise JSON.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        Self::read(file, bytes).map_err(|error| error.with_kind(ErrorKind::Usage))
    }

    fn read(file: &str, bytes: &[u8]) -> Result<Self> {
        let format =
            Format::of(file).filter(|&format| format == Format::Yaml).unwrap_or(Format::Json);
        let document =
            Document::read(file.into(), format, decode(file, bytes)?)?.without_duplicates()?;
        let root = document.filled().next().unwrap_or(document.root(0));
        let locate = |error: Error, view: View| error.at(file, view.text, view.node.span.clone());
        if root.kind() != ValueKind::List || document.filled().count() > 1 {
            let error = Error::usage("a patch is one list of operations")
                .hint(r#"for example: [{"op": "replace", "path": "/replicas", "value": 3}]"#);
            return Err(locate(error, root));
        }
        let operations =
            root.children().map(|view| operation(view).map_err(|error| locate(error, view)));
        let lines: Vec<_> = root.children().map(|view| view.data().json_with(", ", ": ")).collect();
        let json = format!("[{}]", lines.join(",\n "));
        Ok(Self { operations: operations.collect::<Result<_>>()?, json })
    }

    pub(super) fn paths(&self) -> Vec<&Path> {
        self.operations.iter().map(|operation| &operation.path).collect()
    }

    pub(super) fn places(&self) -> Vec<Place> {
        let mut places = Vec::new();
        for Operation { path, action } in &self.operations {
            if let Action::Move(from) = action {
                places.push(Place::at(from.clone()));
            }
            match (action, path.appended_list()) {
                (Action::Test(_), _) => {}
                (Action::Add(value), Some(list)) => {
                    places.push(Place { item: Some(value.show()), ..Place::at(list) });
                }
                (_, list) => places.push(Place::at(list.unwrap_or_else(|| path.clone()))),
            }
        }
        places
    }
}

fn operation(view: View) -> Result<Operation> {
    let member = |name: &str| {
        view.field(name).ok_or_else(|| Error::usage(format!("this operation needs `{name}`")))
    };
    let text = |name: &str| {
        member(name)?
            .value
            .as_str()
            .ok_or_else(|| Error::usage(format!("`{name}` must be a string")))
    };
    // Through JSON, so that a patch written in YAML equals itself once it has been stored.
    let value = || Data::from_json(&member("value")?.data().json());
    let action = match text("op")? {
        "add" => Action::Add(value()?),
        "remove" => Action::Remove,
        "replace" => Action::Replace(value()?),
        "move" => Action::Move(Path::pointer(text("from")?)?),
        "copy" => Action::Copy(Path::pointer(text("from")?)?),
        "test" => Action::Test(value()?),
        other => {
            return Err(Error::usage(format!("unknown operation `{other}`"))
                .hint("the operations are add, remove, replace, move, copy and test"));
        }
    };
    Ok(Operation { path: Path::pointer(text("path")?)?, action })
}

impl TryFrom<String> for Patch {
    type Error = String;

    fn try_from(json: String) -> Result<Self, String> {
        Self::parse("patch", json.as_bytes()).map_err(|error| error.into_serde())
    }
}

impl From<Patch> for String {
    fn from(patch: Patch) -> Self {
        patch.json
    }
}
