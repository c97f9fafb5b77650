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
        let unmatched = |at: &usize| !all.iter().any(|model| model.pattern == *at);
        if let Some(at) = (0..patterns.len()).find(unmatched).filter(|_| seen.is_none()) {
            return Err(Error::usage(format!("no file matches `{}`", patterns[at].text())).hint(
                "the pattern starts at the repository's root, as in rings/{ring}/{cell}.json",
            ));
        }
        let (excluded, names_repeat, lone_base) = Default::default();
        let mut models = Self { patterns, all, excluded, names_repeat, lone_base };
        models.leave_out_by_name(seen);
        models.leave_out(ExcludedFor::Unreadable, |model| model.format.is_none());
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
        let used: BTreeSet<_> = self.all.iter().map(|model| model.pattern).collect();
        used.into_iter().map(|at| &self.patterns[at]).collect()
    }

    pub fn pattern_of(&self, model: &FoundModel<'_>) -> &Pattern {
        &self.patterns[model.pattern]
    }

    /// The entries of `formats`, for the models whose names do not tell theirs.
    pub fn formats(&self) -> Vec<(String, Format)> {
        let mut entries = Vec::new();
        for (at, pattern) in self.patterns.iter().enumerate() {
            let own = || self.all.iter().filter(|model| model.pattern == at);
            let odd: Vec<_> =
                own().filter(|model| model.format != Format::of(model.path)).collect();
            // YAML reads JSON too, and so does JSONC.
            let widest = odd.iter().filter_map(|model| model.format).max().filter(|widest| {
                own().all(|model| {
                    model.format == Some(*widest)
                        || model.format == Some(Format::Json) && *widest <= Format::Yaml
                })
            });
            match widest {
                Some(format) => entries.push((glob(pattern, Match::default()), format)),
                None => entries.extend(
                    odd.iter()
                        .filter_map(|model| Some((globset::escape(model.path), model.format?))),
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
        let widenings = |model: &FoundModel<'a>| {
            let cell = Some(model.cell);
            [(None, cell, None), (None, None, model.app), (model.ring, cell, None)]
        };
        let staying: HashSet<_> = self.all.iter().flat_map(widenings).collect();
        for model in &gone {
            let is_wide =
                |values: &(_, _, _)| *values != (None, None, None) && !staying.contains(values);
            let pattern = &self.patterns[model.pattern];
            let wide = widenings(model).into_iter().find(is_wide);
            let text = wide.map(|(ring, cell, app)| glob(pattern, Match { ring, cell, app }));
            // A cell that is added later under such a name must not be left out.
            let text = text.filter(|_| {
                matches!(reason, ExcludedFor::Shared | ExcludedFor::Sample | ExcludedFor::NoCell)
            });
            self.excluded.insert(text.unwrap_or_else(|| globset::escape(model.path)), reason);
        }
    }

    fn leave_out_by_name(&mut self, seen: Option<&HashSet<&str>>) {
        let slots = |model: &FoundModel<'a>| {
            [model.ring, Some(model.cell), model.app].into_iter().flatten()
        };
        let is_sample = |name: &str| names::is_sample(name) || name.starts_with('.');
        self.leave_out(ExcludedFor::Sample, |model| slots(model).any(is_sample));
        let mut cells = BTreeMap::<&str, BTreeSet<&str>>::new();
        for model in &self.all {
            model.ring.map(|ring| cells.entry(ring).or_default().insert(model.cell));
        }
        let mut bare = cells.iter().filter(|(ring, cells)| {
            !names::is_shared(ring) && cells.iter().all(|cell| names::is_shared(cell))
        });
        if let (Some((ring, cells)), None) = (bare.next(), bare.next()) {
            self.lone_base = cells.first().map(|cell| (*ring, *cell));
        }
        let lone_base = self.lone_base;
        self.leave_out(ExcludedFor::Shared, |model| {
            let is_a_rings = model.ring.is_none() && cells.contains_key(model.cell);
            let is_lone = lone_base.is_some() && model.ring.zip(Some(model.cell)) == lone_base;
            let is_defaults =
                matches!(names::Lead::of(name(model.path)), Some(names::Lead::ForATool(_)))
                    && slots(model).any(|slot| slot == names::split_ending(name(model.path)).0);
            is_a_rings || is_defaults || !is_lone && slots(model).any(names::is_shared)
        });
        if let Some(seen) = seen {
            self.leave_out(ExcludedFor::NoCell, |model| {
                let is_known = seen.contains(model.cell)
                    || Maturity::of(model.cell).is_some()
                    || model.ring.zip(Some(model.cell)) == lone_base;
                !is_known || !names::may_be_a_model(name(model.path))
            });
        }
    }

    /// Where every file of a folder is a cell, one with keys of its own is something else.
    fn leave_out_the_unlike(&mut self) {
        let is_bare = |pattern: &Pattern| {
            name(pattern.text()).starts_with("{cell}.") && !pattern.has(Placeholder::App)
        };
        let bare: Vec<_> = self.patterns.iter().map(is_bare).collect();
        let keys = || self.all.iter().filter(|model| bare[model.pattern]).map(|model| &model.keys);
        let common = contents::common_keys(keys());
        if keys().filter(|item| contents::is_alike(item, &common)).count() * 2 > keys().count() {
            self.leave_out(ExcludedFor::Unlike, |model| {
                bare[model.pattern]
                    && !contents::is_alike(&model.keys, &common)
                    && model.keys.difference(&common).count() * 2 > model.keys.len()
                    && Maturity::of(model.cell).is_none()
            });
        }
    }

    /// Leaves each cell in one ring, with one model for each app.
    fn settle_rings(&mut self) {
        let mut rings = HashMap::new();
        let mut in_rings = self.all.iter().filter(|model| model.ring.is_some());
        self.names_repeat = in_rings
            .any(|model| *rings.entry((model.app, model.cell)).or_insert(model.ring) != model.ring);
        if self.names_repeat {
            // `fleet.name` cannot have {ring} unless every pattern has.
            self.all.retain(|model| model.ring.is_some());
        } else {
            let mut votes = BTreeMap::<_, usize>::new();
            for model in self.all.iter().filter(|model| model.ring.is_some()) {
                *votes.entry((model.cell, model.ring)).or_default() += 1;
            }
            let mut votes: Vec<_> = votes.into_iter().collect();
            votes.sort_by_key(|(_, count)| *count);
            let homes: HashMap<_, _> = votes.into_iter().map(|(vote, _)| vote).collect();
            self.leave_out(ExcludedFor::OtherRing, |model| {
                model.ring.is_some() && homes.get(model.cell) != Some(&model.ring)
            });
        }
        let mut firsts = HashMap::new();
        self.all.sort_by_key(|model| model.pattern);
        let twins: HashSet<_> = (self.all.iter())
            .filter(|model| {
                *firsts.entry((self.name_of(model), model.app)).or_insert(model.path) != model.path
            })
            .map(|model| model.path)
            .collect();
        self.leave_out(ExcludedFor::Twin, |model| twins.contains(model.path));
    }
}

fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn model<'a>(files: &dyn Files, patterns: &[Pattern], path: &'a str) -> Option<FoundModel<'a>> {
    let (pattern, found) =
        patterns.iter().enumerate().find_map(|(at, pattern)| Some((at, pattern.matches(path)?)))?;
    // A pattern that ends in `*` takes only the files whose names tell a format.
    if patterns[pattern].text().ends_with('*') && Format::of(path).is_none() {
        return None;
    }
    let is_filtered = !matches!(files.filter(path), Ok(None));
    let read = contents::read(files, path).filter(|(_, document)| {
        !is_filtered && !document.roots().iter().any(|root| root["sops"].is_object())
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
        [values.ring, values.cell, values.app].map(|item| item.map_or("*".into(), globset::escape));
    let text = pattern.text().replace('[', "[[]").replace('?', "[?]");
    Match { ring: Some(&ring), cell: Some(&cell), app: Some(&app) }.fill(&text)
}
