//! What a person asked for, as the witness remembers it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::setting::RINGS;
use super::watched::Watched;
use crate::config::AppName;
use crate::fleet::{CellName, TargetId};
use crate::state::{ChangeId, EndState, Intent, Update};

/// An update or an ordinary MR. It writes its number, and a higher number is younger.
pub struct Asked {
    pub number: u64,
    /// The fields of models. A write to a shared file has none.
    pub fields: Vec<&'static str>,
    pub apps: BTreeSet<AppName>,
    /// The shared file that it is for, as `--file` names it.
    pub file: Option<String>,
    /// The readers of that file that a person has let in.
    pub included: BTreeSet<CellName>,
    /// By ring: the highest tier.
    pub reach: BTreeMap<usize, u8>,
    pub max_tier: u8,
    pub cells: Vec<TargetId>,
    /// With `--for`: the rings that it has edits for.
    pub rings: Option<BTreeSet<usize>>,
    /// From a commit: the targets whose files that edits. They are not named, as `cells` are.
    pub targets: Option<BTreeSet<TargetId>>,
    pub tag: Option<String>,
    pub only: bool,
    pub start: Option<Timestamp>,
    pub overrides: bool,
    pub ordinary: bool,
    /// The change that it must not pass.
    pub after: Option<ChangeId>,
    pub promoted: bool,
    /// The rings that had lost its value when a person promoted it.
    pub waived: BTreeSet<usize>,
    /// The cells that failed it and have vanished. Nobody has retried it or given them up since.
    pub halted: BTreeSet<CellName>,
    pub ended: Option<EndState>,
    /// A person has cut a wait short.
    pub hurried: bool,
}

impl Asked {
    pub fn new(number: u64, fields: &[&'static str], update: &Update, intent: &Intent) -> Self {
        let first = update.ring.parse().unwrap();
        let max_tier = update.max_tier().get();
        let default = update.apps.is_empty().then(AppName::default);
        let apps: BTreeSet<_> = update.apps.iter().cloned().chain(default).collect();
        let on = |cell| apps.iter().map(move |app| TargetId::new(app, cell));
        let targets = update.cells.iter().flat_map(on).collect();
        let last = if update.through.is_some() { RINGS - 1 } else { first };
        Self {
            reach: (first..=last).map(|ring| (ring, max_tier)).collect(),
            max_tier,
            tag: update.tag.clone(),
            only: update.only,
            start: intent.start,
            overrides: intent.override_freeze.is_some(),
            ordinary: false,
            after: intent.after.clone(),
            fields: fields.to_vec(),
            apps,
            file: update.parts[0].file.name().map(Into::into),
            included: update.include.iter().cloned().collect(),
            ..Self::ordinary(number, "", targets)
        }
    }

    pub fn ordinary(number: u64, field: &'static str, targets: Vec<TargetId>) -> Self {
        let (reach, fields) = (BTreeMap::new(), vec![field]);
        Self {
            number,
            fields,
            apps: targets.iter().map(|name| name.app.clone()).collect(),
            file: None,
            included: BTreeSet::new(),
            reach,
            max_tier: 100,
            cells: targets,
            rings: None,
            targets: None,
            tag: None,
            only: false,
            start: None,
            overrides: false,
            ordinary: true,
            after: None,
            promoted: false,
            waived: BTreeSet::new(),
            halted: BTreeSet::new(),
            ended: None,
            hurried: false,
        }
    }

    /// Each of its fields, in each of its apps.
    pub fn places(&self) -> impl Iterator<Item = (AppName, &'static str)> {
        self.apps.iter().flat_map(|app| self.fields.iter().map(|field| (app.clone(), *field)))
    }

    /// Whether it is for this model, reach aside.
    pub fn selects(&self, name: &TargetId, cell: &Watched) -> bool {
        self.file.is_none()
            && (self.cells.is_empty() || self.cells.contains(name))
            && self.filters_pass(name, cell)
            && self.rings.as_ref().is_none_or(|rings| rings.contains(&cell.ring))
            && self.targets.as_ref().is_none_or(|targets| targets.contains(name))
    }

    pub fn names(&self, cell: &CellName) -> bool {
        self.cells.iter().any(|target| target.cell == *cell)
    }

    pub fn filters_pass(&self, name: &TargetId, cell: &Watched) -> bool {
        self.apps.contains(&name.app)
            && (self.cells.is_empty() || self.names(&name.cell))
            && self.tag.as_ref().is_none_or(|tag| cell.model["tag"] == **tag)
    }

    /// The same, once it has been promoted as far as it can be.
    pub fn is_for_some_day(&self, name: &TargetId, cell: &Watched) -> bool {
        let has_begun = self.reach.keys().next().is_some_and(|first| *first <= cell.ring);
        self.is_for(name, cell) || (self.selects(name, cell) && has_begun && !self.only)
    }

    pub fn is_for(&self, name: &TargetId, cell: &Watched) -> bool {
        self.selects(name, cell)
            && self.reach.get(&cell.ring).is_some_and(|max_tier| cell.tier() <= *max_tier)
    }
}
