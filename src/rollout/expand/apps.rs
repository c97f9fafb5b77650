//! Which apps a change is for.

use std::collections::BTreeSet;

use super::shared;
use crate::config::AppName;
use crate::rollout::task::Task;
use crate::state::{Action, Change, World};

pub type Apps = BTreeSet<AppName>;

/// The apps that the change names, and those that it has reached.
pub fn of(world: &World, change: &Change) -> Apps {
    // A change may bring the fleet its first app, and a revert may bring back its last.
    let may_bring_one = match change.action() {
        Action::Update(update) => !update.apps.is_empty(),
        other => matches!(other, Action::Revert(_)),
    };
    if !world.fleet.has_apps() && !may_bring_one {
        return Apps::from([AppName::default()]);
    }
    let mut apps: Apps = change.progress.visits.keys().map(|target| target.app.clone()).collect();
    match change.action() {
        Action::Update(update) => {
            apps.extend(update.apps.iter().cloned());
            if shared::files(world, update).values().any(|shared| shared.readers.app.is_none()) {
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
            let reverted = world.find(&revert.of).ok().flatten();
            let target = reverted.filter(|target| target.action().is_revertible());
            apps.extend(target.iter().flat_map(|target| of(world, target)));
        }
        Action::AddCell { from: cell, .. } => {
            apps.extend(world.fleet.on(cell).map(|target| target.app().clone()))
        }
        other => match other.cell() {
            Some(cell) => apps.extend(world.fleet.on(cell).map(|target| target.app().clone())),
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
        all.extend(listed.iter().filter(|item| !all.contains(*item)).cloned().collect::<Vec<_>>());
    }
    all
}

pub fn of_tasks<'a>(tasks: impl Iterator<Item = &'a Task>) -> Apps {
    tasks.map(|task| task.target.app().clone()).collect()
}
