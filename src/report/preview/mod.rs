//! What a change does, ring by ring.

mod entries;

use console::style;
use jiff::Timestamp;
use serde::Serialize;

use self::entries::{entries, mark_the_odd};
use super::diff::secrets_of;
use super::forecast::ForecastReport;
use super::words::{cells, clean};
use crate::config::Config;
use crate::document::Source;
use crate::error::{Error, Result};
use crate::fleet::secrets::{MASK, is_secret, without_source};
use crate::mask::Mask;
use crate::rollout::perform::Performed;
use crate::rollout::preview::Preview;
use crate::rollout::summary;
use crate::rollout::task::{Operation, Pace};
use crate::state::{Action, FileWrite, Kind, World};
use crate::words::count;

/// A ring with more entries than this shows only its largest, unless `-v` is given.
const MOST_ENTRIES: usize = 20;

#[derive(Serialize)]
pub struct PreviewReport {
    pub id: String,
    pub summary: String,
    pub kind: Kind,
    pub valid: bool,
    /// How many cells it changes.
    pub cells: usize,
    pub notices: Vec<String>,
    /// For a restore: what was mended in quarantine.
    pub repairs: Vec<EditReport>,
    pub rings: Vec<RingPreview>,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
    pub forecast: Option<ForecastReport>,
    #[serde(skip)]
    headline: String,
}

#[derive(Serialize)]
pub struct RingPreview {
    pub ring: String,
    /// Null while the ring is not open to the change.
    pub max_tier: Option<u8>,
    pub entries: Vec<EntryReport>,
}

#[derive(Serialize)]
pub struct EntryReport {
    pub cells: Vec<String>,
    pub edits: Vec<EditReport>,
    /// What happens besides the edits, or why nothing does.
    pub note: Option<String>,
    /// Most cells of the change get something else.
    pub odd: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct EditReport {
    pub file: Option<String>,
    pub path: String,
    /// Null is absent.
    pub before: Option<String>,
    pub after: Option<String>,
}

impl EditReport {
    fn new(config: &Config, wrote: &FileWrite) -> Self {
        let write = &wrote.write;
        let secret = is_secret(config, &wrote.write.place);
        let before = write.before.as_ref().map(Source::show);
        let after = write.after.as_ref().map(Source::show);
        // Only its type changes, which its spelling shows.
        let retyped = before == after && write.changes();
        let shown = |source: &Option<Source>, shown: Option<String>| match source {
            Some(_) if secret => Some(MASK.to_owned()),
            Some(source) if retyped || shown.as_deref() == Some("") => {
                Some(source.value().to_string())
            }
            _ => shown,
        };
        let path = write.place.path.to_string();
        Self {
            file: wrote.file.clone(),
            path,
            before: shown(&write.before, before),
            after: shown(&write.after, after),
        }
    }

    pub fn line(&self) -> String {
        let value = |value: &Option<String>| {
            console::truncate_str(value.as_deref().unwrap_or("(absent)"), 200, "…").into_owned()
        };
        let file = self.file.as_ref().map_or(String::new(), |file| format!("{file}: "));
        clean(&format!("{file}{}: {} → {}", self.path, value(&self.before), value(&self.after)))
    }
}

impl PreviewReport {
    /// A forecast is made only of a valid change.
    pub fn new(world: &World, preview: &Preview, now: Timestamp) -> Result<Self> {
        let (config, change) = (&world.config, &preview.change);
        let reach = change.reach(config)?;
        let forecast =
            preview.errors.is_empty().then(|| preview.forecast(world, now)).transpose()?;
        let mut rings: Vec<_> = (config.rings.iter().enumerate())
            .map(|(position, ring)| {
                let max_tier = reach.get(&position).map(|tier| tier.get());
                RingPreview {
                    ring: ring.name.to_string(),
                    max_tier,
                    entries: entries(config, preview, position),
                }
            })
            .filter(|ring| !ring.entries.is_empty())
            .collect();
        // A patch can copy or move a secret to a field that is none.
        let files = preview.work.iter().flat_map(|done| &done.files);
        let mask = Mask::new(files.flat_map(|file| secrets_of(config, file)));
        let edits =
            rings.iter_mut().flat_map(|ring| &mut ring.entries).flat_map(|own| &mut own.edits);
        for value in edits.flat_map(|edit| edit.before.iter_mut().chain(&mut edit.after)) {
            *value = mask.text(value);
        }
        // A note names an item of a list by its value.
        for note in
            rings.iter_mut().flat_map(|ring| &mut ring.entries).flat_map(|own| &mut own.note)
        {
            *note = mask.text(note);
        }
        if preview.pace == Pace::AtOnce {
            rings.reverse();
        }
        if preview.pace != Pace::OneByOne {
            mark_the_odd(&mut rings);
        }
        let mut changed: Vec<_> = preview
            .work
            .iter()
            .filter(|done| done.changes_files())
            .map(|done| &done.task.cell.name)
            .collect();
        changed.dedup();
        let shown = |error: &Error| without_source(config, error.clone()).to_string();
        Ok(Self {
            id: change.id.to_string(),
            summary: summary::of(config, change.action()),
            kind: preview.kind,
            valid: preview.errors.is_empty(),
            cells: changed.len(),
            headline: headline(preview, changed.len()),
            notices: preview.notices.clone(),
            repairs: preview.repairs.iter().map(|repair| EditReport::new(config, repair)).collect(),
            rings,
            warnings: preview.warnings.iter().map(shown).collect(),
            errors: preview.errors.iter().map(shown).collect(),
            forecast: forecast.map(|forecast| ForecastReport::new(world, change, &forecast, now)),
        })
    }

