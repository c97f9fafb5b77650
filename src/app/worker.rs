//! What `ringctl worker` does with an order: finds its stage on main, and runs it there.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use super::Session;
use crate::config::stage::Stage;
use crate::error::{Error, Exit, Result};
use crate::git::checkout::Checkout;
use crate::process::Cancel;
use crate::report::terminal;
use crate::report::words::clean;
use crate::stage::log::Log;
use crate::stage::mask::Mask;
use crate::stage::worker::{End, Order};
use crate::stage::{Outcome, Site, Subject, command};

pub struct Worker {
    /// With the last checkout, which serves again while main's files are the same.
    main: Mutex<(Session, Option<Arc<Checkout>>)>,
    token_env: String,
}

/// An order, as the worker's own main reads it.
struct Prepared {
    stage: Stage,
    argv: Vec<String>,
    subject: Subject,
    checkout: Arc<Checkout>,
    lock: std::path::PathBuf,
    hidden_env: Vec<String>,
    secrets: Vec<String>,
}

impl Worker {
    pub fn new(session: Session, token_env: String) -> Self {
        Self { main: Mutex::new((session, None)), token_env }
    }

    pub fn work(&self, order: &Order, cancel: &Cancel, output: &dyn Fn(&[u8])) -> End {
        let tell = |how: &str| {
            terminal::note(&clean(&format!("{}: {} {how}", order.subject.cell, order.stage)));
        };
        tell("started");
        let end = self.run(order, cancel, output).unwrap_or_else(|error| match error.exit {
            Exit::External => End::GaveUp(format!("a worker could not start: {error}")),
            Exit::Refused | Exit::Usage => End::Failed(error.with_hints()),
        });
        match &end {
            End::Passed => tell("passed"),
            End::TimedOut => tell("timed out"),
            End::Failed(why) => tell(&format!("failed: {why}")),
            End::GaveUp(why) => tell(&format!("stopped: {why}")),
        }
        end
    }

    fn run(&self, order: &Order, cancel: &Cancel, output: &dyn Fn(&[u8])) -> Result<End> {
        let received = Instant::now();
        let Prepared { mut stage, argv, subject, checkout, lock, hidden_env, secrets } =
            self.prepare(order)?;
        let site =
            Site { checkout: checkout.path(), hidden_env: &hidden_env, secrets: &secrets, cancel };
        let stopped = || End::GaveUp("the worker was told to stop".into());
        let Some(lock) = command::lock(&lock, &site)? else { return Ok(stopped()) };
        let left = order.timeout.saturating_sub(received.elapsed());
        if left.is_zero() {
            return Ok(End::TimedOut);
        }
        stage.timeout = left.into();
        stage.grace = order.grace.into();
        let mask = Mask::new(&secrets);
        let mut log = Log::new(&mask, output);
        let outcome = command::run(&stage, &argv, &subject, &site, lock, &mut log);
        log.finish();
        Ok(match outcome {
            Outcome::Passed => End::Passed,
            Outcome::Failed { .. } if received.elapsed() >= order.timeout => End::TimedOut,
            Outcome::Failed { message, .. } => End::Failed(mask.text(&message)),
            Outcome::Interrupted => stopped(),
        })
    }

    fn prepare(&self, order: &Order) -> Result<Prepared> {
        let (session, last) = &mut *self.main.lock().unwrap_or_else(PoisonError::into_inner);
        session.refresh()?;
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
        let cell = world.fleet.cell(&order.subject.cell)?;
        let mut hidden_env = config.hidden_env();
        hidden_env.push(self.token_env.clone());

        let checkout = session.checkout("worker", last.as_ref())?;
        Ok(Prepared {
            stage: stage.clone(),
            argv: argv.to_vec(),
            subject: Subject { model: cell.path.clone(), ..order.subject.clone() },
            checkout: last.insert(checkout).clone(),
            lock: session.cell_lock(&cell.name)?,
            secrets: session.secrets(&hidden_env, &world.fleet.document(cell)?),
            hidden_env,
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
