//! A stage that is a GitLab pipeline or a GitHub workflow.
//!
//! Only the forge's word about the run can fail a cell. While the forge is away or rate limiting, a
//! run that exists is waited for, and one that does not is postponed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use jiff::{SignedDuration, Timestamp};

use super::log::Log;
use super::{JobOutcome, JobSite, Launch, Subject};
use crate::config::stage::{Pipeline, Stage};
use crate::config::template::Template;
use crate::document::Document;
use crate::error::{Error, Result};
use crate::forge::Forge;
use crate::forge::pipelines::{
    FoundRun, PipelineOrder, PipelinePlace, PipelineRun, Pipelines, RunState, Started, is_outage,
};
use crate::health::fill::Scope;
use crate::http::Throttled;
use crate::process::Cancel;

/// How long a run that the forge did not name may take to show up in its lists.
const APPEARING: SignedDuration = SignedDuration::from_mins(2);
/// The same after a start that ended in an error. The next try looks once more before it starts one.
const APPEARING_AFTER_AN_ERROR: SignedDuration = SignedDuration::from_secs(30);
/// How long a forge may take to give a new run its name.
const NAMING: SignedDuration = SignedDuration::from_secs(10);
/// How long a cancelled run may take to stop, beyond the stage's own grace.
const STOPPING: SignedDuration = SignedDuration::from_mins(5);
pub const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(10);

/// The run's id and when it began, so that a restart does not renew its timeout.
#[derive(Clone, Copy)]
pub struct Handle {
    pub id: u64,
    began: Timestamp,
}

impl Handle {
    pub fn parse(text: &str) -> Option<Self> {
        let (id, began) = text.split_once(' ')?;
        Some(Self { id: id.parse().ok()?, began: began.parse().ok()? })
    }
}

impl From<FoundRun> for Handle {
    fn from(run: FoundRun) -> Self {
        Self { id: run.id, began: run.began.unwrap_or_else(Timestamp::now) }
    }
}

impl std::fmt::Display for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.id, self.began)
    }
}

/// Fails if the token cannot even see where the stage would run.
pub fn preflight(pipeline: &Pipeline, forge: &dyn Forge, main: &str) -> Result<()> {
    let pipelines = forge.pipelines(PipelinePlace::of(pipeline, main))?;
    pipelines.find(&BTreeSet::new(), Timestamp::now()).map(drop)
}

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
    let place = PipelinePlace::of(pipeline, main);
    let pipelines = forge.pipelines(place.clone())?;
    let key = &subject.attempt_key;
    let mut watch = Watch { stage, pipelines: &*pipelines, key, cancel: &site.cancel, log };
    if let Some(handle) = launch.handle.and_then(Handle::parse) {
        return Ok(watch.follow(handle, None));
    }
    let order = order(stage, pipeline, &place, subject, model)?;
    Ok(match watch.start(&order, launch.is_another_try) {
        Ok(Some(handle)) => {
            watch.follow(handle, Some(launch.on_handle).filter(|_| !place.has_variables))
        }
        Ok(None) => JobOutcome::Interrupted,
        Err(error) if is_outage(&error) => JobOutcome::Postponed(error),
        Err(error) => return Err(error),
    })
}

fn order(
    stage: &Stage,
    pipeline: &Pipeline,
    place: &PipelinePlace,
    subject: &Subject,
    model: &Document,
) -> Result<PipelineOrder> {
    let scope = Scope { facts: serde_json::json!(subject), model };
    let fill = |given: &BTreeMap<String, Template>| -> Result<BTreeMap<String, String>> {
        given.iter().map(|(name, value)| Ok((name.clone(), scope.text(value)?))).collect()
    };
    let mut variables = fill(&pipeline.variables)?;
    if place.has_variables {
        variables.extend(
            subject.variables(&stage.name).into_iter().map(|(name, value)| (name.into(), value)),
        );
    }
    Ok(PipelineOrder { variables, inputs: fill(&pipeline.inputs)? })
}

struct Watch<'a, 'log> {
    stage: &'a Stage,
    pipelines: &'a dyn Pipelines,
    key: &'a str,
    cancel: &'a Cancel,
    log: &'a mut Log<'log>,
}

enum Waited<T> {
    Got(T),
    TimedOut,
    Interrupted,
}

