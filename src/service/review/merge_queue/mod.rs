//! The engine's side of the forge: it reads stops and commands, and offers approved MRs to the
//! planner.

mod answers;
mod merge;
mod publish;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::poll::PollResult;
use super::poll_cache::PollCache;
use super::reverts::Reverts;
use super::{ForgeClient, fetch, poll, reverts};
use crate::error::{Error, Result};
use crate::forge::Forge;
use crate::git::Oid;
use crate::report::{comment, terminal};
use crate::rollout::review;
use crate::rollout::review::candidate::{Candidate, MrContents};
use crate::rollout::review::{Content, Hold, MergeRequest};
use crate::service::Session;
use crate::state::{Change, ChangeId, Transaction, World};

/// An MR that could not be merged is left alone for this long, unless it is pushed to.
const REST: Duration = Duration::from_secs(300);

/// What the engine is to do after a visit to the forge.
pub enum AfterPoll {
    Commit(Box<Transaction>),
    /// Push what is drafted, and then plan again.
    Push,
    /// Something has changed: plan again.
    Plan,
}

pub struct MergeQueue {
    client: ForgeClient,
    cache: PollCache,
    open: Vec<MergeRequest>,
    ready: BTreeMap<u64, QueuedRequest>,
    reverts: Reverts,
    /// The heads that were turned away, and when and why.
    resting: BTreeMap<u64, (String, Instant, Hold)>,
    /// The MRs that looked like stops and have been examined, at their heads.
    stops_seen: BTreeSet<(u64, String)>,
    polled: Option<Instant>,
    /// When the open MRs were last listed, and whose comments have been read since.
    listed: Option<Instant>,
    heard: BTreeSet<ChangeId>,
    unheard: BTreeSet<ChangeId>,
    /// The forge has just been read, and the engine has yet to act on it.
    fresh: bool,
    published: Option<Instant>,
    previewed: Option<Instant>,
    /// The last thing that went wrong with a single MR.
    pub trouble: Option<Error>,
}

/// An MR that may merge at its turn.
struct QueuedRequest {
    request: MergeRequest,
    /// What it offers to main at that commit; nothing, if it is invalid there.
    read: Option<(Oid, Option<Candidate>)>,
}

fn older_than(time: Option<Instant>, age: Duration) -> bool {
    time.is_none_or(|time| time.elapsed() >= age)
}

impl MergeQueue {
    /// Opens, replaces or closes the merge queue, to fit the config on main.
    pub fn keep(queue: &mut Option<Self>, session: &Session) -> Result<()> {
        if queue.as_ref().map(|queue| &queue.client.config) != session.world().config.forge.as_ref()
        {
            *queue =
                ForgeClient::open(session)?.map(|client| Self::new(session, client)).transpose()?;
        }
        Ok(())
    }

    fn new(session: &Session, client: ForgeClient) -> Result<Self> {
        Ok(Self {
            client,
            cache: PollCache::load(session, "engine")?,
            open: Vec::new(),
            ready: BTreeMap::new(),
            reverts: Vec::new(),
            resting: BTreeMap::new(),
            stops_seen: BTreeSet::new(),
            polled: None,
            listed: None,
            heard: BTreeSet::new(),
            unheard: BTreeSet::new(),
            fresh: false,
            published: None,
            previewed: None,
            trouble: None,
        })
    }

    /// The MRs that are resting, each with its head and the reason.
    pub fn turned_away(&self) -> impl Iterator<Item = (u64, &str, &Hold)> {
        self.resting.iter().map(|(number, (head, _, why))| (*number, head.as_str(), why))
    }

    /// The next turn reads the forge, however lately it has been read.
    pub fn poll_soon(&mut self) {
        (self.polled, self.fresh) = (None, false);
    }

    /// Where pipeline stages run.
    pub fn forge(&self) -> Arc<dyn Forge> {
        self.client.forge.clone()
    }

    /// Main, with the MRs that may merge in its queue.
    pub fn offered(&mut self, session: &Session) -> World {
        let (mut world, tip) = (reverts::added_to(session.world(), &self.reverts), session.tip());
        for number in Vec::from_iter(self.ready.keys().copied()) {
            let stale = self
                .ready
                .get(&number)
                .filter(|request| request.read.as_ref().is_none_or(|(at, _)| *at != tip));
            if let Some(request) = stale.map(|request| request.request.clone()) {
                let candidate = self.read(session, &request);
                self.ready.insert(number, QueuedRequest { request, read: Some((tip, candidate)) });
            }
            if let Some((_, Some(candidate))) =
                self.ready.get(&number).and_then(|request| request.read.as_ref())
            {
                world = candidate.added_to(&world);
            }
        }
        world
    }

