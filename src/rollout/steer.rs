//! Promote, pause, resume, cancel and retry.

use jiff::Timestamp;

use super::decide::may_open;
use super::task::Wave;
use super::task::{Expansion, Pace};
use super::{ending, expand, gates, jobs, summary};
use crate::error::{Error, Result};
use crate::fleet::CellName;
use crate::request::quote;
use crate::request::{Actor, Promotion, Steer, Via};
use crate::state::EventKind;
use crate::state::{Change, ChangeId, EndState, Pause, Transaction, VisitState, World};
use crate::words::names;

pub fn steer(
    world: &World,
    id: &ChangeId,
    steer: &Steer,
    via: &Via,
    message: Option<&str>,
    actor: &Actor,
    now: Timestamp,
) -> Result<Transaction> {
    let mut tx = Transaction::new(world, id, now);
    let before = world.change(id)?;
    if matches!(via, Via::Comment(comment) if before.progress.comments.contains(comment)) {
        return Ok(tx);
    }
    allows(world, &before, steer)?;
    let short = id.short();
    tx.subject =
        format!("{short} {}: {}", summary::of(&world.config, before.action()), steer.verb());
    let unchanged = tx.clone();
    let change = tx.change_mut(id)?;
    let settled = change.progress.clone();
    let reason = match steer {
        Steer::Promote(promotion) => {
            Some(promote(world, change, &spell_out(world, &before, promotion)?, actor, now)?)
        }
        Steer::Pause => {
            change.progress.paused = Some(Pause::default());
            change.progress.holding.take_if(|_| change.progress.stepping.is_none());
            change
                .progress
                .timers
                .values_mut()
                .for_each(|timers| timers.wait = timers.wait.min(now));
            None
        }
        Steer::Resume => {
            change.progress.paused = None;
            None
        }
        Steer::Retry => Some(retry(world, change)),
        Steer::Cancel => None,
    };
    let reason: Vec<_> =
        reason.as_deref().into_iter().chain(message).filter(|part| !part.is_empty()).collect();
    let reason = (!reason.is_empty()).then(|| reason.join("; "));
    let moved = change.progress != settled || *steer == Steer::Cancel;
    match via {
        Via::Command if !moved => return Ok(unchanged),
        Via::Command => {}
        Via::Comment(comment) => drop(change.progress.comments.insert(*comment)),
        Via::BreakGlass(why) => {
            change.note(now, &actor.name, EventKind::BreakGlass, Some(why.clone()))
        }
    }
    if *steer == Steer::Cancel {
        ending::end(&mut tx, id, EndState::Cancelled, &actor.name, reason)?;
    } else if moved {
        change.note(now, &actor.name, steer.verb(), reason);
    }
    Ok(tx)
}

/// Whether the request makes sense for the change as it stands.
fn allows(world: &World, change: &Change, steer: &Steer) -> Result<()> {
    change.require_under_way()?;
    let short = change.id.short();
    if let Some(revert) = world.reverting(change).filter(|_| *steer != Steer::Pause) {
        let by = revert.id.short();
        let error = Error::refused(format!("{short} is being reverted by {by}"));
        return Err(match revert.progress.failures.keys().next() {
            Some(cell) => error
                .hint(format!("that has failed on {cell}"))
                .hints(ways_out(world, revert, cell)),
            None => error.hint(format!(
                "let that finish with `ringctl run`, or stop it with `ringctl cancel {by}`"
            )),
        });
    }
    match steer {
        Steer::Retry if change.progress.failures.is_empty() => {
            Err(Error::refused(format!("{short} has not failed"))
                .hint(format!("see what it waits for: ringctl show {short}")))
        }
        Steer::Cancel => refuse_while_pending(world, change),
        _ => Ok(()),
    }
}

fn refuse_while_pending(world: &World, change: &Change) -> Result<()> {
    let pending = change.progress.visits.iter().filter(|(cell, visit)| {
        let own = |id: &ChangeId| *id == change.id || Some(id) == visit.of.as_ref();
        world.fleet.get(cell).is_some_and(|cell| !cell.quarantined)
            && world.ledger.pending(cell).is_some_and(|pending| own(&pending.change))
    });
    let pending: Vec<_> = pending.map(|(cell, _)| cell).collect();
    let Some(first) = pending.first() else { return Ok(()) };
    let culprit = change.progress.failures.keys().next().unwrap_or(first);
    let message = format!(
        "{} is pending on {}: the edit is in, and has not passed",
        change.id.short(),
        names(&pending)
    );
    Err(Error::refused(message).hints(ways_out(world, change, culprit)))
}

