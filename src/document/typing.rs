//! Gives a type to a value that a person typed.

use serde::{Deserialize, Serialize};

use super::data::{Data, is_json_number};
use super::tree::{Kind, View};
use super::{Format, Path, toml, yaml};
use crate::error::{Error, Result};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Typing {
    /// The type of the value that it replaces.
    #[default]
    Infer,
    String,
    Json,
}

impl Typing {
    /// The value of `typed` where there is none to take a type from.
    pub(super) fn fresh(self, typed: &str) -> Result<Data> {
        let string = || Data::String(typed.to_owned());
        match self {
            Self::String => Ok(string()),
            Self::Infer => Ok(literal(typed).unwrap_or_else(string)),
            Self::Json => Data::from_json(typed).map_err(|error| {
                Error::usage(format!("with --json, each value must be JSON: {}", error.message))
                    .hint(r#"a string needs its quotes: '"text"'"#)
            }),
        }
    }

    /// The value of `typed` in place of `old`, which is at `path`.
    pub(super) fn over(self, typed: &str, old: View, path: &Path, format: Format) -> Result<Data> {
        let kind = old.kind();
        if self != Self::Infer || kind == Kind::Null {
            return self.fresh(typed);
        }
        let text = typed.to_owned();
        let native = match format {
            Format::Json | Format::Jsonc | Format::Hcl => {
                is_json_number(typed).then_some(Kind::Number)
            }
            Format::Yaml => Some(yaml::plain_kind(typed)),
            Format::Toml => toml::bare_kind(typed),
        };
        let data = match kind {
            Kind::String if format == Format::Yaml && yaml::is_old_bool(old.source()) => {
                Some(typed.parse().map_or(Data::String(text), Data::Bool))
            }
            Kind::String => Some(Data::String(text)),
            Kind::Number if native == Some(kind) => Some(Data::Number(text)),
            Kind::Date if native == Some(kind) => Some(Data::Date(text)),
            Kind::Bool => typed.to_ascii_lowercase().parse().ok().map(Data::Bool),
            _ => literal(typed).filter(|data| data.kind() == kind),
        };
        data.ok_or_else(|| {
            let error =
                Error::refused(format!("the new value is not {}, unlike `{path}`", kind.name()));
            match kind {
                Kind::List => error.hint("to add one item, use --append"),
                Kind::Bool => error.hint("write true or false"),
                _ => error,
            }
            .hint("to change its type, pass --string or --json")
        })
    }
}

/// What `typed` is as JSON. Space around a scalar would be lost, so that makes it no literal.
fn literal(typed: &str) -> Option<Data> {
    let padded = typed.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}') != typed;
    Data::from_json(typed).ok().filter(|data| !padded || data.kind().is_container())
}
