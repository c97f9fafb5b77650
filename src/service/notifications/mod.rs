//! Sends notices to the webhooks. A dead webhook holds nothing up, and gets its notices later.

mod outbox;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use self::outbox::{Outbox, OutboxPlace, Post};
use crate::config::Config;
use crate::error::ErrorKind;
use crate::git::{Main, Repo};
use crate::notify;
use crate::report::notices::{Message, Wait};
use crate::report::terminal;
use crate::report::words::instant;

const BETWEEN_TRIES: Duration = Duration::from_secs(60);
/// What a webhook that stays down is owed does not pile up for ever.
const GIVEN_UP_AFTER: SignedDuration = SignedDuration::from_hours(24);
const MOST_KEPT: usize = 100;

pub struct Notices {
    outbox: OutboxPlace,
    /// The posts under way, which are waited for at exit.
    sending: Vec<JoinHandle<Sent>>,
    retried: Option<Instant>,
}

#[derive(Default)]
struct Sent {
    /// Delivered, or refused for good.
    over: Vec<Post>,
    undelivered: Vec<Post>,
}

impl Notices {
    pub fn new(repo: &Arc<Repo>, main: &Main, config: &Config) -> Self {
        let outbox = OutboxPlace {
            repo: repo.clone(),
            main: main.clone(),
            state_dir: config.state_dir().into(),
        };
        Self { outbox, sending: Vec::new(), retried: None }
    }

    pub fn send(&mut self, config: &Config, messages: &[Message]) {
        for hook in &config.notify {
            let post = |message: &Message| Post {
                url_env: hook.url_env.clone(),
                text: message.text.clone(),
                at: Timestamp::now(),
                wait: message.wait.clone(),
            };
            self.start(messages.iter().filter(|message| message.is_for(hook)).map(post).collect());
        }
    }

    /// The waits that the webhooks have heard of.
    pub fn told(&self) -> BTreeSet<Wait> {
        self.outbox.read().told
    }

    /// A notice of a wait that is over is no longer owed.
    pub fn set_told(&self, told: BTreeSet<Wait>) {
        self.outbox.update(|outbox| {
            outbox
                .undelivered
                .retain(|post| post.wait.as_ref().is_none_or(|wait| told.contains(wait)));
            outbox.told = told;
        });
    }

    /// For the engine, whenever it rests: stores what has failed, and now and then tries it again.
    pub fn catch_up(&mut self, config: &Config) {
        let (ended, running) = self.sending.drain(..).partition(JoinHandle::is_finished);
        self.sending = running;
        self.store(ended);
        if self.retried.is_none_or(|at| at.elapsed() >= BETWEEN_TRIES) {
            self.retried = Some(Instant::now());
            let is_owed = |post: &Post| Timestamp::now().duration_since(post.at) < GIVEN_UP_AFTER;
            self.outbox.update(|outbox| outbox.undelivered.retain(is_owed));
            let Outbox { mut undelivered, told, .. } = self.outbox.read();
            undelivered.retain(|post| post.wait.as_ref().is_none_or(|wait| told.contains(wait)));
            // Only main's config says which variables are webhooks.
            for name in BTreeSet::from_iter(config.notify.iter().map(|hook| &hook.url_env)) {
                self.start(
                    undelivered.iter().filter(|post| post.url_env == *name).cloned().collect(),
                );
            }
        }
    }

    /// The posts are for one webhook.
    fn start(&mut self, posts: Vec<Post>) {
        self.sending.extend((!posts.is_empty()).then(|| std::thread::spawn(|| deliver(posts))));
    }

    fn store(&self, ended: Vec<JoinHandle<Sent>>) {
        for sent in ended.into_iter().filter_map(|thread| thread.join().ok()) {
            self.outbox.update(|outbox| {
                let owed = &mut outbox.undelivered;
                owed.retain(|post| !sent.over.contains(post) && !sent.undelivered.contains(post));
                owed.extend(sent.undelivered);
                owed.sort_by_key(|post| post.at);
                owed.drain(..owed.len().saturating_sub(MOST_KEPT));
            });
        }
    }
}

impl Drop for Notices {
    fn drop(&mut self) {
        let sending = std::mem::take(&mut self.sending);
        self.store(sending);
    }
}

/// Once one cannot be delivered, the rest wait behind it.
fn deliver(posts: Vec<Post>) -> Sent {
    let (mut posts, mut sent) = (posts.into_iter(), Sent::default());
    while let Some(post) = posts.next() {
        let text = match Timestamp::now().duration_since(post.at).unsigned_abs() < BETWEEN_TRIES {
            true => post.text.clone(),
            false => format!("{}\n(delayed since {})", post.text, instant(post.at)),
        };
        match notify::post(&post.url_env, &text)
            .map_err(|error| error.context("cannot post to a webhook"))
        {
            Ok(()) => sent.over.push(post),
            Err(error) if error.kind == ErrorKind::Usage => {
                terminal::warn(&error);
                sent.over.push(post);
            }
            Err(error) => {
                terminal::warn_once(&error.hint("the notice is kept, and the engine tries again"));
                sent.undelivered.extend([post].into_iter().chain(posts.by_ref()));
            }
        }
    }
    sent
}
