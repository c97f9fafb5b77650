//! Finds the patterns of `files` and `shared`, once the models are known.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::models::Models;
use super::names;
use super::tree::can_be_in_a_pattern;
use crate::config::pattern::{Match, Pattern};
use crate::fleet::files::folder_of;

#[derive(Default)]
pub struct OtherFiles {
    pub files: Vec<String>,
    pub shared: Vec<String>,
}

/// The names that the models have given to rings, cells and apps.
struct Known<'a> {
    rings: HashSet<&'a str>,
    cells: HashSet<&'a str>,
    apps: HashSet<&'a str>,
    /// The models, and the folders that hold nothing but one cell's files.
    owned: HashSet<String>,
    /// Each folder above a model, as its pattern spells it.
    above: HashMap<&'a str, String>,
    /// The folders that are Helm charts.
    charts: BTreeSet<&'a str>,
    names_repeat: bool,
}

impl<'a> Known<'a> {
    fn of(paths: &'a [String], models: &Models<'a>) -> Self {
        let (mut owned, mut above) = (HashSet::new(), HashMap::new());
        let cell_folders: Vec<_> = (models.patterns.iter())
            .filter_map(|pattern| Some((pattern.text(), pattern.rest_of_the_cells_folder()?)))
            .collect();
        for model in &models.all {
            let pattern = models.pattern_of(model);
            owned.insert(model.path.to_owned());
            owned.extend(pattern.has_own_folder().then(|| folder_of(model.path).to_owned()));
            let values = Match { ring: model.ring, cell: Some(model.cell), app: None };
            for (_, rest) in cell_folders.iter().filter(|(text, _)| *text == pattern.text()) {
                owned.insert(values.fill(folder_of(rest.text())));
            }
            let (mut folder, mut spelt) = (model.path, pattern.text());
            while !folder.is_empty() && !pattern.text().contains("**") {
                (folder, spelt) = (folder_of(folder), folder_of(spelt));
                if !spelt.contains("{cell}") && !above.contains_key(folder) {
                    above.insert(folder, spelt.to_owned());
                }
            }
        }
        let charts = paths.iter().filter(|path| path.rsplit('/').next() == Some("Chart.yaml"));
        Self {
            rings: models.all.iter().filter_map(|model| model.ring).collect(),
            cells: models.all.iter().map(|model| model.cell).collect(),
            apps: models.all.iter().filter_map(|model| model.app).collect(),
            owned,
            above,
            charts: charts.map(|path| folder_of(path)).collect(),
            names_repeat: models.names_repeat,
        }
    }

    fn owns(&self, path: &str) -> bool {
        self.owned.contains(path)
            || path.match_indices('/').any(|(end, _)| self.owned.contains(&path[..end]))
    }

