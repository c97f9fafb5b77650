//! What the engine has done or seen, turned into a transaction.

use jiff::Timestamp;

use super::expand::expand;
use super::jobs::{self, Job, Work};
use super::perform::Performed;
use super::task::Pace;
use super::{ENGINE, admit, decide, ending, merge, start, summary};
use crate::config::ring::OnFailure;
use crate::error::Result;
use crate::fleet::CellName;
use crate::request::Actor;
use crate::state::EventKind;
use crate::state::Sickness;
use crate::state::{
    Action, Attempt, ChangeId, EndState, Failure, Intent, Priority, Revert, Stages, Timers,
    Transaction, VisitState, World,
};
use crate::words::count;
use crate::words::names;

#[derive(Clone, Debug)]
pub enum Event {
    /// An intent that was committed by hand enters the queue.
    Admitted {
        change: ChangeId,
    },
    /// A step starts: its edits, and what they do to the ledger.
    Start {
        change: ChangeId,
        work: Vec<Performed>,
    },
    /// Stages are about to be launched elsewhere.
    Launching {
        change: ChangeId,
        jobs: Vec<Job>,
    },
    /// One of those can be found again by this handle.
    Attached {
        job: Job,
        handle: String,
    },
    /// Those on these cells are over.
    Landed {
        change: ChangeId,
        cells: Vec<CellName>,
    },
    Passed {
        change: ChangeId,
        cells: Vec<CellName>,
    },
    Failed {
        change: ChangeId,
        cell: CellName,
        failure: Failure,
        passed: Vec<CellName>,
    },
    /// A cell in a ring that it has left is sick, or none is any more.
    Checked {
        change: ChangeId,
        sick: Option<Sickness>,
    },
    /// It lets go of its ring.
    Released {
        change: ChangeId,
    },
    Ended {
        change: ChangeId,
        state: EndState,
    },
    /// An ordinary MR is about to be merged.
    Merging {
        change: ChangeId,
    },
    /// The world must be main after the merge.
    Merged {
        change: ChangeId,
        merged: merge::Merged,
    },
    /// With a forge, an intent is on main that no MR has brought there.
    Unreviewed {
        change: ChangeId,
    },
    /// The merge that was recorded did not happen.
    MergeAbandoned {
        change: ChangeId,
    },
    /// A comment was answered without being obeyed.
    Declined {
        change: ChangeId,
        comment: u64,
        actor: Actor,
        why: String,
    },
}

impl Event {
    pub fn change(&self) -> &ChangeId {
        match self {
            Self::Attached { job, .. } => &job.turn.change,
            Self::Admitted { change }
            | Self::Start { change, .. }
            | Self::Launching { change, .. }
            | Self::Landed { change, .. }
            | Self::Passed { change, .. }
            | Self::Failed { change, .. }
            | Self::Checked { change, .. }
            | Self::Released { change }
            | Self::Ended { change, .. }
            | Self::Unreviewed { change }
            | Self::Merging { change }
            | Self::Merged { change, .. }
            | Self::MergeAbandoned { change }
            | Self::Declined { change, .. } => change,
        }
    }
}

