//! The world that decisions read, the transactions that they return, and the stored formats.

mod action;
mod by_target;
mod change;
mod event;
mod id;
mod intent;
pub mod kind;
mod known;
mod ledger;
mod load;
mod part;
mod progress;
pub mod pulse;
mod ring_names;
mod stand;
mod stops;
pub mod stored;
mod transaction;
mod update;
mod world;
mod writes;

pub use self::action::{Action, CatchUp, Merge, Revert, Unpin};
pub use self::by_target::ByTarget;
pub use self::change::{Change, Reach};
pub use self::event::{EndState, EventKind, LogEvent};
pub use self::id::ChangeId;
pub use self::intent::{Intent, IntentFormat, Priority};
pub use self::kind::Kind;
pub use self::known::{KnownFiles, KnownValues, Reconciling};
pub use self::ledger::{
    Ancestor, Attempt, Entry, Field, FileWrite, Ledger, Pending, Replacement, Turn,
};
pub use self::part::{Part, Parts};
pub use self::progress::{
    Awaited, Ending, Failure, MrRecord, Pause, Progress, ReviewState, Sickness, Stages, Timers,
    Visit, VisitState,
};
pub use self::ring_names::unknown_ring;
pub use self::stops::{Ban, Baseline, Freeze, Pin, Quarantine, SetAside, Stop};
pub use self::transaction::{FileChange, Transaction};
pub use self::update::Update;
pub use self::world::{Fault, RevertInReview, StateFile, World, merge_request_number};
