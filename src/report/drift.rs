//! Cells that differ from what was rolled out, each with the command that mends it.

use console::style;
use serde::Serialize;

use super::words::clean;
use crate::config::Config;
use crate::document::Source;
use crate::fleet::secrets::{MASK, is_secret};
use crate::request::quote;
use crate::rollout::drift::{Cause, Drift};
use crate::state::ChangeId;

#[derive(Serialize)]
pub struct DriftReport {
    drift: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    cell: String,
    ring: String,
    file: Option<String>,
    path: String,
    /// Null is absent.
    found: Option<String>,
    wanted: Option<String>,
    change: String,
    cause: Cause,
    command: String,
}

impl DriftReport {
    pub fn new(config: &Config, drifts: &[Drift]) -> Self {
        let lines = drifts.iter().map(|drift| {
            let secret = is_secret(config, &drift.field.place);
            let shown =
                |value: Option<String>| value.map(|value| if secret { MASK.into() } else { value });
            Line {
                cell: drift.cell.to_string(),
                ring: config.ring_name(drift.ring).to_string(),
                file: drift.field.file.clone(),
                path: drift.field.place.path.to_string(),
                found: shown(drift.found.clone()),
                wanted: shown(drift.wanted.as_ref().map(Source::show)),
                change: drift.change.to_string(),
                cause: drift.cause,
                command: command(drift, secret),
            }
        });
        Self { drift: lines.collect() }
    }

    pub fn text(&self) -> String {
        if self.drift.is_empty() {
            return "no drift: every cell holds what was rolled out to its ring\n".into();
        }
        let lines = self.drift.iter().map(|line| {
            let value = |value: &Option<String>| value.clone().unwrap_or("(absent)".into());
            let short = ChangeId::short_of(&line.change);
            let how = if line.cause == Cause::Edited { "edited since" } else { "it never had" };
            let what = format!(
                "{} is {}, not {}; {how} {short}",
                line.path,
                value(&line.found),
                value(&line.wanted)
            );
            format!(
                "{} (ring {}): {}\n  {} {}\n",
                style(clean(&line.cell)).bold(),
                clean(&line.ring),
                clean(&what),
                style("→").dim(),
                clean(&line.command)
            )
        });
        lines.collect()
    }
}

fn command(drift: &Drift, secret: bool) -> String {
    let place = &drift.field.place;
    let mut words =
        vec!["ringctl".to_owned(), "update".into(), "--cell".into(), drift.cell.to_string()];
    words.extend(drift.field.file.iter().flat_map(|file| ["--file".into(), file.clone()]));
    words.extend(place.doc.iter().flat_map(|doc| ["--doc".into(), doc.to_string()]));
    let path = place.path.to_string();
    match &drift.wanted {
        None => words.extend(["--unset".into(), path]),
        Some(wanted) => {
            let (value, shown) = (wanted.value(), wanted.show());
            let plain = value.as_str().is_some_and(|text| text == shown);
            words.extend(drift.found.is_none().then(|| "--create".into()));
            // A value typed bare takes the type of the one that it replaces, which may have drifted too.
            let evident = serde_json::from_str::<serde_json::Value>(&shown).is_err()
                && drift
                    .found
                    .as_ref()
                    .is_none_or(|found| serde_json::from_str::<serde_json::Value>(found).is_err());
            words.extend(
                (!plain || !evident).then(|| if plain { "--string" } else { "--json" }.to_owned()),
            );
            let value = if secret {
                "VALUE".into()
            } else if plain || !value.is_string() {
                shown
            } else {
                value.to_string()
            };
            words.extend(match place.item {
                Some(_) => Some("--append".to_owned()),
                None => value.starts_with('-').then(|| "--".to_owned()),
            });
            words.extend([path, value]);
        }
    }
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}
