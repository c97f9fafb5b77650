//! The command line: one file a command. Arguments go in, one call is made, a report comes out.

mod ask;
mod author;
mod ban;
mod cell;
mod cells;
mod changes;
mod check;
mod completions;
mod demo;
mod doctor;
mod drift;
mod edit;
mod edit_args;
mod freeze;
mod get;
mod global;
mod init;
mod listen;
mod log;
mod man;
mod only_apps;
mod pin;
mod planner;
mod preview;
mod quarantine;
mod reconcile;
mod restore;
mod revert;
mod run;
mod schema;
mod scoped_edits;
mod serve;
mod show;
mod status;
mod steer;
mod update;
mod usage;
mod validate;
mod wait;
mod worker;

use clap::{Parser, Subcommand};

pub use self::global::{Global, OutputFormat};
use crate::error::Result;
use crate::request::Steer;

/// Roll changes across a fleet of cells, ring by ring, with git as the only database
#[derive(Parser)]
#[command(
    name = "ringctl",
    version,
    bin_name = "ringctl",
    after_help = "Example:\n  ringctl demo\n  ringctl update --ring 0 instrumentor_version 42.4.6\n\n\
        Exit codes:\n  0  fine\n  1  ringctl says no: invalid, refused, a rollout failed, drift found\n  \
        2  wrong usage or config\n  3  git, the network or the forge failed"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

