//! How reports name apps: beside the cell in JSON, and folded in text.

use std::collections::{BTreeMap, BTreeSet};

use console::measure_text_width;
use serde::Serialize;

use super::terminal;
use super::words::clean;
use crate::config::AppName;
use crate::fleet::{CellName, Fleet, TargetId};
use crate::request::quote;
use crate::words::{count, names};

/// How many different lists of cells a line has room for.
const MOST_GROUPS: usize = 4;

/// What `--app` has narrowed a report to. With none named, every app counts.
#[derive(Clone, Default)]
pub struct Selection(pub Vec<AppName>);

impl Selection {
    pub fn has(&self, app: &AppName) -> bool {
        self.0.is_empty() || self.0.contains(app)
    }

    pub fn has_any<'a>(&self, apps: impl IntoIterator<Item = &'a AppName>) -> bool {
        self.0.is_empty() || apps.into_iter().any(|app| self.has(app))
    }
}

/// The JSON fields `apps`, and `app` if there is just one. A fleet without apps has neither.
#[derive(Clone, Serialize)]
pub struct AppsReport {
    #[serde(skip_serializing_if = "Option::is_none")]
    app: Option<AppName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    apps: Option<BTreeSet<AppName>>,
}

impl AppsReport {
    pub fn new(fleet: &Fleet, apps: BTreeSet<AppName>) -> Self {
        let app = apps.first().filter(|_| apps.len() == 1).and_then(|only| fleet.shown(only));
        Self { app, apps: fleet.has_apps().then_some(apps) }
    }

    pub fn iter(&self) -> impl Iterator<Item = &AppName> {
        self.apps.iter().flatten()
    }
}

/// One target in JSON: the bare name of its cell, and its app in a fleet that has apps.
#[derive(Clone, Serialize)]
pub struct TargetReport {
    pub cell: CellName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app: Option<AppName>,
}

impl TargetReport {
    pub fn new(fleet: &Fleet, target: &TargetId) -> Self {
        Self { cell: target.cell.clone(), app: fleet.shown(&target.app) }
    }

    pub fn id(&self) -> TargetId {
        TargetId::new(&self.app.clone().unwrap_or_default(), &self.cell)
    }
}

/// The cells of these targets, each once and in the order met.
pub fn cells_of<'a>(targets: impl IntoIterator<Item = &'a TargetId>) -> Vec<CellName> {
    let mut seen = BTreeSet::new();
    let each = targets.into_iter().map(|target| &target.cell);
    each.filter(|cell| seen.insert(*cell)).cloned().collect()
}

/// Such as `api and web on eu, us; db on eu`. Apps on the same cells are named together, and the
/// rarest come first. The default app alone is just its cells.
pub fn targets<'a>(all: impl IntoIterator<Item = &'a TargetId>) -> String {
    let mut by_app = BTreeMap::<&AppName, Vec<&CellName>>::new();
    for target in all {
        by_app.entry(&target.app).or_default().push(&target.cell);
    }
    if let [(app, names)] = Vec::from_iter(&by_app)[..]
        && app.is_default()
    {
        return cells(names);
    }
    let mut groups = BTreeMap::<Vec<&CellName>, Vec<&AppName>>::new();
    for (app, cells) in by_app {
        groups.entry(cells).or_default().push(app);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(cells, apps)| (apps.len(), cells.len(), apps[0]));
    let (shown, rest) = at_most(MOST_GROUPS, &groups);
    let shown =
        shown.iter().map(|(names, apps)| format!("{} on {}", app_names(apps), cells(names)));
    let rest = rest.iter().map(|(_, apps)| apps.len()).sum();
    let rest = (rest > 0).then(|| format!("and {}", count(rest, "more app")));
    shown.chain(rest).collect::<Vec<_>>().join("; ")
}

/// Their names if they are few or with `-v`, else how many they are.
pub fn app_names<S: AsRef<str>>(apps: &[S]) -> String {
    match apps.len() {
        ..=4 => clean(&names(apps)),
        _ if terminal::is_verbose() => cells(apps),
        many => count(many, "app"),
    }
}

/// What is shown and what is folded away. With `-v` nothing is.
pub fn at_most<T>(most: usize, all: &[T]) -> (&[T], &[T]) {
    all.split_at(if terminal::is_verbose() { all.len() } else { all.len().min(most) })
}

/// Such as ` --app api --app web`, to end a command with.
pub fn flags<'a>(apps: impl IntoIterator<Item = &'a AppName>) -> String {
    apps.into_iter().map(|app| format!(" --app {}", quote(app))).collect()
}

/// The value that occurs more often than any other, if one does.
pub fn usual<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::<T, usize>::new();
    values.into_iter().for_each(|value| *counts.entry(value).or_default() += 1);
    let most = *counts.values().max()?;
    let mut leaders = counts.into_iter().filter(|(_, count)| *count == most);
    let (value, _) = leaders.next()?;
    leaders.next().is_none().then_some(value)
}

/// All the names with `-v` or when they are few, else the first ones and a count.
pub fn cells<S: AsRef<str>>(names: &[S]) -> String {
    const FEW: usize = 6;
    const LONG: usize = 16;
    let shown = match names {
        _ if names.len() <= FEW || crate::report::terminal::is_verbose() => names.len(),
        [first, ..] if measure_text_width(first.as_ref()) > LONG => 1,
        _ => 3,
    };
    let list = clean(&names[..shown].iter().map(AsRef::as_ref).collect::<Vec<_>>().join(", "));
    if shown == names.len() { list } else { format!("{list} and {} more", names.len() - shown) }
}
