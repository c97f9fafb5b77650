//! `[[stage]]`: work that makes a cell match its model, and where that work runs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::app::AppFilter;
use super::duration::Duration;
use super::table;
use super::template::Template;
use crate::error::{Error, Result};

pub const WORKER_TOKEN_ENV: &str = "RINGCTL_WORKER_TOKEN";

#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "StageTable")]
pub struct Stage {
    pub name: String,
    pub apps: AppFilter,
    pub deployments: bool,
    pub timeout: Duration,
    pub grace: Duration,
    pub runner: Runner,
}

#[derive(Clone, Debug)]
pub enum Runner {
    Command(Vec<String>),
    Pipeline(Pipeline),
    Worker(Worker),
}

/// A GitLab pipeline or a GitHub workflow, started once for each cell.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pipeline {
    /// The project that holds the pipeline. Default: the fleet's own.
    pub project: Option<String>,
    /// The branch or tag to run. Default: main.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    /// The file name of a GitHub workflow.
    pub workflow: Option<String>,
    /// GitLab pipeline variables. The RINGCTL_… ones are added, unless there are only inputs.
    #[serde(default)]
    pub variables: BTreeMap<String, Template>,
    /// Pipeline or workflow inputs, such as { cell = "{{ cell }}", key = "{{ attempt_key }}" }.
    #[serde(default)]
    pub inputs: BTreeMap<String, Template>,
}

/// An address behind which `ringctl worker` runs the stage.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Worker {
    /// Where the workers listen.
    #[serde(deserialize_with = "http_url")]
    #[schemars(with = "String")]
    pub url: url::Url,
    /// The environment variable that holds the bearer token. Default: RINGCTL_WORKER_TOKEN.
    #[serde(default = "worker_token_env")]
    pub token_env: String,
    /// A program that prints an ID token for Cloud Run, such as ["gcloud", "auth",
    /// "print-identity-token"]. It is sent in X-Serverless-Authorization.
    pub id_token_command: Option<Vec<String>>,
    /// What a worker that reads this file runs. It is never sent.
    pub command: Option<Vec<String>>,
    /// True if a worker always sees the engine's connection break, with no proxy that hides it. A
    /// stage that no worker answers for then counts as stopped after `grace`, not after `timeout`.
    #[serde(default)]
    pub sees_hang_ups: bool,
}

/// Work that makes a cell match its model. It has one of `command`, `pipeline` and `worker`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Stage")]
struct StageTable {
    /// Shown in progress and logs, and passed as RINGCTL_STAGE.
    name: String,
    #[serde(default)]
    apps: AppFilter,
    /// False skips the stage for deployments. Default: true.
    deployments: Option<bool>,
    /// How long the stage may take on one cell. Default: 1h.
    timeout: Option<Duration>,
    /// The time between SIGTERM and SIGKILL. Default: 10s.
    grace: Option<Duration>,
    /// A program and its arguments, run without a shell in a checkout of main.
    command: Option<Vec<String>>,
    pipeline: Option<Pipeline>,
    worker: Option<Worker>,
}

impl Stage {
    /// The environment variables whose values must reach no output.
    pub fn secret_envs(&self) -> Vec<String> {
        match &self.runner {
            Runner::Worker(worker) => vec![worker.token_env.clone()],
            Runner::Command(_) | Runner::Pipeline(_) => Vec::new(),
        }
    }

    /// The program that does the work, whether the engine or a worker starts it.
    pub fn command(&self) -> Option<&[String]> {
        match &self.runner {
            Runner::Command(command) => Some(command),
            Runner::Worker(worker) => worker.command.as_deref(),
            Runner::Pipeline(_) => None,
        }
    }

    fn from_table(table: StageTable) -> Result<Self> {
        let name = table.name;
        let invalid = |problem: &str| Error::usage(format!("stage `{name}` {problem}"));
        let runner = match (table.command, table.pipeline, table.worker) {
            (Some(command), None, None) => Runner::Command(command),
            (None, Some(pipeline), None) => Runner::Pipeline(pipeline),
            (None, None, Some(worker)) => Runner::Worker(worker),
            (Some(_), None, Some(_)) => {
                return Err(invalid("has both `command` and `worker`")
                    .hint("what a worker runs goes inside: worker = { url = …, command = […] }"));
            }
            _ => return Err(invalid("needs exactly one of `command`, `pipeline` and `worker`")),
        };
        let stage = Self {
            name: name.clone(),
            apps: table.apps,
            deployments: table.deployments.unwrap_or(true),
            timeout: table.timeout.unwrap_or(Duration::from_secs(3600)),
            grace: table.grace.unwrap_or(Duration::from_secs(10)),
            runner,
        };
        if name.trim().is_empty() {
            return Err(Error::usage("a stage needs a name"));
        }
        if stage.command().is_some_and(|command| command.first().is_none_or(String::is_empty)) {
            return Err(invalid("has an empty command").hint(r#"write ["./script", "argument"]"#));
        }
        if stage.timeout.std().is_zero() {
            return Err(invalid("has a timeout of zero, so it could never pass"));
        }
        Ok(stage)
    }
}

impl<'de> Deserialize<'de> for Stage {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        table::checked(deserializer, Self::from_table)
    }
}

fn worker_token_env() -> String {
    WORKER_TOKEN_ENV.to_owned()
}

fn http_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<url::Url, D::Error> {
    let url = String::deserialize(deserializer)?.parse::<url::Url>().ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| serde::de::Error::custom("expected an http:// or https:// URL"))
}
