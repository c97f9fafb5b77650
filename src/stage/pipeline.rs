//! A stage that is a GitLab pipeline or a GitHub workflow.

use std::collections::BTreeMap;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use jiff::{SignedDuration, Timestamp};

use super::log::Log;
use super::{JobOutcome, JobSite, Launch, Subject};
use crate::config::stage::{Pipeline, Stage};
use crate::config::template::Template;
use crate::document::Document;
use crate::error::{Error, Result};
use crate::forge::{PipelineOrder, PipelineRun, Pipelines, RunState, Started};
use crate::health::fill::Scope;
use crate::process::Cancel;

/// How long a run that the forge did not name may take to show up in its lists.
const APPEARING: SignedDuration = SignedDuration::from_mins(2);
/// How long a cancelled run may take to stop, beyond the stage's own grace.
const STOPPING: SignedDuration = SignedDuration::from_mins(5);
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(10);

/// A run that outlives the engine is left running, for the next engine to attach to.
pub fn run(
    stage: &Stage,
    pipeline: &Pipeline,
    subject: &Subject,
    model: &Document,
    site: &JobSite,
    launch: &Launch,
    log: &mut Log,
) -> Result<JobOutcome> {
    let (forge, main) =
        launch.forge.ok_or_else(|| Error::usage("a pipeline stage needs a [forge]"))?;
    let mut watch = Watch { stage, cancel: &site.cancel, log };
    let now = Timestamp::now();
    let pipelines = forge.pipelines(pipeline.project.as_deref())?;
    let (id, began) = match launch.handle.and_then(parse_handle) {
        Some(recorded) => recorded,
        None => {
            let order = order(stage, pipeline, subject, model, main)?;
            let since = now - stage.timeout.std() - CLOCK_SKEW;
            let earlier = if launch.resumed { pipelines.find(&order, since)? } else { None };
            let started =
                earlier.map_or_else(|| watch.start(&*pipelines, &order), |id| Ok(Some(id)));
            let Some(id) = started? else { return Ok(JobOutcome::Interrupted) };
            (launch.on_handle)(&format!("{id} {now}"));
            (id, now)
        }
    };
    Ok(watch.follow(&*pipelines, id, stage.timeout.after(began)))
}

/// A handle is the run's id and when it began, so that a restart does not renew its timeout.
fn parse_handle(handle: &str) -> Option<(u64, Timestamp)> {
    let (id, began) = handle.split_once(' ')?;
    Some((id.parse().ok()?, began.parse().ok()?))
}

fn order<'a>(
    stage: &Stage,
    pipeline: &'a Pipeline,
    subject: &'a Subject,
    model: &Document,
    main: &'a str,
) -> Result<PipelineOrder<'a>> {
    let scope = Scope { facts: serde_json::json!(subject), model };
    let fill = |given: &BTreeMap<String, Template>| -> Result<BTreeMap<String, String>> {
        given.iter().map(|(name, value)| Ok((name.clone(), scope.text(value)?))).collect()
    };
    let mut variables = fill(&pipeline.variables)?;
    let inputs = fill(&pipeline.inputs)?;
    // A project that takes only inputs may forbid variables.
    if pipeline.workflow.is_none() && (inputs.is_empty() || !variables.is_empty()) {
        variables.extend(
            subject.variables(&stage.name).into_iter().map(|(name, value)| (name.into(), value)),
        );
    }
    Ok(PipelineOrder {
        reference: pipeline.reference.as_deref().unwrap_or(main),
        workflow: pipeline.workflow.as_deref(),
        variables,
        inputs,
        key: &subject.attempt_key,
    })
}

struct Watch<'a, 'log> {
    stage: &'a Stage,
    cancel: &'a Cancel,
    log: &'a mut Log<'log>,
}

enum Waited<T> {
    Got(T),
    TimedOut,
    Interrupted,
}

impl Watch<'_, '_> {
    /// Never starts twice: a run whose answer was lost may exist all the same.
    fn start(&mut self, pipelines: &dyn Pipelines, order: &PipelineOrder) -> Result<Option<u64>> {
        let now = Timestamp::now();
        let doubt = match pipelines.start(order)? {
            Started::Run(id) => return Ok(Some(id)),
            Started::Unnamed(doubt) => doubt,
        };
        let deadline = self.stage.timeout.after(now).min(now + APPEARING);
        match self.poll(deadline, |_| pipelines.find(order, now - CLOCK_SKEW)) {
            Waited::Got(id) => Ok(Some(id)),
            Waited::Interrupted => Ok(None),
            Waited::TimedOut => Err(doubt
                .unwrap_or_else(|| Error::external("the run that was started cannot be found"))
                .hint(
                    "to be found again, a run needs {{ attempt_key }} as an input, and in its name",
                )),
        }
    }

    fn follow(&mut self, pipelines: &dyn Pipelines, id: u64, deadline: Timestamp) -> JobOutcome {
        let mut last: Option<PipelineRun> = None;
        let ended = self.poll(deadline, |log| {
            let run = pipelines.run(id)?;
            if last.as_ref().is_none_or(|last| last.status != run.status) {
                log.note(&format!("{} is {}", run.url, run.status));
            }
            let ended = (run.state != RunState::Running).then(|| (run.state, run.status.clone()));
            last = Some(run);
            Ok(ended)
        });
        let message = match ended {
            Waited::Interrupted => return JobOutcome::Interrupted,
            Waited::Got((RunState::Succeeded, _)) => return JobOutcome::Passed,
            // Left alone, the job could be started later, beside another change's stages.
            Waited::Got((RunState::Manual, _)) => {
                format!("the pipeline waited for a manual job{}", self.stop(pipelines, id))
            }
            Waited::Got((_, status)) => format!("the pipeline ended as {status}"),
            Waited::TimedOut => {
                format!("timed out after {}{}", self.stage.timeout, self.stop(pipelines, id))
            }
        };
        JobOutcome::Failed { message, tail: String::new(), url: last.map(|run| run.url) }
    }

    /// Cancels a run, waits for it to stop, and ends the sentence about it.
    fn stop(&mut self, pipelines: &dyn Pipelines, id: u64) -> &'static str {
        let deadline = self.stage.grace.after(Timestamp::now() + STOPPING);
        let mut asked = false;
        let stopped = self.poll(deadline, |_| {
            if !asked {
                pipelines.cancel(id)?;
                asked = true;
            }
            Ok((pipelines.run(id)?.state != RunState::Running).then_some(()))
        });
        match stopped {
            Waited::Got(()) => ", and was cancelled",
            _ => ", and may still be running: see that it has stopped before you retry",
        }
    }

    /// Asks at least once, and then ever less often. Trouble on the forge is waited out.
    fn poll<T>(
        &mut self,
        deadline: Timestamp,
        mut ask: impl FnMut(&mut Log) -> Result<Option<T>>,
    ) -> Waited<T> {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(250))
            .with_factor(1.5)
            .with_max_delay(Duration::from_secs(20))
            .without_max_times();
        for pause in pauses.build() {
            match ask(self.log) {
                Ok(Some(answer)) => return Waited::Got(answer),
                Ok(None) => {}
                Err(error) => self.log.note(&error.to_string()),
            }
            let Ok(left) = deadline.duration_since(Timestamp::now()).try_into() else { break };
            if !self.cancel.sleep(pause.min(left)) {
                return Waited::Interrupted;
            }
        }
        Waited::TimedOut
    }
}
