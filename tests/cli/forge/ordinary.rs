//! MRs that people write by hand go through the same queue.

use std::sync::Arc;

use super::asking::kill_at_the_merge;
use super::host::{Host, Status};
use super::project::{Config, FIELD, Project, replace};
use super::wire::Answer;
use crate::kit::{Fleet, STAGE, model};

on_every_forge!(
    an_ordinary_mr_is_merged_and_its_cells_are_reconciled,
    a_kill_after_an_ordinary_merge_still_reconciles_its_cells;
    a_hand_edit_during_the_merge_is_not_taken_for_a_part_of_the_mr,
    a_deployment_that_also_changes_the_layout_runs_only_its_own_stages,
    a_shared_file_reconciles_every_cell_ring_by_ring,
    a_shared_file_that_a_validator_refuses_is_not_merged,
    an_mr_that_cannot_merge_blocks_no_other,
    an_ordinary_mr_waits_for_a_cell_that_is_pending,
    what_an_ordinary_mr_may_not_do_is_refused,
    a_new_cell_that_is_behind_is_named_and_then_reconciled,
);

fn staged(project: &Project) -> Vec<String> {
    let lines = project.engine.lines("stages");
    lines.iter().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

fn set(cell: &'static str, old: &'static str, new: &'static str) -> impl Fn(&Fleet) {
    move |alice| replace(alice, &format!("rings/{cell}.json"), old, new)
}

fn an_ordinary_mr_is_merged_and_its_cells_are_reconciled(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let older = project.under_way("43");
    let edit = project.open("hotfix", set("1/cell-02", "42.4.5", "42.4.9"));
    let docs = project.open("docs", |alice| alice.write("README.md", "Our fleet.\n"));
    [edit, docs].iter().for_each(|number| host.approve("bob", *number));
    project.run();
    assert_eq!([edit, docs].map(|number| project.show(number)["state"].clone()), ["done"; 2]);
    assert_eq!(staged(&project), ["cell-01", "cell-02"]);
    assert!(project.comment(edit).contains("+ instrumentor_version: 42.4.9"));

    host.comment("bob", older, "ringctl promote");
    project.run();
    assert_eq!(project.owner.value("cell-02", FIELD), "42.4.9");
    assert_eq!(project.at("43"), ["cell-01", "cell-03"]);
}

fn a_shared_file_reconciles_every_cell_ring_by_ring(host: Arc<dyn Host>) {
    let project = Project::with(
        host.clone(),
        &Config { fleet: "shared = ['modules/**']", ..Config::default() },
    );
    let number = project.open("module", |alice| alice.write("modules/db.tf", "size = 2\n"));
    host.approve("bob", number);
    project.engine.flag("fail-cell-01", true);
    project.engine.ringctl("run").exits(1);
    assert_eq!(staged(&project), ["cell-01"]);

    project.engine.flag("fail-cell-01", false);
    host.comment("bob", number, "ringctl retry");
    project.run();
    assert_eq!(staged(&project).len(), 4);
}

fn a_shared_file_that_a_validator_refuses_is_not_merged(host: Arc<dyn Host>) {
    let rest = "[validate]\ncommands = [['sh', '-c', '! grep -rs huge modules']]";
    let config = Config { fleet: "shared = ['modules/**']", rest, ..Config::default() };
    let project = Project::with(host.clone(), &config);
    let number = project.open("module", |alice| alice.write("modules/db.tf", "size = huge\n"));
    host.approve("bob", number);
    project.engine.ringctl("run");
    assert_eq!((project.status(number), staged(&project).len()), (Status::Open, 0));
    project.comment_says(number, &["modules/db.tf:size = huge"]);
}

fn an_mr_that_cannot_merge_blocks_no_other(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let conflicting =
        project.open("conflict", set("0/cell-01", "\"replicas\": 2", "\"replicas\": 5"));
    project.owner.commit_edit("rings/0/cell-01.json", "\"replicas\": 2", "\"replicas\": 7");
    let refused = project.open("refused", set("1/cell-02", "search", "mail"));
    let outdated = project.ask("update --ring 0 --append features mail");
    project.owner.commit_edit("rings/0/cell-01.json", "features", "abilities");
    let fine = project.update("43");
    let all = [conflicting, refused, outdated, fine];
    all.iter().for_each(|number| host.approve("bob", *number));
    host.wire().meddle(move |call, forge| {
        match call.path().ends_with(&format!("/{refused}/merge")) {
            true => Answer::refusal(405, "a rule of the forge's own"),
            false => forge(call),
        }
    });
    project.run();

    assert_eq!(
        all.map(|number| project.status(number)),
        [Status::Open, Status::Open, Status::Open, Status::Merged]
    );
    assert_eq!(project.at("43"), ["cell-01"]);
    assert!(project.comment(conflicting).contains("conflicts with main"));
    assert!(project.comment(refused).contains("a rule of the forge's own"));
    assert!(project.comment(outdated).contains("**Invalid**"));
    assert_eq!(without_review(&project).len(), 1);
}

fn without_review(project: &Project) -> Vec<serde_json::Value> {
    project.owner.tip();
    serde_json::from_value(project.owner.json("--offline status")["changes"].take()).unwrap()
}

fn a_kill_after_an_ordinary_merge_still_reconciles_its_cells(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let number = project.open("hotfix", set("1/cell-02", "42.4.5", "42.4.9"));
    host.approve("bob", number);
    kill_at_the_merge(&project);
    assert!(staged(&project).is_empty());
    project.run();
    assert_eq!(staged(&project), ["cell-02"]);
    assert!(project.events(number).contains(&"bob approved".into()));
}

/// Its one stage does not run for a deployment.
fn provisioned(host: Arc<dyn Host>) -> Project {
    let stage = format!("{STAGE}deployments = false\n");
    let fleet = "deployment_fields = ['instrumentor_version']";
    Project::with(host, &Config { fleet, stage: Some(&stage), ..Config::default() })
}

fn a_hand_edit_during_the_merge_is_not_taken_for_a_part_of_the_mr(host: Arc<dyn Host>) {
    let project = provisioned(host.clone());
    let older = project.ask("update --ring 0 replicas 3");
    host.approve("bob", older);
    project.run();
    let number = project.open("hotfix", set("1/cell-02", "42.4.5", "42.4.9"));
    host.approve("bob", number);
    kill_at_the_merge(&project);
    project.owner.git("pull -q --ff-only");
    project.owner.commit_edit("rings/1/cell-02.json", "\"replicas\": 2", "\"replicas\": 8");
    project.run();
    assert_eq!(staged(&project), ["cell-01", "cell-02"]);

    host.comment("bob", older, "ringctl promote");
    project.run();
    assert_eq!(project.owner.cells_at("replicas", 3), ["cell-01", "cell-03"]);
}

fn a_deployment_that_also_changes_the_layout_runs_only_its_own_stages(host: Arc<dyn Host>) {
    let project = provisioned(host.clone());
    let number = project.open("hotfix", set("1/cell-02", "\"42.4.5\"", "  \"42.4.9\""));
    host.approve("bob", number);
    project.run();
    assert_eq!((project.show(number)["state"].clone(), staged(&project).len()), ("done".into(), 0));
}

fn an_ordinary_mr_waits_for_a_cell_that_is_pending(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    project.engine.flag("fail-cell-01", true);
    host.approve("bob", project.ask("update --ring 0 prerelease_version 17.5.0"));
    project.engine.ringctl("run").exits(1);
    let number = project.open("config", set("0/cell-01", "search", "mail"));
    host.approve("bob", number);
    project.run().says("cell-01 has an edit of");
    assert_eq!(project.status(number), Status::Open);
}

fn what_an_ordinary_mr_may_not_do_is_refused(host: Arc<dyn Host>) {
    let config = Config {
        fleet: "unique_fields = ['tenant_id']",
        rest: "[validate]\nschema = 'schema.json'",
        ..Config::default()
    };
    let project = Project::with(host.clone(), &config);
    project.owner.write("schema.json", r#"{ "properties": { "replicas": { "maximum": 9 } } }"#);
    project.owner.commit();
    type Edit<'a> = &'a dyn Fn(&Fleet);
    let cases: [(&str, Edit); 7] = [
        ("which only ringctl writes", &|alice| alice.write(".ringctl/ledger/cells.json", "{}")),
        ("mixes a deployment", &|alice| {
            set("0/cell-01", "17.4.0", "17.5.0")(alice);
            set("1/cell-02", "search", "mail")(alice);
        }),
        ("the schema refuses", &|alice| {
            alice.write("schema.json", "{}");
            set("0/cell-01", "\"replicas\": 2", "\"replicas\": 20")(alice);
        }),
        ("cell-01.json", &set("0/cell-01", "{", "")),
        ("have the same", &|alice| alice.write("rings/1/copy.json", &model("cell-01"))),
        ("ringctl.toml", &|alice| replace(alice, "ringctl.toml", "[engine]", "[engin]")),
        ("is a symlink", &|alice| {
            std::os::unix::fs::symlink("cell-02.json", alice.root.join("rings/1/link.json"))
                .unwrap()
        }),
    ];
    let before = project.owner.tip();
    for (case, (why, edit)) in cases.into_iter().enumerate() {
        let number = project.open(&format!("case-{case}"), edit);
        host.approve("bob", number);
        project.alice.ringctl(&format!("preview {number}")).exits(1).says(why);
    }
    project.run();
    assert_eq!(project.owner.tip(), before);
}

fn a_new_cell_that_is_behind_is_named_and_then_reconciled(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    host.approve("bob", project.ask(&format!("update --ring 0 --through all {FIELD} 43")));
    project.run();
    let wide = project.open("wide", |alice| {
        ["0/cell-01", "1/cell-02"].into_iter().for_each(|cell| set(cell, "search", "mail")(alice))
    });
    project.alice.ringctl(&format!("preview {wide}")).success().says("more than one step");

    let number = project.open("new", |alice| alice.write("rings/1/late.json", &model("late")));
    project.alice.git("checkout -q new");
    project
        .alice
        .ringctl("preview")
        .success()
        .says("late is behind cell-03 of ring 1 in instrumentor_version");
    host.approve("bob", number);
    project.run();
    assert_eq!(staged(&project)[3..], ["late"]);
}
