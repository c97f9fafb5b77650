//! Child processes that end on time, as a whole group, and never outlive ringctl.

mod cancel;
mod group;
mod lifeline;

use std::fs::File;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::process::Signal;

pub use self::cancel::{Cancel, was_signalled};
use self::group::{GroupEvent, ProcessGroup, Stream};
pub use self::lifeline::Lifeline;
use crate::error::{Error, Result};

/// How often a blocked thread looks whether it was cancelled.
pub const TICK: Duration = Duration::from_millis(25);

/// How long a background process may go on printing after the command itself has exited.
const LINGER: Duration = Duration::from_millis(500);

const CAPTURE_GRACE: Duration = Duration::from_secs(2);
pub const CAPTURE_LIMIT: usize = 16 << 20;

pub struct Limits<'a> {
    pub timeout: Duration,
    /// The time between SIGTERM and SIGKILL.
    pub grace: Duration,
    pub cancel: &'a Cancel,
    /// A locked file, which stays locked until the group is dead, even if ringctl dies first.
    pub lock: Option<File>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitReason {
    Exited(ExitStatus),
    TimedOut,
    Cancelled,
}

#[derive(Debug)]
pub struct Captured {
    pub success: bool,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    /// How it ended, such as "exited with status 3".
    pub ending: String,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command, and keeps the first 16 MiB of each of its outputs.
pub fn capture(command: Command, timeout: Duration, cancel: &Cancel) -> Result<Captured> {
    let program = command.get_program().display().to_string();
    let limits = Limits { timeout, grace: CAPTURE_GRACE, cancel, lock: None };
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let ending = supervise(command, limits, Stream::Stderr, &mut |stream, bytes| {
        let kept = if stream == Stream::Stdout { &mut stdout } else { &mut stderr };
        kept.extend_from_slice(&bytes[..bytes.len().min(CAPTURE_LIMIT - kept.len())]);
    })?;
    match ending {
        ExitReason::Exited(status) => Ok(Captured {
            success: status.success(),
            code: status.code(),
            ending: describe(status),
            stdout: String::from_utf8_lossy(&stdout).into_owned(),
            stderr: String::from_utf8_lossy(&stderr).into_owned(),
        }),
        ExitReason::TimedOut => {
            Err(Error::refused(format!("`{program}` timed out after {timeout:.0?}")))
        }
        ExitReason::Cancelled => Err(Error::refused(format!("`{program}` was interrupted"))),
    }
}

/// Runs a command, and hands on its stdout and stderr in the order that it wrote them.
pub fn stream(
    command: Command,
    limits: Limits,
    output: &mut dyn FnMut(&[u8]),
) -> Result<ExitReason> {
    supervise(command, limits, Stream::Stdout, &mut |_, bytes| output(bytes))
}

/// How a command ended, to follow its name in a sentence.
pub fn describe(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exited with status {code}"),
        None => format!("was killed by signal {}", status.signal().unwrap_or_default()),
    }
}

fn supervise(
    command: Command,
    mut limits: Limits,
    errors_to: Stream,
    output: &mut dyn FnMut(Stream, &[u8]),
) -> Result<ExitReason> {
    if limits.cancel.is_cancelled() {
        return Ok(ExitReason::Cancelled);
    }
    let program = command.get_program().display().to_string();
    let group = ProcessGroup::new(limits.lock.take(), limits.cancel)
        .map_err(|error| Error::external(format!("cannot start /bin/sh: {error}")))?;
    let events = group.spawn(command, errors_to).map_err(|error| cannot_start(&program, &error))?;
    let mut running = Running { events, output, status: None, finished: false };

    running.follow(limits.timeout, |now| now.status.is_some() || limits.cancel.is_cancelled());
    let ending = match running.status {
        Some(status) => {
            running.follow(LINGER, |now| now.finished);
            ExitReason::Exited(status)
        }
        None if limits.cancel.is_cancelled() => ExitReason::Cancelled,
        None => ExitReason::TimedOut,
    };
    if !running.finished {
        group.signal(Signal::TERM);
        // A process that was stopped for reading the terminal cannot act on SIGTERM.
        group.signal(Signal::CONT);
        let patience = Instant::now() + LINGER;
        running.follow(limits.grace, |now| match group.has_members() {
            Some(true) => false,
            // Whoever still holds the pipe has left the group, and is not ours to wait for.
            Some(false) => now.finished || (now.status.is_some() && Instant::now() > patience),
            None => now.finished,
        });
        group.signal(Signal::KILL);
        running.follow(LINGER, |now| now.finished);
    }
    Ok(ending)
}

