//! Plays the files of tests/scenarios/, whose README has their language, against the real planner.

mod requests;
pub mod script;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use clap::Parser;
use jiff::SignedDuration;

use super::engine::Engine;
use crate::config::Config;
use crate::config::check::CheckTime;
use crate::error::{Error, Result};
use crate::fleet::TargetId;
use crate::fleet::files::Bytes;
use crate::report::waiting::WaitingReport;
use crate::request::Steer;
use crate::rollout::plan::act::Act;
use crate::state::Transaction;

/// The same scenario, with what really happens under each command.
pub fn play(scenario: &str) -> String {
    let mut player = Player::new(scenario);
    let mut played = String::new();
    for line in scenario.lines().filter(|line| !line.starts_with("  ")) {
        if !(line.is_empty() || line.starts_with(['#', '|']) || line.starts_with("file ")) {
            let command = player.engine.script.with_ids(line);
            if let Err(error) = player.obey(&command) {
                player.engine.script.effect(format!("error: {error}"));
            }
        }
        let effects = player.engine.script.take_effects();
        played.extend([line.to_owned()].into_iter().chain(effects).map(|line| line + "\n"));
    }
    played
}

/// `PATH… = TEXT`
fn files(spec: &str) -> impl Iterator<Item = (String, Bytes)> {
    let (paths, text) = spec.split_once(" = ").expect("PATH = TEXT");
    let bytes: Bytes = text.replace(r"\n", "\n").into_bytes().into();
    paths.split(' ').map(move |path| (path.to_owned(), bytes.clone()))
}

struct Player {
    engine: Engine,
    /// By how many minutes the next author's clock is off.
    clock: i64,
    /// Under `run`, the jobs and checks of these targets fail, and the gates are closed for those.
    sick: BTreeSet<TargetId>,
    closed: BTreeSet<TargetId>,
}

impl Player {
    fn new(scenario: &str) -> Self {
        let after = |start| scenario.lines().filter_map(move |line| line.strip_prefix(start));
        let text = Vec::from_iter(after("| ")).join("\n");
        let config = Arc::new(Config::parse("ringctl.toml", text.as_bytes()).unwrap());
        let files: BTreeMap<_, _> = after("file ").flat_map(files).collect();
        let (sick, closed) = Default::default();
        Self { engine: Engine::new(&text, config, files), clock: 0, sick, closed }
    }

    fn target(&self, name: &str) -> TargetId {
        match name.split_once('/') {
            Some((app, cell)) => TargetId::new(&app.into(), &cell.into()),
            None => TargetId::own(&name.into()),
        }
    }

    fn obey(&mut self, command: &str) -> Result<()> {
        let (verb, rest) = command.split_once(' ').unwrap_or((command, ""));
        let target = self.target(rest);
        let engine = &mut self.engine;
        match verb {
            "$" => self.request(rest)?,
            "clock" => self.clock = rest.parse().unwrap(),
            "wait" => engine.now += rest.parse::<SignedDuration>().unwrap(),
            "git" => self.edit_by_hand(rest)?,
            "run" => self.run()?,
            "get" => self.get(rest)?,
            "sick" => drop(self.sick.insert(target)),
            "heal" => drop(self.sick.remove(&target)),
            "close" => drop(self.closed.insert(target)),
            "open" => drop(self.closed.remove(&target)),
            "tick" => drop(self.tick()?),
            "pass" | "fail" if !engine.seen.is_running(&target) => {
                return Err(Error::usage("no job runs there"));
            }
            "pass" | "fail" => engine.end_job(&target, verb == "pass"),
            "checks" | "gates" => {
                let words: Vec<_> = rest.split(' ').collect();
                let when = if verb == "gates" { CheckTime::Before } else { CheckTime::After };
                if !engine.seen.probes(when).contains_key(words[0]) {
                    return Err(Error::usage("no such probe runs"));
                }
                let sick = words.get(2).map(|name| self.target(name));
                match words[1] {
                    "regress" => self.engine.regress(&words[0].into()),
                    _ => self.engine.answer(&words[0].into(), when, sick),
                }
            }
            "blip" => engine.blip(&target),
            "approve" => engine.offer(serde_json::from_str(rest).unwrap()),
            "merged" => self.commit(|engine| Ok(engine.merge_succeeds(&rest.into())))?,
            "unmerged" => self.commit(|engine| Ok(engine.merge_fails(&rest.into())))?,
            "kill" => drop(engine.kill()?),
            "damage" => engine.damage(),
            "mend" => engine.mend(),
            _ => panic!("no command `{command}`"),
        }
        Ok(())
    }

