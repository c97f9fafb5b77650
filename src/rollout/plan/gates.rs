//! Gates: checks that must pass before a step starts, on the models as they would be.
//!
//! A closed gate is recorded on main, so that `status` can say what is awaited. An open one is not:
//! its answer is good for a minute, and the step's own commit follows.

use std::sync::Arc;

use jiff::Timestamp;

use super::act::{Act, Plan};
use super::event::Event;
use super::next_move::Situation;
use super::observed::Observed;
use super::probe::{FRESH, Probe};
use super::prospect::Prospect;
use super::waiting::Waiting;
use crate::config::duration::Duration;
use crate::state::{Awaited, ChangeId, Sickness};

/// A message that has only changed its words is recorded this seldom, as it may hold the time.
const REWORDING: Duration = Duration::from_secs(300);

pub enum Gate {
    Open,
    /// It has yet to answer for the first time, so the change keeps its turn.
    Asking,
    Closed,
}

/// Whether the step may start. If not, the plan gets why, and what to ask or to record.
pub fn judge(
    &Situation { world, change, seen, now }: &Situation<'_>,
    prospect: Prospect,
    plan: &mut Plan,
) -> Gate {
    if prospect.targets.is_empty() || seen.assume_success {
        return Gate::Open;
    }
    let (id, moment) = (&change.id, prospect.identity(change));
    let last = seen.gates.get(id).filter(|last| last.moment == moment || last.ended.is_none());
    let ask = |repeat| {
        let targets = prospect.targets.iter().map(|gated| gated.target.name.clone()).collect();
        Act::Probe(Probe {
            change: id.clone(),
            targets,
            comparisons: Vec::new(),
            moment,
            repeat,
            before: Some(Arc::new(prospect)),
        })
    };
    let mut awaited = change.progress.awaited.clone();
    match last.map(|last| &last.ended) {
        // They are being asked. Until they answer, what was last recorded stands.
        Some(None) => {}
        Some(Some((at, None))) if is_fresh(*at, seen, id, now) => return Gate::Open,
        None | Some(Some((_, None))) => plan.acts.push(ask(false)),
        Some(Some((at, Some(Sickness { cell, failure, .. })))) => {
            let check = world.config.checks.iter().find(|check| check.label() == failure.what);
            let gate = check.map_or(failure.what.clone(), |check| check.name.clone());
            let found =
                Awaited { gate, cell: cell.clone(), message: failure.message.clone(), at: *at };
            let again = check.map_or(FRESH, |check| check.interval).after(*at);
            // Nothing can be stored about an MR that is still open.
            if is_news(&found, awaited.as_ref()) && !change.is_unmerged() {
                plan.acts
                    .push(Act::Record(Event::Gated { change: id.clone(), awaited: found.clone() }));
            } else if now >= again {
                plan.acts.push(ask(true));
            } else {
                plan.ask_again = plan.ask_again.into_iter().chain([again]).min();
            }
            awaited = Some(found);
        }
    }
    let gate = if awaited.is_some() { Gate::Closed } else { Gate::Asking };
    plan.waiting.insert(id.clone(), Waiting::Gate(awaited));
    gate
}

/// An open gate stays open through the checks that follow it. If both took longer than a minute,
/// each answer would otherwise go stale while the other was asked, for ever.
fn is_fresh(at: Timestamp, seen: &Observed, id: &ChangeId, now: Timestamp) -> bool {
    let checks =
        seen.health.get(id).filter(|probe| (at..=FRESH.after(at)).contains(&probe.started));
    now <= FRESH
        .after(checks.map_or(at, |probe| probe.ended.as_ref().map_or(now, |(ended, _)| *ended)))
}

fn is_news(found: &Awaited, known: Option<&Awaited>) -> bool {
    known.is_none_or(|known| {
        (&known.gate, &known.cell) != (&found.gate, &found.cell)
            || (known.message != found.message && found.at >= REWORDING.after(known.at))
    })
}
