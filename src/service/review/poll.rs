//! One round over the open MRs: which are approved, which may merge, and which ask for a preview.

use std::collections::BTreeSet;

use super::poll_cache::{Board, Standing, concurrently};
use super::{Link, fetch};
use crate::config::forge::Strategy;
use crate::error::{Error, Result};
use crate::report::comment;
use crate::rollout::review;
use crate::rollout::review::candidate::Reading;
use crate::rollout::review::{Hold, MergeRequest};
use crate::service::Session;

/// What a look at one MR has found.
pub enum Finding {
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

/// Looks at the MRs that are due, and notes on the board what it finds. Trouble with one MR is
/// that MR's alone.
pub fn survey(
    session: &Session,
    link: &Link,
    board: &mut Board,
    open: &[MergeRequest],
    at_hand: &dyn Fn(u64) -> bool,
) -> Result<Vec<(u64, Result<Finding>)>> {
    let strategy = session.world().config.planner.strategy;
    let due = board.due(open, &format!("{:?} {strategy:?}", link.config), at_hand);
    let looks = concurrently(session, &due, |listed| {
        let wish = if strategy == Strategy::Manual { wish(link, listed.number)? } else { None };
        Ok((wish, glance(session, link, listed)?))
    })?;
    let each = due.iter().zip(looks).map(|(listed, look): (_, Result<_>)| {
        let number = listed.number;
        let finding = look.map(|(wish, finding)| {
            board.card(number).wish = wish;
            note(board, number, &finding);
            finding
        });
        let failed = |error: Error| {
            board.forget(number);
            error.context(&listed.url)
        };
        (number, finding.map_err(failed))
    });
    Ok(each.collect())
}

pub fn note(board: &mut Board, number: u64, finding: &Finding) {
    let card = board.card(number);
    (card.standing, card.status) = match finding {
        Finding::Ready(_) => (Standing::Ready, std::mem::take(&mut card.status)),
        Finding::Landed => (Standing::Held, String::new()),
        Finding::Held { hold, approved } => {
            let news = hold.as_ref().filter(|hold| !hold.goes_without_saying());
            let standing = if *approved { Standing::Held } else { Standing::Unapproved };
            (standing, news.map_or(String::new(), |hold| comment::hold(&hold.to_string())))
        }
    };
}

fn wish(link: &Link, number: u64) -> Result<Option<u64>> {
    let (comments, people) = link.commands(number, &BTreeSet::new())?;
    Ok(review::last_wish_for_a_preview(&comments, &people))
}

/// Most open MRs have no review yet, and finding that out is all they cost.
fn glance(session: &Session, link: &Link, listed: &MergeRequest) -> Result<Finding> {
    let may_be_exempt =
        looks_like_a_stop(listed) || listed.author.is_among(&link.config.auto_approve);
    if !may_be_exempt && link.forge.reviews(listed.number)?.is_empty() {
        return Ok(Finding::Held { hold: None, approved: false });
    }
    examine(session, link, listed.number)
}

pub fn examine(session: &Session, link: &Link, number: u64) -> Result<Finding> {
    let nothing = Finding::Held { hold: None, approved: false };
    let Some(request) = link.forge.request(number)? else { return Ok(nothing) };
    let offer = match fetch::read(session, link, &request)? {
        Reading::Offer(offer) => offer,
        Reading::Landed => return Ok(Finding::Landed),
        Reading::Nothing => return Ok(nothing),
    };
    let consent = link.consent(&request, offer.content)?;
    let approved = review::approval_hold(&consent.tally, consent.exemption, &link.config).is_none();
    Ok(match link.hold(session.world(), &request, &consent)? {
        // Every push to main sets the forge checking again, and the merge waits that out.
        None | Some(Hold::Checking) => Finding::Ready(Box::new(request)),
        hold => Finding::Held { hold, approved },
    })
}
