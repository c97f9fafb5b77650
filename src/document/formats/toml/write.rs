//! Writes changes into TOML, in the manner of the file.

use std::ops::Range;

use super::value::{inline, key, statement};
use crate::document::Format;
use crate::document::data::Data;
use crate::document::formats::flow::Brackets;
use crate::document::mutation::{Mutation, MutationSite, sorted_position};
use crate::document::splice::{Lines, Splice};
use crate::document::tree::{Node, Slot, Style, View};
use crate::document::value_kind::ValueKind;
use crate::error::{Error, Result};

pub fn splice(site: &MutationSite, mutation: &Mutation) -> Result<Splice> {
    let parts = match mutation {
        Mutation::Replace(data) => replace(site, data)?,
        Mutation::Insert(Slot::Key(name), data) => vec![insert_field(site, name, data)?],
        Mutation::Insert(Slot::Index(index), data) => vec![insert_item(site, *index, data)?],
        Mutation::Remove => remove(site)?,
    };
    Ok(Splice::join(site.view.text, parts))
}

/// The `key = value` entries of a table, those behind dotted keys included, in the text's order.
fn statements(table: &Node) -> Vec<&Node> {
    let mut found = Vec::new();
    for child in &table.children {
        match child.style {
            Style::Inline => found.push(child),
            Style::Dotted => found.extend(statements(child)),
            _ => {}
        }
    }
    found.sort_by_key(|statement| statement.head);
    found
}

/// The stretches of text that define `node`, in order. A section's starts at its header.
fn pieces(node: &Node) -> Vec<Range<usize>> {
    fn sections(node: &Node, found: &mut Vec<Range<usize>>) {
        if node.style == Style::Section {
            found.push(node.head..statements(node).last().map_or(node.lead, |last| last.span.end));
        }
        node.children
            .iter()
            .filter(|child| child.style != Style::Inline)
            .for_each(|child| sections(child, found));
    }
    let own = match node.style {
        Style::Inline => vec![node],
        Style::Dotted => statements(node),
        _ => Vec::new(),
    };
    let mut found = own.iter().map(|child| child.head..child.span.end).collect();
    sections(node, &mut found);
    found.sort_by_key(|piece: &Range<usize>| piece.start);
    found
}

/// Deletes whole lines. A section takes the blank line that sets it apart along.
fn delete(text: &str, pieces: &[Range<usize>]) -> Vec<Splice> {
    let blank = |at: usize| text[text.line_start(at)..text.line_end(at)].trim().is_empty();
    let widen = |piece: &Range<usize>| {
        let above = text.previous_end(piece.start);
        let below = text.next_line(piece.end);
        match (text[piece.start..].starts_with('['), text.line_start(piece.start)) {
            (true, 0) if below < text.len() && blank(below) => piece.start..below,
            (true, 1..) if blank(above) => above..piece.end,
            _ => piece.clone(),
        }
    };
    text.delete_lines(pieces.iter().map(widen))
}

/// The table whose header or braces hold the statements of `site`, and the dotted key from there.
fn holder<'a>(site: &MutationSite<'a>) -> (View<'a>, String) {
    let at =
        site.trail.iter().rposition(|view| view.node.style != Style::Dotted).unwrap_or_default();
    let prefix =
        site.trail[at + 1..].iter().filter_map(|view| view.key).map(|name| key(name) + ".");
    (site.trail[at], prefix.collect())
}

fn header_path(site: &MutationSite, name: Option<&str>) -> String {
    let names = site.trail.iter().filter_map(|view| view.key).chain(name);
    names.map(key).collect::<Vec<_>>().join(".")
}

/// A header and its statements, indented as the section `like` is.
fn section(text: &str, header: &str, data: &Data, like: Option<&Node>) -> Result<String> {
    let Data::Map(fields) = data else {
        return Err(Error::refused(
            "a TOML document, and each item of an [[array of tables]], must be a map",
        ));
    };
    let first = like.and_then(|like| statements(like).first().copied());
    let [outer, inner] =
        [like, first].map(|node| node.map_or("", |child| text.indentation(child.head)));
    let quotes = first.map_or("", |first| &text[first.span.clone()]).get(..1).unwrap_or_default();
    let mut lines = vec![[outer, header].concat()];
    for (name, value) in fields {
        lines.push([inner, &statement(name, value, quotes)?].concat());
    }
    Ok(lines.join(text.newline(0)))
}

fn section_after(text: &str, node: &Node, section: &str) -> Splice {
    let newline = text.newline(node.span.end);
    Splice::insert(text.line_end(node.span.end), [newline, newline, section].concat())
}

/// The opening quote of the strings in `view`, if they all have the same.
fn quoting(view: View<'_>) -> &str {
    let mut strings = view.children().filter(|child| child.kind() == ValueKind::String).peekable();
    let single = strings.peek().is_some() && strings.all(|child| child.source().starts_with('\''));
    if single { "'" } else { "" }
}

