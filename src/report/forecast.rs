//! The steps to come.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use super::apps::{AppsReport, cells_of, targets};
use super::holds::FreezeReport;
use super::table::Table;
use super::waiting::WaitingReport;
use super::words::{clean, from_now};
use crate::config::Config;
use crate::error::Result;
use crate::fleet::{CellName, TargetId};
use crate::rollout::expand::canaries::Coverage;
use crate::rollout::plan::observed::Observed;
use crate::rollout::policy::Policy;
use crate::rollout::query::forecast::{Forecast, forecast};
use crate::rollout::query::rehearsal::RehearsedStep;
use crate::rollout::stops::freezes;
use crate::rollout::task::{Operation, Pace};
use crate::state::{Change, EndState, EventKind, Stages, World};

/// A longer forecast is shown by its ends, unless `-v` is given.
const LONGEST_SHOWN: usize = 16;
/// The same for several apps, whose edits take more of the screen.
const LONGEST_OF_SEVERAL_APPS: usize = 7;

#[derive(Clone, Serialize)]
pub struct ForecastReport {
    pub steps: Vec<StepReport>,
    /// How it would end.
    pub ends: Option<EndState>,
    /// What would stop it short of that.
    pub stops: Option<WaitingReport>,
    /// The combinations that its steps would be the first to run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub untested: Vec<String>,
    /// The freezes to come that would hold it, were it still under way by then.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scheduled_freezes: Vec<FreezeReport>,
}

#[derive(Clone, Serialize)]
pub struct StepReport {
    pub number: u32,
    pub ring: String,
    pub tier: u8,
    pub cells: Vec<CellName>,
    #[serde(flatten)]
    pub apps: AppsReport,
    #[serde(skip)]
    targets: Vec<TargetId>,
    /// What it is, unless it makes the change's own edits.
    pub does: Option<String>,
    pub earliest: Timestamp,
    /// The command that a person must give first.
    pub assumes: Option<EventKind>,
    /// The share of the ring's settings that the cells reached by then hold, from 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<f64>,
}

impl StepReport {
    pub fn new(world: &World, step: &RehearsedStep) -> Self {
        let config = &world.config;
        let apps = step.targets.iter().map(|target| target.app.clone()).collect();
        Self {
            number: step.number,
            ring: config.ring_name(step.wave.ring).to_string(),
            tier: step.wave.tier.get(),
            cells: cells_of(&step.targets),
            apps: AppsReport::new(&world.fleet, apps),
            targets: step.targets.clone(),
            does: does(config, &step.operation),
            earliest: step.earliest,
            assumes: step.assumes.as_ref().map(|steer| steer.verb()),
            coverage: None,
        }
    }

    /// Rounded down, so that only all is 100%.
    pub fn covers(&self) -> String {
        self.coverage.map_or(String::new(), |share| format!("{}%", (share * 100.0).floor()))
    }

    /// Its cells, and what it does to them.
    pub fn what(&self) -> String {
        let cells = targets(&self.targets);
        self.does.as_ref().map_or(cells.clone(), |does| format!("{cells}: {}", clean(does)))
    }

    pub fn when(&self, now: Timestamp) -> String {
        let when = from_now(self.earliest, now);
        self.assumes.map_or(when.clone(), |verb| format!("{when}, after {verb}"))
    }
}

fn does(config: &Config, operation: &Operation) -> Option<String> {
    Some(match operation {
        Operation::Edit { .. } | Operation::Refuse(_) => return None,
        Operation::Undo(undo) => format!("take back {}", undo.reverted.short()),
        Operation::Replay(replay) => format!("replay {}", replay.change.id.short()),
        Operation::Reconcile(Stages::None) => "check".into(),
        Operation::Reconcile(Stages::Only(stage)) => format!("run {stage}"),
        Operation::Reconcile(_) => "run the stages".into(),
        Operation::Create { from, .. } => format!("copy from {}", from.name),
        Operation::Relocate { ring } => format!("move to ring {}", config.ring_name(*ring)),
        Operation::Remove => "remove".into(),
        Operation::Return => "return to its ring".into(),
    })
}

impl ForecastReport {
    pub fn of(world: &World, change: &Change, now: Timestamp) -> Result<Self> {
        Ok(Self::new(world, change, &forecast(world, &change.id, Observed::default(), now)?, now))
    }

