//! The ledger's record of where a stage may be running elsewhere.

use crate::fleet::TargetId;
use crate::rollout::plan::job::{Job, Work};
use crate::state::{Attempt, ChangeId, Transaction, Turn};
use crate::words::count;

/// What is known of the same turn from an earlier engine still holds.
pub fn allow(tx: &mut Transaction, by: Option<&str>, turns: Vec<(TargetId, Turn)>) -> String {
    let (what, since) =
        (format!("launch the stages of {}", count(turns.len(), "cell")), Some(tx.now));
    for (target, turn) in turns {
        let attempt = &mut tx.ledger_mut().account(&target).attempt;
        let earlier = attempt.take().filter(|earlier| earlier.turn == turn);
        let known = earlier.unwrap_or(Attempt { turn, by: None, since, stage: None, handle: None });
        *attempt = Some(Attempt { by: by.map(str::to_owned), ..known });
    }
    what
}

pub fn attach(tx: &mut Transaction, handles: Vec<(Job, String)>) -> String {
    let what = format!("follow {}", count(handles.len(), "pipeline"));
    for (Job { target, turn, work }, handle) in handles {
        if let Work::Stage(stage) = work
            && tx.world().ledger.attempt(&target).is_some_and(|attempt| attempt.turn == turn)
            && let Some(attempt) = &mut tx.ledger_mut().account(&target).attempt
        {
            (attempt.stage, attempt.handle) = (Some(stage), Some(handle));
        }
    }
    what
}

/// No stage of this change runs on these cells any more.
pub fn strike(tx: &mut Transaction, id: &ChangeId, targets: &[TargetId]) {
    for target in targets {
        if tx.world().ledger.attempt(target).is_some_and(|attempt| attempt.turn.change == *id) {
            tx.ledger_mut().account(target).attempt = None;
        }
    }
}
