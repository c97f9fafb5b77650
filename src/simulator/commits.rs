//! People who roll out a commit, copy a file, or give only some rings an edit.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::asked::Asked;
use super::setting::{RINGS, VERSION};
use super::whole_files::Mark;
use super::{Story, Verdict, setting, whole_files};
use crate::document::{Contents, Edit, Edits, Path, Rewrite, Typing};
use crate::fleet::{FileRef, Target, TargetId};
use crate::rollout::cell::parts;
use crate::rollout::decide::from_commit;
use crate::rollout::decide::from_commit::Committed;
use crate::state::{Action, ChangeId, Intent, Part, Priority, Update};

fn contents(text: &str) -> Option<Contents> {
    Some(Contents { bytes: text.as_bytes().into(), executable: false })
}

impl Story {
    pub fn something_new_is_asked_for(&mut self) -> Verdict {
        let number = self.witness.next_number();
        match self.dice.u8(..8) {
            0 => self.edit_for_some_rings(number),
            1..=3 => self.commit_to_models(number),
            4..=5 => self.commit_to_other_files(number),
            6 => self.copy_a_file(number),
            _ => self.put_an_app_on_or_off(number),
        }
    }

    fn roll_out(
        &mut self,
        mut update: Update,
        asked: impl FnOnce(&Update, &Intent) -> Asked,
    ) -> Verdict<Option<ChangeId>> {
        update.through = (!self.one_in(3)).then(|| "all".into());
        let mut intent = Intent::new(Action::Update(update.clone()));
        intent.priority = self.pick(&[Priority::High, Priority::Normal, Priority::Low]).unwrap();
        let asked = asked(&update, &intent);
        self.author(intent, Some(asked))
    }

    fn edit_for_some_rings(&mut self, number: u64) -> Verdict {
        let (left_out, field) = (self.dice.usize(..RINGS), self.pick(&[VERSION, "a"]).unwrap());
        let rings: BTreeSet<_> = (0..RINGS).filter(|ring| *ring != left_out).collect();
        let list = vec![Edit::Set { path: Path::key(field), value: number.to_string() }];
        let part =
            Part::new(FileRef::Model, Edits { list, typing: Typing::String, ..Edits::default() });
        let parts = rings
            .iter()
            .map(|ring| Part { ring: Some(ring.to_string().as_str().into()), ..part.clone() });
        let first = rings.first().unwrap().to_string();
        let update = Update { apps: self.some_apps(), ..Update::new(first.as_str().into(), parts) };
        self.witness.saw.insert("edits for some rings");
        self.roll_out(update, |update, intent| Asked {
            rings: Some(rings),
            ..Asked::new(number, &[field], update, intent)
        })
        .map(drop)
    }

    fn some_targets(&mut self, is_wanted: impl Fn(&Target) -> bool) -> Vec<Arc<Target>> {
        let fleet = self.engine.world.fleet.clone();
        fleet.targets().filter(|target| is_wanted(target) && !self.one_in(4)).cloned().collect()
    }

    fn committed(&self, path: &str, after: Option<Contents>) -> Committed {
        Committed {
            path: path.into(),
            before: self.engine.world.fleet.files.contents(path).unwrap(),
            after,
        }
    }

