//! The engine's loop in memory, with every stage and check passing at once.
//!
//! The forecast, the preview and `run --dry-run` all play this loop, and it records events as the
//! engine does. They differ only in what they choose to happen next.

use jiff::Timestamp;

use crate::error::Result;
use crate::fleet::TargetId;
use crate::request::Steer;
use crate::rollout::cell::visits;
use crate::rollout::edit::outcome::CellEdit;
use crate::rollout::plan::event::Event;
use crate::rollout::plan::untested::{self, Untested};
use crate::rollout::record::record;
use crate::rollout::task::{Operation, Wave};
use crate::state::{ChangeId, World};

/// A rehearsal stops after this many cues, whatever is left.
const LONGEST: usize = 5000;

/// What happens next in a rehearsal.
pub enum Cue {
    Record(Event),
    /// A step starts with these edits, and passes.
    WholeStep(ChangeId, Vec<CellEdit>),
    /// A person steers a change, and this world results.
    Steer(ChangeId, Steer, World),
    SleepUntil(Timestamp),
    Stop,
}

#[derive(Clone, Debug)]
pub struct RehearsedStep {
    pub change: ChangeId,
    /// Counted from the change's first, as `promote --step` counts.
    pub number: u32,
    pub wave: Wave,
    pub targets: Vec<TargetId>,
    /// That of its first cell.
    pub operation: Operation,
    /// Stages and checks are taken to need no time.
    pub earliest: Timestamp,
    /// What a person must do before it.
    pub assumes: Option<Steer>,
    pub untested: Vec<Untested>,
}

pub struct Rehearsal {
    pub world: World,
    pub now: Timestamp,
    /// The steps that have started, of every change.
    pub steps: Vec<RehearsedStep>,
    /// The first thing that a person has done since the last step of the change that they steer.
    steered: Option<(ChangeId, Steer)>,
}

impl Rehearsal {
    pub fn new(world: World, now: Timestamp) -> Self {
        Self { world, now, steps: Vec::new(), steered: None }
    }

    pub fn play(mut self, mut next: impl FnMut(&World, Timestamp) -> Result<Cue>) -> Result<Self> {
        for _ in 0..LONGEST {
            match next(&self.world, self.now)? {
                Cue::Record(event) => self.record(event)?,
                Cue::WholeStep(change, work) => {
                    self.record(Event::Start { change: change.clone(), work })?;
                    if let Some(under_way) = self.world.changes.get(&change) {
                        let targets = visits::started(&self.world, under_way);
                        self.record(Event::Passed { change, targets })?;
                    }
                }
                Cue::Steer(id, steer, world) => {
                    self.steered.get_or_insert((id, steer));
                    self.world = world;
                }
                Cue::SleepUntil(wake) => self.now = wake,
                Cue::Stop => break,
            }
        }
        Ok(self)
    }

    /// Plays one cue.
    pub fn after(self, cue: Cue) -> Result<Self> {
        let mut cue = Some(cue);
        self.play(|_, _| Ok(cue.take().unwrap_or(Cue::Stop)))
    }

    fn record(&mut self, event: Event) -> Result<()> {
        if let Event::Start { change, work } = &event
            && let Some((first, under_way)) = work.first().zip(self.world.changes.get(change))
        {
            self.steps.push(RehearsedStep {
                change: change.clone(),
                number: under_way.progress.steps + 1,
                wave: first.task.wave,
                targets: work.iter().map(|edit| edit.task.target.name.clone()).collect(),
                operation: first.task.operation.clone(),
                earliest: self.now,
                untested: untested::on(&self.world, under_way, work.iter().map(|edit| &edit.task)),
                assumes: self.steered.take_if(|(id, _)| id == change).map(|(_, steer)| steer),
            });
        }
        self.world = record(&self.world, event, self.now)?.into_world();
        Ok(())
    }
}
