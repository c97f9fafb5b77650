//! Which files are models, whose they are, and which ring has each cell.

use std::collections::{BTreeMap, BTreeSet};

use super::files::is_under;
use super::{CellName, ModelFile, Spelling, Target, TargetId};
use crate::config::pattern::{Match, Pattern};
use crate::config::ring::Ring;
use crate::config::{AppName, Config};
use crate::document::{Document, Format};
use crate::error::{Error, Result};

/// A model, as far as its path tells.
#[derive(Clone)]
pub struct PossibleModel {
    pub name: TargetId,
    pub spelling: Spelling,
    pub file: ModelFile,
}

impl PossibleModel {
    pub fn in_ring(self, ring: usize) -> Target {
        Target::new(self.name, ring, self.spelling, Some(self.file))
    }

    /// Whether it can tell its cell's ring. Where folders decide, that takes a folder.
    pub fn decides(&self, config: &Config) -> bool {
        self.spelling.ring.is_some() || !config.fleet.has_ring_folders()
    }
}

/// Whether the file is ringctl's own, and so nobody else's.
pub fn is_ours(config: &Config, path: &str) -> bool {
    path == config.file
        || is_under(path, config.state_dir())
        || config.fleet.quarantine_dir.as_ref().is_some_and(|folder| is_under(path, &folder.0))
        || config.validate.schema.as_ref().is_some_and(|schema| schema.0 == path)
}

/// The target that a path names, by its placeholders.
pub fn target_named(config: &Config, found: Match<'_>) -> TargetId {
    let cell = CellName::from(&*found.fill(&config.fleet.name));
    TargetId::new(&found.app.map_or_else(AppName::default, Into::into), &cell)
}

pub fn two_owners(path: &str, owners: [(&Pattern, &TargetId); 2]) -> Error {
    let [(first, one), (second, other)] = owners.map(|(pattern, id)| (pattern.text(), id));
    Error::usage(format!("{path} has two owners: {one} by `{first}`, and {other} by `{second}`"))
        .hint("narrow one of the two patterns, so that no file matches both")
}

/// `None` when the file is no model. Of the patterns that fit, the first tells its app, and all
/// must agree on its cell.
pub fn candidate(config: &Config, path: &str) -> Option<Result<PossibleModel>> {
    let fleet = &config.fleet;
    let mut fitting = fleet.models.iter().filter_map(|pattern| {
        let any_extension = pattern.text().ends_with(['*', '}']);
        let found = pattern.matches(path)?;
        (!any_extension || config.format_of(path).is_some()).then_some((pattern, found))
    });
    let (pattern, found) = fitting.next()?;
    if is_ours(config, path) || fleet.exclude.iter().any(|glob| glob.takes_in(path)) {
        return None;
    }
    let name = target_named(config, found);
    let mut others = fitting.map(|(pattern, found)| (pattern, target_named(config, found)));
    if let Some((second, other)) = others.find(|(_, other)| other.cell != name.cell) {
        return Some(Err(two_owners(path, [(pattern, &name), (second, &other)])));
    }
    let spelling = Spelling { ring: found.ring.map(Into::into), cell: found.cell?.into() };
    let file =
        ModelFile { path: path.into(), home: path.into(), owns_folder: pattern.has_own_folder() };
    Some(Ok(PossibleModel { name, spelling, file }))
}

/// The ring that this model would put its cell in. Only rings by `where` need to `read` it.
pub fn ring_of(
    config: &Config,
    model: &PossibleModel,
    read: impl Fn() -> Result<Document>,
) -> Option<usize> {
    let (name, mut document, mut unsure) = (&model.name.cell, None, None);
    for (position, ring) in config.rings.iter().enumerate() {
        let named = match (&ring.cells, &model.spelling.ring) {
            _ if ring.except.iter().any(|glob| glob.matches(name)) => false,
            (Some(globs), _) => globs.iter().any(|glob| glob.matches(name)),
            (None, Some(folder)) if !ring.selects() => *folder == *ring.name,
            (None, _) => ring.selects() || model.decides(config),
        };
        if !named {
            continue;
        }
        if !ring.having.is_empty() {
            match document.get_or_insert_with(&read) {
                Ok(document) if has_fields(document, ring) => {}
                Ok(_) => continue,
                // The outermost ring that could have it stops changes there, and none sooner.
                Err(_) => {
                    unsure = Some(position);
                    continue;
                }
            }
        }
        return Some(position);
    }
    unsure
}

/// The ring that a model at this path would put its cell in, were it the cell's only one.
pub fn ring_at(config: &Config, path: &str, read: impl Fn() -> Result<Document>) -> Option<usize> {
    ring_of(config, &candidate(config, path)?.ok()?, read)
}

