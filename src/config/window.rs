//! `[[window]]`: recurring times at which steps may, or may not, start.

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::RingName;
use super::duration::Duration;
use crate::error::Error;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    pub kind: WindowKind,
    /// Left out, every ring.
    pub rings: Option<Vec<RingName>>,
    #[serde(default)]
    pub apps: super::app::AppFilter,
    /// When the window opens, as a cron expression.
    #[serde(deserialize_with = "cron")]
    #[schemars(with = "String")]
    pub start: Cron,
    /// How long it stays open, in elapsed time.
    pub duration: Duration,
    /// An IANA name such as `Europe/Berlin`. Left out, UTC.
    #[serde(default = "utc", deserialize_with = "time_zone")]
    #[schemars(with = "String")]
    pub time_zone: TimeZone,
}

/// Deny beats allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WindowKind {
    Allow,
    Deny,
}

fn utc() -> TimeZone {
    TimeZone::UTC
}

fn cron<'de, D: Deserializer<'de>>(from: D) -> Result<Cron, D::Error> {
    let text = String::deserialize(from)?;
    // Some tools read a sixth field as seconds, and others as the year.
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
    parser.parse(&text).map_err(|cause| {
        let error = Error::usage(format!("`{text}` is not a cron expression: {cause}"))
            .hint("it has five fields, which are minute, hour, day, month, weekday: \"0 15 * * FRI\" is Friday at 15:00");
        de::Error::custom(error.into_serde())
    })
}

fn time_zone<'de, D: Deserializer<'de>>(from: D) -> Result<TimeZone, D::Error> {
    let name = String::deserialize(from)?;
    TimeZone::get(&name).map_err(|_| {
        let known = jiff::tz::db().available().map(|name| name.to_string());
        let error = Error::usage(format!("no time zone `{name}`"))
            .suggest(&name, known)
            .hint("use an IANA name such as Europe/Berlin");
        de::Error::custom(error.into_serde())
    })
}
