//! An engine in memory. Each thing that happens to it is a line of its script, so whatever drives
//! it, dice or a scenario file, can be told and played again.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::scenario::script::{Script, escaped};
use crate::config::Config;
use crate::config::check::CheckTime;
use crate::error::{Error, Result};
use crate::fleet::TargetId;
use crate::fleet::files::Bytes;
use crate::request::{Actor, Request, Steer, Via};
use crate::rollout::decide::decide;
use crate::rollout::plan::act::Plan;
use crate::rollout::plan::event::{Event, Merged};
use crate::rollout::plan::job::{Job, Work};
use crate::rollout::plan::observed::{JobRun, Observed, ProbeRun};
use crate::rollout::plan::plan;
use crate::rollout::plan::probe::Probe;
use crate::rollout::record::record;
use crate::state::{Change, ChangeId, Failure, Fault, Intent, Sickness, Transaction, World};

pub struct Engine {
    pub now: Timestamp,
    pub world: World,
    /// Main's files. Writing them out is slow, so most stories go without.
    pub disk: Option<BTreeMap<String, Bytes>>,
    pub seen: Observed,
    pub jobs: Vec<Job>,
    pub probes: Vec<Probe>,
    /// Approved MRs.
    pub offers: Vec<Change>,
    pub script: Script,
}

fn name(work: &Work) -> &str {
    if let Work::Stage(stage) = work { stage } else { "its checks" }
}

impl Engine {
    /// `text` is that of `config`.
    pub fn new(text: &str, config: Arc<Config>, files: BTreeMap<String, Bytes>) -> Self {
        Self {
            now: Timestamp::UNIX_EPOCH,
            world: World::load(config, Arc::new(files.clone())).unwrap(),
            script: Script::new(text, &files),
            disk: Some(files),
            seen: Observed { engine: Some("the first engine".into()), ..Observed::default() },
            jobs: Vec::new(),
            probes: Vec::new(),
            offers: Vec::new(),
        }
    }

    fn command(&mut self, line: impl std::fmt::Display) {
        self.script.command(self.now, line);
    }

    /// Main, with the approved MRs in its queue.
    pub fn queue(&self) -> World {
        let offer = |world: World, change: &Change| {
            world.with_offer(change.clone(), change.progress.review.clone().unwrap())
        };
        self.offers.iter().fold(self.world.clone(), offer)
    }

    pub fn plan(&self) -> Result<Plan> {
        plan(&self.queue(), &self.seen, self.now)
    }

    /// Returns main as it was before.
    pub fn commit(&mut self, tx: Transaction) -> World {
        self.script.effect(&tx.subject);
        self.land(tx)
    }

    pub fn commit_by_hand(&mut self, tx: Transaction) -> World {
        for (path, file) in tx.files().unwrap() {
            match file.bytes {
                Some(bytes) => self.command(format!("git put {path} = {}", escaped(&bytes))),
                None => self.command(format!("git rm {path}")),
            }
        }
        self.land(tx)
    }

    fn land(&mut self, tx: Transaction) -> World {
        if let Some(disk) = &mut self.disk {
            for (path, file) in tx.files().unwrap() {
                match file.bytes {
                    Some(bytes) => disk.insert(path, bytes),
                    None => disk.remove(&path),
                };
            }
        }
        let id = tx.change.clone();
        let before = std::mem::replace(&mut self.world, tx.into_world().without_offers());
        // A stop is over within its own commit, and so is never among the changes under way.
        let own = Some(&id).filter(|id| self.world.find(id).is_ok_and(|found| found.is_some()));
        self.script.number(own.into_iter().chain(self.world.changes.keys()));
        before
    }

