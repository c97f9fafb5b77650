//! How often the end of a job makes the engine read main and the forge again.
//!
//! It reads them before the next stage, so that a stop is obeyed there. But when a hundred jobs end
//! within seconds, once a second will do: what it goes by is then never older than that.

use std::time::{Duration, Instant};

const EVERY: Duration = Duration::from_secs(1);
/// After a quiet time, this many may follow each other at once.
const IN_A_ROW: u32 = 4;

/// When all the looks so far would have been made, at one a second.
#[derive(Default)]
pub struct Looks(Option<Instant>);

impl Looks {
    pub fn allow(&mut self, now: Instant) -> bool {
        let paid_until = self.0.map_or(now, |until| until.max(now));
        let is_allowed = paid_until <= now + EVERY * (IN_A_ROW - 1);
        if is_allowed {
            self.0 = Some(paid_until + EVERY);
        }
        is_allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_jobs_costs_a_look_a_second_and_none_goes_by_an_older_one() {
        let (mut looks, start) = (Looks::default(), Instant::now());
        let moments = (0..1000).map(|hundredth| start + Duration::from_millis(hundredth * 10));
        let made = Vec::from_iter(moments.filter(|now| looks.allow(*now)));
        assert_eq!(made.len(), 13);
        assert!(made.windows(2).all(|two| two[1] - two[0] <= EVERY));
    }
}
