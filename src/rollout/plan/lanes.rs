//! Who wants each lane, and whose jobs run there now.
//!
//! A lane is what runs one change at a time. Each app has its own part of a ring, so web and api
//! can both be in ring 0. A quarantined cell is a lane by itself, which all its apps share.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::job::Work;
use super::next_move::Wish;
use super::observed::Observed;
use crate::config::AppName;
use crate::rollout::expand::apps::{self, Apps};
use crate::rollout::task::Lane;
use crate::state::{Change, ChangeId, World};

/// A change that wants a lane.
pub struct Contender<'a> {
    pub change: &'a Arc<Change>,
    pub wish: Wish,
    /// It wants the lane for all of these at once, or not at all.
    pub apps: Apps,
}

impl<'a> Contender<'a> {
    pub fn new(world: &World, lane: &Lane, change: &'a Arc<Change>, wish: Wish) -> Self {
        let mut apps = apps::of(world, change);
        if let Wish::Start { tasks, .. } = &wish {
            apps.extend(apps::of_tasks(tasks.iter()));
        }
        Self { change, wish, apps: apps.iter().map(|app| lane.part(app)).collect() }
    }
}

/// Who has each app's part of a lane.
pub type Claims = BTreeMap<AppName, Claim>;

#[derive(Clone)]
pub struct Claim {
    pub by: ChangeId,
    /// No stage of it runs or is left, so a revert or a critical change need not wait.
    pub only_checks: bool,
}

/// The lanes in which a stage or check runs. A stage that an earlier engine left on a worker counts.
pub fn working(world: &World, seen: &Observed) -> BTreeMap<Lane, Claims> {
    let running =
        seen.running().map(|job| (&job.target, &job.turn.change, job.work == Work::Checks));
    let recorded = Vec::from_iter(world.ledger.attempts());
    let elsewhere = recorded.iter().filter_map(|(name, _)| {
        Some((name, &super::attempts::presumed(world, seen, name)?.change, false))
    });
    let mut lanes = BTreeMap::<Lane, Claims>::new();
    for (name, id, only_checks) in running.chain(elsewhere) {
        let Some(lane) = world.fleet.get(name).map(|target| Lane::of(target)) else { continue };
        let (part, claims) = (lane.part(&name.app), lanes.entry(lane).or_default());
        // One stage is enough to keep everyone out, however many checks run beside it.
        if !only_checks || !claims.contains_key(&part) {
            claims.insert(part, Claim { by: id.clone(), only_checks });
        }
    }
    lanes
}

/// Any change that is in the middle of a step.
pub fn some_running_change(
    working: &BTreeMap<Lane, Claims>,
    contenders: &BTreeMap<Lane, Vec<Contender<'_>>>,
) -> Option<ChangeId> {
    let with_a_job = working.values().flat_map(Claims::values).map(|claim| &claim.by);
    let finishing =
        contenders.values().flatten().filter(|other| matches!(other.wish, Wish::Finish { .. }));
    with_a_job.chain(finishing.map(|other| &other.change.id)).next().cloned()
}

/// A reader that was let in from quarantine runs with its ring. Its cell's own lane must then be
/// taken too, or a repair could start there between two of its stages.
pub fn claim_included_readers(
    world: &World,
    contenders: &BTreeMap<Lane, Vec<Contender<'_>>>,
    working: &mut BTreeMap<Lane, Claims>,
) {
    let in_rings = contenders.iter().filter(|(lane, _)| matches!(lane, Lane::Ring(_)));
    for Contender { change, wish, .. } in in_rings.flat_map(|(_, contenders)| contenders) {
        let Wish::Finish { targets } = wish else { continue };
        let targets = targets.iter().filter_map(|name| world.fleet.get(name));
        for target in targets.filter(|target| target.quarantined) {
            let lane = Lane::of(target);
            let part = lane.part(target.app());
            let claim = Claim { by: change.id.clone(), only_checks: false };
            working.entry(lane).or_default().insert(part, claim);
        }
    }
}
