//! Reads an MR from git at exactly its head. A forge's own list of files is tied to no commit.

use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;

use super::ForgeClient;
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::report::comment::Body;
use crate::report::diff;
use crate::report::preview::PreviewReport;
use crate::rollout::query::preview;
use crate::rollout::query::previewed::Preview;
use crate::rollout::review::candidate::{Candidate, MergeResult, MrContents, RequestFacts};
use crate::rollout::review::{MergeRequest, candidate};
use crate::service::{Session, validation};
use crate::state::Action;

/// Two fetches at once would fight over a shallow clone's list of boundaries.
static FETCHING: Mutex<()> = Mutex::new(());

pub fn facts(request: &MergeRequest) -> RequestFacts {
    RequestFacts {
        number: request.number,
        url: request.url.clone(),
        head: request.head.clone(),
        title: request.title.clone(),
        author: request.author.login.clone(),
        opened: request.opened_at,
    }
}

/// Fetches many heads in one go. What that misses, [`head`] fetches by itself.
pub fn prefetch<'a>(
    session: &Session,
    client: &ForgeClient,
    requests: impl Iterator<Item = &'a MergeRequest>,
) {
    let missing = requests
        .filter(|request| request.head.parse().is_ok_and(|head| !session.repo.has_commit(head)));
    let refs: Vec<_> = missing.map(|request| client.forge.head_ref(request.number)).collect();
    session.main.fetch_objects(&session.repo, &refs).ok();
}

/// The commit that the forge calls the head, fetched.
pub fn head(session: &Session, client: &ForgeClient, request: &MergeRequest) -> Result<Oid> {
    let unsettled = || {
        Error::external(format!("the forge has yet to take in the last push to {}", request.url))
    };
    let head: Oid = request.head.parse().map_err(|_| unsettled())?;
    let _one_at_a_time = FETCHING.lock().unwrap_or_else(PoisonError::into_inner);
    // The forge's own ref can lag behind the branch, and is deleted in the end.
    for source in [client.forge.head_ref(request.number), request.head.clone()] {
        if !session.repo.has_commit(head) {
            session.main.fetch_objects(&session.repo, &[source]).ok();
        }
    }
    session.repo.has_commit(head).then_some(head).ok_or_else(unsettled)
}

pub fn trial_merge(session: &Session, head: Oid, source: Option<&str>) -> Result<MergeResult> {
    let _one_at_a_time = FETCHING.lock().unwrap_or_else(PoisonError::into_inner);
    let is_document = |path: &str| session.world().config.format_of(path).is_some();
    session.main.trial_merge(&session.repo, session.tip(), head, source, is_document)
}

pub fn read(session: &Session, client: &ForgeClient, request: &MergeRequest) -> Result<MrContents> {
    let source = client.forge.head_ref(request.number);
    let merging = trial_merge(session, head(session, client, request)?, Some(&source))?;
    candidate::read(session.world(), &facts(request), merging, Timestamp::now())
}

/// What the MR would bring to today's main, with what main's validators say.
pub struct OfferPreview {
    pub preview: Preview,
    pub report: PreviewReport,
    pub diff: String,
    pub now: Timestamp,
}

impl OfferPreview {
    pub fn of(session: &Session, candidate: &Candidate) -> Result<Self> {
        let world = candidate.added_to(session.world());
        let now = Timestamp::now();
        let mut preview = preview::preview(&world, &candidate.change.id, now)?;
        candidate.complete(&mut preview);
        let own = candidate.found.files.iter().map(|(_, file)| file.clone());
        let files = if candidate.is_ordinary() { own.collect() } else { preview.files() };
        match candidate.change.action() {
            Action::Merge(merge) => validation::ordinary(session, candidate, merge, &mut preview)?,
            _ => validation::intent(session, &mut preview)?,
        }
        let diff =
            if preview.errors.is_empty() { diff::unified(&world, &files) } else { String::new() };
        Ok(Self { report: PreviewReport::new(&world, &preview, now)?, preview, diff, now })
    }

    pub fn body(&self) -> Body {
        Body::preview(&self.report, &self.diff, self.preview.change.action().is_stop(), self.now)
    }
}
