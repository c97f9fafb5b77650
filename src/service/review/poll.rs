//! One round over the open MRs: which are approved, which may merge, and which ask for a preview.

use std::collections::BTreeSet;

use super::poll_cache::{PollCache, RequestStatus, concurrently};
use super::{ForgeClient, fetch};
use crate::config::forge::Strategy;
use crate::error::{Error, Result};
use crate::report::comment;
use crate::rollout::review;
use crate::rollout::review::candidate::MrContents;
use crate::rollout::review::{Hold, MergeRequest};
use crate::service::Session;

/// What a look at one MR has found.
pub enum PollResult {
    /// It may merge at its turn.
    Ready(Box<MergeRequest>),
    Held {
        hold: Option<Hold>,
        approved: bool,
    },
    /// Its change is on main, and it is still open.
    Landed,
}

/// The branch of a quarantine or a freeze. Only what it holds can tell whether it is one.
pub fn looks_like_a_stop(request: &MergeRequest) -> bool {
    ["ringctl/quarantine-", "ringctl/freeze-", "ringctl/pin-", "ringctl/ban-"]
        .iter()
        .any(|start| request.branch.starts_with(start))
}

/// Looks at the MRs that are due, and notes in the cache what it finds. Trouble with one MR is
/// that MR's alone.
pub fn poll(
    session: &Session,
    client: &ForgeClient,
    cache: &mut PollCache,
    open: &[MergeRequest],
    at_hand: &dyn Fn(u64) -> bool,
) -> Result<Vec<(u64, Result<PollResult>)>> {
    let strategy = session.world().config.planner.strategy;
    let due = cache.due(open, &format!("{:?} {strategy:?}", client.config), at_hand);
    let looks = concurrently(session, &due, |listed| {
        let wish = if strategy == Strategy::Manual { wish(client, listed.number)? } else { None };
        Ok((wish, glance(session, client, listed)?))
    })?;
    let each = due.iter().zip(looks).map(|(listed, look): (_, Result<_>)| {
        let number = listed.number;
        let finding = look.map(|(wish, finding)| {
            cache.cached(number).wish = wish;
            note(cache, number, &finding);
            finding
        });
        let failed = |error: Error| {
            cache.forget(number);
            error.context(&listed.url)
        };
        (number, finding.map_err(failed))
    });
    Ok(each.collect())
}

pub fn note(cache: &mut PollCache, number: u64, finding: &PollResult) {
    let cached = cache.cached(number);
    (cached.standing, cached.status) = match finding {
        PollResult::Ready(_) => (RequestStatus::Ready, std::mem::take(&mut cached.status)),
        PollResult::Landed => (RequestStatus::Held, String::new()),
        PollResult::Held { hold, approved } => {
            let news = hold.as_ref().filter(|hold| !hold.goes_without_saying());
            let standing = if *approved { RequestStatus::Held } else { RequestStatus::Unapproved };
            (standing, news.map_or(String::new(), |hold| comment::hold(&hold.to_string())))
        }
    };
}

fn wish(client: &ForgeClient, number: u64) -> Result<Option<u64>> {
    let (comments, people) = client.commands(number, &BTreeSet::new())?;
    Ok(review::last_wish_for_a_preview(&comments, &people))
}

/// Most open MRs have no review yet, and finding that out is all they cost.
fn glance(session: &Session, client: &ForgeClient, listed: &MergeRequest) -> Result<PollResult> {
    let may_be_exempt = looks_like_a_stop(listed)
        || (client.config.revert_approvals == Some(0)
            && listed.branch.starts_with("ringctl/revert-"))
        || listed.author.is_among(&client.config.auto_approve);
    if !may_be_exempt && client.forge.reviews(listed.number)?.is_empty() {
        return Ok(PollResult::Held { hold: None, approved: false });
    }
    examine(session, client, listed.number)
}

pub fn examine(session: &Session, client: &ForgeClient, number: u64) -> Result<PollResult> {
    let nothing = PollResult::Held { hold: None, approved: false };
    let Some(request) = client.forge.request(number)? else { return Ok(nothing) };
    let candidate = match fetch::read(session, client, &request)? {
        MrContents::Offer(candidate) => candidate,
        MrContents::Landed => return Ok(PollResult::Landed),
        MrContents::Nothing => return Ok(nothing),
    };
    let consent = client.consent(&request, candidate.content, &candidate.change.intent.author)?;
    let approved =
        review::approval_hold(&consent.approvals, consent.exemption, &client.config).is_none();
    Ok(match client.hold(session.world(), &request, &consent)? {
        // Every push to main sets the forge checking again, and the merge waits that out.
        None | Some(Hold::Checking) => PollResult::Ready(Box::new(request)),
        hold => PollResult::Held { hold, approved },
    })
}
