//! Writes JSON values in the manner of the file.

use crate::document::data::{Data, quote};
use crate::document::formats::flow::Brackets;
use crate::document::mutation::{Mutation, MutationSite};
use crate::document::splice::{Lines, Splice};
use crate::document::tree::Slot;
use crate::document::value_kind::ValueKind;

/// How the file lays out its containers.
struct Layout<'a> {
    newline: &'a str,
    /// One level of indentation.
    unit: &'a str,
    colon: &'a str,
}

impl<'a> Layout<'a> {
    fn of(site: &MutationSite<'a>) -> Self {
        let (text, root) = (site.view.text, site.root().node);
        let first = root.children.first().filter(|first| text.starts_line(first.head));
        let mut maps = site.trail.iter().rev().filter(|view| view.kind() == ValueKind::Map);
        let colon = maps
            .find_map(|map| map.node.children.last())
            .map(|entry| &text[entry.key.end..entry.span.start])
            .filter(|colon| colon.len() <= 3 && !colon.contains('\n'));
        Self {
            newline: text.newline(site.view.node.span.start),
            unit: first.map_or("  ", |first| text.indentation(first.head)),
            colon: colon.unwrap_or(": "),
        }
    }

    fn space(&self) -> &'static str {
        if self.colon == ":" { "" } else { " " }
    }

    /// On one line, or given the `indent` of its first line, on many.
    fn render(&self, data: &Data, indent: Option<&str>) -> String {
        let Some(indent) = indent.filter(|_| data.has_children()) else {
            return data.json_with(&format!(",{}", self.space()), self.colon);
        };
        let inner = [indent, self.unit].concat();
        let (open, close, entries): (_, _, Vec<_>) = match data {
            Data::Map(fields) => (
                '{',
                '}',
                fields.iter().map(|(k, v)| self.entry(Some(k), v, Some(&inner))).collect(),
            ),
            Data::List(items) => {
                ('[', ']', items.iter().map(|item| self.render(item, Some(&inner))).collect())
            }
            _ => return data.json(),
        };
        let newline = self.newline;
        let entries = entries.join(&format!(",{newline}{inner}"));
        format!("{open}{newline}{inner}{entries}{newline}{indent}{close}")
    }

    fn entry(&self, key: Option<&str>, data: &Data, indent: Option<&str>) -> String {
        let key = key.map(|key| quote(key) + self.colon).unwrap_or_default();
        key + &self.render(data, indent)
    }
}

pub fn splice(site: &MutationSite, mutation: &Mutation) -> Splice {
    let (view, text) = (site.view, site.view.text);
    match mutation {
        Mutation::Replace(data) => replace(site, data),
        Mutation::Remove => Brackets::of(site.parent().unwrap_or(view)).remove(view.node),
        Mutation::Insert(slot, data) if view.len() == 0 && !Brackets::of(view).is_blank() => {
            let layout = Layout::of(site);
            Brackets::of(view)
                .insert_below_comments(&layout.entry(slot.key(), data, None), layout.unit)
        }
        Mutation::Insert(Slot::Key(key), data) if view.len() == 0 => {
            replace(site, &Data::Map(vec![(key.clone(), (*data).clone())]))
        }
        Mutation::Insert(_, data) if view.len() == 0 => {
            let list = Data::List(vec![(*data).clone()]);
            if data.has_children() {
                return replace(site, &list);
            }
            Splice::new(view.node.span.clone(), list.json())
        }
        Mutation::Insert(slot, data) => {
            let (layout, brackets) = (Layout::of(site), Brackets::of(view));
            let alike = view
                .children()
                .filter(|child| child.kind() == data.kind() && child.len() > 0)
                .last();
            let one_line = alike.is_some_and(|child| !text[child.node.span.clone()].contains('\n'));
            let entry =
                layout.entry(slot.key(), data, brackets.indentation().filter(|_| !one_line));
            brackets.insert(site.previous(slot), &entry, layout.space())
        }
    }
}

fn replace(site: &MutationSite, data: &Data) -> Splice {
    let (view, text) = (site.view, site.view.text);
    if !data.has_children() {
        return Splice::new(view.node.span.clone(), data.json());
    }
    let spread = match view.len() {
        0 => text.starts_line(view.node.head),
        _ => view.source().contains('\n'),
    };
    let indent = spread.then(|| text.indentation(view.node.head));
    Splice::new(view.node.span.clone(), Layout::of(site).render(data, indent))
}
