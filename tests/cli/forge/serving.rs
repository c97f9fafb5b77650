//! The pages and the pulse, where changes go through review.

use std::sync::Arc;

use super::host::Host;
use super::project::{Config, Project};
use crate::kit::eventually;
use crate::serve::Server;

on_the_fakes!(
    an_approval_s_webhook_has_the_mr_merged,
    status_says_why_the_engine_left_an_approved_mr_open
);

fn an_approval_s_webhook_has_the_mr_merged(host: Arc<dyn Host>) {
    let mut project = Project::on(host.clone());
    let config = project.owner.read("ringctl.toml");
    let interval = config.lines().find(|line| line.starts_with("interval")).unwrap();
    project.owner.commit_edit("ringctl.toml", interval, "interval = '1d'");
    project.engine.env.push(("RINGCTL_WEBHOOK_SECRET".into(), "sesame".into()));
    let number = project.update("43");
    let server = Server::start(&project.engine, "run --watch");
    server.shows("/", "Waiting for a person 1 unapproved");
    server.shows(&format!("/changes/{number}"), "needs 1 approval");
    eventually("the engine has seen it", || !host.comments(number).is_empty());
    host.approve("bob", number);
    assert_eq!(server.send("POST /webhook", "X-Gitlab-Token: sesame\r\n", b"{}").0, 202);
    server.comes_to_show("/", "waits for promotion");
    assert!(!server.text("/").contains("unapproved"));
}

fn status_says_why_the_engine_left_an_approved_mr_open(host: Arc<dyn Host>) {
    let rest = r#"[validate]
commands = [['sh', '-c', 'if [ -n "$ON_THE_ENGINE" ]; then echo "over the quota"; exit 1; fi']]"#;
    let mut project = Project::with(host.clone(), &Config { rest, ..Config::default() });
    project.engine.env.push(("ON_THE_ENGINE".into(), "1".into()));
    let number = project.update("43");
    host.approve("bob", number);
    project.alice.ringctl("status").omits("over the quota");
    project.engine.ringctl("run");
    project.alice.ringctl("status").prints("over the quota");
}