    /// A person asks for a change, on a clock that is off by some minutes.
    pub fn ask(&mut self, intent: Intent, minutes: i64) -> Result<Transaction> {
        let request = Request::Author { intent: Box::new(intent.clone()), break_glass: None };
        let clock = self.now + SignedDuration::from_mins(minutes);
        let tx = decide(&self.world, &request, &Actor::named("a"), clock)?;
        if minutes != 0 {
            self.command(format!("clock {minutes}"));
        }
        self.script.request(self.now, intent);
        Ok(tx)
    }

    pub fn steer(&mut self, id: &ChangeId, steer: Steer) -> Result<Transaction> {
        let (verb, comment) = (steer.verb().to_string(), steer.comment());
        let request = Request::Steer {
            change: id.clone(),
            steer,
            via: Via::Command,
            message: Some("x".into()),
        };
        let tx = decide(&self.world, &request, &Actor::named("a"), self.now)?;
        if !tx.is_empty() {
            self.command(format!("$ {}", comment.replacen(&verb, &format!("{verb} {id}"), 1)));
        }
        Ok(tx)
    }

    pub fn offer(&mut self, change: Change) {
        self.script
            .verbatim(self.now, format!("approve {}", serde_json::to_string(&change).unwrap()));
        self.script.number([&change.id]);
        self.offers.push(change);
    }

    pub fn tick(&mut self) {
        self.command("tick");
    }

    /// A turn in which the plan has something to commit.
    pub fn tick_to_record(&mut self, event: Event) -> Result<Transaction> {
        self.tick();
        // As in the real engine, a probe of a cell that is being edited no longer counts.
        if let Event::Start { work, .. } = &event {
            let is_edited =
                |name: &TargetId| work.iter().any(|edit| edit.task.target.name == *name);
            for stale in self.probes.extract_if(.., |probe| probe.targets.iter().any(is_edited)) {
                self.seen.probes(stale.when()).remove(&stale.change);
            }
        }
        record(&self.queue(), event, self.now)
    }

    pub fn interrupt(&mut self, targets: &[TargetId]) {
        targets.iter().for_each(|name| self.script.effect(format!("{name} stops its checks")));
        self.jobs.retain(|job| !targets.contains(&job.target));
        self.seen.runs.retain(|name, _| !targets.contains(name));
    }

    pub fn launch(&mut self, job: Job) {
        self.script.effect(format!(
            "{} starts {} for {}",
            job.target,
            name(&job.work),
            job.turn.of
        ));
        self.seen.runs.insert(job.target.clone(), JobRun { job: job.clone(), ended: None });
        self.jobs.push(job);
    }

    pub fn end_job(&mut self, target: &TargetId, passes: bool) {
        self.command(format!("{} {target}", if passes { "pass" } else { "fail" }));
        let position = self.jobs.iter().position(|job| job.target == *target).expect("a job there");
        let job = self.jobs.swap_remove(position);
        let result = match &job.work {
            _ if passes => Ok(()),
            Work::Stage(stage) => Err(failure(format!("stage {stage}"))),
            Work::Checks => Err(self.failed_check(CheckTime::After)),
        };
        self.seen.runs.insert(target.clone(), JobRun { job, ended: Some((self.now, result)) });
    }

    fn failed_check(&self, when: CheckTime) -> Failure {
        failure(self.world.config.checks.iter().find(|check| check.when == when).unwrap().label())
    }

    pub fn start_probe(&mut self, probe: Probe) {
        let names = Vec::from_iter(probe.targets.iter().map(TargetId::to_string)).join(", ");
        self.script.effect(format!(
            "{} asks the {} of {names}",
            probe.change,
            kind_of_check(probe.when())
        ));
        let run = ProbeRun { moment: probe.moment, started: self.now, ended: None };
        self.seen.probes(probe.when()).insert(probe.change.clone(), run);
        self.probes.push(probe);
    }

