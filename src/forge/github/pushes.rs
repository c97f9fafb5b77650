//! Who pushed to a pull request's branch, and when its diff last changed.

use jiff::Timestamp;
use serde::Deserialize;

use super::GitHub;
use crate::error::Result;
use crate::forge::pulls::{self, PullUser};
use crate::rollout::review::{HeadSince, MergeRequest, PushRecord, Pushes};

#[derive(Deserialize)]
struct Event {
    event: Option<String>,
    actor: Option<PullUser>,
    created_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Activity {
    after: String,
    actor: Option<PullUser>,
    activity_type: String,
    timestamp: Option<Timestamp>,
}

impl GitHub {
    /// A force-push and "Update branch" can both move an old review to the new head, so any push
    /// since the opening dates the head.
    pub(super) fn pushes_to(&self, request: &MergeRequest) -> Result<Pushes> {
        let mut events: Vec<Event> =
            self.repo.at(format!("issues/{}/timeline", request.number)).list()?;
        let is = |event: &Event, kind: &str| event.event.as_deref() == Some(kind);
        events.retain(|event| is(event, "head_ref_force_pushed") || is(event, "base_ref_changed"));
        let pushes = self.activity(request)?;
        let record = match pushes.iter().any(|push| push.after == request.head) {
            true => PushRecord::Complete,
            false if request.from_fork && pushes.is_empty() => PushRecord::Partial,
            false => PushRecord::Behind,
        };
        let last = pushes.iter().filter_map(|push| push.timestamp).max();
        let since_opening = last.filter(|last| *last > request.opened_at);
        let since = events.iter().filter_map(|event| event.created_at).chain(since_opening).max();
        let head_since = match record {
            PushRecord::Behind if !pushes.is_empty() => HeadSince::Unknown,
            _ => since.map_or(HeadSince::Always, HeadSince::Time),
        };
        let forced = events.into_iter().filter(|event| is(event, "head_ref_force_pushed"));
        let actors = pushes.into_iter().map(|push| push.actor);
        let by = actors.chain(forced.filter_map(|event| event.actor).map(Some));
        Ok(Pushes { by: by.map(pulls::user).collect(), last, head_since, record })
    }

    /// The pushes that made the branch what it is, newest first. A fork may not show its own.
    fn activity(&self, request: &MergeRequest) -> Result<Vec<Activity>> {
        let branch = format!("refs/heads/{}", request.branch);
        let mut pushes: Vec<Activity> = if request.from_fork {
            let fork = self.pulls.get(request.number)?.and_then(|pull| pull.head.repo?.full_name);
            let Some(fork) = fork else { return Ok(Vec::new()) };
            let activity = self.root.at("repos").at(fork).at("activity").query("ref", branch);
            activity.peek_list(None)?.unwrap_or_default()
        } else {
            self.repo.at("activity").query("ref", branch).list()?
        };
        pushes.retain(|push| push.activity_type != "branch_deletion");
        // A branch's name is used again. ringctl starts its own afresh with the one push.
        let starts_afresh = |push: &Activity| {
            push.timestamp.is_some_and(|at| at <= request.opened_at)
                && (push.activity_type == "branch_creation"
                    || request.branch.starts_with("ringctl/"))
        };
        if let Some(first) = pushes.iter().position(starts_afresh) {
            pushes.truncate(first + 1);
        }
        Ok(pushes)
    }
}
