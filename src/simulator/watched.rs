//! One cell, as the witness has seen it change.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use super::asked::Asked;
use super::setting::FIELDS;
use crate::state::ChangeId;

#[derive(Clone)]
pub struct Watched {
    pub ring: usize,
    pub quarantined: bool,
    pub model: Value,
    /// The model as it last passed its stages and checks.
    pub live: Value,
    /// Which change last edited each field. Repairs have none.
    pub editors: BTreeMap<String, Option<ChangeId>>,
    /// When each field's value came to be there, for values that do not tell.
    pub merged: BTreeMap<String, u64>,
    /// The stages that have passed on the model as it is.
    pub staged: BTreeSet<String>,
    /// The numbers that have been written on it, and those that have passed there.
    pub got: BTreeSet<u64>,
    pub passed: BTreeSet<u64>,
    pub undone: BTreeSet<u64>,
    /// The change whose checks have passed here, while main has yet to say so.
    pub unrecorded: Option<ChangeId>,
    /// The changes that have failed here and not passed since. `reconcile --stage` settles none.
    pub unsettled: BTreeSet<ChangeId>,
    /// When it last joined its ring, or had a value taken back.
    pub since: Timestamp,
    pub caught_up: bool,
    /// Fields in which it may rightly differ from its ring.
    pub own: BTreeSet<String>,
    /// The fields that were repaired in its present quarantine.
    pub repairs: BTreeSet<String>,
    /// The changes that were under way when one of their fields was edited here by hand.
    pub spared: BTreeSet<u64>,
    /// The changes that ended here under a younger write that had passed.
    pub overtaken: BTreeSet<u64>,
    /// The changes that were under way while a pin covered what they write here.
    pub kept_from: BTreeSet<u64>,
    pub was_pinned: bool,
    /// Each field with every value that it has had.
    pub held: BTreeSet<(String, String)>,
    /// A person has edited it, or has brought it from elsewhere.
    pub touched: bool,
    /// It has never passed every stage under its name.
    pub is_new: bool,
}

impl Watched {
    pub fn new(ring: usize, model: Value, since: Timestamp) -> Self {
        let (editors, merged, staged, got, passed, own, repairs, undone) = Default::default();
        Self {
            ring,
            quarantined: false,
            live: model.clone(),
            model,
            editors,
            merged,
            staged,
            got,
            passed,
            since,
            caught_up: false,
            own,
            repairs,
            undone,
            unrecorded: None,
            unsettled: BTreeSet::new(),
            spared: BTreeSet::new(),
            overtaken: BTreeSet::new(),
            kept_from: BTreeSet::new(),
            was_pinned: false,
            held: BTreeSet::new(),
            touched: false,
            is_new: false,
        }
    }

    pub fn set_model(&mut self, model: Value) {
        let old = std::mem::replace(&mut self.model, model);
        self.held.extend(FIELDS.map(|field| (field.to_owned(), old[field].to_string())));
    }

    /// Whether the change may pass it by for now, so that it catches up later.
    pub fn is_aside(&self, asked: &Asked) -> bool {
        self.quarantined || self.kept_from.contains(&asked.number)
    }

    pub fn tier(&self) -> u8 {
        self.model["tier"].as_u64().unwrap() as u8
    }

    /// The number of the change that wrote a field.
    pub fn writer(&self, field: &str) -> Option<u64> {
        self.merged
            .get(&self.model[field].to_string())
            .copied()
            .or(self.model[field].as_str()?.parse().ok())
    }

    pub fn has(&self, asked: &Asked) -> bool {
        let own = Value::from(asked.number.to_string());
        asked.fields.iter().all(|field| match self.model[field].as_array() {
            Some(list) => list.contains(&own),
            None => {
                self.writer(field).is_none_or(|writer| writer >= asked.number)
                    && !self.model[field].is_null()
            }
        })
    }

    /// The edits that have not passed, by who made them.
    pub fn unproven(&self) -> impl Iterator<Item = (&String, &ChangeId)> {
        let unproven =
            self.editors.iter().filter(|(field, _)| self.model[field] != self.live[field]);
        unproven.filter_map(|(field, editor)| Some((field, editor.as_ref()?)))
    }
}
