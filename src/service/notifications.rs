//! Tells the webhooks what a commit has brought about. A dead webhook holds nothing up.

use std::thread::JoinHandle;

use crate::config::app::AppFilter;
use crate::config::notify::Notice;
use crate::report::terminal;
use crate::rollout::expand::apps;
use crate::rollout::summary;
use crate::state::{Action, EndState, EventKind, StateFile, Transaction, World};

/// The posts under way. They are waited for at exit.
#[derive(Default)]
pub struct Notices(Vec<JoinHandle<()>>);

impl Notices {
    pub fn send(&mut self, before: &World, tx: &Transaction) {
        self.0.retain(|post| !post.is_finished());
        for hook in before.config.notify.clone() {
            let mut wanted = notices(before, tx, &hook.apps);
            wanted.retain(|(notice, _)| hook.events.contains(notice));
            let post = move || {
                let errors =
                    wanted.iter().filter_map(|(_, text)| crate::notify::post(&hook, text).err());
                errors.for_each(|error| terminal::warn(&error.context("cannot post to a webhook")));
            };
            self.0.push(std::thread::spawn(post));
        }
    }
}

impl Drop for Notices {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|post| drop(post.join()));
    }
}

fn notices(before: &World, tx: &Transaction, wanted: &AppFilter) -> Vec<(Notice, String)> {
    let (after, mut notices) = (tx.world(), Vec::new());
    for stored in tx.touched() {
        let (StateFile::Progress(id) | StateFile::History(id)) = stored else { continue };
        let Ok(Some(change)) = after.find(id) else { continue };
        if matches!(stored, StateFile::History(_)) == change.progress.ended.is_none() {
            continue;
        }
        let apps = apps::of(after, &change);
        if !apps.is_empty() && !apps.iter().any(|app| wanted.has(app)) {
            continue;
        }
        let known = before.find(id).ok().flatten().map_or(0, |old| old.progress.events.len());
        let what = format!("{} ({})", id.short(), summary::of(&after.config, change.action()));
        for event in change.progress.events.iter().skip(known) {
            let ending = change.end_state().filter(|state| event.action == (*state).into());
            let reason =
                event.reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
            notices.push(match (ending, change.action()) {
                (None, _) if event.action == EventKind::Failed => {
                    (Notice::Failed, format!("{what} failed{reason}"))
                }
                (Some(EndState::Done), Action::Quarantine { cell, reason }) => (
                    Notice::Quarantined,
                    format!("{} quarantined {cell}: {reason}", change.intent.author),
                ),
                (None, _) | (_, Action::Freeze { .. } | Action::Unfreeze { .. }) => continue,
                (Some(state), _) => {
                    let notice = match state {
                        EndState::Superseded => Notice::Superseded,
                        EndState::Cancelled => Notice::Cancelled,
                        EndState::Reverted => Notice::Reverted,
                        EndState::Done => Notice::Done,
                    };
                    (notice, format!("{what} is {state}{reason}"))
                }
            });
        }
    }
    notices
}
