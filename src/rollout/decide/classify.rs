//! Tells a new update's kind, and refuses one that is both a deployment and a config change.

use crate::document::{Edit, Edits};
use crate::error::{Error, Hint, Result};
use crate::request::update_command;
use crate::rollout::cell::kind::{in_file, sorted};
use crate::rollout::cell::parts;
use crate::rollout::summary;
use crate::state::{Intent, Kind, Part, Update, World};

/// The kind of a new update. One that is both is refused, with the command for each part.
pub fn classify(world: &World, intent: &Intent, update: &Update) -> Result<Kind> {
    let all = sorted(world, update);
    let first = |kind: Kind| {
        let (_, field, _) = all.iter().find(|item| item.0 == kind)?;
        Some(match field.place.is_value() {
            true => in_file(&field.place, &field.file),
            false => format!("`{}`", field.file.name().unwrap_or("the model")),
        })
    };
    let (deployed, configured) = match [Kind::Deployment, Kind::Config].map(first) {
        [Some(deployed), Some(configured)] => (deployed, configured),
        [Some(_), None] => return Ok(Kind::Deployment),
        [None, _] => return Ok(Kind::Config),
    };
    let error = Error::refused(format!(
        "one change cannot mix a deployment ({deployed}) with a config change ({configured})"
    ));
    if update.parts.iter().any(|part| part.is_from_a_commit()) {
        return Err(error.hint("split the commit in two; --after makes one follow the other"));
    }
    let commands = [Kind::Deployment, Kind::Config].map(|kind| {
        let is_of_it =
            |edit: &Edit| all.iter().any(|item| item.0 == kind && std::ptr::eq(item.2, edit));
        let parts = Part::narrow(&update.parts, |_, edit| is_of_it(edit)).into_iter().map(|part| {
            let list = part
                .edits
                .list
                .iter()
                .map(|edit| summary::masked(&world.config, &part.edits, edit));
            Part {
                edits: Edits { list: list.collect(), ..part.edits.clone() },
                ..Part::clone(&part)
            }
        });
        let parts: Vec<_> = parts.collect();
        let rings: Option<Vec<_>> = parts.iter().map(|part| parts::ring_of(world, part)).collect();
        let innermost =
            rings.and_then(|all| all.into_iter().min()).map(|item| world.config.ring_name(item));
        let own = Update {
            ring: innermost.unwrap_or(&update.ring).clone(),
            parts: parts.into_iter().collect(),
            ..update.clone()
        };
        // One key would make the second command return the first one's change.
        let key = intent.key.as_ref().map(|key| format!("{key}-{kind}"));
        update_command(&Intent { key, ..intent.clone() }, &own)
    });
    Err(match commands {
        [Some(one), Some(other)] => {
            error.hints([one, other].map(|line| Hint::Command { purpose: String::new(), line }))
        }
        _ => error
            .hint("copy the deployment fields in one change with --copy, and the rest in another"),
    })
}
