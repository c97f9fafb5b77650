//! Pins: changes that write a pinned path pass the cell by, and it catches up once it is unpinned.

use std::sync::Arc;

use jiff::Timestamp;

use crate::config::AppName;
use crate::document::{Document, File, Path, Place};
use crate::error::Error;
use crate::fleet::{CellName, TargetId};
use crate::request::quote;
use crate::rollout::cell::parts;
use crate::rollout::cell::view::CellView;
use crate::rollout::task::Undo;
use crate::state::{Action, Change, ChangeId, Field, FileWrite, Part, Pin, World};
use crate::words::names;

/// Changes that were written by hand could each come after the other.
const LONGEST_CHAIN: usize = 50;

/// One for each of the apps and each of the paths.
pub fn each(cell: &CellName, apps: &[AppName], paths: &[Path]) -> Vec<Pin> {
    fn or_all<T: Clone>(named: &[T]) -> Vec<Option<T>> {
        if named.is_empty() { vec![None] } else { named.iter().cloned().map(Some).collect() }
    }
    let pin = |app: Option<AppName>| {
        or_all(paths).into_iter().map(move |path| Pin {
            cell: cell.clone(),
            app: app.clone(),
            path,
        })
    };
    or_all(apps).into_iter().flat_map(pin).collect()
}

pub fn on_cell<'a>(world: &'a World, cell: &'a CellName) -> impl Iterator<Item = &'a Pin> + Clone {
    world.pins.values().flat_map(|stop| &stop.each).filter(move |pin| pin.cell == *cell)
}

pub fn on<'a>(world: &'a World, target: &'a TargetId) -> impl Iterator<Item = &'a Pin> + Clone {
    on_cell(world, &target.cell).filter(|pin| pin.app.as_ref().is_none_or(|app| *app == target.app))
}

pub fn is_pinned(world: &World, target: &TargetId) -> bool {
    on(world, target).next().is_some()
}

/// Whether it is pinned, or has yet to catch up after that.
pub fn may_miss(world: &World, target: &TargetId) -> bool {
    let unpins = |change: &Arc<Change>| matches!(change.action(), Action::Unpin(unpin) if unpin.cell == target.cell);
    is_pinned(world, target) || world.changes.values().any(unpins)
}

impl Pin {
    /// Such as `` `image` of web ``.
    pub fn what(&self) -> String {
        let path = self.path.as_ref().map_or("everything".into(), |path| format!("`{path}`"));
        self.app.as_ref().map_or(path.clone(), |app| format!("{path} of {app}"))
    }

    /// Whether it is at one value in `old`, and at another in `new`. `None` has no fields.
    pub fn differs(&self, [old, new]: [Option<&Document>; 2]) -> bool {
        let values = |document: Option<&Document>, path| {
            document.map(|other| other.show_in_each(path)).unwrap_or_default()
        };
        self.path.as_ref().is_none_or(|path| values(old, path) != values(new, path))
    }

    fn meets(&self, view: &CellView<'_>, field: &Field) -> bool {
        self.path.as_ref().is_none_or(|path| {
            let place = Place { doc: field.place.doc.clone(), ..Place::at(path.clone()) };
            field.place.is_value() && view.relate(field, &Field::new(&field.file, place)).overlaps()
        })
    }
}

/// Whether the fields are pinned, or `edit` would move what is: through an anchor, or in a whole file.
fn stand_in_the_way(
    view: &CellView<'_>,
    fields: &[Field],
    edit: impl Fn(&Field, &File) -> Option<File>,
) -> bool {
    let mut pins = on(view.world, &view.target.name);
    pins.clone().any(|pin| fields.iter().any(|field| pin.meets(view, field)))
        || pins.any(|pin| {
            fields.chunk_by(|a, b| a.file == b.file).any(|alike| {
                let versions = view
                    .file(&alike[0].file)
                    .ok()
                    .and_then(|old| Some([edit(&alike[0], &old)?, old]));
                versions.is_some_and(|both| {
                    pin.differs([0, 1].map(|at| both[at].document.as_ref().ok()))
                })
            })
        })
}

/// Whether a pin keeps these parts of the change from the cell. So it does where it keeps away a
/// change that this one is to come after.
pub fn hold(view: &CellView<'_>, change: &Change, parts: &[Arc<Part>]) -> bool {
    let holds = |parts: &[Arc<Part>]| {
        stand_in_the_way(view, &parts::fields_of(parts), |field, old| {
            let mut own = parts.iter().filter(|part| part.file == field.file);
            own.try_fold(old.clone(), |file, part| {
                Some(file.apply(&part.edits, &|_| true).ok()?.map_or(file, |applied| applied.file))
            })
        })
    };
    let before = |change: &Change| view.world.find(change.intent.after.as_ref()?).ok()?;
    let owed = |other: Arc<Change>| {
        Some(parts::owed(view, &other, other.action().update()?, view.target.ring))
    };
    let earlier =
        || std::iter::successors(before(change), |other| before(other)).take(LONGEST_CHAIN);
    is_pinned(view.world, &view.target.name)
        && (holds(parts) || earlier().filter_map(owed).any(|parts| holds(&parts)))
}

/// Whether a pin keeps a revert from the cell. An edit that is still pending can go back all the
/// same, or it would hold up the cell's ring for as long as the pin lasts.
pub fn hold_back(view: &CellView<'_>, undo: &Undo) -> bool {
    let pending = view.world.ledger.pending(&view.target.name);
    let fields = FileWrite::fields(&undo.writes);
    is_pinned(view.world, &view.target.name)
        && pending.is_none_or(|other| other.change != undo.reverted)
        && stand_in_the_way(view, &fields, |field, old| {
            let own = undo.writes.iter().filter(|wrote| wrote.file == field.file);
            old.undo(&Vec::from_iter(own.map(|wrote| wrote.write.clone()))).ok()
        })
}

/// The error for a request that would move a pinned path, and cannot pass the cell by.
pub fn refusal<'a>(cell: &CellName, pins: impl Iterator<Item = &'a Pin>) -> Option<Error> {
    let pinned: Vec<_> = pins.map(Pin::what).collect();
    (!pinned.is_empty()).then(|| {
        Error::refused(format!("{cell} has {} pinned", names(&pinned))).offer(
            "to let it go first",
            "unpin",
            quote(cell),
        )
    })
}

/// A pin whose time is up. It holds until the engine has lifted it, so that no change falls in between.
pub fn expired(world: &World, now: Timestamp) -> Option<&ChangeId> {
    world
        .pins
        .iter()
        .find(|(_, stop)| stop.until.is_some_and(|until| until <= now))
        .map(|(id, _)| id)
}
