//! Runs the team's own validators and renders on files.

mod complaint;
mod scripts;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use self::complaint::Complaint;
pub use self::scripts::Scripts;
use crate::config::Config;
use crate::error::{Error, ErrorKind, Result};
use crate::fleet::Fleet;
use crate::fleet::files::Bytes;
use crate::health::fill::Invocation;
use crate::mask::Mask;
use crate::process::{CAPTURE_LIMIT, Cancel, capture};
use crate::rollout::edit::file_edit::FileEdit;
use crate::rollout::query::rendered::Output;
use crate::words::names;

const TIMEOUT: Duration = Duration::from_secs(600);
/// Few enough paths for any system's limit on arguments.
pub const FILES_A_CALL: usize = 500;
/// How many of the fleet's files a validator is tried on, to see whether it passes any.
const MOST_TRIALS: usize = 200;
const LINES_SHOWN: usize = 12;
const MEND: &str = "install it, or mend `commands` under [validate]";

#[derive(Default)]
pub struct ValidatorFindings {
    pub errors: Vec<Error>,
    pub warnings: Vec<Error>,
}

/// Gives a folder with the files as they were. It is only called once a validator objects.
pub type Earlier<'a> = &'a dyn Fn() -> Result<PathBuf>;

/// Without a shell, and without ringctl's tokens.
fn command(config: &Config, argv: &[String], folder: &Path) -> Command {
    let mut command = Command::new(argv.first().map_or("", String::as_str));
    command.args(argv.iter().skip(1)).current_dir(folder).env("PWD", folder);
    for name in config.secret_envs() {
        command.env_remove(name);
    }
    command
}

/// The first lines that a command printed, to follow an error's message.
pub fn quoted(said: &str) -> String {
    let lines = said.lines().filter(|line| !line.trim().is_empty()).take(LINES_SHOWN);
    lines.map(|line| format!("\n  | {}", console::truncate_str(line, 300, "…"))).collect()
}

/// Runs one target's `render` in a checkout.
pub fn render(config: &Config, call: &Invocation, folder: &Path) -> Output {
    let mut command = command(config, &call.argv, folder);
    command.envs(call.env.iter().cloned());
    // Each side of a change has a checkout of its own, and its path is no difference.
    let real = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let relative = |text: &str| {
        text.replace(&*real.to_string_lossy(), ".").replace(&*folder.to_string_lossy(), ".")
    };
    let program = call.argv.first().map_or("", String::as_str);
    match capture(command, TIMEOUT, &Cancel::default()) {
        Ok(output) if !output.success => Output::Failed {
            ending: format!("`{program}` {}", output.ending),
            stderr: relative(&output.stderr),
        },
        Ok(output) if output.stdout.len() >= CAPTURE_LIMIT => Output::NotRun(Error::refused(
            format!("`{program}` prints more than {} MiB", CAPTURE_LIMIT >> 20),
        )),
        Ok(output) => Output::Printed(relative(&output.stdout)),
        Err(error) => Output::NotRun(error),
    }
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
        let mut command = command(self.config, self.argv, self.folder);
        let files = paths.iter().map(|path| {
            if path.starts_with('-') { format!("./{path}") } else { (*path).to_owned() }
        });
        command.args(files);
        let output = capture(command, TIMEOUT, self.cancel).map_err(|error| {
            let error = error
                .context(format!("the validator `{}`", self.argv.join(" ")))
                .with_kind(ErrorKind::Usage);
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
        let shown = quoted(&self.mask.text(&complaint.said));
        Error::refused(format!("`{}` {verb} {}{shown}", self.argv.join(" "), names(paths)))
    }

    /// Sorts what it says about edited files into what the edits cause and what is older.
    /// Its folder holds `fleet` with the edits.
    pub fn judge(
        &self,
        fleet: &Fleet,
        files: &[&FileEdit],
        earlier: Earlier<'_>,
        findings: &mut ValidatorFindings,
    ) -> Result<()> {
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
            let refusal = if files.iter().any(|file| file.before != file.after) {
                let refusal = self.refusal("refuses the edited", &paths, &after);
                refusal.hint("choose a value that the validator allows")
            } else {
                self.refusal("refuses what these edits mean for", &paths, &after)
            };
            let Some(before) = self.objection_before(files, earlier)? else {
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
                let target = fleet.targets().find(|target| target.path() == Some(&file.path));
                let name = target.map_or(file.path.as_str(), |target| &target.name);
                let excuse = self.refusal("already refuses", &paths, &after);
                findings.warnings.push(excuse.context(format!("{name} is not validated")));
            } else {
                findings.errors.push(refusal);
            }
        }
        Ok(())
    }

    /// The same for files that are no cell's data. It may know only models, so its refusal of such
    /// a file counts if it passes the file as it was.
    pub fn judge_others(
        &self,
        files: &[&FileEdit],
        earlier: Earlier<'_>,
        findings: &mut ValidatorFindings,
    ) -> Result<()> {
        for files in files.chunks(FILES_A_CALL) {
            if self
                .objection(&Vec::from_iter(files.iter().map(|file| file.path.as_str())))?
                .is_none()
            {
                continue;
            }
            for file in files {
                let path = [file.path.as_str()];
                let Some(after) = self.objection(&path)? else { continue };
                if file.before.is_some() && self.objection_before(&[file], earlier)?.is_none() {
                    findings.errors.push(self.refusal("refuses the edited", &path, &after));
                } else {
                    let unknown =
                        self.refusal("may not read such files, and refuses", &path, &after);
                    findings
                        .warnings
                        .push(unknown.context(format!("{} is not validated by itself", file.path)));
                }
            }
        }
        Ok(())
    }

    /// What it says about the files as they were. A new file has no old complaint.
    fn objection_before(
        &self,
        files: &[&FileEdit],
        earlier: Earlier<'_>,
    ) -> Result<Option<Complaint>> {
        let old = files.iter().filter(|file| file.before.is_some());
        let paths: Vec<_> = old.map(|file| file.path.as_str()).collect();
        if paths.is_empty() {
            return Ok(None);
        }
        Validator { folder: &earlier()?, ..*self }.objection(&paths)
    }

    /// Whether it passes some model, which shows that it works.
    fn passes_any(&self, fleet: &Fleet) -> Result<bool> {
        let spread = fleet.targets().step_by(fleet.targets().len().div_ceil(MOST_TRIALS).max(1));
        for path in
            spread.filter_map(|target| target.path()).filter(|path| self.folder.join(path).exists())
        {
            if self.objection(&[path])?.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn text(bytes: &Option<Bytes>) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(bytes.as_deref().unwrap_or_default())
}
