//! Counts this process's pushes, and says how long the next should wait.

use std::collections::VecDeque;
use std::sync::PoisonError;
use std::time::{Duration, Instant};

use super::program::PUSH;
use super::{Git, Repo};

const MINUTE: Duration = Duration::from_secs(60);
/// A push is allowed this often at least, so the lease can always be renewed and a stop is not kept long.
const SLOT: Duration = Duration::from_secs(20);

/// When the pushes of the last minute were made, oldest first.
pub type RecentPushes = VecDeque<Instant>;

impl Repo {
    /// The start of every `git push`.
    pub(super) fn push(&self) -> Git {
        let mut recent = self.pushes.lock().unwrap_or_else(PoisonError::into_inner);
        recent.retain(|at| at.elapsed() < MINUTE);
        recent.push_back(Instant::now());
        self.git().args(PUSH).may_prompt()
    }

    /// How long to wait, so that no minute holds more than `most` pushes.
    pub fn pause_before_push(&self, most: usize) -> Duration {
        let recent = self.pushes.lock().unwrap_or_else(PoisonError::into_inner);
        pause(&Vec::from_iter(recent.iter().rev().map(Instant::elapsed)), most)
    }
}

/// `ages` are youngest first. Room is left for one push in each later slot: with a limit of six,
/// there may be four pushes in 20 seconds, five in 40, and six in 60.
fn pause(ages: &[Duration], most: usize) -> Duration {
    let slots = (MINUTE.as_secs() / SLOT.as_secs()) as u32;
    let until_there_is_room = |later: u32| {
        let oldest_allowed = ages.get(most.saturating_sub(later as usize + 1))?;
        Some((MINUTE - SLOT * later).saturating_sub(*oldest_allowed))
    };
    (0..slots).filter_map(until_there_is_room).max().unwrap_or_default().min(SLOT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_minute_holds_more_than_six_pushes_and_no_push_waits_past_its_slot() {
        for seed in 0..200 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let (mut now, mut made) = (Duration::ZERO, Vec::new());
            for _ in 0..50 {
                let longest = [1, 100, 30_000][dice.usize(..3)];
                now += Duration::from_millis(dice.u64(..longest));
                let ages = Vec::from_iter(made.iter().rev().map(|at| now - *at));
                let wait = pause(&ages, 6);
                assert!(wait.is_zero() || (made.len() >= 4 && ages[0] + wait <= SLOT), "{seed}");
                now += wait;
                made.push(now);
            }
            assert!(made.windows(7).all(|seven| seven[6] - seven[0] >= MINUTE), "{seed}");
        }
    }
}
