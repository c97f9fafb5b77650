//! What a fake forge knows: a real bare repository, and the merge requests and runs around it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Output};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tempfile::TempDir;

use crate::forge::host::{BOT, Ci, PROJECT_OWNER, STRANGER, Status, WRITERS};

/// The account behind a GitHub workflow's own token.
pub const ACTIONS: &str = "github-actions[bot]";
/// The accounts behind GitLab's project and group tokens. They have write access.
pub const TOKENS: [&str; 2] = ["project_42_bot_5f3a", "group_7_bot_c01d"];
const USERS: [&str; 9] = [
    PROJECT_OWNER,
    BOT,
    WRITERS[0],
    WRITERS[1],
    WRITERS[2],
    STRANGER,
    ACTIONS,
    TOKENS[0],
    TOKENS[1],
];

/// A push over file:// runs this with the pusher's environment.
const PRE_RECEIVE: &str = r#"#!/bin/sh
while read -r old new ref; do
  if [ "$ref" = refs/heads/main ] && [ -e protected ]; then
    case $FORGE_USER in bot | root) ;; *) echo "main is a protected branch" >&2; exit 1 ;; esac
  fi
  if [ -e committer ] && git cat-file -e "$new" 2>/dev/null && [ "$(git log -1 --format=%ce "$new")" != "$FORGE_USER@forge.invalid" ]; then
    echo "You cannot push commits for that address" >&2; exit 1
  fi
done
"#;
const POST_RECEIVE: &str = r#"#!/bin/sh
while read -r line; do echo "$FORGE_USER $line"; done >>pushes
echo "$FORGE_USER $(date +%s)" >>push-times
"#;

pub fn user_id(login: &str) -> Option<u64> {
    USERS.iter().position(|known| *known == login).map(|index| index as u64 + 100)
}

pub fn user_with_id(id: u64) -> Option<&'static str> {
    USERS.into_iter().find(|login| user_id(login) == Some(id))
}

pub fn is_maintainer(login: &str) -> bool {
    [PROJECT_OWNER, BOT].contains(&login)
}

pub fn can_write(login: &str) -> bool {
    is_maintainer(login) || WRITERS.contains(&login) || TOKENS.contains(&login)
}

pub struct Push {
    pub user: String,
    pub branch: String,
    pub head: String,
    pub forced: bool,
    pub creates: bool,
    pub at: Timestamp,
}

pub struct Pull {
    pub number: u64,
    pub author: String,
    pub title: String,
    pub description: String,
    pub branch: String,
    pub base: String,
    pub status: Status,
    pub draft: bool,
    /// Its heads, oldest first.
    pub versions: Vec<(String, Timestamp)>,
    pub updated_at: Timestamp,
    pub merged_by: Option<String>,
    pub reviewers: Vec<String>,
    pub reviews: Vec<Review>,
    pub notes: Vec<Note>,
    /// On GitHub, the comments on lines of the diff.
    pub line_notes: Vec<Note>,
    /// The commit that CI last ran on, and how it went.
    pub ci: Option<(String, Ci)>,
    /// Whether it merges cleanly. Each push forgets this, and a look starts the check.
    pub clean: Option<bool>,
}

impl Pull {
    pub fn head(&self) -> &str {
        &self.versions.last().unwrap().0
    }

    pub fn opened_at(&self) -> Timestamp {
        self.versions[0].1
    }
}

pub struct Review {
    pub user: String,
    /// In GitHub's words.
    pub state: &'static str,
    pub body: String,
    pub commit: String,
    pub at: Timestamp,
}

pub struct Note {
    pub id: u64,
    pub author: String,
    pub body: String,
    pub created_at: Timestamp,
    /// More than an edit moves this.
    pub updated_at: Timestamp,
    pub edited: bool,
}

/// A GitHub workflow's run on a commit, with the check suite of the same id.
pub struct Workflow {
    pub name: &'static str,
    pub commit: String,
    pub conclusion: Option<&'static str>,
    /// A run that is queued, or waits for permission, has no check run yet.
    pub has_job: bool,
}

