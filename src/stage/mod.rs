//! Runs one stage on one cell: as a command, as a pipeline or on a worker, under one contract.

pub mod command;
pub mod log;
pub mod pipeline;
pub mod worker;

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::log::Log;
use crate::config::stage::{Runner, Stage};
use crate::document::Document;
use crate::error::{Error, Result};
use crate::forge::Forge;
use crate::git::checkout::Loan;
use crate::mask::Mask;
use crate::process::Cancel;

/// The cell that a stage or check works on, and the change that it does so for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subject {
    pub cell: String,
    /// Only in a fleet that has apps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app: Option<String>,
    pub ring: String,
    pub tier: u8,
    pub tag: String,
    pub hash: String,
    /// The model's path from the root of the repository.
    pub model: String,
    pub change: String,
    pub kind: String,
    pub commit: String,
    /// The same after a crash; new for each stage and each retry.
    pub attempt_key: String,
    /// The attempt key of the job that takes over this one's checkout.
    #[serde(default)]
    pub next_key: Option<String>,
}

/// Where stages and checks run.
pub struct JobSite {
    /// The working directory of commands, which nothing else uses meanwhile.
    pub checkout: Loan,
    /// How many checkouts may wait for a cell's next stage.
    pub most_kept: usize,
    /// Environment variables that commands do not get.
    pub hidden_env: Vec<String>,
    /// For logs and messages.
    pub mask: Arc<Mask>,
    pub cancel: Cancel,
}

/// What one run of a stage records, and what an earlier engine recorded of it.
pub struct Launch<'a> {
    pub log: &'a Path,
    /// The cell's lock, which outlasts a killed engine for as long as its command does.
    pub lock: &'a Path,
    /// A recorded pipeline to attach to.
    pub handle: Option<&'a str>,
    /// It has been postponed before, and a start that seemed to fail then may have gone through.
    pub is_another_try: bool,
    /// Called when the stage is interrupted while no worker has it.
    pub on_withdrawn: &'a dyn Fn(),
    /// Cancelled when the whole engine stops, and not only this stage.
    pub engine: &'a Cancel,
    /// Called for a pipeline that cannot be found by its attempt key.
    pub on_handle: &'a (dyn Fn(&str) + Sync),
    /// Where pipelines run, and the name of main.
    pub forge: Option<(&'a dyn Forge, &'a str)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JobOutcome {
    Passed,
    Failed {
        message: String,
        /// The end of the output.
        tail: String,
        url: Option<String>,
    },
    /// It did not run, for a reason that is no fault of the cell's, and is to be launched again.
    Postponed(Error),
    /// Cancelled: neither passed nor failed.
    Interrupted,
}

impl JobOutcome {
    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed { message: message.into(), tail: String::new(), url: None }
    }
}

impl Subject {
    /// The `RINGCTL_…` variables for the stage or check called `name`.
    pub fn variables(&self, name: &str) -> Vec<(&'static str, String)> {
        let mut variables = vec![
            ("RINGCTL_CELL", self.cell.clone()),
            ("RINGCTL_RING", self.ring.clone()),
            ("RINGCTL_TIER", self.tier.to_string()),
            ("RINGCTL_TAG", self.tag.clone()),
            ("RINGCTL_HASH", self.hash.clone()),
            ("RINGCTL_MODEL", self.model.clone()),
            ("RINGCTL_STAGE", name.to_owned()),
            ("RINGCTL_CHANGE", self.change.clone()),
            ("RINGCTL_KIND", self.kind.clone()),
            ("RINGCTL_COMMIT", self.commit.clone()),
            ("RINGCTL_ATTEMPT_KEY", self.attempt_key.clone()),
        ];
        variables.extend(self.app.clone().map(|app| ("RINGCTL_APP", app)));
        variables
    }
}

impl JobSite {
    /// A command that runs in the checkout, for the stage or check called `name`.
    pub fn command(&self, argv: &[String], subject: &Subject, name: &str) -> Result<Command> {
        let checkout = self.checkout.path()?;
        let mut command = Command::new(argv.first().map_or("", String::as_str));
        command.args(argv.iter().skip(1)).current_dir(checkout).env("PWD", checkout);
        for name in &self.hidden_env {
            command.env_remove(name);
        }
        // The path is absolute so that it survives a script's `cd`.
        command.envs(subject.variables(name));
        command.env("RINGCTL_MODEL", checkout.join(&subject.model));
        Ok(command)
    }

    /// Leaves the checkout of a stage that was postponed to its next try.
    pub fn hand_back(self, subject: &Subject) {
        self.checkout.keep_for(&subject.attempt_key, self.most_kept);
    }

    /// Leaves the checkout of a stage that has passed to the cell's next.
    pub fn hand_on(self, subject: &Subject) {
        if let Some(key) = &subject.next_key {
            self.checkout.keep_for(key, self.most_kept);
        }
    }
}

pub fn run(
    stage: &Stage,
    subject: &Subject,
    model: &Document,
    site: &JobSite,
    launch: &Launch,
) -> JobOutcome {
    let outcome = logged(stage, subject, model, site, launch)
        .unwrap_or_else(|error| JobOutcome::failed(error.with_hints()));
    match outcome {
        JobOutcome::Failed { message, tail, url } => {
            JobOutcome::Failed { message: site.mask.text(&message), tail, url }
        }
        other => other,
    }
}

fn logged(
    stage: &Stage,
    subject: &Subject,
    model: &Document,
    site: &JobSite,
    launch: &Launch,
) -> Result<JobOutcome> {
    let mut log = Log::create(launch.log, &site.mask)?;
    let outcome = match &stage.runner {
        Runner::Command(argv) => match command::lock(launch.lock, site)? {
            Some(lock) => command::run(stage, argv, subject, site, lock, &mut log),
            None => Ok(JobOutcome::Interrupted),
        },
        Runner::Pipeline(what) => {
            pipeline::run(stage, what, subject, model, site, launch, &mut log)
        }
        Runner::Worker(at) => worker::client::run(stage, at, subject, site, launch, &mut log),
    };
    let end = log.finish();
    Ok(match outcome? {
        JobOutcome::Failed { message, tail, url } if tail.is_empty() => {
            // Taking colours out of the log can join the parts of a secret.
            JobOutcome::Failed { message, tail: site.mask.text(&end), url }
        }
        other => other,
    })
}
