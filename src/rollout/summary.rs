//! A change in one line, without its secrets.

use crate::config::{AppName, Config, RingName};
use crate::document::{Edit, Edits};
use crate::fleet::secrets::{MASK, is_secret};
use crate::state::Action;
use crate::words::names;

pub fn of(config: &Config, action: &Action) -> String {
    let ring = |ring: &Option<RingName>| {
        ring.as_ref().map_or("every ring".to_owned(), |ring| format!("ring {ring}"))
    };
    let of_apps = |apps: &[AppName]| match apps {
        [] => String::new(),
        _ => format!("{} in ", names(apps)),
    };
    let line = match action {
        Action::Update(update) => {
            let each = update.edits.list.iter().map(|own| edit(config, &update.edits, own));
            let edits = each.collect::<Vec<_>>().join(", ");
            let edits = update.file.name().map_or(edits.clone(), |file| format!("{file}: {edits}"));
            if update.apps.is_empty() { edits } else { format!("{}: {edits}", names(&update.apps)) }
        }
        Action::Revert(revert) if !revert.cells.is_empty() => {
            format!("revert {} on {}", revert.of.short(), names(&revert.cells))
        }
        Action::Revert(revert) if revert.ring.is_some() => {
            format!("revert {} in {}", revert.of.short(), ring(&revert.ring))
        }
        Action::Revert(revert) => format!("revert {}", revert.of.short()),
        Action::Restore { cell, .. } => format!("restore {cell}"),
        Action::Reconcile { cell, stage, apps } => {
            let stage = stage.as_ref().map_or(String::new(), |stage| format!(" ({stage})"));
            format!("reconcile {}{cell}{stage}", of_apps(apps))
        }
        Action::AddCell { cell, ring, .. } => format!("add {cell} to ring {ring}"),
        Action::MoveCell { cell, ring, .. } => format!("move {cell} to ring {ring}"),
        Action::RemoveCell { cell } => format!("remove {cell}"),
        Action::Merge(merge) => merge.title.clone(),
        Action::Quarantine { cell, .. } => format!("quarantine {cell}"),
        Action::Freeze { ring: own, apps, .. } => format!("freeze {}{}", of_apps(apps), ring(own)),
        Action::Unfreeze { ring: own, apps } => format!("unfreeze {}{}", of_apps(apps), ring(own)),
    };
    line.replace(char::is_control, " ")
}

fn edit(config: &Config, edits: &Edits, edit: &Edit) -> String {
    match masked(config, edits, edit) {
        Edit::Set { path, value } if value.is_empty() => format!("{path} → \"\""),
        Edit::Set { path, value } => format!("{path} → {value}"),
        Edit::Unset { path } => format!("unset {path}"),
        Edit::Append { path, value } => format!("{path} + {value}"),
        Edit::Replace { path, old, new } => format!("{path}: {old} → {new}"),
        Edit::Remove { path, value } => format!("{path} - {value}"),
        Edit::ReplaceRegex { path, pattern, new } => format!("{path}: /{pattern}/ → {new}"),
        Edit::Patch(_) => {
            let paths: Vec<_> = edits.places_of(edit).iter().map(|p| p.path.to_string()).collect();
            format!("patch {}", names(&paths))
        }
    }
}

/// The edit with its values masked, if it writes a secret.
pub fn masked(config: &Config, edits: &Edits, edit: &Edit) -> Edit {
    let mut shown = edit.clone();
    if edits.places_of(edit).iter().any(|place| is_secret(config, place)) {
        match &mut shown {
            Edit::Set { value, .. } | Edit::Append { value, .. } | Edit::Remove { value, .. } => {
                *value = MASK.into()
            }
            Edit::Replace { old, new, .. } | Edit::ReplaceRegex { pattern: old, new, .. } => {
                (*old, *new) = (MASK.into(), MASK.into())
            }
            Edit::Unset { .. } | Edit::Patch(_) => {}
        }
    }
    shown
}
