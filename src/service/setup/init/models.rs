//! Sorts the files that match `models` into the models, and those that `exclude` must leave out.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::contents::Keys;
use super::fields::FieldGuesses;
use super::names::Maturity;
use super::{contents, names};
use crate::config::pattern::{Match, Pattern, Placeholder};
use crate::document::Format;
use crate::error::{Error, Result};
use crate::fleet::files::Files;
use crate::parallel::in_parallel;

pub struct FoundModel<'a> {
    pub path: &'a str,
    /// Its position in `models`.
    pattern: usize,
    pub ring: Option<&'a str>,
    pub cell: &'a str,
    pub app: Option<&'a str>,
    /// `None` if it cannot be read.
    format: Option<Format>,
    pub keys: Keys,
    pub fields: FieldGuesses,
}

/// Why a file that matches `models` is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExcludedFor {
    Shared,
    Sample,
    Unreadable,
    Unlike,
    NoCell,
    Twin,
    OtherRing,
    Link,
}

impl ExcludedFor {
    pub fn text(self) -> &'static str {
        match self {
            Self::Shared => "cells share it",
            Self::Sample => "it is a template",
            Self::Unreadable => "ringctl cannot read or edit it",
            Self::Unlike => "it does not look like the other cells",
            Self::NoCell => "it does not lie among the cells",
            Self::Twin => "its cell has another model",
            Self::OtherRing => "its cell's other models are in another ring",
            Self::Link => "it is a link",
        }
    }
}

pub struct Models<'a> {
    pub patterns: Vec<Pattern>,
    pub all: Vec<FoundModel<'a>>,
    /// The globs of `exclude`.
    pub excluded: BTreeMap<String, ExcludedFor>,
    /// Whether cells of several rings have one name, so that the ring must be part of it.
    pub names_repeat: bool,
    /// A folder such as `base` that is the cell of its ring, since the ring has nothing else.
    pub lone_base: Option<(&'a str, &'a str)>,
}

impl<'a> Models<'a> {
    /// If the patterns were found, `seen` has the cells that they were found by.
    pub fn find(
        files: &dyn Files,
        paths: &'a [String],
        patterns: Vec<Pattern>,
        seen: Option<&HashSet<&str>>,
    ) -> Result<Self> {
        let read = in_parallel(&Vec::from_iter(paths), |path| model(files, &patterns, path));
        let all: Vec<_> = read.into_iter().flatten().collect();
        let unmatched = |at: &usize| !all.iter().any(|own| own.pattern == *at);
        if let Some(at) = (0..patterns.len()).find(unmatched).filter(|_| seen.is_none()) {
            return Err(Error::usage(format!("no file matches `{}`", patterns[at].text())).hint(
                "the pattern starts at the repository's root, as in rings/{ring}/{cell}.json",
            ));
        }
        let (excluded, names_repeat, lone_base) = Default::default();
        let mut models = Self { patterns, all, excluded, names_repeat, lone_base };
        models.leave_out_by_name(seen);
        models.leave_out(ExcludedFor::Unreadable, |own| own.format.is_none());
        models.leave_out_the_unlike();
        models.settle_rings();
        if let (None, Some((glob, reason))) =
            (models.all.first(), models.excluded.first_key_value())
        {
            return Err(Error::usage(format!(
                "{glob} matches, but is no model: {}",
                reason.text()
            ))
            .hint("name files in JSON, YAML, TOML or HCL: --models 'rings/{ring}/{cell}.json'"));
        }
        Ok(models)
    }

    /// What `fleet.name` makes of the model's cell.
    pub fn name_of(&self, model: &FoundModel<'_>) -> String {
        match model.ring.filter(|_| self.names_repeat) {
            Some(ring) => format!("{ring}-{}", model.cell),
            None => model.cell.to_owned(),
        }
    }

    /// The patterns that have a model left.
    pub fn in_use(&self) -> Vec<&Pattern> {
        let used: BTreeSet<_> = self.all.iter().map(|own| own.pattern).collect();
        used.into_iter().map(|at| &self.patterns[at]).collect()
    }

