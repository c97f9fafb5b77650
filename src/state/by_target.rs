//! An entry for each cell, stored so that it stays small beside the models.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::Result;
use crate::fleet::{PerApp, TargetId};

/// An entry for each cell. Cells with equal entries are stored together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ByTarget<T>(BTreeMap<TargetId, Arc<T>>);

impl<T> Default for ByTarget<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Deref for ByTarget<T> {
    type Target = BTreeMap<TargetId, Arc<T>>;
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for ByTarget<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// For a field that is kept by app in memory, and stored in this form.
pub mod stored_together {
    use super::*;

    pub fn serialize<T: Serialize + Eq + Hash, S: Serializer>(
        entries: &PerApp<Arc<T>>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        let each =
            entries.find(|_| true).into_iter().map(|(target, entry)| (target, entry.clone()));
        ByTarget(each.collect()).serialize(to)
    }

    pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        from: D,
    ) -> Result<PerApp<Arc<T>>, D::Error> {
        let mut entries = PerApp::default();
        ByTarget::deserialize(from)?
            .0
            .into_iter()
            .for_each(|(target, entry)| entries.insert(&target, entry));
        Ok(entries)
    }
}

impl<T: Clone> ByTarget<T> {
    pub fn edit(&mut self, target: &TargetId) -> Option<&mut T> {
        self.0.get_mut(target).map(Arc::make_mut)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Group<T> {
    cells: Vec<TargetId>,
    each: T,
}

impl<T: Serialize + Eq + Hash> Serialize for ByTarget<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut groups: Vec<Group<&T>> = Vec::new();
        let mut positions = HashMap::new();
        for (target, entry) in &self.0 {
            let last = groups.len().checked_sub(1).filter(|last| *groups[*last].each == **entry);
            let position =
                last.unwrap_or_else(|| *positions.entry(&**entry).or_insert(groups.len()));
            match groups.get_mut(position) {
                Some(group) => group.cells.push(target.clone()),
                None => groups.push(Group { cells: vec![target.clone()], each: entry }),
            }
        }
        groups.serialize(to)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ByTarget<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut entries = Vec::new();
        for Group { cells, each } in Vec::<Group<T>>::deserialize(from)? {
            let each = Arc::new(each);
            entries.extend(cells.into_iter().map(|target| (target, each.clone())));
        }
        Ok(Self(entries.into_iter().collect()))
    }
}
