//! Keeps reading main, the forge and the engine's pulse, at a pace that no request can change.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::background::own_pool;
use super::latest::{Found, Latest, Reading};
use crate::config::{AppName, Config};
use crate::error::{Error, Result};
use crate::git::{Oid, Snapshot};
use crate::mask::Mask;
use crate::report::apps::Selection;
use crate::report::engine::EngineReport;
use crate::report::status::StatusReport;
use crate::report::version_map::VersionMap;
use crate::report::version_table::{self, Held};
use crate::rollout::query::advice::{self, Advice};
use crate::rollout::query::outlook::Outlook;
use crate::service::review::lookup;
use crate::service::secrecy::Secrets;
use crate::service::{Options, Session, pulse};

/// How often the clone itself is looked at. The remote and the forge are asked each `engine.interval`.
const GLANCE: Duration = Duration::from_millis(500);
const REOPEN: Duration = Duration::from_secs(2);

pub fn start(options: Options, latest: Arc<Latest>) -> Result<JoinHandle<()>> {
    let pool = own_pool()?;
    Ok(std::thread::spawn(move || {
        pool.install(|| {
            let mut reader = loop {
                match Session::open(&options) {
                    Ok(session) => break Reader::new(session),
                    Err(error) => latest.set(Err(error)),
                }
                std::thread::sleep(REOPEN);
            };
            loop {
                let start = Instant::now();
                latest.set(reader.read());
                // On a large and busy fleet, reading takes at most half the time.
                std::thread::sleep(start.elapsed().clamp(GLANCE, REOPEN * 5));
            }
        })
    }))
}

struct Reader {
    session: Session,
    /// When the remote and the forge were last asked.
    asked: Option<Instant>,
    /// When they last answered, and why they have not since.
    answered: (Timestamp, Option<Error>),
    last: Option<(Oid, Arc<Reading>)>,
    secrets: Secrets,
    /// The versions in each file, by its contents, so that a commit costs only the files that it edits.
    versions: HashMap<(Oid, AppName), Held>,
    /// The config that those were read with.
    config: Option<Oid>,
}

impl Reader {
    fn new(session: Session) -> Self {
        Self {
            session,
            asked: None,
            answered: (Timestamp::now(), None),
            last: None,
            secrets: Secrets::default(),
            versions: HashMap::new(),
            config: None,
        }
    }

    fn read(&mut self) -> Result<Found> {
        let interval = self.session.world().config.engine.interval.std();
        let own = pulse::in_this_clone(&self.session);

        let is_due = self.asked.is_none_or(|at| at.elapsed() >= interval);
        if is_due && self.asked.replace(Instant::now()).is_some() {
            // An engine in this clone fetches main itself, and would have to wait for our fetch.
            let fetched = if own.is_some() { Ok(false) } else { self.session.refresh() };
            self.answered = fetched
                .map_or_else(|error| (self.answered.0, Some(error)), |_| (Timestamp::now(), None));
        }
        let offline = std::mem::replace(&mut self.session.offline, true);
        let refreshed = self.session.refresh();
        self.session.offline = offline;
        refreshed?;
        let reading = match self.last.clone() {
            Some((tip, last)) if !is_due => {
                let engine = own.clone().or_else(|| last.outlook.engine.clone());
                let is_alike = last.outlook.engine.as_ref().map(|it| it.outline())
                    == engine.as_ref().map(|it| it.outline());
                let is_over = last
                    .outlook
                    .plan
                    .wake()
                    .is_some_and(|at| at > last.outlook.now && at <= Timestamp::now());
                match tip == self.session.tip() && is_alike && !is_over {
                    true => last,
                    false => self.report(last.outlook.later(
                        self.session.world(),
                        engine,
                        Timestamp::now(),
                    )?)?,
                }
            }
            _ => {
                let outlook = lookup::outlook(&mut self.session)?;
                // The pages are for anyone, and not for the account that the server runs as.
                self.report(Outlook { reader: None, ..outlook })?
            }
        };
        let engine = own.as_ref().or(reading.outlook.engine.as_ref());
        let (engine, (read, trouble)) = (engine.map(EngineReport::new), self.answered.clone());
        Ok(Found { reading, engine, read, trouble })
    }

    fn report(&mut self, outlook: Outlook) -> Result<Arc<Reading>> {
        let tip = self.session.tip();
        let (versions, mask) = match &self.last {
            Some((known, last)) if *known == tip => (last.versions.clone(), last.mask.clone()),
            _ => (Arc::new(self.versions()?), self.mask()?),
        };
        let (session, root) = (&self.session, &self.session.repo.root);
        let status = StatusReport::new(&outlook, &Selection::default());
        let advice =
            status.changes.iter().filter(|change| change.needs_a_person).filter_map(|change| {
                let advice =
                    advice::for_change(&outlook, outlook.world.changes.get(change.id.as_str())?)?;
                (advice != Advice::Show(change.id.as_str().into()))
                    .then(|| (change.id.clone(), advice.line().to_string()))
            });
        let reading = Arc::new(Reading {
            number: self.last.as_ref().map_or(1, |(_, last)| last.number + 1),
            name: name(
                &root.file_name().unwrap_or_default().to_string_lossy(),
                &outlook.world.config,
            ),
            source: format!("{} at {tip:.7}", session.main.name()),
            advice: advice.collect(),
            status,
            outlook,
            versions,
            mask,
            logs: session.logs("")?,
        });
        self.last = Some((tip, reading.clone()));
        Ok(reading)
    }

    fn mask(&mut self) -> Result<Arc<Mask>> {
        self.secrets.mask(&self.session, self.session.tip())
    }

    fn versions(&mut self) -> Result<VersionMap> {
        let (world, files) =
            (self.session.world(), Snapshot::of(&self.session.repo, self.session.tip())?);
        let blob = |path: &str| files.entry(path).ok().flatten().map(|(blob, _)| blob);
        let config = blob(&world.config.file);
        if std::mem::replace(&mut self.config, config) != config {
            self.versions.clear();
        }
        let used = RwLock::new(HashMap::with_capacity(self.versions.len()));
        let map = VersionMap::new(world, |target, path| {
            let Some(blob) = blob(path) else { return version_table::in_file(world, target, path) };
            let key = (blob, target.app().clone());
            let known = self.versions.get(&key).cloned();
            let known = known
                .or_else(|| used.read().unwrap_or_else(PoisonError::into_inner).get(&key).cloned());
            let held = known.unwrap_or_else(|| version_table::in_file(world, target, path));
            used.write().unwrap_or_else(PoisonError::into_inner).insert(key, held.clone());
            held
        });
        self.versions = used.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(map)
    }
}

/// The clone's folder, and the config too if that is a second environment's.
fn name(folder: &str, config: &Config) -> String {
    match config.file.as_str() {
        "ringctl.toml" => folder.to_owned(),
        file => format!("{folder} · {}", file.trim_end_matches(".toml")),
    }
}
