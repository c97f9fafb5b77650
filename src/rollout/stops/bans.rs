//! Bans: values that nothing may write. They are looked for in the files that result, so it makes
//! no difference whether a path, a map, an anchor, a copy or a commit would put one there.

use std::collections::BTreeSet;

use crate::config::{AppName, Config};
use crate::document::{Document, Path, Place, Source};
use crate::error::{Error, Result};
use crate::fleet::TargetId;
use crate::fleet::secrets::is_secret;
use crate::mask::MASK;
use crate::request::quote;
use crate::rollout::cell::view::Lens;
use crate::rollout::edit::cell_edit::{Performed, perform};
use crate::rollout::expand::expand_and;
use crate::rollout::plan::waiting::Waiting;
use crate::rollout::task::{Operation, Task};
use crate::state::{Ban, Change, FileWrite, Stop, Transaction, World};
use crate::words::names;

impl Ban {
    /// Its value, unless that is a secret.
    pub fn shown(&self, config: &Config) -> &str {
        if is_secret(config, &Place::at(self.path.clone())) { MASK } else { &self.value }
    }

    /// Such as `image 1.4 of web`.
    pub fn what(&self, config: &Config) -> String {
        let app = self.app.as_ref().map_or(String::new(), |app| format!(" of {app}"));
        format!("{} {}{app}", self.path, self.shown(config))
    }

    pub fn lifting_command(&self, config: &Config) -> String {
        let app = self.app.as_ref().map_or(String::new(), |app| format!(" --app {}", quote(app)));
        let dashes = if self.value.starts_with('-') { " --" } else { "" };
        format!(
            "ringctl unban{app}{dashes} {} {}",
            quote(&self.path.to_string()),
            quote(self.shown(config))
        )
    }
}

/// Who has banned it, and why.
pub fn record_of<'a>(world: &'a World, ban: &Ban) -> Option<&'a Stop<Ban>> {
    world.bans.values().find(|own| own.each.contains(ban))
}

/// A banned value that `new` holds and `old` did not. A file that all apps read has no `app`.
pub fn written(
    world: &World,
    app: Option<&AppName>,
    old: Option<&Document>,
    new: &Document,
) -> Option<Ban> {
    let times = |own: &Document, ban: &Ban| own.times_held(&ban.path, &ban.value);
    let all = world.bans.values().flat_map(|own| &own.each);
    let mut own = all.filter(|ban| ban.app.as_ref().zip(app).is_none_or(|(own, app)| own == app));
    own.find(|ban| times(new, ban) > old.map_or(0, |old| times(old, ban))).cloned()
}

pub fn in_work(work: &[Performed]) -> Option<Waiting> {
    work.iter().find_map(|done| {
        Some(Waiting::Banned { cell: done.task.cell.name.clone(), ban: done.banned.clone()? })
    })
}

/// The ban that an operation would break on the cell as it is now.
pub fn against(lens: &Lens<'_>, change: &Change, operation: Operation) -> Option<Ban> {
    let cell = (!lens.world.bans.is_empty()).then(|| std::sync::Arc::new(lens.cell.clone()))?;
    perform(lens, change, &Task::new(lens.world, &cell, operation)).ok()?.banned
}

pub fn refusal(world: &World, ban: &Ban) -> Error {
    let why = record_of(world, ban)
        .map_or(String::new(), |own| format!(" (by {}: {})", own.by, own.reason));
    Error::refused(format!("{} is banned{why}, and would be written", ban.what(&world.config)))
        .hint(format!("if it is safe after all: {}", ban.lifting_command(&world.config)))
}

/// The targets that own or read a file with the value in it.
pub fn holders(world: &World, ban: &Ban) -> Vec<TargetId> {
    let holds = |own: &Document| (own.times_held(&ban.path, &ban.value) > 0).then_some(());
    let found =
        world.fleet.search(ban.app.as_slice(), holds).into_iter().flat_map(|(targets, ())| targets);
    BTreeSet::from_iter(found).into_iter().collect()
}

/// For `revert --ban`: the values that the change has written, or would write further out, less
/// any that the revert has to bring back.
pub fn of_change(world: &World, change: &Change) -> Result<Vec<Ban>> {
    let ahead = |lens: &Lens<'_>, task: &Task| {
        Some((task.cell.name.clone(), perform(lens, change, task).ok()?.writes))
    };
    let ahead =
        change.progress.ended.is_none().then(|| expand_and(change, world, ahead)).transpose()?;
    let ahead: Vec<_> = ahead.into_iter().flat_map(|(_, each)| each).flatten().collect();
    let behind = || change.progress.visits.iter().map(|(name, visit)| (name, &visit.writes));
    let values = |(name, writes): (&TargetId, &Vec<FileWrite>),
                  side: fn(&FileWrite) -> &Option<Source>| {
        let own =
            writes.iter().filter(|wrote| wrote.write.changes() && wrote.write.place.is_value());
        Vec::from_iter(own.filter_map(|wrote| {
            let (path, value) = (wrote.write.place.path.clone(), side(wrote).as_ref()?);
            // A shown string has its line breaks escaped.
            let value = value.value().as_str().map_or_else(|| value.show(), str::to_owned);
            let shared =
                world.fleet.get(name).and_then(|own| world.fleet.shared_file(own, &wrote.file));
            let is_for_all = shared.is_some_and(|(_, readers)| readers.app.is_none());
            Some(Ban { app: world.fleet.shown(&name.app).filter(|_| !is_for_all), path, value })
        }))
    };
    let all = behind().chain(ahead.iter().map(|(name, writes)| (name, writes)));
    let written: BTreeSet<_> =
        all.flat_map(|own| values(own, |wrote| &wrote.write.after)).collect();
    let earlier: BTreeSet<_> =
        behind().flat_map(|own| values(own, |wrote| &wrote.write.before)).collect();
    let bans: Vec<_> = written.difference(&earlier).cloned().collect();
    if bans.is_empty() {
        return Err(Error::refused(format!(
            "{} has written no value that could be banned",
            change.id.short()
        ))
        .hint("revert it without --ban, and name the value with `ringctl ban PATH VALUE`"));
    }
    Ok(bans)
}

pub fn lift(tx: &mut Transaction, apps: &[AppName], path: &Path, value: &str) -> Result<()> {
    let world = tx.world().clone();
    let is_meant = |ban: &Ban| {
        (apps.is_empty() || ban.app.as_ref().is_some_and(|app| apps.contains(app)))
            && ban.path == *path
            && ban.value == value
    };
    let met: Vec<_> = world.bans.iter().filter(|(_, own)| own.each.iter().any(is_meant)).collect();
    if met.is_empty() {
        let all: Vec<_> = world
            .bans
            .values()
            .flat_map(|own| &own.each)
            .map(|ban| ban.what(&world.config))
            .collect();
        let hint = if all.is_empty() {
            "nothing is banned".into()
        } else {
            format!("the bans are on {}", names(&all))
        };
        return Err(Error::refused(format!("there is no such ban on `{path}`")).hint(hint));
    }
    for (id, stop) in met {
        tx.set_ban(
            id,
            Stop {
                each: stop.each.iter().filter(|ban| !is_meant(ban)).cloned().collect(),
                ..stop.clone()
            },
        );
    }
    Ok(())
}