/// Puts all the models of one cell in one ring. Also returns why each of the others is left out.
///
/// The cell's own model decides. Without one, most of its apps do, and a tie goes outward.
pub fn settle(
    config: &Config,
    models: &[PossibleModel],
    read: impl Fn(&str) -> Result<Document>,
) -> (Vec<Target>, Vec<Error>) {
    let ring = |model: &PossibleModel| ring_of(config, model, || read(&model.file.path));
    let is_own = |model: &&PossibleModel| model.name.app.is_default() && model.decides(config);
    let own = models.iter().filter(is_own).find_map(|model| Some((ring(model)?, model)));
    let decider = own.or_else(|| {
        let mut votes = BTreeMap::<usize, Vec<&PossibleModel>>::new();
        // Where fields choose the ring, a model that has none of them has no say.
        let fields = || config.rings.iter().flat_map(|ring| ring.having.keys());
        let is_silent = |model: &&PossibleModel| {
            fields().next().is_some()
                && read(&model.file.path)
                    .is_ok_and(|document| fields().all(|field| document.get(field).is_none()))
        };
        let (silent, speaking): (Vec<_>, Vec<_>) = models.iter().partition(is_silent);
        let voters = if speaking.is_empty() { silent } else { speaking };
        for model in voters.into_iter().filter(|_| !models.iter().any(|model| is_own(&model))) {
            if let Some(ring) = ring(model) {
                votes.entry(ring).or_default().push(model);
            }
        }
        let (ring, voters) = votes.into_iter().max_by_key(|(_, voters)| voters.len())?;
        Some((ring, *voters.first()?))
    });
    let (mut targets, mut strays) = (Vec::new(), Vec::new());
    for model in models {
        let path = &model.file.path;
        let is_elsewhere = |decider: &PossibleModel| {
            model
                .spelling
                .ring
                .as_ref()
                .zip(decider.spelling.ring.as_ref())
                .is_some_and(|(a, b)| a != b)
        };
        match decider {
            // Twins are the fleet's fault to report, in whichever rings they are.
            Some((_, decider)) if is_elsewhere(decider) && model.name == decider.name => {
                match ring(model) {
                    Some(ring) => targets.push(model.clone().in_ring(ring)),
                    None => strays.push(in_no_ring(path)),
                }
            }
            Some((ring, decider)) if is_elsewhere(decider) => {
                let (cell, ring) = (&model.name.cell, config.ring_name(ring));
                let other = &decider.file.path;
                let error = Error::refused(format!(
                    "{path} disagrees with {other}, which puts {cell} in ring {ring}"
                ));
                strays.push(error.hint("no change reaches it; a cell is in one ring for all its apps, so move one of the two"));
            }
            Some((ring, decider)) => {
                let spelling = decider.spelling.clone();
                targets.push(PossibleModel { spelling, ..model.clone() }.in_ring(ring));
            }
            None => strays.push(in_no_ring(path)),
        }
    }
    (targets, strays)
}

/// Takes out the models that were read for the wrong app. By `{app}-{cell}`, `web-api-eu` is the
/// app web on a cell api-eu. But if no such cell has a model of its own, and eu has, it is not.
pub fn take_misread(
    config: &Config,
    cells: &mut BTreeMap<CellName, Vec<PossibleModel>>,
) -> Vec<Error> {
    let own = cells.values().flatten().filter(|model| model.name.app.is_default());
    let known: BTreeSet<_> = own.map(|model| model.spelling.cell.clone()).collect();
    let mut strays = Vec::new();
    for models in cells.values_mut() {
        models.retain(|model| {
            let path = &model.file.path;
            let patterns =
                config.fleet.models.iter().filter(|_| !known.contains(&model.spelling.cell));
            let mut readings = patterns.flat_map(|pattern| pattern.other_readings(path));
            let Some((app, cell)) = readings.find(|(_, cell)| known.contains(*cell)) else {
                return true;
            };
            let error = Error::refused(format!("{path} may be {} or {app}/{cell}", model.name));
            let key = toml_edit::Key::new(app);
            strays.push(error.hint(format!(
                "no change reaches it; if the app is {app}, add the line [app.{key}]"
            )));
            false
        });
    }
    strays
}

fn in_no_ring(path: &str) -> Error {
    Error::refused(format!("{path} matches `fleet.models` but is in no ring"))
        .hint("no change reaches it; give it a ring, or leave it out with `fleet.exclude`")
}

pub fn has_fields(document: &Document, ring: &Ring) -> bool {
    ring.having.iter().all(|(path, wanted)| match wanted.as_str() {
        Some(text) => document.holds(path, text),
        None => {
            document.get(path).as_deref() == Some(wanted)
                || document.holds(path, &wanted.to_string())
        }
    })
}

/// Where a model lies in the quarantine folder. No glob of `fleet.formats` follows it there, so
/// its ending must tell its format.
pub fn quarantined_path(config: &Config, folder: &str, name: &TargetId, home: &str) -> String {
    let ending = match config.format_of(home) {
        Some(format) if Format::of(home) != Some(format) => Some(format.name()),
        _ => std::path::Path::new(home).extension().and_then(|item| item.to_str()),
    };
    let path = match name.app.is_default() {
        true => format!("{folder}/{}", name.cell),
        false => format!("{folder}/{}/{}", name.cell, name.app),
    };
    ending.map_or(path.clone(), |ending| format!("{path}.{ending}"))
}
