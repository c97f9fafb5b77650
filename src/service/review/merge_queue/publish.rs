//! Tells each MR where it stands.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{MergeQueue, older_than};
use crate::digest::digest;
use crate::report::change::ChangeReport;
use crate::report::waiting::WaitingReport;
use crate::report::{comment, terminal};
use crate::rollout::plan::act::Plan;
use crate::rollout::query::advice;
use crate::rollout::query::outlook::Outlook;
use crate::service::Session;
use crate::service::review::poll_cache::RequestStatus;
use crate::service::review::{mr_comment, planner};
use crate::state::{Action, ChangeId, World};

/// While the engine has other work, previews get this much of each round.
const PREVIEW_TIME: Duration = Duration::from_secs(5);

/// While stages run, comments are rewritten no more often than this.
const PUBLISH_EVERY: Duration = Duration::from_secs(2);

impl MergeQueue {
    /// Follows a change from now on, so that its comment is final even if it ends at once.
    pub fn follow(&mut self, id: &ChangeId) {
        self.cache.shown.entry(id.clone()).or_default();
    }

    /// Brings the comments up to date. `world` has the offers, and `last` says that the engine is
    /// about to exit. Returns true if the MRs should be polled again, having been written to.
    pub fn publish(
        &mut self,
        session: &Session,
        world: &World,
        plan: &Plan,
        busy: bool,
        last: bool,
    ) -> bool {
        if busy && !older_than(self.published, PUBLISH_EVERY) {
            return false;
        }
        self.show_progress(world, plan);
        let (start, mut wrote) = (Instant::now(), false);
        if last || older_than(self.previewed, world.config.planner.interval.std()) {
            let out_of_time = || !last && start.elapsed() > PREVIEW_TIME;
            match planner::previews(
                session,
                &self.client,
                &mut self.cache,
                &self.open,
                &out_of_time,
            ) {
                Ok(round) => {
                    wrote = !round.written.is_empty();
                    round.trouble.into_iter().for_each(|error| self.note_trouble(error));
                }
                Err(error) => self.note_trouble(error),
            }
            self.previewed = Some(Instant::now());
        }
        self.show_holds(world, plan);
        self.cache.save();
        self.published = Some(Instant::now());
        // A comment makes an MR look changed. Taking that in now keeps the next run's poll idle.
        self.polled.take_if(|_| wrote && last).is_some()
    }

    fn show_progress(&mut self, world: &World, plan: &Plan) {
        world.changes.keys().for_each(|id| self.follow(id));
        // A revert is news on the MR of what it takes back, even if that change ended long ago.
        let followed = self.cache.shown.keys().filter_map(|id| world.change(id).ok());
        for change in Vec::from_iter(followed.filter(|change| !change.is_unmerged())) {
            if let Action::Revert(revert) = change.action() {
                self.follow(&revert.of);
            }
        }
        let outlook = Outlook::planned(world, plan.clone(), Timestamp::now());
        for (id, shown) in self.cache.shown.clone() {
            let change = world.find(&id).ok().flatten().filter(|change| !change.is_unmerged());
            let Some((review, change)) =
                change.and_then(|change| Some((change.progress.review.clone()?, change)))
            else {
                self.cache.shown.remove(&id);
                continue;
            };
            let report = ChangeReport::new(world, &change, plan, Timestamp::now());
            let heading = comment::heading(&report.summary);
            let advice = change
                .progress
                .ended
                .is_none()
                .then(|| advice::for_change(&outlook, &change))
                .flatten();
            let status = comment::progress(world, &report, advice.as_ref());
            if digest(&status) != shown
                && let Err(error) = mr_comment::show_progress(
                    &self.client,
                    &world.config,
                    review.number,
                    &heading,
                    &status,
                )
            {
                terminal::warn_once(&error.context(format!("cannot comment on {}", review.url)));
                continue;
            }
            match change.progress.ended.is_some() && world.reverting(&change).is_none() {
                true => self.cache.shown.remove(&id),
                false => self.cache.shown.insert(id, digest(&status)),
            };
        }
    }

    fn show_holds(&mut self, world: &World, plan: &Plan) {
        for change in world.changes.values().filter(|change| change.is_unmerged()) {
            if let Some((review, waiting)) =
                change.progress.review.as_ref().zip(plan.waiting.get(&change.id))
            {
                let detail = WaitingReport::new(world, change, waiting, Timestamp::now()).detail;
                terminal::note_once(&format!("{} waits for its turn: {detail}", review.url));
                let cached = self.cache.cached(review.number);
                cached.standing = RequestStatus::Ready;
                cached.status = comment::queued(&detail);
            }
        }
        for request in &self.open {
            let cached = self.cache.cached(request.number);
            let status = format!("{}\n\n{}", cached.status, cached.answers).trim().to_owned();
            // An answer cannot wait for a preview to start the comment.
            let heading = (!cached.answers.is_empty()).then(|| comment::heading(&request.title));
            if status != cached.status_shown {
                match mr_comment::show_status(
                    &self.client,
                    &world.config,
                    request.number,
                    heading.as_deref(),
                    &status,
                ) {
                    Ok(_) => cached.status_shown = status,
                    Err(error) => terminal::warn_once(
                        &error.context(format!("cannot comment on {}", request.url)),
                    ),
                }
            }
        }
    }
}
