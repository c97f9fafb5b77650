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
    a_pipeline_out_of_the_tokens_reach_stops_the_step_before_any_edit,
    a_forge_that_is_away_past_the_timeout_fails_no_cell,
    a_start_that_the_forge_dropped_is_made_again,
    a_stopped_engines_pipeline_is_followed_from_another_clone,
);

pub const INPUTS: &str = "inputs = { cell = '{{ cell }}', to = '{{ model.instrumentor_version }}', key = '{{ attempt_key }}' }";

fn with_pipeline(fake: &Arc<Fake>, timeout: &str, pipeline: &str) -> Project {
    let stage = format!(
        "[[stage]]\nname = 'provision'\ntimeout = '{timeout}'\n[stage.pipeline]\n{pipeline}"
    );
    let project = Project::with(fake.clone(), &Config { stage: Some(&stage), ..Config::default() });
    fake.approve("bob", project.ask(&format!("update --ring 0 {FIELD} 43")));
    project
}

/// Variables on GitLab, and inputs on GitHub, in another project.
pub fn usual(fake: &Arc<Fake>, timeout: &str) -> Project {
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

pub fn is_start(call: &super::wire::Call) -> bool {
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

fn is_a_look(call: &super::wire::Call) -> bool {
    call.is("GET", "/pipelines/1") || call.is("GET", "/runs/1")
}

fn finishes_with_one_run(project: &Project, fake: &Fake) {
    fake.wire().take_calls();
    let successor = project.engine.spawn("run");
    eventually("the successor to follow the run", || {
        fake.wire().take_calls().iter().any(is_a_look)
    });
    fake.state().runs[0].end = Some("success".into());
    successor.finish().success();
    assert_eq!(fake.state().runs.len(), 1);
    assert_eq!(project.show(1)["waiting"]["reason"], "promotion");
}

fn a_successor_attaches_to_the_pipeline_that_still_runs(fake: Arc<Fake>) {
    let project = usual(&fake, "1h");
    let engine = project.engine.spawn("run");
    eventually("the pipeline to be followed", || fake.wire().take_calls().iter().any(is_a_look));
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

fn a_stopped_engines_pipeline_is_followed_from_another_clone(fake: Arc<Fake>) {
    let mut project = usual(&fake, "1h");
    let engine = project.engine.spawn("run");
    eventually("the pipeline to be followed", || fake.wire().take_calls().iter().any(is_a_look));
    engine.signal(rustix::process::Signal::TERM);
    engine.finish().exits(1);
    project.engine = project.clone_for(super::host::BOT, "next-job", "--depth 1");
    finishes_with_one_run(&project, &fake);
}

#[test]
fn a_run_that_carries_no_key_is_remembered_by_its_id() {
    let fake = Arc::new(Fake::github());
    let project =
        with_pipeline(&fake, "1h", "workflow = 'provision.yml'\ninputs = { cell = '{{ cell }}' }");
    let engine = project.engine.spawn("run");
    eventually("the run to be followed", || fake.wire().take_calls().iter().any(is_a_look));
    engine.signal(rustix::process::Signal::TERM);
    engine.finish().exits(1);
    finishes_with_one_run(&project, &fake);
}

fn a_pipeline_out_of_the_tokens_reach_stops_the_step_before_any_edit(fake: Arc<Fake>) {
    let project = usual(&fake, "1h");
    fake.state().settings.narrow_token = true;
    fake.state().settings.runs_end = Some("success");
    project
        .engine
        .ringctl("doctor")
        .exits(1)
        .prints("stage provision: this token")
        .prints("infra/provisioner");
    project.engine.ringctl("run").exits(3).says("infra/provisioner");
    assert!(project.at("43").is_empty());
    fake.state().settings.narrow_token = false;
    project.run();
    assert_eq!(project.at("43"), ["cell-01"]);
}

fn a_forge_that_is_away_past_the_timeout_fails_no_cell(fake: Arc<Fake>) {
    let project = usual(&fake, "1s");
    fake.state().settings.runs_end = Some("success");
    let first = std::sync::OnceLock::new();
    fake.wire().meddle(move |call, forge| {
        let is_away =
            is_a_look(call) && first.get_or_init(std::time::Instant::now).elapsed().as_secs() < 5;
        if is_away { Answer::text(503, "maintenance") } else { forge(call) }
    });
    project.run();
    assert_eq!(project.show(1)["waiting"]["reason"], "promotion");
}

fn a_start_that_the_forge_dropped_is_made_again(fake: Arc<Fake>) {
    let project = usual(&fake, "1s");
    fake.state().settings.runs_end = Some("success");
    fake.wire().meddle_once(is_start, |_, _| Answer::text(502, "bad gateway"));
    project.run().says("put off");
    assert_eq!(fake.state().runs.len(), 1);
}

#[test]
fn a_forge_that_never_starts_a_run_is_the_engines_trouble_and_no_cells_failure() {
    let fake = Arc::new(Fake::gitlab());
    let project = usual(&fake, "1h");
    fake.state().settings.runs_end = Some("success");
    fake.wire().meddle(
        |call, forge| if is_start(call) { Answer::refusal(401, "expired") } else { forge(call) },
    );
    project.engine.ringctl("run").exits(3).says("cannot start a stage of cell-01");
    fake.wire().mend();
    project.run();
    assert_eq!(project.show(1)["waiting"]["reason"], "promotion");
}

#[test]
fn a_throttled_dispatch_is_left_alone_for_a_minute_and_quarantines_nothing() {
    for status in [403, 429] {
        let fake = Arc::new(Fake::github());
        let project = usual(&fake, "1h");
        project.owner.commit_edit(
            "ringctl.toml",
            "name = \"0\"",
            "name = \"0\"\non_failure = 'quarantine'",
        );
        fake.state().settings.runs_end = Some("success");
        fake.wire()
            .meddle_once(is_start, move |_, _| Answer::refusal(status, "a secondary rate limit"));
        let engine = project.engine.spawn("run");
        eventually("the engine to rest", || engine.stderr().contains("put off"));
        assert!(engine.stderr().contains("62s of rest"), "{}", engine.stderr());
        engine.signal(rustix::process::Signal::TERM);
        engine.finish().omits("quarantine");
        assert!(fake.state().runs.is_empty());
        project.run();
        assert_eq!(
            (fake.state().runs.len(), project.events(1).contains(&"ringctl failed".into())),
            (1, false)
        );
    }
}

#[test]
fn gitlabs_limit_on_new_pipelines_only_puts_them_off() {
    let fake = Arc::new(Fake::gitlab());
    let project = usual(&fake, "1s");
    fake.state().settings.runs_end = Some("success");
    fake.state().settings.pipelines_left = Some(0);
    let engine = project.engine.spawn("run");
    eventually("the limit to be met", || engine.stderr().contains("Too many pipelines"));
    fake.state().settings.pipelines_left = Some(25);
    engine.finish().success();
    assert_eq!(fake.state().runs.len(), 1);
}

#[test]
fn a_pipeline_that_waits_for_a_manual_job_is_not_said_to_be_cancelled() {
    let fake = Arc::new(Fake::gitlab());
    let project = usual(&fake, "1h");
    fake.state().settings.runs_end = Some("manual");
    project.engine.ringctl("run").exits(1).says("see that nobody starts it").omits("was cancelled");
}

#[test]
fn a_queued_pipeline_that_a_push_displaces_is_started_again_and_one_that_a_person_cancels_is_not() {
    let fake = Arc::new(Fake::gitlab());
    let project = with_pipeline(&fake, "1h", "");
    fake.state().settings.runs_queue = true;
    let engine = project.engine.spawn("run");
    eventually("the pipeline", || fake.state().runs.len() == 1);
    project.owner.write("README.md", "Our fleet.\n");
    project.owner.commit();
    eventually("another", || fake.state().runs.len() == 2 || engine.stderr().contains("error"));
    // The fake numbers the pipelines of pushes apart from the others.
    fake.state().push_pipelines.clear();
    fake.state().runs[1].end = Some("canceled".into());
    engine.finish().exits(1).says("ended as canceled");
    assert_eq!(fake.state().runs.len(), 2);
}
