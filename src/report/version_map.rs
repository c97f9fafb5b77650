//! The version of every app on every cell, for the pages and the metrics of a fleet of any size.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::version_table::{self, Held};
use crate::config::AppName;
use crate::fleet::{Target, TargetId};
use crate::state::World;

pub type VersionText = Arc<str>;

/// Each version with its number of cells, the commonest first.
pub type InRing = Vec<(Option<VersionText>, usize)>;

pub struct VersionMap {
    pub apps: BTreeMap<AppName, Vec<InRing>>,
    targets: HashMap<TargetId, VersionText>,
}

impl VersionMap {
    /// `read` is [`version_table::in_file`], or a memory of it.
    pub fn new(world: &World, read: impl Fn(&Target, &str) -> Held + Sync) -> Self {
        let all = Vec::from_iter(world.fleet.targets());
        let found = Vec::from_iter(version_table::of_each(world, &all, read).iter().map(|held| {
            let values = Vec::from_iter(held.iter().map(|(_, value)| value.as_str()));
            (!values.is_empty()).then(|| VersionText::from(values.join(", ")))
        }));
        let mut counts = BTreeMap::<&AppName, Vec<BTreeMap<&Option<VersionText>, usize>>>::new();
        for (target, version) in all.iter().zip(&found) {
            let empty = || vec![BTreeMap::new(); world.config.rings.len()];
            let rings = counts.entry(target.app()).or_insert_with(empty);
            *rings[target.ring].entry(version).or_default() += 1;
        }
        let sorted = |ring: BTreeMap<&Option<VersionText>, usize>| {
            let mut ring = Vec::from_iter(ring.into_iter().map(|(it, cells)| (it.clone(), cells)));
            ring.sort_by_key(|(_, cells)| Reverse(*cells));
            ring
        };
        let apps = counts
            .into_iter()
            .map(|(app, rings)| (app.clone(), rings.into_iter().map(sorted).collect()));
        let apps = apps.collect();
        let targets = all.iter().zip(found);
        let targets = targets.filter_map(|(target, version)| Some((target.name.clone(), version?)));
        Self { apps, targets: targets.collect() }
    }

    pub fn of(&self, target: &TargetId) -> Option<&VersionText> {
        self.targets.get(target)
    }

    /// What most cells of the target's ring run, if the target runs something else.
    pub fn unlike_its_ring(&self, target: &Target) -> Option<&VersionText> {
        let usual = match &self.apps.get(target.app())?[target.ring][..] {
            [(_, most), (_, next), ..] if most == next => return None,
            held => held.first()?.0.as_ref()?,
        };
        (self.of(&target.name) != Some(usual)).then_some(usual)
    }

    /// What the app's innermost ring runs, if some cell runs something else.
    pub fn leading(&self, app: &AppName) -> Option<&Option<VersionText>> {
        let mut all = self.apps.get(app)?.iter().flatten().map(|(version, _)| version);
        let first = all.next()?;
        all.any(|other| other != first).then_some(first)
    }
}
