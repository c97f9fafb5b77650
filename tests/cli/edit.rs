//! `ringctl edit`, judged by the bytes that it leaves on disk.
#![cfg(test)]

use std::fs;
use std::process::Command;

use serde::Deserialize;
use tempfile::TempDir;

/// A folder that is no repository.
struct Folder(TempDir);

struct Run {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        Self(folder)
    }

    fn edit(&self, file: &str, args: &[impl AsRef<std::ffi::OsStr>]) -> Run {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ringctl"));
        let output = command.current_dir(&self.0).args(["edit", file]).args(args).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.path().join(file)).unwrap()
    }
}

/// Has the text `after` the edit, or else a part of the message that it is `refused` with.
#[derive(Deserialize)]
struct Case {
    name: String,
    file: String,
    before: String,
    args: Vec<String>,
    after: Option<String>,
    refused: Option<String>,
    /// A part of the warning that comes with the edit.
    warning: Option<String>,
}

#[test]
fn each_case_gives_its_exact_bytes_or_is_refused() {
    try_cases(include_str!("../edit-cases.json"), Warnings::Unjudged);
}

#[test]
fn each_case_is_edited_for_its_reader_and_warns_only_where_it_should() {
    try_cases(include_str!("../edit-cases-readers.json"), Warnings::Judged);
}

#[derive(PartialEq)]
enum Warnings {
    Judged,
    Unjudged,
}

fn try_cases(cases: &str, warnings: Warnings) {
    let cases: Vec<Case> = serde_json::from_str(cases).unwrap();
    for Case { name, file, before, args, after, refused, warning } in cases {
        let folder = Folder::with(&[(&file, &before)]);
        let Run { code, stderr, .. } = folder.edit(&file, &args);
        match refused {
            Some(part) => {
                assert!(matches!(code, Some(1 | 2)) && stderr.contains(&part), "{name}: {stderr}")
            }
            None => assert_eq!(code, Some(0), "{name}: {stderr}"),
        }
        assert_eq!(folder.read(&file), after.unwrap_or(before), "{name}");
        if warnings == Warnings::Judged {
            assert_eq!(stderr.contains("warning"), warning.is_some(), "{name}: {stderr}");
            assert!(stderr.contains(&warning.unwrap_or_default()), "{name}: {stderr}");
        }
    }
}

#[test]
fn a_patch_does_all_six_operations() {
    let patch = r#"[
        {"op": "test", "path": "/v", "value": 1.0},
        {"op": "replace", "path": "/v", "value": 1.30},
        {"op": "add", "path": "/l/0", "value": "first"},
        {"op": "copy", "from": "/v", "path": "/l/-"},
        {"op": "move", "from": "/old", "path": "/new"},
        {"op": "remove", "path": "/l/1"}
    ]"#;
    let folder = Folder::with(&[("a.yaml", "v: 1 # why\nold: x\nl:\n- a\n"), ("p.json", patch)]);
    assert_eq!(folder.edit("a.yaml", &["--patch", "p.json"]).code, Some(0));
    let patched = "v: 1.30 # why\nl:\n- first\n- 1.30\nnew: x\n";
    assert_eq!(folder.read("a.yaml"), patched);

    let again = folder.edit("a.yaml", &["--patch", "p.json"]);
    assert_eq!((again.code, folder.read("a.yaml")), (Some(1), patched.into()));
    assert!(again.stderr.contains("test of `v` fails"), "{}", again.stderr);
}

#[test]
fn a_faulty_patch_is_a_usage_error_with_its_line() {
    let folder = Folder::with(&[("a.json", "{}"), ("p.yaml", "# fix\n- {op: add, path: /a}\n")]);
    let run = folder.edit("a.json", &["--patch", "p.yaml"]);
    assert_eq!(run.code, Some(2));
    assert!(run.stderr.contains("p.yaml:2") && run.stderr.contains("`value`"), "{}", run.stderr);
}

