//! What a change does, ring by ring.

mod entries;
pub mod rendered;

use std::collections::{BTreeSet, HashMap};

use console::style;
use jiff::Timestamp;
use serde::Serialize;

use self::entries::{entries, mark_the_odd};
use self::rendered::RenderReport;
use super::apps::{AppsReport, at_most, cells_of, targets};
use super::diff::secrets_of;
use super::forecast::ForecastReport;
use super::words::clean;
use crate::config::AppName;
use crate::document::{Contents, Extent, Place, SourceText};
use crate::error::{Error, Result};
use crate::fleet::kubernetes_secrets::{has_a_secret, is_its_data};
use crate::fleet::secrets::{MASK, in_fleet, is_secret, without_source};
use crate::fleet::{CellName, FileRef, TargetId};
use crate::mask::Mask;
use crate::rollout::expand::apps;
use crate::rollout::query::previewed::Preview;
use crate::rollout::summary;
use crate::rollout::task::{Operation, Pace};
use crate::state::{Action, FileWrite, Kind, World};
use crate::words::count;

/// A ring with more entries than this shows only its largest, unless `-v` is given.
pub const MOST_ENTRIES: usize = 20;
/// The same for all the rings together, on a terminal, in a change to several apps.
const MOST_OF_SEVERAL_APPS: usize = 6;

#[derive(Serialize)]
pub struct PreviewReport {
    pub id: String,
    #[serde(flatten)]
    pub apps: AppsReport,
    pub summary: String,
    pub kind: Kind,
    pub valid: bool,
    /// How many cells it changes.
    pub cells: usize,
    pub notices: Vec<String>,
    /// For a restore: what was mended in quarantine.
    pub repairs: Vec<RepairReport>,
    pub rings: Vec<RingPreview>,
    /// What `render` shows, where the config has one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rendered: Vec<RenderReport>,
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
    /// Whether its entries are steps, whose order matters.
    #[serde(skip)]
    in_order: bool,
}

#[derive(Serialize)]
pub struct RepairReport {
    #[serde(skip_serializing_if = "Option::is_none")]
    app: Option<AppName>,
    #[serde(flatten)]
    edit: WriteReport,
}

impl RepairReport {
    pub fn line(&self) -> String {
        let app = self.app.as_ref().map_or(String::new(), |app| format!("{}: ", clean(app)));
        app + &self.edit.line()
    }
}

/// The entries of several apps that read the same, as the first of them and all their targets.
pub struct Alike<'a> {
    pub entry: &'a EntryReport,
    pub edits: Vec<WriteReport>,
    targets: Vec<TargetId>,
}

impl Alike<'_> {
    pub fn cells(&self) -> usize {
        cells_of(&self.targets).len()
    }

    pub fn names(&self) -> String {
        targets(&self.targets)
    }
}

#[derive(Serialize)]
pub struct EntryReport {
    pub cells: Vec<CellName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app: Option<AppName>,
    pub edits: Vec<WriteReport>,
    /// What happens besides the edits, or why nothing does.
    pub note: Option<String>,
    /// Most cells of the change get something else.
    pub odd: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct WriteReport {
    pub file: FileRef,
    /// Where `file` is, if it is a shared one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<String>,
    /// Which of the file's documents, if it has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doc: Option<String>,
    pub path: String,
    /// Null is absent.
    pub before: Option<String>,
    pub after: Option<String>,
}

impl WriteReport {
    /// A file that is copied over another shows as the fields that differ, where it has fields.
    fn each(world: &World, target: &TargetId, wrote: &FileWrite) -> Vec<Self> {
        let path =
            world.fleet.get(target).and_then(|other| world.fleet.path_of(other, &wrote.file).ok());
        let parsed = wrote
            .write
            .contents()
            .map(|contents| world.config.parse_file(path.as_ref()?, &contents?.bytes).ok());
        let fields = match parsed {
            [Some(old), Some(new)] if wrote.write.place == Place::file() => old.diff_by_item(&new),
            _ => Vec::new(),
        };
        let each = fields
            .into_iter()
            .map(|write| Self::new(world, target, &FileWrite::new(&wrote.file, write)));
        let each: Vec<_> = each.collect();
        if each.is_empty() { vec![Self::new(world, target, wrote)] } else { each }
    }

