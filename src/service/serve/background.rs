//! KeptAnswers that take seconds on a large fleet. They are worked out one at a time and kept, and a page
//! shows the last one until the next is there.

use std::collections::HashMap;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Instant;

use crate::error::{Error, Result};

/// Past this many, the answers about an earlier main are forgotten.
const MOST_KEPT: usize = 128;

/// An answer is kept for at least this many times as long as it took.
const REST: u32 = 10;

type Work = Box<dyn FnOnce() + Send>;

/// Half the cores, in a pool apart from the one that the engine's work waits in.
pub fn own_pool() -> Result<rayon::ThreadPool> {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
    let built = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    built.map_err(|cause| Error::external(format!("cannot start threads: {cause}")))
}

#[derive(Clone)]
pub struct Background(Sender<Work>);

impl Background {
    pub fn start() -> Result<Self> {
        let (pool, (sender, queue)) = (own_pool()?, channel::<Work>());
        std::thread::spawn(move || queue.into_iter().for_each(|work| pool.install(work)));
        Ok(Self(sender))
    }
}

struct Answer<T> {
    value: Option<Arc<Result<T>>>,
    /// The number of the reading that `value` is about.
    reading: u64,
    is_queued: bool,
    /// Until then it is not worked out again, so that an open page keeps no core busy.
    rests_until: Instant,
}

type ByKey<T> = HashMap<String, Answer<T>>;

pub struct KeptAnswers<T> {
    background: Background,
    kept: Arc<(Mutex<ByKey<T>>, Condvar)>,
}

impl<T: Send + Sync + 'static> KeptAnswers<T> {
    pub fn new(background: &Background) -> Self {
        Self { background: background.clone(), kept: Arc::default() }
    }

    /// The answer about this reading if it is there by `deadline`, and else the last one.
    pub fn get(
        &self,
        key: &str,
        reading: u64,
        deadline: Instant,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Option<Arc<Result<T>>> {
        let mut all = self.kept.0.lock().unwrap_or_else(PoisonError::into_inner);
        if all.len() > MOST_KEPT {
            all.retain(|_, answer| answer.is_queued || answer.reading == reading);
        }
        let answer = all.entry(key.to_owned()).or_insert(Answer {
            value: None,
            reading: 0,
            is_queued: false,
            rests_until: Instant::now(),
        });
        if answer.reading >= reading
            || answer.rests_until > Instant::now()
            || std::mem::replace(&mut answer.is_queued, true)
        {
            return answer.value.clone();
        }
        let (kept, own) = (self.kept.clone(), key.to_owned());
        let job = move || {
            let start = Instant::now();
            let value = Some(Arc::new(work()));
            let answer = Answer {
                value,
                reading,
                is_queued: false,
                rests_until: start + start.elapsed() * REST,
            };
            kept.0.lock().unwrap_or_else(PoisonError::into_inner).insert(own, answer);
            kept.1.notify_all();
        };
        self.background.0.send(Box::new(job)).ok()?;
        let is_queued = |all: &mut ByKey<T>| all.get(key).is_some_and(|it| it.is_queued);
        let waited = self.kept.1.wait_timeout_while(
            all,
            deadline.saturating_duration_since(Instant::now()),
            is_queued,
        );
        waited.unwrap_or_else(PoisonError::into_inner).0.get(key)?.value.clone()
    }
}
