//! What the engine is doing: bars on a terminal, plain lines anywhere else.

use std::collections::{BTreeMap, BTreeSet};

use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;

use super::apps::{TargetReport, targets};
use super::change::FailureReport;
use super::terminal;
use super::terminal::BARS;
use super::waiting::{WaitReason, WaitingReport};
use super::words::clean;
use crate::config::Config;
use crate::fleet::TargetId;
use crate::rollout::plan::act::{Act, Plan};
use crate::rollout::plan::job::{Job, Work, works};
use crate::rollout::plan::observed::Observed;
use crate::rollout::plan::waiting::Waiting;
use crate::rollout::summary;
use crate::state::{Change, ChangeId, EventKind, Failure, StateFile, Visit, VisitState, World};

pub struct Ticker {
    bars: BTreeMap<ChangeId, ProgressBar>,
    /// What each change was last said to wait for.
    told: BTreeMap<ChangeId, String>,
    /// The changes whose summary has been printed.
    named: BTreeSet<ChangeId>,
}

fn work(job: &Job) -> &str {
    name(&job.work)
}

fn name(work: &Work) -> &str {
    if let Work::Stage(stage) = work { stage } else { "checks" }
}

/// A line for each cell that has passed between the two, with all that it passed. The apps of a
/// cell that passed the same share their line.
fn tell_passed(config: &Config, old: &Change, new: &Change) {
    let mut passed = BTreeMap::<_, Vec<&TargetId>>::new();
    for (target, visit) in old.visits_in(VisitState::Started) {
        let works = works(config, &target.app, visit);
        let state = new.visit(target).map(|visit| visit.state);
        if matches!(state, Some(VisitState::Passed | VisitState::Had)) && !works.is_empty() {
            let names: Vec<_> = works.iter().map(name).collect();
            passed.entry((&target.cell, names.join(", "))).or_default().push(target);
        }
    }
    for ((_, what), apps) in passed {
        let who = if let [only] = apps[..] { only.to_string() } else { targets(apps) };
        line(&new.id, &format!("  {who}: {what} passed"));
    }
}

/// Whether the failure is a job's, which was shown with its output as it ended.
fn was_told(old: &Change, target: &TargetId) -> bool {
    old.visit(target).is_some_and(|visit| visit.state == VisitState::Started)
}

fn line(change: &ChangeId, text: &str) {
    terminal::note(&format!("{} {}", style(change.short()).for_stderr().bold(), clean(text)));
}

impl Ticker {
    pub fn new() -> Self {
        Self { bars: BTreeMap::new(), told: BTreeMap::new(), named: BTreeSet::new() }
    }

    pub fn launched(&self, job: &Job) {
        terminal::detail(&format!(
            "{}   {}: {} started",
            job.turn.change.short(),
            job.target,
            work(job)
        ));
    }

    /// `None`: it was interrupted.
    pub fn ended(&self, job: &Job, result: Option<&Result<(), Failure>>) {
        let said =
            |how: &str| line(&job.turn.change, &format!("  {}: {} {how}", job.target, work(job)));
        match result {
            Some(Ok(())) if terminal::is_verbose() => said("passed"),
            Some(Ok(())) => {}
            None => said("stopped"),
            Some(Err(failure)) => {
                let target = TargetReport {
                    cell: job.target.cell.clone(),
                    app: Some(job.target.app.clone()),
                };
                let text = super::show::failure(&FailureReport::new(target, failure));
                let change = style(job.turn.change.short()).for_stderr().bold();
                terminal::note(&format!("{change}   {text}"));
            }
        }
    }

