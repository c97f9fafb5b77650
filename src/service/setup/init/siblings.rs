//! Finds the folders whose children are environments or cells, and joins those of different apps.

use std::collections::{BTreeMap, BTreeSet};

use super::names;
use super::names::{Holds, Maturity};
use super::tree::FolderTree;

/// Siblings that are places to deploy to, in one folder or in the same folder of several apps.
pub struct Siblings<'a, 't> {
    /// The path of the folder that holds them.
    pub folder: Vec<PathStep<'a>>,
    pub members: Members<'a, 't>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PathStep<'a> {
    Fixed(&'a str),
    /// A folder that only groups apps.
    Any,
    App,
}

pub enum Members<'a, 't> {
    Folders(Vec<(&'a str, &'t FolderTree<'a>)>),
    /// The files' name as a pattern, such as `values-{cell}.yaml`, and their paths.
    Files(String, Vec<&'a str>),
}

impl Members<'_, '_> {
    fn file_name(&self) -> &str {
        match self {
            Self::Folders(_) => "",
            Self::Files(name, _) => name,
        }
    }
}

pub fn find<'a, 't>(root: &'t FolderTree<'a>) -> Vec<Siblings<'a, 't>> {
    let mut found = Vec::new();
    walk(root, &mut Vec::new(), &mut found);
    join_apps(found)
}

fn walk<'a, 't>(
    tree: &'t FolderTree<'a>,
    path: &mut Vec<&'a str>,
    found: &mut Vec<Siblings<'a, 't>>,
) {
    let holds = path.last().and_then(|name| Holds::of(name)).filter(|holds| *holds != Holds::Apps);
    let folder = || path.iter().map(|name| PathStep::Fixed(name)).collect();
    let files = files_by_place(tree, holds).into_iter();
    found.extend(files.map(|members| Siblings { folder: folder(), members }));
    let members: Vec<_> = tree.members().collect();
    let names: Vec<_> = members.iter().map(|(name, _)| *name).collect();
    let are_environments = names::are_environments(&names);
    let are_places = match holds {
        Some(Holds::Rings) => true,
        // In `fleet/clusters/…`, the next folder says more.
        _ if names.iter().any(|name| Holds::of(name).is_some_and(|other| other != Holds::Apps)) => {
            false
        }
        Some(_) => true,
        None => names.len() > 1 && names::are_places(&names),
    };
    if (are_environments || are_places) && !members.is_empty() {
        found.push(Siblings { folder: folder(), members: Members::Folders(members.clone()) });
    }
    for (name, tree) in members {
        let is_a_place = are_places && (names.len() > 1 || holds == Some(Holds::Rings))
            || are_environments && names::Maturity::hinted_by(name).is_some()
            || are_environments && names::ring_number(name).is_some();
        if !is_a_place && !names::is_aside(name) {
            path.push(name);
            walk(tree, path, found);
            path.pop();
        }
    }
}

/// The groups of files in one folder whose names differ by the place that each is for.
fn files_by_place<'a, 't>(tree: &FolderTree<'a>, holds: Option<Holds>) -> Vec<Members<'a, 't>> {
    let mut by_affixes = BTreeMap::<_, Vec<(&str, &str)>>::new();
    for (name, path) in &tree.files {
        let (stem, ending) = names::split_ending(name);
        let is_affix = |text: &str| Maturity::of(text).is_none() && !names::are_places(&[text]);
        for (start, middle, end) in names::cuts(stem) {
            if is_affix(start) && is_affix(end) && !names::is_shared(middle) {
                by_affixes.entry((start, end, ending)).or_default().push((middle, path));
            }
        }
    }
    let places = |group: &[(&'a str, &'a str)]| Vec::from_iter(group.iter().map(|item| item.0));
    let staged = |group: &[(&str, &str)]| {
        group.iter().filter(|(name, _)| Maturity::hinted_by(name).is_some()).count()
    };
    let whole = by_affixes.iter().filter(|((start, end, _), _)| start.is_empty() && end.is_empty());
    let all_staged: BTreeMap<_, _> =
        whole.map(|((.., ending), all)| (*ending, staged(all))).collect();
    let (mut found, mut taken) = (Vec::new(), BTreeSet::new());
    // The longest affixes go first: `values-dev.yaml` is the cell dev, and not values-dev.
    let mut groups: Vec<_> = by_affixes.iter().collect();
    groups.sort_by_key(|((start, end, _), _)| std::cmp::Reverse(start.len() + end.len()));
    for ((start, end, ending), group) in groups {
        let affixes = format!("{start}{end}");
        let is_all = || all_staged.get(ending) == Some(&staged(group));
        let fits = match names::says_what_a_file_is_for(&affixes) {
            _ if affixes.is_empty() || group.iter().any(|(_, path)| taken.contains(path)) => false,
            true => {
                let places = places(group);
                (holds.is_some() || affixes.contains("values")) && places.len() > 1
                    || names::are_environments(&places)
            }
            // Any other affix must be on every environment's file, and leave no app's name behind.
            false => {
                let places = places(group);
                let is_bare =
                    |name: &&str| names::is_only_a_stage(name) || names::plain_words(name) <= 1;
                names::are_environments(&places) && places.iter().all(is_bare) && is_all()
            }
        };
        if fits {
            taken.extend(group.iter().map(|(_, path)| *path));
            let paths = group.iter().map(|(_, path)| *path).collect();
            found.push(Members::Files(format!("{start}{{cell}}{end}{ending}"), paths));
        }
    }
    let is_left = |(name, path): &&(&str, &str)| {
        !taken.contains(path)
            && !names::is_shared(names::split_ending(name).0)
            && !matches!(names::Lead::of(name), Some(names::Lead::ForATool(_) | names::Lead::Code))
    };
    let left: Vec<_> = tree.files.iter().filter(is_left).copied().collect();
    found.extend(whole_names(&left, holds));
    found
}

/// Files that are named for their place alone, or for an app and an environment.
fn whole_names<'a, 't>(
    files: &[(&'a str, &'a str)],
    holds: Option<Holds>,
) -> Option<Members<'a, 't>> {
    let stems: Vec<_> = files.iter().map(|(name, _)| names::split_ending(name).0).collect();
    let are_environments = names::are_environments(&stems);
    let are_places = stems.len() > 1 && (holds.is_some() || names::are_places(&stems));
    let mut name = "{cell}".to_owned();
    if are_environments && matches!(holds, None | Some(Holds::Environments)) {
        name = app_and_cell(&stems).unwrap_or(name);
    }
    let paths = files.iter().map(|(_, path)| *path).collect();
    (are_environments || are_places)
        .then(|| Members::Files(name + ending_of(files.iter().map(|item| item.0)), paths))
}

/// `{app}-{cell}` for `web-dev`, `web-prod` and `api-prod`, where most apps are in several stages.
fn app_and_cell(stems: &[&str]) -> Option<String> {
    ['-', '.', '_'].into_iter().find_map(|joint| {
        let split = |stem: &&'_ str| {
            let (app, cell) = stem.rsplit_once(joint)?;
            (names::is_only_a_stage(cell) && Maturity::of(stem) == Maturity::of(cell))
                .then(|| app.to_owned())
        };
        let apps = stems.iter().map(split).collect::<Option<BTreeSet<_>>>()?;
        let apps: Vec<_> = apps.iter().map(String::as_str).collect();
        (apps.len() * 3 <= stems.len() * 2 && !names::are_places(&apps))
            .then(|| format!("{{app}}{joint}{{cell}}"))
    })
}

/// The ending that the names share, or `.*`.
pub fn ending_of<'a>(names: impl Iterator<Item = &'a str>) -> &'a str {
    let endings: BTreeSet<_> = names.map(|name| names::split_ending(name).1).collect();
    let mut known = endings.into_iter().filter(|ending| !ending.is_empty());
    match (known.next(), known.next()) {
        (Some(_), Some(_)) => ".*",
        (only, _) => only.unwrap_or_default(),
    }
}

/// Folders whose paths differ in one name are one, and that name is the app.
fn join_apps<'a, 't>(found: Vec<Siblings<'a, 't>>) -> Vec<Siblings<'a, 't>> {
    let mut apps = BTreeMap::<_, Vec<PathStep<'_>>>::new();
    for siblings in &found {
        for (folder, app) in readings(&siblings.folder) {
            apps.entry((folder, siblings.members.file_name().to_owned())).or_default().push(app);
        }
    }
    // Two folders that would be the same app are not.
    let counts: BTreeMap<_, _> = (apps.into_iter())
        .filter(|(_, apps)| BTreeSet::from_iter(apps).len() == apps.len())
        .map(|(key, apps)| (key, apps.len()))
        .collect();
    let mut joined = BTreeMap::<_, Members<'a, 't>>::new();
    for Siblings { folder, members } in found {
        let name = members.file_name().to_owned();
        let likely = readings(&folder).filter_map(|(reading, _)| {
            let count = *counts.get(&(reading.clone(), name.clone()))?;
            let is_anchored = reading.iter().any(|step| matches!(step, PathStep::Fixed(_)))
                || name.starts_with(|c| c != '{');
            let needed = if follows_apps(&reading) { 1 } else { 3 - usize::from(is_anchored) };
            let is_plain = !reading.contains(&PathStep::Any);
            (count >= needed && !name.contains("{app}")).then_some((count, is_plain, reading))
        });
        let key = (likely.max().map_or(folder, |(.., reading)| reading), name);
        match (joined.get_mut(&key), members) {
            (Some(Members::Folders(all)), Members::Folders(more)) => all.extend(more),
            (Some(Members::Files(_, all)), Members::Files(_, more)) => all.extend(more),
            (_, members) => drop(joined.insert(key, members)),
        }
    }
    joined.into_iter().map(|((folder, _), members)| Siblings { folder, members }).collect()
}

/// The path with each of its names in turn taken as the app, and that name.
fn readings<'a>(
    folder: &[PathStep<'a>],
) -> impl Iterator<Item = (Vec<PathStep<'a>>, PathStep<'a>)> {
    let may_be_an_app = |at: &usize| match folder[*at] {
        PathStep::Fixed(name) => Holds::of(name).is_none(),
        _ => false,
    };
    (0..folder.len()).filter(may_be_an_app).flat_map(move |at| {
        let mut plain = folder.to_vec();
        plain[at] = PathStep::App;
        let grouped = (at > 1 && may_be_an_app(&(at - 1))).then(|| {
            let mut grouped = plain.clone();
            grouped[at - 1] = PathStep::Any;
            grouped
        });
        [plain].into_iter().chain(grouped).map(move |reading| (reading, folder[at]))
    })
}

/// Whether the path is like `apps/{app}`, so that even one app is one. Charts are often no apps.
pub fn follows_apps(folder: &[PathStep<'_>]) -> bool {
    folder.windows(2).any(|pair| match pair {
        [PathStep::Fixed(name), PathStep::App] => {
            Holds::of(name) == Some(Holds::Apps) && !name.starts_with("chart")
        }
        _ => false,
    })
}
