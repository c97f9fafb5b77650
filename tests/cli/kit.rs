//! The plumbing of every test: a fleet in a real git repository, and the real binary run in it.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// A clone, with a scratch folder beside it that stages and checks know as `$SCRATCH`.
pub struct Fleet {
    home: Arc<TempDir>,
    pub root: PathBuf,
    pub env: Vec<(String, String)>,
}

/// `configure` logs `CELL CHANGE KIND` to `$SCRATCH/stages`, and fails while `$SCRATCH/fail-CELL` exists.
pub const STAGE: &str = r#"
[[stage]]
name = "configure"
command = ["sh", "-c", '''
echo "$RINGCTL_CELL ${RINGCTL_CHANGE##*-} $RINGCTL_KIND" >> "$SCRATCH/stages"
if [ -e "$SCRATCH/fail-$RINGCTL_CELL" ]; then echo "disk is full on $RINGCTL_CELL"; exit 3; fi
''']
"#;

/// Fails at once while `$SCRATCH/sick-CELL` exists.
pub const CHECK: &str = r#"
[[check]]
name = "ready"
command = ["sh", "-c", '''
if [ -e "$SCRATCH/sick-$RINGCTL_CELL" ]; then echo '{"ok": false}'; else echo '{"ok": true}'; fi
''']
interval = "100ms"
success_conditions = [{ path = "$.ok", value = true }]
failure_conditions = [{ path = "$.ok", value = false }]
"#;

/// Git does no housekeeping, which would be a process more for each fetch and push.
const LEAN_GIT: &str = "[maintenance]\nauto = false\n[receive]\nautogc = false\n\
    [core]\nfsync = none\ncompression = 0\n[pack]\nthreads = 1\n";

/// By its whole path. To search a `PATH` that was set for it, the test program would have to fork.
static GIT: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = std::env::var_os("PATH").unwrap();
    std::env::split_paths(&path).map(|folder| folder.join("git")).find(|it| it.exists()).unwrap()
});

pub fn model(name: &str) -> String {
    format!(
        "{{\n  \"tenant_id\": \"{name}\",\n  \"instrumentor_version\": \"42.4.5\",\n  \
         \"prerelease_version\": \"17.4.0\",\n  \"replicas\": 2,\n  \"features\": [\"search\"]\n}}\n"
    )
}

impl Fleet {
    /// A repository with no commit.
    pub fn empty() -> Self {
        let home = Arc::new(TempDir::new().unwrap());
        let fleet = Self { root: home.path().join("fleet"), home, env: Vec::new() };
        fs::create_dir(&fleet.root).unwrap();
        fs::create_dir(fleet.scratch("")).unwrap();
        let identity = "[user]\nname = tester\nemail = tester@example.invalid\n";
        let template = fleet.home.path().join(".git-template");
        for folder in ["hooks", "info"] {
            fs::create_dir_all(template.join(folder)).unwrap();
        }
        let settings =
            format!("{identity}{LEAN_GIT}[init]\ntemplateDir = {}\n", template.display());
        fs::write(fleet.home.path().join(".gitconfig"), settings).unwrap();
        fleet.git("init -q -b main");
        fleet
    }

    /// Rings `0`, `1`, … of these sizes, with cells `cell-01`, `cell-02`, … and no stage or check.
    pub fn with_rings(sizes: &[usize]) -> Self {
        Self::with_config(sizes, "", "")
    }

    /// The same, with `each_ring` in every `[[ring]]` and `rest` at the end of ringctl.toml.
    pub fn with_config(sizes: &[usize], each_ring: &str, rest: &str) -> Self {
        let fleet = Self::empty();
        let mut config =
            "format = 1\n\n[fleet]\nmodels = \"rings/{ring}/{cell}.json\"\n".to_owned();
        let mut numbers = 1..;
        for (ring, size) in sizes.iter().enumerate() {
            config += &format!("\n[[ring]]\nname = \"{ring}\"\n{each_ring}\n");
            for number in numbers.by_ref().take(*size) {
                let name = format!("cell-{number:02}");
                fleet.write(&format!("rings/{ring}/{name}.json"), &model(&name));
            }
        }
        fleet.write("ringctl.toml", &(config + rest));
        fleet.commit();
        fleet
    }

    /// Pushes to a new bare repository, which becomes `origin`.
    pub fn with_remote(self) -> Self {
        self.git(&format!("clone -q --bare . {}", self.remote().display()));
        self.git(&format!("remote add origin {}", self.remote().display()));
        self.git("fetch -q origin");
        self.git("branch -q -u origin/main");
        self
    }

