//! GitLab, on any tier.

mod pipelines;
mod push_rules;
mod setup;
mod wire;

use std::sync::OnceLock;

use serde_json::{Value, json};

use self::pipelines::ProjectPipelines;
use self::wire::{Note, Project, RequestReply, UserReply, VersionReply};
use super::api::Api;
use super::dialect::Dialect;
use super::pipelines::{PipelinePlace, Pipelines};
use super::{
    Flaw, Forge, Installation, MergeAnswer, NewRequest, Protection, RECENTLY_MERGED, Wake, ci,
};
use crate::error::Result;
use crate::fleet::files::Files;
use crate::http::Method;
use crate::request::Actor;
use crate::rollout::review::{
    Access, CiRun, CiState, Comment, HeadSince, MergeRequest, PushRecord, Pushes, Review,
    ReviewChoice, User,
};

const DEVELOPER: u32 = 30;
const MAINTAINER: u32 = 40;

pub const DIALECT: Dialect = Dialect { has_subgroups: true, ..Dialect::at("/api/v4") };

#[derive(Clone)]
pub struct GitLab {
    root: Api,
    path: String,
    id: OnceLock<u64>,
}

impl GitLab {
    pub fn new(root: Api, project: &str) -> Self {
        Self { root, path: project.to_owned(), id: OnceLock::new() }
    }

    /// The project by number: once it has moved, its old path can be read but not written.
    fn project(&self) -> Result<Api> {
        let id = match self.id.get() {
            Some(id) => *id,
            None => self.root.at("projects").name(&self.path).get::<Project>()?.id,
        };
        Ok(self.root.at(format!("projects/{}", self.id.get_or_init(|| id))))
    }

    /// The role of a user in the project: 0 for one who has none, or is blocked.
    fn level(&self, user: u64) -> Result<u32> {
        let member: Option<wire::Member> =
            self.project()?.at(format!("members/all/{user}")).find()?;
        let is_active = |member: &wire::Member| {
            [&member.state, &member.membership_state]
                .into_iter()
                .flatten()
                .all(|state| state == "active")
        };
        Ok(member.filter(is_active).map_or(0, |member| member.access_level))
    }

    fn own_level(&self) -> Result<u32> {
        self.level(self.root.at("user").get::<UserReply>()?.id)
    }

    /// Whether the token may push or merge to a branch, which running its pipelines takes too.
    fn may_update(&self, branch: &wire::Branch) -> Result<bool> {
        let needed = if branch.developers_can_merge == Some(true) { DEVELOPER } else { MAINTAINER };
        Ok(branch.can_push != Some(false) || self.own_level()? >= needed)
    }

    /// The schedules of the engine's job, active ones first. `None` if the token cannot see any.
    fn engine_schedules(&self, branch: &str) -> Result<Option<Vec<wire::Schedule>>> {
        let all = self.project()?.at("pipeline_schedules").peek_list::<wire::Schedule>(None)?;
        Ok(all.map(|mut all| {
            all.retain(|schedule| {
                schedule.reference.trim_start_matches("refs/heads/") == branch
                    && schedule.description.to_lowercase().contains("ringctl")
            });
            all.sort_by_key(|schedule| schedule.active != Some(true));
            all
        }))
    }

    /// GitLab's answer says little. The reason is in the MR, or in the project's settings.
    fn why_not_merged(&self, number: u64, said: String, project: &Project) -> Result<String> {
        let error = self.merge_request(number)?.get::<RequestReply>()?.merge_error;
        Ok(match error.filter(|error| !error.is_empty()) {
            Some(error) => format!("{said}: {error}"),
            None if project.merge_trains_enabled == Some(true) => {
                format!("{said}; the project has merge trains, which the engine cannot use")
            }
            None => said,
        })
    }

    fn merge_request(&self, number: u64) -> Result<Api> {
        Ok(self.project()?.at(format!("merge_requests/{number}")))
    }

    /// Newest first.
    fn versions(&self, number: u64) -> Result<Vec<VersionReply>> {
        let mut versions: Vec<VersionReply> = self.merge_request(number)?.at("versions").list()?;
        versions.sort_by_key(|version| std::cmp::Reverse(version.id));
        Ok(versions)
    }

    /// GitLab drops the notes that a token may not see after it has cut a page, so a page that
    /// is short and unchanged can have gained a next one. A cached copy would hide that.
    fn notes(&self, number: u64) -> Result<Vec<Note>> {
        self.merge_request(number)?.at("notes").query("sort", "asc").uncached()?.list()
    }

