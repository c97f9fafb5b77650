//! `[fleet]`: where the models are, and what their fields mean.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::name::Word;
use super::pattern::{Glob, Pattern, Placeholder, RepoPath, Shared};
use crate::document::{Format, Path};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FleetConfig {
    /// Where the models are, such as `rings/{ring}/{cell}.json`: one pattern, or several.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(schema_with = "one_or_more_schema")]
    pub models: Vec<Pattern>,
    /// A cell's other files, such as `clusters/{cell}/**`.
    #[serde(default)]
    #[schemars(with = "Option<Vec<String>>")]
    pub files: Vec<Pattern>,
    /// Files that match `models` but are no cells.
    #[serde(default)]
    pub exclude: Vec<Glob>,
    /// Formats by glob, for files whose ending does not tell. The first match wins.
    #[serde(default, deserialize_with = "by_glob")]
    #[schemars(with = "std::collections::BTreeMap<String, Format>")]
    pub formats: Vec<(Glob, Format)>,
    /// How a cell is named: `{cell}`, or `{ring}-{cell}` where names repeat.
    #[serde(default = "cell_alone")]
    pub name: String,
    /// Where a quarantined model moves to. Left out, quarantine moves no file.
    pub quarantine_dir: Option<RepoPath>,
    /// A change to one of these is a deployment; any other edit is a config change.
    #[serde(default = "prerelease_version")]
    pub deployment_fields: Vec<Path>,
    /// The field that holds a cell's tier.
    #[serde(default = "tier")]
    pub tier_field: Path,
    /// The field that holds a cell's tag.
    #[serde(default = "tag")]
    pub tag_field: Path,
    /// Tiers by cell name, for models that carry none. The first match wins.
    #[serde(default, deserialize_with = "by_glob")]
    #[schemars(with = "std::collections::BTreeMap<String, Tier>")]
    pub tiers: Vec<(Glob, Tier)>,
    /// No two cells may share a value of these.
    #[serde(default)]
    pub unique_fields: Vec<Path>,
    /// Masked in previews, comments and logs.
    #[serde(default)]
    pub secret_fields: Vec<Path>,
    /// Files that several cells read: those of its `{ring}` and `{app}`, or else all.
    #[serde(default)]
    pub shared: Vec<Shared>,
    /// Where ringctl keeps intents, progress and history.
    #[serde(default = "state_dir")]
    pub state_dir: RepoPath,
}

impl FleetConfig {
    /// Whether folders decide rings.
    pub fn has_ring_folders(&self) -> bool {
        self.models.iter().any(|pattern| pattern.has(Placeholder::Ring))
    }

    /// The patterns of `models`, in words.
    pub fn models_text(&self) -> String {
        self.models.iter().map(Pattern::text).collect::<Vec<_>>().join(", ")
    }
}

fn one_or_more<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Pattern>, D::Error> {
    let typed = match serde_json::Value::deserialize(from)? {
        serde_json::Value::Array(several) => several,
        one => vec![one],
    };
    typed.into_iter().map(|one| Pattern::deserialize(one).map_err(de::Error::custom)).collect()
}

fn one_or_more_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({ "type": ["string", "array"], "items": { "type": "string" }, "minItems": 1 })
}

fn cell_alone() -> String {
    "{cell}".into()
}

fn prerelease_version() -> Vec<Path> {
    vec![Path::key("prerelease_version")]
}

fn tier() -> Path {
    Path::key("tier")
}

fn tag() -> Path {
    Path::key("tag")
}

fn state_dir() -> RepoPath {
    RepoPath(".ringctl".into())
}

pub(super) fn by_glob<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Vec<(Glob, T)>, D::Error> {
    serde_json::Map::deserialize(from)?
        .into_iter()
        .map(|(names, value)| {
            let names = Glob::try_from(Word::from(&*names)).map_err(de::Error::custom)?;
            Ok((names, T::deserialize(value).map_err(de::Error::custom)?))
        })
        .collect()
}

/// From 0 to 100. The lower tiers of a ring go first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "i64")]
#[schemars(extend("minimum" = 0, "maximum" = 100))]
pub struct Tier(u8);

impl Tier {
    pub const MIN: Self = Self(0);
    pub const DEFAULT: Self = Self(50);
    pub const MAX: Self = Self(100);

    pub fn below(self) -> Option<Self> {
        self.0.checked_sub(1).map(Self)
    }

    pub fn get(self) -> u8 {
        self.0
    }
}

impl TryFrom<i64> for Tier {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        number.to_string().parse()
    }
}

impl FromStr for Tier {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let tier = text.parse().ok().map(Self).filter(|tier| *tier <= Self::MAX);
        tier.ok_or_else(|| format!("a tier is a whole number from 0 to 100, not `{text}`"))
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
