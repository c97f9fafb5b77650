//! What the engine has done or seen, turned into a transaction.

mod attempts;
pub mod expiry;
pub mod failure;
pub mod merge;
pub mod stand_ins;
pub mod start;
pub mod taken_back;
pub mod visit;

use std::sync::Arc;

use jiff::Timestamp;

use self::failure::fail;
use super::bookkeeping::{end, known_files, ledger, roster};
use super::cell::visits;
use super::decide::admit;
use super::expand::expand;
use super::plan::event::Event;
use super::plan::{ending, job};
use super::task::{Pace, Wave};
use super::{ENGINE, summary};
use crate::error::Result;
use crate::fleet::{Target, TargetId};
use crate::state::{ChangeId, EventKind, Timers, Transaction, VisitState, World};
use crate::words::names;

pub fn record(world: &World, event: Event, now: Timestamp) -> Result<Transaction> {
    let id = event.change().clone();
    let mut tx = Transaction::new(world, &id, now);
    let what = match event {
        Event::CellsChanged => {
            tx.subject = roster::update(&mut tx)?;
            return Ok(tx);
        }
        Event::Admitted { .. } => {
            admit::admit_or_cancel(&mut tx, &id)?;
            "queue".to_owned()
        }
        Event::Start { work, .. } => {
            let what = start::start(&mut tx, &id, work)?;
            let change = tx.world().change(&id)?;
            let idle = change.visits_in(VisitState::Started).filter(|(target, visit)| {
                visit.step == change.progress.steps
                    && job::works(&world.config, &target.app, visit).is_empty()
            });
            let idle: Vec<_> = idle.map(|(target, _)| target.clone()).collect();
            drop(change);
            pass(&mut tx, &id, &idle)?;
            end_step(&mut tx, &id)?;
            what
        }
        Event::Launching { by, turns, .. } => attempts::allow(&mut tx, by.as_deref(), turns),
        Event::Attached { handles, .. } => attempts::attach(&mut tx, handles),
        Event::Landed { targets, .. } => {
            attempts::strike(&mut tx, &id, &targets);
            format!("no stage runs on {}", names(&targets))
        }
        Event::Passed { targets, .. } => {
            pass(&mut tx, &id, &targets)?;
            end_step(&mut tx, &id)?;
            if targets.is_empty() {
                "end the step".into()
            } else {
                format!("{} passed", names(&targets))
            }
        }
        Event::Failed { target, failure, passed, .. } => {
            pass(&mut tx, &id, &passed)?;
            let what = format!("{target} failed {}", failure.what);
            attempts::strike(&mut tx, &id, std::slice::from_ref(&target));
            fail(&mut tx, &id, &target, failure)?;
            what
        }
        Event::Checked { sick, .. } => {
            let what = match &sick {
                Some(sick) if sick.is_comparison => format!("wait for {}", sick.failure.what),
                Some(sick) => format!("{} is sick", sick.cell),
                None => "healthy again".into(),
            };
            tx.change_mut(&id)?.progress.unhealthy = sick;
            what
        }
        Event::Gated { awaited, .. } => {
            let (what, progress) =
                (format!("wait for the gate {}", awaited.gate), &mut tx.change_mut(&id)?.progress);
            progress.awaited = Some(awaited);
            progress.let_go();
            what
        }
        Event::PinExpired { .. } => {
            expiry::expire(&mut tx, &id)?;
            "its time is up".into()
        }
        Event::Released { .. } => {
            let ring = tx.change_mut(&id)?.progress.let_go();
            format!("leave ring {}", ring.as_deref().unwrap_or_default())
        }
        Event::Ended { state, .. } => {
            end::end(&mut tx, &id, state, ENGINE, None)?;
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
fn pass(tx: &mut Transaction, id: &ChangeId, targets: &[TargetId]) -> Result<()> {
    attempts::strike(tx, id, targets);
    for target in targets {
        let pending = tx.world().ledger.pending(target).cloned();
        let Some(visit) = tx.change_mut(id)?.progress.visits.edit(target) else { continue };
        visit.state = VisitState::Passed;
        let reconciles = visit.runs_every_stage();
        let wave = (visit.ring.clone(), visit.tier);
        if let Some(pending) = pending
            && visit.stages.reconcile()
            && visit.answers_for(id, &pending)
        {
            tx.ledger_mut().account(target).pending = None;
            if pending.change != *id {
                ledger::close_visit(tx, &pending.change, target, VisitState::Had)?;
            }
        }
        // The wave has a witness again. A promotion past the loss of an earlier one does not cover it.
        tx.change_mut(id)?.progress.waived.remove(&wave);
        if reconciles {
            known_files::reconciled(tx, target);
        }
        ledger::withdraw_if_rolled_back(tx, id, target)?;
        crate::rollout::plan::untested::note_a_pass(tx, id, target)?;
    }
    tx.share_alike(id, targets);
    Ok(())
}

/// Once no cell of the step is left: starts the timers, and keeps the ring, lets it go, or ends.
fn end_step(tx: &mut Transaction, id: &ChangeId) -> Result<()> {
    let (world, now) = (tx.world(), tx.now);
    let change = world.change(id)?;
    let failed = !change.progress.failures.is_empty();
    let Some(name) = change
        .progress
        .stepping()
        .cloned()
        .filter(|_| !failed && visits::started(world, &change).is_empty())
    else {
        return Ok(());
    };
    let expansion = expand(&change, world);
    let due = expansion
        .as_ref()
        .ok()
        .map(|e| ending::due(world, &change, e, ending::Asked::AfterItsStep))
        .transpose()?
        .flatten();
    let (mut timers, mut keeps) = (None, false);
    if let (Ok(expansion), Ok(position)) = (&expansion, world.config.ring(&name))
        && expansion.pace == Pace::Rings
        && change.progress.holding().is_some()
    {
        let ring = &world.config.rings[position];
        let reach = change.reach(&world.config)?;
        let waves = || expansion.waves();
        // Under `--only`, a higher tier is no task yet, and a promotion may still make it one.
        let beyond = |target: &Arc<Target>| {
            let is_its_own =
                change.action().update().is_some_and(|update| update.is_for(target.app()));
            is_its_own
                && target.ring == position
                && !target.quarantined
                && !Wave::of(world, target).within(&reach)
        };
        let only = change.action().update().is_some_and(|update| update.only);
        let more_here = waves().any(|wave| wave.ring == position)
            || (only && world.fleet.by_app().values().any(beyond));
        let soak = ring.soak.after(now);
        timers = Some(Timers { wait: if more_here { ring.wait.after(now) } else { now }, soak });
        let soaks = soak > now && waves().any(|wave| wave.ring > position);
        keeps = soaks
            || waves().find(|wave| wave.within(&reach)).is_some_and(|next| next.ring == position);
    }
    drop(change);
    tx.change_mut(id)?.progress.end_step(timers, keeps);
    due.map_or(Ok(()), |state| end::end(tx, id, state, ENGINE, None))
}
