//! What was found, as the text of a ringctl.toml.

use std::collections::{BTreeMap, BTreeSet};

use toml_edit::Key;

use super::Guess;
use super::fields::USUAL_DEPLOYMENT_FIELD;
use super::models::{ExcludedFor, Models};
use super::other_files::OtherFiles;
use super::rings::{FoundRing, Takes};
use crate::report::words::clean;

const WIDTH: usize = 100;

pub struct Draft<'a> {
    pub file: &'a str,
    pub branch: Option<&'a str>,
    pub models: Models<'a>,
    pub others: OtherFiles,
    /// Apps whose names a pattern could split wrongly, unless the config names them.
    pub named_apps: BTreeSet<&'a str>,
    /// Those that look like deployment fields.
    pub deployment_fields: Vec<&'static str>,
    pub rings: Vec<FoundRing>,
    pub schema: Option<&'a str>,
    pub schema_urls: BTreeMap<String, String>,
    pub guesses: Vec<Guess>,
}

impl Draft<'_> {
    pub fn text(&self) -> String {
        let mut text = format!("format = 1\n\n[fleet]\n{}", self.fleet());
        text.extend(self.named_apps.iter().map(|app| format!("\n[app.{}]\n", Key::new(*app))));
        text.extend(self.branch.map(|branch| format!("\n[git]\nbranch = {}\n", string(branch))));
        text += &self.rings();
        if self.schema.is_some() || !self.schema_urls.is_empty() {
            text += "\n[validate]\n";
        }
        text.extend(self.schema.map(|path| format!("schema = {}\n", string(path))));
        let urls = self.schema_urls.iter().map(|(url, folder)| (url.as_str(), folder.as_str()));
        text + &table("schema_urls", urls) + include_str!("examples.toml")
    }

    /// A comment for each guess about one thing, so that whoever reviews the file sees it too.
    fn guessed(&self, about: &str) -> String {
        let own = self.guesses.iter().filter(|guess| guess.about() == about);
        own.map(|guess| format!("# Guessed {}.\n", clean(&guess.text()))).collect()
    }

    fn fleet(&self) -> String {
        let models = &self.models;
        let mut text = self.guessed("models");
        text += &match &models.in_use()[..] {
            [only] => format!("models = {}\n", string(only.text())),
            several => list("models", several.iter().map(|pattern| pattern.text())),
        };
        if !models.excluded.is_empty() {
            let line = |(glob, reason): (&String, &ExcludedFor)| {
                format!("  {},  # {}\n", string(glob), reason.text())
            };
            let lines: String = models.excluded.iter().map(line).collect();
            text += &format!("# These match `models`, but are no cells.\nexclude = [\n{lines}]\n");
        }
        for (key, patterns) in [("files", &self.others.files), ("shared", &self.others.shared)] {
            if !patterns.is_empty() {
                text += &list(key, patterns.iter().map(String::as_str));
            }
        }
        let formats = models.formats();
        text +=
            &table("formats", formats.iter().map(|(glob, format)| (glob.as_str(), format.name())));
        if models.names_repeat {
            text += "name = \"{ring}-{cell}\"\n";
        }
        if models.all.iter().any(|model| model.fields.has_another_tier) {
            text +=
                "# `tier` means something else in these models.\ntier_field = \"rollout_tier\"\n";
        }
        if self.deployment_fields.contains(&"tag") {
            text += "# `tag` means something else in these models.\ntag_field = \"rollout_tag\"\n";
        }
        if let Some(stem) = self.file.strip_suffix(".toml").filter(|stem| *stem != "ringctl") {
            let name = stem.replace("ringctl", "").replace(['/', '.'], "-");
            let folder = format!(".ringctl-{}", name.trim_matches('-'));
            text += &format!("state_dir = {}\n", string(&folder));
        }
        text += "# A change to one of these is a deployment. Any other edit is a config change.\n";
        let is_usual = |field: &&str| *field == USUAL_DEPLOYMENT_FIELD;
        let usual = self.deployment_fields.iter().copied().filter(is_usual);
        text + &self.guessed("deployment_fields") + &list("deployment_fields", usual)
    }

    fn rings(&self) -> String {
        let mut text =
            format!("\n# Rings roll out in the order written.\n{}", self.guessed("rings"));
        for (at, ring) in self.rings.iter().enumerate() {
            let later = &self.rings[at + 1..];
            text += &format!("[[ring]]\nname = {}\n", string(&ring.name));
            text += &match &ring.takes {
                Takes::ItsFolder => String::new(),
                Takes::Where(field) => table("where", [(*field, &*ring.name)].into_iter()),
                Takes::Names => list("cells", ring.globs(later).iter().map(String::as_str)),
                Takes::Globs(globs) => list("cells", globs.iter().map(String::as_str)),
            };
            if !later.is_empty() {
                text += "\n";
            } else if ring.cells.len() > 1 {
                text += "steps = [10, 25, 50, 100]\norder = \"varied\"\nwait = \"5m\"\n";
            }
        }
        text
    }
}

fn string(text: &str) -> String {
    toml_edit::Value::from(text).to_string()
}

fn list<'a>(key: &str, items: impl Iterator<Item = &'a str>) -> String {
    let items: Vec<_> = items.map(string).collect();
    let line = format!("{key} = [{}]\n", items.join(", "));
    if line.len() <= WIDTH { line } else { format!("{key} = [\n  {},\n]\n", items.join(",\n  ")) }
}

/// Nothing, if it has no entry.
fn table<'a>(key: &str, entries: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let entries: Vec<_> =
        entries.map(|(key, item)| format!("{} = {}", Key::new(key), string(item))).collect();
    if entries.is_empty() {
        String::new()
    } else {
        format!("{key} = {{ {} }}\n", entries.join(", "))
    }
}
