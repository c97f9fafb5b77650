//! The engine as a quiet guest: all that it can record at one moment goes into one push, and where
//! the forge advises a limit on pushes, that push waits for its turn.

use std::time::Instant;

use super::main_loop::Engine;
use crate::error::Result;
use crate::git::Advance;
use crate::report::terminal;
use crate::state::Transaction;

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
