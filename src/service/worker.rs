//! What `ringctl worker` does with an order: finds its stage on main, and runs it there.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use super::Session;
use super::job_setup::JobSetup;
use crate::config::AppName;
use crate::config::stage::Stage;
use crate::error::{Error, ErrorKind, Result};
use crate::fleet::TargetId;
use crate::process::Cancel;
use crate::report::terminal;
use crate::report::words::clean;
use crate::rollout::stops::faults;
use crate::stage::log::Log;
use crate::stage::worker::{End, StageOrder};
use crate::stage::{JobOutcome, JobSite, Subject, command};

pub struct WorkerService {
    main: Mutex<(Session, JobSetup)>,
}

/// An order, as the worker's own main reads it.
struct Prepared {
    stage: Stage,
    argv: Vec<String>,
    subject: Subject,
    site: JobSite,
    lock: std::path::PathBuf,
}

impl WorkerService {
    pub fn new(session: Session, token_env: String) -> Self {
        Self { main: Mutex::new((session, JobSetup::new("worker", Some(token_env)))) }
    }

    pub fn work(&self, order: &StageOrder, cancel: &Cancel, output: &dyn Fn(&[u8])) -> End {
        let tell = |how: &str| {
            terminal::note(&clean(&format!("{}: {} {how}", order.subject.cell, order.stage)));
        };
        tell("started");
        let end = self.run(order, cancel, output).unwrap_or_else(|error| match error.kind {
            ErrorKind::External => End::GaveUp(format!("a worker could not start: {error}")),
            ErrorKind::Refused | ErrorKind::Usage => End::Failed(error.with_hints()),
        });
        match &end {
            End::Passed => tell("passed"),
            End::TimedOut => tell("timed out"),
            End::Failed(why) => tell(&format!("failed: {why}")),
            End::GaveUp(why) | End::CannotFetch(why) => tell(&format!("stopped: {why}")),
        }
        end
    }

    fn run(&self, order: &StageOrder, cancel: &Cancel, output: &dyn Fn(&[u8])) -> Result<End> {
        let received = Instant::now();
        let mut main = self.main.lock().unwrap_or_else(PoisonError::into_inner);
        match main.0.refresh() {
            Err(error) if error.kind == ErrorKind::External => {
                return Ok(End::CannotFetch(format!("a worker could not start: {error}")));
            }
            refreshed => refreshed?,
        };
        let Prepared { mut stage, argv, subject, site, lock } =
            Self::prepare(&mut main, order, cancel)?;
        drop(main);
        let stopped = || End::GaveUp("the worker was told to stop".into());
        let Some(lock) = command::lock(&lock, &site)? else { return Ok(stopped()) };
        // Before the clock is read, so that the stage cannot outlast its timeout.
        site.checkout.path()?;
        let left = order.timeout.saturating_sub(received.elapsed());
        if left.is_zero() {
            return Ok(End::TimedOut);
        }
        stage.timeout = left.into();
        stage.grace = order.grace.into();
        let mut log = Log::new(&site.mask, output);
        let outcome = command::run(&stage, &argv, &subject, &site, lock, &mut log);
        log.finish();
        Ok(match outcome? {
            JobOutcome::Passed => {
                site.hand_on(&subject);
                End::Passed
            }
            JobOutcome::Failed { .. } if received.elapsed() >= order.timeout => End::TimedOut,
            JobOutcome::Failed { message, .. } => End::Failed(site.mask.text(&message)),
            JobOutcome::Interrupted | JobOutcome::Postponed(_) => stopped(),
        })
    }

    fn prepare(
        (session, setup): &mut (Session, JobSetup),
        order: &StageOrder,
        cancel: &Cancel,
    ) -> Result<Prepared> {
        faults::require_current_config(session.world())?;
        holds(session, &order.subject.commit)?;
        let (world, name) = (session.world(), &order.stage);
        let config = &world.config;
        let stage = config.stages.iter().find(|stage| stage.name == *name);
        let (stage, argv) =
            stage.and_then(|stage| Some((stage, stage.command()?))).ok_or_else(|| {
                Error::usage(format!(
                    "the worker's {} has no command for stage `{name}`",
                    config.file
                ))
                .hint("add one to the stage: worker = { url = …, command = […] }")
            })?;
        let app = order.subject.app.as_deref().map(AppName::from).unwrap_or_default();
        let target =
            world.fleet.target(&TargetId::new(&app, &order.subject.cell.as_str().into()))?;
        let model = world.fleet.nearest_model(target).path().unwrap_or_default().to_owned();
        // Its secrets cannot be masked unless it can be read.
        world.fleet.document(target)?;
        Ok(Prepared {
            stage: stage.clone(),
            argv: argv.to_vec(),
            subject: Subject { model, ..order.subject.clone() },
            site: setup.site(session, Some(&order.subject.attempt_key), cancel.clone())?,
            lock: session.cell_lock(&target.name.cell)?,
        })
    }
}

/// A worker that fetches from a mirror which lags would reconcile the cell to its old model.
fn holds(session: &Session, commit: &str) -> Result<()> {
    let commit = commit.parse().map_err(|_| Error::usage("the order names no commit"))?;
    let (repository, tip) = (session.repo.libgit2(), session.tip());
    // A shallow clone cannot tell a commit that is too old from one that is too new.
    let too_old = || repository.is_shallow() && !session.offline;
    if tip == commit || repository.graph_descendant_of(tip, commit).unwrap_or(false) || too_old() {
        return Ok(());
    }
    Err(Error::external(format!("its {} does not hold {commit:.10}", session.main.name())))
}