/// What goes between a key of `width` and its value: the neighbours' spacing, or their alignment.
fn equals(text: &str, neighbours: &[&Node], width: usize) -> String {
    let gap = |node: &Node| &text[node.key.end..node.span.start];
    let column = |node: &Node| node.span.start - node.head;
    match neighbours {
        [first, _, ..]
            if neighbours.iter().all(|node| column(node) == column(first))
                && neighbours.iter().any(|node| gap(node).starts_with("  ")) =>
        {
            format!("{:1$}= ", " ", column(first).saturating_sub(width + 2))
        }
        [.., last] if gap(last) == "=" => "=".to_owned(),
        _ => " = ".to_owned(),
    }
}

fn insert_field(site: &MutationSite, name: &str, data: &Data) -> Result<Splice> {
    let (view, text) = (site.view, site.view.text);
    let sibling = view
        .children()
        .filter(|child| child.kind() == ValueKind::Map)
        .last()
        .map(|child| child.node);
    let sectioned = |node: &Node| matches!(node.style, Style::Section | Style::Implied);
    let has_sections = view.node.children.iter().any(sectioned);
    if data.kind() == ValueKind::Map && has_sections && sibling.is_none_or(sectioned) {
        let mut path = header_path(site, Some(name));
        let mut data = data;
        while let Data::Map(fields) = data
            && let [(name, inner @ Data::Map(_))] = &fields[..]
        {
            (path, data) = (format!("{path}.{}", key(name)), inner);
        }
        let like = sibling.filter(|node| node.style == Style::Section);
        return Ok(section_after(
            text,
            view.node,
            &section(text, &format!("[{path}]"), data, like)?,
        ));
    }
    if view.node.style == Style::Implied {
        let header = format!("[{}]", header_path(site, None));
        let data = Data::Map(vec![(name.to_owned(), data.clone())]);
        return Ok(section_after(text, view.node, &section(text, &header, &data, None)?));
    }

    let (holder, prefix) = holder(site);
    let (mut path, mut data) = (prefix + &key(name), data);
    while holder.node.style != Style::Inline
        && sibling.is_none_or(|node| node.style != Style::Inline)
        && let Data::Map(fields) = data
        && let [(name, inner)] = &fields[..]
    {
        (path, data) = (format!("{path}.{}", key(name)), inner);
    }
    let own = statements(view.node);
    let entry = [&*path, &equals(text, &own, path.len()), &inline(data, quoting(view))?].concat();
    let fields: Vec<_> = view.children().filter(|child| !sectioned(child.node)).collect();
    let next = fields.get(sorted_position(&fields, name)).map(|child| child.node.head);
    let end = next.or(own.last().map(|last| last.span.end)).unwrap_or_default();
    let entries = statements(holder.node);
    let previous = entries.iter().rfind(|node| node.head < end).copied();

    if holder.node.style == Style::Inline {
        let entry = if entries.is_empty() { format!(" {entry} ") } else { entry };
        return Ok(Brackets { format: Format::Toml, text, node: holder.node, entries }
            .insert(previous, &entry, " "));
    }
    let newline = text.newline(end);
    let line = |like: usize| [text.indentation(like), &entry].concat();
    let after =
        |at: usize, like| Splice::insert(text.line_end(at), [newline, &line(like)].concat());
    let first_header = view.node.children.iter().flat_map(pieces).map(|item| item.start).min();
    Ok(match (previous, next, first_header) {
        (Some(previous), ..) => after(previous.span.end, previous.head),
        (None, Some(next), _) => {
            Splice::insert(Format::Toml.above_comments(text, next), line(next) + newline)
        }
        _ if site.parent().is_some() => after(view.node.lead, view.node.head),
        (.., Some(header)) => {
            Splice::insert(Format::Toml.above_comments(text, header), entry + newline + newline)
        }
        _ if text.is_empty() || text.ends_with('\n') => Splice::insert(text.len(), entry + newline),
        _ => Splice::insert(text.len(), [newline, &entry].concat()),
    })
}

fn insert_item(site: &MutationSite, index: usize, data: &Data) -> Result<Splice> {
    let (view, text) = (site.view, site.view.text);
    let previous = site.previous(&Slot::Index(index));
    if view.node.style == Style::Inline {
        let brackets =
            Brackets { format: Format::Toml, text, node: view.node, entries: view.node.entries() };
        return Ok(brackets.insert(previous, &inline(data, quoting(view))?, " "));
    }
    let header = format!("[[{}]]", header_path(site, None));
    let section = section(text, &header, data, previous.or(view.node.children.first()))?;
    let newline = text.newline(view.node.head);
    Ok(match previous {
        Some(previous) => section_after(text, previous, &section),
        None => Splice::insert(
            Format::Toml.above_comments(text, view.node.head),
            section + newline + newline,
        ),
    })
}

