//! Whose each file is. The first that fits tells: `models`, a folder that a model has to itself,
//! `files`, and then `shared`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, PoisonError, RwLock};

use super::files::{Files, beside, folder_of, is_under};
use super::layout::{is_ours, target_named, two_owners};
use super::{Fleet, ModelFile, Target, TargetId};
use crate::config::pattern::{Match, Pattern, Search, inside_repository};
use crate::config::{AppName, Config};
use crate::document::Format;
use crate::error::{Error, ErrorKind, Result};
use crate::fleet::FileRef;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    Model(TargetId),
    /// With the `--file` that means it.
    File(TargetId, String),
    Shared(Readers),
    Nobody,
}

/// The targets that read a shared file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Readers {
    pub rings: BTreeSet<usize>,
    /// `None` is every app.
    pub app: Option<AppName>,
    /// The `--file` that means it, for each of them.
    pub name: String,
}

impl Readers {
    pub fn has(&self, target: &Target) -> bool {
        self.rings.contains(&target.ring) && self.has_app(target.app())
    }

    pub fn has_app(&self, app: &AppName) -> bool {
        self.app.as_ref().is_none_or(|own| own == app)
    }
}

/// One of a target's files that is not its model.
pub struct OtherFile {
    pub path: String,
    /// The `--file` that means it.
    pub name: String,
}

/// The models and their own folders, by path.
#[derive(Default)]
pub(super) struct Index {
    models: BTreeMap<String, TargetId>,
    folders: BTreeMap<String, TargetId>,
}

const PLACEHOLDERS: Match<'static> =
    Match { ring: Some("{ring}"), cell: Some("{cell}"), app: Some("{app}") };

/// A `--file` that starts at the repository's root has a folder in it.
fn from_the_root(name: String) -> String {
    if name.contains('/') { name } else { format!("./{name}") }
}

/// Each pattern for shared files, with the ring that lists it.
pub(super) fn shared_patterns(config: &Config) -> impl Iterator<Item = (Option<usize>, &Pattern)> {
    let rings = config.rings.iter().enumerate();
    let listed =
        rings.flat_map(|(at, ring)| ring.shared.iter().map(move |shared| (Some(at), &shared.0)));
    listed.chain(config.fleet.shared.iter().map(|shared| (None, &shared.0)))
}

fn readers(config: &Config, path: &str) -> Option<Readers> {
    let mut fitting = shared_patterns(config)
        .filter_map(|(listed, pattern)| Some((listed, pattern, pattern.matches(path)?)))
        .filter(|(.., found)| found.ring.is_none_or(|ring| config.ring(ring).is_ok()));
    let (listed, pattern, found) = fitting.next()?;
    let rings = match listed.or(found.ring.and_then(|ring| config.ring(ring).ok())) {
        Some(ring) => [ring].into_iter().chain(fitting.filter_map(|(listed, ..)| listed)).collect(),
        None => (0..config.rings.len()).collect(),
    };
    let name = from_the_root(pattern.rename(path, PLACEHOLDERS)?);
    Some(Readers { rings, app: found.app.map(Into::into), name })
}

/// What [`readers`] has said of each path. Every plan asks about a ring's file once for each reader.
pub(super) type KnownReaders = RwLock<foldhash::HashMap<String, Option<Readers>>>;