pub fn record(world: &World, event: Event, now: Timestamp) -> Result<Transaction> {
    let id = event.change().clone();
    let mut tx = Transaction::new(world, &id, now);
    let what = match event {
        Event::Admitted { .. } => {
            admit::admit_or_cancel(&mut tx, &id)?;
            "queue".to_owned()
        }
        Event::Start { work, .. } => {
            let what = start::start(&mut tx, &id, work)?;
            let change = tx.world().change(&id)?;
            let idle = change.visits_in(VisitState::Started).filter(|(_, visit)| {
                visit.step == change.progress.steps
                    && jobs::works(&world.config, &visit.stages, visit.kind).is_empty()
            });
            let idle: Vec<_> = idle.map(|(cell, _)| cell.clone()).collect();
            drop(change);
            pass(&mut tx, &id, &idle)?;
            end_step(&mut tx, &id)?;
            what
        }
        Event::Launching { jobs, .. } => {
            for Job { cell, turn, work } in &jobs {
                if let Work::Stage(stage) = work {
                    let attempt =
                        Attempt { turn: turn.clone(), stage: stage.clone(), handle: None };
                    tx.ledger_mut().account(cell).attempt = Some(attempt);
                }
            }
            format!("launch {}", count(jobs.len(), "stage"))
        }
        Event::Attached { job, handle } => {
            if world.ledger.attempt(&job.cell).is_some_and(|attempt| attempt.turn == job.turn)
                && let Some(attempt) = &mut tx.ledger_mut().account(&job.cell).attempt
            {
                attempt.handle = Some(handle);
            }
            format!("follow a stage of {}", job.cell)
        }
        Event::Landed { cells, .. } => {
            cells.iter().for_each(|cell| tx.ledger_mut().account(cell).attempt = None);
            format!("{} over", count(cells.len(), "stage"))
        }
        Event::Passed { cells, .. } => {
            pass(&mut tx, &id, &cells)?;
            end_step(&mut tx, &id)?;
            if cells.is_empty() {
                "end the step".into()
            } else {
                format!("{} passed", names(&cells))
            }
        }
        Event::Failed { cell, failure, passed, .. } => {
            pass(&mut tx, &id, &passed)?;
            let what = format!("{cell} failed {}", failure.what);
            fail(&mut tx, &id, &cell, failure)?;
            what
        }
        Event::Checked { sick, .. } => {
            let what = sick
                .as_ref()
                .map_or("healthy again".into(), |sick| format!("{} is sick", sick.cell));
            tx.change_mut(&id)?.progress.unhealthy = sick;
            what
        }
        Event::Released { .. } => {
            let ring = tx.change_mut(&id)?.progress.holding.take();
            format!("leave ring {}", ring.as_deref().unwrap_or_default())
        }
        Event::Ended { state, .. } => {
            ending::end(&mut tx, &id, state, ENGINE, None)?;
            state.to_string()
        }
        Event::Merging { .. } => merge::merging(&mut tx, &id)?,
        Event::Merged { merged, .. } => merge::merged(&mut tx, &id, merged)?,
        Event::Unreviewed { .. } => {
            merge::admit(&mut tx, &id, Some("it reached main without an MR".into()))?;
            "queue".into()
        }
        Event::MergeAbandoned { .. } => {
            tx.forget(&id);
            "not merged".into()
        }
        Event::Declined { comment, actor, why, .. } => {
            let change = tx.change_mut(&id)?;
            change.progress.comments.insert(comment);
            change.note(now, &actor.name, EventKind::Declined, Some(why));
            "decline a comment".into()
        }
    };
    let about = world.find(&id)?.map(|change| summary::of(&world.config, change.action()));
    tx.subject = format!("{} {}: {what}", id.short(), about.unwrap_or_default());
    Ok(tx)
}

/// The cells have passed their stages and checks.
fn pass(tx: &mut Transaction, id: &ChangeId, cells: &[CellName]) -> Result<()> {
    for cell in cells {
        let Some(visit) = tx.change_mut(id)?.progress.visits.edit(cell) else { continue };
        visit.state = VisitState::Passed;
        let (reconciled, of) = (visit.stages.reconcile(), visit.of.clone());
        let pending = tx.world().ledger.pending(cell).map(|pending| pending.change.clone());
        if let Some(pending) =
            pending.filter(|own| reconciled && (own == id || Some(own) == of.as_ref()))
        {
            tx.ledger_mut().account(cell).pending = None;
            if pending != *id {
                start::close_visit(tx, &pending, cell, VisitState::Had)?;
            }
        }
    }
    Ok(())
}

