//! `update --amend` replaces what an open MR asks for, and nothing said of the old counts for it.

use std::sync::Arc;

use super::fake::Fake;
use super::host::{Host, Status};
use super::project::{FIELD, Project};
use crate::kit::eventually;

on_every_forge!(
    an_amended_mr_keeps_its_number_and_needs_approval_again,
    whoever_amends_a_colleagues_mr_cannot_approve_it;
    a_promotion_from_before_an_amendment_is_declined,
    what_cannot_be_amended_is_left_as_it_is,
);

fn amend(project: &Project, who: &crate::kit::Fleet, number: u64, rest: &str) -> crate::kit::Ran {
    let head = project.host.request(number).head;
    let ran = who.ringctl(&format!("update --amend {number} --ring 0 {rest}")).success();
    eventually("the forge to see the push", || project.host.request(number).head != head);
    ran
}

fn an_amended_mr_keeps_its_number_and_needs_approval_again(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let number = project.update("43");
    let id = project.show(number)["id"].clone();
    host.approve("bob", number);
    amend(&project, &project.alice, number, &format!("{FIELD} 44"))
        .says("voids the approval of bob");
    project.run();

    let request = host.request(number);
    assert_eq!((request.status, &request.title), (Status::Open, &format!("ringctl: {FIELD} → 44")));
    assert!(
        request.description.contains("→ 44") && !request.description.contains("→ 43"),
        "{request:?}"
    );
    project.comment_says(number, &[&format!("+ {FIELD}: 44")]);
    project.alice.ringctl("status").prints("needs 1 approval").omits("cannot approve");
    project
        .alice
        .ringctl(&format!("update --amend {number} --ring 0 {FIELD} 44"))
        .success()
        .says("nothing new");
    assert_eq!(host.request(number).head, request.head);
    project
        .alice
        .ringctl(&format!("update --ring 0 {FIELD} 43"))
        .exits(1)
        .says("now asks for something else");

    if host.kind() == "gitlab" {
        host.withdraw_approval("bob", number);
    }
    host.approve("bob", number);
    project.run();
    assert_eq!((project.at("44"), &project.show(number)["id"]), (vec!["cell-01".to_owned()], &id));
    assert_ne!(project.update("43"), number);
}

fn whoever_amends_a_colleagues_mr_cannot_approve_it(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let number = project.update("43");
    amend(&project, &project.clone_for("carol", "carol", "--depth 1"), number, "replicas 3");
    host.approve("carol", number);
    project.run();
    assert_eq!(project.status(number), Status::Open);
    host.approve("bob", number);
    project.run();
    assert_eq!((project.owner.cells_at("replicas", 3).len(), project.at("43").len()), (1, 0));
    project.alice.ringctl("changes").prints("carol via alice");
}

fn a_promotion_from_before_an_amendment_is_declined(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let number = project.update("43");
    host.comment("bob", number, "ringctl promote --ring all");
    amend(&project, &project.alice, number, &format!("{FIELD} 44"));
    project.run();
    project.comment_says(number, &["**Declined:** the MR has been amended"]);
    host.approve("bob", number);
    project.run();
    assert_eq!(project.at("44"), ["cell-01"]);
}

fn what_cannot_be_amended_is_left_as_it_is(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let (older, merged) = (project.ask("update --ring 0 replicas 3"), project.under_way("43"));
    let reconcile = project.ask("reconcile cell-02");
    project.owner.ringctl("freeze --reason night --break-glass now").success();
    let heads = || Vec::from_iter(host.requests().into_iter().map(|request| request.head));
    let before = heads();
    for (rest, code, why) in [
        (format!("{merged} replicas 4"), 1, "can no longer be amended"),
        (format!("{reconcile} replicas 4"), 1, "only an update"),
        ("99 replicas 4".into(), 2, "no change `99`"),
        (format!("{older} replicas four"), 1, "replicas"),
        (format!("{older} {FIELD} 44"), 1, "since its MR was opened"),
        (format!("{older} replicas 4 --after {older}"), 2, "after itself"),
        (format!("{older} replicas 4 --dry-run"), 0, "nothing was written"),
    ] {
        project.alice.ringctl(&format!("update --ring 0 --amend {rest}")).exits(code).says(why);
    }
    assert_eq!(heads(), before);
}

#[test]
fn an_old_mr_cannot_be_amended_to_override_a_younger_freeze() {
    let fake = Arc::new(Fake::gitlab());
    let project = Project::on(fake.clone());
    let number = project.update("43");
    fake.state().let_an_hour_pass();
    project.owner.ringctl("freeze --reason night --break-glass now").success();
    let head = fake.request(number).head;
    project
        .alice
        .ringctl(&format!("update --amend {number} --ring 0 {FIELD} 44 --override-freeze urgent"))
        .exits(1)
        .says("began after it was opened");
    assert_eq!(fake.request(number).head, head);
}
