//! A commit and a copy go through review like any change.

use std::sync::Arc;

use super::host::Host;
use super::project::{FIELD, Project, replace};
use crate::from_commit::branch;

on_the_fakes!(a_commit_and_then_a_copy_of_it_are_previewed_approved_and_rolled_out);

fn a_commit_and_then_a_copy_of_it_are_previewed_approved_and_rolled_out(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let alice = &project.alice;
    branch(alice, "bump", || replace(alice, "rings/0/cell-01.json", "42.4.5", "43.0.0"));
    for (words, cells) in
        [("--from-commit bump".to_owned(), 1), (format!("--ring 1 --copy {FIELD}"), 3)]
    {
        let (number, before) = (project.ask(&format!("update {words}")), project.at("43.0.0"));
        project.ci_job("carol", number).ringctl("preview --comment").success();
        project.comment_says(number, &["Valid", &format!("+ {FIELD}: 43.0.0")]);
        project.run();
        assert_eq!(project.at("43.0.0"), before);
        host.approve("bob", number);
        project.run();
        assert_eq!(project.at("43.0.0").len(), cells);
    }
}
