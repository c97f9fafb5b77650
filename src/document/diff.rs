//! Finds what differs between two versions of a file, as writes that can be undone.

use std::collections::{BTreeSet, HashMap};

use super::lookup::{find, names, stable_path};
use super::mutation::{Mutation, MutationSite};
use super::path::Segment;
use super::tree::{Style, View};
use super::value_kind::ValueKind;
use super::write::Hunk;
use super::{DocSelector, Document, Path, Place, SourceText, Write};

const EMBEDDED_LEVELS: usize = 3;
/// Past this many differences, a document in a string counts as replaced.
const EMBEDDED_WRITES: usize = 64;

impl Document {
    /// The differences in data from here to `newer`, leaf by leaf. A list that changed its length
    /// or its order is one place, and so is a YAML document that came or went.
    pub fn diff(&self, newer: &Self) -> Vec<Write> {
        self.diff_within(newer, EMBEDDED_LEVELS, Lists::Whole)
    }

    /// The same, but a list that only gained or lost items has a place for each of those. So two
    /// changes that each add an item do not write over one another.
    pub fn diff_by_item(&self, newer: &Self) -> Vec<Write> {
        self.diff_within(newer, EMBEDDED_LEVELS, Lists::ByItem)
    }

    /// One write for all that differs inside the string at this place.
    pub fn diff_of_string(&self, newer: &Self, string: &Place) -> Option<Write> {
        let [old, new] = [self, newer]
            .map(|document| find(document.root(*document.homes(string).first()?), &string.path));
        Some(Write::new(string.clone(), Some(old?), Some(new?))).filter(Write::changes)
    }

    fn diff_within(&self, newer: &Self, levels: usize, lists: Lists) -> Vec<Write> {
        let twins = self.twins(newer);
        let several = self.filled().count() > 1 || newer.filled().count() > 1;
        let mut differ = Differ {
            older: self,
            levels,
            lists,
            doc: None,
            shared: Vec::new(),
            writes: Vec::new(),
        };
        let mut gone = Vec::new();
        for (old, &twin) in self.views().zip(&twins) {
            match twin {
                Some(twin) => {
                    differ.doc = several.then(|| newer.selector(twin, self, Some(old.index)));
                    differ.compare(&mut vec![old], &mut vec![newer.root(twin)]);
                }
                None if old.kind() == ValueKind::Null => {}
                None => {
                    let (place, source) = self.whole(old, newer);
                    let mut write = Write { before: Some(source), ..Write::new(place, None, None) };
                    write.undo.index = Some(old.index);
                    gone.push(write);
                }
            }
        }
        let added = newer.filled().filter(|new| !twins.contains(&Some(new.index))).map(|new| {
            let (place, source) = newer.whole(new, self);
            Write { after: Some(source), ..Write::new(place, None, None) }
        });
        // An undo runs backwards: anchors before their aliases, and all that goes by a document's
        // number before the numbers shift.
        gone.into_iter().rev().chain(added).chain(differ.shared).chain(differ.writes).collect()
    }

    fn whole(&self, root: View, other: &Self) -> (Place, SourceText) {
        let doc = Some(self.selector(root.index, other, None));
        let source = SourceText::written(&self.body()[self.extent(root.index)], root);
        (Place { doc, ..Place::at(Path::root()) }, source)
    }

    /// For each document, the one that it became: by name, or else by order among the rest.
    fn twins(&self, newer: &Self) -> Vec<Option<usize>> {
        let (olds, news) = (self.roots().len(), newer.roots().len());
        if olds == 1 && news == 1 {
            return vec![Some(0)];
        }
        let by_name = |old: View| {
            let selector = self.selector(old.index, self, Some(old.index));
            match (&selector.0, &newer.selected(&selector)[..]) {
                (Segment::Select(_), &[twin]) => Some(twin),
                _ => None,
            }
        };
        let mut twins: Vec<_> = self.views().map(by_name).collect();
        let free = |twins: &[Option<usize>], new: &View| !twins.contains(&Some(new.index));
        for old in self.filled() {
            let equal = |new: &View| free(&twins, new) && new.value == old.value;
            twins[old.index] = twins[old.index].or_else(|| Some(newer.filled().find(equal)?.index));
        }
        for old in self.filled() {
            let next = || Some(newer.filled().find(|new| free(&twins, new))?.index);
            twins[old.index] = twins[old.index].or_else(next);
        }
        twins
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Lists {
    Whole,
    ByItem,
}

struct Differ<'a> {
    older: &'a Document,
    lists: Lists,
    /// How many strings, one inside another, may still be looked into.
    levels: usize,
    doc: Option<DocSelector>,
    /// Differences seen through an alias.
    shared: Vec<Write>,
    writes: Vec<Write>,
}

impl<'a> Differ<'a> {
    /// Compares the ends of two trails that took the same steps.
    fn compare(&mut self, olds: &mut Vec<View<'a>>, news: &mut Vec<View<'a>>) {
        let (old, new) = (olds[olds.len() - 1], news[news.len() - 1]);
        let alias = |view: View<'a>| (view.node.kind == ValueKind::Alias).then(|| view.source());
        let alike = old.kind() == new.kind() && alias(old) == alias(new);
        if alike && old.kind() == ValueKind::Map {
            self.compare_maps(olds, news);
        } else if alike && old.kind() == ValueKind::List && in_step(old, new) {
            for (old, new) in old.children().zip(new.children()) {
                self.descend(olds, old, news, new);
            }
        } else if let Some(writes) = self.inside(olds, news).or_else(|| self.items(olds, news)) {
            self.writes.extend(writes);
        } else if !old.data().same(&new.data()) {
            let mut write = Write::new(self.place(olds, news[0]), Some(old), Some(new));
            write.undo.inherited = old.node.inherited;
            let simple =
                |view: View| view.node.style == Style::Inline && !view.node.span.is_empty();
            if !(simple(old) && simple(new) || old.node.inherited || new.node.inherited) {
                write.undo.hunk = Hunk::between(old, new);
            }
            self.record(is_shared(news) || (alike && alias(new).is_some()), write);
        }
    }

