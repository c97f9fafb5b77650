//! A reviewer is told all that they approve.

use std::sync::Arc;

use super::host::Host;
use super::project::{FIELD, Project, rewrite_intent};

on_every_forge!(
    the_description_and_the_comment_follow_the_intent_that_would_be_merged;
    asking_again_on_other_terms_is_refused,
);

fn the_description_and_the_comment_follow_the_intent_that_would_be_merged(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let number = project.ask(&format!(
        "update --ring 0 --through all --priority high --override-freeze 'ask @carol' \
         --start 2099-01-04T09:00:00Z {FIELD} 43"
    ));
    let described = host.request(number).description;
    project.run();
    let previewed = project.alice.ringctl(&format!("preview {number}")).success().stdout;
    for text in [described, previewed, project.comment(number)] {
        for term in
            ["high priority", "overrides", "carol", "2099-01-04", "every ring with no promotion"]
        {
            assert!(text.contains(term), "no `{term}` in {text}");
        }
    }
    assert!(!host.request(number).description.contains("@carol"));

    project.push(&project.alice, number, "", |alice| rewrite_intent(alice, "high", "critical"));
    project.run();
    for text in [host.request(number).description, project.comment(number)] {
        assert!(text.contains("critical priority") && !text.contains("high priority"), "{text}");
    }
    host.wire().take_calls();
    project.clone_for("bot", "successor", "--depth 1").ringctl("run").success();
    let writes = host.wire().take_calls().into_iter().filter(|call| call.method != "GET");
    assert_eq!(writes.filter(|call| call.path().ends_with(&format!("/{number}"))).count(), 0);
}

fn asking_again_on_other_terms_is_refused(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let update = |value: &str, flags: &str| format!("update --ring 0 {FIELD} {value} {flags}");
    let plain = project.update("43");
    for flags in ["--override-freeze urgent", "--start 2h"] {
        project.alice.ringctl(&update("43", flags)).exits(1).says("on other terms").says("cancel");
    }
    let later = project.ask(&update("44", "--start 2h"));
    assert_eq!(project.ask(&update("44", "--start 2h")), later);
    project.alice.ringctl(&update("44", "--start 3d")).exits(1).says("on other terms");
    project.alice.ringctl(&update("44", "")).exits(1).says("on other terms");
    assert_eq!(host.requests().len(), 2);

    host.close(later);
    host.approve("bob", plain);
    project.run();
    let urgent = project.ask(&update("43", "--override-freeze urgent"));
    assert_ne!(urgent, plain);
    assert_eq!(host.request(urgent).branch, host.request(plain).branch);
}
