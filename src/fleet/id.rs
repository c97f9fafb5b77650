//! The names of cells, and of apps on them.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::config::AppName;
use crate::config::name::{Word, name};

name! {
    /// A cell, as `fleet.name` names it.
    CellName
}

/// An app on a cell. It reads as `web/prod-1`, and for the default app as the cell's name alone.
/// The targets of one cell sort together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TargetId {
    pub cell: CellName,
    pub app: AppName,
    shown: CellName,
}

/// Between the app and the cell in stored files. A cell's name may have one slash, from `fleet.name`.
const JOINT: &str = "//";

impl TargetId {
    pub fn new(app: &AppName, cell: &CellName) -> Self {
        let shown =
            if app.is_default() { cell.clone() } else { (&*format!("{app}/{cell}")).into() };
        Self { cell: cell.clone(), app: app.clone(), shown }
    }

    /// The default app on the cell, which stands for the cell itself.
    pub fn own(cell: &CellName) -> Self {
        Self::new(&AppName::default(), cell)
    }

    /// The same app on another cell.
    pub fn on(&self, cell: &CellName) -> Self {
        Self::new(&self.app, cell)
    }
}

/// The entries of all the apps on one cell.
pub fn on_cell<'a, T>(
    entries: &'a BTreeMap<TargetId, T>,
    cell: &CellName,
) -> impl Iterator<Item = (&'a TargetId, &'a T)> + use<'a, T> {
    let (cell, none) = (cell.clone(), CellName::from(""));
    let first = TargetId { cell: cell.clone(), app: "".into(), shown: none };
    entries.range(first..).take_while(move |(id, _)| id.cell == cell)
}

impl Deref for TargetId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.shown
    }
}

impl AsRef<str> for TargetId {
    fn as_ref(&self) -> &str {
        self
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl Serialize for TargetId {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.app.is_default() {
            true => to.serialize_str(&self.cell),
            false => to.collect_str(&format_args!("{}{JOINT}{}", self.app, self.cell)),
        }
    }
}

impl<'de> Deserialize<'de> for TargetId {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = Word::deserialize(from)?;
        Ok(match text.split_once(JOINT) {
            Some((app, cell)) => Self::new(&app.into(), &cell.into()),
            None => Self::own(&(&*text).into()),
        })
    }
}
