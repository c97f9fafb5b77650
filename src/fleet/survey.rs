//! Finds the targets among the files of one commit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::files::{Files, Overlay, is_under};
use super::layout::{self, PossibleModel};
use super::limits::{MOST_APPS, MOST_CELLS, MOST_MODELS, require_at_most};
use super::owners::{Owner, shared_patterns};
use super::{CellName, Fleet, Target, TargetId};
use crate::config::pattern::{Pattern, Placeholder};
use crate::config::{AppName, Config};
use crate::error::{Error, Result};
use crate::parallel::in_parallel;

impl Fleet {
    /// The targets in quarantine are given, as their models may have moved.
    pub fn load(config: Arc<Config>, files: Overlay, quarantined: Vec<Target>) -> Result<Self> {
        let implied = config.fleet.models.iter().filter_map(Pattern::rest_of_the_cells_folder);
        let file_patterns = config.fleet.files.iter().cloned().chain(implied).collect();
        let (targets, stand_ins, apps, index, strays, faults, linked) = Default::default();
        let mut fleet = Self {
            config,
            files,
            targets,
            stand_ins,
            apps,
            index,
            file_patterns,
            shared_prints: Default::default(),
            strays,
            faults,
            linked,
        };
        let paths = fleet.listed(fleet.config.fleet.models.iter())?;
        match possible_models(&fleet.config, &paths, &mut fleet.faults) {
            Ok(cells) => fleet.settle_models(cells, &quarantined),
            // With a fault and no cell, a freeze still works.
            Err(too_large) => {
                fleet.faults.insert(0, too_large);
                return Ok(fleet);
            }
        }
        fleet.find_links()?;
        fleet.set_aside(quarantined)?;
        fleet.find_other_targets()?;
        Ok(fleet)
    }

    /// The fleet that its files make now, after some have come or gone.
    pub fn resurveyed(&self) -> Result<Self> {
        let aside = self.targets().filter(|target| target.quarantined && target.file.is_some());
        let aside = aside.map(|target| target.unread()).collect();
        let mut fleet = Self::load(self.config.clone(), self.files.clone(), aside)?;
        // A cell whose apps are as they were keeps what has been read of it.
        let outline =
            |target: &Arc<Target>| (target.name.clone(), target.ring, target.file.clone());
        for cell in self.cells().map(|target| &target.name.cell) {
            if self.on(cell).map(outline).eq(fleet.on(cell).map(outline)) {
                self.on(cell).for_each(|target| fleet.targets.insert(&target.name, target.clone()));
            }
        }
        Ok(fleet)
    }

