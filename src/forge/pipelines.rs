//! Pipelines and workflow runs, in the same words for every forge.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::config::stage::Pipeline;
use crate::error::{Error, ErrorKind, Result};
use crate::http::Refusal;

/// The runs of one pipeline stage. Making one asks the forge nothing.
pub trait Pipelines: Send {
    /// Starts a run, and returns its id if the forge tells. After an error, none was started.
    fn start(&self, order: &PipelineOrder) -> Result<Started>;
    /// For each of these attempt keys, the last run that carries it and began no earlier than `since`.
    fn find(&self, keys: &BTreeSet<String>, since: Timestamp)
    -> Result<BTreeMap<String, FoundRun>>;
    fn run(&self, id: u64) -> Result<PipelineRun>;
    /// Asks a run to stop. It has stopped only when [`Pipelines::run`] says so.
    fn cancel(&self, id: u64) -> Result<()>;
}

/// Where a stage's runs are.
#[derive(Clone)]
pub struct PipelinePlace {
    /// `None` for the fleet's own.
    pub project: Option<String>,
    pub reference: String,
    pub workflow: Option<String>,
    /// Whether a run gets pipeline variables, and with them its attempt key.
    pub has_variables: bool,
    /// The names of a run's inputs.
    pub inputs: Vec<String>,
    key_inputs: Vec<String>,
}

impl PipelinePlace {
    pub fn of(pipeline: &Pipeline, main: &str) -> Self {
        // A project that takes only inputs may forbid variables.
        let only_inputs = !pipeline.inputs.is_empty() && pipeline.variables.is_empty();
        let with_the_key = (pipeline.inputs.iter())
            .filter(|(_, value)| value.variables().any(|variable| variable.name == "attempt_key"));
        Self {
            project: pipeline.project.clone(),
            reference: pipeline.reference.as_deref().unwrap_or(main).to_owned(),
            workflow: pipeline.workflow.clone(),
            has_variables: pipeline.workflow.is_none() && !only_inputs,
            inputs: pipeline.inputs.keys().cloned().collect(),
            key_inputs: with_the_key.map(|(name, _)| name.clone()).collect(),
        }
    }

    /// Whether a run whose name is made by this pattern has its attempt key there.
    pub fn is_named_by(&self, pattern: &str) -> bool {
        self.key_inputs.iter().any(|name| pattern.contains(&format!("inputs.{name}")))
    }
}

/// What a run gets for one cell.
pub struct PipelineOrder {
    pub variables: BTreeMap<String, String>,
    pub inputs: BTreeMap<String, String>,
}

pub enum Started {
    Run(u64),
    /// Accepted, or perhaps accepted: the run has to be found by its key.
    Unnamed(Option<Error>),
}

#[derive(Clone, Copy)]
pub struct FoundRun {
    pub id: u64,
    pub began: Option<Timestamp>,
    pub is_running: bool,
}

pub struct PipelineRun {
    pub url: String,
    pub name: String,
    pub state: RunState,
    /// The state in the forge's words.
    pub status: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunState {
    Running,
    /// It will go no further until a person starts a job.
    Manual,
    Succeeded,
    /// Failed, cancelled or skipped.
    Unsuccessful,
    /// Cancelled before any job began, with a pipeline of a newer commit on the same branch.
    Displaced,
}

/// Whether a call has failed for a reason that says nothing about what was asked: the forge is away
/// or is rate limiting, or the token has expired.
pub fn is_outage(error: &Error) -> bool {
    let is_about_the_call = |Refusal { status, .. }: &Refusal| {
        status.is_client_error() && !matches!(status.as_u16(), 401 | 408)
    };
    error.kind == ErrorKind::External && !error.source_as().is_some_and(is_about_the_call)
}
