//! The CI of one commit: its statuses, its workflows' runs and its check runs.

use serde::Deserialize;

use super::GitHub;
use crate::error::{Error, Result};
use crate::rollout::review::{CiRun, CiState};

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
}

#[derive(Deserialize)]
struct WorkflowRun {
    id: u64,
    name: Option<String>,
    workflow_id: u64,
    event: String,
    check_suite_id: Option<u64>,
    conclusion: Option<String>,
}

/// A check run, or a workflow's job.
#[derive(Deserialize)]
struct Check {
    id: u64,
    name: String,
    conclusion: Option<String>,
    check_suite: Option<Suite>,
}

#[derive(Deserialize)]
struct Suite {
    id: u64,
}

fn run(name: String, conclusion: Option<&str>) -> CiRun {
    let state = match conclusion {
        Some("success" | "neutral" | "skipped") => CiState::Passed,
        None | Some("pending") => CiState::Running,
        Some(_) => CiState::Failed,
    };
    CiRun { name, state }
}

impl GitHub {
    /// The combined status leaves out Actions. The check runs leave out a workflow that has yet to
    /// start, keep those of a run that a later one has replaced, and are hidden from a
    /// fine-grained token.
    pub(super) fn checks(&self, head: &str) -> Result<Vec<CiRun>> {
        let commit = self.repo.at(format!("commits/{head}"));
        let statuses: Vec<Status> = commit.at("status").list_under("statuses")?;
        let workflows = self.repo.at("actions/runs").query("head_sha", head);
        let workflows: Option<Vec<WorkflowRun>> = workflows.peek_list(Some("workflow_runs"))?;
        let all = || workflows.iter().flatten();
        let (replaced, latest): (Vec<_>, Vec<_>) = all().partition(|run| {
            all().any(|other| {
                (other.workflow_id, &other.event) == (run.workflow_id, &run.event)
                    && other.id > run.id
            })
        });
        let mut checks: Vec<Check> = match commit.at("check-runs").peek_list(Some("check_runs"))? {
            Some(checks) => checks,
            None if workflows.is_some() => self.jobs(&latest)?,
            None => {
                return Err(Error::external(
                    "this token can read neither checks nor workflow runs",
                )
                .hint("give it read permission on actions"));
            }
        };
        checks.retain(|check| {
            let suite = check.check_suite.as_ref().map(|suite| suite.id);
            suite.is_none() || replaced.iter().all(|run| run.check_suite_id != suite)
        });

        let mut runs: Vec<_> =
            statuses.into_iter().map(|status| run(status.context, Some(&status.state))).collect();
        for check in &checks {
            let rerun = checks.iter().any(|other| other.name == check.name && other.id > check.id);
            if !rerun || check.conclusion.as_deref() != Some("cancelled") {
                runs.push(run(check.name.clone(), check.conclusion.as_deref()));
            }
        }
        // A workflow's name must not pass for that of a required check.
        runs.extend(latest.into_iter().filter_map(|workflow| {
            let name = workflow.name.clone().unwrap_or_else(|| "a workflow".into());
            let run = match workflow.conclusion.as_deref() {
                Some("action_required") => {
                    run(format!("{name}, which someone must allow to run"), None)
                }
                conclusion => run(name, conclusion),
            };
            (run.state != CiState::Passed).then_some(run)
        }));
        Ok(runs)
    }

    fn jobs(&self, workflows: &[&WorkflowRun]) -> Result<Vec<Check>> {
        let mut jobs = Vec::new();
        for workflow in workflows {
            jobs.extend(
                self.repo.at(format!("actions/runs/{}/jobs", workflow.id)).list_under("jobs")?,
            );
        }
        Ok(jobs)
    }
}
