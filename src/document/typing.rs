//! Gives a type to a value that a person typed.

use serde::{Deserialize, Serialize};

use super::data::{Data, is_json_number, quote};
use super::formats::yaml;
use super::splice::Splice;
use super::tree::View;
use super::value_kind::ValueKind;
use super::{Format, Path};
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
    /// As `--copy` found it: JSON, or a bare word such as `yes` or `0644`, after its tag if it has one.
    Copied,
}

impl Typing {
    /// The value of `typed` where there is none to take a type from.
    pub(super) fn fresh(self, typed: &str) -> Result<Data> {
        let string = || Data::String(typed.to_owned());
        match self {
            Self::String => Ok(string()),
            Self::Infer => Ok(literal(typed).unwrap_or_else(string)),
            Self::Json | Self::Copied => Data::from_json(typed).map_err(|error| {
                Error::usage(format!("with --json, each value must be JSON: {}", error.message))
                    .hint(r#"a string needs its quotes: '"text"'"#)
            }),
        }
    }

    /// The value of `typed` in place of `old`, which is at `path`.
    pub(super) fn over(self, typed: &str, old: View, path: &Path) -> Result<Data> {
        let format = old.format;
        let kind = if is_bare(old, yaml::is_old_integer) { ValueKind::Number } else { old.kind() };
        if self != Self::Infer || kind == ValueKind::Null {
            return self.fresh(typed);
        }
        let text = typed.to_owned();
        let native = match format.syntax().bare_kind {
            Some(bare_kind) => bare_kind(typed),
            None => is_json_number(typed).then_some(ValueKind::Number),
        };
        let data = match kind {
            ValueKind::String if is_bare(old, yaml::is_old_bool) => {
                Some(typed.parse().map_or(Data::String(text), Data::Bool))
            }
            ValueKind::String => Some(Data::String(text)),
            ValueKind::Number if native == Some(kind) => Some(Data::Number(text)),
            ValueKind::Number if format == Format::Yaml && yaml::is_old_integer(typed) => {
                Some(Data::String(text))
            }
            ValueKind::Date if native == Some(kind) => Some(Data::Date(text)),
            ValueKind::Bool => typed.to_ascii_lowercase().parse().ok().map(Data::Bool),
            _ => literal(typed).filter(|data| data.kind() == kind),
        };
        data.ok_or_else(|| {
            let error =
                Error::refused(format!("the new value is not {}, unlike `{path}`", kind.name()));
            match kind {
                ValueKind::List => error.hint("to add one item, use --append"),
                ValueKind::Bool => error.hint("write true or false"),
                _ => error,
            }
            .hint("to change its type, pass --string or --json")
        })
    }

    /// The text for `data` in place of `old`, where YAML 1.1 gives it a type that 1.2 does not.
    pub(super) fn spelling(self, data: &Data, old: View) -> Option<Splice> {
        let Data::String(text) = data else { return None };
        let was_number = old.format == Format::Yaml
            && (old.kind() == ValueKind::Number || is_bare(old, yaml::is_old_integer));
        let spelt = match self {
            Self::Infer if was_number => text.clone(),
            Self::String if is_bare(old, yaml::is_old_bool) && yaml::is_old_bool(text) => {
                quote(text)
            }
            Self::Copied if is_bare(old, yaml::has_an_old_type) && yaml::has_an_old_type(text) => {
                quote(text)
            }
            _ => return None,
        };
        Some(Splice::new(old.node.span.clone(), spelt))
    }
}

/// Whether this is a YAML string without quotes or a tag, which is spelt `so`.
pub(super) fn is_bare(view: View, so: fn(&str) -> bool) -> bool {
    let node = view.node.target();
    let is_tagged = || {
        view.text[..node.lead].rsplit([' ', '\n']).next().is_some_and(|item| item.starts_with('!'))
    };
    view.format == Format::Yaml
        && node.kind == ValueKind::String
        && so(&view.text[node.span.clone()])
        && !is_tagged()
}

/// What `typed` is as JSON. Space around a scalar would be lost, so that makes it no literal.
fn literal(typed: &str) -> Option<Data> {
    let padded = typed.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}') != typed;
    Data::from_json(typed).ok().filter(|data| !padded || data.kind().is_container())
}