/// A pipeline or a workflow run that was started through the API.
#[derive(Clone)]
pub struct Run {
    pub project: String,
    pub reference: String,
    pub variables: BTreeMap<String, String>,
    pub inputs: Value,
    pub commit: String,
    /// No runner has taken a job of it.
    pub is_queued: bool,
    /// How it ended, in the forge's words.
    pub end: Option<String>,
}

#[derive(Default)]
pub struct Settings {
    pub ci_required: bool,
    /// The forge itself wants an approval before any merge.
    pub approval_required: bool,
    /// GitLab gives no `approved_at`, and GitHub no id for a dispatch.
    pub old_server: bool,
    pub variables_forbidden: bool,
    pub no_graphql: bool,
    /// The parameters of GitHub's `pull_request` rule, which the engine's account may bypass.
    pub review_rule: Option<Value>,
    pub code_owner: Option<&'static str>,
    /// GitHub has no `reviewDecision` to give under some rules.
    pub no_review_decision: bool,
    pub unresolved_thread: bool,
    /// GitHub's fine-grained tokens cannot read check runs.
    pub fine_grained: bool,
    /// How new runs end; with `None` they go on for ever.
    pub runs_end: Option<&'static str>,
    /// New runs find no runner.
    pub runs_queue: bool,
    /// How many more pipelines GitLab makes in this minute.
    pub pipelines_left: Option<usize>,
    /// The token is one project's or repository's, and sees no other.
    pub narrow_token: bool,
    /// GitLab's project must squash.
    pub squash_required: bool,
    /// Why GitLab's merges fail.
    pub merge_error: Option<&'static str>,
    /// Until GitLab's schedule next fires.
    pub next_run_in_minutes: i64,
    /// The GitHub rule against updates has no bypass for the engine.
    pub no_bypass: bool,
    /// What a GET answers, by the end of its path: for the settings that only `doctor` reads.
    pub pages: BTreeMap<&'static str, Value>,
}

pub struct State {
    directory: TempDir,
    head_refs: &'static str,
    clock: Timestamp,
    pushes_read: usize,
    next_id: u64,
    pub settings: Settings,
    pub pushes: Vec<Push>,
    pub pulls: Vec<Pull>,
    pub runs: Vec<Run>,
    pub workflows: Vec<Workflow>,
    /// Every line that GitLab would have run as a command.
    pub quick_actions: Vec<String>,
    pub engine_wakes: usize,
    /// The commits of main for which a push or a merge has started CI.
    pub push_pipelines: Vec<String>,
}

