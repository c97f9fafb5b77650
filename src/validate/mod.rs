//! Runs the team's own validators on files.

mod complaint;

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use self::complaint::Complaint;
use crate::config::Config;
use crate::disk;
use crate::disk::cannot_write;
use crate::error::{Error, Exit, Result};
use crate::fleet::Fleet;
use crate::fleet::files::Bytes;
use crate::mask::Mask;
use crate::process::{Cancel, capture};
use crate::rollout::perform::FileEdit;
use crate::words::names;

const TIMEOUT: Duration = Duration::from_secs(600);
/// Few enough paths for any system's limit on arguments.
pub const FILES_A_CALL: usize = 500;
/// How many of the fleet's files a validator is tried on, to see whether it passes any.
const MOST_TRIALS: usize = 200;
const LINES_SHOWN: usize = 12;
const MEND: &str = "install it, or mend `commands` under [validate]";

#[derive(Default)]
pub struct Findings {
    pub errors: Vec<Error>,
    pub warnings: Vec<Error>,
}

pub struct Validator<'a> {
    pub config: &'a Config,
    pub argv: &'a [String],
    pub folder: &'a Path,
    pub mask: &'a Mask,
    pub cancel: &'a Cancel,
}

impl Validator<'_> {
    /// What it said, if it refuses the files as they are in its folder.
    pub fn objection(&self, paths: &[&str]) -> Result<Option<Complaint>> {
        let mut command = Command::new(self.argv.first().map_or("", String::as_str));
        let files = paths.iter().map(|path| {
            if path.starts_with('-') { format!("./{path}") } else { (*path).to_owned() }
        });
        command.args(self.argv.iter().skip(1)).args(files).current_dir(self.folder);
        for name in self.config.secret_envs() {
            command.env_remove(name);
        }
        let output = capture(command, TIMEOUT, self.cancel).map_err(|error| {
            let error = error
                .context(format!("the validator `{}`", self.argv.join(" ")))
                .with_exit(Exit::Usage);
            error.hint(MEND)
        })?;
        let said = format!("{}\n{}", output.stdout, output.stderr);
        Ok((!output.success).then_some(Complaint {
            code: output.code,
            ending: output.ending,
            said,
        }))
    }

    pub fn refusal(&self, verb: &str, paths: &[&str], complaint: &Complaint) -> Error {
        let said = self.mask.text(&complaint.said);
        let lines = said.lines().filter(|line| !line.trim().is_empty()).take(LINES_SHOWN);
        let shown: String =
            lines.map(|line| format!("\n  | {}", console::truncate_str(line, 300, "…"))).collect();
        Error::refused(format!("`{}` {verb} {}{shown}", self.argv.join(" "), names(paths)))
    }

    /// Sorts what it says about edited files into what the edits cause and what is older.
    /// The folder must be a private checkout of `fleet` with the edits, as files are written there.
    pub fn judge(&self, fleet: &Fleet, files: &[&FileEdit], findings: &mut Findings) -> Result<()> {
        let mut works = false;
        let mut open: Vec<_> = files.chunks(FILES_A_CALL).rev().collect();
        while let Some(files) = open.pop() {
            let paths: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
            let Some(after) = self.objection(&paths)? else { continue };
            if after.is_crash() {
                let verb = format!("{}, and so has not validated", after.ending);
                findings.errors.push(self.refusal(&verb, &paths, &after).hint(MEND));
                return Ok(());
            }
            let refusal = self.refusal("refuses the edited", &paths, &after);
            let refusal = refusal.hint("choose a value that the validator allows");
            let Some(before) = self.objection_before(files)? else {
                findings.errors.push(refusal);
                continue;
            };
            works = works || self.passes_any(fleet)?;
            if !works {
                let verb = "passes no file of the fleet, so it may be broken; it refuses";
                findings.errors.push(self.refusal(verb, &paths, &after).hint(MEND).hint(
                    "it runs in a checkout of main, without the files that git does not hold",
                ));
                return Ok(());
            }
            let [file] = files else {
                // An older fault in one file must not hide a new one in another.
                let (first, second) = files.split_at(files.len() / 2);
                open.extend([second, first]);
                continue;
            };
            if after.repeats(&text(&file.after), &before, &text(&file.before), &file.path) {
                let cell = fleet.cells().find(|cell| cell.path == file.path);
                let name = cell.map_or(file.path.as_str(), |cell| &cell.name);
                let excuse = self.refusal("already refuses", &paths, &after);
                findings.warnings.push(excuse.context(format!("{name} is not validated")));
            } else {
                findings.errors.push(refusal);
            }
        }
        Ok(())
    }

    /// What it says about the files as they were. A new file has no old complaint.
    fn objection_before(&self, files: &[&FileEdit]) -> Result<Option<Complaint>> {
        let old: Vec<_> = files.iter().filter(|file| file.before.is_some()).collect();
        if old.is_empty() {
            return Ok(None);
        }
        lay(self.folder, old.iter().map(|file| (&file.path, &file.before)))?;
        let before = self.objection(&Vec::from_iter(old.iter().map(|file| file.path.as_str())))?;
        lay(self.folder, old.iter().map(|file| (&file.path, &file.after)))?;
        Ok(before)
    }

    /// Whether it passes some model, which shows that it works.
    fn passes_any(&self, fleet: &Fleet) -> Result<bool> {
        let spread = fleet.cells().step_by(fleet.cells().len().div_ceil(MOST_TRIALS).max(1));
        for cell in spread.filter(|cell| self.folder.join(&cell.path).exists()) {
            if self.objection(&[&cell.path])?.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn text(bytes: &Option<Bytes>) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(bytes.as_deref().unwrap_or_default())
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
