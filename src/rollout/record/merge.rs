//! What the merging of an MR does to the queue.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::error::Result;
use crate::parallel::in_parallel;
use crate::request::Actor;
use crate::rollout::ENGINE;
use crate::rollout::bookkeeping::ledger::{begin, close_visit, enter};
use crate::rollout::bookkeeping::{end, known_files};
use crate::rollout::cell::hand_edits::contents_without;
use crate::rollout::cell::view::CellView;
use crate::rollout::decide::{admit, enqueue, rights};
use crate::rollout::plan::event::Merged;
use crate::rollout::task::Wave;
use crate::state::{
    Action, Change, ChangeId, EndState, EventKind, FileWrite, Kind, Merge, MrRecord, Pending,
    ReviewState, Stages, Transaction, Visit, VisitState,
};

/// The age of an MR. Its number orders those that were opened in the same second.
pub fn age(opened: Timestamp, number: u64) -> Timestamp {
    let order = SignedDuration::from_nanos(i64::try_from(number).unwrap_or_default());
    opened.checked_add(order).unwrap_or(opened)
}

/// Stores an ordinary MR just before it is merged, so that the next engine knows of it if this one
/// is killed.
pub fn merging(tx: &mut Transaction, id: &ChangeId) -> Result<String> {
    let mut change = Change::clone(&*tx.world().change(id)?);
    change.progress.age = Some(change.age().min(tx.now));
    if let Some(review) = &mut change.progress.review {
        review.state = ReviewState::Merging;
    }
    // After a config change, every stage runs in any case.
    if let Action::Merge(merge @ Merge { kind: Kind::Deployment, .. }) = &change.intent.action {
        let world = tx.world();
        let targets = Vec::from_iter(merge.cells.keys().filter_map(|name| world.fleet.get(name)));
        let each = in_parallel(&targets, |target| {
            (target.name.clone(), contents_without(&CellView::new(world, target), &[]))
        });
        change.progress.before_merge = each.into_iter().collect();
    }
    tx.add_change(change);
    known_files::watch(tx, id)?;
    Ok("about to merge".into())
}

pub fn merged(tx: &mut Transaction, id: &ChangeId, merged: Merged) -> Result<String> {
    let now = tx.now;
    let youngest = enqueue::youngest_age(tx.world(), tx.now);
    let opened = tx.world().age_for(Some(age(merged.opened, merged.review.number)), now);
    let config = tx.world().config.clone();
    let change = tx.change_mut(id)?;
    let intent = change.intent.clone();
    // An ordinary MR's edits land now, over whatever is there, so it is the youngest writer.
    let ordinary = matches!(intent.action, Action::Merge(_));
    change.progress.age = Some(if ordinary { youngest } else { opened });
    change.note(merged.opened, &merged.author, EventKind::Opened, Some(merged.review.url.clone()));
    change.progress.review = Some(MrRecord { state: ReviewState::Merged, ..merged.review });
    for approver in &merged.approvers {
        change.note(now, approver, EventKind::Approved, None);
    }
    let is_lone = matches!(intent.action, Action::Revert(_))
        && merged.approvers.is_empty()
        && merged.doubt.is_none();
    let reason = is_lone.then(|| "with no approval, as revert_approvals allows".to_owned());
    change.note(now, ENGINE, EventKind::Merged, reason).overrides = is_lone;
    if let Action::Merge(merge) = &intent.action {
        make_pending(tx, id, youngest, merge)?;
        return Ok("merged".into());
    }
    let people = || merged.approvers.iter().chain([&merged.author]).map(|name| Actor::named(name));
    let reach = change.reach(&config).unwrap_or_default();
    let unopened = reach.keys().filter(|_| intent.action.update().is_some()).find_map(|ring| {
        people()
            .map(|person| rights::may_open(&config, *ring, &person).err())
            .collect::<Option<Vec<_>>>()?
            .pop()
    });
    match unopened {
        Some(error) => end::end(tx, id, EndState::Cancelled, ENGINE, Some(error.to_string()))?,
        None => admit(tx, id, merged.doubt)?,
    }
    Ok("merged".into())
}

/// Admits an intent that has reached main. If its review is in doubt it waits for a person. A stop
/// takes effect all the same, and the lifting of one is cancelled, since it has no way to wait.
pub fn admit(tx: &mut Transaction, id: &ChangeId, doubt: Option<String>) -> Result<()> {
    let now = tx.now;
    let change = tx.change_mut(id)?;
    if let Some(doubt) = doubt.filter(|_| !change.action().is_stop()) {
        if change.action().lifts_a_stop() {
            return end::end(tx, id, EndState::Cancelled, ENGINE, Some(doubt));
        }
        change.progress.pause();
        change.note(now, ENGINE, EventKind::Pause, Some(doubt));
    }
    admit::admit_or_cancel(tx, id)
}

fn make_pending(tx: &mut Transaction, id: &ChangeId, age: Timestamp, merge: &Merge) -> Result<()> {
    for (name, writes) in merge.cells.iter() {
        let world = tx.world();
        let Some(target) = world.fleet.get(name).cloned() else { continue };
        let known = &world.known_files;
        if !known.cells.contains_key(name) || known.gone.contains(name) {
            begin(tx, name)?;
        }
        let (world, target) = (tx.world(), &target);
        let fields = FileWrite::fields(writes);
        let visit = Visit {
            ring: world.config.ring_name(target.ring).clone(),
            tier: Wave::of(world, target).tier,
            parts_of: None,
            joined: world.ledger.joined(name),
            cut_short: false,
            step: 0,
            retries: 0,
            in_quarantine: false,
            state: VisitState::Due,
            kind: merge.kind,
            stages: Stages::ForKind,
            of: None,
            writes: writes.to_vec(),
            displaced: CellView::new(world, target).displaced(&fields),
        };
        let quarantined = target.quarantined;
        let earlier = world.ledger.pending(name).cloned();
        enter(tx, name, id, age, &visit)?;
        match earlier {
            // In quarantine it is one more repair, which `restore` settles with what is pending.
            Some(_) if quarantined => {
                if let Some(model) = tx.set_aside_mut(name).and_then(|record| record.model.as_mut())
                {
                    model.staged = Some(String::new());
                }
            }
            _ => {
                if let Some(earlier) = earlier {
                    close_visit(tx, &earlier.change, name, VisitState::Superseded)?;
                }
                tx.ledger_mut().account(name).pending =
                    Some(Pending { change: id.clone(), kind: merge.kind, fields });
            }
        }
        tx.change_mut(id)?.progress.visits.insert(name.clone(), Arc::new(visit));
    }
    known_files::merged(tx, id, merge)
}
