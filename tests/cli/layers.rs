//! The shape of the source: imports point down, no siblings import each other in a circle, and the
//! lower layers are pure.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

/// From the top. The modules of one layer may use each other.
const LAYERS: &[&[&str]] = &[
    &["main"],
    &["cli"],
    &["service"],
    &["report"],
    &["git", "forge", "stage", "check", "validate", "notify"],
    &["process", "http", "disk"],
    &["rollout"],
    &["health"],
    &["request"],
    &["state"],
    &["fleet"],
    &["config"],
    &["document"],
    &["error", "words", "digest", "mask", "parallel"],
];
const HIGHEST_PURE: &str = "rollout";

/// The same within rollout/.
const ROLLOUT_LAYERS: &[&[&str]] = &[
    &["query"],
    &["review"],
    &["record"],
    &["decide", "plan"],
    &["bookkeeping"],
    &["expand"],
    &["edit"],
    &["stops"],
    &["cell"],
    &["task", "policy", "summary"],
];

/// Ways to reach a clock, a file, a process, a socket or the environment.
const IMPURE: &str = r"(?x)
      \bstd::(\{[^;]*\b)?(fs|process|net|env|os)\b
    | \b(stdin|stdout|stderr|sleep)\(
    | ::now\b | \b(SystemTime|TimeZone::(try_)?system)
    | \btime::(\{[^;]*\b)?Instant\b
    | \.(exists|canonicalize|read_dir|is_file|is_dir)\(\)
    | \b(git2|reqwest|tokio|axum|rustix|tempfile|ctrlc|dialoguer|indicatif)::";

/// A module's path, such as `["rollout", "plan"]`.
type Module = Vec<String>;

fn rust_files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|end| end == "rs").then_some(path)),
    }
}

/// Each module's code, without comments and unit tests.
static SOURCES: LazyLock<BTreeMap<Module, String>> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let aside = Regex::new(r"(?ms)^\s*//.*?$|^#\[cfg\(test\)\]\nmod \w+ \{.*?^\}").unwrap();
    let each = rust_files(root.clone()).into_iter().map(|file| {
        let code = aside.replace_all(&fs::read_to_string(&file).unwrap(), "").into_owned();
        let name = file.strip_prefix(&root).unwrap().with_extension("").display().to_string();
        (Vec::from_iter(name.trim_end_matches("/mod").split('/').map(String::from)), code)
    });
    each.filter(|(module, _)| !module.iter().any(|part| part == "tests" || part == "simulator"))
        .collect()
});

/// The whole paths that `module` names in its code. `a::{b, c}` is two of them.
fn paths(module: &[String], code: &str) -> Vec<Module> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\b((?:crate|super|self)(?:::\w+)*)(?:::\{([\w\s,:]*)\})?").unwrap()
    });
    let whole = |path: String| {
        let mut whole = module.to_vec();
        for part in path.split("::") {
            match part {
                "crate" => whole.clear(),
                "super" => drop(whole.pop()),
                "self" | "" => {}
                name => whole.push(name.to_owned()),
            }
        }
        whole
    };
    let each = PATH.captures_iter(code).flat_map(|found| {
        let names = found.get(2).map_or("", |names| names.as_str()).trim().trim_end_matches(',');
        let names = names.split(',').map(|name| name.split_whitespace().next().unwrap_or_default());
        Vec::from_iter(names.map(|name| whole(format!("{}::{name}", &found[1]))))
    });
    each.collect()
}

/// The module in which a path's item is defined, through any `use` of a parent.
fn home(path: &[String]) -> Module {
    let length =
        (0..=path.len()).rev().find(|length| SOURCES.contains_key(&path[..*length])).unwrap_or(0);
    let (module, rest) = path.split_at(length);
    let imports = SOURCES.get(module).map(|code| paths(module, code)).unwrap_or_default();
    let import = imports
        .into_iter()
        .find(|import| import.last() == rest.first() && import.len() > length + 1);
    import.map_or(module.to_vec(), |import| home(&import))
}

