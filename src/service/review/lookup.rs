//! Changes that are still in review, for the commands that show or steer them.

use super::{ForgeClient, fetch, reverts};
use crate::error::Result;
use crate::report::terminal;
use crate::rollout::review::candidate::{Candidate, MrContents};
use crate::rollout::review::{Hold, MergeRequest, MergeState, candidate};
use crate::service::Session;
use crate::state::{Change, World, merge_request_number};

/// Main, with the changes in review that `typed` can mean, or with all of them. The forge is asked
/// only when main cannot answer, and without a token not at all.
pub fn with_open(session: &mut Session, typed: Option<&str>) -> Result<World> {
    if typed.is_some_and(|typed| session.world().resolve(typed).is_ok()) {
        return Ok(session.world().clone());
    }
    let offers = offers(session, typed).unwrap_or_else(|error| {
        terminal::warn_once(&error.context("changes in review are left out"));
        Vec::new()
    });
    if typed.is_some() && session.world().config.forge.is_some() {
        // It may have been merged since main was read.
        session.refresh()?;
    }
    let still_open = offers
        .iter()
        .filter(|candidate| matches!(session.world().find(&candidate.change.id), Ok(None)));
    Ok(still_open.fold(session.world().clone(), |world, candidate| candidate.added_to(&world)))
}

/// The same, but with no id the changes in review count only when none is under way.
pub fn with_meant(session: &mut Session, typed: Option<&str>) -> Result<World> {
    match typed {
        None if !session.world().changes.is_empty() => Ok(session.world().clone()),
        _ => with_open(session, typed),
    }
}

/// `world`, knowing which of the changes under way have a revert in review.
pub fn with_reverts(session: &Session, world: &World) -> World {
    let ask = || match ForgeClient::if_possible(session)? {
        Some(client) => {
            Ok(reverts::among(session, &client, &client.forge.open_requests(&client.main)?))
        }
        None => Ok(Vec::new()),
    };
    let found: Result<_> = if session.world().changes.is_empty() { Ok(Vec::new()) } else { ask() };
    let found = found.unwrap_or_else(|error| {
        terminal::warn_once(&error.context("cannot tell whether a revert is in review"));
        Vec::new()
    });
    reverts::added_to(world, &found)
}

pub(super) fn offers(session: &Session, typed: Option<&str>) -> Result<Vec<Candidate>> {
    let Some(client) = ForgeClient::if_possible(session)? else { return Ok(Vec::new()) };
    let mut open: Vec<MergeRequest> = match typed.and_then(merge_request_number) {
        Some(number) => client.forge.request(number)?.into_iter().collect(),
        None => {
            let all = client.forge.open_requests(&client.main)?.into_iter();
            all.filter(|request| request.branch.starts_with("ringctl/") && !request.from_fork)
                .collect()
        }
    };
    open.retain(|request| request.state == MergeState::Open);
    fetch::prefetch(session, &client, open.iter());
    let mut offers = Vec::new();
    for request in &open {
        match fetch::read(session, &client, request) {
            Ok(MrContents::Offer(candidate)) => offers.push(*candidate),
            Ok(MrContents::Landed | MrContents::Nothing) => {}
            Err(error) => terminal::warn_once(&error),
        }
    }
    Ok(offers)
}

/// What keeps a change in review from merging. `None`: only its turn, or it is not in review.
pub fn hold(session: &Session, change: &Change) -> Option<Hold> {
    ask_for_hold(session, change).unwrap_or_else(|error| {
        terminal::warn(&error.context("cannot tell what holds its MR back"));
        None
    })
}

fn ask_for_hold(session: &Session, change: &Change) -> Result<Option<Hold>> {
    let Some(review) = change.progress.review.as_ref().filter(|_| change.is_unmerged()) else {
        return Ok(None);
    };
    let Some(client) = ForgeClient::if_possible(session)? else { return Ok(None) };
    let Some(request) = client.forge.request(review.number)? else {
        return Ok(Some(Hold::NotOpen));
    };
    let consent = client.consent(&request, candidate::content(session.world(), &change.intent))?;
    Ok(client.hold(session.world(), &request, &consent)?.filter(|hold| *hold != Hold::Checking))
}
