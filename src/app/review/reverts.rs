//! The reverts that are in review. Each keeps the change that it would take back from being
//! steered on.

use super::{Link, reading};
use crate::app::Session;
use crate::error::Result;
use crate::rollout::offer::Reading;
use crate::rollout::review::MergeRequest;
use crate::state::{Action, ChangeId, RevertInReview, World};

/// Each with the change that it would take back.
pub type Reverts = Vec<(ChangeId, RevertInReview)>;

/// Anyone can open an MR, so one whose author is known to lack write access does not count.
pub fn among(session: &Session, link: &Link, open: &[MergeRequest]) -> Result<Reverts> {
    let mut reverts = Vec::new();
    for request in open.iter().filter(|request| request.branch.starts_with("ringctl/revert-")) {
        let author = &request.author;
        let listed = author.is_among(&link.config.auto_approve);
        if !listed && link.people([author]).is_ok_and(|people| !people.may_stop(author)) {
            continue;
        }
        if let Reading::Offer(offer) = reading::read(session, link, request)?
            && let Action::Revert(revert) = offer.change.action()
        {
            let found = RevertInReview { id: offer.change.id.clone(), url: request.url.clone() };
            reverts.push((revert.of.clone(), found));
        }
    }
    Ok(reverts)
}

/// `world`, knowing of those that have not been merged since they were found.
pub fn added_to(world: &World, reverts: &Reverts) -> World {
    let open = reverts.iter().filter(|(_, revert)| {
        world.find(&revert.id).ok().flatten().is_none_or(|change| change.is_unmerged())
    });
    open.cloned()
        .fold(world.clone(), |world, (target, revert)| world.with_revert_in_review(target, revert))
}