#[test]
fn a_dry_run_shows_the_diff_and_what_follows_an_anchor() {
    let text = "tag: &t v1\nworker: *t\n";
    let folder = Folder::with(&[("a.yaml", text)]);
    let Run { stdout, stderr, .. } = folder.edit("a.yaml", &["--dry-run", "tag", "v2"]);
    assert!(stdout.contains("-tag: &t v1\n+tag: &t v2\n"), "{stdout}");
    assert!((stdout + &stderr).contains("worker changes too"));
    assert_eq!(folder.read("a.yaml"), text);
}

#[cfg(unix)]
#[test]
fn the_file_is_replaced_whole_and_keeps_its_mode() {
    use std::io::read_to_string;
    use std::os::unix::fs::PermissionsExt as _;
    let folder = Folder::with(&[("a.toml", "v = 1\n")]);
    let file = folder.0.path().join("a.toml");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o754)).unwrap();
    let reader = fs::File::open(&file).unwrap();

    assert_eq!(folder.edit("a.toml", &["v", "2"]).code, Some(0));
    assert_eq!(folder.read("a.toml"), "v = 2\n");
    assert_eq!(read_to_string(reader).unwrap(), "v = 1\n");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o754);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
}

#[test]
fn a_script_gets_json_and_may_name_the_folder() {
    let folder = Folder::with(&[("a.toml", "v = 1\nl = [1]\n")]);
    let there = folder.0.path().to_str().unwrap();
    let args = ["v", "2", "--append", "l", "1", "--format", "json", "-C", there];
    let run = Folder::with(&[]).edit("a.toml", &args);
    let expected = serde_json::json!({
        "file": "a.toml", "changed": true, "skipped": false, "aliased": [], "diff": null,
        "edits": [{"path": "v", "action": "set"}, {"path": "l", "action": "unchanged"}],
    });
    assert_eq!(serde_json::from_str::<serde_json::Value>(&run.stdout).unwrap(), expected);
    assert_eq!(folder.read("a.toml"), "v = 2\nl = [1]\n");
}

#[cfg(unix)]
#[test]
fn a_symlink_is_refused() {
    let folder = Folder::with(&[("real.toml", "v = 1\n")]);
    std::os::unix::fs::symlink("real.toml", folder.0.path().join("link.toml")).unwrap();
    let run = folder.edit("link.toml", &["v", "2"]);
    assert_eq!((run.code, folder.read("link.toml")), (Some(1), "v = 1\n".into()));
    assert!(run.stderr.contains("symlink"), "{}", run.stderr);
}

#[test]
fn an_edit_that_would_outgrow_a_limit_is_refused_before_the_text_is_built() {
    let long = format!("\"{}\"", "a".repeat(1 << 20));
    let patch = format!("[{}]", [r#"{"op": "copy", "from": "/v", "path": "/w"}"#; 40].join(","));
    let folder = Folder::with(&[
        ("a.json", &format!("{{\"v\": {long}}}")),
        ("a.yaml", &format!("v: {long}\n")),
        ("a.toml", &format!("v = {long}\n")),
        ("wide.yaml", &format!("v:\n{}- 1\n", " ".repeat(1 << 20))),
        ("patch.json", &patch),
    ]);
    let (new, list) = ("b".repeat(50_000), format!("[{}1]", "1,".repeat(30_000)));
    for (file, args, limit) in [
        ("a.json", &["--replace", "v", "a", &new][..], "16 MiB"),
        ("a.yaml", &["--replace", "v", "a", &new], "16 MiB"),
        ("a.toml", &["--replace", "v", "a", &new], "16 MiB"),
        ("wide.yaml", &["v", &list], "16 MiB"),
        ("a.json", &["--patch", "patch.json"], "64 MiB"),
    ] {
        let before = folder.read(file);
        let run = folder.edit(file, args);
        assert_eq!(run.code, Some(1), "{file}: {}", run.stderr);
        assert!(run.stderr.contains(&format!("limit of {limit}")), "{file}: {}", run.stderr);
        assert!(folder.read(file) == before);
    }
}
