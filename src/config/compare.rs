//! `compare`: how far a change may move a metric, beside the cells that it has not reached.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

/// Judges a change against the cells that it has not reached. Give one margin, or both.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Compare {
    /// How much more the changed cells may rise than the others, such as "20%".
    pub max_increase: Option<Percent>,
    /// How much more they may fall.
    pub max_decrease: Option<Percent>,
    /// A difference up to this, in the metric's own unit, never counts. Default: 0.
    #[serde(default)]
    pub floor: f64,
}

impl Compare {
    pub fn problem(&self) -> Option<&'static str> {
        match (self.max_increase, self.max_decrease) {
            (None, None) => Some("needs `max_increase`, `max_decrease` or both in `compare`"),
            (_, Some(Percent(share))) if share >= 1.0 => Some("needs a `max_decrease` below 100%"),
            _ if !(0.0..f64::INFINITY).contains(&self.floor) => {
                Some("needs a `floor` of 0 or more")
            }
            _ => None,
        }
    }
}

/// A percentage with its sign, such as "20%".
#[derive(Clone, Copy, Debug, JsonSchema)]
#[schemars(with = "String")]
pub struct Percent(pub f64);

impl<'de> Deserialize<'de> for Percent {
    /// A bare number is refused: 0.5 could mean a half, or half a percent.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = serde_json::Value::deserialize(deserializer)?;
        let number =
            written.as_str().and_then(|text| text.trim().strip_suffix('%')?.trim().parse().ok());
        match number {
            Some(percent) if (0.0..f64::INFINITY).contains(&percent) => Ok(Self(percent / 100.0)),
            _ => Err(de::Error::custom(format!("{written} is no margin; write it like \"20%\""))),
        }
    }
}
