//! `ringctl completions`. Each script calls ringctl back, so it knows the fleet's names too.

use std::ffi::OsStr;
use std::path::PathBuf;

use clap::{Arg, Command, CommandFactory, ValueEnum};
use clap_complete::env::{CompleteEnv, EnvCompleter};
use clap_complete::{ArgValueCompleter, CompletionCandidate, env};
use serde_json::json;

use super::{Cli, Global, usage};
use crate::error::{Error, Result};
use crate::report::terminal;
use crate::report::terminal::Verbosity;
use crate::report::words::clean;
use crate::request::quote;
use crate::rollout::summary;
use crate::service::{Options, Session};
use crate::state::World;

/// Set by the scripts, to the name of their shell.
const VARIABLE: &str = "RINGCTL_COMPLETE";
/// How many ended changes are offered.
const RECENT: usize = 20;
/// Loaded from `$fpath`, the script is itself the completer of the first Tab.
const ZSH_AUTOLOAD: &str = "if [[ $funcstack[1] == _ringctl ]]; then $_comps[ringctl]; fi\n";

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    shell: Shell,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
    Powershell,
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    let (shell, end): (&dyn EnvCompleter, _) = match args.shell {
        Shell::Bash => (&env::Bash, ""),
        Shell::Zsh => (&env::Zsh, ZSH_AUTOLOAD),
        Shell::Fish => (&env::Fish, ""),
        Shell::Powershell => (&env::Powershell, ""),
    };
    let mut script = Vec::new();
    shell
        .write_registration(VARIABLE, "ringctl", "ringctl", "ringctl", &mut script)
        .map_err(|cause| Error::external(format!("cannot print: {cause}")))?;
    let script = format!("{}\n{end}", String::from_utf8_lossy(&script).trim());
    global.print_verbatim(&json!({ "shell": shell.name(), "script": script }), || script.clone())
}

/// Answers a script, and tells whether one was asking. Whatever fails here only offers less.
pub fn answer() -> bool {
    let Ok(shell) = std::env::var(VARIABLE) else { return false };
    // These two insert a candidate as it is.
    let quoted = matches!(shell.as_str(), "bash" | "powershell");
    let here = std::env::current_dir().ok();
    CompleteEnv::with_factory(|| with_names(Cli::command(), quoted))
        .var(VARIABLE)
        .try_complete(std::env::args_os(), here.as_deref())
        .unwrap_or(true)
}

/// An argument completes by the name of its value, so a new `--ring RING` needs nothing more.
fn with_names(command: Command, quoted: bool) -> Command {
    let verb = command.get_name().to_owned();
    let with_completer = |arg: Arg| {
        let Some(names) = Names::of(&verb, &arg) else { return arg };
        arg.add(ArgValueCompleter::new(move |typed: &OsStr| {
            let all = session().map(|session| names.all(session.world())).unwrap_or_default();
            let fit =
                all.into_iter().filter(|(name, _)| name.starts_with(&*typed.to_string_lossy()));
            fit.map(|(name, help)| {
                let name = clean(&name);
                CompletionCandidate::new(if quoted { quote(&name) } else { name })
                    .help(help.map(|help| clean(&help).into()))
            })
            .collect()
        }))
    };
    command.mut_args(with_completer).mut_subcommands(|inner| with_names(inner, quoted))
}

#[derive(Clone, Copy)]
enum Names {
    Rings { or_all: bool },
    Cells { quarantined: Option<bool> },
    Changes { ended: bool },
    Stages,
    Apps,
}

impl Names {
    fn of(verb: &str, arg: &Arg) -> Option<Self> {
        let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
        Some(match (arg.get_value_names()?.first()?.as_str(), verb) {
            ("RING", _) => Self::Rings { or_all: help.contains("`all`") },
            ("CELL", "restore") => Self::Cells { quarantined: Some(true) },
            ("CELL", "quarantine") => Self::Cells { quarantined: Some(false) },
            ("CELL", _) => Self::Cells { quarantined: None },
            ("ID", _) => Self::Changes { ended: matches!(verb, "show" | "revert") },
            ("STAGE", _) => Self::Stages,
            ("APP", _) => Self::Apps,
            _ => return None,
        })
    }

    /// Each name, and a few words on it.
    fn all(self, world: &World) -> Vec<(String, Option<String>)> {
        let config = &world.config;
        match self {
            Self::Rings { or_all } => {
                let rings = config.rings.iter().map(|ring| &*ring.name);
                rings.chain(or_all.then_some("all")).map(|name| (name.into(), None)).collect()
            }
            Self::Cells { quarantined } => (world.fleet.cells())
                .filter(|target| quarantined.is_none_or(|wanted| target.quarantined == wanted))
                .map(|target| {
                    (
                        target.name.cell.to_string(),
                        Some(format!("ring {}", config.ring_name(target.ring))),
                    )
                })
                .collect(),
            Self::Changes { ended } => {
                let past = if ended { world.history_ids().unwrap_or_default() } else { Vec::new() };
                let past = past.iter().rev().take(RECENT).filter_map(|id| world.change(id).ok());
                (world.queue().into_iter().cloned().chain(past))
                    .map(|change| {
                        (change.id.short().into(), Some(summary::of(config, change.action())))
                    })
                    .collect()
            }
            Self::Apps => {
                let apps = world.fleet.apps().iter().filter_map(|app| world.fleet.shown(app));
                apps.map(|app| (app.to_string(), None)).collect()
            }
            Self::Stages => config.stages.iter().map(|stage| (stage.name.clone(), None)).collect(),
        }
    }
}

/// Main as it was last fetched, in the repository that the unfinished line names.
fn session() -> Option<Session> {
    terminal::set_verbosity(Verbosity::Silent);
    // The shell passes the words as typed, and bash makes three of `--config=FILE`.
    let words = std::env::args_os().skip(2).filter(|word| word != "=");
    let words: Vec<String> = words.map(|word| word.to_string_lossy().into()).collect();
    let path = |flag| {
        let typed = usage::peek(&words, flag)?;
        let typed = shlex::split(typed).map_or(typed.into(), |parts| parts.join(" "));
        Some(match typed.strip_prefix("~/") {
            Some(rest) => std::env::home_dir()?.join(rest),
            None => PathBuf::from(typed),
        })
    };
    path("-C").map(std::env::set_current_dir).transpose().ok()?;
    Session::open(&Options { config: path("--config"), offline: true, only_reads: true }).ok()
}