    /// Ends a probe. `sick` is the first target that has not passed.
    pub fn answer(&mut self, id: &ChangeId, when: CheckTime, sick: Option<TargetId>) {
        let verdict = sick.as_ref().map_or("pass".into(), |name| format!("fail {name}"));
        self.command(format!("{} {id} {verdict}", kind_of_check(when)));
        let failure = sick.is_some().then(|| self.failed_check(when));
        let sick = sick.zip(failure).map(|(cell, failure)| Sickness {
            cell,
            failure,
            is_comparison: false,
        });
        self.end_probe(id, when, sick);
    }

    /// Ends a probe whose cells each pass, and whose first comparison does not.
    pub fn regress(&mut self, id: &ChangeId) {
        self.command(format!("checks {id} regress"));
        let mut own = self.probes.iter().filter(|probe| probe.change == *id);
        let comparison = own.find_map(|probe| probe.comparisons.first()).expect("a comparison");
        let cell = comparison.changed.values().flatten().next().unwrap().clone();
        let failure = failure(format!("check {}", comparison.check));
        self.end_probe(id, CheckTime::After, Some(Sickness { cell, failure, is_comparison: true }));
    }

    /// One bad look, which fails nothing.
    pub fn blip(&mut self, target: &TargetId) {
        self.command(format!("blip {target}"));
        let check =
            self.world.config.checks.iter().find(|check| !check.is_gate()).expect("a check");
        self.seen.bad_looks.insert((target.clone(), check.name.clone()));
    }

    fn end_probe(&mut self, id: &ChangeId, when: CheckTime, sick: Option<Sickness>) {
        for probe in self.probes.extract_if(.., |probe| (&probe.change, probe.when()) == (id, when))
        {
            if when == CheckTime::After && sick.as_ref().is_none_or(|sick| sick.is_comparison) {
                self.seen.bad_looks.retain(|(name, _)| !probe.targets.contains(name));
            }
        }
        self.seen.probes(when).get_mut(id).expect("a probe").ended = Some((self.now, sick));
    }

    pub fn start_merge(&mut self, id: &ChangeId) {
        self.script.effect(format!("the forge is asked to merge {id}"));
        self.offers.retain(|offer| offer.id != *id);
    }

    pub fn merge_succeeds(&mut self, id: &ChangeId) -> Transaction {
        self.command(format!("merged {id}"));
        let review = self.world.change(id).unwrap().progress.review.clone().unwrap();
        let merged = Merged {
            review,
            opened: self.now,
            author: "a".into(),
            approvers: Vec::new(),
            doubt: None,
        };
        record(&self.world, Event::Merged { change: id.clone(), merged }, self.now).unwrap()
    }

    pub fn merge_fails(&mut self, id: &ChangeId) -> Transaction {
        self.command(format!("unmerged {id}"));
        record(&self.world, Event::MergeAbandoned { change: id.clone() }, self.now).unwrap()
    }

    /// Its successor knows only what is in the files. Returns the world that it knew itself.
    pub fn kill(&mut self) -> Result<World> {
        self.command("kill");
        let successor = self.seen.engine.take().map(|name| crate::digest::digest(&name));
        (self.seen, self.jobs, self.probes) = Default::default();
        self.seen.engine = successor;
        self.reload()
    }

    pub fn reload(&mut self) -> Result<World> {
        let read = World::load(self.world.config.clone(), Arc::new(self.disk.clone().unwrap()))?;
        Ok(std::mem::replace(&mut self.world, read))
    }

    /// Until `mend`, an intent on main cannot be read.
    pub fn damage(&mut self) {
        self.command("damage");
        let (path, error) = (".ringctl/changes/x.yaml".into(), Error::refused("damaged"));
        self.world.faults = [Fault::Damaged { path, error }].into();
    }

    pub fn mend(&mut self) {
        self.command("mend");
        self.world.faults = [].into();
    }
}

fn kind_of_check(when: CheckTime) -> &'static str {
    if when == CheckTime::Before { "gates" } else { "checks" }
}

fn failure(what: String) -> Failure {
    Failure { what, message: "no".into(), tail: String::new(), log: None }
}
