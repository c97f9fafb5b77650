//! Cells whose models differ from what was rolled out to their ring.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::document::{
    Document, Edit, Edits, Extent, File, Path, Place, SourceText, Typing, Write,
};
use crate::error::Result;
use crate::fleet::{FileRef, Target, TargetId};
use crate::parallel::in_parallel;
use crate::rollout::cell::view::CellView;
use crate::rollout::cell::{reverted, witness};
use crate::rollout::edit::replay;
use crate::rollout::expand::catch_up;
use crate::rollout::expand::left_out::selects;
use crate::state::{CatchUp, ChangeId, Entry, Field, FileWrite, World};

#[derive(Clone, Debug)]
pub struct Drift {
    pub target: TargetId,
    pub ring: usize,
    pub field: Field,
    /// `None` is absent.
    pub found: Option<SourceText>,
    pub wanted: Option<SourceText>,
    /// The change that rolled the wanted value out.
    pub change: ChangeId,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    /// The cell had the change, and was edited afterwards.
    Edited,
    /// The cell joined the ring without it.
    Missed,
}

/// Quarantined cells are left out, and so is what a change under way will still bring.
pub fn drift(world: &World) -> Result<Vec<Drift>> {
    let (world, ended) = world.with_history()?;
    let targets: Vec<_> = world.fleet.targets().filter(|target| !target.quarantined).collect();
    let found = in_parallel(&targets, |target| of(&world, target, &ended));
    Ok(found.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

/// Whether people have taken a change back in this ring on purpose, so that bringing it to the
/// cells again would undo their work.
pub fn is_rollback(world: &World, change: &ChangeId, ring: usize) -> bool {
    world.change(change).is_ok_and(|change| {
        witness::is_rolled_back(world, &change, ring)
            || (change.progress.ended.is_none() && !witness::lost(world, &change).is_empty())
    })
}

fn of(world: &World, target: &Target, ended: &[ChangeId]) -> Result<Vec<Drift>> {
    let view = CellView::new(world, target);
    if world.fleet.model(target).is_err() {
        return Ok(Vec::new());
    }
    let (mut due, mut drifts) = (BTreeMap::<String, Due>::new(), Vec::new());
    let whole = |wrote: FileWrite, change: &ChangeId, cause| {
        let found = view.file(&wrote.file).ok()?.contents;
        let found = Write::of_contents(Place::file(), [&found, &None]).digested().before;
        let (field, wanted) =
            (Field::new(&wrote.file, Place::file()), wrote.write.digested().after);
        Some(Drift {
            target: target.name.clone(),
            ring: target.ring,
            field,
            found,
            wanted,
            change: change.clone(),
            cause,
        })
    };
    for entry in view.entries() {
        let change = world.find(&entry.change)?;
        let reverted = change.is_some_and(|other| {
            reverted::reverted_by(world, &other, target, target.ring).is_some()
        });
        let extent = entry.wrote.write.place.extent;
        if matches!(extent, Extent::File | Extent::Lines) && !reverted && !view.stands(entry) {
            drifts.extend(whole(entry.wrote.clone(), &entry.change, Cause::Edited));
        } else if let Some(due) = Due::of(&mut due, &view, &entry.wrote.file).filter(|_| !reverted)
            && !due.document.still_has(&entry.wrote.write)
        {
            let edits = again(&due.document, &entry.wrote.write);
            due.edit(edits.as_ref(), &entry.change, Cause::Edited);
        }
    }
    let options =
        CatchUp { skip_superseded: true, overwrite: vec![Path::root()], ..CatchUp::default() };
    for replay in catch_up::behind(&view, target.ring, ended, &options)? {
        let Some(update) = replay.change.action().update() else { continue };
        if replay.change.progress.ended.is_none()
            || !selects(&view, update, &replay.parts).unwrap_or(false)
        {
            continue;
        }
        let (id, by_hand) =
            (&replay.change.id, replay.change.progress.edited_by_hand.contains(&target.name));
        let cause = if by_hand { Cause::Edited } else { Cause::Missed };
        for part in &replay.parts {
            let Ok(file) = view.file(&part.file) else { continue };
            if part.fields().all(|field| field.place.is_value()) {
                let Some(due) = Due::of(&mut due, &view, &part.file) else { continue };
                let edits = replay::adapt(
                    &view,
                    part,
                    &replay.options,
                    &file.with_document(due.document.clone()),
                );
                due.edit(Some(&edits), id, cause);
            } else if let Ok(Some(applied)) = file.apply(&part.edits, &|_| true) {
                let lacked = applied
                    .writes
                    .into_iter()
                    .filter(|write| write.changes() && write.place.extent != Extent::Layout);
                drifts.extend(
                    lacked.filter_map(|write| whole(FileWrite::new(&part.file, write), id, cause)),
                );
            }
        }
    }
    for Due { file, document, causes } in due.into_values() {
        for write in view.document(&file)?.diff(&document) {
            let met =
                causes.iter().rfind(|(place, ..)| document.relate(place, &write.place).overlaps());
            let Some((_, change, cause)) = met.or(causes.last()).cloned() else { continue };
            let field = Field { file: file.clone(), place: write.place };
            drifts.push(Drift {
                target: target.name.clone(),
                ring: target.ring,
                field,
                found: write.before,
                wanted: write.after,
                change,
                cause,
            });
        }
    }
    Ok(drifts)
}

/// One of a cell's files as it should be, and what has made it so.
struct Due {
    file: FileRef,
    document: Document,
    causes: Vec<(Place, ChangeId, Cause)>,
}

impl Due {
    fn of<'a>(
        all: &'a mut BTreeMap<String, Self>,
        view: &CellView<'_>,
        file: &FileRef,
    ) -> Option<&'a mut Self> {
        let document = Document::clone(&*view.document(file).ok()?);
        Some(all.entry(view.path(file).ok()?).or_insert(Self {
            file: file.clone(),
            document,
            causes: Vec::new(),
        }))
    }

    fn edit(&mut self, edits: Option<&Edits>, change: &ChangeId, cause: Cause) {
        let file = File::of("", self.document.clone(), false);
        if let Some(edited) = edits.and_then(|edits| file.apply(edits, &|_| true).ok()?)
            && let Ok(document) = edited.file.document
        {
            let places = edited.writes.into_iter().map(|write| Place { item: None, ..write.place });
            self.causes.extend(places.map(|place| (place, change.clone(), cause)));
            self.document = document;
        }
    }
}