    /// Whether a pipeline tested `head`, by itself or merged with the target.
    fn tests(&self, pipeline: &wire::PipelineReply, head: &str) -> Result<bool> {
        if pipeline.sha == head || !pipeline.reference.ends_with("/merge") {
            return Ok(pipeline.sha == head);
        }
        let commit: Option<Value> =
            self.project()?.at("repository/commits").name(&pipeline.sha).find()?;
        Ok(commit.is_some_and(|commit| commit["parent_ids"][1] == head))
    }
}

/// An approval names no commit, so its time is all there is to go by. `versions` is newest first.
fn head_since(versions: &[VersionReply], head: &str) -> HeadSince {
    let is_head = |version: &VersionReply| version.head_commit_sha.as_deref() == Some(head);
    let Some(newest) = versions.first().filter(|newest| is_head(newest)) else {
        return HeadSince::Unknown;
    };
    let same = |older: &&VersionReply| {
        is_head(older) && newest.patch_id_sha.is_some() && older.patch_id_sha == newest.patch_id_sha
    };
    let unchanged = versions[1..].iter().take_while(same).count();
    if unchanged + 1 == versions.len() {
        HeadSince::Always
    } else {
        HeadSince::Time(versions[unchanged].created_at)
    }
}

impl Forge for GitLab {
    fn me(&self) -> Result<Option<User>> {
        Ok(Some(self.root.at("user").get::<UserReply>()?.into()))
    }

    fn access(&self, user: &User) -> Result<Access> {
        Ok(if self.level(user.id)? >= DEVELOPER { Access::Write } else { Access::NoWrite })
    }

