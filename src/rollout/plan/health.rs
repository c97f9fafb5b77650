//! Checks on the cells that a change has passed: during waits and soak, and before each step.

use jiff::Timestamp;

use super::comparison;
use super::event::Event;
use super::observed::Observed;
use super::probe::{FRESH, Probe};
use super::waiting::Waiting;
use crate::config::check::CheckTime;
use crate::config::duration::Duration;
use crate::fleet::{Target, TargetId};
use crate::state::{Change, Sickness, VisitState, World};

/// In a larger ring, each probe looks at this many cells, and the next probe at others.
const SAMPLE: usize = 20;

/// What is known of the cells that a change has passed.
pub enum Health {
    Good,
    /// There is no good result yet. `None`: a probe runs, or the next is not due.
    Unknown(Option<Probe>),
    /// A sick cell in a ring that the change has left, or a comparison that it does not pass.
    Sick(Waiting, Option<Probe>),
    /// News to record first: a sick cell, or one that has recovered.
    News(Event),
}

impl Health {
    pub fn probe(self) -> Option<Probe> {
        match self {
            Self::Unknown(probe) | Self::Sick(_, probe) => probe,
            Self::Good | Self::News(_) => None,
        }
    }
}

/// How often probes are repeated.
pub fn interval(world: &World) -> Option<Duration> {
    world.config.checks.iter().filter(|check| !check.is_gate()).map(|check| check.interval).min()
}

/// A result counts for the next step only if its probe began at `from` or later.
pub fn of_cells_behind(
    world: &World,
    change: &Change,
    holding: Option<usize>,
    seen: &Observed,
    from: Option<Timestamp>,
    now: Timestamp,
) -> Health {
    let Some(interval) = interval(world).filter(|_| !seen.assume_success) else {
        return Health::Good;
    };
    let settled = settled(world, change, seen);
    if let Some(waiting) = cannot_be_judged_now(world, change, &settled, seen) {
        return Health::Sick(waiting, None);
    }
    if settled.iter().all(Vec::is_empty) {
        return Health::Good;
    }
    let id = change.id.clone();
    let moment = change.progress.events.len() as u64;
    let ring_of = |target: &TargetId| settled.iter().position(|targets| targets.contains(&target));
    let known = change.progress.unhealthy.as_ref();
    let still_behind = known.filter(|sick| ring_of(&sick.cell).is_some());
    let doubted = last_seen_bad(world, &settled, seen);
    let probe = |repeat: bool| {
        let round = now.as_second().unsigned_abs() / interval.std().as_secs().max(1);
        let sample = |targets: &Vec<&TargetId>| {
            let skip = usize::try_from(round).unwrap_or_default().wrapping_mul(SAMPLE)
                % targets.len().max(1);
            targets
                .iter()
                .cycle()
                .skip(skip)
                .take(SAMPLE.min(targets.len()))
                .map(|target| (*target).clone())
                .collect::<Vec<_>>()
        };
        let mut targets: Vec<_> = settled.iter().rev().flat_map(sample).collect();
        // A sample that left a sick cell out would take it for recovered.
        for name in still_behind.map(|sick| &sick.cell).into_iter().chain(doubted.iter().copied()) {
            if !targets.contains(name) {
                targets.push(name.clone());
            }
        }
        let comparisons = comparison::due(world, change, &settled);
        Some(Probe { change: id.clone(), targets, comparisons, moment, repeat, before: None })
    };
    let trouble = |sick: &Sickness, probe| Health::Sick(Waiting::Unhealthy(sick.clone()), probe);
    // Until there is a result, what the last engine found stands.
    let unanswered = |probe| match still_behind {
        Some(sick) => trouble(sick, probe),
        None => Health::Unknown(probe),
    };

    let Some(last) = seen.health.get(&change.id) else { return unanswered(probe(false)) };
    let Some((ended, sick)) = &last.ended else { return unanswered(None) };
    if last.moment != moment {
        return unanswered(probe(false));
    }
    let again = || probe(true).filter(|_| now >= interval.after(*ended));
    let news = |sick: Option<Sickness>| Health::News(Event::Checked { change: id.clone(), sick });
    match sick.clone() {
        Some(sick) => match ring_of(&sick.cell) {
            // It has since been quarantined or edited, so the answer says nothing of this change.
            None => Health::Unknown(probe(false)),
            // A noisy metric passes its margin now and then, so a comparison never fails a change.
            ring if ring == holding && !sick.is_comparison => Health::News(Event::Failed {
                change: id.clone(),
                target: sick.cell,
                failure: sick.failure,
                passed: Vec::new(),
            }),
            Some(_) if known.is_none_or(|known| !is_the_same(known, &sick)) => news(Some(sick)),
            Some(_) => trouble(&sick, again()),
        },
        None if known.is_some() => news(None),
        None if from.is_some_and(|from| now < from) => Health::Unknown(again()),
        None if from.is_some_and(|from| last.started < from) || now > FRESH.after(*ended) => {
            Health::Unknown(probe(false))
        }
        None if !doubted.is_empty() => Health::Unknown(probe(false)),
        None => Health::Good,
    }
}

