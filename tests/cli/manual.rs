//! The manual's commands and examples, run as they are written.

use std::path::Path;

use crate::kit::{Fleet, Ran, model};

/// The code blocks of one language in a page of docs/.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text =
        std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(page))
            .unwrap();
    text.split("```")
        .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned()))
        .collect()
}

fn run_script(fleet: &Fleet, script: &str) -> Ran {
    let binaries = Path::new(env!("CARGO_BIN_EXE_ringctl")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    Ran::of(fleet.program("sh").env("PATH", path).args(["-ec", script]))
}

#[test]
fn getting_started_works_as_written() {
    let fleet = Fleet::empty();
    for number in 1..=11 {
        let name = format!("cell-{number:02}");
        fleet.write(&format!("rings/{}/{name}.json", usize::from(number > 1)), &model(&name));
    }
    fleet.commit();
    run_script(&fleet, &blocks("getting-started.md", "sh").concat()).success();
    assert_eq!(fleet.cells_at("instrumentor_version", "42.4.6"), ["cell-01", "cell-02", "cell-03"]);
}

#[test]
fn the_example_config_and_intent_are_valid() {
    let fleet = Fleet::with_rings(&[1, 1]);
    fleet.write("ringctl.toml", &blocks("config.md", "toml").concat());
    fleet.write(".ringctl/changes/20270104-metrics.yaml", &blocks("formats.md", "yaml").concat());
    fleet.ringctl("validate").success().prints("1 intent");
}

#[test]
fn every_link_between_pages_leads_to_a_page() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|ending| ending == "md"));
    for page in pages.chain([root.join("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(
                page.parent().unwrap().join(target).exists(),
                "{} links to {target}",
                page.display()
            );
        }
    }
}

#[test]
fn the_runbook_for_a_bad_release_works_as_written() {
    let fleet = Fleet::with_rings(&[1, 1, 1]);
    let id = fleet.carry_out("update --ring 0 --through 1 instrumentor_version 42.4.6");
    let script = blocks("incidents.md", "sh")[..5].concat().replace("k7f2", &id);
    run_script(&fleet, &script).success().says("banned instrumentor_version 42.4.6");
    assert_eq!(fleet.cells_at("instrumentor_version", "42.4.5"), ["cell-02", "cell-03"]);
    assert_eq!(fleet.json("status")["bans"], serde_json::json!([]));
}
