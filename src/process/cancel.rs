//! One flag that stops work, wherever it waits.

use std::os::fd::OwnedFd;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::TICK;
use crate::error::{Error, Result};

static SIGNALLED: LazyLock<Cancel> = LazyLock::new(Cancel::default);

/// Whether a signal has asked ringctl to stop.
pub fn was_signalled() -> bool {
    SIGNALLED.is_cancelled()
}

/// Asks work on other threads to stop. Clones share one flag.
#[derive(Clone, Default)]
pub struct Cancel {
    flag: Arc<Flag>,
    pub(super) line: Option<Arc<Line>>,
}

#[derive(Default)]
struct Flag {
    state: Mutex<CancelState>,
    raised: Condvar,
}

#[derive(Default)]
struct CancelState {
    cancelled: bool,
    children: Vec<Weak<Flag>>,
}

/// What ties work to a lifeline.
pub(super) struct Line {
    /// Ends commands when it closes.
    pub pipe: OwnedFd,
    /// When it will close. Work that wakes from a suspension knows by this that it is too late.
    pub ends: Mutex<Option<Instant>>,
}

impl Flag {
    fn state(&self) -> MutexGuard<'_, CancelState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn raise(&self) {
        let mut state = self.state();
        state.cancelled = true;
        state.children.drain(..).filter_map(|child| child.upgrade()).for_each(|flag| flag.raise());
        self.raised.notify_all();
    }
}

impl Cancel {
    /// Cancelled by Ctrl-C, SIGTERM or SIGHUP.
    pub fn on_signal() -> Result<Self> {
        ctrlc::set_handler(|| SIGNALLED.cancel())
            .map_err(|cause| Error::external(format!("cannot catch signals: {cause}")))?;
        Ok(SIGNALLED.clone())
    }

    pub(super) fn tied_to(pipe: Option<OwnedFd>) -> Self {
        let line = pipe.map(|pipe| Arc::new(Line { pipe, ends: Mutex::default() }));
        Self { flag: Arc::default(), line }
    }

    /// One that is cancelled with this one and has its lifeline, and can be cancelled alone.
    pub fn child(&self) -> Self {
        let child = Self { flag: Arc::default(), line: self.line.clone() };
        let mut state = self.flag.state();
        child.flag.state().cancelled = state.cancelled;
        state.children.retain(|child| child.strong_count() > 0);
        state.children.push(Arc::downgrade(&child.flag));
        child
    }

    pub fn cancel(&self) {
        self.flag.raise();
    }

    pub fn is_cancelled(&self) -> bool {
        let ends = |line: &Arc<Line>| *line.ends.lock().unwrap_or_else(PoisonError::into_inner);
        self.flag.state().cancelled
            || self.line.as_ref().and_then(ends).is_some_and(|ends| Instant::now() >= ends)
    }

    /// Sleeps for `length`, or returns false as soon as it is cancelled.
    pub fn sleep(&self, length: Duration) -> bool {
        let state = self.flag.state();
        drop(self.flag.raised.wait_timeout_while(state, length, |state| !state.cancelled));
        !self.is_cancelled()
    }

    /// Waits for a call that cannot be interrupted, and leaves it behind when cancelled.
    pub fn race<T: Send + 'static>(&self, call: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let (sender, result) = mpsc::channel();
        thread::spawn(move || sender.send(call()));
        loop {
            match result.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) if !self.is_cancelled() => {}
                received => return received.ok(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::Lifeline;

    #[test]
    fn a_child_is_cancelled_alone_or_with_its_parent() {
        let parent = Cancel::default();
        let (first, second) = (parent.child(), parent.child());
        first.cancel();
        assert!(first.is_cancelled() && !second.is_cancelled() && !parent.is_cancelled());
        let sleeper = thread::spawn(move || second.sleep(Duration::from_secs(600)));
        parent.cancel();
        assert!(!sleeper.join().unwrap());
        assert!(parent.child().is_cancelled());
    }

    #[test]
    fn a_child_ends_with_its_parents_lifeline() {
        let lifeline = Lifeline::new().unwrap();
        let child = lifeline.cancel.child();
        lifeline.set(Duration::from_secs(600));
        assert!(!child.is_cancelled());
        lifeline.set(Duration::ZERO);
        assert!(child.is_cancelled());
    }
}