    /// As `update --from-commit` does it. With no `fields`, the judge of models leaves it alone.
    fn roll_out_commit(
        &mut self,
        number: u64,
        fields: &[&'static str],
        files: &[Committed],
    ) -> Verdict<Option<ChangeId>> {
        let parts = from_commit::parts(&self.engine.world, files)
            .map_err(|error| format!("commit: {error}"))?;
        let Some(first) =
            parts.iter().filter_map(|part| parts::ring_of(&self.engine.world, part)).min()
        else {
            return Ok(None);
        };
        let named =
            |part: &Part| TargetId::new(part.app.as_ref().unwrap(), part.cell.as_ref().unwrap());
        let targets: BTreeSet<_> = parts.iter().map(named).collect();
        let apps =
            BTreeSet::from_iter(targets.iter().map(|name| name.app.clone())).into_iter().collect();
        let update = Update { apps, ..Update::new(first.to_string().as_str().into(), parts) };
        self.roll_out(update, |update, intent| Asked {
            targets: Some(targets),
            file: fields.is_empty().then(|| "a commit's".into()),
            ..Asked::new(number, fields, update, intent)
        })
    }

    /// It also changes the spacing, which stands for comments.
    fn commit_to_models(&mut self, number: u64) -> Verdict {
        let fields =
            self.pick(&[&[VERSION][..], &["a"], &["a", "b"], &["extra"], &["list"]]).unwrap();
        let (apps, space) = (self.some_apps(), self.pick(&[":", ": "]).unwrap());
        let targets = self.some_targets(|target| apps.is_empty() || apps.contains(target.app()));
        let each = targets.iter().map(|target| {
            let mut model = self.engine.world.fleet.document(target).unwrap().roots()[0].clone();
            for field in fields {
                match &mut model[field] {
                    serde_json::Value::Array(list) => list.push(number.to_string().into()),
                    other => *other = number.to_string().into(),
                }
            }
            self.committed(
                target.path().unwrap(),
                contents(&format!("{model}\n").replace(':', space)),
            )
        });
        let files: Vec<_> = each.collect();
        let is_behind =
            self.engine.world.changes.values().any(|change| change.action().update().is_some());
        self.witness.saw.extend(is_behind.then_some("a commit to a model that has moved on"));
        if self.one_in(6) {
            self.poisoned.push((number, self.dice.usize(..RINGS)));
        }
        self.roll_out_commit(number, fields, &files).map(drop)
    }

    fn commit_to_other_files(&mut self, number: u64) -> Verdict {
        let is_removable = !self.witness.whole.asked.values().any(|mark| *mark == Mark::Removed);
        let marks = [Mark::Line(number), Mark::Added(number), Mark::Removed];
        let mark = self.pick(&marks[..if is_removable { 3 } else { 2 }]).unwrap();
        let fleet = self.engine.world.fleet.clone();
        let targets =
            self.some_targets(|target| fleet.other_files(target).is_ok_and(|all| !all.is_empty()));
        let each = targets.iter().map(|target| {
            let path = mark.path(&target.name.cell);
            let before = fleet.files.contents(&path).unwrap();
            let after = mark.written(before.as_ref().and_then(Contents::text));
            self.committed(&path, after.as_deref().and_then(contents))
        });
        let files: Vec<_> = each.collect();
        self.witness.whole.asked.insert(number, mark);
        self.roll_out_commit(number, &[], &files).map(drop)
    }

    fn copy_a_file(&mut self, number: u64) -> Verdict {
        let edits = Edits::of_file(Rewrite::copy(contents(&number.to_string())));
        let part = Part::new(FileRef::Named(whole_files::COPIED.into()), edits);
        let update = Update { apps: vec![Default::default()], ..Update::new("0".into(), [part]) };
        self.witness.whole.asked.insert(number, Mark::Copied(number));
        self.roll_out(update, |update, intent| Asked::new(number, &[], update, intent)).map(drop)
    }

    /// Where apps have shared files, a cell without a model may run one all the same, and the
    /// witness follows only models.
    fn put_an_app_on_or_off(&mut self, number: u64) -> Verdict {
        let (apps, comes) = (self.apps.clone(), self.dice.bool());
        let Some(app) = self.pick(&apps).filter(|_| !self.witness.shared.has_files()) else {
            return Ok(());
        };
        let (fleet, mut files) = (self.engine.world.fleet.clone(), Vec::new());
        for target in self.some_targets(|target| target.app().is_default()) {
            let name = TargetId::new(&app, &target.name.cell);
            if fleet.get(&name).is_none() != comes
                || !self.witness.whole.placed.insert(name.clone())
            {
                continue;
            }
            let path = fleet
                .get(&name)
                .map_or(setting::path(&name, target.ring), |other| other.path().unwrap().into());
            let mut model = setting::model(&mut self.dice);
            model["id"] = number.into();
            files.push(self.committed(&path, contents(&format!("{model}\n")).filter(|_| comes)));
        }
        self.witness.whole.asked.insert(number, if comes { Mark::AppOn } else { Mark::AppOff });
        self.roll_out_commit(number, &[], &files).map(drop)
    }
}
