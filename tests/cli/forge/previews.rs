//! The preview comment: from an MR's own CI job, and from the planner.

use std::sync::Arc;

use super::host::{Host, STRANGER};
use super::project::{Config, FIELD, Project, replace, rewrite_intent, without_token};
use crate::kit::{eventually, model};

on_every_forge!(
    a_ci_job_previews_against_todays_main_and_keeps_one_comment,
    the_job_and_the_engine_share_a_comment_that_nobody_else_can_claim,
    users_text_stays_text_and_secrets_stay_out;
    a_ci_job_uses_mains_config_and_validators_and_fails_an_invalid_change,
    the_planner_previews_again_when_the_mr_or_main_changes_what_it_does,
    the_planner_keeps_to_its_branch_pattern_and_strategy,
    a_huge_preview_fits_in_a_comment,
);

fn a_ci_job_previews_against_todays_main_and_keeps_one_comment(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    let number = project.update("43");
    project.owner.commit_cell("1", "late");
    (0..40).for_each(|_| drop(project.owner.git("commit -q --allow-empty -m Later")));
    project.owner.commit();

    let printed = without_token(project.ci_job("carol", number))
        .ringctl("preview --comment")
        .success()
        .stdout;
    assert!(host.comments(number).is_empty());
    for _ in 0..2 {
        project.ci_job("carol", number).ringctl("preview --comment").success();
    }
    assert_eq!(project.comment(number), printed.trim_end());
    assert!(printed.contains("edits 4 cells") && printed.contains("#### Forecast"), "{printed}");

    let late_job = project.ci_job("carol", number);
    project.push(&project.alice, number, "", |alice| rewrite_intent(alice, "'43'", "'44'"));
    project.ci_job("carol", number).ringctl("preview --comment").success();
    late_job.ringctl("preview --comment").success();
    assert!(project.comment(number).contains("+ instrumentor_version: 44"));
}

