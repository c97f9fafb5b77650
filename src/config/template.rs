//! Text that names a cell and its model's fields: `{{ cell }}`, `{{ model.a.b }}`.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use crate::document::Path;
use crate::error::{Error, Result};

/// What the template of a stage or check can name besides the model's fields.
const FACTS: [&str; 10] =
    ["cell", "app", "ring", "tier", "tag", "hash", "change", "kind", "commit", "attempt_key"];

/// Text in which {{ cell }}, {{ ring }}, {{ model.PATH }} and the like are filled in.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "String")]
pub struct Template {
    source: String,
    parts: Vec<TemplatePart>,
}

#[derive(Clone, Debug)]
pub enum TemplatePart {
    Text(String),
    Variable(Variable),
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// Set when the name starts with `model`.
    pub field: Option<Path>,
}

impl Template {
    pub fn parts(&self) -> &[TemplatePart] {
        &self.parts
    }

    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.parts.iter().filter_map(|part| match part {
            TemplatePart::Variable(variable) => Some(variable),
            TemplatePart::Text(_) => None,
        })
    }

    /// Whether a change to a cell can alter what it comes to.
    pub fn follows_changes(&self) -> bool {
        self.variables().any(|variable| {
            variable.field.is_some()
                || ["hash", "change", "commit"].contains(&variable.name.as_str())
        })
    }

    /// The text with `filler` for every variable, to check its syntax before there is a cell.
    pub fn sample(&self, filler: &str) -> String {
        let parts = self.parts.iter().map(|part| match part {
            TemplatePart::Text(text) => text,
            TemplatePart::Variable(_) => filler,
        });
        parts.collect()
    }
}

impl FromStr for Template {
    type Err = Error;

    fn from_str(source: &str) -> Result<Self> {
        Self::knowing(&FACTS, source)
    }
}

impl Template {
    /// A template that may name these facts, and the model's fields.
    pub fn knowing(facts: &[&str], source: &str) -> Result<Self> {
        let mut parts = Vec::new();
        let mut rest = source;
        while let Some(first) = rest.find("{{") {
            // In `{{{ cell }}}` the outer braces are text.
            let open = first + rest[first..].bytes().take_while(|byte| *byte == b'{').count() - 2;
            let (inside, after) = rest[open + 2..].split_once("}}").ok_or_else(|| {
                Error::usage(format!("`{source}` opens {{{{ and does not close it"))
                    .hint(r#"for the braces themselves, write {{ "{{" }}"#)
            })?;
            parts.push(TemplatePart::Text(rest[..open].to_owned()));
            parts.push(match inside.trim() {
                r#""{{""# => TemplatePart::Text("{{".to_owned()),
                name => match variable(facts, name)? {
                    Some(variable) => TemplatePart::Variable(variable),
                    None => TemplatePart::Text(format!("{{{{{inside}}}}}")),
                },
            });
            rest = after;
        }
        parts.push(TemplatePart::Text(rest.to_owned()));
        parts.retain(|part| !matches!(part, TemplatePart::Text(text) if text.is_empty()));
        Ok(Self { source: source.to_owned(), parts })
    }
}

/// None for an action of a Go template, such as `{{.status}}`: that one is for kubectl or docker.
fn variable(facts: &[&str], name: &str) -> Result<Option<Variable>> {
    const GO_ACTIONS: [&str; 10] =
        ["end", "else", "if", "range", "with", "index", "json", "len", "print", "printf"];
    let word = name.split(' ').next().unwrap_or_default();
    if name.starts_with(['.', '$', '-', '"']) || GO_ACTIONS.contains(&word) {
        return Ok(None);
    }
    let path = name
        .strip_prefix("model.")
        .or_else(|| name.strip_prefix("model").filter(|path| path.starts_with(['[', '/'])));
    if path.is_none() && !facts.contains(&name) {
        return Err(Error::usage(format!("unknown variable `{{{{ {name} }}}}`"))
            .suggest(name, facts)
            .hint(format!("a template knows {} and model.PATH", facts.join(", "))));
    }
    Ok(Some(Variable { name: name.to_owned(), field: path.map(str::parse).transpose()? }))
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(|error: Error| de::Error::custom(error.into_serde()))
    }
}