impl Watch<'_, '_> {
    /// Never starts twice: a run whose answer was lost may exist all the same. `None` if interrupted.
    fn start(&mut self, order: &PipelineOrder, is_another_try: bool) -> Result<Option<Handle>> {
        let (pipelines, began) = (self.pipelines, Timestamp::now());
        let keys = BTreeSet::from([self.key.to_owned()]);
        let find = || Ok(pipelines.find(&keys, began - CLOCK_SKEW)?.into_values().next());
        if is_another_try
            && let Some(late) = find()?
            && pipelines.run(late.id)?.state != RunState::Displaced
        {
            return Ok(Some(late.into()));
        }
        let doubt = match pipelines.start(order)? {
            Started::Run(id) => return Ok(Some(Handle { id, began })),
            Started::Unnamed(doubt) => doubt,
        };
        let patience = if doubt.is_some() { APPEARING_AFTER_AN_ERROR } else { APPEARING };
        let carries_its_key = order
            .variables
            .values()
            .chain(order.inputs.values())
            .any(|value| value.contains(self.key));
        match (self.poll(self.stage.timeout.after(began).min(began + patience), |_| find()), doubt)
        {
            (Waited::Got(run), _) => Ok(Some(Handle { id: run.id, began })),
            (Waited::Interrupted, _) => Ok(None),
            (Waited::TimedOut, Some(error)) if carries_its_key => Err(error),
            (Waited::TimedOut, doubt) => Err(Error::refused(
                doubt.map_or("the run that was started cannot be found".into(), |error| {
                    format!("a run may have started, and cannot be found: {error}")
                }),
            )
            .hint("to be found again, a run needs {{ attempt_key }} as an input, and in its name")),
        }
    }

    /// `remember` is for a run that only its name could tell from others. It is called if that lacks
    /// the key, since a successor could then not find the run.
    fn follow(
        &mut self,
        handle: Handle,
        mut remember: Option<&(dyn Fn(&str) + Sync)>,
    ) -> JobOutcome {
        let (pipelines, key, id) = (self.pipelines, self.key, handle.id);
        let mut last: Option<PipelineRun> = None;
        let ended = self.poll(self.stage.timeout.after(handle.began), |log| {
            let run = pipelines.run(id)?;
            if run.name.contains(key) {
                remember = None;
            } else if let Some(remember) =
                remember.take_if(|_| Timestamp::now() > handle.began + NAMING)
            {
                remember(&handle.to_string());
            }
            if last.as_ref().is_none_or(|last| last.status != run.status) {
                log.note(&format!("{} is {}", run.url, run.status));
            }
            let ended = (run.state != RunState::Running).then(|| (run.state, run.status.clone()));
            last = Some(run);
            Ok(ended)
        });
        let message = match ended {
            Waited::Interrupted => {
                remember.inspect(|remember| remember(&handle.to_string()));
                return JobOutcome::Interrupted;
            }
            Waited::Got((RunState::Succeeded, _)) => return JobOutcome::Passed,
            Waited::Got((RunState::Displaced, _)) => {
                let why =
                    Error::external("a pipeline was cancelled for a newer one before it began")
                        .hint("`ringctl doctor` says how to turn that off");
                return JobOutcome::Postponed(why.caused_by(Throttled { pause: None }));
            }
            // Left alone, the job could be started later, beside another change's stages.
            Waited::Got((RunState::Manual, _)) => {
                format!("the pipeline waited for a manual job{}", self.stop(id))
            }
            Waited::Got((_, status)) => format!("the pipeline ended as {status}"),
            Waited::TimedOut => format!("timed out after {}{}", self.stage.timeout, self.stop(id)),
        };
        JobOutcome::Failed { message, tail: String::new(), url: last.map(|run| run.url) }
    }

    /// Cancels a run, waits for it to stop, and ends the sentence about it.
    fn stop(&mut self, id: u64) -> &'static str {
        let deadline = self.stage.grace.after(Timestamp::now() + STOPPING);
        let (pipelines, mut asked) = (self.pipelines, false);
        let stopped = self.poll(deadline, |_| {
            if !asked {
                pipelines.cancel(id)?;
                asked = true;
            }
            Ok(Some(pipelines.run(id)?.state).filter(|state| *state != RunState::Running))
        });
        match stopped {
            Waited::Got(RunState::Manual) => {
                ", which GitLab does not cancel: see that nobody starts it, or delete the pipeline"
            }
            Waited::Got(RunState::Succeeded) => ", and succeeded before it could be cancelled",
            Waited::Got(_) => ", and was cancelled",
            _ => ", and may still be running: see that it has stopped before you retry",
        }
    }

    /// Asks at least once, and then ever less often. An outage is waited out, past the deadline too.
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
            let answer = ask(self.log).inspect_err(|error| self.log.note(&error.to_string()));
            let pause = match (answer, deadline.duration_since(Timestamp::now()).try_into()) {
                (Ok(Some(answer)), _) => return Waited::Got(answer),
                (_, Ok(left)) => pause.min(left),
                (Err(error), _) if is_outage(&error) => pause,
                _ => break,
            };
            if !self.cancel.sleep(pause) {
                return Waited::Interrupted;
            }
        }
        Waited::TimedOut
    }
}
