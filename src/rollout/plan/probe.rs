//! A round of checks, or of gates, on several cells.

use std::sync::Arc;

use super::comparison::Comparison;
use super::prospect::Prospect;
use crate::config::check::CheckTime;
use crate::config::duration::Duration;
use crate::fleet::TargetId;
use crate::state::ChangeId;

/// How long a good result may stand for "just before the next step".
pub const FRESH: Duration = Duration::from_secs(60);

/// Run every check on these cells.
#[derive(Clone, Debug)]
pub struct Probe {
    pub change: ChangeId,
    pub targets: Vec<TargetId>,
    /// These follow once every cell has passed by itself.
    pub comparisons: Vec<Comparison>,
    /// Differs once something has happened that would make the answer count no more.
    pub moment: u64,
    /// Set if it is the gates that are asked, about this step.
    pub before: Option<Arc<Prospect>>,
    /// The same question has been answered before, and is only asked again for the time passed.
    pub repeat: bool,
}

impl Probe {
    pub fn when(&self) -> CheckTime {
        if self.before.is_some() { CheckTime::Before } else { CheckTime::After }
    }
}
