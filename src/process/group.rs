//! A process group that dies with ringctl, and the output of a command in it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;

use rustix::process::{Pid, Signal, kill_process_group};

use super::{Cancel, shell};

/// Leads the group, and reads a pipe that closes however ringctl dies.
const WATCHDOG: &str = "trap '' HUP INT QUIT TERM TSTP TTIN TTOU USR1 USR2 PIPE
echo; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub enum GroupEvent {
    Output(Stream, Vec<u8>),
    Exited(ExitStatus),
}

/// A process group, killed when dropped. Its leader is reaped last, so its id is never reused early.
pub struct ProcessGroup {
    watchdog: Child,
}

impl ProcessGroup {
    pub fn new(lock: Option<File>, cancel: &Cancel) -> io::Result<Self> {
        let line = cancel.line.as_ref().map(|line| line.pipe.try_clone()).transpose()?;
        let watchdog = shell(WATCHDOG, "ringctl-watchdog")
            .stdin(line.map_or_else(Stdio::piped, Stdio::from))
            .stdout(Stdio::piped())
            .stderr(lock.map_or_else(Stdio::null, Stdio::from))
            .spawn()?;
        let mut group = Self { watchdog };
        // It prints a line once no signal meant for the command can end it.
        group.watchdog.stdout.take().map_or(Ok(()), |mut ready| ready.read_exact(&mut [0]))?;
        Ok(group)
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.watchdog)
    }

    /// The channel closes once the command has exited and nothing holds its output open.
    pub fn spawn(
        &self,
        mut command: Command,
        errors_to: Stream,
    ) -> io::Result<Receiver<GroupEvent>> {
        let (sender, events) = mpsc::sync_channel(16);
        let stdout = forward(Stream::Stdout, sender.clone())?;
        let stderr = match errors_to {
            Stream::Stdout => stdout.try_clone()?,
            Stream::Stderr => forward(Stream::Stderr, sender.clone())?,
        };
        command.process_group(self.id().as_raw_pid());
        let mut child = command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn()?;
        thread::spawn(move || child.wait().map(|status| sender.send(GroupEvent::Exited(status))));
        Ok(events)
    }

    pub fn signal(&self, signal: Signal) {
        // This fails only when nobody is left to signal.
        let _ = kill_process_group(self.id(), signal);
    }

    /// Whether anything but the watchdog lives in the group. Only Linux can tell.
    pub fn has_members(&self) -> Option<bool> {
        let id = self.id().as_raw_pid().to_string();
        let is_member = |stat: String| {
            let fields = stat.rsplit_once(") ").map_or("", |(_, fields)| fields);
            matches!(fields.split(' ').collect::<Vec<_>>()[..],
                [state, _, group, ..] if group == id && state != "Z")
        };
        let others = fs::read_dir("/proc").ok()?.flatten().filter(|entry| entry.file_name() != *id);
        Some(others.flat_map(|entry| fs::read_to_string(entry.path().join("stat"))).any(is_member))
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.watchdog.wait();
    }
}

/// A pipe whose content arrives as events.
fn forward(stream: Stream, sender: SyncSender<GroupEvent>) -> io::Result<io::PipeWriter> {
    let (mut reader, writer) = io::pipe()?;
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let sent = match reader.read(&mut buffer) {
                Ok(count @ 1..) => {
                    sender.send(GroupEvent::Output(stream, buffer[..count].to_vec()))
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(()),
                _ => break,
            };
            if sent.is_err() {
                break;
            }
        }
    });
    Ok(writer)
}
