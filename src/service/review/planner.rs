//! The planner bot: keeps a preview on each open MR. It needs no right to push.

use super::fetch::OfferPreview;
use super::poll_cache::{Board, Standing, concurrently};
use super::{Link, fetch, mr_comment, poll};
use crate::config::forge::Strategy;
use crate::digest::digest;
use crate::error::{Error, Result};
use crate::process::Cancel;
use crate::report::terminal;
use crate::rollout::review::candidate::Reading;
use crate::rollout::review::{MergeRequest, MergeState};
use crate::service::Session;

/// What one round of previews came to.
#[derive(Default)]
pub struct Round {
    /// The MRs whose comments were written.
    pub written: Vec<String>,
    pub trouble: Vec<Error>,
}

/// Polls once, or with `watch` until it is stopped. Returns the last round.
pub fn run(session: &mut Session, watch: bool, dry_run: bool, stop: &Cancel) -> Result<Round> {
    let mut board = Board::load(session, "planner")?;
    let mut link = None;
    loop {
        let round = poll(session, &mut link, &mut board, dry_run, stop);
        if !dry_run {
            board.save();
        }
        if !watch {
            return round;
        }
        round
            .map_or_else(|error| vec![error], |round| round.trouble)
            .iter()
            .for_each(terminal::warn_once);
        if !stop.sleep(session.world().config.planner.interval.std()) {
            return Ok(Round::default());
        }
        session.refresh_or_warn();
    }
}

fn poll(
    session: &Session,
    link: &mut Option<Link>,
    board: &mut Board,
    dry_run: bool,
    stop: &Cancel,
) -> Result<Round> {
    let config = &session.world().config;
    if link.as_ref().map(|link| &link.config) != config.forge.as_ref() {
        *link = Link::open(session)?;
    }
    let link = link.as_ref().ok_or_else(|| {
        Error::usage("the planner needs a forge").hint(format!("add [forge] to {}", config.file))
    })?;
    let mut open = link.forge.open_requests(config.planner.base.as_ref().unwrap_or(&link.main))?;
    open.retain(|request| is_watched(session, link, request));
    board.keep_only(&open);
    let mut trouble = Vec::new();
    if config.planner.strategy != Strategy::Auto {
        link.forget_people();
        let findings = poll::survey(session, link, board, &open, &|_| true)?;
        trouble.extend(findings.into_iter().filter_map(|(_, finding)| finding.err()));
    }
    let mut round = match dry_run {
        true => Round {
            written: due(session, link, board, &open)
                .iter()
                .map(|job| job.request.url.clone())
                .collect(),
            trouble: vec![],
        },
        false => previews(session, link, board, &open, &|| stop.is_cancelled())?,
    };
    round.trouble.extend(trouble);
    Ok(round)
}

pub(super) fn is_watched(session: &Session, link: &Link, request: &MergeRequest) -> bool {
    let planner = &session.world().config.planner;
    request.base == *planner.base.as_ref().unwrap_or(&link.main)
        && planner.branch_pattern.as_ref().is_none_or(|pattern| pattern.is_match(&request.branch))
}

struct Job<'a> {
    request: &'a MergeRequest,
    /// What the preview follows from. While that stays the same, so does the preview.
    cause: String,
    shown: String,
}

fn due<'a>(
    session: &Session,
    link: &Link,
    board: &mut Board,
    open: &'a [MergeRequest],
) -> Vec<Job<'a>> {
    let strategy = session.world().config.planner.strategy;
    let job = |request: &'a MergeRequest| {
        let card = board.card(request.number);
        let (cause, shown) = match strategy {
            Strategy::Manual => (card.wish?.to_string(), String::new()),
            Strategy::Approved if card.standing == Standing::Unapproved => return None,
            _ => (
                digest(&format!("{} {} {}", request.head, session.tip(), request.title)),
                card.preview.clone(),
            ),
        };
        (cause != card.previewed).then_some(Job { request, cause, shown })
    };
    let mut jobs: Vec<_> =
        open.iter().filter(|request| is_watched(session, link, request)).filter_map(job).collect();
    // Those that have no preview go before those whose preview may have aged.
    jobs.sort_by_key(|job| !job.shown.is_empty());
    jobs
}

/// Works out the previews that may have changed, and writes those that have. What is left when
/// `out_of_time` says so is taken up by the next round.
pub(super) fn previews(
    session: &Session,
    link: &Link,
    board: &mut Board,
    open: &[MergeRequest],
    out_of_time: &(dyn Fn() -> bool + Sync),
) -> Result<Round> {
    let jobs = due(session, link, board, open);
    fetch::prefetch(session, link, jobs.iter().map(|job| job.request));
    let results =
        concurrently(session, &jobs, |job| (!out_of_time()).then(|| preview(session, link, job)))?;
    let mut round = Round::default();
    for (Job { request, cause, .. }, result) in jobs.into_iter().zip(results) {
        match result {
            Some(Ok((shown, wrote))) => {
                let card = board.card(request.number);
                (card.previewed, card.preview) = (cause, shown);
                if wrote {
                    terminal::note(&format!("previewed {}", request.url));
                    round.written.push(request.url.clone());
                }
            }
            Some(Err(error)) => {
                round.trouble.push(error.context(format!("cannot preview {}", request.url)))
            }
            None => {}
        }
    }
    Ok(round)
}

/// Returns a digest of the preview, and whether the comment had to be written.
fn preview(session: &Session, link: &Link, job: &Job<'_>) -> Result<(String, bool)> {
    let Reading::Offer(offer) = fetch::read(session, link, job.request)? else {
        return Ok((job.shown.clone(), false));
    };
    let body = OfferPreview::of(session, &offer)?.body();
    let number = job.request.number;
    let shown = digest(&body.text(""));
    if shown == job.shown {
        return Ok((shown, false));
    }
    // The list may be old, and the preview of another head must not replace that of the present one.
    let current = link.forge.request(number)?.filter(|fresh| fresh.state == MergeState::Open);
    match current {
        Some(fresh) if fresh.head == job.request.head => {
            Ok((shown, mr_comment::show_preview(link, &session.world().config, number, &body)?))
        }
        Some(fresh) => preview(
            session,
            link,
            &Job { request: &fresh, cause: String::new(), shown: job.shown.clone() },
        ),
        None => Ok((job.shown.clone(), false)),
    }
}
