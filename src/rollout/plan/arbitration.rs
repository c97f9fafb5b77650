//! Who goes: gives each app's part of one lane to one change, and says why the others wait.

use std::sync::Arc;

use jiff::Timestamp;

use super::act::{Act, Plan};
use super::lanes::{Claim, Claims, Contender};
use super::next_move::{Situation, Wish};
use super::observed::Observed;
use super::step_start::{self, TurnUse};
use super::waiting::Waiting;
use super::{jobs, rank};
use crate::fleet::TargetId;
use crate::rollout::expand::apps::Apps;
use crate::rollout::policy::Policy;
use crate::rollout::task::Lane;
use crate::state::{Change, ChangeId, World};

/// Offers one lane to its contenders, in order of rank.
pub struct Arbiter<'a> {
    world: &'a World,
    seen: &'a Observed,
    now: Timestamp,
    lane: &'a Lane,
    /// The changes whose jobs run there now.
    working: Claims,
    /// Those that have been given a part of it in this plan.
    given: Claims,
}

impl<'a> Arbiter<'a> {
    pub fn new(
        world: &'a World,
        seen: &'a Observed,
        now: Timestamp,
        lane: &'a Lane,
        working: Claims,
    ) -> Self {
        Self { world, seen, now, lane, working, given: Claims::new() }
    }

    /// Returns the ordinary MRs whose turn it is to be merged.
    pub fn settle<'c>(
        mut self,
        mut contenders: Vec<Contender<'c>>,
        plan: &mut Plan,
    ) -> Vec<&'c Arc<Change>> {
        rank::sort(self.world, self.lane, &self.working, &mut contenders);
        let mut ordinary = Vec::new();
        for contender in contenders {
            let in_the_way = self.who_is_in_the_way(&contender);
            let claim = Claim {
                by: contender.change.id.clone(),
                only_checks: self.has_only_checks_left(&contender),
            };
            let Contender { change, wish, apps } = contender;
            let at = Situation { world: self.world, change, seen: self.seen, now: self.now };
            match (wish, in_the_way) {
                (Wish::Hold { waiting, probe }, in_the_way) => {
                    plan.wait(&change.id, waiting, probe);
                    if in_the_way.is_none() {
                        self.give(apps, &claim)
                    } else {
                        self.reserve(apps, &claim)
                    }
                }
                // A release that waits for one of its apps claims none, and so holds up no other.
                // Only a change that waits for a job of its own keeps its place.
                (_, Some(other)) => {
                    if other == change.id {
                        self.reserve(apps, &claim);
                    }
                    plan.wait(&change.id, self.busy_with(other), None);
                }
                (Wish::Finish { targets }, None) => {
                    self.launch(change, targets, plan);
                    self.give(apps, &claim);
                }
                (Wish::Start { tasks, health }, None) => {
                    match step_start::take_turn(&at, &tasks, health, plan) {
                        TurnUse::Taken => {
                            plan.apps.insert(change.id.clone(), apps.clone());
                            self.give(apps, &claim);
                        }
                        TurnUse::Left => {}
                        TurnUse::ToMerge => {
                            self.given.extend(apps.into_iter().map(|app| (app, claim.clone())));
                            ordinary.push(change);
                        }
                    }
                }
            }
        }
        ordinary
    }

    /// Say that a bad version makes a check poll until its timeout of five minutes. The revert does
    /// not wait for that, and nor does a critical change. Nothing gets past a stage.
    fn who_is_in_the_way(
        &self,
        Contender { change, wish, apps }: &Contender<'_>,
    ) -> Option<ChangeId> {
        let may_pass = |claim: &Claim| {
            Policy::of(change).borrows && claim.only_checks && claim.by != change.id
        };
        let is_its_own_step =
            |claim: &Claim| claim.by == change.id && matches!(wish, Wish::Finish { .. });
        let given = apps.iter().filter_map(|app| self.given.get(app));
        let working = apps
            .iter()
            .filter_map(|app| self.working.get(app))
            .filter(|claim| !is_its_own_step(claim));
        given.chain(working).find(|claim| !may_pass(claim)).map(|claim| claim.by.clone())
    }

    fn has_only_checks_left(&self, Contender { change, wish, .. }: &Contender<'_>) -> bool {
        let Wish::Finish { targets } = wish else { return false };
        !self.seen.assume_success
            && jobs::only_checks_are_left(self.world, change, targets, self.seen, self.now)
    }

    /// The change goes now. It takes the place of one that only checks, so that no third follows it in.
    fn give(&mut self, apps: Apps, claim: &Claim) {
        for app in apps {
            if self.given.get(&app).is_none_or(|earlier| earlier.only_checks) {
                self.given.insert(app, claim.clone());
            }
        }
    }

    /// The change cannot go now, and keeps from lower ranks the parts that nobody else is using.
    fn reserve(&mut self, apps: Apps, claim: &Claim) {
        for app in apps {
            if self.working.get(&app).is_none_or(|working| working.by == claim.by) {
                self.given.entry(app).or_insert_with(|| claim.clone());
            }
        }
    }

    fn busy_with(&self, with: ChangeId) -> Waiting {
        match self.lane {
            Lane::Ring(ring) => {
                Waiting::RingBusy { ring: self.world.config.ring_name(*ring).clone(), with }
            }
            Lane::Cell(cell) => Waiting::CellBusy { cell: cell.clone(), with },
        }
    }

    fn launch(&self, change: &Change, mut targets: Vec<TargetId>, plan: &mut Plan) {
        // A change that shares the lane may just have been given a job on the same target.
        if !self.given.is_empty() {
            let has_a_job = |name: &TargetId| {
                plan.acts.iter().any(|act| matches!(act, Act::Launch(job) if job.target == *name))
            };
            targets.retain(|name| !has_a_job(name));
        }
        let launches = jobs::launches(
            self.world, change, self.lane, &targets, self.seen, &plan.acts, self.now,
        );
        plan.acts.extend(launches);
    }
}