    pub fn is_open(&self, number: u64) -> bool {
        self.open.iter().any(|request| request.number == number)
    }

    /// The MRs that ringctl has opened, and that wait for a review.
    pub fn unapproved(&self) -> impl Iterator<Item = &MergeRequest> {
        self.open.iter().filter(|request| {
            request.branch.starts_with("ringctl/")
                && !(request.draft || request.from_fork)
                && self.cache.is_unapproved(request.number)
        })
    }

    /// Main with an open MR in its queue, and that MR's change.
    pub fn as_if_queued(
        &self,
        session: &Session,
        request: &MergeRequest,
    ) -> Option<(World, Arc<Change>)> {
        let Ok(MrContents::Offer(candidate)) = fetch::read(session, &self.client, request) else {
            return None;
        };
        let world = candidate.added_to(session.world());
        let is_its_own = |change: &&Arc<Change>| {
            change.progress.review.as_ref().is_some_and(|review| review.number == request.number)
        };
        let change = world.changes.values().find(is_its_own)?.clone();
        Some((world, change))
    }

    fn read(&mut self, session: &Session, request: &MergeRequest) -> Option<Candidate> {
        match fetch::read(session, &self.client, request) {
            // A stop that can do nothing is merged all the same, so that its author is told why.
            Ok(MrContents::Offer(candidate)) => {
                match candidate.found.errors.first().filter(|_| candidate.content != Content::Stop)
                {
                    None => return Some(*candidate),
                    Some(error) => self.say(request, &Hold::Invalid(error.to_string())),
                }
            }
            Ok(MrContents::Landed | MrContents::Nothing) => {}
            Err(error) => self.note_trouble(error.context(&request.url)),
        }
        None
    }

    /// Reads what must be known before the changes in `acting` move, and the rest of the forge
    /// at each interval. `None`: the plan holds. `looked` is when main was last read.
    pub fn attend(
        &mut self,
        session: &Session,
        acting: &[ChangeId],
        looked: Instant,
    ) -> Result<Option<AfterPoll>> {
        let after_poll = self.read_news(session, acting, looked);
        self.fresh = matches!(after_poll, Ok(Some(_)));
        after_poll
    }

    fn read_news(
        &mut self,
        session: &Session,
        acting: &[ChangeId],
        looked: Instant,
    ) -> Result<Option<AfterPoll>> {
        let world = session.world();
        // A poll writes to the forge, so it must not go by what may never be pushed.
        let is_due = older_than(self.polled, world.config.engine.interval.std());
        if !self.fresh && is_due && !session.has_drafts() {
            self.poll(session)?;
            return Ok(Some(AfterPoll::Plan));
        }
        let behind = self.listed.is_none_or(|listed| listed < looked);
        if !self.fresh && !acting.is_empty() && behind && self.read_stops(session)? {
            return Ok(Some(AfterPoll::Plan));
        }
        self.unheard.extend(acting.iter().filter(|id| !self.heard.contains(*id)).cloned());
        while let Some(id) = self.unheard.first().cloned() {
            if let Some(change) = world.find(&id)?.filter(|change| !change.is_unmerged())
                && let Some(review) = &change.progress.review
            {
                let (comments, people) =
                    self.client.commands(review.number, &change.progress.comments)?;
                let world = reverts::added_to(world, &self.reverts);
                match review::answer(&world, &id, &comments, &people, Timestamp::now())? {
                    Some(review::Reaction::Commit(tx)) => return Ok(Some(AfterPoll::Commit(tx))),
                    // The revert's branch must start from a commit that main has.
                    Some(review::Reaction::Revert(_)) if session.has_drafts() => {
                        return Ok(Some(AfterPoll::Push));
                    }
                    Some(review::Reaction::Revert(asked)) => {
                        let tx = self.open_revert(session, &world, &asked)?;
                        return Ok(Some(AfterPoll::Commit(Box::new(tx))));
                    }
                    None => {}
                }
                self.heard.insert(id.clone());
            }
            self.unheard.remove(&id);
        }
        Ok(None)
    }