    /// A pattern for a path that names a cell or a ring, and that name.
    fn by_name<'p>(&self, path: &'p str) -> Option<(String, &'p str)> {
        let (mut pattern, mut ring) = (String::new(), None);
        let mut parts = path.split('/').peekable();
        // A folder that is only a number could be anything.
        let is_in = |all: &HashSet<&str>, name: &str| {
            all.contains(name) && name.parse::<u64>().is_err() && !names::is_shared(name)
        };
        while let Some(part) = parts.next() {
            let is_file = parts.peek().is_none();
            let may_be_a_cell = ring.is_some() || !self.names_repeat;
            if is_file {
                let stem = names::split_ending(part).0;
                for (all, slot) in [(&self.cells, "{cell}"), (&self.rings, "{ring}")] {
                    let fits = if slot == "{cell}" { may_be_a_cell } else { ring.is_none() };
                    let found = names::cuts(stem).filter(|(_, name, _)| fits && is_in(all, name));
                    if let Some((start, name, _)) = found.max_by_key(|(_, name, _)| name.len()) {
                        let end = &part[start.len() + name.len()..];
                        return Some((format!("{pattern}{start}{slot}{end}"), name));
                    }
                }
            } else if may_be_a_cell && is_in(&self.cells, part) {
                return Some((pattern + "{cell}/**", part));
            } else if ring.is_none() && is_in(&self.rings, part) {
                pattern += "{ring}/";
                ring = Some((pattern.len(), part));
            } else if names::is_aside(part) && !self.apps.contains(part) {
                break;
            } else if self.apps.contains(part) && !pattern.contains("{app}") {
                pattern += "{app}/";
            } else {
                pattern.extend([part, "/"]);
            }
        }
        ring.map(|(end, ring)| (format!("{}**", &pattern[..end]), ring))
    }

    /// A pattern for a file that lies where the models' tools look: beside or above them.
    fn nearby(&self, path: &str) -> Option<String> {
        let mut cuts = path.rmatch_indices('/').map(|(end, _)| (&path[..end], &path[end + 1..]));
        let (folder, rest) =
            cuts.find(|(folder, _)| self.above.contains_key(folder)).unwrap_or(("", path));
        let spelt = self.above.get(folder)?;
        let (child, below) = rest.split_once('/').map_or((rest, None), |(a, b)| (a, Some(b)));
        let (stem, ending) = names::split_ending(child);
        let is_input = match below {
            Some(_) => {
                names::is_shared(child)
                    || matches!(child, "components" | "patches")
                    || child == "templates" && self.charts.contains(folder)
            }
            None => {
                names::cuts(stem).any(|(_, word, _)| names::is_shared(word))
                    || matches!(stem, "Chart" | "values" | "kustomization")
                    || matches!(ending, ".tf" | ".hcl")
            }
        };
        let is_a_rings = spelt.contains("{ring}") && !child.starts_with('.') && ending != ".md";
        let tail = match below.and_then(|item| item.split_once('/')) {
            _ if !is_input && !is_a_rings => return None,
            Some((app, _)) if self.apps.contains(app) && !spelt.contains("{app}") => {
                format!("{child}/{{app}}/**")
            }
            _ if below.is_some() => format!("{child}/**"),
            _ if ending == ".tf" => "*.tf".to_owned(),
            _ => child.to_owned(),
        };
        Some(if spelt.is_empty() { tail } else { format!("{spelt}/{tail}") })
    }
}

pub fn find(paths: &[String], models: &Models<'_>) -> OtherFiles {
    let known = Known::of(paths, models);
    let mut named = BTreeMap::<String, BTreeSet<&str>>::new();
    let mut shared = BTreeSet::new();
    for path in paths.iter().filter(|path| is_plain(path) && !known.owns(path)) {
        match (known.by_name(path), known.nearby(path)) {
            (Some((pattern, name)), nearby) if pattern.contains("{cell}") || nearby.is_none() => {
                named.entry(pattern).or_default().insert(name);
            }
            (_, nearby) => shared.extend(nearby),
        }
    }
    shared.extend(charts(&known));
    let mut files = Vec::new();
    // One file that happens to be named like a cell makes no rule.
    for (text, _) in named.into_iter().filter(|(_, names)| names.len() > 1) {
        match Pattern::parse(&text) {
            Ok(pattern) if !repeats_a_model(&pattern, models) => files.push(text),
            Ok(_) => {}
            Err(_) => drop(shared.insert(text)),
        }
    }
    // The first pattern that matches counts, so `apps/base` must come before `apps/{app}`.
    let mut shared = Vec::from_iter(shared);
    shared.sort_by_cached_key(|text| {
        let parts =
            text.split('/').map(|part| (part.contains('*'), part.contains('{'), part.to_owned()));
        parts.collect::<Vec<_>>()
    });
    OtherFiles { files, shared }
}

/// Whether it has none of the signs that a glob would read as its own.
fn is_plain(path: &str) -> bool {
    can_be_in_a_pattern(path) && !path.contains(['[', ']', '?'])
}

/// Whether the pattern only repeats one of `models`, for the files that `exclude` leaves out.
fn repeats_a_model(pattern: &Pattern, models: &Models<'_>) -> bool {
    models.patterns.iter().any(|other| other.text() == pattern.text())
}

/// Helm charts that lie apart from the values: those named for an app, or the only one.
fn charts(known: &Known<'_>) -> Vec<String> {
    let is_apart = |folder: &&&str| {
        !known.above.contains_key(*folder)
            && !known.owns(folder)
            && is_plain(folder)
            && !folder.split('/').any(names::is_aside)
    };
    let folders: Vec<_> = known.charts.iter().filter(is_apart).collect();
    let each = folders.iter().filter_map(|folder| {
        let name = folder.rsplit('/').next()?;
        if known.apps.contains(name) {
            Some(format!("{}{{app}}/**", folder.strip_suffix(name)?))
        } else {
            (folders.len() == 1).then(|| format!("{folder}/**"))
        }
    });
    each.collect()
}