/// What a person can do about a change that has stopped on this cell. Each would be accepted.
pub fn ways_out(world: &World, change: &Change, cell: &CellName) -> Vec<String> {
    let short = change.id.short();
    let go_on = match (change.progress.failures.is_empty(), change.progress.paused) {
        (false, _) => format!("once the cause is mended: ringctl retry {short}"),
        (true, Some(_)) => format!("finish it there: ringctl resume {short}"),
        (true, None) => "finish it there: ringctl run".to_owned(),
    };
    let take_back =
        change.action().is_revertible().then(|| format!("to take it back: ringctl revert {short}"));
    let set_aside = match world.quarantines.contains_key(cell) {
        true => format!("to give it up: ringctl cancel {short}"),
        false => {
            format!("to go on without the cell: ringctl quarantine {} --reason TEXT", quote(cell))
        }
    };
    [go_on].into_iter().chain(take_back).chain([set_aside]).collect()
}

/// Turns a bare `promote` into the notch that it means, so that asking twice does no more.
pub fn spell_out(world: &World, change: &Change, asked: &Promotion) -> Result<Promotion> {
    let (config, short, mut promotion) = (&world.config, change.id.short(), asked.clone());
    if asked.names_a_reach() {
        return Ok(promotion);
    }
    let (reach, expansion) = (change.reach(config)?, expand(change, world)?);
    let outermost = reach.keys().last().map(|ring| config.ring_name(*ring).to_string());
    let next = expansion.next_within(&reach);
    let unfinished = !jobs::started(world, change).is_empty();
    let paused = change.progress.paused.is_some();
    if paused {
        let goes_on = unfinished && change.holds_back(change.progress.steps);
        promotion.step = Some(change.progress.steps + u32::from(!goes_on));
    }
    let timer = change.progress.holding.is_some() || next.is_some();
    let held = (next.is_some() || expansion.tasks.is_empty())
        && !lacking_witness(world, change, &expansion)?.is_empty();
    let only_lifts =
        (asked.now || asked.override_freeze.is_some()) && timer && (next.is_some() || unfinished);
    if held || only_lifts || (paused && (unfinished || next.is_some())) {
        promotion.ring = outermost.filter(|_| !paused);
        return Ok(promotion);
    }
    let beyond = || expansion.waves().filter(|wave| !wave.within(&reach));
    promotion.tier =
        beyond().filter(|wave| reach.contains_key(&wave.ring)).map(|wave| wave.tier).min();
    if promotion.tier.is_none() {
        promotion.ring = beyond().next().map(|wave| config.ring_name(wave.ring).to_string());
    }
    if promotion.tier.is_none() && promotion.ring.is_none() {
        let error = Error::refused(format!("{short} has no further ring or tier to open"));
        return Err(match change.progress.failures.keys().next() {
            Some(cell) => {
                error.hint(format!("it has failed on {cell}")).hints(ways_out(world, change, cell))
            }
            None => error
                .hint(format!("see what it waits for: ringctl show {short}"))
                .hint(format!("to end a wait: ringctl promote {short} --now")),
        });
    }
    Ok(promotion)
}

/// The waves that it has come through without a witness, so far.
fn lacking_witness(world: &World, change: &Change, expansion: &Expansion) -> Result<Vec<Wave>> {
    if expansion.pace != Pace::Rings {
        return Ok(Vec::new());
    }
    let reach = change.reach(&world.config)?;
    let open = jobs::open_visits(world, change).filter_map(|visit| Wave::of_visit(world, visit));
    let next = expansion.next_within(&reach).into_iter().chain(open).min();
    gates::unwitnessed(world, change, expansion, next)
}

