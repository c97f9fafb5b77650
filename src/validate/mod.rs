//! Runs the team's own validators on files.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::config::Config;
use crate::disk;
use crate::disk::cannot_write;
use crate::document::Document;
use crate::error::{Error, Exit, Result};
use crate::fleet::files::Bytes;
use crate::fleet::secrets;
use crate::process::{Cancel, capture};
use crate::rollout::perform::FileEdit;
use crate::words::names;

const TIMEOUT: Duration = Duration::from_secs(600);
/// Few enough paths for any system's limit on arguments.
pub const FILES_A_CALL: usize = 500;
const LINES_SHOWN: usize = 12;

#[derive(Default)]
pub struct Findings {
    pub errors: Vec<Error>,
    pub warnings: Vec<Error>,
}

pub struct Validator<'a> {
    pub config: &'a Config,
    pub argv: &'a [String],
    pub folder: &'a Path,
    pub cancel: &'a Cancel,
}

impl Validator<'_> {
    /// What it said, if it refuses the files as they are in its folder.
    pub fn objection(&self, paths: &[&str]) -> Result<Option<String>> {
        let mut command = Command::new(self.argv.first().map_or("", String::as_str));
        let files = paths.iter().map(|path| {
            if path.starts_with('-') { format!("./{path}") } else { (*path).to_owned() }
        });
        command.args(self.argv.iter().skip(1)).args(files).current_dir(self.folder);
        for name in self.config.hidden_env() {
            command.env_remove(name);
        }
        let output = capture(command, TIMEOUT, self.cancel).map_err(|error| {
            let error = error
                .context(format!("the validator `{}`", self.argv.join(" ")))
                .with_exit(Exit::Usage);
            error.hint("install it, or mend `commands` under [validate]")
        })?;
        if output.success {
            return Ok(None);
        }
        let read =
            |path: &&str| Document::parse(path, &std::fs::read(self.folder.join(path)).ok()?).ok();
        let documents =
            paths.iter().filter(|_| !self.config.fleet.secret_fields.is_empty()).filter_map(read);
        let hidden: Vec<_> =
            documents.flat_map(|document| secrets::of(self.config, &document)).collect();
        Ok(Some(secrets::mask(&format!("{}\n{}", output.stdout, output.stderr), &hidden)))
    }

    pub fn refusal(&self, verb: &str, paths: &[&str], said: &str) -> Error {
        let lines: Vec<_> = said.lines().filter(|line| !line.trim().is_empty()).collect();
        let shown = lines
            .iter()
            .take(LINES_SHOWN)
            .map(|line| format!("\n  | {}", console::truncate_str(line, 300, "…")));
        Error::refused(format!(
            "`{}` {verb} {}{}",
            self.argv.join(" "),
            names(paths),
            shown.collect::<String>()
        ))
    }

    /// Sorts what it says about edited files into what the edits cause and what is older.
    /// The folder must be a private checkout, as the files are written there.
    pub fn judge(&self, files: &[&FileEdit], findings: &mut Findings) -> Result<()> {
        let paths: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
        let Some(after) = self.objection(&paths)? else { return Ok(()) };
        let mut before = None;
        if files.iter().all(|file| file.before.is_some()) {
            lay(self.folder, files.iter().map(|file| (&file.path, &file.before)))?;
            before = self.objection(&paths)?;
            lay(self.folder, files.iter().map(|file| (&file.path, &file.after)))?;
        }
        match before {
            // An older fault in one file must not hide a new one in another.
            Some(_) if files.len() > 1 => {
                let (first, second) = files.split_at(files.len() / 2);
                self.judge(first, findings)?;
                self.judge(second, findings)?;
            }
            Some(before) if gist(&after).is_subset(&gist(&before)) => {
                findings.warnings.push(self.refusal("already refuses", &paths, &after));
            }
            _ => {
                let error = self.refusal("refuses the edited", &paths, &after);
                findings.errors.push(error.hint("choose a value that the validator allows"));
            }
        }
        Ok(())
    }
}

/// The lines without their digits, since times and line numbers differ from run to run.
fn gist(output: &str) -> BTreeSet<String> {
    output.lines().map(|line| line.replace(|c: char| c.is_ascii_digit(), "")).collect()
}

pub fn lay<'a>(
    folder: &Path,
    files: impl Iterator<Item = (&'a String, &'a Option<Bytes>)>,
) -> Result<()> {
    for (path, bytes) in files {
        let path = folder.join(path);
        match bytes {
            Some(bytes) => disk::write(&path, bytes)?,
            None => std::fs::remove_file(&path).map_err(|cause| cannot_write(&path, &cause))?,
        }
    }
    Ok(())
}
