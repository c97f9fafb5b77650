//! An MR that a released version opened.

use std::sync::Arc;

use super::host::{Host, Status};
use super::project::Project;
use crate::formats::UnderWay;

on_the_fakes!(an_mr_from_before_an_upgrade_is_found_again_and_rolled_out);

fn an_mr_from_before_an_upgrade_is_found_again_and_rolled_out(host: Arc<dyn Host>) {
    let (project, stored) = (Project::on(host.clone()), UnderWay::named("open-mr"));
    let (branch, request) = stored.file("names.txt").trim().split_once(' ').unwrap();
    let number = project.open(branch, |alice| {
        stored.files("branch").iter().for_each(|(path, text)| alice.write(path, text));
    });
    assert_eq!((project.ask(request), host.requests().len()), (number, 1));
    assert_eq!(project.show(number)["priority"], "high");

    host.approve("bob", number);
    project.run();
    assert_eq!(project.status(number), Status::Merged);
    project.owner.git("pull -q");
    stored.assert_ended(&project.owner);
}
