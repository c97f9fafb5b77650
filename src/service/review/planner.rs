//! The planner bot: keeps a preview on each open MR. It needs no right to push.

use super::fetch::OfferPreview;
use super::poll_cache::{PollCache, RequestStatus, concurrently};
use super::{ForgeClient, fetch, mr_comment, poll};
use crate::config::forge::Strategy;
use crate::digest::digest;
use crate::error::{Error, Result};
use crate::process::Cancel;
use crate::report::terminal;
use crate::rollout::review::candidate::MrContents;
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
    let mut cache = PollCache::load(session, "planner")?;
    let mut client = None;
    loop {
        let round = poll(session, &mut client, &mut cache, dry_run, stop);
        if !dry_run {
            cache.save();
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
    client: &mut Option<ForgeClient>,
    cache: &mut PollCache,
    dry_run: bool,
    stop: &Cancel,
) -> Result<Round> {
    let config = &session.world().config;
    if client.as_ref().map(|client| &client.config) != config.forge.as_ref() {
        *client = ForgeClient::open(session)?;
    }
    let client = client.as_ref().ok_or_else(|| {
        Error::usage("the planner needs a forge").hint(format!("add [forge] to {}", config.file))
    })?;
    let mut open =
        client.forge.open_requests(config.planner.base.as_ref().unwrap_or(&client.main))?;
    open.retain(|request| is_watched(session, client, request));
    cache.keep_only(&open);
    let mut trouble = Vec::new();
    if config.planner.strategy != Strategy::Auto {
        client.forget_people();
        let findings = poll::poll(session, client, cache, &open, &|_| true)?;
        trouble.extend(findings.into_iter().filter_map(|(_, finding)| finding.err()));
    }
    let mut round = match dry_run {
        true => Round {
            written: due(session, client, cache, &open)
                .iter()
                .map(|job| job.request.url.clone())
                .collect(),
            trouble: vec![],
        },
        false => previews(session, client, cache, &open, &|| stop.is_cancelled())?,
    };
    round.trouble.extend(trouble);
    Ok(round)
}

pub(super) fn is_watched(session: &Session, client: &ForgeClient, request: &MergeRequest) -> bool {
    let planner = &session.world().config.planner;
    request.base == *planner.base.as_ref().unwrap_or(&client.main)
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
    client: &ForgeClient,
    cache: &mut PollCache,
    open: &'a [MergeRequest],
) -> Vec<Job<'a>> {
    let strategy = session.world().config.planner.strategy;
    let job = |request: &'a MergeRequest| {
        let cached = cache.cached(request.number);
        let (cause, shown) = match strategy {
            Strategy::Manual => (cached.wish?.to_string(), String::new()),
            Strategy::Approved if cached.standing == RequestStatus::Unapproved => return None,
            _ => (
                digest(&format!("{} {} {}", request.head, session.tip(), request.title)),
                cached.preview.clone(),
            ),
        };
        (cause != cached.previewed).then_some(Job { request, cause, shown })
    };
    let mut jobs: Vec<_> = open
        .iter()
        .filter(|request| is_watched(session, client, request))
        .filter_map(job)
        .collect();
    // Those that have no preview go before those whose preview may have aged.
    jobs.sort_by_key(|job| !job.shown.is_empty());
    jobs
}

/// Works out the previews that may have changed, and writes those that have. What is left when
/// `out_of_time` says so is taken up by the next round.
pub(super) fn previews(
    session: &Session,
    client: &ForgeClient,
    cache: &mut PollCache,
    open: &[MergeRequest],
    out_of_time: &(dyn Fn() -> bool + Sync),
) -> Result<Round> {
    let jobs = due(session, client, cache, open);
    fetch::prefetch(session, client, jobs.iter().map(|job| job.request));
    let results = concurrently(session, &jobs, |job| {
        (!out_of_time()).then(|| preview(session, client, job))
    })?;
    let mut round = Round::default();
    for (Job { request, cause, .. }, result) in jobs.into_iter().zip(results) {
        match result {
            Some(Ok((shown, wrote))) => {
                let cached = cache.cached(request.number);
                (cached.previewed, cached.preview) = (cause, shown);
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
fn preview(session: &Session, client: &ForgeClient, job: &Job<'_>) -> Result<(String, bool)> {
    let MrContents::Offer(candidate) = fetch::read(session, client, job.request)? else {
        return Ok((job.shown.clone(), false));
    };
    let body = OfferPreview::of(session, &candidate)?.body();
    let number = job.request.number;
    let shown = digest(&body.text(""));
    if shown == job.shown {
        return Ok((shown, false));
    }
    // The list may be old, and the preview of another head must not replace that of the present one.
    let current = client.forge.request(number)?.filter(|fresh| fresh.state == MergeState::Open);
    match current {
        Some(fresh) if fresh.head == job.request.head => {
            Ok((shown, mr_comment::show_preview(client, &session.world().config, number, &body)?))
        }
        Some(fresh) => preview(
            session,
            client,
            &Job { request: &fresh, cause: String::new(), shown: job.shown.clone() },
        ),
        None => Ok((job.shown.clone(), false)),
    }
}
