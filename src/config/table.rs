//! Rules that span several keys of one table, with errors that point at that table.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::error::Result;

/// Reads a table and converts it. Serde's own `try_from` fails after the table has been left, and
/// so would blame the first table of an array.
pub fn checked<'de, D: Deserializer<'de>, Table: Deserialize<'de>, T>(
    deserializer: D,
    convert: fn(Table) -> Result<T>,
) -> Result<T, D::Error> {
    deserializer.deserialize_map(Checked(convert))
}

struct Checked<Table, T>(fn(Table) -> Result<T>);

impl<'de, Table: Deserialize<'de>, T> Visitor<'de> for Checked<Table, T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a table")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        let table = Table::deserialize(MapAccessDeserializer::new(map))?;
        self.0(table).map_err(|error| de::Error::custom(error.into_serde()))
    }
}
