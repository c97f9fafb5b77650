//! Tells a deployment from a config change, and refuses what would be both.

use super::lens::{Lens, fields_of};
use super::summary;
use crate::config::AppName;
use crate::document::{Document, Edited, Path, Place};
use crate::error::{Error, Result};
use crate::fleet::FileRef;
use crate::request::update_command;
use crate::state::{Action, Change, Field, Intent, Kind, Update, World};

pub fn of(world: &World, change: &Change) -> Kind {
    match change.action() {
        Action::Update(update) => update.kind.unwrap_or_else(|| {
            let deploys =
                fields_of(update, &update.edits).iter().any(|f| deploys(world, update, f));
            if deploys { Kind::Deployment } else { Kind::Config }
        }),
        Action::Merge(merge) => merge.kind,
        Action::Revert(revert) => match world.find(&revert.of) {
            Ok(Some(target)) if !matches!(target.action(), Action::Revert(_)) => of(world, &target),
            _ => Kind::Config,
        },
        _ => Kind::Config,
    }
}

/// Whether, in any cell, the field is a deployment field, is part of one or holds one.
fn deploys(world: &World, update: &Update, field: &Field) -> bool {
    let as_written = |path: &Path| field.place.relate(&Place::at(path.clone()));
    let apps = world.fleet.apps();
    let is_for_all = update.apps.is_empty() && !apps.iter().any(AppName::is_default);
    apps.iter().filter(|app| is_for_all || update.is_for(app)).any(|app| {
        let plain =
            world.config.deployment_fields(app).iter().all(|path| as_written(path).is_some());
        let targets = world.fleet.targets().filter(|target| target.app() == app);
        let mut targets = targets.take(if plain { 1 } else { usize::MAX });
        targets.any(|target| Lens::new(world, target).deployment(field).overlaps())
    })
}

/// The kind of a new update. One that is both is refused, with the command for each part.
pub fn classify(world: &World, intent: &Intent, update: &Update) -> Result<Kind> {
    let (mut deployment, mut config) = (Vec::new(), Vec::new());
    for edit in &update.edits.list {
        for place in update.edits.places_of(edit) {
            let field = Field::new(&update.file, place);
            let side = if deploys(world, update, &field) { &mut deployment } else { &mut config };
            side.push((edit, field.place));
        }
    }
    let (Some((_, deployed)), Some((_, configured))) = (deployment.first(), config.first()) else {
        return Ok(if deployment.is_empty() { Kind::Config } else { Kind::Deployment });
    };
    let error = Error::refused(format!(
        "one change cannot mix a deployment (`{deployed}`) with a config change (`{configured}`)"
    ));
    let commands =
        [(Kind::Deployment, &deployment), (Kind::Config, &config)].map(|(kind, side)| {
            let mut part = update.clone();
            part.edits.list = side
                .iter()
                .map(|(edit, _)| summary::masked(&world.config, &update.edits, edit))
                .collect();
            part.edits.list.dedup();
            // One key would make the second command return the first one's change.
            let key = intent.key.as_ref().map(|key| format!("{key}-{kind}"));
            update_command(&Intent { key, ..intent.clone() }, &part)
        });
    Err(error.hints(commands))
}

/// The kinds of change that lie between two versions of a cell's file: none, one or both.
pub fn between(lens: &Lens<'_>, file: &FileRef, old: &Document, new: &Document) -> Vec<Kind> {
    let fields = lens.deployment_fields();
    let deployed = fields.iter().any(|field| old.show_in_each(field) != new.show_in_each(field));
    let mut kinds = Vec::from_iter(deployed.then_some(Kind::Deployment));
    for write in old.diff(new) {
        let field = Field::new(file, write.place);
        let kind = if lens.deploys(&field) { Kind::Deployment } else { Kind::Config };
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    kinds
}

/// Holds an edit to its kind. A parent, a selector or an anchor can reach more than was typed.
pub fn hold_to(
    lens: &Lens<'_>,
    kind: Kind,
    file: &FileRef,
    old: &Document,
    edited: &Edited,
) -> Result<()> {
    let mixed = |what: &dyn std::fmt::Display, does: &str| {
        Err(Error::refused(format!(
            "this {does} `{what}`, which would mix a deployment with config"
        ))
        .hint("set the deployment field by its own path in one change, and the rest in another"))
    };
    let within = |place: &Place| lens.deploys(&Field::new(file, place.clone()));
    if kind == Kind::Config {
        let mut fields = lens.deployment_fields().iter();
        let touched =
            fields.find(|field| old.show_in_each(field) != edited.document.show_in_each(field));
        let written = edited.writes.iter().find(|write| write.changes() && within(&write.place));
        return match (touched, written) {
            (Some(field), _) => mixed(field, "config change also changes"),
            (None, Some(write)) => mixed(&write.place, "config change also changes"),
            (None, None) => Ok(()),
        };
    }
    if edited.writes.iter().all(|write| within(&write.place)) {
        return Ok(());
    }
    match old.diff(&edited.document).iter().find(|write| !within(&write.place)) {
        Some(write) => mixed(&write.place, "deployment also changes"),
        None => Ok(()),
    }
}
