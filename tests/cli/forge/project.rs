//! A fleet on a forge, with main protected, and a clone for each person who works on it.

use std::sync::Arc;

use serde_json::Value;

use super::host::{BOT, Host, PROJECT_OWNER, Status};
use crate::kit::{Fleet, Ran, STAGE, eventually};

pub const FIELD: &str = "instrumentor_version";

pub struct Project {
    pub host: Arc<dyn Host>,
    /// May push to main.
    pub owner: Fleet,
    pub alice: Fleet,
    /// The engine's clone, of depth 1.
    pub engine: Fleet,
}

/// What a scenario adds to ringctl.toml.
#[derive(Default)]
pub struct Config<'a> {
    pub fleet: &'a str,
    /// Lines for the last ring.
    pub outer_ring: &'a str,
    pub forge: &'a str,
    pub rest: &'a str,
    /// Instead of the stage that logs its calls.
    pub stage: Option<&'a str>,
}

impl Project {
    /// Ring 0 has cell-01, and ring 1 has cell-02 and cell-03.
    pub fn on(host: Arc<dyn Host>) -> Self {
        Self::with(host, &Config::default())
    }

    pub fn with(host: Arc<dyn Host>, config: &Config<'_>) -> Self {
        let Config { fleet, outer_ring, forge, rest, stage } = config;
        let (kind, url, project) = (host.kind(), &host.wire().url, host.project());
        let rest = format!(
            "{outer_ring}\n[forge]\nkind = '{kind}'\nurl = '{url}'\nproject = '{project}'\n\
             reviewers = ['alice', 'bob']\n{forge}\n[engine]\ninterval = '300ms'\n{rest}\n{}",
            stage.unwrap_or(STAGE)
        );
        let mut owner = Fleet::with_config(&[1, 2], "", &rest);
        if !fleet.is_empty() {
            owner.configure_fleet(fleet);
        }
        owner.env = environment(&*host, PROJECT_OWNER);
        owner.git(&format!("remote add origin {}", host.remote(PROJECT_OWNER)));
        owner.git("push -q --force -u origin main");
        host.protect_main(true);
        let (alice, engine) = (
            clone(&*host, &owner, "alice", "alice", ""),
            clone(&*host, &owner, BOT, "engine", "--depth 1"),
        );
        Self { host, owner, alice, engine }
    }

    /// Another clone, in the folder `name`.
    pub fn clone_for(&self, user: &str, name: &str, flags: &str) -> Fleet {
        clone(&*self.host, &self.owner, user, name, flags)
    }

    /// Alice asks for a change. Returns the number of its MR.
    #[track_caller]
    pub fn ask(&self, line: &str) -> u64 {
        number_in(&self.alice.ringctl(line).success().stdout)
    }

    /// Alice asks for a new value of [`FIELD`], starting in ring 0.
    #[track_caller]
    pub fn update(&self, value: &str) -> u64 {
        self.ask(&format!("update --ring 0 {FIELD} {value}"))
    }

    /// An update that is approved, and has passed ring 0.
    #[track_caller]
    pub fn under_way(&self, value: &str) -> u64 {
        let number = self.update(value);
        self.host.approve("bob", number);
        self.run();
        assert_eq!(self.at(value), ["cell-01"]);
        number
    }

    /// Alice opens an ordinary MR with what `edit` does to her work tree.
    pub fn open(&self, branch: &str, edit: impl FnOnce(&Fleet)) -> u64 {
        self.alice.git("fetch -q origin");
        self.alice.git(&format!("checkout -q -b {branch} origin/main"));
        edit(&self.alice);
        commit_and_push(&self.alice, branch, "");
        self.alice.git("checkout -q main");
        self.host.open("alice", branch, branch)
    }

    /// Pushes a further commit to an MR, or with `--amend` replaces its last one.
    pub fn push(&self, who: &Fleet, number: u64, flags: &str, edit: impl FnOnce(&Fleet)) {
        let branch = self.host.request(number).branch;
        who.git(&format!("fetch -q origin {branch}"));
        who.git("checkout -q --detach FETCH_HEAD");
        edit(who);
        commit_and_push(who, &branch, flags);
        let head = who.git("rev-parse HEAD");
        who.git("checkout -q main");
        eventually("the forge to see the push", || self.host.request(number).head == head);
    }

