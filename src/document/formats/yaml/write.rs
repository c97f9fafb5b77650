//! Writes changes into YAML, in the manner of the file.

use super::scalar;
use crate::document::Format;
use crate::document::data::Data;
use crate::document::formats::flow::Brackets;
use crate::document::mutation::{Mutation, MutationSite};
use crate::document::splice::{Lines, Splice};
use crate::document::tree::{Node, Slot, Style, View};
use crate::document::value_kind::ValueKind;

pub fn splices(site: &MutationSite, mutation: &Mutation) -> Vec<Splice> {
    let writer = |blocks| Writer { site: *site, text: site.view.text, blocks };
    // A block scalar can swallow the comments that follow it, so quotes are the second choice.
    let mut splices = match mutation {
        Mutation::Replace(data) => [true, false].map(|item| writer(item).replace(data)).to_vec(),
        Mutation::Insert(slot, data) => {
            let previous = site.previous(slot);
            let mut splices =
                [true, false].map(|item| writer(item).insert(previous, slot, data)).to_vec();
            // Nothing can follow a block scalar that the file ends in: a line break would join its value.
            if let (Slot::Key(_), Some(last)) =
                (slot, previous.filter(|node| node.span.end == site.view.text.len()))
            {
                let above =
                    site.view.node.entries().into_iter().rfind(|node| node.head < last.head);
                splices.push(writer(false).insert(above, slot, data));
            }
            splices
        }
        Mutation::Remove => writer(true).remove(),
    };
    splices.dedup();
    splices
}

#[derive(Clone, Copy)]
struct Writer<'a> {
    site: MutationSite<'a>,
    text: &'a str,
    /// Whether a string may become a block scalar.
    blocks: bool,
}

/// A value in block context: what goes beside its key or dash, and the lines below that.
#[derive(Default)]
struct Rendered {
    beside: String,
    below: Vec<String>,
}

fn spaces(count: usize) -> String {
    " ".repeat(count)
}