    pub fn new(world: &World, change: &Change, forecast: &Forecast, now: Timestamp) -> Self {
        let mut rings = BTreeMap::new();
        let steps = forecast.steps.iter().map(|step| {
            let coverage = change.action().is_revertible().then(|| {
                let ring = step.wave.ring;
                let coverage =
                    rings.entry(ring).or_insert_with(|| Coverage::of(world, change, ring));
                step.targets.iter().for_each(|target| coverage.reach(target));
                coverage.share()
            });
            StepReport { coverage, ..StepReport::new(world, step) }
        });
        let untested = forecast.steps.iter().flat_map(|step| &step.untested);
        let apps = Vec::from_iter(crate::rollout::expand::apps::of(world, change));
        let is_in_its_way = |freeze: &&crate::state::Freeze| {
            let mut rings =
                forecast.steps.iter().map(|step| world.config.ring_name(step.wave.ring));
            Policy::of(change).pace != Pace::AtOnce
                && rings.any(|ring| freeze.ring.as_ref().is_none_or(|name| name == ring))
        };
        let scheduled = freezes::matching(world, freezes::Which::Scheduled, None, &apps, now)
            .map(|(_, freeze)| freeze);
        Self {
            untested: untested.map(|found| clean(&found.words)).collect(),
            scheduled_freezes: scheduled
                .filter(is_in_its_way)
                .map(|freeze| FreezeReport::new(&world.fleet, freeze))
                .collect(),
            steps: steps.collect(),
            ends: forecast.ends,
            stops: forecast
                .stuck
                .as_ref()
                .map(|waiting| WaitingReport::new(world, change, waiting, now)),
        }
    }

    /// The steps, with `None` where some are left out.
    pub fn shown(&self) -> Vec<Option<&StepReport>> {
        let mut steps: Vec<_> = self.steps.iter().map(Some).collect();
        let apps: BTreeSet<_> = self.steps.iter().flat_map(|step| step.apps.iter()).collect();
        let longest = if apps.len() > 1 { LONGEST_OF_SEVERAL_APPS } else { LONGEST_SHOWN };
        if steps.len() > longest && !super::terminal::is_verbose() {
            steps.splice(longest - 4..self.steps.len() - 3, [None]);
        }
        steps
    }

    /// Whether some step leaves a setting of its ring untried. Otherwise coverage says nothing.
    pub fn shows_coverage(&self) -> bool {
        self.steps.iter().any(|step| step.coverage.is_some_and(|share| share < 1.0))
    }

    /// What a person should know before the steps are taken.
    pub fn cautions(&self, now: Timestamp) -> impl Iterator<Item = String> {
        let untested = self.untested.iter().map(|words| format!("untested: {words}"));
        untested.chain(
            self.scheduled_freezes
                .iter()
                .map(move |freeze| format!("freeze to come: {}", freeze.line(now))),
        )
    }

    /// How it ends, when that is worth saying.
    pub fn ending(&self) -> Option<String> {
        let then = if self.steps.is_empty() { "" } else { "then " };
        match (&self.stops, self.ends) {
            (Some(stops), _) => Some(format!("{then}it waits: {}", stops.detail)),
            (None, Some(EndState::Done)) => None,
            (None, Some(state)) => Some(format!("{then}it ends {state}")),
            (None, None) => Some("the forecast goes no further".into()),
        }
    }

    /// Whether there is neither a step nor an ending to tell of.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.ending().is_none()
    }

    pub fn text(&self, now: Timestamp) -> String {
        let mut text = "forecast, if every stage and check passes at once:\n".to_owned();
        let covers = self.shows_coverage();
        let head =
            ["STEP", "RING", "TIER", "EARLIEST"].into_iter().chain(covers.then_some("COVERS"));
        let mut table = Table::new(head.chain(["CELLS"]));
        for step in self.shown() {
            table.row(step.map_or(vec!["…".into()], |step| {
                let first = [
                    step.number.to_string(),
                    clean(&step.ring),
                    step.tier.to_string(),
                    step.when(now),
                ];
                first
                    .into_iter()
                    .chain(covers.then(|| step.covers()))
                    .chain([step.what()])
                    .collect()
            }));
        }
        if !self.steps.is_empty() {
            text.push_str(&table.render());
        }
        text.extend(self.ending().into_iter().chain(self.cautions(now)).map(|line| line + "\n"));
        text
    }
}