/// Once no cell of the step is left: starts the timers, and keeps the ring, lets it go, or ends.
fn end_step(tx: &mut Transaction, id: &ChangeId) -> Result<()> {
    let (world, now) = (tx.world(), tx.now);
    let change = world.change(id)?;
    let failed = change.progress.failures.keys().any(|cell| world.fleet.get(cell).is_some());
    let Some(name) = change
        .progress
        .stepping
        .clone()
        .filter(|_| !failed && jobs::started(world, &change).is_empty())
    else {
        return Ok(());
    };
    let expansion = expand(&change, world);
    let due = expansion
        .as_ref()
        .ok()
        .map(|e| ending::due(world, &change, e, true))
        .transpose()?
        .flatten();
    let (mut timers, mut keeps) = (None, false);
    if let (Ok(expansion), Ok(position)) = (&expansion, world.config.ring(&name))
        && expansion.pace == Pace::Rings
        && change.progress.holding.is_some()
    {
        let (ring, reach) = (&world.config.rings[position], change.reach(&world.config)?);
        let waves = || expansion.waves();
        let more_here = waves().any(|wave| wave.ring == position);
        let soak = ring.soak.after(now);
        timers = Some(Timers { wait: if more_here { ring.wait.after(now) } else { now }, soak });
        let soaks = soak > now && waves().any(|wave| wave.ring > position);
        keeps = soaks
            || waves().find(|wave| wave.within(&reach)).is_some_and(|next| next.ring == position);
    }
    drop(change);
    let progress = &mut tx.change_mut(id)?.progress;
    progress.stepping = None;
    progress.timers.extend(timers.map(|timers| (name, timers)));
    progress.holding.take_if(|_| !keeps);
    due.map_or(Ok(()), |state| ending::end(tx, id, state, ENGINE, None))
}

fn fail(tx: &mut Transaction, id: &ChangeId, cell: &CellName, failure: Failure) -> Result<()> {
    let (config, now) = (tx.world().config.clone(), tx.now);
    let found = tx.world().fleet.cell(cell)?.clone();
    let reason = format!("{cell} failed {}: {}", failure.what, failure.message);
    let change = tx.change_mut(id)?;
    if let Some(visit) = change.progress.visits.edit(cell) {
        // A cell that sickens after it has passed matches its model still: a retry only checks it.
        if visit.state == VisitState::Passed {
            visit.stages = Stages::None;
        }
        visit.state = VisitState::Failed;
    }
    change.progress.failures.insert(cell.clone(), failure);
    change.note(now, ENGINE, EventKind::Failed, Some(reason.clone()));
    let ring = &config.rings[found.ring];
    let rollout = matches!(change.action(), Action::Update(_) | Action::Merge(_));
    if !rollout || found.quarantined || !change.progress.reverts.is_empty() {
        return Ok(());
    }
    let reason = format!("on_failure of {}: {reason}", id.short());
    let intent = match ring.on_failure {
        OnFailure::Halt => return Ok(()),
        OnFailure::Revert => Intent {
            message: Some(reason),
            priority: Priority::Critical,
            ..Intent::new(Action::Revert(Revert { of: id.clone(), ring: None, cells: Vec::new() }))
        },
        OnFailure::Quarantine => {
            let given_up = change.progress.given_up.entry(ring.name.clone()).or_default();
            if *given_up >= ring.max_failures {
                return Ok(());
            }
            *given_up += 1;
            Intent::new(Action::Quarantine { cell: cell.clone(), reason })
        }
    };
    // The failure must be recorded even where the policy cannot be carried out.
    let mut with_policy = tx.clone();
    match decide::enter(&mut with_policy, intent, &Actor::named(ENGINE), true) {
        Ok(_) => *tx = with_policy,
        Err(error) => tx.change_mut(id)?.note(
            now,
            ENGINE,
            EventKind::OnFailureRefused,
            Some(error.to_string()),
        ),
    }
    Ok(())
}
