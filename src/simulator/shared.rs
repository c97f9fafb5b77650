//! The files that a ring's cells read together: who writes them, and on which of their contents
//! each reader's stages have run.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Verdict;
use super::asked::Asked;
use super::promises::{ensure, is_urgent};
use super::setting::{RINGS, print};
use super::watched::Watched;
use super::witness::Witness;
use crate::config::AppName;
use crate::fleet::files::Bytes;
use crate::fleet::{CellName, TargetId};
use crate::rollout::plan::job::{Job, Work};
use crate::state::{Action, ChangeId, EndState, Revert, World};

pub const OF_AN_APP: &str = "base/{app}/{ring}.json";
pub const OF_ALL: &str = "common/{ring}.json";
/// What an update may write in one. Models have fields of the same names.
pub const FIELDS: [&[&str]; 3] = [&["a"], &["a"], &["list"]];
const STAGES: [&str; 2] = ["provision", "configure"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct File {
    ring: usize,
    /// `None`: every app reads it.
    app: Option<AppName>,
}

impl File {
    fn all<'a>(apps: impl Iterator<Item = &'a AppName>) -> impl Iterator<Item = Self> {
        let apps = apps.cloned().map(Some).chain([None]);
        apps.flat_map(|app| (0..RINGS).map(move |ring| Self { ring, app: app.clone() }))
    }

    fn path(&self) -> String {
        match &self.app {
            Some(app) => format!("base/{app}/{}.json", self.ring),
            None => format!("common/{}.json", self.ring),
        }
    }

    fn read(&self, world: &World) -> Option<Value> {
        serde_json::from_slice(&world.fleet.files.require(&self.path()).ok()?).ok()
    }

    fn is_read_by(&self, app: &AppName, ring: usize) -> bool {
        self.ring == ring && self.app.as_ref().is_none_or(|other| other == app)
    }

    fn is_within(&self, asked: &Asked) -> bool {
        let is_meant = match &self.app {
            Some(app) => asked.file.as_deref() == Some(OF_AN_APP) && asked.apps.contains(app),
            None => asked.file.as_deref() == Some(OF_ALL),
        };
        is_meant && asked.reach.contains_key(&self.ring)
    }
}

pub fn first_files(apps: &[AppName]) -> impl Iterator<Item = (String, Bytes)> {
    // Each spells zero in its own way, so that no two rings' files are alike.
    let first = |file: &File| print(&json!({ "a": "0".repeat(file.ring + 1), "list": [] }));
    File::all(apps.iter()).map(move |file| (file.path(), first(&file)))
}

/// The numbers of the changes that a field shows.
pub fn numbers(value: &Value) -> BTreeSet<u64> {
    let items = value.as_array().map_or(std::slice::from_ref(value), |list| list);
    items.iter().filter_map(|item| item.as_str()?.parse().ok()).filter(|item| *item > 0).collect()
}

#[derive(Default)]
pub struct Shared {
    /// The field that each update of a shared file writes, by its number.
    pub fields: BTreeMap<u64, &'static str>,
    files: BTreeMap<File, Value>,
    /// Who read the file when a change wrote it.
    written: BTreeMap<(u64, File), BTreeSet<TargetId>>,
    /// The step in which each change first ran a stage on a reader of the file.
    steps: BTreeMap<(u64, File), u32>,
    /// The readers on which each change has passed.
    passed: BTreeSet<(ChangeId, TargetId)>,
    /// The numbers that a target's shared files showed when it passed, for whichever change.
    proven: BTreeSet<(u64, TargetId)>,
    /// What each target's running stage read as it began.
    reading: BTreeMap<TargetId, Vec<Value>>,
    /// What each target's stages had read when they last passed.
    staged: BTreeMap<(TargetId, String), Vec<Value>>,
}

impl Shared {
    pub fn new(world: &World) -> Self {
        let files = File::all(world.fleet.apps().iter());
        let files = files.filter_map(|file| Some((file.clone(), file.read(world)?))).collect();
        let mut shared = Self { files, ..Self::default() };
        for target in world.fleet.targets() {
            for stage in STAGES {
                let read = shared.read_by(target.app(), target.ring);
                shared.staged.insert((target.name.clone(), stage.into()), read);
            }
        }
        shared
    }

    pub fn has_files(&self) -> bool {
        !self.files.is_empty()
    }

    fn read_by(&self, app: &AppName, ring: usize) -> Vec<Value> {
        let own = self.files.iter().filter(|(file, _)| file.is_read_by(app, ring));
        own.map(|(_, contents)| contents.clone()).collect()
    }

