//! Notices that main was rewritten so that a stop is gone, and freezes the fleet in its place.
//!
//! The freeze is in memory at first, and the next commit stores it. So stops and reverts work as
//! ever, and the way on is `unfreeze`, with its approvals.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::Session;
use crate::error::Error;
use crate::git::Oid;
use crate::git::memo::{Memo, Topic};
use crate::report::terminal;
use crate::rollout::ENGINE;
use crate::rollout::stops::lost_stops::{Sighting, Stops};
use crate::state::{ChangeId, Freeze, Transaction};

const FREEZE: &str = "rewritten";

#[derive(Clone, Default)]
pub(super) struct Guard {
    /// The world has the freeze, and main does not yet.
    pub unstored: bool,
    /// What the remote has been told, or has refused to hear.
    offered: Option<Stops>,
}

fn parse(text: Option<String>) -> Option<Sighting> {
    serde_json::from_str(&text?).ok()
}

impl Session {
    fn memo(&self) -> Memo<'_> {
        Memo::new(&self.repo, &self.main, Topic::Stops, self.world.config.state_dir())
    }

    /// For a world that has just been read: compares it with what main was seen to hold before.
    pub(super) fn notice_rewrite(&mut self) {
        let (now, id) = (Timestamp::now(), ChangeId::from(FREEZE));
        self.guard.unstored = false;
        let own = parse(self.memo().own());
        let earlier: Vec<_> = own.clone().into_iter().chain(parse(self.memo().shared())).collect();
        let (mut lost, mut last) = (BTreeSet::new(), None);
        for seen in earlier.iter().filter(|_| !self.world.freezes.contains_key(&id)) {
            let missing = seen.missing_in(&self.world, now);
            if missing.is_empty() || self.follows(seen) || seen.was_lifted_in(&self.world) {
                continue;
            }
            if self.offline && self.repo.is_shallow() {
                // Too little history to tell. The next command that may fetch will.
                return;
            }
            if !self.follows_on_a_closer_look(seen) {
                lost.extend(missing);
                last = Some(&seen.commit);
            }
        }
        let main = self.main.name();
        if let Some(last) = last {
            let reason =
                format!("{main} was rewritten, and lost {}", Vec::from_iter(lost).join(", "));
            terminal::warn_once(
                &Error::refused(format!("{reason}; every ring is frozen"))
                    .hint(format!(
                        "to undo the rewrite, merge {last:.10} back from a clone that has it"
                    ))
                    .offer("or set again each stop that is still needed, and then", "unfreeze", ""),
            );
            let (format, by) = (Default::default(), ENGINE.into());
            let freeze = Freeze {
                is_scheduled: false,
                format,
                ring: None,
                apps: Vec::new(),
                except: Vec::new(),
                since: now,
                until: None,
                by,
                reason,
            };
            self.world.freezes.insert(id, freeze);
            self.guard.unstored = true;
        } else if own.as_ref().is_none_or(|sighting| sighting.commit != self.commit.to_string()) {
            if let Some(sighting) = own.filter(|sighting| {
                !self.repo.is_shallow()
                    && !self.follows(sighting)
                    && !self.follows_on_a_closer_look(sighting)
            }) {
                terminal::warn_once(
                    &Error::refused(format!(
                        "{main} was rewritten: it no longer has {:.10}",
                        sighting.commit
                    ))
                    .hint("`ringctl status` and `ringctl log` show what is left"),
                );
            }
            self.remember(&earlier);
        }
    }

    fn follows(&self, seen: &Sighting) -> bool {
        seen.commit.parse().is_ok_and(|commit| self.repo.reaches(self.commit, commit))
    }

    /// The sighting may be newer than the world, or older than a shallow clone's history.
    fn follows_on_a_closer_look(&self, seen: &Sighting) -> bool {
        let Ok(commit) = seen.commit.parse::<Oid>() else { return false };
        let tip = self.main.tip(&self.repo, !self.offline).unwrap_or(self.commit);
        let reached = || self.repo.reaches(tip, commit);
        self.main.deepen(&self.repo, None, reached).is_ok() && reached()
    }

    /// Adds the freeze to a commit, unless that lifts it.
    pub(super) fn store_freeze(&self, tx: &mut Transaction) {
        let id = ChangeId::from(FREEZE);
        if let Some(freeze) = tx.world().freezes.get(&id).filter(|_| self.guard.unstored).cloned() {
            tx.set_freeze(&id, Some(freeze));
        }
    }

    /// After a commit: tells the remote of stops that came or went, for clones that never saw them.
    pub(super) fn share_stops(&mut self) {
        let shared = parse(self.memo().shared());
        let earlier: Vec<_> = parse(self.memo().own()).into_iter().chain(shared.clone()).collect();
        let (stops, text) = self.remember(&earlier);
        if shared.map(|seen| seen.stops).unwrap_or_default() != stops
            && self.guard.offered.as_ref() != Some(&stops)
        {
            if let Err(error) = self.memo().share(&text) {
                terminal::detail(&format!("the remote keeps no list of the stops: {error}"));
            }
            self.guard.offered = Some(stops);
        }
    }

    fn remember(&self, earlier: &[Sighting]) -> (Stops, String) {
        let seen = Sighting::of(&self.world, self.commit.to_string(), earlier, Timestamp::now());
        let text = serde_json::to_string(&seen).unwrap_or_default();
        // A clone that cannot be written to can still be read.
        if let Err(error) = self.memo().keep(&text) {
            terminal::detail(&error.to_string());
        }
        (seen.stops, text)
    }
}
