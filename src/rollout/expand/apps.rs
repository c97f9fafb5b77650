//! Which apps a change is for.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::shared;
use crate::config::AppName;
use crate::error::{Error, Result};
use crate::fleet::owners::Owner;
use crate::fleet::{FileRef, Target};
use crate::request::quote;
use crate::rollout::cell::parts;
use crate::rollout::cell::view::Lens;
use crate::rollout::decide::copy;
use crate::rollout::task::Task;
use crate::state::{Action, Change, Part, Update, World};
use crate::words::{count, names};

pub type Apps = BTreeSet<AppName>;

/// The apps that the change names, and those that it has reached.
pub fn of(world: &World, change: &Change) -> Apps {
    if !world.fleet.has_apps() {
        return Apps::from([AppName::default()]);
    }
    let mut apps: Apps = change.progress.visits.keys().map(|target| target.app.clone()).collect();
    match change.action() {
        Action::Update(update) => {
            apps.extend(update.apps.iter().cloned());
            if shared::files(world, update).values().any(|own| own.readers.app.is_none()) {
                apps.extend(world.fleet.apps().iter().cloned());
            } else if update.apps.is_empty() {
                apps.insert(AppName::default());
            }
        }
        Action::Reconcile { apps: named, .. }
        | Action::Freeze { apps: named, .. }
        | Action::Pin { apps: named, .. }
        | Action::Unban { apps: named, .. }
        | Action::Unfreeze { apps: named, .. }
            if !named.is_empty() =>
        {
            apps.extend(named.iter().cloned())
        }
        Action::Ban { values, .. } if values.iter().all(|ban| ban.app.is_some()) => {
            apps.extend(values.iter().flat_map(|ban| ban.app.clone()))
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
    let added: Apps =
        update.parts.iter().filter(|part| part.adds()).flat_map(|part| part.app.clone()).collect();
    update
        .apps
        .iter()
        .filter(|app| !added.contains(*app))
        .try_for_each(|app| world.fleet.app(app).map(drop))?;
    let files = shared::files(world, update);
    let is_for_all = |part: &Arc<Part>| {
        let mut own = files.values().filter(|file| file.parts.contains(part)).peekable();
        own.peek().is_some() && own.all(|file| file.readers.app.is_none())
    };
    if update.apps.is_empty() && world.fleet.has_apps() && !update.parts.iter().all(is_for_all) {
        update.apps.push(only_fitting(world, update)?);
    }
    update.apps.sort();
    update.apps.dedup();
    let files = shared::files(world, update);
    let respelt = |part: &Arc<Part>| {
        let own =
            files.values().filter(|file| !part.is_from_a_commit() && file.parts.contains(part));
        let spellings: BTreeSet<_> = own.map(|file| &file.readers.name).collect();
        match Vec::from_iter(spellings)[..] {
            [name] => Arc::new(Part { file: FileRef::Named(name.clone()), ..Part::clone(part) }),
            _ => part.clone(),
        }
    };
    update.parts = update.parts.iter().map(respelt).collect();
    Ok(())
}

/// Refuses a `--file` that is neither each target's own nor shared. Returns the warnings.
pub fn check_files(world: &World, update: &Update) -> Result<Vec<Error>> {
    let mut warnings = Vec::new();
    for part in update.parts.iter().filter(|part| !part.is_from_a_commit()) {
        let Some(file) = part.file.name() else { continue };
        let targets = || parts::targets(world, part).filter(|target| update.is_for(target.app()));
        if part.edits.rewrite().is_none() {
            world.fleet.require_a_format(file)?;
        }
        if let Some(cell) = &part.cell
            && let Some((path, _)) =
                targets().find_map(|own| world.fleet.shared_file(own, &part.file))
        {
            return Err(Error::usage(format!(
                "{path} is shared, so it cannot be edited for {cell} alone"
            ))
            .hint("give --for the cell's ring"));
        }
        let warning = world.fleet.check_file(targets(), file)?;
        warnings.extend(warning.filter(|warning| !warnings.contains(warning)));
    }
    Ok(warnings)
}

/// Whether the `file` that the target means is one that it owns or reads, as far as patterns tell.
pub fn may_have(world: &World, target: &Target, file: &FileRef) -> bool {
    match world.fleet.path_of(target, file).and_then(|path| world.fleet.owner(&path)) {
        Ok(Owner::Model(owner) | Owner::File(owner, _)) => owner.app == *target.app(),
        Ok(Owner::Shared(readers)) => readers.has(target),
        Ok(Owner::Nobody) | Err(_) => true,
    }
}

/// The apps that have one of the update's fields, on a cell that it could reach.
pub fn fitting(world: &World, update: &Update) -> Vec<AppName> {
    let has_it = |target: &Target, Part { file, edits, .. }: &Part| {
        let lens = Lens::new(world, target);
        let is_there = match edits.rewrite() {
            Some(_) => {
                !lens.lacks(file) || copy::in_folder(&lens, file).is_ok_and(|own| !own.is_empty())
            }
            None => lens.document(file).is_ok_and(|document| {
                edits.create || edits.places().iter().any(|place| document.get_at(place).is_some())
            }),
        };
        is_there && may_have(world, target, file)
    };

    let named =
        |target: &Target| update.cells.is_empty() || update.cells.contains(&target.name.cell);
    let is_for_all = |target: &Target, part: &Part| {
        let shared = world.fleet.shared_file(target, &part.file);
        update.parts.len() > 1 && shared.is_some_and(|(_, readers)| readers.app.is_none())
    };
    let having = |part: &Arc<Part>| {
        let mut found = Apps::new();
        for target in parts::targets(world, part).filter(|target| named(target)) {
            if !found.contains(target.app()) && !is_for_all(target, part) && has_it(target, part) {
                found.insert(target.app().clone());
            }
        }
        found
    };
    let each = update.parts.iter().map(having).filter(|found| !found.is_empty());
    // Those that have every part, or else those that have any.
    let narrow =
        |all: Apps, own: Apps| if all.is_disjoint(&own) { &all | &own } else { &all & &own };
    each.reduce(narrow).into_iter().flatten().collect()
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
