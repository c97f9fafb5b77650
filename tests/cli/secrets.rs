//! Tokens and the values of `secret_fields` reach no output, and tokens reach no program.

use crate::kit::Fleet;
use crate::stages::log;

const PRINTS_MODELS: &str = r#"cat "$SCRATCH/deployed" rings/*/*; exit 1"#;

/// Two rings of one cell, in this format, whose stage runs `script`.
fn fleet(ending: &str, models: [&str; 2], script: &str) -> Fleet {
    let fleet = Fleet::empty();
    let config = format!(
        "format = 1\n[fleet]\nmodels = 'rings/{{ring}}/{{cell}}.{ending}'\nsecret_fields = ['password']\n\
         [[ring]]\nname = '0'\n[[ring]]\nname = '1'\n[[stage]]\nname = 's'\ncommand = ['./stage']\n"
    );
    fleet.write("ringctl.toml", &config);
    fleet.write(&format!("rings/0/a.{ending}"), models[0]);
    fleet.write(&format!("rings/1/b.{ending}"), models[1]);
    fleet.script("stage", script);
    fleet.commit();
    std::fs::write(fleet.scratch("deployed"), models[0]).unwrap();
    fleet
}

fn yaml() -> Fleet {
    fleet("yaml", ["password: SEKRET-a\nv: old\n", "password: SEKRET-b\nv: old\n"], PRINTS_MODELS)
}

#[track_caller]
fn assert_stage_shows_no_secret(fleet: &Fleet, id: &str) {
    fleet.ringctl("run").exits(1).says("********").omits("KRET");
    fleet.ringctl(&format!("show {id}")).prints("********").omits("KRET");
    assert!(!log(fleet, id).contains("KRET"));
}

#[test]
fn a_secret_is_masked_however_its_file_spells_it() {
    for (ending, model) in [
        ("json", "{\n\"password\": \"\\u0053EKRET\\/\\ud83d\\ude00\",\n\"v\": \"old\"\n}\n"),
        ("yaml", "password: \"\\x53EKRET\\t\"\nv: old\n"),
        ("yaml", "password: >-\n  one SEKRET\n  two SEKRET\nv: old\n"),
        ("yaml", "password: SEKRET-1\n---\npassword: 'it''s SEKRET'\nv: old\n"),
        ("toml", "password = \"\"\"SE\\\n   KRET\"\"\"\nv = 'old'\n"),
    ] {
        let fleet = fleet(ending, [model; 2], "sed 's/^/> /' \"$RINGCTL_MODEL\"; exit 1");
        let id = fleet.author("update --ring 0 v new");
        fleet.ringctl(&format!("preview {id} --diff")).success().prints("new").omits("KRET");
        assert_stage_shows_no_secret(&fleet, &id);
    }
}

#[test]
fn an_outgoing_secret_and_another_cells_are_masked_in_a_shallow_clone_too() {
    let fleet = yaml().with_remote();
    let id = fleet.author("update --ring 0 password SEKRET-new");
    assert_stage_shows_no_secret(&fleet, &id);
    fleet.ringctl(&format!("retry {id}")).success();
    assert_stage_shows_no_secret(&fleet.clone_as("shallow", "--depth 1"), &id);
}

#[test]
fn a_secret_that_was_replaced_by_hand_is_masked() {
    let fleet = yaml();
    fleet.commit_edit("rings/0/a.yaml", "SEKRET-a", "SEKRET-new");
    assert_stage_shows_no_secret(&fleet, &fleet.author("update --ring 0 v new"));
}

