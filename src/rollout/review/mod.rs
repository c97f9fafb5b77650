//! The rules of review: which approvals bind to the head, when a merge request may merge, and
//! which comments are obeyed.

pub mod amending;
pub mod answers;
pub mod candidate;
pub mod commands;
pub mod facts;
pub mod found;
pub mod hold;
pub mod ordinary;
mod simple_revert;
pub mod terms;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

pub use self::answers::*;
pub use self::commands::*;
pub use self::facts::*;
pub use self::hold::Hold;
pub use self::terms::{privileges, terms};
use crate::config::forge::ForgeConfig;
use crate::words::count;

/// How long after a push the CI that a repository has may take to show up.
const CI_START: SignedDuration = SignedDuration::from_mins(2);
/// How long a forge may take to say who made a push.
const PUSH_RECORD_LAG: SignedDuration = SignedDuration::from_secs(25);

/// Who is who, as far as a decision needs it.
#[derive(Clone, Debug, Default)]
pub struct People {
    /// The ids of users who are known to have write access.
    pub writers: BTreeSet<u64>,
    /// Those whose access is [`Access::Unknown`].
    pub possible_writers: BTreeSet<u64>,
    /// ringctl's own accounts.
    pub bots: Vec<String>,
    /// The author that the MR's intent names. That is not who opened the MR when the engine did so
    /// for a comment, or when someone else has amended it.
    pub asker: String,
}

impl People {
    /// A stop is never lost for a doubt about who asks for it.
    pub fn may_stop(&self, user: &User) -> bool {
        self.writers.contains(&user.id) || self.possible_writers.contains(&user.id)
    }
}

/// What the reviews of a merge request add up to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Approvals {
    pub approvers: Vec<String>,
    /// People who approved something other than the present head.
    pub outdated: Vec<String>,
    /// People whose approval cannot count: the author, a pusher, a bot, someone without write access.
    pub ineligible: Vec<String>,
    pub objectors: Vec<String>,
}

/// Counts each person's last word, and an approval only if it was given to the present head.
pub fn count_approvals(
    request: &MergeRequest,
    reviews: &[Review],
    pushes: &Pushes,
    people: &People,
) -> Approvals {
    let last: BTreeMap<u64, &Review> =
        reviews.iter().map(|review| (review.user.id, review)).collect();
    let mut approvals = Approvals::default();
    for review in last.into_values() {
        let user = &review.user;
        let writes = people.writers.contains(&user.id) || review.official && people.may_stop(user);
        let wrote_it = pushes.by.iter().chain([&request.author]).any(|other| other.id == user.id)
            || user.login.eq_ignore_ascii_case(&people.asker);
        let eligible = writes && !wrote_it && !user.is_a_machine() && !user.is_among(&people.bots);
        let list = match review.verdict {
            ReviewChoice::RequestChanges if people.may_stop(user) => &mut approvals.objectors,
            ReviewChoice::RequestChanges | ReviewChoice::Dismissed => continue,
            ReviewChoice::Approve if !eligible => &mut approvals.ineligible,
            ReviewChoice::Approve if binds(review, request, pushes.head_since) => {
                &mut approvals.approvers
            }
            ReviewChoice::Approve => &mut approvals.outdated,
        };
        list.push(user.login.clone());
    }
    approvals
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
    /// One intent to revert, of the sort that `revert_approvals` is for, and nothing else.
    SimpleRevert,
    Other,
}

/// Why a merge request does not need the usual approvals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exemption {
    Stop,
    AutoApproved,
    /// It needs `revert_approvals`.
    Revert,
}

pub fn approvals_needed(exemption: Option<Exemption>, config: &ForgeConfig) -> usize {
    match exemption {
        Some(Exemption::Stop | Exemption::AutoApproved) => 0,
        Some(Exemption::Revert) => config.revert_approvals.unwrap_or(config.approvals.get()),
        None => config.approvals.get(),
    }
}

