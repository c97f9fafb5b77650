//! Questions on a terminal, and what a command does without one.

use std::collections::BTreeSet;
use std::io::ErrorKind::Interrupted;
use std::io::stdin;
use std::sync::{Arc, Mutex, OnceLock};

use console::Term;
use dialoguer::{Confirm, Input, Select};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

use super::Global;
use crate::config::AppName;
use crate::error::{Error, Result};
use crate::fleet::{CellName, Target};
use crate::report::words::clean;
use crate::request::quote;
use crate::rollout::summary;
use crate::state::{Change, World};
use crate::words::{count, names};

const LINES_AT_ONCE: usize = 15;
/// A longer list is first narrowed down by typing.
const LONGEST_LIST: usize = 3 * LINES_AT_ONCE;
/// As a shell reports a program that Ctrl-C has ended.
const INTERRUPTED: i32 = 130;

/// A prompt hides the cursor and turns echo off, and a signal would leave them so.
fn prompted<T>(prompt: impl FnOnce() -> dialoguer::Result<Option<T>>) -> Result<T> {
    static MODES: OnceLock<Option<Termios>> = OnceLock::new();
    static LEAVING: Mutex<()> = Mutex::new(());
    let modes = MODES.get_or_init(|| tcgetattr(stdin()).ok());
    let leave = move || {
        let _only_once = LEAVING.lock();
        Term::stderr().show_cursor().and_then(|()| Term::stderr().write_line("")).ok();
        modes.as_ref().map(|modes| tcsetattr(stdin(), OptionalActions::Now, modes));
        std::process::exit(INTERRUPTED);
    };
    // This fails from the second prompt on, when the handler is there already.
    ctrlc::set_handler(leave).ok();
    let answer = prompt();
    if matches!(&answer, Err(dialoguer::Error::IO(cause)) if cause.kind() == Interrupted) {
        leave();
    }
    Term::stderr().show_cursor().ok();
    answer.ok().flatten().ok_or_else(|| Error::refused("nothing was written"))
}

pub fn confirm(question: &str) -> Result<()> {
    prompted(|| {
        Ok(Confirm::new()
            .with_prompt(question)
            .default(false)
            .wait_for_newline(true)
            .interact_opt()?
            .filter(|yes| *yes))
    })
    .map(drop)
}

/// The position of the item chosen.
pub fn choose(question: &str, items: &[String]) -> Result<usize> {
    // An item that wrapped would be redrawn over its neighbours.
    let room = usize::from(Term::stderr().size().1).saturating_sub(3).max(1);
    let items: Vec<_> = items
        .iter()
        .map(|item| console::truncate_str(&clean(item), room, "…").into_owned())
        .collect();
    prompted(|| {
        Select::new()
            .with_prompt(question)
            .items(&items)
            .default(0)
            .max_length(LINES_AT_ONCE)
            .interact_opt()
    })
}

pub fn text(question: &str) -> Result<String> {
    prompted(|| Input::new().with_prompt(question).interact_text().map(Some))
}

/// The same, where Enter alone gives `usual`, which may be empty.
pub fn text_or(question: &str, usual: &str) -> Result<String> {
    let input = Input::new().with_prompt(question).default(clean(usual));
    prompted(|| input.show_default(!usual.is_empty()).interact_text().map(Some))
}

/// What was typed, else the answer to `question`, else an error that says to pass `flag`.
pub fn required(
    global: &Global,
    typed: Option<&String>,
    question: &str,
    flag: &str,
) -> Result<String> {
    match typed {
        Some(typed) => Ok(typed.clone()),
        None if global.asks() => text(question),
        None => Err(Error::usage(format!("{flag} is missing")).hint(format!("pass {flag}"))),
    }
}

/// Whether a command may take the only change that fits without its being named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WhenToGuess {
    Freely,
    OnATerminal,
}

