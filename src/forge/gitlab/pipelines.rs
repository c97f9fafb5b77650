//! GitLab pipelines, started through the API.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::wire::PipelineReply;
use crate::error::{Error, Result};
use crate::forge::api::Api;
use crate::forge::{PipelineOrder, PipelineRun, Pipelines, RunState, Started};
use crate::http::{Method, Refusal};

pub struct ProjectPipelines {
    pub project: Api,
}

impl Pipelines for ProjectPipelines {
    fn start(&self, order: &PipelineOrder) -> Result<Started> {
        if order.workflow.is_some() {
            return Err(Error::usage("a GitLab pipeline has no `workflow`"));
        }
        let mut body = json!({ "ref": order.reference });
        if !order.variables.is_empty() {
            // GitLab expands `$NAME` inside a value, and reads `$$` as one dollar sign.
            let variable = |(key, value): (_, &String)| json!({ "key": key, "value": value.replace('$', "$$") });
            body["variables"] = order.variables.iter().map(variable).collect();
        }
        if !order.inputs.is_empty() {
            body["inputs"] = json!(order.inputs);
        }
        let create = self.project.at("pipeline");
        create.started(create.send(Method::POST, &body), "id").map_err(|error| {
            // GitLab gives this refusal no code of its own.
            match error
                .source_as()
                .is_some_and(|refusal: &Refusal| refusal.said.contains("pipeline variables"))
            {
                true => {
                    error.hint("the project forbids pipeline variables; give the stage `inputs`")
                }
                false => error,
            }
        })
    }

    /// Inputs cannot be read back, so a pipeline that takes only those has the key in its name.
    fn find(&self, order: &PipelineOrder, since: Timestamp) -> Result<Option<u64>> {
        let list =
            self.project.at("pipelines").query("ref", order.reference).query("source", "api");
        let list: Vec<PipelineReply> = list.query("updated_after", format!("{since:.0}")).list()?;
        let named = |found: &&PipelineReply| {
            found.name.as_ref().is_some_and(|name| name.contains(order.key))
        };
        if let Some(found) = list.iter().find(named) {
            return Ok(Some(found.id));
        }
        for found in list.iter().filter(|_| !order.variables.is_empty()) {
            let variables = self.project.at(format!("pipelines/{}/variables", found.id));
            let variables: Option<Vec<Value>> = variables.peek()?;
            if variables.iter().flatten().any(|variable| variable["value"] == order.key) {
                return Ok(Some(found.id));
            }
        }
        Ok(None)
    }

    fn run(&self, id: u64) -> Result<PipelineRun> {
        let pipeline: PipelineReply = self.project.at(format!("pipelines/{id}")).get()?;
        let state = match pipeline.status.as_str() {
            "success" => RunState::Succeeded,
            "failed" | "canceled" | "skipped" => RunState::Unsuccessful,
            "manual" => RunState::Manual,
            _ => RunState::Running,
        };
        Ok(PipelineRun { url: pipeline.web_url, state, status: pipeline.status })
    }

    fn cancel(&self, id: u64) -> Result<()> {
        self.project.at(format!("pipelines/{id}/cancel")).write(Method::POST, &json!({})).map(drop)
    }
}