fn flow(data: &Data, like: &str, in_flow: bool) -> String {
    let inner = |data| flow(data, like, true);
    match data {
        Data::String(text) => scalar::string(text, like, in_flow),
        Data::List(items) => {
            format!("[{}]", items.iter().map(inner).collect::<Vec<_>>().join(", "))
        }
        Data::Map(fields) => {
            let fields = fields
                .iter()
                .map(|(k, v)| format!("{}: {}", scalar::string(k, "", true), inner(v)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        _ => data.show(),
    }
}

/// The source of a string among the children of `view`, if they are all quoted alike.
fn quoting(view: View<'_>) -> &str {
    let mut strings = view
        .own()
        .filter(|child| child.node.kind == ValueKind::String && child.node.style == Style::Inline);
    let first = strings.next().map(View::source).and_then(|item| item.get(..1)).unwrap_or_default();
    let alike =
        matches!(first, "\"" | "'") && strings.all(|child| child.source().starts_with(first));
    if alike { first } else { "" }
}

impl<'a> Writer<'a> {
    fn at(self, site: MutationSite<'a>) -> Self {
        Self { site, ..self }
    }

    /// How far the file indents a map, or a list, below its key.
    fn indent(&self, kind: ValueKind) -> usize {
        fn find(text: &str, node: &Node, kind: ValueKind) -> Option<usize> {
            let mut blocks = node.children.iter().filter(|child| child.style == Style::Block);
            blocks.find_map(|child| {
                let depth = || text.column(child.span.start).checked_sub(text.column(child.head));
                let here =
                    (node.kind == ValueKind::Map && child.kind == kind).then(depth).flatten();
                here.or_else(|| find(text, child, kind))
            })
        }
        let mut nearest_first = self.site.trail.iter().rev();
        let found = nearest_first.find_map(|view| find(self.text, view.node, kind));
        found
            .unwrap_or_else(|| if kind == ValueKind::Map { 2 } else { self.indent(ValueKind::Map) })
    }

    /// `data` as the value of an entry at `column`. `like` is source text whose style it copies.
    fn value(&self, data: &Data, column: usize, like: &str) -> Rendered {
        if data.has_children() {
            return Rendered {
                below: self.lines(data, column + self.indent(data.kind())),
                ..Rendered::default()
            };
        }
        if let Data::String(text) = data
            && self.blocks
            && (like.starts_with(['|', '>']) || (text.contains('\n') && !like.starts_with('"')))
            && let Some((header, lines)) = scalar::block(text, like.starts_with('>'))
        {
            let old_line = like.lines().skip(1).find(|line| !line.trim().is_empty());
            let old_column = old_line.map(|line| line.len() - line.trim_start_matches(' ').len());
            let indent = spaces(old_column.unwrap_or(column + self.indent(ValueKind::Map)));
            let line =
                |line: &str| if line.is_empty() { String::new() } else { [&indent, line].concat() };
            return Rendered {
                beside: format!(" {header}"),
                below: lines.into_iter().map(line).collect(),
            };
        }
        Rendered { beside: format!(" {}", flow(data, like, false)), below: Vec::new() }
    }

    /// The lines of a container whose entries stand at `column`.
    fn lines(&self, data: &Data, column: usize) -> Vec<String> {
        match data {
            _ if !data.has_children() => vec![spaces(column) + &flow(data, "", false)],
            Data::Map(fields) => {
                let key = |key: &str| scalar::string(key, "", false);
                fields.iter().flat_map(|(k, v)| self.entry(Some(&key(k)), v, column, "")).collect()
            }
            Data::List(items) => {
                items.iter().flat_map(|other| self.entry(None, other, column, "")).collect()
            }
            _ => Vec::new(),
        }
    }

    fn entry(&self, key: Option<&str>, data: &Data, column: usize, like: &str) -> Vec<String> {
        let Rendered { beside, mut below } = match key {
            Some(_) => self.value(data, column, like),
            None => self.item(data, column, like),
        };
        let opening = key.map_or("-".to_owned(), |key| format!("{key}:"));
        below.insert(0, spaces(column) + &opening + &beside);
        below
    }

    /// Like [`Writer::value`], but a container starts on the line of its dash.
    fn item(&self, data: &Data, column: usize, like: &str) -> Rendered {
        if !data.has_children() {
            return self.value(data, column, like);
        }
        let mut below = self.lines(data, column + 2);
        Rendered { beside: format!(" {}", below.remove(0).trim_start_matches(' ')), below }
    }

    fn replace(self, data: &Data) -> Splice {
        let view = self.site.view;
        let node = self.site.view.node;
        let text = self.text;
        let in_flow = self.site.parent().is_some_and(|parent| parent.node.style != Style::Block);
        let like = if node.kind == ValueKind::String { view.source() } else { quoting(view) };
        let bracketed = node.style == Style::Inline && view.len() > 0;
        let written = match data {
            Data::String(new) if scalar::keeps_old_type(new, like) => new.clone(),
            _ => flow(data, like, in_flow),
        };
        let simple = node.style == Style::Inline && !node.span.is_empty();
        if in_flow || bracketed || (simple && !data.has_children() && !written.contains("\\n")) {
            let space = match node.style {
                Style::Omitted => ": ",
                _ if node.span == (node.lead..node.lead) => " ",
                _ if text[..node.span.start].ends_with(':') => " ",
                _ => "",
            };
            return Splice::new(node.span.clone(), [space, &written].concat());
        }
        let Some(parent) = self.site.parent() else { return self.replace_root(data) };

        let column = text.column(node.head);
        let newline = text.newline(node.head);
        let end = text.line_end(node.span.end);
        let comments = self.comments();
        let bare_item = parent.kind() == ValueKind::List && node.lead == node.head + 1;
        let Rendered { beside, below } = match node.style {
            _ if bare_item && comments.is_empty() => self.item(data, column, like),
            Style::Block
                if node.kind == data.kind()
                    && data.has_children()
                    && text.starts_line(node.span.start) =>
            {
                Rendered {
                    below: self.lines(data, text.column(node.span.start)),
                    ..Rendered::default()
                }
            }
            _ if parent.kind() == ValueKind::List && data.has_children() => {
                Rendered { below: self.lines(data, column + 2), ..Rendered::default() }
            }
            _ => self.value(data, column, like),
        };
        let colon = match node.style {
            Style::Omitted => format!("{newline}{}:", spaces(column)),
            _ => String::new(),
        };
        let below: String = below.iter().flat_map(|line| [newline, line]).collect();
        Splice::new(node.lead..end, [colon, beside, comments, below].concat())
    }

    /// The comments between a key and its value or beside that value, which outlive it.
    fn comments(&self) -> String {
        let (node, text) = (self.site.view.node, self.text);
        let above = text.get(node.lead..text.previous_end(node.span.start)).unwrap_or_default();
        let beside = match (node.style, node.kind) {
            (Style::Block, ValueKind::List | ValueKind::Map) => "",
            (Style::Block, _) => {
                let header = &text[node.span.start..text.line_end(node.span.start)];
                header.trim_start_matches(|c: char| !c.is_whitespace())
            }
            _ => &text[node.span.end..text.line_end(node.span.end)],
        };
        [above, beside].into_iter().filter(|item| item.contains('#')).collect()
    }

    fn replace_root(self, data: &Data) -> Splice {
        let span = self.site.view.node.span.clone();
        let text = self.text;
        let newline = text.newline(span.start);
        let lines = self.lines(data, 0).join(newline);
        let below_comments = text.skip_trivia(span.end);
        match (span.is_empty(), text.starts_line(span.start)) {
            (true, _) if text.column(below_comments) == 0 => {
                Splice::insert(below_comments, lines + newline)
            }
            (true, _) => Splice::insert(text.line_end(span.end), [newline, &lines].concat()),
            (false, true) => Splice::new(text.line_start(span.start)..span.end, lines),
            (false, false) => Splice::new(span, [newline, &lines].concat()),
        }
    }

    fn insert(self, previous: Option<&Node>, slot: &Slot, data: &Data) -> Splice {
        let (view, text) = (self.site.view, self.text);
        let entries = view.node.entries();
        let in_flow = view.node.style != Style::Block;
        let key = match slot {
            Slot::Key(key) => {
                let first =
                    entries.first().and_then(|node| text.get(node.key.start..node.key.start + 1));
                let shared = first.filter(|&first| {
                    entries.iter().all(|node| text[node.key.start..].starts_with(first))
                });
                Some(scalar::string(key, shared.unwrap_or_default(), in_flow))
            }
            Slot::Index(_) => None,
        };
        if in_flow {
            let key = key.map(|key| key + ": ").unwrap_or_default();
            let entry = key + &flow(data, quoting(view), true);
            if view.node.style == Style::Pair {
                return Splice::new(
                    view.node.span.clone(),
                    format!("{{{}, {entry}}}", view.source()),
                );
            }
            return Brackets { format: Format::Yaml, text, node: view.node, entries }
                .insert(previous, &entry, " ");
        }
        let first = view.node.span.start;
        let column = text.column(first);
        let newline = text.newline(previous.map_or(first, |node| node.span.end));
        let lines = self.entry(key.as_deref(), data, column, quoting(view)).join(newline);
        match previous {
            Some(previous) => Splice::insert(self.end_of(previous), [newline, &lines].concat()),
            None if text.starts_line(first) => {
                Splice::insert(Format::Yaml.above_comments(text, first), lines + newline)
            }
            None => Splice::insert(first, [&lines[column..], newline, &spaces(column)].concat()),
        }
    }

    /// The end of an entry's last line, counting the comments that are indented under it.
    fn end_of(&self, entry: &Node) -> usize {
        let (text, column) = (self.text, self.text.column(entry.head));
        let mut end = text.line_end(entry.span.end);
        let mut line = text.next_line(end);
        while line < text.len() {
            match text[line..text.line_end(line)].trim_start() {
                "" => {}
                rest if rest.starts_with('#') && text.indentation(line).len() > column => {
                    end = text.line_end(line);
                }
                _ => break,
            }
            line = text.next_line(line);
        }
        end
    }

    fn remove(self) -> Vec<Splice> {
        let (node, text) = (self.site.view.node, self.text);
        let Some(up) = self.site.up() else { return Vec::new() };
        let (parent, entries) = (up.view.node, up.view.node.entries());
        if parent.style == Style::Inline {
            return vec![
                Brackets { format: Format::Yaml, text, node: parent, entries }.remove(node),
            ];
        }
        if entries.len() == 1 {
            return vec![self.at(up).replace(&Data::empty(parent.kind))];
        }
        if text.starts_line(node.head) {
            // A block scalar above may need its last line break, or swallow comments left behind.
            let lines = Splice::join(text, text.delete_lines(Some(node.head..node.span.end)));
            let with_comments = text.line_start(node.head)..text.next_line(self.end_of(node));
            return vec![lines, Splice::delete(with_comments)];
        }
        // The entry shares its line with a dash, which the next entry takes over.
        let end = text.line_end(node.span.end);
        let next = text.skip_trivia(end);
        if text[end..next].contains('#') {
            return vec![Splice::delete(text[..node.head].trim_end().len()..end)];
        }
        vec![Splice::delete(node.head..next)]
    }
}
