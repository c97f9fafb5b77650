//! Filters, which live in the URL, and the addresses of pages.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::form_urlencoded;

use crate::config::AppName;
use crate::fleet::Fleet;
use crate::report::change::ChangeReport;
use crate::rollout::plan::job::{Job, Work};

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone, Default)]
pub struct PageQuery(BTreeMap<String, String>);

impl PageQuery {
    pub fn parse(text: &str) -> Self {
        let pairs = form_urlencoded::parse(text.as_bytes()).into_owned();
        Self(pairs.filter(|(_, value)| !value.is_empty()).collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the filter is unset, or is exactly this.
    pub fn is(&self, key: &str, value: &str) -> bool {
        self.get(key).is_none_or(|wanted| wanted == value)
    }

    /// Whether the filter is unset, or is a part of this.
    pub fn is_in(&self, key: &str, value: &str) -> bool {
        self.get(key).is_none_or(|part| value.to_lowercase().contains(&part.trim().to_lowercase()))
    }

    /// `app` lists names, between commas. One that no app has stands for all that contain it.
    pub fn has_app(&self, fleet: &Fleet, app: &AppName) -> bool {
        self.get("app").is_none_or(|list| {
            let mut names = list.split(',').map(str::trim).filter(|name| !name.is_empty());
            names.any(|name| name == &**app || (!fleet.apps().contains(name) && app.contains(name)))
        })
    }

    pub fn has_change(&self, fleet: &Fleet, change: &ChangeReport) -> bool {
        (self.get("app").is_none() || change.apps.iter().any(|app| self.has_app(fleet, app)))
            && self.is_in("by", &change.author)
    }

    /// The same filters and one more, as a link to this page.
    pub fn with(&self, key: &str, value: &str) -> String {
        let others = self.0.iter().filter(|(other, _)| *other != key);
        link("", others.map(|(key, value)| (key.as_str(), value.as_str())).chain([(key, value)]))
    }
}

pub fn link<'a>(path: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let pairs = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

pub fn change_url(id: &str) -> String {
    format!("/changes/{}", utf8_percent_encode(id, ENCODED))
}

pub fn cell_url(name: &str) -> String {
    format!("/cells/{}", utf8_percent_encode(name, ENCODED))
}

pub fn log_url(Job { target, turn, work }: &Job) -> String {
    let stage = if let Work::Stage(name) = work { name.as_str() } else { "" };
    let app = if target.app.is_default() { "" } else { &*target.app };
    let path = format!("{}/log", change_url(&turn.change));
    link(&path, [("cell", &*target.cell), ("app", app), ("stage", stage)])
}