/// Whether the record would name the right person for a revert that nobody else looks at.
/// The engine opens one only for a comment by someone with write access.
fn is_its_askers_own(request: &MergeRequest, pushes: &Pushes, people: &People) -> bool {
    let author = &request.author;
    let is_the_asker =
        people.writers.contains(&author.id) && author.login.eq_ignore_ascii_case(&people.asker);
    (is_the_asker || author.is_among(&people.bots))
        && !request.from_fork
        && pushes.by.iter().all(|user| user.id == author.id)
}

/// When the MR last came to hold something else. A promotion from before that was for the old.
pub fn rewritten(pushes: &Pushes) -> Option<Timestamp> {
    match pushes.head_since {
        HeadSince::Time(since) => Some(since),
        _ if pushes.by.is_empty() => None,
        _ => pushes.last,
    }
}

pub fn exemption(
    request: &MergeRequest,
    content: Content,
    pushes: &Pushes,
    config: &ForgeConfig,
    people: &People,
) -> Option<Exemption> {
    // Others may be able to push to a fork, and an app has no role to look up.
    let trusted = request.author.is_among(&config.auto_approve) && !request.from_fork;
    let only_author_pushed = pushes.record == PushRecord::Complete
        && pushes.by.iter().all(|user| user.id == request.author.id);
    match content {
        Content::Stop if people.may_stop(&request.author) || trusted => Some(Exemption::Stop),
        Content::Deployment if trusted && only_author_pushed => Some(Exemption::AutoApproved),
        Content::SimpleRevert if is_its_askers_own(request, pushes, people) => {
            Some(Exemption::Revert)
        }
        _ => None,
    }
}

/// What people have left undone. A stop cannot be vetoed.
pub fn review_hold(
    request: &MergeRequest,
    main: &str,
    approvals: &Approvals,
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
        approval_hold(approvals, exemption, config)
    }
}

/// The part of [`review_hold`] that can still be asked once someone else has merged.
pub fn approval_hold(
    approvals: &Approvals,
    exemption: Option<Exemption>,
    config: &ForgeConfig,
) -> Option<Hold> {
    let missing = approvals_needed(exemption, config).saturating_sub(approvals.approvers.len());
    if exemption != Some(Exemption::Stop) && !approvals.objectors.is_empty() {
        Some(Hold::ChangesRequested { by: approvals.objectors.clone() })
    } else if missing > 0 {
        let outdated = approvals.outdated.clone();
        let ineligible = approvals.ineligible.clone();
        Some(Hold::Approval { missing, outdated, ineligible })
    } else {
        None
    }
}

/// What the forge's own rules still ask for. No exemption of ringctl's lifts them.
pub fn rules_hold(approvals: &Approvals, rules: BranchRules) -> Option<Hold> {
    match rules.approvals.saturating_sub(approvals.approvers.len()) {
        0 => rules.unmet.map(Hold::Forge),
        missing => Some(Hold::Forge(format!(
            "it needs {} more, as the branch's rules ask for {}",
            count(missing, "approval"),
            rules.approvals
        ))),
    }
}

/// An approver may be the one who made a push that the forge has yet to list.
pub fn push_hold(request: &MergeRequest, pushes: &Pushes, now: Timestamp) -> Option<Hold> {
    let recent = now.duration_since(request.updated_at) < PUSH_RECORD_LAG;
    (pushes.record == PushRecord::Behind && recent).then_some(Hold::Checking)
}

/// Whether it is too soon to tell that no CI will run on the head.
pub fn ci_may_yet_start(request: &MergeRequest, pushes: &Pushes, now: Timestamp) -> bool {
    now.duration_since(pushes.last.into_iter().fold(request.opened_at, Ord::max)) < CI_START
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
    approvals: &Approvals,
    exemption: Option<Exemption>,
    config: &ForgeConfig,
) -> Option<String> {
    let by = request.merged_by.as_ref().map_or("someone", |user| &user.login);
    match approval_hold(approvals, exemption, config) {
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
