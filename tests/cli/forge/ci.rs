//! CI that has yet to start, and CI that has been run again.

use std::sync::Arc;

use super::fake::Fake;
use super::fake::state::Workflow;
use super::host::{Ci, Host, Status};
use super::project::{Config, Project};

on_the_fakes!(ci_that_the_repository_has_is_given_time_to_start);

fn ci_that_the_repository_has_is_given_time_to_start(fake: Arc<Fake>) {
    let config = Config { forge: "auto_approve = ['alice']", ..Config::default() };
    let project = Project::with(fake.clone(), &config);
    match fake.kind() {
        "gitlab" => project.owner.write(".gitlab-ci.yml", "lint:\n  script: make\n"),
        _ => project.owner.write(".github/workflows/lint.yml", "on: pull_request\n"),
    }
    project.owner.commit();
    let all @ [failing, passing, _] = ["17.5.0", "17.6.0", "17.7.0"]
        .map(|version| project.ask(&format!("update --ring 0 prerelease_version {version}")));
    let merged = || all.map(|number| project.status(number) == Status::Merged);
    project.run().says("waits for its CI to start");
    assert_eq!(merged(), [false; 3]);

    fake.report_ci(failing, Ci::Failed);
    fake.report_ci(passing, Ci::Passed);
    project.run();
    assert_eq!(merged(), [false, true, false]);

    // The pipeline's own rules may leave an MR out.
    fake.state().let_an_hour_pass();
    project.run();
    assert_eq!(merged(), [false, true, true]);
}

#[test]
fn only_a_github_workflows_latest_run_counts_started_or_not_with_either_kind_of_token() {
    for fine_grained in [false, true] {
        let fake = Arc::new(Fake::github());
        fake.state().settings.fine_grained = fine_grained;
        let project = Project::on(fake.clone());
        let number = project.update("43");
        fake.approve("bob", number);
        let commit = fake.request(number).head;
        let run = |conclusion, has_job| {
            let workflow = Workflow { name: "lint", commit: commit.clone(), conclusion, has_job };
            fake.state().workflows.push(workflow);
            project.run()
        };
        run(None, false).says("waits for CI: lint");
        run(Some("action_required"), false).says("someone must allow");
        run(Some("failure"), true).says("has failed CI: lint");
        assert_eq!(project.status(number), Status::Open);
        run(Some("success"), true);
        assert_eq!(project.at("43"), ["cell-01"]);
    }
}
