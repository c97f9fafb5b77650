//! Whether the token's account can be the engine's, and as whom it then commits.

use crate::error::{Error, Result};
use crate::forge;
use crate::forge::pipelines::is_outage;
use crate::service::Session;

/// An engine that can neither merge nor push would hold the lease, and keep out the one that can.
/// What the token is not shown here is left to the engine's own work to find.
pub fn prepare(session: &Session) -> Result<()> {
    let Some(config) = &session.world().config.forge else {
        return session.repo.identity().map(drop);
    };
    let url = session.repo.remote_url(session.main.forge_remote()?);
    let forge = forge::connect(config, url.as_ref())?;
    let main = &session.main.branch;
    if !forge
        .may_write_to(main)
        .or_else(|error| if is_outage(&error) { Err(error) } else { Ok(true) })?
    {
        return Err(Error::usage(format!(
            "this token may neither push nor merge to {main}, so it cannot be the engine's"
        ))
        .hint("run the engine with its own account's token; `ringctl doctor` checks one")
        .offer("to see what is due", "run", "--dry-run"));
    }
    if let Err(error) = session.repo.identity() {
        session.repo.commit_as(forge.committer()?.ok_or(error)?);
    }
    Ok(())
}
