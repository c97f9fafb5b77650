//! What commits and copies do to files that have no fields, and to the apps that a cell runs.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::Verdict;
use super::asked::Asked;
use super::promises::{ensure, is_urgent};
use super::witness::Witness;
use crate::fleet::files::{Bytes, Files};
use crate::fleet::{CellName, TargetId};
use crate::rollout::plan::job::{Job, Work};
use crate::state::{Action, ChangeId, EndState, World};

pub const COPIED: &str = "f/{cell}/copied.txt";
/// More than a story has numbers.
const LINES: u64 = 48;

/// What shows, in a cell's files, that it has a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// Each change has a line of its own, so that all of them merge.
    Line(u64),
    Added(u64),
    /// Only one change of a story removes a file.
    Removed,
    Copied(u64),
    AppOn,
    AppOff,
}

impl Mark {
    pub fn path(self, cell: &CellName) -> String {
        match self {
            Self::Line(_) => format!("f/{cell}/lines.txt"),
            Self::Added(number) => format!("f/{cell}/{number}"),
            Self::Removed => format!("f/{cell}/old.txt"),
            Self::Copied(_) | Self::AppOn | Self::AppOff => COPIED.replace("{cell}", cell),
        }
    }

    /// The file with this mark in it.
    pub fn written(self, before: Option<&str>) -> Option<String> {
        match self {
            Self::Line(number) => {
                Some(before?.replace(&format!("-{number};"), &format!("+{number};")))
            }
            Self::Added(_) => Some("new\n".into()),
            _ => None,
        }
    }

    fn sight(self) -> &'static str {
        match self {
            Self::Line(_) => "lines that merge",
            Self::Added(_) => "an added file",
            Self::Removed => "a removed file",
            Self::Copied(_) => "a copied file",
            Self::AppOn => "an app put on a cell",
            Self::AppOff => "an app taken off a cell",
        }
    }
}

pub fn first_files(cell: &CellName) -> [(String, Bytes); 2] {
    let lines: String =
        (1..=LINES).map(|number| format!("-{number};\nbetween {number}\n")).collect();
    [
        (Mark::Line(0).path(cell), lines.as_bytes().into()),
        (Mark::Removed.path(cell), b"old\n"[..].into()),
    ]
}

fn marks(world: &World, cell: &CellName) -> BTreeSet<Mark> {
    let files = &world.fleet.files;
    let text = |mark: Mark| {
        Some(String::from_utf8_lossy(&files.read(&mark.path(cell)).unwrap()?).into_owned())
    };
    let (lines, mut marks) = (text(Mark::Line(0)), BTreeSet::new());
    let numbers =
        lines.iter().flat_map(|item| item.lines()).filter_map(|line| line.strip_prefix('+'));
    marks.extend(numbers.map(|item| Mark::Line(item.trim_end_matches(';').parse().unwrap())));
    let paths = files.list(&format!("f/{cell}"), None).unwrap();
    marks.extend(
        paths.iter().filter_map(|path| path.rsplit('/').next()?.parse().ok()).map(Mark::Added),
    );
    marks.extend((lines.is_some() && text(Mark::Removed).is_none()).then_some(Mark::Removed));
    marks.extend(text(Mark::Copied(0)).map(|item| Mark::Copied(item.parse().unwrap())));
    marks
}

#[derive(Default)]
pub struct WholeFiles {
    /// Whether the story has such changes at all.
    pub is_drawn: bool,
    /// By each change's number.
    pub asked: BTreeMap<u64, Mark>,
    /// The targets that some commit puts on or takes off. No two commits do so to the same.
    pub placed: BTreeSet<TargetId>,
    cells: BTreeMap<CellName, CellFiles>,
}

/// One cell's files, as the witness has seen them change.
#[derive(Clone, Default)]
struct CellFiles {
    marks: BTreeSet<Mark>,
    /// What the running stage found as it began, and what `configure` had found when it last passed.
    reading: BTreeSet<Mark>,
    staged: BTreeSet<Mark>,
    /// The changes that have reached it.
    got: BTreeSet<u64>,
    /// It has been in its ring, under its name, from the start.
    is_steady: bool,
}

impl WholeFiles {
    pub fn new(world: &World) -> Self {
        let is_drawn = !world.fleet.files.list("f", None).unwrap().is_empty();
        let steady = CellFiles { is_steady: true, ..CellFiles::default() };
        let cells =
            world.fleet.cells().map(|target| (target.name.cell.clone(), steady.clone())).collect();
        Self { is_drawn, cells, ..Self::default() }
    }