fn cannot_start(program: &str, error: &io::Error) -> Error {
    let failure = Error::usage(format!("cannot start `{program}`: {error}"));
    match error.kind() {
        io::ErrorKind::PermissionDenied => failure.hint("commit it as executable: chmod +x"),
        io::ErrorKind::NotFound if program.contains(' ') => {
            failure.hint(r#"no shell is involved: write ["program", "argument"]"#)
        }
        io::ErrorKind::NotFound if program.contains('/') => failure.hint(
            "it must be committed on main, with LF line ends and a #! line whose program exists",
        ),
        io::ErrorKind::NotFound => {
            failure.hint(format!("put it on PATH, or write ./{program} if it is in the repository"))
        }
        _ => failure,
    }
}

/// One of ringctl's own scripts, in a new process group. `name` is what `ps` shows.
fn shell(script: &str, name: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, name]).process_group(0).env_clear();
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

struct Running<'a> {
    events: Receiver<GroupEvent>,
    output: &'a mut dyn FnMut(Stream, &[u8]),
    status: Option<ExitStatus>,
    /// The command has exited, and all of its output has been read.
    finished: bool,
}

impl Running<'_> {
    /// Hands on output until `done` holds, but for no longer than `limit`.
    fn follow(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !done(self) && start.elapsed() < limit {
            match self.events.recv_timeout(TICK) {
                Ok(GroupEvent::Output(stream, bytes)) => (self.output)(stream, &bytes),
                Ok(GroupEvent::Exited(status)) => self.status = Some(status),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) if self.finished => thread::sleep(TICK),
                Err(RecvTimeoutError::Disconnected) => self.finished = true,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rustix::process::Pid;

    use super::*;

    const LONG: Duration = Duration::from_secs(600);

    fn sh(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    /// Cancels the script when it first prints, and returns all that it printed.
    fn cancelled(script: &str, grace: Duration) -> String {
        let (cancel, mut printed) = (Cancel::default(), Vec::new());
        let limits = Limits { timeout: LONG, grace, cancel: &cancel, lock: None };
        let ending = stream(sh(script), limits, &mut |bytes| {
            printed.extend_from_slice(bytes);
            cancel.cancel();
        });
        assert_eq!(ending, Ok(ExitReason::Cancelled));
        String::from_utf8(printed).unwrap()
    }

    #[test]
    fn both_outputs_and_the_verdict_are_captured() {
        let captured = capture(sh("echo a; echo b >&2; exit 3"), LONG, &Cancel::default()).unwrap();
        assert_eq!((captured.success, &*captured.stdout, &*captured.stderr), (false, "a\n", "b\n"));
    }

    #[test]
    fn a_background_process_that_holds_the_pipe_is_not_waited_for() {
        let captured = capture(sh("sleep 600 & echo a"), LONG, &Cancel::default()).unwrap();
        assert_eq!((captured.success, &*captured.stdout), (true, "a\n"));
    }

    #[test]
    fn a_grandchild_gets_time_to_clean_up() {
        let script = "(trap 'sleep 0.2; echo clean; exit' TERM; echo up; while :; do sleep 0.1; done) & wait";
        assert!(cancelled(script, LONG).ends_with("clean\n"));
    }

    #[test]
    fn a_process_that_ignores_sigterm_is_killed() {
        let pid = cancelled("trap '' TERM; echo $$; sleep 600", TICK);
        let pid = Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
        assert!(rustix::process::test_kill_process(pid).is_err());
    }

    #[test]
    fn endless_output_does_not_hold_off_the_timeout() {
        let error = capture(sh("yes"), TICK, &Cancel::default()).unwrap_err();
        assert_eq!(error.message, "`sh` timed out after 25ms");
    }
}