    fn new(world: &World, target: &TargetId, wrote: &FileWrite) -> Self {
        let (config, write) = (&world.config, &wrote.write);
        let target = world.fleet.get(target);
        let shared = target.and_then(|other| world.fleet.shared_file(other, &wrote.file));
        let is_in_a_secret = || {
            let path = world.fleet.path_of(target?, &wrote.file).ok()?;
            Some(has_a_secret(&String::from_utf8_lossy(&world.fleet.files.require(&path).ok()?)))
        };
        let secret = is_secret(config, &write.place)
            || (is_its_data(&write.place) && is_in_a_secret() == Some(true));
        let before = write.before.as_ref().map(SourceText::show);
        let after = write.after.as_ref().map(SourceText::show);
        // Only its type changes, which its spelling shows.
        let retyped = before == after && write.changes();
        let shown = |source: &Option<SourceText>, shown: Option<String>| match source {
            Some(source) if let Some(contents) = source.contents() => Some(size_of_file(contents)),
            Some(_) if secret || shown.as_deref().is_some_and(has_a_secret) => {
                Some(MASK.to_owned())
            }
            Some(source) if retyped || shown.as_deref() == Some("") => {
                Some(source.value().to_string())
            }
            _ => shown,
        };
        let path = match write.place.is_value() {
            true => write.place.path.to_string(),
            false => format!("({})", write.place),
        };
        let lines = if write.place.extent == Extent::Lines {
            lines_changed(write.contents())
        } else {
            None
        };
        Self {
            file: wrote.file.clone(),
            shared: shared.map(|(path, _)| path),
            doc: write.place.doc.as_ref().map(ToString::to_string),
            path,
            before: shown(&write.before, before),
            after: shown(&write.after, after).map(|item| item + &lines.unwrap_or_default()),
        }
    }

    /// What comes before the path: the file, unless it is the model, and the document.
    pub fn prefix(&self) -> String {
        let file = self.shared.as_deref().or(self.file.name()).map(|file| format!("{file}: "));
        file.into_iter().chain(self.doc.as_ref().map(|doc| format!("document {doc}: "))).collect()
    }

    pub fn line(&self) -> String {
        let value = |value: &Option<String>| {
            console::truncate_str(value.as_deref().unwrap_or("(absent)"), 200, "…").into_owned()
        };
        let file = self.prefix();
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
                    entries: entries(world, preview, position),
                    in_order: preview.pace == Pace::OneByOne,
                }
            })
            .filter(|ring| !ring.entries.is_empty())
            .collect();
        // A patch can copy or move a secret to a field that is none.
        let files = preview.work.iter().flat_map(|edit| &edit.files);
        let mut mask = Mask::new(files.flat_map(|file| secrets_of(config, file)));
        // A value that nobody typed may hold a secret from any file.
        let mut parts = change.action().update().into_iter().flat_map(|update| update.parts.iter());
        if parts.any(|part| part.is_from_a_commit() || part.edits.is_copy()) {
            mask.extend(in_fleet(config, &world.fleet));
        }
        let edits =
            rings.iter_mut().flat_map(|ring| &mut ring.entries).flat_map(|entry| &mut entry.edits);
        for value in edits.flat_map(|edit| edit.before.iter_mut().chain(&mut edit.after)) {
            *value = mask.text(value);
        }
        // A note names an item of a list by its value.
        for note in
            rings.iter_mut().flat_map(|ring| &mut ring.entries).flat_map(|entry| &mut entry.note)
        {
            *note = mask.text(note);
        }
        if preview.pace == Pace::AtOnce {
            rings.reverse();
        }
        if preview.pace != Pace::OneByOne {
            mark_the_odd(&mut rings);
        }
        let changed: Vec<_> = preview
            .work
            .iter()
            .filter(|edit| edit.changes_files())
            .map(|edit| &edit.task.target.name)
            .collect();
        let repairs = preview.repairs.iter().map(|(target, repair)| RepairReport {
            app: world.fleet.shown(&target.app),
            edit: match WriteReport::new(world, target, repair) {
                edit if repair.write.place.is_value() => edit,
                edit => WriteReport { before: Some("(as it was)".into()), ..edit },
            },
        });
        let shown = |error: &Error| without_source(config, error.clone()).to_string();
        Ok(Self {
            id: change.id.to_string(),
            summary: summary::in_full(world, change.action()),
            kind: preview.kind,
            valid: preview.errors.is_empty(),
            apps: AppsReport::new(&world.fleet, apps::of(world, change)),
            cells: cells_of(changed.iter().copied()).len(),
            headline: headline(preview, &changed),
            notices: preview.notices.clone(),
            repairs: repairs.collect(),
            rings,
            rendered: rendered::fold(world, &preview.rendered),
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
        let most = match self.apps.iter().count() {
            ..=1 => MOST_ENTRIES,
            _ => (MOST_OF_SEVERAL_APPS / self.rings.len().max(1)).max(3),
        };
        for ring in &self.rings {
            text.push_str(&format!(
                "\n{}{}\n",
                style(format!("ring {}", clean(&ring.ring))).bold(),
                ring.reach()
            ));
            let (shown, rest) = ring.shown(most);
            for alike in shown {
                let entry = alike.entry;
                let who = match alike.cells() {
                    1 => alike.names(),
                    cells => format!("{}: {}", count(cells, "cell"), alike.names()),
                };
                let note =
                    entry.note.as_ref().map_or(String::new(), |note| format!(" ({})", clean(note)));
                let line = if entry.odd {
                    style(format!("! {who}{note}")).yellow()
                } else {
                    style(format!("  {who}{note}"))
                };
                text.push_str(&format!("{line}\n"));
                text.extend(alike.edits.iter().map(|edit| format!("    {}\n", edit.line())));
            }
            text.extend(rest.map(|rest| format!("  {rest}; -v shows them\n")));
        }
        text.push_str(&rendered::text(&self.rendered));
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

    /// Its entries, folded where they have the same note and `edits` makes the same of them.
    fn folded(&self, edits: impl Fn(&EntryReport) -> Vec<WriteReport>) -> Vec<Alike<'_>> {
        let (mut all, mut positions) = (Vec::<Alike<'_>>::new(), HashMap::new());
        for entry in &self.entries {
            let at = *positions.entry((edits(entry), &entry.note, entry.odd)).or_insert(all.len());
            if at == all.len() {
                all.push(Alike { entry, edits: entry.edits.clone(), targets: Vec::new() });
            }
            for (shown, write) in all[at].edits.iter_mut().zip(&entry.edits) {
                if shown.before != write.before {
                    shown.before = Some("(various)".into());
                }
            }
            let app = entry.app.clone().unwrap_or_default();
            all[at].targets.extend(entry.cells.iter().map(|cell| TargetId::new(&app, cell)));
        }
        all
    }

    /// The entries to show, and words for the rest. In a release that has too many, apps that go
    /// to the same value are folded, whatever each of them held.
    pub fn shown(&self, most: usize) -> (Vec<Alike<'_>>, Option<String>) {
        let mut all = self.folded(|entry| entry.edits.clone());
        let is_release =
            !self.in_order && self.entries.iter().any(|entry| entry.app != self.entries[0].app);
        if is_release && !at_most(most, &all).1.is_empty() {
            all = self.folded(|entry| {
                let afresh = |edit: &WriteReport| WriteReport { before: None, ..edit.clone() };
                if entry.odd {
                    entry.edits.clone()
                } else {
                    entry.edits.iter().map(afresh).collect()
                }
            });
        }
        let has_apps = self.entries.iter().any(|entry| entry.app.is_some());
        let shown = at_most(most, &all).0.len();
        if has_apps && shown < all.len() && !self.in_order {
            // The largest entry says what the change does, so it is never left out.
            let largest = all
                .iter()
                .map(|alike| alike.targets.len())
                .enumerate()
                .rev()
                .max_by_key(|(_, size)| *size);
            all[..=largest.map_or(0, |(at, _)| at)].rotate_right(1);
            all[1..].sort_by_key(|alike| (!alike.entry.odd, alike.entry.note.is_none()));
        }
        let rest: BTreeSet<_> = all.drain(shown..).flat_map(|alike| alike.targets).collect();
        let whom = if has_apps { targets(&rest) } else { count(rest.len(), "more cell") };
        let what = if has_apps && self.in_order { "more steps for" } else { "other edits to" };
        (all, (!rest.is_empty()).then(|| format!("and {what} {whom}")))
    }
}

/// What stands for a file's contents, which `--diff` shows.
fn size_of_file(contents: &Contents) -> String {
    let size = match contents.text() {
        Some(text) => count(text.lines().count(), "line"),
        None => count(contents.bytes.len(), "byte"),
    };
    if contents.executable { format!("{size}, executable") } else { size }
}

fn lines_changed([before, after]: [Option<&Contents>; 2]) -> Option<String> {
    let diff = similar::TextDiff::from_lines(before?.text()?, after?.text()?);
    let [added, removed] = [similar::ChangeTag::Insert, similar::ChangeTag::Delete]
        .map(|tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count());
    (added + removed > 0).then(|| format!(" ({added} added, {removed} removed)"))
}

fn a_change_of(kind: Kind) -> &'static str {
    if kind == Kind::Deployment { "a deployment" } else { "a config change" }
}

