//! Merging an MR at its turn, and finding the MR behind an intent that is on main unrecorded.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{AfterPoll, MergeQueue};
use crate::error::Result;
use crate::fleet::files::Files;
use crate::forge::{MergeAnswer, markdown};
use crate::git::Snapshot;
use crate::process::Cancel;
use crate::report::terminal;
use crate::rollout::plan::event::{Event, Merged};
use crate::rollout::record::record;
use crate::rollout::review::candidate::MrContents;
use crate::rollout::review::{Content, Hold, MergeRequest, MergeState, Mergeability, candidate};
use crate::rollout::{review, summary};
use crate::service::Session;
use crate::service::review::client::Consent;
use crate::service::review::fetch::OfferPreview;
use crate::service::review::poll::PollResult;
use crate::service::review::{fetch, mr_comment};
use crate::service::session::SKIP_CI;
use crate::state::{Action, Change, ChangeId, MrRecord, ReviewState, StateFile, World};

/// How long the forge may take over its check for conflicts. A stop has another way in.
const CHECKING: Duration = Duration::from_secs(30);
const CHECKING_A_STOP: Duration = Duration::from_secs(3);
/// A refusal can be a race on the forge's side, and an error can hide a merge.
const TRIES: u32 = 3;

/// What a fresh look says about merging one head.
enum Clearance {
    Go(MergeRequest, Consent),
    MergedAlready(MergeRequest),
    No,
}

fn commit(world: &World, event: Event) -> Result<AfterPoll> {
    Ok(AfterPoll::Commit(Box::new(record(world, event, Timestamp::now())?)))
}

impl MergeQueue {
    /// Whether an ordinary MR is still fit to be recorded as about to merge.
    pub fn clears(&mut self, session: &Session, change: &Change, stop: &Cancel) -> Result<bool> {
        Ok(self.is_valid(session, change)?
            && matches!(self.clearance(session, change, stop)?, Clearance::Go(..)))
    }

    /// `world` has the offers. The head that was offered is the only one that can be merged.
    pub fn merge(
        &mut self,
        session: &mut Session,
        world: &World,
        id: &ChangeId,
        stop: &Cancel,
    ) -> Result<AfterPoll> {
        let change = world.change(id)?;
        let recorded = change.review_state() == Some(ReviewState::Merging);
        if !recorded && !change.action().is_stop() && !self.is_valid(session, &change)? {
            return Ok(AfterPoll::Plan);
        }
        let title = format!("Merge {id}: {}", summary::of(&world.config, change.action()));
        let mut title = markdown::inert(&console::truncate_str(&title, 200, "…"));
        // Any other MR brings main only an intent.
        if !matches!(change.action(), Action::Merge(_)) {
            title = format!("{title} {SKIP_CI}");
        }
        for tried in 0..=TRIES {
            let (request, consent) = match self.clearance(session, &change, stop)? {
                Clearance::Go(request, consent) => (request, consent),
                Clearance::MergedAlready(request) => {
                    let consent = self.client.consent(
                        &request,
                        candidate::content(world, &change.intent),
                        &change.intent.author,
                    )?;
                    return self.merged(session, id, &request, &consent);
                }
                Clearance::No => break,
            };
            let refusal = match self.client.forge.merge(&request, &title) {
                Ok(MergeAnswer::Done) => return self.merged(session, id, &request, &consent),
                Ok(MergeAnswer::Declined(why)) => why,
                Err(error) => error.message,
            };
            if tried == TRIES
                || change.action().is_stop()
                || !stop.sleep(Duration::from_millis(250 << tried))
            {
                // After the last try too, only the forge can tell whether it went through.
                if self
                    .client
                    .forge
                    .request(request.number)?
                    .is_some_and(|now| now.state == MergeState::Merged)
                {
                    return self.merged(session, id, &request, &consent);
                }
                // The forge's own rules, such as required CI, must not hold up a stop. It is
                // committed without the MR, which the next poll closes.
                if change.action().is_stop() {
                    self.reconsider(request.number);
                    let merged = self.facts(&request, &consent);
                    return commit(world, Event::Merged { change: id.clone(), merged });
                }
                self.rest(&request, &Hold::Forge(refusal));
                break;
            }
        }
        if recorded && !stop.is_cancelled() {
            return commit(session.world(), Event::MergeAbandoned { change: id.clone() });
        }
        Ok(AfterPoll::Plan)
    }

    /// Previews it against main as it is now, and leaves that preview on the MR.
    fn is_valid(&mut self, session: &Session, change: &Change) -> Result<bool> {
        let Some(request) = self.offered_request(change)? else { return Ok(false) };
        let previewed = match fetch::read(session, &self.client, &request) {
            Ok(MrContents::Offer(candidate)) => OfferPreview::of(session, &candidate),
            Ok(MrContents::Landed | MrContents::Nothing) => {
                self.reconsider(request.number);
                return Ok(false);
            }
            Err(error) => Err(error),
        };
        let fault = match previewed {
            Ok(previewed) => {
                mr_comment::show_preview(
                    &self.client,
                    &session.world().config,
                    request.number,
                    &previewed.body(),
                )
                .map_or_else(|error| terminal::warn_once(&error), drop);
                previewed.preview.errors.into_iter().next()
            }
            Err(error) => {
                self.note_trouble(error.clone().context(&request.url));
                Some(error)
            }
        };
        fault.as_ref().inspect(|error| self.rest(&request, &Hold::Invalid(error.to_string())));
        Ok(fault.is_none())
    }