    /// The differences between the documents that two strings hold, if they are all that differs.
    fn inside(&self, olds: &[View], news: &[View]) -> Option<Vec<Write>> {
        let (old, new) = (*olds.last()?, *news.last()?);
        let is_own = |trail: &[View]| {
            !is_shared(trail) && trail.iter().all(|view| view.node.kind != ValueKind::Alias)
        };
        if old.value == new.value || !is_own(olds) || !is_own(news) {
            return None;
        }
        let (older, newer) = (old.editable_embedded()?, new.editable_embedded()?);
        let mut writes = older.diff_within(newer, self.levels.checked_sub(1)?, self.lists);
        let is_a_part = |write: &Write| !write.place.path.0.is_empty();
        let is_all = writes.len() <= EMBEDDED_WRITES
            && writes.iter().all(is_a_part)
            && newer.undo(&writes).is_ok_and(|undone| undone.text() == older.text());
        let string = self.place(olds, news[0]);
        for write in &mut writes {
            write.place.path.0.splice(..0, string.path.0.iter().cloned());
            write.place.doc.clone_from(&string.doc);
        }
        is_all.then_some(writes)
    }

    /// The items that left a list and those that came, if each is the only one of its value and
    /// the rest have kept their order.
    fn items(&self, olds: &[View], news: &[View]) -> Option<Vec<Write>> {
        let is_a_list = |trail: &[View]| {
            !is_shared(trail) && trail.last().is_some_and(|view| view.node.kind == ValueKind::List)
        };
        if self.lists == Lists::Whole || !is_a_list(olds) || !is_a_list(news) {
            return None;
        }
        let [old, new] = [olds, news].map(|trail| {
            Vec::from_iter(trail[trail.len() - 1].children().map(|item| (item.data().json(), item)))
        });
        let [had, has] =
            [&old, &new].map(|all| BTreeSet::from_iter(all.iter().map(|item| &item.0)));
        let (kept, gone): (Vec<_>, Vec<_>) = old.iter().partition(|item| has.contains(&item.0));
        let (still, came): (Vec<_>, Vec<_>) = new.iter().partition(|item| had.contains(&item.0));
        if gone.len() + came.len() != had.symmetric_difference(&has).count()
            || !kept.iter().map(|item| &item.0).eq(still.iter().map(|item| &item.0))
        {
            return None;
        }
        let list = self.place(olds, news[0]);
        let place = |item: View| Place { item: Some(item.data().show()), ..list.clone() };
        let removed = gone.iter().rev().map(|&&(_, item)| {
            let mut write = Write::new(place(item), Some(item), None);
            write.undo.index = Some(item.index);
            write
        });
        let added = came.iter().map(|&&(_, item)| Write::new(place(item), None, Some(item)));
        Some(removed.chain(added).collect())
    }

    fn descend(
        &mut self,
        olds: &mut Vec<View<'a>>,
        old: View<'a>,
        news: &mut Vec<View<'a>>,
        new: View<'a>,
    ) {
        olds.push(old);
        news.push(new);
        self.compare(olds, news);
        olds.pop();
        news.pop();
    }

    fn compare_maps(&mut self, olds: &mut Vec<View<'a>>, news: &mut Vec<View<'a>>) {
        let (old, new) = (olds[olds.len() - 1], news[news.len() - 1]);
        let mut unseen: HashMap<_, _> = new.children().map(|view| (view.key, view)).collect();
        for field in old.children() {
            if let Some(twin) = unseen.remove(&field.key) {
                self.descend(olds, field, news, twin);
                continue;
            }
            let trail = [olds, &[field][..]].concat();
            let site = MutationSite::new(&trail);
            let own = !is_shared(&trail);
            let splices = own.then(|| self.older.splices(&site, &Mutation::Remove).ok()).flatten();
            let splice = splices.as_ref().and_then(|splices| splices.first());
            self.record(
                !own,
                Write::removal(self.place(&trail, news[0]), &site, splice, old.node.lead),
            );
        }
        for field in new.children().filter(|view| unseen.contains_key(&view.key)) {
            let trail = [news, &[field][..]].concat();
            self.record(
                is_shared(&trail),
                Write::new(self.place(&trail, olds[0]), None, Some(field)),
            );
        }
    }

    fn place(&self, trail: &[View], other: View) -> Place {
        Place { doc: self.doc.clone(), ..Place::at(stable_path(trail, &[], other, false)) }
    }

    fn record(&mut self, shared: bool, write: Write) {
        if shared { &mut self.shared } else { &mut self.writes }.push(write);
    }
}

/// Whether the text of the value at the end of `trail` is at an anchor somewhere else.
fn is_shared(trail: &[View]) -> bool {
    trail.split_last().is_some_and(|(last, above)| {
        last.node.inherited || above.iter().any(|view| view.node.kind == ValueKind::Alias)
    })
}

/// Whether two lists have the same length, and no named element stands somewhere else.
fn in_step(old: View, new: View) -> bool {
    let moved = |(was, is): (View, View)| {
        names(was)
            .next()
            .is_some_and(|name| !name.met_by(is) && new.children().any(|other| name.met_by(other)))
    };
    old.len() == new.len() && !old.children().zip(new.children()).any(moved)
}
