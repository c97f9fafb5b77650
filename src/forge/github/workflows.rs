//! GitHub Actions runs, started by `workflow_dispatch`.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use crate::error::{Error, Result};
use crate::forge::api::Api;
use crate::forge::{PipelineOrder, PipelineRun, Pipelines, RunState, Started};
use crate::http::Method;

pub struct Workflows {
    pub actions: Api,
}

#[derive(Deserialize)]
struct WorkflowRun {
    id: u64,
    html_url: String,
    display_title: Option<String>,
    status: Option<String>,
    conclusion: Option<String>,
}

impl Workflows {
    fn workflow(&self, order: &PipelineOrder) -> Result<Api> {
        let file = order.workflow.ok_or_else(|| {
            Error::usage("a pipeline stage on GitHub needs a workflow")
                .hint(r#"write pipeline = { workflow = "provision.yml" }"#)
        })?;
        Ok(self.actions.at("workflows").name(file.trim_start_matches(".github/workflows/")))
    }
}

impl Pipelines for Workflows {
    fn start(&self, order: &PipelineOrder) -> Result<Started> {
        if !order.variables.is_empty() {
            return Err(Error::usage("a GitHub workflow takes `inputs`, not `variables`"));
        }
        let dispatch = self.workflow(order)?.at("dispatches");
        let plain = json!({ "ref": order.reference, "inputs": order.inputs });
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
    fn find(&self, order: &PipelineOrder, since: Timestamp) -> Result<Option<u64>> {
        let runs = self.workflow(order)?.at("runs").query("event", "workflow_dispatch");
        let runs = runs.query("created", format!(">={since:.0}"));
        let runs: Vec<WorkflowRun> = runs.list_under("workflow_runs")?;
        let named = |run: &&WorkflowRun| {
            run.display_title.as_ref().is_some_and(|title| title.contains(order.key))
        };
        Ok(runs.iter().filter(named).map(|run| run.id).max())
    }

    fn run(&self, id: u64) -> Result<PipelineRun> {
        let run: WorkflowRun = self.actions.at(format!("runs/{id}")).get()?;
        let state = match (run.status.as_deref(), run.conclusion.as_deref()) {
            (Some("completed"), Some("success")) => RunState::Succeeded,
            (Some("completed"), _) => RunState::Unsuccessful,
            _ => RunState::Running,
        };
        Ok(PipelineRun {
            url: run.html_url,
            state,
            status: run.conclusion.or(run.status).unwrap_or_default(),
        })
    }

    fn cancel(&self, id: u64) -> Result<()> {
        self.actions
            .at(format!("runs/{id}/cancel"))
            .offer(Method::POST, &json!({}), &[409])
            .map(drop)
    }
}