impl Fleet {
    /// Who would read the file, if no cell owned it.
    pub(super) fn readers(&self, path: &str) -> Option<Readers> {
        self.has_shared_files().then_some(())?;
        if let Some(known) = self.readers.read().unwrap_or_else(PoisonError::into_inner).get(path) {
            return known.clone();
        }
        let mut known = self.readers.write().unwrap_or_else(PoisonError::into_inner);
        known.entry(path.to_owned()).or_insert(readers(&self.config, path)).clone()
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            for target in self.targets.values() {
                let Some(file) = &target.file else { continue };
                for path in [&file.path, &file.home] {
                    index.models.insert(path.clone(), target.name.clone());
                }
                if file.owns_folder {
                    index.folders.insert(folder_of(&file.home).to_owned(), target.name.clone());
                }
            }
            Arc::new(index)
        })
    }

    /// A file that two patterns of `files` give to different cells is an error.
    pub fn owner(&self, path: &str) -> Result<Owner> {
        let index = self.index();
        if let Some(target) = index.models.get(path) {
            return Ok(Owner::Model(target.clone()));
        }
        if is_ours(&self.config, path) {
            return Ok(Owner::Nobody);
        }
        let within = |(end, _)| Some((index.folders.get(&path[..end])?, &path[end + 1..]));
        let in_a_folder = path.rmatch_indices('/').find_map(within);
        let mut fitting = self.file_patterns.iter().filter_map(|pattern| {
            let found = pattern.matches(path)?;
            let name = target_named(&self.config, found);
            let target = self.on(&name.cell).next()?;
            found
                .ring
                .is_none_or(|ring| self.values(target).ring == Some(ring))
                .then_some((pattern, name))
        });
        if let Some((target, name)) = in_a_folder {
            return Ok(Owner::File(target.clone(), name.to_owned()));
        }
        let Some((pattern, target)) = fitting.next() else {
            return Ok(self.readers(path).map_or(Owner::Nobody, Owner::Shared));
        };
        if let Some((second, other)) = fitting.find(|(_, other)| other.cell != target.cell) {
            return Err(two_owners(path, [(pattern, &target), (second, &other)]));
        }
        let name = pattern.rename(path, PLACEHOLDERS).unwrap_or_default();
        Ok(Owner::File(target, from_the_root(name)))
    }

    /// The `--file` that means a model, or a file in its own folder, even while the model is absent.
    pub fn name_from_the_root(&self, model: &ModelFile, path: &str) -> Option<String> {
        let mut patterns = self.config.fleet.models.iter();
        let name = patterns.find_map(|pattern| pattern.rename(&model.home, PLACEHOLDERS))?;
        if path == model.home || path == model.path {
            return Some(from_the_root(name));
        }
        let within = path.strip_prefix(folder_of(&model.home)).filter(|_| model.owns_folder)?;
        within.starts_with('/').then(|| format!("{}{within}", folder_of(&name)))
    }

    /// What stands for each placeholder in the paths of the target's files.
    pub fn values<'a>(&'a self, target: &'a Target) -> Match<'a> {
        let ring = target.spelling.ring.as_deref().unwrap_or(self.config.ring_name(target.ring));
        Match { ring: Some(ring), cell: Some(&target.spelling.cell), app: Some(target.app()) }
    }

    /// Where the target's files can be, besides its model.
    pub fn searches(&self, target: &Target) -> Vec<Search> {
        let file = target.file.as_ref().filter(|file| file.owns_folder);
        let folder = file.map(|file| Search::Folder(folder_of(&file.home).to_owned()));
        let patterns = self.file_patterns.iter();
        folder
            .into_iter()
            .chain(patterns.map(|pattern| pattern.search(self.values(target))))
            .collect()
    }

    /// The files in a folder, with the target's model even while quarantine keeps that elsewhere.
    pub fn files_under(&self, target: &Target, folder: &str) -> Result<Vec<String>> {
        let mut paths = self.files.list(folder, Some(self.config.state_dir()))?;
        let parked = target
            .file
            .iter()
            .filter(|file| file.path != file.home && is_under(&file.home, folder));
        paths.extend(parked.map(|file| file.home.clone()));
        Ok(paths)
    }

    /// The target's files besides its model, in order.
    pub fn other_files(&self, target: &Target) -> Result<Vec<OtherFile>> {
        let mut paths = BTreeSet::new();
        for search in self.searches(target) {
            match search {
                Search::Folder(folder) => paths.extend(self.files.list(&folder, None)?),
                Search::File(path) => {
                    paths.extend(matches!(self.files.read(&path), Ok(Some(_))).then_some(path))
                }
            }
        }
        let own = paths.into_iter().filter_map(|path| match self.owner(&path) {
            Ok(Owner::File(owner, name)) if owner == target.name => Some(OtherFile { path, name }),
            _ => None,
        });
        Ok(own.collect())
    }

    /// The path of the target's model, or of its `--file`. That lies beside the model, or starts at
    /// the repository's root if it has a folder and `{cell}` or `{app}`, or is a shared file there.
    pub fn path_of(&self, target: &Target, file: &FileRef) -> Result<String> {
        let FileRef::Named(file) = file else { return Ok(target.require_model()?.path.clone()) };
        let filled = self.values(target).fill(file);
        let from_root = beside("", &filled);
        let model = target.file.as_ref();
        let is_named = file.contains('/') && (file.contains("{cell}") || file.contains("{app}"));
        let Some(model) = model.filter(|_| !is_named) else {
            let moved = model.filter(|model| model.home == from_root);
            return Ok(moved.map_or(from_root, |model| model.path.clone()));
        };
        let near = beside(&model.home, &filled);
        let is_near = || !file.starts_with("./") && matches!(self.files.read(&near), Ok(Some(_)));
        let is_listed = || {
            self.readers(&from_root).is_some()
                || (file.starts_with("./")
                    && self
                        .file_patterns
                        .iter()
                        .any(|pattern| pattern.matches(&from_root).is_some()))
        };
        Ok(match near == model.home {
            true => model.path.clone(),
            false if is_listed() && !is_near() => from_root,
            false => near,
        })
    }

    pub fn has_shared_files(&self) -> bool {
        shared_patterns(&self.config).next().is_some()
    }

    /// Who reads the target's `--file`, and where it is, if it is a shared one.
    pub fn shared_file(&self, target: &Target, file: &FileRef) -> Option<(String, Readers)> {
        file.name().filter(|_| self.has_shared_files())?;
        let path = self.path_of(target, file).ok()?;
        let Ok(Owner::Shared(readers)) = self.owner(&path) else { return None };
        Some((path, readers))
    }

    /// Refuses a `--file` that can have no fields. A glob of `fleet.formats` is matched against
    /// each cell's own path, when that file is read.
    pub fn require_a_format(&self, file: &str) -> Result<()> {
        inside_repository(file)?;
        if Format::of(file).is_none() && self.config.fleet.formats.is_empty() {
            return Err(Format::unknown(file).with_kind(ErrorKind::Usage));
        }
        Ok(())
    }

    /// Refuses a `--file` that is not each target's own, unless it is declared as shared. Returns a
    /// warning for one that no pattern owns.
    pub fn check_file<'a>(
        &self,
        targets: impl Iterator<Item = &'a Arc<Target>>,
        file: &str,
    ) -> Result<Option<Error>> {
        inside_repository(file)?;

        let (mut unowned, mut example) = (BTreeMap::new(), None);
        for target in targets {
            let path = self.path_of(target, &FileRef::Named(file.into()))?;
            let other = match self.owner(&path)? {
                Owner::Model(owner) | Owner::File(owner, _) => owner,
                Owner::Shared(_) => continue,
                Owner::Nobody if !file.contains("{cell}") => {
                    return Err(Error::usage(format!(
                        "cells share their folder, so they would share `{file}`"
                    ))
                    .hint(
                        "name each cell's own file with {cell}, as in --file 'values/{cell}.yaml'",
                    )
                    .hint("or, if several cells read it, list it in `shared` under [fleet]"));
                }
                Owner::Nobody => {
                    example.get_or_insert_with(|| (target, path.clone()));
                    unowned.entry(path.clone()).or_insert(&target.name).clone()
                }
            };
            if other.cell != target.name.cell {
                let name = &target.name;
                return Err(Error::usage(format!(
                    "{path} would be a file of both {other} and {name}"
                ))
                .hint("put {ring} in --file too, so that each cell has its own"));
            }
            if other != target.name {
                return Err(Error::usage(format!("{path} belongs to the app {}", other.app))
                    .hint(format!("edit it with --app {}, or put {{app}} in --file", other.app)));
            }
        }
        Ok(example.map(|(target, path)| {
            let pattern = match &target.file {
                Some(model) if !file.contains('/') => {
                    let home = self
                        .config
                        .fleet
                        .models
                        .iter()
                        .find_map(|pattern| pattern.rename(&model.home, PLACEHOLDERS));
                    beside(&home.unwrap_or_default(), file)
                }
                _ => file.to_owned(),
            };
            Error::refused(format!(
                "no pattern gives {path} to a cell, so it would not move with one"
            ))
            .hint(format!("add this under [fleet]: files = [{}]", toml_edit::Value::from(pattern)))
        }))
    }
}