/// The edit that makes a write hold again.
fn again(document: &Document, write: &Write) -> Option<Edits> {
    let Place { path, doc, item, .. } = write.place.clone();
    let json = |source: &SourceText| match source.value() {
        value if value.is_number() && source.show().parse::<serde_json::Number>().is_ok() => {
            source.show()
        }
        value => value.to_string(),
    };
    let edit = match (item, &write.after) {
        (None, Some(value)) => Edit::Set { path, value: json(value) },
        (None, None) => Edit::Unset { path },
        (Some(_), Some(value)) => Edit::Append { path, value: json(value) },
        (Some(_), None) => {
            let removed = write.before.as_ref()?.value();
            let index =
                document.get(&path)?.as_array()?.iter().rposition(|value| *value == removed)?;
            Edit::Unset { path: format!("{path}[{index}]").parse().ok()? }
        }
    };
    Some(Edits { list: vec![edit], create: true, typing: Typing::Json, doc, ..Edits::default() })
}

/// The ledger entry of the change that last wrote a place of the cell's model, and whether the
/// model still holds what it wrote.
pub fn last_writer<'a>(
    world: &'a World,
    target: &'a Target,
    file: &FileRef,
    place: &Place,
) -> Option<(&'a Entry, bool)> {
    let view = CellView::new(world, target);
    let field = Field::new(file, place.clone());
    let entry = view
        .entries()
        .iter()
        .rfind(|entry| view.relate(&entry.wrote.field(), &field).overlaps())?;
    Some((entry, view.stands(entry)))
}