    pub fn remote(&self) -> PathBuf {
        self.home.path().join("remote.git")
    }

    /// Another clone of the remote, made with these flags. It shares the scratch folder.
    pub fn clone_as(&self, name: &str, flags: &str) -> Self {
        self.clone_of(&format!("file://{}", self.remote().display()), name, flags)
    }

    pub fn clone_of(&self, url: &str, name: &str, flags: &str) -> Self {
        let root = self.home.path().join(name);
        self.git(&format!("clone -q {flags} {url} {}", root.display()));
        Self { home: self.home.clone(), root, env: self.env.clone() }
    }

    pub fn scratch(&self, name: &str) -> PathBuf {
        self.home.path().join("scratch").join(name)
    }

    /// Makes or removes a file in the scratch folder, such as `fail-cell-01`.
    pub fn flag(&self, name: &str, on: bool) {
        if on { fs::write(self.scratch(name), "") } else { fs::remove_file(self.scratch(name)) }
            .unwrap();
    }

    /// The lines of a file in the scratch folder, or none.
    pub fn lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.scratch(name)).unwrap_or_default().lines().map(Into::into).collect()
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn script(&self, path: &str, body: &str) {
        self.write(path, &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.root.join(path), PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// A file of the work tree.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// Commits the whole work tree, and pushes it if there is a remote.
    pub fn commit(&self) {
        self.git("add -A");
        self.git("commit -q --allow-empty -m Edit");
        if self.has_remote() {
            self.git("pull -q --rebase");
            self.git("push -q");
        }
    }

    fn has_remote(&self) -> bool {
        !git2::Repository::open(&self.root).unwrap().remotes().unwrap().is_empty()
    }

    pub fn commit_cell(&self, ring: &str, name: &str) {
        self.write(&format!("rings/{ring}/{name}.json"), &model(name));
        self.commit();
    }

    /// Replaces the first `old` in a file by hand, and commits that.
    pub fn commit_edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "no {old} in {path}:\n{text}");
        self.write(path, &text.replacen(old, new, 1));
        self.commit();
    }

    /// Adds a line to `[fleet]`.
    pub fn configure_fleet(&self, line: &str) {
        self.commit_edit("ringctl.toml", "[fleet]\n", &format!("[fleet]\n{line}\n"));
    }

    /// A program that sees nothing of the developer's own git settings, tokens or CI.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.root).env_clear().stdin(Stdio::null());
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.home.path());
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CEILING_DIRECTORIES", self.home.path());
        command.env("SCRATCH", self.scratch("")).env("TMPDIR", self.home.path()).env("TZ", "UTC");
        command.envs(self.env.iter().cloned());
        command
    }

    /// Its output, trimmed. The line is split as a shell would split it.
    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        Ran::of(self.program(&*GIT).args(shlex::split(line).unwrap()))
            .success()
            .stdout
            .trim()
            .to_owned()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_ringctl"));
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn ringctl(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    /// In the background. It is killed when dropped.
    pub fn spawn(&self, line: &str) -> Running {
        Running::of(&mut self.command(line))
    }

    /// Authors a change, and returns the last part of its id.
    #[track_caller]
    pub fn author(&self, line: &str) -> String {
        let ran = self.ringctl(&format!("--format json {line}")).success();
        ran.json()["id"].as_str().expect("an id").rsplit('-').next().unwrap().to_owned()
    }

    /// Asks for something, and runs the engine. Returns the last part of the change's id.
    #[track_caller]
    pub fn carry_out(&self, line: &str) -> String {
        let id = self.author(line);
        self.ringctl("run").success();
        id
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.ringctl(&format!("--format json {line}")).success().json()
    }

    #[track_caller]
    pub fn state(&self, id: &str) -> String {
        self.json(&format!("show {id}"))["state"].as_str().unwrap().to_owned()
    }

    /// Why a change waits, in one word; empty when it does not.
    #[track_caller]
    pub fn waits_for(&self, id: &str) -> String {
        self.json(&format!("show {id}"))["waiting"]["reason"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    /// Asserts that `status` has nothing under way, held or amiss.
    #[track_caller]
    pub fn is_at_rest(&self) {
        let mut status = self.json("status");
        let present = ["ended", "versions", "engine"];
        status.as_object_mut().unwrap().retain(|key, _| !present.contains(&key.as_str()));
        let empty = serde_json::json!({"changes": [], "quarantined": [], "freezes": [], "pins": [], "bans": [], "next": null});
        assert_eq!(status, empty);
    }

    /// The tip of main: the remote's, if there is one.
    pub fn tip(&self) -> String {
        let own = git2::Repository::open(&self.root).unwrap();
        let at = |repository: &git2::Repository, name| repository.refname_to_id(name).ok();
        if !self.has_remote() {
            return at(&own, "refs/heads/main").unwrap().to_string();
        }
        let origin = own.find_remote("origin").unwrap();
        let url = String::from_utf8_lossy(origin.url_bytes());
        let remote = git2::Repository::open_bare(url.trim_start_matches("file://")).ok();
        let tip = remote.and_then(|remote| at(&remote, "refs/heads/main"));
        if let Some(tip) = tip.filter(|_| tip == at(&own, "refs/remotes/origin/main")) {
            return tip.to_string();
        }
        self.git("fetch -q origin main");
        at(&own, "FETCH_HEAD").unwrap().to_string()
    }

    /// A top-level field of a JSON model on main, read by git rather than by ringctl.
    #[track_caller]
    pub fn value(&self, cell: &str, key: &str) -> Value {
        let (tip, name) = (self.tip(), format!("/{cell}.json"));
        let files = self.git(&format!("ls-tree -r --name-only {tip}"));
        let path = files
            .lines()
            .find(|path| path.ends_with(&name) && !path.starts_with('.'))
            .expect("the cell");
        serde_json::from_str::<Value>(&self.git(&format!("show {tip}:{path}"))).unwrap()[key]
            .clone()
    }

    /// The cells whose JSON models on main hold this value, by name.
    pub fn cells_at(&self, key: &str, value: impl Into<Value>) -> Vec<String> {
        let field = format!("\"{key}\": {}", value.into());
        let found = Ran::of(self.program(&*GIT).args([
            "grep",
            "-lF",
            &field,
            &self.tip(),
            "--",
            "rings",
            "quarantine",
        ]));
        let mut cells: Vec<_> = found
            .stdout
            .lines()
            .map(|path| path.rsplit('/').next().unwrap().replace(".json", ""))
            .collect();
        cells.sort();
        cells
    }
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        Running::of(command).finish()
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// On stdout, which is for the answer.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        self.has(Stream::Stdout, text)
    }

    /// On stderr, which is for progress, warnings and errors.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        self.has(Stream::Stderr, text)
    }

    #[track_caller]
    pub fn has(self, stream: Stream, text: &str) -> Self {
        let Self { stdout, stderr, .. } = &self;
        let written = if stream == Stream::Stdout { stdout } else { stderr };
        assert!(written.contains(text), "no `{text}` on {stream:?} in:\n{stdout}\n---\n{stderr}");
        self
    }

    #[track_caller]
    pub fn omits(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "`{text}` in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("not JSON:\n{}\n{}", self.stdout, self.stderr))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// A command in the background. Its output goes to files, so it never blocks on a pipe.
pub struct Running {
    pub child: Child,
    output: [tempfile::NamedTempFile; 2],
}

impl Running {
    pub fn of(command: &mut Command) -> Self {
        let output = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        let child = command
            .stdout(output[0].reopen().unwrap())
            .stderr(output[1].reopen().unwrap())
            .spawn()
            .unwrap();
        Self { child, output }
    }

    fn text(&self, stream: usize) -> String {
        let mut bytes = Vec::new();
        self.output[stream].reopen().unwrap().read_to_end(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// What it has written to stdout so far.
    pub fn stdout(&self) -> String {
        self.text(0)
    }

    /// What it has written to stderr so far.
    pub fn stderr(&self) -> String {
        self.text(1)
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal)
            .unwrap();
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let ended = patiently(|| self.child.try_wait().unwrap().is_some());
        assert!(ended, "it never ended:\n{}", self.stderr());
        Ran { code: self.child.wait().unwrap().code(), stdout: self.text(0), stderr: self.text(1) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// Waits until something has happened. The limit is only there to end a test that hangs.
#[track_caller]
pub fn eventually(what: &str, happened: impl FnMut() -> bool) {
    assert!(patiently(happened), "it never happened: {what}");
}

fn patiently(mut happened: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(180) {
        if happened() {
            return true;
        }
        std::thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(100)),
        );
    }
    false
}
