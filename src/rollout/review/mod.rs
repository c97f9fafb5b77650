//! The rules of review: which approvals bind to the head, when a merge request may merge, and
//! which comments are obeyed.

mod commands;
mod facts;
mod hold;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use self::commands::*;
pub use self::facts::*;
pub use self::hold::Hold;
use crate::config::forge::ForgeConfig;

/// Who is who, as far as a decision needs it.
#[derive(Clone, Debug, Default)]
pub struct People {
    /// The ids of users who are known to have write access.
    pub writers: BTreeSet<u64>,
    /// ringctl's own accounts.
    pub bots: Vec<String>,
}

/// What the reviews of a merge request add up to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub approvers: Vec<String>,
    /// People who approved something other than the present head.
    pub outdated: Vec<String>,
    /// People whose approval cannot count: the author, a bot, someone without write access.
    pub ineligible: Vec<String>,
    pub objectors: Vec<String>,
}

/// Counts each person's last word, and an approval only if it was given to the present head.
pub fn tally(request: &MergeRequest, reviews: &Reviews, people: &People) -> Tally {
    let last: BTreeMap<u64, &Review> =
        reviews.list.iter().map(|review| (review.user.id, review)).collect();
    let mut tally = Tally::default();
    for review in last.into_values() {
        let user = &review.user;
        let writes = people.writers.contains(&user.id);
        let eligible = writes && user.id != request.author.id && !user.is_among(&people.bots);
        let list = match review.verdict {
            Verdict::RequestChanges if writes => &mut tally.objectors,
            Verdict::RequestChanges | Verdict::Dismissed => continue,
            Verdict::Approve if !eligible => &mut tally.ineligible,
            Verdict::Approve if binds(review, request, reviews.head_since) => &mut tally.approvers,
            Verdict::Approve => &mut tally.outdated,
        };
        list.push(user.login.clone());
    }
    tally
}

fn binds(review: &Review, request: &MergeRequest, since: HeadSince) -> bool {
    let in_time = match since {
        HeadSince::Always => true,
        HeadSince::Time(since) => review.at.is_some_and(|at| at > since),
        HeadSince::Unknown => false,
    };
    in_time && review.commit.as_ref().is_none_or(|commit| *commit == request.head)
}

/// What a merge request holds, as far as that decides how much review it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// One intent to quarantine or freeze, and nothing else.
    Stop,
    /// One intent that edits deployment fields, and nothing else.
    Deployment,
    Other,
}

/// Why a merge request needs no approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exemption {
    Stop,
    /// It holds only while nobody but the author has pushed to the branch.
    AutoApproved,
}

pub fn exemption(
    request: &MergeRequest,
    content: Content,
    config: &ForgeConfig,
    people: &People,
) -> Option<Exemption> {
    // Others may be able to push to a fork, and an app has no role to look up.
    let trusted = request.author.is_among(&config.auto_approve) && !request.from_fork;
    match content {
        Content::Stop if people.writers.contains(&request.author.id) || trusted => {
            Some(Exemption::Stop)
        }
        Content::Deployment if trusted => Some(Exemption::AutoApproved),
        _ => None,
    }
}

/// What people have left undone. A stop cannot be vetoed.
pub fn review_hold(
    request: &MergeRequest,
    main: &str,
    tally: &Tally,
    exemption: Option<Exemption>,
    config: &ForgeConfig,
) -> Option<Hold> {
    if request.state != MergeState::Open {
        Some(Hold::NotOpen)
    } else if request.base != main {
        Some(Hold::WrongBase { base: request.base.clone() })
    } else if request.draft {
        Some(Hold::Draft)
    } else {
        approval_hold(tally, exemption, config)
    }
}

/// The part of [`review_hold`] that can still be asked once someone else has merged.
pub fn approval_hold(
    tally: &Tally,
    exemption: Option<Exemption>,
    config: &ForgeConfig,
) -> Option<Hold> {
    let missing = config.approvals.get().saturating_sub(tally.approvers.len());
    if exemption != Some(Exemption::Stop) && !tally.objectors.is_empty() {
        Some(Hold::ChangesRequested { by: tally.objectors.clone() })
    } else if exemption.is_none() && missing > 0 {
        let outdated = tally.outdated.clone();
        let ineligible = tally.ineligible.clone();
        Some(Hold::Approval { missing, outdated, ineligible })
    } else {
        None
    }
}

/// What machines have left undone. Having no CI is fine unless the forge requires some.
pub fn machine_hold(request: &MergeRequest, ci: &[CiRun]) -> Option<Hold> {
    let unfinished = [CiState::Failed, CiState::Running, CiState::Missing]
        .into_iter()
        .find_map(|state| ci.iter().find(|run| run.state == state));
    match (&request.mergeability, unfinished) {
        (Mergeability::Conflict, _) => Some(Hold::Conflict),
        (_, Some(run)) => Some(Hold::Ci(run.clone())),
        (Mergeability::Blocked(rule), None) => Some(Hold::Forge(rule.clone())),
        (Mergeability::Checking, None) => Some(Hold::Checking),
        (Mergeability::NoObjection, None) => None,
    }
}

/// Why an MR that is on main should not have been merged, if it should not.
pub fn doubt(
    request: &MergeRequest,
    tally: &Tally,
    exemption: Option<Exemption>,
    config: &ForgeConfig,
) -> Option<String> {
    let by = request.merged_by.as_ref().map_or("someone", |user| &user.login);
    match approval_hold(tally, exemption, config) {
        _ if request.state == MergeState::Closed => {
            Some("it reached main though its MR is closed".into())
        }
        hold => hold.map(|hold| format!("{by} merged it, though it {hold}")),
    }
}

/// The candidates to ask for a review, in order. `seed` spreads the load between changes.
pub fn reviewer_order<'a>(candidates: &'a [String], author: &User, seed: u64) -> Vec<&'a str> {
    let mut order: Vec<&str> = candidates
        .iter()
        .map(String::as_str)
        .filter(|login| !login.eq_ignore_ascii_case(&author.login))
        .collect();
    let start = seed.checked_rem(order.len() as u64).unwrap_or(0);
    order.rotate_left(start as usize);
    order
}
