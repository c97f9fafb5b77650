//! GitHub Actions runs, started by `workflow_dispatch`.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use crate::error::{Error, Result};
use crate::forge::api::Api;
use crate::forge::pipelines::{
    FoundRun, PipelineOrder, PipelinePlace, PipelineRun, Pipelines, RunState, Started,
};
use crate::http::{Method, Refusal};

pub struct Workflows {
    pub repo: Api,
    pub place: PipelinePlace,
}

#[derive(Deserialize)]
struct WorkflowRun {
    id: u64,
    html_url: String,
    display_title: Option<String>,
    created_at: Option<Timestamp>,
    status: Option<String>,
    conclusion: Option<String>,
}

impl WorkflowRun {
    fn state(&self) -> RunState {
        match (self.status.as_deref(), self.conclusion.as_deref()) {
            (Some("completed"), Some("success")) => RunState::Succeeded,
            (Some("completed"), _) => RunState::Unsuccessful,
            _ => RunState::Running,
        }
    }
}

impl Workflows {
    pub fn new(fleet: &super::GitHub, place: PipelinePlace) -> Self {
        let other = place.project.as_ref().map(|path| fleet.root.at("repos").at(path));
        Self { repo: other.unwrap_or_else(|| fleet.repo.clone()), place }
    }
    pub(super) fn file(&self) -> Result<&str> {
        let file = self.place.workflow.as_deref().ok_or_else(|| {
            Error::usage("a pipeline stage on GitHub needs a workflow")
                .hint(r#"write pipeline = { workflow = "provision.yml" }"#)
        })?;
        Ok(file.trim_start_matches(".github/workflows/"))
    }

    pub(super) fn workflow(&self) -> Result<Api> {
        Ok(self.repo.at("actions/workflows").name(self.file()?))
    }

    /// GitHub answers alike for what is not there and what the token may not see.
    pub(super) fn explained(&self, error: Error) -> Error {
        let project = self.place.project.as_deref().unwrap_or("this repository");
        match error.source_as() {
            Some(Refusal { status, .. }) if *status == 404 => error
                .without_hints()
                .context(format!("this token sees no workflow {} in {project}", self.file().unwrap_or_default()))
                .hint("it must be on the default branch, and the engine's token must reach that repository"),
            _ => error,
        }
    }
}

impl Pipelines for Workflows {
    fn start(&self, order: &PipelineOrder) -> Result<Started> {
        if !order.variables.is_empty() {
            return Err(Error::usage("a GitHub workflow takes `inputs`, not `variables`"));
        }
        let dispatch = self.workflow()?.at("dispatches").when_there_is_room();
        let plain = json!({ "ref": self.place.reference, "inputs": order.inputs });
        let mut asking = plain.clone();
        asking["return_run_details"] = true.into();
        let mut answer = dispatch.send(Method::POST, &asking);
        // Older servers refuse the field that asks for the run's id.
        if answer.as_ref().is_ok_and(|reply| reply.status == 422) {
            answer = dispatch.send(Method::POST, &plain);
        }
        dispatch.started(answer, "workflow_run_id")
    }

    /// Inputs cannot be read back, so the workflow has to put the key in its `run-name`.
    fn find(
        &self,
        keys: &BTreeSet<String>,
        since: Timestamp,
    ) -> Result<BTreeMap<String, FoundRun>> {
        let runs = self.workflow()?.at("runs").query("event", "workflow_dispatch");
        let runs = runs.query("created", format!(">={since:.0}")).list_under("workflow_runs");
        let mut runs: Vec<WorkflowRun> = runs.map_err(|error| self.explained(error))?;
        runs.sort_by_key(|run| run.id);
        let each = runs.iter().filter_map(|run| {
            let title = run.display_title.as_ref()?;
            let key = keys.iter().find(|key| title.contains(*key))?.clone();
            let is_running = run.state() == RunState::Running;
            Some((key, FoundRun { id: run.id, began: run.created_at, is_running }))
        });
        Ok(each.collect())
    }

    fn run(&self, id: u64) -> Result<PipelineRun> {
        let run: WorkflowRun = self.repo.at(format!("actions/runs/{id}")).get()?;
        Ok(PipelineRun {
            state: run.state(),
            url: run.html_url,
            name: run.display_title.unwrap_or_default(),
            status: run.conclusion.or(run.status).unwrap_or_default(),
        })
    }

    fn cancel(&self, id: u64) -> Result<()> {
        let cancel = self.repo.at(format!("actions/runs/{id}/cancel"));
        cancel.offer(Method::POST, &json!({}), &[409]).map(drop)
    }
}