/// Makes the enum that clap parses and the match that runs it from one list.
macro_rules! commands {
    ($global:ident; $($(#[$help:meta])* $name:ident $(($args:ident: $type:ty))? => $run:expr,)*) => {
        #[derive(Subcommand)]
        enum Command {
            $($(#[$help])* $name $(($type))?,)*
        }

        impl Command {
            fn run(self, $global: &Global) -> Result<()> {
                match self {
                    $(Self::$name $(($args))? => $run,)*
                }
            }
        }
    };
}

commands! {
    global;

    /// Build an example fleet, and run the real commands on it
    #[command(after_help = "Example:\n  ringctl demo /tmp/fleet --cells 30")]
    Demo(args: demo::Args) => demo::run(global, &args),
    /// Adopt this repository as it is laid out
    #[command(after_help = "Example:\n  ringctl init --models 'clusters/{cell}/values.yaml'")]
    Init(args: init::Args) => init::run(global, &args),
    /// Check the token, the branch's protection, the tools, and when the engine last ran
    #[command(after_help = "Example:\n  ringctl doctor")]
    Doctor => doctor::run(global),
    /// Ask for a change, starting in one ring
    #[command(
        after_help = "Example:\n  ringctl update --ring 0 instrumentor_version 42.4.6\n  ringctl update --ring 0 --through all --create waf.enabled true"
    )]
    Update(args: Box<update::Args>) => update::run(global, *args),
    /// Show what a change does to today's main
    #[command(after_help = "Example:\n  ringctl preview k7f2 --diff")]
    Preview(args: preview::Args) => preview::run(global, &args),
    /// Check the config, models and intents in the work tree
    #[command(after_help = "Example:\n  ringctl validate rings/0/cell-01.json")]
    Validate(args: validate::Args) => validate::run(global, &args),
    /// Do all that is due: edit, commit, run stages and checks
    #[command(after_help = "Example:\n  ringctl run --wait")]
    Run(args: run::Args) => run::run(global, &args),
    /// Wait until a change has passed a ring, or all of its reach
    #[command(after_help = "Example:\n  ringctl wait k7f2 --ring 1 --timeout 2h")]
    Wait(args: wait::Args) => wait::run(global, &args),
    /// Let a change go further: a step, a tier or a ring
    #[command(after_help = "Example:\n  ringctl promote k7f2\n  ringctl promote k7f2 --ring all")]
    Promote(args: steer::PromoteArgs) => steer::run(global, &args.change, Steer::Promote(args.promotion)),
    /// Stop a change from moving by itself
    #[command(after_help = "Example:\n  ringctl pause k7f2 -m 'latency is up in ring 1'")]
    Pause(args: steer::Args) => steer::run(global, &args, Steer::Pause),
    /// Let a paused change move by itself again
    #[command(after_help = "Example:\n  ringctl resume k7f2")]
    Resume(args: steer::Args) => steer::run(global, &args, Steer::Resume),
    /// End a change, and leave what it has done
    #[command(after_help = "Example:\n  ringctl cancel k7f2")]
    Cancel(args: steer::Args) => steer::run(global, &args, Steer::Cancel),
    /// Run a failed change again, on every cell that has not passed
    #[command(after_help = "Example:\n  ringctl retry k7f2")]
    Retry(args: steer::Args) => steer::run(global, &args, Steer::Retry),
    /// Give each cell the value that it had before a change
    #[command(after_help = "Example:\n  ringctl revert k7f2 -m 'error rate doubled'")]
    Revert(args: revert::Args) => revert::run(global, &args),
    /// Take a cell out of automation
    #[command(after_help = "Example:\n  ringctl quarantine cell-07 --reason 'replica lag'")]
    Quarantine(args: quarantine::Args) => quarantine::run(global, &args),
    /// Catch a quarantined cell up, and return it to its ring
    #[command(after_help = "Example:\n  ringctl restore cell-07 --keep database.replicas")]
    Restore(args: restore::Args) => restore::run(global, args),
    /// Keep some of a cell's fields as they are, and let every other change through
    #[command(
        after_help = "Example:\n  ringctl pin cell-07 prerelease_version --until 14d --reason 'audit'"
    )]
    Pin(args: pin::Args) => pin::run(global, args),
    /// Lift a cell's pins, and catch it up on what it missed
    #[command(after_help = "Example:\n  ringctl unpin cell-07 --skip-superseded")]
    Unpin(args: pin::LiftArgs) => pin::lift(global, args),
    /// Let nothing write a value again
    #[command(
        after_help = "Example:\n  ringctl ban prerelease_version 17.4.1 --reason 'loses data'"
    )]
    Ban(args: ban::Args) => ban::run(global, args),
    /// Lift a ban
    #[command(after_help = "Example:\n  ringctl unban prerelease_version 17.4.1")]
    Unban(args: ban::LiftArgs) => ban::lift(global, args),
    /// Run one cell's stages and checks, also in quarantine
    #[command(after_help = "Example:\n  ringctl reconcile cell-07 --stage configure")]
    Reconcile(args: reconcile::Args) => reconcile::run(global, args),
    /// Let no new step start
    #[command(after_help = "Example:\n  ringctl freeze --ring 2 --until 12h --reason 'incident'")]
    Freeze(args: freeze::Args) => freeze::run(global, &args),
    /// Lift the freezes
    #[command(after_help = "Example:\n  ringctl unfreeze --ring 2")]
    Unfreeze(args: freeze::LiftArgs) => freeze::lift(global, &args),
    /// Add, move or remove a cell
    #[command(subcommand, after_help = "Example:\n  ringctl cell move cell-07 --ring 0")]
    Cell(command: Box<cell::CellCommand>) => cell::run(global, *command),
    /// Show the queue: how far each change is, and why it waits
    #[command(after_help = "Example:\n  ringctl status --format json")]
    Status(apps: only_apps::OnlyApps) => status::run(global, &apps),
    /// List the changes, ended ones too: what, who, how far, and how each ended
    #[command(after_help = "Example:\n  ringctl changes --since 7d")]
    Changes(args: changes::Args) => changes::run(global, &args),
    /// Show one change: its rings, its events and the steps to come
    #[command(after_help = "Example:\n  ringctl show k7f2")]
    Show(args: show::Args) => show::run(global, &args),
    /// Serve live pages of the fleet, and its metrics; this writes nothing
    #[command(after_help = "Example:\n  ringctl serve --listen 127.0.0.1:8080")]
    Serve(args: serve::Args) => serve::run(global, &args),
    /// Show who did what, when and why
    #[command(after_help = "Example:\n  ringctl log --cell cell-07 --since 2d")]
    Log(args: log::Args) => log::run(global, &args),
    /// Look at the cells' health now, once, and write nothing
    #[command(after_help = "Example:\n  ringctl check --ring 2")]
    Check(args: check::Args) => check::run(global, &args),
    /// List the cells
    #[command(after_help = "Example:\n  ringctl cells --ring 0")]
    Cells(args: cells::Args) => cells::run(global, &args),
    /// Show one field across the fleet, and which change last wrote it
    #[command(after_help = "Example:\n  ringctl get 'images[name=app].newTag'")]
    Get(args: get::Args) => get::run(global, &args),
    /// List the cells that differ from what was rolled out to their ring
    #[command(after_help = "Example:\n  ringctl drift")]
    Drift(apps: only_apps::OnlyApps) => drift::run(global, &apps),
    /// Edit one file in place; this needs no repository
    #[command(after_help = "Example:\n  ringctl edit values.yaml image.tag 1.30")]
    Edit(args: edit::Args) => edit::run(global, &args),
    /// Keep a preview on each open MR; this needs no right to push
    #[command(after_help = "Example:\n  ringctl planner --watch")]
    Planner(args: planner::Args) => planner::run(global, &args),
    /// Run stages for the engine, over HTTP
    #[command(
        after_help = "Example:\n  RINGCTL_WORKER_TOKEN=secret ringctl worker --listen 0.0.0.0:8080"
    )]
    Worker(args: worker::Args) => worker::run(global, args),
    /// Print the completion script for a shell
    #[command(
        after_help = "Example:\n  ringctl completions fish > ~/.config/fish/completions/ringctl.fish"
    )]
    Completions(args: completions::Args) => completions::run(global, &args),
    /// Write the man pages into a folder
    #[command(after_help = "Example:\n  ringctl man ~/.local/share/man/man1")]
    Man(args: man::Args) => man::run(global, &args),
    /// Print the JSON Schema of ringctl.toml, for editors
    #[command(after_help = "Example:\n  ringctl schema > ringctl.schema.json")]
    Schema => schema::run(),
}

impl Command {
    /// The stops, the ways to end state that names a ring which is gone, what shows the fault, and
    /// the engine, which must still take stops.
    fn works_despite_faults(&self) -> bool {
        let stops = matches!(
            self,
            Self::Freeze(_) | Self::Quarantine(_) | Self::Pause(_) | Self::Pin(_) | Self::Ban(_)
        );
        stops
            || matches!(
                self,
                Self::Unfreeze(_)
                    | Self::Cancel(_)
                    | Self::Status(_)
                    | Self::Serve(_)
                    | Self::Run(_)
            )
    }
}

pub fn run() -> Result<()> {
    if completions::answer() {
        return Ok(());
    }
    let Some(Cli { command, mut global }) = usage::parse()? else { return Ok(()) };
    global.despite_faults = command.works_despite_faults();
    global.apply()?;
    command.run(&global)
}
