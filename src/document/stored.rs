//! Reads and writes ringctl's own YAML files, whose layout nobody needs kept.

use serde::Serialize;
use serde::de::DeserializeOwned;
pub use serde_yaml::with::singleton_map as single_key;

use super::reading::{BOM, decode};
use super::{Document, Format};
use crate::error::{Error, ErrorKind, Result};

/// A `String` field gets a bare `0` or `1.30` as it was typed.
pub fn from_yaml<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<T> {
    // serde_yaml alone lets a duplicate key win, and has other limits.
    let document =
        Document::read(file.into(), Format::Yaml, decode(file, bytes)?)?.without_duplicates()?;
    let text = document.text().trim_start_matches(BOM);
    // It also takes a stray `---` at the end for a second document.
    let text = match document.tree.breaks.first() {
        Some(&end) if document.filled().all(|root| root.index == 0) => &document.body()[..end],
        _ => text,
    };
    serde_yaml::from_str(text).map_err(|error| {
        let message = error.to_string();
        let Some(at) = error.location() else {
            return Error::from_serde(ErrorKind::Refused, &message).context(file);
        };
        let position = format!(" at line {} column {}", at.line(), at.column());
        Error::from_serde(ErrorKind::Refused, &message.replacen(&position, "", 1)).at(
            file,
            text,
            at.index()..at.index() + 1,
        )
    })
}

pub fn to_yaml<T: Serialize>(value: &T) -> Result<String> {
    serde_yaml::to_string(value)
        .map_err(|error| Error::refused(format!("cannot write YAML: {error}")))
}

/// For `skip_serializing_if`: a stored file leaves out what goes without saying.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
