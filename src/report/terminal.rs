//! The one place that prints. Results go to stdout; progress, prompts and warnings to stderr.

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use clap::ColorChoice;
use console::{Term, style};
use indicatif::MultiProgress;
use serde::Serialize;

use super::words::{clean, wrap};
use crate::error::{Error, Result};
use crate::fleet::secrets;

static VERBOSITY: AtomicU8 = AtomicU8::new(Verbosity::Normal as u8);
static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
/// Set in a fleet that has secrets: the one file whose lines errors may quote.
static QUOTABLE: OnceLock<String> = OnceLock::new();
/// The progress bars, which every other line must be printed above.
pub(super) static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// How much goes to stderr.
#[derive(Clone, Copy)]
pub enum Verbosity {
    Silent,
    Normal,
    Verbose,
}

pub fn set_verbosity(verbosity: Verbosity) {
    VERBOSITY.store(verbosity as u8, Ordering::Relaxed);
}

/// From now on errors quote no other file, as it may hold a secret.
pub fn quote_only(config_file: &str) {
    QUOTABLE.get_or_init(|| config_file.to_owned());
}

pub fn is_verbose() -> bool {
    VERBOSITY.load(Ordering::Relaxed) == Verbosity::Verbose as u8
}

/// Left to itself, each stream has colour when it is a terminal and `NO_COLOR` is not set.
pub fn set_colour(choice: ColorChoice) {
    let refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    if choice != ColorChoice::Auto || refused {
        console::set_colors_enabled(choice == ColorChoice::Always);
        console::set_colors_enabled_stderr(choice == ColorChoice::Always);
    }
}

/// Whether there is a person to ask.
pub fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// The terminal's width, or 80 in a pipe.
pub fn width() -> usize {
    columns(&Term::stdout()).unwrap_or(80)
}

fn columns(stream: &Term) -> Option<usize> {
    stream.size_checked().map(|(_, columns)| usize::from(columns).max(40))
}

/// On a terminal, long lines break between words. In a pipe they stay whole, for grep.
pub fn fitted(text: &str, stream: &Term) -> String {
    let Some(width) = columns(stream) else { return text.to_owned() };
    text.split('\n').map(|line| wrap(line, width)).collect::<Vec<_>>().join("\n")
}

/// Prints a result. A reader that has gone away is no error.
pub fn out(text: &str) -> Result<()> {
    match std::io::stdout().lock().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::external(format!("cannot print: {cause}")))
        }
        _ => Ok(()),
    }
}

pub fn json(value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value)
        .map_err(|cause| Error::external(format!("cannot print: {cause}")))?;
    out(&(text + "\n"))
}

/// A line for the person, not for a script.
pub fn note(text: &str) {
    say(&fitted(text, &Term::stderr()));
}

fn say(text: &str) {
    if VERBOSITY.load(Ordering::Relaxed) == Verbosity::Silent as u8 {
        return;
    }
    let text = if console::colors_enabled_stderr() {
        text.into()
    } else {
        console::strip_ansi_codes(text)
    };
    BARS.suspend(|| writeln!(std::io::stderr().lock(), "{}", text.trim_end()).ok());
}

/// A line for `-v`.
pub fn detail(text: &str) {
    if is_verbose() {
        note(&style(clean(text)).for_stderr().dim().to_string());
    }
}

pub fn warn(warning: &Error) {
    say(&diagnostic(
        warning,
        Level::WARNING,
        &style("warning").for_stderr().yellow().bold().to_string(),
    ));
}

/// An engine that has said very much starts to repeat itself, rather than grow.
fn is_news(text: String) -> bool {
    const MOST_REMEMBERED: usize = 20_000;
    let mut said = WARNED.lock().unwrap_or_else(PoisonError::into_inner);
    if said.len() >= MOST_REMEMBERED {
        said.clear();
    }
    said.insert(text)
}

pub fn note_once(text: &str) {
    if is_news(text.to_owned()) {
        note(&clean(text));
    }
}

pub fn warn_once(warning: &Error) {
    if is_news(warning.to_string()) {
        warn(warning);
    }
}

pub fn error(error: &Error) {
    say(&diagnostic(error, Level::ERROR, &style("error").for_stderr().red().bold().to_string()));
}

fn diagnostic(error: &Error, level: Level<'_>, label: &str) -> String {
    let error = match (&error.location, QUOTABLE.get()) {
        (Some(at), Some(quotable)) if at.file != *quotable => &secrets::unquoted(error.clone()),
        _ => error,
    };
    let message = error.message.lines().map(clean).collect::<Vec<_>>().join("\n");
    let mut text = match &error.location {
        None => fitted(&format!("{label}: {message}"), &Term::stderr()),
        Some(at) => {
            let source = Snippet::source(&at.text).line_start(at.line).path(&at.file);
            let report = level
                .primary_title(&message)
                .element(source.annotation(AnnotationKind::Primary.span(at.span.clone())));
            let renderer = if console::colors_enabled_stderr() {
                Renderer::styled()
            } else {
                Renderer::plain()
            };
            renderer.term_width(width()).render(&[report])
        }
    };
    for hint in error.hint_texts() {
        let line = format!("\n  {}: {}", style("hint").for_stderr().cyan(), clean(&hint));
        text.push_str(&fitted(&line, &Term::stderr()));
    }
    text
}
