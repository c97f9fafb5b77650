//! The shape of the source: imports point down, and the lower layers are pure.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

/// From the top. The modules of one layer may use each other.
const LAYERS: [&[&str]; 13] = [
    &["main"],
    &["cli"],
    &["app"],
    &["report"],
    &["git", "forge", "stage", "check", "validate", "notify"],
    &["process", "http", "disk"],
    &["rollout"],
    &["request"],
    &["state"],
    &["fleet"],
    &["config"],
    &["document"],
    &["error", "words", "digest", "mask", "parallel"],
];
const HIGHEST_PURE: &str = "rollout";

/// Ways to reach a clock, a file, a process, a socket or the environment.
const IMPURE: &str = r"(?x)
    \bstd::(\{[^;]*\b)?(fs|process|net|env|os)\b | \b(stdin|stdout|stderr|sleep)\(
  | ::now\b | \b(SystemTime|TimeZone::(try_)?system) | \btime::(\{[^;]*\b)?Instant\b
  | \.(exists|canonicalize|read_dir|is_file|is_dir)\(\)
  | \b(git2|reqwest|tokio|axum|rustix|tempfile|ctrlc|dialoguer|indicatif)::";

fn layer(module: &str) -> usize {
    let found = LAYERS.iter().position(|layer| layer.contains(&module));
    found.unwrap_or_else(|| panic!("`{module}` is in no layer"))
}

fn rust_files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(entry.unwrap().path())).collect(),
        Err(_) => {
            path.extension().is_some_and(|end| end == "rs").then_some(path).into_iter().collect()
        }
    }
}

/// Each file's path from src/, and its code without comments and unit tests.
fn sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let aside = Regex::new(r"(?ms)^\s*//.*?$|^#\[cfg\(test\)\]\nmod \w+ \{.*?^\}").unwrap();
    let each = rust_files(root.clone()).into_iter().map(|file| {
        let code = aside.replace_all(&fs::read_to_string(&file).unwrap(), "").into_owned();
        (file.strip_prefix(&root).unwrap().display().to_string(), code)
    });
    let is_test =
        |file: &str| file.split(['/', '.']).any(|part| matches!(part, "tests" | "simulator"));
    each.filter(|(file, _)| !is_test(file)).collect()
}

fn module_of(file: &str) -> &str {
    file.split(['/', '.']).next().unwrap()
}

/// The names of higher layers that this file's code uses.
fn upward(file: &str, code: &str) -> Vec<String> {
    let depth = file.trim_end_matches("/mod.rs").split('/').count();
    static BY_DEPTH: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let from_the_root =
            |depth| format!(r"(?-u:\b)(?:crate::|(?:super::){{{depth}}})([a-z_]+|\{{[^;]*)");
        (0..6).map(|depth| Regex::new(&from_the_root(depth)).unwrap()).collect()
    });
    static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Za-z0-9_]+").unwrap());
    let (paths, heads) = (&BY_DEPTH[depth], &NAME);
    let names = paths.captures_iter(code).flat_map(|path| {
        heads.find_iter(path.get(1).unwrap().as_str()).map(|name| name.as_str().to_owned())
    });
    let above = LAYERS[..layer(module_of(file))].concat();
    names.filter(|name| above.contains(&name.as_str())).collect()
}

#[test]
fn imports_point_down_and_never_up() {
    assert_eq!(upward("state/world.rs", "use crate::{config, git::Repo};"), ["git"]);
    assert_eq!(upward("git/mod.rs", "super::report::note(crate::http::get())"), ["report"]);
    let mut faults = Vec::new();
    for (file, code) in sources() {
        faults.extend(upward(&file, &code).iter().map(|name| format!("{file} uses {name}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn nothing_below_the_line_names_a_clock_a_file_a_process_or_a_socket() {
    let impure = Regex::new(IMPURE).unwrap();
    let (below, above): (Vec<_>, Vec<_>) =
        sources().into_iter().partition(|(file, _)| layer(module_of(file)) >= layer(HIGHEST_PURE));
    assert!(!below.is_empty() && above.iter().any(|(_, code)| impure.is_match(code)));
    let faults: Vec<_> = (below.iter())
        .filter_map(|(file, code)| Some(format!("{file} names {}", impure.find(code)?.as_str())))
        .collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
