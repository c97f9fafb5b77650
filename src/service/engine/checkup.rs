//! One look at the cells' health, outside any change. It needs no lease, and records nothing.

use std::sync::Arc;

use rayon::prelude::*;

use super::context::JobContext;
use crate::error::{Error, Result};
use crate::fleet::Target;
use crate::health::one_look::CheckResult;
use crate::process::Cancel;
use crate::rollout::cell::kind;
use crate::rollout::plan::job::{Job, Work};
use crate::service::Session;
use crate::service::job_setup::JobSetup;
use crate::state::{Kind, Turn, World};

/// What each check finds on each target. A target that has no check gets no finding.
pub fn look(
    session: &Session,
    targets: &[&Arc<Target>],
    stop: &Cancel,
) -> Result<Vec<Vec<CheckResult>>> {
    let world = session.world();
    let threads =
        rayon::ThreadPoolBuilder::new().num_threads(world.config.engine.parallel.get()).build();
    let threads =
        threads.map_err(|cause| Error::external(format!("cannot start threads: {cause}")))?;
    let mut setup = JobSetup::new("check", None);
    let mut jobs = Vec::new();
    for target in targets {
        let context = JobContext::new(session, target, &job(world, target));
        jobs.push((context, setup.site(session, None, stop.clone())?));
    }
    let each = jobs.into_par_iter().with_max_len(1).map(|(context, site)| {
        let findings = match context {
            Ok(context) => context.look_once(&site),
            Err(error) => vec![CheckResult::unreadable(site.mask.text(&error.message))],
        };
        site.checkout.failure().map_or(Ok(findings), |error| Err(error.clone()))
    });
    let findings = threads.install(|| each.collect());
    if stop.is_cancelled() { Err(Error::refused("interrupted")) } else { findings }
}

/// Checks are told about the change that last wrote the cell, as they were when it passed.
fn job(world: &World, target: &Target) -> Job {
    let last = world.ledger.entries(&target.name).iter().max_by_key(|entry| entry.age);
    let change = last.map_or("".into(), |entry| entry.change.clone());
    let last = last.and_then(|entry| world.change(&entry.change).ok());
    let kind = last.map_or(Kind::Config, |last| kind::of(world, &last));
    let turn = Turn { of: change.clone(), change, step: 0, retries: 0, kind };
    Job { target: target.name.clone(), turn, work: Work::Checks }
}
