//! One condition of a check: a JSONPath, and the value to look for there.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json_path::JsonPath;

use super::table;
use super::template::Template;
use crate::error::{Error, Result};

#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "ConditionTable")]
pub struct Condition {
    pub path: Template,
    pub value: Expected,
    pub custom_error_msg: Option<Template>,
    pub error_msg_path: Option<Template>,
}

#[derive(Clone, Debug)]
pub enum Expected {
    Text(Template),
    Other(Value),
}

/// A success condition holds when all matches of `path` equal `value`, and a failure condition
/// when any does.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Condition")]
struct ConditionTable {
    /// A JSONPath (RFC 9535), such as $.status.phase.
    path: Template,
    /// Compared with its type. A string can name the cell and its model's fields.
    value: Value,
    /// What to report when this failure condition holds.
    custom_error_msg: Option<Template>,
    /// A JSONPath to the message to report, when there is no custom_error_msg.
    error_msg_path: Option<Template>,
}

impl Condition {
    fn from_table(table: ConditionTable) -> Result<Self> {
        for path in std::iter::once(&table.path).chain(&table.error_msg_path) {
            // A variable can stand for a name or for an index.
            json_path(&path.sample("0")).or_else(|_| json_path(&path.sample("name")))?;
        }
        let value = match table.value {
            Value::String(text) => Expected::Text(text.parse()?),
            other => Expected::Other(other),
        };
        let ConditionTable { path, custom_error_msg, error_msg_path, .. } = table;
        Ok(Self { path, value, custom_error_msg, error_msg_path })
    }
}

impl<'de> Deserialize<'de> for Condition {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        table::checked(deserializer, Self::from_table)
    }
}

pub fn json_path(text: &str) -> Result<JsonPath> {
    // The parser's time doubles with each level of nesting.
    let depths = text.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(b"[(".contains(&byte)))
            .saturating_sub(usize::from(b"])".contains(&byte)));
        Some(*depth)
    });
    if depths.max() > Some(8) {
        return Err(Error::usage("a JSONPath may nest brackets at most 8 deep"));
    }
    JsonPath::parse(text).map_err(|error| {
        let error = Error::usage(format!("`{text}` is not a JSONPath: {error}"));
        let bare = text.trim().trim_start_matches('{').trim_end_matches('}');
        let rooted = format!("$.{}", bare.trim_start_matches('$').trim_start_matches('.'));
        match JsonPath::parse(&rooted) {
            Ok(_) => error.hint(format!("write `{rooted}`")),
            Err(_) => error.hint("write it like $.items[?(@.type == 'Ready')]['odd-key']"),
        }
    })
}