    /// Tells the events that a commit has added, and returns the changes that they are of.
    pub fn committed(
        &mut self,
        before: &World,
        after: &World,
        touched: &[StateFile],
    ) -> BTreeSet<ChangeId> {
        let ids = touched.iter().filter_map(|stored| {
            if let StateFile::Progress(id) = stored { Some(id) } else { None }
        });
        let mut moved = BTreeSet::new();
        for change in ids.filter_map(|id| after.find(id).ok().flatten()) {
            let old = before.changes.get(&change.id);
            let events =
                change.progress.events.iter().skip(old.map_or(0, |old| old.progress.events.len()));
            let begins =
                change.progress.steps > 0 && old.is_some_and(|old| old.progress.steps == 0);
            if (begins || old.is_none()) && self.named.insert(change.id.clone()) {
                line(&change.id, &summary::in_full(after, change.action()));
            }
            if let Some(old) = old.filter(|_| BARS.is_hidden() && !terminal::is_verbose()) {
                tell_passed(&after.config, old, &change);
            }
            for event in events {
                let reason = event.reason.as_deref();
                match event.action {
                    EventKind::Step => line(
                        &change.id,
                        &format!("step {}, {}", change.progress.steps, reason.unwrap_or_default()),
                    ),
                    EventKind::Failed
                        if old
                            .zip(event.cell.as_ref())
                            .is_some_and(|(old, target)| was_told(old, target)) => {}
                    action => line(
                        &change.id,
                        &reason.map_or(action.to_string(), |reason| format!("{action}: {reason}")),
                    ),
                }
                moved.insert(change.id.clone());
            }
        }
        moved
    }

    /// Draws a bar for each step that runs. With `tell_waits`, says once what each change waits for.
    pub fn show(&mut self, world: &World, plan: &Plan, seen: &Observed, tell_waits: bool) {
        self.told.retain(|id, _| world.changes.contains_key(id));
        self.named.retain(|id| world.changes.contains_key(id));
        for (id, waiting) in plan.waiting.iter().filter(|(_, waiting)| {
            tell_waits
                && !matches!(
                    waiting,
                    Waiting::Checking | Waiting::Gate(None) | Waiting::Failed { .. }
                )
        }) {
            let Some(change) = world.changes.get(id) else { continue };
            let report = WaitingReport::new(world, change, waiting, Timestamp::now());
            let key = format!("{} {:?}", report.detail, report.until);
            if self.told.insert(id.clone(), key.clone()) != Some(key) {
                line(
                    id,
                    if report.until.is_some() && report.reason != WaitReason::Freeze {
                        &report.brief
                    } else {
                        &report.detail
                    },
                );
            }
        }
        if BARS.is_hidden() {
            return;
        }
        let stepping = |id: &ChangeId| {
            world.changes.get(id).filter(|change| {
                change.progress.stepping().is_some() && !plan.waiting.contains_key(id)
            })
        };
        self.bars.retain(|id, bar| {
            if stepping(id).is_none() {
                bar.finish_and_clear();
            }
            !bar.is_finished()
        });
        for change in world.changes.keys().filter_map(stepping) {
            let step: Vec<_> = change
                .progress
                .visits
                .iter()
                .filter(|(_, visit)| visit.step == change.progress.steps)
                .collect();
            let last = |target: &TargetId, visit: &Visit| {
                let works = works(&world.config, &target.app, visit);
                seen.runs.get(target).is_some_and(|run| {
                    run.job.turn.change == change.id
                        && run.ended.is_some()
                        && works.last() == Some(&run.job.work)
                })
            };
            let done = step
                .iter()
                .filter(|(target, visit)| visit.state != VisitState::Started || last(target, visit))
                .count();
            let starting = plan.acts.iter().filter_map(|act| match act {
                Act::Launch(job) => Some(job),
                _ => None,
            });
            let running = seen
                .running()
                .chain(starting)
                .filter(|job| job.turn.change == change.id)
                .map(|job| format!("{} {}", job.target, work(job)));
            let bar = self.bars.entry(change.id.clone()).or_insert_with(new_bar);
            bar.set_prefix(format!(
                "{} ring {}",
                change.id.short(),
                change.progress.stepping().map_or("", |ring| ring)
            ));
            bar.set_length(step.len() as u64);
            bar.set_position(done as u64);
            bar.set_message(clean(&running.collect::<Vec<_>>().join(", ")));
        }
    }

    pub fn clear(&mut self) {
        std::mem::take(&mut self.bars).values().for_each(ProgressBar::finish_and_clear);
    }
}

fn new_bar() -> ProgressBar {
    let template = ProgressStyle::with_template(
        "{prefix:.bold} {bar:20.green} {pos}/{len} {elapsed} {wide_msg:.dim}",
    );
    let bar = BARS.add(
        ProgressBar::new(0).with_style(template.unwrap_or_else(|_| ProgressStyle::default_bar())),
    );
    bar.enable_steady_tick(std::time::Duration::from_millis(500));
    bar
}
