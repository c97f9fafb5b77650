//! Replaces, inserts or removes one value: finds a splice for it, and proves that it did nothing else.

use super::data::Data;
use super::embedded::Crossing;
use super::formats::{hcl, json, toml, yaml};
use super::limits::MAX_BYTES;
use super::reading::duplicate_key;
use super::splice::{Lines, Splice};
use super::tree::{Kind, Node, Rival, Slot, View};
use super::{Document, Format, limits};
use crate::error::{Error, Result};

pub enum Mutation<'a> {
    Replace(&'a Data),
    /// Gives a container a new child.
    Insert(Slot, &'a Data),
    Remove,
}

/// The value to change, and the way to it.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// From the root to `view`, both included.
    pub trail: &'a [View<'a>],
    pub view: View<'a>,
}

impl<'a> Site<'a> {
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
        let merges = self.view.extras().iter().filter(|it| &self.view.text[it.key.clone()] == "<<");
        previous.into_iter().chain(merges.filter(|_| overrides)).max_by_key(|entry| entry.head)
    }
}

/// Where `key` goes among `fields`: in order if they are sorted, and otherwise last.
pub fn sorted_position(fields: &[View], key: &str) -> usize {
    let orders: [fn(&str) -> String; 2] = [str::to_owned, str::to_lowercase];
    let position = orders.iter().find_map(|order| {
        let keys: Vec<_> = fields.iter().map(|it| order(it.key.unwrap_or_default())).collect();
        (keys.len() > 1 && keys.is_sorted()).then(|| keys.partition_point(|it| *it < order(key)))
    });
    position.unwrap_or(fields.len())
}

pub struct Mutated {
    pub document: Document,
    pub splice: Splice,
}

impl Document {
    /// Ways to write `mutation`, the one that best fits the file first.
    pub(super) fn splices(&self, site: &Site, mutation: &Mutation) -> Result<Vec<Splice>> {
        if let Some(crossing) = Crossing::of(site)? {
            return crossing.document.splices(&Site::new(&crossing.inner), mutation);
        }
        if matches!(mutation, Mutation::Remove) && site.parent().is_none() {
            return Err(Error::refused("a whole document cannot be removed"));
        }
        if let Mutation::Replace(data) | Mutation::Insert(_, data) = mutation {
            // New lines are indented like those of the value's neighbours.
            let around = site.trail.iter().flat_map(|view| {
                let children = &view.node.children;
                [Some(view.node), children.first(), children.last()]
            });
            let widths = around.flatten().map(|node| self.body().indentation(node.head).len());
            let margin = widths.max().unwrap_or_default();
            limits::require_room(data, margin, margin.max(2))?;
        }
        match self.format {
            Format::Json | Format::Jsonc => Ok(vec![json::splice(site, mutation)]),
            Format::Hcl => hcl::splices(site, mutation),
            Format::Yaml => Ok(yaml::splices(site, mutation)),
            Format::Toml => Ok(vec![toml::splice(site, mutation)?]),
        }
    }

    /// Makes `mutation`, by one of the `preferred` splices if that proves right.
    pub(super) fn mutate(
        &self,
        site: &Site,
        mutation: &Mutation,
        preferred: impl IntoIterator<Item = Splice>,
    ) -> Result<Mutated> {
        site.require_unique()?;
        if let Some(crossing) = Crossing::of(site)? {
            return crossing.mutate(self, mutation, preferred.into_iter().collect());
        }
        let entered = site.trail.len() - usize::from(!matches!(mutation, Mutation::Insert(..)));
        if let Some(&alias) = site.trail[..entered].iter().find(|it| it.node.kind == Kind::Alias) {
            return Err(through_alias(alias));
        }
        if let Some(mutated) =
            preferred.into_iter().find_map(|it| self.attempt(site, mutation, it).ok())
        {
            return Ok(mutated);
        }
        let mut failure = inexact();
        for splice in self.splices(site, mutation)? {
            match self.attempt(site, mutation, splice) {
                Ok(mutated) => return Ok(mutated),
                Err(error) => failure = error,
            }
        }
        if self.format == Format::Yaml && failure == inexact() && !self.text().ends_with('\n') {
            failure = failure.hint("or end the file with a line break, and try again");
        }
        Err(failure)
    }

    fn attempt(&self, site: &Site, mutation: &Mutation, splice: Splice) -> Result<Mutated> {
        if self.text().len() - splice.range.len() + splice.text.len() > MAX_BYTES {
            return Err(limits::too_large());
        }
        let lost = |at: usize| splice.range.contains(&at);
        for alias in self.tree.aliases.iter().filter(|it| lost(it.anchor.start) && !lost(it.at)) {
            let anchor = &self.body()[alias.anchor.clone()];
            if !splice.text.contains(anchor) {
                return Err(Error::refused(format!("this would remove the anchor `{anchor}`"))
                    .hint("an alias still refers to it; remove that first"));
            }
        }
        let document = self.with_body(splice.apply(self.body())).map_err(|error| {
            let inexact = inexact();
            error.without_hints().context(&inexact.message).hints(inexact.hints).without_location()
        })?;
        let edited = site.root().index;
        let exact = self.roots().len() == document.roots().len()
            && self.views().zip(document.views()).all(|(old, new)| {
                if old.index == edited {
                    follows(site.trail, new, mutation)
                } else {
                    same(old, new)
                }
            });
        if exact { Ok(Mutated { document, splice }) } else { Err(inexact()) }
    }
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

/// Whether `new` is the first of `trail`, with `mutation` made at the last and nothing else.
fn follows(trail: &[View], new: View, mutation: &Mutation) -> bool {
    match (trail, mutation) {
        ([_], Mutation::Replace(data)) => new.data().same(data),
        (&[old], Mutation::Insert(slot, data)) => new.child(slot).is_some_and(|added| {
            !added.node.inherited
                && added.data().same(data)
                && same_children(old, None, new, Some(added.index))
        }),
        (&[old, gone], Mutation::Remove) => same_children(old, Some(gone.index), new, None),
        (&[old, next, ..], _) => new.child(&next.slot()).is_some_and(|twin| {
            same_children(old, Some(next.index), new, Some(twin.index))
                && follows(&trail[1..], twin, mutation)
        }),
        _ => false,
    }
}

/// Compares what is written: an alias is its name, since its anchor may be what was edited.
pub fn same(old: View, new: View) -> bool {
    old.node.kind == new.node.kind
        && match old.node.kind {
            Kind::List | Kind::Map => same_children(old, None, new, None),
            Kind::Alias | Kind::Number | Kind::Expression => old.source() == new.source(),
            _ => old.value == new.value,
        }
}

fn same_children(old: View, old_skip: Option<usize>, new: View, new_skip: Option<usize>) -> bool {
    fn others(view: View<'_>, skip: Option<usize>) -> Vec<View<'_>> {
        view.own().filter(|child| Some(child.index) != skip).collect()
    }
    fn extras(view: View<'_>) -> impl Iterator<Item = &str> {
        view.extras().iter().map(move |extra| &view.text[extra.span.clone()])
    }
    let mut olds = others(old, old_skip);
    let mut news = others(new, new_skip);
    if !olds.iter().map(|it| it.key).eq(news.iter().map(|it| it.key)) {
        olds.sort_by_key(|it| it.key);
        news.sort_by_key(|it| it.key);
    }
    old.node.kind == new.node.kind
        && extras(old).eq(extras(new))
        && olds.len() == news.len()
        && olds.into_iter().zip(news).all(|(old, new)| old.key == new.key && same(old, new))
}
