//! Replaces, inserts or removes one value: finds a splice for it, and proves that it did nothing else.

use super::Document;
use super::data::Data;
use super::limits::duplicate_key;
use super::splice::Splice;
use super::tree::{Node, Rival, Slot, View};
use crate::error::{Error, Result};

pub enum Mutation<'a> {
    Replace(&'a Data),
    /// Gives a container a new child.
    Insert(Slot, &'a Data),
    Remove,
}

/// The value to change, and the way to it.
#[derive(Clone, Copy)]
pub struct MutationSite<'a> {
    /// From the root to `view`, both included.
    pub trail: &'a [View<'a>],
    pub view: View<'a>,
}

impl<'a> MutationSite<'a> {
    /// `trail` holds at least the root.
    pub fn new(trail: &'a [View<'a>]) -> Self {
        Self { trail, view: trail[trail.len() - 1] }
    }

    pub fn root(&self) -> View<'a> {
        self.trail[0]
    }

    pub fn up(&self) -> Option<Self> {
        (self.trail.len() > 1).then(|| Self::new(&self.trail[..self.trail.len() - 1]))
    }

    pub fn parent(&self) -> Option<View<'a>> {
        Some(self.up()?.view)
    }

    /// The same way through another version of the file.
    pub fn retrace<'b>(&self, document: &'b Document) -> Vec<View<'b>> {
        let mut views: Vec<View> = Vec::new();
        for old in self.trail {
            let next = match views.last() {
                Some(parent) => parent.child(&old.slot()),
                None => Some(document.root(old.index)),
            };
            let Some(next) = next else { break };
            views.push(if old.host.is_some() { next.open() } else { next });
        }
        views
    }

    /// Refuses a way through a key that stands twice, as readers differ on which one counts.
    pub fn require_unique(&self) -> Result<()> {
        match self.trail.iter().find(|view| view.close().node.rival == Some(Rival::Duplicate)) {
            Some(view) => Err(duplicate_key(view.key.unwrap_or_default())),
            None => Ok(()),
        }
    }

    /// The entry that a new one goes after, or none if it goes first.
    pub fn previous(&self, slot: &Slot) -> Option<&'a Node> {
        let own: Vec<_> = self.view.own().collect();
        let entries = self.view.node.entries();
        let at = match slot {
            Slot::Index(index) => *index,
            Slot::Key(key) => sorted_position(&own, key),
        };
        let previous = match own.get(at) {
            Some(next) => entries.into_iter().rfind(|entry| entry.head < next.node.head),
            None => entries.last().copied(),
        };
        // Helm lets a later `<<` win over an earlier key, so an override goes below them all.
        let overrides = self.view.child(slot).is_some_and(|old| old.node.inherited);
        let merges =
            self.view.extras().iter().filter(|node| &self.view.text[node.key.clone()] == "<<");
        previous.into_iter().chain(merges.filter(|_| overrides)).max_by_key(|entry| entry.head)
    }
}

/// Where `key` goes among `fields`: in order if they are sorted, and otherwise last.
pub fn sorted_position(fields: &[View], key: &str) -> usize {
    let orders: [fn(&str) -> String; 2] = [str::to_owned, str::to_lowercase];
    let position = orders.iter().find_map(|order| {
        let keys: Vec<_> = fields.iter().map(|view| order(view.key.unwrap_or_default())).collect();
        (keys.len() > 1 && keys.is_sorted())
            .then(|| keys.partition_point(|item| *item < order(key)))
    });
    position.unwrap_or(fields.len())
}

pub struct Mutated {
    pub document: Document,
    pub splice: Splice,
}

pub fn inexact() -> Error {
    Error::refused("cannot make this edit and keep the rest of the file as it is")
        .hint("make this one by hand")
}

pub fn through_alias(alias: View) -> Error {
    let message = match alias.source().strip_prefix('*') {
        Some(name) => format!("cannot edit through an alias of the anchor `&{name}`"),
        None => "cannot edit what comes from the merge key `<<`".to_owned(),
    };
    Error::refused(message).hint("edit the value at its anchor, which changes every use of it")
}
