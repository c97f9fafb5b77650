//! A reader and a writer for each format. A reader gives a tree of byte spans, and a writer splices.

pub mod flow;
pub mod hcl;
pub mod json;
pub mod toml;
pub mod yaml;

use super::Format;
use super::mutation::{Mutation, MutationSite};
use super::splice::Splice;
use super::tree::Tree;
use super::value_kind::ValueKind;
use crate::error::Result;

/// All that the rest of the editor needs of a format.
pub struct Syntax {
    /// Takes a file's name and its text.
    pub read: fn(&str, &str) -> Result<Tree>,
    /// Ways to make the mutation. The first whose result reads back right is taken.
    pub splices: fn(&MutationSite, &Mutation) -> Result<Vec<Splice>>,
    /// What a word without quotes is. Left out, the format has only JSON's numbers and words.
    pub bare_kind: Option<fn(&str) -> Option<ValueKind>>,
}

impl Format {
    /// The one place that knows every format.
    pub(super) fn syntax(self) -> &'static Syntax {
        match self {
            Self::Json => &json::SYNTAX,
            Self::Jsonc => &json::WITH_COMMENTS,
            Self::Yaml => &yaml::SYNTAX,
            Self::Toml => &toml::SYNTAX,
            Self::Hcl => &hcl::SYNTAX,
        }
    }
}
