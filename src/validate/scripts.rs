//! Which of an MR's files a validator might run. Nobody has approved the MR yet, and validators
//! run on the engine's machine, so a file counts as a script unless it is known to be none.

use crate::config::Config;
use crate::fleet::files::Files;
use crate::rollout::edit::file_edit::FileEdit;

/// Endings of files that hold settings or text, beside those that ringctl can edit.
const SETTINGS: [&str; 14] = [
    "cfg",
    "conf",
    "csv",
    "env",
    "hcl",
    "ini",
    "md",
    "pem",
    "properties",
    "tf",
    "tfvars",
    "tpl",
    "txt",
    "xml",
];
/// Files with such endings that tell a tool what to run or install.
const RECIPES: [&str; 10] = [
    "cmakelists.txt",
    "package.json",
    "pom.xml",
    "pyproject.toml",
    "requirements.txt",
    "setup.cfg",
    "taskfile.yaml",
    "taskfile.yml",
    "terragrunt.hcl",
    "tox.ini",
];
/// Words after which a shell runs the file that is named next.
const RUNNERS: [&str; 6] = [".", "source", "sh", "bash", "dash", "zsh"];

pub struct Scripts {
    /// The last part of each path that the validators hand to a shell.
    run: Vec<String>,
}

impl Scripts {
    /// Reads the validators and renders, and the files of `main` that they name.
    pub fn of(config: &Config, main: &impl Files) -> Self {
        let mut texts: Vec<_> =
            config.validate.commands.iter().map(|argv| argv.join(" ")).collect();
        for render in config.renders() {
            texts.push(
                Vec::from_iter(render.iter().map(|argument| argument.0.sample("x"))).join(" "),
            );
        }
        let named = texts.iter().flat_map(|text| words(text));
        let named = named.filter_map(|word| main.read(word.trim_start_matches("./")).ok()?);
        texts.extend(Vec::from_iter(
            named.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
        ));
        let mut run = Vec::new();
        for line in texts.iter().flat_map(|text| text.split(['\n', ';', '&', '|'])) {
            let called = words(line).skip_while(|word| !RUNNERS.contains(&name(word))).skip(1);
            // In `sh -c 'grep ok state.txt'`, the shell runs grep.
            let mut called =
                called.filter(|word| !word.starts_with('-') && !RUNNERS.contains(word));
            run.extend(called.next().map(|word| name(word).to_owned()));
            if line.contains("$(") {
                // As in `. "$(dirname "$0")/limits.conf"`.
                run.extend(called.map(|word| name(word).to_owned()));
            }
        }
        Self { run }
    }

    pub fn include(&self, config: &Config, file: &FileEdit) -> bool {
        let name = name(&file.path);
        let lower = name.to_ascii_lowercase();
        let ending = lower.rsplit_once('.').map(|(_, ending)| ending);
        let holds_settings = config.format_of(&file.path).is_some()
            || ending.is_some_and(|ending| SETTINGS.contains(&ending))
            || name == "VERSION";
        !holds_settings
            || name.starts_with('.')
            || RECIPES.contains(&lower.as_str())
            || self.run.iter().any(|run| run == name)
            || file.before.iter().chain(&file.after).any(|bytes| bytes.starts_with(b"#!"))
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "\"'();&|<".contains(c))
        .filter(|item| !item.is_empty())
}

fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
