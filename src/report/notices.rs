//! What the webhooks are told: what a commit has brought about, and who is waited for.

use serde::{Deserialize, Serialize};

use super::waiting::{WaitReason, WaitingReport};
use crate::config::notify::{Notice, Notify};
use crate::rollout::expand::apps::{self, Apps};
use crate::rollout::plan::waiting::Waiting;
use crate::rollout::summary;
use crate::state::{Action, Change, ChangeId, EndState, EventKind, StateFile, Transaction, World};

pub struct Message {
    notice: Notice,
    /// Empty if it is about no app.
    apps: Apps,
    pub text: String,
    /// The wait that it tells of.
    pub wait: Option<Wait>,
}

/// One wait for a person, of which the webhooks hear once.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wait {
    /// By the number of the MR.
    Review(u64),
    Change {
        id: ChangeId,
        steps: u32,
        reason: WaitReason,
        gate: Option<String>,
    },
}

impl Wait {
    pub fn of(change: &Change, waiting: &Waiting, reason: WaitReason) -> Self {
        let gate = if let Waiting::Gate(Some(awaited)) = waiting {
            Some(awaited.gate.clone())
        } else {
            None
        };
        Self::Change { id: change.id.clone(), steps: change.progress.steps, reason, gate }
    }

    /// A wait lasts until the change's next step, even if a freeze or a busy ring hides it for a
    /// while. A cell that recovers and sickens again makes a new one.
    pub fn lasts(&self, world: &World, is_open: impl Fn(u64) -> bool) -> bool {
        match self {
            Self::Review(number) => is_open(*number),
            Self::Change { id, steps, reason, .. } => world.changes.get(id).is_some_and(|change| {
                change.progress.steps == *steps
                    && (*reason != WaitReason::Health || change.progress.unhealthy.is_some())
            }),
        }
    }
}

fn what(world: &World, change: &Change) -> String {
    format!("{} ({})", change.id.short(), summary::of(&world.config, change.action()))
}

impl Message {
    pub fn is_for(&self, hook: &Notify) -> bool {
        hook.events.contains(&self.notice)
            && (self.apps.is_empty() || self.apps.iter().any(|app| hook.apps.has(app)))
    }

    pub fn waiting(world: &World, change: &Change, report: &WaitingReport, wait: Wait) -> Self {
        let mut lines = vec![format!(
            "{} is waiting ({}): {}",
            what(world, change),
            report.reason,
            report.detail
        )];
        lines.extend(report.hints.iter().cloned());
        lines.extend(match &report.command {
            Some(command) => Some(format!("next: {command}")),
            None => (report.reason == WaitReason::Review).then(|| "next: approve it there".into()),
        });
        Self {
            notice: Notice::Waiting,
            apps: apps::of(world, change),
            text: lines.join("\n"),
            wait: Some(wait),
        }
    }

    pub fn of_commit(before: &World, tx: &Transaction) -> Vec<Self> {
        let (after, mut messages) = (tx.world(), Vec::new());
        for stored in tx.touched().filter(|_| !before.config.notify.is_empty()) {
            let (StateFile::Progress(id) | StateFile::History(id)) = stored else { continue };
            let Ok(Some(change)) = after.find(id) else { continue };
            if matches!(stored, StateFile::History(_)) == change.progress.ended.is_none() {
                continue;
            }
            let known = before.find(id).ok().flatten().map_or(0, |old| old.progress.events.len());
            let what = what(after, &change);
            for event in change.progress.events.iter().skip(known) {
                let ending = change.end_state().filter(|state| event.action == (*state).into());
                let reason =
                    event.reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
                let (notice, text) = match (ending, change.action()) {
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
                };
                messages.push(Self { notice, apps: apps::of(after, &change), text, wait: None });
            }
        }
        messages
    }
}
