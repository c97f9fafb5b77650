//! Durations as people type them: `90`, `5m`, `30 minutes`, `in 1hour`, `1d`, `PT5M`.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

use crate::error::{Error, Result};

const LONGEST: SignedDuration = SignedDuration::from_hours(10 * 366 * 24);

/// A length of time between zero and ten years.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(std::time::Duration);

impl Duration {
    pub const fn from_secs(seconds: u64) -> Self {
        Self(std::time::Duration::from_secs(seconds))
    }

    /// The time from `start` to `end`, or zero when `end` comes first.
    pub fn between(start: Timestamp, end: Timestamp) -> Self {
        Self(end.duration_since(start).try_into().unwrap_or_default())
    }

    pub const fn std(self) -> std::time::Duration {
        self.0
    }

    pub fn after(self, start: Timestamp) -> Timestamp {
        start.checked_add(self.0).unwrap_or(Timestamp::MAX)
    }
}

impl From<std::time::Duration> for Duration {
    fn from(length: std::time::Duration) -> Self {
        Self(length.min(LONGEST.unsigned_abs()))
    }
}

impl FromStr for Duration {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let lower = typed.trim().to_lowercase();
        let text = lower.strip_prefix("in ").unwrap_or(&lower).trim();
        let bare_seconds = text.chars().all(|c| c.is_ascii_digit() || c == '.');
        let text = if bare_seconds { format!("{text}s") } else { text.to_owned() };
        text.parse::<Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .ok()
            .filter(|length| *length <= LONGEST)
            .and_then(|length| length.try_into().ok())
            .map(Self)
            .ok_or_else(|| {
                Error::usage(format!("`{typed}` is not a duration between zero and ten years"))
                    .hint("write it like 90, 5m, 30 minutes, 1h30m, 1d or PT5M")
            })
    }
}

/// The two largest units, such as `1h 30m`.
impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = self.0.as_millis();
        if (1..1000).contains(&millis) {
            return write!(f, "{millis}ms");
        }
        let s = (millis + 500) / 1000;
        let units = [(s / 86_400, "d"), (s / 3600 % 24, "h"), (s / 60 % 60, "m"), (s % 60, "s")];
        let first = units.iter().position(|(count, _)| *count > 0).unwrap_or(3);
        write!(f, "{}{}", units[first].0, units[first].1)?;
        match units.get(first + 1) {
            Some((count, unit)) if *count > 0 => write!(f, " {count}{unit}"),
            _ => Ok(()),
        }
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text,
            other => other.to_string(),
        };
        text.parse().map_err(|error: Error| de::Error::custom(error.into_serde()))
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Seconds, or text such as 5m, 30 minutes, 1d or PT5M.",
            "type": ["string", "number"],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_type_them() {
        for (typed, seconds) in [
            ("90", 90),
            ("0", 0),
            ("5m", 300),
            ("30 minutes", 1800),
            ("in 1hour", 3600),
            ("1h 30m", 5400),
            ("1d", 86_400),
            ("PT5M", 300),
            (" 2 Weeks ", 1_209_600),
        ] {
            assert_eq!(typed.parse(), Ok(Duration::from_secs(seconds)), "{typed}");
        }
    }

    #[test]
    fn negative_vague_and_endless_durations_are_refused() {
        for typed in ["", "-5m", "5m ago", "1 month", "soon", "9999999d"] {
            assert!(typed.parse::<Duration>().is_err(), "{typed}");
        }
    }

    #[test]
    fn random_text_is_refused_or_reads_as_a_duration_that_can_be_shown_and_read_again() {
        let pieces =
            "0|1|59|99999999999999999999|.|,|-|+|:| |in |P|T|w|d|h|m|s|ms|ns|µs|minutes|ago|y|İ|\0";
        let pieces: Vec<_> = pieces.split('|').collect();
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let typed: String =
                (0..random.usize(..7)).filter_map(|_| random.choice(&pieces).copied()).collect();
            let Ok(length) = typed.parse::<Duration>() else { continue };
            let again: Duration = length.to_string().parse().expect(&typed);
            let (length, again) = (length.std(), again.std());
            assert!(
                length.abs_diff(again) <= length / 20 + Duration::from_secs(1).std(),
                "{typed}"
            );
            assert_eq!(Duration(length).after(Timestamp::MAX), Timestamp::MAX);
            accepted += 1;
        }
        assert!(accepted > 200, "{accepted}");
    }
}
