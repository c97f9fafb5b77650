//! Runs the `git` program, so that the user's SSH, credentials, proxies and signing just work.

use std::ffi::OsStr;
use std::io::{IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid,
};

use crate::error::{Error, Result};
use crate::process::{self, TICK};

const LONGEST: Duration = Duration::from_secs(600);
/// What is left to git once ringctl has been told to stop.
const LAST_CHANCE: Duration = Duration::from_secs(5);

/// A fetch of the refs named and nothing else.
pub(super) const FETCH: [&str; 5] =
    ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];

/// A push of the refs named and nothing else.
pub(super) const PUSH: [&str; 4] =
    ["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no"];

/// Why git has failed. It has one exit code for all of these, so they are told by its words, here
/// and nowhere else. `LC_ALL=C` keeps those words English.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum GitFailure {
    #[error("the remote has no such ref")]
    NoSuchRef,
    #[error("another git holds a lock")]
    Locked,
    /// With the files, as git lists them.
    #[error("uncommitted work is in the way")]
    WorkInTheWay(String),
    /// By a hook or a rule, and not because the ref had moved.
    #[error("the remote has turned the push down")]
    Declined,
    #[error("git has failed")]
    Other,
}

impl GitFailure {
    /// `said` is the start of `stderr`, on one line.
    fn of(said: &str, stderr: &str) -> Self {
        let locks = ["cannot lock ref", ".lock'", "unable to update local ref"];
        let refusals = ["[remote rejected]", "not allowed to push", "returned error: 403"];
        if said.contains("couldn't find remote ref") {
            Self::NoSuchRef
        } else if said.contains("would be overwritten") {
            let (_, rest) = said.split_once("by merge: ").unwrap_or_default();
            Self::WorkInTheWay(rest.split(" Please ").next().unwrap_or_default().to_owned())
        } else if locks.iter().any(|words| said.contains(words)) {
            Self::Locked
        } else if refusals.iter().any(|words| stderr.contains(words)) {
            Self::Declined
        } else {
            Self::Other
        }
    }
}

pub struct Git {
    command: Command,
    input: Option<Vec<u8>>,
    may_prompt: bool,
    timeout: Duration,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        let mut command = Command::new("git");
        command.current_dir(folder).env("LC_ALL", "C").stdin(Stdio::null());
        Self { command, input: None, may_prompt: false, timeout: LONGEST }
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, bytes: Vec<u8>) -> Self {
        self.command.stdin(Stdio::piped());
        self.input = Some(bytes);
        self
    }

    /// Git keeps this lock until it has finished, even if ringctl is killed first.
    pub fn holding(mut self, lock: std::fs::File) -> Self {
        self.command.stdin(lock);
        self
    }

    /// On a terminal, it may ask for a password or a passphrase.
    pub fn may_prompt(mut self) -> Self {
        self.may_prompt = std::io::stdin().is_terminal();
        self
    }

    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Its standard output, less the final newline.
    pub fn run(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.output()?).trim_end_matches('\n').to_owned())
    }

    /// Its standard output, byte for byte.
    pub fn output(mut self) -> Result<Vec<u8>> {
        if !self.may_prompt {
            // A signal to ringctl's process group would otherwise leave git's lock files behind.
            self.command.process_group(0).env("GIT_TERMINAL_PROMPT", "0");
        }
        let mut child =
            self.command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(
                |cause| {
                    Error::external(format!("cannot run git: {cause}"))
                        .hint("install git, and put it on PATH")
                },
            )?;
        let (pid, (sender, receiver)) = (Pid::from_child(&child), mpsc::channel());
        if let (Some(mut stdin), Some(input)) = (child.stdin.take(), self.input) {
            std::thread::spawn(move || stdin.write_all(&input));
        }
        std::thread::spawn(move || sender.send(child.wait_with_output()).ok());
        let (start, mut limit) = (Instant::now(), self.timeout);
        let output = loop {
            if let Ok(output) = receiver.recv_timeout(TICK) {
                break output;
            }
            if !self.may_prompt && wants_terminal(pid) {
                kill_process_group(pid, Signal::TERM).ok();
                kill_process_group(pid, Signal::CONT).ok();
                return Err(Error::external(
                    "git, or a program that it ran, asked a question that nobody can answer here",
                )
                .hint("run `git fetch` to see it: often an unknown SSH host, or a passphrase")
                .hint("ringctl lets git ask only when its standard input is the terminal"));
            }
            if process::was_signalled() {
                limit = limit.min(start.elapsed() + LAST_CHANCE);
            }
            if start.elapsed() >= limit {
                // The group holds its helpers, such as ssh. On SIGTERM git removes its locks.
                let kill = if self.may_prompt { kill_process } else { kill_process_group };
                kill(pid, Signal::TERM).ok();
                return Err(Error::external(format!(
                    "git gave no answer in {} s",
                    limit.as_secs()
                )));
            }
        };
        let output = output.map_err(|cause| Error::external(format!("git failed: {cause}")))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        let said = complaint(&stderr);
        Err(Error::external(&said).caused_by(GitFailure::of(&said, &stderr)))
    }
}

/// When one program of a background group, such as ssh, uses the terminal, the whole group stops.
fn wants_terminal(git: Pid) -> bool {
    let status = waitid(WaitId::Pid(git), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG);
    let signal = status.ok().flatten().and_then(|status| status.stopping_signal());
    signal.is_some_and(|signal| [Signal::TTIN, Signal::TTOU].map(Signal::as_raw).contains(&signal))
}

/// What git said, on one line and without the credentials that a URL may hold.
fn complaint(stderr: &str) -> String {
    let lines =
        stderr.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("hint:"));
    let words = lines.take(8).flat_map(str::split_whitespace).map(|word| {
        match word
            .split_once("://")
            .and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)))
        {
            Some((scheme, host)) => format!("{scheme}://{host}"),
            None => word.to_owned(),
        }
    });
    let text = words.collect::<Vec<_>>().join(" ");
    if text.is_empty() { "git failed without a word".into() } else { text }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_token_in_a_url_is_left_out() {
        let said =
            "fatal: unable to access 'https://bot:s3cret@git.example.com/a.git/'\nhint: no\n";
        assert_eq!(
            super::complaint(said),
            "fatal: unable to access 'https://git.example.com/a.git/'"
        );
    }
}
