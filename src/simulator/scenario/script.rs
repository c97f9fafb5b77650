//! What has happened to an engine, as the text of a scenario.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::{Captures, Regex};

use super::requests;
use crate::fleet::files::Bytes;
use crate::state::{ChangeId, Intent};

enum Line {
    Text(String),
    /// Spelt out only if the script is printed, as that is slow.
    Request(Box<Intent>),
    File(String, Bytes),
    /// It holds an id that is not yet on main, and must keep it.
    Verbatim(String),
}

pub struct Script {
    lines: Vec<Line>,
    /// The time of the last command.
    now: Timestamp,
    /// In a script, `#1` stands for the first of these.
    ids: Vec<ChangeId>,
}

pub fn escaped(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\n', r"\n")
}

impl Script {
    pub fn new(config: &str, files: &BTreeMap<String, Bytes>) -> Self {
        let config = config.lines().map(|line| Line::Text(format!("| {line}")));
        let files = files.iter().map(|(path, bytes)| Line::File(path.clone(), bytes.clone()));
        Self { lines: config.chain(files).collect(), now: Timestamp::UNIX_EPOCH, ids: Vec::new() }
    }

    pub fn comment(&mut self, text: impl Display) {
        self.lines.push(Line::Text(format!("# {text}")));
    }

    pub fn command(&mut self, now: Timestamp, line: impl Display) {
        self.let_time_pass(now);
        self.lines.push(Line::Text(line.to_string()));
    }

    pub fn verbatim(&mut self, now: Timestamp, line: String) {
        self.let_time_pass(now);
        self.lines.push(Line::Verbatim(line));
    }

    pub fn request(&mut self, now: Timestamp, intent: Intent) {
        self.let_time_pass(now);
        self.lines.push(Line::Request(Box::new(intent)));
    }

    /// What the last command has brought about.
    pub fn effect(&mut self, text: impl Display) {
        self.lines.push(Line::Text(format!("  {text}")));
    }

    fn let_time_pass(&mut self, now: Timestamp) {
        let passed = now.duration_since(std::mem::replace(&mut self.now, now));
        if !passed.is_zero() {
            self.lines.push(Line::Text(format!("wait {passed:#}")));
        }
    }

    /// Gives each change that is new the next number.
    pub fn number<'a>(&mut self, ids: impl IntoIterator<Item = &'a ChangeId>) {
        for id in ids {
            if !self.ids.contains(id) {
                self.ids.push(id.clone());
            }
        }
    }

    /// The line with ids in place of numbers.
    pub fn with_ids(&self, line: &str) -> String {
        let id = |number: &Captures| {
            let id = self.ids.get(number[1].parse::<usize>().unwrap().wrapping_sub(1));
            id.map_or(number[0].to_owned(), ChangeId::to_string)
        };
        NUMBER.replace_all(line, id).into_owned()
    }

    /// Takes out the effects, and drops all else.
    pub fn take_effects(&mut self) -> Vec<String> {
        let lines = std::mem::take(&mut self.lines);
        let each =
            lines.iter().filter(|line| matches!(line, Line::Text(text) if text.starts_with("  ")));
        each.map(|line| self.spelt(line)).collect()
    }

    pub fn text(&self) -> String {
        self.lines.iter().map(|line| self.spelt(line) + "\n").collect()
    }

    fn spelt(&self, line: &Line) -> String {
        let text = match line {
            Line::Text(text) => text.clone(),
            Line::Request(intent) => format!("$ {}", requests::spell(intent)),
            Line::File(path, bytes) => return format!("file {path} = {}", escaped(bytes)),
            Line::Verbatim(text) => return text.clone(),
        };
        let number = |word: &Captures| {
            let is_it = |id: &ChangeId| **id == word[0] || *id.short() == word[0];
            self.ids.iter().position(is_it).map_or(word[0].to_owned(), |at| format!("#{}", at + 1))
        };
        WORD.replace_all(&text, number).into_owned()
    }
}

static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new("#([0-9]+)").unwrap());
/// A whole id, or what could be the last part of one.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[0-9]{8}-[a-z0-9-]+|[a-z0-9]+").unwrap());
