//! Stages that run as GitLab pipelines or GitHub workflows.

use std::sync::Arc;

use super::fake::Fake;
use super::host::Host;
use super::project::{Config, FIELD, Project};
use super::wire::Answer;
use crate::kit::eventually;

on_the_fakes!(
    a_pipeline_gets_its_cell_and_only_success_passes,
    a_hung_pipeline_is_cancelled_at_its_timeout,
    a_successor_attaches_to_the_pipeline_that_still_runs,
    a_pipeline_that_was_never_recorded_is_found_by_its_key,
    a_pipeline_whose_start_got_no_answer_is_not_started_twice,
);

const INPUTS: &str = "inputs = { cell = '{{ cell }}', to = '{{ model.instrumentor_version }}', key = '{{ attempt_key }}' }";

fn with_pipeline(fake: &Arc<Fake>, timeout: &str, pipeline: &str) -> Project {
    let stage = format!(
        "[[stage]]\nname = 'provision'\ntimeout = '{timeout}'\n[stage.pipeline]\n{pipeline}"
    );
    let project = Project::with(fake.clone(), &Config { stage: Some(&stage), ..Config::default() });
    fake.approve("bob", project.ask(&format!("update --ring 0 {FIELD} 43")));
    project
}

/// Variables on GitLab, and inputs on GitHub, in another project.
fn usual(fake: &Arc<Fake>, timeout: &str) -> Project {
    let own = if fake.kind() == "gitlab" {
        String::new()
    } else {
        format!("workflow = 'provision.yml'\n{INPUTS}")
    };
    with_pipeline(fake, timeout, &format!("project = 'infra/provisioner'\n{own}"))
}

#[test]
fn a_gitlab_pipeline_gets_the_stages_variables_beside_ringctls_own() {
    let fake = Arc::new(Fake::gitlab());
    let project =
        with_pipeline(&fake, "1h", "variables = { TARGET = 'v{{ model.instrumentor_version }}' }");
    fake.state().settings.runs_end = Some("success");
    project.run();
    let variables = fake.state().runs[0].variables.clone();
    assert_eq!((&*variables["TARGET"], &*variables["RINGCTL_CELL"]), ("v43", "cell-01"));
}

fn is_start(call: &super::wire::Call) -> bool {
    call.is("POST", "/pipeline") || call.is("POST", "provision.yml/dispatches")
}

fn a_pipeline_gets_its_cell_and_only_success_passes(fake: Arc<Fake>) {
    let project = usual(&fake, "1h");
    let unsuccessful = if fake.kind() == "gitlab" {
        ["skipped", "manual", "failed"]
    } else {
        ["skipped", "action_required", "failure"]
    };
    for end in unsuccessful {
        fake.state().settings.runs_end = Some(end);
        project.engine.ringctl("run").exits(1).says(end).says("example.com/infra/provisioner");
        fake.comment("bob", 1, "ringctl retry");
    }
    fake.state().settings.runs_end = Some("success");
    project.run();
    assert_eq!(project.show(1)["waiting"]["reason"], "promotion");

    let runs = fake.state().runs.clone();
    assert_eq!(
        (runs.len(), &*runs[3].project, &*runs[3].reference),
        (4, "infra/provisioner", "main")
    );
    let told = |run: &super::fake::state::Run, variable: &str, input: &str| {
        run.variables
            .get(variable)
            .cloned()
            .unwrap_or_else(|| run.inputs[input].as_str().unwrap().into())
    };
    assert_eq!(told(&runs[3], "RINGCTL_CELL", "cell"), "cell-01");
    assert_ne!(
        told(&runs[2], "RINGCTL_ATTEMPT_KEY", "key"),
        told(&runs[3], "RINGCTL_ATTEMPT_KEY", "key")
    );
}

fn a_hung_pipeline_is_cancelled_at_its_timeout(fake: Arc<Fake>) {
    let project = usual(&fake, "1s");
    project.engine.ringctl("run").exits(1).says("timed out after 1s, and was cancelled");
    assert!(fake.state().runs[0].end.as_ref().unwrap().starts_with("cancel"));
}

fn finishes_with_one_run(project: &Project, fake: &Fake) {
    fake.wire().take_calls();
    let successor = project.engine.spawn("run");
    eventually("the successor to follow the run", || {
        fake.wire()
            .take_calls()
            .iter()
            .any(|call| call.is("GET", "/pipelines/1") || call.is("GET", "/runs/1"))
    });
    fake.state().runs[0].end = Some("success".into());
    successor.finish().success();
    assert_eq!(fake.state().runs.len(), 1);
    assert_eq!(project.show(1)["waiting"]["reason"], "promotion");
}

fn a_successor_attaches_to_the_pipeline_that_still_runs(fake: Arc<Fake>) {
    let project = usual(&fake, "1h");
    let engine = project.engine.spawn("run");
    eventually("the pipeline to be recorded", || {
        project.owner.git(&format!("log -1 {}", project.owner.tip())).contains("follow a stage")
    });
    drop(engine);
    finishes_with_one_run(&project, &fake);
}

fn a_pipeline_that_was_never_recorded_is_found_by_its_key(fake: Arc<Fake>) {
    let project = usual(&fake, "1h");
    let (killed, dead) = std::sync::mpsc::channel::<()>();
    fake.wire().meddle_once(is_start, move |call, forge| {
        let answer = forge(call);
        dead.recv().ok();
        answer
    });
    let engine = project.engine.spawn("run");
    eventually("the pipeline to start", || !fake.state().runs.is_empty());
    drop((engine, killed));
    finishes_with_one_run(&project, &fake);
}

fn a_pipeline_whose_start_got_no_answer_is_not_started_twice(fake: Arc<Fake>) {
    let project = usual(&fake, "1h");
    fake.state().settings.runs_end = Some("success");
    fake.wire().meddle_once(is_start, |call, forge| Answer::text(502, &forge(call).body));
    project.run();
    assert_eq!(fake.state().runs.len(), 1);
}

#[test]
fn an_old_github_names_no_run_so_it_is_found_by_its_title_and_not_by_being_newest() {
    let fake = Arc::new(Fake::github());
    let project = usual(&fake, "1h");
    fake.state().settings.old_server = true;
    fake.state().settings.runs_end = Some("failure");
    project.engine.ringctl("run").exits(1).says("ended as failure");
    assert_eq!(fake.state().runs[0].inputs["to"], "43");
}

#[test]
fn a_gitlab_project_that_forbids_variables_takes_inputs() {
    let fake = Arc::new(Fake::gitlab());
    let project = with_pipeline(&fake, "1h", "ref = 'stable'");
    fake.state().settings.variables_forbidden = true;
    project.engine.ringctl("run").exits(1).says("give the stage `inputs`");

    project.owner.git("pull -q");
    project.owner.commit_edit(
        "ringctl.toml",
        "ref = 'stable'",
        &format!("ref = 'stable'\n{INPUTS}"),
    );
    fake.state().settings.runs_end = Some("success");
    fake.wire().meddle_once(is_start, |call, forge| Answer::text(502, &forge(call).body));
    fake.comment("bob", 1, "ringctl retry");
    project.run();
    let runs = fake.state().runs.clone();
    assert_eq!(
        (runs.len(), &*runs[0].reference, &runs[0].inputs["cell"]),
        (1, "stable", &"cell-01".into())
    );
}
