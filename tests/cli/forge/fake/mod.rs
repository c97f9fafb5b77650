//! Stateful stand-ins for GitLab and GitHub, with the traps that their documentation describes.

mod github;
mod gitlab;
pub mod state;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard};

use self::state::State;
use super::host::{Ci, Comment, Host, PROJECT_OWNER, Request, Status};
use super::wire::{Answer, Call, Wire};

const TOKEN_PREFIX: &str = "s3cret-token-of-";

pub struct Fake {
    kind: &'static str,
    project: &'static str,
    state: Arc<Mutex<State>>,
    wire: Wire,
}

impl Fake {
    pub fn gitlab() -> Self {
        Self::new("gitlab", gitlab::PROJECT, "merge-requests", gitlab::answer)
    }

    pub fn github() -> Self {
        Self::new("github", github::PROJECT, "pull", github::answer)
    }

    fn new(
        kind: &'static str,
        project: &'static str,
        head_refs: &'static str,
        answer: fn(&mut State, &str, &Call) -> Answer,
    ) -> Self {
        let state = Arc::new(Mutex::new(State::new(head_refs)));
        let shared = state.clone();
        let wire = Wire::new(move |call| {
            let token =
                call.headers.get("authorization").and_then(|value| value.strip_prefix("Bearer "));
            let user = token.and_then(|token| token.strip_prefix(TOKEN_PREFIX));
            let Some(user) = user.filter(|user| state::user_id(user).is_some()) else {
                return Answer::refusal(
                    401,
                    &format!("bad credentials: {}", token.unwrap_or("none")),
                );
            };
            let mut state = shared.lock().unwrap();
            state.take_in_pushes();
            let set = state.settings.pages.iter().find(|(end, _)| call.is("GET", end));
            let set = set.map(|(_, page)| Answer::json(200, page.clone()));
            conditional(call, set.unwrap_or_else(|| answer(&mut state, user, call)))
        });
        Self { kind, project, state, wire }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap();
        state.take_in_pushes();
        state
    }
}

/// The tag covers the body alone, so a 304 hides a change in the links to other pages.
fn conditional(call: &Call, answer: Answer) -> Answer {
    if call.method != "GET" || answer.status != 200 {
        return answer;
    }
    let mut hasher = DefaultHasher::new();
    answer.body.hash(&mut hasher);
    let tag = format!("W/\"{:x}\"", hasher.finish());
    if call.headers.get("if-none-match") == Some(&tag) {
        Answer::text(304, "")
    } else {
        answer.with("etag", &tag)
    }
}

impl Host for Fake {
    fn kind(&self) -> &'static str {
        self.kind
    }

    fn project(&self) -> String {
        self.project.to_owned()
    }

    fn wire(&self) -> &Wire {
        &self.wire
    }

    fn token(&self, user: &str) -> String {
        format!("{TOKEN_PREFIX}{user}")
    }

    fn remote(&self, _: &str) -> String {
        format!("file://{}", self.state().file("").display())
    }

    fn protect_main(&self, protected: bool) {
        let flag = self.state().file("protected");
        if protected { std::fs::write(flag, "") } else { std::fs::remove_file(flag) }.unwrap();
    }

    fn require_ci(&self) {
        self.state().settings.ci_required = true;
    }

    fn open(&self, user: &str, branch: &str, title: &str) -> u64 {
        self.state().open(user, branch, title, "")
    }

    fn requests(&self) -> Vec<Request> {
        let request = |pull: &state::Pull| Request {
            number: pull.number,
            status: pull.status,
            title: pull.title.clone(),
            description: pull.description.clone(),
            branch: pull.branch.clone(),
            head: pull.head().to_owned(),
            reviewers: pull.reviewers.clone(),
        };
        self.state().pulls.iter().map(request).collect()
    }

    fn approve(&self, user: &str, number: u64) {
        self.state().review(user, number, "APPROVED");
    }

    fn withdraw_approval(&self, user: &str, number: u64) {
        let mut state = self.state();
        let last = state.touch(number).reviews.iter_mut().rfind(|review| review.user == user);
        last.unwrap().state = "DISMISSED";
    }

    fn request_changes(&self, user: &str, number: u64) {
        self.state().review(user, number, "CHANGES_REQUESTED");
    }

    fn set_draft(&self, number: u64, draft: bool) {
        self.state().touch(number).draft = draft;
    }

    fn close(&self, number: u64) {
        self.state().touch(number).status = Status::Closed;
    }

    fn merge_as_owner(&self, number: u64) {
        assert!(self.state().merge(PROJECT_OWNER, number, "Merge by hand"));
    }

    /// CI leaves a merge request's `updated_at` alone.
    fn report_ci(&self, number: u64, ci: Ci) {
        let mut state = self.state();
        let pull = &mut state.pulls[number as usize - 1];
        pull.ci = Some((pull.head().to_owned(), ci));
    }

    fn comment(&self, user: &str, number: u64, body: &str) -> u64 {
        self.state().note(user, number, body).id
    }

    fn comment_in_a_review(&self, user: &str, number: u64, body: &str) {
        if self.kind == "gitlab" {
            self.comment(user, number, body);
            return;
        }
        let mut state = self.state();
        state.review(user, number, "COMMENTED");
        state.touch(number).reviews.last_mut().unwrap().body = body.into();
    }

    fn comment_on_a_line(&self, user: &str, number: u64, _: &str, body: &str) {
        self.comment(user, number, body);
        if self.kind == "github" {
            let mut state = self.state();
            state.review(user, number, "COMMENTED");
            let pull = state.touch(number);
            pull.line_notes.extend(pull.notes.pop());
        }
    }

    fn edit_comment(&self, id: u64, body: &str) {
        self.state().edit_note(id, body);
    }

    fn comments(&self, number: u64) -> Vec<Comment> {
        let comment = |note: &state::Note| Comment {
            id: note.id,
            author: note.author.clone(),
            body: note.body.clone(),
        };
        self.state().pull(number).notes.iter().map(comment).collect()
    }
}
