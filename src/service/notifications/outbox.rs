//! What the webhooks have been told, and what they are still owed. It is kept beside main, so that an
//! engine in a fresh clone neither repeats a notice nor loses one.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::git::memo::{Memo, Topic};
use crate::git::{Main, Repo};
use crate::report::notices::Wait;
use crate::report::terminal;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outbox {
    /// Rises with each write, so that the later of two copies is known.
    serial: u64,
    pub told: BTreeSet<Wait>,
    /// Oldest first.
    pub undelivered: Vec<Post>,
}

/// One notice for one webhook.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Post {
    pub url_env: String,
    pub text: String,
    pub at: Timestamp,
    pub wait: Option<Wait>,
}

pub struct OutboxPlace {
    pub repo: Arc<Repo>,
    pub main: Main,
    pub state_dir: String,
}

impl OutboxPlace {
    fn memo(&self) -> Memo<'_> {
        Memo::new(&self.repo, &self.main, Topic::Notices, &self.state_dir)
    }

    pub fn read(&self) -> Outbox {
        let copies = [self.memo().own(), self.memo().shared()].into_iter().flatten();
        let copies = copies.filter_map(|text| serde_json::from_str::<Outbox>(&text).ok());
        copies.max_by_key(|outbox| outbox.serial).unwrap_or_default()
    }

    /// Writes nothing if `edit` changes nothing.
    pub fn update(&self, edit: impl FnOnce(&mut Outbox)) {
        let before = self.read();
        let mut outbox = before.clone();
        edit(&mut outbox);
        if outbox == before {
            return;
        }
        outbox.serial = outbox.serial.saturating_add(1);
        let text = serde_json::json!(outbox).to_string();
        if let Err(error) = self.memo().keep(&text).and(self.memo().share(&text)) {
            terminal::warn_once(&error.context("cannot record which notices were sent"));
        }
    }
}
