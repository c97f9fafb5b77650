//! A project on some forge, and what people do there by hand.

use super::wire::Wire;

pub const PROJECT_OWNER: &str = "root";
/// The engine's account: the only one, with the owner, that may write to main.
pub const BOT: &str = "bot";
pub const WRITERS: [&str; 3] = ["alice", "bob", "carol"];
/// Can read and comment, and nothing else.
pub const STRANGER: &str = "mallory";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Open,
    Merged,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ci {
    Running,
    Passed,
    Failed,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub number: u64,
    pub status: Status,
    pub title: String,
    pub description: String,
    pub branch: String,
    pub head: String,
    pub reviewers: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub id: u64,
    pub author: String,
    pub body: String,
}

pub trait Host: Send + Sync {
    fn kind(&self) -> &'static str;
    fn project(&self) -> String;
    fn wire(&self) -> &Wire;
    fn token(&self, user: &str) -> String;
    fn remote(&self, user: &str) -> String;
    /// Whether only the bot and the owner may push or merge to main.
    fn protect_main(&self, protected: bool);
    fn require_ci(&self);

    fn open(&self, user: &str, branch: &str, title: &str) -> u64;
    /// Oldest first.
    fn requests(&self) -> Vec<Request>;
    fn approve(&self, user: &str, number: u64);
    fn withdraw_approval(&self, user: &str, number: u64);
    fn request_changes(&self, user: &str, number: u64);
    fn set_draft(&self, number: u64, draft: bool);
    fn close(&self, number: u64);
    fn merge_as_owner(&self, number: u64);
    fn report_ci(&self, number: u64, ci: Ci);

    fn comment(&self, user: &str, number: u64, body: &str) -> u64;
    fn comment_in_a_review(&self, user: &str, number: u64, body: &str);
    fn comment_on_a_line(&self, user: &str, number: u64, path: &str, body: &str);
    fn edit_comment(&self, id: u64, body: &str);
    fn comments(&self, number: u64) -> Vec<Comment>;

    fn request(&self, number: u64) -> Request {
        self.requests().into_iter().find(|request| request.number == number).unwrap()
    }
}