    /// Whether the file holds the change, or a younger value in its place.
    fn shows_at_least(&self, file: &File, number: u64) -> bool {
        let field = &self.files[file][self.fields[&number]];
        numbers(field).iter().any(|item| *item == number || (*item > number && !field.is_array()))
    }

    pub fn ended(&mut self, job: &Job, passed: bool) {
        match (&job.work, self.reading.remove(&job.target)) {
            (Work::Stage(stage), Some(read)) if passed => {
                self.staged.insert((job.target.clone(), stage.clone()), read);
            }
            (Work::Checks, _) if passed => {
                self.passed.insert((job.turn.change.clone(), job.target.clone()));
            }
            _ => {}
        }
    }
}

impl Asked {
    /// Whether a write to a shared file would reach this reader against its will.
    fn leaves_out(&self, name: &TargetId, cell: &Watched) -> bool {
        !self.filters_pass(name, cell) || (cell.quarantined && !self.names(&name.cell))
    }
}

impl Witness {
    fn readers(&self, file: &File) -> impl Iterator<Item = (&TargetId, &Watched)> {
        self.cells.iter().filter(|(name, cell)| file.is_read_by(&name.app, cell.ring))
    }

    /// Whether the change is right to wait for each of these cells.
    pub fn are_unwilling<'a>(
        &mut self,
        id: &ChangeId,
        mut cells: impl Iterator<Item = &'a CellName>,
    ) -> bool {
        cells.all(|cell| {
            if self.holds.has_a_pin_on(cell) {
                self.saw.insert("a pinned reader that holds a write");
                return true;
            }
            let Some(asked) = self.asked.get(id) else { return false };
            let mut targets = asked.apps.iter().map(|app| TargetId::new(app, cell));
            let unwilling = targets.find_map(|name| {
                self.cells.get(&name).filter(|watched| asked.leaves_out(&name, watched))
            });
            self.saw.extend(unwilling.map(|watched| match watched.quarantined {
                true => "a reader in quarantine that holds a write",
                false => "a filtered reader that holds a write",
            }));
            unwilling.is_some() && !asked.included.contains(cell)
        })
    }

    /// All who read a file when it was written run their stages in one step.
    pub fn reader_launched(&mut self, job: &Job) -> Verdict {
        let (name, ring) = (&job.target, self.cells[&job.target].ring);
        self.shared.reading.insert(name.clone(), self.shared.read_by(&name.app, ring));
        let Some(asked) = self.asked.get(&job.turn.change) else { return Ok(()) };
        for (key, readers) in &self.shared.written {
            if key.0 == asked.number && readers.contains(name) {
                let step = *self.shared.steps.entry(key.clone()).or_insert(job.turn.step);
                ensure(step == job.turn.step, || {
                    format!("shared: {name} gets {} in a step of its own", asked.number)
                })?;
            }
        }
        Ok(())
    }

    /// Judges each shared file that the commit has changed.
    pub fn shared_files_committed(
        &mut self,
        world: &World,
        id: &ChangeId,
        running: &[Job],
        now: Timestamp,
    ) -> Verdict {
        let Shared { staged, written, .. } = &mut self.shared;
        staged.retain(|(name, _), _| self.cells.contains_key(name));
        for ((_, file), readers) in written {
            readers.retain(|name| {
                self.cells.get(name).is_some_and(|watched| watched.ring == file.ring)
            });
        }
        for (file, old) in self.shared.files.clone() {
            let path = file.path();
            let new = file.read(world).ok_or(format!("promise 7: {path} cannot be read"))?;
            if new == old {
                continue;
            }
            let may_go_on = |job: &Job| job.work == Work::Checks && is_urgent(world, id);
            let is_disturbed = |name: &TargetId, cell: &Watched| {
                // A revert does not wait for a reader in quarantine.
                (!cell.quarantined || self.asked.contains_key(id))
                    && running.iter().any(|job| job.target == *name && !may_go_on(job))
            };
            if let Some((name, _)) = self.readers(&file).find(|item| is_disturbed(item.0, item.1)) {
                return Err(format!("shared: {path} is edited while a job runs on {name}"));
            }
            self.holds.nothing_banned_comes(file.app.as_ref(), &old, &new)?;
            let readers: Vec<_> = self.readers(&file).map(|(name, _)| name.clone()).collect();
            for name in readers {
                let asked = self.asked.get(id);
                let is_included = self.holds.included.contains(&(id.clone(), name.cell.clone()))
                    || asked.is_some_and(|asked| asked.included.contains(&name.cell));
                let is_pinned = ["a", "list"].into_iter().any(|field| {
                    old[field] != new[field] && self.holds.has_pinned(&name, Some(field), now)
                });
                // A write that the reader has never passed may be taken back.
                let may_go_back = asked.is_none() && world.ledger.pending(&name).is_some();
                ensure(!is_pinned || is_included || may_go_back, || {
                    format!("pin: {name} reads {path}, which becomes {new}")
                })?;
                if asked.is_some() {
                    self.gate_has_passed(world, id, &name, None)?;
                }
            }
            match self.asked.get(id) {
                Some(asked) => {
                    self.is_written_as_asked(asked, &file, &old, &new)?;
                    self.may_write(world, id, &file, now)?;
                    self.written(id, &file);
                }
                None => self.taken_back(world, id, &file, &old, &new)?,
            }
            self.shared.files.insert(file, new);
        }
        Ok(())
    }

    fn is_written_as_asked(&self, asked: &Asked, file: &File, old: &Value, new: &Value) -> Verdict {
        let (number, path) = (asked.number, file.path());
        ensure(file.is_within(asked), || {
            format!("shared: {path} is beyond the reach of {number}")
        })?;
        ensure(!self.shared.written.contains_key(&(number, file.clone())), || {
            format!("shared: {number} is written in {path} twice")
        })?;
        ensure(!self.shared.shows_at_least(file, number), || {
            format!("shared: {number} overwrites {old} in {path}")
        })?;
        let mut expected = old.clone();
        match &mut expected[self.shared.fields[&number]] {
            Value::Array(list) => list.push(number.to_string().into()),
            other => *other = number.to_string().into(),
        }
        ensure(*new == expected, || format!("shared: {number} turns {old} into {new}"))
    }

    /// The readers are willing and free, the gates are open, and the inner rings have passed it.
    fn may_write(&self, world: &World, id: &ChangeId, file: &File, now: Timestamp) -> Verdict {
        let (asked, path) = (&self.asked[id], file.path());
        for (name, cell) in self.readers(file) {
            ensure(!asked.leaves_out(name, cell) || asked.included.contains(&name.cell), || {
                format!("readers: {path} is written, and {name} is not included")
            })?;
            ensure(cell.quarantined || cell.touched || cell.unproven().next().is_none(), || {
                format!("readers: {path} reaches {name} together with another change")
            })?;
        }
        let apps = asked.apps.iter().filter(|app| file.is_read_by(app, file.ring));
        for app in apps {
            self.gates_are_open(world, asked, app, file.ring, now)?;
        }
        if self.reverted.contains(id) {
            return Ok(());
        }
        let inner = self
            .shared
            .written
            .iter()
            .filter(|((number, inner), _)| *number == asked.number && inner.ring < file.ring);
        for ((_, inner), readers) in inner {
            let lagging = readers.iter().find(|name| !self.has_passed(id, inner, name));
            ensure(lagging.is_none(), || {
                format!("readers: {path} is written before {lagging:?} has passed it")
            })?;
            let at = self.last_pass.get(&(asked.number, inner.ring)).filter(|_| !asked.hurried);
            ensure(
                at.is_none_or(|at| now >= world.config.rings[inner.ring].soak.after(*at)),
                || format!("readers: {path} is written before ring {} has soaked", inner.ring),
            )?;
        }
        let is_first = asked.reach.keys().next() == Some(&file.ring);
        let witnessed = self.shared.passed.iter().any(|(change, _)| change == id);
        ensure(is_first || witnessed || asked.promoted, || {
            format!("witness: {path} is written, and no reader has passed it")
        })
    }

    /// Or need not: quarantine has taken it out of the way, or a younger value stands there.
    fn has_passed(&self, id: &ChangeId, file: &File, name: &TargetId) -> bool {
        let (number, cell) = (self.asked[id].number, &self.cells[name]);
        self.shared.passed.contains(&(id.clone(), name.clone()))
            || cell.quarantined
            || cell.caught_up
            || !numbers(&self.shared.files[file][self.shared.fields[&number]]).contains(&number)
            || self.shared.proven.contains(&(number, name.clone()))
            || self.has_staged(name)
    }

    pub fn reader_passed(&mut self, name: &TargetId) {
        if let Some(cell) = self.cells.get(name).filter(|_| self.has_staged(name)) {
            let read = self.shared.read_by(&name.app, cell.ring);
            let shown = read.iter().flat_map(|file| FIELDS.map(|item| numbers(&file[item[0]])));
            self.shared.proven.extend(shown.flatten().map(|number| (number, name.clone())));
        }
    }

    /// Whether each stage has passed on the shared files as they are.
    fn has_staged(&self, name: &TargetId) -> bool {
        let read = self.shared.read_by(&name.app, self.cells[name].ring);
        let has_run =
            |stage: &&str| self.shared.staged.get(&(name.clone(), (*stage).into())) == Some(&read);
        STAGES.iter().all(has_run)
    }

    fn written(&mut self, id: &ChangeId, file: &File) {
        let asked = &self.asked[id];
        let readers: BTreeSet<_> = self.readers(file).map(|(name, _)| name.clone()).collect();
        let includes = self.readers(file).any(|(name, cell)| asked.leaves_out(name, cell));
        self.saw.extend(includes.then_some("an included reader"));
        self.saw.insert(match file.app {
            _ if readers.is_empty() => "a shared file in a ring without a cell",
            Some(_) => "a shared file of one app",
            None => "a shared file of all apps",
        });
        self.shared.written.insert((asked.number, file.clone()), readers);
    }

    /// What is no update may only take out what was reverted, and uncover what was there before.
    fn taken_back(
        &mut self,
        world: &World,
        id: &ChangeId,
        file: &File,
        old: &Value,
        new: &Value,
    ) -> Verdict {
        let change = world.find(id).unwrap();
        let may_undo = matches!(
            change.as_ref().map(|other| other.action()),
            Some(Action::Revert(_) | Action::Restore { .. } | Action::Unpin(_))
        );
        let is_reverted =
            |number: &u64| self.reverted.iter().any(|id| self.asked[id].number == *number);
        let was_there = |number: &u64| self.shared.written.contains_key(&(*number, file.clone()));
        for field in FIELDS.map(|item| item[0]).into_iter().filter(|item| old[item] != new[item]) {
            let (before, after) = (numbers(&old[field]), numbers(&new[field]));
            let gone: Vec<_> = before.difference(&after).collect();
            let is_sound = may_undo
                && !gone.is_empty()
                && gone.into_iter().all(is_reverted)
                && after.iter().all(was_there);
            ensure(is_sound, || format!("shared: {} turns {old} into {new}", id.short()))?;
        }
        let passes_by = self.readers(file).any(|(_, cell)| cell.quarantined);
        self.saw.insert("a shared write taken back");
        self.saw.extend(passes_by.then_some("a reader that a revert passed by"));
        Ok(())
    }

    /// A change that is done is in every file that it was for, and the readers have passed it.
    pub fn shared_write_has_ended(&self, id: &ChangeId, state: EndState) -> Verdict {
        let is_finished =
            matches!(state, EndState::Done | EndState::Superseded) && !self.reverted.contains(id);
        let Some(asked) = self.asked.get(id).filter(|_| is_finished) else { return Ok(()) };
        for file in self.shared.files.keys().filter(|file| file.is_within(asked)) {
            let (number, path) = (asked.number, file.path());
            let is_wanted = self.readers(file).any(|(name, cell)| asked.filters_pass(name, cell))
                || (asked.cells.is_empty() && asked.tag.is_none());
            ensure(!is_wanted || self.shared.shows_at_least(file, number), || {
                format!("shared lost: {number} is {state}, and {path} lacks it")
            })?;
            let readers = self.shared.written.get(&(number, file.clone())).into_iter().flatten();
            for name in readers {
                ensure(self.has_passed(id, file, name), || {
                    format!("readers: {number} is {state}, and {name} has not passed it")
                })?;
            }
        }
        Ok(())
    }

    /// A revert that is done has left the value only in files that nobody reads outside quarantine.
    pub fn shared_write_is_gone(&self, revert: &Revert) -> Verdict {
        let number = self.asked[&revert.of].number;
        let Some(field) = self.shared.fields.get(&number).filter(|_| revert.is_whole()) else {
            return Ok(());
        };
        for (file, contents) in &self.shared.files {
            let mut readers = self.readers(file).peekable();
            let is_aside = readers.peek().is_some() && readers.all(|(_, cell)| cell.quarantined);
            ensure(is_aside || !numbers(&contents[field]).contains(&number), || {
                format!("shared revert: {number} is still in {}", file.path())
            })?;
        }
        Ok(())
    }

    /// Once all that showed as unreconciled has been reconciled, every reader runs what it reads,
    /// and no change that a file once held is gone from it, unless it was reverted.
    pub fn readers_are_settled(&self) -> Verdict {
        if let Some(name) =
            self.cells.keys().find(|name| self.shared.has_files() && !self.has_staged(name))
        {
            return Err(format!("unstaged: {name} has not run its stages on its shared files"));
        }
        let kept = self.asked.iter().filter(|(id, _)| !self.reverted.contains(*id));
        let kept: BTreeSet<_> = kept.map(|(_, asked)| asked.number).collect();
        for (number, file) in self.shared.written.keys().filter(|(item, _)| kept.contains(item)) {
            ensure(self.shared.shows_at_least(file, *number), || {
                format!("shared lost: {} ends without {number}", file.path())
            })?;
        }
        Ok(())
    }
}