fn remove(site: &MutationSite) -> Result<Vec<Splice>> {
    let (node, text) = (site.view.node, site.view.text);
    let Some(up) = site.up() else { return Ok(Vec::new()) };
    let parent = up.view.node;
    // Such a table or list exists only through its children, and must outlive the last one.
    if matches!(parent.style, Style::Dotted | Style::Implied) && parent.children.len() == 1 {
        return replace(&up, &Data::empty(parent.kind));
    }
    let (holder, _) = holder(&up);
    if holder.node.style == Style::Inline {
        let gone = if node.style == Style::Dotted { statements(node) } else { vec![node] };
        return Ok(remove_inline(holder, &gone));
    }
    Ok(delete(text, &pieces(node)))
}

fn remove_inline(holder: View, gone: &[&Node]) -> Vec<Splice> {
    let brackets = Brackets {
        format: Format::Toml,
        text: holder.text,
        node: holder.node,
        entries: statements(holder.node),
    };
    // Neighbours go as one entry, so that no comma is left over or taken twice.
    let is_gone = |entry: &Node| gone.iter().any(|node| node.head == entry.head);
    let runs = brackets.entries.chunk_by(|a, b| is_gone(a) && is_gone(b));
    let merged: Vec<_> = runs
        .map(|run| Node::new(ValueKind::Null, run[0].head..run[run.len() - 1].span.end))
        .collect();
    let brackets = Brackets { entries: merged.iter().collect(), ..brackets };
    merged.iter().filter(|run| is_gone(run)).map(|run| brackets.remove(run)).collect()
}

fn replace(site: &MutationSite, data: &Data) -> Result<Vec<Splice>> {
    let view = site.view;
    let node = site.view.node;
    let text = site.view.text;
    if node.style == Style::Inline {
        return Ok(vec![Splice::new(node.span.clone(), replacement(view, data)?)]);
    }
    let (pieces, newline) = (pieces(node), text.newline(node.head));
    let Some(up) = site.up() else {
        let lines = section(text, "", data, None)?;
        let whole = node.entries().first().map_or(text.len(), |child| child.head)..text.len();
        return Ok(vec![Splice::new(whole, [lines.trim_start(), newline].concat())]);
    };
    let path = header_path(site, None);
    let like = Some(node.children.first().filter(|_| node.kind == ValueKind::List).unwrap_or(node));
    let is_map = |data: &Data| data.kind() == ValueKind::Map;
    let (stays, first) = match (node.style, view.key, data) {
        (Style::Dotted, ..) => {
            let (holder, prefix) = holder(site);
            let own = statements(node);
            let entry = format!("{} = {}", prefix.trim_end_matches('.'), inline(data, "")?);
            let Some(first) = own.first().map(|child| child.head..child.span.end) else {
                return Ok(Vec::new());
            };
            if holder.node.style == Style::Inline {
                return Ok(
                    [vec![Splice::new(first, entry)], remove_inline(holder, &own[1..])].concat()
                );
            }
            (first, entry)
        }
        (_, None, _) => {
            (own_piece(node, &pieces), section(text, &format!("[[{path}]]"), data, like)?)
        }
        (_, _, Data::Map(_)) if node.kind == ValueKind::Map => {
            (own_piece(node, &pieces), section(text, &format!("[{path}]"), data, like)?)
        }
        (_, _, Data::List(items)) if data.has_children() && items.iter().all(is_map) => {
            let sections =
                items.iter().map(|other| section(text, &format!("[[{path}]]"), other, like));
            (
                own_piece(node, &pieces),
                sections.collect::<Result<Vec<_>>>()?.join(&newline.repeat(2)),
            )
        }
        (_, Some(name), _) => {
            let insertion = insert_field(&up, name, data)?;
            let deletions = delete(text, &pieces);
            let at = insertion.range.start;
            let inside =
                deletions.iter().any(|splice| splice.range.start < at && at < splice.range.end);
            match pieces.first().filter(|_| inside || up.view.node.style == Style::Implied) {
                Some(first) => (first.clone(), insertion.text.trim().to_owned()),
                None => return Ok([deletions, vec![insertion]].concat()),
            }
        }
    };
    let others: Vec<_> = pieces.into_iter().filter(|piece| *piece != stays).collect();
    Ok([vec![Splice::new(stays, first.trim_start())], delete(text, &others)].concat())
}

/// The piece that starts at the node's header, or at the first header below it.
fn own_piece(node: &Node, pieces: &[Range<usize>]) -> Range<usize> {
    pieces.iter().find(|piece| piece.start == node.head).cloned().unwrap_or(node.span.clone())
}

/// `data` in place of a value. A list that had an item a line keeps that layout.
fn replacement(old: View, data: &Data) -> Result<String> {
    let like = if old.kind() == ValueKind::String { old.source() } else { quoting(old) };
    let brackets = Brackets {
        format: Format::Toml,
        text: old.text,
        node: old.node,
        entries: old.node.entries(),
    };
    let (Data::List(items), Some(indent), true) =
        (data, brackets.indentation(), data.has_children())
    else {
        return inline(data, like);
    };
    let newline = old.text.newline(old.node.span.start);
    let lines = items.iter().map(|item| Ok(format!("{newline}{indent}{},", inline(item, like)?)));
    let closing = old.text.indentation(old.node.span.end);
    Ok(format!("[{}{newline}{closing}]", lines.collect::<Result<String>>()?))
}
