//! `ringctl demo`

use std::path::PathBuf;
use std::process::{Command, Stdio};

use console::{StyledObject, style};

use super::{Global, OutputFormat};
use crate::error::{Error, Result};
use crate::report::terminal;
use crate::request::quote;
use crate::service::setup::demo::Example;
use crate::state::ChangeId;

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder; left out, a temporary one
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: Option<PathBuf>,
    /// How many cells the fleet has
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = clap::value_parser!(u16).range(4..=10_000))]
    cells: u16,
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    let example = Example::build(args.folder.as_deref(), args.cells.into())?;
    let tour = Tour { example: &example, global };
    let patient = &example.patient;

    tour.say(&format!(
        "A fleet of {} cells in 3 rings: one JSON model each, in a git repository.",
        args.cells
    ))?;
    tour.run("get instrumentor_version")?;

    tour.say("A change is an intent. Nothing is edited until its turn comes in each ring.")?;
    let config = tour.author("update --ring 0 instrumentor_version 42.4.6")?;
    tour.run(&format!("preview {config}"))?;
    tour.run("run")?;

    tour.say(&format!("Ring 0 is healthy, so open the others. But {patient} has fallen sick."))?;
    example.set_sick(true)?;
    tour.run(&format!("promote {config} --ring all"))?;
    tour.expect("run", 1, false)?;

    tour.say("Set that cell aside. The change goes on, and crosses ring 2 in timed steps.")?;
    tour.author(&format!("quarantine {patient} --reason 'replica lag'"))?;
    tour.run("run --wait")?;

    tour.say(&format!("A deployment runs only the configure stage, and passes {patient} by."))?;
    tour.author("update --ring 0 --through all prerelease_version 17.4.1")?;
    tour.run("run --wait")?;

    tour.say("The cell is mended. It gets what it missed, one change at a time.")?;
    example.set_sick(false)?;
    tour.author(&format!("restore {patient}"))?;
    tour.run("run")?;
    tour.run("get prerelease_version")?;

    tour.say("The repository is yours to play with:")?;
    let folder = example.folder.to_string_lossy();
    let report = serde_json::json!({ "folder": folder });
    global.print_verbatim(&report, || format!("cd {} && ringctl log\n", quote(&folder)))
}

/// Runs this same program in the example, printing each command first.
struct Tour<'a> {
    example: &'a Example,
    global: &'a Global,
}

impl Tour<'_> {
    /// The whole story goes to one stream, so that it keeps its order in a pipe. That is stderr
    /// when stdout is kept for JSON.
    fn stream(&self) -> Stdio {
        match self.global.format {
            OutputFormat::Json => std::io::stderr().into(),
            _ => std::io::stdout().into(),
        }
    }

    fn tell(&self, line: StyledObject<String>) -> Result<()> {
        if self.global.format != OutputFormat::Json {
            return terminal::out(&format!("\n{line}\n"));
        }
        terminal::note(&format!("\n{line}"));
        Ok(())
    }

    fn say(&self, text: &str) -> Result<()> {
        self.tell(style(format!("# {text}")).cyan())
    }

    fn run(&self, line: &str) -> Result<()> {
        self.expect(line, 0, false).map(drop)
    }

    /// Returns the last part of the id that it printed.
    fn author(&self, line: &str) -> Result<String> {
        let id = self.expect(line, 0, true)?;
        Ok(ChangeId::short_of(id.trim()).to_owned())
    }

    fn expect(&self, line: &str, exit: i32, captures: bool) -> Result<String> {
        self.tell(style(format!("$ ringctl {line}")).bold())?;
        let failed = |cause: std::io::Error| {
            Error::external(format!("cannot run `ringctl {line}`: {cause}"))
        };
        let mut command = Command::new(std::env::current_exe().map_err(failed)?);
        command
            .args(shlex::split(line).unwrap_or_default())
            .current_dir(&self.example.folder)
            .stdin(Stdio::null());
        command.args(["--color", if console::colors_enabled() { "always" } else { "never" }]);
        command.args(terminal::is_verbose().then_some("--verbose"));
        command.stderr(self.stream()).stdout(if captures { Stdio::piped() } else { self.stream() });
        let output = command.output().map_err(failed)?;
        if output.status.code() != Some(exit) {
            let error = Error::refused(format!(
                "the demo stopped, as `ringctl {line}` ended with {}",
                output.status
            ));
            return Err(
                error.hint(format!("the repository is in {}", self.example.folder.display()))
            );
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
