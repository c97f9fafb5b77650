//! Keeps the writes that can wait below a forge's limits, so that a merge or a stop never meets one.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::http::Throttled;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// It is counted, and always made.
    Now,
    /// The rewrite of a comment, or the start of a pipeline.
    CanWait,
}

pub struct WriteBudget {
    limits: &'static [(Duration, usize)],
    /// The latest writes, newest first.
    made: Mutex<VecDeque<Instant>>,
}

impl WriteBudget {
    pub fn new(limits: &'static [(Duration, usize)]) -> Self {
        Self { limits, made: Mutex::default() }
    }

    /// Counts a write, or says how long it has to wait.
    pub fn spend(&self, urgency: Urgency, now: Instant) -> Result<()> {
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        let until_there_is_room = |(span, most): &(Duration, usize)| {
            span.checked_sub(now.duration_since(*made.get(most - 1)?))
        };
        let pause = self.limits.iter().filter_map(until_there_is_room).max();
        if pause.is_some() && urgency == Urgency::CanWait {
            let message = "ringctl has made as many writes as the forge allows for now";
            return Err(Error::external(message).caused_by(Throttled { pause }));
        }
        made.push_front(now);
        made.truncate(self.limits.iter().map(|(_, most)| *most).max().unwrap_or(0));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_hours_of_eager_writing_stay_within_githubs_limits_and_an_urgent_write_goes_through() {
        let budget = WriteBudget::new(crate::forge::github::DIALECT.write_limits);
        let start = Instant::now();
        let moments = (0..108_000).map(|tenth| start + Duration::from_millis(tenth * 100));
        let made: Vec<_> =
            moments.filter(|now| budget.spend(Urgency::CanWait, *now).is_ok()).collect();
        for (seconds, most) in [(60, 80), (3600, 500)] {
            assert!(made.windows(most).all(|run| (run[most - 1] - run[0]).as_secs() >= seconds));
        }
        assert!(made.len() > 1200);
        assert!(budget.spend(Urgency::Now, made[made.len() - 1]).is_ok());
    }
}
