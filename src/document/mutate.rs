//! Makes one mutation, and proves that nothing else has changed.

use super::embedded::Crossing;
use super::limits::MAX_BYTES;
use super::mutation::{Mutated, Mutation, MutationSite, inexact, through_alias};
use super::splice::{Lines, Splice};
use super::tree::View;
use super::value_kind::ValueKind;
use super::{Document, Format, limits};
use crate::error::{Error, Result};

impl Document {
    /// Ways to write `mutation`, the one that best fits the file first.
    pub(super) fn splices(&self, site: &MutationSite, mutation: &Mutation) -> Result<Vec<Splice>> {
        if let Some(crossing) = Crossing::of(site)? {
            return crossing.document.splices(&MutationSite::new(&crossing.inner), mutation);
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
        (self.format.syntax().splices)(site, mutation)
    }

    /// Makes `mutation`, by one of the `preferred` splices if that proves right.
    pub(super) fn mutate(
        &self,
        site: &MutationSite,
        mutation: &Mutation,
        preferred: impl IntoIterator<Item = Splice>,
    ) -> Result<Mutated> {
        site.require_unique()?;
        if let Some(crossing) = Crossing::of(site)? {
            return crossing.mutate(self, mutation, preferred.into_iter().collect());
        }
        let entered = site.trail.len() - usize::from(!matches!(mutation, Mutation::Insert(..)));
        if let Some(&alias) =
            site.trail[..entered].iter().find(|view| view.node.kind == ValueKind::Alias)
        {
            return Err(through_alias(alias));
        }
        if let Some(mutated) =
            preferred.into_iter().find_map(|splice| self.attempt(site, mutation, splice).ok())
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

    fn attempt(&self, site: &MutationSite, mutation: &Mutation, splice: Splice) -> Result<Mutated> {
        if self.text().len() - splice.range.len() + splice.text.len() > MAX_BYTES {
            return Err(limits::too_large());
        }
        let lost = |at: usize| splice.range.contains(&at);
        for alias in
            self.tree.aliases.iter().filter(|alias| lost(alias.anchor.start) && !lost(alias.at))
        {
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
            ValueKind::List | ValueKind::Map => same_children(old, None, new, None),
            ValueKind::Alias | ValueKind::Number | ValueKind::Expression => {
                old.source() == new.source()
            }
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
    if !olds.iter().map(|view| view.key).eq(news.iter().map(|view| view.key)) {
        olds.sort_by_key(|view| view.key);
        news.sort_by_key(|view| view.key);
    }
    old.node.kind == new.node.kind
        && extras(old).eq(extras(new))
        && olds.len() == news.len()
        && olds.into_iter().zip(news).all(|(old, new)| old.key == new.key && same(old, new))
}
