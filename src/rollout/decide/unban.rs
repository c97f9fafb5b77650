//! Lifting a ban.

use crate::config::AppName;
use crate::document::Path;
use crate::error::{Error, Result};
use crate::state::{Ban, Stop, Transaction};
use crate::words::names;

pub fn lift(tx: &mut Transaction, apps: &[AppName], path: &Path, value: &str) -> Result<()> {
    let world = tx.world().clone();
    let is_meant = |ban: &Ban| {
        (apps.is_empty() || ban.app.as_ref().is_some_and(|app| apps.contains(app)))
            && ban.path == *path
            && ban.value == value
    };
    let met: Vec<_> =
        world.bans.iter().filter(|(_, stop)| stop.each.iter().any(is_meant)).collect();
    if met.is_empty() {
        let all: Vec<_> = world
            .bans
            .values()
            .flat_map(|stop| &stop.each)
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
