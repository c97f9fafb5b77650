//! Commits to main. Several can be drafted one on top of another, and then cost one push.

use super::{Session, load, state_owner};
use crate::config::stage::Runner;
use crate::error::{Error, Result};
use crate::forge::markdown;
use crate::git::lease::Lease;
use crate::git::{Advance, Oid, Snapshot, TRAILER};
use crate::report::notices::Message;
use crate::report::terminal;
use crate::state::{StateFile, Transaction, World};

/// GitLab, GitHub and Gitea start no CI for a push whose last commit says this.
pub const SKIP_CI: &str = "[skip ci]";

/// What the session's world has, and main does not yet.
pub struct Drafts {
    /// The session as it was on main, for when the push fails.
    base: (Oid, World, Vec<StateFile>, super::rewrite::Guard),
    each: Vec<Draft>,
    notices: Vec<Message>,
    needs_ci: bool,
}

struct Draft {
    id: Oid,
    subject: String,
    message: String,
}

impl Session {
    /// Moves main on by one commit. After a lost race the world is the winner's: decide again.
    pub fn commit(&mut self, tx: Transaction, lease: Option<&Lease>) -> Result<Advance> {
        self.draft(tx)?;
        self.push(lease)
    }

    pub fn has_drafts(&self) -> bool {
        self.drafts.is_some()
    }

    /// Moves the world on. Nothing outside this process may rely on that before [`Session::push`].
    pub fn draft(&mut self, tx: Transaction) -> Result<()> {
        tx.migration(&self.world).into_iter().chain([tx]).try_for_each(|tx| self.draft_one(tx))
    }

    fn draft_one(&mut self, mut tx: Transaction) -> Result<()> {
        self.store_freeze(&mut tx);
        self.store_made_up(&mut tx);
        let (mut files, config) = (tx.files()?, self.world.config.clone());
        files.extend(state_owner::claim(&Snapshot::of(&self.repo, self.commit)?, &config)?);
        let id = self.repo.draft(self.commit, &files)?;
        let (message, notices) = (message(&tx), Message::of_commit(&self.world, &tx));
        let subject = tx.subject.clone();
        // In memory a copy is only bytes. Git knows which copies are symlinks and submodules.
        let world = match files.values().any(|file| file.origin.is_some()) {
            true => load(&self.repo, id, &config.file, &self.main, &self.options)?,
            false => tx.into_world().without_offers(),
        };
        let base = (
            std::mem::replace(&mut self.commit, id),
            std::mem::replace(&mut self.world, world),
            std::mem::take(&mut self.unstored),
            self.guard.clone(),
        );
        self.guard.unstored = false;
        let drafts = self.drafts.get_or_insert(Drafts {
            base,
            each: Vec::new(),
            notices: Vec::new(),
            needs_ci: false,
        });
        drafts.each.push(Draft { id, subject, message });
        drafts.notices.extend(notices);
        // With a pipeline stage, the step starts the CI that it needs. A pipeline of the push would
        // run beside those, and on GitLab cancel the ones that are still queued.
        let starts_its_own =
            config.stages.iter().any(|stage| matches!(stage.runner, Runner::Pipeline(_)));
        let records = format!("{}/", config.state_dir());
        drafts.needs_ci |= !starts_its_own && files.keys().any(|path| !path.starts_with(&records));
        Ok(())
    }

    /// Moves main on by every draft, or by none.
    pub fn push(&mut self, lease: Option<&Lease>) -> Result<Advance> {
        let Some(drafts) = self.drafts.take() else { return Ok(Advance::Done) };
        // A person's push starts CI as ever, since that may be what runs the engine.
        let pushed =
            self.commit_drafts(&drafts, lease.is_some() && !drafts.needs_ci).and_then(|commits| {
                let tip = commits.last().copied().unwrap_or(drafts.base.0);
                let advance = self.main.advance(&self.repo, drafts.base.0, tip, lease)?;
                Ok((advance == Advance::Done).then_some((tip, commits)))
            });
        let Ok(Some((tip, commits))) = pushed else {
            self.drafts = Some(drafts);
            self.discard_drafts();
            pushed?;
            terminal::detail("main moved meanwhile; planning again");
            self.refresh()?;
            return Ok(Advance::Lost);
        };
        for (commit, draft) in commits.iter().zip(&drafts.each) {
            terminal::detail(&format!("committed {commit:.10} {}", draft.subject));
        }
        self.commit = tip;
        self.world.rebase(std::sync::Arc::new(Snapshot::of(&self.repo, tip)?));
        self.notices.send(&self.world.config, &drafts.notices);
        self.share_stops();
        if !self.left_behind && self.main.follow(&self.repo, tip).is_err() {
            self.left_behind = true;
            let behind = Error::refused(format!(
                "the work tree stays behind {}, as it has work of its own",
                self.main.name()
            ));
            terminal::warn(
                &behind.hint("nothing of it was touched; `git pull` when you are ready"),
            );
        }
        Ok(Advance::Done)
    }

    pub fn discard_drafts(&mut self) {
        if let Some(drafts) = self.drafts.take() {
            (self.commit, self.world, self.unstored, self.guard) = drafts.base;
        }
    }

    /// Only the last commit may say to skip CI, as a forge may heed that in any commit of a push.
    fn commit_drafts(&self, drafts: &Drafts, skips_ci: bool) -> Result<Vec<Oid>> {
        let mut commits = Vec::new();
        for draft in &drafts.each {
            let message = match skips_ci && commits.len() + 1 == drafts.each.len() {
                true => draft.message.replacen("\n\n", &format!("\n\n{SKIP_CI}\n\n"), 1),
                false => draft.message.clone(),
            };
            let parent = commits.last().copied().unwrap_or(drafts.base.0);
            commits.push(self.repo.commit_draft(draft.id, parent, &message)?);
        }
        Ok(commits)
    }
}

/// One line that can close no issue and skip no pipeline, and the trailer.
pub fn message(tx: &Transaction) -> String {
    let subject = console::truncate_str(&tx.subject, 120, "…");
    format!("{}\n\n{TRAILER}{}\n", markdown::inert(&subject), tx.change)
}
