//! A point in time as people type it.

use std::str::FromStr;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime, civil};

use crate::config::duration::Duration;
use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TypedTime {
    Instant(Timestamp),
    /// A date and time without a zone: the user's own is meant.
    Local(civil::DateTime),
    /// A time of day: the nearest one is meant. Without a zone, in the user's own.
    Clock(civil::Time, Option<TimeZone>),
    /// A bare duration, which counts in the direction that the flag looks.
    Away(Duration),
    In(Duration),
    Ago(Duration),
}

/// Read on a made-up date, since the parser of times drops an offset or a zone without a word.
fn clock(text: &str) -> Option<TypedTime> {
    let dated = format!("2000-01-01T{text}");
    if text.contains('[') {
        let zoned: ZonedDateTime = dated.parse().ok()?;
        return Some(TypedTime::Clock(zoned.time(), Some(zoned.time_zone().clone())));
    }
    Some(match dated.parse::<Timestamp>() {
        Ok(instant) => {
            TypedTime::Clock(instant.to_zoned_datetime(TimeZone::UTC).time(), Some(TimeZone::UTC))
        }
        Err(_) => TypedTime::Clock(dated.parse::<civil::DateTime>().ok()?.time(), None),
    })
}

fn relative(text: &str) -> Option<TypedTime> {
    let text = text.to_lowercase();
    match (text.starts_with("in "), text.strip_suffix(" ago")) {
        _ if text == "now" => Some(TypedTime::Away(Duration::default())),
        (true, Some(_)) => None,
        (true, None) => text.parse().ok().map(TypedTime::In),
        (false, Some(length)) => length.parse().ok().map(TypedTime::Ago),
        (false, None) => text.parse().ok().map(TypedTime::Away),
    }
}

impl FromStr for TypedTime {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let text = typed.trim();
        let text = text.strip_suffix(" UTC").map_or(text.to_owned(), |utc| format!("{utc}Z"));
        let local = text.contains('-') && !text.contains('[');
        None.or_else(|| text.parse().ok().map(|zoned: ZonedDateTime| Self::Instant(zoned.timestamp())))
            .or_else(|| text.parse().ok().map(Self::Instant))
            .or_else(|| text.parse().ok().filter(|_| local).map(Self::Local))
            .or_else(|| clock(&text).filter(|_| text.contains(':')))
            .or_else(|| relative(&text))
            .ok_or_else(|| {
                Error::usage(format!("`{typed}` is not a time")).hint(
                    "write it like 2h, in 30 minutes, 18:00, 2027-01-04, 2027-01-04 09:00 or 2027-01-04T09:00Z",
                )
            })
    }
}

impl TypedTime {
    /// A duration or a time of day counts forward.
    pub fn ahead(&self, now: &ZonedDateTime) -> Result<Timestamp> {
        self.resolve(now, true)
    }

    /// A duration or a time of day counts back.
    pub fn back(&self, now: &ZonedDateTime) -> Result<Timestamp> {
        self.resolve(now, false)
    }

    fn resolve(&self, now: &ZonedDateTime, ahead: bool) -> Result<Timestamp> {
        let zone = match self {
            Self::Clock(_, Some(zone)) => zone,
            _ => now.time_zone(),
        };
        let now = now.timestamp().to_zoned_datetime(zone.clone());
        let instant = match *self {
            Self::Instant(instant) => Ok(instant),
            Self::Local(local) => zone.to_timestamp(local),
            Self::Ago(away) if ahead => {
                return Err(Error::usage(format!(
                    "{away} ago is in the past, and a time to come is needed"
                ))
                .hint(format!("for {away} from now, leave out `ago`")));
            }
            Self::In(away) if !ahead => {
                return Err(Error::usage(format!(
                    "in {away} is still to come, and a past time is needed"
                ))
                .hint(format!("for {away} ago, leave out `in`")));
            }
            Self::Away(away) | Self::In(away) if ahead => now.timestamp().checked_add(away.std()),
            Self::Away(away) | Self::In(away) | Self::Ago(away) => {
                now.timestamp().checked_sub(away.std())
            }
            Self::Clock(time, _) => match (ahead, time > now.time()) {
                (true, false) => now.date().tomorrow(),
                (false, true) => now.date().yesterday(),
                _ => Ok(now.date()),
            }
            .and_then(|date| zone.to_timestamp(date.to_datetime(time))),
        };
        instant.map_err(|cause| Error::usage(format!("that time is out of range: {cause}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_as_people_type_them() {
        let now: ZonedDateTime = "2027-01-04T12:00+01:00[+01:00]".parse().unwrap();
        for (typed, instant) in [
            ("in 90 minutes", "2027-01-04T12:30:00Z"),
            ("90", "2027-01-04T11:01:30Z"),
            ("09:00", "2027-01-05T08:00:00Z"),
            ("18:00-08:00", "2027-01-05T02:00:00Z"),
            ("16:00+05:30", "2027-01-05T10:30:00Z"),
            ("11:30 UTC", "2027-01-04T11:30:00Z"),
            ("09:00[America/New_York]", "2027-01-04T14:00:00Z"),
            ("2027-02-01", "2027-01-31T23:00:00Z"),
            ("2027-02-01 09:00", "2027-02-01T08:00:00Z"),
            ("2027-02-01 09:00 UTC", "2027-02-01T09:00:00Z"),
            ("2027-02-01T09:00-05:00", "2027-02-01T14:00:00Z"),
        ] {
            let when: TypedTime = typed.parse().unwrap();
            assert_eq!(when.ahead(&now).unwrap().to_string(), instant, "{typed}");
        }
        for typed in ["09:00[No/Where]", "2027-02-01T09:00[No/Where]", "in 2h ago"] {
            assert!(typed.parse::<TypedTime>().is_err(), "{typed}");
        }
        let back = "2d".parse::<TypedTime>().unwrap().back(&now).unwrap();
        assert_eq!(back.to_string(), "2027-01-02T11:00:00Z");
    }
}
