//! A timer outside ringctl, so that commands end on time even while ringctl itself is suspended.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::process::{Child, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::{Cancel, shell};

/// Each line sets the timer anew. When it rings, or ringctl is gone, its stdout closes.
const TIMER: &str = r#"while read -r seconds; do
  [ -z "$timer" ] || kill "$timer"
  (trap 'kill $!; wait; exit' TERM; sleep "$seconds" & wait $! && kill -s KILL 0) >/dev/null &
  timer=$!
done
kill -s KILL 0"#;

pub struct Lifeline {
    timer: Mutex<Child>,
    /// A command run under this is killed when the time runs out.
    pub cancel: Cancel,
}

impl Lifeline {
    pub fn new() -> io::Result<Self> {
        let mut command = shell(TIMER, "ringctl-lifeline");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut timer = command.spawn()?;
        let line = timer.stdout.take().map(OwnedFd::from);
        Ok(Self { timer: Mutex::new(timer), cancel: Cancel::tied_to(line) })
    }

    fn timer(&self) -> MutexGuard<'_, Child> {
        self.timer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set(&self, left: Duration) {
        if let Some(line) = &self.cancel.line {
            *line.ends.lock().unwrap_or_else(PoisonError::into_inner) =
                Instant::now().checked_add(left);
        }
        let line = format!("{:.3}\n", left.as_secs_f64());
        // A timer that cannot be told has rung, which `holds` shows.
        let _ = self.timer().stdin.as_mut().map(|timer| timer.write_all(line.as_bytes()));
    }

    pub fn holds(&self) -> bool {
        matches!(self.timer().try_wait(), Ok(None))
    }
}

impl Drop for Lifeline {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        let _ = self.timer().wait();
    }
}