    pub fn pattern_of(&self, model: &FoundModel<'_>) -> &Pattern {
        &self.patterns[model.pattern]
    }

    /// The entries of `formats`, for the models whose names do not tell theirs.
    pub fn formats(&self) -> Vec<(String, Format)> {
        let mut entries = Vec::new();
        for (at, pattern) in self.patterns.iter().enumerate() {
            let own = || self.all.iter().filter(|own| own.pattern == at);
            let odd: Vec<_> = own().filter(|own| own.format != Format::of(own.path)).collect();
            // YAML reads JSON too, and so does JSONC.
            let widest = odd.iter().filter_map(|own| own.format).max().filter(|widest| {
                own().all(|own| {
                    own.format == Some(*widest)
                        || own.format == Some(Format::Json) && *widest <= Format::Yaml
                })
            });
            match widest {
                Some(format) => entries.push((glob(pattern, Match::default()), format)),
                None => entries.extend(
                    odd.iter().filter_map(|own| Some((globset::escape(own.path), own.format?))),
                ),
            }
        }
        entries
    }

    /// One glob covers a cell, an app or a cell of one ring, if all of that goes.
    fn leave_out(&mut self, reason: ExcludedFor, goes: impl Fn(&FoundModel<'a>) -> bool) {
        let (gone, kept): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.all).into_iter().partition(goes);
        self.all = kept;
        if gone.is_empty() {
            return;
        }
        let widenings = |own: &FoundModel<'a>| {
            let cell = Some(own.cell);
            [(None, cell, None), (None, None, own.app), (own.ring, cell, None)]
        };
        let staying: HashSet<_> = self.all.iter().flat_map(widenings).collect();
        for own in &gone {
            let is_wide =
                |values: &(_, _, _)| *values != (None, None, None) && !staying.contains(values);
            let pattern = &self.patterns[own.pattern];
            let wide = widenings(own).into_iter().find(is_wide);
            let text = wide.map(|(ring, cell, app)| glob(pattern, Match { ring, cell, app }));
            // A cell that is added later under such a name must not be left out.
            let text = text.filter(|_| {
                matches!(reason, ExcludedFor::Shared | ExcludedFor::Sample | ExcludedFor::NoCell)
            });
            self.excluded.insert(text.unwrap_or_else(|| globset::escape(own.path)), reason);
        }
    }

    fn leave_out_by_name(&mut self, seen: Option<&HashSet<&str>>) {
        let slots =
            |own: &FoundModel<'a>| [own.ring, Some(own.cell), own.app].into_iter().flatten();
        let is_sample = |name: &str| names::is_sample(name) || name.starts_with('.');
        self.leave_out(ExcludedFor::Sample, |own| slots(own).any(is_sample));
        let mut cells = BTreeMap::<&str, BTreeSet<&str>>::new();
        for own in &self.all {
            own.ring.map(|ring| cells.entry(ring).or_default().insert(own.cell));
        }
        let mut bare = cells.iter().filter(|(ring, cells)| {
            !names::is_shared(ring) && cells.iter().all(|cell| names::is_shared(cell))
        });
        if let (Some((ring, cells)), None) = (bare.next(), bare.next()) {
            self.lone_base = cells.first().map(|cell| (*ring, *cell));
        }
        let lone_base = self.lone_base;
        self.leave_out(ExcludedFor::Shared, |own| {
            let is_a_rings = own.ring.is_none() && cells.contains_key(own.cell);
            let is_lone = lone_base.is_some() && own.ring.zip(Some(own.cell)) == lone_base;
            let is_defaults =
                matches!(names::Lead::of(name(own.path)), Some(names::Lead::ForATool(_)))
                    && slots(own).any(|slot| slot == names::split_ending(name(own.path)).0);
            is_a_rings || is_defaults || !is_lone && slots(own).any(names::is_shared)
        });
        if let Some(seen) = seen {
            self.leave_out(ExcludedFor::NoCell, |own| {
                let is_known = seen.contains(own.cell)
                    || Maturity::of(own.cell).is_some()
                    || own.ring.zip(Some(own.cell)) == lone_base;
                !is_known || !names::may_be_a_model(name(own.path))
            });
        }
    }

    /// Where every file of a folder is a cell, one with keys of its own is something else.
    fn leave_out_the_unlike(&mut self) {
        let is_bare = |pattern: &Pattern| {
            name(pattern.text()).starts_with("{cell}.") && !pattern.has(Placeholder::App)
        };
        let bare: Vec<_> = self.patterns.iter().map(is_bare).collect();
        let keys = || self.all.iter().filter(|own| bare[own.pattern]).map(|own| &own.keys);
        let common = contents::common_keys(keys());
        if keys().filter(|own| contents::is_alike(own, &common)).count() * 2 > keys().count() {
            self.leave_out(ExcludedFor::Unlike, |own| {
                bare[own.pattern]
                    && !contents::is_alike(&own.keys, &common)
                    && own.keys.difference(&common).count() * 2 > own.keys.len()
                    && Maturity::of(own.cell).is_none()
            });
        }
    }

    /// Leaves each cell in one ring, with one model for each app.
    fn settle_rings(&mut self) {
        let mut rings = HashMap::new();
        let mut in_rings = self.all.iter().filter(|own| own.ring.is_some());
        self.names_repeat =
            in_rings.any(|own| *rings.entry((own.app, own.cell)).or_insert(own.ring) != own.ring);
        if self.names_repeat {
            // `fleet.name` cannot have {ring} unless every pattern has.
            self.all.retain(|own| own.ring.is_some());
        } else {
            let mut votes = BTreeMap::<_, usize>::new();
            for own in self.all.iter().filter(|own| own.ring.is_some()) {
                *votes.entry((own.cell, own.ring)).or_default() += 1;
            }
            let mut votes: Vec<_> = votes.into_iter().collect();
            votes.sort_by_key(|(_, count)| *count);
            let homes: HashMap<_, _> = votes.into_iter().map(|(vote, _)| vote).collect();
            self.leave_out(ExcludedFor::OtherRing, |own| {
                own.ring.is_some() && homes.get(own.cell) != Some(&own.ring)
            });
        }
        let mut firsts = HashMap::new();
        self.all.sort_by_key(|own| own.pattern);
        let twins: HashSet<_> = (self.all.iter())
            .filter(|own| {
                *firsts.entry((self.name_of(own), own.app)).or_insert(own.path) != own.path
            })
            .map(|own| own.path)
            .collect();
        self.leave_out(ExcludedFor::Twin, |own| twins.contains(own.path));
    }
}

fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn model<'a>(files: &dyn Files, patterns: &[Pattern], path: &'a str) -> Option<FoundModel<'a>> {
    let (pattern, found) =
        patterns.iter().enumerate().find_map(|(at, own)| Some((at, own.matches(path)?)))?;
    // A pattern that ends in `*` takes only the files whose names tell a format.
    if patterns[pattern].text().ends_with('*') && Format::of(path).is_none() {
        return None;
    }
    let is_filtered = !matches!(files.filter(path), Ok(None));
    let read = contents::read(files, path).filter(|(_, own)| {
        !is_filtered && !own.roots().iter().any(|root| root["sops"].is_object())
    });
    let (format, document) = read.unzip();
    Some(FoundModel {
        path,
        pattern,
        ring: found.ring,
        cell: found.cell?,
        app: found.app,
        format,
        keys: document.as_ref().map(contents::keys).unwrap_or_default(),
        fields: document.as_ref().map(FieldGuesses::of).unwrap_or_default(),
    })
}

/// A glob for the pattern's files that have these values.
fn glob(pattern: &Pattern, values: Match<'_>) -> String {
    let [ring, cell, app] =
        [values.ring, values.cell, values.app].map(|own| own.map_or("*".into(), globset::escape));
    let text = pattern.text().replace('[', "[[]").replace('?', "[?]");
    Match { ring: Some(&ring), cell: Some(&cell), app: Some(&app) }.fill(&text)
}
