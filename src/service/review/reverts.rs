//! The reverts that are in review. Each keeps the change that it would take back from being
//! steered on.

use super::{ForgeClient, fetch};
use crate::rollout::review::MergeRequest;
use crate::rollout::review::candidate::MrContents;
use crate::service::Session;
use crate::state::{Action, ChangeId, RevertInReview, World};

/// Each with the change that it would take back.
pub type Reverts = Vec<(ChangeId, RevertInReview)>;

/// Anyone can open an MR, so one whose author is known to lack write access does not count.
pub fn among(session: &Session, client: &ForgeClient, open: &[MergeRequest]) -> Reverts {
    let revert = |request: &MergeRequest| {
        let named = request.branch.strip_prefix("ringctl/revert-")?;
        let author = &request.author;
        let listed = author.is_among(&client.config.auto_approve)
            || (client.is_ours(author) && !request.from_fork);
        if !listed && client.people([author]).is_ok_and(|people| !people.may_stop(author)) {
            return None;
        }
        let (target, id) = match fetch::read(session, client, request) {
            Ok(MrContents::Offer(candidate)) => match candidate.change.action() {
                Action::Revert(revert) => (revert.of.clone(), candidate.change.id.clone()),
                _ => return None,
            },
            Ok(MrContents::Landed | MrContents::Nothing) => return None,
            // While it cannot be fetched, its branch names the target, and its number names it.
            Err(_) => {
                let short = named.split('-').next()?;
                let target = session.world().changes.keys().find(|id| id.short() == short)?;
                (target.clone(), request.number.to_string().as_str().into())
            }
        };
        Some((target, RevertInReview { id, url: request.url.clone() }))
    };
    open.iter().filter_map(revert).collect()
}

/// `world`, knowing of those that have not been merged since they were found.
pub fn added_to(world: &World, reverts: &Reverts) -> World {
    let open = reverts.iter().filter(|(_, revert)| {
        world.find(&revert.id).ok().flatten().is_none_or(|change| change.is_unmerged())
    });
    open.cloned()
        .fold(world.clone(), |world, (target, revert)| world.with_revert_in_review(target, revert))
}
