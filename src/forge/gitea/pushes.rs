//! Who pushed to a pull request's branch.

use jiff::Timestamp;
use serde::Deserialize;

use super::Gitea;
use crate::error::Result;
use crate::forge::pulls::{self, PullUser};
use crate::rollout::review::{HeadSince, MergeRequest, PushRecord, Pushes, User};

/// The body of a push's entry in the timeline.
#[derive(Deserialize)]
struct Push {
    is_force_push: bool,
}

#[derive(Deserialize)]
struct Activity {
    op_type: String,
    act_user: Option<PullUser>,
    ref_name: String,
    created: Timestamp,
}

impl Gitea {
    pub(super) fn pushes_to(&self, request: &MergeRequest) -> Result<Pushes> {
        let mut events = self.timeline(request.number)?;
        let retargeted = events.iter().filter(|event| event.kind == "change_target_branch");
        let since = retargeted.map(|event| event.created_at).max();
        events.retain(|event| event.kind == "pull_push");
        // The head moves at once, and its entry in the timeline follows.
        let complete = events.last().is_some_and(|push| push.body.contains(&request.head));
        let last = events.last().map(|push| push.created_at);
        // A force-push wipes the earlier pushes from the timeline.
        let wiped = events.iter().any(|event| {
            serde_json::from_str::<Push>(&event.body).is_ok_and(|push| push.is_force_push)
        });
        let mut by: Vec<User> = events.into_iter().map(|push| pulls::user(push.user)).collect();
        if wiped && !request.from_fork {
            by.extend(self.pushers_in_the_feed(request)?);
        }
        Ok(Pushes {
            by,
            last,
            head_since: since.map_or(HeadSince::Always, HeadSince::Time),
            record: if complete { PushRecord::Complete } else { PushRecord::Behind },
        })
    }

    /// The feed has all of the repository's activity, newest first. It is read back to the opening.
    fn pushers_in_the_feed(&self, request: &MergeRequest) -> Result<Vec<User>> {
        let branch = format!("refs/heads/{}", request.branch);
        let mut feed: Vec<Activity> = self
            .repo
            .at("activities/feeds")
            .list_while(|entry: &Activity| entry.created >= request.opened_at)?;
        feed.retain(|entry| entry.op_type == "commit_repo" && entry.ref_name == branch);
        Ok(feed.into_iter().map(|entry| pulls::user(entry.act_user)).collect())
    }
}
