//! The engine as a quiet guest: all that it can record at one moment goes into one push, and where
//! the forge advises a limit on pushes, that push waits for its turn.

use std::time::{Duration, Instant};

use super::main_loop::Engine;
use crate::error::Result;
use crate::forge;
use crate::git::Advance;
use crate::report::terminal;
use crate::state::{StateFile, Transaction, World};

/// Drafts wait this long for more. The longer they do, the likelier it is that main moves first.
const GATHERING: Duration = Duration::from_secs(1);
/// The same where pushes are scarce.
const GATHERING_UNDER_A_LIMIT: Duration = Duration::from_secs(5);

pub(super) struct NextPush {
    pushes_a_minute: Option<usize>,
    has_its_turn: bool,
    first_draft: Option<Instant>,
    /// To be shown once pushed: the world before and after each draft, and what that wrote.
    news: Vec<(World, World, Vec<StateFile>)>,
}

impl NextPush {
    pub fn new(session: &crate::service::Session) -> Self {
        let url = session.main.remote.as_ref().and_then(|remote| session.repo.remote_url(remote));
        let pushes_a_minute =
            forge::pushes_a_minute(session.world().config.forge.as_ref(), url.as_ref());
        Self { pushes_a_minute, has_its_turn: false, first_draft: None, news: Vec::new() }
    }

    pub fn is_overdue(&self) -> bool {
        let longest = self.pushes_a_minute.map_or(GATHERING, |_| GATHERING_UNDER_A_LIMIT);
        self.first_draft.is_some_and(|since| since.elapsed() >= longest)
    }

    /// A turn that was not used is not kept through a sleep.
    pub fn give_up_turn(&mut self) {
        self.has_its_turn = false;
    }
}

impl Engine<'_> {
    /// Tells whether it had to wait, after which all that was seen is out of date.
    pub(super) fn await_turn(&mut self) -> bool {
        let limit = self.next_push.pushes_a_minute.filter(|_| !self.next_push.has_its_turn);
        self.next_push.has_its_turn = true;
        let pause = limit.map(|most| self.session.repo.pause_before_push(most)).unwrap_or_default();
        if pause.is_zero() {
            return false;
        }
        terminal::note_once("waiting a few seconds between pushes, as the forge advises");
        self.stop.sleep(pause);
        self.looked = None;
        true
    }

    pub(super) fn draft(&mut self, tx: Transaction) -> Result<()> {
        self.await_turn();
        let before = self.session.world().clone();
        let touched = Vec::from_iter(tx.touched().cloned());
        self.merge_queue.iter_mut().for_each(|merge_queue| merge_queue.follow(&tx.change));
        self.engine_lock.confirm()?;
        self.session.draft(tx)?;
        self.next_push.news.push((before, self.session.world().clone(), touched));
        self.next_push.first_draft.get_or_insert_with(Instant::now);
        self.looked = Some(Instant::now());
        Ok(())
    }

    /// Pushes the drafts, and tells whether there were any. They may have lost to another's push.
    pub(super) fn push(&mut self) -> Result<bool> {
        if !self.session.has_drafts() {
            return Ok(false);
        }
        let news = std::mem::take(&mut self.next_push.news);
        (self.next_push.first_draft, self.next_push.has_its_turn, self.looked) =
            (None, false, None);
        self.engine_lock.confirm().inspect_err(|_| self.session.discard_drafts())?;
        if self.session.push(self.engine_lock.lease())? == Advance::Lost {
            self.seen.rejected.clear();
            self.validated = None;
        } else {
            for (before, after, touched) in news {
                self.outcome.moved.extend(self.ticker.committed(&before, &after, &touched));
            }
        }
        self.looked = Some(Instant::now());
        Ok(true)
    }
}