/// Returns what it did, in words.
fn promote(
    world: &World,
    change: &mut Change,
    promotion: &Promotion,
    actor: &Actor,
    now: Timestamp,
) -> Result<String> {
    let (config, short) = (&world.config, change.id.short().to_owned());
    let (old, mut did) = (change.reach(config)?, Vec::new());
    let mut reach = old.clone();
    if let Some(ring) = &promotion.ring {
        let (first, last) =
            (old.keys().next().copied().unwrap_or_default(), config.ring_or_all(ring)?);
        if last < first {
            return Err(Error::refused(format!(
                "{short} started in ring {}, and only moves outward",
                config.ring_name(first)
            ))
            .hint(format!("for ring {ring}, ask for a new change with `ringctl update`")));
        }
        let max_tier =
            change.action().update().map_or(crate::config::Tier::MAX, |update| update.max_tier());
        for ring in first..=last {
            reach.entry(ring).or_insert(max_tier);
        }
        did.extend(
            (reach.len() > old.len()).then(|| format!("opened ring {}", config.ring_name(last))),
        );
    }
    if let Some(tier) = promotion.tier {
        let lowest = reach.values().min().copied().unwrap_or(tier);
        if tier < lowest && reach == old {
            return Err(Error::refused(format!(
                "{short} reaches tier {lowest} already, and promotion only widens"
            ))
            .hint(format!("to hold it: ringctl pause {short}")));
        }
        reach.values_mut().for_each(|own| *own = tier.max(*own));
        did.extend((tier > lowest).then(|| format!("raised to tier {tier}")));
    }
    for (ring, tier) in reach.iter().filter(|(ring, tier)| old.get(ring) != Some(tier)) {
        may_open(config, *ring, actor)?;
        change.progress.promoted.insert(config.ring_name(*ring).clone(), *tier);
    }
    for wave in lacking_witness(world, change, &expand(change, world)?)? {
        let ring = config.ring_name(wave.ring);
        did.push(format!("let past ring {ring}, tier {}, where no cell has passed it", wave.tier));
        change.progress.waived.insert((ring.clone(), wave.tier));
    }
    let unfinished = !jobs::started(world, change).is_empty();
    let progress = &mut change.progress;
    if let (Some(step), Some(pause)) = (promotion.step, &mut progress.paused)
        && step > pause.through_step
    {
        let next = progress.steps + u32::from(!unfinished);
        if step < next {
            return Err(Error::refused(format!("{short} is past step {step}"))
                .hint(format!("its next is step {next}: ringctl promote {short}")));
        }
        pause.through_step = step;
        did.push(format!("let step {step} run"));
    }
    if promotion.now && progress.timers.values().any(|timers| timers.wait.max(timers.soak) > now) {
        let next = expand(change, world)?.next_within(&reach);
        for (ring, timers) in &mut change.progress.timers {
            timers.wait = timers.wait.min(now);
            // Between two steps of a ring, its soak is still to come and starts afresh.
            if next.is_none_or(|next| config.ring_name(next.ring) != ring) {
                timers.soak = timers.soak.min(now);
            }
        }
        did.push("ended the wait with --now".into());
    }
    if let Some(reason) = &promotion.override_freeze {
        change.progress.overrode_freeze =
            Some(world.freezes.values().map(|freeze| freeze.since).fold(now, Ord::max));
        change.note(now, &actor.name, EventKind::OverrideFreeze, Some(reason.clone()));
    }
    Ok(did.join("; "))
}

fn retry(world: &World, change: &mut Change) -> String {
    let failed = change
        .visits_in(VisitState::Failed)
        .filter(|(cell, visit)| jobs::is_live(world, cell, visit));
    let failed: Vec<_> = failed.map(|(cell, _)| cell.clone()).collect();
    let progress = &mut change.progress;
    progress.failures.clear();
    for cell in &failed {
        if let Some(visit) = progress.visits.edit(cell) {
            (visit.state, visit.retries) = (VisitState::Started, visit.retries + 1);
            progress.stepping.get_or_insert(visit.ring.clone());
        }
    }
    progress.holding = progress.holding.take().or(progress.stepping.clone());
    if let Some(pause) = &mut progress.paused {
        pause.through_step = pause.through_step.max(progress.steps);
    }
    names(&failed)
}