    pub fn renamed(&mut self, old: &CellName, new: &CellName) {
        let files = self.cells.remove(old).unwrap_or_default();
        self.cells.insert(new.clone(), CellFiles { is_steady: false, ..files });
    }

    fn of(&mut self, job: &Job) -> Option<&mut CellFiles> {
        let is_it = job.target.app.is_default() && job.work == Work::Stage("configure".into());
        self.cells.get_mut(&job.target.cell).filter(|_| is_it)
    }

    pub fn launched(&mut self, job: &Job) {
        self.of(job).into_iter().for_each(|files| files.reading = files.marks.clone());
    }

    pub fn ended(&mut self, job: &Job, passed: bool) {
        self.of(job)
            .into_iter()
            .filter(|_| passed)
            .for_each(|files| files.staged = files.reading.clone());
    }
}

impl Witness {
    fn asked_for(&self, mark: Mark, name: &TargetId) -> Option<(&ChangeId, &Asked)> {
        self.asked.iter().find(|(_, asked)| {
            self.whole.asked.get(&asked.number) == Some(&mark)
                && (!matches!(mark, Mark::AppOn | Mark::AppOff)
                    || asked.targets.iter().flatten().any(|target| target == name))
        })
    }

    /// A model that a commit adds is a younger write than the changes before that commit.
    pub fn older_than_its_model(&self, name: &TargetId) -> std::ops::Range<u64> {
        0..self.asked_for(Mark::AppOn, name).map_or(0, |(_, asked)| asked.number)
    }

    /// Judges each mark that the commit has brought to a cell or taken from it.
    pub fn whole_files_committed(
        &mut self,
        [before, after]: [&World; 2],
        id: &ChangeId,
        running: &[Job],
        now: Timestamp,
    ) -> Verdict {
        if !self.whole.is_drawn {
            return Ok(());
        }
        self.whole.cells.retain(|name, _| after.fleet.cell(name).is_ok());
        for cell in after.fleet.cells() {
            let (name, new) = (TargetId::own(&cell.name.cell), marks(after, &cell.name.cell));
            let files = self.whole.cells.entry(name.cell.clone()).or_default();
            let old = std::mem::replace(&mut files.marks, new.clone());
            let Ok(was) = before.fleet.cell(&name.cell) else { continue };
            files.is_steady &= was.ring == cell.ring;
            let copied = |marks: &BTreeSet<Mark>| {
                marks.iter().copied().find(|mark| matches!(mark, Mark::Copied(_)))
            };
            let is_forward = copied(&new) > copied(&old);
            let is_judged =
                |mark: &&Mark| !matches!(mark, Mark::Copied(_)) || is_forward == new.contains(mark);
            let changed = old.symmetric_difference(&new).filter(is_judged);
            let mut changed: Vec<_> =
                changed.map(|mark| (name.clone(), *mark, new.contains(mark))).collect();
            for target in self.whole.placed.iter().filter(|target| target.cell == name.cell) {
                let [had, has] = [before, after].map(|world| world.fleet.get(target).is_some());
                let mark = [Mark::AppOn, Mark::AppOff]
                    .into_iter()
                    .find(|mark| self.asked_for(*mark, target).is_some());
                changed.extend(
                    mark.filter(|_| had != has)
                        .map(|mark| (target.clone(), mark, has == (mark == Mark::AppOn))),
                );
            }
            for (name, mark, came) in changed {
                let may_go_on = |job: &Job| job.work == Work::Checks && is_urgent(after, id);
                ensure(running.iter().all(|job| job.target != name || may_go_on(job)), || {
                    format!("whole files: {mark:?} changes on {name} while a job runs there")
                })?;
                self.mark_changed(after, id, &name, mark, came, now)?;
            }
        }
        Ok(())
    }

