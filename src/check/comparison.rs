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
        let others = self.cells.others.iter().map(|cell| Ok((cell, value(cell, None)?)));
        let others = others.collect::<Result<Vec<_>>>()?;
        let mut steps = Vec::new();
        for step in &self.cells.steps {
            let since = |cells: &[(&CheckedCell, Option<f64>)]| {
                let each = cells.iter().map(|(cell, now)| {
                    Ok(value(cell, Some(step.started))?
                        .zip(*now)
                        .map(|(before, now)| Movement { before, now }))
                });
                each.filter_map(Result::transpose).collect::<Result<_>>()
            };
            let changed = step.cells.iter().map(|[was, is]| Ok((was, value(is, None)?)));
            let changed = changed.collect::<Result<Vec<_>>>()?;
            steps.push(StepMovements { changed: since(&changed)?, others: since(&others)? });
        }
        Ok(Look::new(judge(&self.check.name, &self.margins, &steps), ""))
    }
}
