//! The cells whose last look was bad. The threads that check them write it as they go.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use crate::fleet::TargetId;
use crate::health::Verdict;

#[derive(Clone, Default)]
pub struct BadLooks(Arc<Mutex<BTreeSet<(TargetId, String)>>>);

impl BadLooks {
    pub fn note(&self, target: &TargetId, check: &str, verdict: &Verdict) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let look = (target.clone(), check.to_owned());
        if *verdict == Verdict::Healthy {
            all.remove(&look)
        } else {
            all.insert(look)
        };
    }

    pub fn now(&self) -> BTreeSet<(TargetId, String)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
