//! The world that decisions read, the transactions that they return, and the stored formats.

mod action;
mod by_target;
mod change;
mod event;
mod id;
mod intent;
mod known;
mod ledger;
mod load;
mod part;
mod progress;
mod ring_names;
mod stand;
mod stops;
pub mod stored;
mod transaction;
mod update;
mod world;
mod writes;

pub use action::{Action, CatchUp, Kind, Merge, Revert, Unpin};
pub use by_target::ByTarget;
pub use change::{Change, Reach};
pub use event::{EventKind, LogEvent};
pub use id::ChangeId;
pub use intent::{Intent, IntentFormat, Priority};
pub use known::{KnownFiles, KnownValues, Reconciling};
pub use ledger::{Ancestor, Attempt, Entry, Field, FileWrite, Ledger, Pending, Replacement, Turn};
pub use part::{Part, Parts};
pub use progress::{
    Awaited, EndState, Ending, Failure, Pause, Progress, Review, ReviewState, Sickness, Stages,
    Timers, Visit, VisitState,
};
pub use ring_names::unknown_ring;
pub use stops::{Ban, Baseline, Freeze, Pin, Quarantine, SetAside, Stop};
pub use transaction::{FileChange, Transaction};
pub use update::Update;
pub use world::{Fault, RevertInReview, Stored, World, merge_request_number};
