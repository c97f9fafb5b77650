//! Looks at a repository's files and proposes a ringctl.toml for them.

mod guess;

use std::collections::BTreeSet;
use std::sync::Arc;

use self::guess::{Shapes, alike, is_template, likeliest, schema};
use crate::config::pattern::{Pattern, Slot};
use crate::config::{Config, Tier};
use crate::document::{Document, Format, Path};
use crate::error::{Error, Result};
use crate::fleet::files::Files;
use crate::parallel::in_parallel;
use crate::state::World;

pub struct Proposal {
    pub text: String,
    /// The work tree as that config sees it.
    pub world: World,
}

/// `branch` is written down when main could not be found without it.
pub fn propose(
    files: Arc<dyn Files>,
    file: &str,
    models: Option<&str>,
    branch: Option<&str>,
) -> Result<Proposal> {
    let mut paths = files.list("", None)?;
    paths.retain(|path| Format::of(path).is_some() && path != file);
    let read = |path: &str| Document::parse(path, &files.read(path).ok()??).ok();
    let keys = in_parallel(&paths, |path| {
        Some(
            read(path)?
                .roots()
                .iter()
                .filter_map(|root| root.as_object())
                .flat_map(|root| root.keys().cloned())
                .collect(),
        )
    });
    let shapes: Shapes<'_> = paths.iter().map(String::as_str).zip(keys).collect();
    let pattern = match models {
        Some(models) => Pattern::parse(models)?,
        None => likeliest(&shapes).ok_or_else(|| {
            Error::usage("found no JSON, YAML or TOML files that look like a fleet")
                .hint("say where the models are: ringctl init --models 'rings/{ring}/{cell}.json'")
        })?,
    };
    let matching: Vec<&str> =
        shapes.keys().copied().filter(|path| pattern.matches(path).is_some()).collect();
    if matching.is_empty() {
        return Err(Error::usage(format!("no file matches `{}`", pattern.text()))
            .hint("the pattern starts at the repository's root, as in rings/{ring}/{cell}.json"));
    }
    let alike = alike(&shapes, &matching);
    let is_model = |path: &&str| {
        !is_template(path)
            && (alike.contains(path) || shapes[path].is_none() || alike.len() * 2 <= matching.len())
    };
    let (cells, others): (Vec<&str>, Vec<&str>) = matching.iter().copied().partition(is_model);

    let mut text = format!("format = 1\n\n[fleet]\nmodels = {}\n", string(pattern.text()));
    if !others.is_empty() {
        let globs = others.iter().map(|path| globset::escape(path));
        text += &format!(
            "# These match `models`, but do not look like the other cells.\nexclude = {}\n",
            list(globs)
        );
    }
    let found: Vec<_> = cells.iter().filter_map(|path| pattern.matches(path)).collect();
    let names: BTreeSet<_> = found.iter().filter_map(|found| found.cell).collect();
    if names.len() < found.len() && pattern.has(Slot::Ring) {
        text += "name = \"{ring}-{cell}\"\n";
    }
    let tier = Path::key("tier");
    let other_meaning = |path: &&str| {
        read(path)
            .and_then(|own| own.show(&tier))
            .is_some_and(|own| own.parse::<i64>().is_err() && own.parse::<Tier>().is_err())
    };
    if cells
        .iter()
        .filter(|path| shapes[**path].as_ref().is_some_and(|keys| keys.contains("tier")))
        .any(other_meaning)
    {
        text += "# `tier` means something else in these models.\ntier_field = \"rollout_tier\"\n";
    }
    if let Some(stem) = file.strip_suffix(".toml").filter(|stem| *stem != "ringctl") {
        let name = stem.replace("ringctl", "").replace(['/', '.'], "-");
        text +=
            &format!("state_dir = {}\n", string(&format!(".ringctl-{}", name.trim_matches('-'))));
    }
    text += "# A change to one of these is a deployment. Any other edit is a config change.\n";
    text += "deployment_fields = [\"prerelease_version\"]\n";
    text.extend(branch.map(|branch| format!("\n[git]\nbranch = {}\n", string(branch))));
    text += &rings(found.iter().filter_map(|found| found.ring).collect(), &names);
    text += &schema(&shapes, &cells)
        .map_or(String::new(), |path| format!("\n[validate]\nschema = {}\n", string(path)));
    text += include_str!("examples.toml");
    let world = World::load(Arc::new(Config::parse(file, text.as_bytes())?), files.clone())?;
    world.fleet.require_sound()?;
    Ok(Proposal { text, world })
}

fn string(text: &str) -> String {
    toml_edit::Value::from(text).to_string()
}

fn list<S: AsRef<str>>(items: impl Iterator<Item = S>) -> String {
    format!("[{}]", items.map(|item| string(item.as_ref())).collect::<Vec<_>>().join(", "))
}

/// How far out a name sounds: 0 for development, 4 for production.
fn distance(name: &str) -> usize {
    let words = [
        &["dev", "sandbox"][..],
        &["canary", "test"],
        &["stag", "preprod", "pre-prod"],
        &[],
        &["prod", "main", "live"],
    ];
    words
        .iter()
        .position(|words| words.iter().any(|word| name.to_lowercase().contains(word)))
        .unwrap_or(3)
}

fn rings(folders: BTreeSet<&str>, cells: &BTreeSet<&str>) -> String {
    let mut text = "\n# Rings roll out in the order written.\n".to_owned();
    let mut folders: Vec<_> = folders.into_iter().collect();
    let number = |name: &str| name.trim_matches(|c: char| !c.is_ascii_digit()).parse::<u64>().ok();
    folders.sort_by_key(|name| (distance(name), number(name)));
    let mut rings: Vec<_> =
        folders.iter().map(|name| format!("[[ring]]\nname = {}\n", string(name))).collect();
    if rings.is_empty() {
        let early: Vec<_> = cells
            .iter()
            .filter(|name| distance(name) < 3)
            .map(|name| globset::escape(name))
            .collect();
        if !early.is_empty() && early.len() < cells.len() {
            rings.push(format!("[[ring]]\nname = \"0\"\ncells = {}\n", list(early.iter())));
        } else {
            text += "# To make an inner ring, put one above this with cells = [\"a-canary\", \"test-*\"].\n";
        }
        rings.push(format!("[[ring]]\nname = \"{}\"\ncells = [\"*\"]\n", rings.len()));
    }
    text + &rings.join("\n") + "steps = [10, 25, 50, 100]\nwait = \"5m\"\n"
}
