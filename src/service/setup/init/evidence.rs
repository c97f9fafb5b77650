//! A pattern that could be the models, and what speaks for it.

use std::collections::BTreeSet;

use crate::config::pattern::{Match, Pattern};
use crate::parallel::in_parallel;

/// Why a pattern is taken for the models. The weakest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// Its files have the same keys.
    Shape,
    /// It lies in environments, but is only one of several files that make up a thing.
    Parts,
    /// It lies in environments. Some names below them repeat, as apps do, and some do not.
    SomeRepeats,
    Names,
}

impl Evidence {
    /// How much a commit counts for a pattern: more, the more its names say that it is a fleet.
    pub(super) fn weight(self) -> usize {
        match self {
            Self::Shape => 1,
            Self::Parts => 2,
            Self::SomeRepeats | Self::Names => 3,
        }
    }
}

pub struct ModelPattern<'a> {
    pub pattern: Pattern,
    /// The files that suggested it. It may match more.
    pub paths: Vec<&'a str>,
    pub(super) evidence: Evidence,
}

impl<'a> ModelPattern<'a> {
    pub fn new(text: &str, paths: Vec<&'a str>, evidence: Evidence) -> Option<Self> {
        Some(Self { pattern: Pattern::parse(text).ok()?, paths, evidence })
    }

    pub fn matches(&self) -> Vec<Match<'a>> {
        in_parallel(&self.paths, |path| self.pattern.matches(path)).into_iter().flatten().collect()
    }

    /// `{app}-{cell}` would read `web-api-dev` as the app web. Teaches the pattern the apps that
    /// have its joint in their names, and returns them.
    pub fn spell_out_apps(&mut self) -> Vec<&'a str> {
        let mut apps = BTreeSet::new();
        for path in self.paths.iter().filter(|_| self.pattern.text().contains("{app}")) {
            let readings = self.pattern.other_readings(path).into_iter();
            apps.extend(readings.map(|(app, _)| app).max_by_key(|app| app.len()));
        }
        let apps = Vec::from_iter(apps);
        self.pattern.prefer(&apps);
        apps
    }

    pub(super) fn is_named(&self) -> bool {
        self.evidence >= Evidence::SomeRepeats
    }
}
