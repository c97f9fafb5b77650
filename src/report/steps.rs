//! A change's steps, past and to come, and how far each cell is through its stages.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::forecast::ForecastReport;
use crate::fleet::{CellName, TargetId};
use crate::rollout::plan::job::{self, Job, Work};
use crate::state::pulse::LatestJob;
use crate::state::{Change, EventKind, Visit, VisitState, World};

/// Of a step, a cell or a stage. The most pressing comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Failed,
    Running,
    Due,
    Passed,
}

impl Phase {
    pub fn of(visit: &Visit) -> Self {
        match visit.state {
            VisitState::Failed => Self::Failed,
            VisitState::Started => Self::Running,
            VisitState::Due => Self::Due,
            VisitState::Passed
            | VisitState::Had
            | VisitState::Superseded
            | VisitState::Reverted => Self::Passed,
        }
    }
}

pub struct TimelineStep {
    pub number: u32,
    pub ring: String,
    pub cells: BTreeSet<CellName>,
    pub phase: Phase,
    /// When it started, or for one that is due, the earliest that it can.
    pub at: Timestamp,
    /// The command that a person must give first.
    pub assumes: Option<EventKind>,
}

/// The forecast may be older than the change, so it counts only beyond the last step.
pub fn timeline(change: &Change, forecast: Option<&ForecastReport>) -> Vec<TimelineStep> {
    let mut visits = BTreeMap::<u32, Vec<(&TargetId, &Visit)>>::new();
    for (target, visit) in change.progress.visits.iter() {
        visits.entry(visit.step).or_default().push((target, visit));
    }
    let started = change.progress.events.iter().filter(|event| event.action == EventKind::Step);
    let past = started.filter_map(|event| {
        let own = visits.get(&event.step?).map_or(&[][..], Vec::as_slice);
        let phases = own.iter().map(|(_, visit)| Phase::of(visit));
        Some(TimelineStep {
            number: event.step?,
            ring: own.first().map(|(_, visit)| &visit.ring).or(event.ring.as_ref())?.to_string(),
            cells: own.iter().map(|(target, _)| target.cell.clone()).collect(),
            phase: phases.min().unwrap_or(Phase::Passed),
            at: event.at,
            assumes: None,
        })
    });
    let to_come = forecast.iter().flat_map(|forecast| &forecast.steps);
    let to_come =
        to_come.filter(|step| step.number > change.progress.steps).map(|step| TimelineStep {
            number: step.number,
            ring: step.ring.clone(),
            cells: step.cells.iter().cloned().collect(),
            phase: Phase::Due,
            at: step.earliest,
            assumes: step.assumes,
        });
    past.chain(to_come).collect()
}

/// Each stage of the visit, and then its checks. What comes before the one that runs, or that has
/// failed, has passed. Where nothing tells which that is, all are due.
pub fn stages(
    world: &World,
    jobs: &[LatestJob],
    change: &Change,
    (target, visit): (&TargetId, &Visit),
) -> Vec<(Job, Phase)> {
    let (turn, phase) = (job::turn(change, visit), Phase::of(visit));
    let work = |stage: Option<&str>| stage.map_or(Work::Checks, |name| Work::Stage(name.into()));
    let current = match phase {
        Phase::Failed => (change.progress.failures.get(target))
            .filter(|failure| failure.what != "to start")
            .map(|failure| (work(failure.what.strip_prefix("stage ")), phase)),
        Phase::Running => {
            let latest = jobs.iter().find(|job| job.target == *target && job.change == change.id);
            latest.map(|job| {
                (work(job.stage.as_deref()), if job.has_passed { Phase::Passed } else { phase })
            })
        }
        Phase::Due | Phase::Passed => None,
    };
    let works = job::works(&world.config, &target.app, visit);
    let current =
        current.and_then(|(own, phase)| Some((works.iter().position(|work| *work == own)?, phase)));
    let each = works.into_iter().enumerate().map(|(position, work)| {
        let own = match current {
            _ if visit.state == VisitState::Passed => Phase::Passed,
            Some((current, _)) if position < current => Phase::Passed,
            Some((current, phase)) if position == current => phase,
            _ => Phase::Due,
        };
        (Job { target: target.clone(), turn: turn.clone(), work }, own)
    });
    each.collect()
}