impl State {
    pub fn new(head_refs: &'static str) -> Self {
        let state = Self {
            directory: TempDir::new().unwrap(),
            head_refs,
            clock: Timestamp::UNIX_EPOCH,
            pushes_read: 0,
            next_id: 1000,
            settings: Settings::default(),
            pushes: Vec::new(),
            pulls: Vec::new(),
            runs: Vec::new(),
            workflows: Vec::new(),
            quick_actions: Vec::new(),
            engine_wakes: 0,
            push_pipelines: Vec::new(),
        };
        state.git(&["init", "--quiet", "--bare", "--initial-branch=main", "--template="]);
        fs::create_dir_all(state.file("hooks")).unwrap();
        for (name, script) in
            [("hooks/pre-receive", PRE_RECEIVE), ("hooks/post-receive", POST_RECEIVE)]
        {
            fs::write(state.file(name), script).unwrap();
            fs::set_permissions(state.file(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        state
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn is_protected(&self) -> bool {
        self.file("protected").exists()
    }

    fn try_git(&self, arguments: &[&str]) -> Output {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=forge", "-c", "user.email=forge@example.invalid"]);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_DIR", self.directory.path());
        git.args(arguments).output().unwrap()
    }

    fn git(&self, arguments: &[&str]) -> String {
        let output = self.try_git(arguments);
        assert!(output.status.success(), "git {arguments:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Whole seconds, and never the same one twice.
    pub fn now(&mut self) -> Timestamp {
        let real = Timestamp::from_second(Timestamp::now().as_second()).unwrap();
        self.clock = real.max(self.clock + SignedDuration::from_secs(1));
        self.clock
    }

    /// Does what a forge does after each push.
    pub fn take_in_pushes(&mut self) {
        let log = fs::read_to_string(self.file("pushes")).unwrap_or_default();
        for line in log.lines().skip(self.pushes_read) {
            self.pushes_read += 1;
            let [user, old, new, name] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            if let Some(branch) = name.strip_prefix("refs/heads/") {
                self.pushed(user, branch, old, new);
            }
        }
    }

    fn pushed(&mut self, user: &str, branch: &str, old: &str, new: &str) {
        let is_none = |id: &str| id.bytes().all(|digit| digit == b'0');
        if branch == "main" {
            // GitHub may heed the words in any commit of the push.
            let range = if is_none(old) { new.to_owned() } else { format!("{old}..{new}") };
            if !self.git(&["log", "--format=%B", &range]).contains("[skip ci]") {
                self.push_pipelines.push(new.into());
                self.cancel_queued_runs(new);
            }
            return self.pulls.iter_mut().for_each(|pull| pull.clean = None);
        }
        let at = self.now();
        let forced = !is_none(old)
            && !self.try_git(&["merge-base", "--is-ancestor", old, new]).status.success();
        self.pushes.push(Push {
            user: user.into(),
            branch: branch.into(),
            head: new.into(),
            forced,
            creates: is_none(old),
            at,
        });
        let Some(number) = self.open_from(branch) else { return };
        let pull = self.touch(number);
        if is_none(new) {
            pull.status = Status::Closed;
            return;
        }
        pull.versions.push((new.to_owned(), at));
        pull.clean = None;
        // GitHub has been seen to move earlier reviews to the head of a force-push.
        pull.reviews.iter_mut().filter(|_| forced).for_each(|review| review.commit = new.into());
        self.set_head(number, new);
    }

    /// What GitLab does by default, when a pipeline is made for `commit`.
    pub fn cancel_queued_runs(&mut self, commit: &str) {
        if self.head_refs == "merge-requests" {
            for run in self.runs.iter_mut().filter(|run| run.is_queued && run.commit != commit) {
                run.end.get_or_insert("canceled".into());
            }
        }
    }

    /// When the engine's account has pushed, to whichever refs, in seconds.
    pub fn engine_pushes(&self) -> Vec<u64> {
        let log = fs::read_to_string(self.file("push-times")).unwrap_or_default();
        log.lines().filter_map(|line| line.strip_prefix("bot ")?.parse().ok()).collect()
    }

    fn repository(&self) -> git2::Repository {
        git2::Repository::open_bare(self.directory.path()).unwrap()
    }

    fn tip_of(&self, branch: &str) -> String {
        self.repository().refname_to_id(&format!("refs/heads/{branch}")).unwrap().to_string()
    }

    fn set_head(&self, number: u64, commit: &str) {
        let name = format!("refs/{}/{number}/head", self.head_refs);
        self.repository().reference(&name, commit.parse().unwrap(), true, "").unwrap();
    }

    pub fn open_from(&self, branch: &str) -> Option<u64> {
        let found =
            self.pulls.iter().find(|pull| pull.branch == branch && pull.status == Status::Open);
        found.map(|pull| pull.number)
    }

    pub fn pull(&self, number: u64) -> &Pull {
        &self.pulls[number as usize - 1]
    }

    /// The number in a URL, if there is such a merge request.
    pub fn number(&self, typed: &str) -> Option<u64> {
        typed.parse().ok().filter(|number| (1..=self.pulls.len() as u64).contains(number))
    }

    pub fn touch(&mut self, number: u64) -> &mut Pull {
        let now = self.now();
        let pull = &mut self.pulls[number as usize - 1];
        pull.updated_at = now;
        pull
    }

    pub fn open(&mut self, author: &str, branch: &str, title: &str, description: &str) -> u64 {
        let number = self.pulls.len() as u64 + 1;
        let head = self.tip_of(branch);
        self.set_head(number, &head);
        let now = self.now();
        self.pulls.push(Pull {
            number,
            author: author.into(),
            title: title.into(),
            description: description.into(),
            branch: branch.into(),
            base: "main".into(),
            status: Status::Open,
            draft: false,
            versions: vec![(head, now)],
            updated_at: now,
            merged_by: None,
            reviewers: Vec::new(),
            reviews: Vec::new(),
            notes: Vec::new(),
            line_notes: Vec::new(),
            ci: None,
            clean: None,
        });
        number
    }

    pub fn review(&mut self, user: &str, number: u64, state: &'static str) {
        let pull = self.touch(number);
        let (commit, at) = (pull.head().to_owned(), pull.updated_at);
        pull.reviews.push(Review { user: user.into(), state, body: String::new(), commit, at });
    }

    pub fn note(&mut self, author: &str, number: u64, body: &str) -> &Note {
        self.next_id += 1;
        let id = self.next_id;
        let pull = self.touch(number);
        let (author, body, now) = (author.into(), body.into(), pull.updated_at);
        pull.notes.push(Note { id, author, body, created_at: now, updated_at: now, edited: false });
        pull.notes.last().unwrap()
    }

    pub fn edit_note(&mut self, id: u64, body: &str) -> &Note {
        let note = self.touch_note(id);
        (note.body, note.edited) = (body.into(), true);
        note
    }

    /// What a reaction or a reply does on GitLab, and hiding the comment on GitHub.
    pub fn touch_note(&mut self, id: u64) -> &mut Note {
        let now = self.now();
        let mut notes = self.pulls.iter_mut().flat_map(|pull| &mut pull.notes);
        let note = notes.find(|note| note.id == id).unwrap();
        note.updated_at = now;
        note
    }

    pub fn is_edited(&self, id: u64) -> bool {
        self.pulls.iter().flat_map(|pull| &pull.notes).any(|note| note.id == id && note.edited)
    }

    /// Moves all that has happened so far into the past.
    pub fn let_an_hour_pass(&mut self) {
        let hour = SignedDuration::from_hours(1);
        self.pushes.iter_mut().for_each(|push| push.at -= hour);
        for pull in &mut self.pulls {
            pull.versions.iter_mut().for_each(|(_, at)| *at -= hour);
        }
    }

    /// The verdict so far. The next look gets the result of the check that this one starts.
    pub fn check(&mut self, number: u64) -> Option<bool> {
        let known = self.pull(number).clean;
        if known.is_none() {
            let trial =
                self.try_git(&["merge-tree", "--write-tree", "main", self.pull(number).head()]);
            self.pulls[number as usize - 1].clean = Some(trial.status.success());
        }
        known
    }

    /// Whether the forge's own rules stand in the way.
    pub fn unmet_rule(&self, number: u64) -> Option<&'static str> {
        let pull = self.pull(number);
        let approved = pull.reviews.iter().any(|review| review.state == "APPROVED");
        if pull.status != Status::Open {
            Some("not_open")
        } else if pull.draft {
            Some("draft_status")
        } else if self.settings.ci_required && pull.ci != Some((pull.head().into(), Ci::Passed)) {
            Some("ci_must_pass")
        } else {
            (self.settings.approval_required && !approved).then_some("not_approved")
        }
    }

    pub fn merge(&mut self, user: &str, number: u64, message: &str) -> bool {
        let (main, head) = (self.tip_of("main"), self.pull(number).head().to_owned());
        let trial = self.try_git(&["merge-tree", "--write-tree", &main, &head]);
        if !trial.status.success() {
            return false;
        }
        let tree = String::from_utf8(trial.stdout).unwrap();
        let commit =
            self.git(&["commit-tree", tree.trim(), "-p", &main, "-p", &head, "-m", message]);
        if !self.try_git(&["update-ref", "refs/heads/main", &commit, &main]).status.success() {
            return false;
        }
        self.pushed(user, "main", &main, &commit);
        let pull = self.touch(number);
        (pull.status, pull.merged_by) = (Status::Merged, Some(user.into()));
        true
    }

    /// Starts a run, and returns its id.
    pub fn start(
        &mut self,
        project: &str,
        reference: &str,
        variables: BTreeMap<String, String>,
        inputs: Value,
    ) -> usize {
        let (project, reference, commit) = (project.into(), reference.into(), self.tip_of("main"));
        self.cancel_queued_runs(&commit);
        self.runs.push(Run {
            commit,
            is_queued: self.settings.runs_queue,
            project,
            reference,
            variables,
            inputs,
            end: self.settings.runs_end.map(Into::into),
        });
        self.runs.len()
    }
}
