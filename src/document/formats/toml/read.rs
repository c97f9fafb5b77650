//! Turns toml_edit's tree into data and spans.

use std::ops::Range;

use serde_json::{Map, Value};
use toml_edit::{Item, Table, TableLike};

use crate::document::data::number_value;
use crate::document::limits;
use crate::document::limits::{MAX_DEPTH, duplicate_key};
use crate::document::splice::Lines;
use crate::document::tree::{Node, Style, Tree};
use crate::document::value_kind::ValueKind;
use crate::error::{Error, Result};

/// toml_edit holds every token and a large record for each value at once, and knows no limit.
const MAX_MARKS: usize = 500_000;

/// Valid text has fewer words, gaps and closing brackets than this for each mark.
const TOKENS_A_MARK: usize = 6;

/// Where the text has more than [`MAX_MARKS`] of the marks that separate its parts, or more tokens
/// than so many marks could separate.
fn past_the_limit(text: &str) -> Option<usize> {
    let (bytes, mut at, mut marks) = (text.as_bytes(), 0, 0);
    let mut tokens = 0;
    let class = |byte: u8| match byte {
        b' ' | b'\t' => Some(false),
        _ => (byte.is_ascii_alphanumeric() || b"_-+:".contains(&byte) || !byte.is_ascii())
            .then_some(true),
    };
    while let Some(&byte) = bytes.get(at) {
        tokens +=
            usize::from(at == 0 || class(byte).is_none() || class(byte) != class(bytes[at - 1]));
        if tokens > MAX_MARKS * TOKENS_A_MARK {
            return Some(at);
        }
        if byte == b'"' || byte == b'\'' {
            let three = [byte; 3];
            let quote = if bytes[at..].starts_with(&three) { &three[..] } else { &three[..1] };
            let ends =
                |rest: &[u8]| rest.starts_with(quote) || (quote.len() == 1 && rest[0] == b'\n');
            at += quote.len();
            while at < bytes.len() && !ends(&bytes[at..]) {
                at += if byte == b'"' && bytes[at] == b'\\' && bytes.get(at + 1) != Some(&b'\n') {
                    2
                } else {
                    1
                };
            }
            at += quote.len();
            // A string of several lines may end in quotes of its own.
            while quote.len() == 3 && bytes.get(at) == Some(&byte) {
                at += 1;
            }
        } else if byte == b'#' {
            at = text.line_end(at);
        } else {
            marks += usize::from(b"=,.[{\n".contains(&byte));
            if marks > MAX_MARKS {
                return Some(at);
            }
            at += 1;
        }
    }
    None
}

pub fn read(file: &str, text: &str) -> Result<Tree> {
    if let Some(at) = past_the_limit(text) {
        let message =
            format!("more than the limit of {MAX_MARKS} lines, keys, values and brackets");
        return Err(Error::refused(message).at(file, text, at..at + 1));
    }
    let document = toml_edit::Document::parse(text).map_err(|error| {
        let span = error.span().unwrap_or_default();
        match (error.message(), text.get(span.clone())) {
            ("duplicate key", Some(key)) => duplicate_key(key),
            (message, _) => Error::refused(format!("invalid TOML: {message}")),
        }
        .at(file, text, span)
    })?;
    let (root, node) = Reader { file, text }.table(document.as_table(), Style::Section, 0..0, 0)?;
    Ok(Tree::single((root, node)))
}

/// The type of `text` as a value without quotes, if it is a number or a date.
pub fn bare_kind(text: &str) -> Option<ValueKind> {
    match text.parse().ok().filter(|_| text.trim() == text)? {
        toml_edit::Value::Integer(_) | toml_edit::Value::Float(_) => Some(ValueKind::Number),
        toml_edit::Value::Datetime(_) => Some(ValueKind::Date),
        _ => None,
    }
}

struct Reader<'a> {
    file: &'a str,
    text: &'a str,
}

