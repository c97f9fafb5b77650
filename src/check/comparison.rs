//! Asks Prometheus for the changed cells and the untouched ones, as they are and as they were.

use std::time::Duration;

use jiff::Timestamp;

use super::prometheus::Query;
use super::sensor::{CheckedCell, Look, Sensor};
use crate::config::check::{Check, Prometheus};
use crate::config::compare::Compare;
use crate::error::Result;
use crate::health::compare::{Movement, StepMovements, judge};
use crate::stage::JobSite;

pub struct ComparedCells {
    pub steps: Vec<ComparedStep>,
    pub others: Vec<CheckedCell>,
}

pub struct ComparedStep {
    pub started: Timestamp,
    /// Each as it was and as it is. A query that names the version must name the old one for the past.
    pub cells: Vec<[CheckedCell; 2]>,
}

pub struct Comparer<'a> {
    pub check: &'a Check,
    pub source: &'a Prometheus,
    pub margins: Compare,
    pub cells: &'a ComparedCells,
}

impl Sensor for Comparer<'_> {
    fn look(&self, limit: Duration, site: &JobSite) -> Result<Look> {
        // A cell whose model lacks a field of the query has no value.
        let value =
            |cell: &CheckedCell, at| match Query::new(self.check, self.source, &cell.scope()) {
                Ok(query) => query.value(at, limit, site),
                Err(_) => Ok(None),
            };
        // Trouble with an untouched cell only leaves that cell out.
        let other = |cell: &CheckedCell, at| value(cell, at).ok().flatten();
        let own = |cell: &CheckedCell, at| {
            value(cell, at).map_err(|error| {
                error.context(format!("{} on {}", self.check.name, cell.subject.cell))
            })
        };
        let moved =
            |before: Option<f64>, now: Option<f64>| Some(Movement { before: before?, now: now? });
        let others = Vec::from_iter(self.cells.others.iter().map(|cell| (cell, other(cell, None))));
        let mut steps = Vec::new();
        for ComparedStep { started, cells } in &self.cells.steps {
            let mut changed = Vec::new();
            for [was, is] in cells {
                changed.extend(moved(own(was, Some(*started))?, own(is, None)?));
            }
            let others =
                others.iter().filter_map(|(cell, now)| moved(other(cell, Some(*started)), *now));
            steps.push(StepMovements { changed, others: others.collect() });
        }
        Ok(Look::new(judge(&self.check.name, &self.margins, &steps), ""))
    }
}
