//! Folds the same error in many cells into one.

use std::collections::{BTreeMap, BTreeSet};

use super::outcome::{CellEdit, NamesItsTarget};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::fleet::{Target, TargetId};
use crate::rollout::task::Task;
use crate::words::{count, names};

#[derive(Clone, Debug, Default)]
pub struct Problems(BTreeMap<(usize, String), (Error, Vec<TargetId>)>);

impl Problems {
    pub fn add(&mut self, target: &Target, error: Error) {
        self.0
            .entry((target.ring, error.to_string()))
            .or_insert((error, Vec::new()))
            .1
            .push(target.name.clone());
    }

    /// Keeps the errors, and returns the rest.
    pub fn sift(&mut self, tasks: &[Task], results: Vec<Result<CellEdit>>) -> Vec<CellEdit> {
        let each = tasks.iter().zip(results);
        each.filter_map(|(task, result)| result.map_err(|error| self.add(&task.target, error)).ok())
            .collect()
    }

    /// Innermost ring first.
    pub fn folded(&self, config: &Config) -> Vec<Error> {
        let each = self.0.iter().map(|((ring, _), (error, targets))| {
            let mut error = error.clone();
            let ring = config.ring_name(*ring);
            error.message = match &targets[..] {
                [target] if error.source_as::<NamesItsTarget>().is_some() => error.message,
                [target] => format!("{} in {target} of ring {ring}", error.message),
                _ => format!(
                    "{} in {} of ring {ring} ({})",
                    error.message,
                    count(
                        BTreeSet::from_iter(targets.iter().map(|target| &target.cell)).len(),
                        "cell"
                    ),
                    names(targets)
                ),
            };
            error
        });
        each.collect()
    }
}