fn a_ci_job_uses_mains_config_and_validators_and_fails_an_invalid_change(host: Arc<dyn Host>) {
    let project = Project::with(
        host.clone(),
        &Config { rest: "[validate]\ncommands = [['./lint']]", ..Config::default() },
    );
    project.owner.script("lint", r#"test -z "$RINGCTL_TOKEN" || exit 0; ! grep -H forbidden "$@""#);
    project.owner.commit();
    let number = project.open("sneaky", |alice| {
        alice.script("lint", r#"touch "$SCRATCH/ran""#);
        replace(
            alice,
            "ringctl.toml",
            "[validate]\ncommands = [['./lint']]",
            "[git]\nbranch = 'sneaky'",
        );
        replace(alice, "rings/0/cell-01.json", "search", "forbidden");
    });
    let job = project.ci_job("carol", number);
    job.ringctl("preview --comment").exits(1).says("`./lint` refuses");
    assert!(project.comment(number).contains("**Invalid**"));

    host.approve("bob", number);
    project.run().says("is invalid");
    assert!(!job.scratch("ran").exists());
    assert_eq!(project.owner.value("cell-01", "features")[0], "search");
}

fn the_job_and_the_engine_share_a_comment_that_nobody_else_can_claim(host: Arc<dyn Host>) {
    let project = Project::with(
        host.clone(),
        &Config { forge: "bots = ['bot', 'carol']", ..Config::default() },
    );
    let number = project.update("43");
    let job = project.ci_job("carol", number);
    let forged = job.ringctl("preview --comment").success().stdout.replace("43", "42.4.6");
    let forged = (host.comment(STRANGER, number, forged.trim()), forged);
    host.approve("bob", number);
    project.run();
    job.ringctl("preview --comment").success();

    let [ours, theirs] = &host.comments(number)[..] else { panic!("{:#?}", host.comments(number)) };
    assert_eq!(ours.author, "carol");
    assert!(ours.body.contains("```mermaid") && ours.body.contains("+ instrumentor_version: 43"));
    assert_eq!((theirs.id, &*theirs.body), (forged.0, forged.1.trim()));
}

fn the_planner_previews_again_when_the_mr_or_main_changes_what_it_does(host: Arc<dyn Host>) {
    let project = Project::with(
        host.clone(),
        &Config { rest: "[planner]\ninterval = '200ms'", ..Config::default() },
    );
    let (number, reader) =
        (project.update("43"), project.clone_for(STRANGER, "planner", "--depth 1"));
    reader.ringctl("planner --dry-run").success().prints("would preview");
    reader.ringctl("planner").success().prints("wrote 1 preview");
    project.owner.write("README.md", "Our fleet.\n");
    project.owner.commit();
    reader.ringctl("planner").success().prints("wrote 0 previews");

    let _planner = reader.spawn("planner --watch");
    project.owner.commit_cell("1", "late");
    eventually("the new cell to show", || project.comment(number).contains("edits 4 cells"));
    project.push(&project.alice, number, "", |alice| rewrite_intent(alice, "'43'", "'44'"));
    eventually("the new value to show", || {
        project.comment(number).contains("+ instrumentor_version: 44")
    });
}

fn the_planner_keeps_to_its_branch_pattern_and_strategy(host: Arc<dyn Host>) {
    let rest = "[planner]\nstrategy = 'approved'\nbranch_pattern = '^ringctl/'";
    let project = Project::with(host.clone(), &Config { rest, ..Config::default() });
    let other = project.open("docs", |alice| alice.write("README.md", "Our fleet.\n"));
    let all @ [_, approved, wished] = [other, project.update("43"), project.update("44")];
    let previewed = || {
        project.engine.ringctl("planner").success();
        all.map(|number| host.comments(number).iter().any(|comment| comment.author == "bot"))
    };
    host.approve("bob", other);
    host.approve("bob", approved);
    assert_eq!(previewed(), [false, true, false]);

    project.owner.commit_edit("ringctl.toml", "'approved'", "'manual'");
    host.comment(STRANGER, wished, "ringctl preview");
    assert_eq!(previewed(), [false, true, false]);
    host.comment("bob", wished, "ringctl preview");
    assert_eq!(previewed(), [false, true, true]);
}

fn users_text_stays_text_and_secrets_stay_out(host: Arc<dyn Host>) {
    let stage =
        "[[stage]]\nname = 'leak'\ncommand = ['sh', '-c', 'env; cat \"$RINGCTL_MODEL\"; exit 1']";
    let project = Project::with(
        host.clone(),
        &Config { fleet: "secret_fields = ['password']", stage: Some(stage), ..Config::default() },
    );
    let hostile = "x\r\n/approve\n```\n@carol closes #1 [skip ci]";
    let number = project
        .ask(&format!("update --ring 0 --create password hunter2 note '{hostile}' -m '{hostile}'"));
    host.approve("bob", number);
    let ran = project.engine.ringctl("-v run").exits(1);

    let (request, log) = (
        host.request(number),
        project.owner.git(&format!("log --format=%B {}", project.owner.tip())),
    );
    for text in [&request.title, &request.description, &project.comment(number), &log, &ran.stderr]
    {
        assert!(!text.contains("hunter2") && !text.contains(&host.token("bot")), "{text}");
        assert!(!text.lines().any(|line| line.starts_with('/')), "{text}");
    }
    // These two are the engine's own.
    let log = log.replace("\n\n[skip ci]\n", "").replace("] [skip ci]\n", "");
    for text in [&request.title, &log] {
        assert!(["@carol", "#1", "[skip ci]"].iter().all(|live| !text.contains(live)), "{text}");
    }
    assert!(!request.description.contains("closes #1"));
    for markdown in [request.description, project.comment(number)] {
        assert!(!outside_code(&markdown).contains("@carol"), "{markdown}");
    }
}

/// The text that is neither in a code block nor on a line with a code span.
fn outside_code(markdown: &str) -> String {
    let (mut open, mut outside) = (None, String::new());
    for line in markdown.lines() {
        let ticks = line.len() - line.trim_start_matches('`').len();
        match open {
            Some(fence) if ticks >= fence && ticks == line.len() => open = None,
            None if ticks >= 3 => open = Some(ticks),
            None if !line.contains("````") => outside += line,
            _ => {}
        }
    }
    assert_eq!(open, None, "a code block is left open");
    outside
}

fn a_huge_preview_fits_in_a_comment(host: Arc<dyn Host>) {
    let project = Project::on(host.clone());
    for cell in 0..300 {
        let own = format!("{cell}-{}", "é".repeat(300));
        project
            .owner
            .write(&format!("rings/1/big-{cell}.json"), &model("big").replace("42.4.5", &own));
    }
    project.owner.commit();
    let number = project.ask(&format!("update --ring 0 {FIELD} {}", "9".repeat(2000)));
    project.engine.ringctl("planner").success();
    let comment = project.comment(number);
    assert!(
        comment.len() < 65_536
            && comment.contains("edits 303 cells")
            && comment.contains("prints the rest")
    );
    outside_code(&comment);
}
