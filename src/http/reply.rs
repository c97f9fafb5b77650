//! A server's whole answer, and what its headers ask of the caller.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use url::Url;

use super::Secret;
use crate::error::{Error, Result};

const LONGEST_EXCERPT: usize = 300;
/// What GitHub asks for when it throttles without saying for how long.
pub(super) const UNSTATED_PAUSE: Duration = Duration::from_secs(61);

#[derive(Clone)]
pub struct Reply {
    pub status: StatusCode,
    /// It comes from another address than the one that was asked.
    pub redirected: bool,
    origin: String,
    headers: HeaderMap,
    body: Arc<[u8]>,
    token: Option<Secret>,
}

/// The source of the error for an answer that is not 2xx.
#[derive(Debug, thiserror::Error)]
#[error("{status}: {said}")]
pub struct Refusal {
    pub status: StatusCode,
    /// The server's own words.
    pub said: String,
}

/// The source of the error for a call that a rate limit has kept from having any effect.
#[derive(Debug, thiserror::Error)]
#[error("rate limited")]
pub struct Throttled {
    /// How long to wait, if that is known.
    pub pause: Option<Duration>,
}

impl Reply {
    pub(super) fn new(
        origin: String,
        status: StatusCode,
        headers: HeaderMap,
        body: Vec<u8>,
        token: Option<Secret>,
    ) -> Self {
        Self { status, redirected: false, origin, headers, body: body.into(), token }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            let error = self.excerpt_of(&error.to_string());
            Error::external(format!(
                "{} did not answer with the expected JSON: {error}",
                self.origin
            ))
        })
    }

    /// Who answered, with what status, and the start of what they said.
    pub fn error(&self) -> Error {
        let said = self.message();
        let colon = if said.is_empty() { "" } else { ": " };
        let error =
            Error::external(format!("{} answered {}{colon}{said}", self.origin, self.status));
        let error = match self.is_throttled() {
            true => error.caused_by(Throttled { pause: self.pause_asked() }),
            false => error.caused_by(Refusal { status: self.status, said }),
        };
        match self.header("location").and_then(|to| Url::parse(to).ok()) {
            Some(to) if self.status.is_redirection() => error.hint(format!(
                "it redirects to {}; configure the final address",
                to.origin().ascii_serialization()
            )),
            _ => error,
        }
    }

    /// What the server said, on one short line: the messages of a JSON error, or the text itself.
    pub fn message(&self) -> String {
        let json = serde_json::from_slice::<Value>(&self.body).unwrap_or_default();
        let parts: Vec<String> = ["message", "error", "errors"]
            .into_iter()
            .filter_map(|key| json.get(key).filter(|part| !part.is_null()))
            .map(|part| part.as_str().map_or_else(|| part.to_string(), str::to_owned))
            .collect();
        self.excerpt_of(&if parts.is_empty() { self.text().into_owned() } else { parts.join(": ") })
    }

    fn excerpt_of(&self, text: &str) -> String {
        let text = self.token.as_ref().map_or_else(|| text.to_owned(), |token| token.redact(text));
        let words = text.split(|c: char| c.is_whitespace() || c.is_control());
        let line = words.filter(|word| !word.is_empty()).take(LONGEST_EXCERPT).collect::<Vec<_>>();
        line.join(" ").chars().take(LONGEST_EXCERPT).collect()
    }

    pub(super) fn next_link(&self) -> Option<Url> {
        self.header("link")?.split('<').find_map(|link| {
            let (target, parameters) = link.split_once('>')?;
            parameters.contains("rel=\"next\"").then(|| Url::parse(target).ok())?
        })
    }

    /// Whether this is a page that holds as many items as `url` asked for.
    pub(super) fn is_full(&self, url: &Url) -> bool {
        let size = url.query_pairs().find(|(key, _)| key == "per_page" || key == "limit");
        size.and_then(|(_, size)| size.parse().ok()).is_some_and(|size: usize| {
            self.json::<Vec<IgnoredAny>>().is_ok_and(|items| items.len() >= size)
        })
    }

    /// GitHub throttles with 403 too, which is otherwise a missing permission.
    pub fn is_throttled(&self) -> bool {
        self.status == StatusCode::TOO_MANY_REQUESTS
            || self.status == StatusCode::FORBIDDEN
                && (self.header("retry-after").is_some()
                    || self.quota_is_spent()
                    || self.text().contains("rate limit"))
    }

    pub(super) fn is_passing_fault(&self) -> bool {
        matches!(self.status.as_u16(), 408 | 500 | 502 | 503 | 504)
    }

    fn quota_is_spent(&self) -> bool {
        self.header("x-ratelimit-remaining") == Some("0")
    }

    /// How long the server wants to be left alone. Instants are measured against its own clock.
    pub(super) fn pause_asked(&self) -> Option<Duration> {
        let date = |name| DateTimeParser::new().parse_timestamp(self.header(name)?).ok();
        let until = |end: Timestamp| {
            let now = date("date").unwrap_or_else(Timestamp::now);
            Duration::try_from(end.duration_since(now)).unwrap_or_default()
        };
        if let Some(after) = self.header("retry-after") {
            return after
                .parse()
                .ok()
                .map(Duration::from_secs)
                .or_else(|| date("retry-after").map(until));
        }
        if self.quota_is_spent() {
            let reset = self.header("x-ratelimit-reset")?.parse().ok()?;
            return Timestamp::from_second(reset).ok().map(until);
        }
        (self.status == StatusCode::FORBIDDEN && self.is_throttled()).then_some(UNSTATED_PAUSE)
    }
}