/// Another change's step takes cells out of this one's checks, and must not set it free that way.
///
/// Say that 1.1 waits because ring 0 is sick, and the fix 1.2 starts there. No cell behind 1.1 can be
/// checked during that step, which is no reason to let 1.1 into ring 1.
fn cannot_be_judged_now(
    world: &World,
    change: &Change,
    settled: &[Vec<&TargetId>],
    seen: &Observed,
) -> Option<Waiting> {
    let in_its_ring = |name: &TargetId| world.fleet.get(name).filter(|target| !target.quarantined);
    let is_busy = |sick: &&Sickness| {
        in_its_ring(&sick.cell).is_some()
            && (world.ledger.pending(&sick.cell).is_some() || seen.is_running(&sick.cell))
    };
    if let Some(sick) = change.progress.unhealthy.as_ref().filter(is_busy) {
        return Some(Waiting::Unhealthy(sick.clone()));
    }
    let (last, _) = change.visits_in(VisitState::Passed).max_by_key(|(_, visit)| visit.step)?;
    let (ring, pending) = (in_its_ring(last)?.ring, world.ledger.pending(last)?);
    let is_compared = comparison::checks(world, change, &last.app, ring).next().is_some();
    (is_compared && settled[ring].is_empty())
        .then(|| Waiting::PendingCell { target: last.clone(), of: pending.change.clone() })
}

/// A message whose figures have moved is no news, or each look would be a commit.
fn is_the_same(known: &Sickness, found: &Sickness) -> bool {
    (&known.cell, known.is_comparison) == (&found.cell, found.is_comparison)
        && (!found.is_comparison || known.failure.what == found.failure.what)
}

/// The settled cells whose last look was bad, whichever change's checks made it.
///
/// With `fail_after = 3`, one bad look fails nothing. But it may be the first of three, so no step
/// starts on an earlier good answer until the cell has been seen well again.
fn last_seen_bad<'a>(
    world: &World,
    settled: &[Vec<&TargetId>],
    seen: &'a Observed,
) -> Vec<&'a TargetId> {
    let counts = |(name, check): &&(TargetId, String)| {
        world.fleet.get(name).is_some_and(|target| {
            let mut checks = world.config.checks_of(&name.app, target.ring, CheckTime::After);
            checks.any(|own| own.name == *check) && settled[target.ring].contains(&name)
        })
    };
    seen.bad_looks.iter().filter(counts).map(|(name, _)| name).collect()
}

/// By ring, the cells that have passed the change and in which nothing else is going on. One that
/// another change is deploying to may well look sick for a while, and that is the other's to judge.
fn settled<'a>(world: &World, change: &'a Change, seen: &Observed) -> Vec<Vec<&'a TargetId>> {
    let mut rings = vec![Vec::new(); world.config.rings.len()];
    for (name, _) in change.visits_in(VisitState::Passed) {
        let quiet = world.ledger.pending(name).is_none() && !seen.is_running(name);
        let is_checked = |target: &Target| {
            world.config.checks_of(&name.app, target.ring, CheckTime::After).next().is_some()
        };
        if let Some(target) = world
            .fleet
            .get(name)
            .filter(|target| quiet && !target.quarantined && is_checked(target))
        {
            rings[target.ring].push(name);
        }
    }
    rings
}
