//! Turns the files below some environments into patterns. Their paths are a table with a column for
//! each folder, and each column is fixed, the ring, the cell or the app.

use std::collections::{BTreeMap, BTreeSet};

use super::evidence::{Evidence, ModelPattern};
use super::names::{Holds, Lead};
use super::siblings::{Members, PathStep, Siblings, ending_of, follows_apps};
use super::tree::FolderTree;
use super::{contents, names};
use crate::fleet::files::Files;

/// How many folders a model may lie below its environment.
const DEEPEST: usize = 3;
/// Stands for a folder's name in the name of a file in it.
const FOLDER: &str = "\0";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Column<'a> {
    Fixed(&'a str),
    Stage,
    Place,
    Thing,
    Any,
}

/// The files that lie equally deep, and either have one name or lie in folders without a lead.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Table {
    depth: usize,
    lead: Option<(Lead, String)>,
    /// Below a folder that a tool builds, and so perhaps only a part of that.
    is_nested: bool,
    has_ending: bool,
}

pub fn candidates<'a>(files: &dyn Files, siblings: Siblings<'a, '_>) -> Vec<ModelPattern<'a>> {
    let folder = &siblings.folder;
    let members = match siblings.members {
        Members::Folders(members) => members,
        Members::Files(name, paths) => {
            let mut parts: Vec<_> = folder.iter().map(text_of).collect();
            parts.push(&name);
            return Vec::from_iter(ModelPattern::new(&parts.join("/"), paths, Evidence::Names));
        }
    };
    let named = members.iter().filter(|(name, tree)| named_for(name, tree).is_some());
    let are_self_named = named.count() * 2 > members.len();
    let mut tables = BTreeMap::new();
    for (name, tree) in &members {
        gather(name, tree, Walk { depth: 0, is_nested: false, are_self_named }, &mut tables);
    }
    let each = tables.into_iter().filter_map(|(table, paths)| {
        let rows = paths.iter().map(|path| path.split('/').collect()).collect();
        Rows { files, folder, table, paths, rows }.candidate()
    });
    each.collect()
}

fn text_of<'a>(step: &PathStep<'a>) -> &'a str {
    match step {
        PathStep::Fixed(name) => name,
        PathStep::Any => "*",
        PathStep::App => "{app}",
    }
}

/// The file that has its folder's name in its own, as a pattern and a path.
fn named_for<'a>(folder: &str, tree: &FolderTree<'a>) -> Option<(String, &'a str)> {
    let each = tree.files.iter().filter(|(name, _)| name.contains(folder)).filter_map(|item| {
        let (start, _, end) = names::cuts(item.0).find(|(_, middle, _)| *middle == folder)?;
        let affixes = format!("{start}{}", names::split_ending(end).0);
        (affixes.is_empty() || names::says_what_a_file_is_for(&affixes))
            .then(|| (format!("{start}{FOLDER}{end}"), item.1))
    });
    each.min_by_key(|(name, _)| name.len())
}

#[derive(Clone, Copy)]
struct Walk {
    depth: usize,
    is_nested: bool,
    are_self_named: bool,
}

fn gather<'a>(
    name: &str,
    tree: &FolderTree<'a>,
    walk: Walk,
    tables: &mut BTreeMap<Table, Vec<&'a str>>,
) {
    let Walk { depth, is_nested, .. } = walk;
    let stems: Vec<_> = tree.files.iter().map(|(name, _)| names::split_ending(name).0).collect();
    let is_by_stage = names::are_environments(&stems);
    let has_variables = tree.files.iter().any(|(name, _)| name.ends_with(".tfvars"));
    let leads = tree.files.iter().filter_map(|(name, path)| {
        let lead = Lead::of(name).filter(|lead| match lead {
            // Beside values-prod.yaml, values.yaml is what the stages share.
            Lead::ForATool(_) => !is_by_stage || !name.starts_with("values"),
            Lead::Code => !has_variables,
            _ => true,
        });
        Some((lead?, (*name).to_owned(), *path))
    });
    let own = named_for(name, tree).filter(|_| walk.are_self_named || depth > 0);
    let lead = leads.chain(own.map(|(name, path)| (Lead::NamesItsFolder, name, path))).min();
    let is_built = matches!(lead, Some((Lead::ForATool(_) | Lead::Code, ..)));
    if let Some((lead, name, path)) = lead {
        let table = Table { depth, lead: Some((lead, name)), is_nested, has_ending: true };
        tables.entry(table).or_default().push(path);
    } else if !is_nested {
        for ((name, path), stem) in tree.files.iter().zip(stems) {
            if !names::is_shared(stem) && Lead::of(name).is_none() {
                let table = Table { depth, lead: None, is_nested, has_ending: stem != *name };
                tables.entry(table).or_default().push(path);
            }
        }
    }
    if depth < DEEPEST && !(is_built && depth > 0) {
        let walk = Walk { depth: depth + 1, is_nested: is_nested || is_built, ..walk };
        tree.members().for_each(|(name, tree)| gather(name, tree, walk, tables));
    }
}

