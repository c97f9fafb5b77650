//! The preview of one MR: from its own CI job, from its branch, or by its number.

use jiff::Timestamp;

pub use super::fetch::OfferPreview;
use super::{ForgeClient, fetch, lookup, mr_comment};
use crate::error::{Error, Result};
use crate::fleet::files::is_under;
use crate::forge::ci_job;
use crate::git::Oid;
use crate::report::terminal;
use crate::rollout::review::candidate::{Candidate, MergeResult, MrContents, RequestFacts};
use crate::rollout::review::{MergeRequest, MergeState, candidate};
use crate::service::Session;

/// What is meant, if that is not on main yet: the open MR that `typed` names, else the checkout.
pub fn offer(session: &Session, typed: Option<&str>) -> Result<Option<Candidate>> {
    let Some(typed) = typed else { return checked_out(session, Part::Whole) };
    if session.world().resolve(typed).is_ok() {
        return Ok(None);
    }
    let offers = lookup::offers(session, Some(typed))?;
    let world =
        offers.iter().fold(session.world().clone(), |world, candidate| candidate.added_to(&world));
    let id = world.resolve(typed).ok().map(|change| change.id.clone());
    Ok(offers.into_iter().find(|candidate| Some(&candidate.change.id) == id.as_ref()))
}

/// What the checkout does outside `state_dir`. Without a forge, it may hold intents beside that.
pub fn ordinary_edits(session: &Session) -> Result<Option<Candidate>> {
    checked_out(session, Part::OrdinaryEdits)
}

enum Part {
    Whole,
    OrdinaryEdits,
}

fn checked_out(session: &Session, part: Part) -> Result<Option<Candidate>> {
    let repo = &session.repo;
    let number = ci_job::merge_request_number();
    let named = ci_job::merge_request_head().map(|head| head.parse::<Oid>()).transpose()?;
    let Some(head) = named.or(repo.resolve("HEAD")).filter(|head| *head != session.tip()) else {
        return Ok(None);
    };
    // A job's checkout can be a trial merge, without the head that it was made from.
    let source = number.map(|_| head.to_string());
    if !repo.has_commit(head) {
        session.main.fetch_objects(repo, &[head.to_string()])?;
    }
    let subject = || repo.git().args(["log", "-1", "--format=%s", &head.to_string()]).run();
    let mut facts = RequestFacts {
        number: number.unwrap_or_default(),
        url: String::new(),
        head: head.to_string(),
        title: ci_job::merge_request_title().map_or_else(subject, Ok)?,
        author: String::new(),
        opened: Timestamp::now(),
    };
    // The preview is worth printing even when the forge is away. Commenting will say so.
    if let Ok(Some((_, request))) = own_request(session, number) {
        facts = RequestFacts { head: facts.head, ..fetch::facts(&request) };
    }
    let mut merging = fetch::trial_merge(session, head, source.as_deref())?;
    if let (Part::OrdinaryEdits, MergeResult::Clean { files, .. }) = (part, &mut merging) {
        files.retain(|file| !is_under(&file.path, session.world().config.state_dir()));
    }
    Ok(match candidate::read(session.world(), &facts, merging, Timestamp::now())? {
        MrContents::Offer(candidate) => Some(*candidate),
        MrContents::Landed | MrContents::Nothing => None,
    })
}

/// The MR with this number, or else the open one of the branch that is checked out.
fn own_request(
    session: &Session,
    number: Option<u64>,
) -> Result<Option<(ForgeClient, MergeRequest)>> {
    let Some(client) = ForgeClient::if_possible(session)? else { return Ok(None) };
    let found = match (number, session.repo.git().args(["symbolic-ref", "--short", "HEAD"]).run()) {
        (Some(number), _) => client.forge.request(number)?,
        (None, Ok(branch)) => client
            .forge
            .requests_from(&branch, &client.main)?
            .into_iter()
            .find(|request| request.state == MergeState::Open),
        (None, Err(_)) => None,
    };
    let found = found.ok_or_else(|| {
        Error::usage("there is no MR to comment on")
            .hint("run this in an MR's pipeline or on its branch, or give its number")
    })?;
    Ok(Some((client, found)))
}

/// Puts the preview on its MR, where there is a token for that.
pub fn comment(session: &Session, candidate: &Candidate, previewed: &OfferPreview) -> Result<()> {
    let review = &candidate.review;
    let Some((client, request)) =
        own_request(session, Some(review.number).filter(|number| *number > 0))?
    else {
        terminal::note("there is no forge token, so this is not posted");
        return Ok(());
    };
    if request.head != review.head || request.state != MergeState::Open {
        terminal::note("this commit is not the head of an open MR, so its preview is not posted");
        return Ok(());
    }
    match mr_comment::show_preview(
        &client,
        &session.world().config,
        request.number,
        &previewed.body(),
    ) {
        // A fork's job gets a token that can only read.
        Err(error) if request.from_fork => terminal::warn(&error),
        posted => drop(posted?),
    }
    Ok(())
}
