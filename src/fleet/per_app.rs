//! Something for each target, kept apart by app.
//!
//! A step changes one app of perhaps a hundred. Copying the map then copies only that app's part,
//! and whoever asks about one app looks at no other.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{CellName, TargetId};
use crate::config::AppName;

/// No app's part is ever empty, so two maps with the same entries are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PerApp<T>(BTreeMap<AppName, Arc<BTreeMap<CellName, T>>>);

impl<T> Default for PerApp<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> PerApp<T> {
    pub fn get(&self, target: &TargetId) -> Option<&T> {
        self.0.get(&target.app)?.get(&target.cell)
    }

    pub fn contains_key(&self, target: &TargetId) -> bool {
        self.get(target).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apps(&self) -> impl Iterator<Item = &AppName> {
        self.0.keys()
    }

    /// `None` for an app without entries.
    pub fn part(&self, app: &AppName) -> Option<&BTreeMap<CellName, T>> {
        self.0.get(app).map(Arc::as_ref)
    }

    pub fn of_app<'a>(
        &'a self,
        app: &AppName,
    ) -> impl Iterator<Item = (&'a CellName, &'a T)> + Clone + use<'a, T> {
        self.part(app).into_iter().flatten()
    }

    pub fn on_cell<'a>(
        &'a self,
        cell: &CellName,
    ) -> impl Iterator<Item = (&'a AppName, &'a T)> + use<'a, T> {
        let cell = cell.clone();
        self.0.iter().filter_map(move |(app, part)| Some((app, part.get(&cell)?)))
    }

    /// By app, and then by cell.
    pub fn values(&self) -> impl Iterator<Item = &T> + Clone {
        self.0.values().flat_map(|part| part.values())
    }

    /// Those that are `wanted`, by cell and then by app.
    pub fn find(&self, wanted: impl Fn(&T) -> bool) -> Vec<(TargetId, &T)> {
        let mut found = Vec::new();
        for (app, part) in &self.0 {
            let own = part.iter().filter(|(_, value)| wanted(value));
            found.extend(own.map(|(cell, value)| (TargetId::new(app, cell), value)));
        }
        found.sort_by(|a, b| a.0.cmp(&b.0));
        found
    }

    /// Whether both have an entry for just the same targets.
    pub fn has_the_targets_of<U>(&self, other: &PerApp<U>) -> bool {
        self.apps().eq(other.apps())
            && self.0.values().zip(other.0.values()).all(|(own, other)| own.keys().eq(other.keys()))
    }

    /// The apps whose part has been written in one of the two, since one was copied from the other.
    pub fn apps_apart_from<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a AppName> {
        let address = |map: &Self, app| map.0.get(app).map(Arc::as_ptr);
        self.apps()
            .chain(other.apps())
            .filter(move |app| address(self, *app) != address(other, *app))
    }

    pub fn set_part(&mut self, app: AppName, part: BTreeMap<CellName, T>) {
        match part.is_empty() {
            true => self.0.remove(&app),
            false => self.0.insert(app, Arc::new(part)),
        };
    }
}

impl<T: Clone> PerApp<T> {
    fn part_mut(&mut self, app: &AppName) -> &mut BTreeMap<CellName, T> {
        Arc::make_mut(self.0.entry(app.clone()).or_default())
    }

    pub fn insert(&mut self, target: &TargetId, value: T) {
        self.part_mut(&target.app).insert(target.cell.clone(), value);
    }

    pub fn get_or_default(&mut self, target: &TargetId) -> &mut T
    where
        T: Default,
    {
        self.part_mut(&target.app).entry(target.cell.clone()).or_default()
    }

    pub fn remove(&mut self, target: &TargetId) {
        if self.contains_key(target) {
            let part = self.part_mut(&target.app);
            part.remove(&target.cell);
            if part.is_empty() {
                self.0.remove(&target.app);
            }
        }
    }
}