    /// Lists the open MRs, and tells whether a new stop or revert is among them. A stop that cannot
    /// be examined is an error, as nothing may start past it.
    fn read_stops(&mut self, session: &Session) -> Result<bool> {
        let asked = Instant::now();
        self.open = self.client.forge.open_requests(&self.client.main)?;
        let reverts = reverts::among(session, &self.client, &self.open);
        let mut found = reverts != self.reverts;
        self.reverts = reverts;
        for request in self.open.clone().iter().filter(|request| poll::looks_like_a_stop(request)) {
            let key = (request.number, request.head.clone());
            if !self.stops_seen.contains(&key) {
                match poll::examine(session, &self.client, request.number) {
                    // Anyone can open an MR from a fork, and must not halt the engine that way.
                    Err(error) if request.from_fork => {
                        self.note_trouble(error.context(&request.url))
                    }
                    finding => found |= self.take(request.number, finding?),
                }
                self.stops_seen.insert(key);
            }
        }
        self.listed = Some(asked);
        self.heard.clear();
        Ok(found)
    }

    fn poll(&mut self, session: &Session) -> Result<()> {
        let world = session.world();
        self.client.forget_people();
        self.read_stops(session)?;
        let mut open = self.open.clone();
        if let Some(base) =
            world.config.planner.base.as_ref().filter(|base| **base != self.client.main)
        {
            open.extend(self.client.forge.open_requests(base)?);
        }
        let is_open = |number: &u64| open.iter().any(|request| request.number == *number);
        self.ready.retain(|number, _| is_open(number));
        self.stops_seen.retain(|(number, _)| is_open(number));
        self.resting.retain(|_, (_, since, _)| since.elapsed() < REST);
        self.cache.keep_only(&open);
        let at_hand =
            |number| self.ready.contains_key(&number) || self.resting.contains_key(&number);
        for (number, finding) in
            poll::poll(session, &self.client, &mut self.cache, &open, &at_hand)?
        {
            match finding {
                Ok(finding) => drop(self.take(number, finding)),
                Err(error) => self.note_trouble(error),
            }
        }
        self.unheard.extend(world.changes.keys().cloned());
        self.answer_open(session)?;
        self.describe_open(session);
        self.hear_ended(world).unwrap_or_else(|error| self.note_trouble(error));
        (self.open, self.polled) = (open, Some(Instant::now()));
        Ok(())
    }

    /// Tells whether the MR has joined those that may merge.
    fn take(&mut self, number: u64, finding: PollResult) -> bool {
        poll::note(&mut self.cache, number, &finding);
        let known = self.ready.remove(&number);
        match finding {
            PollResult::Ready(request)
                if self.resting.get(&number).is_none_or(|(head, ..)| *head != request.head) =>
            {
                let read = known
                    .filter(|known| known.request.head == request.head)
                    .and_then(|known| known.read);
                self.ready.insert(number, QueuedRequest { request: *request, read });
                return true;
            }
            PollResult::Held { hold: Some(hold), .. } if !hold.goes_without_saying() => {
                let url = self
                    .open
                    .iter()
                    .find(|request| request.number == number)
                    .map(|request| &request.url);
                url.inspect(|url| terminal::note_once(&format!("{url} {hold}")));
            }
            PollResult::Landed => {
                self.client.forge.close(number).unwrap_or_else(|error| self.note_trouble(error))
            }
            PollResult::Ready(_) | PollResult::Held { .. } => {}
        }
        false
    }

    /// Takes an MR out of the queue for a while, so that it holds up no other.
    fn rest(&mut self, request: &MergeRequest, why: &Hold) {
        self.ready.remove(&request.number);
        self.resting.insert(request.number, (request.head.clone(), Instant::now(), why.clone()));
        self.say(request, why);
    }

    /// It is not what it was taken for, so the open MRs are polled again at once.
    fn reconsider(&mut self, number: u64) {
        self.ready.remove(&number);
        self.cache.forget(number);
        self.polled = None;
    }

    /// It is merged.
    fn drop_request(&mut self, number: u64) {
        self.ready.remove(&number);
        self.open.retain(|request| request.number != number);
    }

    fn say(&mut self, request: &MergeRequest, why: &Hold) {
        terminal::note_once(&format!("{} {why}", request.url));
        self.cache.cached(request.number).status = comment::hold(&why.to_string());
    }

    fn note_trouble(&mut self, error: Error) {
        terminal::warn_once(&error);
        self.trouble = Some(error);
    }
}