    /// The change's MR, unless it has gone or been pushed to since it was offered.
    fn offered_request(&mut self, change: &Change) -> Result<Option<MergeRequest>> {
        let Some(MrRecord { number, head, .. }) = &change.progress.review else { return Ok(None) };
        let request = self.client.forge.request(*number)?;
        let request =
            request.filter(|request| request.head == *head || request.state == MergeState::Merged);
        if request.is_none() {
            self.reconsider(*number);
        }
        Ok(request)
    }

    /// Asks everything again, and waits while the forge checks for conflicts.
    fn clearance(
        &mut self,
        session: &Session,
        change: &Change,
        stop: &Cancel,
    ) -> Result<Clearance> {
        let content = candidate::content(session.world(), &change.intent);
        let start = Instant::now();
        let patience = if content == Content::Stop { CHECKING_A_STOP } else { CHECKING };
        loop {
            let Some(request) = self.offered_request(change)? else { return Ok(Clearance::No) };
            if request.state == MergeState::Merged {
                return Ok(Clearance::MergedAlready(request));
            }
            let patient = start.elapsed() < patience;
            let checking =
                request.state == MergeState::Open && request.mergeability == Mergeability::Checking;
            if !checking || !patient {
                self.client.forget_people();
                let consent = self.client.consent(&request, content, &change.intent.author)?;
                match self.client.hold(session.world(), &request, &consent)? {
                    None => return Ok(Clearance::Go(request, consent)),
                    Some(Hold::Checking) if patient => {}
                    Some(Hold::Checking) => {
                        self.rest(&request, &Hold::Checking);
                        return Ok(Clearance::No);
                    }
                    hold => {
                        self.take(request.number, PollResult::Held { hold, approved: true });
                        return Ok(Clearance::No);
                    }
                }
            }
            if !stop.sleep(
                (start.elapsed() / 2).clamp(Duration::from_millis(50), Duration::from_secs(3)),
            ) {
                return Ok(Clearance::No);
            }
        }
    }

    fn merged(
        &mut self,
        session: &mut Session,
        id: &ChangeId,
        request: &MergeRequest,
        consent: &Consent,
    ) -> Result<AfterPoll> {
        self.drop_request(request.number);
        session.refresh()?;
        if !session.world().changes.contains_key(id) {
            // Git has yet to show the merge. When it does, the intent is adopted.
            return Ok(AfterPoll::Plan);
        }
        self.record_merge(session.world(), id, request, consent)
    }

    fn record_merge(
        &self,
        world: &World,
        id: &ChangeId,
        request: &MergeRequest,
        consent: &Consent,
    ) -> Result<AfterPoll> {
        let event = Event::Merged { change: id.clone(), merged: self.facts(request, consent) };
        let mut tx = record(world, event, Timestamp::now())?;
        if !world.change(id)?.action().is_stop() {
            let (mut comments, people) = self.client.commands(request.number, &BTreeSet::new())?;
            comments.retain(|comment| request.merged_at.is_none_or(|merged| comment.at <= merged));
            let rewritten = review::rewritten(&consent.pushes);
            review::settle_at_the_merge(
                &mut tx,
                id,
                &review::Thread { comments: &comments, people: &people, rewritten },
            )?;
        }
        Ok(AfterPoll::Commit(Box::new(tx)))
    }

    fn facts(&self, request: &MergeRequest, consent: &Consent) -> Merged {
        Merged {
            review: fetch::facts(request).review(ReviewState::Merged),
            opened: request.opened_at,
            author: request.author.login.clone(),
            approvers: consent.approvals.approvers.clone(),
            doubt: review::doubt(
                request,
                &consent.approvals,
                consent.exemption,
                &self.client.config,
            ),
        }
    }

    /// Records an intent that is on main with no progress: the engine was killed after merging
    /// it, or somebody else brought it there. Being merged proves nothing about approval.
    pub fn adopt(&mut self, session: &Session, id: &ChangeId) -> Result<AfterPoll> {
        let world = session.world();
        let change = session.world().change(id)?;
        let path = StateFile::Intent(id.clone()).path(&world.config);
        let mut requests = match change
            .intent
            .branch
            .as_ref()
            .filter(|_| !matches!(change.action(), Action::Merge(_)))
        {
            Some(branch) => self.client.forge.requests_from(branch, &self.client.main)?,
            None => Vec::new(),
        };
        requests.sort_by_key(|request| {
            std::cmp::Reverse((request.state == MergeState::Merged, request.number))
        });
        for listed in requests {
            let Some(request) = self.client.forge.request(listed.number)? else { continue };
            // A forge deletes the heads of old MRs, and those did not bring this intent.
            let Ok(head) = fetch::head(session, &self.client, &request) else { continue };
            if Snapshot::of(&session.repo, head)?.read(&path).ok()
                == Some(world.fleet.files.read(&path)?)
            {
                let consent = self.client.consent(
                    &request,
                    candidate::content(world, &change.intent),
                    &change.intent.author,
                )?;
                self.drop_request(request.number);
                return self.record_merge(world, id, &request, &consent);
            }
        }
        commit(world, Event::Unreviewed { change: id.clone() })
    }
}
