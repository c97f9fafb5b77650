//! Beginnings that lead to what chance alone seldom brings about. Chance takes over after them.

use super::asked::Asked;
use super::shared::OF_ALL;
use super::{Story, Verdict};
use crate::config::AppName;
use crate::document::{Edit, Edits, Path, Typing};
use crate::fleet::FileRef;
use crate::rollout::plan::job::Work;
use crate::state::{Action, ChangeId, Intent, Part, Revert, Update};

impl Story {
    pub fn open(&mut self, seed: u64) -> Verdict {
        match seed % 8 {
            _ if self.apps.is_empty() => Ok(()),
            0 => self.a_check_fails_beside_another_app(),
            3 if self.witness.shared.has_files() => self.a_reader_misses_a_revert(),
            _ => Ok(()),
        }
    }

    /// Sets `a` in the first ring: in an app's models, or else in the file that all apps read.
    fn plain_update(&mut self, app: Option<AppName>) -> Verdict<Option<ChangeId>> {
        let number = self.witness.next_number();
        let list = vec![Edit::Set { path: Path::key("a"), value: number.to_string() }];
        let edits = Edits { list, typing: Typing::String, ..Edits::default() };
        let file = if app.is_none() { FileRef::Named(OF_ALL.into()) } else { FileRef::Model };
        let mut update = Update::new("0".into(), [Part::new(file, edits)]);
        update.apps.extend(app);
        let intent = Intent::new(Action::Update(update.clone()));
        let asked = Asked::new(number, &["a"], &update, &intent);
        self.ask_for_update(intent, asked)
    }

    fn a_check_fails_beside_another_app(&mut self) -> Verdict {
        self.plain_update(Some(self.apps[0].clone()))?;
        self.plain_update(Some(AppName::default()))?;
        while self.engine_moves()? {
            let runs = self.engine.seen.runs.values();
            let is_staged = |work: &Work| *work == Work::Stage("configure".into());
            let staged = runs.filter(|run| is_staged(&run.job.work) && run.ended.is_some());
            if let Some(name) = staged.map(|run| run.job.target.clone()).next() {
                self.tell(format!("{name} falls sick"));
                self.sick.insert(name);
                break;
            }
        }
        self.engine_moves_up_to(12)
    }

    fn a_reader_misses_a_revert(&mut self) -> Verdict {
        let Some(of) = self.plain_update(None)? else { return Ok(()) };
        let moves = self.dice.usize(2..30);
        self.engine_moves_up_to(moves)?;
        let first = self.engine.world.fleet.cells().next().unwrap().name.cell.clone();
        self.ask(Action::Quarantine { cell: first, reason: "x".into() })?;
        self.ask(Action::Revert(Revert { of, ring: None, cells: Vec::new() })).map(drop)
    }
}
