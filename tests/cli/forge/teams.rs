//! Rights that come from a team, on a real Gitea, which says `none` when asked for them.

use std::sync::Arc;

use super::gitea::Gitea;
use super::host::{BOT, Host, STRANGER, Status};
use super::project::Project;
use crate::kit::eventually;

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

#[test]
#[ignore = "needs Gitea: run .ci/forges"]
fn a_commit_of_two_apps_goes_past_a_pinned_cell_to_the_last_ring_on_a_teams_rights() {
    let gitea = Arc::new(Gitea::of_an_organisation());
    gitea.add_team("write", "bob");
    let project = Project::on(gitea.clone());
    let (owner, cells) = (&project.owner, ["cell-01", "cell-02", "cell-03"]);
    for (app, cell) in ["api", "web"].into_iter().flat_map(|app| cells.map(|cell| (app, cell))) {
        owner.write(&format!("apps/{app}/{cell}.yaml"), "image: v1\n");
    }
    let models = "\"rings/{ring}/{cell}.json\"";
    owner.commit_edit(
        "ringctl.toml",
        models,
        &format!("[{models}, \"apps/{{app}}/{{cell}}.yaml\"]"),
    );
    let _engine = project.engine.spawn("run --watch");

    let bob = project.clone_for("bob", "bob", "--filter=blob:none");
    bob.ringctl("pin --app web cell-03 image --reason audit").success();
    crate::from_commit::branch(&bob, "bump", || {
        for (app, cell) in ["api", "web"].into_iter().flat_map(|app| cells.map(|cell| (app, cell)))
        {
            bob.write(&format!("apps/{app}/{cell}.yaml"), "image: v2\n");
        }
    });
    bob.git("push -q origin bump");
    let number = project.ask("update --from-commit bump");
    gitea.approve("bob", number);
    eventually("ring 0", || project.show(number)["waiting"]["reason"] == "promotion");
    bob.ringctl(&format!("promote {number}")).success();
    eventually("the last ring", || project.show(number)["state"] == "done");
    let behind = owner.git(&format!("grep -l v1 {} -- apps", owner.tip()));
    assert!(behind.contains("apps/web/cell-03.yaml") && !behind.contains("cell-02"), "{behind}");
    assert_eq!(project.status(number), Status::Merged);
}
