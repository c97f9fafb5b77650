//! What is remembered of open MRs between polls, so that an idle poll costs a few calls.
//!
//! It only ever says what can be skipped. Losing it costs calls, and nothing in it permits a merge.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::digest::digest;
use crate::disk;
use crate::error::{Error, Result};
use crate::rollout::review::MergeRequest;
use crate::service::Session;
use crate::state::ChangeId;

/// A list does not show everything that happens, so each poll also looks again at a few MRs:
/// the most recently active, those that wait for CI, and those that it has not looked at for longest.
const RECENT: usize = 2;
const HELD: usize = 8;
const OLDEST: usize = 2;

#[derive(Default, Serialize, Deserialize)]
pub struct PollCache {
    #[serde(skip)]
    path: PathBuf,
    round: u64,
    cards: BTreeMap<u64, CachedRequest>,
    /// For each merged change whose comment is not final: a digest of the progress shown.
    pub shown: BTreeMap<ChangeId, String>,
    /// How the list showed each recently merged MR when its comments were last read.
    pub merged: BTreeMap<u64, String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct CachedRequest {
    /// How the list showed it when it was last looked at, and in which round.
    stamp: String,
    round: u64,
    pub standing: RequestStatus,
    /// The last comment that asked for a preview.
    pub wish: Option<u64>,
    /// What its preview was last worked out from, and a digest of the result.
    pub previewed: String,
    pub preview: String,
    /// What should be said about why it is not merged, and what has been.
    pub status: String,
    pub status_shown: String,
    /// The answers to its commands, and what they were last worked out from.
    pub answers: String,
    pub answered: String,
    /// The head and the description that were last compared.
    pub described: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RequestStatus {
    #[default]
    Unapproved,
    /// Approved, and held by something that can pass without a trace in the list.
    Held,
    Ready,
}

impl PollCache {
    pub fn load(session: &Session, owner: &str) -> Result<Self> {
        let name = format!("{owner}-{}.json", &digest(session.world().config.state_dir())[..8]);
        let path = match std::env::var_os("RINGCTL_CACHE_DIR") {
            Some(folder) => PathBuf::from(folder).join(name),
            None => session.repo.private(&format!("cache/{name}"))?,
        };
        let known: Option<Self> =
            std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Ok(Self { path, ..known.unwrap_or_default() })
    }

    /// A cache that cannot be saved only makes the next process ask more.
    pub fn save(&self) {
        serde_json::to_vec(self).map(|bytes| disk::write(&self.path, bytes)).ok();
    }

    pub fn cached(&mut self, number: u64) -> &mut CachedRequest {
        self.cards.entry(number).or_default()
    }

    /// Whether the last look at it has found too few approvals.
    pub fn is_unapproved(&self, number: u64) -> bool {
        let cached = self.cards.get(&number).filter(|cached| !cached.stamp.is_empty());
        cached.is_some_and(|cached| cached.standing == RequestStatus::Unapproved)
    }

    pub fn keep_only(&mut self, open: &[MergeRequest]) {
        let numbers: BTreeSet<u64> = open.iter().map(|request| request.number).collect();
        self.cards.retain(|number, _| numbers.contains(number));
    }

    /// Starts a round. `rules` is the config that standings depend on; `at_hand` has the MRs that
    /// were found ready by this process.
    pub fn due(
        &mut self,
        open: &[MergeRequest],
        rules: &str,
        at_hand: &dyn Fn(u64) -> bool,
    ) -> Vec<MergeRequest> {
        self.round += 1;
        let (mut due, mut quiet) = (Vec::new(), Vec::new());
        for request in open {
            let stamp = stamp(request, rules);
            let cached = self.cached(request.number);
            let changed = std::mem::replace(&mut cached.stamp, stamp.clone()) != stamp;
            if changed || cached.standing == RequestStatus::Ready && !at_hand(request.number) {
                due.push(request.clone());
            } else {
                quiet.push((request, cached.round, cached.standing));
            }
        }
        quiet.sort_by_key(|(request, ..)| Reverse(request.updated_at));
        let mut again: Vec<_> = quiet.drain(..quiet.len().min(RECENT)).collect();
        quiet.sort_by_key(|(_, round, _)| *round);
        let (held, rest): (Vec<_>, Vec<_>) =
            quiet.into_iter().partition(|(.., standing)| *standing == RequestStatus::Held);
        again.extend(held.into_iter().take(HELD).chain(rest.into_iter().take(OLDEST)));
        due.extend(again.into_iter().map(|(request, ..)| request.clone()));
        let round = self.round;
        due.iter().for_each(|request| self.cached(request.number).round = round);
        due
    }

    /// The look at this MR failed, so the next round takes it again.
    pub fn forget(&mut self, number: u64) {
        self.cached(number).stamp.clear();
    }
}

/// Changes whenever the list shows that something has happened to the MR, or `context` changes.
pub fn stamp(request: &MergeRequest, context: &str) -> String {
    let MergeRequest { head, updated_at, comments, draft, base, .. } = request;
    digest(&format!("{head} {updated_at} {comments:?} {draft} {base} {context}"))[..16].to_owned()
}

/// `items.iter().map(work)`, as many at once as `[planner]` allows.
pub fn concurrently<T: Sync, R: Send>(
    session: &Session,
    items: &[T],
    work: impl Fn(&T) -> R + Sync + Send,
) -> Result<Vec<R>> {
    let threads = session.world().config.planner.concurrency.get().min(items.len()).max(1);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool.map_err(|cause| Error::external(format!("cannot start threads: {cause}")))?;
    Ok(pool.install(|| items.par_iter().with_max_len(1).map(work).collect()))
}
