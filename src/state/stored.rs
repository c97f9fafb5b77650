//! What all stored files have in common: a format number, and how they are read and written.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::config::newer_format;
pub(super) use crate::document::is_default;
use crate::document::{from_yaml, to_yaml};
use crate::error::{Error, Result};
use crate::fleet::files::{Bytes, Files, Overlay};

/// The newest format of the files in `state_dir`.
const FORMAT: u32 = 2;

/// The `format` field. It reads every format so far, and writes this one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version;

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_u32(FORMAT)
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match u32::deserialize(from)? {
            1..=FORMAT => Ok(Self),
            other => Err(de::Error::custom(format!("no format {other}"))),
        }
    }
}

pub fn decode<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Head {
        format: u64,
    }
    parse(path, bytes).map_err(|error| match parse::<Head>(path, bytes) {
        Ok(Head { format }) if format > FORMAT.into() => newer_format(path, format, FORMAT),
        _ => error.hint(format!("mend it, or bring back its last good version: git log -- {path}")),
    })
}

fn parse<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<T> {
    if path.ends_with(".json") {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        serde_json::from_slice(bytes).map_err(|e| Error::refused(format!("{path} is damaged: {e}")))
    } else {
        from_yaml(path, bytes)
    }
}

pub fn encode<T: Serialize>(path: &str, value: &T) -> Result<Bytes> {
    let text = if path.ends_with(".json") {
        let text = serde_json::to_string_pretty(value);
        text.map_err(|cause| Error::external(format!("cannot write {path}: {cause}")))? + "\n"
    } else {
        to_yaml(value)?
    };
    Ok(text.into_bytes().into())
}

pub(super) fn read<T: DeserializeOwned>(files: &Overlay, path: &str) -> Result<Option<T>> {
    files.read(path)?.map(|bytes| decode(path, &bytes)).transpose()
}

pub(super) fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
