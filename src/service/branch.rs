//! What the branch that is checked out adds to main.

use std::sync::Arc;

use super::Session;
use crate::error::Result;
use crate::fleet::files::Files;
use crate::git::Snapshot;
use crate::state::stored::decode;
use crate::state::{Change, ChangeId, World};

/// Main's world with the intents of `HEAD` that main has never had, and those intents.
pub fn with_added(session: &Session) -> Result<(World, Vec<Arc<Change>>)> {
    let mut world = session.world().clone();
    let mut added = Vec::new();
    let Some(head) = session.repo.resolve("HEAD").filter(|head| *head != session.tip()) else {
        return Ok((world, added));
    };
    let files = Snapshot::of(&session.repo, head)?;
    let folder = format!("{}/changes", world.config.state_dir());
    for path in files.list(&folder, None)? {
        let Some(id) = path[folder.len() + 1..].strip_suffix(".yaml").map(ChangeId::from) else {
            continue;
        };
        if let (None, Some(bytes)) = (world.find(&id)?, files.read(&path)?) {
            let change = Arc::new(Change::new(id.clone(), decode(&path, &bytes)?));
            world.changes.insert(id, change.clone());
            added.push(change);
        }
    }
    Ok((world, added))
}
