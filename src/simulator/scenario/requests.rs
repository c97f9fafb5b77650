//! A scenario's `$` lines. They are spelt as on the command line, with the flags that matter to
//! the scheduler. Any other intent is given as JSON.

use clap::Parser;
use jiff::Timestamp;

use crate::config::Tier;
use crate::document::{Edit, Edits, Path, Typing};
use crate::fleet::FileRef;
use crate::request::{quote, update_command};
use crate::state::{Action, Ban, CatchUp, Intent, Part, Priority, Revert, Unpin, Update};

#[derive(Parser)]
enum Asking {
    Update(Box<UpdateArgs>),
    Revert { id: String },
    Quarantine { cell: String },
    Restore { cell: String },
    Reconcile { cell: String },
    Freeze,
    Unfreeze,
    Pin { cell: String, paths: Vec<Path> },
    Unpin { cell: String },
    Ban { path: Path, value: String },
    Unban { path: Path, value: String },
}

#[derive(clap::Args)]
struct UpdateArgs {
    #[arg(long)]
    ring: String,
    #[arg(long)]
    through: Option<String>,
    #[arg(long)]
    only: bool,
    #[arg(long)]
    max_tier: Option<Tier>,
    #[arg(long)]
    app: Vec<String>,
    #[arg(long)]
    cell: Vec<String>,
    #[arg(long)]
    include: Vec<String>,
    #[arg(long)]
    tag: Option<String>,
    #[arg(long)]
    file: Option<String>,
    #[arg(long, default_value = "normal")]
    priority: Priority,
    #[arg(long)]
    after: Option<String>,
    #[arg(long)]
    start: Option<Timestamp>,
    #[arg(long)]
    override_freeze: Option<String>,
    #[arg(long)]
    create: bool,
    #[arg(long)]
    string: bool,
    #[arg(long, num_args = 2)]
    append: Vec<String>,
    #[arg(long, num_args = 3, allow_hyphen_values = true)]
    replace: Vec<String>,
    pairs: Vec<String>,
}

fn names<T: for<'a> From<&'a str>>(typed: impl IntoIterator<Item = String>) -> Vec<T> {
    typed.into_iter().map(|name| name.as_str().into()).collect()
}

impl UpdateArgs {
    fn intent(self) -> Intent {
        let path = |words: &[String]| words[0].parse().unwrap();
        let sets = self
            .pairs
            .chunks(2)
            .map(|words| Edit::Set { path: path(words), value: words[1].clone() });
        let appends = self
            .append
            .chunks(2)
            .map(|words| Edit::Append { path: path(words), value: words[1].clone() });
        let replaces = self.replace.chunks(3).map(|words| Edit::Replace {
            path: path(words),
            old: words[1].clone(),
            new: words[2].clone(),
        });
        let edits = Edits {
            list: sets.chain(appends).chain(replaces).collect(),
            create: self.create,
            typing: if self.string { Typing::String } else { Typing::default() },
            ..Edits::default()
        };
        let part = Part::new(self.file.map_or(FileRef::Model, FileRef::Named), edits);
        let update = Update {
            through: names(self.through).pop(),
            only: self.only,
            max_tier: self.max_tier,
            apps: names(self.app),
            cells: names(self.cell),
            include: names(self.include),
            tag: self.tag,
            ..Update::new(self.ring.as_str().into(), [part])
        };
        Intent {
            priority: self.priority,
            after: names(self.after).pop(),
            start: self.start,
            override_freeze: self.override_freeze,
            ..Intent::new(Action::Update(update))
        }
    }
}

/// `None` for a line that asks for no change.
pub fn parse(line: &str) -> Option<Intent> {
    if let Some(json) = line.strip_prefix("intent ") {
        return Some(serde_json::from_str(json).unwrap());
    }
    let (reason, catch_up) = ("x".to_owned(), CatchUp::default());
    Some(Intent::new(match Asking::try_parse_from(shlex::split(line)?).ok()? {
        Asking::Update(args) => return Some(args.intent()),
        Asking::Revert { id } => {
            Action::Revert(Revert { of: id.as_str().into(), ring: None, cells: Vec::new() })
        }
        Asking::Quarantine { cell } => Action::Quarantine { cell: cell.as_str().into(), reason },
        Asking::Restore { cell } => Action::Restore { cell: cell.as_str().into(), catch_up },
        Asking::Reconcile { cell } => {
            Action::Reconcile { cell: cell.as_str().into(), stage: None, apps: Vec::new() }
        }
        Asking::Freeze => {
            Action::Freeze { ring: None, apps: Vec::new(), start: None, until: None, reason }
        }
        Asking::Unfreeze => Action::Unfreeze { ring: None, apps: Vec::new(), scheduled: false },
        Asking::Pin { cell, paths } => {
            Action::Pin { cell: cell.as_str().into(), apps: Vec::new(), paths, until: None, reason }
        }
        Asking::Unpin { cell } => Action::Unpin(Unpin {
            cell: cell.as_str().into(),
            apps: Vec::new(),
            paths: Vec::new(),
            of: None,
            catch_up,
        }),
        Asking::Ban { path, value } => {
            Action::Ban { values: vec![Ban { app: None, path, value }], reason }
        }
        Asking::Unban { path, value } => Action::Unban { apps: Vec::new(), path, value },
    }))
}

/// As a command, if that reads back as the same intent.
pub fn spell(intent: &Intent) -> String {
    let rest = match &intent.action {
        Action::Revert(revert) => revert.of.to_string(),
        Action::Pin { cell, paths, .. } => {
            paths.iter().fold(cell.to_string(), |line, path| format!("{line} {path}"))
        }
        Action::Ban { values, .. } => format!("{} {}", values[0].path, quote(&values[0].value)),
        Action::Unban { path, value, .. } => format!("{path} {}", quote(value)),
        other => other.cell().map(ToString::to_string).unwrap_or_default(),
    };
    let command = match intent.action.update() {
        Some(update) => update_command(intent, update).map(|line| line.to_string()),
        None => Some(format!("ringctl {} {rest}", intent.action.verb()).trim_end().to_owned()),
    };
    let is_the_same = |line: &String| {
        parse(line).is_some_and(|read| Intent { format: intent.format, ..read } == *intent)
    };
    command
        .filter(is_the_same)
        .unwrap_or_else(|| format!("intent {}", serde_json::to_string(intent).unwrap()))
}
