//! The steps to come.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use super::apps::{AppsReport, cells_of, targets};
use super::table::Table;
use super::waiting::WaitingReport;
use super::words::{clean, from_now};
use crate::config::Config;
use crate::fleet::{CellName, TargetId};
use crate::rollout::forecast::{Forecast, Step};
use crate::rollout::task::Operation;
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
}

impl StepReport {
    pub fn new(world: &World, step: &Step) -> Self {
        let config = &world.config;
        let apps = step.cells.iter().map(|target| target.app.clone()).collect();
        Self {
            number: step.number,
            ring: config.ring_name(step.wave.ring).to_string(),
            tier: step.wave.tier.get(),
            cells: cells_of(&step.cells),
            apps: AppsReport::new(&world.fleet, apps),
            targets: step.cells.clone(),
            does: does(config, &step.operation),
            earliest: step.earliest,
            assumes: step.assumes.as_ref().map(|steer| steer.verb()),
        }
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
        Operation::Undo(undo) => format!("take back {}", undo.target.short()),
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
    pub fn new(world: &World, change: &Change, forecast: &Forecast, now: Timestamp) -> Self {
        Self {
            steps: forecast.steps.iter().map(|step| StepReport::new(world, step)).collect(),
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
        let mut table = Table::new(["STEP", "RING", "TIER", "EARLIEST", "CELLS"]);
        for step in self.shown() {
            table.row(step.map_or(vec!["…".into()], |step| {
                vec![
                    step.number.to_string(),
                    clean(&step.ring),
                    step.tier.to_string(),
                    step.when(now),
                    step.what(),
                ]
            }));
        }
        if !self.steps.is_empty() {
            text.push_str(&table.render());
        }
        text.extend(self.ending().map(|ending| ending + "\n"));
        text
    }
}
