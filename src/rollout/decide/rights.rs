//! Who may open a ring, or let a change past a gate.

use crate::config::Config;
use crate::error::{Error, Result};
use crate::request::Actor;
use crate::state::Change;
use crate::words::names;

/// Lets the change past a gate, or past a comparison whose cost someone accepts. Returns what that
/// did, in words. It takes the right to open each ring that the check guards.
pub fn pass(
    config: &Config,
    change: &mut Change,
    name: &str,
    actor: &Actor,
) -> Result<Option<String>> {
    let gates: Vec<_> = config
        .checks
        .iter()
        .filter(|check| check.is_gate() || check.comparison().is_some())
        .collect();
    let Some(gate) = gates.iter().find(|gate| gate.name == name) else {
        let known: Vec<_> = gates.iter().map(|gate| &gate.name).collect();
        let hint = match known.is_empty() {
            true => "a gate is a [[check]] with when = \"before\", and there is none".into(),
            false => format!("the gates are {}", names(&known)),
        };
        return Err(Error::usage(format!("no gate `{name}`")).suggest(name, &known).hint(hint));
    };
    let is_guarded = |ring: &usize| {
        gate.rings
            .as_ref()
            .is_none_or(|all| all.iter().any(|other| config.ring(other) == Ok(*ring)))
    };
    (0..config.rings.len())
        .filter(is_guarded)
        .try_for_each(|ring| may_open(config, ring, actor))?;
    change.progress.awaited.take_if(|awaited| awaited.gate == name);
    change
        .progress
        .unhealthy
        .take_if(|sick| sick.is_comparison && sick.failure.what == gate.label());
    let kind = if gate.is_gate() { "gate" } else { "comparison" };
    Ok(change
        .progress
        .passed_gates
        .insert(name.to_owned())
        .then(|| format!("let past the {kind} {name}")))
}

pub fn may_open(config: &Config, ring: usize, actor: &Actor) -> Result<()> {
    let ring = &config.rings[ring];
    match &ring.promoters {
        Some(promoters) if !promoters.iter().any(|listed| actor.is(listed)) => {
            Err(Error::refused(format!("{} may not open ring {}", actor.name, ring.name))
                .hint(format!("ask one of its promoters: {}", names(promoters))))
        }
        _ => Ok(()),
    }
}