    /// Such as `a deployment that edits 12 cells`.
    pub fn headline(&self) -> &str {
        &self.headline
    }

    pub fn text(&self, now: Timestamp) -> String {
        let mut text = String::new();
        text.extend(
            self.notices
                .iter()
                .map(|notice| format!("{}: {}\n", style("note").yellow().bold(), clean(notice))),
        );
        text.push_str(&format!("{}: {}\n", style(&self.summary).bold(), self.headline()));
        if !self.repairs.is_empty() {
            text.push_str("\nrepairs made in quarantine\n");
            text.extend(self.repairs.iter().map(|repair| format!("    {}\n", repair.line())));
        }
        for ring in &self.rings {
            text.push_str(&format!(
                "\n{}{}\n",
                style(format!("ring {}", clean(&ring.ring))).bold(),
                ring.reach()
            ));
            let (shown, rest) = ring.shown();
            for entry in shown {
                let who = if entry.cells.len() == 1 {
                    cells(&entry.cells)
                } else {
                    format!("{}: {}", count(entry.cells.len(), "cell"), cells(&entry.cells))
                };
                let note =
                    entry.note.as_ref().map_or(String::new(), |note| format!(" ({})", clean(note)));
                let line = if entry.odd {
                    style(format!("! {who}{note}")).yellow()
                } else {
                    style(format!("  {who}{note}"))
                };
                text.push_str(&format!("{line}\n"));
                text.extend(entry.edits.iter().map(|edit| format!("    {}\n", edit.line())));
            }
            text.extend(rest.map(|rest| format!("  {rest}; -v shows them\n")));
        }
        let forecast = self.forecast.as_ref().filter(|forecast| !forecast.is_empty());
        text.extend(forecast.map(|forecast| format!("\n{}", forecast.text(now))));
        text
    }
}

impl RingPreview {
    pub fn reach(&self) -> String {
        match self.max_tier {
            Some(100) => String::new(),
            Some(tier) => format!(", up to tier {tier} until promoted"),
            None => ", once promoted".into(),
        }
    }

    /// The entries to show, and words for the rest.
    pub fn shown(&self) -> (&[EntryReport], Option<String>) {
        let most = if super::terminal::is_verbose() { usize::MAX } else { MOST_ENTRIES };
        let (shown, rest) = self.entries.split_at(self.entries.len().min(most));
        let cells = rest.iter().map(|entry| entry.cells.len()).sum();
        (shown, (cells > 0).then(|| format!("and other edits to {}", count(cells, "more cell"))))
    }
}

fn a_change_of(kind: Kind) -> &'static str {
    if kind == Kind::Deployment { "a deployment" } else { "a config change" }
}

fn headline(preview: &Preview, edited: usize) -> String {
    let is_replay = |done: &&Performed| matches!(done.task.operation, Operation::Replay(_));
    match (preview.change.action(), preview.work.iter().filter(is_replay).count()) {
        (Action::Restore { .. } | Action::MoveCell { .. }, 0) => "it has missed no change".into(),
        (Action::Restore { .. } | Action::MoveCell { .. }, missed) => {
            format!("it catches up on {}", count(missed, "missed change"))
        }
        (Action::Reconcile { .. }, _) => "it edits no model".into(),
        (Action::AddCell { .. }, _) => "it adds a model".into(),
        (Action::RemoveCell { .. }, _) => "it removes a model".into(),
        _ => format!("{} that edits {}", a_change_of(preview.kind), count(edited, "cell")),
    }
}
