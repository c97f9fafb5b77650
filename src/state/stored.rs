//! What all stored files have in common: a format number, and cells grouped by equal entries.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::config::{FORMAT, newer_format};
pub(super) use crate::document::is_default;
use crate::document::{from_yaml, to_yaml};
use crate::error::{Error, Result};
use crate::fleet::CellName;
use crate::fleet::files::Bytes;

/// The `format` field. It reads only the number that it writes.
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
            FORMAT => Ok(Self),
            other => Err(de::Error::custom(format!("no format {other}"))),
        }
    }
}

pub fn decode<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Head {
        format: u64,
    }
    read(path, bytes).map_err(|error| match read::<Head>(path, bytes) {
        Ok(Head { format }) if format > FORMAT.into() => newer_format(path, format),
        _ => error.hint(format!("mend it, or bring back its last good version: git log -- {path}")),
    })
}

fn read<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<T> {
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

/// An entry for each cell. Cells with equal entries are stored together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ByCell<T>(BTreeMap<CellName, Arc<T>>);

impl<T> Default for ByCell<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Deref for ByCell<T> {
    type Target = BTreeMap<CellName, Arc<T>>;
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for ByCell<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<T: Clone> ByCell<T> {
    pub fn edit(&mut self, cell: &str) -> Option<&mut T> {
        self.0.get_mut(cell).map(Arc::make_mut)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Group<T> {
    cells: Vec<CellName>,
    each: T,
}

impl<T: Serialize + Eq + Hash> Serialize for ByCell<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut groups: Vec<Group<&T>> = Vec::new();
        let mut positions = HashMap::new();
        for (cell, entry) in &self.0 {
            let last = groups.len().checked_sub(1).filter(|last| *groups[*last].each == **entry);
            let position =
                last.unwrap_or_else(|| *positions.entry(&**entry).or_insert(groups.len()));
            match groups.get_mut(position) {
                Some(group) => group.cells.push(cell.clone()),
                None => groups.push(Group { cells: vec![cell.clone()], each: entry }),
            }
        }
        groups.serialize(to)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ByCell<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut entries = Vec::new();
        for Group { cells, each } in Vec::<Group<T>>::deserialize(from)? {
            let each = Arc::new(each);
            entries.extend(cells.into_iter().map(|cell| (cell, each.clone())));
        }
        Ok(Self(entries.into_iter().collect()))
    }
}
