//! GitLab pipelines, started through the API.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::GitLab;
use super::wire::PipelineReply;
use crate::error::{Error, Result};
use crate::forge::api::Api;
use crate::forge::pipelines::{
    FoundRun, PipelineOrder, PipelinePlace, PipelineRun, Pipelines, RunState, Started,
};
use crate::http::{Method, Refusal, Throttled};

pub struct ProjectPipelines {
    pub gitlab: GitLab,
    pub place: PipelinePlace,
}

fn state(pipeline: &PipelineReply) -> RunState {
    match pipeline.status.as_str() {
        "success" => RunState::Succeeded,
        "failed" | "canceled" | "skipped" => RunState::Unsuccessful,
        "manual" => RunState::Manual,
        _ => RunState::Running,
    }
}

impl ProjectPipelines {
    pub fn new(fleet: &GitLab, place: PipelinePlace) -> Self {
        let other = place.project.as_ref().map(|path| GitLab::new(fleet.root.clone(), path));
        Self { gitlab: other.unwrap_or_else(|| fleet.clone()), place }
    }
    pub(super) fn project(&self) -> Result<Api> {
        self.gitlab.project().map_err(|error| match error.source_as() {
            Some(Refusal { status, .. }) if *status == 404 => error
                .without_hints()
                .context(format!("this token cannot see the project {}", self.gitlab.path))
                .hint("a project's token reaches no other project: give the engine a group's token or a service account"),
            _ => error,
        })
    }

    /// GitLab does not say through this API who cancelled a pipeline.
    fn is_displaced(&self, pipeline: &PipelineReply) -> Result<bool> {
        if pipeline.status != "canceled" || pipeline.started_at.is_some() {
            return Ok(false);
        }
        let latest = self.project()?.at("pipelines").query("ref", &pipeline.reference);
        let latest: Vec<PipelineReply> = latest.query("per_page", 100).get()?;
        Ok(latest.iter().any(|other| {
            other.id > pipeline.id && other.sha != pipeline.sha && other.status != "skipped"
        }))
    }
}

impl Pipelines for ProjectPipelines {
    fn start(&self, order: &PipelineOrder) -> Result<Started> {
        if self.place.workflow.is_some() {
            return Err(Error::usage("a GitLab pipeline has no `workflow`"));
        }
        let mut body = json!({ "ref": self.place.reference });
        if !order.variables.is_empty() {
            // GitLab expands `$NAME` inside a value, and reads `$$` as one dollar sign.
            let variable = |(key, value): (_, &String)| json!({ "key": key, "value": value.replace('$', "$$") });
            body["variables"] = order.variables.iter().map(variable).collect();
        }
        if !order.inputs.is_empty() {
            body["inputs"] = json!(order.inputs);
        }
        let create = self.project()?.at("pipeline");
        create.started(create.send(Method::POST, &body), "id").map_err(|error| {
            // GitLab gives these refusals no code of their own.
            let says =
                |words| error.source_as().is_some_and(|Refusal { said, .. }| said.contains(words));
            if says("Too many pipelines") {
                error.caused_by(Throttled { pause: None })
            } else if says("pipeline variables") {
                error.hint("the project forbids pipeline variables; give the stage `inputs`")
            } else {
                error
            }
        })
    }

    /// Inputs cannot be read back, so a pipeline that takes only those has the key in its name.
    fn find(
        &self,
        keys: &BTreeSet<String>,
        since: Timestamp,
    ) -> Result<BTreeMap<String, FoundRun>> {
        let project = self.project()?;
        let list =
            project.at("pipelines").query("ref", &self.place.reference).query("source", "api");
        let mut list: Vec<PipelineReply> =
            list.query("updated_after", format!("{since:.0}")).list()?;
        list.sort_by_key(|pipeline| std::cmp::Reverse(pipeline.id));
        let mut found = BTreeMap::new();
        for pipeline in &list {
            if found.len() == keys.len() {
                break;
            }
            let name = pipeline.name.as_deref().unwrap_or_default();
            let mut key = keys.iter().find(|key| name.contains(*key));
            if key.is_none() && self.place.has_variables {
                let variables = project.at(format!("pipelines/{}/variables", pipeline.id));
                let variables: Vec<Value> = variables.peek()?.unwrap_or_default();
                key = variables.iter().find_map(|variable| keys.get(variable["value"].as_str()?));
            }
            if let Some(key) = key {
                let is_running = state(pipeline) == RunState::Running;
                let run = FoundRun { id: pipeline.id, began: pipeline.created_at, is_running };
                found.entry(key.clone()).or_insert(run);
            }
        }
        Ok(found)
    }

    fn run(&self, id: u64) -> Result<PipelineRun> {
        let pipeline: PipelineReply = self.project()?.at(format!("pipelines/{id}")).get()?;
        let state =
            if self.is_displaced(&pipeline)? { RunState::Displaced } else { state(&pipeline) };
        let name = pipeline.name.unwrap_or_default();
        Ok(PipelineRun { url: pipeline.web_url, name, state, status: pipeline.status })
    }

    fn cancel(&self, id: u64) -> Result<()> {
        let cancel = self.project()?.at(format!("pipelines/{id}/cancel"));
        cancel.write(Method::POST, &json!({})).map(drop)
    }
}
