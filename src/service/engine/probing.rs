//! Carries out one probe: each cell's checks or gates, and then the comparisons.

use std::sync::Arc;

use super::bad_looks::BadLooks;
use super::context::{JobContext, JobResult, Occasion, unready, verdict};
use crate::check::{self, ComparedCells, ComparedStep};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::fleet::TargetId;
use crate::process::Cancel;
use crate::rollout::plan::comparison::{Comparison, builds_on};
use crate::rollout::plan::job::{self, Job, Work};
use crate::rollout::plan::probe::Probe;
use crate::rollout::plan::prospect::Gated;
use crate::service::Session;
use crate::service::job_setup::JobSetup;
use crate::stage::JobSite;
use crate::state::{Change, Sickness, Turn, World};

/// A probe with all that its thread needs.
pub struct Probing {
    config: Arc<Config>,
    occasion: Occasion,
    cells: Vec<(TargetId, Result<JobContext>, JobSite)>,
    comparisons: Vec<ReadyComparison>,
    pub cancel: Cancel,
}

struct ReadyComparison {
    check: String,
    /// The changed cell that stands for all of them.
    first: TargetId,
    cells: ComparedCells,
    site: JobSite,
}

impl Probing {
    /// `world` is main with the MRs that may merge, since an ordinary one meets its gates first.
    pub fn new(
        session: &Session,
        world: &World,
        probe: &Probe,
        setup: &mut JobSetup,
    ) -> Result<Self> {
        let (cancel, change) = (Cancel::default(), world.change(&probe.change)?);
        let (mut cells, mut comparisons) = (Vec::new(), Vec::new());
        if let Some(prospect) = &probe.before {
            let tree = setup.tree_after(session, &prospect.files)?;
            for Gated { target, of, kind, gates } in &prospect.targets {
                let (step, change) = (change.progress.steps + 1, change.id.clone());
                let turn = Turn { change, step, retries: 0, of: of.clone(), kind: *kind };
                let job = Job { target: target.name.clone(), turn, work: Work::Checks };
                let context = JobContext::new(session, target, &job)
                    .map(|context| context.at_gates(gates.clone()));
                cells.push((
                    job.target,
                    context,
                    setup.site_on(session, Some(tree), None, cancel.clone())?,
                ));
            }
        }
        for name in probe.targets.iter().filter(|_| probe.before.is_none()) {
            if let Some(context) = context(session, &change, name, name) {
                cells.push((name.clone(), context, setup.site(session, None, cancel.clone())?));
            }
        }
        for comparison in &probe.comparisons {
            let Some(first) = comparison.changed.values().flatten().next().cloned() else {
                continue;
            };
            let cells = compared_cells(session, &change, comparison, &first);
            let site = setup.site(session, None, cancel.clone())?;
            comparisons.push(ReadyComparison {
                check: comparison.check.clone(),
                first,
                cells,
                site,
            });
        }
        let occasion = if probe.before.is_some() { Occasion::Gate } else { Occasion::Later };
        Ok(Self { config: world.config.clone(), occasion, cells, comparisons, cancel })
    }

    /// `on_trouble` hears of a checkout that could not be made, which is no fault of a cell's.
    pub fn run(
        self,
        bad_looks: &BadLooks,
        on_trouble: &(dyn Fn(&Error) + Sync),
    ) -> JobResult<Sickness> {
        let Self { config, occasion, cells, comparisons, cancel } = self;
        let settle = |cell: TargetId, site: &JobSite, result: JobResult| {
            if let Some(error) = site.checkout.failure() {
                on_trouble(error);
                cancel.cancel();
            }
            let failure = result?.err()?;
            // One sick cell settles it, so the others need not wait out their timeouts. Gates answer
            // soon, and are left to, so that the same cell is named at each asking.
            if occasion != Occasion::Gate {
                cancel.cancel();
            }
            Some(Sickness { cell, failure, is_comparison: false })
        };
        let check_cell =
            |(name, context, site): (TargetId, Result<JobContext>, JobSite)| match context {
                Ok(context) => settle(name, &site, context.checks(&site, occasion, bad_looks)),
                Err(error) => settle(name, &site, Some(Err(unready(&error)))),
            };
        let (mut cells, mut sick) = (cells.into_iter(), None);
        while cells.len() > 0 && Option::is_none(&sick) && !cancel.is_cancelled() {
            sick = std::thread::scope(|scope| {
                let part = cells.by_ref().take(config.engine.parallel.get());
                let threads: Vec<_> = part.map(|cell| scope.spawn(|| check_cell(cell))).collect();
                threads.into_iter().find_map(|thread| thread.join().ok().flatten())
            });
        }
        let compare = |ReadyComparison { check, first, cells, site }| {
            let check = config.checks.iter().find(|own| own.name == check)?;
            let sick =
                settle(first, &site, verdict(check::compare(check, &cells, &site), check.label()))?;
            Some(Sickness { is_comparison: true, ..sick })
        };
        let mut comparisons = comparisons.into_iter().take_while(|_| !cancel.is_cancelled());
        let sick = sick.or_else(|| comparisons.find_map(compare));
        sick.map(Err).or((!cancel.is_cancelled()).then_some(Ok(())))
    }
}

/// For checking the cell `name` as part of the change's visit to `visited`.
fn context(
    session: &Session,
    change: &Change,
    name: &TargetId,
    visited: &TargetId,
) -> Option<Result<JobContext>> {
    let (target, visit) = session.world().fleet.get(name).zip(change.visit(visited))?;
    let job = Job { target: name.clone(), turn: job::turn(change, visit), work: Work::Checks };
    Some(JobContext::new(session, target, &job))
}

/// A cell whose model cannot be read is left out.
fn compared_cells(
    session: &Session,
    change: &Change,
    comparison: &Comparison,
    first: &TargetId,
) -> ComparedCells {
    let earlier = builds_on(session.world(), change);
    let changed = |name: &TargetId| {
        let context = context(session, change, name, name)?.ok()?;
        let visits = [change]
            .into_iter()
            .chain(earlier.iter().map(Arc::as_ref))
            .filter_map(|each| each.visit(name));
        Some([context.before(visits), context.cell])
    };
    let steps = comparison.changed.iter().map(|(started, names)| ComparedStep {
        started: *started,
        cells: names.iter().filter_map(changed).collect(),
    });
    let others = comparison
        .others
        .iter()
        .filter_map(|name| Some(context(session, change, name, first)?.ok()?.cell));
    ComparedCells { steps: steps.collect(), others: others.collect() }
}
