//! The status, in the text format of Prometheus.

use jiff::Timestamp;

use super::change::{ChangeReport, ChangeState};
use super::engine::EngineReport;
use super::pages::site::Site;
use super::status::StatusReport;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
struct Metrics(String);

impl Metrics {
    fn gauge(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (Labels, i64)>) {
        self.0 += &format!("# HELP ringctl_{name} {help}\n# TYPE ringctl_{name} gauge\n");
        for (labels, value) in series {
            let labels = Vec::from_iter(labels.iter().map(|(name, text)| {
                let text = text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
                format!("{name}=\"{text}\"")
            }));
            let labels =
                if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
            self.0 += &format!("ringctl_{name}{labels} {value}\n");
        }
    }

    fn one(&mut self, name: &str, help: &str, value: i64) {
        self.gauge(name, help, [(Vec::new(), value)]);
    }

    fn engine(&mut self, engine: &EngineReport) {
        self.one("engine_alive", "1 if an engine is running.", engine.alive.into());
        self.one(
            "engine_trouble",
            "1 if an error keeps the engine from working.",
            engine.trouble.is_some().into(),
        );
        self.one(
            "engine_seen_timestamp_seconds",
            "When an engine was last seen, or 0 if none has ever run.",
            engine.seen.map_or(0, Timestamp::as_second),
        );
    }

    fn changes(&mut self, changes: &[ChangeReport]) {
        use ChangeState::{Failed, InReview, Paused, Queued, Running, Waiting};
        let states = [InReview, Queued, Running, Waiting, Paused, Failed].map(|state| {
            let alike = changes.iter().filter(|change| change.state == state);
            (vec![("state", state.to_string())], alike.count() as i64)
        });
        self.gauge("changes", "The changes that have not ended.", states);
        let id = |change: &ChangeReport| ("change", change.id.clone());
        let info = changes.iter().map(|change| {
            let reason = change.waiting.as_ref().map(|waiting| waiting.reason.to_string());
            let apps = Vec::from_iter(change.apps.iter().map(ToString::to_string)).join(",");
            let state = ("state", change.state.to_string());
            (vec![id(change), ("apps", apps), state, ("reason", reason.unwrap_or_default())], 1)
        });
        self.gauge("change_info", "Each change's apps, its state and why it waits.", info);
        let needs = changes.iter().map(|change| (vec![id(change)], change.needs_a_person.into()));
        self.gauge("change_needs_person", "1 if only a person can move the change.", needs);
        let moved = changes.iter().filter_map(|change| {
            Some((vec![id(change)], change.events.iter().map(|event| event.at).max()?.as_second()))
        });
        self.gauge(
            "change_last_event_timestamp_seconds",
            "When anything last happened to it.",
            moved,
        );
        let until = changes.iter().filter_map(|change| {
            Some((vec![id(change)], change.waiting.as_ref()?.until?.as_second()))
        });
        self.gauge("change_wait_end_timestamp_seconds", "When its wait ends by itself.", until);
        let rings = changes.iter().flat_map(|change| {
            let rings = change.rings.iter().filter(|ring| ring.total > 0);
            rings.map(move |ring| (vec![id(change), ("ring", ring.ring.clone())], ring))
        });
        let applied = rings.clone().map(|(labels, ring)| (labels, ring.applied as i64));
        self.gauge("change_applied_cells", "The cells of a ring that have the change.", applied);
        let meant = rings.map(|(labels, ring)| (labels, ring.total as i64));
        self.gauge("change_cells", "The cells of a ring that the change is meant for.", meant);
    }

    fn holds(&mut self, status: &StatusReport) {
        let quarantines = status.quarantined.iter().map(|record| {
            let labels = vec![("cell", record.cell.clone()), ("ring", record.ring.clone())];
            (labels, record.since.as_second())
        });
        self.gauge(
            "quarantine_start_timestamp_seconds",
            "When a cell was quarantined.",
            quarantines,
        );
        self.one("freezes", "The freezes that hold.", status.freezes.len() as i64);
        self.one("pins", "The pins that hold.", status.pins.len() as i64);
        self.one("bans", "The values that are banned.", status.bans.len() as i64);
        self.one(
            "unreconciled_cells",
            "The cells that were changed outside ringctl.",
            status.unreconciled.len() as i64,
        );
        self.one(
            "faults",
            "What is wrong with main. Any one stops the engine.",
            status.faults.len() as i64,
        );
    }
}

pub fn text(&Site { world, status, engine, versions, mask, read, .. }: &Site) -> String {
    let mut metrics = Metrics::default();
    metrics.one("main_read_timestamp_seconds", "When main was last read.", read.as_second());
    engine.into_iter().for_each(|engine| metrics.engine(engine));
    metrics.changes(&status.changes);
    metrics.holds(status);
    // Masking can make two versions one, and a series must not come twice.
    let mut cells = std::collections::BTreeMap::<Labels, i64>::new();
    for (app, rings) in &versions.apps {
        for (ring, held) in world.config.rings.iter().zip(rings) {
            for (version, count) in held {
                let version = mask.text(version.as_deref().unwrap_or_default());
                let labels = vec![
                    ("app", app.to_string()),
                    ("ring", ring.name.to_string()),
                    ("version", version),
                ];
                *cells.entry(labels).or_default() += *count as i64;
            }
        }
    }
    metrics.gauge("version_cells", "The cells of a ring that hold a version of an app.", cells);
    metrics.0
}
