//! Bans: values that nothing may write. They are looked for in the files that result, so it makes
//! no difference whether a path, a map, an anchor, a copy or a commit would put one there.

use std::collections::BTreeSet;

use crate::config::{AppName, Config};
use crate::document::{Document, Place};
use crate::error::Error;
use crate::fleet::TargetId;
use crate::fleet::secrets::is_secret;
use crate::mask::MASK;
use crate::request::quote;
use crate::state::{Ban, Stop, World};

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
    world.bans.values().find(|stop| stop.each.contains(ban))
}

/// A banned value that `new` holds and `old` did not. A file that all apps read has no `app`.
pub fn written(
    world: &World,
    app: Option<&AppName>,
    old: Option<&Document>,
    new: &Document,
) -> Option<Ban> {
    let times = |document: &Document, ban: &Ban| document.times_held(&ban.path, &ban.value);
    let all = world.bans.values().flat_map(|stop| &stop.each);
    let mut own =
        all.filter(|ban| ban.app.as_ref().zip(app).is_none_or(|(other, app)| other == app));
    own.find(|ban| times(new, ban) > old.map_or(0, |old| times(old, ban))).cloned()
}

pub fn refusal(world: &World, ban: &Ban) -> Error {
    let why = record_of(world, ban)
        .map_or(String::new(), |stop| format!(" (by {}: {})", stop.by, stop.reason));
    Error::refused(format!("{} is banned{why}, and would be written", ban.what(&world.config)))
        .hint(format!("if it is safe after all: {}", ban.lifting_command(&world.config)))
}

/// The targets that own or read a file with the value in it.
pub fn holders(world: &World, ban: &Ban) -> Vec<TargetId> {
    let holds =
        |document: &Document| (document.times_held(&ban.path, &ban.value) > 0).then_some(());
    let found =
        world.fleet.search(ban.app.as_slice(), holds).into_iter().flat_map(|(targets, ())| targets);
    BTreeSet::from_iter(found).into_iter().collect()
}