    fn committer(&self) -> Result<Option<Actor>> {
        let me: Value = self.root.at("user").get()?;
        let text = |key: &str| me[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let email = text("commit_email").or_else(|| text("email"));
        Ok(text("name").filter(|_| email.is_some()).map(|name| Actor { name, email }))
    }

    fn may_write_to(&self, name: &str) -> Result<bool> {
        self.may_update(&self.project()?.at("repository/branches").name(name).get()?)
    }

    fn examine(&self, installation: &Installation) -> Result<Vec<Flaw>> {
        setup::of_project(self, installation)
    }

    fn protection(&self, name: &str) -> Result<Protection> {
        let project = self.project()?;
        let branch: wire::Branch = project.at("repository/branches").name(name).get()?;
        let open = branch.protected != Some(true)
            || branch.developers_can_push == Some(true)
            || branch.developers_can_merge == Some(true);
        Ok(Protection {
            open_to_writers: Some(open),
            token_can_push: branch.can_push,
            needs_rebase: project.get::<Project>()?.merge_method.is_some_and(|how| how != "merge"),
            ..Protection::default()
        })
    }

    fn open_requests(&self, base: &str) -> Result<Vec<MergeRequest>> {
        let list = self.project()?.at("merge_requests").query("state", "opened");
        let list: Vec<RequestReply> =
            list.query("target_branch", base).query("sort", "asc").list()?;
        Ok(list.into_iter().map(MergeRequest::from).collect())
    }

    fn recently_merged(&self, base: &str) -> Result<Vec<MergeRequest>> {
        let list = self.project()?.at("merge_requests").query("state", "merged");
        let list = list.query("target_branch", base).query("order_by", "updated_at");
        let list: Vec<RequestReply> = list.query("per_page", RECENTLY_MERGED).get()?;
        Ok(list.into_iter().map(MergeRequest::from).collect())
    }

    fn requests_from(&self, branch: &str, base: &str) -> Result<Vec<MergeRequest>> {
        let list = self.project()?.at("merge_requests").query("state", "all");
        let list: Vec<RequestReply> =
            list.query("source_branch", branch).query("target_branch", base).list()?;
        Ok(list.into_iter().map(MergeRequest::from).filter(|found| !found.from_fork).collect())
    }

    fn request(&self, number: u64) -> Result<Option<MergeRequest>> {
        Ok(self.merge_request(number)?.find::<RequestReply>()?.map(MergeRequest::from))
    }

    fn head_ref(&self, number: u64) -> String {
        format!("refs/merge-requests/{number}/head")
    }

    fn open(&self, proposal: &NewRequest) -> Result<MergeRequest> {
        let body = json!({
            "source_branch": proposal.branch,
            "target_branch": proposal.base,
            "title": self.root.outgoing(proposal.title),
            "description": self.root.outgoing(proposal.description),
            "remove_source_branch": true,
        });
        let reply = self.project()?.at("merge_requests").write(Method::POST, &body)?;
        reply.json::<RequestReply>().map(MergeRequest::from)
    }

    fn describe(&self, number: u64, description: &str) -> Result<bool> {
        let body = json!({ "description": self.root.outgoing(description) });
        self.merge_request(number)?.offer(Method::PUT, &body, &[403, 404])
    }

    fn retitle(&self, number: u64, title: &str) -> Result<bool> {
        let body = json!({ "title": self.root.outgoing(title) });
        self.merge_request(number)?.offer(Method::PUT, &body, &[403, 404])
    }

    /// GitLab drops a reviewer that it will not take without a word, so the reply is checked.
    fn ask_review(&self, number: u64, login: &str) -> Result<bool> {
        let found: Vec<UserReply> = self.root.at("users").query("username", login).get()?;
        let Some(wanted) = found.first() else { return Ok(false) };
        let request = self.merge_request(number)?;
        let asked = request.get::<RequestReply>()?.reviewers.into_iter().flatten();
        let ids: Vec<u64> = asked.map(|account| account.id).chain([wanted.id]).collect();
        let after: RequestReply =
            request.write(Method::PUT, &json!({ "reviewer_ids": ids }))?.json()?;
        Ok(after.reviewers.iter().flatten().any(|account| account.id == wanted.id))
    }

    fn has_reviewers(&self, number: u64) -> Result<bool> {
        let asked = self.merge_request(number)?.get::<RequestReply>()?.reviewers;
        Ok(asked.is_some_and(|asked| !asked.is_empty()))
    }

    fn close(&self, number: u64) -> Result<()> {
        self.merge_request(number)?.write(Method::PUT, &json!({ "state_event": "close" })).map(drop)
    }

    /// `approved` is not read: it can be true with no approver at all.
    fn reviews(&self, number: u64) -> Result<Vec<Review>> {
        let api = self.merge_request(number)?;
        let approvals = api.at("approvals").get::<wire::ApprovalList>()?.approved_by;
        let review = |user: UserReply, verdict, at| Review {
            user: user.into(),
            verdict,
            commit: None,
            at,
            official: false,
        };
        let mut list: Vec<Review> = approvals
            .into_iter()
            .flatten()
            .map(|approval| review(approval.user, ReviewChoice::Approve, approval.approved_at))
            .collect();
        let reviewers: Vec<wire::Reviewer> = api.at("reviewers").list()?;
        for reviewer in reviewers {
            if reviewer.state.as_deref() == Some("requested_changes") {
                list.push(review(reviewer.user, ReviewChoice::RequestChanges, None));
            }
        }
        Ok(list)
    }

    /// Only a note names a pusher, and a push that adds no commit leaves none.
    fn pushes(&self, request: &MergeRequest) -> Result<Pushes> {
        let versions = self.versions(request.number)?;
        let is_head =
            |version: &VersionReply| version.head_commit_sha.as_ref() == Some(&request.head);
        let untouched = !versions.is_empty() && versions.iter().all(is_head);
        let notes = if untouched { Vec::new() } else { self.notes(request.number)? };
        Ok(Pushes {
            by: notes.into_iter().filter_map(Note::pusher).collect(),
            last: versions
                .iter()
                .take_while(|reply| is_head(reply))
                .map(|reply| reply.created_at)
                .last(),
            head_since: head_since(&versions, &request.head),
            record: if untouched { PushRecord::Complete } else { PushRecord::Partial },
        })
    }

    fn has_ci(&self, main: &dyn Files) -> Result<bool> {
        let project: Project = self.project()?.get()?;
        let configured = ci::has_gitlab_file(main)
            || project.ci_config_path.is_some_and(|path| !path.is_empty())
            || project.auto_devops_enabled == Some(true);
        Ok(configured && project.builds_access_level.as_deref() != Some("disabled"))
    }

    fn ci(&self, request: &MergeRequest) -> Result<Vec<CiRun>> {
        let run = |name: &str, state| vec![CiRun { name: name.to_owned(), state }];
        let Some(pipeline) =
            self.merge_request(request.number)?.get::<RequestReply>()?.head_pipeline
        else {
            let required = self.project()?.get::<Project>()?.only_allow_merge_if_pipeline_succeeds;
            return Ok(if required == Some(true) {
                run("pipeline", CiState::Missing)
            } else {
                vec![]
            });
        };
        if !self.tests(&pipeline, &request.head)? {
            return Ok(run("a pipeline for the last push", CiState::Running));
        }
        let name = format!("pipeline {}", pipeline.id);
        Ok(match pipeline.status.as_str() {
            "success" => run(&name, CiState::Passed),
            "failed" => run(&name, CiState::Failed),
            "canceled" | "skipped" => {
                run(&format!("{name} was {}", pipeline.status), CiState::Failed)
            }
            "manual" => run(&format!("a manual job in {name}"), CiState::Running),
            _ => run(&name, CiState::Running),
        })
    }

    fn merge(&self, request: &MergeRequest, title: &str) -> Result<MergeAnswer> {
        let project: Project = self.project()?.get()?;
        let mut body = json!({
            "sha": request.head,
            "merge_commit_message": title,
            "squash_commit_message": title,
        });
        if project.squash_option.as_deref() == Some("always") {
            body["squash"] = true.into();
        }
        let merge = self.merge_request(request.number)?.at("merge");
        let reply = merge.send(Method::PUT, &body)?;
        Ok(match reply.status.as_u16() {
            // Here a 401 is about the branch, not about the token.
            401 => MergeAnswer::Declined(format!("this token may not merge into {}", request.base)),
            405 | 422 => MergeAnswer::Declined(self.why_not_merged(
                request.number,
                reply.message(),
                &project,
            )?),
            400 | 404 | 406 | 409 => MergeAnswer::Declined(reply.message()),
            _ => match merge.accept(reply)?.json::<RequestReply>()?.state.as_str() {
                "merged" => MergeAnswer::Done,
                state => MergeAnswer::Declined(format!("it is still {state}")),
            },
        })
    }

    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let mut notes = self.notes(number)?;
        notes.retain(|note| note.system != Some(true));
        let mut comments: Vec<Comment> = notes.into_iter().map(Comment::from).collect();
        // An owner can backdate a note, but not its id.
        comments.sort_by_key(|comment| comment.id);
        Ok(comments)
    }

