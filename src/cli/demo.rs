//! `ringctl demo`

use std::path::PathBuf;
use std::process::{Command, Stdio};

use console::{StyledObject, style};

use super::{Global, OutputFormat};
use crate::disk::cannot_write;
use crate::error::{Error, Result};
use crate::report::terminal;
use crate::request::quote;
use crate::service::setup::demo::{Example, Rings};
use crate::state::ChangeId;

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder; left out, a temporary one
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: Option<PathBuf>,
    /// How many cells the fleet has
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = clap::value_parser!(u16).range(4..=10_000))]
    cells: u16,
    /// Leave a fleet of five apps in mid-rollout, and serve its pages
    #[arg(long)]
    serve: bool,
    /// Where to serve them [default: 127.0.0.1, on $PORT or 8080]
    #[arg(long, value_name = "ADDR", requires = "serve")]
    listen: Option<String>,
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    if args.serve {
        return serve(global, args);
    }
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
    tour.expect("run", 1, Shown::All)?;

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

/// One change of each fate: done, waiting for a person, failed, and two on their way.
fn serve(global: &Global, args: &Args) -> Result<()> {
    let cells = args.cells.into();
    let example = Example::with_apps(args.folder.as_deref(), cells)?;
    let tour = Tour { example: &example, global };
    let (last, before) = (Rings::of(cells).name(cells), Rings::of(cells).name(cells - 1));
    tour.say(&format!("A fleet of 5 apps on {cells} cells, in {}.", example.folder.display()))?;
    for line in [
        &format!("quarantine {last} --reason 'replica lag'"),
        &format!("pin {before} --app billing version --reason 'audit'"),
        "update --app worker --ring canary --through all version 3.2.0",
        "update --app billing --ring canary --through early version 2.8.0",
        "update --app search --ring canary --through all version 1.13.0",
    ] {
        tour.expect(line, 0, Shown::Nothing)?;
    }
    tour.expect("run", 1, Shown::Nothing)?;
    example.slow_down()?;
    tour.expect("update --app api --ring canary --through all version 5.1.0", 0, Shown::Nothing)?;
    tour.expect("update --app web --ring canary replicas 8", 0, Shown::Nothing)?;
    tour.say(
        "Open the address below. The commands on its pages work in that folder. Ctrl-C ends this.",
    )?;
    tour.tell(style("$ ringctl run --watch --listen".to_owned()).bold())?;
    std::env::set_current_dir(&example.folder)
        .map_err(|cause| cannot_write(&example.folder, &cause))?;
    super::run::run(global, &super::run::Args::serving(args.listen.clone()))
}

/// How much of a command's output the story has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shown {
    All,
    Stderr,
    Nothing,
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
        self.expect(line, 0, Shown::All).map(drop)
    }

    /// Returns the last part of the id that it printed.
    fn author(&self, line: &str) -> Result<String> {
        let id = self.expect(line, 0, Shown::Stderr)?;
        Ok(ChangeId::short_of(id.trim()).to_owned())
    }

    fn expect(&self, line: &str, exit: i32, shown: Shown) -> Result<String> {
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
        command.stderr(if shown == Shown::Nothing { Stdio::null() } else { self.stream() });
        command.stdout(if shown == Shown::All { self.stream() } else { Stdio::piped() });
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