struct Rows<'a, 'b> {
    files: &'b dyn Files,
    /// What comes before the environments' column.
    folder: &'b [PathStep<'a>],
    table: Table,
    paths: Vec<&'a str>,
    rows: Vec<Vec<&'a str>>,
}

impl<'a> Rows<'a, '_> {
    fn names(&self, column: usize) -> Vec<&'a str> {
        Vec::from_iter(BTreeSet::from_iter(self.rows.iter().map(|row| row[column])))
    }

    /// How many in a hundred of the column's names are in more than one environment.
    fn repeats(&self, column: usize) -> usize {
        let mut homes = BTreeMap::<&str, BTreeSet<&str>>::new();
        for row in &self.rows {
            homes.entry(row[column]).or_default().insert(row[self.folder.len()]);
        }
        homes.values().filter(|item| item.len() > 1).count() * 100 / homes.len().max(1)
    }

    fn candidate(mut self) -> Option<ModelPattern<'a>> {
        let last = self.folder.len() + self.table.depth + 1;
        let whole_names = self.names(last);
        let (start, end) = match self.table.lead {
            Some(_) => ("", ""),
            None => self.strip_affixes(last),
        };
        let (mut columns, mut evidence) = self.folder_columns();
        let (mut start, mut ending) =
            (start, format!("{end}{}", ending_of(whole_names.into_iter())));
        let mut name = self.table.lead.as_ref().map(|(_, name)| name.clone());
        if name.is_none() {
            let sample = contents::sample(self.files, &self.paths);
            if sample.iter().flatten().count() * 2 <= sample.len() {
                return None;
            }
            let column = self.column(last, &mut columns, &mut evidence);
            let is_second_app = column == Column::Thing && columns.contains(&Column::Thing);
            // No app is called `config`: it is the model, and the few files beside it are its parts.
            let stems = self.names(last);
            let has_a_main_file =
                stems.len() <= 4 && stems.iter().any(|item| names::says_what_a_file_is_for(item));
            let are_parts =
                contents::are_parts(&sample) || has_a_main_file && column == Column::Thing;
            if is_second_app || are_parts && !matches!(column, Column::Fixed(_) | Column::Stage) {
                name = Some(self.keep_the_likeliest_file());
                (start, ending, evidence) = ("", String::new(), Evidence::Parts);
            } else {
                columns.push(column);
            }
        }
        if self.table.is_nested && !self.stands_alone(&columns) {
            return None;
        }
        let mut parts = slots(&columns);
        match (name, parts.last_mut()) {
            (Some(name), folder) => {
                let name = name.replace(FOLDER, folder.map_or("", |item| item));
                parts.push(name);
            }
            (None, stem) => {
                stem.into_iter().for_each(|item| *item = format!("{start}{item}{ending}"))
            }
        }
        ModelPattern::new(&parts.join("/"), self.paths, evidence)
    }

    /// Leaves of each file's name what tells it from the others, and returns what was around that.
    fn strip_affixes(&mut self, last: usize) -> (&'a str, &'a str) {
        self.rows.iter_mut().for_each(|row| row[last] = names::split_ending(row[last]).0);
        let stems = self.names(last);
        let strip = |stem: &'a str, (start, end): (&str, &str)| {
            stem.strip_prefix(start)?.strip_suffix(end).filter(|rest| !rest.is_empty())
        };
        let affixes = names::cuts(stems[0]).map(|(start, _, end)| (start, end)).filter(|item| {
            names::says_what_a_file_is_for(&format!("{}{}", item.0, item.1))
                && stems.iter().all(|stem| strip(stem, *item).is_some())
        });
        let affixes =
            affixes.max_by_key(|(start, end)| start.len() + end.len()).unwrap_or_default();
        for row in &mut self.rows {
            row[last] = strip(row[last], affixes).unwrap_or(row[last]);
        }
        affixes
    }

    fn holds(&self) -> Option<Holds> {
        self.folder.last().and_then(|step| Holds::of(text_of(step)))
    }

    /// All the columns but that of the files' own names.
    fn folder_columns(&self) -> (Vec<Column<'a>>, Evidence) {
        let axis = self.folder.len();
        let above =
            self.folder.iter().enumerate().map(|(at, step)| match (step, &self.names(at)[..]) {
                (PathStep::App, _) if follows_apps(self.folder) => Column::Thing,
                (_, [only]) => Column::Fixed(only),
                (PathStep::App, _) => Column::Thing,
                _ => Column::Any,
            });
        let mut columns: Vec<_> = above.collect();
        let is_staged = self.holds() == Some(Holds::Rings)
            || self.names(axis).iter().all(|name| names::is_only_a_stage(name))
            || names::are_environments(&self.names(axis)) && self.holds() != Some(Holds::Cells);
        columns.push(if is_staged { Column::Stage } else { Column::Place });
        let mut evidence = Evidence::Names;
        for at in axis + 1..=axis + self.table.depth {
            let column = self.column(at, &mut columns, &mut evidence);
            columns.push(column);
        }
        (columns, evidence)
    }

    /// What a column below the environments is. That may change what an earlier one is taken for.
    fn column(&self, at: usize, earlier: &mut [Column<'a>], evidence: &mut Evidence) -> Column<'a> {
        let (axis, names) = (self.folder.len(), self.names(at));
        let is_folder = at <= axis + self.table.depth;
        let holds = match earlier[at - 1] {
            Column::Fixed(name) => Holds::of(name),
            _ => self.holds().filter(|holds| *holds == Holds::Apps && at == axis + 1),
        };
        let is_on_a_cell = earlier[axis + 1..].contains(&Column::Place)
            || earlier[axis] == Column::Place && self.holds() == Some(Holds::Cells);
        if earlier[axis] == Column::Place && names::are_environments(&names) {
            // In overlays/web/prod, the first folder is the app.
            if self.holds() == Some(Holds::Environments)
                && !names::are_places(&self.names(axis))
                && !earlier.contains(&Column::Thing)
            {
                earlier[axis] = Column::Thing;
            }
            return Column::Stage;
        }
        match (holds, &names[..]) {
            (Some(Holds::Apps), [_, _, ..]) => return Column::Thing,
            (Some(Holds::Cells | Holds::Areas), _) => return Column::Place,
            _ if names::are_places(&names) && !is_on_a_cell => return Column::Place,
            (_, [only]) if is_folder && Holds::of(only).is_some() => return Column::Fixed(only),
            (Some(Holds::Apps), _) => return Column::Thing,
            (_, [only]) if self.names(axis).len() > 1 || is_on_a_cell => {
                return Column::Fixed(only);
            }
            _ if is_on_a_cell => return Column::Thing,
            _ => {}
        }
        let repeats = self.repeats(at);
        if is_folder && follows_apps(self.folder) {
            return Column::Place;
        }
        if (20..80).contains(&repeats) {
            *evidence = Evidence::SomeRepeats;
        }
        if repeats >= 50 { Column::Thing } else { Column::Place }
    }

    /// Of files that are parts of one thing, keeps those of the name that people edit to deploy.
    fn keep_the_likeliest_file(&mut self) -> String {
        const LIKELY: [&str; 5] = ["main", "apps", "deployment", "release", "helmrelease"];
        let name_of = |path: &'a str| path.rsplit('/').next().unwrap_or(path);
        let mut counts = BTreeMap::<&str, usize>::new();
        self.paths.iter().for_each(|path| *counts.entry(name_of(path)).or_default() += 1);
        let rank = |name: &str| {
            let stem = names::split_ending(name).0;
            (LIKELY.iter().position(|item| *item == stem), names::says_what_a_file_is_for(stem))
        };
        let best = counts.into_iter().rev().max_by_key(|(name, count)| (*count, rank(name)));
        let name = best.map_or("", |(name, _)| name);
        self.paths.retain(|path| name_of(path) == name);
        name.to_owned()
    }

    /// Whether folders inside a built one are cells or apps of their own, and not its parts.
    fn stands_alone(&self, columns: &[Column<'_>]) -> bool {
        let axis = self.folder.len();
        let has_app_above = columns[..axis].contains(&Column::Thing);
        (axis + 1..columns.len()).any(|at| match columns[at] {
            Column::Place => names::are_places(&self.names(at)) || self.leans_on_its_ring(),
            Column::Thing => !has_app_above,
            _ => false,
        })
    }

    /// Whether the overlays build on a folder further up, as a cell's does on its ring's.
    fn leans_on_its_ring(&self) -> bool {
        let leans = |document: &&crate::document::Document| {
            let resources = document.roots()[0]["resources"].as_array().into_iter().flatten();
            resources.filter_map(|value| value.as_str()).any(|path| path.starts_with(".."))
        };
        let sample = contents::sample(self.files, &self.paths);
        sample.iter().flatten().filter(leans).count() * 2 > sample.len()
    }
}

/// The last place is the cell. Beside it, a stage or an earlier place is the ring. Of several
/// things, the last is the app.
fn slots(columns: &[Column<'_>]) -> Vec<String> {
    let last = |kind| columns.iter().rposition(|column| *column == kind);
    let cell = last(Column::Place).or(last(Column::Stage));
    let outer = columns.iter().position(|column| *column == Column::Place);
    let ring = last(Column::Stage).or(outer);
    let each = columns.iter().enumerate().map(|(at, column)| match column {
        Column::Fixed(name) => name,
        _ if Some(at) == cell => "{cell}",
        _ if Some(at) == ring => "{ring}",
        _ if Some(at) == last(Column::Thing) => "{app}",
        _ => "*",
    });
    each.map(str::to_owned).collect()
}