    /// A reaction, a first reply and resolving all move a note's `updated_at`.
    fn is_edited(&self, comment: &Comment) -> Result<bool> {
        let query = "query($id: NoteID!) { note(id: $id) { lastEditedBy { id } } }";
        let data = self.root.graphql(query, json!({ "id": comment.node }))?;
        Ok(data["note"].get("lastEditedBy") != Some(&Value::Null))
    }

    fn comment(&self, number: u64, body: &str) -> Result<Comment> {
        let body = json!({ "body": self.root.outgoing(body) });
        let reply = self.merge_request(number)?.at("notes").write(Method::POST, &body)?;
        reply.json::<Note>().map(Comment::from)
    }

    fn edit_comment(&self, number: u64, id: u64, body: &str) -> Result<bool> {
        let body = json!({ "body": self.root.outgoing(body) });
        self.merge_request(number)?.at(format!("notes/{id}")).offer(Method::PUT, &body, &[403, 404])
    }

    /// Only those who may merge to a branch may play its schedule.
    fn wake_engine(&self, branch: &str) -> Result<Wake> {
        let schedule = self.engine_schedules(branch)?.into_iter().flatten().next();
        let Some(schedule) = schedule.filter(|schedule| schedule.active == Some(true)) else {
            return Ok(Wake::NoJob);
        };
        let play = self.project()?.at(format!("pipeline_schedules/{}/play", schedule.id));
        Ok(match play.offer(Method::POST, &json!({}), &[403, 404])? {
            true => Wake::Started,
            false => Wake::Forbidden { next_run: schedule.next_run_at },
        })
    }

    fn pipelines(&self, place: PipelinePlace) -> Result<Box<dyn Pipelines>> {
        Ok(Box::new(ProjectPipelines::new(self, place)))
    }

    fn examine_pipelines(&self, place: PipelinePlace) -> Result<Vec<Flaw>> {
        setup::of_pipelines(&ProjectPipelines::new(self, place))
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn the_head_dates_from_the_first_of_its_identical_versions() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let since = |history: &[(&str, Option<&str>)]| {
            let versions = (0..).zip(history).map(|(second, (head, patch))| VersionReply {
                id: 0,
                head_commit_sha: Some((*head).into()),
                patch_id_sha: patch.map(Into::into),
                created_at: at(second),
            });
            let mut versions: Vec<_> = versions.collect();
            versions.reverse();
            head_since(&versions, "b")
        };
        let (p, q) = (Some("p"), Some("q"));
        assert_eq!(since(&[("b", None)]), HeadSince::Always);
        assert_eq!(since(&[("b", p), ("b", p)]), HeadSince::Always);
        assert_eq!(since(&[("a", p), ("b", p), ("b", p)]), HeadSince::Time(at(1)));
        assert_eq!(since(&[("b", p), ("a", q), ("b", p)]), HeadSince::Time(at(2)));
        assert_eq!(since(&[("b", p), ("b", q)]), HeadSince::Time(at(1)));
        assert_eq!(since(&[("b", None), ("b", None)]), HeadSince::Time(at(1)));
        assert_eq!(since(&[("a", p)]), HeadSince::Unknown);
        assert_eq!(since(&[]), HeadSince::Unknown);
    }
}
