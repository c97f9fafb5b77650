//! Which apps a change is for.

use std::collections::BTreeSet;

use super::lens::Lens;
use super::shared;
use super::task::Task;
use crate::config::AppName;
use crate::error::{Error, Result};
use crate::fleet::owners::Owner;
use crate::fleet::{FileRef, Target};
use crate::request::quote;
use crate::state::{Action, Change, Update, World};
use crate::words::{count, names};

pub type Apps = BTreeSet<AppName>;

/// The apps that the change names, and those that it has reached.
pub fn of(world: &World, change: &Change) -> Apps {
    if !world.fleet.has_apps() {
        return Apps::from([AppName::default()]);
    }
    let mut apps: Apps = change.progress.visits.keys().map(|target| target.app.clone()).collect();
    match change.action() {
        Action::Update(update) if update.apps.is_empty() => {
            let files = shared::files(world, update);
            match files.values().any(|readers| readers.app.is_none()) {
                true => apps.extend(world.fleet.apps().iter().cloned()),
                false => drop(apps.insert(AppName::default())),
            }
        }
        Action::Update(Update { apps: named, .. })
        | Action::Reconcile { apps: named, .. }
        | Action::Freeze { apps: named, .. }
        | Action::Unfreeze { apps: named, .. }
            if !named.is_empty() =>
        {
            apps.extend(named.iter().cloned())
        }
        Action::Merge(merge) => apps.extend(merge.cells.keys().map(|target| target.app.clone())),
        Action::Revert(revert) => {
            let target = world.find(&revert.of).ok().flatten();
            let target = target.filter(|target| target.action().is_revertible());
            apps.extend(target.iter().flat_map(|target| of(world, target)));
        }
        Action::AddCell { from: cell, .. } => {
            apps.extend(world.fleet.on(cell).map(|own| own.app().clone()))
        }
        other => match other.cell() {
            Some(cell) => apps.extend(world.fleet.on(cell).map(|own| own.app().clone())),
            None => apps.extend(world.fleet.apps().iter().cloned()),
        },
    }
    apps
}

/// Who may be asked to review the change: those of each of its apps, and `usual` for the rest.
pub fn reviewers(world: &World, change: &Change, usual: &[String]) -> Vec<String> {
    let mut all = Vec::new();
    for app in of(world, change) {
        let listed = world.config.reviewers(&app).unwrap_or(usual);
        all.extend(listed.iter().filter(|own| !all.contains(*own)).cloned().collect::<Vec<_>>());
    }
    all
}

pub fn of_tasks<'a>(tasks: impl Iterator<Item = &'a Task>) -> Apps {
    tasks.map(|task| task.cell.app().clone()).collect()
}

/// Names the app of a new update where it was left out, and a shared file as all its readers do.
pub fn settle(world: &World, update: &mut Update) -> Result<()> {
    update.apps.iter().try_for_each(|app| world.fleet.app(app).map(drop))?;
    let files = shared::files(world, update);
    let is_for_all = !files.is_empty() && files.values().all(|readers| readers.app.is_none());
    if update.apps.is_empty() && world.fleet.has_apps() && !is_for_all {
        update.apps.push(only_fitting(world, update)?);
    }
    update.apps.sort();
    update.apps.dedup();
    if update.apps == [AppName::default()] {
        update.apps.clear();
    }
    let spellings: BTreeSet<_> =
        shared::files(world, update).into_values().map(|own| own.name).collect();
    if let (Some(name), 1) = (spellings.first(), spellings.len()) {
        update.file = FileRef::Named(name.clone());
    }
    Ok(())
}

/// Refuses a `--file` that is neither each target's own nor shared. Returns a warning, if there is one.
pub fn check_file(world: &World, update: &Update) -> Result<Option<Error>> {
    let targets = world.fleet.targets().filter(|target| update.is_for(target.app()));
    update.file.name().map_or(Ok(None), |file| world.fleet.check_file(targets, file))
}

/// The apps that have one of the update's fields, on a cell that it could reach.
pub fn fitting(world: &World, update: &Update) -> Vec<AppName> {
    let file = &update.file;
    let has_it = |target: &Target| {
        let Ok(document) = Lens::new(world, target).document(file) else { return false };
        let is_own =
            match world.fleet.path_of(target, file).and_then(|path| world.fleet.owner(&path)) {
                Ok(Owner::Model(owner) | Owner::File(owner, _)) => owner.app == *target.app(),
                Ok(Owner::Shared(readers)) => readers.has(target),
                Ok(Owner::Nobody) | Err(_) => true,
            };
        let is_there = |place| document.get_at(place).is_some();
        is_own && (update.edits.create || update.edits.places().iter().any(is_there))
    };
    let mut found = Apps::new();
    let named =
        |target: &Target| update.cells.is_empty() || update.cells.contains(&target.name.cell);
    for target in world.fleet.targets().filter(|target| named(target)) {
        if !found.contains(target.app()) && has_it(target) {
            found.insert(target.app().clone());
        }
    }
    found.into_iter().collect()
}

fn only_fitting(world: &World, update: &Update) -> Result<AppName> {
    let (fitting, all) = (fitting(world, update), Vec::from_iter(world.fleet.apps()));
    match (&fitting[..], &all[..]) {
        ([only], _) => Ok(only.clone()),
        ([], [only]) => Ok((*only).clone()),
        ([], _) => Err(Error::usage("no app has that field")
            .hint(format!("name one with --app; the apps are {}", names(&all)))),
        ([first, ..], _) => {
            let message = format!("{} fit: {}", count(fitting.len(), "app"), names(&fitting));
            Err(Error::usage(message).hint(format!(
                "name one, as in --app {}; several --app make one release",
                quote(first)
            )))
        }
    }
}
