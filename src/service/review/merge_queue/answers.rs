//! Looks after the MRs that are not under way: answers commands on open ones and on those whose
//! change has ended, and keeps each description true to its intent.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::MergeQueue;
use crate::digest::digest;
use crate::error::{Error, Result};
use crate::report::{comment, terminal};
use crate::rollout::review;
use crate::rollout::review::MergeRequest;
use crate::rollout::review::candidate::MrContents;
use crate::service::Session;
use crate::service::review::poll_cache::{concurrently, stamp};
use crate::service::review::propose::{self, Proposed};
use crate::service::review::{ForgeClient, description, fetch, planner, poll, reverts};
use crate::state::{ChangeId, Transaction, World};

impl MergeQueue {
    /// Reads the comments of each open MR that has changed, and of the one that changed last: a
    /// second comment within the same second may leave no trace in the list.
    pub(super) fn answer_open(&mut self, session: &Session) -> Result<()> {
        let latest =
            self.open.iter().max_by_key(|request| request.updated_at).map(|request| request.number);
        let mut due = Vec::new();
        for request in &self.open {
            let cached = self.cache.cached(request.number);
            // What a promotion will do depends on main.
            let main =
                if cached.answers.is_empty() { String::new() } else { session.tip().to_string() };
            let stamp = stamp(request, &main);
            if cached.answered != stamp || latest == Some(request.number) {
                due.push((request.clone(), stamp));
            }
        }
        let client = &self.client;
        let found = concurrently(session, &due, |(request, _)| answers(session, client, request))?;
        for ((request, stamp), answers) in due.into_iter().zip(found) {
            match answers {
                Ok(answers) => {
                    let cached = self.cache.cached(request.number);
                    (cached.answers, cached.answered) = (answers, stamp);
                }
                Err(error) => self.note_trouble(error.context(&request.url)),
            }
        }
        Ok(())
    }

    /// Opens the MR of the revert that a comment asks for, and returns the answer to that comment.
    pub(super) fn open_revert(
        &mut self,
        session: &Session,
        world: &World,
        asked: &review::RevertAsked,
    ) -> Result<Transaction> {
        let proposed = propose::open(session, &self.client, &asked.request, &asked.actor, None);
        if let Ok(Proposed { request: Some(request), .. }) = &proposed {
            // A revert is urgent, so it does not wait for the next poll.
            self.open.extend((!self.is_open(request.number)).then(|| request.clone()));
            self.reverts = reverts::among(session, &self.client, &self.open);
            match poll::examine(session, &self.client, request.number) {
                Ok(finding) => drop(self.take(request.number, finding)),
                Err(error) => terminal::warn_once(&error.context(&request.url)),
            }
        }
        let known = || Error::refused("that revert is on main already");
        let opened = proposed.and_then(|proposed| Ok(proposed.request.ok_or_else(known)?.number));
        asked.answer(world, opened, Timestamp::now())
    }

    /// A push can change the intent under a description that was written for the old one.
    pub(super) fn describe_open(&mut self, session: &Session) {
        let compared =
            |request: &MergeRequest| digest(&format!("{} {}", request.head, request.description));
        let mut due = self.open.clone();
        due.retain(|request| {
            request.branch.starts_with("ringctl/")
                && !request.from_fork
                && self.cache.cached(request.number).described != compared(request)
        });
        fetch::prefetch(session, &self.client, due.iter());
        for request in due {
            match describe(session, &self.client, &request) {
                Ok(()) => self.cache.cached(request.number).described = compared(&request),
                Err(error) => terminal::warn_once(&error.context(&request.url)),
            }
        }
    }

    /// Queues the ended changes whose MRs may have a new command.
    pub(super) fn hear_ended(&mut self, world: &World) -> Result<()> {
        let reviews = world.changes.values().filter_map(|change| change.progress.review.as_ref());
        let under_way: BTreeSet<u64> = reviews.map(|review| review.number).collect();
        let mut stamps = BTreeMap::new();
        for request in self.client.forge.recently_merged(&self.client.main)? {
            let (number, stamp) = (request.number, stamp(&request, ""));
            if under_way.contains(&number) {
                continue;
            }
            if self.cache.merged.get(&number) != Some(&stamp)
                && !self.client.command_comments(number)?.is_empty()
            {
                self.unheard.extend(ended_change(world, number)?);
            }
            stamps.insert(number, stamp);
        }
        self.cache.merged = stamps;
        Ok(())
    }
}

fn answers(session: &Session, client: &ForgeClient, request: &MergeRequest) -> Result<String> {
    let (comments, people) = client.commands(request.number, &BTreeSet::new())?;
    if comments.is_empty() {
        return Ok(String::new());
    }
    let MrContents::Offer(candidate) = fetch::read(session, client, request)? else {
        return Ok(String::new());
    };
    let world = candidate.added_to(session.world());
    let previews =
        planner::is_watched(session, client, request).then_some(world.config.planner.strategy);
    let (id, now) = (&candidate.change.id, Timestamp::now());
    let rewritten = review::rewritten(&client.forge.pushes(request)?);
    let thread = review::Thread { comments: &comments, people: &people, rewritten };
    Ok(comment::answers(&review::answers_before_the_merge(&world, id, &thread, previews, now)))
}

fn describe(session: &Session, client: &ForgeClient, request: &MergeRequest) -> Result<()> {
    let MrContents::Offer(candidate) = fetch::read(session, client, request)? else {
        return Ok(());
    };
    let ours = description::of(session.world(), &candidate.change.id, &candidate.change.intent);
    // An MR that cannot be read is not merged, and its comment says why.
    let readable = !candidate.is_ordinary() || candidate.found.errors.is_empty();
    match description::revised(&request.description, &ours) {
        Some(text) if readable && !client.forge.describe(request.number, &text)? => {
            let stale =
                Error::refused("its description is out of date, and this token may not edit it");
            terminal::warn_once(&stale.context(&request.url));
            Ok(())
        }
        _ => Ok(()),
    }
}

/// An id starts with its date, so a recent MR's change is found after a few files.
fn ended_change(world: &World, number: u64) -> Result<Option<ChangeId>> {
    for id in world.history_ids()?.into_iter().rev() {
        let review = world.change(&id).ok().and_then(|change| change.progress.review.clone());
        if review.is_some_and(|review| review.number == number) {
            return Ok(Some(id));
        }
    }
    Ok(None)
}