/// Within each folder, which of its files and folders use which others.
static USES: LazyLock<BTreeMap<Module, BTreeSet<(String, String)>>> = LazyLock::new(|| {
    let (mut folders, mut homes) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeMap::new());
    for (module, code) in SOURCES.iter() {
        for path in paths(module, code) {
            let used = homes.entry(path).or_insert_with_key(|path| home(path));
            if let Some(depth) = module.iter().zip(&*used).position(|(a, b)| a != b) {
                let pair = (module[depth].clone(), used[depth].clone());
                folders.entry(module[..depth].to_vec()).or_default().insert(pair);
            }
        }
    }
    folders
});

fn layer(layers: &[&[&str]], module: &str) -> usize {
    let found = layers.iter().position(|layer| layer.contains(&module));
    found.unwrap_or_else(|| panic!("`{module}` is in no layer"))
}

#[test]
fn a_path_leads_to_the_file_that_defines_its_item() {
    let module = ["state".to_owned(), "world".to_owned()];
    let found = paths(&module, "use super::{Change, ledger};\ncrate::git::Repo::open()");
    let homes: Vec<_> = found.iter().map(|path| home(path).join("/")).collect();
    assert_eq!(homes, ["state/change", "state/ledger", "git"]);
}

#[test]
fn imports_point_down_and_never_up() {
    for (folder, layers) in [(vec![], LAYERS), (vec!["rollout".to_owned()], ROLLOUT_LAYERS)] {
        let upward =
            USES[&folder].iter().filter(|(user, used)| layer(layers, user) > layer(layers, used));
        assert_eq!(BTreeSet::from_iter(upward), BTreeSet::new(), "in src/{}", folder.join("/"));
    }
}

/// What is left once every use that leads into or out of a dead end has been taken away.
fn circles(mut uses: BTreeSet<(String, String)>) -> BTreeSet<(String, String)> {
    loop {
        let (users, used): (BTreeSet<_>, BTreeSet<_>) = uses.iter().cloned().unzip();
        let before = uses.len();
        uses.retain(|(from, to)| used.contains(from) && users.contains(to));
        if uses.len() == before {
            return uses;
        }
    }
}

#[test]
fn no_siblings_import_each_other_in_a_circle() {
    let example = [("a", "b"), ("b", "a"), ("b", "c")].map(|(from, to)| (from.into(), to.into()));
    assert_eq!(circles(example.into()).len(), 2);
    for (folder, uses) in USES.iter() {
        assert_eq!(circles(uses.clone()), BTreeSet::new(), "in src/{}", folder.join("/"));
    }
}

#[test]
fn nothing_below_the_line_names_a_clock_a_file_a_process_or_a_socket() {
    let impure = Regex::new(IMPURE).unwrap();
    let is_pure = |module: &Module| layer(LAYERS, &module[0]) >= layer(LAYERS, HIGHEST_PURE);
    let (below, above): (Vec<_>, Vec<_>) = SOURCES.iter().partition(|(module, _)| is_pure(module));
    assert!(!below.is_empty() && above.iter().any(|(_, code)| impure.is_match(code)));
    for (module, code) in below {
        assert_eq!(impure.find(code).map(|found| found.as_str()), None, "in {}", module.join("/"));
    }
}

/// Each command has its own `Args`.
#[test]
fn no_two_public_types_have_one_name() {
    let public = Regex::new(r"(?m)^pub (?:struct|enum|type|trait) (\w+)").unwrap();
    let mut homes = BTreeMap::<&str, Vec<String>>::new();
    for (module, code) in SOURCES.iter() {
        for (_, [name]) in public.captures_iter(code).map(|found| found.extract()) {
            homes.entry(name).or_default().push(module.join("/"));
        }
    }
    homes.retain(|name, homes| homes.len() > 1 && !name.ends_with("Args"));
    assert_eq!(homes, BTreeMap::new());
}

#[test]
fn each_path_that_the_architecture_names_is_there() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let path = Regex::new(r"`([\w./]+(?:\.rs|/))`").unwrap();
    let named = Vec::from_iter(path.captures_iter(&page).map(|found| found[1].to_owned()));
    assert!(named.len() > 20, "{named:?}");
    let is_there =
        |path: &&String| root.join(path).exists() || root.join("src").join(path).exists();
    assert_eq!(Vec::from_iter(named.iter().filter(|path| !is_there(path))), [""; 0]);
}
