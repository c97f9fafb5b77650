//! Requests spelt as commands, for hints that can be pasted.

use std::sync::Arc;

use crate::document::Typing;
use crate::error::CommandLine;
use crate::state::{Intent, Part, Priority, Update};

/// A word as a shell, or a comment, would need it typed.
pub fn quote(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| format!("{word:?}"), Into::into)
}

/// The command that asks for `update`, with all that `intent` says about when and why.
/// `None` when no command can, as what it holds was looked up.
pub fn update_command(intent: &Intent, update: &Update) -> Option<CommandLine> {
    let first = update.parts.first()?;
    let edits = &first.edits;
    let is_typed = |part: &Arc<Part>| {
        part.app.is_none() && part.edits.rewrite().is_none() && part.edits.typing == edits.typing
    };
    update.parts.iter().all(is_typed).then_some(())?;
    let is_one_file = update.parts.iter().all(|part| part.file == first.file);
    let is_one_doc = update.parts.iter().all(|part| part.edits.doc == edits.doc);
    let priority = Some(intent.priority).filter(|priority| *priority != Priority::default());
    let valued = [
        ("--ring", Some(update.ring.to_string())),
        ("--through", update.through.as_ref().map(ToString::to_string)),
        ("--max-tier", update.max_tier.map(|tier| tier.to_string())),
        ("--tag", update.tag.clone()),
        ("--from", update.from.clone()),
        ("--file", first.file.name().filter(|_| is_one_file).map(Into::into)),
        ("--doc", edits.doc.as_ref().filter(|_| is_one_doc).map(ToString::to_string)),
        ("--priority", priority.map(|priority| priority.to_string())),
        ("--after", intent.after.as_ref().map(ToString::to_string)),
        ("--start", intent.start.map(|start| format!("{start:.0}"))),
        ("--key", intent.key.clone()),
        ("--override-freeze", intent.override_freeze.clone()),
        ("--message", intent.message.clone()),
    ];
    let cells = update.cells.iter().map(|cell| ("--cell", Some(cell.to_string())));
    let apps = update.apps.iter().map(|app| ("--app", Some(app.to_string())));
    let included = update.include.iter().map(|cell| ("--include", Some(cell.to_string())));
    let having = update.having.iter().map(|(path, is)| ("--where", Some(format!("{path}={is}"))));
    let switches = [
        ("--only", update.only),
        ("--create", edits.create),
        ("--if-present", edits.if_present),
        ("--string", edits.typing == Typing::String),
        ("--json", matches!(edits.typing, Typing::Json | Typing::Copied)),
    ];

    let mut words = Vec::new();
    for (name, value) in apps.chain(valued).chain(cells).chain(included).chain(having) {
        words.extend(value.map(|value| flag(name, &value)));
    }
    words.extend(switches.iter().filter(|(_, on)| *on).map(|(name, _)| (*name).to_owned()));
    // Given once, --doc would cover every edit.
    (is_one_doc || update.parts.iter().filter(|part| part.edits.doc.is_some()).count() > 1)
        .then_some(())?;
    for part in update.parts.iter() {
        words.extend(
            part.ring.as_deref().or(part.cell.as_deref()).map(|scope| flag("--for", scope)),
        );
        if !is_one_file {
            words.push(part.file.name().map_or("--model".into(), |name| flag("--file", name)));
        }
        words.extend(
            part.edits
                .doc
                .iter()
                .filter(|_| !is_one_doc)
                .map(|doc| flag("--doc", &doc.to_string())),
        );
        words.extend(part.edits.list.iter().flat_map(|edit| edit.args()).map(|word| quote(&word)));
    }
    Some(CommandLine::new("update", words.join(" ")))
}

/// A flag and its value, which stays a value even if it starts with a dash.
pub(super) fn flag(name: &str, value: &str) -> String {
    let value = value.replace(char::is_control, " ");
    let joint = if value.starts_with('-') { '=' } else { ' ' };
    format!("{name}{joint}{}", quote(&value))
}