/// The change that was named, or the one among `candidates` that is meant.
pub fn change(
    global: &Global,
    world: &World,
    typed: Option<&str>,
    candidates: Vec<Arc<Change>>,
    guess: WhenToGuess,
) -> Result<Arc<Change>> {
    let line = |change: &Arc<Change>| {
        format!("{}  {}", change.id.short(), summary::in_full(world, change.action()))
    };
    // The one that cannot be read may be the one that is meant.
    if let (None, [], Some((_, error))) =
        (typed, &candidates[..], world.damaged_changes().pop_first())
    {
        return Err(error);
    }
    match (typed, &candidates[..]) {
        (Some(typed), _) => world.resolve(typed),
        (None, []) => Err(Error::usage("no change is named, and none under way fits")
            .hint("`ringctl status` lists them")),
        (None, [only]) if guess == WhenToGuess::Freely || global.asks() => Ok(only.clone()),
        (None, _) if global.asks() => {
            let chosen = choose("Which change", &candidates.iter().map(line).collect::<Vec<_>>())?;
            Ok(candidates[chosen].clone())
        }
        (None, _) => Err(candidates
            .iter()
            .take(10)
            .fold(Error::usage("name the change"), |error, change| error.hint(line(change)))),
    }
}

/// The changes under way that fit; all of them if none does, so that the refusal can say why.
pub fn fitting(world: &World, fits: impl Fn(&Change) -> bool) -> Vec<Arc<Change>> {
    let (fit, others): (Vec<_>, Vec<_>) =
        world.queue().into_iter().cloned().partition(|change| fits(change));
    if fit.is_empty() { others } else { fit }
}

/// The cell that was named, or one chosen from those that fit.
pub fn cell(
    global: &Global,
    world: &World,
    typed: Option<&str>,
    fits: impl Fn(&Target) -> bool,
) -> Result<CellName> {
    if let Some(typed) = typed {
        return Ok(world.fleet.cell(typed)?.name.cell.clone());
    }
    let cells: Vec<_> = world
        .fleet
        .cells()
        .filter(|target| fits(target))
        .map(|target| target.name.cell.to_string())
        .collect();
    match &cells[..] {
        [] => {
            Err(Error::usage("no cell is named, and none fits").hint("`ringctl cells` lists them"))
        }
        _ if global.asks() => {
            let cells = narrowed(&cells, "cell")?;
            Ok(cells[choose("Which cell", &cells)?].as_str().into())
        }
        _ => Err(Error::usage("name the cell").hint(format!("one of {}", names(&cells)))),
    }
}

/// The apps that were named, in order and each once.
pub fn apps(world: &World, typed: &[String]) -> Result<Vec<AppName>> {
    let apps = typed.iter().map(|app| world.fleet.app(app).cloned());
    Ok(apps.collect::<Result<BTreeSet<_>>>()?.into_iter().collect())
}

/// One of the apps that fit, chosen from a list.
pub fn app(fitting: &[AppName]) -> Result<AppName> {
    let apps = narrowed(&fitting.iter().map(ToString::to_string).collect::<Vec<_>>(), "app")?;
    Ok(apps[choose("Which app", &apps)?].as_str().into())
}

fn narrowed(all: &[String], noun: &str) -> Result<Vec<String>> {
    let mut fit = all.to_vec();
    while fit.is_empty() || fit.len() > LONGEST_LIST {
        let part = text(&format!("{} fit. Part of its name", count(fit.len(), noun)))?;
        fit = all.iter().filter(|name| name.contains(part.trim())).cloned().collect();
    }
    Ok(fit)
}

/// The position of the ring that was named, or of one chosen from a list.
pub fn ring(global: &Global, world: &World, typed: Option<&str>, question: &str) -> Result<usize> {
    let rings = &world.config.rings;
    let line = |ring: usize| {
        let cells = world.fleet.cells().filter(|target| target.ring == ring).count();
        format!("{}  ({})", rings[ring].name, count(cells, "cell"))
    };
    match typed {
        Some(typed) => world.config.ring(typed),
        None if global.asks() => choose(question, &(0..rings.len()).map(line).collect::<Vec<_>>()),
        None => Err(Error::usage("--ring is missing")
            .hint(format!("name one, as in --ring {}", quote(&rings[0].name)))),
    }
}