    #[track_caller]
    pub fn run(&self) -> Ran {
        self.engine.ringctl("run").success()
    }

    /// The cells whose [`FIELD`] has this value on main.
    pub fn at(&self, value: &str) -> Vec<String> {
        self.owner.cells_at(FIELD, value)
    }

    pub fn status(&self, number: u64) -> Status {
        self.host.request(number).status
    }

    pub fn show(&self, number: u64) -> Value {
        self.alice.json(&format!("show {number}"))
    }

    /// Each event of a change, as `actor action`.
    pub fn events(&self, number: u64) -> Vec<String> {
        let line = |event: &Value| {
            format!("{} {}", event["actor"].as_str().unwrap(), event["action"].as_str().unwrap())
        };
        self.show(number)["events"].as_array().unwrap().iter().map(line).collect()
    }

    /// The one comment that ringctl keeps on an MR.
    #[track_caller]
    pub fn comment(&self, number: u64) -> String {
        let mut comments = self.host.comments(number);
        comments.retain(|comment| comment.body.starts_with("<!-- ringctl:"));
        assert_eq!(comments.len(), 1, "{comments:#?}");
        comments.remove(0).body
    }

    /// Asserts that ringctl's comment on an MR holds each of `parts`.
    #[track_caller]
    pub fn comment_says(&self, number: u64, parts: &[&str]) {
        let comment = self.comment(number);
        for part in parts {
            assert!(comment.contains(part), "no `{part}` in {comment}");
        }
    }

    /// A shallow, detached checkout of an MR's head, with the variables of its CI job.
    pub fn ci_job(&self, user: &str, number: u64) -> Fleet {
        let request = self.host.request(number);
        let mut job = self.clone_for(
            user,
            &format!("job-{:x}", fastrand::u32(..)),
            &format!("--depth 1 --branch {}", request.branch),
        );
        job.git("checkout -q --detach");
        job.env.extend(match self.host.kind() {
            "gitlab" => vec![("CI_MERGE_REQUEST_IID".into(), number.to_string()), ("CI_MERGE_REQUEST_TITLE".into(), request.title)],
            _ => {
                let event = serde_json::json!({ "pull_request": { "title": request.title, "head": { "sha": request.head } } });
                std::fs::write(job.scratch("event.json"), event.to_string()).unwrap();
                let path = job.scratch("event.json").display().to_string();
                vec![("GITHUB_REF".into(), format!("refs/pull/{number}/merge")), ("GITHUB_EVENT_PATH".into(), path)]
            }
        });
        job
    }
}

pub fn number_in(url: &str) -> u64 {
    url.trim().rsplit('/').next().unwrap().parse().unwrap_or_else(|_| panic!("no MR in `{url}`"))
}

/// Replaces the first `old` in a file of the work tree.
pub fn replace(fleet: &Fleet, path: &str, old: &str, new: &str) {
    let text = fleet.read(path);
    assert!(text.contains(old), "no {old} in {path}");
    fleet.write(path, &text.replacen(old, new, 1));
}

/// Replaces text in the intent that the checked-out commit adds.
pub fn rewrite_intent(fleet: &Fleet, old: &str, new: &str) {
    replace(fleet, &fleet.git("show --name-only --format= HEAD"), old, new);
}

pub fn without_token(mut fleet: Fleet) -> Fleet {
    fleet.env.retain(|(name, _)| name != "RINGCTL_TOKEN");
    fleet
}

fn commit_and_push(fleet: &Fleet, branch: &str, flags: &str) {
    fleet.git("add -A");
    fleet.git(&format!("commit -q -m Edit {flags}"));
    fleet.git(&format!("push -q --force origin HEAD:refs/heads/{branch}"));
}

fn clone(host: &dyn Host, beside: &Fleet, user: &str, name: &str, flags: &str) -> Fleet {
    let mut clone = beside.clone_of(&host.remote(user), name, flags);
    clone.env = environment(host, user);
    clone
}

fn environment(host: &dyn Host, user: &str) -> Vec<(String, String)> {
    vec![("RINGCTL_TOKEN".into(), host.token(user)), ("FORGE_USER".into(), user.into())]
}
