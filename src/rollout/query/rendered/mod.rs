//! What `render` shows of a change: whom to render, with what words, and how the outputs differ.

pub mod hunks;

use std::collections::BTreeSet;

use serde_json::json;

pub use self::hunks::Hunk;
use crate::config::template::TemplatePart;
use crate::error::{Error, Result};
use crate::fleet::files::folder_of;
use crate::fleet::owners::Owner;
use crate::fleet::{Fleet, TargetId, kubernetes_secrets};
use crate::health::fill::{Invocation, Scope};
use crate::mask::{MASK, Mask};
use crate::state::World;

/// What a change does to what one target would deploy.
#[derive(Clone, Debug)]
pub struct Rendered {
    pub target: TargetId,
    pub ring: usize,
    pub difference: Difference,
}

#[derive(Clone, Debug)]
pub enum Difference {
    /// With its secrets masked. It is empty if nothing differs.
    Lines(Vec<Hunk>),
    /// The render failed before, and works after.
    Mended,
    /// It failed before too, or could not be run at all.
    Unknown(String),
    /// It fails only with the change.
    Broken(String),
}

/// What one run of the command has given.
pub enum Output {
    /// The target does not exist on this side of the change.
    Absent,
    Printed(String),
    Failed {
        ending: String,
        stderr: String,
    },
    NotRun(Error),
}

impl Output {
    fn printed(&self) -> &str {
        if let Self::Printed(text) = self { text } else { "" }
    }
}

/// The targets that own or read any of the paths.
pub fn concerned(fleet: &Fleet, paths: &[&str]) -> BTreeSet<TargetId> {
    let (mut targets, mut readers) = (BTreeSet::new(), Vec::new());
    for path in paths {
        match fleet.owner(path) {
            Ok(Owner::Model(target) | Owner::File(target, _)) => drop(targets.insert(target)),
            Ok(Owner::Shared(other)) => readers.push(other),
            Ok(Owner::Nobody) | Err(_) => {}
        }
    }
    readers.dedup_by(|a, b| (&a.app, &a.rings) == (&b.app, &b.rings));
    let reading = fleet.targets().filter(|target| readers.iter().any(|other| other.has(target)));
    targets.extend(reading.map(|target| target.name.clone()));
    targets
}

/// The target's command. `None` if it is not deployed from this world's files.
pub fn invocation(world: &World, target: &TargetId) -> Option<Result<Invocation>> {
    let (fleet, config) = (&world.fleet, &world.config);
    let target =
        fleet.get(target).filter(|other| other.file.iter().all(|file| file.path == file.home))?;
    let templates: Vec<_> =
        config.render(target.app()).iter().map(|argument| argument.0.clone()).collect();
    let mut variables =
        templates.iter().flat_map(|template| template.parts()).filter_map(|part| match part {
            TemplatePart::Variable(variable) => Some(variable.name.as_str()),
            TemplatePart::Text(_) => None,
        });
    if target.file.is_none() && variables.any(|name| matches!(name, "dir" | "file")) {
        return Some(Err(Error::refused("it has no model, and so no {{ dir }} or {{ file }}")));
    }
    let file = target.path().unwrap_or_default();
    let facts = json!({
        "cell": target.name.cell,
        "app": target.app(),
        "ring": config.ring_name(target.ring),
        "dir": Some(folder_of(file)).filter(|item| !item.is_empty()).unwrap_or("."),
        "file": file,
    });
    let model = fleet.document(fleet.nearest_model(target));
    Some(model.and_then(|model| Scope { facts, model: &model }.invocation(&templates)))
}

/// `mask` has the fleet's own secrets. Those of Kubernetes Secrets are found in the outputs.
pub fn compare(before: &Output, after: &Output, mask: &Mask) -> Difference {
    let (old, new) = (before.printed(), after.printed());
    let hidden = kubernetes_secrets::without_secrets(old, new);
    let masked = |text: &str| hidden.mask.text(&mask.text(text));
    // Only stderr is shown: what a render prints before it fails may be half of a Secret.
    let failure = |ending: &str, stderr: &str| match kubernetes_secrets::has_a_secret(stderr) {
        true => format!("{ending}\n{MASK}"),
        false => format!("{ending}\n{}", masked(stderr)),
    };
    match (before, after) {
        (Output::Printed(_), Output::NotRun(error)) => Difference::Broken(masked(&error.message)),
        (_, Output::NotRun(error)) => Difference::Unknown(masked(&error.message)),
        (Output::Printed(_) | Output::Absent, Output::Failed { ending, stderr }) => {
            Difference::Broken(failure(ending, stderr))
        }
        (_, Output::Failed { ending, stderr })
        | (Output::Failed { ending, stderr }, Output::Absent) => {
            Difference::Unknown(failure(&format!("{ending}, before this change too"), stderr))
        }
        (Output::NotRun(error), Output::Absent) => Difference::Unknown(masked(&error.message)),
        (Output::Failed { .. } | Output::NotRun(_), Output::Printed(_)) => Difference::Mended,
        // All that differs was withheld, which must not read as no difference.
        _ if hidden.before == hidden.after && old != new => Difference::Lines(vec![Hunk {
            kind: "Secret".into(),
            name: String::new(),
            place: String::new(),
            lines: vec![format!("-{MASK}"), format!("+{MASK} (changed)")],
        }]),
        _ => Difference::Lines(hunks::between(&hidden.before, &hidden.after, &masked)),
    }
}
