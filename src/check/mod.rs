//! Runs checks. Each kind is a [`Sensor`] in a file of its own.

mod command;
mod comparison;
mod endpoint;
mod kubernetes;
mod page;
mod polling;
mod prometheus;
mod sensor;

use self::comparison::Comparer;
pub use self::comparison::{ComparedCells, ComparedStep};
pub use self::endpoint::credentials;
pub use self::sensor::CheckedCell;
use self::sensor::{Sensor, on_one_line};
use crate::config::check::{Check, CheckSource};
use crate::error::Result;
use crate::health::Verdict;
use crate::health::one_look::CheckResult;
use crate::stage::{JobOutcome, JobSite};

fn sensor<'a>(check: &'a Check, cell: &'a CheckedCell) -> Result<Box<dyn Sensor + 'a>> {
    let scope = cell.scope();
    Ok(match &check.source {
        CheckSource::Command(argv) => {
            Box::new(command::Program::new(check, argv, &cell.subject, &scope)?)
        }
        CheckSource::Url(url) => Box::new(page::Page::new(check, url, &scope)?),
        CheckSource::Prometheus(source) => Box::new(prometheus::Query::new(check, source, &scope)?),
        CheckSource::Kubernetes(source) => {
            Box::new(kubernetes::Object::new(check, source, cell, &scope)?)
        }
    })
}

/// Fails if the check could not be evaluated for this cell, whatever the cell's health.
pub fn preflight(check: &Check, cell: &CheckedCell, site: &JobSite) -> Result<()> {
    sensor(check, cell).and_then(|sensor| sensor.preflight(site)).map_err(|mut error| {
        error.message = site.mask.text(&error.message);
        error.context(format!("check `{}` on {}", check.name, cell.subject.cell))
    })
}

/// `on_look` hears of each look as it is made.
pub fn run(
    check: &Check,
    cell: &CheckedCell,
    site: &JobSite,
    on_look: &dyn Fn(&Verdict),
) -> JobOutcome {
    match sensor(check, cell) {
        Ok(sensor) => polling::poll(check, &*sensor, site, on_look),
        Err(error) => polling::failed(&on_one_line(&error), "", site),
    }
}

/// A single look, with no delay and no second try.
pub fn look_once(check: &Check, cell: &CheckedCell, site: &JobSite) -> CheckResult {
    let limit = check
        .timeout
        .map_or(sensor::LONGEST_REQUEST, |timeout| timeout.std().max(sensor::SHORTEST_LOOK));
    let look = sensor(check, cell).and_then(|sensor| sensor.look(limit, site));
    let answer = look.map_err(|error| on_one_line(&error)).map(|look| match look.verdict {
        Verdict::Undecided(why) => {
            Verdict::Undecided(polling::what_is_awaited(check, &why, &site.mask.text(&look.output)))
        }
        verdict => verdict,
    });
    let mut finding = CheckResult::of(check, answer);
    finding.message = finding.message.map(|message| polling::fit_to_show(&message, site));
    finding
}

/// Passes if the check has no `compare`.
pub fn compare(check: &Check, cells: &ComparedCells, site: &JobSite) -> JobOutcome {
    let Some((source, margins)) = check.comparison() else { return JobOutcome::Passed };
    polling::poll(check, &Comparer { check, source, margins, cells }, site, &|_| {})
}
