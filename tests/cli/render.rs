//! `[preview] render`: what would be deployed, before a change and after.

use serde_json::{Value, json};

use crate::kit::Fleet;

/// Prints a Deployment from a ring's base and the files in a cell's folder, as Kustomize would.
const BUILD: &str = r#"
if grep -q 'replicas: 0' "$1"/cell.yaml; then echo "$1: no replicas" >&2; exit 1; fi
printf 'kind: Deployment\nmetadata:\n  name: web-%s\nspec:\n' "${1##*/}"
cat "$1"/../base.yaml "$1"/*.yaml | grep -v '^unused\|^password' | sed 's/^/  /'
printf -- '---\nkind: Secret\nmetadata:\n  name: db\ndata:\n  password: %s\n' \
  "$(sed -n 's/^password: //p' "$1"/cell.yaml | tr -d '\n' | base64)"
"#;

fn fleet(render: &str) -> Fleet {
    let fleet = Fleet::empty();
    let config = "format = 1\n[fleet]\nmodels = 'envs/{ring}/{cell}/cell.yaml'\n\
        shared = ['envs/{ring}/base.yaml', 'tools/*.conf']\n[[ring]]\nname = 'dev'\n[[ring]]\nname = 'prod'\n";
    fleet.write("ringctl.toml", &format!("{config}[preview]\nrender = {render}\n"));
    fleet.script("build", BUILD);
    for (cell, replicas) in [("dev/a", 2), ("prod/b", 2), ("prod/c", 5)] {
        let text = format!("replicas: {replicas}\nunused: 1\npassword: correct-horse\n");
        fleet.write(&format!("envs/{cell}/cell.yaml"), &text);
    }
    fleet.write("envs/dev/base.yaml", "cpu: 1\n");
    fleet.write("envs/prod/base.yaml", "cpu: 1\n");
    fleet.commit();
    fleet
}

fn built() -> Fleet {
    fleet("['./build', '{{ dir }}']")
}

fn rendered(fleet: &Fleet, update: &str) -> Value {
    fleet.json(&format!("update --dry-run {update}"))["rendered"].clone()
}

#[test]
fn equal_differences_are_folded_across_rings_that_are_not_open_yet() {
    let fleet = built();
    assert_eq!(
        rendered(&fleet, "--ring dev replicas 3"),
        json!([
            {"rings": ["dev", "prod"], "cells": ["a", "b"], "outcome": "changed",
             "diff": "@@ Deployment spec\n-  replicas: 2\n+  replicas: 3\n"},
            {"rings": ["prod"], "cells": ["c"], "outcome": "changed",
             "diff": "@@ Deployment web-c spec\n-  replicas: 5\n+  replicas: 3\n"},
        ])
    );
    fleet.author("update --ring dev replicas 3");
    fleet
        .ringctl("preview")
        .success()
        .prints("2 cells in rings dev and prod: a, b\n    @@ Deployment spec");
    fleet
        .ringctl("preview --format markdown")
        .success()
        .prints("```diff\n@@ Deployment spec\n-  replicas: 2");
}

#[test]
fn an_edit_that_deploys_nothing_new_says_so() {
    built()
        .ringctl("update --dry-run --ring dev unused 2")
        .success()
        .prints("a, b, c (no difference)");
}

#[test]
fn every_reader_of_a_shared_file_is_rendered() {
    let fleet = built();
    fleet.carry_out("quarantine c --reason lag");
    let found = rendered(&fleet, "--ring prod --file envs/{ring}/base.yaml cpu 2");
    assert_eq!(found[0]["cells"], json!(["b", "c"]));
    assert_eq!(found[0]["diff"], "@@ Deployment spec\n-  cpu: 1\n+  cpu: 2\n");
}

#[test]
fn a_render_that_breaks_makes_the_change_invalid_even_in_an_outer_ring() {
    let fleet = built();
    fleet.commit_edit("build", "if grep", "if [ $1 = envs/prod/c ] && grep");
    let tip = fleet.tip();
    fleet
        .ringctl("update --ring dev replicas 0")
        .exits(1)
        .says("c cannot be rendered")
        .says("| envs/prod/c: no replicas");
    assert_eq!(fleet.tip(), tip);
}

#[test]
fn a_render_that_was_broken_already_blocks_nothing_and_is_named() {
    let fleet = built();
    fleet.commit_edit("envs/prod/c/cell.yaml", "replicas: 5", "replicas: 0");
    fleet
        .ringctl("update --dry-run --ring dev unused 2")
        .success()
        .says("not rendered: c: `./build` exited");
    assert_eq!(rendered(&fleet, "--ring dev replicas 2")[0]["outcome"], "mended");
    let missing = self::fleet("['no-such-tool']");
    missing.ringctl("update --ring dev replicas 3").success().says("not rendered: a, b and c");
}

#[test]
fn a_secrets_data_is_masked_and_still_shows_that_it_changes() {
    let fleet = built();
    let found = rendered(&fleet, "--cell a password battery-staple");
    assert_eq!(
        found[0]["diff"],
        "@@ Secret db data\n-  password: '********'\n+  password: '******** (changed)'\n"
    );
}

#[test]
fn secret_fields_are_masked_in_a_render_and_in_its_complaint_and_tokens_never_reach_it() {
    let script = r#"cat "$0"; echo "token: $RINGCTL_TOKEN$(grep -c staple "$0")"; printf %s {{ model.password }} | base64; if grep -q broken "$0"; then cat "$0" >&2; exit 1; fi"#;
    let mut fleet = fleet(&format!("['sh', '-c', '''{script}''', '{{{{ file }}}}']"));
    fleet.configure_fleet("secret_fields = ['password']");
    fleet.env.push(("RINGCTL_TOKEN".into(), "glpat-1".into()));
    assert_eq!(
        rendered(&fleet, "--cell a password battery-staple")[0]["diff"],
        "@@\n-password: ********\n-token: 0\n-********\n+password: ********\n+token: 1\n+********\n"
    );
    fleet
        .ringctl("update --cell a --string unused broken")
        .exits(1)
        .says("| password: ****")
        .omits("correct-horse");
}

#[test]
fn an_ordinary_branch_is_rendered_with_its_new_files_and_with_mains_commands() {
    let fleet = fleet("['sh', '-c', '. tools/setup.conf; ./build {{ dir }}']");
    fleet.write("tools/setup.conf", "true\n");
    fleet.write("envs/prod/b/old.yaml", "zone: 1\n");
    fleet.commit();
    fleet.git("checkout -qb work");
    fleet.write("envs/prod/b/limits.yaml", "memory: 4\n");
    fleet.git("rm -q envs/prod/b/old.yaml");
    let planted = "touch \"$SCRATCH/ran\"";
    fleet.script("build", planted);
    fleet.write("tools/setup.conf", planted);
    fleet.commit_edit("ringctl.toml", "./build {{ dir }}", planted);
    let comment = fleet.ringctl("preview --comment").success();
    comment
        .prints("<summary>What would be deployed</summary>")
        .prints("-  zone: 1\n+  memory: 4\n");
    assert!(!fleet.scratch("ran").exists());
}

#[test]
fn a_commit_is_rendered_with_the_files_that_it_adds_and_deletes() {
    let fleet = built();
    fleet.write("envs/prod/b/old.yaml", "zone: 1\n");
    fleet.commit();
    fleet.git("checkout -qb work");
    fleet.git("rm -q envs/prod/b/old.yaml");
    fleet.write("envs/dev/a/limits.yaml", "memory: 4\n");
    fleet.commit();
    fleet.git("checkout -q main");
    let found = rendered(&fleet, "--from-commit work");
    assert_eq!(
        [&found[0]["diff"], &found[1]["diff"]],
        ["@@ Deployment web-a spec\n+  memory: 4\n", "@@ Deployment web-b spec\n-  zone: 1\n"]
    );
}

#[test]
fn a_cell_that_comes_or_goes_is_shown_whole() {
    let fleet = built();
    fleet.ringctl("cell add d --ring prod --from b --dry-run").success().prints("+  name: web-d");
    fleet.ringctl("cell remove c --dry-run").success().prints("-  name: web-c");
}

#[test]
fn an_app_has_its_own_render_or_none() {
    let fleet = Fleet::empty();
    fleet.write(
        "ringctl.toml",
        "format = 1\nfleet.models = '{app}/{cell}.yaml'\npreview.render = ['cat', '{{ file }}']\n\
         app.api.render = ['echo', '{{ app }} {{ ring }} {{ cell }} {{ model.n }}']\n\
         app.db.render = []\n[[ring]]\nname = 'only'\n",
    );
    ["web", "api", "db"].iter().for_each(|app| fleet.write(&format!("{app}/eu.yaml"), "n: 1\n"));
    fleet.commit();
    let found = rendered(&fleet, "--ring only --app web --app api --app db n 2");
    let each = found.as_array().unwrap().iter().map(|own| json!([own["app"], own["diff"]]));
    assert_eq!(
        Value::from_iter(each),
        json!([["api", "@@\n-api only eu 1\n+api only eu 2\n"], ["web", "@@\n-n: 1\n+n: 2\n"]])
    );
    fleet.commit_edit("ringctl.toml", "{{ file }}", "{{ commit }}");
    fleet.ringctl("validate").exits(2).says("knows cell, app, ring, dir, file");
}

#[test]
fn a_long_render_leaves_the_comment_within_every_forges_limit() {
    let fleet = fleet("['sh', '-c', 'seq -f \"%0400g {{ cell }} {{ model.replicas }}\" 500']");
    fleet.git("checkout -qb work");
    for cell in ["dev/a", "prod/b"] {
        fleet.commit_edit(&format!("envs/{cell}/cell.yaml"), "replicas: 2", "replicas: 3");
    }
    let comment =
        fleet.ringctl("preview --comment").success().prints("`ringctl preview -v` shows them");
    assert!(
        comment.stdout.len() < 20_000 && comment.stdout.matches("```").count().is_multiple_of(2)
    );
}