    /// Every file that one of the patterns could match.
    fn listed<'a>(&self, patterns: impl Iterator<Item = &'a Pattern>) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for folder in outermost(patterns) {
            paths.extend(self.files.list(folder, Some(self.config.state_dir()))?);
        }
        Ok(paths)
    }

    /// The paths of the files that cells share.
    pub fn shared_files(&self) -> Result<Vec<String>> {
        let mut paths = self.listed(shared_patterns(&self.config).map(|(_, pattern)| pattern))?;
        paths.retain(|path| matches!(self.owner(path), Ok(Owner::Shared(_))));
        Ok(paths)
    }

    fn settle_models(
        &mut self,
        mut cells: BTreeMap<CellName, Vec<PossibleModel>>,
        quarantined: &[Target],
    ) {
        let config = self.config.clone();
        self.strays.extend(layout::take_misread(&config, &mut cells));
        let aside: BTreeMap<_, _> =
            quarantined.iter().map(|target| (&target.name.cell, target.ring)).collect();
        let cells: Vec<_> = cells.into_iter().collect();
        let settled = in_parallel(&cells, |(cell, models)| match aside.get(cell) {
            // The model that decided its ring may be in the quarantine folder.
            Some(ring) => {
                (models.iter().map(|model| model.clone().in_ring(*ring)).collect(), Vec::new())
            }
            None => layout::settle(&config, models, |path| self.files.parse(&config, path)),
        });
        for (targets, strays) in settled {
            let is_run =
                |target: &Target| config.runs(target.app(), &target.name.cell) != Some(false);
            targets.into_iter().filter(is_run).for_each(|target| self.adopt(target));
            self.strays.extend(strays);
        }
    }

    /// Of two files that are the same target, the first stays.
    fn adopt(&mut self, target: Target) {
        let Some(other) = self.targets.get(&target.name) else { return self.put(target) };
        let [first, second] = [other.path(), target.path()].map(Option::unwrap_or_default);
        let what = if target.app().is_default() { "the cell" } else { "the model of" };
        self.faults.push(
            Error::usage(format!("{first} and {second} are both {what} `{}`", target.name))
                .hint("where names repeat across rings, set name = \"{ring}-{cell}\" in [fleet]")
                .hint("to leave a file out, add it to `fleet.exclude`"),
        );
    }

    fn set_aside(&mut self, quarantined: Vec<Target>) -> Result<()> {
        let cells: BTreeSet<_> =
            quarantined.iter().map(|target| target.name.cell.clone()).collect();
        for mut target in quarantined {
            // A model that was moved back by hand is still the quarantined cell's.
            if let Some(found) = self.targets.get(&target.name) {
                target.file.clone_from(&found.file);
            }
            if target.path().is_some_and(|path| !matches!(self.files.read(path), Ok(None))) {
                self.put(target);
            }
        }
        let others =
            cells.iter().flat_map(|cell| self.on(cell)).filter(|target| !target.quarantined);
        for mut target in others.map(|target| target.unread()).collect::<Vec<_>>() {
            target.quarantined = true;
            self.put(target);
        }
        let Some(folder) = &self.config.fleet.quarantine_dir else { return Ok(()) };
        for path in self.files.list(&folder.0, None)? {
            if self.config.format_of(&path).is_some() && self.owner(&path)? == Owner::Nobody {
                let error = Error::refused(format!("{path} belongs to no quarantined cell"));
                self.strays.push(error.hint(
                    "no change reaches it; move it to its ring, then `ringctl quarantine` it",
                ));
            }
        }
        Ok(())
    }

    /// The apps that a cell runs without having their model: it has other files of theirs, reads
    /// their shared ones, or is in their `cells`.
    fn find_other_targets(&mut self) -> Result<()> {
        let config = self.config.clone();
        let by_app = shared_patterns(&config)
            .map(|(_, pattern)| pattern)
            .filter(|pattern| pattern.has(Placeholder::App));
        let (mut wanted, mut read) = (BTreeSet::new(), BTreeSet::new());
        for path in self.listed(self.file_patterns.iter().chain(by_app))? {
            match self.owner(&path) {
                Ok(Owner::File(target, _)) => drop(wanted.insert(target)),
                Ok(Owner::Shared(readers)) => {
                    // A base that every ring reads does not put its app into the rings that lack it.
                    let is_a_base =
                        readers.rings.len() > 1 && readers.rings.len() == config.rings.len();
                    let app =
                        readers.app.iter().filter(|app| !is_a_base || !self.apps.contains(*app));
                    read.extend(
                        app.flat_map(|app| readers.rings.iter().map(|ring| (app.clone(), *ring))),
                    );
                }
                Ok(Owner::Model(_) | Owner::Nobody) => {}
                Err(error) => self.faults.push(error),
            }
        }
        self.apps.extend(read.iter().map(|(app, _)| app.clone()));
        self.apps.extend(wanted.iter().map(|target| target.app.clone()));
        read.retain(|(app, ring)| self.targets.of_app(app).all(|(_, target)| target.ring != *ring));
        let may_run_more = !read.is_empty() || !config.apps.is_empty();
        for target in may_run_more.then(|| self.cells()).into_iter().flatten() {
            let runs = |app: &&AppName| {
                config
                    .runs(app, &target.name.cell)
                    .unwrap_or_else(|| read.contains(&((*app).clone(), target.ring)))
            };
            wanted.extend(
                self.apps.iter().filter(runs).map(|app| TargetId::new(app, &target.name.cell)),
            );
        }
        wanted.retain(|id| self.get(id).is_none() && config.runs(&id.app, &id.cell) != Some(false));
        for name in wanted {
            let Some(cell) = self.on(&name.cell).next() else { continue };
            let mut target = Target::new(name, cell.ring, cell.spelling.clone(), None);
            target.quarantined = cell.quarantined;
            self.put(target);
        }
        if shared_patterns(&config).next().is_some() {
            self.add_stand_ins();
        }
        Ok(())
    }

    /// One for each app in each ring.
    fn add_stand_ins(&mut self) {
        for ring in 0..self.config.rings.len() {
            for app in self.apps.iter().chain([&AppName::default()]) {
                let target = Target::stand_in(&self.config, ring, app);
                Arc::make_mut(&mut self.stand_ins).insert(target.name.clone(), Arc::new(target));
            }
        }
    }
}

/// By cell. It stops as soon as there are too many.
fn possible_models(
    config: &Config,
    paths: &[String],
    faults: &mut Vec<Error>,
) -> Result<BTreeMap<CellName, Vec<PossibleModel>>> {
    let (mut cells, mut apps, mut models) =
        (foldhash::HashMap::<_, Vec<_>>::default(), BTreeSet::new(), 0);
    for part in paths.chunks(MOST_MODELS / 10) {
        for found in in_parallel(part, |path| layout::candidate(config, path)).into_iter().flatten()
        {
            match found {
                Ok(model) => {
                    models += 1;
                    apps.insert(model.name.app.clone());
                    cells.entry(model.name.cell.clone()).or_default().push(model);
                }
                Err(error) => faults.push(error),
            }
        }
        require_at_most(MOST_CELLS, cells.len(), "cells")?;
        require_at_most(MOST_APPS, apps.len(), "apps")?;
        require_at_most(MOST_MODELS, models, "models")?;
    }
    Ok(cells.into_iter().collect())
}

/// The folders that the patterns' matches lie in, less those that lie in another of them.
pub(super) fn outermost<'a>(patterns: impl Iterator<Item = &'a Pattern>) -> Vec<&'a str> {
    let folders: BTreeSet<_> = patterns.map(Pattern::folder).collect();
    let is_inner =
        |folder: &str| folders.iter().any(|item| *item != folder && is_under(folder, item));
    folders.iter().copied().filter(|folder| !is_inner(folder)).collect()
}
