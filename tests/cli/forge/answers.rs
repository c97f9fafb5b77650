//! Every comment that starts with `ringctl` gets an answer: before the merge, and after the end.

use std::sync::Arc;

use super::host::{Host, STRANGER, Status};
use super::project::{Config, FIELD, Project};

on_every_forge!(
    an_override_before_the_merge_is_declined_and_stays_so,
    a_command_on_a_change_that_has_ended_is_declined;
    commands_on_an_mr_that_nobody_has_reviewed_are_answered,
    commands_that_change_nothing_are_answered_after_the_merge,
    commands_from_before_a_merge_by_hand_do_not_lift_its_pause,
);

fn an_override_before_the_merge_is_declined_and_stays_so(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    project.owner.ringctl("freeze --reason incident --break-glass test").success();
    let number = project.update("43");
    host.approve("bob", number);
    project.run();
    let promote = format!("promote {number} --ring all --override-freeze urgent");
    project.alice.ringctl(&promote).exits(1).says("is not merged yet");
    host.comment("alice", number, "ringctl promote --ring all --override-freeze urgent");
    project.run();
    project
        .comment_says(number, &["ring 0 is frozen", "--override-freeze urgent`", "**Declined:**"]);

    project.owner.ringctl("unfreeze --break-glass test").success();
    project.run();
    assert_eq!(project.at("43"), ["cell-01"]);
    let events = project.events(number);
    assert!(events.contains(&"alice declined".into()), "{events:?}");
    assert!(!events.contains(&"alice override-freeze".into()), "{events:?}");
}

fn commands_on_an_mr_that_nobody_has_reviewed_are_answered(host: Arc<dyn Host>) {
    // No preview makes a comment for the answers to go in.
    let rest = "[planner]\nstrategy = 'approved'";
    let project = Project::with(host.clone(), &Config { rest, ..Config::default() });
    let number = project.update("43");
    project.run();
    for (user, command, answer) in [
        (
            "bob",
            "ringctl promote --ring all",
            "**Takes effect when this is merged:** opened ring 1",
        ),
        ("bob", "ringctl promote --ring 7", "**Declined:** no ring"),
        ("bob", "ringctl retry", "has not failed"),
        ("bob", "ringctl deploy now", "there is no command"),
        ("bob", "ringctl preview", "**Takes effect when this is approved.**"),
        (STRANGER, "ringctl cancel", "needs write access"),
        ("bob", "ringctl pause", "`ringctl pause`. **Obeyed.**"),
        ("carol", "ringctl resume", "`ringctl resume`. **Obeyed.**"),
    ] {
        host.comment(user, number, command);
        project.run();
        project.comment_says(number, &[answer]);
    }
    let promote = format!("promote {number} --ring all");
    project.alice.ringctl(&promote).success().prints("takes effect when that is merged");
    host.approve("bob", number);
    project.run();
    assert_eq!(project.at("43").len(), 3);
}

fn commands_that_change_nothing_are_answered_after_the_merge(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let number = project.under_way("43");
    for command in ["ringctl resume", "ringctl rollback", "ringctl preview", "ringctl.toml is fine"]
    {
        host.comment("bob", number, command);
    }
    project.run();
    project.comment_says(number, &["that changes nothing", "rollback", "merged already"]);
    let answers = ["bob resume", "bob declined", "bob declined"].map(String::from);
    assert!(project.events(number).ends_with(&answers), "{:?}", project.events(number));
}

fn a_command_on_a_change_that_has_ended_is_declined(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let number = project.ask(&format!("update --ring 0 --through all {FIELD} 43"));
    host.approve("bob", number);
    project.run();
    project.run();
    host.comment("bob", number, "ringctl cancel");
    project.run();
    project.comment_says(number, &["has ended: it is done", "ringctl revert"]);
    let tip = project.owner.tip();
    project.clone_for("bot", "successor", "--depth 1").ringctl("run").success();
    assert_eq!(project.owner.tip(), tip);
}

fn commands_from_before_a_merge_by_hand_do_not_lift_its_pause(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let number = project.update("43");
    for command in ["ringctl pause", "ringctl resume", "ringctl promote"] {
        host.comment("alice", number, command);
    }
    host.merge_as_owner(number);
    project.run();
    assert_eq!((project.status(number), project.at("43").len()), (Status::Merged, 0));
    assert_eq!(project.show(number)["state"], "paused");
}