    /// A mark comes only by its own change, or by catching up. It goes only once that is reverted.
    fn mark_changed(
        &mut self,
        world: &World,
        id: &ChangeId,
        name: &TargetId,
        mark: Mark,
        came: bool,
        now: Timestamp,
    ) -> Verdict {
        let (of, asked) =
            self.asked_for(mark, name).ok_or(format!("whole files: nobody asked for {mark:?}"))?;
        let (change, target) = (world.change(id).unwrap(), world.fleet.cell(&name.cell).unwrap());
        let (action, number) = (change.action(), asked.number);
        let broken = |what: &str| format!("whole files: {mark:?} {what} {name} by {}", id.short());
        ensure(!target.quarantined || action.names(&name.cell), || {
            broken("changes in quarantine on")
        })?;
        ensure(!came || !self.holds.has_pinned(name, None, now), || broken("passes a pin on"))?;
        if !came {
            let may_undo =
                matches!(action, Action::Revert(_) | Action::Restore { .. } | Action::Unpin(_));
            ensure(may_undo && self.reverted.contains(of), || broken("leaves"))?;
            self.saw.insert("a file that is taken back");
            return Ok(());
        }
        ensure(asked.targets.as_ref().is_none_or(|targets| targets.contains(name)), || {
            broken("strays to")
        })?;
        if of == id {
            ensure(asked.reach.contains_key(&target.ring), || broken("goes beyond its reach to"))?;
            self.gates_are_open(world, asked, &name.app, target.ring, now)?;
            let inner =
                world.fleet.cells().filter(|other| other.ring < target.ring && !other.quarantined);
            for other in inner.filter(|_| !self.reverted.contains(id)) {
                let files = &self.whole.cells[&other.name.cell];
                let is_due = files.is_steady
                    && !self.cells[&TargetId::own(&other.name.cell)].is_aside(asked)
                    && name.app.is_default()
                    && is_for(asked, other.ring, &other.name);
                let has_passed = files.staged.iter().any(|item| shows(*item, mark));
                ensure(!is_due || has_passed, || {
                    broken(&format!("has not passed {}, and reaches", other.name))
                })?;
            }
        } else {
            ensure(!matches!(action, Action::Update(_)), || broken("is brought to"))?;
            self.saw.insert("a file that is caught up on");
        }
        self.saw.insert(mark.sight());
        self.whole.cells.get_mut(&name.cell).unwrap().got.insert(number);
        Ok(())
    }

    /// At the end, what is done is on each cell that it was for, what is reverted is on none, and
    /// every cell has run its stages on the files that it has.
    pub fn whole_files_are_settled(&self, world: &World) -> Verdict {
        for (cell, files) in self.whole.cells.iter().filter(|_| self.whole.is_drawn) {
            ensure(files.staged == files.marks, || {
                format!("whole files: {cell} has not staged {:?}", files.marks)
            })?;
            let ring = world.fleet.cell(cell).unwrap().ring;
            for (id, asked) in &self.asked {
                let Some(&mark) = self.whole.asked.get(&asked.number) else { continue };
                let name = TargetId::new(asked.apps.first().unwrap(), cell);
                let has = match mark {
                    Mark::AppOn | Mark::AppOff => {
                        world.fleet.get(&name).is_some() == (mark == Mark::AppOn)
                    }
                    _ => files.marks.contains(&mark),
                };
                let ended = world.change(id).unwrap().end_state();
                let is_kept = ended == Some(EndState::Done) && !self.reverted.contains(id);
                // A hand edit keeps the model, and so may a restore that is told to keep a repair.
                let is_repaired = self.cells.get(&name).is_some_and(|watched| {
                    watched.touched || (watched.caught_up && !watched.own.is_empty())
                });
                let is_covered = files.marks.iter().any(|other| shows(*other, mark))
                    || (mark == Mark::AppOff && is_repaired);
                ensure(
                    !(is_kept && files.is_steady && is_for(asked, ring, &name))
                        || has
                        || is_covered,
                    || format!("whole files: {name} ends without {mark:?} of {}", asked.number),
                )?;
                // A revert leaves a model that it added if someone has written in it since.
                let is_written_since = self.cells.get(&name).is_some_and(|watched| {
                    mark == Mark::AppOn && watched.got.last() > Some(&asked.number)
                });
                ensure(
                    !(ended == Some(EndState::Reverted)
                        && !is_written_since
                        && files.got.contains(&asked.number)
                        && files.is_steady
                        && has),
                    || {
                        format!(
                            "whole files: {name} keeps {mark:?} of {}, which is reverted",
                            asked.number
                        )
                    },
                )?;
            }
        }
        Ok(())
    }
}

fn is_for(asked: &Asked, ring: usize, name: &TargetId) -> bool {
    let name = TargetId::new(asked.apps.first().unwrap(), &name.cell);
    asked.reach.contains_key(&ring)
        && asked.targets.as_ref().is_none_or(|targets| targets.contains(&name))
}

/// Whether `found` is the mark, or a younger copy in its place.
fn shows(found: Mark, mark: Mark) -> bool {
    found == mark
        || matches!((found, mark), (Mark::Copied(found), Mark::Copied(own)) if found > own)
}