fn headline(preview: &Preview, edited: &[&TargetId]) -> String {
    let replays = preview.work.iter().filter_map(|edit| match &edit.task.operation {
        Operation::Replay(replay) => Some(&replay.change.id),
        _ => None,
    });
    let apps = |number| if number > 1 { format!("{number} apps on ") } else { String::new() };
    let edited = format!(
        "{}{}",
        apps(BTreeSet::from_iter(edited.iter().map(|target| &target.app)).len()),
        count(cells_of(edited.iter().copied()).len(), "cell")
    );
    let models = match apps::of_tasks(preview.work.iter().map(|edit| &edit.task)).len() {
        ..=1 => "a model".to_owned(),
        several => format!("the files of {several} apps"),
    };
    match (preview.change.action(), BTreeSet::from_iter(replays).len()) {
        (Action::Restore { .. } | Action::MoveCell { .. } | Action::Unpin(_), 0) => {
            "it has missed no change".into()
        }
        (Action::Restore { .. } | Action::MoveCell { .. } | Action::Unpin(_), missed) => {
            format!("it catches up on {}", count(missed, "missed change"))
        }
        (Action::Reconcile { .. }, _) => "it edits no model".into(),
        (Action::AddCell { .. }, _) => format!("it adds {models}"),
        (Action::RemoveCell { .. }, _) => format!("it removes {models}"),
        _ => format!("{} that edits {edited}", a_change_of(preview.kind)),
    }
}