#[test]
fn a_secret_that_a_patch_copies_or_moves_is_masked_in_the_preview() {
    let fleet = yaml();
    for op in ["copy", "move"] {
        fleet.write("patch", &format!(r#"[{{"op": "{op}", "from": "/password", "path": "/v"}}]"#));
        for format in ["text", "json", "markdown"] {
            let line = format!("update --ring 0 --dry-run --patch patch --format {format}");
            fleet.ringctl(&line).success().prints("old").omits("SEKRET");
        }
    }
}

#[test]
fn an_error_in_an_intent_a_patch_or_a_model_quotes_no_secret() {
    let fleet = yaml();
    fleet.write("patch", r#"[{"op": "add", "path": "/password", "valeu": "SEKRET"}]"#);
    fleet.ringctl("update --ring 0 --patch patch").exits(2).says("patch:1").omits("SEKRET");
    for (edit, said) in [
        ("{set: password, valeu: SEKRET}", "`valeu`"),
        ("{set: password, value SEKRET}", "unknown field"),
        ("set password SEKRET", "invalid type"),
        ("{set: password, value: 'SEKRET}", "x.yaml"),
    ] {
        let intent = format!(
            "format: 1\naction:\n  update:\n    ring: 0\n    edits:\n      list:\n      - {edit}\n"
        );
        fleet.write(".ringctl/changes/x.yaml", &intent);
        fleet.ringctl("validate").exits(1).says(said).omits("SEKRET");
        fleet.commit();
        for line in ["status", "run", "status --format json"] {
            fleet.ringctl(line).omits("SEKRET");
        }
    }
    fleet.write("rings/0/a.yaml", "password: [SEKRET}\n");
    fleet.ringctl("edit rings/0/a.yaml v 1").exits(1).says("a.yaml:1").omits("SEKRET");
}

#[test]
fn a_dry_edit_masks_the_secrets_of_the_fleet_that_its_file_is_in() {
    let fleet = yaml();
    let from_outside = format!("-C .. edit {}/rings/0/a.yaml", fleet.root.display());
    for start in ["edit rings/0/a.yaml", "-C rings/0 edit a.yaml", &from_outside] {
        for edit in ["v new", "password SEKRET-new --format json"] {
            let line = format!("{start} --dry-run {edit}");
            fleet.ringctl(&line).success().prints("password: ********").omits("SEKRET");
        }
    }
    fleet.git("mv ringctl.toml other.toml");
    fleet
        .ringctl("--config other.toml edit --dry-run rings/0/a.yaml v new")
        .success()
        .omits("SEKRET");
    fleet.ringctl("edit --dry-run rings/0/a.yaml v new").success().prints("SEKRET");

    fleet.write("ringctl.toml", "[fleet");
    fleet.ringctl("edit --dry-run rings/0/a.yaml v new").exits(1).says("to tell what is secret");
    fleet.ringctl("edit rings/0/a.yaml v new").success();
}

#[test]
fn no_stage_check_or_validator_gets_a_token_or_shows_one() {
    let cell = crate::mock::Mock::new(|_| (200, String::new()));
    let config = format!(
        "[validate]\ncommands = [['./tool', 'validator']]\n\
         [[stage]]\nname = 's'\ncommand = ['./tool', 'stage']\n\
         [[check]]\nname = 'c'\ncommand = ['./tool', 'check']\n\
         [[check]]\nname = 'u'\nurl = '{}'\ntoken_env = 'CELL_TOKEN'\n",
        cell.url
    );
    let mut fleet = Fleet::with_config(&[1], "", &config);
    fleet.script(
        "tool",
        r#"env > "$SCRATCH/$1"; echo "$COPY"; ! grep -q '"replicas": 9' rings/0/*"#,
    );
    fleet.commit();
    for name in ["CELL_TOKEN", "RINGCTL_TOKEN", "RINGCTL_WORKER_TOKEN", "RINGCTL_PREVIEW_TOKEN"] {
        fleet.env.push((name.into(), format!("SEKRET-{name}")));
    }
    fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").success();
    for program in ["validator", "stage", "check"] {
        let env = fleet.lines(program).concat();
        assert!(env.contains("SCRATCH=") && !env.contains("SEKRET"), "{program}: {env}");
    }
    fleet.env.push(("COPY".into(), "SEKRET-CELL_TOKEN".into()));
    fleet.ringctl("update --ring 0 replicas 9").exits(1).says("********").omits("SEKRET");
}
