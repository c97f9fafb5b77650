//! Rights that come from a team, on a real Gitea, which says `none` when asked for them.

use std::sync::Arc;

use super::gitea::Gitea;
use super::host::{BOT, Host, STRANGER, Status};
use super::project::Project;

#[test]
#[ignore = "needs Gitea: run .ci/forges"]
fn a_member_of_a_writing_team_vetoes_approves_and_promotes() {
    let gitea = Arc::new(Gitea::of_an_organisation());
    gitea.add_team("write", "bob");
    let project = Project::on(gitea.clone());
    let [opposed, cancelled] = ["1", "2"].map(|value| project.update(value));
    gitea.request_changes("bob", opposed);
    gitea.comment("bob", cancelled, "ringctl cancel");
    [opposed, cancelled].iter().for_each(|number| gitea.approve("root", *number));
    project.run().says("changes requested by bob").says("cancelled by bob");

    let number = project.under_way("43");
    gitea.comment(STRANGER, number, "ringctl cancel");
    gitea.comment("bob", number, "ringctl promote");
    project.run();
    assert_eq!(project.at("43").len(), 3);
    assert_eq!([opposed, cancelled].map(|number| project.status(number)), [Status::Open; 2]);
    project.clone_for("bob", "bob", "").ringctl("doctor").prints("bob, who has write access");
}

#[test]
#[ignore = "needs Gitea: run .ci/forges"]
fn where_gitea_hides_who_is_in_which_team_a_member_can_stop_and_not_start() {
    let gitea = Arc::new(Gitea::of_an_organisation());
    let writers = gitea.add_team("write", "bob");
    gitea.add_team("read", STRANGER);
    let project = Project::on(gitea.clone());
    project.engine.ringctl("doctor").prints("cannot see who is in the team write");
    let unapproved = project.update("1");
    gitea.approve(STRANGER, unapproved);
    let number = project.under_way("43");
    assert_eq!(project.status(unapproved), Status::Open);

    gitea.comment(STRANGER, number, "ringctl promote");
    gitea.comment("bob", number, "ringctl pause");
    project.run();
    assert_eq!(project.show(number)["state"], "paused");
    project.comment_says(number, &["does not tell whether mallory has write access"]);

    gitea.add_member(writers, BOT);
    gitea.comment("bob", number, "ringctl resume");
    gitea.comment(STRANGER, number, "ringctl cancel");
    project.run();
    assert_eq!(project.show(number)["waiting"]["reason"], "promotion");
    project.engine.ringctl("doctor").omits("cannot see who is in");
}