impl Reader<'_> {
    /// `own` is the header of a section, or the braces of an inline table. The node's span covers
    /// all of the table's lines, and its lead is the end of its header.
    fn table(
        &self,
        table: &dyn TableLike,
        style: Style,
        own: Range<usize>,
        depth: usize,
    ) -> Result<(Value, Node)> {
        let mut fields = Map::with_capacity(table.len());
        let mut children = Vec::with_capacity(table.len());
        for (name, item) in table.iter() {
            let key = table.key(name).and_then(toml_edit::Key::span).unwrap_or_default();
            if depth >= MAX_DEPTH {
                return Err(limits::too_deep().at(self.file, self.text, key));
            }
            let (value, mut node) = match item {
                Item::None => continue,
                Item::Value(value) => self.value(value, depth + 1)?,
                Item::Table(table) => self.section(table, depth + 1)?,
                Item::ArrayOfTables(tables) => {
                    let tables = tables.iter().map(|table| self.section(table, depth + 2));
                    let (items, children): (Vec<_>, Vec<_>) = tables.collect::<Result<_>>()?;
                    (items.into(), scattered(ValueKind::List, Style::Implied, children))
                }
            };
            if node.style == Style::Inline {
                node.head = key.start;
            }
            fields.insert(name.to_owned(), value);
            children.push(Node { key, ..node });
        }
        let mut node = match style {
            Style::Inline => Node { children, ..Node::new(ValueKind::Map, own.clone()) },
            _ => scattered(ValueKind::Map, style, children),
        };
        if style == Style::Section {
            node.span = own.start..node.span.end.max(own.end);
            (node.head, node.lead) = (own.start, own.end);
        }
        if matches!(style, Style::Section | Style::Inline) {
            self.find_heads(&mut node);
        }
        Ok((fields.into(), node))
    }

    /// Sets where each `a.b = 1` of `table` starts: toml_edit knows only where its last key does.
    fn find_heads(&self, table: &mut Node) {
        fn statements<'a>(node: &'a mut Node, found: &mut Vec<&'a mut Node>) {
            for child in &mut node.children {
                match child.style {
                    Style::Inline => found.push(child),
                    Style::Dotted => statements(child, found),
                    _ => {}
                }
            }
        }
        fn widen(node: &mut Node) {
            for child in node.children.iter_mut().filter(|child| child.style == Style::Dotted) {
                widen(child);
                child.head =
                    child.children.iter().map(|item| item.head).min().unwrap_or(child.head);
                (child.lead, child.span.start) = (child.head, child.head);
            }
        }
        if table.children.iter().all(|child| child.style != Style::Dotted) {
            return;
        }
        let (text, inline) = (self.text, table.style == Style::Inline);
        let mut separator = table.span.start;
        let mut found = Vec::new();
        statements(table, &mut found);
        found.sort_by_key(|statement| statement.span.start);
        for statement in found {
            let from = if inline { separator + 1 } else { text.line_start(statement.key.start) };
            statement.head = text.skip_trivia(from);
            separator = text.skip_trivia(statement.span.end);
        }
        widen(table);
    }

    fn section(&self, table: &Table, depth: usize) -> Result<(Value, Node)> {
        let style = match (table.is_dotted(), table.is_implicit()) {
            (true, _) => Style::Dotted,
            (_, true) => Style::Implied,
            _ => Style::Section,
        };
        self.table(table, style, table.span().unwrap_or_default(), depth)
    }

    fn value(&self, value: &toml_edit::Value, depth: usize) -> Result<(Value, Node)> {
        use toml_edit::Value::{Array, Boolean, Datetime, Float, InlineTable, Integer, String};
        let span = value.span().unwrap_or_default();
        let (kind, value) = match value {
            String(item) => (ValueKind::String, item.value().as_str().into()),
            Boolean(item) => (ValueKind::Bool, (*item.value()).into()),
            Integer(_) | Float(_) => (ValueKind::Number, number_value(&self.text[span.clone()])),
            Datetime(_) => (ValueKind::Date, self.text[span.clone()].into()),
            InlineTable(table) => {
                let style = if table.is_dotted() { Style::Dotted } else { Style::Inline };
                return self.table(table, style, span, depth);
            }
            Array(array) => {
                let items = array.iter().map(|item| self.value(item, depth + 1));
                let (items, children): (Vec<_>, _) = items.collect::<Result<_>>()?;
                return Ok((items.into(), Node { children, ..Node::new(ValueKind::List, span) }));
            }
        };
        Ok((value, Node::new(kind, span)))
    }
}

/// A container that has no text but that of its children.
fn scattered(kind: ValueKind, style: Style, children: Vec<Node>) -> Node {
    let start = children.iter().map(|child| child.head).min().unwrap_or_default();
    let end = children.iter().map(|child| child.span.end).max().unwrap_or_default();
    Node { style, children, ..Node::new(kind, start..end) }
}