    fn commit(&mut self, make: impl FnOnce(&mut Engine) -> Result<Transaction>) -> Result<()> {
        let tx = make(&mut self.engine)?;
        self.engine.commit(tx);
        Ok(())
    }

    fn request(&mut self, line: &str) -> Result<()> {
        if let Some(intent) = requests::parse(line) {
            let minutes = std::mem::take(&mut self.clock);
            return self.commit(|engine| engine.ask(intent, minutes));
        }
        let mut words = shlex::split(line).unwrap();
        let id = words.remove(2);
        let steer = Steer::try_parse_from(words).unwrap_or_else(|error| panic!("{line}: {error}"));
        self.commit(|engine| engine.steer(&id.as_str().into(), steer))
    }

    fn edit_by_hand(&mut self, line: &str) -> Result<()> {
        let disk = self.engine.disk.as_mut().unwrap();
        match line.split_once(' ') {
            Some(("put", spec)) => disk.extend(files(spec)),
            Some(("rm", path)) => drop(disk.remove(path)),
            _ => panic!("no command `git {line}`"),
        }
        self.engine.reload().map(drop)
    }

    /// One turn of the engine. False if it had nothing to do.
    fn tick(&mut self) -> Result<bool> {
        let mut plan = self.engine.plan()?;
        if let Some(event) = plan.take_event() {
            self.commit(|engine| engine.tick_to_record(event))?;
            return Ok(true);
        }
        if !plan.interrupts.is_empty() {
            self.engine.interrupt(&plan.interrupts);
            return Ok(true);
        }
        let has_acted = !plan.acts.is_empty();
        for act in plan.acts {
            match act {
                Act::Launch(job) => self.engine.launch(job),
                Act::Probe(probe) => self.engine.start_probe(probe),
                Act::Merge(id) => {
                    self.engine.start_merge(&id);
                    break;
                }
                Act::Adopt(_) | Act::Record(_) => unreachable!(),
            }
        }
        Ok(has_acted)
    }

    /// Ticks until nothing more is due, with every job and check ending at once.
    fn run(&mut self) -> Result<()> {
        while self.tick()? || !(self.engine.jobs.is_empty() && self.engine.probes.is_empty()) {
            for job in self.engine.jobs.clone() {
                self.engine.end_job(&job.target, !self.sick.contains(&job.target));
            }
            for probe in self.engine.probes.clone() {
                let failing = if probe.before.is_some() { &self.closed } else { &self.sick };
                let sick = probe.targets.iter().find(|name| failing.contains(name)).cloned();
                self.engine.answer(&probe.change, probe.when(), sick);
            }
        }
        let (world, waiting) = (self.engine.queue(), self.engine.plan()?.waiting);
        for change in world.queue() {
            let Some(waiting) = waiting.get(&change.id) else { continue };
            let report = WaitingReport::new(&world, change, waiting, self.engine.now);
            self.engine
                .script
                .effect(format!("{} waits ({}): {}", change.id, report.reason, report.detail));
        }
        Ok(())
    }

    fn get(&mut self, path: &str) -> Result<()> {
        let (fleet, path) = (self.engine.world.fleet.clone(), path.parse()?);
        let mut values = Vec::new();
        for target in fleet.targets() {
            values.push(format!(
                "{} {}",
                target.name,
                fleet.document(target)?.show(&path).unwrap_or_default()
            ));
        }
        self.engine.script.effect(values.join(", "));
        Ok(())
    }
}

#[track_caller]
pub fn assert_same(name: &str, written: &str, played: &str) {
    let mut lines = (1..).zip(written.lines().chain([""]).zip(played.lines().chain([""])));
    if let Some((number, (written, played))) = lines.find(|(_, (a, b))| a != b) {
        panic!("{name}:{number} says\n{written}\nand what happens is\n{played}");
    }
}

#[test]
fn each_scenario_plays_as_it_is_written() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scenarios");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|end| end == "txt")).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let written = std::fs::read_to_string(&path).unwrap();
        match std::env::var("RINGCTL_BLESS").as_deref() {
            Ok("1") => std::fs::write(&path, play(&written)).unwrap(),
            _ => assert_same(&path.display().to_string(), &written, &play(&written)),
        }
    }
}
