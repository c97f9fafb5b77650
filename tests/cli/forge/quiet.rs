//! The engine as a guest: how often it pushes, and what CI that starts.

use std::sync::Arc;

use super::fake::Fake;
use super::host::Host;
use super::pipeline::INPUTS;
use super::project::{Config, FIELD, Project};
use crate::kit::{eventually, model};

on_the_fakes!(
    a_step_of_twenty_cells_with_two_pipelines_each_takes_few_pushes_and_starts_no_other_ci,
    without_a_pipeline_stage_only_the_push_that_edits_cells_starts_ci,
);

/// Ring 0 has twenty cells, four at a time, and an approved change.
fn of_twenty(fake: &Arc<Fake>) -> Project {
    let workflow = if fake.kind() == "gitlab" {
        String::new()
    } else {
        format!("workflow = 'provision.yml'\n{INPUTS}")
    };
    let stages = ["plan", "apply"]
        .map(|name| format!("[[stage]]\nname = '{name}'\n[stage.pipeline]\n{workflow}\n"));
    let config =
        Config { rest: "parallel = 4", stage: Some(&stages.concat()), ..Config::default() };
    let project = Project::with(fake.clone(), &config);
    for name in (10..29).map(|number| format!("cell-{number}")) {
        project.owner.write(&format!("rings/0/{name}.json"), &model(&name));
    }
    project.owner.commit();
    fake.approve("bob", project.update("43"));
    fake.state().push_pipelines.clear();
    project
}

fn a_step_of_twenty_cells_with_two_pipelines_each_takes_few_pushes_and_starts_no_other_ci(
    fake: Arc<Fake>,
) {
    let project = of_twenty(&fake);
    fake.state().settings.runs_end = Some("success");
    fake.state().settings.runs_queue = true;
    project.run();
    assert_eq!(project.show(1)["waiting"]["reason"], "promotion");
    let state = fake.state();
    assert_eq!((state.runs.len(), state.push_pipelines.len()), (40, 0));
    assert!(state.engine_pushes().len() <= 8, "{} pushes", state.engine_pushes().len());
}

#[test]
fn twenty_cells_that_fail_one_after_another_take_few_pushes_too() {
    let fake = Arc::new(Fake::gitlab());
    let project = of_twenty(&fake);
    project.owner.commit_edit("ringctl.toml", "parallel = 4", "parallel = 20");
    let engine = project.engine.spawn("run");
    eventually("every pipeline", || fake.state().runs.len() == 20);
    for (told, run) in (0..20).enumerate() {
        fake.state().runs[run].end = Some("failed".into());
        if told < 8 {
            eventually("its end to be seen", || {
                engine.stderr().matches("ended as failed").count() > told
            });
        }
    }
    engine.finish().exits(1);
    assert_eq!(project.events(1).iter().filter(|event| event.ends_with("failed")).count(), 20);
    let commits = project.owner.git(&format!("log --format=%B {}", project.owner.tip()));
    let pushes = commits.lines().filter(|line| *line == "[skip ci]").count();
    assert!((1..=8).contains(&pushes), "{commits}");
}

fn without_a_pipeline_stage_only_the_push_that_edits_cells_starts_ci(fake: Arc<Fake>) {
    let project = Project::on(fake.clone());
    fake.state().push_pipelines.clear();
    project.under_way("43");
    let started = fake.state().push_pipelines.clone();
    assert_eq!(started.len(), 1);
    assert!(
        project.owner.git(&format!("show {}:rings/0/cell-01.json", started[0])).contains("\"43\"")
    );

    // A person's push may be what starts the engine.
    project.owner.ringctl("freeze --reason incident --break-glass now").success();
    assert_eq!(fake.state().push_pipelines.len(), 2);
}

#[test]
#[ignore = "takes over a minute: run .ci/forges"]
fn on_github_no_minute_holds_more_than_six_pushes_of_a_busy_engine() {
    let fake = Arc::new(Fake::github());
    let config = Config { outer_ring: "steps = [50, 100]\nwait = 0", ..Config::default() };
    let project = Project::with(fake.clone(), &config);
    for value in [43, 44] {
        fake.approve("bob", project.ask(&format!("update --ring 0 --through all {FIELD} {value}")));
    }
    project.run().says("between pushes");
    assert_eq!(project.at("44").len(), 3);
    let times = fake.state().engine_pushes();
    // The hook's clock has whole seconds, and runs when a push arrives.
    assert!(
        times.len() > 6 && times.windows(7).all(|seven| seven[6] - seven[0] >= 55),
        "{times:?}"
    );
}

#[test]
fn a_run_whose_sleep_is_limited_leaves_a_closed_window_to_the_schedule() {
    let fake = Arc::new(Fake::gitlab());
    let rest = "[[window]]\nkind = 'deny'\nrings = ['1']\nstart = '0 0 * * *'\nduration = '65h'";
    let project = Project::with(fake.clone(), &Config { rest, ..Config::default() });
    // It closes today, and so opens again in three days or less.
    let day =
        jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).strftime("%a").to_string();
    project.owner.commit_edit(
        "ringctl.toml",
        "0 0 * * *",
        &format!("0 0 * * {}", day.to_uppercase()),
    );
    project.owner.commit_edit("ringctl.toml", "name = \"0\"", "name = \"0\"\nsoak = '2s'");
    fake.approve("bob", project.ask(&format!("update --ring 0 --through all {FIELD} 43")));
    project.engine.ringctl("run --wait=5m").success();
    assert_eq!(project.show(1)["waiting"]["reason"], "window");
}
