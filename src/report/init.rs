//! What `init` has found, and what of that is a guess.

use console::style;
use serde::Serialize;

use super::apps::{at_most, cells};
use super::words::clean;
use crate::config::AppName;
use crate::fleet::CellName;
use crate::state::World;
use crate::words::count;

const MOST_LEFT_OUT: usize = 6;

#[derive(Serialize)]
pub struct InitReport {
    pub file: String,
    pub config: String,
    cells: usize,
    models: Vec<String>,
    files: Vec<String>,
    shared: Vec<String>,
    formats: Vec<FormatReport>,
    apps: Vec<AppName>,
    /// From the innermost.
    rings: Vec<RingReport>,
    pub left_out: Vec<LeftOutReport>,
    pub guesses: Vec<GuessReport>,
}

#[derive(Serialize)]
struct FormatReport {
    files: String,
    format: &'static str,
}

#[derive(Serialize)]
struct RingReport {
    name: String,
    cells: Vec<CellName>,
}

#[derive(Serialize)]
pub struct LeftOutReport {
    pub files: String,
    pub reason: String,
}

#[derive(Serialize)]
pub struct GuessReport {
    pub about: &'static str,
    pub guess: String,
    pub hint: String,
}

impl InitReport {
    pub fn new(world: &World, config: String) -> Self {
        let fleet = &world.config.fleet;
        let rings = world.config.rings.iter();
        let mut rings: Vec<_> = rings
            .map(|ring| RingReport { name: ring.name.to_string(), cells: Vec::new() })
            .collect();
        world
            .fleet
            .cells()
            .for_each(|target| rings[target.ring].cells.push(target.name.cell.clone()));
        let formats = (fleet.formats.iter()).map(|(glob, format)| FormatReport {
            files: glob.text().into(),
            format: format.name(),
        });
        Self {
            file: world.config.file.clone(),
            config,
            cells: world.fleet.cells().count(),
            models: fleet.models.iter().map(|pattern| pattern.text().into()).collect(),
            files: fleet.files.iter().map(|pattern| pattern.text().into()).collect(),
            shared: fleet.shared.iter().map(|shared| shared.0.text().into()).collect(),
            formats: formats.collect(),
            apps: world.fleet.apps().iter().filter_map(|app| world.fleet.shown(app)).collect(),
            rings,
            left_out: Vec::new(),
            guesses: Vec::new(),
        }
    }

    /// Goes on from "found".
    pub fn found(&self) -> String {
        let mut lines =
            vec![format!("{} in {}", count(self.cells, "cell"), self.models.join(", "))];
        lines.extend(
            self.rings.iter().map(|ring| format!("  ring {}: {}", ring.name, cells(&ring.cells))),
        );
        if !self.apps.is_empty() {
            lines.push(format!("  {}: {}", count(self.apps.len(), "app"), cells(&self.apps)));
        }
        for (label, patterns) in [("their other files", &self.files), ("shared", &self.shared)] {
            if !patterns.is_empty() {
                lines.push(format!("  {label}: {}", cells(patterns)));
            }
        }
        let formats = at_most(MOST_LEFT_OUT, &self.formats).0.iter();
        lines.extend(formats.map(|format_report| {
            format!("  read as {}: {}", format_report.format, format_report.files)
        }));
        let (shown, rest) = at_most(MOST_LEFT_OUT, &self.left_out);
        lines.extend(shown.iter().map(|out| format!("  left out {}: {}", out.files, out.reason)));
        if !rest.is_empty() {
            lines.push(format!("  left out {} more; -v shows them", rest.len()));
        }
        lines.iter().map(|line| clean(line) + "\n").collect()
    }

    pub fn guessed(&self) -> String {
        let (label, hint) =
            (style("guessed").for_stderr().yellow().bold(), style("hint").for_stderr().cyan());
        let each = self.guesses.iter();
        each.map(|guess| {
            format!("{label} {}\n  {hint}: {}\n", clean(&guess.guess), clean(&guess.hint))
        })
        .collect()
    }
}
