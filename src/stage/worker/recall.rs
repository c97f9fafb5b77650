//! The engine's side of a stage that it has lost sight of: asks the workers to stop it, until one
//! says that it has, or until the stage must have ended by itself.

use std::time::{Duration, Instant};

use super::{RECALL_ROUTE, Recall, Recalled};
use crate::config::stage::{Stage, Worker};
use crate::process::Cancel;

/// Added to the grace period, for a worker to notice a hang-up or its watchdog to notice its death.
const MARGIN: Duration = Duration::from_secs(3);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// How long a stage may take to end once it has been told to.
pub fn wind_down(stage: &Stage) -> Duration {
    stage.grace.std() + MARGIN
}

/// How long a stage with this much time left can go on after its connection has closed.
pub fn outlasts(stage: &Stage, worker: &Worker, left: Duration) -> Duration {
    wind_down(stage) + if worker.sees_hang_ups { Duration::ZERO } else { left }
}

/// Returns once the stage can no longer be running, which is after `longest` at the latest.
/// False if it was cancelled first.
pub fn await_end(worker: &Worker, recall: &Recall, longest: Duration, cancel: &Cancel) -> bool {
    let start = Instant::now();
    let left = || longest.saturating_sub(start.elapsed());
    while !cancel.is_cancelled() {
        if left().is_zero() || has_stopped(worker, recall, left(), cancel) {
            return true;
        }
        cancel.sleep(pause_after(start.elapsed()).min(left()));
    }
    false
}

/// Behind one address each request may reach another worker, so they are asked again and again.
pub fn pause_after(asking_for: Duration) -> Duration {
    (asking_for / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

/// Asks once, for at most `limit`.
pub fn has_stopped(worker: &Worker, recall: &Recall, limit: Duration, cancel: &Cancel) -> bool {
    let (worker, recall) = (worker.clone(), recall.clone());
    cancel.race(move || ask(&worker, &recall, limit)).flatten().is_some()
}

/// Only an answer that names the attempt counts: a proxy's own 200 does not.
fn ask(worker: &Worker, recall: &Recall, limit: Duration) -> Option<Recalled> {
    let (client, request) = super::access::post(worker, RECALL_ROUTE).ok()?;
    let reply = client.send(request.json(recall).timeout(limit.min(LONGEST_PAUSE))).ok()?;
    reply.json().ok().filter(|answer: &Recalled| answer.stopped == recall.attempt_key)
}
